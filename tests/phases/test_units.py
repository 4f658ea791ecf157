"""No result depends on a parameter's unit or offset, the energy's unit, or a constant in H."""

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Chain, X, Y, Z, t

g, A, w = sympy.symbols("g A w")
SIZES = [4, 6, 8, 10]
TRANSFORMS = pytest.mark.parametrize(
    ("unit", "offset", "energy_unit", "constant"),
    [(1, 1e5, 1, 0), (1e-24, 0, 1e-24, 0), (1e9, -3e12, 1e9, 0), (1, 0, 1, 1e9)],
)


def build_ising(unit=1, offset=0, energy_unit=1, constant=0):
    field = (g - sympy.Rational(str(offset))) / sympy.Rational(str(unit))
    return energy_unit * Chain().sum(-Z(0) * Z(1) - field * X(0)) + Chain().sum(constant + 0 * Z(0))


@pytest.fixture(scope="module")
def reference_point():
    return sf.critical_point(build_ising(), g, (0.5, 1.6), sizes=SIZES)


@TRANSFORMS
def test_critical_point_is_covariant(reference_point, unit, offset, energy_unit, constant):
    chain = build_ising(unit, offset, energy_unit, constant)
    point = sf.critical_point(chain, g, offset + unit * np.array([0.5, 1.6]), sizes=SIZES)
    assert point.method == reference_point.method == "crossing of scaled gaps"
    assert (point.value - offset) / unit == pytest.approx(reference_point.value, abs=1e-6)
    assert point.error / unit == pytest.approx(reference_point.error, rel=1e-3)
    assert abs(point.value - offset - unit) <= point.error < 0.01 * unit
    assert len(point.summary) < 70


def test_critical_line_follows_a_nonlinear_coupling_at_a_large_offset():
    chain = Chain().sum(-A * Z(0) * Z(1) - sympy.sqrt(g - 10**9) * X(0))
    line = sf.critical_line(chain, g, (1e9 + 0.5, 1e9 + 2), {A: [1, 1.2]}, sizes=SIZES)
    assert (abs(line[g] - 1e9 - [1, 1.44]) <= line.errors).all() and line.errors.max() < 0.03


def test_kink_in_the_constant_is_no_transition():
    chain = build_ising() - Chain().sum(sympy.Abs(g - 3) + 0 * Z(0))
    with pytest.raises(sf.NoTransitionError):
        sf.critical_point(chain, g, (2, 4), sizes=SIZES)


def sweep_ising(unit=1, offset=0, energy_unit=1, constant=0):
    ring = build_ising(unit, offset, energy_unit, constant / 100).on(Chain(6))
    return sf.sweep(ring, {g: offset + unit * np.linspace(0.05, 2, 24)}, fidelity=True)


@TRANSFORMS
@pytest.mark.parametrize("features", ["correlation", "energy", "fidelity_susceptibility"])
def test_diagrams_are_covariant(features, unit, offset, energy_unit, constant):
    def build_diagrams(data):
        labels = np.arange(24) > 11
        return [
            sf.phase_diagram(data, 2, features=features),
            sf.phase_diagram(data, method="dbscan", features=features),
            sf.transfer_phases(data, labels, data, "knn", features=features),
        ]

    diagrams = build_diagrams(sweep_ising(unit, offset, energy_unit, constant))
    for diagram, expected in zip(diagrams, build_diagrams(sweep_ising()), strict=True):
        np.testing.assert_array_equal(diagram.labels.values, expected.labels.values)
    printed = float(str(diagrams[0]).rpartition(" = ")[2])
    assert printed == pytest.approx(diagrams[0].boundaries[-1][g][0], abs=0.005 * unit, rel=0)


DRIVEN_SPIN = Z(0) + A * sympy.cos(3 * t) * X(0)
HOPPING = X(0) * X(1) + Y(0) * Y(1) + A * sympy.cos(3 * t) * Z(0)


@pytest.mark.parametrize(
    ("model", "spectator"),
    [
        (DRIVEN_SPIN, 1000 * Z(1)),
        (DRIVEN_SPIN, 1e9),
        (DRIVEN_SPIN, 1000 * (Z(1) * Z(2) + A * X(1))),
        (HOPPING, 1000 * (Z(0) + Z(1))),
        (HOPPING, 1e9 * Z(0) * Z(1)),
        (Chain(cell=2).sum(DRIVEN_SPIN), Chain(cell=2).sum(1000 * Z(1))),
    ],
)
def test_series_validity_ignores_terms_that_commute_with_the_model(model, spectator):
    def sweep_series(hamiltonian):
        series = sf.expand(hamiltonian, 2, "van_vleck")
        sites = Chain(4) if hamiltonian.is_infinite else None
        return sf.sweep(series, {A: [0.01, 6]}, sites=sites)

    data, expected = sweep_series(model + spectator), sweep_series(model)
    np.testing.assert_allclose(data["series_error"], expected["series_error"], rtol=1e-5)
    np.testing.assert_array_equal(data["series_holds"], expected["series_holds"])
    assert not data["series_holds"].sel(A=6).item()


@pytest.mark.parametrize("spectator", [0, 1000 * Z(1), 1000 * Z(1) + Z(0) * Z(1) / 10])
def test_series_validity_agrees_with_the_exact_solution(spectator):
    series = sf.expand(spectator + Z(0) + 6 * sympy.cos(w * t) * X(0), 2)
    validity = sf.sweep(series, {w: [3, 100]})["series_holds"].values.tolist()
    assert validity == [series.check({w: value}).useful for value in (3, 100)] == [False, True]


@pytest.mark.parametrize("features", ["m", ["m", "correlation"], "derived"])
@pytest.mark.parametrize("unit", [1e-24, 1e9])
def test_diagrams_are_independent_of_observable_units(features, unit):
    def compute_labels(unit):
        ring, grid = build_ising().on(Chain(6)), {g: np.linspace(0.05, 2, 24)}
        data = sf.sweep(ring, grid, observables={"m": unit * X(0)})
        data["derived"] = "g", data["m"].values ** 2
        diagrams = [
            sf.phase_diagram(data, 2, features=features),
            sf.phase_diagram(data, method="dbscan", features=features),
            sf.transfer_phases(data, data.g > 1, data, "knn", features=features),
        ]
        return [diagram.labels.values for diagram in diagrams]

    np.testing.assert_array_equal(compute_labels(unit), compute_labels(1))


def test_rounding_error_in_saved_observable_is_not_amplified(tmp_path):
    data = sf.sweep(build_ising().on(Chain(4)), {g: [1, 2, 3]}, observables={"m": 1e9 * Z(0)})
    data["m"].values += [1e-7, -1e-7, 0]
    sf.save(data, tmp_path / "data.nc")
    with pytest.raises(sf.InputError, match="more than the 1 different"):
        sf.phase_diagram(sf.load(tmp_path / "data.nc"), 2, features="m")
