"""Work past a limit is refused before its terms are formed. Work within the limits is exact."""

import pickle
from functools import reduce
from math import prod

import numpy as np
import pytest
import sympy
from sympy import I, cos

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.algebra.coefficients import from_sympy, periodicity, scalars

J, w = sympy.symbols("J w")
a, b = sympy.symbols("a:30"), sympy.symbols("b:30")


def build_star(letter):
    return sum(letter(0) * Z(i) for i in range(1, 5001))


@pytest.mark.parametrize(
    "call",
    [
        lambda: prod(X(i) + Z(i) for i in range(25)),
        lambda: reduce(lambda total, i: (J * X(i) + Z(i)) * total * J, range(25), 1),
        lambda: prod(1 + Z(i, i) for i in range(25)),
        lambda: prod(sf.abstract("A", i) + sf.abstract("B", i) for i in range(25)),
        lambda: prod(sf.Operator.from_value(a[i] + b[i]) for i in range(25)),
        lambda: scalars.multiply_all(from_sympy.from_value(a[i] + b[i])[0] for i in range(25)),
        lambda: sum(X(i) + Z(i) for i in range(25)) ** 8,
        lambda: sum(map(X, range(25))) ** 10**9,
        lambda: (sf.abstract("A") + sf.abstract("B")) ** 30,
        lambda: (sum(a[:6]) * X(0)) ** 100,
        lambda: sum(a[:6]) ** 100 * X(0),
        lambda: (1 + J) ** 10**6 * X(0),
        lambda: build_star(X) * build_star(Y),
        lambda: sf.commutator(build_star(X), build_star(Y)),
    ],
)
def test_oversized_product_is_refused(call, monkeypatch):
    monkeypatch.setattr("symfloq.algebra.combination.require_memory", lambda *arguments: None)
    with pytest.raises(sf.TooLargeError, match="limit of 20,000,000 pairs"):
        call()


def test_fourier_names_its_limit():
    with pytest.raises(sf.TooLargeError, match="harmonics = 1000000 is past the limit of 1000"):
        sf.fourier(10**6)


def test_deferred_product_matches_kronecker_product():
    factors = [(i + 1) * X(i) + I * Y(i) + Z(i) / 2 + 1 for i in range(6)]
    matrices = [np.array([[1.5, i + 2], [i, 0.5]]) for i in range(6)]
    expected = 3 * reduce(np.kron, matrices)
    np.testing.assert_allclose((prod(factors) * J).matrix({J: 3}), expected)
    assert pickle.loads(pickle.dumps(prod(factors))) == prod(factors[::-1])
    assert X(0) + prod(factors) - prod(factors) == X(0)
    assert prod(factors) * 0 == 0


def test_large_operands_with_small_results_are_accepted():
    assert (X(0) + Z(0)) ** 100 == 2**50
    assert prod([1 + Z(0)] * 40) == 2**39 * (1 + Z(0))
    fields = [sum(map(letter, range(5000))) for letter in (X, Y, Z)]
    assert sf.commutator(fields[0], fields[1]) == 2 * I * fields[2]


@pytest.mark.parametrize(
    ("first", "second", "harmonic"),
    [(w, 1001 * w, 1001), (1001 * w, 1002 * w, 1002), (w / 10**7, w, 10**7), (0.1, 100.1, 1001)],
)
def test_harmonic_limit_is_named(first, second, harmonic):
    H = cos(first * t) * X(0) + cos(second * t) * Z(0)
    message = f"harmonic {harmonic} of their common divisor, past the limit of 1000"
    with pytest.raises(sf.TooLargeError, match=message):
        sf.expand(H, 1)
    with pytest.raises(sf.TooLargeError, match=message):
        sf.floquet(H, dict.fromkeys(H.parameters, 3.0))


def test_harmonics_within_limit_are_detected():
    for multiples in ([1, 1000], [1000, 1], [999, -1000], [7, 3, 5]):
        assert periodicity.find_harmonic_indices([0.37 * k for k in multiples]) == multiples
