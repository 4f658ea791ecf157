"""The splitting of nearly degenerate ground states, and the gap above them."""

import numpy as np
import pytest

import symfloq as sf
from symfloq import Chain, X, Y, Z


def build_ising(lattice, field):
    return lattice.sum(-Z(0) * Z(1) - field * X(0))


@pytest.mark.parametrize("size", [8, 12, 16])
def test_ising_ring_has_same_multiplet_at_each_size(size):
    momenta = np.pi * np.arange(2 * size) / size
    modes = abs(1 - 0.25 * np.exp(1j * momenta))
    state = sf.ground_state(build_ising(Chain(size), 0.25))
    assert state.quasi_degeneracy == 2
    assert state.splitting == pytest.approx(modes[1::2].sum() - modes[::2].sum(), abs=1e-12)
    assert state.splitting + state.gap_above == pytest.approx(4 * modes[1])


@pytest.mark.parametrize("field", [1.0, 3.0])
def test_multiplet_without_order_is_one_state(field):
    state = sf.ground_state(build_ising(Chain(8), field))
    assert (state.quasi_degeneracy, state.splitting) == (1, 0)
    assert state.gap_above == pytest.approx(state.gap)


@pytest.mark.parametrize("solver", ["exact", "dmrg"])
@pytest.mark.parametrize("field", [0, 0.3])
def test_multiplet_matches_dense_spectrum(solver, field):
    hamiltonian = build_ising(Chain(5, periodic=False), field) + field / 3 * Y(1) * Z(2)
    energies = np.linalg.eigvalsh(hamiltonian.matrix())
    state = sf.ground_state(hamiltonian, solver=solver)
    assert state.quasi_degeneracy == 2
    assert [state.splitting, state.gap_above] == pytest.approx(np.diff(energies[:3]), abs=1e-9)


def test_multiplet_can_fill_space():
    state = sf.ground_state(0 * X(0), sites=2)
    assert (state.quasi_degeneracy, state.splitting, state.gap_above) == (4, 0, np.inf)
