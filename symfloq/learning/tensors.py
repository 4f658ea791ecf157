"""Torch utilities: isolation from global state, and linear algebra on batches of matrices.

A batch of matrices has time as its first axis, and may have symmetry sectors as its second.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import LibController, ThreadpoolController, register
from torch import Tensor

from symfloq.threads import use_single_blas_thread

LinearMap = Callable[[Tensor], Tensor]
CPU = torch.device("cpu")

_MAX_SINGLE_THREAD_STATES = 128  # up to this size, threads cost more than they save


@contextmanager
def isolate_torch(dimension: int) -> Iterator[None]:
    """Suspend the caller's torch modes and default device; use one thread if `states` is small."""
    with ExitStack() as stack:
        # Tensors created in inference mode would stay in the caches, and break later gradients.
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        if torch.get_default_device() != CPU:
            stack.enter_context(CPU)
        # The query also initialises torch's threads, which would otherwise undo the limit later.
        if dimension <= _MAX_SINGLE_THREAD_STATES and torch.get_num_threads() > 1:
            # Not torch.set_num_threads, after any call of which the user's batched LU can fail.
            stack.enter_context(_find_torch_thread_pools().limit(limits=1))
            stack.enter_context(use_single_blas_thread())
        yield


class _TorchMKLController(LibController):
    """The MKL that is linked into torch. After MKL_NUM_THREADS it ignores OpenMP's limit."""

    user_api = internal_api = "torch_mkl"
    filename_prefixes = ("libtorch_cpu", "torch_cpu")
    check_symbols = ("MKL_Set_Num_Threads_Local",)

    def get_num_threads(self) -> int:
        """The thread-local count, or 0 if none is set. Restoring any other breaks batched LU."""
        thread_count = self.set_num_threads(0)
        self.set_num_threads(thread_count)
        return thread_count

    def set_num_threads(self, num_threads: int) -> int:
        return getattr(self.dynlib, "MKL_Set_Num_Threads_Local", lambda count: 0)(num_threads)

    def get_version(self) -> None:
        return None


@cache
def _find_torch_thread_pools() -> ThreadpoolController:
    register(_TorchMKLController)
    return ThreadpoolController().select(user_api=["openmp", "torch_mkl"])


def to_sparse_tensor(matrix: Any, device: torch.device) -> Tensor:
    """Convert a SciPy sparse array to a sparse tensor."""
    entries = matrix.tocoo()
    indices, values = torch.from_numpy(np.stack(entries.coords)), torch.from_numpy(entries.data)
    tensor = torch.sparse_coo_tensor(indices, values, matrix.shape, check_invariants=True)
    return tensor.coalesce().to(device)


def get_hermitian_part(matrices: Tensor) -> Tensor:
    return (matrices + matrices.mH) / 2


def apply_along_time(matrix: Tensor, samples: Tensor) -> Tensor:
    """Apply a real matrix to the time axis of complex samples."""
    flat = torch.view_as_real(samples.resolve_conj()).flatten(1)
    return torch.view_as_complex((matrix @ flat).view(matrix.shape[0], *samples.shape[1:], 2))


def broadcast_over_time(factors: Tensor, matrix: Tensor) -> Tensor:
    """Reshape one factor per time so that it multiplies a batch of tensors like `matrix`."""
    return factors.view(-1, *[1] * matrix.ndim)


def scale_in_basis(matrices: Tensor, basis: Tensor, factors: Tensor) -> Tensor:
    """Multiply the entries of `matrices`, in the basis of the columns of `basis`, by `factors`."""
    return basis @ (factors * (basis.mH @ matrices @ basis)) @ basis.mH


def compute_inner_product(left: Tensor, right: Tensor) -> float:
    """Return Re Σ conj(left) · right."""
    return torch.vdot(left.reshape(-1), right.reshape(-1)).item().real


def compute_squared_norm(tensor: Tensor) -> float:
    return compute_inner_product(tensor, tensor)


def compute_max_abs(tensor: Tensor) -> float:
    return tensor.abs().max().item()


def compute_rms(matrices: Tensor) -> float:
    """Return the root mean square of the eigenvalues of a batch of Hermitian matrices."""
    return (compute_squared_norm(matrices) / matrices.numel() * matrices.shape[-1]) ** 0.5


def solve_conjugate_gradient(
    apply_matrix: LinearMap,
    right_side: Tensor,
    precondition: LinearMap,
    tolerance: float,
    max_iterations: int,
) -> Tensor:
    """Solve apply_matrix(x) = right_side to a relative tolerance.

    Every iterate is a descent direction, so stopping early is safe.
    """
    solution, residual = torch.zeros_like(right_side), right_side
    direction = precondition(residual)
    squared_norm = compute_inner_product(residual, direction)
    threshold = tolerance**2 * squared_norm
    for iteration in range(max_iterations):
        image = apply_matrix(direction)
        curvature = compute_inner_product(direction, image)
        if not curvature > 0:
            break
        solution.add_(direction, alpha=squared_norm / curvature)
        if iteration == max_iterations - 1:
            break
        residual = torch.add(residual, image, alpha=-squared_norm / curvature)
        preconditioned = precondition(residual)
        previous, squared_norm = squared_norm, compute_inner_product(residual, preconditioned)
        if squared_norm <= threshold:
            break
        direction = torch.add(preconditioned, direction, alpha=squared_norm / previous)
    return solution
