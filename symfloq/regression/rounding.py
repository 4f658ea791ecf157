"""Least squares with standard errors, and rounding to fractions where those errors allow it."""

import math
from fractions import Fraction

import numpy as np
import sympy

from symfloq.algebra.rounding import compute_denominator_penalty

CONFIDENCE_SIGMAS = 4.5
"""Half-width, in standard errors, of the interval that is searched for the true value."""

_MAX_INTEGER_ERROR = 5e-3
"""The largest standard error at which a number is rounded to an integer. A random number then
lies within the confidence interval of one with a probability under 5%."""


def find_simplest_fraction(low: float | Fraction, high: float | Fraction) -> Fraction:
    """The fraction with the smallest denominator in [low, high]."""
    low, high = Fraction(low), Fraction(high)
    if low <= 0 <= high:
        return Fraction(0)
    if high < 0:
        return -find_simplest_fraction(-high, -low)
    if math.ceil(low) <= high:
        return Fraction(math.ceil(low))
    integer = math.floor(low)
    return integer + 1 / find_simplest_fraction(1 / (high - integer), 1 / (low - integer))


def round_to_fraction(value: float, error: float) -> Fraction | None:
    """The simplest fraction consistent with value ± error; None if a chance match is likely."""
    if not (math.isfinite(value) and error <= _MAX_INTEGER_ERROR):
        return None
    half_width = CONFIDENCE_SIGMAS * error
    fraction = find_simplest_fraction(value - half_width, value + half_width)
    # A number with many significant digits is as unlikely as one with a large denominator.
    significand = int(str(abs(fraction.numerator)).rstrip("0") or 0) / fraction.denominator
    penalty = compute_denominator_penalty(fraction.denominator) * max(1, significand / 100)
    return fraction if error * penalty <= _MAX_INTEGER_ERROR else None


def round_to_decimal(value: float, error: float) -> sympy.Float:
    """`value` with the significant digits that `error` supports, and one more."""
    digits = math.ceil(math.log10(abs(value) / error)) + 1 if value and error else 15
    digits = min(max(digits, 2), 15)
    return sympy.Float(f"{value:.{digits}g}", digits)


def round_constant(value: float, error: float) -> sympy.Expr:
    """value ± error as a fraction, a rational multiple of π, or otherwise a decimal."""
    for unit in (sympy.S.One, sympy.pi):
        if fraction := round_to_fraction(value / float(unit), error / float(unit)):
            return sympy.Rational(fraction) * unit
    return round_to_decimal(value, error)


def solve_least_squares(
    design: np.ndarray, target: np.ndarray, noise: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients, and their standard errors from the scatter or from `noise` if it is larger."""
    norms = np.linalg.norm(design, axis=0)
    inverse = np.linalg.pinv(design / norms, rcond=1e-15) / norms[:, None]
    values = inverse @ target
    values += inverse @ (target - design @ values)
    freedom = max(design.shape[0] - design.shape[1], 1)
    # Few degrees of freedom can understate the scatter: widen it as Student's t does in its tails.
    scatter = np.linalg.norm(target - design @ values) / math.sqrt(freedom) * (1 + 4 / freedom)
    roundoff = 2e-15 * np.abs(target).max(initial=0.0)
    return values, max(float(scatter), noise, roundoff) * np.linalg.norm(inverse, axis=1)


def fit_rounded_coefficients(
    design: np.ndarray, target: np.ndarray, noise: float
) -> list[sympy.Expr]:
    """Least-squares coefficients: fractions where the standard errors allow, otherwise decimals.

    They are fixed one by one, the most significant fraction first, which reduces the other errors.
    """
    numbers: dict[int, sympy.Expr] = {}
    while free := [k for k in range(design.shape[1]) if k not in numbers]:
        values, errors = solve_least_squares(design[:, free], target, noise)
        fractions = [
            (error * compute_denominator_penalty(fraction.denominator), k, fraction)
            for k, value, error in zip(free, values, errors, strict=True)
            if (fraction := round_to_fraction(value, error)) is not None
        ]
        if fractions:
            _, k, fraction = min(fractions)
            numbers[k] = sympy.Rational(fraction)
            target = target - float(fraction) * design[:, k]
        else:
            # Correlated errors cancel in the sum, so each keeps the digits it would have alone.
            normalized = design[:, free] / np.linalg.norm(design[:, free], axis=0)
            errors /= np.linalg.norm(np.linalg.pinv(normalized, rcond=1e-15), axis=1)
            numbers.update(
                zip(free, map(round_to_decimal, values, errors, strict=True), strict=True)
            )
    return [numbers[k] for k in sorted(numbers)]
