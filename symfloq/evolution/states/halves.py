"""The basis states of the two halves of a register, sorted into blocks of equal charge."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.limits import require_memory
from symfloq.symmetry.charges import Charge

type ChargeValues = Sequence[tuple[Charge, int]]
"""Conserved charges, each with the sum of its tables in the state."""

_BYTES_PER_HALF_STATE = 100


@dataclass(frozen=True, eq=False)
class Half:
    """The states of some consecutive sites, ordered by block and then by Kronecker index."""

    register: Register
    first_position: int
    states: np.ndarray
    block_starts: np.ndarray

    @cached_property
    def block_sizes(self) -> np.ndarray:
        """The number of states in each block."""
        return np.diff(self.block_starts)

    @cached_property
    def blocks(self) -> np.ndarray:
        """The block of each state."""
        return np.arange(len(self.block_sizes)).repeat(self.block_sizes)

    @cached_property
    def local_indices(self) -> np.ndarray:
        """The index of each state within its block."""
        return np.arange(len(self.states)) - self.block_starts[self.blocks]

    @cached_property
    def _sorted_states(self) -> tuple[np.ndarray, np.ndarray]:
        order = self.states.argsort()
        return self.states[order], order

    def find_states(self, states: np.ndarray) -> np.ndarray:
        """Return the index of each of `states`, or -1 if it is in no block."""
        ordered, order = self._sorted_states
        if len(ordered) == self.register.dimension:
            return order.take(states)
        ranks = ordered.searchsorted(states).clip(max=len(ordered) - 1)
        return np.where(ordered[ranks] == states, order[ranks], -1)


def split_register(register: Register, charges: ChargeValues) -> tuple[Half, Half, np.ndarray]:
    """Split the sites in two, so that block b of both halves together has the given charges.

    Returns:
        The left half, the right half, and the charges of the left half at [block, charge].
    """
    dims = register.dims
    cut = min(range(len(dims) + 1), key=lambda k: max(prod(dims[:k]), prod(dims[k:])))
    tables = [
        np.array([charge.tables[k] for charge, _ in charges], int).reshape(-1, dim).T
        for k, dim in enumerate(dims)
    ]
    totals = np.array([value for _, value in charges], int)
    is_parity = np.array([charge.is_parity for charge, _ in charges], bool)
    left_states, left = _enumerate_states(tables[:cut], tables[cut:], totals, is_parity)
    right_states, right = _enumerate_states(tables[cut:], tables[:cut], totals, is_parity)
    labels = np.concatenate([left, totals - right])
    labels[:, is_parity] %= 2
    labels, blocks = np.unique(labels, axis=0, return_inverse=True)
    left_blocks, right_blocks = np.split(blocks.ravel(), [len(left)])
    common = np.intersect1d(left_blocks, right_blocks)

    def create_half(sites: slice, states: np.ndarray, blocks: np.ndarray) -> Half:
        (kept,) = np.isin(blocks, common).nonzero()
        order = kept[blocks[kept].argsort(kind="stable")]
        starts = np.append(blocks[order].searchsorted(common), len(order))
        part = Register((len(dims[sites]),), dims[sites], register.algebras[sites])
        return Half(part, sites.start, states[order], starts)

    return (
        create_half(slice(0, cut), left_states, left_blocks),
        create_half(slice(cut, None), right_states, right_blocks),
        labels[common],
    )


def _enumerate_states(
    tables: list[np.ndarray], others: list[np.ndarray], totals: np.ndarray, is_parity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the states of some sites that `others` can complete to `totals`, and their charges."""
    states, sums = np.zeros(1, np.int64), np.zeros((1, len(totals)), int)
    for k, table in enumerate(tables):
        size = len(states) * len(table)
        require_memory(_BYTES_PER_HALF_STATE * size, "the basis of half of the sites")
        states = np.add.outer(states * len(table), np.arange(len(table))).ravel()
        sums = (sums[:, None] + table).reshape(size, len(totals))
        remaining = tables[k + 1 :] + others
        lower, upper = (sum(bound(t, axis=0) for t in remaining) for bound in (np.min, np.max))
        is_feasible = (is_parity | (sums + lower <= totals) & (sums + upper >= totals)).all(axis=1)
        states, sums = states[is_feasible], sums[is_feasible]
    return states, sums
