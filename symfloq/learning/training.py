"""`learn`: from a Hamiltonian to a trained frame."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from symfloq.algebra import Values
from symfloq.algebra.sites.couplings import reject_open_size
from symfloq.drives.drive import Drive
from symfloq.drives.finite_lattices import is_all_to_all
from symfloq.drives.sequences import Sequence, get_operators, to_model
from symfloq.errors import InputError
from symfloq.learning import objectives
from symfloq.learning.discretization.grids import PeriodPartition
from symfloq.learning.discretization.kick_space import build_kick_space
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.resolution import GridSelector, require_learnable_size
from symfloq.learning.discretization.samples import KickCoordinates, KickSamples
from symfloq.learning.frame import LearnedFrame
from symfloq.learning.local.frame import LocalFrame
from symfloq.learning.objectives import BlockDiagonal, ObjectiveFunction
from symfloq.learning.settings import TrainingSettings, validate_settings
from symfloq.learning.tensors import get_hermitian_part, isolate_torch
from symfloq.learning.trainers import paper
from symfloq.learning.trainers.default import Trainer
from symfloq.learning.trainers.problem import LearningProblem
from symfloq.learning.trainers.state import INTERRUPTED, BudgetExceededError, TrainingState
from symfloq.progress import show_progress

_LABEL = "Learning the frame"


class NotConvergedWarning(RuntimeWarning):
    """Training ended above its tolerance. The returned frame is the one with the lowest loss."""


def learn(
    hamiltonian: Any,
    values: Values = None,
    seed: int = 0,
    *,
    gauge: str | None = None,
    tolerance: float | None = None,
    polish: bool = False,
    start: LearnedFrame | LocalFrame | None = None,
    objective: ObjectiveFunction | BlockDiagonal | None = None,
    reach: int | None = None,
    recipe: str = "default",
    width: int | None = None,
    steps: int | None = None,
    restarts: int = 5,
    time_limit: float | None = None,
    frequency: Any = None,
    sites: Any = None,
    boson_levels: Any = None,
    device: Any = "cpu",
    progress: bool | None = None,
) -> Any:
    """Train a recurrent network to find the frame exp(iK(t)) in which H(t) is static.

    The network maps the drive and the current K to dK/dt. Its only loss is the time dependence of
    H_r = U H U† + i (dU/dt) U†. For an infinite sum, the coefficients of a translation-invariant K
    of the given `reach` are trained to a minimum of that loss, on the infinite lattice.

    Args:
        hamiltonian: A periodic operator, or a sequence of steps and pulses.
        values: A number for each parameter.
        seed: The seed of the initial weights and of the restarts.
        gauge: "magnus" for K(0) = 0, or "van_vleck" for K of zero mean. The default is "magnus",
            and "van_vleck" for an infinite sum.
        tolerance: The residual to reach: by default 1e-8, or 1e-12 with `polish`.
        polish: After the network, optimise the time samples themselves under the same loss.
        start: A frame of a similar Hamiltonian, as the initial guess.
        objective: A torch function of H_r, of shape (times, d, d), to minimise instead of the
            time dependence; or `BlockDiagonal(operator)`. H may then be static.
        reach: The maximum distance between two sites of a word of K, in bonds of H. An infinite
            sum requires it.
        recipe: "default", or "paper" to train as Michishita does, with Adam and Euler steps.
        width: The width of the hidden layers; by default twice the number of training times.
        steps: The maximum number of steps: by default 1,000, or 8,000 for the paper's recipe and
            for an infinite sum.
        restarts: The maximum number of restarts after training stalls.
        time_limit: A limit in seconds, checked before every step.
        frequency: A subharmonic of the drive, to use as the frame's frequency.
        sites: The number of sites or their lattice, if H does not act on all of them.
        boson_levels: The number of Fock states of each boson: one integer, or a mapping from
            sites to integers. The frame is that of H projected on those states.
        device: The torch device to train on.
        progress: Whether to show a progress bar; by default on a terminal or in a notebook.

    Returns:
        A `LearnedFrame`, or a `LocalFrame` for an infinite sum. A run that fails, is interrupted or
        reaches a limit returns its best frame, with `converged` false, and issues a
        `NotConvergedWarning`.

    Raises:
        InputError: If H is not Hermitian and periodic, a value is missing, or an option is invalid.
        TooLargeError: If the frame needs over 1,024 states, 2,048 times, or the available memory.
    """
    options = locals()
    model = to_model(hamiltonian, sites, boson_levels)
    if is_all_to_all(get_operators(model)):
        reject_open_size()
    settings = validate_settings(options, model.is_infinite)
    if model.is_infinite:
        return _learn_infinite_sum(model, values, frequency, settings, start, progress)
    drive = Drive.from_model(model, values, frequency, sites, boson_levels)
    with isolate_torch(drive.register.dimension), show_progress(_LABEL, 1, progress) as advance:
        problem = build_problem(drive, isinstance(hamiltonian, Sequence), settings)
        starts = [] if start is None else [_validate_start(start, problem)]
        frame = train_frame(problem, settings, starts, _create_progress_callback(settings, advance))
    if not frame.converged:
        warnings.warn(
            f"training did not converge: {frame.failure}. The residual is {frame.residual:.1e}, "
            f"and the tolerance {frame.tolerance:g}.",
            NotConvergedWarning,
            stacklevel=2,
        )
    return frame


def _learn_infinite_sum(
    model: Any,
    values: Values,
    frequency: Any,
    settings: TrainingSettings,
    start: Any,
    progress: bool | None,
) -> LocalFrame:
    from symfloq.learning.local.learning import learn_local_frame  # It loads numba.

    with show_progress(_LABEL, None, progress) as advance:
        frame = learn_local_frame(
            model,
            values,
            frequency,
            settings,
            start,
            lambda residual: advance(1, f"{_LABEL}: residual {residual:.2e}"),
        )
    if not frame.converged:
        warnings.warn(
            f"training did not converge: {frame.failure}. The residual is {frame.residual:.2e}.",
            NotConvergedWarning,
            stacklevel=3,
        )
    return frame


def build_problem(source: Drive, is_sequence: bool, settings: TrainingSettings) -> LearningProblem:
    """Choose the time partition, the space of kicks and the objective for a drive."""
    require_learnable_size(source.register)
    is_paper, objective, device = settings.recipe == "paper", settings.objective, settings.device
    # A user's objective need not share the symmetries of H, and short words couple sectors.
    use_symmetry = objective is None and not is_paper
    use_sectors = use_symmetry and settings.reach is None
    drive = NormalizedDrive(
        source, PeriodPartition.from_drive(source, is_sequence), device, use_sectors
    )
    grids = GridSelector(drive, settings.tolerance)
    if is_paper:
        paper.require_euler_resolution(drive)
        drive = NormalizedDrive(source, paper.EULER_PARTITION, device, use_sectors)
    space = build_kick_space(drive.structure, device, settings.reach, use_symmetry, use_symmetry)
    if objective is None:
        return LearningProblem(drive, grids, space, objectives.TimeDependence(), settings.gauge)
    if source.pulses:
        raise InputError("H_r is infinite at a pulse, so an objective cannot be given with pulses.")
    constraint = None
    if isinstance(objective, BlockDiagonal):
        objective = objective.build_projection(source.register, device)
        constraint = objective if settings.reach is None else None
    user_objective = objectives.UserObjective(objective, drive)
    return LearningProblem(drive, grids, space, user_objective, None, constraint)


def _validate_start(start: Any, problem: LearningProblem) -> KickSamples:
    if not isinstance(start, LearnedFrame):
        raise InputError(f"start must be a learned frame; got a {type(start).__name__}.")
    actual, expected = start.space.dims, problem.space.dims
    if actual != expected:
        raise InputError(f"start has sites of {actual} states, and the Hamiltonian of {expected}.")
    if not problem.grid_selector.is_compatible(start.samples.grid):
        raise InputError(
            "start was learned for another kind of drive (static, smooth, or with other steps), "
            "or by the paper's recipe."
        )
    # Matrices, not coordinates: the start may have been learned in another space.
    return KickSamples(start.samples.grid, start.samples.kicks)


def train_frame(
    problem: LearningProblem,
    settings: TrainingSettings,
    starts: list[KickSamples],
    report_progress: Callable[[float], None] = lambda residual: None,
) -> LearnedFrame:
    """Run the recipe, and return its best frame, also after an interrupt or at a limit."""
    state = TrainingState(settings, report_progress)
    try:
        if settings.recipe == "paper":
            failure = paper.train_paper_recipe(problem, state)
        else:
            failure = Trainer(problem, state).run_training(starts)
    except BudgetExceededError as error:
        failure = str(error)
    except KeyboardInterrupt:
        if state.best is None:
            raise
        failure = INTERRUPTED
    best, unpolished, drive = state.best, state.unpolished or state.best, problem.drive
    assert best and unpolished and unpolished.network
    residual, mean = best.validation
    return LearnedFrame(
        hamiltonian=get_hermitian_part(drive.to_physical(mean[None]))[0].cpu().numpy(),
        frequency=drive.source.frequency,
        residual=residual,
        failure=failure,
        history=np.array(state.history),
        tolerance=settings.tolerance,
        polished=unpolished is not best,
        network_residual=unpolished.validation.residual,
        gauge=problem.gauge,
        recipe=settings.recipe,
        seed=settings.seed,
        restarts=state.restarts,
        drive=drive.source,
        weights=unpolished.network.to_cpu(),
        samples=KickCoordinates(
            best.samples.grid, best.problem.space.to_cpu(), best.coordinates.numpy(force=True)
        ),
        partition=drive.partition,
    )


def _create_progress_callback(
    settings: TrainingSettings, advance: Callable[..., None]
) -> Callable[[float], None]:
    """Measure progress in digits gained or, for the paper's recipe, in steps taken."""
    completed = 0.0

    def report_progress(residual: float) -> None:
        nonlocal completed
        if settings.recipe == "paper":
            fraction = completed + 1 / settings.steps
        else:
            fraction = math.log(max(residual, settings.tolerance)) / math.log(settings.tolerance)
        advance(fraction - completed, f"{_LABEL}: residual {residual:.1e}")
        completed = fraction

    return report_progress
