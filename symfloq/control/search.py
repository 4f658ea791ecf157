"""Bounded least squares from several starts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from symfloq.control.deviations import Deviation, DeviationModel
from symfloq.control.problem import DesignProblem

_ERROR_STEP = 1e-5
"""The change of an error parameter, as an angle, for the derivatives of its first-order effect."""
_MAX_LOG_SCALE = 40.0
_MAX_SINE = 0.98
"""Beyond this, a parameter counts as near its bound."""
_MAX_EVALUATIONS = 200
_STALL_STEPS, _STALL_RATIO = 12, 0.97
"""A descent is abandoned if this many steps have not lowered the error by this factor."""


@dataclass(frozen=True)
class Candidate:
    """The end of a descent."""

    point: np.ndarray
    scale: float
    history: list[float]
    """The norm of the residual after each step."""

    @property
    def error(self) -> float:
        """The last norm."""
        return self.history[-1]


class Search:
    """The residual is the relative deviation, and then its slope in each error parameter."""

    def __init__(self, problem: DesignProblem, model: DeviationModel, units: np.ndarray) -> None:
        """`units` are the slopes that the error parameters would have without any cancellation."""
        self._problem, self._model, self._units = problem, model, units
        self._lower, upper = np.array(list(problem.bounds.values())).T
        self._ranges, self._count = upper - self._lower, len(upper)
        self._compute_residual = lru_cache(maxsize=1)(self._compute_residual)  # type: ignore[method-assign]

    def _decode_variables(self, variables: Iterable[float]) -> tuple[np.ndarray, float]:
        """The variables are fractions of the ranges, and perhaps the logarithm of the scale."""
        fractions, log_scale = np.split(np.array(variables), [self._count])
        errors = list(self._problem.nominal_errors.values())
        point = np.append(self._lower + self._ranges * fractions, errors)
        if not self._problem.up_to_scale:
            return point, 1.0
        return point, min(float(np.exp(log_scale[0])), self._model.compute_max_scale(point))

    def _compute_residual(self, variables: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        point, scale = self._decode_variables(variables)
        center: Deviation = self._model.compute_deviation(point, scale)
        vectors = [center.vector / center.reference]
        jacobians = [
            (center.jacobian - np.outer(vectors[0], center.reference_gradient)) / center.reference
        ]
        for index, unit in enumerate(self._units, self._count):
            shift = _ERROR_STEP / unit * np.eye(len(point))[index]
            above, below = (
                self._model.compute_deviation(point + d, scale) for d in (shift, -shift)
            )
            vectors.append(center.jacobian[:, index] / unit)
            jacobians.append((above.jacobian - below.jacobian) / (2 * _ERROR_STEP))
        jacobian = np.vstack(jacobians)
        is_free_scale = scale == np.exp(variables[-1])  # and not held at its maximum
        columns = np.c_[jacobian[:, : self._count] * self._ranges, is_free_scale * jacobian[:, -1]]
        return np.concatenate(vectors), columns[:, : len(variables)]

    def _encode_point(self, point: np.ndarray, scale: float | None = None) -> np.ndarray:
        fractions = ((point[: self._count] - self._lower) / self._ranges).clip(0, 1)
        if not self._problem.up_to_scale:
            return fractions
        log_scale = np.log(scale or self._model.estimate_scale(point) or 1)
        return np.append(fractions, log_scale.clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE))

    def compute_error(self, point: np.ndarray, scale: float | None = None) -> float:
        """Return the norm of the residual at `point`."""
        return float(
            np.linalg.norm(self._compute_residual(tuple(self._encode_point(point, scale)))[0])
        )

    def descend(self, point: np.ndarray, goal: float, scale: float | None = None) -> Candidate:
        """Minimize from `point` and `scale`, until a minimum or an error below `goal`."""
        self._compute_residual.cache_clear()  # type: ignore[attr-defined]
        history, start = [self.compute_error(point, scale)], self._encode_point(point, scale)
        is_scale = np.arange(len(start)) == self._count
        # As sines of free angles, the fractions need half as many steps as with bounds.
        angles = np.where(is_scale, start, np.arcsin((2 * start - 1).clip(-_MAX_SINE, _MAX_SINE)))

        def map_angles(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            x = angles + shifts
            log_scales = x.clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE)
            variables = np.where(is_scale, log_scales, (1 + np.sin(x)) / 2)
            return variables, np.where(is_scale, 1, np.cos(x) / 2)

        variables = self._minimize_residual(map_angles, 0 * start, (-np.inf, np.inf), history, goal)
        # A sine is flat at a bound, where a minimum then converges slowly.
        if history[-1] > goal and (abs(2 * variables[: self._count] - 1) > _MAX_SINE).any():
            bounds = np.where(is_scale, -_MAX_LOG_SCALE, 0), np.where(is_scale, _MAX_LOG_SCALE, 1)
            variables = self._minimize_residual(
                lambda x: (x, np.ones(1)), variables, bounds, history, goal
            )
        return Candidate(*self._decode_variables(variables), history)

    def _minimize_residual(
        self,
        transform: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        start: np.ndarray,
        bounds: Any,
        history: list[float],
        goal: float,
    ) -> np.ndarray:
        """`transform` gives the variables and their slopes. Each step extends `history`."""
        first_step = len(history)

        def record_step(intermediate_result: dict[str, float]) -> None:
            history.append(error := (2 * intermediate_result["cost"]) ** 0.5)
            is_long = len(history) - first_step > _STALL_STEPS
            if error <= goal or (is_long and error > _STALL_RATIO * history[-_STALL_STEPS]):
                raise StopIteration

        def compute_jacobian(x: np.ndarray) -> np.ndarray:
            variables, slopes = transform(x)
            return self._compute_residual(tuple(variables))[1] * slopes

        result = least_squares(
            lambda x: self._compute_residual(tuple(transform(x)[0]))[0],
            start,
            compute_jacobian,
            bounds,
            ftol=1e-10,
            xtol=1e-12,
            gtol=1e-15,
            max_nfev=_MAX_EVALUATIONS,
            callback=record_step,
        )
        history[max(first_step, len(history) - 1) :] = [float(np.linalg.norm(result.fun))]
        return transform(result.x)[0]

    def find_best(
        self, starts: Iterable[np.ndarray], goal: float, advance: Callable[..., None]
    ) -> Candidate:
        """Descend from each start in turn, until `goal` is reached."""
        candidates = []
        for start in starts:
            candidates.append(self.descend(start, goal))
            best = min(candidates, key=lambda candidate: candidate.error)
            advance(description=f"Designing, error {best.error:.1e}")
            if best.error <= goal:
                break
        return best
