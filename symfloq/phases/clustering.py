"""Unsupervised phase diagrams: clusters of similar states, tested on several system sizes."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.cluster import DBSCAN, KMeans
from sklearn.neighbors import NearestNeighbors

from symfloq.arguments import validate_integer
from symfloq.errors import InputError
from symfloq.phases.boundaries import find_boundaries
from symfloq.phases.cluster_count import (
    FEATURE_TOLERANCE,
    count_distinct_rows,
    count_phases,
    sample_rows,
)
from symfloq.phases.diagram import PhaseDiagram, describe_phases, get_sweep_fields
from symfloq.phases.grid_cuts import GridModel
from symfloq.phases.verification import verify_clusters
from symfloq.sweeps.features import (
    build_feature_matrix,
    compute_principal_axes,
    list_default_features,
)
from symfloq.sweeps.user_data import convert_to_dataset

_MIN_SAMPLES = 5
"""The number of points within the radius of a DBSCAN core point; scikit-learn's default."""
_MIN_CLUSTER_FRACTION = 0.02
"""With an automatic radius, smaller clusters are fragments of a boundary, and count as noise."""


def phase_diagram(
    data: Any,
    n_phases: int | None = None,
    method: Any = "kmeans",
    *,
    features: str | Sequence[str] | None = None,
    grid: Any = None,
    snapshots: bool = False,
    max_dimension: int = 2**14,
    eps: float | None = None,
    seed: int = 0,
) -> PhaseDiagram:
    """Find the phases of a sweep, or the clusters of any data on a grid.

    Clusters propose boundaries. With the default `n_phases` and `method`, and a translation-
    invariant model, finite-size scaling along some lines of the grid then decides them.

    Args:
        data: The dataset that `sweep` returns, or a slice of it; or your own dataset, DataArray
            or array at [*grid, *feature].
        n_phases: The number of k-means clusters, which are then not tested.
        method: "kmeans", "dbscan" or a scikit-learn clusterer.
        features: The variables of `data` to cluster on; by default the correlations, the
            densities and the moments that change sign. They are made dimensionless, unless `eps`
            or a clusterer is given.
        grid: For an array, the values of the parameter of each leading axis, by name. For
            labelled data, the names of the dimensions that are parameters.
        snapshots: Whether `data` holds measurement outcomes at [*grid, shot, *site].
        max_dimension: The number of states of the largest ring of the tests; 0 skips them.
        eps: The radius of DBSCAN; by default it follows from the distances between neighbours.
        seed: The random seed of the clusterer.

    Returns:
        A diagram whose phases are numbered in the order of their first appearance on the grid.

    Raises:
        InputError: If an argument is invalid, a feature is missing or not finite, or `data` has
            fewer than `n_phases` distinct states.
    """
    # eps and the settings of the user's own clusterer are in the units of the features.
    is_automatic = isinstance(method, str) and eps is None
    max_dimension = validate_integer("max_dimension", max_dimension, 0)
    data = convert_to_dataset(data, grid, snapshots)
    default_features = list_default_features(data)
    features = default_features if features is None else features
    grid, matrix = build_feature_matrix(data, features, data if is_automatic else None)
    name = validate_method(grid.size, n_phases, method)
    validate_seed(seed)
    if eps is not None and (name != "dbscan" or not isinstance(eps, Real) or not 0 < eps < np.inf):
        raise InputError(f'eps is the positive radius of method="dbscan"; got {eps!r} for {name}.')
    points = matrix - matrix.mean(axis=0)
    points = points @ compute_principal_axes(points)

    scores = elbow = None
    if name == "kmeans":
        if n_phases is None:
            correlations = matrix if np.ravel(features).tolist() == default_features else None
            n_phases, elbow = count_phases(grid, points, correlations, seed)
        scores = _compute_kmeans_scores(points, n_phases, seed)
        assignment = scores.argmax(axis=1)
    elif name == "dbscan":
        assignment = _run_dbscan(points, eps)
    else:
        assignment = np.asarray(clone_with_seed(method, seed).fit_predict(matrix))

    cluster_ids, first_indices = np.unique(assignment[assignment >= 0], return_index=True)
    order = cluster_ids[np.argsort(first_indices)]
    label_by_id = np.full(assignment.max() + 2, -1)
    label_by_id[order] = np.arange(len(order))
    labels = grid.copy(data=label_by_id[assignment].reshape(grid.shape)).rename("labels")
    scores = None if scores is None else scores[:, order].reshape(*grid.shape, -1)
    verified = None
    model = None if elbow is None else GridModel.from_sweep(data, grid, max_dimension)
    if model and scores is not None:
        verified = verify_clusters(model, grid, points, scores)
    if verified is None:
        boundaries = find_boundaries(labels, scores)
    else:
        labels, boundaries = labels.copy(data=verified[0].reshape(grid.shape)), verified[1]
    phases = describe_phases(data, labels, points, list(map(str, range(int(labels.max()) + 1))))
    fields: dict[str, Any] = get_sweep_fields(data) | {"has_phases": verified is not None}
    return PhaseDiagram(labels, phases, boundaries, name, elbow, **fields)


def validate_method(point_count: int, n_phases: Any, method: Any) -> str:
    """Validate `method` and `n_phases` for a grid's size, and return the method's name."""
    name = method if isinstance(method, str) else type(method).__name__
    if name not in ("kmeans", "dbscan") and not hasattr(method, "fit_predict"):
        raise InputError(
            f'method is "kmeans", "dbscan" or a scikit-learn clusterer; got {method!r}.'
        )
    if n_phases is None:
        return name
    if name != "kmeans":
        raise InputError(f"the number of phases is for k-means; {name} sets it by itself.")
    if validate_integer("n_phases", n_phases, 1) > point_count:
        raise InputError(f"{n_phases} phases are more than the {point_count} points of the grid.")
    return name


def validate_seed(seed: Any) -> None:
    """Raise `InputError` unless scikit-learn accepts `seed`."""
    validate_integer("seed", seed, 0, 2**32 - 1)


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """Clone `estimator`, and set each `random_state` that is None to `seed`."""
    estimator = clone(estimator)
    settings = estimator.get_params()
    unseeded_keys = [
        k for k, value in settings.items() if k.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded_keys, seed))


def _compute_kmeans_scores(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return minus the squared distance of each point from each centre."""
    if (distinct_count := count_distinct_rows(points, count)) < count:
        raise InputError(
            f"{count} phases are more than the {distinct_count} different ground states."
        )
    sample = sample_rows(points, 20_000, seed)
    sample = sample if count_distinct_rows(sample, count) == count else points
    return -(KMeans(count, n_init=10, tol=0, random_state=seed).fit(sample).transform(points) ** 2)


def _run_dbscan(points: np.ndarray, eps: float | None) -> np.ndarray:
    """Return DBSCAN's labels. The default radius makes three quarters of the points core points."""
    # Equal states, as on a plateau, would each list all the others as neighbours.
    rounded = FEATURE_TOLERANCE * np.round(points / FEATURE_TOLERANCE)
    unique, inverse, counts = np.unique(rounded, axis=0, return_inverse=True, return_counts=True)
    radius = eps
    if radius is None:
        neighbors = NearestNeighbors(n_neighbors=min(_MIN_SAMPLES, len(points))).fit(points)
        distances = neighbors.kneighbors(sample_rows(points, 2000, 0))[0][:, -1]
        radius = max(np.quantile(distances, 0.75), 10 * FEATURE_TOLERANCE)
    assignment = DBSCAN(radius, min_samples=_MIN_SAMPLES).fit_predict(unique, None, counts)[inverse]
    is_large = np.bincount(assignment + 1)[assignment + 1] >= _MIN_CLUSTER_FRACTION * len(points)
    return assignment if eps is not None else np.where(is_large, assignment, -1)
