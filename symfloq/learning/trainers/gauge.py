"""Selection among frames with the same loss: gauge fixing, and the quasienergy branch.

If H_r is static, so is W H_r W† in the frame W U, for a constant W. So too is H_r - ΩN in the frame
exp(iΩtN) U, for any N with integer eigenvalues that commutes with H_r. Near a resonance training
ends at an arbitrary N, so the frame is then moved to the branch that defines the exact frame.
"""

import math

import numpy as np
import torch
from torch import Tensor

from symfloq.evolution.frame import compute_gauge_step_size, select_nearest_branch
from symfloq.learning import tensors, unitaries
from symfloq.learning.discretization.samples import KickSamples
from symfloq.learning.tensors import apply_along_time, compute_inner_product, compute_max_abs
from symfloq.learning.trainers.problem import DiscretizedProblem, Iterate
from symfloq.learning.unitaries import compose_shifts, compute_kicks, compute_shifts

_MAX_CENTERING_STEPS = 200  # the iteration converges linearly, or not at all
_MAX_SAFE_LEVEL_SHIFT = 0.4  # in units of Ω; a level changes its branch at 1/2


def get_gauge_weights(discretized: DiscretizedProblem) -> Tensor:
    """Return the row vector w for which the gauge requires w · K = 0. Without a gauge it is 0."""
    if discretized.problem.gauge == "van_vleck":
        return discretized.operators.mean_row
    weights = torch.zeros_like(discretized.operators.mean_row)
    weights[0, 0] = discretized.problem.gauge == "magnus"
    return weights


def compute_gauge_offset(discretized: DiscretizedProblem, kicks: Tensor) -> Tensor:
    """Return the matrix that the gauge requires to vanish: K(0), or the mean of K."""
    if discretized.problem.gauge == "magnus":
        return kicks[:1]
    return apply_along_time(get_gauge_weights(discretized), kicks)


def fix_gauge(discretized: DiscretizedProblem, kicks: Tensor, principal: bool = False) -> Tensor:
    """Rotate the frame by a constant unitary into the gauge. `principal` keeps K within ±π."""
    if not discretized.problem.is_group:
        return kicks - compute_gauge_offset(discretized, kicks)
    shifts, previous, step_size = None, None, 1.0
    # Gradient descent to the Karcher mean of U. For K(0) = 0, one step is exact.
    for _ in range(_MAX_CENTERING_STEPS):
        offset = compute_gauge_offset(discretized, kicks)
        if not (norm := compute_max_abs(offset)) or norm <= 1e-14 * compute_max_abs(kicks):
            break
        if previous is not None:
            ratio = compute_inner_product(previous, offset) / tensors.compute_squared_norm(previous)
            step_size = compute_gauge_step_size(step_size, ratio, norm)
        step, previous = step_size * offset, offset
        shifts = compute_shifts(kicks) if shifts is None else shifts
        shifts = compose_shifts(compute_shifts(-step), shifts)
        kicks = compute_kicks(shifts, None if principal else kicks - step)
    return kicks


def compute_relative_mean(iterate: Iterate) -> float:
    """Return the mean of K over its largest entry, on the validation stencil."""
    stencil, samples = iterate.discretized.operators.validation, iterate.samples
    mean = apply_along_time(stencil.mean_row, samples.interpolate_kicks(stencil.positions))
    return compute_max_abs(mean) / (compute_max_abs(samples.kicks) or 1)


def move_to_branch(iterate: Iterate) -> KickSamples | None:
    """Return the frame with K within ±π and each level nearest to its mean energy.

    Returns None if `iterate` is that frame already, or if that frame needs too large a grid.
    """
    problem, samples, drive = iterate.problem, iterate.samples, iterate.problem.drive
    residual, dressed = iterate.validation
    if _has_small_level_shifts(iterate):
        return None
    initial = samples.shifts[0] + torch.eye(dressed.shape[-1], device=dressed.device)
    dressed = tensors.get_hermitian_part(initial.mH @ dressed @ initial)
    error = residual * math.sqrt(iterate.discretized.bare_loss)
    target = _shift_levels(dressed, drive.compute_mean_hamiltonian(), error)
    winding_number = compute_max_abs(torch.linalg.eigvalsh(target - dressed))
    if winding_number < 1e-3 and unitaries.is_principal(samples.kicks):
        return None
    grid = samples.grid.refine_samples(harmonics=round(winding_number))
    if not problem.grid_selector.is_within_limits(grid):
        return None
    phases = dressed.real.new_tensor(math.tau * drive.partition.to_fractions(grid.positions))
    phases = tensors.broadcast_over_time(phases, dressed)
    winding = compose_shifts(compute_shifts(-phases * target), compute_shifts(phases * dressed))
    shifts = samples.interpolate_shifts(grid.positions)
    kicks = compute_kicks(compose_shifts(winding, compose_shifts(shifts[:1].mH, shifts)))
    return KickSamples(grid, fix_gauge(DiscretizedProblem(problem, grid), kicks, principal=True))


def _has_small_level_shifts(iterate: Iterate) -> bool:
    """Return whether a norm bound shows that no level has moved by Ω/2, as at a high frequency."""
    drive, dressed = iterate.discretized.drive, iterate.validation.hamiltonian[None]
    angle = unitaries.compute_norm_bound(iterate.samples.kicks)
    if angle > 1 or iterate.problem.drive.source.pulses:
        return False
    level_shift = unitaries.compute_norm_bound(dressed - drive.compute_mean(drive.hamiltonian))
    if iterate.problem.gauge == "van_vleck":
        level_shift += 2 * angle * unitaries.compute_norm_bound(dressed)
    return level_shift < _MAX_SAFE_LEVEL_SHIFT


def _shift_levels(dressed: Tensor, mean: Tensor, error: float) -> Tensor:
    """Move each level of H_r by a multiple of Ω. Levels within `error` count as degenerate."""
    size, blocks, margin = dressed.shape[-1], [], 1e-13 + 10 * error
    pairs = zip(*(m.cpu().numpy().reshape(-1, size, size) for m in (dressed, mean)), strict=True)
    for block, mean_block in pairs:
        # The margin resolves a tie, or a level at the zone edge, as the exact solver does.
        energies, modes = np.linalg.eigh(block)
        energies, modes = select_nearest_branch(energies + margin, modes, mean_block, 1.0, margin)
        blocks.append((modes * (energies - margin)) @ modes.conj().T)
    return dressed.new_tensor(np.array(blocks)).view_as(dressed)
