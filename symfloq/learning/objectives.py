"""Training objectives: the time dependence of the dressed Hamiltonian, or a user's function.

An objective takes H_r as `varying`: in units of Ω, and without the static part of H.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symfloq.algebra import Operator, Register, Values
from symfloq.errors import InputError
from symfloq.learning.discretization.dressing import SampledDrive
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.tensors import (
    LinearMap,
    apply_along_time,
    compute_rms,
    compute_squared_norm,
    get_hermitian_part,
    scale_in_basis,
)

ObjectiveFunction = Callable[[Tensor], Tensor]

_ROUNDING_ERROR = 1e-14  # the relative error of a sampled Hamiltonian
_DEGENERACY_TOLERANCE = 1e-9  # eigenvalues that agree to this relative error label the same block


class TimeDependence:
    """The mean of Tr (H_r - its mean)² / d over a period. Within a pulse H_r itself must vanish."""

    def compute_loss(self, drive: SampledDrive, varying: Tensor) -> float:
        deviations = apply_along_time(drive.stencil.centering_matrix, varying)
        return compute_squared_norm(deviations) / drive.dimension

    def compute_bare_loss(self, drive: SampledDrive) -> float:
        """Return the loss at K = 0, or 0 if that is rounding error, as for identical steps."""
        loss = self.compute_loss(drive, drive.varying)
        return loss if math.sqrt(loss) > 3 * _ROUNDING_ERROR * compute_rms(drive.varying) else 0.0

    def compute_derivatives(self, drive: SampledDrive, varying: Tensor) -> tuple[Tensor, LinearMap]:
        """Return half the gradient and half the Hessian of the loss with respect to H_r."""
        matrix = drive.stencil.centering_matrix

        def apply_hessian(change: Tensor) -> Tensor:
            deviations = apply_along_time(matrix, change)
            return apply_along_time(matrix.T, deviations).div_(drive.dimension)

        return apply_hessian(varying), apply_hessian


@dataclass(frozen=True)
class UserObjective:
    """A torch function of H_r, which receives H_r in the user's units and basis."""

    function: ObjectiveFunction
    normalized_drive: NormalizedDrive

    def compute_loss(self, drive: SampledDrive, varying: Tensor) -> float:
        return self._evaluate_function(get_hermitian_part(varying) + drive.static).item()

    def compute_bare_loss(self, drive: SampledDrive) -> float:
        """Return the loss at K = 0, or 0 if a rounding error in H would double it."""
        generator = torch.Generator().manual_seed(0)
        noise = torch.randn(drive.varying.shape, dtype=torch.complex128, generator=generator)
        scale = compute_rms(drive.hamiltonian) + abs(self.normalized_drive.offset)
        perturbed = drive.varying + _ROUNDING_ERROR * scale * noise.to(drive.static.device)
        loss = self.compute_loss(drive, drive.varying)
        return loss if self.compute_loss(drive, perturbed) < 2 * loss else 0.0

    def compute_derivatives(self, drive: SampledDrive, varying: Tensor) -> tuple[Tensor, LinearMap]:
        """Return half the gradient and half the Hessian of the loss with respect to H_r."""
        with torch.enable_grad():
            dressed = (get_hermitian_part(varying) + drive.static).requires_grad_()
            loss = self._evaluate_function(dressed)
            gradient = None
            if loss.requires_grad:
                (gradient,) = torch.autograd.grad(
                    loss / 2, dressed, create_graph=True, allow_unused=True
                )
        if gradient is None:
            raise self._make_error("does not depend on H_r through torch operations")

        def validate_derivative(derivative: Tensor) -> Tensor:
            if derivative.isfinite().all():
                return get_hermitian_part(derivative)
            raise self._make_error("has a derivative that is NaN or infinite; avoid square roots")

        def apply_hessian(change: Tensor) -> Tensor:
            if not gradient.requires_grad:
                return torch.zeros_like(change)
            with torch.enable_grad():
                slope = (gradient.conj() * get_hermitian_part(change)).real.sum()
                return validate_derivative(*torch.autograd.grad(slope, dressed, retain_graph=True))

        return validate_derivative(gradient.detach()), apply_hessian

    def _evaluate_function(self, dressed: Tensor) -> Tensor:
        shape = tuple(dressed.shape)
        try:
            value = self.function(self.normalized_drive.to_physical(dressed))
        except Exception as error:
            reason = f"failed on a complex tensor of shape {shape}: {error!r}"
            raise self._make_error(reason) from error
        if not isinstance(value, Tensor):
            raise self._make_error(f"must return a torch tensor, not {type(value).__name__}")
        if value.ndim and (len(value) != len(dressed) or not value.numel()):
            raise self._make_error(
                f"returned the shape {tuple(value.shape)} for a dressed Hamiltonian of shape "
                f"{shape}. Return a scalar loss, or the deviations that should vanish, with time "
                "as their first axis"
            )
        if not value.isfinite().all():
            raise self._make_error("returned NaN or an infinite value")
        if value.ndim:
            return (value.conj() * value).real.sum() / len(value)
        if value.is_complex() and value.imag.abs() > 1e-12 * (1 + value.real.abs()):
            raise self._make_error(f"returned the complex loss {value.item():.3g}")
        if value.real < 0:
            raise self._make_error(f"returned {value.real.item():.3g}; a loss must not be negative")
        return value.real

    def _make_error(self, reason: str) -> InputError:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return InputError(f"the objective {name} {reason}.")


@dataclass(frozen=True)
class BlockDiagonal:
    """The objective that H_r does not connect different eigenspaces of an operator.

    K is restricted to be block-off-diagonal, which makes it the generator of the Schrieffer-Wolff
    transformation, to all orders. Of a driven H_r, only the part between the blocks is removed.

    Args:
        blocks: A static Hermitian operator, whose eigenspaces are the blocks.
        values: A number for each parameter of `blocks`.

    Raises:
        InputError: If `blocks` is not a static Hermitian operator.
    """

    blocks: Operator
    values: Values = None

    def __post_init__(self) -> None:
        if not isinstance(self.blocks, Operator):
            raise InputError(f"blocks must be an operator; got {self.blocks!r}.")
        if not (self.blocks.is_static and self.blocks.is_hermitian):
            raise InputError("the operator that labels the blocks must be static and Hermitian.")

    def build_projection(self, register: Register, device: torch.device) -> LinearMap:
        """Return the projection of matrices onto their block-off-diagonal part."""
        labels, states = np.linalg.eigh(self.blocks.matrix(self.values, sites=register))
        differs = find_block_couplings(labels)
        if not differs.any():
            raise InputError(f"{self.blocks} has only one eigenvalue, so it labels no blocks.")
        basis, mask = (torch.tensor(array, device=device) for array in (states + 0j, differs))
        return lambda matrices: scale_in_basis(matrices, basis, mask)


def find_block_couplings(labels: np.ndarray) -> np.ndarray:
    """Return which matrix elements connect states with different eigenvalues `labels`."""
    return np.abs(labels[:, None] - labels) > _DEGENERACY_TOLERANCE * np.abs(labels).max()


Objective = TimeDependence | UserObjective
