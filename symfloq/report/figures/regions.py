"""Smooth regions of a phase diagram over two parameters, which leave no gaps between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from scipy.ndimage import distance_transform_edt, gaussian_filter, zoom
from scipy.spatial import KDTree
from xarray import DataArray

from symfloq.phases.boundaries import Boundary
from symfloq.report.figures.labels import format_name

BOUNDARY_STYLES: dict[str, dict[str, Any]] = {
    "continuous": {"color": "black", "linewidth": 1.4},
    "first_order": {"color": "black", "linewidth": 3},
    "crossover": {"color": "0.45", "linewidth": 1.2, "linestyle": ":"},
    "undecided": {"color": "0.3", "linewidth": 1.2, "linestyle": "--"},
}
_RESOLUTION = 300
"""The number of points along each axis to which a coarser grid is interpolated."""
_SMOOTHING_STEPS = 4
_MIN_MARGIN = 0.05
"""In grid steps. Smoothing keeps each grid point this far inside its region."""


def draw_regions(
    axes: Axes, labels: DataArray, boundaries: Sequence[Boundary], colors: Sequence[Any]
) -> None:
    """Fill the region of each label k with `colors[k]`, and draw each boundary by its kind."""
    coordinates = [labels[dim].values for dim in labels.dims]
    indices = [np.arange(len(values)) for values in coordinates]
    curves = [
        np.transpose(
            [
                np.interp(b[d], c, i)
                for d, c, i in zip(labels.dims, coordinates, indices, strict=True)
            ]
        )
        for b in boundaries
    ]

    def convert_to_values(points: np.ndarray | list[np.ndarray]) -> list[np.ndarray]:
        return list(map(np.interp, points, indices, coordinates, strict=True))

    present = np.unique(labels.values).tolist()
    outlines = {
        k: [(b, c) for b, c in zip(boundaries, curves, strict=True) if b.phases.count(k) == 1]
        for k in present
    }
    fields = np.array(
        [_compute_field(labels.values == k, [c for _, c in outlines[k]]) for k in present]
    )
    fine_indices = [
        np.linspace(0, i[-1], n) for i, n in zip(indices, fields.shape[1:], strict=True)
    ]
    for row, label in enumerate(present):
        margin = (fields[row] - np.delete(fields, row, axis=0).max(axis=0, initial=-1e3)).T
        # The regions overlap slightly, or the background would show at a triple point.
        axes.contourf(*convert_to_values(fine_indices), margin, [-0.1, 1e6], colors=[colors[label]])
        contours = contour_generator(fine_indices[0], fine_indices[1], margin, line_type="Separate")
        for line in contours.lines(0):
            points = np.asarray(line).T
            pixels = np.rint(
                points.T * np.subtract(fields.shape[1:], 1) / np.subtract(labels.shape, 1)
            )
            rivals = np.delete(fields[:, *pixels.astype(int).T], row, axis=0).argmax(axis=0)
            neighbors = np.delete(present, row)[rivals]
            kinds = _find_nearest_kinds(points.T, [(label, k) for k in neighbors], outlines[label])
            for kind in BOUNDARY_STYLES.keys() & set(kinds):
                is_drawn = np.convolve(kinds == kind, [1, 1, 1])[1:-1] > 0
                visible = np.where(is_drawn, points, np.nan)
                axes.plot(*convert_to_values(visible), **BOUNDARY_STYLES[kind])
    for boundary, curve in zip(boundaries, curves, strict=True):
        if boundary.phases[0] == boundary.phases[1]:
            axes.plot(*convert_to_values(curve.T), **BOUNDARY_STYLES[boundary.kind])
        for crossing in boundary.evidence:
            x, y = (crossing.point[str(dim)] for dim in labels.dims)
            error_key = "xerr" if crossing.along == labels.dims[0] else "yerr"
            options: dict[str, Any] = {error_key: crossing.error, "ms": 5, "mfc": "white"}
            axes.errorbar(x, y, fmt="o", color="black", **options)
    axes.set(xlim=coordinates[0][[0, -1]], ylim=coordinates[1][[0, -1]])
    axes.set(xlabel=format_name(labels.dims[0]), ylabel=format_name(labels.dims[1]))


def _find_nearest_kinds(
    points: np.ndarray,
    pairs: Sequence[tuple[int, int]],
    outline: Sequence[tuple[Boundary, np.ndarray]],
) -> np.ndarray:
    """Return the kind of the nearest boundary between each point's pair of labels, or ""."""
    kinds, distances = np.full(len(points), "", object), np.full(len(points), np.inf)
    for boundary, curve in outline:
        new_distances = KDTree(curve).query(points)[0]
        is_nearer = (np.array(pairs) == boundary.phases).all(axis=1) & (new_distances < distances)
        kinds[is_nearer], distances[is_nearer] = boundary.kind, new_distances[is_nearer]
    return kinds


def _compute_field(mask: np.ndarray, curves: Sequence[np.ndarray]) -> np.ndarray:
    """Return on a fine grid the smoothed distance from the edge of `mask`, positive inside it.

    The points of `curves`, in grid indices, locate that edge between the grid points.
    """
    signs = np.where(mask, 1, -1)
    distances = np.where(mask, distance_transform_edt(mask), distance_transform_edt(~mask)) - 0.5
    if curves:
        points = np.moveaxis(np.indices(mask.shape), 0, -1)
        distances = np.minimum(KDTree(np.concatenate(curves)).query(points)[0], distances + 0.5)
    field = signs * distances.clip(_MIN_MARGIN, 4)
    for _ in range(_SMOOTHING_STEPS):
        padded = np.pad(field, 3, "reflect", reflect_type="odd")
        field = signs * (signs * gaussian_filter(padded, 0.6)[3:-3, 3:-3]).clip(_MIN_MARGIN)
    return zoom(field, np.maximum(_RESOLUTION / np.array(mask.shape), 1), order=1)
