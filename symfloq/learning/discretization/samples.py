"""A frame as its samples on a time grid, and its interpolation between them."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from symfloq.learning.discretization.grids import Array, TimeGrid
from symfloq.learning.discretization.kick_space import KickSpace
from symfloq.learning.tensors import apply_along_time
from symfloq.learning.unitaries import (
    compute_kicks,
    compute_shifts,
    is_principal,
    project_to_unitary,
)


class KickSamples:
    """The matrices K at the positions of a grid."""

    def __init__(self, grid: TimeGrid, kicks: Tensor) -> None:
        self.grid, self.kicks = grid, kicks

    @cached_property
    def shifts(self) -> Tensor:
        return compute_shifts(self.kicks)

    def interpolate_shifts(self, positions: Array) -> Tensor:
        """Return U - 1 at `positions`. U stays smooth where K changes sharply or jumps."""
        return project_to_unitary(self._interpolate_samples(self.shifts, positions))

    def interpolate_kicks(self, positions: Array) -> Tensor:
        """Return K at `positions`. Its eigenvalues exceed ±π only if those of the samples do."""
        reference = None
        if not is_principal(self.kicks):
            reference = self._interpolate_samples(self.kicks, positions)
        return compute_kicks(self.interpolate_shifts(positions), reference)

    def resample_kicks(self, grid: TimeGrid) -> Tensor:
        """Return K at the positions of another grid."""
        is_same_grid = grid.counts == self.grid.counts
        return self.kicks if is_same_grid else self.interpolate_kicks(grid.positions)

    def _interpolate_samples(self, samples: Tensor, positions: Array) -> Tensor:
        matrix = torch.from_numpy(self.grid.build_interpolation(positions)[0])
        return apply_along_time(matrix.to(samples.device), samples)


class KickCoordinates(KickSamples):
    """Samples of K as coordinates in a `KickSpace`, which need far less memory than matrices.

    The coordinates are a NumPy array, which is pickled faster than a tensor.
    """

    def __init__(self, grid: TimeGrid, space: KickSpace, coordinates: Array) -> None:
        self.grid, self.space, self.coordinates = grid, space, coordinates

    @cached_property
    def kicks(self) -> Tensor:  # type: ignore[override]
        return self.space.matrices(torch.from_numpy(self.coordinates))

    def __reduce__(self) -> tuple[Any, ...]:
        return KickCoordinates, (self.grid, self.space, self.coordinates)
