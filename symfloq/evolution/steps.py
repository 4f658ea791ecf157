"""A smooth piece of a drive, split into steps on which each amplitude is a polynomial."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from symfloq.drives.components import Sinusoid
from symfloq.drives.drive import Drive
from symfloq.errors import ConvergenceError, TooLargeError


@dataclass(frozen=True)
class _StepSettings:
    """The action of an interval is ‖H‖ times its duration."""

    degree: int = 21
    """The degree of the Chebyshev interpolant of each amplitude."""
    steps_per_cycle: float = 2.9
    """With this many steps per cycle, `degree` interpolates a sinusoid up to rounding."""
    step_action: float = 12.0
    """A longer step would lose digits, since the terms of its Taylor series cancel."""
    max_action: float = 1e6
    """The limit for a time-dependent piece, whose cost is proportional to its action."""
    rounding_error: float = 2e-15
    """The relative error of a sampled amplitude, per harmonic."""


_SETTINGS = _StepSettings()


class PolynomialSteps(NamedTuple):
    """Steps in time order. Up to rounding, the polynomials are the amplitudes for x in [-1, 1]."""

    starts: np.ndarray
    """The offsets from the start of the piece."""
    durations: np.ndarray
    polynomials: np.ndarray
    """The coefficient of x**l in active term k, at [step, k, l]."""


def split_into_steps(drive: Drive, piece: int, norms: np.ndarray) -> PolynomialSteps:
    """Return the steps of a piece whose active terms have these norms.

    Raises:
        TooLargeError: If the action of the piece is past the limit.
        ConvergenceError: If an amplitude is singular.
    """
    functions = drive.get_active_functions(piece)
    sinusoids = [function for function in functions if isinstance(function, Sinusoid)]
    if len(sinusoids) < len(functions):
        return _split_adaptively(drive, piece, norms)
    max_frequency = max(sinusoid.frequency for sinusoid in sinusoids)
    count = _count_steps(float(drive.durations[piece]), sum(norms.tolist()), max_frequency)
    duration = float(drive.durations[piece]) / count
    angles = tuple((sinusoid.frequency * duration / 2, sinusoid.is_sine) for sinusoid in sinusoids)
    exponents, interpolants = _interpolate_sinusoids(angles)
    midpoints = np.arange(1.0, 2 * count, 2) + 2 * float(drive.breaks[piece]) / duration
    polynomials = (np.exp(midpoints[:, None, None] * exponents) * interpolants).real
    starts = np.arange(0.0, count) * duration
    return PolynomialSteps(starts, np.array([duration] * count), polynomials)


def _count_steps(duration: float, norm: float, max_frequency: float) -> int:
    if (action := norm * duration) > _SETTINGS.max_action:
        raise TooLargeError(
            f"‖H‖ times the period is {action:.3g}, past the limit of {_SETTINGS.max_action:g}. "
            "Remove the largest terms with rotate first."
        )
    cycles = max_frequency * duration / (2 * np.pi)
    return int(max(action / _SETTINGS.step_action, _SETTINGS.steps_per_cycle * cycles)) + 1


@cache
def _create_interpolation_maps() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return nodes in [0, 1], and the maps from values to Chebyshev series to power series."""
    degree = _SETTINGS.degree
    nodes, to_powers = chebyshev.chebpts2(degree + 1), np.zeros((degree + 1, degree + 1))
    to_powers[0, 0] = to_powers[1, 1] = 1
    for n in range(2, degree + 1):  # T_n = 2x T_(n-1) - T_(n-2)
        to_powers[n, 1:] = 2 * to_powers[n - 1, :-1]
        to_powers[n] -= to_powers[n - 2]
    return (nodes + 1) / 2, np.linalg.inv(chebyshev.chebvander(nodes, degree)).T, to_powers


@lru_cache(maxsize=64)
def _interpolate_sinusoids(
    sinusoids: tuple[tuple[float, bool], ...],
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair (θ, is_sine), return iθ and the polynomial exp(iθx), times -i for a sine."""
    nodes, to_chebyshev, to_powers = _create_interpolation_maps()
    angles, is_sine = np.array(sinusoids).T[..., None]
    series = np.exp(1j * angles * (2 * nodes - 1)) @ to_chebyshev
    series[np.abs(series) < _SETTINGS.rounding_error / 4] = 0
    return 1j * angles, np.where(is_sine, -1j, 1) * _trim_zero_powers(series @ to_powers)


def _trim_zero_powers(polynomials: np.ndarray) -> np.ndarray:
    return polynomials[..., : polynomials.nonzero()[-1].max(initial=0) + 1]


def _split_adaptively(drive: Drive, piece: int, norms: np.ndarray) -> PolynomialSteps:
    """Interpolate the amplitudes on each step, and bisect the steps whose error is too large."""
    nodes, to_chebyshev, to_powers = _create_interpolation_maps()
    piece_start, piece_duration = float(drive.breaks[piece]), float(drive.durations[piece])
    offsets, samples = drive.sample_peaks(piece)
    mean_norm = np.trapezoid(np.abs(samples) @ norms, offsets) / piece_duration
    count = _count_steps(piece_duration, mean_norm, 2 * np.pi * drive.max_harmonic / drive.period)
    peaks, noise = np.abs(samples).max(axis=0), _SETTINGS.rounding_error * (1 + drive.max_harmonic)
    duration, accepted = piece_duration / count, []
    starts = duration * np.arange(count)
    while len(starts):
        if duration < 1e-16 * piece_duration or len(starts) > _SETTINGS.max_action:
            raise ConvergenceError(f"the drive is singular near t = {piece_start + starts[0]:.6g}.")
        times = piece_start + np.add.outer(starts, duration * nodes)
        values = drive.evaluate_active_amplitudes(piece, times).swapaxes(1, 2)
        peaks = np.maximum(peaks, np.abs(values).max(axis=(0, 2)))
        series = values @ to_chebyshev
        series[np.abs(series) < noise / 8 * peaks[:, None]] = 0
        polynomials = series @ to_powers
        # A shorter step contributes less error, so its tolerance is larger: a kink is accepted.
        tolerance = noise * peaks * piece_duration / duration
        is_accepted = (np.abs(series[..., -2:]) <= tolerance[:, None]).all(axis=(1, 2))
        actions = np.abs(polynomials).sum(axis=2) @ norms * duration
        is_accepted &= actions < 4 * _SETTINGS.step_action
        # The samples around the peaks reveal a peak between the interpolation nodes.
        lower, upper = np.searchsorted(offsets, [starts, starts + duration])
        for step in np.flatnonzero(is_accepted & (lower < upper)):
            rows = slice(lower[step], upper[step])
            points = 2 * (offsets[rows] - starts[step]) / duration - 1
            errors = chebyshev.chebval(points, series[step].T).T - samples[rows]
            is_accepted[step] = (np.abs(errors) <= 100 * tolerance).all()
        durations = np.full(is_accepted.sum(), duration)
        accepted.append((starts[is_accepted], durations, polynomials[is_accepted]))
        duration /= 2
        starts = np.add.outer(starts[~is_accepted], [0, duration]).ravel()
    starts, durations, polynomials = map(np.concatenate, zip(*accepted, strict=True))
    order = np.argsort(starts)
    return PolynomialSteps(starts[order], durations[order], _trim_zero_powers(polynomials[order]))
