"""Offsets that center samples far from zero, such as frequencies of 5e9 ± 1."""

from collections.abc import Sequence
from math import ceil, floor, log10

import numpy as np
import sympy

_MIN_OFFSET_RATIO = 10
"""Samples closer to zero than this multiple of their range need no centering."""


def find_offset(values: np.ndarray) -> sympy.Rational:
    """The shortest decimal within one range of `values`, or zero if they are near zero."""
    low, high = float(values.min()), float(values.max())
    span = high - low
    if not span or min(abs(low), abs(high)) <= _MIN_OFFSET_RATIO * span:
        return sympy.S.Zero
    middle = sympy.Rational(low + span / 2)
    exponents = range(ceil(log10(abs(low))), floor(log10(span)) - 1, -1)
    units = (sympy.Integer(10) ** exponent for exponent in exponents)
    decimals = (sympy.floor(middle / unit + sympy.S.Half) * unit for unit in units)
    return next(decimal for decimal in decimals if abs(decimal - middle) <= 1.5 * span)


def promote_floats(expression: sympy.Expr) -> sympy.Expr:
    """`expression` with each float replaced by its printed decimal value in double precision."""
    floats = expression.atoms(sympy.Float)
    return expression.xreplace({number: sympy.Float(str(number), 15) for number in floats})


def shift_expression(
    expression: sympy.Expr,
    symbols: Sequence[sympy.Expr],
    offsets: Sequence[sympy.Expr],
    constant: sympy.Expr = sympy.S.Zero,
) -> sympy.Expr:
    """`constant` + `expression`, with each of `symbols` replaced by symbol - offset."""
    if not any(offsets) and not constant:
        return expression
    shifts = {symbol: symbol - offset for symbol, offset in zip(symbols, offsets, strict=True)}
    # SymPy multiplies c*(x - offset) out, at the precision of c.
    return promote_floats(expression).xreplace(shifts) + constant
