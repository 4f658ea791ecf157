"""The phases that a set of cuts implies, and their extension to the whole grid."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist

from symfloq.phases.boundaries import Crossing
from symfloq.phases.grid_cuts import GridCut

_MAX_NODES_PER_CUT = 48
_PERIOD_SENSITIVITY = 30
"""The least distance of two sets must be this much smaller than a median, to count as equal."""
_MAX_SCORE = 0.2
"""Scores are distances from a boundary up to this fraction of the grid."""
_COORDINATE_WEIGHT = 0.5
"""The distance across the grid, relative to that across the features, in the interpolation."""


class Separation(NamedTuple):
    """Evidence between two consecutive nodes of a cut, at the fractional grid indices `indices`."""

    nodes: tuple[int, int]
    indices: np.ndarray
    crossing: Crossing | None
    """None where the cut excludes a transition, although other cuts separate the two nodes."""

    @property
    def is_transition(self) -> bool:
        """Whether the two nodes are in different phases."""
        return self.crossing is not None and self.crossing.kind != "undecided"


@dataclass(frozen=True)
class Partition:
    """Grid points on the cuts, with indices at [node, axis], and the phase of each."""

    nodes: np.ndarray
    labels: np.ndarray
    separations: list[Separation]

    def get_phases(self, separation: Separation) -> tuple[int, int]:
        """Return the labels on the two sides, in ascending order."""
        first, second = sorted(self.labels[list(separation.nodes)].tolist())
        return first, second

    def list_neighbors(self, label: int) -> set[int]:
        """Return the phases that a cut crosses into from `label`."""
        pairs = (self.get_phases(s) for s in self.separations if s.crossing)
        return {sum(pair) - label for pair in pairs if label in pair}

    def select_nodes(self, *labels: int) -> frozenset[int]:
        """Return the indices of the nodes in the phases `labels`."""
        return frozenset(np.flatnonzero(np.isin(self.labels, labels)).tolist())

    def is_collinear(self, label: int) -> bool:
        """Test whether a phase is known only from one cut."""
        return int(np.count_nonzero(np.ptp(self.nodes[self.labels == label], axis=0))) < 2

    def merge_phases(self, first: int, second: int) -> Partition:
        """Give two phases one label, and keep the labels consecutive."""
        merged = np.where(self.labels == second, first, self.labels)
        labels = np.unique(merged, return_inverse=True)[1]
        separations = [s for s in self.separations if labels[s.nodes[0]] != labels[s.nodes[1]]]
        return Partition(self.nodes, labels, separations)

    def compute_scores(self, features: np.ndarray) -> np.ndarray:
        """Return at [*grid, phase] a score that is largest for the phase of each point.

        On the cuts it is the signed distance from the phase's boundary. It is interpolated in the
        space of `features`, so that between the cuts a boundary follows similar states.
        """
        shape = features.shape[:-1]
        lengths = np.subtract(shape, 1)
        targets = np.full(
            (len(self.nodes), self.labels.max() + 1), max(_MAX_SCORE, 1 / lengths.min())
        )
        for separation in self.separations:
            distances = np.linalg.norm((self.nodes - separation.indices) / lengths, axis=1)
            for label in self.get_phases(separation):
                targets[:, label] = np.minimum(targets[:, label], distances + 1e-12)
        targets *= np.where(self.labels[:, None] == np.arange(targets.shape[1]), 1, -1)
        points = _COORDINATE_WEIGHT * np.indices(shape).reshape(len(shape), -1).T / lengths
        if len(shape) > 1:
            points = np.c_[points, features.reshape(len(points), -1)]
        rows, unique = np.unique(
            np.ravel_multi_index(tuple(self.nodes.T), shape), return_index=True
        )
        interpolate = RBFInterpolator(points[rows], targets[unique], kernel="linear", degree=0)
        return interpolate(points).reshape(*shape, -1)

    def measure_overlap(self, features: np.ndarray, first: int, second: int) -> float:
        """Return the median distance in `features` from one phase's nodes to the other's.

        Over one parameter it is the least distance, which vanishes at the ends of a full period.
        """
        distances = cdist(*(features[*self.nodes[self.labels == k].T] for k in (first, second)))
        if self.nodes.shape[1] == 1:
            return float(_PERIOD_SENSITIVITY * distances.min())
        return float(min(np.median(distances.min(axis=axis)) for axis in (0, 1)))


def partition_cuts(cuts: Sequence[GridCut], features: np.ndarray) -> Partition:
    """Join the stretches between transitions into phases, where the cuts intersect.

    Links are accepted in the order of their reliability, unless they would join the two sides of
    a transition. A transition is discarded if more cuts contradict it than confirm it.
    """
    nodes, links, separations = _build_graph(cuts, features)
    while True:
        groups, rejected = DisjointSet(range(len(nodes))), []
        exclusions = [s.nodes for s in separations if s.is_transition]
        for is_undecided, _, a, b in sorted(links):
            roots = {groups[a], groups[b]}
            if not any({groups[i], groups[j]} == roots for i, j in exclusions):
                groups.merge(a, b)
            elif not is_undecided:
                rejected.append(Separation((a, b), (nodes[a] + nodes[b]) / 2, None))
        labels = np.unique([groups[k] for k in range(len(nodes))], return_inverse=True)[1]
        separating = [s for s in separations + rejected if not groups.connected(*s.nodes)]
        partition = Partition(nodes, labels, separating)
        votes = Counter(partition.get_phases(s) for s in rejected)
        votes.subtract(partition.get_phases(s) for s in separations if s.is_transition)
        if not votes or max(votes.values()) <= 0:
            return partition
        ((refuted, _),) = votes.most_common(1)
        separations = [s for s in separations if partition.get_phases(s) != refuted]


def _build_graph(
    cuts: Sequence[GridCut], features: np.ndarray
) -> tuple[np.ndarray, list[tuple[bool, float, int, int]], list[Separation]]:
    """Return the nodes, the links as (is_undecided, distance, node, node), and the separations."""
    nodes: list[np.ndarray] = []
    links, separations = [], []
    nodes_by_point: dict[tuple[int, ...], list[tuple[int, bool]]] = {}
    for cut in cuts:
        step_count, axis = len(cut.is_undecided), cut.line.axis
        steps = cut.positions.astype(int)
        intersections = [other.line.start[axis] for other in cuts if other.line.axis != axis]
        sample = np.linspace(0, step_count, _MAX_NODES_PER_CUT).round()
        positions = np.unique(np.r_[sample, steps, steps + 1, intersections]).astype(int)
        points, offset = cut.line.locate_points(positions), len(nodes)
        nodes += list(points)
        distances = np.linalg.norm(np.diff(features[*points.T], axis=0), axis=1)
        for k, position in enumerate(positions[:-1]):
            pair = offset + k, offset + k + 1
            if len(crossed := np.flatnonzero(steps == position)):
                index = min(crossed, key=lambda i: cut.crossings[i].kind == "undecided")
                (indices,) = cut.line.locate_points(cut.positions[[index]])
                separations.append(Separation(pair, indices, cut.crossings[index]))
            else:
                is_undecided = bool(cut.is_undecided[position : positions[k + 1]].any())
                links.append((is_undecided, float(distances[k]), *pair))
        for k, position in enumerate(positions):
            # Within the error of a transition, the phase of a node is not known.
            if (abs(position - cut.positions) > cut.errors + 0.5).all():
                is_undecided = bool(cut.is_undecided[max(position - 1, 0) : position + 1].any())
                nodes_by_point.setdefault(tuple(points[k]), []).append((offset + k, is_undecided))
    for entries in nodes_by_point.values():
        links += [(p or q, 0.0, a, b) for (a, p), (b, q) in combinations(entries, 2)]
    return np.array(nodes), links, separations
