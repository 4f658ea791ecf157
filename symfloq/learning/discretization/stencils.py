"""A time grid's matrices as tensors, and its modes, in which the loss is nearly diagonal."""

from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from symfloq.learning.discretization.grids import Array, FourierGrid, TimeGrid
from symfloq.learning.tensors import apply_along_time, broadcast_over_time


class Stencil:
    """Weighted positions at which the dressed Hamiltonian is evaluated.

    Attributes:
        time_mask: For each position, 0 within a pulse and 1 elsewhere.
        matrix: Maps a frame's samples to its values at the positions and, stacked below them, to
            its derivatives.
    """

    def __init__(
        self,
        positions: Array,
        weights: Array,
        interpolation: tuple[Array, Array],
        segment_mask: tuple[bool, ...],
        device: torch.device,
    ) -> None:
        time_mask = np.array(segment_mask, dtype=float)[positions.astype(int)]
        arrays = weights, time_mask, np.concatenate(interpolation)
        self.positions = positions
        self.weights, self.time_mask, self.matrix = (torch.from_numpy(a).to(device) for a in arrays)

    @cached_property
    def mean_row(self) -> Tensor:
        """The row vector that gives the mean over a period."""
        weights = self.weights * self.time_mask
        return (weights / weights.sum())[None]

    @cached_property
    def centering_matrix(self) -> Tensor:
        """The matrix that subtracts the mean, and multiplies by the square roots of the weights."""
        roots = self.weights.sqrt()
        return roots.diag() - (roots * self.time_mask)[:, None] * self.mean_row


class GridOperators:
    """The tensors that training needs for a grid. `segment_mask` is false for pulses.

    Attributes:
        training: The stencil of the loss.
        validation: A stencil with twice as many positions.
        mass: The quadrature weight of each sample, pulses included.
        mean_row: The weight of each sample in the mean over a period, pulses excluded.
        step_sizes: The distance to each sample from the previous one, in positions.
        midpoints: The positions of the middles of those steps.
        modes: Columns that are orthonormal under `mass`, without the constant mode.
    """

    def __init__(self, grid: TimeGrid, segment_mask: tuple[bool, ...], device: torch.device):
        self.training, self.validation = (
            Stencil(positions, weights, grid.build_interpolation(positions), segment_mask, device)
            for positions, weights in map(grid.build_quadrature, (1, 2))
        )
        values, derivatives = self.training.matrix.chunk(2)
        self.mass, self.mean_row = self.training.weights @ values, self.training.mean_row @ values
        self.step_sizes = np.diff(grid.positions, prepend=grid.positions[-1] - len(segment_mask))
        self.midpoints = (grid.positions - self.step_sizes / 2) % len(segment_mask)
        self.tail_matrix = values.new_tensor(grid.build_tail_matrix())

        roots, scale = self.training.weights.sqrt()[:, None], self.mass.rsqrt()
        if isinstance(grid, FourierGrid):
            phases = np.outer(grid.positions, np.fft.fftfreq(grid.size, 1 / grid.size)[1:])
            self.modes = torch.from_numpy(np.exp(2j * np.pi * phases)).to(device)
        else:
            # The offset 1/4 separates the harmonics ±n, and makes the constant the last mode.
            matrix = roots * (-1j * derivatives - values / 4) * scale
            self.modes = scale[:, None] * torch.linalg.svd(matrix, full_matrices=False).Vh[:-1].mH
        mode_rates = -1j * roots * apply_along_time(derivatives, self.modes)
        mode_values = (
            roots * self.training.time_mask[:, None] * apply_along_time(values, self.modes)
        )
        self._norms = mode_values.abs().square().sum(0) + 1e-12
        self._harmonics = (mode_values.conj() * mode_rates).real.sum(0) / self._norms
        self._variances = (mode_rates - self._harmonics * mode_values).abs().square().sum(0)

    def compute_stiffness(self, gaps: Tensor) -> Tensor:
        """Return |d/dt - i gap|² for each mode and gap: (harmonic - gap)² for a smooth drive."""
        detuning = broadcast_over_time(self._harmonics, gaps) - gaps
        diagonal = broadcast_over_time(self._norms, gaps) * detuning**2
        return diagonal + broadcast_over_time(self._variances, gaps)


get_grid_operators = lru_cache(maxsize=16)(GridOperators)
