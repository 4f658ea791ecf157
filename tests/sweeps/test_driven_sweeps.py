"""Sweeps of an expansion against the exact Floquet solution."""

import numpy as np
import pytest
import sympy
import xarray

import symfloq as sf
from symfloq import Chain, X, Y, Z, t

A, Omega = sympy.symbols("A Omega")
DRIVEN = sf.models.annni() - Chain().sum(
    A * (sympy.cos(Omega * t) * X(0) + sympy.sin(2 * Omega * t) * Y(0) / 3)
)
VALUES, RING = {"kappa": 0.3, "g": 0.9}, Chain(5)


def test_series_holds_matches_exact_error():
    series = sf.expand(DRIVEN, 2)
    data = sf.sweep(series, {"A": [0.05, 2, 8], "Omega": [3, 80]}, VALUES, sites=RING)
    assert data["series_holds"].values.tolist() == [[False, True], [False, True], [False, True]]
    for strength, frequency in ((2, 3), (2, 80), (8, 80)):
        point, values = data.sel(A=strength, Omega=frequency), {"A": strength, "Omega": frequency}
        frame = sf.floquet(DRIVEN.on(RING), VALUES | values)
        state = np.linalg.eigh(frame.hamiltonian)[1][:, 0]
        exact = np.vdot(state, (Z(0) * Z(1)).matrix(sites=RING) @ state).real
        error = abs(float(point["correlation"].sel(axis="z")[0]) - exact)
        assert (error < 0.01) == bool(point["series_holds"])


@pytest.mark.parametrize("lattice", [RING, Chain(5, periodic=False)])
def test_sweep_of_expansion_equals_sweep_of_its_hamiltonian(lattice):
    call = {"A": [1, 3], "Omega": [20, 30]}, VALUES
    data = sf.sweep(sf.expand(DRIVEN, 2), *call, sites=lattice)
    plain = sf.sweep(sf.expand(DRIVEN.on(lattice), 2).hamiltonian, *call)
    xarray.testing.assert_allclose(data.drop_vars(["series_error", "series_holds"]), plain)


def test_sequence_series_fails_at_long_period(tmp_path):
    period = sympy.Symbol("T")
    steps = [(RING.sum(-Z(0) * Z(1)), period / 2), (RING.sum(-X(0)), period / 2)]
    data = sf.sweep(sf.expand(sf.sequence(steps), 0), {"T": [0.01, 2]})
    sf.save(data, tmp_path / "data.nc")
    assert sf.load(tmp_path / "data.nc")["series_holds"].values.tolist() == [True, False]
    assert sf.plot(data).axes
    assert sf.phase_diagram(data, 1).unreliable.values.tolist() == [False, True]


def test_infinite_expansion_needs_a_lattice():
    with pytest.raises(sf.InputError, match="sites=Chain"):
        sf.sweep(sf.expand(DRIVEN, 0), {"A": [1], "Omega": [9]}, VALUES)


@pytest.mark.parametrize(("harmonics", "holds"), [(None, [True, False]), (25, [True, True])])
def test_harmonic_truncation_counts_as_series_error(harmonics, holds):
    drive = A * sympy.cos(Omega * t) * Z(0) / 2
    strong = sf.rotate(0.3 * X(0) + drive, drive.integrate())
    series = sf.expand(strong, 2, "van_vleck", harmonics=harmonics)
    data = sf.sweep(series, {A: [4, 15]}, {Omega: 1})
    exact = [sf.floquet(strong, {A: value, Omega: 1}).quasienergies[0] for value in (4, 15)]
    assert data["series_holds"].values.tolist() == holds
    assert (abs(data["energy"].values / exact - 1) < 0.01).tolist() == holds


def test_infinite_sum_is_restricted_to_sites_lattice():
    values = VALUES | {"A": 1, "Omega": 20}
    explicit, implicit = sf.floquet(DRIVEN.on(RING), values), sf.floquet(DRIVEN, values, sites=RING)
    np.testing.assert_array_equal(implicit.quasienergies, explicit.quasienergies)
    state = sf.ground_state(sf.models.annni(), VALUES, sites=RING)
    assert state.energy == sf.ground_state(sf.models.annni(5), VALUES).energy
    with pytest.raises(sf.InputError, match=r"Pass its \.hamiltonian"):
        sf.critical_point(sf.expand(DRIVEN, 0), "g", (0.5, 1.5))
