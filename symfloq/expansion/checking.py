"""The result of an expansion's check, and the lattice on which the check is made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symfloq.algebra import Lattice, Operator, Register
from symfloq.drives.finite_lattices import create_small_lattice, resolve_sites
from symfloq.drives.sequences import Sequence, get_operators
from symfloq.errors import InputError
from symfloq.expansion.fock_padding import add_boson_levels, get_ladder_step
from symfloq.limits import require_memory

SAMPLE_FRACTIONS = np.sort(np.arange(1, 7) * (np.sqrt(5) - 1) / 2 % 1)
"""Golden-ratio fractions of the period, which are unlikely to coincide with a pulse."""

ROUNDING_ERROR = 1e-13
"""The accuracy of the exact propagator."""
MAX_USEFUL_ERROR = 0.1
"""An expansion with a larger error in one period is not useful."""
_ERROR_MARGIN = 1.01
"""Errors within this ratio are considered equal."""
_BYTES_PER_AMPLITUDE = 350
"""The memory of a check on a state: the exact states at seven times, and the work vectors."""


@dataclass(frozen=True, repr=False)
class Check:
    """The error of an expansion that is truncated after each order. Norms are spectral norms."""

    errors: tuple[float, ...]
    """‖U_n(T) - U(T)‖/T for each order n: the error of one period, as an energy."""
    evolution_errors: tuple[float, ...]
    """The largest ‖U_n(t) - U(t)‖ at six times within the period, which tests the kick too."""
    period: float
    """The period or, for several tones, that of the slowest one."""
    lattice: str | None = None
    """The finite lattice on which an infinite model was checked."""
    cut_error: float | None = None
    """The largest norm of the change in H(t) from truncating its harmonics, or None."""
    extra_levels: int = 0
    """The Fock states per boson above `boson_levels` that the solution used; 0 without bosons.

    The norms are restricted to initial states below `boson_levels`.
    """
    resonances: tuple[tuple[str, float], ...] = ()
    """For several tones: each combination n·ω in the kick that is below the spectral width of the
    effective Hamiltonian, with its magnitude, smallest first."""
    is_typical: bool = False
    """Whether the norms are root mean squares over all states, as above 1,024 states."""

    @property
    def best_order(self) -> int:
        """The lowest order whose error is within 1% of the minimum, or is rounding error."""
        threshold = max(_ERROR_MARGIN * min(self.errors), ROUNDING_ERROR / self.period)
        return next(order for order, error in enumerate(self.errors) if error <= threshold)

    @property
    def useful(self) -> bool:
        """Whether the best error per period is below 10%, or 1% if the errors grow from order 0."""
        best = self.errors[self.best_order] * self.period
        is_growing = self.best_order == 0 and self.errors[-1] > _ERROR_MARGIN * self.errors[0]
        return best < (MAX_USEFUL_ERROR / 10 if is_growing else MAX_USEFUL_ERROR)

    @property
    def verdict(self) -> str:
        """A sentence that recommends a truncation order."""
        best, last = self.best_order, len(self.errors) - 1
        drift = self.errors[best] * self.period
        if not self.useful:
            return (
                f"The series is of no use at these values: at best, at order {best}, the evolution "
                f"is off by {drift:.2g} after one period. Try rotate, floquet or learn."
            )
        if drift <= ROUNDING_ERROR:
            return f"The best order is {best}, which is exact up to rounding."
        qualifier = ", the highest computed" if best == last else f", of those up to {last}"
        return f"The best order is {best}{qualifier}. The evolution is off by {drift:.2g} a period."

    def _list_notes(self) -> list[str]:
        notes = [f"Checked on {self.lattice}."] if self.lattice else []
        if self.is_typical:
            notes.append("The errors are those of a random state: root mean squares, not maxima.")
        if self.extra_levels:
            notes.append(
                f"The errors are those of initial states below boson_levels, and have converged "
                f"with {self.extra_levels} more Fock states."
            )
        if self.cut_error is not None:
            notes.append(f"The cut in harmonics changes H(t) by at most {self.cut_error:.2g}.")
        if self.resonances:
            listed = ", ".join(f"|{name}| = {value:.3g}" for name, value in self.resonances[:5])
            notes.append(f"Near-resonant combinations of the frequencies: {listed}.")
        return [*notes, self.verdict]

    def __repr__(self) -> str:
        rows = zip(self.errors, self.evolution_errors, strict=True)
        lines = [f"{n:5}  {row[0]:14.2e}  {row[1]:13.2e}" for n, row in enumerate(rows)]
        return "\n".join(["order  error per time  error in U(t)", *lines, *self._list_notes()])


def get_check_dimension(model: Operator | Sequence, lattice: Lattice | None = None) -> int:
    """Return the least Hilbert space dimension of the check of `model`; 0 if it has no matrix."""
    if model.is_infinite:
        model = model.on(lattice or create_small_lattice(get_operators(model)))
    try:
        register = Register.from_operators(*get_operators(model))
    except InputError:
        return 0
    return add_boson_levels(register, 2 * get_ladder_step(model)).dimension


def select_lattice(model: Operator | Sequence, lattice: Any) -> Lattice | None:
    """Return the lattice on which `model` is checked, or None if `model` is finite.

    Raises:
        InputError: If `lattice` is given for a finite model.
        TooLargeError: If the exact solution does not fit in memory.
    """
    if lattice is not None and not model.is_infinite:
        raise InputError("only an infinite model is checked on a lattice of your choice.")
    lattice = resolve_sites(get_operators(model), lattice)
    dimension = get_check_dimension(model, lattice)
    require_memory(_BYTES_PER_AMPLITUDE * dimension, "the exact solution for the check")
    return (lattice or create_small_lattice(get_operators(model))) if model.is_infinite else None
