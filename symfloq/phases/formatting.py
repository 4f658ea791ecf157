"""Formatting of parameter values, with a precision that is independent of their offset."""

from collections.abc import Mapping
from math import floor, log10


def format_value(value: float, span: float, digits: int = 3) -> str:
    """Format `value` with `digits` significant digits, plus one per decade above `span`."""
    extra_digits = floor(log10(abs(value) / abs(span))) if abs(value) > abs(span) > 0 else 0
    return f"{value:.{min(digits + extra_digits, 17)}g}"


def format_point(point: Mapping[str, float], spans: Mapping[str, float], digits: int = 3) -> str:
    """Format the coordinates of `point` as "a = 1, b = 2", each by `format_value`."""
    return ", ".join(f"{name} = {format_value(point[name], spans[name], digits)}" for name in point)


def format_estimate(value: float, error: float, digits: int = 2) -> str:
    """Format `value ± error`, rounded to `digits` significant digits of `error`."""
    decimals = digits - 1 - floor(log10(error))
    if decimals > 12:
        exponent = floor(log10(max(abs(value), error)))
        if exponent < -4:
            unit = 10.0**exponent
            return f"({format_estimate(value / unit, error / unit, digits)})e{exponent}"
    decimals = max(decimals, 0)
    return f"{round(value, decimals) + 0.0:.{decimals}f} ± {error:.{decimals}f}"
