"""A sector's lowest state, followed over the points of a sweep."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from symfloq.ground_states.exact.levels import SectorStates
from symfloq.ground_states.reduced_basis.bounds import select_farthest_points
from symfloq.ground_states.reduced_basis.reduced_model import ReducedBasis

_TILE_BASIS_SIZE = 64
"""The number of sampled states that span the states of a dense tile of points."""
_MAX_EXACT_TREE_SIZE = 1000
"""Up to this size, the tree of solved points is rebuilt whenever one is added."""
_TRUNCATION_TOLERANCE = 9e-8
"""Together with the certified angle of 4e-7, this keeps correlations within 1e-6."""


class SectorTracker:
    """A reduced basis, with the latest coordinates at each point and the accepted ground states."""

    def __init__(self, basis: ReducedBasis, grid_coordinates: np.ndarray) -> None:
        self.basis, self._grid_coordinates = basis, grid_coordinates
        self._latest_coordinates: dict[int, np.ndarray] = {}
        self._indexed_points = np.empty(0, int)
        self.points: list[int] = []
        self.accepted: list[np.ndarray] = []

    def pad_coordinates(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Zero-pad coordinates over an earlier, smaller basis to the current basis size."""
        matrix = np.zeros((len(rows), self.basis.size), self.basis.rows.dtype)
        for target, row in zip(matrix, rows, strict=True):
            target[: len(row)] = row
        return matrix

    def guess_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return the latest coordinates at each of `points`, or else at a solved point nearby."""
        latest, indexed_count = self._latest_coordinates, len(self._indexed_points)
        # Rebuilding a large tree after every tile would take quadratic time.
        if len(latest) > indexed_count * (1 if indexed_count < _MAX_EXACT_TREE_SIZE else 1.5):
            self._indexed_points = np.fromiter(latest, int)
            self._tree = KDTree(self._grid_coordinates[self._indexed_points])
        nearest = points.copy()
        is_new = np.array([point not in latest for point in points.tolist()], bool)
        neighbors = self._tree.query(self._grid_coordinates[points[is_new]])[1]
        nearest[is_new] = self._indexed_points[neighbors]
        return self.pad_coordinates([self._latest_coordinates[point] for point in nearest.tolist()])

    def compute_ritz_values(
        self, points: np.ndarray, weights: np.ndarray, lower_bounds: np.ndarray, is_dense: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lowest Ritz value at each point, and its residual norm."""
        use_tile_basis = (
            is_dense
            and len(points) > 2 * _TILE_BASIS_SIZE
            and self.basis.size > 1.5 * _TILE_BASIS_SIZE
        )
        sample = (
            select_farthest_points(self._grid_coordinates[points], _TILE_BASIS_SIZE)
            if use_tile_basis
            else []
        )
        values, rows, residuals = self.basis.compute_ritz_pairs(
            weights, lower_bounds, self.guess_coordinates(points), sample
        )
        self._latest_coordinates.update(zip(points.tolist(), rows, strict=True))
        return values, residuals

    def accept_points(self, points: list[int]) -> None:
        """Add the latest states at `points` to their ground levels."""
        self.points += points
        self.accepted += [self._latest_coordinates[point] for point in points]

    def add_states(self, states: Sequence[tuple[int, bool, np.ndarray]]) -> None:
        """Add directly solved states, given as (point, is in the ground level, vector)."""
        rows = self.basis.add_vectors(np.array([vector for _, _, vector in states]))
        # In reverse, so that the first state of a point stays as its latest.
        for (point, is_ground, _), row in zip(states[::-1], rows[::-1], strict=True):
            self._latest_coordinates[point] = row
            self.accept_points([point] if is_ground else [])

    def compress_states(self) -> SectorStates:
        """Return the accepted states in the smallest basis within `_TRUNCATION_TOLERANCE`.

        Small residuals need a much larger basis, and measurement time is quadratic in its size.
        """
        coordinates, rows = self.pad_coordinates(self.accepted), self.basis.rows
        if len(rows) > 2 * _TILE_BASIS_SIZE:
            directions = np.linalg.svd(np.linalg.qr(coordinates, "r"), full_matrices=False)[2]
            rotated = coordinates @ directions.conj().T
            rank, discarded_weights = rotated.shape[1], np.zeros(len(rotated))
            while (
                discarded_weights := discarded_weights + abs(rotated[:, rank - 1]) ** 2
            ).max() <= _TRUNCATION_TOLERANCE**2:
                rank -= 1
            coordinates, rows = rotated[:, :rank], directions[:rank] @ rows
        return SectorStates(self.basis.sector, rows.T, coordinates, np.array(self.points))
