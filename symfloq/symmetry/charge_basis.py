"""The basis states with given values of additive charges: counted, enumerated and ranked.

The states are the paths through a layered graph, with one layer for each segment of sites and one
node for each partial sum of the charges. Nothing is allocated in proportion to the full space.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from symfloq.limits import require_memory
from symfloq.symmetry.group_action import Segments

IntegerCharge = list[np.ndarray]
"""The integer that each digit adds to a charge, at [site][digit]."""

_BATCH_SIZE = 2**15
"""States per batch of the enumeration, which keeps its temporary arrays in the cache."""


class ChargeBasis:
    """The states in which the first `len(values)` of `charges` have these values."""

    def __init__(
        self, segments: Segments, charges: Sequence[IntegerCharge], values: Sequence[int]
    ) -> None:
        self.segments, self._value_count = segments, len(values)
        # The last column is a zero charge, since NumPy cannot sort rows without columns.
        tables = segments.combine_tables(
            [
                np.column_stack([*(charge[site] for charge in charges), np.zeros(dim, int)])
                for site, dim in enumerate(segments.dims)
            ]
        )
        fixed_columns, nodes = slice(len(values)), np.zeros((1, len(charges) + 1), int)
        minima, maxima = (
            np.array([f(table[:, fixed_columns], axis=0) for table in tables])
            for f in (np.min, np.max)
        )
        self._edges, self._classes = [], []
        for k, table in enumerate(tables):
            increments, classes = _find_unique_rows(table)
            require_memory(
                64 * nodes.size * len(increments), "the values of the sector's operators"
            )
            sums = nodes[:, None] + increments
            remainders = np.array(values, int) - sums[..., fixed_columns]
            is_feasible = (remainders >= minima[k + 1 :].sum(0)) & (
                remainders <= maxima[k + 1 :].sum(0)
            )
            is_feasible = is_feasible.all(axis=2)
            # The node -1 is an extra, last node of each layer, from which no path leads on.
            edges = np.full((len(nodes) + 1, len(increments)), -1)
            nodes, edges[:-1][is_feasible] = _find_unique_rows(sums[is_feasible])
            self._edges.append(edges)
            self._classes.append(classes)
        self.free_values = [tuple(row) for row in nodes[:, len(values) : -1].tolist()]
        """The values that the other charges take on these states."""
        self._path_counts = [np.r_[np.ones(len(nodes), int), 0]]
        for edges, classes in zip(self._edges[::-1], self._classes[::-1], strict=True):
            self._path_counts.insert(0, self._path_counts[0][edges] @ np.bincount(classes))
        self.size = int(self._path_counts[0][0])

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The next node and the rank offset at [node, index]. A dead end has the offset `size`."""
        layers = []
        for edges, classes, counts in zip(
            self._edges, self._classes, self._path_counts[1:], strict=True
        ):
            require_memory(48 * len(edges) * len(classes), "the index of the sector's states")
            targets = edges.take(classes, axis=1) % len(counts)
            sizes = counts[targets]
            layers.append((targets, np.where(sizes, sizes.cumsum(axis=1) - sizes, self.size)))
        return layers

    def rank_states(self, states: np.ndarray) -> np.ndarray:
        """Return the index of each of `states` in the basis; `size` or more if it is outside."""
        if not self._value_count:
            return states
        flat_indices, *indices = self.segments.split_states(states)
        ranks = self._layers[0][1].take(flat_indices)
        for k, index in enumerate(indices, 1):
            flat_indices = (
                self._layers[k - 1][0].take(flat_indices) * self.segments.sizes[k] + index
            )
            ranks += self._layers[k][1].take(flat_indices)
        return ranks

    def select_states(self, ranks: np.ndarray) -> np.ndarray:
        """Return the states with a few `ranks`. This inverts `rank_states`."""
        states = nodes = np.zeros(len(ranks), int)
        for (targets, offsets), size in zip(self._layers, self.segments.sizes, strict=True):
            indices = np.where(offsets[nodes] <= ranks[:, None], offsets[nodes], -1).argmax(axis=1)
            states, ranks = states * size + indices, ranks - offsets[nodes, indices]
            nodes = targets[nodes, indices]
        return states

    def generate_states(
        self, select: Callable[[np.ndarray, int], np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Yield states in ascending order, in at least one batch.

        `select(prefixes, segment_count)` gives the indices of the prefixes to keep and extend.
        """
        adjacency = []
        for targets, offsets in self._layers:
            is_edge = offsets < self.size
            degrees = is_edge.sum(axis=1)
            starts = degrees.cumsum() - degrees
            adjacency.append((degrees, starts, is_edge.nonzero()[1], targets[is_edge]))

        def extend_prefixes(
            k: int, prefixes: np.ndarray, nodes: np.ndarray
        ) -> Iterator[np.ndarray]:
            if k == len(adjacency):
                yield prefixes
                return
            degrees, starts, indices, targets = adjacency[k]
            split_indices = np.flatnonzero(np.diff(degrees[nodes].cumsum() // _BATCH_SIZE)) + 1
            for batch, sources in zip(
                np.split(prefixes, split_indices), np.split(nodes, split_indices), strict=True
            ):
                counts = degrees[sources]
                edges = (starts[sources] - counts.cumsum() + counts).repeat(counts)
                edges += np.arange(len(edges))
                extended = (batch * self.segments.sizes[k]).repeat(counts) + indices.take(edges)
                selected_indices = select(extended, k + 1)
                yield from extend_prefixes(
                    k + 1, extended[selected_indices], targets.take(edges[selected_indices])
                )

        return extend_prefixes(0, np.zeros(1, int), np.zeros(1, int))


def _find_unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows and each row's index in them, ten times faster than `np.unique`."""
    order = np.lexsort(rows.T[::-1])
    is_first, inverse = np.ones(len(rows), bool), np.empty(len(rows), int)
    is_first[1:] = np.diff(rows[order], axis=0).any(axis=1)
    inverse[order] = is_first.cumsum() - 1
    return rows[order[is_first]], inverse
