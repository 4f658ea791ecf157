"""The torch modules: one recurrent network for each region of the box, and their union."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Parameter

from symfloq.errors import InputError
from symfloq.learning.box.parameters import ParameterBox, to_real_tensor
from symfloq.learning.discretization.grids import Array

_CPU_CHUNK_FEATURES = 2**17  # this many values stay in the processor's cache
_DEVICE_CHUNK_FEATURES = 2**25


@dataclass(frozen=True)
class InputScaling:
    """How the parameters enter a network.

    Attributes:
        is_reciprocal: For each parameter, whether the input is its reciprocal, as for Ω.
        exponents: The network's output is multiplied by Π parameter^exponent, such as ξ/Ω.
    """

    is_reciprocal: tuple[bool, ...]
    exponents: tuple[int, ...]

    def normalize_points(self, points: Tensor, bounds: Tensor) -> Tensor:
        """Map the box with the corners `bounds` onto [-1, 1]^n."""
        lower, upper = self._invert_columns(bounds)
        return (2 * self._invert_columns(points) - (lower + upper)) / (upper - lower)

    def denormalize_points(self, inputs: Array, bounds: Array) -> Array:
        """Invert `normalize_points`."""
        lower, upper = self._invert_columns(torch.from_numpy(bounds))
        points = self._invert_columns(torch.lerp(lower, upper, torch.from_numpy(inputs + 1) / 2))
        return points.numpy().clip(*bounds)

    def compute_scales(self, points: Tensor) -> Tensor:
        powers = (points[:, j] ** power for j, power in enumerate(self.exponents) if power)
        return math.prod(powers, start=points.new_ones(len(points)))

    def _invert_columns(self, points: Tensor) -> Tensor:
        pairs = zip(points.unbind(1), self.is_reciprocal, strict=True)
        return torch.stack([1 / x if is_reciprocal else x for x, is_reciprocal in pairs], dim=1)


def compute_chebyshev_polynomials(inputs: Tensor, max_degree: int) -> Tensor:
    """Return T_0 to T_max_degree on a new first axis. Unlike cos(n acos x), it is smooth at ±1."""
    polynomials, doubled = [torch.ones_like(inputs), inputs], 2 * inputs
    while len(polynomials) <= max_degree:
        polynomials.append(doubled * polynomials[-1] - polynomials[-2])
    return torch.stack(polynomials[: max_degree + 1])


def compute_features(inputs: Tensor, degrees: Tensor) -> Tensor:
    """Return Π_j T_degrees[f, j](inputs[p, j]) at [f, p]."""
    tables = compute_chebyshev_polynomials(inputs.T.contiguous(), int(degrees.max())).unbind(1)
    features = tables[0].index_select(0, degrees[:, 0])
    for table, column in zip(tables[1:], degrees.T[1:], strict=True):
        features = features * table.index_select(0, column)
    return features


class RegionRNN(Module):
    """The recurrence h ← h + step · (h · feedback + z · input_weights[phase]), from h = 0.

    The couplings enter through z = scale · features(point) · encoder. After each step,
    h · readout is K at the next time of the grid, as coordinates in a `KickSpace`.

    Attributes:
        bounds: The region's lowest and highest corner, of shape (2, parameters).
        degrees: The degrees of the Chebyshev features, of shape (features, parameters).
        encoder: Of shape (features, width).
        input_weights: Of shape (times, width, state_size).
        feedback: Of shape (state_size, state_size).
        readout: Orthonormal rows, of shape (state_size, space.size).
        steps: The step sizes, of shape (times,).
    """

    bounds: Tensor
    degrees: Tensor
    readout: Tensor
    steps: Tensor

    def __init__(
        self,
        scaling: InputScaling,
        bounds: Tensor,
        degrees: Tensor,
        encoder: Tensor,
        input_weights: Tensor,
        feedback: Tensor,
        readout: Tensor,
        steps: Tensor,
    ) -> None:
        super().__init__()
        self.scaling = scaling
        self.encoder, self.input_weights, self.feedback = (
            Parameter(weights.contiguous()) for weights in (encoder, input_weights, feedback)
        )
        buffers = {"bounds": bounds, "degrees": degrees, "readout": readout, "steps": steps}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer.contiguous())

    def compute_states(self, points: Tensor) -> Tensor:
        """Run the recurrence over one period, and return h of shape (points, times, state_size)."""
        limit = _CPU_CHUNK_FEATURES if points.is_cpu else _DEVICE_CHUNK_FEATURES
        inputs = self.scaling.normalize_points(points, self.bounds)
        chunks = inputs.split(max(limit // len(self.degrees), 64))
        encoded = torch.cat([compute_features(x, self.degrees).T @ self.encoder for x in chunks])
        encoded = encoded * self.scaling.compute_scales(points)[:, None]
        state, states = points.new_zeros(len(points), len(self.feedback)), []
        for weights, step in zip(self.input_weights.unbind(), self.steps.tolist(), strict=True):
            rate = torch.addmm(encoded @ weights, state, self.feedback)
            states.append(state := torch.add(state, rate, alpha=step))
        return torch.stack(states, dim=1)

    def forward(self, points: Tensor) -> Tensor:
        """Return the coordinates of K, of shape (points, times, space.size)."""
        return self.compute_states(points) @ self.readout


class BoxRNN(Module):
    """The networks of regions that partition a box. Each point goes to that of its region.

    Attributes:
        is_resolved: For each region, whether its network met the tolerance in validation.
    """

    def __init__(
        self, box: ParameterBox, regions: Iterable[RegionRNN], is_resolved: Iterable[bool]
    ) -> None:
        super().__init__()
        self.box, self.is_resolved = box, tuple(is_resolved)
        self.regions: Any = ModuleList(regions)

    @property
    def device(self) -> torch.device:
        return self.regions[0].bounds.device

    def forward(self, points: Any) -> Tensor:
        """Compute the coordinates of K on the time grid, differentiably.

        Args:
            points: The parameters in the order of the ranges, of shape (..., parameters).

        Returns:
            A float64 tensor of shape (..., times, space.size).

        Raises:
            InputError: If a point is outside the box, or in an unresolved region.
        """
        points, names = to_real_tensor("points", points).to(self.device), self.box.ranges
        if points.shape[-1:] != (len(names),):
            raise InputError(
                f"the last axis of points must hold {', '.join(names)}; got the shape "
                f"{tuple(points.shape)}."
            )
        self.box.require_inside(rows := points.reshape(-1, len(names)))
        if len(unresolved := rows[~self.select_by_region(rows, self.is_resolved)]):
            raise InputError(
                f"{self.box.format_point(unresolved[0])} is in an unresolved region of the "
                "network. predict_kick measures each point there, and is differentiable too."
            )
        coordinates = self.compute_coordinates(rows)
        return coordinates.view(*points.shape[:-1], *coordinates.shape[1:])

    def compute_coordinates(self, points: Tensor) -> Tensor:
        """As `forward`, for rows of points and without its checks."""
        return self.map_regions(points, lambda index, rows: self.regions[index](points[rows]))

    def find_regions(self, points: Tensor) -> Tensor:
        """Return the index of each point's region."""
        lower, upper = torch.stack([region.bounds for region in self.regions], dim=1)
        offsets = torch.maximum(lower - points.detach()[:, None], points.detach()[:, None] - upper)
        return (offsets / (upper - lower)).amax(2).argmin(1)

    def select_by_region(self, points: Tensor, flags: Iterable[bool]) -> Tensor:
        """Return for each point the flag of its region."""
        return torch.from_numpy(np.array(list(flags))).to(self.device)[self.find_regions(points)]

    def map_regions(self, points: Tensor, function: Callable[[int, Any], Tensor]) -> Tensor:
        """Merge `function(region index, row indices)` over the regions that contain points."""
        indices = self.find_regions(points)
        if len(occupied := indices.unique().tolist()) <= 1:
            return function(occupied[0] if occupied else 0, slice(None))
        result = None
        for index in occupied:
            part = function(index, rows := (indices == index).nonzero()[:, 0])
            result = part.new_empty(len(points), *part.shape[1:]) if result is None else result
            result[rows] = part
        assert result is not None
        return result
