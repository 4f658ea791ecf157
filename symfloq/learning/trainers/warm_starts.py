"""Warm starts: the frame at a parameter point, interpolated from finished frames nearby."""

import math
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import torch

from symfloq.learning.discretization.grids import Array, TimeGrid
from symfloq.learning.discretization.samples import KickCoordinates, KickSamples
from symfloq.learning.tensors import apply_along_time
from symfloq.learning.unitaries import compute_kicks, project_to_unitary

_MIN_BATCH_SIZE = 3  # the two ends and the middle of a line
_MAX_DEGREE = 9  # a higher degree amplifies the errors of the frames
_MAX_NEIGHBORS = 36  # bounds the cost of an interpolation in several parameters
_MAX_SMOOTH_KICK = 0.5  # up to this RMS eigenvalue, K is as smooth as U
_MAX_BRANCH_DISTANCE = 1.0  # the mean of |U - V|² is 2 for each level on another branch


class FrameInterpolator:
    """The finished frames of a family, whose parameter values are the rows of `points`."""

    def __init__(self, points: Array) -> None:
        extent = np.ptp(points, axis=0)
        self._points = points[:, extent > 0] / extent[extent > 0]
        self._is_finished = np.zeros(len(points), dtype=bool)
        self._frames: dict[int, KickCoordinates] = {}
        self._resampled: dict[tuple[int, tuple[int, ...]], KickSamples] = {}

    def plan_batches(self) -> list[list[int]]:
        """Order the points by farthest-point sampling, so most lie between earlier batches."""
        order, distances = [0], np.full(len(self._points), np.inf)
        while len(order) < len(self._points):
            offsets = self._points - self._points[order[-1]]
            distances = np.minimum(distances, np.linalg.norm(offsets, axis=1))
            distances[order[-1]] = -1
            order.append(int(distances.argmax()))
        batches, start = [], 0
        while start < len(order):
            batches.append(order[start : start + max(_MIN_BATCH_SIZE, start // 2)])
            start += len(batches[-1])
        return batches

    def add_frame(self, index: int, frame: KickCoordinates) -> None:
        self._is_finished[index], self._frames[index] = True, frame

    def predict_starts(self, index: int) -> list[KickSamples]:
        """Return a polynomial interpolant of the nearest frames, and then the nearest frame.

        The latter is the fallback next to a resonance, across which K changes its branch.
        """
        finished = np.flatnonzero(self._is_finished)
        if not len(finished):
            return []
        offsets = self._points[finished] - self._points[index]
        distances = np.linalg.norm(offsets, axis=1)
        closest = np.argsort(distances, kind="stable")[: len(_list_exponents(offsets.shape[1]))]
        nearest = self._frames[finished[closest[0]]]
        segment_count = len(nearest.grid.counts)  # a step may vanish at some points
        order = [k for k in closest if len(self._frames[finished[k]].grid.counts) == segment_count]
        if len(order) == 1 or not distances[order[0]]:
            return [nearest]
        indices, offsets = finished[order].tolist(), offsets[order] / distances[order[-1]]
        frames, space = [self._frames[k] for k in indices], nearest.space
        grid = max((frame.grid for frame in frames[:2]), key=lambda grid: grid.size)
        is_small = np.linalg.norm(nearest.coordinates, axis=1).max() < _MAX_SMOOTH_KICK
        if is_small and all(space.is_equivalent(frame.space) for frame in frames):
            values = [_resample_coordinates(frame, grid) for frame in frames]
            coordinates = np.tensordot(_compute_weights(offsets), values, 1)
            return [KickCoordinates(grid, space, coordinates), nearest]
        # U is smooth where K is not, but only among the frames of one branch.
        samples = [self._resample_frame(k, grid) for k in indices]
        shifts = torch.stack([frame.shifts for frame in samples])
        squared_distances = (shifts - shifts[0]).flatten(1).norm(dim=1).numpy() ** 2
        is_same_branch = squared_distances < _MAX_BRANCH_DISTANCE * grid.size
        weights = torch.from_numpy(_compute_weights(offsets[is_same_branch])[None])
        interpolant = project_to_unitary(apply_along_time(weights, shifts[is_same_branch])[0])
        return [KickSamples(grid, compute_kicks(interpolant, samples[0].kicks)), nearest]

    def _resample_frame(self, index: int, grid: TimeGrid) -> KickSamples:
        if (key := (index, grid.counts)) not in self._resampled:
            self._resampled[key] = KickSamples(grid, self._frames[index].resample_kicks(grid))
        return self._resampled[key]


def _resample_coordinates(frame: KickCoordinates, grid: TimeGrid) -> Array:
    if frame.grid.counts == grid.counts:
        return frame.coordinates
    return frame.grid.build_interpolation(grid.positions)[0] @ frame.coordinates


def _compute_weights(offsets: Array) -> Array:
    """Return weights for the value at 0, exact for as many low degrees as the points allow."""
    exponents = _list_exponents(offsets.shape[1])
    monomials = np.prod((offsets / 8) ** exponents[:, None, :], axis=2)
    return np.linalg.lstsq(monomials, np.eye(1, len(exponents))[0], rcond=1e-14)[0]


@cache
def _list_exponents(parameter_count: int) -> np.ndarray:
    """Return the exponents of the interpolant's monomials, of shape (monomials, parameters)."""
    max_degree = _MAX_DEGREE
    while max_degree > 1 and math.comb(parameter_count + max_degree, max_degree) > _MAX_NEIGHBORS:
        max_degree -= 1
    exponents = [
        np.bincount(np.array(factors, dtype=int), minlength=parameter_count)
        for degree in range(max_degree + 1)
        for factors in combinations_with_replacement(range(parameter_count), degree)
    ]
    return np.array(exponents)
