"""The split H(t) = Σ f(t)·A into real time functions f and static operators A."""

from collections.abc import Callable, Mapping
from functools import cache, cmp_to_key, lru_cache
from typing import NamedTuple

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.algebra.coefficients import calculus, from_sympy, scalars, to_sympy
from symfloq.algebra.coefficients.evaluation import PointEvaluator, vectorize
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import TimeBasisFunction
from symfloq.algebra.spaces.words import Word

type WordWeights = dict[Word, float]


class Sinusoid(NamedTuple):
    """cos(frequency·t) or sin(frequency·t) in floats, which evaluate far faster than SymPy."""

    frequency: float
    is_sine: bool


type TimeFunction = Sinusoid | sympy.Expr
"""A real function of the time."""

type SplitTerms[Label] = dict[TimeFunction, dict[Label, complex]]
"""For each time function, the weight that it has in each labeled coefficient."""

CONSTANT = Sinusoid(0.0, False)
_IMAGINARY_TOLERANCE = 1e-15
"""An imaginary part below this fraction of the real part is rounding error."""
_LOCAL_TIME = " local time"


def to_expression(function: TimeFunction) -> sympy.Expr:
    """Return a time function as an expression in the real symbol t."""
    if not isinstance(function, Sinusoid):
        return function
    angle = from_sympy.to_exact(function.frequency) * get_real_symbol(TIME)
    return sympy.sin(angle) if function.is_sine else sympy.cos(angle)


def to_time_function(expr: sympy.Expr) -> TimeFunction:
    """Return the time function of an expression in t. This inverts `to_expression`."""
    if expr == 1:
        return CONSTANT
    if isinstance(expr, sympy.sin | sympy.cos):
        frequency = expr.args[0] / get_real_symbol(TIME)
        if frequency.is_number and frequency.is_positive:
            return Sinusoid(float(frequency), isinstance(expr, sympy.sin))
    if expr.is_Add:  # A power of the local time is stored in expanded form.
        number, factors = to_sympy.factorize(expr)
        return sympy.Mul(number, *(base**exponent for base, exponent in factors))
    return expr


@lru_cache(maxsize=256)
def compile_functions(functions: tuple[TimeFunction, ...]) -> Callable[[np.ndarray], np.ndarray]:
    """Return a map from an array of times to the values of `functions`, on a last axis."""
    if not all(isinstance(function, Sinusoid) for function in functions):
        return vectorize(list(map(to_expression, functions)), [TIME])
    frequencies, is_sine = np.array(functions).T

    def evaluate_sinusoids(times: np.ndarray) -> np.ndarray:
        angles = np.multiply.outer(times, frequencies)
        return np.where(is_sine, np.sin(angles), np.cos(angles))

    return evaluate_sinusoids


def split_coefficients[Label](
    coefficients: Mapping[Label, Scalar], interval: tuple[float, float] = (-1, 1)
) -> SplitTerms[Label]:
    """Split coefficients that depend only on the time into real functions and complex weights.

    Args:
        coefficients: The exact coefficients, under any labels.
        interval: Powers of the time are centered on this interval, since those of t would cancel.
    """
    start, end = map(from_sympy.to_exact, interval)
    local_time, center, radius = (
        get_real_symbol(_LOCAL_TIME),
        (start + end) / 2,
        (end - start) / 2 or 1,
    )
    time = from_sympy.from_real(center + radius * local_time)
    to_global_time = {local_time: (get_real_symbol(TIME) - center) / radius}

    def center_power(function: TimeBasisFunction) -> Scalar:
        sinusoid = scalars.from_time_basis(TimeBasisFunction(0, function.frequency, function.sine))
        return scalars.multiply(sinusoid, scalars.raise_to_power(time, function.power))

    @cache
    def split_product(product: sympy.Expr) -> list[tuple[sympy.Expr, Scalar]]:
        parts = zip(split_complex_function(product), (1, sympy.I), strict=True)
        pairs = ((*part.as_coeff_Mul(), unit) for part, unit in parts if part != 0)
        return [(expr, from_sympy.from_real(number * unit)) for number, expr, unit in pairs]

    writer = to_sympy.SympyConverter()
    exact_weights: dict[sympy.Expr, dict[Label, Scalar]] = {}
    for label, scalar in coefficients.items():
        if any(function.power for function, _ in scalar):
            scalar = calculus.map_time_basis(scalar, center_power)
        for product, rest in writer.separate_variables(scalar, [TIME, _LOCAL_TIME]):
            weight = rest if isinstance(rest, dict) else from_sympy.from_real(rest)
            for expr, factor in split_product(product):
                total = exact_weights.setdefault(expr, {}).setdefault(label, {})
                is_unit = factor == scalars.ONE
                scalars.accumulate(total, weight if is_unit else scalars.multiply(weight, factor))

    evaluate = PointEvaluator({})
    terms: SplitTerms[Label] = {}
    for expr in sorted(exact_weights, key=cmp_to_key(sympy.Basic.compare)):
        weights = terms.setdefault(to_time_function(expr.xreplace(to_global_time)), {})
        for label, weight in exact_weights[expr].items():
            if len(weight) > 1:  # Equal weights must give equal floats, for symmetry checks.
                weight = {key: weight[key] for key in sorted(weight, key=hash)}
            weights[label] = weights.get(label, 0) + evaluate(weight)
    return terms


def split_complex_function(expr: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Return the real and imaginary parts. An expression without I counts as real."""
    return expr.as_real_imag() if expr.has(sympy.I) else (expr, sympy.S.Zero)


def split_hamiltonian(
    operator: Operator, evaluate: PointEvaluator, name: str, interval: tuple[float, float] = (-1, 1)
) -> dict[TimeFunction, WordWeights]:
    """Return the real weights of the words that multiply each time function.

    Args:
        operator: An operator that is Hermitian at the values of `evaluate`.
        evaluate: The parameter values.
        name: What the error message calls the operator if it is not Hermitian.
        interval: As in `split_coefficients`.
    """
    if (terms := _split_sinusoidal(operator, evaluate)) is None:
        exact = operator.substitute_values(evaluate.numbers)
        exact.require_hermitian(name)
        terms = split_coefficients(exact.words, interval)
    return take_real_weights(terms)


def take_real_weights(terms: SplitTerms[Word]) -> dict[TimeFunction, WordWeights]:
    """Return the Hermitian part of `terms`, without zeros. Every word is Hermitian."""
    return {
        function: real_weights
        for function, weights in terms.items()
        if (real_weights := {word: weight.real for word, weight in weights.items() if weight.real})
    }


def _split_sinusoidal(operator: Operator, evaluate: PointEvaluator) -> SplitTerms[Word] | None:
    """Split in floats, without substitution. Return None unless all terms are real sinusoids."""
    has_powers = any(function.power for function in operator.time_basis_functions)
    if has_powers or any(TIME in factor.names for factor in operator.indeterminates):
        return None
    terms: SplitTerms[Word] = {}
    for basis, amplitudes in operator.amplitudes.items():
        frequency = (
            evaluate.evaluate_frequency(scalars.get_frequency(basis)).real
            if basis.frequency
            else 0.0
        )
        sign = 1 if not basis.sine else (frequency > 0) - (frequency < 0)
        weights = terms.setdefault(Sinusoid(abs(frequency), basis.sine), {})
        for word, amplitude in amplitudes.items():
            if abs((weight := evaluate(amplitude)).imag) > _IMAGINARY_TOLERANCE * abs(weight.real):
                return None
            weights[word] = weights.get(word, 0) + sign * weight
    return terms
