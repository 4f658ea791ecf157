"""What the solvers report about transitions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ulp

from symfloq.phases.transitions.scaling import Estimate


@dataclass(frozen=True)
class Curve:
    """The `heights` of `quantity` at the parameter values `points`, on a system of one `size`."""

    quantity: str
    size: float
    points: tuple[float, ...]
    heights: tuple[float, ...]


@dataclass(frozen=True)
class Transition:
    """A transition at `value` ± `error`, whose `kind` is "continuous" or "first_order".

    `method` names its signature, which lies at `positions` on systems of `sizes`. `is_decided` is
    false for a signature that may also be a crossover.
    """

    value: float
    error: float
    kind: str
    method: str
    sizes: tuple[float, ...] = ()
    positions: tuple[float, ...] = ()
    solver: str = "exact"
    is_decided: bool = True
    borders_gapless_phase: bool = False
    nu: Estimate | None = None
    central_charge: Estimate | None = None
    curves: tuple[Curve, ...] = ()
    add_details: Callable[[Transition], Transition] | None = None
    """Computes `nu`, `central_charge` and `curves`, which take further solves."""

    def overlaps(self, other: Transition) -> bool:
        """Return whether the two error bars overlap."""
        return abs(self.value - other.value) <= self.error + other.error

    def rescale(self, low: float, high: float) -> Transition:
        """Map the normalized parameter's range 0 to 1 onto `low` to `high`."""

        def rescale_points(points: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(float(low + (high - low) * point) for point in points)

        (value,) = rescale_points((self.value,))
        return replace(
            self,
            value=value,
            error=float((high - low) * self.error + ulp(value)),
            positions=rescale_points(self.positions),
            curves=tuple(replace(c, points=rescale_points(c.points)) for c in self.curves),
            add_details=None,
        )


def invert_estimate(estimate: Estimate) -> Estimate | None:
    """Return the estimate of the reciprocal, or None if the error bar reaches 0."""
    value, error = estimate
    return Estimate(1 / value, error / (value * (value - error))) if value > error else None
