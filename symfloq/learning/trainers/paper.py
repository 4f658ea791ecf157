"""The recipe of Michishita, "Machine-learning-assisted construction of appropriate rotating frame".

A perceptron with two hidden layers maps H(t)'s coefficients and K to dK/dt. K advances by Euler
steps, and Adam minimises Eqs. 6 and 7 by back-propagation through time.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from symfloq.errors import InputError
from symfloq.learning.discretization.dressing import DressedHamiltonian
from symfloq.learning.discretization.grids import PeriodPartition
from symfloq.learning.discretization.kick_space import KickSpace, build_kick_space
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.resolution import GridSelector
from symfloq.learning.discretization.stencils import Stencil
from symfloq.learning.network import KickRNN, Network
from symfloq.learning.tensors import apply_along_time
from symfloq.learning.trainers.problem import DiscretizedProblem, LearningProblem
from symfloq.learning.trainers.state import TrainingState

# The paper's hyperparameters.
EULER_STEPS = 100
DISCOUNT = 0.95  # γ
PERIODICITY_WEIGHT = 20.0  # ε
LEARNING_RATE = 1e-3
DEFAULT_WIDTH = 8  # the most stable one in the paper

EULER_PARTITION = PeriodPartition("euler", (1 / EULER_STEPS,) * EULER_STEPS)
"""Between Euler steps the frame is interpolated linearly."""


def require_euler_resolution(drive: NormalizedDrive) -> None:
    """Reject a drive with features between the Euler steps, which the loss would not detect."""
    if drive.source.pulses:
        raise InputError("the Euler steps of the paper's recipe cannot follow a pulse.")
    required_counts = np.maximum(GridSelector(drive, 1e-3).min_counts, 1)
    if (required_counts > EULER_STEPS * np.array(drive.partition.lengths) + 1e-9).any():
        raise InputError(
            f"the drive is too sharp for the {EULER_STEPS} Euler steps of the paper's recipe. "
            'Use recipe="default", which adapts its time grid.'
        )


class PaperLoss:
    """Eq. 7: Σ_t δt Σ_n γⁿ |H_r(t) - H_r(t - n δt)|² + ε |K(T)|², with |M|² = Tr M†M."""

    def __init__(self, drive: NormalizedDrive, space: KickSpace) -> None:
        self._space, self._frequency = space, drive.energy_unit
        self.step_size = math.tau / EULER_STEPS / self._frequency
        current, following = (np.eye(EULER_STEPS, EULER_STEPS + 1, k) for k in (0, 1))
        differences = current, (following - current) * EULER_STEPS / math.tau
        positions, weights = np.arange(EULER_STEPS, dtype=float), np.ones(EULER_STEPS)
        stencil = Stencil(positions, weights, differences, EULER_PARTITION.time_mask, drive.device)
        self.drive = drive.sample_hamiltonian(stencil, drive.compute_amplitudes(positions))
        # The double sum is a quadratic form: the graph Laplacian of the discounted pairs of times.
        discounts = DISCOUNT ** np.abs(positions[:, None] - positions)
        self._laplacian = stencil.weights.new_tensor(np.diag(discounts.sum(axis=1)) - discounts)

    def __call__(self, coordinates: Tensor) -> Tensor:
        """Return the loss for the coordinates of K at the times 0, δt, ..., T."""
        kicks = self._space.matrices(coordinates)
        identity = torch.eye(kicks.shape[-1], dtype=kicks.dtype, device=kicks.device)
        shifts = torch.linalg.matrix_exp(1j * kicks) - identity
        dressed = self._frequency * DressedHamiltonian(self.drive, shifts).varying
        variation = (dressed.conj() * apply_along_time(self._laplacian, dressed)).real.sum()
        penalty = PERIODICITY_WEIGHT * len(identity) * coordinates[-1].square().sum()
        return self.step_size * variation + penalty


def train_paper_recipe(problem: LearningProblem, state: TrainingState) -> str | None:
    """Take all Adam steps, store the best network in `state`, and return the failure, if any."""
    settings, compute_loss = state.settings, PaperLoss(problem.drive, problem.space)
    network = _create_module(problem, compute_loss, settings.width or DEFAULT_WIDTH, settings.seed)
    discretized = DiscretizedProblem(problem, EULER_PARTITION.create_grid([1] * EULER_STEPS))
    if not discretized.bare_loss:  # without a drive, K = 0
        network.layers[-1].zero_()
    bare_loss = compute_loss(network.steps.new_zeros(EULER_STEPS + 1, problem.space.size)).item()
    best_loss, best_layers = math.inf, list(network.layers)
    step_count = settings.steps if discretized.bare_loss else 0
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    try:
        for step in range(step_count + 1):
            with torch.enable_grad():
                loss = compute_loss(network())
            if loss.item() < best_loss:
                best_loss, best_layers = loss.item(), [w.detach().clone() for w in network.layers]
            state.record_residual(math.sqrt(max(loss.item(), 0) / (bare_loss or 1.0)))
            if step < step_count:
                state.check_budget()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    finally:
        # The last Euler step, to K(T), is needed only for the loss.
        best_network = Network(best_layers, network.drive[:-1], network.steps[:-1])
        state.best = discretized.create_iterate(best_network)
    if state.best.validation.residual <= settings.tolerance:
        return None
    return f"the paper's recipe did not reach the tolerance in {settings.steps} steps"


def _create_module(problem: LearningProblem, loss: PaperLoss, width: int, seed: int) -> KickRNN:
    """Use Glorot-uniform weights and zero biases, the defaults of the paper's library."""
    input_space = build_kick_space(problem.drive.structure, problem.drive.device)
    inputs = input_space.compute_coordinates(problem.drive.energy_unit * loss.drive.hamiltonian)
    is_nonzero = inputs.abs().amax(0) > 1e-12 * inputs.abs().max()
    features = (inputs / torch.bincount(input_space.orbits).double().sqrt())[:, is_nonzero]
    steps = features.new_full((EULER_STEPS + 1,), loss.step_size)
    steps[0] = 0  # K(0) = 0
    generator, output_count, layers = torch.Generator().manual_seed(seed), problem.space.size, []
    for fan_in, fan_out in pairwise([features.shape[1] + output_count, width, width, output_count]):
        uniform = 2 * torch.rand(fan_out, fan_in + 1, generator=generator, dtype=torch.float64) - 1
        uniform[:, -1] = 0
        layers.append((math.sqrt(6 / (fan_in + fan_out)) * uniform).to(features.device))
    return KickRNN(Network(layers, torch.cat([features[:1], features]), steps))
