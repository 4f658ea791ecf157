"""Differentiable interpolation in time, for points whose periods and steps differ."""

import math

import numpy as np
import torch
from torch import Tensor

from symfloq.learning.box.module import compute_chebyshev_polynomials
from symfloq.learning.discretization.grids import EDGE_TOLERANCE, FourierGrid, TimeGrid


def build_interpolation_weights(grid: TimeGrid, durations: Tensor, times: Tensor) -> Tensor:
    """Return the weights of the grid's samples, of shape (points, times, grid.size).

    Args:
        grid: The time grid.
        durations: The duration of each segment, of shape (points, segments).
        times: Of shape (points, times). A time on an edge is before the pulses there.
    """
    periods = durations.sum(1, keepdim=True)
    fractions = times / periods
    fractions = fractions - (fractions + EDGE_TOLERANCE).floor()
    if isinstance(grid, FourierGrid):
        harmonics = np.arange(1, grid.size // 2 + 1)
        angles = math.tau * np.outer(harmonics, grid.positions)
        series = 2 / grid.size * np.concatenate([np.cos(angles), np.sin(angles)])
        phases = fractions[..., None] * times.new_tensor(math.tau * harmonics)
        waves = torch.cat([phases.cos(), phases.sin()], dim=2)
        return (waves @ times.new_tensor(series)).add_(1 / grid.size)
    lengths = durations / periods
    ends = lengths.cumsum(1)
    segments = torch.searchsorted(ends[:, :-1].contiguous(), fractions - EDGE_TOLERANCE)
    elapsed = fractions - (ends - lengths).gather(1, segments)
    elapsed = elapsed / torch.where(lengths > 0, lengths, math.inf).gather(1, segments)
    weights = times.new_zeros(*fractions.shape, grid.size)
    for segment in segments.unique().tolist():
        mask, series = segments == segment, grid.build_series_matrix(segment)
        polynomials = compute_chebyshev_polynomials(2 * elapsed[mask] - 1, len(series) - 1)
        weights[mask] = polynomials.T @ times.new_tensor(series)
    return weights
