"""The Taylor series of the evolution for sparse matrices, in SIMD panels of columns of U."""

from typing import Any

import numpy as np

from symfloq.kernels.simd import broadcast, compile_kernel, load, store, swap_pairs

_PANEL_COLUMNS = 8
"""The complex columns of U that are summed together: 16 lanes fit the vector registers."""
_WIDTH = (0,) * (2 * _PANEL_COLUMNS)


def sum_sparse_series(
    matrices: Any,
    polynomials: np.ndarray,
    step_indices: np.ndarray,
    points: np.ndarray,
    max_terms: int,
    squared_tolerance: float,
) -> np.ndarray | None:
    """Return the result of `evolution.taylor.sum_taylor_series`, or None without convergence.

    The series ends where the squared norms of two consecutive orders sum to less than
    `squared_tolerance`, and fails after `max_terms` orders.
    """
    size, (real, imaginary) = matrices.shape[0], map(_to_csr_arrays, (matrices.real, matrices.imag))
    power_counts = polynomials.shape[2] - polynomials[..., ::-1].any(axis=0).argmax(axis=1)
    unitaries = np.empty((len(points), size, -(-size // _PANEL_COLUMNS) * _PANEL_COLUMNS), complex)
    polynomials = np.ascontiguousarray(polynomials)
    has_converged = _sum_series(
        _WIDTH,
        real,
        imaginary,
        polynomials,
        power_counts,
        step_indices,
        points,
        max_terms,
        squared_tolerance,
        unitaries.view(float),
    )
    return unitaries[:, :, :size] if has_converged else None


def _to_csr_arrays(matrix: Any) -> tuple[np.ndarray, ...]:
    """Return the row pointers, columns and entries of a real matrix.

    Most entries of H are real or imaginary, so separate parts halve the multiplications.
    """
    rows, columns = matrix.nonzero()
    pointers = rows.searchsorted(np.arange(matrix.shape[0] + 1))
    entries = (
        matrix[rows, columns] if isinstance(matrix, np.ndarray) else matrix.data[matrix.data != 0]
    )
    return pointers.astype(np.uint32), columns.astype(np.uint32), entries


@compile_kernel
def _sum_series(
    width: tuple[int, ...],
    real: tuple[np.ndarray, ...],
    imaginary: tuple[np.ndarray, ...],
    polynomials: np.ndarray,
    power_counts: np.ndarray,
    step_indices: np.ndarray,
    points: np.ndarray,
    max_terms: int,
    squared_tolerance: float,
    output: np.ndarray,
) -> bool:
    size, lanes, term_count = output.shape[1], len(width), len(power_counts)
    panel_count, zero = output.shape[2] // lanes, broadcast(0.0, width)
    series = np.empty((size * max_terms, lanes))
    convolved = np.empty((2 * term_count * size, lanes))  # Σ_l c_kl U_(n-l), for even and for odd n
    scratch = np.empty((3, lanes))
    for lane in range(lanes):
        scratch[0, lane] = 1 - 2 * (lane % 2)
    signs = load(scratch, 0, width)
    for step in range(len(polynomials)):
        for panel in range(panel_count):
            previous_norm, n = 1.0, 0
            while True:
                write_offset, read_offset = (
                    n % 2 * term_count * size,
                    (n + 1) % 2 * term_count * size,
                )
                norm, scale = zero, broadcast(1 / max(n, 1), width)
                for row in range(size):
                    if n:
                        real_sum, imaginary_sum = zero, zero
                        for entry in range(real[0][row], real[0][row + 1]):
                            source = load(convolved, read_offset + real[1][entry], width)
                            real_sum = real_sum + broadcast(real[2][entry], width) * source
                        for entry in range(imaginary[0][row], imaginary[0][row + 1]):
                            source = load(convolved, read_offset + imaginary[1][entry], width)
                            imaginary_sum = (
                                imaginary_sum + broadcast(imaginary[2][entry], width) * source
                            )
                        coefficient = scale * (imaginary_sum + signs * swap_pairs(real_sum))
                    else:
                        for lane in range(lanes):
                            scratch[1, lane] = lane == 2 * row - panel * lanes
                        coefficient = load(scratch, 1, width)
                    norm, index = norm + coefficient * coefficient, row * max_terms + n
                    store(series, index, coefficient)
                    for k in range(term_count):
                        total = zero
                        for power in range(min(power_counts[k], n + 1) - 1, -1, -1):
                            weight = broadcast(polynomials[step, k, power], width)
                            total = total + weight * load(series, index - power, width)
                        store(convolved, write_offset + k * size + row, total)
                store(scratch, 2, norm)
                current_norm = 0.0
                for lane in range(lanes):
                    current_norm += scratch[2, lane]
                if n >= polynomials.shape[2] and previous_norm + current_norm < squared_tolerance:
                    break
                previous_norm, n = current_norm, n + 1
                if n == max_terms:
                    return False
            for row in range(size):
                for point in range(len(points)):
                    if step_indices[point] != step:
                        continue
                    total, x = zero, broadcast(points[point], width)
                    for power in range(n, -1, -1):
                        total = total * x + load(series, row * max_terms + power, width)
                    store(output, (point * size + row) * panel_count + panel, total)
    return True
