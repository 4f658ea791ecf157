"""The structure constants of i[K, ·] between the words that carry weight."""

from dataclasses import dataclass

import numpy as np

from symfloq.errors import TooLargeError
from symfloq.kernels import local_brackets
from symfloq.learning.local.window import Masks, WordWindow
from symfloq.limits import require_memory

_MIN_CAPACITY = 2**12


class GraphSizeError(TooLargeError):
    """A graph has more edges than its limit."""


class WordTable:
    """Distinct words, numbered in the order of their insertion."""

    def __init__(self, capacity: int = 0) -> None:
        self.count, self.buffer = 0, np.empty((0, 2), np.uint64)
        self.reserve_capacity(max(capacity, _MIN_CAPACITY))

    @property
    def masks(self) -> Masks:
        return self.buffer[: self.count]

    def reserve_capacity(self, capacity: int) -> None:
        """Make room for `capacity` words in all."""
        if capacity > len(self.buffer):
            masks, capacity = self.masks, 1 << (capacity - 1).bit_length()
            require_memory(24 * capacity, f"a table of {capacity} words")
            self.count, self.buffer = 0, np.empty((capacity, 2), np.uint64)
            self.slots = np.zeros(2 * capacity, np.int32)
            self.index_words(masks)

    def index_words(self, masks: Masks) -> np.ndarray:
        """Return the index of each word, and insert those that are new."""
        self.reserve_capacity(self.count + len(masks))
        indices = np.empty(len(masks), np.int64)
        self.count = local_brackets.index_words(
            np.ascontiguousarray(masks), self.buffer, self.count, self.slots, indices
        )
        return indices


@dataclass(frozen=True)
class WeightedWords:
    """Words with the magnitudes of their coefficients."""

    masks: Masks
    weights: np.ndarray

    def select_words(self, min_weight: float) -> WeightedWords:
        """Return the words above `min_weight`, by decreasing weight."""
        indices = np.flatnonzero(self.weights > min_weight)
        indices = indices[np.argsort(-self.weights[indices])]
        return WeightedWords(self.masks[indices], self.weights[indices])


@dataclass(frozen=True)
class BracketGraph:
    """The edges of `kernels.local_brackets`. They are undirected, so exp(ad K) is orthogonal.

    Attributes:
        table: The words. The first `source_count` are the sources, by decreasing weight.
        offsets: The first edge of each source, and the number of edges.
        edges: The rows (2·index of the K word + whether the sign is negative, target word).
        overflow: The estimated norm of the products that do not fit the window.
    """

    table: WordTable
    offsets: np.ndarray
    edges: np.ndarray
    overflow: float

    @property
    def source_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def edge_sources(self) -> np.ndarray:
        """The source word of each edge."""
        return np.repeat(np.arange(self.source_count), np.diff(self.offsets))


def build_graph(
    window: WordWindow,
    kicks: WeightedWords,
    operand: WeightedWords,
    threshold: float,
    max_edges: float = np.inf,
) -> BracketGraph:
    """Build the brackets of the pairs of words whose weights have a product above `threshold`.

    Raises:
        GraphSizeError: If there are more than `max_edges` edges.
    """
    order = np.argsort(-kicks.weights)
    masks, weights = kicks.masks[order], kicks.weights[order]
    sources = operand.select_words(threshold / weights[0] if weights.any() else np.inf)
    kick_counts = np.searchsorted(-weights, -threshold / sources.weights)
    if (pair_count := int(kick_counts.sum())) > max_edges:
        raise GraphSizeError(f"the brackets need more than {max_edges:g} edges.")
    table = WordTable(pair_count + len(kick_counts))
    table.index_words(sources.masks)
    offsets = np.zeros(len(kick_counts) + 1, np.int64)
    edges = np.empty((4 * pair_count + _MIN_CAPACITY, 2), np.int32)
    arguments = (
        (masks, window.compute_extents(masks), weights),
        (window.compute_extents(sources.masks), sources.weights, kick_counts),
        window.layout,
        window.fermions,
    )
    start, overflow = 0, 0.0
    while start < len(kick_counts):
        start, table.count, is_full, squares = local_brackets.append_edges(
            start, table.count, *arguments, table.buffer, table.slots, offsets, edges
        )
        overflow += squares
        if offsets[start] > max_edges:
            raise GraphSizeError(f"the brackets need more than {max_edges:g} edges.")
        if is_full and table.count + 256 > len(table.buffer):
            table.reserve_capacity(2 * len(table.buffer))
        elif is_full:
            require_memory(2 * edges.nbytes, "the brackets of a local frame")
            edges = np.concatenate([edges, np.empty_like(edges)])
    edges = edges[: offsets[-1]]
    edges[:, 0] = (2 * order[:, None] + (0, 1)).astype(np.int32).ravel()[edges[:, 0]]
    return BracketGraph(table, offsets, edges, overflow**0.5)
