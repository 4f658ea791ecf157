"""Training region by region: more points where the error falls, and a split where it does not."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from symfloq.learning.box.batch_problem import BatchProblem
from symfloq.learning.box.fitting import MAX_FEATURES, FeatureRegression
from symfloq.learning.box.module import InputScaling, RegionRNN
from symfloq.learning.box.parameters import list_corners
from symfloq.learning.discretization.grids import Array


@dataclass(frozen=True)
class RegionSettings:
    """The thresholds of training a region. Margins are fractions of the user's tolerance."""

    validation_margin: float = 0.3  # unseen points may be worse than the validation points
    correction_margin: float = 3e-3  # the fit amplifies the errors of its targets
    initial_points: int = 16  # for each parameter
    point_growth: float = 0.6  # the new points of a round, as a fraction of those so far
    validation_points: int = 64  # in addition to the corners
    max_start_error: float = 0.03  # a worse output may lead to another branch than K = 0 does
    min_gain: float = 1.3  # of the median error in a round; a smooth K gains 2 to 100
    min_resonant_gain: float = 2  # polynomials converge slowly across a pole
    max_smooth_angle: float = 0.9 * math.pi  # the samples rarely hit ±π itself
    max_level_shift: float = 0.4  # in units of Ω; a level changes its branch at 1/2
    max_depth: int = 10  # of splits


REGION = RegionSettings()
_SPLIT_DIGITS = 3  # of a region's width, to which its boundaries are rounded


class RegionTrainer:
    """Trains the network of one region, in rounds.

    A round corrects the network's output at new points by Gauss-Newton steps on the dressed
    Hamiltonian, fits the weights to the corrected outputs, and validates at unseen points.

    Attributes:
        point_count: The number of training points so far.
        errors: The `Measurement.errors` at the latest validation points.
        is_resonant: Whether a level spacing of the mean of H_r may pass a multiple of Ω, or a level
            may change its branch.
    """

    network: RegionRNN
    errors: Tensor

    def __init__(
        self,
        problem: BatchProblem,
        scaling: InputScaling,
        bounds: Array,
        tolerance: float,
        rng: np.random.Generator,
        depth: int = 0,
    ) -> None:
        self._problem, self._scaling, self._tolerance, self._rng = problem, scaling, tolerance, rng
        self.bounds, self.depth, self.is_resonant = bounds, depth, False
        self._to_tensor = problem.operators.mass.new_tensor
        seed, segment_count = int(rng.integers(2**31)), len(problem.grid.counts)
        steps = self._to_tensor(math.tau / segment_count * problem.operators.step_sizes)
        self._regression = FeatureRegression(scaling, self._to_tensor(bounds), steps, seed)
        self._sampler = SobolEngine(bounds.shape[1], scramble=True, seed=seed)
        self._points = np.empty((0, bounds.shape[1]))
        self._coordinates = steps.new_empty(0, problem.grid.size, problem.space.size)
        self._medians: list[float] = []
        self.point_count = 0

    @property
    def next_point_count(self) -> int:
        """The number of points that the next round adds."""
        initial_count = REGION.initial_points * self.bounds.shape[1]
        return math.ceil(REGION.point_growth * self.point_count) or initial_count

    @property
    def is_finished(self) -> bool:
        """Whether the region meets the tolerance, or is wholly on another branch."""
        target = REGION.validation_margin * self._tolerance
        return self._is_off_branch or bool(self.errors.max() <= target)

    @property
    def unresolved_volume(self) -> float:
        """The estimated fraction of the box that lies in this region and misses the tolerance."""
        return 0.5**self.depth * (self.errors > self._tolerance).double().mean().item()

    @property
    def reserved_point_count(self) -> int:
        """The number of points that the next action needs: a round, or both halves of a split."""
        return 2 * self.point_count if self.has_stalled else self.next_point_count

    @property
    def has_stalled(self) -> bool:
        """Whether more points would gain less than a split."""
        if len(self._regression.degrees) >= MAX_FEATURES:
            return True
        if self.is_resonant and self._medians[-1] < REGION.validation_margin * self._tolerance / 10:
            return True
        gain = REGION.min_resonant_gain if self.is_resonant else REGION.min_gain
        rounds = 1 if self.is_resonant else 2  # the error of one round is noisy
        medians = self._medians[-1 - rounds :]
        return len(medians) > rounds and gain**rounds * medians[-1] > medians[0]

    @property
    def has_large_kicks(self) -> bool:
        """Whether an eigenvalue of K comes near ±π, where it jumps."""
        sample = self._coordinates[: REGION.initial_points]
        return self._problem.compute_max_angle(sample) > REGION.max_smooth_angle

    def run_round(self) -> None:
        problem, tolerance = self._problem, REGION.correction_margin * self._tolerance
        points = self._draw_points(self.next_point_count)
        has_start = self._medians and self.errors.max() < REGION.max_start_error
        start = self.network(self._to_tensor(points)) if has_start else None
        coordinates, has_converged = problem.correct_frames(points, start, tolerance)
        has_converged |= not (len(self._points) or has_converged.any())  # a fit needs points
        self.point_count += len(points)
        self._points = np.concatenate([self._points, points[has_converged.numpy(force=True)]])
        self._coordinates = torch.cat([self._coordinates, coordinates[has_converged]])
        network = self._regression.fit_network(
            self._to_tensor(self._points), self._coordinates, tolerance, self.is_resonant
        )
        corners = list_corners(self.bounds.shape[1])
        inputs = np.cos(np.pi * self._rng.random((REGION.validation_points, corners.shape[1])))
        inputs = np.concatenate([corners, inputs])
        points = self._scaling.denormalize_points(inputs, self.bounds)
        coordinates = network(self._to_tensor(points))
        residuals, errors, levels, level_shifts = problem.measure_frames(points, coordinates)
        gaps = problem.subspaces.select_resonant_gaps(levels)
        is_resonant = bool(gaps.shape[1] or level_shifts.max() > REGION.max_level_shift)
        # One statement, so that an interrupt never separates a network from its validation.
        self.network, self.errors, self.is_resonant = network, errors, is_resonant
        self._is_off_branch = bool(
            level_shifts.min() > 0.5 and residuals.max() < REGION.max_start_error
        )
        self._medians.append(errors.median().item())
        self._split_axis = self._choose_split_axis(inputs, gaps)

    def split_region(self) -> list[RegionTrainer]:
        """Return untrained halves of the region."""
        center = self._scaling.denormalize_points(np.zeros((1, self.bounds.shape[1])), self.bounds)
        halves = np.array([self.bounds, self.bounds])
        decimals = _SPLIT_DIGITS - math.floor(math.log10(np.ptp(self.bounds[:, self._split_axis])))
        boundary = round(center[0, self._split_axis], decimals)
        if not self.bounds[0, self._split_axis] < boundary < self.bounds[1, self._split_axis]:
            boundary = center[0, self._split_axis]  # 1/Ω puts the center next to a small bound
        halves[[0, 1], [1, 0], self._split_axis] = boundary
        return [
            RegionTrainer(
                self._problem, self._scaling, bounds, self._tolerance, self._rng, self.depth + 1
            )
            for bounds in halves
        ]

    def _draw_points(self, count: int) -> Array:
        """Draw from the Chebyshev distribution, under which the features are orthogonal."""
        uniform = self._sampler.draw(count, dtype=torch.float64).numpy()
        return self._scaling.denormalize_points(np.cos(np.pi * uniform), self.bounds)

    def _choose_split_axis(self, inputs: Array, resonant_gaps: Tensor) -> int:
        """Return the parameter that changes resonant gaps most, or needs the highest degrees."""
        if not resonant_gaps.shape[1]:
            return int(self._regression.degrees.sum(0).argmax())
        gaps = resonant_gaps.numpy(force=True)
        slopes = np.linalg.lstsq(inputs - inputs.mean(axis=0), gaps - gaps.mean(axis=0))[0]
        return int(np.linalg.norm(slopes, axis=1).argmax())
