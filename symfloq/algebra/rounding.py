"""Rounding of floats to small fractions or short decimals, within given errors."""

import math
import sys

import numpy as np

_MAX_FALSE_MATCH_RATE = 1e-4
"""A fraction is accepted if a random number would lie this close to one at most this often."""
_MAX_DENOMINATOR = 1000
"""Larger denominators are too dense to be distinguished from decimals."""
_CONVERGENT_COUNT = 8
"""A continued fraction of nearest integers has at most this many denominators from 2 to 1,000."""


def compute_denominator_penalty(denominator: int) -> int:
    """Return the factor by which the error must shrink, relative to an integer, for a fraction.

    Denominators made of 2, 3 and 5 come from factorials and decimals; others are rarer.
    """
    is_smooth = pow(30, denominator.bit_length(), denominator) == 0
    return int(denominator ** (2 if is_smooth else 2.5))


MAX_FRACTION_ERRORS = _MAX_FALSE_MATCH_RATE / np.array(
    [1, *map(compute_denominator_penalty, range(1, _MAX_DENOMINATOR + 1))]
)
"""For each denominator, the error below which a fraction is accepted."""


def round_to_ratios(values: np.ndarray, errors: np.ndarray) -> list[tuple[int, int]]:
    """Return small fractions, or else the shortest decimals, as (numerator, denominator).

    The arrays have the shape (n,). Each error lies between its value's roundoff and its size.
    """
    candidates = _find_denominators(values)
    multiples, exponents = np.rint(values * candidates), np.zeros(len(values), int)
    is_near = np.abs(multiples - values * candidates) <= errors * candidates
    is_fraction = is_near & (errors < MAX_FRACTION_ERRORS[candidates])
    # The first decimals are finer than any error. Each later pass keeps a tenth of random values.
    rows = np.flatnonzero(~is_fraction)
    values, errors = values[rows], errors[rows]
    exponent = math.floor(math.log10(errors.min(initial=1e300)))
    decimals = np.rint(values / 10.0**exponent)
    while len(rows):
        multiples[rows], exponents[rows] = decimals, exponent
        if (exponent := exponent + 1) > sys.float_info.max_10_exp:
            break
        decimals = np.rint(values / 10.0**exponent)
        fits = np.flatnonzero(np.abs(decimals * 10.0**exponent - values) <= errors)
        rows, values, errors, decimals = (a[fits] for a in (rows, values, errors, decimals))
    columns = multiples.astype(np.int64), np.where(is_fraction, candidates, 1), exponents
    triples = zip(*(column.tolist() for column in columns), strict=True)
    return [(p * 10**k, q) if k >= 0 else (p, 10**-k) for p, q, k in triples]


def _find_denominators(values: np.ndarray) -> np.ndarray:
    """Return each value's last convergent up to `_MAX_DENOMINATOR`. No other can be accepted."""
    best = current = np.ones(len(values))
    remainder, previous = values - np.rint(values), 0 * current
    with np.errstate(all="ignore"):  # A fraction that has ended continues with infinity and NaN.
        for _ in range(_CONVERGENT_COUNT):
            quotient = np.rint(inverse := 1 / remainder)
            remainder, previous, current = (
                inverse - quotient,
                current,
                quotient * current + previous,
            )
            best = np.where(np.abs(current) <= _MAX_DENOMINATOR, current, best)
    return np.abs(best).astype(int)
