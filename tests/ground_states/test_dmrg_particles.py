"""DMRG with bosons, fermions, qudits and sectors, against dense diagonalisation."""

import math
from functools import reduce
from operator import mul

import numpy as np
import pytest
from particle_oracle import create_random_operator, list_generators
from scipy.special import entr

import symfloq as sf
from symfloq.algebra import Register

pytest.importorskip("tenpy")

from symfloq.ground_states.dmrg.mixture import LevelMixture

SPINFUL = "down", "up"


def count(*modes):
    return sum(mode.dagger() * mode for mode in modes)


def add_adjoint(operator):
    return operator + operator.dagger()


class Chain:
    """The DMRG level of an operator, with the dense level as its oracle."""

    def __init__(self, hamiltonian, sector=(), boson_levels=None):
        self.hamiltonian, self.sector = hamiltonian, sector
        self.register = Register.from_operators(hamiltonian, boson_levels=boson_levels)
        terms = self.to_terms(hamiltonian)
        constant = terms.pop((), 0).real
        constraints = [(self.to_terms(operator), value) for operator, value in sector]
        terms = {word: c.real for word, c in terms.items()}
        self.mixture = LevelMixture(terms, self.register, sf.DMRG(), constraints)
        self.energy = self.mixture.solution.energy + constant

    def to_terms(self, operator):
        return self.register.map_to_positions(operator.evaluate_coefficients())

    def expect(self, operator):
        terms = self.to_terms(operator).items()
        return sum(c * self.mixture.compute_word_expectation(word) for word, c in terms)

    def check_level(self, *observables, gap=True):
        """Compare with the dense level, and return its density matrix."""
        mask = np.ones(self.register.dimension, bool)
        for operator, value in self.sector:
            mask &= np.isclose(operator.sparse(sites=self.register).diagonal(), value)
        matrix = self.hamiltonian.sparse(sites=self.register)[mask][:, mask].toarray()
        energies, vectors = np.linalg.eigh(matrix)
        degeneracy = (energies < energies[0] + 1e-9).sum()
        states = np.zeros((len(mask), degeneracy), complex)
        states[mask] = vectors[:, :degeneracy] / math.sqrt(degeneracy)
        assert self.energy == pytest.approx(energies[0], abs=1e-9)
        assert self.mixture.level.degeneracy == degeneracy
        if gap:
            expected = np.append(energies, np.inf)[degeneracy] - energies[0]
            assert self.mixture.level.gap == pytest.approx(expected, abs=1e-8)
        for operator in observables:
            expected = np.vdot(states, operator.sparse(sites=self.register) @ states)
            assert self.expect(operator) == pytest.approx(expected, abs=2e-5)
        dims = self.register.dims
        for start, stop in (0, len(dims) - 1), (1, len(dims)), (1, len(dims) - 1), (1, 2):
            block = states.reshape(math.prod(dims[:start]), math.prod(dims[start:stop]), -1)
            weights = np.linalg.svdvals(block.swapaxes(0, 1).reshape(block.shape[1], -1)) ** 2
            entropy = self.mixture.compute_entropy(range(start, stop))
            assert entropy == pytest.approx(entr(weights).sum(), abs=1e-4)
        return states


def create_hubbard(site_count, hopping, interaction, periodic=False):
    modes = [[sf.Fermion(i, flavor=flavor) for i in range(site_count)] for flavor in SPINFUL]
    bonds = range(0 if periodic else 1, site_count)
    kinetic = sum(hopping * c[i - 1].dagger() * c[i] for c in modes for i in bonds)
    potential = sum(count(down) * count(up) for down, up in zip(*modes, strict=True))
    return interaction * potential - add_adjoint(kinetic), *modes


def test_bose_hubbard_chain_has_known_levels():
    b = [sf.Boson(i) for i in range(8)]
    hopping = add_adjoint(sum(b[i].dagger() * b[i + 1] for i in range(7)))
    hamiltonian = 2 * sum(count(mode) * (count(mode) - 1) for mode in b) - 0.1 * hopping
    chain = Chain(hamiltonian, [(count(*b), 8)], boson_levels=3)
    # From TeNPy's issue 167, recomputed by exact diagonalisation.
    assert chain.energy == pytest.approx(-0.06986259, abs=1e-8)
    assert chain.energy + chain.mixture.level.gap == pytest.approx(3.44284413, abs=1e-8)
    assert chain.expect(count(*b)) == pytest.approx(8)


def test_hubbard_ring_with_flux_matches_dense_level():
    hamiltonian, down, up = create_hubbard(4, 1 + 0.3j, 3, periodic=True)
    hamiltonian += 0.4 * count(up[1])
    chain = Chain(hamiltonian, [(count(*up), 2), (count(*down), 1)])
    pair = up[0].dagger() * down[1].dagger() * down[2] * up[3]
    chain.check_level(up[0].dagger() * up[2], down[3].dagger() * down[1], pair, up[1])


def test_odd_particle_number_gives_spin_doublet():
    hamiltonian, down, up = create_hubbard(4, 1, 4)
    Chain(hamiltonian, [(count(*up, *down), 3)]).check_level(count(up[0]), up[0].dagger() * up[3])


def test_mixed_sites_match_dense_level():
    rng, kinds = np.random.default_rng(0), [(None,), "boson", SPINFUL, "spin", (None,), "qudit"]
    generators = list_generators(kinds, 3)
    a, b, c, d, s, e, q = (operator for operator, _ in generators[::2])
    terms = [a.dagger() * e * s, a * c, c.dagger() * d * b, d.dagger() * e, q * s, b * q, b * b]
    terms += [a.dagger() * d * q, 3 * count(b), count(a) * count(e), s, count(c)]
    hamiltonian = add_adjoint(sum(complex(*rng.normal(size=2)) * term for term in terms))
    observables = [create_random_operator(rng, generators, 6)[0] for _ in range(3)]
    chain = Chain(hamiltonian, boson_levels=3)
    chain.check_level(a.dagger() * e, a * d, *observables, gap=False)
    # Fermion strings skip the sites that are traced out.
    density = chain.mixture.compute_density_matrix([0, 3, 4])
    reduced = sf.Fermion(0).dagger() * sf.Sp(1) * sf.Fermion(2)
    assert np.trace(density @ reduced.matrix()) == pytest.approx(chain.expect(terms[0]))
    assert abs(chain.expect(terms[0])) > 0.01


@pytest.mark.parametrize("parity", [None, 1, -1])
def test_kitaev_chain_has_one_state_of_each_parity(parity):
    c = [sf.Fermion(i) for i in range(6)]
    hamiltonian = add_adjoint(sum((c[i].dagger() + 1j * c[i]) * c[i + 1] for i in range(5)))
    sector = [(reduce(mul, (1 - 2 * count(mode) for mode in c)), parity)] if parity else []
    chain = Chain(hamiltonian, sector)
    chain.check_level(c[0] * c[5], c[0].dagger() * c[5], c[2], gap=False)
    assert chain.mixture.level.degeneracy == (1 if parity else 2)


def test_free_fermions_have_exact_one_body_correlations():
    rng, c = np.random.default_rng(1), [sf.Fermion(i) for i in range(10)]
    matrix = np.diag(1 + 0.5j * rng.normal(size=9), 1) + np.diag(rng.normal(size=10))
    matrix += matrix.conj().T
    pairs = zip(*matrix.nonzero(), strict=True)
    chain = Chain(sum(matrix[i, j] * c[i].dagger() * c[j] for i, j in pairs), [(count(*c), 5)])
    energies, orbitals = np.linalg.eigh(matrix)
    assert chain.energy == pytest.approx(energies[:5].sum(), abs=1e-9)
    table = [[chain.expect(left.dagger() * right) for right in c] for left in c[:4]]
    np.testing.assert_allclose(table, orbitals[:4, :5].conj() @ orbitals[:, :5].T, atol=1e-5)


def test_localised_particle_finds_deepest_well():
    c, potential = [sf.Fermion(i) for i in range(24)], np.random.default_rng(3).uniform(-6, 6, 24)
    hopping = add_adjoint(sum(c[i].dagger() * c[i + 1] for i in range(23)))
    hamiltonian = hopping + sum(v * count(mode) for v, mode in zip(potential, c, strict=True))
    energies = np.linalg.eigvalsh(np.diag(potential) + np.eye(24, k=-1))
    assert Chain(hamiltonian, [(count(*c), 1)]).energy == pytest.approx(energies[0], abs=1e-9)


def test_paired_sites_are_split_at_large_bond_dimension(monkeypatch):
    monkeypatch.setattr("symfloq.ground_states.dmrg.tenpy_chain._MAX_PAIRED_BOND", 8)
    c = [sf.Fermion(i) for i in range(8)]
    chain = Chain(add_adjoint(sum(c[i].dagger() * c[i + 1] for i in range(7))))
    assert chain.energy == pytest.approx(-2 * np.cos(np.pi * np.arange(1, 5) / 9).sum())


@pytest.mark.parametrize("anisotropy", [-3, 0.5])
def test_spins_in_magnetisation_sector_match_dense_level(anisotropy):
    hamiltonian = sum(
        sf.X(i) * sf.X(i + 1) + sf.Y(i) * sf.Y(i + 1) + anisotropy * sf.Z(i) * sf.Z(i + 1)
        for i in range(6)
    )
    chain = Chain(hamiltonian + 0.1 * sf.Z(0), [(sum(sf.Sz(i) for i in range(7)), -1.5)])
    states = chain.check_level(sf.Z(0), sf.X(1) * sf.X(4))
    expected = np.vdot(states, (sf.Y(1) * sf.Y(2)).matrix(sites=7) @ states)
    assert chain.mixture.compute_correlations()[1, 1, 2] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("particle_count", [0, 1, 2])
def test_sector_with_one_or_two_states_has_exact_gap(particle_count):
    c = [sf.Fermion(i) for i in range(3)]
    hamiltonian = add_adjoint(c[0].dagger() * c[1]) + 0 * count(c[2])
    Chain(hamiltonian, [(count(*c[:2]), particle_count), (count(c[2]), 1)]).check_level(count(c[0]))


def test_public_result_matches_exact_solver():
    b = [sf.Boson(i) for i in range(4)]
    hopping = add_adjoint(sum((0.4 + 0.2j) * b[i - 1].dagger() * b[i] for i in range(4)))
    hamiltonian = hopping + sum((1 + i) * count(mode) ** 2 for i, mode in enumerate(b))
    options = {"sector": {count(*b): 3}, "boson_levels": 3, "max_truncation": None}
    actual, expected = (
        sf.ground_state(hamiltonian, solver=s, **options) for s in ("dmrg", "exact")
    )
    for measure in (
        lambda state: state.energy,
        lambda state: state.truncation_weight,
        lambda state: state.expect(b[0].dagger() * b[2]),
        lambda state: state.compute_density_matrix([3, 1]),
        lambda state: state.compute_entropy([0, 2]),
    ):
        np.testing.assert_allclose(measure(actual), measure(expected), atol=1e-6)


def test_atomic_limit_counts_all_states_of_sector():
    hamiltonian, down, up = create_hubbard(4, 0, 4)
    sector = [(count(*up), 2), (count(*down), 3)]
    Chain(hamiltonian, sector).check_level(count(up[0]) * count(down[1]), up[0].dagger() * up[1])
    hamiltonian, down, up = create_hubbard(20, 0, 4)
    chain = Chain(hamiltonian, [(count(*up), 10), (count(*down), 10)])
    assert (chain.mixture.level.degeneracy, chain.mixture.level.gap) == (math.comb(20, 10), 4)


@pytest.mark.parametrize(
    ("operator", "value", "message"),
    [
        (sf.Z(0) + sf.Z(1) + sf.Z(2), 0, "empty"),
        (sf.Z(0) + sf.Z(1) + sf.Z(2), 5, "empty"),
        (sf.Z(0) * sf.Z(1) * sf.Z(2), 3, "empty"),
        (sf.Z(0) * sf.Z(1) + sf.Z(2), 0, "one-site terms"),
        (sf.Z(0) + 2**0.5 * sf.Z(1), 1 + 2**0.5, "integer multiples"),
    ],
)
def test_unsupported_sector_raises_input_error(operator, value, message):
    with pytest.raises(sf.InputError, match=message):
        Chain(sf.Z(0) * sf.Z(2), [(operator, value)])
