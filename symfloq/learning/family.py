"""`learn_family`: many frames of one Hamiltonian, trained in parallel with warm starts."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, Values, validate_values
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.arguments import validate_job_count, validate_seed
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence, get_operators, to_model
from symfloq.errors import InputError
from symfloq.learning import training
from symfloq.learning.discretization.resolution import require_learnable_size
from symfloq.learning.discretization.samples import KickSamples
from symfloq.learning.frame import LearnedFrame
from symfloq.learning.local.frame import LocalFrame
from symfloq.learning.settings import TrainingSettings, validate_settings
from symfloq.learning.tensors import isolate_torch
from symfloq.learning.trainers.state import INTERRUPTED
from symfloq.learning.trainers.warm_starts import FrameInterpolator
from symfloq.progress import show_progress


class FamilyInterrupt(KeyboardInterrupt):
    """An interrupt that carries the finished `frames`, with None for the others."""

    def __init__(self, frames: list[LearnedFrame | None]) -> None:
        super().__init__("the finished frames are in this exception's .frames")
        self.frames = frames


def learn_family(
    hamiltonian: Any,
    points: Iterable[Mapping[Any, Any]] | None = None,
    values: Values = None,
    *,
    seeds: Iterable[int] | None = None,
    warm: bool | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> list[Any]:
    """Learn one frame for each parameter point or seed.

    Args:
        hamiltonian: A periodic operator, or a sequence of steps and pulses.
        points: For each run, the values that differ from `values`.
        values: The values that all runs share.
        seeds: One seed for each run.
        warm: Whether to start runs from finished frames nearby. By default it is true only with
            `points`, so runs that differ only in their seeds stay independent. The local frames
            of an infinite sum are always independent.
        n_jobs: The number of processes, as in joblib. The frames do not depend on it.
        progress: Whether to show a progress bar; by default on a terminal or in a notebook.
        **options: Further keywords of `learn`, except `start`, for every run.

    Returns:
        The frames, in the order of `points` or `seeds`. If any has not converged, a
        `NotConvergedWarning` is issued.

    Raises:
        InputError: If neither `points` nor `seeds` is given, if their lengths differ, or for any
            input that `learn` rejects.
        FamilyInterrupt: On Ctrl-C, with the finished frames.
    """
    from joblib import Parallel, delayed

    arguments = inspect.signature(training.learn).bind(hamiltonian, **options)
    arguments.apply_defaults()
    options = arguments.arguments
    if options["start"] is not None:
        raise InputError("learn_family does not take start: it computes its warm starts.")
    model = to_model(hamiltonian, options["sites"], options["boson_levels"])
    settings, n_jobs = validate_settings(options, model.is_infinite), validate_job_count(n_jobs)
    if warm and model.is_infinite:
        raise InputError("the local frames of an infinite sum are independent: leave warm out.")
    runs = _validate_runs(model, points, values, seeds, settings, options["frequency"])
    if not runs:
        return []
    warm = (points is not None if warm is None else warm) and settings.recipe != "paper"
    warm = warm and not model.is_infinite
    names = [name for name in runs[0][0] if all(name in point for point, _ in runs)]
    interpolator = FrameInterpolator(np.array([[run[0][name] for name in names] for run in runs]))
    register = None
    if not model.is_infinite:
        register = Register.from_operators(*get_operators(model), sites=options["sites"])
        require_learnable_size(register)
    create_task = delayed(partial(_train_member, model, register, options["frequency"]))
    frames: dict[int, Any] = {}
    try:
        with (
            show_progress(f"Learning {len(runs)} frames", len(runs), progress) as advance,
            isolate_torch(register.dimension if register else 0),
            Parallel(n_jobs, return_as="generator") as parallel,
        ):
            for batch in interpolator.plan_batches() if warm else [list(range(len(runs)))]:
                tasks = (create_task(*runs[k], interpolator.predict_starts(k)) for k in batch)
                for k, frame in zip(batch, parallel(tasks), strict=True):
                    frames[k] = frame
                    advance()
                for k in batch:  # after the batch, so the starts do not depend on worker timing
                    if warm and frames[k].converged:
                        interpolator.add_frame(k, frames[k].samples)
    except KeyboardInterrupt:
        raise FamilyInterrupt([frames.get(k) for k in range(len(runs))]) from None
    if failed := [k for k in range(len(runs)) if not frames[k].converged]:
        warnings.warn(
            f"{len(failed)} of {len(runs)} runs did not converge. The first is at index "
            f"{failed[0]}: {frames[failed[0]].failure}.",
            training.NotConvergedWarning,
            stacklevel=2,
        )
    return [frames[k] for k in range(len(runs))]


def _train_member(
    model: Operator | Sequence,
    register: Register | None,
    frequency: Any,
    point: dict[str, float],
    settings: TrainingSettings,
    starts: list[KickSamples],
) -> LearnedFrame | LocalFrame:
    frame: LearnedFrame | LocalFrame
    try:
        if register is None:
            from symfloq.learning.local.learning import learn_local_frame  # It loads numba.

            frame = learn_local_frame(model, point, frequency, settings)
        else:
            drive = Drive.from_model(model, point, frequency=frequency, sites=register)
            with isolate_torch(register.dimension):
                problem = training.build_problem(drive, isinstance(model, Sequence), settings)
                frame = training.train_frame(problem, settings, starts)
    except InputError as error:
        location = ", ".join(f"{name} = {value:g}" for name, value in point.items())
        raise type(error)(f"at {location}: {error}" if location else str(error)) from None
    if frame.failure == INTERRUPTED:
        raise KeyboardInterrupt
    return frame


def _validate_runs(
    model: Operator | Sequence,
    points: Any,
    values: Values,
    seeds: Any,
    settings: TrainingSettings,
    frequency: Any,
) -> list[tuple[dict[str, float], TrainingSettings]]:
    """Return the values and the settings of every run, all validated before any is trained."""
    if points is None and seeds is None:
        raise InputError("learn_family needs a list of points, or of seeds.")
    for name, value in (("points", points), ("seeds", seeds)):
        if value is not None and (isinstance(value, Mapping) or not isinstance(value, Iterable)):
            raise InputError(f"{name} must be a list with one entry for each run; got {value!r}.")
    seeds = None if seeds is None else list(map(validate_seed, seeds))
    points = [{}] * len(seeds) if points is None else list(points)
    seeds = [settings.seed] * len(points) if seeds is None else seeds
    if len(seeds) != len(points):
        raise InputError(f"there are {len(points)} points, but {len(seeds)} seeds.")
    required = (
        model.parameters | Operator.from_value(0 if frequency is None else frequency).parameters
    )
    allowed = required | model.metadata.symbols.keys()
    shared = resolve_values(values, allowed)
    merged = [
        validate_values(shared | resolve_values(point, allowed), required, allowed)
        for point in points
    ]
    return [
        (point, replace(settings, seed=seed)) for point, seed in zip(merged, seeds, strict=True)
    ]
