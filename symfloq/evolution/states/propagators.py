"""Evolution of a state through the pieces and pulses of a drive."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Protocol

import numpy as np

from symfloq.drives.components import CONSTANT, WordWeights
from symfloq.drives.drive import Drive
from symfloq.drives.peaks import has_possible_peaks
from symfloq.evolution.propagator import compute_evolution
from symfloq.evolution.states import chebyshev, taylor
from symfloq.evolution.states.matrix_spaces import DenseSpace
from symfloq.evolution.states.space import StateSpace, Vector
from symfloq.evolution.states.static import StaticEvolution
from symfloq.evolution.steps import split_into_steps

type Advance = Callable[[float], None]
"""Receives the durations that have been evolved, for a progress bar."""

_TIME_RESOLUTION = 1e-14
"""A time within this fraction of a pulse or a period's end is taken to be at it."""
_STATIC_ERROR_SHARE = 0.1
"""The share of the tolerance for static pieces, and again for pulses, which converge fast."""
_CACHED_AMPLITUDES = 2**24
"""Each prepared piece may hold one vector of phases. They are kept up to this many amplitudes."""
_DENSE_ERROR = 1e-14
"""The error of a dense propagator, per period and per unit of ‖H‖t."""
_DENSE_BATCH_ENTRIES = 2**22


class Propagator(Protocol):
    """The evolution of vectors of one space."""

    def propagate(
        self, vector: Vector, start: float, times: np.ndarray, tolerance: float, advance: Advance
    ) -> Iterator[tuple[Vector, float]]:
        """Yield the state and its accumulated error at each of the sorted `times`.

        `vector` is the state at `start`, and is overwritten. A yielded vector is valid until the
        next one. A pulse at a time acts after it, unless it ends a period.
        """


def ignore_progress(duration: float) -> None:
    """The `Advance` of a run without a progress bar."""


def create_propagator(space: StateSpace, drive: Drive) -> Propagator:
    """Return the propagator that fits `space`."""
    if isinstance(space, DenseSpace):
        return DensePropagator(drive)
    return MatrixFreePropagator(space, drive)


def count_work_vectors(drive: Drive) -> int:
    """Return the most vectors that `MatrixFreePropagator` stores beside the state."""
    if all(function == CONSTANT for function in drive.time_functions):
        return chebyshev.WORK_VECTOR_COUNT
    return taylor.WORK_VECTOR_COUNT


def estimate_action(drive: Drive, duration: float) -> float:
    """Estimate ∫‖H‖dt from the weights of the words, for amplitudes of order 1."""
    norms = [sum(abs(c) for word, c in term.items() if word) for term in drive.all_weights]
    active, pulses = drive.is_active @ norms[: len(drive.weights)], sum(norms[len(drive.weights) :])
    return float(
        duration * (active.max() + (pulses + 2 * np.pi * drive.max_harmonic) / drive.period)
    )


def split_times(drive: Drive, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the whole periods before each time, and its offset in the next one."""
    if drive.frequency is None:
        return np.zeros(len(times), int), times
    resolutions = _TIME_RESOLUTION * np.maximum(times, drive.period)
    cycles = np.floor((times + resolutions) / drive.period)
    offsets = times - cycles * drive.period
    nearest = drive.breaks[drive.breaks[:-1].searchsorted(offsets - resolutions)]
    return cycles.astype(int), np.where(abs(offsets - nearest) <= resolutions, nearest, offsets)


class MatrixFreePropagator:
    """Taylor steps through the driven pieces, and exponentials for static pieces and pulses."""

    def __init__(self, space: StateSpace, drive: Drive) -> None:
        self._space, self._drive, self._breaks = space, drive, drive.breaks.tolist()
        self.work = space.allocate_vectors(count_work_vectors(drive))
        """Scratch vectors, which others may use between two times."""
        self._pulses: dict[int, list[int]] = {}
        for index, (boundary, _) in enumerate(drive.pulses, len(drive.weights)):
            self._pulses.setdefault(boundary, []).append(index)
        cache = lru_cache(maxsize=max(2, _CACHED_AMPLITUDES // space.dimension))
        self._get_static = cache(lambda items: StaticEvolution(space, dict(items)))
        self._get_integrator = cache(self._create_integrator)

    def propagate(
        self, vector: Vector, start: float, times: np.ndarray, tolerance: float, advance: Advance
    ) -> Iterator[tuple[Vector, float]]:
        """As `Propagator.propagate`."""
        error, error_rate = 0.0, tolerance / (times[-1] - start or 1)
        cycles, offsets = split_times(self._drive, np.append(start, times))
        for (cycle, offset), target in pairwise(
            zip(cycles.tolist(), offsets.tolist(), strict=True)
        ):
            for _ in range(cycle, target[0]):
                error += self._evolve_within_period(vector, offset, np.inf, error_rate, advance)
                offset = 0.0
            error += self._evolve_within_period(vector, offset, target[1], error_rate, advance)
            yield vector, error

    def _evolve_within_period(
        self, vector: Vector, start: float, end: float, error_rate: float, advance: Advance
    ) -> float:
        drive, breaks, error = self._drive, self._breaks, 0.0
        static_rate = _STATIC_ERROR_SHARE * error_rate
        for piece in range(bisect_right(breaks, start) - 1, bisect_left(breaks, end)):
            for index in self._pulses.get(piece, ()) if breaks[piece] >= start else ():
                pulse = self._get_static(tuple(drive.all_weights[index].items()))
                tolerance = static_rate * drive.period / len(drive.pulses)
                error += pulse.apply(vector, self.work, 1.0, tolerance)
            if piece == len(drive.durations):
                break
            lower, upper = max(start, breaks[piece]), min(end, breaks[piece + 1])
            if upper <= lower:
                continue
            if all(function == CONSTANT for function in drive.get_active_functions(piece)):
                static = self._get_static(tuple(self._sum_static_terms(piece).items()))
                is_whole = (lower, upper) == tuple(breaks[piece : piece + 2])
                duration = float(drive.durations[piece]) if is_whole else upper - lower
                error += static.apply(vector, self.work, duration, static_rate * duration, advance)
                continue
            integrator, stops = self._get_integrator(piece)
            inner_stops = stops[bisect_right(stops, lower) : bisect_left(stops, upper)]
            rate = error_rate - 2 * static_rate
            for interval in pairwise([lower, *inner_stops, upper]):
                error += integrator.evolve(vector, self.work, interval, rate, advance)
        return error

    def _sum_static_terms(self, piece: int) -> WordWeights:
        drive = self._drive
        total: WordWeights = {}
        for k in drive.get_active_terms(piece):
            for word, weight in (
                drive.weights[k].items() if drive.time_functions[k] == CONSTANT else ()
            ):
                total[word] = total.get(word, 0.0) + weight
        return total

    def _create_integrator(self, piece: int) -> tuple[taylor.TaylorIntegrator, list[float]]:
        """Also return the times at which steps must end, so that none passes over a narrow peak."""
        drive, stops = self._drive, []
        functions, terms = drive.get_active_functions(piece), drive.get_active_terms(piece)
        driven = [k for k, function in enumerate(functions) if function != CONSTANT]
        if has_possible_peaks(functions):
            starts = split_into_steps(drive, piece, np.zeros(len(functions))).starts
            stops = (self._breaks[piece] + starts).tolist()
        integrator = taylor.TaylorIntegrator(
            self._space,
            self._sum_static_terms(piece),
            [drive.weights[terms[k]] for k in driven],
            lambda times: drive.evaluate_active_amplitudes(piece, times)[:, driven],
            2 * drive.period / max(1, drive.max_harmonic),
        )
        return integrator, stops


class DensePropagator:
    """The exact propagator of one period and its powers, for a small register."""

    def __init__(self, drive: Drive) -> None:
        self._drive = drive

    def propagate(
        self, vector: Vector, start: float, times: np.ndarray, tolerance: float, advance: Advance
    ) -> Iterator[tuple[Vector, float]]:
        """As `Propagator.propagate`. The error is that of rounding, whatever `tolerance` is."""
        drive, durations = self._drive, np.diff(times, prepend=start).tolist()
        error_rate = _DENSE_ERROR * (estimate_action(drive, 1.0) + 1 / drive.period)
        states = (self._evolve_periodic if drive.frequency else self._evolve_static)(
            vector, np.append(start, times)
        )
        next(states)
        for state, time, duration in zip(states, times.tolist(), durations, strict=True):
            advance(duration)
            yield state, error_rate * (time - start)

    def _evolve_static(self, vector: Vector, times: np.ndarray) -> Iterator[Vector]:
        energies, states = np.linalg.eigh(self._drive.matrices[0])
        components = vector @ states.conj()
        for time in times - times[0]:
            yield states @ (np.exp(-1j * time * energies) * components)

    def _evolve_periodic(self, vector: Vector, times: np.ndarray) -> Iterator[Vector]:
        cycles, offsets = split_times(self._drive, times)
        current_cycle = None
        for rows in self._split_batches(offsets):
            distinct, indices = np.unique(offsets[rows], return_inverse=True)
            unitaries, propagator = compute_evolution(self._drive, distinct)
            get_power = lru_cache(maxsize=2)(lambda n, U=propagator: np.linalg.matrix_power(U, n))
            for cycle, index in zip(cycles[rows].tolist(), indices.tolist(), strict=True):
                if current_cycle is None:
                    vector, current_cycle = vector @ unitaries[index].conj(), cycle
                gap, current_cycle = cycle - current_cycle, cycle
                if gap > len(vector):
                    vector = get_power(gap) @ vector
                else:
                    for _ in range(gap):
                        vector = propagator @ vector
                yield unitaries[index] @ vector

    def _split_batches(self, offsets: np.ndarray) -> list[slice]:
        size = max(1, _DENSE_BATCH_ENTRIES // self._drive.register.dimension**2)
        if len(np.unique(offsets)) <= size:
            return [slice(None)]
        return [slice(k, k + size) for k in range(0, len(offsets), size)]


def prefers_dense(drive: Drive, times: np.ndarray) -> bool:
    """Return whether a dense propagator is faster than products with the state."""
    size = drive.register.dimension
    if size <= 64 or size > 2048:
        return size <= 64
    if drive.frequency is None:
        return estimate_action(drive, times[-1]) + 10 * len(times) > size**3 / 50_000
    cycles, offsets = split_times(drive, times)
    return cycles[-1] > size**2 / 3000 and len(np.unique(offsets)) * size**2 <= _DENSE_BATCH_ENTRIES
