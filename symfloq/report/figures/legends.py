"""The position of a legend at which it covers no data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.path import Path
from matplotlib.transforms import Bbox, Transform

_LOCATIONS: dict[Any, tuple[float, float]] = {
    "upper right": (1, 1),
    "upper left": (0, 1),
    "upper center": (0.5, 1),
    "lower left": (0, 0),
    "lower right": (1, 0),
    "center right": (1, 0.5),
    "center left": (0, 0.5),
    "lower center": (0.5, 0),
}
_PADDING_INCHES = 0.14
"""The room for the legend's distance from the frame, and for markers."""
_LAYOUT_TOLERANCE = 1.1
"""The factor by which the layout engine may still shrink the axes."""
_MAX_HEIGHT_FRACTION = 0.5
"""A legend that needs more of the axes' height than this is moved outside."""


def position_legend(axes: Axes) -> None:
    """Move the legend of `axes` to a free location, extending the y range if there is none.

    A legend that is too large for that, or that would cover a mesh, is moved to the right of the
    axes. One that is anchored outside stays.
    """
    legend = axes.get_legend()
    if legend is None or not np.allclose(legend.get_bbox_to_anchor().bounds, axes.bbox.bounds):
        return
    legend.set_loc("upper right")  # Measuring at "best" would search all the data.
    pixels = np.array(legend.get_window_extent().size) + _PADDING_INCHES * axes.figure.dpi
    width, height = _LAYOUT_TOLERANCE * pixels / axes.bbox.size
    has_mesh = axes.images or any(isinstance(part, QuadMesh) for part in axes.collections)
    if not has_mesh and width < _LAYOUT_TOLERANCE and height < 1:
        axes.get_xlim()  # Applies pending autoscaling.
        paths = list(_iterate_paths(axes))
        for fraction in np.arange(1, 1 - _MAX_HEIGHT_FRACTION - 1e-9, -0.05):
            for name, (x, y) in _LOCATIONS.items():
                left, bottom = x * (1 - width), y * (1 - height)
                box = Bbox.from_bounds(left, bottom / fraction, width, height / fraction)
                if not any(_intersects_path(box, *path) for path in paths):
                    legend.set_loc(name)
                    if fraction < 1:
                        to_data = (axes.transScale + axes.transLimits).inverted()
                        top = to_data.transform((0.5, 1 / fraction))[1]
                        axes.set_ylim(top=top, auto=None)
                    return
    legend.set_loc("center left")
    legend.set_bbox_to_anchor((1.01, 0.5))


def _intersects_path(box: Bbox, path: Path, kind: str) -> bool:
    if kind == "markers":
        return bool(box.count_contains(path.vertices))
    return path.intersects_bbox(box, filled=kind == "area")


def _iterate_paths(axes: Axes) -> Iterator[tuple[Path, str]]:
    """Yield the data in axes coordinates, as "markers", a "line" or an "area"."""

    def convert_path(path: Path, transform: Transform) -> Path:
        return (transform + axes.transAxes.inverted()).transform_path(path)

    for line in axes.lines:
        if line.get_transform() is not axes.get_xaxis_transform("grid"):  # not a vertical guide
            is_curve = line.get_linestyle() != "None" and np.size(line.get_xdata()) > 1
            path = convert_path(line.get_path(), line.get_transform())
            yield path, "line" if is_curve else "markers"
    for patch in axes.patches:
        if patch.get_data_transform() is axes.transData:  # not a span
            yield convert_path(patch.get_path(), patch.get_transform()), "area"
    for collection in axes.collections:
        if isinstance(collection, PathCollection):
            offsets = Path(np.asarray(collection.get_offsets()))
            yield convert_path(offsets, collection.get_offset_transform()), "markers"
        else:
            kind = "area" if len(collection.get_facecolor()) else "line"
            for path in collection.get_paths():
                yield convert_path(path, collection.get_transform()), kind
