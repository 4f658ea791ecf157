"""Arithmetic on arrays equals arithmetic on dictionaries, term by term."""

import pickle
import subprocess
import sys
from contextlib import contextmanager
from functools import reduce
from math import inf, prod
from unittest.mock import patch

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.algebra.arrays import encoding, operations, selection, word_pairs
from symfloq.algebra.arrays.storage import TermArray
from symfloq.expansion.series import clear_expansion_cache

a, b, Omega = sympy.symbols("a b Omega", real=True)
COEFFICIENTS = [
    1,
    -2,
    sympy.Rational(3, 7),
    0.123456789012345,
    10**30 + 1,
    sympy.I,
    a,
    b / a,
    a - b,
]
COEFFICIENTS += [
    sympy.sqrt(6),
    sympy.cos(Omega * sf.t + b),
    sf.t * sympy.sin(2 * sf.t),
    1 / (a + b),
]
GENERATORS = {
    "qubit": lambda *site: [X(*site), Y(*site), Z(*site)],
    "spin": lambda *site: [sf.Sx(*site, spin=1), sf.Sy(*site, spin=1), sf.Sz(*site, spin=1)],
    "boson": lambda *site: [sf.Boson(*site), sf.Boson(*site).dagger()],
    "qudit": lambda *site: [sf.Transition(*site, ket=k, bra=(k + 1) % 3) for k in range(3)],
    "fermion": lambda *site: [
        operator
        for flavor in ("up", "down")
        for operator in (
            sf.Fermion(*site, flavor=flavor),
            sf.Fermion(*site, flavor=flavor).dagger(),
        )
    ],
}


@contextmanager
def select_storage(uses_arrays):
    """Run every product and bracket on arrays, or none."""
    clear_expansion_cache()
    costs = {"call_cost": 0 if uses_arrays else inf, "encoding_cost": 0, "load_cost": 0}
    with patch.multiple(selection.POLICY, **costs, max_dictionary_rows=0):
        yield


def compute_both(compute):
    with select_storage(False):
        expected = compute()
        assert type(expected.words) is dict
    with select_storage(True):
        actual = compute()
        assert actual.words == expected.words
    return actual


def create_operator(rng, generators, degrees=(0, 1, 2, 3), term_count=5):
    total = 0
    with select_storage(False):
        for _ in range(term_count):
            term = sf.Operator.from_value(COEFFICIENTS[rng.integers(len(COEFFICIENTS) - 1)])
            for index in rng.integers(len(generators), size=rng.choice(degrees)):
                term = term * generators[index]
            total = total + term
        return total + 0 * total


@pytest.mark.parametrize("kinds", [[kind] * 3 for kind in GENERATORS] + [list(GENERATORS) * 2])
@pytest.mark.parametrize("seed", range(3))
def test_finite_arithmetic_equals_dictionaries(kinds, seed):
    rng = np.random.default_rng(seed)
    generators = [g for k, kind in enumerate(kinds) for g in GENERATORS[kind](1000 * k - 1500)]
    A, B, C = (create_operator(rng, generators) for _ in range(3))
    for compute in (
        lambda: A * B,
        lambda: (A * B) * C - b * (C * A) / 3 + B,
        lambda: sf.commutator(A * C, B) + sf.commutator(C, sf.commutator(A, B)),
    ):
        assert isinstance(compute_both(compute).words, TermArray)
    assert not compute_both(lambda: (A * B) * C - A * (B * C))


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("cell", [(1,), (2,), (1, 1), (2, 3)])
def test_infinite_brackets_equal_dictionaries(kind, cell):
    rng = np.random.default_rng(len(kind) + sum(cell))
    sites = [(0,), (1,), (-2,)] if len(cell) == 1 else [(0, 0), (0, 1), (1, -1)]
    generators = [generator for site in sites for generator in GENERATORS[kind](*site)]
    lattice = sf.Chain(cell=cell[0]) if len(cell) == 1 else sf.Square(cell=cell)
    A, B = (lattice.sum(create_operator(rng, generators, (2,), 3)) for _ in range(2))
    result = compute_both(lambda: sf.commutator(A, sf.commutator(A, B)) + sf.commutator(B, A))
    assert isinstance(result.words, TermArray)


@pytest.mark.parametrize("bit_count", [29, 30, 31, 32, 61, 62, 63, 64, 127, 128, 700])
@pytest.mark.parametrize("sign", [1, -1])
def test_integers_do_not_overflow_at_limb_boundaries(bit_count, sign):
    words = [Z(0) ** i * Z(1) ** j * Z(2) ** k for i, j, k in np.ndindex(2, 2, 2)]
    A, B = sum(words) * (2**bit_count - 1), sum(words) * sign * 2**bit_count / 6
    expected = sum(words) * (sign * 8 * 2**bit_count * (2**bit_count - 1)) / 6
    assert compute_both(lambda: A * B) == expected
    assert compute_both(lambda: A * B * 3 - B * B) == 3 * expected - B * B


@pytest.mark.parametrize(
    "term",
    [
        sympy.sqrt(a) * X(0, 0),
        a ** (2**31) * X(0, 0),
        X(2**29, -(2**29)),
        sympy.Rational(1, 3**4000) * X(0, 0),
        sf.Boson(1, 1) ** 30 + sf.Boson(1, 1).dagger() ** 30,
    ],
)
def test_unsupported_terms_fall_back_to_dictionaries(term):
    A = term + Y(0, 0) + a * Z(0, 0)
    assert type(compute_both(lambda: A * A).words) is dict


def test_coefficients_are_simplified():
    A, B = X(0) / (a + b) + Y(0), a * X(0) + b * X(0) - Y(0)
    assert compute_both(lambda: A * B).coefficient(1) == 0


def test_odd_infinite_sum_is_rejected():
    c = sf.Fermion(0)
    odd, even = sf.Chain().sum(c + c.dagger()), sf.Chain().sum(c.dagger() * c)
    with select_storage(True), pytest.raises(sf.InputError, match="odd fermion parity"):
        sf.commutator(odd, even)


def test_full_output_arrays_are_enlarged():
    rng = np.random.default_rng(0)
    generators = [generator for site in range(3) for generator in GENERATORS["boson"](site)]
    A, B = (create_operator(rng, generators, term_count=8) for _ in range(2))
    with (
        patch.object(operations, "MAX_INITIAL_CAPACITY", 1),
        patch.object(word_pairs, "MAX_INITIAL_CAPACITY", 1),
    ):
        compute_both(lambda: sf.commutator(A * B, A))


def test_array_pickles_as_dictionary():
    with select_storage(True):
        product = (sf.Boson(0) + a * X(1)) * (sf.Boson(0).dagger() + Y(1))
    restored = pickle.loads(pickle.dumps(product))
    assert type(restored.words) is dict
    assert restored == product
    assert hash(restored) == hash(product)
    assert encoding.encode_terms(restored.words).dictionary == restored.words


def test_small_derivation_does_not_import_numba():
    code = (
        "import sys, symfloq as sf\n"
        "H = sf.parse('sum(J*Z0*Z1 + K*X0*X1 + h*Z0 + A*cos(w*t)*X0)')\n"
        "sf.expand(H, 6, 'van_vleck').hamiltonian.terms()\n"
        "assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def build_models():
    c, hop = sf.Fermion(0), sf.Fermion(0).dagger() * sf.Fermion(1)
    drive, boson = sympy.cos(Omega * sf.t), sf.Boson(0)
    spins = (
        a * Z(0) * Z(1) + 0.3 * X(0) * Y(1) + b * drive * X(0) + sympy.sin(2 * Omega * sf.t) * Y(0)
    )
    return {
        "chain": sf.Chain().sum(spins),
        "open": sf.Chain(3, periodic=False).sum(spins + sympy.cos(Omega * sf.t + b) * Z(0)),
        "fermions": sf.Chain(cell=2).sum(a * (hop + hop.dagger()) + b * drive * c.dagger() * c),
        "boson": a * boson.dagger() ** 2 * boson**2 + drive * X(1) * (boson + boson.dagger()) / b,
        "steps": sf.sequence([(a * Z(0) * Z(1) + Y(0), 1 / Omega), (b * X(0) + X(1), 2 / Omega)]),
    }


@pytest.mark.parametrize("name", build_models())
@pytest.mark.parametrize(
    "options", [{"gauge": "van_vleck"}, {"gauge": "magnus"}, {"t0": 1 / (3 * Omega)}]
)
def test_expansion_equals_dictionaries(name, options):
    model = build_models()[name]
    result = compute_both(lambda: sf.expand(model, 3, **options).hamiltonian)
    assert name == "steps" or "t0" in options or isinstance(result.words, TermArray)
    if name != "steps":
        compute_both(lambda: sf.expand(model, 3, **options).kick)


@pytest.mark.parametrize("sites", [[(0,), (1,), (2,), (3,), (5,)], list(np.ndindex(2, 3))[1:]])
def test_long_float_sum_is_exact_and_has_the_kronecker_matrix(sites):
    rng, letters = np.random.default_rng(1), [X, Y, Z]
    pairs, expected = [], 0
    paulis = [letter(0).matrix() for letter in letters] + [np.eye(2)]
    positions = [site[0] if len(site) == 1 else 3 * site[0] + site[1] for site in sites]
    for code in rng.choice(4**5 - 1, 300, replace=False):
        choice = np.unravel_index(code, (4,) * 5)
        word = prod(letters[k](*site) for k, site in zip(choice, sites, strict=True) if k < 3)
        pairs.append((word, weight := rng.normal() * 10.0 ** rng.integers(-7, 2)))
        by_position = dict(zip(positions, choice, strict=True))
        expected += weight * reduce(np.kron, [paulis[by_position.get(k, 3)] for k in range(6)])
    total, exact = sf.Operator.from_terms(pairs), sum(word * weight for word, weight in pairs)
    factor = 1j * X(*sites[0]) + Y(*sites[-1]) / 3
    with select_storage(True):
        product = total * factor
    np.testing.assert_allclose(total.matrix(), expected, atol=1e-12)
    np.testing.assert_allclose(exact.matrix(), expected, atol=1e-12)
    np.testing.assert_allclose(product.matrix(), expected @ factor.matrix(), atol=1e-12)
    assert total.words == exact.words
    assert product == compute_both(lambda: exact * factor)
    assert sf.Operator.from_terms([*pairs, (pairs[0][0], 0.1)]) == exact + 0.1 * pairs[0][0]
