"""The dressed Hamiltonian H_r = U H U† + i (dU/dt) U† on a time grid, and its derivative in U."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from symfloq.learning.discretization.stencils import Stencil
from symfloq.learning.tensors import apply_along_time, broadcast_over_time


@dataclass(frozen=True)
class SampledDrive:
    """H/Ω at the positions of a stencil: `varying` plus, outside pulses, `static`."""

    static: Tensor
    varying: Tensor
    stencil: Stencil
    dimension: int

    @cached_property
    def hamiltonian(self) -> Tensor:
        time_mask = broadcast_over_time(self.stencil.time_mask, self.static)
        return torch.addcmul(self.varying, time_mask, self.static)

    def compute_mean(self, matrices: Tensor) -> Tensor:
        """Return the mean over a period of matrices at the stencil's positions."""
        return apply_along_time(self.stencil.mean_row, matrices)[0]


class DressedHamiltonian:
    """H_r in the frame whose samples are U = 1 + `shifts`.

    Attributes:
        varying: H_r minus the static part of H. It is Hermitian as far as the grid resolves U.
    """

    def __init__(self, drive: SampledDrive, shifts: Tensor) -> None:
        self._drive, self._shifts = drive, shifts
        self._values, increment = self._apply_floquet_operator(shifts)  # U H + i dU/dt - H
        self._left_factor = drive.hamiltonian + increment
        self.varying = (self._left_factor @ self._values.mH).add_(increment).add_(drive.varying)

    def apply_jvp(self, generators: Tensor) -> Tensor:
        """Return the change of H_r under δU = iGU."""
        tangents = (generators @ self._shifts).add_(generators)
        values, increment = self._apply_floquet_operator(tangents)
        change = (increment @ self._values.mH).add_(increment)
        return change.sub_(self._left_factor @ values.mH).mul_(1j)

    def apply_vjp(self, gradient: Tensor) -> Tensor:
        """Map a gradient in H_r to one in G, not yet Hermitian: the transpose of `apply_jvp`."""
        rates = (gradient @ self._values).add_(gradient)
        values = (rates @ self._drive.hamiltonian).add_(gradient.mH @ self._left_factor).mul_(1j)
        cotangents = apply_along_time(self._drive.stencil.matrix.T, torch.cat([values, rates]))
        return (cotangents @ self._shifts.mH).add_(cotangents).neg_()

    def _apply_floquet_operator(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Return V and V H + i dV/dt at the stencil's positions, for the samples of V."""
        values, rates = apply_along_time(self._drive.stencil.matrix, samples).chunk(2)
        return values, (values @ self._drive.hamiltonian).add_(rates, alpha=1j)
