"""Decides whether an operation runs on dictionaries or on arrays, without importing numba."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from symfloq.algebra.arrays.decimals import DecimalTerms
from symfloq.algebra.arrays.storage import TermArray, UnsupportedTermsError
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.spaces import FiniteSpace, Space, TranslationInvariantSpace
from symfloq.algebra.spaces.words import Terms

_OPERATIONS_MODULE = "symfloq.algebra.arrays.operations"
_SAMPLE_SIZE = 32


@dataclass
class ArrayPolicy:
    """Costs, in products of two coefficient terms on dictionaries, about 3 µs each."""

    call_cost: float = 120
    """The fixed cost of an operation on arrays."""
    encoding_cost: float = 0.7
    """The cost of converting one term to arrays."""
    load_cost: float = 150_000
    """What remains of the cost of loading numba and the kernels.

    They are loaded once the operations that they would have accelerated have cost as much, so a
    process spends at most about twice the time of the better choice.
    """
    translation_cost: float = 6
    """The cost of a pair of terms on an infinite lattice, whose words overlap at many shifts."""
    max_dictionary_rows: int = 8
    """A result of at most this many rows is returned as a dictionary."""


POLICY = ArrayPolicy()


def is_numba_loaded() -> bool:
    """Return whether a kernel was imported, after which another one loads in milliseconds."""
    return "symfloq.kernels.simd" in sys.modules


def get_cell(space: Space) -> tuple[int, ...] | None:
    """Return the unit cell, () for a finite space, or None if the kernels do not cover `space`."""
    if type(space) is TranslationInvariantSpace:
        return space.cell
    return () if type(space) is FiniteSpace else None


def _sample_terms(terms: Terms) -> Terms:
    step = len(terms) // _SAMPLE_SIZE + 1
    if isinstance(terms, DecimalTerms):
        return dict.fromkeys(islice(terms, 0, None, step), scalars.ONE)
    return dict(islice(terms.items(), 0, None, step))


def prefers_arrays(space: Space, left: Terms, right: Terms, is_bracket: bool) -> bool:
    """Return whether the product or the bracket of two non-zero operators is faster on arrays."""
    if get_cell(space) is None:
        return False
    if TermArray in (type(left), type(right)):
        return True
    samples = _sample_terms(left), _sample_terms(right)
    sizes = [sum(map(len, sample.values())) / len(sample) for sample in samples]
    term_counts = len(left) * sizes[0], len(right) * sizes[1]
    savings = term_counts[0] * term_counts[1]
    cost = POLICY.call_cost + POLICY.encoding_cost * sum(term_counts)
    if is_bracket and not space.is_infinite and savings > cost:
        savings *= space.count_pairs(*samples) / (len(samples[0]) * len(samples[1]))
    if savings < cost:
        return False
    POLICY.load_cost -= savings * (POLICY.translation_cost if space.is_infinite else 1) - cost
    return POLICY.load_cost <= 0 or _OPERATIONS_MODULE in sys.modules


def run_on_arrays(operation: Callable[[Any], TermArray]) -> Any:
    """Return `operation(operations module)`, or None if the arrays cannot hold it exactly."""
    from symfloq.algebra.arrays import operations  # It loads numba.

    try:
        result = operation(operations)
    except UnsupportedTermsError:
        return None
    return result if len(result.numbers) > POLICY.max_dictionary_rows else result.dictionary
