"""The searches of `design_drive`: with the exact propagator, the series, or a learned frame."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.unitaries import compute_adjoint
from symfloq.control import deviations
from symfloq.control.deviations import CoefficientDeviation, DeviationModel, PropagatorDeviation
from symfloq.control.factors import FactorizedPeriod
from symfloq.control.problem import DesignProblem
from symfloq.control.search import Candidate, Search
from symfloq.control.verification import compute_exact_propagator
from symfloq.errors import InputError

_COARSE_ACCURACY, _MIN_ACCURACY = 1e-3, 1e-10
"""The errors of the discretized propagator during the search, and at best in the last descent."""
_SAMPLES_PER_START, _MAX_SCREENED_PARAMETERS = 4, 4
"""With few parameters, the best of more samples are better starts than random ones."""
_MIN_ALIAS_ANGLE = 1.0
"""From this RMS angle between the mean of H and the target on, a design may be an alias."""
_ALIAS_SAMPLE_COUNT, _EQUAL_ERROR_RATIO = 64, 1.01


@dataclass(frozen=True)
class SearchSettings:
    """What all searches share."""

    start: np.ndarray | None
    start_count: int
    goal: float
    seed: int
    advance: Callable[..., None]

    def find_best(
        self, problem: DesignProblem, model: DeviationModel, units: np.ndarray
    ) -> Candidate:
        """Descend from the user's start, and then from random ones."""
        search, rng = Search(problem, model, units), np.random.default_rng(self.seed)
        is_screened = len(problem.bounds) <= _MAX_SCREENED_PARAMETERS
        count = self.start_count * (_SAMPLES_PER_START if is_screened else 1)
        starts = list(problem.sample_points(rng, count))
        if is_screened:
            starts.sort(key=search.compute_error)
        starts = starts if self.start is None else [self.start, *starts]
        return search.find_best(starts[: self.start_count], self.goal, self.advance)


def search_exactly(
    problem: DesignProblem, units: np.ndarray, settings: SearchSettings, start: np.ndarray | None
) -> Candidate:
    """Optimize the propagator of a finite problem: from many starts, or from `start` alone."""
    period = FactorizedPeriod(problem)
    model = PropagatorDeviation(problem, period.compute_propagator, period.compute_area)
    if start is None:
        for point in problem.sample_points(np.random.default_rng(settings.seed), 3):
            period.refine_intervals(
                point, _COARSE_ACCURACY * model.compute_deviation(point, 1).reference
            )
        best = settings.find_best(problem, model, units)
        best = _replace_alias(best, problem, model, units, settings)
    else:
        scale = model.estimate_scale(start) if problem.up_to_scale else 1.0
        best = Candidate(start, scale, [Search(problem, model, units).compute_error(start)])
    for _ in range(3 if period.is_driven or start is not None else 0):
        reference = model.compute_deviation(best.point, best.scale).reference
        accuracy = max(_MIN_ACCURACY, 1e-2 * reference * max(best.error, settings.goal))
        if not period.refine_intervals(best.point, accuracy) and len(best.history) > 1:
            break
        best = _continue_descent(Search(problem, model, units), best, settings.goal)
    if problem.gauge == "magnus":
        return best
    ranges = _list_ranges(problem, units)

    def compute_propagator(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        function = partial(compute_exact_propagator, problem)
        propagator, slopes = deviations.differentiate_numerically(function, point, ranges)
        return propagator, 1j * compute_adjoint(propagator) @ slopes

    # The design in the Magnus gauge is a start, beside the random ones.
    settings = replace(settings, start=best.point)
    model = PropagatorDeviation(problem, compute_propagator, period.compute_area)
    return settings.find_best(problem, model, units)


def _replace_alias(
    best: Candidate,
    problem: DesignProblem,
    model: PropagatorDeviation,
    units: np.ndarray,
    settings: SearchSettings,
) -> Candidate:
    """Prefer an equally good design whose H_F is the target itself, not only modulo 2π/duration."""
    if not problem.target.words:
        return best
    scale, angle = model.project_mean(best.point)
    duration = problem.compute_duration(best.point)[0]
    offset = abs(scale - best.scale) * duration * model.target_norm
    if (angle := np.hypot(angle, offset)) < _MIN_ALIAS_ANGLE:
        return best
    samples = problem.sample_points(np.random.default_rng(settings.seed), _ALIAS_SAMPLE_COUNT)
    start = min([best.point, *samples], key=lambda point: model.project_mean(point)[1])
    scale, start_angle = model.project_mean(start)
    if start_angle > angle / 2:
        return best
    other = Search(problem, model, units).descend(start, settings.goal, scale)
    return other if other.error <= max(settings.goal, _EQUAL_ERROR_RATIO * best.error) else best


def _continue_descent(search: Search, previous: Candidate, goal: float) -> Candidate:
    result = search.descend(previous.point, goal, previous.scale)
    return Candidate(result.point, result.scale, previous.history + result.history)


def _list_ranges(problem: DesignProblem, units: np.ndarray) -> np.ndarray:
    return np.append([upper - lower for lower, upper in problem.bounds.values()], 1 / units)


def create_series_model(
    problem: DesignProblem, order: int, weigh_word: Callable[[Word], float]
) -> CoefficientDeviation:
    """Expand the drive once, with symbols for its free parameters."""
    from symfloq.expansion.rotation import rotate
    from symfloq.expansion.series import expand

    model = problem.model
    if isinstance(model, Operator) and problem.gauge == "magnus":
        # A frame that is 1 at each period keeps H_F, and sums a strong drive to all orders.
        with suppress(InputError):
            integral = (model - model.map_coefficients(scalars.get_constant_part)).integrate()
            model = rotate(model, integral - integral.substitute_values({TIME: 0}))
    hamiltonian = expand(model, order, problem.gauge).hamiltonian
    hamiltonian = hamiltonian.substitute_values(problem.site_count_value)
    words = [word for word in {**problem.target.words, **hamiltonian.words} if word]
    compiled = deviations.compile_coefficients(hamiltonian, words, problem.names)
    return CoefficientDeviation(problem, words, compiled, weigh_word)


def create_frame_model(
    problem: DesignProblem, reach: int, units: np.ndarray, point: np.ndarray
) -> CoefficientDeviation:
    """Learn a local frame at each point. The words are those of the frame at `point`."""
    from symfloq.learning.training import NotConvergedWarning, learn

    def learn_coefficients(point: np.ndarray) -> dict[Word, complex]:
        with warnings.catch_warnings(action="ignore", category=NotConvergedWarning):
            values = problem.to_values(point)
            frame = learn(problem.model, values, gauge=problem.gauge, reach=reach, progress=False)
        return frame.hamiltonian.evaluate_coefficients()

    words = [word for word in {**problem.target.words, **learn_coefficients(point)} if word]
    # Training is accurate to fewer digits than a formula, so the differences take longer steps.
    ranges = 100 * _list_ranges(problem, units)

    def compute_coefficients(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefficients, slopes = deviations.differentiate_numerically(
            lambda x: deviations.select_coefficients(learn_coefficients(x), words), point, ranges
        )
        return coefficients, slopes.T

    return CoefficientDeviation(problem, words, compute_coefficients, lambda word: 1.0)


def compute_error_units(
    problem: DesignProblem, weigh_word: Callable[[Word], float] = lambda word: 1.0
) -> np.ndarray:
    """Return ∫‖∂H/∂ε‖dt for each error parameter ε, averaged over the bounds."""
    if not problem.nominal_errors:
        return np.empty(0)
    rng, count = np.random.default_rng(0), 16
    points, fractions = problem.sample_points(rng, count), rng.permutation(count) + 0.5
    total, starts = np.zeros(len(problem.names)), np.zeros(count)
    for step, expr in zip(problem.steps, problem.durations, strict=True):
        words = [word for word in step.operator.words if word]
        weights = np.array([weigh_word(word) for word in words])[:, None]
        compiled = deviations.compile_coefficients(step.operator, words, [*problem.names, TIME])
        evaluate_duration = deviations.compile_coefficients(
            Operator.from_value(expr), [()], problem.names
        )
        for index, point in enumerate(points):
            (duration,), (gradient,) = evaluate_duration(point)
            time = starts[index] + duration * fractions[index] / count
            coefficients, jacobian = compiled(np.append(point, time))
            slopes = (duration if expr else 1) * jacobian[:, :-1] + np.outer(coefficients, gradient)
            total += np.linalg.norm(weights * slopes, axis=0) / count
            starts[index] += duration
    units = problem.periods * total[len(problem.bounds) :]
    return np.where(units > 0, units, 1.0)
