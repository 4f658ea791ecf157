"""`train_network`: from a Hamiltonian and a box of parameters to one trained network."""

import inspect
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from symfloq.algebra import Register, Values
from symfloq.arguments import validate_integer
from symfloq.drives.sequences import get_operators, to_model
from symfloq.errors import InputError, TooLargeError
from symfloq.learning import training
from symfloq.learning.box.batch_problem import BatchProblem
from symfloq.learning.box.module import BoxRNN
from symfloq.learning.box.parameters import list_corners
from symfloq.learning.box.parametric_drive import ParametricDrive
from symfloq.learning.box.preparation import build_problem, choose_scaling
from symfloq.learning.box.regions import REGION, RegionTrainer
from symfloq.learning.box.result import Region, TrainedNetwork
from symfloq.learning.settings import TrainingSettings, validate_settings
from symfloq.learning.tensors import isolate_torch
from symfloq.limits import require_memory
from symfloq.progress import show_progress

MAX_STATES = 256  # a thousand points of more states would take hours
MIN_TOLERANCE = 1e-11  # the fit amplifies the rounding errors of its targets
_DEFAULT_WORK = 6e7  # matrix entries of all training points: about a minute on one core
_MIN_DEFAULT_POINTS, _MAX_DEFAULT_POINTS = 2_000, 20_000
_VALIDATION_POINTS = 200  # in addition to the corners
_BYTES_PER_OUTPUT = 48  # a fit holds six copies of its targets
_LABEL = "Training the network"


def train_network(
    hamiltonian: Any,
    ranges: Mapping[Any, tuple[float, float]],
    values: Values = None,
    seed: int = 0,
    *,
    gauge: str = "magnus",
    tolerance: float = 1e-4,
    max_points: int | None = None,
    max_regions: int = 32,
    time_limit: float | None = None,
    frequency: Any = None,
    sites: Any = None,
    boson_levels: Any = None,
    device: Any = "cpu",
    progress: bool | None = None,
) -> TrainedNetwork:
    """Train one recurrent network that gives the frame exp(iK(t)) throughout a box of parameters.

    The couplings are inputs of the network. Its only loss is the time dependence of
    H_r = U H U† + i (dU/dt) U†, at points spread over the box.

    Args:
        hamiltonian: A periodic operator, or a sequence of steps and pulses.
        ranges: A pair (lower, upper) for each parameter that varies.
        values: A number for each other parameter.
        seed: The seed of the training and validation points.
        gauge: "magnus" for K(0) = 0, or "van_vleck" for K of zero mean.
        tolerance: The largest residual, and relative error of K, that a prediction may have.
        max_points: The maximum number of training points: by default 2,000 to 20,000, fewer for
            larger matrices.
        max_regions: The maximum number of parts into which the box is split, as at a resonance.
        time_limit: A limit in seconds, checked before every round of training but the first.
        frequency: A subharmonic of the drive, to use as the frame's frequency.
        sites: A site count, or the finite lattice of an infinite sum.
        boson_levels: The number of Fock states of each boson: one integer, or a mapping from
            sites to integers.
        device: The torch device to train and predict on.
        progress: Whether to show a progress bar; by default on a terminal or in a notebook.

    Returns:
        The network. If a region stays above the tolerance, because of a resonance, a limit or an
        interrupt, `converged` is false and a `NotConvergedWarning` is issued.

    Raises:
        InputError: If H is not Hermitian and periodic in the whole box, a range or a value is
            missing or invalid, or an option is invalid.
        TooLargeError: If there are over 256 states or 12 ranges, or the memory does not suffice.
    """
    options = inspect.signature(training.learn).bind(
        hamiltonian,
        seed=seed,
        gauge=gauge,
        tolerance=tolerance,
        time_limit=time_limit,
        device=device,
    )
    options.apply_defaults()
    settings = validate_settings(
        options.arguments | {"tolerance": 1e-4 if tolerance is None else tolerance}
    )
    if settings.tolerance < MIN_TOLERANCE:
        raise InputError(f"tolerance must be at least {MIN_TOLERANCE:g}; got {tolerance:g}.")
    max_regions = validate_integer("max_regions", max_regions, 1)
    drive = _create_drive(hamiltonian, ranges, values, frequency, sites, boson_levels)
    if max_points is not None:
        min_points = REGION.initial_points * len(drive.box.ranges)
        max_points = validate_integer("max_points", max_points, min_points)
    with isolate_torch(drive.register.dimension), show_progress(_LABEL, None, progress) as advance:
        deadline = time.monotonic() + settings.time_limit
        trainer = BoxTrainer(build_problem(drive, settings), settings, advance)
        network = trainer.create_result(trainer.run_training(max_points, max_regions, deadline))
    if not network.converged:
        warnings.warn(
            f"training did not converge: {network.failure}. {network.describe_coverage()}; print "
            "the network to see the unresolved regions.",
            training.NotConvergedWarning,
            stacklevel=2,
        )
    return network


def _create_drive(
    hamiltonian: Any, ranges: Any, values: Values, frequency: Any, sites: Any, boson_levels: Any
) -> ParametricDrive:
    model = to_model(hamiltonian, sites, boson_levels)
    register = Register.from_operators(*get_operators(model), sites=sites)
    if register.dimension > MAX_STATES:
        raise TooLargeError(
            f"a network for {register.description} would need too much time and memory: the limit "
            f"is {MAX_STATES} states, or eight spins 1/2. Use sf.learn_family for single points."
        )
    return ParametricDrive.from_model(model, ranges, values, frequency, register)


class BoxTrainer:
    """Distributes rounds of training over regions that always partition the box."""

    def __init__(
        self, problem: BatchProblem, settings: TrainingSettings, advance: Callable[..., None]
    ) -> None:
        self._problem, self._settings, self._advance = problem, settings, advance
        self._rng = np.random.default_rng(settings.seed)
        bounds, scaling = problem.drive.box.bounds, choose_scaling(problem)
        self._regions = [RegionTrainer(problem, scaling, bounds, settings.tolerance, self._rng)]
        self._history: list[tuple[int, float, float]] = []
        self._point_count = 0

    def run_training(self, max_points: int | None, max_regions: int, deadline: float) -> str:
        """Train until no region can be improved, and return why a region may be unresolved."""
        if max_points is None:
            default = _DEFAULT_WORK // self._problem.entry_count
            max_points = int(min(max(default, _MIN_DEFAULT_POINTS), _MAX_DEFAULT_POINTS))
        self._run_round(self._regions[0])
        reason = "a validation point misses the tolerance or the exact frame's branch"
        try:
            while True:
                improving, stalled = [], []
                for region in (region for region in self._regions if not region.is_finished):
                    if self._point_count + region.reserved_point_count > max_points:
                        reason = f"max_points = {max_points} is reached"
                    elif not region.has_stalled:
                        improving.append(region)
                    elif len(self._regions) >= max_regions:
                        reason = f"max_regions = {max_regions} is reached"
                    elif region.depth >= REGION.max_depth:
                        reason = f"the limit of {region.depth} nested splits is reached"
                    elif region.unresolved_volume:
                        stalled.append(region)
                if not (improving or stalled):
                    return reason
                if time.monotonic() > deadline:
                    return f"the time limit of {self._settings.time_limit:g} s is reached"
                self._improve_region(max(improving or stalled, key=lambda r: r.unresolved_volume))
        except KeyboardInterrupt:
            return training.INTERRUPTED
        except TooLargeError as error:
            return str(error).rstrip(".")

    def _improve_region(self, region: RegionTrainer) -> None:
        if not region.has_stalled:
            self._run_round(region)
            return
        halves, index = region.split_region(), self._regions.index(region)
        for half in halves:
            self._run_round(half)
        self._regions[index : index + 1] = halves

    def _run_round(self, region: RegionTrainer) -> None:
        count = region.next_point_count
        total, outputs = (
            region.point_count + count,
            self._problem.grid.size * self._problem.space.size,
        )
        require_memory(_BYTES_PER_OUTPUT * total * outputs, f"a fit to {total} training points")
        region.run_round()
        self._point_count += count
        error = region.errors.max().item()
        self._history.append((self._point_count, region.errors.median().item(), error))
        self._advance(0, f"{_LABEL}: {self._point_count} points, error {error:.1e}")

    def create_result(self, reason: str) -> TrainedNetwork:
        """Validate at new points, on which no decision of training has depended."""
        problem, settings, box = self._problem, self._settings, self._problem.drive.box
        (lower, upper), corners = box.bounds, list_corners(len(box.ranges))
        uniform = self._rng.uniform(lower, upper, (_VALIDATION_POINTS, len(lower)))
        points = np.concatenate([np.where(corners > 0, upper, lower), uniform])
        module = BoxRNN(box, [region.network for region in self._regions], ())
        rows = problem.operators.mass.new_tensor(points)
        residuals, errors, *_ = problem.measure_frames(points, module.compute_coordinates(rows))
        indices, regions = module.find_regions(rows), []
        for index, region in enumerate(self._regions):
            error = max(region.errors.tolist() + errors[indices == index].tolist())
            ranges = dict(zip(box.ranges, map(tuple, region.bounds.T.tolist()), strict=True))
            regions.append(Region(ranges, error, error <= settings.tolerance, region.is_resonant))
        module.is_resolved = tuple(region.is_resolved for region in regions)
        pairs = zip(self._regions, regions, strict=True)
        unresolved = [trainer for trainer, region in pairs if not region.is_resolved]
        return TrainedNetwork(
            module=module,
            regions=tuple(regions),
            drive=problem.drive,
            space=problem.space.to_cpu(),
            grid=problem.grid,
            gauge=settings.gauge,
            tolerance=settings.tolerance,
            min_strength=problem.min_strength,
            seed=settings.seed,
            validation_points=points,
            validation_residuals=residuals.numpy(force=True),
            coverage=(errors[len(corners) :] <= settings.tolerance).double().mean().item(),
            history=np.array(self._history),
            failure=_describe_failure(unresolved, reason) if unresolved else None,
        )


def _describe_failure(unresolved: list[RegionTrainer], reason: str) -> str:
    """Name what makes K singular in the unresolved regions, and why training ended."""
    if any(region.is_resonant and not region.has_large_kicks for region in unresolved):
        return f"a resonance cuts the box, and {reason}"
    if any(region.has_large_kicks for region in unresolved):
        return f"K jumps where its eigenvalues reach ±π, and {reason}"
    return reason
