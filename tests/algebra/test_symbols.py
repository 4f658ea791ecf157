"""Complex symbols, Dummy symbols and identities between algebraic numbers."""

import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given, strategies as st
from scipy.linalg import expm
from sympy import I, Rational, acos, asin, atan, conjugate, cos, sin, sqrt

import symfloq as sf
from symfloq import Sm, Sp, X, Y, Z, t

g = sympy.Symbol("g", complex=True)
a = sympy.Symbol("a", imaginary=True)
COUPLING = g * Sp(0) + conjugate(g) * Sm(0)
RAISING = np.array([[0, 1], [0, 0]])


def test_complex_coupling_has_complex_matrix():
    assert COUPLING.is_hermitian and COUPLING.free_symbols == {g}
    expected = np.array([[0, 1 + 2j], [1 - 2j, 0]])
    for values in ({g: 1 + 2j}, {"g": 1 + 2 * I}, {sympy.re(g): 1, "im(g)": 2}):
        assert np.allclose(COUPLING.matrix(values), expected)
        assert np.allclose(COUPLING.subs(values).matrix(), expected)


def test_coefficients_are_written_in_user_symbols():
    assert (g * Z(0)).coefficient(Z(0)) == g
    assert (g * Z(0)).dagger().coefficient(Z(0)) == conjugate(g)
    assert (COUPLING**2).coefficient(1) == g * conjugate(g)
    assert COUPLING.coefficient(Y(0)) == -sympy.im(g)
    assert (2 * a * X(0)).dagger().coefficient(X(0)) == -2 * a
    assert not (g * X(0)).is_hermitian and (I * a * X(0)).is_hermitian
    assert (sympy.Symbol("b") * X(0)).is_hermitian


@given(st.complex_numbers(min_magnitude=0.1, max_magnitude=2).filter(lambda z: abs(z.imag) > 0.01))
def test_adjoint_conjugates_functions_of_complex_symbol(value):
    for function in (1 / g, sqrt(g), sympy.exp(g), abs(g), sympy.exp(I * sympy.arg(g)), cos(g)):
        operator = function * Sp(0)
        expected = complex(function.subs(g, value)) * RAISING
        assert np.allclose(operator.matrix({g: value}), expected)
        assert np.allclose(operator.dagger().matrix({g: value}), expected.conj().T)


def test_complex_values_reach_solvers():
    value, omega = 0.3 - 0.4j, 7.0
    assert sf.ground_state(COUPLING, {g: value}).energy == pytest.approx(-0.5)
    drive = g * sympy.exp(-I * omega * t) * Sp(0)
    hamiltonian = Z(0) + drive + drive.dagger()
    rotating = np.array([[1 - omega / 2, value], [value.conjugate(), omega / 2 - 1]])
    expected = -expm(-2j * np.pi / omega * rotating)
    assert np.allclose(sf.floquet(hamiltonian, {g: value}).propagator, expected)
    series = sf.expand(hamiltonian, 3, gauge="van_vleck")
    assert series.hamiltonian_term(1).coefficient(Z(0)) == -g * conjugate(g) / 7
    numeric = sf.expand(hamiltonian.subs({g: value}), 3, gauge="van_vleck")
    assert np.allclose(series.check({g: value}).errors, numeric.check().errors)


def test_substitution_takes_expressions():
    radius, angle = sympy.symbols("radius angle")
    polar = COUPLING.subs({g: radius * sympy.exp(I * angle)})
    assert polar == radius * (cos(angle) * X(0) - sin(angle) * Y(0))
    assert COUPLING.subs({g: conjugate(g)}) == conjugate(g) * Sp(0) + g * Sm(0)


def test_invalid_complex_values_are_refused():
    assert np.allclose((I * a * Z(0)).matrix({a: 2j}), np.diag([-2, 2]))
    with pytest.raises(sf.InputError, match="a is imaginary"):
        (a * X(0)).matrix({a: 1})
    with pytest.raises(sf.InputError, match=r"re\(g\)"):
        sf.sweep(COUPLING + Z(0) * Z(1), {g: [1j, 2j]})


def test_undefined_functions_are_real_or_refused():
    u = sympy.Function("u")(t)
    assert sf.rotate(Z(0) + u.diff(t) * X(0), u * X(0)) == sf.rotate(Z(0), u * X(0)) + u.diff(
        t
    ) * X(0)
    with pytest.raises(sf.InputError, match=r"alpha\(t\) is declared complex"):
        sympy.Function("alpha", complex=True)(t) * X(0)


def test_dummies_of_one_name_are_distinct():
    first, second = sympy.Dummy("a"), sympy.Dummy("a")
    difference = first * Z(0) - second * Z(0)
    assert difference.free_symbols == {first, second}
    assert difference.coefficient(Z(0)) == first - second
    assert difference.matrix({first: 3, second: 1})[0, 0] == 2
    assert (first * Z(0)).matrix({"a": 3})[0, 0] == 3
    assert pickle.loads(pickle.dumps(difference)) == difference
    assert sin(first) * Z(0) != sin(sympy.Symbol("a")) * Z(0)
    assert (sympy.Dummy("t") * Z(0)).is_static
    with pytest.raises(sf.InputError, match="several Dummy"):
        difference.matrix({"a": 1})


x = sympy.Symbol("x")


@pytest.mark.parametrize(
    "zero",
    [
        16 * sin(3 * acos(Rational(-1, 4))) + 3 * sqrt(15),
        cos(acos(Rational(1, 8)) / 2) - Rational(3, 4),
        x * (sin(2 * atan(Rational(1, 2))) - Rational(4, 5)),
        cos(asin(Rational(3, 5)) - acos(Rational(5, 13))) - Rational(56, 65),
        cos(3 * acos(x)) - 4 * x**3 + 3 * x,
        x * (sqrt(5 + 2 * sqrt(6)) - sqrt(2) - sqrt(3)),
        sin(2 * acos(1 / sqrt(3))) - 2 * sqrt(2) / 3,
    ],
    ids=str,
)
def test_trigonometric_identity_vanishes(zero):
    assert zero * Y(0) == 0
    assert (zero + Rational(1, 10**90)) * Y(0) != 0


def test_text_of_complex_and_dummy_symbols_reads_back():
    for operator in (COUPLING, a * X(0), (sympy.Dummy("d") - sympy.Dummy("d")) * X(0)):
        assert sf.parse(str(operator)) == operator
    assert np.allclose(sf.parse(str(COUPLING)).matrix({"g": 1j}), COUPLING.matrix({g: 1j}))


def test_from_terms_inverts_terms():
    for operator in (COUPLING + 3, sf.Chain().sum(x * Z(0) * Z(1) + 2), sf.Sx(0, spin=1) ** 2):
        assert sf.Operator.from_terms(operator.terms()) == operator
    assert sf.Operator.from_terms([]) == 0
    with pytest.raises(sf.InputError, match="pairs"):
        sf.Operator.from_terms([(2, X(0))])
