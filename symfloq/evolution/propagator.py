"""The evolution through one period, to machine precision.

A static piece is one matrix exponential. A driven piece is split into polynomial steps, each of
which is solved by a Taylor series about its midpoint.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from symfloq.algebra.unitaries import compute_adjoint, compute_exponential, compute_propagators
from symfloq.drives.components import CONSTANT
from symfloq.drives.drive import Drive
from symfloq.evolution.steps import split_into_steps
from symfloq.evolution.taylor import prefers_kernel, sum_taylor_series
from symfloq.limits import require_memory
from symfloq.symmetry.drive_blocks import DriveBlock, join_blocks, split_drive, to_dense
from symfloq.threads import limit_blas_threads

_MAX_BATCH_ENTRIES = 2**11
"""Small steps are solved in batches of up to this many matrix entries, to save call overhead."""
_EXTRA_NODES = 12
"""Gauss-Legendre nodes of a step, besides one for each 2 of its action, for an error of 1e-13."""


def compute_evolution(drive: Drive, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the evolution operator U within the first period.

    Args:
        drive: A periodic drive.
        times: Times from 0 to the period. At the time of a pulse, U excludes the pulse.

    Returns:
        U at `times`, of shape (len(times), d, d), and U over the period, of shape (d, d).
    """
    size, sites = drive.register.dimension, drive.register.description
    require_memory(64 * (len(times) + 4) * size**2, f"the evolution of {sites}")
    blocks = split_drive(drive)
    with limit_blas_threads(max(block.size for block in blocks)):
        unitaries = [evolve_block(drive, block, times) for block in blocks]
    at_times, at_period = zip(*unitaries, strict=True)
    joined = [join_blocks(blocks, parts) for parts in zip(*at_times, strict=True)]
    return np.reshape(joined, (-1, size, size)), join_blocks(blocks, at_period)


def compute_energy_average(drive: Drive, blocks: list[DriveBlock]) -> tuple[np.ndarray, np.ndarray]:
    """Return U over the period, and the time average of U†HU, in which pulses have no part.

    The expectation value of that average in a Floquet mode is the mode's mean energy.
    """
    size, sites = drive.register.dimension, drive.register.description
    require_memory(128 * size**2, f"the evolution of {sites}")
    with limit_blas_threads(max(block.size for block in blocks)):
        propagators, averages = zip(*(_average_energy(drive, b) for b in blocks), strict=True)
    return join_blocks(blocks, propagators), join_blocks(blocks, averages)


def _average_energy(drive: Drive, block: DriveBlock) -> tuple[np.ndarray, np.ndarray]:
    rules = [_create_energy_quadrature(drive, block, p) for p in range(len(drive.durations))]
    times, weights = map(np.concatenate, zip(*rules, strict=True))
    require_memory(80 * len(times) * block.size**2, f"the evolution at {len(times)} times")
    unitaries, propagator = evolve_block(drive, block, times)
    amplitudes = drive.evaluate_amplitudes(times) * (weights / drive.period)[:, None]
    images = np.tensordot(amplitudes, [to_dense(part) for part in block.operators], 1) @ unitaries
    rows, image_rows = unitaries.reshape(-1, block.size), images.reshape(-1, block.size)
    return propagator, compute_adjoint(rows) @ image_rows


def _create_energy_quadrature(
    drive: Drive, block: DriveBlock, piece: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return times and weights that integrate U†HU over a piece. It is constant in a static one."""
    start, duration = drive.breaks[piece], drive.durations[piece]
    if all(function == CONSTANT for function in drive.get_active_functions(piece)):
        return np.array([start + duration / 2]), np.array([duration])
    norms = _remove_traces([block.operators[k] for k in drive.get_active_terms(piece)])[1]
    starts, durations, polynomials = split_into_steps(drive, piece, norms)
    action = (np.abs(polynomials).sum(axis=2) @ norms * durations).max()
    nodes, weights = _get_gauss_rule(int(action / 2) + _EXTRA_NODES)
    times = start + starts[:, None] + np.outer(durations, (nodes + 1) / 2)
    return times.ravel(), np.outer(durations, weights / 2).ravel()


_get_gauss_rule = lru_cache(np.polynomial.legendre.leggauss)


def evolve_block(drive: Drive, block: DriveBlock, times: np.ndarray) -> tuple[np.ndarray, Any]:
    """Return one symmetry block of U at `times`, and over the period."""
    unitaries = np.zeros((len(times), block.size, block.size), complex)
    current = None  # the identity, whose product is skipped
    time_indices: dict[int, list[int]] = {}
    pulses: dict[int, list[Any]] = {}
    for (boundary, _), generator in zip(drive.pulses, block.pulses, strict=True):
        pulses.setdefault(boundary, []).append(generator)
    if len(times):
        for index, piece in enumerate((drive.breaks * (1 + 1e-14)).searchsorted(times).tolist()):
            time_indices.setdefault(piece - 1, []).append(index)
        unitaries[time_indices.get(-1, [])] = np.eye(block.size)
    for piece, start in enumerate(drive.breaks.tolist()):
        for generator in pulses.get(piece, ()):
            current = _compose_unitaries(compute_exponential(to_dense(generator)), current)
        if piece < len(drive.is_active):
            is_static = all(f == CONSTANT for f in drive.get_active_functions(piece))
            solve = _evolve_static_piece if is_static else _evolve_driven_piece
            offsets = times[time_indices[piece]] - start if piece in time_indices else times[:0]
            at_offsets, current = solve(drive, block, piece, offsets, current)
            if piece in time_indices:
                unitaries[time_indices[piece]] = at_offsets
    return unitaries, current


def _compose_unitaries(later: np.ndarray, earlier: np.ndarray | None) -> np.ndarray:
    return later if earlier is None else later @ earlier


def _remove_traces(matrices: list[Any]) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the traceless parts side by side, their norms, and the multiples of the identity."""
    size = matrices[0].shape[0]
    if isinstance(matrices[0], np.ndarray):
        stack = np.array(matrices)
        shifts = stack.trace(0, 1, 2).real / size
        if any(shifts.tolist()):
            stack -= shifts[:, None, None] * np.eye(size)
        return stack.swapaxes(0, 1).reshape(size, -1), np.abs(stack).sum(1).max(1), shifts

    from scipy.sparse import eye_array, hstack

    shifts = np.array([matrix.trace().real / size for matrix in matrices])
    matrices = [m - shift * eye_array(size) for m, shift in zip(matrices, shifts, strict=True)]
    norms = np.array([abs(matrix).sum(axis=1).max() for matrix in matrices])
    return hstack(matrices, format="csr"), norms, shifts


def _evolve_static_piece(
    drive: Drive, block: DriveBlock, piece: int, offsets: np.ndarray, current: Any
) -> tuple[np.ndarray, Any]:
    """Continue U from `current` through a static piece. Return it at `offsets`, and at the end."""
    spectrum = np.linalg.eigh(
        to_dense(sum(block.operators[k] for k in drive.get_active_terms(piece)))
    )
    unitaries = _compose_unitaries(
        compute_propagators(spectrum, np.append(offsets, drive.durations[piece])), current
    )
    return unitaries[:-1], unitaries[-1]


def _evolve_driven_piece(
    drive: Drive, block: DriveBlock, piece: int, offsets: np.ndarray, current: Any
) -> tuple[np.ndarray, Any]:
    """As `_evolve_static_piece`, for a time-dependent piece."""
    stacked, norms, shifts = _remove_traces(
        [block.operators[k] for k in drive.get_active_terms(piece)]
    )
    starts, durations, polynomials = split_into_steps(drive, piece, norms)
    scaled = polynomials * (durations / 2)[:, None, None]
    unitaries = np.empty((len(offsets), block.size, block.size), complex)
    offset_steps = starts[1:].searchsorted(offsets) if len(offsets) else offsets
    batch_size = _MAX_BATCH_ENTRIES // block.size**2 + 1
    uses_kernel = prefers_kernel(stacked, len(starts))
    for first in range(0, len(starts), batch_size):
        count = min(batch_size, len(starts) - first)
        # From the midpoint of each step to its start and its end, and then to the offsets.
        steps, points = _list_step_endpoints(count)
        if len(offsets):
            rows = np.flatnonzero(offset_steps // batch_size == first // batch_size)
            row_steps = offset_steps[rows]
            steps = np.append(steps, row_steps - first)
            points = np.append(
                points, 2 * (offsets[rows] - starts[row_steps]) / durations[row_steps] - 1
            )
        batch = scaled[first : first + count]
        local = sum_taylor_series(stacked, batch, steps, points, uses_kernel)
        if any(shifts.tolist()):
            local *= _compute_phases((shifts @ batch)[steps], points)[:, None, None]
        at_midpoints = []
        for step, to_midpoint in enumerate(compute_adjoint(local[: 2 * count : 2])):
            at_midpoints.append(_compose_unitaries(to_midpoint, current))
            current = local[2 * step + 1].dot(at_midpoints[-1])
        if len(local) > 2 * count:
            unitaries[rows] = local[2 * count :] @ np.array(at_midpoints)[row_steps - first]
    return unitaries, current


@lru_cache(maxsize=16)
def _list_step_endpoints(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(count).repeat(2), np.tile([-1.0, 1.0], count)


def _compute_phases(polynomials: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return exp(-i ∫ p) from 0 to each point, for its row p of `polynomials`."""
    degrees = np.arange(1, polynomials.shape[1] + 1)
    return np.exp(-1j * (points[:, None] ** degrees * (polynomials / degrees)).sum(axis=1))
