"""Kinds of site defined outside the package work through the protocol alone."""

import pickle
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Chain, Operator, Sz, X, Y, Z
from symfloq.algebra import Register
from symfloq.algebra.constructors import create_site_operator
from symfloq.algebra.sites import QUBIT, SiteAlgebra, Spin, get_site_algebra
from symfloq.algebra.sites.site_algebra import create_sympy_operator

PAULI = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


@dataclass(frozen=True)
class MajoranaPair(SiteAlgebra, kind=127):
    """One fermion mode. Payloads 1 and 2 are its Majorana operators, and 3 is its parity."""

    dimension = 2

    @classmethod
    def from_letter(cls, letter):
        return cls()

    def multiply(self, left, right):
        ((index, weight, phase),) = QUBIT.multiply(*map(self.get_payload, (left, right)))
        return [(self.get_basis(2)[index], weight, phase)]

    def get_matrix(self, letter, dimension):
        return PAULI[self.get_payload(letter)]

    def get_basis(self, dimension):
        return [0, *(self.encode_letter(index, is_odd=index < 3) for index in (1, 2, 3))]

    def get_parities(self):
        return np.array([1, -1])

    def format_text(self, letter, coordinates):
        return f"g{self.get_payload(letter)}({coordinates[0]})"

    def format_latex(self, letter, subscript):
        return rf"\gamma^{self.get_payload(letter)}_{{{subscript}}}"

    def to_sympy(self, letter, coordinates):
        return create_sympy_operator(f"g{self.get_payload(letter)}", *coordinates)


@dataclass(frozen=True)
class Counter(MajoranaPair, kind=126):
    """The powers of a number operator, on infinitely many states."""

    dimension = None

    def multiply(self, left, right):
        return [(self.encode_letter(self.get_payload(left) + self.get_payload(right)), 1, 0)]

    def get_matrix(self, letter, dimension):
        return np.diag(np.arange(dimension) ** self.get_payload(letter))

    def get_parities(self):
        return None


def create_majorana(site, index):
    return create_site_operator((site,), MajoranaPair().get_basis(2)[index])


def create_random_operator(rng, qubit_site=2, site_count=5):
    """Return a random operator, and its Jordan-Wigner matrix. The string skips the qubit."""
    operator, matrix = 0, 0
    for _ in range(4):
        weight = complex(*rng.integers(1, 4, 2))
        term, term_matrix = weight, weight * np.eye(2**site_count)
        for site in rng.integers(site_count, size=rng.integers(1, 6)).tolist():
            index, is_qubit = int(rng.integers(1, 4)), site == qubit_site
            term *= (X, Y, Z)[index - 1](site) if is_qubit else create_majorana(site, index)
            string = [3 * (index < 3 and not is_qubit and k != qubit_site) for k in range(site)]
            indices = [*string, index] + [0] * (site_count - site - 1)
            term_matrix = term_matrix @ reduce(np.kron, PAULI[indices])
        operator, matrix = operator + term, matrix + term_matrix
    return operator, matrix


@pytest.mark.parametrize("seed", range(15))
def test_odd_letters_match_jordan_wigner_matrices(seed):
    rng, mode = np.random.default_rng(seed), MajoranaPair()
    register = Register((5,), (2,) * 5, (mode, mode, QUBIT, mode, mode))
    (A, p), (B, q) = create_random_operator(rng), create_random_operator(rng)
    for operator, expected in [
        (A, p),
        (A * B, p @ q),
        (sf.commutator(A, B), p @ q - q @ p),
        (A.dagger(), p.conj().T),
        (pickle.loads(pickle.dumps(A)), p),
    ]:
        np.testing.assert_allclose(operator.matrix(sites=register), expected, atol=1e-10)


def test_lattice_sums_of_odd_letters_keep_exchange_signs():
    def build_bond(i, j):
        return create_majorana(i, 1) * (create_majorana(j, 2) + 2 * create_majorana(j, 1))

    ring, A, B = Chain(7), Chain().sum(build_bond(0, 1)), Chain().sum(build_bond(2, 0))
    assert A.on(ring) == sum(build_bond(i, (i + 1) % 7) for i in range(7))
    assert sf.commutator(A, B).on(ring) == sf.commutator(A.on(ring), B.on(ring)) != 0
    local = create_majorana(3, 1)
    assert sf.commutator(A, local) == sf.commutator(A.on(ring), local) != 0
    with pytest.raises(sf.InputError, match="odd fermion parity"):
        sf.commutator(Chain().sum(local), local)


def test_words_with_odd_letters_are_printed_with_their_phase():
    word = sympy.I * create_majorana(0, 1) * create_majorana(1, 2)
    assert str(word) == "I*g1(0)*g2(1)"
    assert sympy.latex(word) == r"i\,\gamma^1_{0}\,\gamma^2_{1}"
    assert str(word.to_sympy()) == "I*g1(0)*g2(1)"


def test_infinite_algebra_is_truncated_by_register():
    operator = (sf.Boson(1).dagger() * sf.Boson(1)) ** 2 * Z(0)
    for levels in (3, {1: 3}):
        matrix = operator.matrix(boson_levels=levels)
        np.testing.assert_allclose(matrix, np.diag([0, 1, 4, 0, -1, -4]), atol=1e-14)
    with pytest.raises(sf.InputError, match="site 1 is a boson, with infinitely many states"):
        operator.matrix()


def test_algebra_is_recovered_from_letter():
    assert get_site_algebra(Counter.encode_letter(10**40)) == Counter()
    (((_, letter),),) = Sz(0, spin=1.5).words
    assert get_site_algebra(letter) == Spin(3)
    with pytest.raises(sf.InputError, match="site 0 is given both spin 1/2 and"):
        X(0) + create_majorana(0, 1)


def test_from_terms_keeps_declared_sites_and_validates_letters():
    operator = sf.project(np.kron(PAULI[2] + 2 * PAULI[3], np.eye(2)))
    np.testing.assert_array_equal(Operator.from_terms(operator.terms()).matrix(), operator.matrix())
    with pytest.raises(sf.InputError, match="both spin 1/2 and spin 1"):
        Operator.from_terms([(X(0), 1), (Sz(0, spin=1), 2)])
