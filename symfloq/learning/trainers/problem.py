"""A learning problem, its discretization on one time grid, and the iterates of training."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from symfloq.learning.discretization.dressing import DressedHamiltonian, SampledDrive
from symfloq.learning.discretization.grids import TimeGrid
from symfloq.learning.discretization.kick_space import KickSpace
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.resolution import GridSelector
from symfloq.learning.discretization.samples import KickSamples
from symfloq.learning.discretization.stencils import get_grid_operators
from symfloq.learning.network import Network, create_network
from symfloq.learning.objectives import Objective, TimeDependence
from symfloq.learning.tensors import LinearMap, apply_along_time, compute_max_abs, compute_rms

_MAX_COORDINATE = 1e6  # a larger output means that the recurrence has diverged
_MAX_FEEDBACK_REDUCTIONS = 3  # after these, the feedback is too weak to amplify errors


@dataclass(frozen=True)
class LearningProblem:
    """The drive, the search space and the objective of a training run.

    Attributes:
        gauge: None if the objective alone determines K(0).
        constraint: The projection onto the kicks that the objective allows, if it restricts them.
    """

    drive: NormalizedDrive
    grid_selector: GridSelector
    space: KickSpace
    objective: Objective
    gauge: str | None
    constraint: LinearMap | None = None

    @property
    def is_group(self) -> bool:
        """Whether a product of allowed frames is an allowed frame."""
        return self.space.closed and self.constraint is None


class ValidationResult(NamedTuple):
    """The residual and the mean of H_r, on twice as many times as training uses."""

    residual: float
    hamiltonian: Tensor


@dataclass(frozen=True)
class Iterate:
    """A frame with its loss. `network` is None while the samples themselves are polished."""

    discretized: DiscretizedProblem
    network: Network | None
    coordinates: Tensor
    samples: KickSamples
    dressed: DressedHamiltonian
    loss: float

    @property
    def problem(self) -> LearningProblem:
        return self.discretized.problem

    @property
    def residual(self) -> float:
        """The square root of the loss over the loss at K = 0, on the training times."""
        bare_loss = self.discretized.bare_loss
        return math.sqrt(self.loss / bare_loss) if bare_loss else 0.0

    @cached_property
    def validation(self) -> ValidationResult:
        drive, compute_loss = (
            self.discretized.sample_validation(),
            self.problem.objective.compute_loss,
        )
        varying = DressedHamiltonian(drive, self.samples.shifts).varying
        loss, bare_loss = compute_loss(drive, varying), compute_loss(drive, drive.varying)
        residual = math.sqrt(loss / bare_loss) if bare_loss and self.discretized.bare_loss else 0.0
        return ValidationResult(residual, drive.static + drive.compute_mean(varying))

    @property
    def l1_residual(self) -> float:
        """The residual in the L1 norm over time, which bounds the error of the evolution.

        The RMS of H is dominated by a short, strong step, however small its angle is.
        """
        drive = self.discretized.sample_validation()
        dressed_norm, bare_norm = (
            apply_along_time(drive.stencil.centering_matrix, part).flatten(1).norm(dim=1)
            @ drive.stencil.weights.sqrt()
            for part in (DressedHamiltonian(drive, self.samples.shifts).varying, drive.varying)
        )
        return (dressed_norm / bare_norm).item()

    @property
    def truncation_error(self) -> float:
        """The part of the residual that the grid's highest modes carry."""
        tail = apply_along_time(self.discretized.operators.tail_matrix, self.samples.shifts)
        power = self.discretized.drive.dimension * self.discretized.drive_power
        return tail.norm().item() / math.sqrt(power)

    @property
    def rounding_error(self) -> float:
        """The residual below which double precision cannot distinguish frames."""
        drive, shifts = self.discretized.drive, self.samples.shifts
        rate = len(shifts) + compute_rms(drive.hamiltonian)
        noise = compute_rms(drive.varying) + rate * compute_rms(shifts)
        return 1e-15 * max(1, noise / math.sqrt(self.discretized.drive_power))


class DiscretizedProblem:
    """A problem on a grid, with H multiplied by `strength`, which is to divide Ω by it."""

    def __init__(self, problem: LearningProblem, grid: TimeGrid, strength: float = 1.0) -> None:
        self.problem, self.grid, self.strength = problem, grid, strength
        drive = problem.drive
        self.operators = get_grid_operators(grid, drive.partition.time_mask, drive.device)
        training, validation = self.operators.training, self.operators.validation
        positions = [self.operators.midpoints, training.positions, validation.positions]
        amplitudes, count = drive.compute_amplitudes(np.concatenate(positions)), len(positions[2])
        self._features, self._validation_amplitudes = amplitudes[: grid.size], amplitudes[-count:]
        self.drive = drive.sample_hamiltonian(training, amplitudes[grid.size : -count], strength)
        self.bare_loss = problem.objective.compute_bare_loss(self.drive)
        power = self.bare_loss if problem.gauge else TimeDependence().compute_bare_loss(self.drive)
        self.drive_power = power or math.inf

    def sample_validation(self) -> SampledDrive:
        """Return H on the validation stencil. It is not cached, to save memory."""
        stencil, amplitudes = self.operators.validation, self._validation_amplitudes
        return self.problem.drive.sample_hamiltonian(stencil, amplitudes, self.strength)

    def initialize_network(self, width: int | None, seed: int) -> Network:
        """Create a network with K = 0, whose inputs are the normalized mid-step amplitudes."""
        features = self._features / np.abs(self._features).max(axis=0).clip(1e-300)
        steps = math.tau / len(self.grid.counts) * self.operators.step_sizes
        if self.problem.gauge == "magnus":
            steps[0] = 0  # the first step leads from zero to K(0)
        to_tensor, width = self.operators.mass.new_tensor, width or max(16, 2 * self.grid.size)
        output_count = self.problem.space.size
        return create_network(to_tensor(features), to_tensor(steps), output_count, width, seed)

    def fit_kicks(self, network: Network | None, kicks: Tensor) -> Iterate:
        """Return the iterate of `network` fitted to `kicks` or, without a network, of `kicks`."""
        matrices = self.problem.drive.sectors.unpack_blocks(kicks)
        return self.fit_coordinates(network, self.problem.space.compute_coordinates(matrices))

    def fit_coordinates(self, network: Network | None, coordinates: Tensor) -> Iterate:
        """Like `fit_kicks`, for kicks that are given as coordinates."""
        if network is None:
            return self.create_iterate(coordinates)
        iterate = self.create_iterate(network := network.fit_outputs(coordinates))
        # Where K changes sharply, the feedback can amplify rounding errors along the period.
        for _ in range(_MAX_FEEDBACK_REDUCTIONS if network.width >= self.grid.size else 0):
            tolerance = max(1e-10, 0.01 * iterate.residual / self.grid.size)
            error = compute_max_abs(iterate.coordinates - coordinates)
            if error <= tolerance * compute_max_abs(coordinates):
                break
            iterate = self.create_iterate(network := network.reduce_feedback(coordinates))
        return iterate

    def create_iterate(self, source: Network | Tensor) -> Iterate:
        """Evaluate the frame that a network outputs, or the one with the given coordinates."""
        network, coordinates = (source, source()) if isinstance(source, Network) else (None, source)
        if not compute_max_abs(coordinates) < _MAX_COORDINATE:
            coordinates = torch.zeros_like(coordinates)
        kicks = self.problem.drive.sectors.pack_matrices(self.problem.space.matrices(coordinates))
        samples = KickSamples(self.grid, kicks)
        dressed = DressedHamiltonian(self.drive, samples.shifts)
        loss = self.problem.objective.compute_loss(self.drive, dressed.varying)
        return Iterate(self, network, coordinates, samples, dressed, loss)
