"""Roots and minima of finite-size quantities, and the extrapolation of their positions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize_scalar

from symfloq.phases.transitions.rings import UndefinedPointError

ROOT_TOLERANCE = 1e-6
"""The accuracy of a root, in units of the spacing of the scan."""
MINIMUM_TOLERANCE = 1e-4
"""The same for a minimum."""
_MAX_BRACKET_STEPS = 10
_MAX_ROOT_STEPS = 16
"""A smooth function needs about six. More indicate a jump, which is no root."""


class Estimate(NamedTuple):
    """A `value` ± `error`."""

    value: float
    error: float


class GapMinimum(NamedTuple):
    """Near its minimum, the gap is √(`gap`² + `slope`²·(x - `position`)²)."""

    position: float
    gap: float
    slope: float


def compute_exponents(lengths: ArrayLike, values: ArrayLike) -> np.ndarray:
    """Return the exponents p of `values` ∝ length^p between successive entries."""
    with np.errstate(all="ignore"):
        return np.diff(np.log(values)) / np.diff(np.log(lengths))


def fit_exponent(lengths: Sequence[float], values: Sequence[float]) -> float:
    """Return the least-squares exponent p of `values` ∝ length^p."""
    with np.errstate(all="ignore"):
        logarithms = np.log(lengths) - np.log(lengths).mean()
        return float(logarithms @ np.log(values) / (logarithms @ logarithms))


def find_root(
    function: Callable[[float], float], guess: float, step: float, spacing: float
) -> float | None:
    """Find a root near `guess`, or None. The sign of `step` is that of the function's slope."""
    try:
        start, height = guess, function(guess)
        step *= -1 if height > 0 else 1
        for _ in range(_MAX_BRACKET_STEPS):
            stop = start + step
            if not np.isfinite(next_height := function(stop)) or not np.isfinite(height):
                return None
            if height * next_height <= 0:
                tolerance = ROOT_TOLERANCE * spacing
                return brentq(function, start, stop, xtol=tolerance, maxiter=_MAX_ROOT_STEPS)
            start, height, step = stop, next_height, np.sign(step) * min(3 * abs(step), 2 * spacing)
    except UndefinedPointError, ValueError, RuntimeError:  # brentq met a NaN, or a jump.
        pass
    return None


def find_gap_minimum(
    compute_gap: Callable[[float], float], guess: float, step: float, spacing: float
) -> GapMinimum | None:
    """Find the local minimum of a gap downhill from `guess`, or None."""

    def compute_square(offset: float) -> float:
        return compute_gap(guess + (offset - 100) * spacing) ** 2

    # The origin is far away, which makes the relative tolerance of Brent's method absolute.
    points = [100 + k * abs(step) / spacing for k in (-1, 0, 1)]
    try:
        for _ in range(_MAX_BRACKET_STEPS):
            left, middle, right = map(compute_square, points)
            if middle < min(left, right):
                break
            points = points[::-1] if left < right else points
            points = [*points[1:], points[2] + np.clip(2 * (points[2] - points[1]), -2, 2)]
        else:
            return None
        offset = minimize_scalar(compute_square, tuple(points), method="brent", tol=1e-5).x
        width = 0.005
        left, middle, right = (compute_square(offset + k * width) for k in (-1, 0, 1))
    except UndefinedPointError, ValueError:
        return None
    curvature, slope = (left + right) / 2 - middle, (right - left) / 2
    if not curvature > abs(slope) / 2:
        return None
    position = guess + (offset - 100 - width * slope / (2 * curvature)) * spacing
    return GapMinimum(position, compute_gap(position), curvature**0.5 / (width * spacing))


def extrapolate_sequence(
    lengths: Sequence[float], values: Sequence[float], resolution: float = 0.0
) -> Estimate:
    """Extrapolate `values` that converge as a power of the length, or exponentially.

    Each law is fitted to the last three entries, and again without the last one. The law whose
    limit changes less is used. The error is a multiple of that change, plus a fraction of the
    extrapolated distance. Values that fit neither law are assumed to converge as 1/length.
    """
    steps = np.diff(values)
    tail = lengths[-1] / (lengths[-1] - lengths[-2])
    if abs(steps[-2:]).max() <= resolution:
        return Estimate(values[-1], resolution + tail * abs(steps[-1]))
    estimates = []
    for variables, min_rate in ((np.log(lengths), 0.5), (np.divide(lengths, lengths[-1]), 2.5)):
        if (limit := _fit_limit(variables[-3:], values[-3:], min_rate)) is None:
            continue
        distance = abs(limit - values[-1])
        previous = _fit_limit(variables[-4:-1], values[-4:-1], min_rate)
        if previous is None:
            estimates.append(Estimate(limit, distance + abs(steps[-2:]).max()))
        else:
            estimates.append(Estimate(limit, distance / 3 + tail / 2 * abs(limit - previous)))
    if estimates:
        value, error = min(estimates, key=lambda estimate: estimate.error)
        # Two corrections of opposite sign look like fast convergence, to a wrong limit.
        error = max(error, 1.25 * abs(steps[-1]))
    elif (steps[-3:] * steps[-1] > 0).all():
        value, error = values[-1], 1.5 * tail * abs(steps[-2:]).max()
    else:
        value, error = values[-1], max(np.ptp(values[-4:]) * 1.5, tail * abs(steps[-1]) / 2)
    return Estimate(float(value), float(error + resolution))


def _fit_limit(variables: np.ndarray, values: Sequence[float], min_rate: float) -> float | None:
    """Return the limit of three `values` = limit + A·exp(-rate·variable), or None."""
    if len(values) < 3 or values[1] == values[0]:
        return None
    a, b, _ = variables[2] - variables
    ratio = (values[2] - values[1]) / (values[1] - values[0])

    def compute_mismatch(rate: float) -> float:
        return np.expm1(rate * b) / (np.exp(rate * a) - np.exp(rate * b)) - ratio

    if compute_mismatch(min_rate) * compute_mismatch(100) >= 0:
        return None
    rate = brentq(compute_mismatch, min_rate, 100)
    return float(values[2] + (values[2] - values[1]) / np.expm1(rate * b))
