"""Time dependence as a short Fourier series, whose amplitudes then become regression targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
from scipy.optimize import least_squares

from symfloq.algebra import Operator, parse_scalar, t
from symfloq.errors import InputError
from symfloq.regression.fitted_expressions import (
    MAX_RELATIVE_NOISE,
    NEGLIGIBLE_MISFIT,
    ROUNDOFF,
    SampleTable,
)
from symfloq.regression.noise import STRUCTURE_THRESHOLD, PeriodogramTest, compute_rms
from symfloq.regression.rounding import round_constant

_MAX_HARMONICS = 12
"""A time dependence with more harmonics is fitted with the time as a parameter."""
_MAX_CONDITION_NUMBER = 1e3
"""Of the sampled Fourier basis. Above it, the times do not determine the amplitudes."""


def build_fourier_basis(angle: sympy.Expr, harmonics: int) -> list[sympy.Expr]:
    """1, cos θ, sin θ, cos 2θ, …, sin(harmonics·θ), for θ = `angle`."""
    pairs = ((sympy.cos(m * angle), sympy.sin(m * angle)) for m in range(1, harmonics + 1))
    return [sympy.S.One, *(function for pair in pairs for function in pair)]


def evaluate_fourier_basis(angles: np.ndarray, harmonics: int) -> np.ndarray:
    """The functions of `build_fourier_basis` at `angles`, on a new last axis."""
    phases = np.exp(1j * angles[..., None] * np.arange(harmonics + 1))
    return np.delete(np.ascontiguousarray(phases).view(float), 1, axis=-1)


@dataclass(frozen=True)
class FourierFit:
    """Signals as Σ_k amplitudes[sample, k, signal]·functions[k].

    Attributes:
        gains: The noise amplification of each amplitude, of shape (samples, k). It is largest in
            a run that is short compared with its period.
        error: The RMS residual, over the RMS of the signals.
    """

    functions: list[sympy.Expr]
    amplitudes: np.ndarray
    gains: np.ndarray
    error: float


def fit_fourier_series(
    table: SampleTable, times: np.ndarray, signals: np.ndarray, frequency: Any, noise: float
) -> FourierFit | None:
    """The shortest Fourier series whose residual is noise, or None if there is none.

    Args:
        table: The parameter values.
        times: Of shape (samples, T).
        signals: Of shape (samples, T, signals).
        frequency: The fundamental frequency; None to search for it.
        noise: The known RMS error of the signals.
    """
    peaks = np.abs(signals).max(axis=(0, 1))
    noise = max(noise, ROUNDOFF * peaks.max(), 1e-300)
    nonzero = signals[..., peaks >= ROUNDOFF * peaks.max()]
    if (max_harmonics := min(_MAX_HARMONICS, times.shape[1] // 2 - 1)) < 0:
        return None
    misfits: dict[tuple[sympy.Expr, int], np.ndarray] = {}
    for candidate in dict.fromkeys(_generate_frequencies(table, times, nonzero, frequency)):
        angles = table.evaluate(candidate)[:, None] * times
        if np.isfinite(angles).all():
            rows = _compute_misfits(evaluate_fourier_basis(angles, max_harmonics), nonzero, noise)
            misfits |= {(candidate, harmonics): row for harmonics, row in enumerate(rows)}
    if not misfits:
        return None
    # The maximum over signals: in a mean, the noise of many words would mask one word's harmonic.
    excess = (np.array([*misfits.values()]) - np.min([*misfits.values()], axis=0)).max(axis=1)
    scores = excess + [0.02 * harmonics for _, harmonics in misfits]
    candidate, harmonics = list(misfits)[np.argmax(scores <= scores.min() + 1e-3)]
    design = evaluate_fourier_basis(table.evaluate(candidate)[:, None] * times, harmonics)
    inverse = np.linalg.pinv(design)
    residual = nonzero - design @ (inverse @ nonzero)
    error = compute_rms(residual) / (compute_rms(nonzero) or 1)
    levels = np.sqrt(np.mean(residual**2, axis=(0, 1)))
    if levels.max() > 1.5 * noise:
        significant = residual[..., levels > max(1.5 * noise, NEGLIGIBLE_MISFIT * peaks.max())]
        if (
            error >= MAX_RELATIVE_NOISE
            or _depends_on_parameters(residual, table)
            or (significant.size and _is_oscillating(significant, times, design.shape[2]))
        ):
            return None
    functions = build_fourier_basis(candidate * t, harmonics)
    return FourierFit(functions, inverse @ signals, np.linalg.norm(inverse, axis=2), error)


def _compute_misfits(design: np.ndarray, signals: np.ndarray, noise: float) -> Iterator[np.ndarray]:
    """The log RMS residual of each signal for 0, 1, … harmonics, while `design` determines them."""
    basis, triangle = np.linalg.qr(design)
    overlaps = basis.mT @ signals
    remainder = ((signals - basis @ overlaps) ** 2).sum(axis=(0, 1))
    powers = (overlaps**2).sum(axis=0)
    for size in range(1, len(powers) + 1, 2):
        if np.linalg.cond(triangle[:, :size, :size]).max() > _MAX_CONDITION_NUMBER:
            break
        freedom = len(design) * (design.shape[1] - size)
        scatter = np.sqrt((remainder + powers[size:].sum(axis=0)) / freedom)
        # An upper confidence bound: with few degrees of freedom, the scatter may be low by chance.
        yield np.log(np.maximum(scatter, noise)) + 3 / np.sqrt(freedom)


def _depends_on_parameters(residual: np.ndarray, table: SampleTable) -> bool:
    """Whether the largest parts of `residual` are smooth functions of the parameters."""
    columns = residual.reshape(len(residual), -1)
    largest = columns[:, np.argsort(-np.linalg.norm(columns, axis=0))[:9]]
    return bool(np.median(table.noise_test.score_structure(largest)) >= STRUCTURE_THRESHOLD)


def _is_oscillating(residual: np.ndarray, times: np.ndarray, fitted_count: int) -> bool:
    scores = PeriodogramTest(times).score_structure(residual, fitted_count)
    return bool(scores.max() >= 2 * STRUCTURE_THRESHOLD)


def _generate_frequencies(
    table: SampleTable, times: np.ndarray, signals: np.ndarray, given: Any
) -> Iterator[sympy.Expr]:
    """The candidates for the fundamental frequency: `given`, if it is not None."""
    if given is not None:
        frequency = parse_scalar(
            given if isinstance(given, str) else str(Operator.from_value(given))
        )
        symbols = {str(symbol): symbol for symbol in table.symbols}
        if unknown := {str(symbol) for symbol in frequency.free_symbols} - symbols.keys():
            raise InputError(f"the frequency contains {min(unknown)}, which is not in the table.")
        yield frequency.xreplace({free: symbols[str(free)] for free in frequency.free_symbols})
        return
    for symbol in table.symbols:
        yield from (symbol, 2 * sympy.pi * symbol, 2 * sympy.pi / symbol)
    if np.ptp(times[0]) > 0 and (times == times[0]).all() and times.shape[1] > 5:
        yield from _estimate_common_frequencies(times[0], signals)


def _estimate_common_frequencies(times: np.ndarray, signals: np.ndarray) -> Iterator[sympy.Expr]:
    """Frequencies that all samples share: the strongest spectral line, and its subharmonics."""
    series = np.moveaxis(signals, 1, 0).reshape(len(times), -1)
    vectors, singular, _ = np.linalg.svd(series, full_matrices=False)
    components = (vectors * singular)[:, :8]

    def compute_residual(frequency: np.ndarray, harmonics: int) -> np.ndarray:
        design = evaluate_fourier_basis(frequency[0] * times, harmonics)
        return (components - design @ np.linalg.lstsq(design, components)[0]).ravel()

    grid = np.pi / np.ptp(times) * np.arange(1, len(times) - 1, 0.25)
    peak = min(grid[:, None], key=lambda frequency: compute_rms(compute_residual(frequency, 1)))
    for divisor in (1, 2, 3):
        start = peak / divisor
        for harmonics in range(divisor, min(2 * divisor + 2, (len(times) - 3) // 2) + 1):
            fit = least_squares(compute_residual, start, args=(harmonics,), method="lm", xtol=1e-15)
            start = fit.x
            error = compute_rms(fit.fun) / max(float(np.linalg.norm(fit.jac)), 1e-300)
            yield round_constant(abs(start[0]), max(2 * error, 1e-14 * abs(start[0])))
