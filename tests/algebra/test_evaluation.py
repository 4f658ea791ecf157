"""Coefficients that cancel when multiplied out, against their factored forms."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from scipy.special import gamma, jv

import symfloq as sf
from symfloq.algebra.coefficients.evaluation import VectorizedCoefficients, vectorize
from symfloq.algebra.coefficients.high_precision import evaluate_high_precision
from symfloq.algebra.coefficients.monomials import get_real_symbol

a, b = get_real_symbol("a"), get_real_symbol("b")
OFFSET = 5e9
DETUNINGS = np.arange(4.0)


@pytest.mark.parametrize(
    ("coefficient", "expected"),
    [
        ((a - b) ** 2, DETUNINGS**2),
        ((a - b) ** 9 + sympy.I * (a - b) ** 2, DETUNINGS**9 + 1j * DETUNINGS**2),
        (sympy.sqrt((a - b) ** 2 + 1), np.hypot(DETUNINGS, 1)),
        (sympy.sqrt((a - b) ** 2 - 4), np.emath.sqrt(DETUNINGS**2 - 4)),
        (1 / ((a - b) ** 4 + 1), 1 / (DETUNINGS**4 + 1)),
        (sympy.cos((a - b) ** 2), np.cos(DETUNINGS**2)),
        (sympy.exp(sympy.expand(-((a - b) ** 2))), np.exp(-(DETUNINGS**2))),
        (sympy.besselj(1, sympy.expand((a - b) ** 2)), jv(1, DETUNINGS**2)),
        (sympy.sign(sympy.expand((a - b) ** 2 - 2)), np.sign(DETUNINGS**2 - 2)),
        ((a - b) ** 2 * sympy.gamma(a - b + 1), DETUNINGS**2 * gamma(DETUNINGS + 1)),
    ],
)
def test_matrix_and_lambdify_are_independent_of_offset(coefficient, expected):
    operator = coefficient * sf.Z(0) + sf.X(0)
    function = pickle.loads(pickle.dumps(operator.lambdify([a, b])))
    points = OFFSET + DETUNINGS
    for matrices in (
        function(points, OFFSET),
        function(points[:, None], np.full(3, OFFSET))[:, 2],
        [function(point, OFFSET) for point in points],
        [operator.matrix({a: point, b: OFFSET}) for point in points],
    ):
        np.testing.assert_allclose(np.array(matrices)[:, 0, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["a", "t"])
def test_power_of_sine_keeps_relative_accuracy(name):
    operator = sf.parse(f"1e16*sin({name})**8*Z0")
    angles = np.array([0, 1e-30, 1e-9, 0.01, 0.3, 2])
    expected = 1e16 * np.sin(angles) ** 8
    np.testing.assert_allclose(operator.lambdify(name)(angles)[:, 0, 0], expected, rtol=1e-11)
    values = [operator.matrix({name: angle})[0, 0] for angle in angles]
    np.testing.assert_allclose(values, expected, rtol=1e-11)
    assert not operator.lambdify(name)(angles).imag.any()


def test_random_polynomials_match_rational_arithmetic():
    random = np.random.default_rng(0)
    for _ in range(10):
        power, centre = int(random.integers(2, 10)), 10.0 ** random.integers(-8, 9)
        points = centre * (1 + 10.0 ** random.uniform(-14, 1, 20))
        operator = (a - b) ** power * (3 * sf.X(0) - sf.Y(0) / 7) + a * sf.Z(0)
        differences = [Fraction(str(point)) - Fraction(str(centre)) for point in points]
        expected = np.array([float(difference**power) for difference in differences]) * (3 + 1j / 7)
        matrices = operator.lambdify([a, b])(points, centre)
        np.testing.assert_allclose(matrices[:, 0, 1], expected, rtol=1e-11)


def test_sparse_table_keeps_accuracy_with_fixed_values():
    coefficients = [sf.Operator.from_value((a - b) ** 2 + k * a**-k).words[()] for k in range(140)]
    points = np.array([1e6, 1e6 + 1, 2.0])
    values = VectorizedCoefficients(coefficients, ["a"], {"b": 1e6})(points)
    orders = np.arange(140)
    expected = (points[:, None] - 1e6) ** 2 + orders * points[:, None] ** -orders
    np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-290)


def test_pole_hidden_by_rounding_is_not_finite():
    function = 1 / (a + b - sympy.Rational(3, 10))
    assert np.isnan(evaluate_high_precision(function, {"a": 0.1, "b": 0.2}))
    with np.errstate(divide="ignore"):
        assert np.isinf(vectorize([function], ["a", "b"])(0.1, 0.2)).all()
    with pytest.raises(sf.InputError, match="no finite value"):
        (function * sf.X(0)).matrix({a: 0.1, b: 0.2})


def test_constant_sum_inside_function_keeps_accuracy():
    operator = sympy.sqrt(sympy.Rational(355, 113) - sympy.pi) * a * sf.Z(0)
    function = sympy.sqrt(sympy.Rational(355, 113) - sympy.pi) * a
    expected = np.sqrt(2.667641890624223e-7) * DETUNINGS
    np.testing.assert_allclose(operator.lambdify(a)(DETUNINGS)[:, 0, 0], expected, rtol=1e-14)
    np.testing.assert_allclose(vectorize([function], ["a"])(DETUNINGS)[:, 0], expected, rtol=1e-14)


def test_lambdify_rejects_tensor_that_requires_gradient():
    torch = pytest.importorskip("torch")
    function = (a * sf.Z(0) + b * sf.X(0)).lambdify([a, b])
    tensor = torch.tensor([0.5, 2.0], requires_grad=True)
    for value in (tensor, tensor[0], list(tensor)):
        with pytest.raises(sf.InputError, match="b holds a tensor that requires a gradient"):
            function(1.0, value)
    np.testing.assert_array_equal(function(1.0, tensor.detach())[:, 0, 1], [0.5, 2.0])


def test_max_and_min_are_evaluated_elementwise():
    points = np.array([-1.0, 0.5, 2.0])
    values = vectorize([sympy.Max(0, sympy.sin(a)), sympy.Min(a, 1)], ["a"])(points)
    np.testing.assert_allclose(values.T, [np.maximum(0, np.sin(points)), np.minimum(points, 1)])
