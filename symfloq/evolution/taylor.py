"""The evolution within steps on which H is a polynomial in the time, by its Taylor series.

With dU/dx = -i Σ_k A_k Σ_l c_kl x^l U and U(0) = 1, the coefficients obey

    (n + 1) U_(n+1) = -i Σ_k A_k Σ_l c_kl U_(n-l).

That takes one product with H for each order, and holds for all x from -1 to 1.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from symfloq.algebra.arrays.selection import POLICY, is_numba_loaded
from symfloq.errors import ConvergenceError

_MAX_TERMS = 151
"""Far more orders than a step of the largest action needs."""
_SQUARED_TOLERANCE = 1e-26
"""The series ends at two consecutive orders with a smaller squared norm."""
_MAX_TINY_DIMENSION = 4
"""Up to two spins the calls of NumPy dominate, and the compiled kernel saves almost nothing."""
_PANEL_ENTRIES = 2**13
"""NumPy sums this many entries of U together, so that the latest orders stay in the cache."""
_GATHERED_ENTRIES = 2**12
"""This bounds the entries of U for which the series is copied, once for each point."""
_CALL_COST, _ENTRY_COST, _SPARSE_PRODUCT_COST, _DENSE_PRODUCT_COST = 150, 0.2, 3e-3, 1e-3
"""What the kernel saves, in the units of `ArrayPolicy`: in all, and for each step of a series for
an entry of U and for the product of an entry of H with a column of U."""

_RECIPROCALS = [np.array(1 / max(n, 1), complex) for n in range(_MAX_TERMS)]
_get_identity = lru_cache(np.eye)


def prefers_kernel(matrices: Any, step_count: int) -> bool:
    """Return whether numba is loaded, or would by these steps have saved the cost of loading it."""
    if (size := matrices.shape[0]) <= _MAX_TINY_DIMENSION:
        return False
    if is_numba_loaded():
        return True
    is_dense = isinstance(matrices, np.ndarray)
    product_cost = matrices.size * (_DENSE_PRODUCT_COST if is_dense else _SPARSE_PRODUCT_COST)
    POLICY.load_cost -= _CALL_COST + step_count * size * (size * _ENTRY_COST + product_cost)
    return POLICY.load_cost <= 0


def sum_taylor_series(
    matrices: Any,
    polynomials: np.ndarray,
    step_indices: np.ndarray,
    points: np.ndarray,
    uses_kernel: bool,
) -> np.ndarray:
    """Return U at each x of `points`, of shape (len(points), d, d).

    Args:
        matrices: The A_k side by side, dense or sparse, of shape (d, k·d).
        polynomials: c_kl, at [step, k, l].
        step_indices: The step of each point.
        points: The values of x.
        uses_kernel: Whether numba's kernel sums the series, in place of NumPy.

    Raises:
        ConvergenceError: If the series has not converged after the maximum number of terms.
    """
    if uses_kernel:
        from symfloq.kernels.sparse_taylor import sum_sparse_series

        arguments = matrices, polynomials, step_indices, points, _MAX_TERMS, _SQUARED_TOLERANCE
        if (unitaries := sum_sparse_series(*arguments)) is None:
            raise _create_convergence_error()
        return unitaries
    (step_count, _, power_count), size = polynomials.shape, matrices.shape[0]
    multiply, width = _create_product(matrices, polynomials), _PANEL_ENTRIES // size + 1
    panels = []
    for first in range(0, size, width):
        columns = _get_identity(size)[:, first : first + width]
        orders = _compute_orders(multiply, columns, step_count, power_count)
        panels.append(_evaluate_series(orders, step_indices, points))
    return np.concatenate(panels, axis=2)


def _create_convergence_error() -> ConvergenceError:
    return ConvergenceError(f"the evolution's series did not converge in {_MAX_TERMS} terms.")


def _create_product(matrices: Any, polynomials: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the map from the rows of U_n, U_(n-1), ... of each step to (n + 1) U_(n+1)."""
    (step_count, term_count, power_count), size = polynomials.shape, matrices.shape[0]
    if size <= _MAX_TINY_DIMENSION:
        terms = (-1j * matrices).view(float).reshape(size, term_count, -1)
        generators = polynomials.swapaxes(1, 2)[:, None] @ terms
        return partial(np.matmul, generators.reshape(step_count, size, -1).view(complex))
    if isinstance(matrices, np.ndarray):
        parts = [matrices.real.copy(), matrices.imag.copy()]
    else:  # Most entries are real or imaginary, so separate parts halve the multiplications.
        parts = [part.multiply(part != 0).tocsr() for part in (matrices.real, matrices.imag)]

    def multiply(window: np.ndarray) -> np.ndarray:
        convolved = polynomials @ window.view(float).reshape(step_count, power_count, -1)
        convolved = convolved.reshape(step_count, term_count * size, -1)
        convolved = convolved[0] if step_count == 1 else convolved  # SciPy takes no stack.
        real, imaginary = ((part @ convolved).view(complex) for part in parts)
        real *= -1j
        real += imaginary
        return real

    return multiply


def _compute_orders(
    multiply: Callable[[np.ndarray], np.ndarray],
    columns: np.ndarray,
    step_count: int,
    power_count: int,
) -> np.ndarray:
    """Return U_n·`columns` at [step, n], in descending n to match the ascending l."""
    size, width = columns.shape
    first_row, window = _MAX_TERMS * size, power_count * size
    series = np.empty((step_count, first_row + window, width), complex)
    series[:, first_row + size :] = 0
    series[:, first_row : first_row + size] = current = columns
    for n in range(1, _MAX_TERMS):
        previous, current = current, multiply(series[:, first_row : first_row + window])
        current *= _RECIPROCALS[n]
        first_row -= size
        series[:, first_row : first_row + size] = current
        if n >= power_count and _is_negligible(current) and _is_negligible(previous):
            orders = series[:, first_row : first_row + (n + 1) * size]
            return orders.reshape(step_count, n + 1, size, width)
    raise _create_convergence_error()


def _evaluate_series(
    orders: np.ndarray, step_indices: np.ndarray, points: np.ndarray
) -> np.ndarray:
    step_count, order_count, size, width = orders.shape
    rows = orders.reshape(step_count, order_count, -1).view(float)
    powers = np.vander(points, order_count)
    if step_count == 1:
        values = powers @ rows[0]
    else:
        count = _GATHERED_ENTRIES // (size * width) + 1
        chunks = [slice(k, k + count) for k in range(0, len(points), count)]
        values = np.concatenate([powers[c, None] @ rows[step_indices[c]] for c in chunks])
    return values.view(complex).reshape(-1, size, width)


def _is_negligible(coefficient: np.ndarray) -> bool:
    return bool(np.vdot(coefficient, coefficient).real < _SQUARED_TOLERANCE)
