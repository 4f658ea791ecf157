import numpy as np
import pytest
import sympy
from dense_oracle import POINT, Omega, a, b, draw_operators, phi
from hypothesis import given
from scipy.integrate import quad_vec
from sympy import I, besselj, cos, exp, pi, sin

import symfloq as sf
from symfloq import X, Y, Z, t


@given(draw_operators())
def test_integral_inverts_derivative_and_matches_quadrature(pair):
    A = pair[0]
    integral = A.integrate()
    assert integral.diff() == A
    assert integral.subs({t: 0}) == 0
    evaluate = A.lambdify(list(POINT), 3)
    expected = quad_vec(lambda time: evaluate(*list(POINT.values())[:-1], time), 0, POINT[t])[0]
    np.testing.assert_allclose(integral.matrix(POINT, 3), expected, atol=1e-10)


def test_integrals_and_averages_match_closed_forms():
    V = sin(Omega * t) * X(0)
    assert V.integrate().integrate() == (t / Omega - sin(Omega * t) / Omega**2) * X(0)
    assert sf.commutator(V.integrate(), Z(0)).average() == -2 * I / Omega * Y(0)
    assert (t * V).average() == -X(0) / Omega
    assert (t**2 * X(0)).average(period=a) == a**2 / 3 * X(0)
    assert (exp(-(t**2)) * X(0)).diff() == -2 * t * exp(-(t**2)) * X(0)


@pytest.mark.parametrize(
    "function",
    [
        cos(a * sin(Omega * t)),
        cos(a * cos(Omega * t + phi) + 2 * Omega * t),
        sin(a * sin(Omega * t) + b * cos(Omega * t) + phi) * cos(3 * Omega * t),
        exp(I * a * sin(2 * Omega * t)) * sin(Omega * t) ** 2,
    ],
)
def test_average_of_modulated_phase_matches_samples(function):
    point = {symbol: POINT[symbol] for symbol in function.free_symbols - {t}}
    samples = sympy.lambdify(t, function.subs(point))(np.arange(64) * 2 * np.pi / 64 / POINT[Omega])
    average = (function * Z(0)).average().matrix(point)[0, 0]
    assert average == pytest.approx(samples.mean(), abs=1e-13)


def test_average_of_modulated_phase_is_bessel_function():
    assert (cos(a * sin(Omega * t + phi)) * X(0)).average() == besselj(0, a) * X(0)


@pytest.mark.parametrize(
    ("function", "frequency"),
    [
        (sin(Omega * t), Omega),
        (cos(2 * pi * a * t), 2 * pi * a),
        (cos(20 * t + 0.3), 20),
        (sin(-Omega * t + phi), Omega),
        (sin(Omega * t) ** 2, 2 * Omega),
        (exp(I * Omega * t) + exp(-I * Omega * t), Omega),
        (cos(2 * Omega * t) + sin(3 * Omega * t), Omega),
        (cos(Omega * t / 2) + sin(Omega * t / 3), Omega / 6),
        (cos(2 * pi * t / a), 2 * pi / a),
        (cos((a - b) * t), a - b),
        (sin(0.1 * t) + sin(3 * 0.1 * t), sympy.Rational(1, 10)),
    ],
)
def test_frequency_is_detected_in_any_form(function, frequency):
    H = Z(0) + function * X(0)
    expansion = sf.expand(H, 1)
    assert sympy.simplify(expansion.frequency - frequency) == 0
    point = {symbol: POINT[symbol] for symbol in H.free_symbols - {t}}
    assert sf.floquet(H, point).frequency == pytest.approx(float(expansion.frequency.subs(point)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: (exp(-(t**2)) * X(0)).integrate(), "cannot integrate"),
        (lambda: (t * X(0)).average(), "Give the period"),
        (lambda: ((sin(a * t) + sin(b * t)) * X(0)).average(), "a and b, which share no period"),
        (lambda: (cos(sin(t) + sin(2 * t)) * X(0)).average(), "no closed form"),
    ],
)
def test_integrals_without_closed_form_are_rejected(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


TIME_DEPENDENT_FACTORS = (
    1 / (2 + cos(t)),
    sympy.sqrt(1 + a * cos(t)),
    1 / (a + t),
    sympy.tan(t),
    cos(t),
    t,
    a,
    I,
)


@given(
    draw_operators((0.5,), TIME_DEPENDENT_FACTORS), draw_operators((0.5,), TIME_DEPENDENT_FACTORS)
)
def test_products_with_time_in_denominators_and_roots_match_matrices(first, second):
    (A, left), (B, right) = first, second
    np.testing.assert_allclose((A * B + A).matrix(POINT, 1), left @ right + left, atol=1e-12)


def test_time_dependent_roots_and_denominators_simplify():
    assert (sympy.sqrt(2 + cos(t)) * X(0)) ** 2 == 2 + cos(t)
    assert X(0) + X(0) / (2 + cos(t)) != X(0) / (2 + cos(t))
    assert X(0) + X(0) / (2 + cos(t)) == (3 + cos(t)) / (2 + cos(t)) * X(0)
    assert cos(t) * X(0) * sympy.tan(t) == sin(t) * X(0)
