"""Estimation of the number of phases in a sweep."""

from itertools import combinations

import numpy as np
import xarray
from numpy.lib.stride_tricks import sliding_window_view
from numpy.linalg import norm
from sklearn.cluster import KMeans

MAX_PHASES = 8
"""The largest number of phases that is chosen automatically. Each costs a k-means fit."""
FEATURE_TOLERANCE = 1e-5
"""Dimensionless features that differ by less are equal within the solver's error."""
_ELBOW_GAIN, _ELBOW_GAIN_RATIO = 0.1, 5
"""A cluster is significant if it explains this much variance, or this multiple of the next's."""
_MIN_GRADIENT_CONTRAST = 1.1
"""The ratio of the gradient on a boundary to that inside its phases; about 1 in a crossover."""
_MIN_DISSIMILARITY = 0.6
"""The relative distance of mean correlations above which two clusters have different orders."""
_MIN_CORRELATION_NORM = 0.5
"""The least norm in that ratio. Near a vacuum all correlations vanish, and their ratio is large."""


def sample_rows(points: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return a random sample of at most `size` rows."""
    if len(points) <= size:
        return points
    return np.random.default_rng(seed).choice(points, size, replace=False)


def count_distinct_rows(points: np.ndarray, limit: int) -> int:
    """Count the rows that differ by more than `FEATURE_TOLERANCE`, up to `limit`."""
    for count in range(limit):
        if not len(points):
            return count
        points = points[abs(points - points[0]).max(axis=1) > FEATURE_TOLERANCE]
    return limit


def count_phases(
    grid: xarray.DataArray, points: np.ndarray, correlations: np.ndarray | None, seed: int
) -> tuple[int, xarray.DataArray]:
    """Return the number of phases, and the elbow curve: the relative inertia of k clusters.

    The elbow is an upper bound, since k-means also splits a smooth crossover. The count is lowered
    until every boundary lies on a maximum of the features' gradient. If finite-size rounding hides
    all such maxima, the largest count whose mean `correlations` are dissimilar is used.
    """
    sample = sample_rows(points, 5000, seed)
    counts = np.arange(1, count_distinct_rows(sample, MAX_PHASES + 1) + 1)
    fits = [KMeans(k, n_init=5, random_state=seed).fit(sample) for k in counts]
    inertia = np.array([fit.inertia_ for fit in fits]) / (fits[0].inertia_ or 1)

    gains = np.r_[1, -np.diff(inertia), inertia[-1] / 2]
    is_elbow = (gains[:-1] > _ELBOW_GAIN) | (gains[:-1] > _ELBOW_GAIN_RATIO * gains[1:].clip(0.005))
    max_count = min(int(counts[is_elbow].max()), MAX_PHASES)
    labels = {k: fits[k - 1].predict(points) for k in range(2, max_count + 1)}
    order = np.ix_(*(np.unique(grid[dim].values, return_index=True)[1] for dim in grid.dims))
    gradients = _compute_gradient_norms(grid, points.reshape(*grid.shape, -1)[order])
    accepted = list(labels)
    if gradients is not None:
        grids = {k: labels[k].reshape(grid.shape)[order] for k in labels}
        accepted = [k for k in labels if _has_sharp_boundaries(grids[k], gradients)]
    if not accepted and correlations is not None:
        accepted = [k for k in labels if _are_dissimilar(labels[k], correlations)]
    count = max(accepted, default=1)
    return count, xarray.DataArray(inertia, {"n_phases": counts}, name="inertia")


def _compute_gradient_norms(grid: xarray.DataArray, points: np.ndarray) -> np.ndarray | None:
    """Return the features' gradient norm on the sorted grid, or None if that is too coarse."""
    if max(points.shape[:-1]) < 5:
        return None
    squares = np.zeros(points.shape[:-1])
    for axis, dim in enumerate(grid.dims):
        if len(values := np.unique(grid[dim].values)) > 1:
            squares += (np.gradient(points, values / np.ptp(values), axis=axis) ** 2).sum(axis=-1)
    return np.sqrt(squares)


def _has_sharp_boundaries(labels: np.ndarray, gradients: np.ndarray) -> bool:
    """Test whether the gradient on each major boundary exceeds that inside both its phases."""
    label_count, pair_codes, maxima = labels.max() + 1, [], []
    for axis in range(labels.ndim):
        window = min(2, labels.shape[axis])
        side_labels, side_norms = (
            sliding_window_view(a, window, axis) for a in (labels, gradients)
        )
        is_boundary = side_labels[..., 0] != side_labels[..., -1]
        pair_codes.append(
            side_labels[is_boundary].min(axis=1) * label_count
            + side_labels[is_boundary].max(axis=1)
        )
        maxima.append(side_norms[is_boundary].max(axis=1))
    edge_codes, edge_norms = np.concatenate(pair_codes), np.concatenate(maxima)
    for code, edge_count in zip(*np.unique(edge_codes, return_counts=True), strict=True):
        interior_gradient = max(
            np.quantile(gradients[labels == k], 0.4) for k in divmod(code, label_count)
        )
        is_flat = (
            np.median(edge_norms[edge_codes == code]) <= _MIN_GRADIENT_CONTRAST * interior_gradient
        )
        if is_flat and edge_count >= 0.1 * len(edge_codes):
            return False
    return True


def _are_dissimilar(labels: np.ndarray, rows: np.ndarray) -> bool:
    """Test whether the means of every two clusters differ by most of their norm."""
    means = [rows[labels == label].mean(axis=0) for label in np.unique(labels)]
    mean_pairs = combinations(means, 2)
    return all(
        norm(a - b) > _MIN_DISSIMILARITY * max(norm(a), norm(b), _MIN_CORRELATION_NORM)
        for a, b in mean_pairs
    )
