"""Sweeps against dense diagonalisation at the same points."""

import numpy as np
import pytest
import sympy
import xarray
from spin_models import build_heisenberg_bond, create_conserving_term, create_random_term

import symfloq as sf
from symfloq import Chain, Sm, Sp, Square, Sx, Sy, Sz, X, Y, Z, t
from symfloq.ground_states.exact import sector_search
from symfloq.ground_states.reduced_basis import greedy

a, b, g = sympy.symbols("a b g")


def assert_matches_dense(hamiltonian, grid, sites=None, fraction=1.0, spins=(X, Y, Z)):
    """Compare energy, correlations and fidelity susceptibility with dense matrices."""
    data = sf.sweep(hamiltonian, grid, sites=sites, fidelity=True)
    register = sf.algebra.Register.from_operators(hamiltonian, sites=sites)
    positions = [tuple(map(int, position)) for position in np.ndindex(register.shape)]
    pairs = [
        (spin(*positions[i]) * spin(*positions[j])).sparse(sites=register)
        for spin in spins
        for i, j in zip(data.i.values, data.j.values, strict=True)
    ]
    matrix, random = hamiltonian.lambdify(list(grid), sites=register), np.random.default_rng(0)
    for index in np.ndindex(data.energy.shape):
        if random.random() > fraction:
            continue
        point = np.array([axis[k] for axis, k in zip(grid.values(), index, strict=True)], float)
        dense = matrix(*point)
        energies, vectors = np.linalg.eigh(dense if dense.imag.any() else dense.real)
        count = np.count_nonzero(energies < energies[0] + 1e-10)
        if np.count_nonzero(energies < energies[0] + 1e-7) > count:
            continue  # The dense eigenvectors are not accurate enough here.
        level = vectors[:, :count]
        expected = [np.vdot(level, pair @ level).real / count for pair in pairs]
        assert data.energy.values[index] == pytest.approx(energies[0], abs=1e-8)
        assert abs(data.correlation.values[index].ravel() - expected).max() < 1e-6
        for k, step in enumerate(1e-5 * np.eye(len(point))):
            slope = (matrix(*point + step) - matrix(*point - step)) / 2e-5
            response = vectors[:, count:].conj().T @ (slope @ level)
            chi = (abs(response / (energies[count:, None] - energies[0])) ** 2).sum() / count
            actual = data.fidelity_susceptibility.values[index][k]
            assert actual == pytest.approx(chi, rel=1e-3, abs=1e-5)
    return data


def test_sweep_matches_dense_on_annni_classical_line():
    grid = {"kappa": np.linspace(0, 1, 5), "g": [-0.3, 0, 1e-17, 0.01, 0.1, 0.4, 1]}
    assert_matches_dense(sf.models.annni(8), grid)


def test_most_points_need_no_direct_solve(annni):
    assert annni.attrs["direct_solves"] < 150
    for index in np.random.default_rng(1).integers(0, 41, (12, 2)):
        point = annni.isel(kappa=index[0], g=index[1])
        state = sf.ground_state(sf.models.annni(12), {"kappa": point.kappa, "g": point.g})
        expected = [[state.expect(s(0) * s(j)) for j in range(1, 12)] for s in (X, Y, Z)]
        np.testing.assert_allclose(point.correlation[:, :11], expected, atol=1e-6)


def test_sweep_resolves_crossings_between_momenta():
    assert_matches_dense(sf.models.j1_j2(8), {"J2": np.linspace(-1, 1.5, 51)}, fraction=0.6)


def test_sweep_resolves_crossings_between_magnetisations():
    assert_matches_dense(
        sf.models.xxz(6), {"Delta": np.linspace(-2, 2, 9), "h": np.linspace(0, 5, 21)}
    )


def test_sweep_resolves_crossing_inside_one_sector():
    """A hidden conservation law: the state that is crossed has no residual to warn of it."""
    left, right = (
        sum(build_heisenberg_bond(i + k, i + (k + 1) % 4) for k in range(4)) for i in (0, 4)
    )
    total = sum(sum(s(i) for i in range(3)) ** 2 for s in (X, Y, Z))
    assert_matches_dense(
        left + right + a * total + X(7) / 3 + Y(5) / 7 + Z(4),
        {"a": np.linspace(-2, 2, 81)},
        fraction=0.4,
    )


def test_sweep_resolves_ferromagnet_to_singlet_transition():
    assert_matches_dense(
        Chain(6).sum(a * build_heisenberg_bond(0, 1) + build_heisenberg_bond(0, 2)),
        {"a": np.arange(-8, 3)},
    )


def test_sweep_supports_nonlinear_and_complex_coefficients():
    hop = sympy.exp(sympy.I * a) * Sp(0) * Sm(1)
    term = hop + hop.dagger() + sympy.besselj(0, 2 * b) * Z(0) * Z(1) + X(0) / (2 + b)
    assert_matches_dense(
        Chain(6).sum(term), {"a": np.linspace(0, 6.3, 25), "b": np.linspace(0, 2, 9)}, fraction=0.5
    )


def test_sweep_supports_three_parameters_on_square_lattice():
    term = a * Z(0, 0) * Z(1, 0) + b * X(0, 0) * X(0, 1) + g * Y(0, 0)
    axis = np.linspace(-1, 1, 7)
    data = assert_matches_dense(
        Square(3, 2).sum(term), {"a": axis, "b": axis, "g": axis}, fraction=0.3
    )
    assert data.momentum_y.values.tolist() == [0, np.pi] * 3


def test_sweep_supports_spin_one():
    spins = [lambda i, s=s: s(i, spin=1) for s in (Sx, Sy, Sz)]
    term = sum(s(0) * s(1) for s in spins) + a * spins[2](0) ** 2 + b * spins[0](0) ** 2
    data = assert_matches_dense(
        Chain(4).sum(term), {"a": np.linspace(-2, 2, 9), "b": [0, 0.4]}, spins=spins
    )
    state = sf.ground_state(Chain(4).sum(term), {"a": 1, "b": 0.4})
    staggered = sum((-1) ** i * spins[1](i) for i in range(4))
    actual = data.structure_factor.sel(a=1, b=0.4, axis="y", momentum=np.pi)
    assert actual == pytest.approx(state.expect(staggered**2) / 4)


@pytest.mark.parametrize("seed", range(24))
def test_sweep_matches_dense_for_random_families(seed, monkeypatch):
    if seed % 2:  # Send even small sectors through Lanczos.
        for limit in ("_MAX_DENSE_BATCHED", "_MAX_DENSE_SINGLE"):
            monkeypatch.setattr(sector_search, limit, 3)
    random = np.random.default_rng(seed)
    chain = Chain(6 + seed % 3 % 2, periodic=seed % 5 > 0)
    simple = [X(0), Z(0), Z(0) * Z(1), -Z(0) * Z(2), X(0) * X(1), -Y(0) * Y(1)]
    draw = (create_random_term, create_conserving_term, lambda random: random.choice(simple))[
        seed % 3
    ]
    first, second = [(a, b), (b * sympy.cos(2 * a), sympy.sin(2 * a)), (a**3, a * b)][seed // 8]
    hamiltonian = chain.sum(draw(random) + first * draw(random) + second * draw(random))
    grid = {"a": np.linspace(-1, 1, 15), "b": np.linspace(0, 1.5, 11)}
    assert_matches_dense(hamiltonian, grid, chain, fraction=0.15)


def test_oversized_reduced_basis_is_restarted(monkeypatch):
    monkeypatch.setattr(greedy, "_MAX_BASIS_SIZE", 12)
    axis = np.linspace(0.1, 1, 12)
    assert_matches_dense(sf.models.annni(7) + Z(0) / 3, {"kappa": axis, "g": axis}, fraction=0.2)


def test_dataset_has_documented_layout(annni):
    assert annni.correlation.dims == ("kappa", "g", "axis", "pair")
    assert annni.axis.values.tolist() == ["x", "y", "z"]
    assert (annni.i < annni.j).all() and annni.sizes["pair"] == 66
    ordered = annni.structure_factor.sel(g=0, axis="z")
    np.testing.assert_allclose(ordered.sel(kappa=0), [12, 0, 0, 0, 0, 0, 0], atol=1e-12)
    np.testing.assert_allclose(ordered.sel(kappa=1), [0, 0, 0, 6, 0, 0, 0], atol=1e-12)
    assert sf.parse(annni.attrs["hamiltonian"]) == sf.models.annni(12)


def test_observables_may_hold_parameters():
    hamiltonian = sf.models.annni(8) + 3 * a
    observables = {"H": hamiltonian, "one": 1, "string": b * g * X(0) * Y(1) * Y(2) * X(3)}
    grid, values = {g: [0.7, 0, 0.2], "a": [1, 2]}, {"kappa": 0.6, "b": 2}
    data = sf.sweep(hamiltonian, grid, values, observables=observables)
    np.testing.assert_allclose(data.H, data.energy, atol=1e-9)
    np.testing.assert_allclose(data.one, 1)
    state = sf.ground_state(hamiltonian, {"kappa": 0.6, "g": 0.7, "a": 1})
    assert data.string[0, 0] == pytest.approx(state.expect(observables["string"], {"b": 2}))


def test_fidelity_susceptibility_matches_free_fermions():
    fields, k = np.linspace(0.2, 2, 46), np.pi * np.arange(1, 14, 2)[:, None] / 14
    data = sf.sweep(sf.models.transverse_ising(14), {"g": fields}, fidelity=True)
    expected = (np.sin(k) ** 2 / (1 + fields**2 - 2 * fields * np.cos(k)) ** 2).sum(axis=0) / 4
    np.testing.assert_allclose(data.fidelity_susceptibility.sel(parameter="g"), expected, rtol=1e-4)


def test_sweep_supports_constant_and_single_spin():
    assert sf.sweep(g + 0 * Z(0), {"g": [1, 2]}, sites=2).energy.values.tolist() == [1, 2]
    assert sf.sweep(g * X(0), {"g": [-1, 0, 2]}).energy.values == pytest.approx([-1, 0, -2])


def test_runs_repeat_and_parallel_runs_agree():
    arguments = sf.models.annni(10), {"kappa": np.linspace(0, 1, 9), "g": np.linspace(0, 1, 9)}
    serial = sf.sweep(*arguments)
    assert serial.identical(sf.sweep(*arguments))
    xarray.testing.assert_allclose(serial, sf.sweep(*arguments, n_jobs=2), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hamiltonian": g * sympy.cos(t) * X(0)}, "depends on time"),
        ({"hamiltonian": g * Sp(0)}, "not Hermitian"),
        ({"hamiltonian": sympy.sqrt(g - 1) * X(0)}, "not Hermitian"),
        ({"hamiltonian": X(0) / g}, "no finite value at g = 0"),
        ({"hamiltonian": sf.models.transverse_ising(40)}, "would need .* GiB"),
        ({"hamiltonian": sf.models.transverse_ising()}, "infinite sum"),
        ({"hamiltonian": a * g * X(0)}, "no value is given for a"),
        ({"hamiltonian": sympy.Symbol("j") * X(0), "grid": {"j": [1]}}, "name j is reserved"),
        ({"hamiltonian": a * b * g * X(3), "grid": dict.fromkeys("abg", range(10**4))}, "GiB"),
        ({"grid": {}}, "at least one parameter"),
        ({"grid": [0, 1]}, "at least one parameter"),
        ({"grid": {"g": []}}, "grid of g is empty"),
        ({"grid": {"g": [0, np.nan]}}, "holds nan"),
        ({"grid": {"g": [1j]}}, "finite real"),
        ({"grid": {"g": ["1"]}}, "flat list of numbers"),
        ({"grid": {"g": [[0, 1], [2, 3]]}}, "flat list of numbers"),
        ({"grid": {"G": [1]}}, "unknown parameter G.*Did you mean g"),
        ({"values": {"g": 1}}, "in the grid and in values"),
        ({"values": {"h": 1}}, "unknown parameter h"),
        ({"observables": {"up": Sp(0)}}, "observable up is not Hermitian"),
        ({"observables": {"far": Z(9)}}, "site 9"),
        ({"observables": {"energy": Z(0)}}, "name energy is reserved"),
        ({"observables": {"\N{OHM SIGN}": Z(0)}}, r"change the name '\\u2126' to '\\u03a9'"),
        ({"observables": {"m/N": Z(0)}}, "cannot store the name"),
        ({"observables": [Z(0)]}, "must map names"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_input_raises_input_error(change, message):
    arguments = {"hamiltonian": sf.models.transverse_ising(4), "grid": {"g": [0, 1]}}
    with pytest.raises(sf.InputError, match=message):
        sf.sweep(**arguments | change)


def test_eigensolver_failure_raises_convergence_error(monkeypatch):
    monkeypatch.setattr(sector_search, "MAX_STEPS", 10)
    with pytest.raises(sf.ConvergenceError):
        sf.sweep(sf.models.transverse_ising(16), {"g": [0.9, 1]})
