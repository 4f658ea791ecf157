"""The result of `design_drive`."""

from dataclasses import dataclass
from textwrap import shorten

import numpy as np

from symfloq.algebra import Operator

_MAX_PRINTED_VALUES = 24


@dataclass(frozen=True, eq=False, repr=False)
class DriveDesign:
    """Values of the free parameters, and how well they meet the target.

    Attributes:
        values: A number for every parameter of the drive, the fixed ones included.
        bounds: The bounds of the free parameters.
        scale: The multiple of the target that is reached; 1 without `up_to_scale`.
        error: The distance of the exact propagator U from the target's, T, over that of 1 from T,
            both up to a phase. For a short period it is ‖H_F - target‖/‖target‖.
        infidelity: 1 - |tr T†U/d|².
        sensitivities: For each robust parameter, the exact slope of U over the slope that it would
            have without any cancellation.
        tolerance: The largest `error` and sensitivity that count as converged.
        remainder: The largest terms of H_F - scale·target.
        method: What was optimized.
        lattice: The finite lattice of the exact solution, for an infinite sum.
        history: The residual at each step of the best descent.
    """

    values: dict[str, float]
    bounds: dict[str, tuple[float, float]]
    scale: float
    error: float
    infidelity: float
    sensitivities: dict[str, float]
    tolerance: float
    remainder: Operator
    method: str
    lattice: str | None
    history: np.ndarray

    @property
    def converged(self) -> bool:
        """Whether the error and every sensitivity are within the tolerance."""
        return max([self.error, *self.sensitivities.values()]) <= self.tolerance

    def __repr__(self) -> str:
        status = "Converged" if self.converged else f"NOT converged to {self.tolerance:g}"
        lattice = f" on {self.lattice}" if self.lattice else ""
        lines = [f"{status}: the exact error{lattice} is {self.error:.1e} ({self.method})."]
        for name, (lower, upper) in list(self.bounds.items())[:_MAX_PRINTED_VALUES]:
            value = self.values[name]
            is_bound = min(value - lower, upper - value) < 1e-6 * (upper - lower)
            lines.append(f"  {name} = {value:.7g}{' (at its bound)' * is_bound}")
        if (omitted := len(self.bounds) - _MAX_PRINTED_VALUES) > 0:
            lines.append(f"  and {omitted} more")
        lines += [f"  scale = {self.scale:.7g}"] * (self.scale != 1)
        lines += [f"  sensitivity to {name}: {x:.1e}" for name, x in self.sensitivities.items()]
        if not self.converged and self.remainder:
            lines.append(f"Terms left: {shorten(str(self.remainder), 400, placeholder=' ...')}")
        return "\n".join(lines)
