"""Selection of time grids that resolve every feature of the drive and fit in memory."""

import math
from functools import cached_property

import numpy as np
import torch
from numpy.polynomial.polynomial import polyval

from symfloq.algebra import Register
from symfloq.drives.components import Sinusoid
from symfloq.drives.drive import Drive
from symfloq.errors import TooLargeError
from symfloq.learning.discretization.grids import Array, ChebyshevGrid, TimeGrid
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.limits import require_memory

MAX_STATES = 1024  # each further spin takes up to 8 times the time and 4 times the memory
MAX_TIMES = 2048  # the grid's matrices and the network's Gram matrix are dense in time
_MIN_DEGREE = 4  # the lowest degree that `initial_grid` gives a segment
_BLOCK_COPIES, _FULL_COPIES = 48, 8  # measured: the matrices that training holds for each time
_TOO_MANY_TIMES = (
    f"the frame would need more than {MAX_TIMES} times in a period, the limit: "
    "the drive is too strong, too slow or too sharp, or has too many steps."
)


def require_learnable_size(register: Register) -> None:
    """Raise `TooLargeError` for a register of more than `MAX_STATES` states."""
    if register.dimension > MAX_STATES:
        raise TooLargeError(
            f"a frame of {register.description} would need too much time and memory to learn: "
            f"the limit is {MAX_STATES} states, or ten spins 1/2. Use fewer sites or levels."
        )


class GridSelector:
    """Chooses time grids for a drive at a tolerance."""

    def __init__(self, drive: NormalizedDrive, tolerance: float) -> None:
        self._drive, self._partition, self._tolerance = drive, drive.partition, tolerance
        self._is_smooth, self._is_static = (
            drive.partition.kind == "smooth",
            not drive.source.frequency,
        )

    @cached_property
    def initial_grid(self) -> TimeGrid:
        """A grid that is likely to resolve the frame. Training refines it if it does not."""
        if self._is_static:
            return self._create_grid([1])
        levels = torch.linalg.eigvalsh(self._drive.terms).flatten(1).cpu().numpy()
        spreads, (peaks, bandwidths) = np.ptp(levels, axis=1), self._amplitude_bounds
        if self._is_smooth:
            # A high harmonic rotates the frame by a small angle, so its overtones are small too.
            harmonic = self._drive.source.max_harmonic
            order = self._estimate_order(peaks[0] @ spreads[1:] / 2 / math.sqrt(harmonic))
            max_harmonic = max(harmonic * order + min(order - 1, 2), bandwidths[0])
            return self._create_grid([2 * max_harmonic + 1])
        rates, durations = spreads[0] + peaks @ spreads[1:], np.array(self._partition.durations)
        angles = durations * (rates + rates @ durations / math.tau) / 4
        degrees = np.add(bandwidths, [2 + self._estimate_order(angle) for angle in angles])
        return self._create_grid(degrees.tolist())

    @property
    def min_counts(self) -> list[int]:
        """The number of samples that each segment needs for the drive alone."""
        bandwidths = self._amplitude_bounds[1]
        return [2 * bandwidths[0] + 1] if self._is_smooth else bandwidths

    def is_compatible(self, grid: TimeGrid) -> bool:
        """Return whether `grid` is for this kind of drive: static, smooth, or as many steps."""
        if isinstance(grid, ChebyshevGrid):
            return self._partition.kind == "steps" and len(grid.counts) == len(
                self._partition.lengths
            )
        return self._is_smooth and (grid.size == 1) == self._is_static

    def adapt_grid(self, grid: TimeGrid) -> TimeGrid:
        """Refine the grid of a similar drive as far as this drive's amplitudes need."""
        return self._create_grid(np.maximum(grid.counts, self.min_counts).tolist())

    def is_within_limits(self, grid: TimeGrid) -> bool:
        try:
            return bool(self._create_grid(list(grid.counts)))
        except TooLargeError:
            return False

    def _create_grid(self, counts: list[int]) -> TimeGrid:
        """Return the grid, or raise `TooLargeError` if it exceeds `MAX_TIMES` or the memory."""
        size, dimension = sum(counts), self._drive.dimension
        if size > MAX_TIMES:
            raise TooLargeError(_TOO_MANY_TIMES)
        entry_count = _BLOCK_COPIES * self._drive.static.numel() + _FULL_COPIES * dimension**2
        byte_count = 16 * entry_count * size + 400 * size**2
        require_memory(byte_count, f"learning a frame of {dimension} states at {size} times")
        return self._partition.create_grid(counts)

    def _estimate_order(self, angle: float) -> int:
        """Return the order at which the Bessel series of exp(i·angle·cos θ) meets the tolerance."""
        order, log_ratio = 1, 0.0  # of J_order to J_1
        while angle > 0 and log_ratio > math.log(self._tolerance) and order <= MAX_TIMES:
            order += 1
            log_ratio += math.log(angle / 2 / order)
        return max(order - 1, 2)

    @cached_property
    def _amplitude_bounds(self) -> tuple[Array, list[int]]:
        """For each segment, the amplitudes' peak values, and their highest harmonic or degree."""
        drive, count = self._drive.source, len(self._partition.lengths)
        if self._is_smooth and (self._is_static or drive.is_harmonic):
            return np.ones((1, len(self._drive.operators))), [drive.max_harmonic]
        self._create_grid([_MIN_DEGREE] * count)  # rejects too many steps before they are analysed
        peaks, bandwidths = self._drive.compute_amplitudes(np.arange(0.5, count)), [0] * count
        tolerance = min(self._tolerance, 1e-3)
        for piece, segment in enumerate(np.flatnonzero(self._partition.time_mask)):
            maxima, bandwidths[segment] = _analyze_piece(drive, piece, self._is_smooth, tolerance)
            peaks[segment, [k - 1 for k in drive.get_active_terms(piece)[1:]]] = maxima[1:]
        return peaks, bandwidths


def _analyze_piece(drive: Drive, piece: int, periodic: bool, tolerance: float) -> tuple[Array, int]:
    """Return the peak amplitudes and the bandwidth of a piece, from more samples than any grid."""
    start, duration = drive.breaks[piece], drive.durations[piece]
    is_harmonic = all(
        isinstance(function, Sinusoid) for function in drive.get_active_functions(piece)
    )
    count = min(64 + 8 * drive.max_harmonic if is_harmonic else math.inf, 2 * MAX_TIMES)
    uniform = (np.arange(count) + 0.5) / count
    fractions = uniform if periodic else (1 - np.cos(np.pi * uniform)) / 2
    samples = drive.evaluate_active_amplitudes(piece, start + duration * fractions)
    # Mirrored samples at Chebyshev points have the polynomial degrees as their harmonics.
    cycle = samples if periodic else np.concatenate([samples, samples[::-1]])
    series = np.fft.rfft(cycle, axis=0, norm="forward")
    magnitudes = np.abs(series)
    threshold = np.maximum(tolerance * magnitudes[1:].max(axis=0), 1e-12 * magnitudes.max(axis=0))
    bandwidth = int(np.flatnonzero((magnitudes > threshold).any(axis=1)).max(initial=0))
    if not is_harmonic and bandwidth <= MAX_TIMES:
        # The drive's probe times detect a peak that lies between all of those samples.
        offsets, probe_values = drive.sample_peaks(piece)
        fractions = offsets / duration
        angles = math.tau * fractions if periodic else np.arccos(1 - 2 * fractions)
        phasors = np.exp(1j * (angles - math.pi / len(cycle)))
        interpolant = 2 * polyval(phasors, series[: bandwidth + 1]).real.T - series[0].real
        error = np.trapezoid(np.abs(probe_values - interpolant), fractions, axis=0)
        if (error > 4 * (threshold + magnitudes[bandwidth + 1 :].sum(axis=0))).any():
            raise TooLargeError(_TOO_MANY_TIMES)
    return np.abs(samples).max(axis=0), bandwidth
