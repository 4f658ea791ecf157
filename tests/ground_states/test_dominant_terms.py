"""Large conserved terms must not set the tolerance for degeneracy."""

import numpy as np
import pytest
import sympy
from spin_models import build_heisenberg_bond, compute_dense_average, compute_dense_level

import symfloq as sf
from symfloq import Chain, Sz, X, Y, Z

ISING = Chain(8).sum(-Z(0) * Z(1) - 0.3 * X(0))


@pytest.mark.parametrize(
    ("dominant", "dominant_energy"),
    [
        (1e9 * Z(8), -1e9),
        (-1e9 * X(8), -1e9),
        (1e13 * Y(8), -1e13),
        (1e9 * Sz(8, spin=1), -1e9),
        (1e9 * build_heisenberg_bond(8, 9), -3e9),
        (1e12 * Z(8) + 1e7 * X(9), -1e12 - 1e7),
    ],
)
def test_decoupled_term_keeps_level_and_gap(dominant, dominant_energy):
    energy, states, gap = compute_dense_level(ISING)
    state = sf.ground_state(ISING + dominant)
    assert (state.degeneracy, state.gap) == (states.shape[1], pytest.approx(gap, abs=1e-11))
    assert state.energy == pytest.approx(energy + dominant_energy, rel=1e-15)
    assert state.expect(np.prod([X(i) for i in range(8)])) == pytest.approx(1)


def test_conserved_penalty_selects_sector():
    penalty = (Chain(6).sum(Z(0)) - 2) ** 2
    hamiltonian = Chain(6).sum(X(0) * Y(1) - Y(0) * X(1)) + 0.3 * Z(0) * Z(1) * Z(3)
    energy, states, gap = compute_dense_level(hamiltonian + 50 * penalty)
    state = sf.ground_state(hamiltonian + 1e11 * penalty)
    assert (state.degeneracy, state.gap) == (states.shape[1], pytest.approx(gap, abs=1e-9))
    assert state.energy == pytest.approx(energy, abs=1e-2)
    assert state.expect(Z(2)) == pytest.approx(compute_dense_average(Z(2), states, 6).real)


def test_gap_that_excites_dominant_term_is_not_rescaled():
    assert sf.ground_state(1e9 * (Z(0) + Z(1)) + Z(0) * Z(1)).gap == pytest.approx(
        2e9 - 2, abs=1e-3
    )


def test_term_that_is_not_conserved_is_not_rescaled():
    assert sf.ground_state(1e4 * Z(0) + X(0)).expect(X(0)) == pytest.approx(-1e-4)


def test_sweep_ignores_decoupled_term():
    hamiltonian = Chain(8).sum(-Z(0) * Z(1) - sympy.Symbol("g") * X(0))
    grid, observables = {"g": [0.3, 0.4, 1.0]}, {"parity": np.prod([X(i) for i in range(8)])}
    data = sf.sweep(hamiltonian + 1e9 * Z(8), grid, observables=observables, progress=False)
    energies = [compute_dense_level(hamiltonian, {"g": g})[0] for g in grid["g"]]
    np.testing.assert_allclose(data.energy + 1e9, energies, atol=1e-6)
    np.testing.assert_allclose(data.parity, 1, atol=1e-6)


@pytest.mark.parametrize("solver", ["exact", "dmrg"])
@pytest.mark.parametrize(
    ("dominant", "dominant_energy"),
    [(1e11 * Z(6), -1e11), (1e11 * Chain(7).sum(Z(0)), -1e11), (1e11 * (Z(6) + X(7)), -2e11)],
)
def test_dominant_term_in_sector_keeps_level_and_gap(solver, dominant, dominant_energy):
    chain = Chain(6, periodic=False).sum(X(0) * X(1) + Y(0) * Y(1) + 4 * Z(0) * Z(1)) + 20 * Z(6)
    sector = {Chain(7).sum(Z(0)): -1}
    lowest, second = sf.compute_spectrum(chain, count=2, sector=sector).energies
    state = sf.ground_state(chain + dominant, sector=sector, solver=solver)
    assert (state.degeneracy, state.gap) == (1, pytest.approx(second - lowest, abs=1e-8))
    assert state.energy == pytest.approx(lowest + dominant_energy, rel=1e-14)


def test_sector_can_exclude_ground_level_of_dominant_term():
    state = sf.ground_state(ISING + 1e9 * Z(8), sector={Z(8): 1})
    energy, _, gap = compute_dense_level(ISING)
    assert (state.degeneracy, state.gap) == (1, pytest.approx(gap, abs=1e-11))
    assert state.energy == pytest.approx(energy + 1e9, rel=1e-15)


def test_dmrg_ignores_decoupled_term():
    chain = Chain(5, periodic=False).sum(-Z(0) * Z(1) - 0.3 * X(0))
    energy, _, gap = compute_dense_level(chain)
    state = sf.ground_state(chain + 1e10 * X(5), solver="dmrg")
    assert (state.degeneracy, state.gap) == (1, pytest.approx(gap, abs=1e-9))
    assert state.energy == pytest.approx(energy - 1e10, rel=1e-15)
