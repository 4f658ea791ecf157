"""A box of parameter values, and the conversion of users' values to points in it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from symfloq.algebra import Values, validate_values
from symfloq.algebra.coefficients.values import format_names, resolve_values
from symfloq.arguments import validate_bounds, validate_real
from symfloq.errors import InputError, TooLargeError
from symfloq.learning.discretization.grids import Array

MAX_PARAMETERS = 12  # the number of features grows as a power of this count
_MAX_CORNERS = 64
_BOUND_TOLERANCE = 1e-7  # the relative rounding error of a bound that is given in float32
_MAX_MARGIN = 1e-3  # of a range; polynomials extrapolate this far without loss of accuracy


@dataclass(frozen=True)
class ParameterBox:
    """The ranges of the parameters that vary, and the values of the others.

    A *point* has one coordinate for each of `ranges`, in that order.

    Attributes:
        known_names: Every name that `values` may contain, including symbols that cancel in H.
    """

    ranges: dict[str, tuple[float, float]]
    values: dict[str, float]
    known_names: frozenset[str]

    @classmethod
    def from_arguments(
        cls, ranges: Any, values: Values, required: Collection[str], optional: Collection[str]
    ) -> ParameterBox:
        """Validate the arguments of `train_network`. A range overrides a value."""
        if not isinstance(ranges, Mapping) or not ranges:
            raise InputError(
                f"ranges must map at least one parameter to a pair (lower, upper); got {ranges!r}."
            )
        known_names = frozenset({*required, *optional})
        bounds = {
            name: validate_bounds(name, pair)
            for name, pair in resolve_values(ranges, required).items()
        }
        if len(bounds) > MAX_PARAMETERS:
            raise TooLargeError(
                f"ranges has {len(bounds)} parameters, and the limit is {MAX_PARAMETERS}."
            )
        fixed = {k: v for k, v in resolve_values(values, known_names).items() if k not in bounds}
        return cls(
            bounds, validate_values(fixed, {*required} - {*bounds}, known_names), known_names
        )

    @property
    def bounds(self) -> Array:
        """The lowest and the highest corner, of shape (2, parameters)."""
        return np.array(list(self.ranges.values())).T

    def to_values(self, point: Any) -> dict[str, float]:
        """Return the value of every parameter at a point."""
        return self.values | dict(zip(self.ranges, point.tolist(), strict=True))

    def format_point(self, point: Any) -> str:
        return ", ".join(f"{k} = {x:g}" for k, x in zip(self.ranges, point.tolist(), strict=True))

    def to_points(self, values: Any, device: torch.device) -> Tensor:
        """Convert `values` to points of shape (..., parameters), with their gradients.

        Args:
            values: A mapping to numbers, or to arrays or tensors that broadcast together; or a
                list of mappings to numbers.
            device: The device of the result.
        """
        if isinstance(values, list | tuple) and all(isinstance(v, Mapping) for v in values):
            rows = [self._resolve_values(row) for row in values]
            columns = [_stack_column(name, [row[name] for row in rows]) for name in self.ranges]
        else:
            resolved = self._resolve_values(values)
            columns = [to_real_tensor(name, resolved[name]) for name in self.ranges]
        try:
            columns = list(torch.broadcast_tensors(*(column.to(device) for column in columns)))
        except RuntimeError:
            shapes = (f"{k} {tuple(x.shape)}" for k, x in zip(self.ranges, columns, strict=True))
            message = f"the shapes of the values do not broadcast: {', '.join(shapes)}."
            raise InputError(message) from None
        return torch.stack(columns, dim=-1)

    def require_inside(self, points: Tensor) -> None:
        """Raise `InputError` if a row of `points` is outside the box, or is not a number."""
        bounds = self.bounds
        margin = np.minimum(
            _BOUND_TOLERANCE * np.abs(bounds).max(axis=0), _MAX_MARGIN * np.ptp(bounds, axis=0)
        )
        lower, upper = points.new_tensor(bounds + np.outer([-1, 1], margin))
        if len(outside := (~((points >= lower) & (points <= upper))).nonzero()):
            row, column = outside[0].tolist()
            name, (low, high) = list(self.ranges.items())[column]
            raise InputError(
                f"{name} = {points[row, column].item():.10g} is outside the range {low:.10g} to "
                f"{high:.10g} on which the network was trained."
            )

    def _resolve_values(self, values: Any) -> dict[str, Any]:
        resolved = resolve_values(values, self.known_names)
        if missing := self.ranges.keys() - resolved.keys():
            raise InputError(f"no value is given for {format_names(missing)}.")
        for name in self.values.keys() & resolved.keys():
            given, expected = to_real_tensor(name, resolved[name]), self.values[name]
            if given.requires_grad or (abs(given - expected) > 1e-12 * abs(expected)).any():
                raise InputError(
                    f"the network was trained at the fixed value {name} = {expected:.15g}. To "
                    f"vary {name}, train with a range for it."
                )
        return resolved


def list_corners(parameter_count: int) -> Array:
    """Return the corners of the cube [-1, 1]^n, or a fixed sample of them if there are many."""
    count = 2**parameter_count
    indices = np.random.default_rng(0).permutation(np.arange(1, count - 1))[: _MAX_CORNERS - 2]
    bits = np.array([0, count - 1, *indices])[:, None] >> np.arange(parameter_count) & 1
    return 2.0 * bits - 1


def to_real_tensor(name: str, value: Any) -> Tensor:
    """Convert a number, an array or a tensor to a finite float64 tensor, with its gradient."""
    if not isinstance(value, Tensor):
        try:
            array = np.asarray(value)
        except ValueError, RuntimeError:
            raise InputError(f"{name} must be a number, a rectangular array or a tensor.") from None
        if array.dtype.kind not in "iuf":
            array = np.reshape(
                [validate_real(name, x) for x in array.ravel().tolist()], array.shape
            )
        value = torch.from_numpy(array.astype(float))
    if value.is_complex() or not value.isfinite().all():
        raise InputError(f"{name} must be real and finite.")
    return value.to(torch.float64)


def _stack_column(name: str, entries: list[Any]) -> Tensor:
    if any(isinstance(entry, Tensor) for entry in entries):
        return torch.stack([to_real_tensor(name, entry) for entry in entries])
    return to_real_tensor(name, entries)
