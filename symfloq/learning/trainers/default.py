"""The default recipe: initial guesses, grid refinement, restarts, continuation and polishing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from symfloq.learning.discretization.grids import TimeGrid
from symfloq.learning.discretization.kick_space import build_kick_space
from symfloq.learning.discretization.samples import KickCoordinates, KickSamples
from symfloq.learning.trainers.gauge import compute_relative_mean, fix_gauge, move_to_branch
from symfloq.learning.trainers.levenberg_marquardt import OPTIMIZER, minimize_loss
from symfloq.learning.trainers.problem import DiscretizedProblem, Iterate, LearningProblem
from symfloq.learning.trainers.state import TrainingState
from symfloq.learning.unitaries import compute_norm_bound

_LOCAL_MINIMUM = "the loss stopped falling"
_NONZERO_MEAN = "the kick is too large to have a smooth form of zero mean; try the Magnus gauge"


@dataclass(frozen=True)
class RecipeSettings:
    """The thresholds of the default recipe."""

    grid_growth: float = 1.5  # convergence is spectral, so a small factor gains several digits
    good_start_residual: float = 0.01  # below it, trying further warm starts saves no step
    first_random_angle: float = 0.3  # leaves the saddle at K = 0 without changing the branch
    max_random_angle: float = 2  # at this RMS angle, the frame is already arbitrary
    continuation_strengths: tuple[float, ...] = (0.2, 0.4, 0.55, 0.7, 0.85)  # finer towards 1
    continuation_tolerance: float = 1e-2  # an intermediate frame is only a starting point
    max_relative_mean: float = 0.01  # a larger mean of K is not a quadrature error


RECIPE = RecipeSettings()


class Trainer:
    """Trains networks until one reaches the tolerance, and stores the result in `state`."""

    def __init__(self, problem: LearningProblem, state: TrainingState) -> None:
        self._problem, self._state, self._settings = problem, state, state.settings
        self._drive, self._grids = problem.drive, problem.grid_selector

    def run_training(self, starts: list[KickSamples]) -> str | None:
        """Train, and return the reason if the tolerance is not reached."""
        state, settings = self._state, self._settings
        for state.restarts, guess in enumerate(self._generate_initial_guesses(starts)):
            iterate, failure = self._converge_iterate(guess, settings.network_tolerance)
            can_restart = state.restarts < settings.restarts
            if not (can_restart and failure in (_LOCAL_MINIMUM, _NONZERO_MEAN)):
                break
        if failure is not None:
            return failure
        state.best = iterate
        if self._problem.gauge and self._problem.is_group and (samples := move_to_branch(iterate)):
            guess = self._create_start(samples, samples.grid)
            on_branch, branch_failure = self._converge_iterate(guess, settings.network_tolerance)
            state.best = iterate = iterate if branch_failure else on_branch
        if settings.polish:
            state.unpolished = iterate
            guess = iterate.discretized.create_iterate(iterate.coordinates)
            state.best, failure = self._converge_iterate(guess, settings.tolerance)
        return failure

    def _generate_initial_guesses(self, starts: list[KickSamples]) -> Iterator[Iterate]:
        """Yield starting points lazily: each is computed only after the previous one failed."""
        warm_starts, problem = [], self._problem
        for start in starts:
            if self._grids.is_compatible(start.grid):
                warm_starts.append(self._create_warm_start(start))
                if warm_starts[-1].residual < RECIPE.good_start_residual:
                    break
        best = min(warm_starts, key=lambda iterate: iterate.residual, default=None)
        if best is not None and best.residual < 1 and best.discretized.bare_loss:
            yield best
        self._problem = problem  # a warm start may have enlarged the space
        yield self._create_start(None, self._grids.initial_grid)
        rng = np.random.default_rng(self._settings.seed)
        yield self._create_random_start(angle := RECIPE.first_random_angle, rng)
        self._allow_all_words(symmetric=False)
        if self._grids.initial_grid.size > 1:
            yield self._run_continuation()
        while True:
            yield self._create_random_start(angle := min(2 * angle, RECIPE.max_random_angle), rng)

    def _create_warm_start(self, start: KickSamples) -> Iterate:
        """Start from the frame of a similar drive."""
        grid = self._grids.adapt_grid(start.grid)
        if not (
            isinstance(start, KickCoordinates)
            and start.space.is_equivalent(self._problem.space)
            and start.grid.counts == grid.counts
        ):
            kicks = self._drive.sectors.pack_matrices(start.kicks.to(self._drive.device))
            return self._create_start(KickSamples(start.grid, kicks), grid)
        discretized = DiscretizedProblem(self._problem, grid)
        network = discretized.initialize_network(self._settings.width, self._settings.seed)
        coordinates = network.steps.new_tensor(start.coordinates)
        return self._state.update_best(discretized.fit_coordinates(network, coordinates))

    def _create_start(
        self, start: KickSamples | None, grid: TimeGrid, strength: float = 1.0
    ) -> Iterate:
        """Create a network on `grid` that outputs the frame `start`, or K = 0."""
        kicks = None if start is None else self._reconcile_space(start.resample_kicks(grid))
        discretized = DiscretizedProblem(self._problem, grid, strength)
        network = discretized.initialize_network(self._settings.width, self._settings.seed)
        if kicks is None:
            return self._state.update_best(discretized.create_iterate(network))
        kicks = fix_gauge(discretized, kicks)
        return self._state.update_best(discretized.fit_kicks(network, kicks))

    def _reconcile_space(self, kicks: Tensor) -> Tensor:
        """Enlarge the space to contain `kicks`, and apply the objective's constraint to them.

        The logarithm of a large U contains products of H's words, not only their commutators.
        """
        problem = self._problem
        if problem.gauge and problem.is_group and compute_norm_bound(kicks) > 1:
            matrices = self._drive.sectors.unpack_blocks(kicks)
            for symmetric in (True, False):
                if self._problem.space.contains_matrices(matrices):
                    break
                self._allow_all_words(symmetric)
        return kicks if problem.constraint is None else problem.constraint(kicks)

    def _allow_all_words(self, symmetric: bool) -> None:
        structure, device = self._drive.structure, self._drive.device
        space = build_kick_space(structure, device, nested=False, symmetric=symmetric)
        self._problem = replace(self._problem, space=space)

    def _create_random_start(self, angle: float, rng: np.random.Generator) -> Iterate:
        """Start from a random smooth kick of RMS `angle`: at a resonance, K = 0 is a saddle."""
        grid, space = self._grids.initial_grid, self._problem.space
        phases = math.tau / grid.size * np.arange(grid.size)
        harmonics = np.stack([np.ones(grid.size), np.cos(phases), np.sin(phases)], axis=1)
        noise = harmonics @ rng.normal(0, angle / math.sqrt(2 * space.size), (3, space.size))
        kicks = space.matrices(self._drive.static.real.new_tensor(noise))
        return self._create_start(KickSamples(grid, self._drive.sectors.pack_matrices(kicks)), grid)

    def _run_continuation(self) -> Iterate:
        """Follow the frame from a high frequency, where the drive is weak, to the actual one."""
        samples, grid = None, self._grids.initial_grid
        for strength in RECIPE.continuation_strengths:
            guess = self._create_start(samples, grid, strength)
            samples = self._converge_iterate(guess, RECIPE.continuation_tolerance)[0].samples
            grid = samples.grid
        return self._create_start(samples, grid)

    def _converge_iterate(self, iterate: Iterate, tolerance: float) -> tuple[Iterate, str | None]:
        """Minimise on successively finer grids until the validation residual meets `tolerance`.

        Returns:
            The last iterate, and the reason if it does not meet the tolerance.
        """
        # For a drive much stronger than Ω, the remainder must be small compared with Ω too.
        power = iterate.discretized.drive_power
        target = tolerance / math.sqrt(power) if 1 < power < math.inf else tolerance
        # Polishing continues to the last digit, which takes at most one more step.
        training_target = target / 2 if iterate.network is not None else target / 100
        max_mean = RECIPE.max_relative_mean
        while True:
            self._state.record_step(iterate)
            self._problem = iterate.problem
            iterate, has_stalled = minimize_loss(iterate, training_target, self._state)
            discretized, mean = iterate.discretized, 0.0
            grid = discretized.grid.refine_samples(RECIPE.grid_growth)
            if iterate.residual <= tolerance and self._problem.gauge == "van_vleck":
                kicks = fix_gauge(discretized, iterate.samples.kicks)
                iterate = discretized.fit_kicks(iterate.network, kicks)
                # Each refinement reduces the mean of K, unless K has no smooth branch.
                if (mean := compute_relative_mean(iterate)) > max(tolerance, max_mean):
                    return iterate, _NONZERO_MEAN
                max_mean = mean / 3
            residual = max(iterate.validation.residual, mean * (mean > tolerance))
            if residual <= target or residual < OPTIMIZER.rounding_margin * iterate.rounding_error:
                failure = "rounding errors are larger than the tolerance"
            elif has_stalled and residual < 2 * iterate.residual:
                failure = self._diagnose_stall(iterate)
            elif not self._grids.is_within_limits(grid):
                failure = f"the largest grid, of {discretized.grid.size} times, is too coarse"
            else:
                self._state.check_budget()
                if iterate.network is None:
                    kicks = iterate.samples.resample_kicks(grid)
                    iterate = DiscretizedProblem(iterate.problem, grid).fit_kicks(None, kicks)
                else:
                    iterate = self._create_start(iterate.samples, grid, discretized.strength)
                continue
            if iterate.problem.gauge and residual > target and iterate.l1_residual > 10 * tolerance:
                return iterate, failure
            return iterate, None if residual <= tolerance else failure

    def _diagnose_stall(self, iterate: Iterate) -> str:
        """Return why the loss stalled. Only `_LOCAL_MINIMUM` leads to a restart."""
        if not self._problem.space.closed:
            return f"words of reach {self._settings.reach} cannot lower the loss further"
        if iterate.network is not None and iterate.network.width < iterate.samples.grid.size:
            return f"a network of width {iterate.network.width} is too narrow for this frame"
        return _LOCAL_MINIMUM
