"""Lower bounds on energies, by interpolation between directly solved points (snapshots).

The lowest eigenvalue of Σ f_q H_q is concave in the weights f, and so is the sum of the lowest two.
Linear interpolation between snapshots therefore never exceeds them. Where the weights are not
affine in the interpolation coordinates, the norm of the difference is subtracted.
"""

import numpy as np
from scipy.spatial import ConvexHull, KDTree, QhullError

MAX_DIMENSION = 5
"""In more dimensions the convex hull is too expensive, and the nearest snapshot is used."""


def _compute_principal_coordinates(points: np.ndarray) -> np.ndarray:
    """Coordinates of unit spread in the affine hull of the points."""
    left_vectors, singular_values, _ = np.linalg.svd(
        points - points.mean(axis=0), full_matrices=False
    )
    return (
        left_vectors[:, singular_values > 1e-11 * np.sqrt(len(points)) * abs(points).max()]
        * len(points) ** 0.5
    )


class SnapshotBounds:
    """Snapshots, with bounds on and estimates of the two lowest energies of each sector."""

    def __init__(self, weights: np.ndarray, coordinates: np.ndarray, sector_count: int) -> None:
        weight_coordinates, grid_coordinates = (
            _compute_principal_coordinates(weights / (abs(weights).max(axis=0) + 1e-300)),
            _compute_principal_coordinates(coordinates),
        )
        self._weights, self._is_affine = (
            weights,
            weight_coordinates.shape[1] <= grid_coordinates.shape[1],
        )
        selected_coordinates = weight_coordinates if self._is_affine else grid_coordinates
        self.coordinates = (
            selected_coordinates if selected_coordinates.shape[1] else np.zeros((len(weights), 1))
        )
        """Interpolation coordinates: the weights if they span few dimensions, else the grid."""
        self._points, self._energies = np.empty(0, int), np.empty((0, sector_count, 4))

    def __len__(self) -> int:
        return len(self._points)

    def add_snapshots(
        self, points: np.ndarray, lower_bounds: np.ndarray, guesses: np.ndarray
    ) -> None:
        """Add `points`, each with two lower bounds and two estimates at [point, sector]."""
        # A sector of one state has no second energy; any number above the spectrum will do.
        energies = np.minimum(
            np.dstack([lower_bounds, guesses]), 1e3 * abs(self._weights).sum(axis=1).max()
        )
        self._points, self._energies = np.r_[self._points, points], np.r_[self._energies, energies]
        heights = self._is_affine * self._energies[..., :2].sum(axis=2).min(axis=1)
        self._mesh = UpperHullMesh(self.coordinates[self._points], heights)

    def interpolate_bounds(self, points: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return at [point, sector] bounds on E_0 and on E_0 + E_1, and estimates of E_0, E_1."""
        simplices, barycentric = self._mesh.compute_barycentric(self.coordinates[points])
        interpolated_weights = np.einsum(
            "pc,pcq->pq", barycentric, self._weights[self._points[simplices]]
        )
        interpolation_error = (
            abs(interpolated_weights - self._weights[points]).sum(axis=1, keepdims=True) + margins
        )
        energies = np.einsum("pc,pcsk->psk", barycentric, self._energies[simplices])
        return (
            energies[..., 0] - interpolation_error,
            energies[..., :2].sum(axis=2) - 2 * interpolation_error,
            energies[..., 2:],
        )


class UpperHullMesh:
    """A triangulation of `vertices` by the upper faces of the convex hull of their `heights`.

    Of all triangulations, it gives the highest interpolant. For equal heights it is Delaunay's.
    """

    def __init__(self, vertices: np.ndarray, heights: np.ndarray) -> None:
        self._vertices, dimension = vertices, vertices.shape[1]
        self._simplices = np.empty((0, dimension + 1), int)
        if dimension > MAX_DIMENSION:
            return
        heights = (heights - heights.min()) / (np.ptp(heights) or 1) - 1e-5 * (vertices**2).sum(1)
        heights += 1e-8 * np.random.default_rng(0).random(len(heights))  # no two faces in a plane
        try:
            # With a point far below, the hull has a volume even if it has only one upper face.
            hull = ConvexHull(np.c_[np.r_[vertices, [vertices.mean(axis=0)]], np.r_[heights, -9]])
        except QhullError:  # The vertices are coplanar.
            return
        is_upper = (hull.equations[:, -2] > 1e-9) & (hull.simplices < len(vertices)).all(axis=1)
        simplices, planes = hull.simplices[is_upper], hull.equations[is_upper]
        vertex_matrices = np.c_[vertices, np.ones(len(vertices))][simplices]
        has_volume = abs(np.linalg.det(vertex_matrices)) > 1e-13
        self._simplices, self._inverses = (
            simplices[has_volume],
            np.linalg.inv(vertex_matrices[has_volume]),
        )
        self._planes = -np.delete(planes[has_volume], -2, axis=1).T / planes[has_volume, -2]

    def compute_barycentric(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's simplex, and barycentric weights that are ≥ 0 and sum to 1."""
        if not len(self._simplices):
            return KDTree(self._vertices).query(points)[1][:, None], np.ones((len(points), 1))
        points = np.c_[points, np.ones(len(points))]
        chunks = np.array_split(points, 1 + len(points) * len(self._simplices) // 2**20)
        faces = np.concatenate([(chunk @ self._planes).argmin(axis=1) for chunk in chunks])
        barycentric = np.einsum("pi,pij->pj", points, self._inverses[faces]).clip(0)
        return self._simplices[faces], barycentric / barycentric.sum(axis=1, keepdims=True)


def select_farthest_points(
    points: np.ndarray, count: int, priorities: np.ndarray | float = 1.0
) -> list[int]:
    """Select `count` points greedily, by priority × squared distance from those selected."""
    distances = ((points - points.mean(axis=0)) ** 2).sum(axis=1)
    selected: list[int] = []
    for _ in range(min(count, len(points))):
        scores = priorities * distances
        scores[selected] = -1
        selected.append(int(scores.argmax()))
        new_distances = ((points - points[selected[-1]]) ** 2).sum(axis=1)
        distances = np.minimum(distances, new_distances) if selected[1:] else new_distances
    return selected


def split_along_longest_axis(
    points: np.ndarray, coordinates: np.ndarray, count: int = 2
) -> list[np.ndarray]:
    """Split `points` into `count` equal groups along the longest axis of their `coordinates`."""
    axis_values = coordinates[:, np.ptp(coordinates, axis=0).argmax()]
    return np.array_split(points[np.argsort(axis_values, kind="stable")], min(count, len(points)))


def split_into_tiles(points: np.ndarray, coordinates: np.ndarray, size: int) -> list[np.ndarray]:
    """Split `points` into compact groups of at most `size`. `coordinates` covers all points."""
    if len(points) <= size:
        return [points] if len(points) else []
    return [
        tile
        for half in split_along_longest_axis(points, coordinates[points])
        for tile in split_into_tiles(half, coordinates, size)
    ]
