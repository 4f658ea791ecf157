"""String order parameters of an infinite state. The string is never expanded into words."""

from collections.abc import Sequence
from math import lcm

import numpy as np

from symfloq.algebra.spaces.words import is_odd, shift_word
from symfloq.arguments import validate_integer
from symfloq.errors import ConvergenceError, InputError, TooLargeError
from symfloq.ground_states.dmrg.site_terms import expand_word
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.infinite.uniform_mps import UniformMPS, apply_from_left
from symfloq.symmetry.detection import Terms

_MAX_LENGTH = 100_000
_TOLERANCE = 1e-10
"""The limit is reached when doubling the string changes its value by less, relative to its ends."""


def compute_string_order(
    problem: InfiniteProblem,
    state: UniformMPS,
    parts: Sequence[Terms],
    count: int | None,
    step: int | None,
) -> complex:
    """Return the value of `InfiniteState.compute_string_order` for the terms of its three parts."""
    left, string, right = parts
    left_span, span, right_span = (
        range(min(sites), max(sites) + 1) if (sites := [i for w in part for i, _ in w]) else None
        for part in parts
    )
    if span is None:
        raise InputError("string must act on a site, as 1 - 2*Sz(1)**2 does.")
    left_span = left_span or range(span.start, span.start)
    right_span = right_span or range(span.stop, span.stop)
    if left_span.stop > span.start or span.stop > right_span.start:
        raise InputError(
            "left, string and right must act on separate sites in ascending order, as "
            "Sz(0), 1 - 2*Sz(1)**2 and Sz(2) do."
        )
    if any(is_odd(word) for part in parts for word in part):
        raise InputError("left, string and right must each be even in the fermion operators.")
    min_step = -(-len(span) // problem.width)
    step = problem.width * validate_integer("step", min_step if step is None else step, min_step)
    if count is not None and validate_integer("count", count, 1) * step > _MAX_LENGTH:
        raise TooLargeError(f"a string of {count * step} sites is past the limit of {_MAX_LENGTH}.")
    size = len(state)
    register = problem.create_register(size + right_span.stop - left_span.start + step)
    for shift in range(step, lcm(step, size), step):
        sites = [*span, *right_span]
        if any(register.algebras[i % size] != register.algebras[(i + shift) % size] for i in sites):
            raise InputError(f"a step of {step} sites moves the string to sites of another kind.")

    def apply_terms(matrix: np.ndarray, terms: Terms, sites: range, shift: int) -> np.ndarray:
        """Contract a left environment with `sites` and `terms`, both translated by `shift`."""
        first = (sites.start + shift) % size
        positions = range(first, first + len(sites))
        bras = [state.tensors[i % size] for i in positions]
        total = 0 * apply_from_left(matrix, bras) if not terms else 0
        for word, c in terms.items():
            sign, factors = expand_word(shift_word(word, first - sites.start), register)
            kets = [
                factors[i] @ t if i in factors else t for i, t in zip(positions, bras, strict=True)
            ]
            total = total + sign * (c if c.imag else c.real) * apply_from_left(matrix, bras, kets)
        return np.asarray(total)

    matrix = np.diag(state.schmidt_values[left_span.start % size] ** 2)
    matrix = apply_terms(matrix, left, range(left_span.start, span.start), 0)
    matrix = apply_terms(matrix, string, span, 0)
    scale = np.prod([sum(map(abs, part.values())) for part in (left, right)])
    previous, next_test = complex(np.inf), lcm(2, size)
    for index in range(count or _MAX_LENGTH // step):
        if index:
            matrix = apply_terms(matrix, string, range(span.stop - step, span.stop), index * step)
        if index + 1 == count or (count is None and index == next_test):
            end = apply_terms(matrix, right, range(span.stop, right_span.stop), index * step)
            value = complex(end.trace())
            is_stationary = abs(value - previous) <= _TOLERANCE * scale and index >= 16
            if count is not None or is_stationary:
                return value
            if abs(value) > 1e30 * scale:
                break
            previous, next_test = value, 2 * next_test
    raise ConvergenceError("the string order has no limit for long strings. Give its count.")
