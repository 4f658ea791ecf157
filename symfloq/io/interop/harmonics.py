"""Periodic coefficients that keep no formula, as sums of harmonics fitted to their samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, t
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.projection import project
from symfloq.errors import InputError

MAX_HARMONIC = 31
"""The highest harmonic that is fitted to samples, each of which may be a dense matrix."""
SAMPLE_COUNT = 2 * MAX_HARMONIC + 2


def fit_function(function: Callable[[float], Any], frequency: float) -> Operator:
    """Return a scalar function of the time as a multiple of the identity."""
    times = choose_sample_times(frequency)
    return fit_samples(times, np.array(list(map(function, times))), frequency, MAX_HARMONIC)


def fit_samples(
    times: np.ndarray, samples: np.ndarray, frequency: float, *degrees: int
) -> Operator:
    """Return the result of `fit_harmonics` for scalar samples, as a multiple of the identity."""
    harmonics, rounding = fit_harmonics(times, samples, frequency, *degrees)
    fit = Operator.sum_operators(
        project(c * np.eye(2), None, rounding) * sinusoid for sinusoid, c in harmonics
    )
    return Operator.from_value(fit.coefficient(1))


def choose_sample_times(frequency: float) -> np.ndarray:
    """Return a uniform grid over one period, and times outside it that expose aliasing."""
    phases = np.append(np.arange(SAMPLE_COUNT) / SAMPLE_COUNT, [1.234, -2.718])
    return 2 * np.pi / frequency * phases


def fit_harmonics(
    times: np.ndarray, samples: np.ndarray, frequency: float, *degrees: int
) -> tuple[list[tuple[sympy.Expr, Any]], float]:
    """Fit the samples with harmonics up to the first of `degrees` that is exact up to rounding.

    Returns:
        The pairs (cosine or sine, coefficient), and the rounding error of the coefficients.
    """
    flat, rounding = samples.reshape(len(times), -1), 1e-13 * np.abs(samples).max()
    for degree in degrees:
        angles = np.outer(times, frequency * np.arange(degree + 1))
        design = np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
        if np.linalg.cond(design) > 100:
            break
        coefficients = np.linalg.pinv(design) @ flat
        if np.abs(design @ coefficients - flat).max() <= 1e3 * rounding:
            basis = [(sympy.cos, m) for m in range(degree + 1)]
            basis += [(sympy.sin, m) for m in range(1, degree + 1)]
            return [
                (function(m * from_sympy.to_exact(frequency) * t), row.reshape(samples.shape[1:]))
                for (function, m), row in zip(basis, coefficients, strict=True)
                if np.abs(row).max() > rounding
            ], rounding
    raise InputError(
        f"the samples are no sum of the first {MAX_HARMONIC} harmonics of {frequency}, "
        "or do not cover a period."
    )
