"""DMRG against dense matrices and closed forms."""

from pathlib import Path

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
from symfloq import Chain, Sx, Sy, Sz, X, Y, Z


@pytest.mark.parametrize("seed", [1, 2, 7, 11, 14, 18, 21])
def test_random_models_agree_with_dense_matrices(seed):
    """Among them complex, degenerate, planar and spin-1 models, and a near ferromagnet (14)."""
    random = np.random.default_rng(seed)
    hamiltonian, lattice = create_random_model(random, 9)
    state = sf.ground_state(hamiltonian, sites=lattice, solver="dmrg")
    energy, states, _ = compute_dense_level(hamiltonian, sites=state.register)
    assert state.energy == pytest.approx(energy, abs=1e-10)
    for _ in range(4):
        word = create_random_observable(random, lattice, state.register)
        assert state.expect(word) == pytest.approx(
            compute_dense_average(word, states, state.register), abs=1e-7
        )
    exact = sf.ground_state(hamiltonian, sites=lattice)
    np.testing.assert_allclose(state.correlations(), exact.correlations(), atol=1e-7)


def test_entanglement_matches_dense_for_complex_mixed_spins():
    spin = {"spin": 1}
    hamiltonian = X(0) * Sy(1, **spin) + 0.7 * Sz(1, **spin) * Y(2) + Sx(1, **spin) * Z(3)
    hamiltonian += 0.4 * Z(0) - 0.3 * X(2) * Y(3) + 0.2 * Y(0) * Z(2) + 0.5 * Sy(1, **spin) + X(3)
    hamiltonian += 0.3 * Y(0) + 0.6 * Z(2)
    vector = compute_dense_level(hamiltonian)[1]
    assert vector.shape == (24, 1)
    weights = [np.linalg.svdvals(vector.reshape(left, -1)) ** 2 for left in (2, 6, 12)]
    state = sf.ground_state(hamiltonian, solver="dmrg")
    np.testing.assert_allclose(state.entanglement, [-w @ np.log(w) for w in weights], atol=1e-8)


def test_chain_beyond_exact_diagonalisation_matches_free_fermions():
    n, g = 36, 2.5
    hamiltonian = sf.models.transverse_ising().on(Chain(n, periodic=False))
    left, energies, right = np.linalg.svd(g * np.eye(n) + np.eye(n, k=1))
    state = sf.ground_state(hamiltonian, {"g": g}, solver="dmrg")
    assert state.energy == pytest.approx(-energies.sum(), abs=1e-9)
    assert state.expect(X(13)) == pytest.approx((left @ right)[13, 13], abs=1e-6)
    assert state.truncation_error < 1e-12


def test_broken_symmetry_is_averaged_out_and_counted():
    state = sf.ground_state(sf.models.annni(4), {"kappa": 0.9, "g": 0}, solver="dmrg")
    assert [state.expect(word) for word in (Z(0), Z(0) * Z(1), Z(0) * Z(2))] == pytest.approx(
        [0, 0, -1], abs=1e-9
    )
    assert (state.degeneracy, state.gap) == (4, pytest.approx(3.2))


def test_long_ordered_chain_has_no_domain_wall():
    """To second order in g, with the edges good to 0.01. A wall would cost about 0.4."""
    chain = sf.models.annni().on(Chain(100, periodic=False))
    state = sf.ground_state(chain, {"kappa": 0.8, "g": 0.1}, solver=sf.DMRG(4))
    assert state.energy == pytest.approx(-1 - 98 * 0.8 - 100 * 0.01 / 3.2, abs=0.02)


def test_dmrg_finds_ground_magnetisation_sector():
    hamiltonian = Chain(10, periodic=False).sum(build_heisenberg_bond(0, 1) + 2.5 * Z(0))
    exact, state = (sf.ground_state(hamiltonian, solver=name) for name in ("exact", "dmrg"))
    assert state.energy == pytest.approx(exact.energy, abs=1e-10)


def test_constant_hamiltonian_has_constant_energy():
    assert sf.ground_state(3 + 0 * Z(0), sites=4, solver="dmrg").energy == 3


def test_large_truncation_error_raises():
    hamiltonian = Chain(10).sum(build_heisenberg_bond(0, 1))
    with pytest.raises(sf.ConvergenceError, match="Raise bond_dimension"):
        sf.ground_state(hamiltonian, solver=sf.DMRG(4))
    truncated = sf.ground_state(hamiltonian, solver=sf.DMRG(4, max_truncation=0.5))
    assert truncated.truncation_error > 1e-4
    assert truncated.energy > compute_dense_level(hamiltonian)[0] + 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.ground_state(Z(3), solver="mps"), "must be"),
        (lambda: sf.ground_state(Z(1), solver="dmrg"), "3 spins"),
        (lambda: sf.ground_state(Z(99), solver=sf.DMRG(10**6)), "GiB"),
        (lambda: sf.ground_state(1j * Z(3), solver="dmrg"), "Hermitian"),
        (lambda: sf.DMRG(0), "bond_dimension"),
        (lambda: sf.DMRG(cutoff=float("nan")), "cutoff"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


def test_missing_tenpy_error_names_extra(monkeypatch):
    monkeypatch.setattr("symfloq.ground_states.dmrg.settings.find_spec", lambda name: None)
    with pytest.raises(sf.InputError, match=r"pip install \"\.\[dmrg\]"):
        sf.ground_state(Z(3), solver="dmrg")


def test_stored_sample_loads(tmp_path):
    sf.save(sf.load(Path(__file__).parents[1] / "samples/chain-state-1.json"), tmp_path / "a.json")
    state = sf.load(tmp_path / "a.json")
    assert state.energy == pytest.approx(-8)
    assert state.entanglement == pytest.approx([np.log(2), 0.8370, np.log(2)], abs=1e-4)
    assert state.expect(X(0) * X(1)) == pytest.approx(-2 / 3)


@pytest.mark.parametrize(
    "hamiltonian",
    [
        sf.models.annni(10).subs({"kappa": 0.5, "g": 0}),
        Chain(6).sum(build_heisenberg_bond(0, 1) + build_heisenberg_bond(0, 2) / 2),
        Chain(6, periodic=False).sum(-Z(0) * X(1) * Z(2)),
        Chain(4, periodic=False).sum(X(0) * X(1) + Y(0) * Y(1) - Z(0) * Z(1)),
    ],
    ids=["multiphase point", "Majumdar-Ghosh", "edge modes", "hidden multiplet"],
)
def test_accidentally_degenerate_level_is_fully_averaged(hamiltonian):
    state = sf.ground_state(hamiltonian, solver="dmrg")
    _, states, gap = compute_dense_level(hamiltonian)
    for word in (Z(0) * Z(1), Z(0) * Z(2), X(0) * Z(1), X(0) * X(1) * X(2) * X(3)):
        exact = compute_dense_average(word, states, state.register)
        assert state.expect(word) == pytest.approx(exact, abs=1e-7)
    assert (state.degeneracy, state.gap) == (states.shape[1], pytest.approx(gap))


def test_long_multiphase_point_counts_all_domains_of_two_or_more_spins():
    path_counts = [1, 1]
    while len(path_counts) < 89:
        path_counts.append(path_counts[-1] + path_counts[-2])
    chain = sf.models.annni().on(Chain(90, periodic=False))
    state = sf.ground_state(chain, {"kappa": 0.5, "g": 0}, solver="dmrg")
    assert state.degeneracy == 2 * path_counts[88]


@pytest.mark.parametrize("field", [-0.002, 0.002])
def test_each_side_of_a_first_order_transition_has_its_own_phase(field):
    hamiltonian = Chain(16, periodic=False).sum(-Z(0) * Z(1) - X(0) / 3 - field * Z(0))
    state = sf.ground_state(hamiltonian, solver="dmrg")
    assert state.expect(Z(8)) * np.sign(field) > 0.95


def test_large_multiplet_is_averaged_without_a_run_for_each_state(monkeypatch):
    monkeypatch.setattr("symfloq.ground_states.dmrg.chain_level.MAX_DEGENERACY", 5)
    state = sf.ground_state(
        Chain(12, periodic=False).sum(-build_heisenberg_bond(0, 1)), solver="dmrg"
    )
    assert state.expect(X(0) * X(7)) == pytest.approx(1 / 3)
    with pytest.raises(sf.ConvergenceError, match="more than 5 states"):
        state.expect(Z(0) * Z(1) * Z(2) * Z(3))


@pytest.mark.parametrize(
    "hamiltonian",
    [
        sum((1 if i % 2 else 0.07) * build_heisenberg_bond(i, i + 1) for i in range(11)),
        Chain(14, periodic=False).sum(-Z(0) * Z(1) - 0.35 * X(0)),
    ],
    ids=["edge spins", "two orders"],
)
def test_tiny_splitting_is_resolved(hamiltonian):
    exact, state = (sf.ground_state(hamiltonian, solver=name) for name in ("exact", "dmrg"))
    assert state.energy == pytest.approx(exact.energy, abs=1e-10)
    np.testing.assert_allclose(state.correlations(), exact.correlations(), atol=1e-3)


def test_isotropic_chain_with_charges_matches_exact_solver():
    bond = sum(axis(0, spin=1) * axis(1, spin=1) for axis in (sf.Sx, sf.Sy, sf.Sz))
    chain = sf.Chain(10, periodic=False).sum(bond)
    state, exact = sf.ground_state(chain, solver="dmrg"), sf.ground_state(chain)
    assert state.energy == pytest.approx(exact.energy, abs=1e-9)
    assert state.entanglement[4] == pytest.approx(exact.compute_entropy(range(5)), abs=1e-6)
