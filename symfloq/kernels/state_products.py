"""Products of operators with a state that is stored as matrices, and sums of such states.

A pass takes `LANE_COUNT` lines (rows or columns) of a matrix at a time, interleaves them in a
buffer that stays in the cache, and multiplies the buffer by sparse matrices. Every matrix entry
then acts on a whole SIMD vector, whichever sites it belongs to.
"""

from functools import partial

import numpy as np

from symfloq.kernels.simd import broadcast, compile_kernel, load, prefetch, store, swap_pairs

LANE_COUNT = 16
_WIDTH = (0,) * (2 * LANE_COUNT)
_COMPLEX = (0, 0)
_TILE_SIZE = 32
"""The entries of a line that are transposed at a time. All lanes of a tile fit the L1 cache."""
_PREFETCH_DISTANCE = 12
_CHUNK_SIZE = 128
"""Short chunks of a sum keep the reads of all its rows in flight at once."""
_SIGNS = np.tile([-1.0, 1.0], LANE_COUNT)


@partial(compile_kernel, inline="always")
def _are_adjacent(offsets: np.ndarray) -> bool:
    is_adjacent = True
    for lane in range(1, LANE_COUNT):
        is_adjacent &= offsets[lane] == offsets[0] + lane
    return is_adjacent


@partial(compile_kernel, inline="always")
def _prefetch_lanes(vector: np.ndarray, index: int) -> None:
    for lane in range(0, LANE_COUNT + 1, 4):
        prefetch(vector, index + lane, _COMPLEX)


@compile_kernel
def _gather_lines(
    vector: np.ndarray, offsets: np.ndarray, stride: int, length: int, buffer: np.ndarray
) -> None:
    """Set buffer[r, lane] = vector[offsets[lane] + r·stride]. The arrays are viewed as floats."""
    if _are_adjacent(offsets):
        for r in range(length):
            index = offsets[0] + r * stride
            _prefetch_lanes(vector, index + _PREFETCH_DISTANCE * stride)
            store(buffer, r, load(vector[2 * index :], 0, _WIDTH))
        return
    tile_size = _TILE_SIZE if stride == 1 else 4
    for start in range(0, length, tile_size):
        for lane in range(LANE_COUNT):
            offset = offsets[lane]
            for r in range(start, min(start + tile_size, length)):
                store(buffer, r * LANE_COUNT + lane, load(vector, offset + r * stride, _COMPLEX))


@compile_kernel
def _scatter_lines(
    vector: np.ndarray,
    offsets: np.ndarray,
    lane_count: int,
    stride: int,
    length: int,
    buffer: np.ndarray,
    beta: float,
) -> None:
    """Set vector[offsets[lane] + r·stride] to `beta` times itself plus buffer[r, lane]."""
    if _are_adjacent(offsets):
        for r in range(length):
            index, lanes = offsets[0] + r * stride, load(buffer, r, _WIDTH)
            _prefetch_lanes(vector, index + _PREFETCH_DISTANCE * stride)
            if beta:
                lanes = lanes + broadcast(beta, _WIDTH) * load(vector[2 * index :], 0, _WIDTH)
            store(vector[2 * index :], 0, lanes)
        return
    for start in range(0, length, _TILE_SIZE):
        for lane in range(lane_count):
            offset = offsets[lane]
            for r in range(start, min(start + _TILE_SIZE, length)):
                index, value = offset + r * stride, load(buffer, r * LANE_COUNT + lane, _COMPLEX)
                if beta:
                    value = value + broadcast(beta, _COMPLEX) * load(vector, index, _COMPLEX)
                store(vector, index, value)


@compile_kernel
def _multiply_buffer(
    pointers: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    factors: np.ndarray,
    shift: float,
    is_first: bool,
    is_rotated: bool,
) -> None:
    """Add factors·M·source to `target`, or with `is_first` store factors·(M - shift)·source.

    Row r of M has its imaginary entries from pointers[2r], and its real ones from pointers[2r + 1].
    With `is_rotated` the product is also multiplied by i.
    """
    for r in range(len(pointers) // 2):
        start, middle, end = pointers[2 * r], pointers[2 * r + 1], pointers[2 * r + 2]
        if start == end and not is_first:
            continue
        total = broadcast(0.0, _WIDTH)
        if start < middle:
            for k in range(np.uint64(start), np.uint64(middle)):
                total = total + broadcast(entries[k], _WIDTH) * load(source, columns[k], _WIDTH)
            total = swap_pairs(total) * load(_SIGNS, 0, _WIDTH)
        for k in range(np.uint64(middle), np.uint64(end)):
            total = total + broadcast(entries[k], _WIDTH) * load(source, columns[k], _WIDTH)
        if is_first:
            total = total - broadcast(shift, _WIDTH) * load(source, r, _WIDTH)
        if is_rotated:
            total = swap_pairs(total)
        if is_first:
            store(target, r, total * load(factors, 0, _WIDTH))
        else:
            store(target, r, load(target, r, _WIDTH) + total * load(factors, 0, _WIDTH))


@compile_kernel
def apply_pass(
    panels: np.ndarray,
    lines: np.ndarray,
    sources: np.ndarray,
    term_starts: np.ndarray,
    line_factors: np.ndarray,
    pointers: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    buffers: np.ndarray,
    vector: np.ndarray,
    out: np.ndarray,
    alpha: complex,
    beta: float,
    shift: float,
) -> None:
    """Set out = beta·out + alpha·(Σ_t D_t P_t ⊗ M_t - shift)·vector on some panels.

    D is diagonal and P maps lines to lines. Term 0 has D = P = 1. `alpha` is real or imaginary.

    Args:
        panels: Rows (first line, line count, first row of M).
        lines: Rows (offset, stride, length) of each line in the vectors.
        sources: The line that P reads, or -1, at [gather, line].
        term_starts: The first term of each gather. Its terms share P.
        line_factors: D, at [term, line].
        pointers: The row pointers of M, at [term, 2·row + is real], into `columns` and `entries`.
        buffers: Two rows of workspace for the longest line.
        vector: The complex input, viewed as floats. It may be `out` if there is one gather.
    """
    offsets, factors = np.empty(LANE_COUNT, np.int64), np.empty(2 * LANE_COUNT)
    source, target, is_rotated = buffers[0], buffers[1], alpha.imag != 0
    for p in range(len(panels)):
        first, lane_count, row = panels[p, 0], panels[p, 1], panels[p, 2]
        length = lines[first, 2]
        for gather in range(len(sources)):
            # Lanes without a source read that of another lane, and have the factor 0.
            fallback = sources[gather, first : first + lane_count].max()
            if fallback < 0:
                continue
            for lane in range(LANE_COUNT):
                line = sources[gather, first + lane] if lane < lane_count else -1
                offsets[lane] = lines[line if line >= 0 else fallback, 0]
            _gather_lines(vector, offsets, lines[fallback, 1], lines[fallback, 2], source)
            for term in range(term_starts[gather], term_starts[gather + 1]):
                for lane in range(LANE_COUNT):
                    factor = line_factors[term, first + lane] if lane < lane_count else 0.0
                    factors[2 * lane] = factor * (alpha.real - alpha.imag)
                    factors[2 * lane + 1] = factor * (alpha.real + alpha.imag)
                rows = pointers[term, 2 * row : 2 * (row + length) + 1]
                _multiply_buffer(
                    rows, columns, entries, source, target, factors, shift, term == 0, is_rotated
                )
        for lane in range(LANE_COUNT):
            offsets[lane] = lines[first + min(lane, lane_count - 1), 0]
        _scatter_lines(out, offsets, lane_count, lines[first, 1], length, target, beta)


@partial(compile_kernel, fastmath=True)
def add_scaled_vector(out: np.ndarray, alpha: complex, x: np.ndarray) -> float:
    """Add alpha·x to `out`, and return ‖x‖²."""
    total = 0.0
    for k in range(len(out)):
        out[k] += alpha * x[k]
        total += x[k].real ** 2 + x[k].imag ** 2
    return total


@partial(compile_kernel, fastmath=True)
def combine_rows(
    out: np.ndarray, beta: float, weights: np.ndarray, rows: np.ndarray, start: int, end: int
) -> None:
    """Set out = beta·out + Σ weights[k]·rows[k] from `start` to `end`, in one pass over memory."""
    for first in range(start, end, _CHUNK_SIZE):
        chunk = out[first : min(first + _CHUNK_SIZE, end)]
        for k in range(len(weights)):
            row, weight, factor = rows[k, first:], weights[k], 1.0 if k else beta
            if factor:
                for index in range(len(chunk)):
                    chunk[index] = factor * chunk[index] + weight * row[index]
            else:
                for index in range(len(chunk)):
                    chunk[index] = weight * row[index]


@partial(compile_kernel, fastmath=True)
def multiply_by_diagonal(
    out: np.ndarray, diagonal: np.ndarray, x: np.ndarray, alpha: complex, beta: float, shift: float
) -> None:
    """Set out = beta·out + alpha·(diagonal - shift)·x."""
    for k in range(len(out)):
        factor = diagonal[k] - shift
        value = alpha * complex(factor * x[k].real, factor * x[k].imag)
        out[k] = value + complex(beta * out[k].real, beta * out[k].imag) if beta else value
