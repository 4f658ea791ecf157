"""How a strong drive spreads a transition over harmonics, fitted to learned frames.

The probe is ε Z + (z/2) cos θ X, learned as it stands. Once the drive's own rotation is divided out
of exp(iK), the rest is of first order in ε, and its harmonics are the sideband amplitudes.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy
from scipy.linalg import expm
from scipy.special import jv

from symfloq.algebra import X, Y, Z, t
from symfloq.discovery.frequency_scan import FrameLearner
from symfloq.errors import ConvergenceError
from symfloq.regression.noise import compute_rms
from symfloq.regression.rounding import find_simplest_fraction

PROBE_COUNT = 8
_MAX_INDEX = 4.5
"""The largest modulation index of a probe. At 2π the kick reaches a branch point of log U."""
_FIELD = 1e-4
"""The ε at which the next order, ε², equals the learner's error over ε."""
_MAX_HARMONIC, _PHASE_COUNT = 5, 48
_MAX_MISFIT = 1e-5


class SidebandLaw(NamedTuple):
    """weight·J_(slope·m + shift)(scale·z): the harmonic m at the modulation index z."""

    weight: sympy.Expr
    slope: int
    shift: int
    scale: sympy.Expr

    def to_sympy(self, harmonic: int | sympy.Expr, index: sympy.Expr) -> sympy.Expr:
        return self.weight * sympy.besselj(self.slope * harmonic + self.shift, self.scale * index)

    def evaluate(self, harmonics: np.ndarray, indices: np.ndarray) -> np.ndarray:
        orders = self.slope * harmonics + self.shift
        return float(self.weight) * jv(orders, float(self.scale) * indices)

    def __str__(self) -> str:
        return str(self.to_sympy(*sympy.symbols("m z")))


@dataclass(frozen=True, eq=False)
class SidebandFit:
    """The law of the sidebands, and the samples that it was fitted to.

    Attributes:
        indices: The modulation indices z of the probes. Every fourth is held out.
        amplitudes: The learned amplitudes, of shape (indices, harmonics).
    """

    law: SidebandLaw
    indices: np.ndarray
    amplitudes: np.ndarray

    @property
    def harmonics(self) -> np.ndarray:
        """The harmonic m of each column of `amplitudes`."""
        return np.arange(self.amplitudes.shape[1]) - self.amplitudes.shape[1] // 2

    @property
    def is_held_out(self) -> np.ndarray:
        return np.arange(len(self.indices)) % 4 == 1

    @property
    def residuals(self) -> np.ndarray:
        return self.amplitudes - self.law.evaluate(self.harmonics, self.indices[:, None])

    @property
    def error(self) -> float:
        """The relative misfit on the held-out probes."""
        return compute_rms(self.residuals[self.is_held_out]) / compute_rms(self.amplitudes)


def fit_sidebands(learner: FrameLearner) -> SidebandFit:
    """Select the law among Bessel functions of several orders and arguments.

    Raises:
        ConvergenceError: If none fits.
    """
    offsets = np.random.default_rng([learner.seed, 2]).uniform(0.3, 1, PROBE_COUNT)
    indices = (_MAX_INDEX * (np.arange(PROBE_COUNT) + offsets) / PROBE_COUNT).round(3)
    amplitudes = np.array([_measure_sidebands(z, learner) for z in indices.tolist()])
    scales, candidates = [sympy.S.Half, sympy.S.One, sympy.Integer(2)], []
    for form in itertools.product((1, -1, 2, -2), range(-2, 3), scales):
        fit = SidebandFit(SidebandLaw(sympy.S.One, *form), indices, amplitudes)
        values, target = (
            (amplitudes - fit.residuals)[~fit.is_held_out],
            amplitudes[~fit.is_held_out],
        )
        weight = np.vdot(values, target) / np.vdot(values, values)
        fraction = find_simplest_fraction(weight - _MAX_MISFIT, weight + _MAX_MISFIT)
        law = fit.law._replace(weight=sympy.Rational(fraction))
        candidates.append((compute_rms(target - float(fraction) * values), law))
    best = SidebandFit(min(candidates, key=lambda pair: pair[0])[1], indices, amplitudes)
    if not best.error <= _MAX_MISFIT:
        raise ConvergenceError(
            f"no Bessel function fits the learned sidebands: {best.law} misses by {best.error:.1e}."
        )
    return best


def _measure_sidebands(index: float, learner: FrameLearner) -> np.ndarray:
    """The c_m of Σ c_m exp(imθ), whose real and imaginary parts multiply ε Z and ε Y."""
    frame = learner.learn_precise_frame(_FIELD * Z(0) + index / 2 * sympy.cos(t) * X(0), 1)
    phases = 2 * np.pi * np.arange(_PHASE_COUNT) / _PHASE_COUNT
    rotation = index / 2 * np.sin(phases)[:, None, None] * X(0).matrix()
    remainder = expm(1j * frame.kick(phases)) @ expm(-1j * rotation)
    slow_kick = (remainder - remainder.conj().swapaxes(1, 2)) / 2j
    projector = (Z(0) + 1j * Y(0)).matrix() / (2 * _FIELD)
    spectrum = np.fft.fft(np.einsum("ij,tji->t", projector, slow_kick), norm="forward")
    harmonics = np.arange(-_MAX_HARMONIC, _MAX_HARMONIC + 1)
    mean = np.trace(projector @ frame.hamiltonian)
    return np.where(harmonics, 1j * harmonics * spectrum[harmonics], mean).real
