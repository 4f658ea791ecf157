"""Infinite DMRG against free fermions, the Bethe ansatz and exact matrix product states."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy
from scipy.integrate import quad

import symfloq as sf
from symfloq import Boson, Chain, Fermion, Square, Sx, Sy, Sz, X, Y, Z
from symfloq.ground_states.infinite.uniform_mps import UniformMPS

CHAIN, g = Chain(), sympy.Symbol("g")
ISING = CHAIN.sum(-Z(0) * Z(1) - g * X(0))
SPIN_ONE_BOND = sum(axis(0, spin=1) * axis(1, spin=1) for axis in (Sx, Sy, Sz))


def solve(hamiltonian, values=None, bond_dimension=16, **options):
    solver = sf.DMRG(bond_dimension, max_sweeps=6, max_truncation=1e-3)
    return sf.ground_state(hamiltonian, values, solver=solver, **options)


def compute_ising_energy(field):
    return -quad(lambda k: abs(1 + field * np.exp(1j * k)), 0, np.pi)[0] / np.pi


def hop(i, j, mode=Fermion):
    return mode(i).dagger() * mode(j)


@cache
def solve_ferromagnet():
    return solve(ISING, {"g": 0.5}, unit_cell=2)


def test_ordered_ising_chain_is_one_broken_state():
    state = solve_ferromagnet()
    assert abs(state.energy - compute_ising_energy(0.5)) <= state.energy_error < 1e-10
    assert abs(state.expect(Z(-7))) == pytest.approx(0.75 ** (1 / 8), abs=1e-7)
    assert state.expect(Z(-3) * Z(2000)) == pytest.approx(0.75 ** (1 / 4), abs=1e-7)
    assert state.expect(ISING + CHAIN.sum(2)) == pytest.approx(state.energy + 2)
    assert state.expect(Chain(cell=3).sum(X(1))) == pytest.approx(state.expect(X(0)) / 3)
    assert 0.8 < state.correlation_length * 2 * np.log(2) <= 1
    assert (state.period, state.entanglement_degeneracy) == (1, 1)
    # The entanglement spectrum of free fermions has equal steps (Peschel).
    step = 2 * np.pi * float(sympy.elliptic_k(0.75) / sympy.elliptic_k(0.25))
    assert np.diff(state.entanglement_spectrum[:3]) == pytest.approx(step, abs=1e-2)


def test_warm_start_crosses_transition_without_superposition():
    paramagnet = solve(ISING, {"g": 2}, initial=solve_ferromagnet())
    assert paramagnet.energy == pytest.approx(compute_ising_energy(2), abs=1e-10)
    assert paramagnet.expect(Z(0)) == pytest.approx(0, abs=1e-5)
    ferromagnet = solve(ISING, {"g": 0.5}, initial=paramagnet)
    assert abs(ferromagnet.expect(Z(0))) == pytest.approx(0.75 ** (1 / 8), abs=1e-6)
    assert ferromagnet.compute_fidelity(paramagnet) < 0.95
    assert ferromagnet.compute_fidelity(ferromagnet) == pytest.approx(1)


def test_aklt_state():
    state = solve(CHAIN.sum(SPIN_ONE_BOND + SPIN_ONE_BOND**2 / 3), bond_dimension=4, unit_cell=2)
    sz = [Sz(i, spin=1) for i in range(3)]
    assert state.energy == pytest.approx(-2 / 3, abs=1e-12)
    assert state.correlation_length == pytest.approx(1 / np.log(3))
    assert state.entanglement_spectrum == pytest.approx([np.log(2)] * 2)
    assert state.correlations(6)[:, 1, 5] == pytest.approx([4 / 3 / 3**4] * 3)
    assert state.compute_entropy([-1]) == pytest.approx(np.log(3))
    for count in (None, 1, 4):
        order = state.compute_string_order(sz[0], 1 - 2 * sz[1] ** 2, sz[2], count)
        assert order == pytest.approx(-4 / 9)


def test_haldane_chain():
    state = solve(CHAIN.sum(SPIN_ONE_BOND), bond_dimension=24, unit_cell=2)
    assert 0 < state.energy + 1.401484038971 < state.energy_error < 1e-4
    assert state.entanglement_degeneracy == 2
    sz = [Sz(i, spin=1) for i in range(3)]
    order = state.compute_string_order(sz[0], 1 - 2 * sz[1] ** 2, sz[2])
    assert order == pytest.approx(-0.374325, abs=1e-3)


def test_cluster_phase():
    state = solve(CHAIN.sum(-Z(0) * X(1) * Z(2) - 0.3 * X(0)), unit_cell=2)
    assert abs(state.energy - compute_ising_energy(0.3)) <= state.energy_error < 1e-9
    assert state.entanglement_degeneracy == 2
    order = state.compute_string_order(Z(0), X(1), Z(2), step=2)
    assert order == pytest.approx(0.91 ** (1 / 4), abs=1e-6)


def test_bethe_ansatz_energy_in_sector():
    chain = CHAIN.sum(X(0) * X(1) + Y(0) * Y(1) + Z(0) * Z(1))
    options = {"sector": {CHAIN.sum(Z(0)): 0}, "unit_cell": 2}
    state = solve(chain, bond_dimension=8, **options)
    refined = solve(chain, initial=pickle.loads(pickle.dumps(state)), **options)
    assert 1 - 4 * np.log(2) < refined.energy < state.energy
    assert refined.energy - (1 - 4 * np.log(2)) < refined.energy_error < 2e-3


def test_complex_fermion_chain_matches_band_theory(tmp_path):
    forward = (0.9 + 0.3j) * hop(0, 1) + 0.3 * hop(1, 2) + 0.1j * hop(0, 2)
    lattice = Chain(cell=2)
    hamiltonian = lattice.sum(forward + forward.dagger() + 0.4 * hop(0, 0))
    state = solve(hamiltonian, sector={CHAIN.sum(hop(0, 0)): 0.5}, unit_cell=2)
    size = 80
    matrix = np.diag([0.2, 0j] * (size // 2))
    for i in range(0, size, 2):
        matrix[i, i + 1], matrix[i + 1, (i + 2) % size], matrix[i, (i + 2) % size] = (
            0.9 + 0.3j, 0.3, 0.1j,
        )  # fmt: skip
    energies, orbitals = np.linalg.eigh(matrix + matrix.conj().T)
    green = orbitals[:, : size // 2].conj() @ orbitals[:, : size // 2].T
    loaded = sf.save(state, tmp_path / "state.json") or sf.load(tmp_path / "state.json")
    assert repr(loaded) == repr(state)
    assert loaded.energy == pytest.approx(energies[: size // 2].sum() / size, abs=1e-8)
    assert loaded.expect(hop(-2, 1)) == pytest.approx(green[0, 3], abs=1e-5)
    table = dict(zip(loaded.axes, loaded.correlations(4), strict=True))
    assert table["one_body"] + 1j * table["current"] == pytest.approx(green[:4, :4], abs=1e-5)
    occupations = np.linalg.eigvalsh(green[np.ix_([3, 0], [3, 0])])
    entropy = -sum(p @ np.log(p) for p in (occupations, 1 - occupations))
    assert loaded.compute_entropy([3, 0]) == pytest.approx(entropy, abs=1e-5)


def test_kitaev_chain_keeps_fermion_parity():
    bond = -hop(0, 1) + Fermion(0) * Fermion(1)
    state = solve(CHAIN.sum(bond + bond.dagger() - hop(0, 0) + 0.5), unit_cell=2)
    assert state.energy == pytest.approx(compute_ising_energy(0.5), abs=1e-10)
    assert state.entropy == pytest.approx(solve_ferromagnet().entropy + np.log(2))
    assert state.expect(Fermion(0)) == state.compute_density_matrix([0])[0, 1] == 0
    assert 0.9 < state.correlation_length * np.log(2) <= 1


def test_mott_insulator_and_its_cutoff():
    number, hopping = hop(0, 0, Boson), hop(0, 1, Boson) + hop(1, 0, Boson)
    hamiltonian = CHAIN.sum(number * (number - 1) / 2 - 0.01 * hopping)
    options = {"sector": {CHAIN.sum(number): 1}, "unit_cell": 2, "bond_dimension": 8}
    state = solve(hamiltonian, boson_levels=5, **options)
    assert state.energy == pytest.approx(-4e-4 + 4e-8, abs=1e-9)
    with pytest.raises(sf.ConvergenceError, match="highest Fock level"):
        solve(hamiltonian, boson_levels=3, **options)


def test_unit_cell_fits_order_of_period_three():
    number = [(1 + Z(i)) / 2 for i in range(3)]
    blockade = 5 * number[0] * (number[1] + number[2])
    state = solve(CHAIN.sum(blockade - number[0] + 0.05 * X(0)), bond_dimension=4)
    assert (state.unit_cell, state.period) == (3, 3)
    assert sorted(map(state.expect, number)) == pytest.approx([0, 0, 1], abs=0.01)


def test_product_states_are_exact():
    ferromagnet = solve(-CHAIN.sum(SPIN_ONE_BOND), unit_cell=2)
    assert (ferromagnet.energy, ferromagnet.bond_dimension) == (pytest.approx(-1, abs=1e-14), 1)
    assert solve(g * ISING + CHAIN.sum(3), {"g": 0}).energy == 3


def test_cylinder_of_decoupled_rings():
    def build_ring(site):
        return site(X, 0) * site(Y, 1) + 0.4 * site(Z, 0) * site(X, 1) + 0.7 * site(Z, 0)

    ring = sf.ground_state(Chain(3).sum(build_ring(lambda axis, y: axis(y))))
    hamiltonian = Square().sum(build_ring(lambda axis, y: axis(0, y)))
    state = solve(hamiltonian, circumference=3, unit_cell=3)
    assert state.energy == pytest.approx(ring.energy / 3)
    assert state.expect(X(5, 2) * Y(5, 0)) == pytest.approx(ring.expect(X(2) * Y(0)))
    assert state.compute_entropy([(-1, 0), (-1, 2)]) == pytest.approx(ring.compute_entropy([0, 2]))
    with pytest.raises(sf.InputError, match="not on the cylinder"):
        state.expect(Z(0, 3))


@pytest.mark.parametrize(("period", "shift"), [(1, 0), (3, 1)])
def test_superposition_of_orders_is_resolved(period, shift):
    tensor = np.zeros((3, 3, 3))
    tensor[range(3), range(3), np.roll(range(3), -shift)] = 1
    state = UniformMPS.from_tensors([tensor], np.ones(3)).select_order()
    assert (len(state), {len(values) for values in state.schmidt_values}) == (period, {1})


@pytest.mark.parametrize(
    ("hamiltonian", "options", "message"),
    [
        (Square().sum(Z(0, 0)), {}, "circumference=4"),
        (ISING, {"circumference": 2}, "over a chain"),
        (ISING.on(Chain(4)), {"unit_cell": 2}, "need an infinite sum"),
        (Chain(cell=2).sum(Z(0)), {"unit_cell": 3}, "multiple of the 2 sites"),
        (ISING, {"sector": {Z(0): 1}}, "must be an infinite sum"),
        (ISING, {"sector": {CHAIN.sum(Z(0)): 0}}, "not conserved"),
        (CHAIN.sum(Z(0) * Z(1)), {"sector": {CHAIN.sum(Z(0)): 6}}, "per site"),
        (CHAIN.sum(Z(0)), {"sector": {CHAIN.sum(Z(0)): 0}, "unit_cell": 3}, "cell of 3 sites"),
        (CHAIN.sum(1j * Z(0)), {}, "Hermitian"),
        (CHAIN.sum(hop(0, 0, Boson)), {}, "boson_levels"),
        (ISING, {"initial": 3}, "must be an InfiniteState"),
    ],
)
def test_invalid_problem_is_named(hamiltonian, options, message):
    with pytest.raises(sf.InputError, match=message):
        solve(hamiltonian, dict.fromkeys(hamiltonian.parameters, 1), **options)


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda state: state.expect(Sz(0, spin=1)), "given both"),
        (lambda state: state.expect(Z(0, 0)), r"as in Z\(0\)"),
        (lambda state: state.compute_entropy([0, 0]), "distinct sites"),
        (lambda state: state.compute_string_order(Z(1), X(1), Z(2)), "separate sites"),
        (lambda state: solve(CHAIN.sum(SPIN_ONE_BOND), initial=state), "other sites"),
    ],
)
def test_invalid_measurement_is_named(measure, message):
    with pytest.raises(sf.InputError, match=message):
        measure(solve_ferromagnet())


def test_figure_shows_entanglement_spectrum():
    state = solve_ferromagnet()
    (line,) = sf.plot(state).axes[1].lines
    assert line.get_ydata() == pytest.approx(state.entanglement_spectrum)
