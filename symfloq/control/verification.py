"""The error of a design, from the exact solution or the exact evolution of a finite problem."""

from dataclasses import dataclass

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.unitaries import compute_adjoint, compute_exponential, compute_logarithm
from symfloq.algebra.word_basis import WordBasis
from symfloq.control.problem import DesignProblem
from symfloq.errors import InputError
from symfloq.evolution.floquet import floquet

MAX_DENSE_DIMENSION = 1024
"""Above this, one random state stands for all."""
_ERROR_STEP = 1e-5
_MIN_GATE_DISTANCE = 1e-9
_STATE_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Verification:
    """`error` and `sensitivities` are as in `DriveDesign`."""

    error: float
    infidelity: float
    sensitivities: np.ndarray
    overlap: np.ndarray | None
    """T†U, if it is a dense matrix."""


def compute_exact_propagator(problem: DesignProblem, point: np.ndarray) -> np.ndarray:
    """Return exp(-iH_F·duration) in the problem's gauge."""
    frame = floquet(problem.model, problem.to_values(point), problem.gauge, sites=problem.register)
    if problem.gauge == "magnus":
        return np.linalg.matrix_power(frame.propagator, problem.periods)
    return compute_exponential(frame.hamiltonian * problem.compute_duration(point)[0])


def _compute_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the relative distance of two states or unitaries, up to a phase."""
    phase = np.exp(1j * np.angle(np.vdot(first, second)))
    return float(np.linalg.norm(phase * first - second) / np.linalg.norm(first))


def verify_design(
    problem: DesignProblem, point: np.ndarray, scale: float, units: np.ndarray
) -> Verification:
    """Compare the exact evolution at `point` with that under `scale` times the target."""
    register, duration = problem.register, problem.compute_duration(point)[0]
    if is_dense := register.dimension <= MAX_DENSE_DIMENSION:
        initial = np.eye(register.dimension)

        def evolve_exactly(point: np.ndarray) -> np.ndarray:
            return compute_exact_propagator(problem, point)

        def evolve_static(operator: Operator) -> np.ndarray:
            return compute_exponential(duration * operator.matrix(None, register))
    else:
        from symfloq.dynamics.evolve import evolve_state

        if problem.gauge != "magnus":
            raise InputError(
                f"above {MAX_DENSE_DIMENSION} states, a design needs the Magnus gauge."
            )
        initial = np.random.default_rng(0).standard_normal(2 * register.dimension).view(complex)
        initial /= np.linalg.norm(initial)

        def evolve_exactly(point: np.ndarray) -> np.ndarray:
            arguments = (
                problem.model,
                initial,
                None,
                problem.to_values(point),
                None,
                _STATE_TOLERANCE,
            )
            return evolve_state(
                *arguments, periods=[problem.periods], sites=register
            ).final_state.values

        def evolve_static(operator: Operator) -> np.ndarray:
            arguments = operator, initial, [duration], None, None, _STATE_TOLERANCE
            return evolve_state(*arguments, sites=register).final_state.values

    actual = evolve_exactly(point)
    expected = evolve_static(scale * problem.target) if problem.gate is None else problem.gate
    reference = 1.0
    if (
        problem.gate is None
        and (reference := _compute_distance(initial, expected)) < _MIN_GATE_DISTANCE
    ):
        # As for small angles, but at most 1.
        weak_drift = evolve_static(_ERROR_STEP * problem.drift)
        reference = min(1.0, _compute_distance(initial, weak_drift) / _ERROR_STEP)
        reference = reference if problem.drift.words else 1.0
    sensitivities = []
    for index, unit in enumerate(units, len(problem.bounds)):
        shift = _ERROR_STEP / unit * np.eye(len(point))[index]
        distance = _compute_distance(evolve_exactly(point + shift), evolve_exactly(point - shift))
        sensitivities.append(distance / (2 * _ERROR_STEP))
    distance = _compute_distance(expected, actual)
    overlap = compute_adjoint(expected) @ actual if is_dense else None
    infidelity = distance**2 * (1 - distance**2 / 4)
    return Verification(distance / reference, infidelity, np.array(sensitivities), overlap)


def list_differences(
    problem: DesignProblem, point: np.ndarray, overlap: np.ndarray, count: int
) -> list[tuple[Operator, float, float]]:
    """Return the largest words of i log(T†U)/duration, which is H_F - target to first order."""
    logarithm = compute_logarithm((overlap * np.exp(-1j * np.angle(overlap.trace())))[None])[0]
    basis = WordBasis(problem.register)
    weights = basis.compute_coefficients(logarithm).real / -problem.compute_duration(point)[0]
    indices = 1 + np.argsort(-abs(weights[1:]))[:count]
    return [(basis.get_operator(index), weights[index], 1.0) for index in indices.tolist()]
