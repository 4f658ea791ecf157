"""The exact solvers on bosons, fermions and qudits, against dense matrices."""

from functools import cache, reduce
from operator import mul

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq.algebra import Register, matrices
from symfloq.drives.drive import Drive
from symfloq.errors import InputError, TooLargeError
from symfloq.ground_states.dominant_terms import RescaledSolver
from symfloq.ground_states.exact import sector_search
from symfloq.ground_states.exact.eigenstates import compute_eigenstates
from symfloq.ground_states.family import HamiltonianFamily
from symfloq.ground_states.reduced_basis.solver import FamilySolver
from symfloq.symmetry import group_action, hilbert_space
from symfloq.symmetry.charges import find_charges
from symfloq.symmetry.constraints import evaluate_sector
from symfloq.symmetry.drive_blocks import join_blocks, split_drive, to_dense

LADDERS = {
    "spin": lambda i: [sf.Sm(i)],
    "spin-1": lambda i: [sf.Sx(i, spin=1) - sympy.I * sf.Sy(i, spin=1)],
    "boson": lambda *i: [sf.Boson(*i)],
    "qudit": lambda i: [sf.Transition(i, ket=0, bra=1) + 2 * sf.Transition(i, ket=1, bra=2)],
    "fermion": lambda *i: [sf.Fermion(*i)],
    "electron": lambda *i: [sf.Fermion(*i, flavor="up"), sf.Fermion(*i, flavor="down")],
}
COUNTERS = {
    "spin-1": lambda i: sf.Sz(i, spin=1),
    "qudit": lambda i: sf.Transition(i, ket=1, bra=1) + 2 * sf.Transition(i, ket=2, bra=2),
}
RINGS = [
    (["fermion"], 6),
    (["fermion"], 7),
    (["electron"], 3),
    (["electron"], 4),
    (["boson"], 5),
    (["qudit"], 4),
    (["spin"], 6),
    (["spin-1"], 4),
    (["boson", "spin"], 3),
    (["fermion", "spin"], 4),
    (["electron", "boson"], 2),
    (["fermion", "qudit"], 3),
]


def count_particles(ladder):
    return ladder.dagger() * ladder


def add_adjoint(operator):
    return operator + operator.dagger()


@cache
def create_random_ring(seed):
    """Return a random H, its ladder operators, and a conserved diagonal operator."""
    rng = np.random.default_rng(seed)
    cell, cell_count = RINGS[seed % len(RINGS)]
    kinds = cell * cell_count
    ladders = [LADDERS[kind](i) for i, kind in enumerate(kinds)]
    numbers = [
        COUNTERS[kind](i) if kind in COUNTERS else sum(map(count_particles, ladders[i]))
        for i, kind in enumerate(kinds)
    ]
    is_complex, has_pairing, is_open, has_field, is_classical = rng.random(5) < [
        0.3,
        0.3,
        0.2,
        0.3,
        0.1,
    ]
    weights = rng.integers(1, 9, (len(cell), 6)) * rng.choice([-1, 1], (len(cell), 6))
    hamiltonian = 0
    for i in range(len(kinds)):
        hopping, twist, pairing, potential, repulsion, field = map(int, weights[i % len(cell)])
        j = (i + len(cell)) % len(kinds)
        hamiltonian += potential * numbers[i] + repulsion * numbers[i] ** 2 / 3
        hamiltonian += has_field * field * count_particles(ladders[i][0]) / 5
        hamiltonian += numbers[i] * numbers[(i + 1) % len(kinds)] / 7
        for left, right in zip(ladders[i], ladders[j], strict=True):
            if not is_classical and (j > i or not is_open):
                amplitude = hopping + sympy.I * twist * int(is_complex)
                hamiltonian += add_adjoint(amplitude * left.dagger() * right)
                hamiltonian += add_adjoint(pairing * int(has_pairing) * left * right / 2)
    parity = reduce(
        mul,
        (
            1 - 2 * n * (2 - n)
            for n in (n + int(k == "spin-1") for n, k in zip(numbers, kinds, strict=True))
        ),
    )
    conserved = parity if has_pairing else sum(numbers)
    return hamiltonian.truncate_bosons(3), [a for site in ladders for a in site], conserved


def evaluate_terms(operator, register):
    terms = register.map_to_positions(operator.evaluate_coefficients())
    return terms.pop((), 0), terms


def create_solver(hamiltonian, sector=None):
    register = Register.from_operators(hamiltonian)
    constant, terms = evaluate_terms(hamiltonian, register)
    terms = {word: c.real for word, c in terms.items()}
    solver = RescaledSolver(terms, register, evaluate_sector(sector, register))
    return constant.real + solver.offset, solver


def build_matrix(operator, register):
    return operator.matrix(sites=register)


def create_bose_hubbard(site_count, hopping, repulsion, bond_count):
    b = [sf.Boson(i) for i in range(site_count)]
    bonds = sum(b[i].dagger() * b[(i + 1) % site_count] for i in range(bond_count))
    pairs = sum(count_particles(mode * mode) for mode in b)
    return -hopping * add_adjoint(bonds) + repulsion * pairs / 2, sum(map(count_particles, b))


def create_hubbard(site_count, repulsion):
    up, down = ([sf.Fermion(i, flavor=f) for i in range(site_count)] for f in ("up", "down"))
    bonds = sum(c[i - 1].dagger() * c[i] for c in (up, down) for i in range(site_count))
    pairs = sum(count_particles(a * b) for a, b in zip(up, down, strict=True))
    numbers = [sum(map(count_particles, c)) for c in (up, down)]
    return repulsion * pairs - add_adjoint(bonds), *numbers


@pytest.mark.parametrize("seed", range(2 * len(RINGS)))
def test_levels_and_eigenstates_match_dense_matrix(seed, monkeypatch):
    rng = np.random.default_rng([seed, 1])
    if rng.random() < 0.6:  # Small models then take the paths of large ones.
        monkeypatch.setattr(hilbert_space, "_MAX_UNSPLIT_SIZE", 0)
        monkeypatch.setattr(group_action, "_MAX_SEGMENT_DIMENSION", 12)
        monkeypatch.setattr(sector_search, "_MAX_DENSE_BATCHED", 6)
        monkeypatch.setattr(sector_search, "_MAX_DENSE_SINGLE", 6)
    hamiltonian, ladders, conserved = create_random_ring(seed)
    register = Register.from_operators(hamiltonian)
    matrix, diagonal = (
        build_matrix(hamiltonian, register),
        build_matrix(conserved, register).diagonal().real.round(9),
    )
    value, is_restricted = rng.choice(diagonal), rng.random() < 0.7
    basis = np.eye(len(matrix))[:, (diagonal == value) | (not is_restricted)]
    energies, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
    level = basis @ vectors[:, energies < energies[0] + 1e-9]

    constant, solver = create_solver(hamiltonian, {conserved: value} if is_restricted else None)
    assert constant + solver.perron_level.energies[0] == pytest.approx(energies[0], abs=1e-9)
    assert solver.full_level.degeneracies[0] == level.shape[1]
    assert solver.gap == pytest.approx(
        np.r_[energies, np.inf][level.shape[1]] - energies[0], abs=1e-7
    )
    ground_vectors = np.transpose([state.build_vector() for state in solver.eigenstates])
    np.testing.assert_allclose(
        ground_vectors @ ground_vectors.conj().T, level @ level.conj().T, atol=1e-6
    )
    for _ in range(3):
        a, b, c = (ladders[k] for k in rng.integers(len(ladders), size=3))
        observable = add_adjoint(
            (1 + 2 * sympy.I) * (a.dagger() * b * (1 + count_particles(c)) + a * c) + b
        )
        expected = np.trace(level.conj().T @ build_matrix(observable, register) @ level).real
        offset, terms = evaluate_terms(observable, register)
        total = (
            offset
            + solver.full_level.compute_expectations({w: c.real for w, c in terms.items()})[0]
        )
        assert total == pytest.approx(expected / level.shape[1], abs=1e-6)

    states = compute_eigenstates(solver.terms, register, 5, solver.constraints)
    np.testing.assert_allclose([constant + s.energy for s in states], energies[:5], atol=1e-8)
    columns = np.transpose([state.build_vector() for state in states])
    np.testing.assert_allclose(matrix @ columns, columns * energies[:5], atol=1e-7)
    np.testing.assert_allclose(columns.conj().T @ columns, np.eye(len(states)), atol=1e-7)


@pytest.mark.parametrize("seed", [0, 2, 3, 4, 8, 10])
def test_family_matches_dense_matrix(seed):
    hamiltonian, ladders, conserved = create_random_ring(seed)
    register, field = (
        Register.from_operators(hamiltonian),
        sum(count_particles(a) ** 2 for a in ladders[::2]),
    )
    diagonal = build_matrix(conserved, register).diagonal().real.round(9)
    value, points = np.sort(diagonal)[len(diagonal) // 2], np.linspace(-1, 1, 21)
    constraints = evaluate_sector({conserved: value}, register)
    operator = sympy.Symbol("g", real=True) * hamiltonian + field
    family = HamiltonianFamily.from_operator(
        operator, register, {}, {"g": points}, True, constraints
    )
    energies = np.full(len(points), np.nan)
    for part in FamilySolver(family, lambda _: None):
        energies[part.points[part.is_valid]] = part.levels.energies[part.is_valid]
    blocks = [
        build_matrix(a, register)[np.ix_(diagonal == value, diagonal == value)]
        for a in (hamiltonian, field)
    ]
    expected = [np.linalg.eigvalsh(g * blocks[0] + blocks[1])[0] for g in points]
    np.testing.assert_allclose(energies + family.constants, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("shape", "kind", "particle_count"),
    [((3, 3), "fermion", 4), ((3, 3), "fermion", 5), ((2, 2), "electron", 4), ((3, 2), "boson", 3)],
)
def test_plane_sectors_match_dense_matrix(shape, kind, particle_count):
    def list_modes(x, y):
        return LADDERS[kind](x % shape[0], y % shape[1])

    hamiltonian = number = 0
    for x, y in np.ndindex(shape):
        density = sum(map(count_particles, list_modes(x, y)))
        number += density
        for neighbour in list_modes(x + 1, y), list_modes(x, y + 1):
            hamiltonian += density * (density + sum(map(count_particles, neighbour))) / 3
            pairs = zip(list_modes(x, y), neighbour, strict=True)
            hamiltonian -= add_adjoint(sum(a.dagger() * b for a, b in pairs))
    hamiltonian = hamiltonian.truncate_bosons(3)
    constant, solver = create_solver(hamiltonian, {number: particle_count})
    assert solver.symmetry.group.order >= 8
    is_kept = np.isclose(build_matrix(number, solver.register).diagonal(), particle_count)
    expected = np.linalg.eigvalsh(hamiltonian.matrix()[np.ix_(is_kept, is_kept)])
    states = compute_eigenstates(solver.terms, solver.register, 1000, solver.constraints)
    np.testing.assert_allclose([constant + state.energy for state in states], expected, atol=1e-9)
    assert constant + solver.perron_level.energies[0] == pytest.approx(expected[0])
    assert solver.full_level.degeneracies[0] == np.isclose(expected, expected[0]).sum()


def test_triangular_torus_has_known_energy():
    lattice = sf.Triangular(4, 4)
    hamiltonian = lattice.sum_bonds(lambda i, j: sum(s(*i) * s(*j) for s in (sf.X, sf.Y, sf.Z)))
    _, solver = create_solver(hamiltonian, {lattice.sum_sites(lambda i: sf.Z(*i)): 0})
    assert solver.perron_level.energies[0] == pytest.approx(
        -34.22205967006502, abs=1e-9
    )  # VarBench


def test_open_bose_hubbard_chain_has_known_energies():
    hamiltonian, number = create_bose_hubbard(8, 0.1, 4, bond_count=7)
    constant, solver = create_solver(hamiltonian.truncate_bosons(3), {number: 8})
    energy = constant + solver.perron_level.energies[0]
    # A case from TeNPy's issue 167.
    assert (energy, energy + solver.gap) == pytest.approx((-0.06986259, 3.44284413), abs=1e-8)


def test_fermion_chain_with_pairing_has_known_level():
    c = [sf.Fermion(i) for i in range(3)]
    bonds = sum((c[j].dagger() + sympy.I * c[j]) * c[j + 1] for j in range(2))
    constant, solver = create_solver(add_adjoint(bonds))
    # A case from OpenFermion's issue 771.
    assert (constant + solver.perron_level.energies[0], solver.gap) == pytest.approx((-2, 2))
    assert {state.quantum_numbers["parity"] for state in solver.eigenstates} == {-1, 1}


def test_dilute_sectors_of_huge_spaces_have_free_particle_energies():
    hamiltonian, number = create_bose_hubbard(16, 1, 0, bond_count=16)
    constant, solver = create_solver(hamiltonian.truncate_bosons(13), {number: 3})
    assert constant + solver.perron_level.energies[0] == pytest.approx(-6)
    binomial = np.r_[15**3, 3 * 15**2, 3 * 15, 1, np.zeros(9)] / 16**3
    np.testing.assert_allclose(
        solver.perron_level.compute_populations(5)[:, 0], binomial, atol=1e-9
    )

    c = [sf.Fermion(i) for i in range(62)]
    ring = -add_adjoint(sum(c[i - 1].dagger() * c[i] for i in range(62)))
    constant, solver = create_solver(ring, {sum(map(count_particles, c)): 2})
    assert constant + solver.perron_level.energies[0] == pytest.approx(-2 - 2 * np.cos(np.pi / 31))
    assert solver.full_level.degeneracies[0] == 2


def test_momentum_of_one_fermion_matches_its_dispersion():
    c = [sf.Fermion(i) for i in range(7)]
    ring = add_adjoint(sum((1 + 2 * sympy.I) * c[i - 1].dagger() * c[i] for i in range(7)))
    _, solver = create_solver(ring, {sum(map(count_particles, c)): 1})
    for state in compute_eigenstates(solver.terms, solver.register, 7, solver.constraints):
        phase = np.exp(1j * state.quantum_numbers["momentum"])
        assert state.energy == pytest.approx(2 * ((1 + 2j) * phase).real)


@pytest.mark.parametrize(
    ("hamiltonian", "names"),
    [
        (create_hubbard(3, 4)[0], ["N_up", "N_down"]),
        (add_adjoint(sf.Boson(0) * sf.Sp(1)), ["N + Sz"]),
        (add_adjoint(sf.Boson(0)) * sf.X(1), ["parity"]),
        (add_adjoint(sf.Boson(0) ** 2 * sf.Boson(1).dagger()), ["N(0) + 2*N(1)"]),
        (
            add_adjoint(
                sf.Boson(0) * sf.Transition(1, ket=1, bra=0)
                + sf.Boson(0) * sf.Transition(1, ket=2, bra=1)
            ),
            ["N + P1 + 2*P2"],
        ),
        (add_adjoint(sf.Boson(0) + sf.Boson(1)) + sf.X(2), []),
    ],
)
def test_charges_are_found_from_operator(hamiltonian, names):
    register = Register.from_operators(hamiltonian.truncate_bosons(4))
    charges = find_charges([evaluate_terms(hamiltonian, register)[1]], register)
    assert [charge.name for charge in charges] == names
    matrix = build_matrix(hamiltonian, register)
    for charge in charges:
        values = charge.evaluate_states(np.arange(len(matrix)))
        np.testing.assert_allclose(values[:, None] * matrix, matrix * values, atol=1e-12)


def test_surplus_boson_levels_do_not_merge_levels():
    hamiltonian, number = create_bose_hubbard(4, 1e-4, 0, bond_count=4)
    hamiltonian += sum(count_particles(sf.Boson(i) ** 5) for i in range(4))
    _, solver = create_solver(hamiltonian.truncate_bosons(60), {number: 2})
    assert (solver.full_level.degeneracies[0], solver.gap) == pytest.approx((1, 2e-4))


def test_rounding_residue_does_not_mix_quantum_numbers():
    a, b = sf.Boson(0), sf.Boson(1)
    hamiltonian = add_adjoint(a.dagger() * b + 1e-14 * a * b).truncate_bosons(6)
    _, solver = create_solver(hamiltonian)
    numbers = np.add.outer(range(6), range(6)).ravel()
    for state in compute_eigenstates(solver.terms, solver.register, 36):
        weights = abs(state.build_vector()) ** 2
        assert weights[numbers == state.quantum_numbers["N"]].sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(len(RINGS)))
def test_drive_blocks_reassemble_dense_matrices(seed):
    hamiltonian, amplitude = (create_random_ring(k)[0] for k in (seed, seed + len(RINGS)))
    drive = Drive.from_model(hamiltonian + sympy.cos(9 * sf.t) * amplitude)
    blocks = split_drive(drive)
    for k, expected in enumerate(matrices.build_dense(drive.register, drive.weights)):
        joined = join_blocks(blocks, [to_dense(block.operators[k]) for block in blocks])
        np.testing.assert_allclose(joined, expected, atol=1e-11)


def test_invalid_sectors_are_refused():
    hamiltonian, up, down = create_hubbard(3, 4)
    for sector, message in [
        ({up: 4}, "empty"),
        ({up: 1.5}, "empty"),
        ({up: 1, down: 1, up + down: 3}, "empty"),
        ({up * down: 5}, "empty"),
        ({count_particles(sf.Fermion(0, flavor="up")): 1}, "not conserved"),
        ({hamiltonian: 0}, "not diagonal"),
        ({sympy.I * up: 0}, "not Hermitian"),
        ({up: "two"}, "real number"),
        (3, "must map"),
    ]:
        with pytest.raises(InputError, match=message):
            _ = create_solver(hamiltonian, sector)[1].perron_level
    with pytest.raises(InputError, match="odd number of fermion"):
        create_solver(hamiltonian + add_adjoint(sf.Fermion(0, flavor="up")))


def test_space_beyond_memory_is_refused():
    hamiltonian, up, down = create_hubbard(24, 4)
    for sector in None, {up: 12, down: 12}:
        with pytest.raises(TooLargeError, match="GiB"):
            _ = create_solver(hamiltonian, sector)[1].perron_level
    with pytest.raises(TooLargeError, match=r"2\^63"):
        create_solver(create_hubbard(32, 4)[0])
