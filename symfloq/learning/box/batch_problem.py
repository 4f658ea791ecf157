"""The dressed Hamiltonian at a batch of parameter points, and Gauss-Newton steps on its loss.

Matrices have the shape (times, points, blocks, size, size), and are in units of Ω. Coordinates of
K have the shape (points, times, space.size).
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from symfloq.learning.box.parametric_drive import ParametricDrive
from symfloq.learning.box.resonances import InvariantSubspaces
from symfloq.learning.discretization.dressing import DressedHamiltonian, SampledDrive
from symfloq.learning.discretization.grids import Array, TimeGrid
from symfloq.learning.discretization.kick_space import KickSpace
from symfloq.learning.discretization.sectors import find_sectors
from symfloq.learning.discretization.stencils import Stencil, get_grid_operators
from symfloq.learning.tensors import (
    apply_along_time,
    compute_max_abs,
    get_hermitian_part,
    solve_conjugate_gradient,
)
from symfloq.learning.unitaries import compose_shifts, compute_kicks, compute_shifts

_CPU_CHUNK_ENTRIES = 2**17  # a few such tensors fit in the processor's cache
_DEVICE_CHUNK_ENTRIES, _DEVICE_CHUNK_MATRICES = 2**23, 2**14  # batched eigh needs much workspace
_MAX_BASIS_ENTRIES = 2**23
_SECTOR_MARGIN = 2  # the largest entries of K are larger in the sectors' basis than in the user's
_MAX_STEPS = 10  # off resonance, quadratic convergence needs at most six
_MAX_GAUGE_STEPS = 30
_LINEAR_TOLERANCE, _MAX_LINEAR_ITERATIONS = 1e-3, 30


class Measurement(NamedTuple):
    """Properties of the frames at a batch of points.

    Attributes:
        residuals: The RMS time variation of H_r over that of H.
        errors: The larger of that and the largest entry of the next Gauss-Newton step over that of
            K, which estimates the error of K. Near a resonance the latter is far larger. It is at
            least 1 for a frame on another branch than the exact frame's.
        levels: The eigenvalues of the mean of H_r in units of Ω, by invariant subspace.
        level_shifts: The largest distance of a level from its mode's mean energy, in units of Ω.
            On the exact frame's branch it is at most 1/2.
    """

    residuals: Tensor
    errors: Tensor
    levels: Tensor
    level_shifts: Tensor


class BatchProblem:
    """The loss of `learn` on one time grid, for many points at once.

    Attributes:
        min_strength: The residual of a weaker drive is relative to this RMS of H/Ω, since no fit
            keeps a relative accuracy where K vanishes.
    """

    def __init__(
        self,
        drive: ParametricDrive,
        space: KickSpace,
        grid: TimeGrid,
        gauge: str,
        min_strength: float,
    ) -> None:
        self.drive, self.space, self.grid, self.gauge = drive, space, grid, gauge
        self.min_strength, self.device = min_strength, space.words.device
        self.operators = get_grid_operators(grid, drive.partition.time_mask, self.device)
        self._sectors = find_sectors(drive.structure, self.device)
        self.dimension = size = drive.register.dimension
        self._shape = self._sectors.shape or (1, size, size)
        terms = torch.from_numpy(drive.matrices).to(self.device)
        self._offsets = terms.diagonal(dim1=1, dim2=2).real.mean(1)
        terms = terms - self._offsets[:, None, None] * torch.eye(size, device=self.device)
        self._terms = self._sectors.pack_matrices(terms).reshape(-1, *self._shape).contiguous()
        identity = torch.eye(size, dtype=terms.dtype, device=self.device)
        self._identity = self._sectors.pack_matrices(identity[None]).reshape(self._shape)
        self.subspaces = InvariantSubspaces(self._terms)

    @property
    def entry_count(self) -> int:
        """The number of matrix entries of one point's frame, which determines its cost."""
        return self.grid.size * math.prod(self._shape)

    def compute_strengths(self, points: Array) -> Array:
        """Return the RMS time variation of H/Ω at each point."""
        batches = (
            self._sample_drive(points[c], self.operators.validation)
            for c in self._split_points(points)
        )
        return torch.cat([batch.strengths for batch in batches]).numpy(force=True)

    def measure_frames(self, points: Array, coordinates: Tensor) -> Measurement:
        """Measure frames on the validation stencil, which has twice the times of the grid."""
        results = []
        for chunk in self._split_points(points):
            batch = self._sample_drive(points[chunk], self.operators.validation)
            shifts = compute_shifts(self._to_matrices(coordinates[chunk]))
            step, norms, mean = self._compute_step(batch, shifts)
            residuals = norms / batch.strengths.clamp(min=self.min_strength)
            levels, vectors = self.subspaces.diagonalize_blocks(mean)
            modes = vectors + shifts[0].mH @ vectors
            energies = (modes.conj() * (batch.mean_hamiltonian @ modes)).real.sum(-2)
            level_shifts = (energies - levels).abs().amax((1, 2))
            errors = torch.stack(
                [residuals, self._estimate_kick_error(step, shifts), (level_shifts > 0.5).double()]
            )
            results.append((residuals, errors.amax(0), levels, level_shifts))
        return Measurement(*map(torch.cat, zip(*results, strict=True)))

    def compute_hamiltonians(self, points: Array, coordinates: Tensor) -> Tensor:
        """Return the mean of H_r in the user's units and basis, of shape (points, d, d)."""
        means = []
        for chunk in self._split_points(points):
            batch = self._sample_drive(points[chunk], self.operators.validation)
            dressed = batch.dress(compute_shifts(self._to_matrices(coordinates[chunk])))
            mean = get_hermitian_part(batch.drive.compute_mean(dressed))
            means.append(mean + batch.offsets.view(-1, 1, 1, 1) * self._identity)
        periods = self.drive.compute_durations(coordinates.new_tensor(points)).sum(1)
        return self._unpack_blocks(torch.cat(means)) * (math.tau / periods)[:, None, None]

    def compute_grid_errors(self, points: Array, coordinates: Tensor) -> Tensor:
        """Return the error that interpolation in time, of U or of K, leaves in solved frames."""
        values, errors = self.operators.validation.matrix.chunk(2)[0], []
        for chunk in self._split_points(points):
            kicks = self._to_matrices(coordinates[chunk])
            shifts = apply_along_time(values, compute_shifts(kicks))
            difference = compute_shifts(apply_along_time(values, kicks)) - shifts
            errors.append(self._compute_relative_size(difference, shifts))
        return torch.maximum(torch.cat(errors), self.measure_frames(points, coordinates).residuals)

    def compute_max_angle(self, coordinates: Tensor) -> float:
        """Return the largest magnitude of an eigenvalue of K."""
        return compute_max_abs(torch.linalg.eigvalsh(self._to_matrices(coordinates)))

    def correct_frames(
        self, points: Array, start: Tensor | None, tolerance: float
    ) -> tuple[Tensor, Tensor]:
        """Minimise the loss at each point, from the coordinates `start` or from K = 0.

        Returns:
            The coordinates in the problem's gauge, and whether each point has converged.
        """
        results = [
            self._correct_chunk(points[chunk], None if start is None else start[chunk], tolerance)
            for chunk in self._split_points(points)
        ]
        coordinates, has_converged = map(torch.cat, zip(*results, strict=True))
        return coordinates, has_converged

    def _correct_chunk(
        self, points: Array, start: Tensor | None, tolerance: float
    ) -> tuple[Tensor, Tensor]:
        if start is None:
            shifts = self._terms.new_zeros(self.grid.size, len(points), *self._shape)
        else:
            shifts = compute_shifts(self._to_matrices(start))
        batch = self._sample_drive(points, self.operators.training)
        mean_weights = (batch.drive.stencil.mean_row.T * batch.rates).T
        is_active = torch.ones(len(points), dtype=torch.bool, device=self.device)
        for _ in range(_MAX_STEPS):
            active = shifts[:, is_active]
            step = self._compute_step(batch, active)[0]
            shifts[:, is_active] = active = compose_shifts(compute_shifts(step), active)
            # A step leaves its second-order term, and the error of its linear solve.
            sizes = self._compute_relative_size(step, active)
            needs_step = sizes * sizes.clamp(min=_LINEAR_TOLERANCE) > tolerance
            is_active[is_active.clone()] = needs_step
            if not needs_step.any():
                break
            batch = batch.select_points(needs_step)
        weights = mean_weights @ self.operators.training.matrix.chunk(2)[0]
        kicks, is_in_gauge = self._fix_gauge(shifts, weights, tolerance)
        return self._to_coordinates(kicks), ~is_active & is_in_gauge

    def _fix_gauge(
        self, shifts: Tensor, weights: Tensor, tolerance: float
    ) -> tuple[Tensor, Tensor]:
        """Rotate the frames into the gauge. `weights` give each point's mean over the samples."""
        if self.gauge == "magnus":
            kicks = compute_kicks(compose_shifts(shifts[:1].mH, shifts))
            kicks[0] = 0
            return kicks, torch.ones(len(weights), dtype=torch.bool, device=self.device)
        for _ in range(_MAX_GAUGE_STEPS):
            kicks = compute_kicks(shifts)
            mean = (_broadcast_over_blocks(weights.T) * kicks).sum(0, keepdim=True)
            if (is_centered := self._compute_relative_size(mean, kicks) <= tolerance).all():
                break
            shifts = compose_shifts(compute_shifts(-mean), shifts)
        return kicks - mean, is_centered

    def _compute_step(self, batch: _DriveBatch, shifts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the step G of U → exp(iG) U, the RMS deviation of H_r, and the mean of H_r.

        The step changes H_r by i[G, H_r] - dG/dt. With H_r replaced by its mean, which costs only
        second-order terms, each entry in the mean's eigenbasis is an independent linear problem.
        """
        operators, stencil, dressed = self.operators, batch.drive.stencil, batch.dress(shifts)
        mean = get_hermitian_part(batch.drive.compute_mean(dressed))
        levels, basis = torch.linalg.eigh(mean)
        deviations = batch.subtract_mean(dressed)
        norms = batch.compute_rms(deviations).clamp(min=1e-150)
        gaps, scales = levels[..., None, :] - levels[..., None], norms.view(-1, 1, 1, 1)
        # Damping proportional to the loss bounds the step's angle, and vanishes at the solution.
        stiffness = operators.compute_stiffness(gaps) + scales**2
        weights, rates = map(_broadcast_over_blocks, (batch.weights, batch.rates))
        values, derivatives = stencil.matrix.chunk(2)

        def apply_vjp(changes: Tensor) -> Tensor:
            weighted = weights * changes
            gradient = apply_along_time(values.T, rates * weighted).mul_(1j * gaps)
            return gradient.add_(apply_along_time(derivatives.T, weighted))

        def apply_hessian(step: Tensor) -> Tensor:
            rotation = apply_along_time(values, step).mul_(rates).mul_(-1j * gaps)
            image = apply_vjp(
                batch.subtract_mean(rotation.add_(apply_along_time(derivatives, step)))
            )
            return image + operators.mass.view(-1, 1, 1, 1, 1) * scales**2 * step

        def precondition(gradient: Tensor) -> Tensor:
            amplitudes = (operators.modes.mH @ gradient.flatten(1)) / stiffness.flatten(1)
            return (operators.modes @ amplitudes).view_as(gradient)

        # At unit norm, the points count equally in the conjugate gradients that they share.
        gradient = apply_vjp(basis.mH @ deviations @ (basis / scales))
        if self.drive.partition.kind == "smooth":  # Fourier modes diagonalise the Hessian.
            step = precondition(gradient)
        else:
            step = solve_conjugate_gradient(
                apply_hessian, gradient, precondition, _LINEAR_TOLERANCE, _MAX_LINEAR_ITERATIONS
            )
        return get_hermitian_part((basis * scales) @ step @ basis.mH), norms, mean

    def _estimate_kick_error(self, step: Tensor, shifts: Tensor) -> Tensor:
        """Compare largest entries: the RMS would dilute the error of a narrow resonance."""
        step = step - step[:1] if self.gauge == "magnus" else step
        step_size, kick_size = (x.abs().amax((0, 2, 3, 4)) for x in (step, shifts))
        margin = _SECTOR_MARGIN if self._sectors.shape else 1
        return margin * step_size / kick_size.clamp(min=self.min_strength)

    def _compute_relative_size(self, change: Tensor, reference: Tensor) -> Tensor:
        change_rms, reference_rms = (
            _compute_squared_norms(x).mean(0).div(self.dimension).sqrt()
            for x in (change, reference)
        )
        return change_rms / reference_rms.clamp(min=self.min_strength)

    def _sample_drive(self, points: Array, stencil: Stencil) -> _DriveBatch:
        arrays = self.drive.compute_amplitudes(points, stencil.positions)
        amplitudes, rates = (torch.from_numpy(array).to(self.device) for array in arrays)
        # The identity's mean changes no frame, and would add rounding error.
        traces = amplitudes @ self._offsets
        offsets = (stencil.mean_row @ traces)[0]
        amplitudes = torch.cat([amplitudes, (traces - rates * offsets)[..., None]], dim=2)
        terms = torch.cat([self._terms, self._identity[None]])
        hamiltonian = apply_along_time(amplitudes.flatten(0, 1), terms).unflatten(0, rates.shape)
        drive = SampledDrive(terms.new_zeros(1, 1, 1, 1), hamiltonian, stencil, self.dimension)
        return _DriveBatch(drive, rates, offsets)

    def _split_points(self, points: Array) -> Iterator[slice]:
        """Yield slices of the points whose matrices fit in the cache, or in a device's memory."""
        size = _CPU_CHUNK_ENTRIES // self.entry_count
        if self.device.type != "cpu":
            matrix_count = self.grid.size * self._shape[0]
            size = min(
                _DEVICE_CHUNK_ENTRIES // self.entry_count, _DEVICE_CHUNK_MATRICES // matrix_count
            )
        size = max(size, 1)
        return (slice(start, start + size) for start in range(0, len(points), size))

    @cached_property
    def _packed_basis(self) -> Tensor | None:
        """The blocks of the space's basis, as rows of real and imaginary parts, if they are small.

        One product with them is far faster than packing the matrices one by one.
        """
        size = self.space.size
        if self._sectors.shape is None or size * math.prod(self._shape) > _MAX_BASIS_ENTRIES:
            return None
        identity = torch.eye(size, dtype=torch.float64, device=self.device)
        blocks = [self._sectors.pack_matrices(self.space.matrices(x)) for x in identity.split(64)]
        return torch.view_as_real(torch.cat(blocks)).flatten(1)

    def _to_matrices(self, coordinates: Tensor) -> Tensor:
        rows, shape = coordinates.transpose(0, 1).flatten(0, 1), (self.grid.size, -1, *self._shape)
        if self._packed_basis is None:
            blocks = self._sectors.pack_matrices(self.space.matrices(rows))
            return blocks.reshape(shape).contiguous()
        return torch.view_as_complex((rows @ self._packed_basis).view(*shape, 2))

    def _to_coordinates(self, kicks: Tensor) -> Tensor:
        blocks = kicks.resolve_conj().flatten(0, 1)
        if self._packed_basis is None:
            rows = self.space.compute_coordinates(self._unpack_blocks(blocks))
        else:
            rows = torch.view_as_real(blocks).flatten(1) @ self._packed_basis.T / self.dimension
        return rows.unflatten(0, kicks.shape[:2]).transpose(0, 1)

    def _unpack_blocks(self, blocks: Tensor) -> Tensor:
        return self._sectors.unpack_blocks(blocks).reshape(-1, self.dimension, self.dimension)


class _DriveBatch:
    """rate · H/Ω at the positions of a stencil, without `offsets` times the identity."""

    def __init__(self, drive: SampledDrive, rates: Tensor, offsets: Tensor) -> None:
        self.drive, self.rates, self.offsets = drive, rates, offsets
        self.weights = drive.stencil.weights[:, None] / torch.where(rates > 0, rates, 1)

    @property
    def strengths(self) -> Tensor:
        """The RMS time variation of H/Ω at each point."""
        return self.compute_rms(self.subtract_mean(self.drive.varying))

    @property
    def mean_hamiltonian(self) -> Tensor:
        """The mean of H/Ω over a period, with the pulses' generators."""
        weights, time_mask = self.drive.stencil.weights, self.drive.stencil.time_mask
        return apply_along_time(weights[None] / (weights @ time_mask), self.drive.varying)[0]

    def select_points(self, mask: Tensor) -> _DriveBatch:
        old = self.drive
        drive = SampledDrive(old.static, old.varying[:, mask], old.stencil, old.dimension)
        return _DriveBatch(drive, self.rates[:, mask], self.offsets[mask])

    def dress(self, shifts: Tensor) -> Tensor:
        """Return rate · H_r in the frames U = 1 + `shifts`."""
        return DressedHamiltonian(self.drive, shifts).varying

    def subtract_mean(self, matrices: Tensor) -> Tensor:
        return matrices - _broadcast_over_blocks(self.rates) * self.drive.compute_mean(matrices)

    def compute_rms(self, deviations: Tensor) -> Tensor:
        losses = (self.weights * _compute_squared_norms(deviations)).sum(0)
        return (losses / self.drive.dimension).sqrt()


def _broadcast_over_blocks(factors: Tensor) -> Tensor:
    return factors[..., None, None, None]


def _compute_squared_norms(matrices: Tensor) -> Tensor:
    """Return the squared Frobenius norm at each time and point."""
    entries = torch.view_as_real(matrices.resolve_conj()).flatten(2)
    return torch.linalg.vector_norm(entries, dim=2).square()
