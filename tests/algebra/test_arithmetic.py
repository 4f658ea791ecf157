import pickle
from fractions import Fraction
from functools import reduce
from operator import mul

import numpy as np
import pytest
import sympy
from dense_oracle import POINT, Omega, a, b, draw_operators, phi
from hypothesis import given, strategies as st
from sympy import I, Rational, cos, exp, pi, sin, sqrt

import symfloq as sf
from symfloq import Sm, Sp, Sx, Sy, Sz, X, Y, Z, t

SPINS = [(0.5, 0.5, 0.5), (1, 0.5), (1.5, 1), (2.5,)]


@pytest.mark.parametrize("spins", SPINS)
@given(data=st.data())
def test_arithmetic_agrees_with_matrices(spins, data):
    (A, p), (B, q) = data.draw(draw_operators(spins)), data.draw(draw_operators(spins))
    for operator, matrix in [
        (A, p),
        (A - 2 * B + 1, p - 2 * q + np.eye(len(p))),
        (A @ B, p @ q),
        (sf.commutator(A, B), p @ q - q @ p),
        (sf.anticommutator(A, B), p @ q + q @ p),
        (A.dagger(), p.conj().T),
    ]:
        np.testing.assert_allclose(operator.matrix(POINT, len(spins)), matrix, atol=1e-10)


@given(draw_operators((1, 0.5)), draw_operators((1, 0.5)), draw_operators((1, 0.5)))
def test_algebraic_identities_hold_exactly(first, second, third):
    A, B, C = first[0], second[0], third[0]
    assert (A * B) * C == A * (B * C)
    assert hash(A * (B + C)) == hash(A * B + A * C)
    assert (A * B).dagger() == B.dagger() * A.dagger()
    assert sf.commutator(A, B) == A * B - B * A
    assert pickle.loads(pickle.dumps(A)) == A


@given(draw_operators((1, 0.5)))
def test_numerical_evaluations_agree(pair):
    A, matrix = pair
    for actual in [
        A.sparse(POINT, 2).toarray(),
        A.subs(POINT).matrix(sites=2),
        A.evalf().matrix(POINT, 2),
        A.lambdify(list(POINT), 2)(*POINT.values()),
        A.lambdify(list(POINT), 2)(*(np.full(3, value) for value in POINT.values()))[1],
    ]:
        np.testing.assert_allclose(actual, matrix, atol=1e-10)
    assert sum(coefficient * word for word, coefficient in A.terms()) == A


def test_commutators_and_products_match_known_values():
    assert sf.commutator(Sm(0), Sm(1)) == 0 == sf.commutator(Sm(0), Sp(1))
    assert X(0) * Z(1) + Z(1) * X(0) == 2 * X(0) * Z(1)
    assert sf.commutator(X(0), Y(0)) == 2 * I * Z(0)
    assert Sp(0).matrix().tolist() == [[0, 1], [0, 0]]
    assert np.diag((Z(0) + 2 * Z(1)).matrix()).tolist() == [3, -1, 1, -3]
    product = reduce(mul, ((1 - Z(i)) ** 6 for i in range(8)))
    assert len(product.terms()) == 256
    assert product.coefficient(Z(3)) == -(32**8)


def test_long_sums_add_commute_and_parse():
    field = sum(X(i) for i in range(5000))
    assert sf.commutator(field, Z(4999) * Z(17)) == -2 * I * (Y(4999) * Z(17) + Z(4999) * Y(17))
    assert field - X(3) + X(3) == field
    assert sf.parse(str(field)) == field
    doubled = field
    for _ in range(40):
        doubled = doubled + doubled
    assert doubled.coefficient(X(7)) == 2**40


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (sqrt(2), 2 / sqrt(2)),
        (1 / (1 + sqrt(2)), sqrt(2) - 1),
        (cos(phi) ** 2, 1 - sin(phi) ** 2),
        (sin(2 * phi), 2 * sin(phi) * cos(phi)),
        (exp(I * phi), cos(phi) + I * sin(phi)),
        ((a**2 - b**2) / (a - b), a + b),
        (1 / (a - b) - 1 / (a + b), 2 * b / (a**2 - b**2)),
        (1 / (a + I * b), (a - I * b) / (a**2 + b**2)),
        (sympy.tan(phi), sin(phi) / cos(phi)),
        (sympy.cosh(a) ** 2, 1 + sympy.sinh(a) ** 2),
        (cos(pi / 7) + cos(3 * pi / 7) + cos(5 * pi / 7), Rational(1, 2)),
        (sin(Omega * t + pi / 2), cos(Omega * t)),
        (sin(Omega * t) ** 2, (1 - cos(2 * Omega * t)) / 2),
        (0.1, Fraction(1, 10)),
        (np.float32(0.1), sympy.Float(0.1)),
        (1.5j * a, 3 * I * a / 2),
        (sympy.Symbol("a", positive=True), a),
    ],
)
def test_equality_ignores_form_of_coefficient(left, right):
    assert left * X(0) + Z(1) == right * X(0) + Z(1)
    assert hash(left * X(0) - right * X(0) + Z(1)) == hash(Z(1))


def test_products_of_roots_and_denominators_cancel():
    assert (sqrt(a + b) * X(0)) ** 2 == a + b
    assert (X(0) / (a - b) * (a - b)).free_symbols == set()
    assert (sqrt(2) * X(0)) * (sqrt(6) * Y(0)) == 2 * sqrt(3) * I * Z(0)


@pytest.mark.parametrize(
    ("left", "right"),
    [(sympy.Abs(a - 100), 100 - a), (sqrt(a**2), a), (cos(Rational(1, 10**50)), 1), (1e-300, 0)],
)
def test_close_coefficients_are_unequal(left, right):
    assert left * X(0) != right * X(0)


def test_results_use_user_symbols():
    J, index = sympy.Symbol("J", positive=True), sympy.IndexedBase("h")
    A = J * sin(J * t) * X(0) + index[2] * Z(0)
    assert A.free_symbols == {J, t, index[2]}
    assert (A * A).coefficient(1).has(J, index[2])
    assert A.subs({"J": 2, index[2]: b}) == 2 * sin(2 * t) * X(0) + b * Z(0)
    assert (a * X(0) + b * Y(0)).subs({a: b, b: a}) == b * X(0) + a * Y(0)
    assert (a * Sz(0) * Sz(1)).coefficient(Sz(0) * Sz(1)) == a
    assert (X(0) / 3).evalf().coefficient(X(0)).is_Float


@pytest.mark.parametrize("spin", [1, 1.5, 2, Rational(7, 2), 10])
def test_higher_spins_are_canonical(spin):
    x, y, z = (component(0, spin=spin) for component in (Sx, Sy, Sz))
    assert x**2 + y**2 + z**2 == spin * (spin + 1)
    assert sf.commutator(x, y) == I * z
    if spin < 4:
        assert Sp(0, spin=spin) ** int(2 * spin + 1) == 0 != Sp(0, spin=spin) ** int(2 * spin)


def test_coefficients_are_in_sympy_canonical_form():
    J = sympy.Symbol("J", positive=True)
    expected = sympy.expand((a - 2 * b**2 / 3 + J / Omega + sympy.IndexedBase("h")[1]) ** 4 / a**2)
    assert (expected * X(0)).coefficient(X(0)) == expected
    assert (-a * X(0)).coefficient(X(0)) == -a


def test_operators_are_immutable():
    with pytest.raises(AttributeError):
        X(0).space = None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sx(0, spin=1) + X(0), "site 0 is given both spin 1/2 and spin 1"),
        (lambda: Sx(0, spin=1) * Sz(0, spin=1.5), "both spin 1 and spin 3/2"),
        (lambda: Sx(0, spin=0.7), "spin must be"),
        (lambda: Sx(0, spin=500), "past the limit"),
        (lambda: X(0.5), "a site is one integer"),
        (lambda: X(0) + X(0, 1), "chain"),
        (lambda: X(0) ** -1, "power"),
        (lambda: X(0) / 0, "division by zero"),
        (lambda: 1 / X(0), "divide by an operator"),
        (lambda: float("nan") * X(0), "not a finite"),
        (lambda: (X(0) / (a - b)).subs({a: 1, b: 1}), "no finite value at a = 1, b = 1"),
        (lambda: (X(0) / a).matrix({a: 0}), "no finite value at a = 0"),
        (lambda: (a * X(0)).matrix(), "no value is given for a"),
        (lambda: (Omega * X(0)).matrix({"omega": 1}), "unknown parameter omega.*mean Omega"),
        (lambda: (Omega * X(0)).subs({"omega": 1}), "unknown parameter omega"),
        (lambda: (a * X(0)).matrix({a: np.inf}), "a must be a finite real"),
        (lambda: (a * X(0)).subs({a: 1j}), "a must be finite and real"),
        (lambda: (a * X(0)).subs({a: "1"}), "a must be finite and real"),
        (lambda: (a * X(0)).matrix({a: 1, "a": 2}), "given twice"),
        (lambda: X(3).matrix(sites=2), "site 3"),
        (lambda: X(-1).matrix(), "site -1"),
        (lambda: X(35).matrix(), "36 spins would need .* GiB"),
        (lambda: X(4999).sparse(), "5000 spins would need"),
        (lambda: X(0).coefficient(Sp(0)), "not a single word"),
    ],
)
def test_invalid_input_error_names_cause(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


def test_cancelling_coefficient_keeps_precision():
    a, b = sympy.symbols("a b")
    actual = ((a - b) ** 8 * X(0)).matrix({a: 1.001, b: 1})[0, 1]
    assert actual == pytest.approx(1e-24, rel=1e-12, abs=0)


@pytest.mark.parametrize("number", [sympy.asin(2), sympy.sqrt(1 - sympy.pi)], ids=str)
def test_function_of_real_numbers_may_be_complex(number):
    A = number * X(0)
    assert not A.is_hermitian
    np.testing.assert_allclose(A.dagger().matrix(), A.matrix().conj().T)


def test_numpy_scalars_and_floor_are_accepted():
    assert np.array(2.0) * X(0) == np.True_ * X(0) + X(0) * np.float32(1)
    assert sf.parse("(floor(a) + 1)*X0").matrix({"a": 2.5})[0, 1] == 3
