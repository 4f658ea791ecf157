"""How far the effective Hamiltonian is from the target, in each way of computing it.

A deviation is a real vector whose norm is about ‖H_F - scale·target‖ times the duration: an angle.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.evaluation import VectorizedCoefficients, vectorize
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.unitaries import compute_adjoint, compute_propagators
from symfloq.control.problem import DesignProblem, differentiate

type PropagatorFunction = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From a point to U, and to i U† ∂U for each parameter."""

_RELATIVE_STEP = 1e-5
"""The step of a central difference, as a fraction of a parameter's range."""
_MIN_GATE_DISTANCE = 1e-9


@dataclass(frozen=True)
class Deviation:
    """Derivatives have the parameters and then the logarithm of the scale on their last axis."""

    vector: np.ndarray
    jacobian: np.ndarray
    reference: float
    """The same norm for a zero effective Hamiltonian, by which the error is relative."""
    reference_gradient: np.ndarray


class DeviationModel(Protocol):
    """One way to compute the effective Hamiltonian."""

    def compute_deviation(self, point: np.ndarray, scale: float) -> Deviation:
        """Compare the effective Hamiltonian at `point` with `scale` times the target."""

    def estimate_scale(self, point: np.ndarray) -> float:
        """Return the norm of the effective Hamiltonian over that of the target."""

    def compute_max_scale(self, point: np.ndarray) -> float:
        """Return the largest multiple of the target that is no alias of a negative one."""


class PropagatorDeviation:
    """(T†U - 1)/√d up to a phase, for the target's propagator T. No logarithm has a branch cut."""

    def __init__(
        self,
        problem: DesignProblem,
        compute_propagator: PropagatorFunction,
        compute_area: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """`compute_area` gives ∫H dt, which selects the branch of H_F as it does in `floquet`."""
        self._problem, self._compute_propagator = problem, compute_propagator
        self._compute_area = compute_area
        target, drift = (a.matrix(None, problem.register) for a in (problem.target, problem.drift))
        energies, self._states = np.linalg.eigh(target)
        self._energies = energies - energies.mean()
        self._target = (self._states * self._energies) @ compute_adjoint(self._states)
        self.target_norm = float(self._energies.std())
        self._drift_norm = float(np.linalg.eigvalsh(drift).std())

    def compute_deviation(self, point: np.ndarray, scale: float) -> Deviation:
        """As `DeviationModel.compute_deviation`."""
        propagator, tangents = self._compute_propagator(point)
        duration, gradient = self._problem.compute_duration(point)
        angle, angle_gradient = scale * duration, scale * np.append(gradient, duration)
        gate = self._problem.gate
        if gate is None:
            gate = compute_propagators((self._energies, self._states), np.array([angle]))[0]
        overlap, size = compute_adjoint(gate) @ propagator, len(gate)
        derivatives = 1j * angle_gradient[:, None, None] * (self._target @ overlap)
        derivatives[:-1] -= 1j * overlap @ tangents
        trace = overlap.trace() or 1.0
        derivatives -= 1j * (derivatives.trace(0, 1, 2) / trace).imag[:, None, None] * overlap
        phase = abs(trace) / trace / size**0.5
        vector = (phase * overlap - np.eye(size) / size**0.5).ravel().view(float)
        jacobian = (phase * derivatives).reshape(len(derivatives), -1).view(float).T
        reference, slope = self._compute_reference(angle)
        return Deviation(vector, jacobian, reference, slope * angle_gradient)

    def _compute_reference(self, angle: float) -> tuple[float, float]:
        """Return the distance of the target's propagator from 1, and its slope in the angle."""
        phases = np.exp(-1j * angle * self._energies)
        phases *= np.exp(-1j * np.angle(phases.mean()))
        distance = float(np.linalg.norm(phases - 1)) / len(phases) ** 0.5
        if self._problem.target.words and (
            self._problem.up_to_scale or distance > _MIN_GATE_DISTANCE
        ):
            return distance, -float((self._energies * phases.imag).mean()) / distance
        if self._problem.gate is None and 0 < angle * self._drift_norm < 1:
            return angle * self._drift_norm, self._drift_norm
        return 1.0, 0.0

    def estimate_scale(self, point: np.ndarray) -> float:
        """As `DeviationModel.estimate_scale`."""
        propagator = self._compute_propagator(point)[0]
        angles = np.angle(np.linalg.eigvals(propagator) * propagator.trace().conjugate())
        return float(angles.std() / self.target_norm / self._problem.compute_duration(point)[0])

    def compute_max_scale(self, point: np.ndarray) -> float:
        """Allow half a zone between adjacent levels, beyond the multiple that the mean of H has."""
        zone_scale = (
            np.pi / np.diff(self._energies).max() / self._problem.compute_duration(point)[0]
        )
        return float(zone_scale + self.project_mean(point)[0])

    def project_mean(self, point: np.ndarray) -> tuple[float, float]:
        """Return the scale that fits the mean of H best, and the RMS angle between the two.

        The scale is 1 without `up_to_scale`. An angle of order π shows a design that reaches the
        target only modulo 2π over the duration.
        """
        area, duration = self._compute_area(point), self._problem.compute_duration(point)[0]
        scale = 1.0
        if self._problem.up_to_scale:
            overlap = np.vdot(self._target, area).real
            scale = max(0.0, float(overlap / (self._energies @ self._energies) / duration))
        difference, size = area - scale * duration * self._target, len(area)
        difference -= difference.trace() / size * np.eye(size)
        return scale, float(np.linalg.norm(difference) / size**0.5)


class CoefficientDeviation:
    """The differences of the coefficients of words, on any lattice."""

    def __init__(
        self,
        problem: DesignProblem,
        words: list[Word],
        compute_coefficients: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        weigh_word: Callable[[Word], float],
    ) -> None:
        """`words` includes the target's. The function gives their coefficients and Jacobian."""
        self._problem, self._words, self._compute_coefficients = (
            problem,
            words,
            compute_coefficients,
        )
        self._weights = np.array([weigh_word(word) for word in words])
        self._target = select_coefficients(problem.target.evaluate_coefficients(), words)
        drift = [abs(c) * weigh_word(w) for w, c in problem.drift.evaluate_coefficients().items()]
        self._norm = float(np.linalg.norm(self._weights * self._target) or np.linalg.norm(drift))

    def compute_deviation(self, point: np.ndarray, scale: float) -> Deviation:
        """As `DeviationModel.compute_deviation`."""
        coefficients, jacobian = self._compute_coefficients(point)
        duration, gradient = self._problem.compute_duration(point)
        difference = coefficients - scale * self._target
        jacobian = np.c_[
            jacobian + np.outer(difference, gradient / duration), -scale * self._target
        ]
        weights, norm = duration * self._weights, scale * self._norm
        return Deviation(
            weights * difference,
            weights[:, None] * jacobian,
            duration * norm or 1.0,
            norm * np.append(gradient, duration),
        )

    def estimate_scale(self, point: np.ndarray) -> float:
        """As `DeviationModel.estimate_scale`."""
        return float(
            np.linalg.norm(self._weights * self._compute_coefficients(point)[0]) / self._norm
        )

    def compute_max_scale(self, point: np.ndarray) -> float:
        """Return infinity, since coefficients have no aliases."""
        return np.inf

    def list_differences(
        self, point: np.ndarray, scale: float
    ) -> list[tuple[Operator, float, float]]:
        """Return each word with the coefficient of H_F - scale·target, and its weight."""
        differences = self._compute_coefficients(point)[0] - scale * self._target
        operators = map(self._problem.create_word, self._words)
        return list(zip(operators, differences.tolist(), self._weights.tolist(), strict=True))


def select_coefficients(coefficients: Mapping[Word, complex], words: list[Word]) -> np.ndarray:
    """Return the real coefficient of each of `words`."""
    return np.array([coefficients.get(word, 0).real for word in words])


def compile_coefficients(
    operator: Operator, words: list[Word], names: list[str]
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Return the map from a point to the coefficients of `words` and their exact Jacobian."""
    compiled = VectorizedCoefficients([operator.words.get(word, {}) for word in words], names)
    derivatives = [differentiate(function, names) for function in compiled.functions]
    rows = [[row.get(k, sympy.S.Zero) for k in range(len(names))] for row in derivatives]
    evaluate = vectorize([entry for row in rows for entry in row], names)

    def compute_coefficients(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = evaluate(*point.tolist()).reshape(len(rows), len(names))
        return compiled(*point.tolist()).real, (compiled.table.T @ slopes).real

    return compute_coefficients


def differentiate_numerically(
    function: Callable[[np.ndarray], Any], point: np.ndarray, ranges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return an array-valued function at `point`, and its central differences on a first axis."""
    shifts = np.diag(_RELATIVE_STEP * ranges)
    slopes = [(function(point + d) - function(point - d)) / (2 * d.sum()) for d in shifts]
    return function(point), np.array(slopes)
