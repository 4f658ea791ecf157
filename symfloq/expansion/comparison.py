"""The series' effective Hamiltonian beside the exact one, over the same number of periods."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from symfloq.algebra import Register, Values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.unitaries import compute_adjoint, compute_exponential, diagonalize_unitary
from symfloq.drives.sequences import get_operators
from symfloq.errors import InputError
from symfloq.evolution.frame import select_nearest_branch
from symfloq.expansion.orders import TruncatedSeries
from symfloq.expansion.reference import ExactReference
from symfloq.limits import require_memory

_BYTES_PER_ENTRY = 200


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two effective Hamiltonians of shape (d, d), in the gauge and the frame of the series."""

    series_hamiltonian: np.ndarray
    exact_hamiltonian: np.ndarray
    order: int
    cycles: int
    period: float
    """The duration of all `cycles` periods."""

    @cached_property
    def series_energies(self) -> np.ndarray:
        """The eigenvalues of `series_hamiltonian`, in ascending order."""
        return np.linalg.eigvalsh(self.series_hamiltonian)

    @cached_property
    def exact_energies(self) -> np.ndarray:
        """The exact quasienergies, on the branches nearest to the series, in ascending order."""
        return np.linalg.eigvalsh(self.exact_hamiltonian)

    @cached_property
    def error(self) -> float:
        """The spectral norm of the difference of the two Hamiltonians."""
        return float(np.linalg.matrix_norm(self.series_hamiltonian - self.exact_hamiltonian, ord=2))

    def __repr__(self) -> str:
        series, exact = (
            np.array2string(energies, precision=8, threshold=16)
            for energies in (self.series_energies, self.exact_energies)
        )
        return (
            f"order {self.order} against the exact solution, cycles = {self.cycles}, "
            f"duration {self.period:.6g}\nseries {series}\nexact  {exact}\nerror  {self.error:.2e}"
        )


def compare_hamiltonians(
    expansion: TruncatedSeries, values: Values, lattice: Any, boson_levels: Any
) -> Comparison:
    """Solve the model of a finite expansion exactly, in the frame of its ideal pulses."""
    series = expansion.series
    if series.frequency is None:
        raise InputError("the Hamiltonian has no period, so it has no exact Floquet solution.")
    operators = get_operators(series.model)
    register = Register.from_operators(*operators, sites=lattice, boson_levels=boson_levels)
    require_memory(_BYTES_PER_ENTRY * register.dimension**2, "the exact solution")
    reference, times = ExactReference(expansion, values, register), np.empty(0)
    numbers, period = reference.numbers, reference.drive.period
    (propagator,) = reference.undo_ideal_pulses(reference.compute_propagators(times), times)
    if series.gauge != "magnus" or series.t0:
        kick = expansion.kick.substitute_values(numbers).matrix({TIME: 0}, register)
        rotation = compute_exponential(kick)
        propagator = compute_adjoint(rotation) @ propagator @ rotation
    predicted = (expansion.hamiltonian - reference.constant).matrix(numbers, register)
    constant = reference.constant.matrix(numbers, register)
    phases, modes = diagonalize_unitary(propagator)
    energies, modes = select_nearest_branch(-phases / period, modes, predicted, 2 * np.pi / period)
    exact = (modes * energies) @ compute_adjoint(modes)
    return Comparison(
        predicted + constant, exact + constant, expansion.order, series.cycles, period
    )
