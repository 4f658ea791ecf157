import numpy as np
import pytest
import sympy

import symfloq as sf

g, U = sympy.symbols("g U")
b, c, d = sf.Boson(0), sf.Fermion(1), sf.Fermion(2, flavor="up")
KERR = U * b.dagger() ** 2 * b**2 / 2 + sympy.I * g**2 / U * (b**2 - b.dagger() ** 2)


def sample_matrices(operator, levels, noise):
    rng = np.random.default_rng(0)
    table = dict(zip("gU", rng.uniform(0.5, 2, (2, 40)), strict=True))
    matrices = operator.lambdify(list(table), boson_levels=levels)(*table.values())
    return table, matrices + noise * rng.normal(size=(*matrices.shape, 2)) @ [1, 1j]


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_boson_with_20_levels_is_fitted_in_normal_order(noise):
    fit = sf.fit_operator(*sample_matrices(KERR, 20, noise), boson_levels=20)
    assert fit.exact and fit.operator == KERR
    assert sorted(len(term.words.terms()) for term in fit.terms) == [1, 2]
    assert "bdag(0)**2*b(0)**2" in repr(fit)


@pytest.mark.parametrize("seed", range(3))
def test_relative_noise_that_grows_with_the_level_is_not_fitted(seed):
    operator = U * (b + b.dagger()) ** 4 + g**2 / U * (b + b.dagger()) ** 6 / 100
    table, matrices = sample_matrices(operator, 20, 0)
    matrices *= 1 + 1e-7 * np.random.default_rng(seed).normal(size=(*matrices.shape, 2)) @ [1, 1j]
    fit = sf.fit_operator(table, matrices, boson_levels=20)
    assert fit.exact and fit.operator == operator


def test_mixed_sites_are_fitted_from_npz_and_stored(tmp_path):
    operator = g * b * c.dagger() * d + U * g * c.dagger() * d.dagger() * d * c * sf.Y(3)
    table, matrices = sample_matrices(operator, 3, 1e-7)
    sites = ["b(0)", "c(1)", "c(2, flavor=up)", "X(3)"]
    np.savez(tmp_path / "data.npz", matrices=matrices, sites=sites, boson_levels=3, **table)
    fit = sf.fit_operator(**sf.load_samples(tmp_path / "data.npz"))
    assert fit.exact and fit.operator == operator and len(fit.terms) == 2
    sf.save(fit, tmp_path / "fit.json")
    assert sf.load(tmp_path / "fit.json").operator == operator


def test_high_power_with_tiny_coefficient_is_not_dropped():
    table, matrices = sample_matrices(U * b.dagger() * b + g, 20, 0)
    matrices[:, -1, -1] += 5 * table["g"]
    fit = sf.fit_operator(table, matrices, boson_levels=20)
    assert np.allclose(fit.operator.lambdify(list(table))(*table.values()), matrices, atol=1e-4)
