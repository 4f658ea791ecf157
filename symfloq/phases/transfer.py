"""Supervised phase diagrams: a classifier is trained on one sweep, and labels another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.neural_network import MLPClassifier

from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError
from symfloq.phases.boundaries import find_boundaries
from symfloq.phases.clustering import clone_with_seed, validate_seed
from symfloq.phases.diagram import PhaseDiagram, describe_phases, get_sweep_fields
from symfloq.sweeps.features import FORMAT, build_feature_matrix, list_default_features
from symfloq.sweeps.user_data import convert_to_dataset


def _create_xgboost() -> Any:
    try:
        from xgboost import XGBClassifier
    except ImportError:
        raise InputError('classifier="xgboost" needs XGBoost: pip install xgboost') from None
    return XGBClassifier(max_depth=5, n_estimators=100)


CLASSIFIERS = {
    "knn": lambda: KNeighborsClassifier(n_neighbors=7),
    "random_forest": lambda: RandomForestClassifier(max_depth=5, n_estimators=100),
    "mlp": lambda: MLPClassifier((100, 100), activation="relu", solver="adam", max_iter=2000),
    "xgboost": _create_xgboost,
}
"""The settings of Canabarro et al. (arXiv:1904.01486)."""


def transfer_phases(
    known: Any,
    labels: Any,
    data: Any,
    classifier: Any = "random_forest",
    *,
    features: str | Sequence[str] | None = None,
    grid: Any = None,
    snapshots: bool = False,
    seed: int = 0,
) -> PhaseDiagram:
    """Train a classifier on one labelled sweep, and predict the phases of another.

    Args:
        known: The training sweep, or your own data as for `phase_diagram`. The leading axes of
            an array are those of `labels`.
        labels: The phase of each training point, on the grid of `known`, such as `known.g > 1`.
        data: The sweep or the data to label, with the same features.
        classifier: "knn", "random_forest", "mlp", "xgboost" or a scikit-learn classifier.
        features: The variables to classify on, with the default of `phase_diagram`. For a named
            classifier they are made dimensionless.
        grid: The parameters of `data`, as for `phase_diagram`.
        snapshots: Whether `known` and `data` hold measurement outcomes at [*grid, shot, *site].
        seed: The random seed of the classifier.

    Returns:
        A diagram with `probabilities` at [*grid, label], whose crossings are the boundaries. That
        dimension is `label_` if a parameter is named `label`. A point is `unfamiliar` if its
        distance to every training point exceeds their RMS distance from their mean.

    Raises:
        InputError: If the sweeps or `labels` do not match, or the classifier cannot be fitted.
    """
    validate_seed(seed)
    known = convert_to_dataset(known, _get_training_grid(known, labels, grid), snapshots)
    data = convert_to_dataset(data, grid, snapshots)
    # The settings of the user's own classifier are in the units of the features.
    reference = known if isinstance(classifier, str) else None
    features = list_default_features(known) if features is None else features
    training_grid, training_matrix = build_feature_matrix(known, features, reference)
    grid, matrix = build_feature_matrix(data, features, reference)
    if training_matrix.shape[1] != matrix.shape[1] or known.attrs.get("shape") != data.attrs.get(
        "shape"
    ):
        raise InputError("the two sweeps have different features. Make both on the same lattice.")
    names, targets = np.unique(_validate_labels(labels, training_grid), return_inverse=True)
    if len(names) < 2:
        raise InputError(f"every training point has the label {names[0]}; it takes two phases.")
    if isinstance(classifier, str) and classifier in CLASSIFIERS:
        method, classifier = classifier, CLASSIFIERS[classifier]()
    elif hasattr(classifier, "fit") and hasattr(classifier, "predict"):
        method = type(classifier).__name__
    else:
        raise InputError(
            f"classifier is one of {', '.join(CLASSIFIERS)}, or a scikit-learn classifier; "
            f"got {classifier!r}."
        )
    try:
        fitted = clone_with_seed(classifier, seed).fit(training_matrix, targets)
        scores = _predict_scores(fitted, matrix, len(names)).reshape(*grid.shape, -1)
    except ValueError as error:
        raise InputError(
            f"{method} cannot learn from these {len(training_matrix)} points: {error}"
        ) from error

    predicted = grid.copy(data=scores.argmax(axis=-1)).rename("labels")
    probabilities = None
    if hasattr(fitted, "predict_proba"):
        dim = "label"
        while dim in grid.coords:  # a parameter keeps its name
            dim += "_"
        coordinates = {**grid.coords, dim: np.arange(len(names))}
        probabilities = xarray.DataArray(scores, coordinates, (*grid.dims, dim), "probabilities")
    distances = NearestNeighbors(n_neighbors=1).fit(training_matrix).kneighbors(matrix)[0]
    is_outlier = distances.reshape(grid.shape) > np.sqrt(training_matrix.var(axis=0).sum())
    return PhaseDiagram(
        predicted,
        describe_phases(data, predicted, matrix, list(map(str, names))),
        find_boundaries(predicted, scores),
        method,
        probabilities=probabilities,
        unfamiliar=grid.copy(data=is_outlier).rename("unfamiliar"),
        has_phases=True,
        **get_sweep_fields(data),
    )


def _get_training_grid(known: Any, labels: Any, grid: Any) -> Any:
    """Return the `grid` argument for `known`: the axes of `labels`, or the names in `grid`."""
    require_no_gradient("labels", labels)
    if not isinstance(known, xarray.Dataset | xarray.DataArray):
        return {f"point_{k}": np.arange(length) for k, length in enumerate(np.shape(labels))}
    if grid is None or known.attrs.get("format") == FORMAT:
        return None
    names = [grid] if isinstance(grid, str) else map(str, grid)
    names = [*getattr(labels, "dims", ()), *names]
    return [dim for dim in known.sizes if dim in names] or None


def _validate_labels(labels: Any, grid: xarray.DataArray) -> np.ndarray:
    if isinstance(labels, xarray.DataArray):
        try:
            labels = xarray.align(labels, grid, join="exact")[0].broadcast_like(grid)
            labels = labels.transpose(*grid.dims)
        except ValueError:
            raise InputError("the labels are not on the grid of the training sweep.") from None
    values = np.asarray(labels)
    if values.shape not in (grid.shape, np.squeeze(grid.values).shape, (grid.size,)):
        raise InputError(f"the labels have the shape {values.shape}, and the grid {grid.shape}.")
    if xarray.DataArray(values).isnull().any():
        raise InputError("some labels are missing. Train only on the points whose phase is known.")
    return values.ravel()


def _predict_scores(fitted: Any, matrix: np.ndarray, n_phases: int) -> np.ndarray:
    """Return class probabilities, else decision values, else one-hot predictions."""
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(matrix), float)
    if hasattr(fitted, "decision_function") and n_phases == 2:
        return np.outer(fitted.decision_function(matrix), [-1, 1])
    return np.eye(n_phases)[fitted.predict(matrix)]
