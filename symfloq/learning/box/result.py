"""The result of `train_network`, and its predictions."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symfloq.errors import ConvergenceError, InputError
from symfloq.learning.box.batch_problem import BatchProblem, Measurement
from symfloq.learning.box.interpolation import build_interpolation_weights
from symfloq.learning.box.module import BoxRNN
from symfloq.learning.box.parameters import to_real_tensor
from symfloq.learning.box.parametric_drive import ParametricDrive
from symfloq.learning.discretization.grids import Array, PeriodPartition, TimeGrid
from symfloq.learning.discretization.kick_space import KickSpace
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.resolution import GridSelector
from symfloq.learning.discretization.samples import KickCoordinates
from symfloq.learning.frame import LearnedFrame
from symfloq.learning.objectives import TimeDependence
from symfloq.learning.tensors import CPU, get_hermitian_part, isolate_torch
from symfloq.learning.trainers.problem import DiscretizedProblem, LearningProblem
from symfloq.learning.training import NotConvergedWarning
from symfloq.limits import require_memory

_CHUNK_COORDINATES = 2**22  # bounds the memory of measuring many points
_CACHED_STATES = 2**18  # this many values stay in the processor's cache
_TRUSTED_SHARE = 0.5  # of the tolerance; in a region with a larger error, every point is measured
_REMEDY = "Use sf.learn at such points."


@dataclass(frozen=True)
class Region:
    """A part of the box that has its own weights.

    Attributes:
        ranges: The bounds of each parameter.
        error: The largest residual, or estimated relative error of K, at its validation points.
        is_resolved: Whether that is within the tolerance.
        is_resonant: Whether a level spacing of H_F may pass a multiple of Ω in it, or a level may
            change its branch.
    """

    ranges: dict[str, tuple[float, float]]
    error: float
    is_resolved: bool
    is_resonant: bool


@dataclass(frozen=True, eq=False, repr=False)
class TrainedNetwork:
    """One recurrent network that maps the couplings and the phase of the drive to the kick K.

    Attributes:
        module: The torch module. `space.matrices(module(point))` is K at `get_times(values)`.
        regions: The parts of the box: one, unless training has split it.
        space: The basis of operators in which K is expanded.
        validation_points: Points that training never used, of shape (n, parameters): the corners
            of the box, and then uniformly random points.
        validation_residuals: The residual at each of them.
        coverage: The fraction of the random validation points that meet the tolerance.
        history: After each round, the number of training points so far, and the median and the
            largest validation error of the region that the round trained.
        failure: Why a region is unresolved, or None if there is no such region.
    """

    module: BoxRNN
    regions: tuple[Region, ...]
    drive: ParametricDrive
    space: KickSpace
    grid: TimeGrid
    gauge: str
    tolerance: float
    min_strength: float
    seed: int
    validation_points: np.ndarray
    validation_residuals: np.ndarray
    coverage: float
    history: np.ndarray
    failure: str | None

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The bounds of each parameter that varies, in the order of the module's inputs."""
        return dict(self.drive.box.ranges)

    @property
    def values(self) -> dict[str, float]:
        """The values of the other parameters."""
        return dict(self.drive.box.values)

    @property
    def validation_residual(self) -> float:
        """The largest residual at the validation points."""
        return float(self.validation_residuals.max())

    @property
    def converged(self) -> bool:
        """Whether every region has met the tolerance."""
        return self.failure is None

    @property
    def unresolved_regions(self) -> list[Region]:
        """The regions in which a validation point has missed the tolerance."""
        return [region for region in self.regions if not region.is_resolved]

    def predict_kick(self, values: Any, times: Any, unresolved: str = "raise") -> Any:
        """Predict the kick operator K(t), at one point or at a batch of points.

        In a region that is resonant, or near or above the tolerance, each point is measured.

        Args:
            values: A number for each parameter that has a range. For a batch, arrays that
                broadcast to a shape S, or a list of such mappings to numbers.
            times: Real times, of shape (n,); or of shape (*S, n), for each point its own.
            unresolved: For a point that misses the tolerance: "raise", or "nan" to fill its K.

        Returns:
            Hermitian matrices, of shape (*S, n, d, d). If a value or `times` is a torch tensor,
            they are a tensor on the module's device, and differentiable. Otherwise a NumPy array.

        Raises:
            InputError: If a value is missing or outside its range, or `times` is invalid.
            ConvergenceError: If a point misses the tolerance, as near a resonance.
            TooLargeError: If the result would not fit in memory.
        """
        mappings = values if isinstance(values, list | tuple) else [values]
        entries = [times, *(x for m in mappings if isinstance(m, Mapping) for x in m.values())]
        is_torch = any(isinstance(entry, Tensor) for entry in entries)
        needs_gradient = is_torch and torch.is_grad_enabled()
        size = self.drive.register.dimension
        with isolate_torch(size), torch.set_grad_enabled(needs_gradient):
            points, shape = self._to_points(values)
            times = torch.atleast_1d(to_real_tensor("times", times)).to(points.device)
            if times.ndim > 1 and times.shape[:-1] != shape:
                raise InputError(
                    f"times must have the shape (n,), or the shape {shape} of the values and then "
                    f"n; got {tuple(times.shape)}."
                )
            count = times.shape[-1]
            times = times.expand(*shape, count).reshape(len(points), count)
            state_size = max(len(region.feedback) for region in self.module.regions)
            entry_count = count * (size**2 * min(len(self.regions), 2) + 2 * self.grid.size)
            byte_count = 16 * len(points) * (entry_count + self.grid.size * state_size)
            require_memory(byte_count, f"the kick at {len(points)} points and {count} times")
            is_failed = self._find_failures(points, unresolved)
            kicks = self._compute_kicks(points, times)
            if is_failed.any():
                kicks = kicks.masked_fill(is_failed.view(-1, 1, 1, 1), math.nan)
            kicks = kicks.view(*shape, count, size, size)
        return kicks if is_torch else kicks.numpy(force=True)

    def predict_hamiltonian(self, values: Any, unresolved: str = "raise") -> np.ndarray:
        """Predict the effective Hamiltonian: the mean of H_r in the predicted frame.

        Args:
            values: One point or a batch of shape S, as for `predict_kick`.
            unresolved: As for `predict_kick`.

        Returns:
            Hermitian matrices, of shape (*S, d, d).

        Raises:
            InputError: If a value is missing or outside its range.
            ConvergenceError: If a point misses the tolerance, as near a resonance.
            TooLargeError: If the result would not fit in memory.
        """
        with isolate_torch(size := self.drive.register.dimension):
            points, shape = self._to_points(values)
            require_memory(64 * len(points) * size**2, f"H_F at {len(points)} points")
            is_failed = self._find_failures(points, unresolved)
            parts = self._map_chunks(self._get_problem().compute_hamiltonians, points)
            matrices = torch.cat(parts or [torch.empty(0, size, size, device=points.device)])
            matrices[is_failed] = math.nan
            return matrices.view(*shape, size, size).numpy(force=True)

    def compute_residual(self, values: Any) -> np.ndarray:
        """Measure the residual of the predicted frames, on twice the times of the network.

        Args:
            values: One point or a batch of shape S, as for `predict_kick`.

        Returns:
            The RMS time variation of H_r over that of H, of shape S.

        Raises:
            InputError: If a value is missing or outside its range.
        """
        with isolate_torch(self.drive.register.dimension):
            points, shape = self._to_points(values)
            return self._measure_points(points).residuals.view(shape).numpy(force=True)[()]

    def predict_frame(self, values: Any) -> LearnedFrame:
        """Predict the frame at one point, and measure its residual.

        Args:
            values: A number for each parameter that has a range.

        Returns:
            A frame as `learn` returns it, with no training step. If it misses the tolerance, as
            near a resonance, `converged` is false and a `NotConvergedWarning` is issued.

        Raises:
            InputError: If a value is missing or outside its range, or `values` is a batch.
        """
        with isolate_torch(self.drive.register.dimension):
            points = self._to_single_point(values, "predict_frame")
            error = self._measure_points(points).errors.item()
            failure = None if error <= self.tolerance else self._describe_failure(points[0], error)
            coordinates = self.module.compute_coordinates(points)[0].cpu()
            frame = self._create_frame(points[0].numpy(force=True), coordinates, failure)
        if failure:
            warnings.warn(f"{failure}. {_REMEDY}", NotConvergedWarning, stacklevel=2)
        return frame

    def get_times(self, values: Any) -> np.ndarray:
        """Return the times of the module's outputs at one point. Several coincide at a pulse."""
        with isolate_torch(self.drive.register.dimension):
            durations = self.drive.compute_durations(self._to_single_point(values, "get_times"))
            edges = np.cumsum([0, *durations[0].tolist()])
        return np.interp(self.grid.positions, np.arange(len(edges)), edges)

    def describe_coverage(self) -> str:
        """Return a sentence on the share of the box in which predictions meet the tolerance."""
        share = "Over 99%" if self.coverage > 0.99 else f"About {self.coverage:.0%}"
        return f"{share} of the box meets the tolerance {self.tolerance:g}"

    def _to_points(self, values: Any) -> tuple[Tensor, tuple[int, ...]]:
        points = self.drive.box.to_points(values, self.module.device)
        self.drive.box.require_inside(rows := points.reshape(-1, points.shape[-1]))
        return rows, tuple(points.shape[:-1])

    def _to_single_point(self, values: Any, caller: str) -> Tensor:
        points, shape = self._to_points(values)
        if shape:
            raise InputError(f"{caller} takes one point; got values of the shape {shape}.")
        return points

    def _compute_kicks(self, points: Tensor, times: Tensor) -> Tensor:
        weights = build_interpolation_weights(
            self.grid, self.drive.compute_durations(points), times
        )

        def compute_region_kicks(index: int, rows: Any) -> Tensor:
            region = self.module.regions[index]
            size = max(_CACHED_STATES // (self.grid.size * len(region.feedback)), 64)
            chunks = (x[rows].split(size if x.is_cpu else len(x) + 1) for x in (weights, points))
            states = torch.cat([w @ region.compute_states(x) for w, x in zip(*chunks, strict=True)])
            basis = self._state_bases[index].to(points.device)
            entries = states @ basis.flatten(1)
            return torch.view_as_complex(entries.view(*states.shape[:2], *basis.shape[1:]))

        return self.module.map_regions(points, compute_region_kicks)

    @cached_property
    def _state_bases(self) -> list[Tensor]:
        """For each region, the matrix of each state component, as real and imaginary parts."""
        matrices = (self.space.matrices(region.readout.cpu()) for region in self.module.regions)
        return [torch.view_as_real(basis).contiguous() for basis in matrices]

    def _find_failures(self, points: Tensor, unresolved: str) -> Tensor:
        """Return which points miss the tolerance, or raise `ConvergenceError` if any does."""
        if unresolved not in ("raise", "nan"):
            raise InputError(f'unresolved must be "raise" or "nan"; got {unresolved!r}.')
        max_error = _TRUSTED_SHARE * self.tolerance
        flags = (region.is_resonant or region.error > max_error for region in self.regions)
        is_measured = self.module.select_by_region(points, flags)
        errors = points.new_zeros(len(points))
        errors[is_measured] = self._measure_points(points[is_measured]).errors
        is_failed = ~(errors <= self.tolerance)
        if unresolved == "raise" and (count := int(is_failed.sum())):
            failure = self._describe_failure(points[is_failed][0], errors[is_failed][0].item())
            share = f" ({count} of {len(points)} points miss it)" if len(points) > 1 else ""
            raise ConvergenceError(f'{failure}{share}. {_REMEDY} unresolved="nan" skips them.')
        return is_failed

    def _describe_failure(self, point: Tensor, error: float) -> str:
        is_resonant = self.regions[int(self.module.find_regions(point[None]))].is_resonant
        return (
            f"the prediction at {self.drive.box.format_point(point)}"
            f"{', near a resonance,' * is_resonant} has the error {error:.1e}, above the "
            f"tolerance {self.tolerance:g}"
        )

    def _measure_points(self, points: Tensor) -> Measurement:
        if not len(points):
            return Measurement(*points.new_empty(len(Measurement._fields), 0))
        parts = self._map_chunks(self._get_problem().measure_frames, points)
        return Measurement(*map(torch.cat, zip(*parts, strict=True)))

    @torch.no_grad()
    def _map_chunks[T](self, function: Callable[[Array, Tensor], T], points: Tensor) -> list[T]:
        """Call `function` with chunks of the points and of their predicted coordinates."""
        chunks = points.split(max(1, _CHUNK_COORDINATES // (self.grid.size * self.space.size)))
        predict = self.module.compute_coordinates
        return [function(x.numpy(force=True), predict(x)) for x in chunks if len(x)]

    @cached_property
    def _problems(self) -> dict[torch.device, BatchProblem]:
        return {}

    def _get_problem(self) -> BatchProblem:
        """Return the problem on the device to which the user has moved the module."""
        if (device := self.module.device) not in self._problems:
            words, orbits = self.space.words.numpy(), self.space.orbits.numpy()
            space = KickSpace(self.drive.register, words, orbits, self.space.closed, None, device)
            arguments = self.drive, space, self.grid, self.gauge, self.min_strength
            self._problems[device] = BatchProblem(*arguments)
        return self._problems[device]

    def _create_frame(self, point: Array, coordinates: Tensor, failure: str | None) -> LearnedFrame:
        """Measure the prediction as `learn` measures its frames, from the drive at that point."""
        source = self.drive.create_drive(point)
        partition = PeriodPartition.from_drive(source, self.drive.partition.kind == "steps")
        drive, grid = (
            NormalizedDrive(source, partition, CPU, False),
            partition.create_grid(self.grid.counts),
        )
        grids = GridSelector(drive, self.tolerance)
        problem = LearningProblem(drive, grids, self.space, TimeDependence(), self.gauge)
        discretized = DiscretizedProblem(problem, grid)
        residual, mean = discretized.create_iterate(coordinates).validation
        return LearnedFrame(
            hamiltonian=get_hermitian_part(drive.to_physical(mean[None]))[0].numpy(),
            frequency=source.frequency,
            residual=residual,
            failure=failure,
            history=np.array([residual]),
            tolerance=self.tolerance,
            polished=False,
            network_residual=residual,
            gauge=self.gauge,
            recipe="default",
            seed=self.seed,
            restarts=0,
            drive=source,
            weights=discretized.initialize_network(None, self.seed).fit_outputs(coordinates),
            samples=KickCoordinates(grid, self.space, coordinates.numpy()),
            partition=partition,
        )

    def __repr__(self) -> str:
        status = "converged" if self.converged else f"NOT converged: {self.failure}"
        return (
            f"<TrainedNetwork of {self.drive.register.dimension} states over "
            f"{', '.join(self.ranges)}, validation residual {self.validation_residual:.1e}, "
            f"{status}>"
        )

    def __str__(self) -> str:
        weight_count = sum(weights.numel() for weights in self.module.parameters())
        lines = [
            f"Network for {format_ranges(self.ranges)}",
            f"{weight_count:,} weights, {self.grid.size} time steps, "
            f"{int(self.history[-1, 0]):,} training points, {self.gauge} gauge",
            f"Residual at {len(self.validation_points)} unseen points: median "
            f"{np.median(self.validation_residuals):.1e}, largest {self.validation_residual:.1e}",
        ]
        if self.failure:
            lines += [
                f"NOT converged: {self.failure}",
                f"{self.describe_coverage()}. The unresolved regions are:",
                *(
                    f"  {format_ranges(ranges)}"
                    for ranges in _merge_ranges(self.unresolved_regions)
                ),
            ]
        return "\n".join(lines)


def format_ranges(ranges: Mapping[str, tuple[float, float]]) -> str:
    return ", ".join(f"{name} {low:.5g} to {high:.5g}" for name, (low, high) in ranges.items())


def _merge_ranges(regions: list[Region]) -> list[dict[str, tuple[float, float]]]:
    """Join consecutive regions whose union is a box."""
    merged: list[dict[str, tuple[float, float]]] = []
    for region in regions:
        merged.append(dict(region.ranges))
        while len(merged) > 1:
            left, right = merged[-2:]
            names = [name for name in left if left[name] != right[name]]
            if len(names) != 1 or left[name := names[0]][1] != right[name][0]:
                break
            left[name] = left[name][0], merged.pop()[name][1]
    return merged
