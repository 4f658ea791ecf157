"""The choices that precede training: the time grid, and the scaling of inputs and outputs."""

from collections.abc import Callable

import numpy as np
import torch

from symfloq.errors import InputError
from symfloq.learning.box.batch_problem import BatchProblem
from symfloq.learning.box.module import InputScaling
from symfloq.learning.box.parameters import list_corners
from symfloq.learning.box.parametric_drive import ParametricDrive
from symfloq.learning.box.regions import REGION
from symfloq.learning.discretization.grids import Array, PeriodPartition
from symfloq.learning.discretization.kick_space import build_kick_space
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.resolution import GridSelector
from symfloq.learning.settings import TrainingSettings
from symfloq.learning.tensors import CPU

_PROBE_POINTS = 16  # in addition to the corners
_MIN_RELATIVE_STRENGTH = 0.03  # of the drive's RMS over the box
_ROUNDING_STRENGTH = 1e-14  # identical steps leave this much time dependence, in units of Ω
_GRID_MARGIN = 0.03  # the share of the tolerance that the time grid may use
_GRID_GROWTH, _MAX_REFINEMENTS = 1.3, 6
_MIN_REFINEMENT_GAIN = 2  # a smaller one means that K jumps or is not solved: no grid helps


def build_problem(drive: ParametricDrive, settings: TrainingSettings) -> BatchProblem:
    """Return the problem on a grid that resolves the frames at the corners and at probe points."""
    lower, upper = drive.box.bounds
    uniform = np.random.default_rng(0).uniform(-1, 1, (_PROBE_POINTS, len(lower)))
    points = lower + (np.concatenate([list_corners(len(lower)), uniform]) + 1) / 2 * (upper - lower)
    _require_finite_period(drive, points := points.clip(lower, upper))
    tolerance = _GRID_MARGIN * settings.tolerance
    selectors = [_create_grid_selector(drive, point, tolerance) for point in points[[0, 1, -1]]]
    counts = np.max([selector.initial_grid.counts for selector in selectors], axis=0)
    space = build_kick_space(drive.structure, settings.device)
    problem = BatchProblem(
        drive, space, drive.partition.create_grid(counts.tolist()), settings.gauge, 0
    )
    strength = float(np.sqrt(np.mean(problem.compute_strengths(points) ** 2)))
    if strength <= _ROUNDING_STRENGTH:
        raise InputError("the Hamiltonian does not vary in time in this box, so its kick is zero.")
    problem.min_strength, previous = _MIN_RELATIVE_STRENGTH * strength, np.inf
    for _ in range(_MAX_REFINEMENTS):
        correction_tolerance = REGION.correction_margin * settings.tolerance
        coordinates, has_converged = problem.correct_frames(points, None, correction_tolerance)
        errors = (problem.compute_grid_errors(points, coordinates) * has_converged).numpy(
            force=True
        )
        needs_refinement = (errors > tolerance) & (errors * _MIN_REFINEMENT_GAIN < previous)
        grid = problem.grid.refine_samples(_GRID_GROWTH)
        if not (needs_refinement.any() and selectors[0].is_within_limits(grid)):
            break
        points, previous = points[needs_refinement], errors[needs_refinement]
        problem = BatchProblem(drive, space, grid, settings.gauge, problem.min_strength)
    return problem


def choose_scaling(problem: BatchProblem) -> InputScaling:
    """Take 1/Ω as an input, and factor the power laws of the drive's strength out of K."""
    drive = problem.drive
    period_exponents = _find_exponents(lambda x: _compute_periods(drive, x), drive.box.bounds)
    return InputScaling(
        tuple(exponent < 0 for exponent in period_exponents),
        _find_exponents(problem.compute_strengths, drive.box.bounds),
    )


def _find_exponents(function: Callable[[Array], Array], bounds: Array) -> tuple[int, ...]:
    """Return for each parameter x the integer n for which `function` ∝ |x|^n, or 0 if none."""
    first, second = np.random.default_rng(0).uniform(bounds[0], bounds[1], (2, 4, bounds.shape[1]))
    reference, exponents = function(first), []
    for j, is_changed in enumerate(np.eye(bounds.shape[1], dtype=bool)):
        with np.errstate(all="ignore"):
            ratios = function(np.where(is_changed, second, first)) / reference
            slopes = np.log(ratios) / np.log(np.abs(second[:, j] / first[:, j]))
            is_power = np.abs(slopes - slopes[0].round()).max() < 1e-6
        exponents.append(round(slopes[0]) if is_power else 0)
    return tuple(exponents)


def _compute_periods(drive: ParametricDrive, points: Array) -> Array:
    return drive.compute_durations(torch.from_numpy(points)).sum(1).numpy()


def _require_finite_period(drive: ParametricDrive, points: Array) -> None:
    """Raise `InputError` unless all durations are positive, also where a parameter passes 0."""
    lower, upper = drive.box.bounds
    _compute_periods(drive, points)
    for is_zero in np.diag((lower < 0) & (upper > 0)):
        _compute_periods(drive, np.where(is_zero, 0, points))


def _create_grid_selector(drive: ParametricDrive, point: Array, tolerance: float) -> GridSelector:
    source = drive.create_drive(point)
    partition = PeriodPartition.from_drive(source, drive.partition.kind == "steps")
    return GridSelector(NormalizedDrive(source, partition, CPU, False), tolerance)
