"""The boundaries between labelled regions of a grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import xarray
from contourpy import contour_generator

from symfloq.phases.formatting import format_point

GridEdges = tuple[np.ndarray, np.ndarray]
"""Grid indices at [edge, dimension], on the side of the lower label and of the higher label."""


@dataclass(frozen=True)
class Crossing:
    """A transition of this `kind` at `point`, with the `error` of the parameter `along`."""

    point: Mapping[str, float]
    along: str
    error: float
    kind: str


@dataclass(frozen=True, eq=False)
class Boundary:
    """Points between two phases, by parameter: `boundary["g"]` is an array.

    Over two parameters they follow one curve in order; over one, there is a single point.
    """

    phases: tuple[int, int]
    points: Mapping[str, np.ndarray]
    kind: str = "undecided"
    """One of "continuous", "first_order", "crossover" and "undecided"."""
    evidence: tuple[Crossing, ...] = ()
    """The transitions that were located on several sizes. Between them it is interpolated."""

    def __getitem__(self, parameter: object) -> np.ndarray:
        return self.points[str(parameter)]

    def __repr__(self) -> str:
        return f"Boundary({self})"

    def __str__(self) -> str:
        return self.format_summary({name: np.ptp(values) for name, values in self.points.items()})

    def format_summary(self, spans: Mapping[str, float]) -> str:
        """Format the phases and the end points, with digits that resolve each parameter's span."""
        endpoints = ({name: values[k] for name, values in self.points.items()} for k in (0, -1))
        first, last = (format_point(point, spans, 4) for point in endpoints)
        location = f"at {first}" if first == last else f"from {first} to {last}"
        text = f"{self.phases[0]} | {self.phases[1]} {location}"
        if first == last and len(self.evidence) == 1:
            text += f" ± {self.evidence[0].error:.2g}"
        return text if self.kind == "undecided" else f"{text}, {self.kind.replace('_', ' ')}"


def find_boundaries(labels: xarray.DataArray, scores: np.ndarray | None) -> tuple[Boundary, ...]:
    """Locate the changes of `labels`. Negative labels, which denote noise, have no boundary.

    Between two neighbours the boundary lies where the two labels' scores cross, by linear
    interpolation; halfway if there are no scores. `scores` has one more axis, for the label.
    """
    names = list(map(str, labels.dims))
    order = np.ix_(*(np.argsort(labels[name].values, kind="stable") for name in names))
    axes = [np.sort(labels[name].values) for name in names]
    grid, scores = labels.values[order], None if scores is None else scores[order]
    boundaries = []
    find_edges = _trace_contours if np.squeeze(grid).ndim == 2 else _collect_edges
    for lower_side, upper_side in find_edges(grid):
        lower, upper = tuple(lower_side.T), tuple(upper_side.T)
        a, b = int(grid[lower][0]), int(grid[upper][0])
        fraction = np.full(len(lower_side), 0.5)
        if scores is not None:
            lower_margin, upper_margin = (
                scores[..., a][k] - scores[..., b][k] for k in (lower, upper)
            )
            np.divide(
                lower_margin,
                lower_margin - upper_margin,
                out=fraction,
                where=lower_margin > upper_margin,
            )
        points = {
            name: axis[start] + fraction.clip(0, 1) * (axis[end] - axis[start])
            for name, axis, start, end in zip(names, axes, lower, upper, strict=True)
        }
        boundaries.append(Boundary((a, b), points))
    return tuple(sorted(boundaries, key=lambda b: (b.phases, -len(b[names[0]]))))


def _trace_contours(grid: np.ndarray) -> Iterator[GridEdges]:
    """Yield the edges that each boundary crosses, in order, on a two-dimensional grid."""
    plane, is_varied = np.squeeze(grid), np.array(grid.shape) > 1
    for label in np.unique(plane[plane >= 0]):
        indicator = (plane == label).astype(float)
        contours = contour_generator(z=indicator.T, line_type="Separate").lines(0.5)
        for line in map(np.asarray, contours):
            endpoints = np.zeros((2, len(line), grid.ndim), int)
            endpoints[:, :, is_varied] = np.floor(line + 0.25), np.ceil(line - 0.25)
            is_reversed = grid[tuple(endpoints[0].T)] != label
            endpoints[:, is_reversed] = endpoints[::-1, is_reversed]
            neighbor_labels = grid[tuple(endpoints[1].T)]
            for neighbor_label, run in groupby(range(len(line)), neighbor_labels.__getitem__):
                if neighbor_label > label:
                    edge_indices = list(run)
                    if tuple(line[edge_indices[0]]) > tuple(line[edge_indices[-1]]):
                        edge_indices.reverse()
                    yield endpoints[0, edge_indices], endpoints[1, edge_indices]


def _collect_edges(grid: np.ndarray) -> Iterator[GridEdges]:
    """Yield the unordered edges between each pair of labels; in one dimension, one at a time."""
    pairs = []
    for axis, step in enumerate(np.eye(grid.ndim, dtype=int)):
        starts = np.argwhere(np.diff(grid, axis=axis))
        pairs += [(starts, starts + step), (starts + step, starts)]
    lower_side, upper_side = map(np.concatenate, zip(*pairs, strict=True))
    label_pairs = np.c_[grid[tuple(lower_side.T)], grid[tuple(upper_side.T)]]
    for a, b in np.unique(
        label_pairs[(label_pairs[:, 0] >= 0) & (label_pairs[:, 0] < label_pairs[:, 1])], axis=0
    ):
        rows = np.flatnonzero((label_pairs == (a, b)).all(axis=1))
        for group in rows[:, None] if np.squeeze(grid).ndim == 1 else [rows]:
            yield lower_side[group], upper_side[group]
