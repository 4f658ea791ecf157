"""Levenberg-Marquardt minimisation on one time grid.

The Jacobian is a product, from the weights to the samples of K and from those to H_r. A
Gauss-Newton step is therefore two small solves: one for the correction of the network's output
(here), and one for the weights that produce it (`Network.fit_outputs`). A step is accepted only if
the re-evaluated network has a lower loss.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from symfloq.learning import tensors
from symfloq.learning.objectives import TimeDependence
from symfloq.learning.tensors import LinearMap, get_hermitian_part
from symfloq.learning.trainers.gauge import compute_gauge_offset, get_gauge_weights
from symfloq.learning.trainers.problem import Iterate
from symfloq.learning.trainers.state import TrainingState
from symfloq.learning.unitaries import (
    ExponentialDerivative,
    compose_shifts,
    compute_kicks,
    compute_shifts,
)


@dataclass(frozen=True)
class OptimizerSettings:
    """The thresholds of the Levenberg-Marquardt iteration."""

    slow_ratio: float = 0.5  # near a solution, every step reduces the loss by more than this
    rounding_margin: float = 10  # the estimate of the rounding error is good to this factor
    max_truncation_share: float = 0.3  # of the residual; above it, only a finer grid helps
    min_predicted_share: float = 1e-4  # of the loss; a smaller reduction means a stationary point
    stall_window: int = 10  # steps; enough for the damping to adapt
    stall_ratio: float = 0.9  # a loss that falls less in that window will not reach the target
    min_damping_factor: float = 1e-4  # keeps the system regular along the gauge directions
    max_linear_iterations: int = 50  # beyond these, a new linearisation gains more


OPTIMIZER = OptimizerSettings()


def minimize_loss(iterate: Iterate, target: float, state: TrainingState) -> tuple[Iterate, bool]:
    """Take steps until the residual is below `target`, stalls, or needs a finer grid.

    Returns:
        The last iterate, and whether the loss has stalled.
    """
    damping_factor, losses, window = 1.0, [iterate.loss], OPTIMIZER.stall_window
    while iterate.residual > target:
        state.check_budget()
        # Damping proportional to the loss bounds the step's angle, and vanishes at the solution.
        kicks, predicted_reduction = _compute_step(iterate, damping_factor * iterate.loss, target)
        candidate = iterate.discretized.fit_kicks(iterate.network, kicks)
        reduction = iterate.loss - candidate.loss
        if reduction > 0:
            iterate = candidate
        state.record_step(iterate)
        losses.append(iterate.loss)
        if losses[-1] > OPTIMIZER.slow_ratio * losses[-2] and iterate.residual > target:
            if iterate.residual < OPTIMIZER.rounding_margin * iterate.rounding_error:
                return iterate, True
            if iterate.truncation_error > OPTIMIZER.max_truncation_share * iterate.residual:
                return iterate, False
            if predicted_reduction < OPTIMIZER.min_predicted_share * iterate.loss or (
                len(losses) > window and losses[-1] > OPTIMIZER.stall_ratio * losses[-1 - window]
            ):
                return iterate, True
        if reduction > 0.75 * predicted_reduction:  # the standard trust-region update
            damping_factor = max(damping_factor / 4, OPTIMIZER.min_damping_factor)
        elif reduction < 0.25 * predicted_reduction:
            damping_factor *= 4
    return iterate, False


def _compute_step(iterate: Iterate, damping: float, target: float) -> tuple[Tensor, float]:
    """Return the kicks after a damped Gauss-Newton step, and the predicted loss reduction."""
    problem, dressed, drive = iterate.problem, iterate.dressed, iterate.discretized.drive
    update = MultiplicativeUpdate(iterate) if problem.is_group else AdditiveUpdate(iterate)
    gradient, apply_loss_hessian = problem.objective.compute_derivatives(drive, dressed.varying)
    mass = tensors.broadcast_over_time(iterate.discretized.operators.mass, gradient[0])
    penalty, apply_inverse = mass * (damping / drive.dimension), _build_inverse(iterate, damping)

    def apply_hessian(step: Tensor) -> Tensor:
        image = apply_loss_hessian(dressed.apply_jvp(update.apply_jvp(step)))
        return torch.addcmul(update.apply_vjp(dressed.apply_vjp(image)), penalty, step)

    def precondition(residual: Tensor) -> Tensor:
        return update.project_step(apply_inverse(update.project_step(residual)))

    right_side = -update.apply_vjp(dressed.apply_vjp(gradient))
    # Accuracy beyond the step's second-order error, or beyond the target, would be wasted.
    error = iterate.residual * math.sqrt(min(iterate.discretized.drive_power, 1))
    tolerance = min(0.1, max(error, 0.1 * target / iterate.residual))
    step = tensors.solve_conjugate_gradient(
        apply_hessian, right_side, precondition, tolerance, OPTIMIZER.max_linear_iterations
    )
    reduction = tensors.compute_inner_product(step, torch.addcmul(right_side, penalty, step))
    return update.apply_step(step), reduction


def _build_inverse(iterate: Iterate, damping: float) -> LinearMap:
    """Return an approximate inverse Hessian, exact up to a factor where H_r is constant."""
    drive, operators = iterate.discretized.drive, iterate.discretized.operators
    mean = drive.static + drive.compute_mean(iterate.dressed.varying)

    def divide_modes(matrices: Tensor) -> Tensor:
        amplitudes = (operators.modes.mH @ matrices.flatten(1)) / stiffness.flatten(1)
        return (operators.modes @ amplitudes).view_as(matrices)

    if not isinstance(iterate.problem.objective, TimeDependence):
        # Of a user's objective, only the time derivative of the frame within H_r is known.
        stiffness = 1 + operators.compute_stiffness(mean.real.new_zeros(1))
        return lambda gradient: gradient.sum(0) + divide_modes(gradient)
    energies, vectors = torch.linalg.eigh(get_hermitian_part(mean))
    gaps = energies[..., None, :] - energies[..., None]
    stiffness = operators.compute_stiffness(gaps) + (damping + iterate.loss)
    return lambda gradient: vectors @ divide_modes(vectors.mH @ gradient @ vectors) @ vectors.mH


class MultiplicativeUpdate:
    """The step U → exp(iG) U. Unlike K + δK, it stays accurate for large K at a resonance."""

    def __init__(self, iterate: Iterate) -> None:
        self._iterate = iterate

    def apply_jvp(self, step: Tensor) -> Tensor:
        """Return the step itself, which is the generator G."""
        return step

    apply_vjp = apply_jvp
    project_step = staticmethod(get_hermitian_part)

    def apply_step(self, step: Tensor) -> Tensor:
        """Return the kicks after the step, in the problem's gauge."""
        gauge, samples = self._iterate.problem.gauge, self._iterate.samples
        shifts = compose_shifts(compute_shifts(step), samples.shifts)
        reference = samples.kicks + step
        if gauge is None:
            return compute_kicks(shifts, reference)
        offset = compute_gauge_offset(self._iterate.discretized, reference)
        rotation = shifts[:1].mH if gauge == "magnus" else compute_shifts(-offset)
        return compute_kicks(compose_shifts(rotation, shifts), reference - offset)


class AdditiveUpdate:
    """The step K → K + δK, for a space of kicks that is not closed under products of frames."""

    def __init__(self, iterate: Iterate) -> None:
        self._kicks, self._discretized = iterate.samples.kicks, iterate.discretized
        self._derivative = ExponentialDerivative(self._kicks)

    def apply_jvp(self, step: Tensor) -> Tensor:
        """Return the generator G with δU = iGU."""
        return self._derivative.apply_jvp(step - compute_gauge_offset(self._discretized, step))

    def apply_vjp(self, gradient: Tensor) -> Tensor:
        gradient = self._derivative.apply_vjp(gradient)
        return gradient - get_gauge_weights(self._discretized).T[..., None] * gradient.sum(0)

    def project_step(self, step: Tensor) -> Tensor:
        problem = self._discretized.problem
        if problem.constraint is not None:
            return get_hermitian_part(problem.constraint(step))
        return problem.space.matrices(problem.space.compute_coordinates(step))

    def apply_step(self, step: Tensor) -> Tensor:
        """Return the kicks after the step, in the problem's gauge."""
        kicks = self._kicks + step
        return kicks - compute_gauge_offset(self._discretized, kicks)
