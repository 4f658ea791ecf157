"""Finite-size evidence along the lines of a sweep's grid."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
import sympy
import xarray

from symfloq.phases.boundaries import Crossing
from symfloq.phases.cuts import classify_cut
from symfloq.sweeps.bulk import BulkModel

_CANDIDATE_RADIUS = 0.1
"""The fraction of a cut, beside an inconclusive signature and its error, that is undecided."""
_MAX_EDGE_MARGIN = 0.05
"""The fraction of a cut within which a transition may lie at its end, if the error allows that."""
_MAX_RELATIVE_ERROR = 0.15
"""A signature with a larger error, relative to its cut, is inconclusive."""
_END_TOLERANCE = 1e-3
"""A transition within this fraction of the end of a segment passes through that grid point."""
_MIN_EDGE_DISTANCE = 0.25
"""In grid steps. A transition closer to the end of a cut leaves no phase on its other side."""


@dataclass(frozen=True)
class GridLine:
    """The grid points that differ from the indices `start` only along `axis`."""

    axis: int
    start: tuple[int, ...]

    @property
    def key(self) -> tuple[int | slice, ...]:
        """The subscript of the line in an array on the grid."""
        return *self.start[: self.axis], slice(None), *self.start[self.axis + 1 :]

    def locate_points(self, positions: np.ndarray) -> np.ndarray:
        """Return the grid indices at [point, axis] of `positions`, which are indices along it."""
        return np.add(self.start, np.outer(positions, np.arange(len(self.start)) == self.axis))


@dataclass(frozen=True)
class GridCut:
    """The evidence on one line. Positions and errors are in grid steps."""

    line: GridLine
    crossings: tuple[Crossing, ...]
    positions: np.ndarray
    errors: np.ndarray
    is_undecided: np.ndarray
    """For each step of the line, whether a transition is neither found nor excluded there."""
    undecided_pairs: frozenset[frozenset[int]]
    """The pairs of clusters whose boundary is an undecided crossing."""


@dataclass(frozen=True)
class GridModel:
    """An infinite model on a grid with ascending `axes`, and its other parameters' `values`."""

    bulk: BulkModel
    axes: Mapping[str, np.ndarray]
    values: Mapping[str, float]
    max_dimension: int

    @classmethod
    def from_sweep(
        cls, data: xarray.Dataset, grid: xarray.DataArray, max_dimension: int
    ) -> Self | None:
        """Return None if the model cannot be resized, or the grid is not over its parameters."""
        if not max_dimension or (bulk := BulkModel.from_attributes(data.attrs)) is None:
            return None
        coordinates = {str(k): np.unique(c.values) for k, c in grid.coords.items()}
        axes = {
            str(dim): coordinates[str(dim)] for dim in grid.dims if len(coordinates[str(dim)]) > 1
        }
        values = json.loads(data.attrs.get("values", "{}"))
        values |= {name: float(c[0]) for name, c in coordinates.items() if name not in axes}
        parameters = bulk.hamiltonian.parameters
        if not axes or not axes.keys() <= parameters <= axes.keys() | values.keys():
            return None
        if not _has_original_coordinates(data, axes):
            return None
        return cls(bulk, axes, {k: values[k] for k in parameters - axes.keys()}, max_dimension)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values of each parameter."""
        return tuple(map(len, self.axes.values()))

    def list_lines(self) -> list[GridLine]:
        """List the lines that are suitable for a cut.

        A line on which a parameter is nearly 0 usually has, or almost has, a further symmetry, and
        its transitions are then not those of the lines beside it.
        """
        indices = []
        for values in self.axes.values():
            is_generic = abs(values) > 1.5 * abs(np.gradient(values))
            is_generic[[0, -1]] &= len(values) < 8
            generic = np.flatnonzero(is_generic) if is_generic.any() else abs(values).argsort()[-1:]
            count = 2 + int(400 ** (1 / len(self.axes)))
            indices.append(
                generic[np.unique(np.linspace(0, len(generic) - 1, count).round().astype(int))]
            )
        lines = []
        for axis in range(len(indices)):
            starts = np.meshgrid(*indices[:axis], [0], *indices[axis + 1 :], indexing="ij")
            rows = np.reshape(starts, (len(indices), prod(starts[0].shape))).T
            lines += [GridLine(axis, tuple(row)) for row in rows.tolist()]
        return lines

    def classify_segment(self, start: np.ndarray, stop: np.ndarray) -> list[Crossing] | None:
        """Return the transitions strictly between two grid indices, or None if undecided."""
        hamiltonian, along = self.bulk.hamiltonian, "s"
        while along in hamiltonian.metadata.symbols:
            along += "_"
        path = {
            name: axis[i] + (axis[j] - axis[i]) * sympy.Symbol(along)
            for (name, axis), i, j in zip(self.axes.items(), start, stop, strict=True)
        }
        operator = hamiltonian.subs(path)
        if along not in operator.parameters:
            return []
        values = {k: value for k, value in self.values.items() if k in operator.parameters}
        result = classify_cut(
            operator,
            along,
            (0, 1),
            values,
            max_dimension=max(self.max_dimension // 4, 1),  # Only the verdict is needed.
            sector=self.bulk.sector or None,
        )
        if (
            result.kind == "undecided"
            or result.candidates
            or any(t.error > 0.5 for t in result.transitions)
        ):
            return None
        ends = {k: a[[i, j]] for (k, a), i, j in zip(self.axes.items(), start, stop, strict=True)}
        longest = list(ends)[(abs(stop - start) / self.shape).argmax()]
        return [
            Crossing(
                {name: float(np.interp(t.value, [0, 1], pair)) for name, pair in ends.items()},
                longest,
                float(t.error * np.ptp(ends[longest])),
                t.kind,
            )
            for t in result.transitions
            if min(t.value, 1 - t.value) > _END_TOLERANCE
        ]

    def locate_point(self, point: Mapping[str, Any]) -> np.ndarray:
        """Return the fractional grid indices, on the last axis, of parameter values."""
        indices = [np.interp(point[k], a, np.arange(len(a))) for k, a in self.axes.items()]
        return np.stack(indices, axis=-1)

    def classify_line(
        self, line: GridLine, clusters: np.ndarray, previous: Sequence[GridCut] = ()
    ) -> GridCut:
        """Find the transitions on `line`. Where undecided, `clusters` on the grid propose them.

        A boundary of clusters that a `previous` cut left undecided is not excluded by this one.
        """
        point = {k: float(a[i]) for (k, a), i in zip(self.axes.items(), line.start, strict=True)}
        along, values = list(self.axes.items())[line.axis]
        result = classify_cut(
            self.bulk.hamiltonian,
            along,
            (float(values[0]), float(values[-1])),
            {name: value for name, value in {**self.values, **point}.items() if name != along},
            max_dimension=self.max_dimension,
            sector=self.bulk.sector or None,
        )
        indices, midpoints = np.arange(len(values)), (values[1:] + values[:-1]) / 2
        is_undecided = np.full(len(midpoints), result.kind == "undecided")
        transitions = [
            t for t in result.transitions if t.error < _MAX_RELATIVE_ERROR * np.ptp(values)
        ]
        for candidate in [
            *result.candidates,
            *(t for t in result.transitions if t not in transitions),
        ]:
            radius = candidate.error + _CANDIDATE_RADIUS * np.ptp(values)
            is_undecided |= abs(midpoints - candidate.value) < radius
        proposals = np.flatnonzero(np.diff(clusters[line.key])).tolist()
        first, last = np.interp(
            [_MIN_EDGE_DISTANCE, indices[-1] - _MIN_EDGE_DISTANCE], indices, values
        )
        entries = []
        for transition in transitions:
            value, error = transition.value, transition.error
            margin = min(error, _MAX_EDGE_MARGIN * np.ptp(values))
            if not max(first, values[0] + margin) < value < min(last, values[-1] - margin):
                is_undecided[0 if value < values.mean() else -1] = True
                continue
            if proposals:  # The nearest proposal is this transition, displaced by the size.
                proposals.pop(int(abs(midpoints[proposals] - value).argmin()))
            entries.append((value, error, transition.kind))
        pairs = {k: frozenset(clusters[line.key][k : k + 2].tolist()) for k in proposals}
        for k, pair in pairs.items():
            if any(pair in cut.undecided_pairs for cut in previous):
                is_undecided |= abs(midpoints - midpoints[k]) < _CANDIDATE_RADIUS * np.ptp(values)
        undecided_pairs = frozenset(pair for k, pair in pairs.items() if is_undecided[k])
        entries += [(midpoints[k], 0.0, "undecided") for k in proposals if is_undecided[k]]
        entries.sort()
        centres, errors = np.reshape([entry[:2] for entry in entries], (-1, 2)).T
        lower, positions, upper = (
            np.interp(centres + s * errors, values, indices) for s in (-1, 0, 1)
        )
        crossings = tuple(
            Crossing(point | {along: float(value)}, along, float(error), kind)
            for value, error, kind in entries
        )
        return GridCut(
            line, crossings, positions, (upper - lower) / 2, is_undecided, undecided_pairs
        )


def _has_original_coordinates(data: xarray.Dataset, axes: Mapping[str, np.ndarray]) -> bool:
    """Test that each axis is a selection or an extension of the swept one, and no rescaling."""
    for name, swept in json.loads(data.attrs.get("grid", "{}")).items():
        if name in axes and not (
            np.isin(axes[name], swept).all() or np.isin(swept, axes[name]).all()
        ):
            return False
    return True
