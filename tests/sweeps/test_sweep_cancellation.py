"""Sweeps and ground states of coefficients that cancel when multiplied out."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import symfloq as sf

DETUNINGS = np.arange(4.0)


@pytest.mark.parametrize("offset", [0, 1e3, 5e9])
def test_sweep_is_independent_of_offset(offset):
    hamiltonian = sf.parse("(w - w0)**2*Z0 + X0")
    observables = {"field": sf.parse("(w - w0)**4*Z0 + (w - w0)**2")}
    grid, values = {"w": offset + DETUNINGS}, {"w0": offset}
    data = sf.sweep(hamiltonian, grid, values, observables=observables, fidelity=True)
    norms = np.hypot(DETUNINGS**2, 1)
    np.testing.assert_allclose(data["energy"], -norms, rtol=1e-12)
    np.testing.assert_allclose(data["field"], DETUNINGS**2 - DETUNINGS**6 / norms, atol=1e-10)
    susceptibility = data["fidelity_susceptibility"].values.ravel()
    np.testing.assert_allclose(susceptibility, (DETUNINGS / norms**2) ** 2, atol=1e-10)
    energies = [sf.ground_state(hamiltonian, values | {"w": w}).energy for w in grid["w"]]
    np.testing.assert_allclose(energies, -norms, rtol=1e-12)


def test_two_parameter_sweep_matches_dense_matrices():
    text = "{0}**3*(Z0*Z1 + 0.3*X1*Y2) + sqrt({0}**2 + 1)*X0 + g*{0}*Y1 + g*Z2 - {0}**2"
    grid = {"w": 1e8 + DETUNINGS / 2, "g": np.array([0.3, 1.1])}
    data = sf.sweep(sf.parse(text.format("(w - 1e8)")), grid)
    matrices = sf.parse(text.format("d")).lambdify(["d", "g"])(DETUNINGS[:, None] / 2, grid["g"])
    np.testing.assert_allclose(data["energy"], np.linalg.eigvalsh(matrices)[..., 0], rtol=1e-10)


def test_dmrg_sweep_is_independent_of_offset():
    pytest.importorskip("tenpy")
    hamiltonian = sf.Chain(4, periodic=False).sum(sf.parse("(w - 5e9)**2*Z0*Z1 + X0"))
    data = sf.sweep(hamiltonian, {"w": [5e9 + 1]}, solver="dmrg")
    expected = np.linalg.eigvalsh(sf.parse("Z0*Z1 + Z1*Z2 + Z2*Z3 + X0 + X1 + X2 + X3").matrix())
    np.testing.assert_allclose(data["energy"], expected[0], rtol=1e-9)


@pytest.mark.parametrize("field", ["Abs(g)", "g*sign(g)"])
def test_fidelity_supports_nonsmooth_coefficient(field):
    fields = np.array([-2, -0.5, 1])
    data = sf.sweep(sf.parse(f"{field}*Z0 + X0"), {"g": fields}, fidelity=True)
    expected = 1 / (2 * (1 + fields**2)) ** 2
    np.testing.assert_allclose(data["fidelity_susceptibility"].values.ravel(), expected, rtol=1e-7)


@pytest.mark.parametrize("offset", [1e3, 5e9])
def test_series_error_is_independent_of_offset(offset):
    series = sf.expand(sf.parse("(w - w0)**2*Z0 + 0.3*Y0 + (w - w0 + 1)*cos(20*t)*X0"), 1)
    data, expected = (sf.sweep(series, {"w": w0 + DETUNINGS}, {"w0": w0}) for w0 in (offset, 0))
    np.testing.assert_allclose(data["series_error"], expected["series_error"].values, rtol=1e-8)
    assert data["series_holds"].values.tolist() == expected["series_holds"].values.tolist()


def test_unversioned_pieces_with_cancelling_observable_are_solved_again(tmp_path):
    """The sample's pieces hold one row for each term of the expanded (w - w0)**2."""
    store = shutil.copytree(
        Path(__file__).parents[1] / "samples/store-1-cancelling", tmp_path / "s"
    )
    arguments = sf.parse("(w - w0)*Z0 + X0"), {"w": 5e9 + DETUNINGS[:3]}, {"w0": 5e9}
    piece_counts = []
    for _ in range(2):
        data = sf.sweep(*arguments, observables={"m": sf.parse("(w - w0)**2*Z0")}, store=store)
        np.testing.assert_allclose(data["m"], [0, -(0.5**0.5), -8 / 5**0.5], atol=1e-10)
        piece_counts.append(len(list(store.glob("piece-*"))))
    assert piece_counts[0] == piece_counts[1]
