"""Conversion between kicks K and unitaries U = exp(iK), for batches of matrices.

A unitary is stored as its *shift* U - 1, which keeps full relative precision for a weak drive.
"""

import math

import torch
from torch import Tensor

from symfloq.learning.tensors import get_hermitian_part, scale_in_basis

_MAX_PRINCIPAL_ANGLE = math.pi + 1e-7  # an eigenvalue -1 of U has the angle π despite rounding
_MAX_BATCHED_LU_SIZE = 128  # after torch.set_num_threads, MKL's LU fails on larger batched matrices
# With |U - 1| and |K| below these bounds, all angles are within ±π/2, where the sine is invertible.
_MAX_ARCSINE_SHIFT, _MAX_ARCSINE_KICK = 1.2, 1.8


def compute_norm_bound(matrices: Tensor) -> float:
    """Return an upper bound on the spectral norm of normal matrices, without diagonalising."""
    squares = torch.view_as_real(matrices @ matrices).flatten(0, -4)
    return max(torch.linalg.vector_norm(squares, dim=(1, 2, 3)).tolist(), default=0) ** 0.5


def is_principal(kicks: Tensor) -> bool:
    """Return whether all eigenvalues lie within ±π."""
    if compute_norm_bound(kicks) < math.pi:
        return True
    return bool(torch.linalg.eigvalsh(kicks).abs().max() <= _MAX_PRINCIPAL_ANGLE)


def compute_shifts(kicks: Tensor) -> Tensor:
    """Return exp(iK) - 1."""
    angles, vectors = torch.linalg.eigh(kicks)
    return _build_matrices(torch.expm1(1j * angles), vectors)


def compose_shifts(left: Tensor, right: Tensor) -> Tensor:
    """Return the shift of the product of two unitaries."""
    return left + right + left @ right


def project_to_unitary(shifts: Tensor) -> Tensor:
    """Return the shifts of the polar factors of matrices that are nearly unitary."""
    excess, vectors = torch.linalg.eigh(compose_shifts(shifts.mH, shifts))
    factors = torch.expm1(-torch.log1p(excess.clamp(min=1e-12 - 1)) / 2)
    return compose_shifts(shifts, _build_matrices(factors, vectors))


def compute_kicks(shifts: Tensor, reference: Tensor | None = None) -> Tensor:
    """Return K = -i log U on the branch nearest to `reference`, or with eigenvalues in (-π, π]."""
    if compute_norm_bound(shifts) < _MAX_ARCSINE_SHIFT and (
        reference is None or compute_norm_bound(reference) < _MAX_ARCSINE_KICK
    ):
        sines, vectors = torch.linalg.eigh((shifts - shifts.mH) / 2j)
        return _build_matrices(torch.asin(sines), vectors)
    angles, vectors = _diagonalize_unitaries(shifts)
    if reference is None:
        windings = ((_MAX_PRINCIPAL_ANGLE - angles) / math.tau).floor()
    else:
        expected = (vectors.conj() * (reference @ vectors)).sum(-2).real
        windings = _round_preserving_sum((expected - angles) / math.tau)
    return _build_matrices(angles + math.tau * windings, vectors)


def _build_matrices(eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    return (eigenvectors * eigenvalues.unsqueeze(-2)) @ eigenvectors.mH


def _round_preserving_sum(values: Tensor) -> Tensor:
    """Round to integers whose sum is the rounded sum, so that the trace of K is continuous."""
    floors = values.floor()
    deficit = (values.sum(-1, keepdim=True) - floors.sum(-1, keepdim=True)).round()
    return floors + ((floors - values).argsort(-1).argsort(-1) < deficit)


def _diagonalize_unitaries(shifts: Tensor) -> tuple[Tensor, Tensor]:
    """Return eigenphases and eigenvectors. A Cayley transform keeps degenerate ones orthonormal."""
    identity = torch.eye(shifts.shape[-1], dtype=shifts.dtype, device=shifts.device)
    # The pole of the transform is put in the widest gap between the phases ±acos(Re U).
    phases = torch.acos((1 + torch.linalg.eigvalsh(get_hermitian_part(shifts))).clamp(-1, 1))
    bounds = torch.cat([math.tau - phases[..., :1], phases, -phases[..., -1:]], dim=-1)
    widest = (bounds[..., :-1] - bounds[..., 1:]).argmax(-1, keepdim=True)
    center = (bounds.gather(-1, widest) + bounds.gather(-1, widest + 1)) / 2 - math.pi
    rotated = (identity + shifts) * torch.exp(-1j * center).unsqueeze(-1)
    cayley = _solve_batch(identity + rotated, 1j * (identity - rotated))
    tangents, vectors = torch.linalg.eigh(get_hermitian_part(cayley))
    return 2 * torch.atan(tangents) + center, vectors


def _solve_batch(left: Tensor, right: Tensor) -> Tensor:
    if left.ndim == 2 or left.shape[-1] <= _MAX_BATCHED_LU_SIZE:
        return torch.linalg.solve(left, right)
    return torch.stack([_solve_batch(*pair) for pair in zip(left, right, strict=True)])


class ExponentialDerivative:
    """The linear map from δK to the generator G with δU = iGU. It is regular at degeneracies."""

    def __init__(self, kicks: Tensor) -> None:
        angles, self._vectors = torch.linalg.eigh(kicks)
        half_gaps = (angles.unsqueeze(-1) - angles.unsqueeze(-2)) / 2
        self._factors = torch.exp(1j * half_gaps) * torch.sinc(half_gaps / math.pi)

    def apply_jvp(self, change: Tensor) -> Tensor:
        return scale_in_basis(change, self._vectors, self._factors)

    def apply_vjp(self, gradient: Tensor) -> Tensor:
        return scale_in_basis(gradient, self._vectors, self._factors.conj())
