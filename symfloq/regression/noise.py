"""Statistical tests that distinguish white noise from structure in a residual."""

import numpy as np

STRUCTURE_THRESHOLD = 7.0
"""The log likelihood ratio above which a column is not noise. Noise exceeds it once in 10⁴."""

_MAX_SAMPLES = 256
"""Samples in the Gaussian-process test, whose cost is cubic in their number."""
_MAX_RUNS, _MAX_TIMES = 32, 64
"""Runs, and times per run, in the periodogram test. They bound its memory."""


def compute_rms(values: np.ndarray) -> float:
    """The root mean square of all entries; 0 for an empty array."""
    return float(np.sqrt(np.mean(np.abs(values) ** 2))) if np.size(values) else 0.0


def compute_ranks(x: np.ndarray) -> np.ndarray:
    """For each entry, the number of smaller entries in its row. scipy.stats is slow to import."""
    return np.array([np.sort(row).searchsorted(row) for row in x])


def find_outliers(residual: np.ndarray) -> np.ndarray:
    """The indices at which |residual| exceeds six times its 80% quantile."""
    magnitudes = np.abs(residual)
    return np.flatnonzero(magnitudes > 6 * np.quantile(magnitudes, 0.8))


class WhiteNoiseTest:
    """A likelihood-ratio test of white noise against Gaussian processes in the parameters.

    Args:
        x: Parameter values, of shape (parameters, samples).
        times: If the samples are consecutive time series, their times, of shape (runs, T).
    """

    def __init__(self, x: np.ndarray, times: np.ndarray | None = None) -> None:
        self.rows = np.linspace(0, x.shape[1] - 1, min(x.shape[1], _MAX_SAMPLES)).astype(int)
        points = compute_ranks(x[:, self.rows]) / len(self.rows)
        distances = (points[:, :, None] - points[:, None]) ** 2
        kernels = [np.exp(-distances.sum(axis=0) / length**2) for length in (0.2, 0.5, 1.2)]
        if len(x) > 1:  # An additive kernel detects a function of one parameter in fewer samples.
            kernels.append(np.exp(-distances / 0.2**2).mean(axis=0))
        self.spectra = [np.linalg.eigh(kernel) for kernel in kernels]
        self.periodogram = None if times is None else PeriodogramTest(times)

    def score_structure(self, columns: np.ndarray) -> np.ndarray:
        """For each column, the log likelihood ratio of the best Gaussian process to white noise."""
        best = self.periodogram.score_structure(columns) if self.periodogram else 0.0
        columns = columns[self.rows].reshape(len(self.rows), -1)
        columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
        for eigenvalues, vectors in self.spectra:
            variances = 1 + np.outer(np.logspace(-2, 6, 13), np.maximum(eigenvalues, 0))
            misfit = np.maximum((1 / variances) @ (vectors.T @ columns) ** 2, 1e-300)
            ratio = -0.5 * (len(self.rows) * np.log(misfit) + np.log(variances).sum(1)[:, None])
            best = np.maximum(best, ratio.max(axis=0))
        return np.where(columns.any(axis=0), best, 0.0)


class PeriodogramTest:
    """A test for oscillations in time series, whose frequency may differ between runs.

    A fast oscillation in ωt resembles noise across the parameters, but not along one run.

    Args:
        times: The times of the samples, of shape (runs, T).
    """

    def __init__(self, times: np.ndarray) -> None:
        self.shape, times = times.shape, times[:_MAX_RUNS, :_MAX_TIMES]
        times = times - times[:, :1]
        spans = np.maximum(np.ptp(times, axis=1, keepdims=True), 1e-300)
        frequencies = np.pi * np.arange(0, times.shape[1] - 1, 0.5)
        self.transform = np.exp(1j * frequencies[:, None] * (times / spans)[:, None])

    def score_structure(self, columns: np.ndarray, fitted_count: int = 0) -> np.ndarray:
        """Each column's log likelihood ratio, after a fit of `fitted_count` numbers to each run."""
        run_count, _, time_count = self.transform.shape
        residual = columns.reshape(*self.shape, -1)[:run_count, :time_count]
        peaks = (np.abs(self.transform @ residual) ** 2).max(axis=1, initial=0)
        peaks *= (1 - fitted_count / self.shape[1]) / np.maximum((residual**2).sum(axis=1), 1e-300)
        # The highest peak of white noise has a Gumbel distribution with standard deviation 1.3.
        # Its tail is heavier than a normal one, so the log likelihood ratio is halved.
        excess = np.maximum(peaks.mean(axis=0) - np.log(time_count) - 0.6, 0)
        return run_count * (excess / 1.3) ** 2 / 4


def estimate_noise_weights(residual: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Maximum-likelihood sample weights for noise that is part absolute and part relative."""
    scale = compute_rms(fitted)
    best, max_likelihood = np.ones(len(fitted)), -np.inf
    if not scale or not residual.any():
        return best
    for crossover in (np.inf, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3):
        weights = 1 / np.hypot(1, fitted / (crossover * scale))
        likelihood = np.log(weights).sum() - len(fitted) * np.log(compute_rms(residual * weights))
        if likelihood > max_likelihood + 1:
            best, max_likelihood = weights, likelihood
    return best / compute_rms(best)
