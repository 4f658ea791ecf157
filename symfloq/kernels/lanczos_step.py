"""The Lanczos step for several problems at once, one in each SIMD lane.

Sectors and parameter points share their pattern of matrix elements, so one pass over the pattern
serves many of them. A complex problem takes two neighbouring lanes.
"""

import numpy as np

from symfloq.kernels.simd import broadcast, cast, compile_kernel, load, prefetch, store, swap_pairs


@compile_kernel
def run_lanczos_steps(
    width: tuple[int, ...],
    is_complex: bool,
    matrix: tuple[np.ndarray, ...],
    locked: np.ndarray,
    vectors: np.ndarray,
    slots: np.ndarray,
    history: np.ndarray,
) -> None:
    """Continue the recurrence from the vectors at the first two `slots`, writing to the others.

    `history` starts with the (α, β) of the previous step, and receives those of the new steps. The
    length of `width` is the lane count. Each off-diagonal amplitude is multiplied by the two rows
    of `factors` that its code selects: the real and the imaginary part. The results are zero at the
    flat indices `absent` and orthogonal to the vectors `locked`. If not empty, `scaling` holds a
    diagonal S that replaces H by S H S, followed by a work array. The vectors may be in single
    precision; `history` and the sums over rows are in double.
    """
    pointers, columns, codes, amplitudes, factors, diagonal, scaling, absent = matrix
    row_count, zero, exceeds_cache = len(diagonal), broadcast(0.0, width), diagonal.nbytes > 2**21
    prefetch_distance, last = np.uint64(40), np.uint64(len(columns) - 1)
    for step in range(len(slots) - 2):
        previous, current = vectors[slots[step]], vectors[slots[step + 1]]
        following, coefficients = vectors[slots[step + 2]], history[step + 1]
        source = scaling[1] if len(scaling) else current
        for row in range(row_count if len(scaling) else 0):
            store(source, row, load(scaling, row, width) * load(current, row, width))
        alpha, beta = zero, cast(load(history[step], 1, width), current)
        for row in range(row_count):
            total = load(diagonal, row, width) * load(source, row, width)
            imaginary_sum = cast(zero, current)
            for element in range(pointers[row], pointers[row + 1]):
                if exceeds_cache:
                    prefetch(source, columns[min(element + prefetch_distance, last)], width)
                contribution = broadcast(amplitudes[element], width) * load(
                    source, columns[element], width
                )
                total = total + load(factors, 2 * codes[element], width) * contribution
                if is_complex:
                    imaginary_sum = (
                        imaginary_sum + load(factors, 2 * codes[element] + 1, width) * contribution
                    )
            total = total + swap_pairs(imaginary_sum)
            total = total * load(scaling, row, width) if len(scaling) else total
            total = total - beta * load(previous, row, width)
            store(following, row, total)
            alpha = alpha + cast(load(current, row, width) * total, coefficients)
        alpha = alpha + swap_pairs(alpha) if is_complex else alpha
        flat = following.reshape(-1)
        for index in absent:
            flat[index] = 0.0

        # Each pass projects out one vector and accumulates the next overlap, or finally the norm.
        vector, overlap = current, alpha
        for k in range(len(locked) + 1):
            target, projection = locked[k] if k < len(locked) else following, cast(overlap, current)
            overlap = zero
            for row in range(row_count):
                remainder = load(following, row, width) - projection * load(vector, row, width)
                store(following, row, remainder)
                overlap = overlap + cast(remainder * load(target, row, width), coefficients)
            vector, overlap = target, overlap + swap_pairs(overlap) if is_complex else overlap

        store(coefficients, 1, overlap)
        for lane in range(len(width)):
            coefficients[1, lane] = norm = np.sqrt(coefficients[1, lane])
            coefficients[0, lane] = 1 / norm if norm > 1e-30 else 0.0
        scale = cast(load(coefficients, 0, width), current)
        for row in range(row_count):
            store(following, row, scale * load(following, row, width))
        store(coefficients, 0, alpha)


@compile_kernel
def add_scaled_vectors(
    width: tuple[int, ...], total: np.ndarray, scales: np.ndarray, vectors: np.ndarray
) -> None:
    """Add Σ_k scales[k]·vectors[k] to `total`, lane by lane."""
    for k, vector in enumerate(vectors):
        scale = cast(load(scales, k, width), vector)
        for row in range(len(total)):
            store(total, row, load(total, row, width) + scale * load(vector, row, width))
