"""Random models of every kind against dense diagonalisation."""

import numpy as np
import pytest
from spin_models import (
    build_heisenberg_bond,
    compute_dense_average,
    compute_dense_level,
    create_random_model,
    create_random_observable,
)

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.ground_states.exact import sector_search


@pytest.mark.parametrize("seed", range(150))
def test_ground_level_matches_dense_matrix(seed, monkeypatch):
    if seed % 3:  # Send even small sectors through Lanczos.
        for limit in ("_MAX_DENSE_BATCHED", "_MAX_DENSE_SINGLE", "_MAX_DENSE_DEGENERATE"):
            monkeypatch.setattr(sector_search, limit, 3)
    rng = np.random.default_rng(seed)
    hamiltonian, lattice = create_random_model(rng)
    energy, states, gap = compute_dense_level(hamiltonian, sites=lattice)
    state = sf.ground_state(hamiltonian, sites=lattice)
    assert state.energy == pytest.approx(energy, abs=1e-9)
    for _ in range(6):
        operator = create_random_observable(rng, lattice, state.register)
        expected = compute_dense_average(operator, states, state.register)
        assert state.expect(operator) == pytest.approx(expected, abs=1e-7)
    assert (state.degeneracy, state.gap) == (states.shape[1], pytest.approx(gap, abs=1e-8))
    axis, (i, j) = rng.integers(3), rng.integers(0, len(state.register.dims), 2)
    if set(state.register.dims) == {2}:
        first, second = (map(int, np.unravel_index(k, lattice.shape)) for k in (i, j))
        pair = (X, Y, Z)[axis](*first) * (X, Y, Z)[axis](*second)
        expected = compute_dense_average(pair, states, state.register)
        assert state.correlations()[axis, i, j] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("splitting", "unit"), [(0, 1), (1e-8, 1e-34), (-1e-6, 1e30), (1e-4, 1)])
@pytest.mark.parametrize("is_complex", [False, True])
def test_single_precision_keeps_nearly_degenerate_sectors(splitting, unit, is_complex, monkeypatch):
    for limit in ("_MAX_DENSE_BATCHED", "_MAX_DENSE_SINGLE"):
        monkeypatch.setattr(sector_search, limit, 3)
    weak = X(0) * Y(1) - Y(0) * X(1) + X(0) if is_complex else build_heisenberg_bond(0, 2)
    term = build_heisenberg_bond(0, 1) + (0 if is_complex else 0.5) * build_heisenberg_bond(0, 2)
    hamiltonian = sf.Chain(7 if is_complex else 8).sum(term + splitting * weak)
    energy, states, gap = compute_dense_level(hamiltonian)
    state = sf.ground_state(unit * (hamiltonian + 1000))
    assert state.degeneracy == states.shape[1]
    assert (state.energy / unit - 1000, state.gap / unit) == pytest.approx((energy, gap), abs=1e-10)


def test_local_flips_split_compass_chain_level():
    state = sf.ground_state(sf.Chain(16, cell=2).sum(X(0) * X(1) + 0.7 * Y(1) * Y(2)))
    momenta = np.pi * np.arange(1, 16, 2) / 8
    assert state.energy == pytest.approx(-abs(1 + 0.7 * np.exp(1j * momenta)).sum())
    assert state.degeneracy == 128
    assert all(
        sector_states.basis.shape[1] == 1 for sector_states in state._solver.full_level.states
    )
