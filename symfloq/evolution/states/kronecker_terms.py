"""An operator as a short sum of Kronecker products over the two halves of a register.

Each product has a monomial matrix on one half and a sparse sum on the other, so nothing that is
stored is much larger than the square root of the dimension.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.matrices import DigitShift, TableProduct, compute_elements, group_by_shift
from symfloq.evolution.states.halves import Half
from symfloq.evolution.states.space import Weights

type GroupedSum = dict[DigitShift, list[TableProduct]]


class Monomial(NamedTuple):
    """A matrix with at most one real entry in a row: a shift of digits times tables of digits."""

    shift: DigitShift = ()
    tables: tuple[tuple[int, bytes], ...] = ()

    def to_product(self, weight: complex) -> TableProduct:
        """Return `weight` times the tables."""
        return weight, [(position, np.frombuffer(table)) for position, table in self.tables]

    def compute_rows(self, half: Half) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's column, or -1 outside of `half`, and its entry."""
        return next(compute_rows(half, {self.shift: [self.to_product(1.0)]}))


type KroneckerTerms = dict[Monomial, dict[int, GroupedSum]]
"""For each monomial on one half: the sum on the other half, by the index of its amplitude."""


def compute_rows(half: Half, grouped: GroupedSum) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each shift the column of each row, or -1 outside of `half`, and its entry."""
    for states, entries in compute_elements(half.register, grouped, half.states):
        yield half.find_states(states), entries


def factorize_terms(
    register: Register, cut: int, terms: Sequence[Weights]
) -> tuple[KroneckerTerms, KroneckerTerms]:
    """Return the products with a monomial on the left half, and those with one on the right.

    A word that crosses the cut joins the product of its more frequent monomial, so that there are
    few products.
    """
    products = [
        (index, weight, *_split_product(shift, tables, cut))
        for index, weights in enumerate(terms)
        for shift, parts in group_by_shift(register, weights).items()
        for weight, tables in parts
    ]
    identity = Monomial()
    crossing = [pair for _, _, *pair in products if identity not in pair]
    left_counts, right_counts = (Counter(pair[side] for pair in crossing) for side in (0, 1))
    by_left: KroneckerTerms = {identity: {}}
    by_right: KroneckerTerms = {identity: {}}
    for index, weight, left, right in products:
        is_left = left == identity or (
            right != identity and 2 * left_counts[left] >= right_counts[right]
        )
        sums, key, other = (by_left, left, right) if is_left else (by_right, right, left)
        grouped = sums.setdefault(key, {}).setdefault(index, {})
        grouped.setdefault(other.shift, []).append(other.to_product(weight))
    return by_left, by_right


def _split_product(
    shift: DigitShift, tables: list[tuple[int, np.ndarray]], cut: int
) -> tuple[Monomial, Monomial]:
    return (
        Monomial(
            tuple(pair for pair in shift if pair[0] < cut),
            tuple((k, table.tobytes()) for k, table in tables if k < cut),
        ),
        Monomial(
            tuple((k - cut, step) for k, step in shift if k >= cut),
            tuple((k - cut, table.tobytes()) for k, table in tables if k >= cut),
        ),
    )
