"""Frames of one model, learned at several frequencies of both signs and split into orders."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from symfloq import learning
from symfloq.algebra import Operator
from symfloq.discovery.brackets import BracketEvaluator, FramePart
from symfloq.drives.drive import Drive
from symfloq.errors import ConvergenceError
from symfloq.learning import LearnedFrame
from symfloq.learning.training import INTERRUPTED
from symfloq.regression.noise import compute_rms

_TOLERANCE = 1e-12
"""The residual of a learned frame: near double precision, since each order costs digits."""
_FITTED_ORDERS = 24
"""Powers of 1/Ω in the fit of one order. Higher ones are below `_TOLERANCE` in a scan."""


@dataclass
class FrameLearner:
    """Learns frames in one gauge. `frame_count` counts the precise ones."""

    gauge: str
    seed: int
    advance: Callable[..., None]
    frame_count: int = 0

    def learn_frame(self, hamiltonian: Any, values: Any = None, **options: Any) -> LearnedFrame:
        """A frame, converged or not. `options` are passed to `learn`."""
        with warnings.catch_warnings(action="ignore", category=learning.NotConvergedWarning):
            frame = learning.learn(
                hamiltonian, values, self.seed, gauge=self.gauge, progress=False, **options
            )
        if frame.failure == INTERRUPTED:
            raise KeyboardInterrupt
        return frame

    def learn_precise_frame(
        self, hamiltonian: Operator, sites: Any, **options: Any
    ) -> LearnedFrame:
        """A frame within `_TOLERANCE`, polished only if the network does not converge."""
        options |= {"tolerance": _TOLERANCE, "sites": sites}
        frame = self.learn_frame(hamiltonian, restarts=1, steps=100, **options)
        if not frame.converged:
            frame = self.learn_frame(hamiltonian, polish=True, **options)
        if not frame.converged and not frame.residual < 1e3 * _TOLERANCE:
            raise ConvergenceError(f"a frame could not be learned: {frame.failure}.")
        self.frame_count += 1
        self.advance()
        return frame


@dataclass
class SampledCalculus:
    """The `PeriodicCalculus` at frequency 1, on arrays of shape (equally spaced phases, d, d)."""

    hamiltonian: np.ndarray
    gauge: str

    def compute_bracket(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return 1j * (a @ b - b @ a)

    def compute_mean(self, operator: np.ndarray) -> np.ndarray:
        return operator.mean(axis=0, keepdims=True)

    def compute_integral(self, operator: np.ndarray) -> np.ndarray:
        size = len(self.hamiltonian)
        spectrum = np.fft.fft(np.broadcast_to(operator, self.hamiltonian.shape), axis=0)
        spectrum[0] = 0
        spectrum[1:] /= 1j * np.fft.fftfreq(size, 1 / size)[1:, None, None]
        integral = np.fft.ifft(spectrum, axis=0)
        return integral - integral[0] if self.gauge == "magnus" else integral

    def sum_terms(self, terms: list[tuple[Fraction, np.ndarray]]) -> np.ndarray:
        return sum((float(w) * term for w, term in terms), np.zeros_like(self.hamiltonian))


def compute_chebyshev_nodes(count: int, radius: float) -> np.ndarray:
    """`count` Chebyshev nodes in [-radius, radius]. An even `count` avoids zero."""
    return radius * np.cos(np.pi * (np.arange(count) + 0.5) / count)


def compute_scan_ratios(order: int) -> np.ndarray:
    """The values of the small parameter at which frames separate the orders through `order`."""
    return compute_chebyshev_nodes(2 * max(order, 3) + 2, 0.08 * max(order, 3))


class FrameScan:
    """Frames at several values `ratios` of a small parameter, to be split into its powers.

    Args:
        evaluator: Evaluates brackets on the model's matrices.
        ratios: The small parameter of each frame.
        learned: Each frame's kick and effective Hamiltonian, of shape (frames, phases, d, d).
        residual: The largest residual of the frames.
        polished: Whether any of them was polished.
    """

    def __init__(
        self,
        evaluator: BracketEvaluator,
        ratios: np.ndarray,
        learned: dict[FramePart, np.ndarray],
        residual: float,
        polished: bool,
    ) -> None:
        self.evaluator, self.ratios, self.learned = evaluator, ratios, learned
        self.accuracy, self.polished = max(_TOLERANCE, residual), polished

    def compute_remainders(self, part: FramePart, order: int) -> np.ndarray:
        """Each frame's kick or effective Hamiltonian, less the orders below `order`."""
        lower, ratios = self.evaluator.terms[part][:order], self.ratios[:, None, None, None]
        return self.learned[part] - sum(ratios**n * term for n, term in enumerate(lower))

    def estimate_term(self, part: FramePart, order: int) -> tuple[np.ndarray, float]:
        """The learned term of `order` and its standard error, once the lower orders are known.

        This is a fit in powers of `ratios`, with a unit Gaussian prior on the higher orders.
        """
        noise = self.accuracy * np.abs(self.ratios) ** (part == "kick")
        design = self.ratios[:, None] ** (order + np.arange(_FITTED_ORDERS)) / noise[:, None]
        system = np.vstack([design, np.diag([0.0, *np.ones(_FITTED_ORDERS - 1)])])
        norms = np.linalg.norm(system, axis=0)
        weights = np.linalg.pinv(system / norms, rcond=1e-15)[0] / norms[0]
        term = np.tensordot(weights[: len(noise)] / noise, self.compute_remainders(part, order), 1)
        return term, float(np.linalg.norm(weights)) * compute_rms(
            self.evaluator.calculus.hamiltonian
        )


class FrequencyScan(FrameScan):
    """Frames of a numeric `model` at the given `ratios` of its energy to the frequency.

    Scaling H by s is equivalent to dividing the frequency by s, however the frequency is written.
    All arrays are in units of `energy`, which is twice the spectral norm of H. The grid `phases`
    resolves all harmonics through `order`.
    """

    def __init__(
        self,
        model: Operator,
        ratios: np.ndarray,
        order: int,
        learner: FrameLearner,
        sites: Any = None,
    ) -> None:
        drive = Drive.from_model(model, sites=sites)
        assert drive.frequency is not None
        size = 2 * drive.max_harmonic * (order + 1) + 1
        self.phases = 2 * np.pi * np.arange(size) / size
        times = self.phases / drive.frequency
        matrices = drive.evaluate_hamiltonian(times)
        # The trace of H enters K, so the scale is the norm and not the spectral width.
        self.energy = 2 * float(np.abs(np.linalg.eigvalsh(matrices)).max())
        scales = np.array([float(f"{x * drive.frequency / self.energy:.4g}") for x in ratios])
        frames = [learner.learn_precise_frame(s * model, drive.register) for s in scales.tolist()]
        effective = np.array([frame.hamiltonian for frame in frames]) / self.energy
        super().__init__(
            BracketEvaluator(SampledCalculus(matrices / self.energy, learner.gauge)),
            scales * self.energy / drive.frequency,
            {
                "kick": np.array([frame.kick(times) for frame in frames]),
                "hamiltonian": effective[:, None] / scales[:, None, None, None],
            },
            max(frame.residual for frame in frames),
            any(frame.polished for frame in frames),
        )
