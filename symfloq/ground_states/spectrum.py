"""The lowest energies of a static Hamiltonian, with their states and quantum numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, Values
from symfloq.arguments import validate_integer
from symfloq.errors import ConvergenceError, InputError
from symfloq.ground_states.exact.eigenstates import Eigenstate, compute_eigenstates
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.exact.sector_search import DEGENERACY_TOLERANCE
from symfloq.ground_states.problem import StaticProblem, evaluate_real_terms
from symfloq.ground_states.quantum_numbers import format_quantum_number
from symfloq.ground_states.reduced_states import build_dense_vectors
from symfloq.ground_states.truncation import DEFAULT_MAX_TRUNCATION, validate_max_truncation

_MAX_PRINTED_STATES = 40


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """The lowest states of a Hamiltonian. Entry k of each array belongs to state k."""

    energies: np.ndarray
    """In ascending order, with a repeat for each state of a degenerate level."""
    quantum_numbers: Mapping[str, np.ndarray]
    """By name, the conserved charges, parities and momenta that are detected in H."""
    truncation_weights: np.ndarray
    """The largest weight of a boson's highest Fock level; 0 if no boson is truncated."""
    problem: StaticProblem
    values: Mapping[str, float]
    _states: list[Eigenstate] | None = field(default=None, kw_only=True)

    @property
    def hamiltonian(self) -> Operator:
        """The operator whose spectrum this is."""
        return self.problem.hamiltonian

    @property
    def register(self) -> Register:
        """The sites, in the order of the Kronecker product."""
        return self.problem.register

    @cached_property
    def vectors(self) -> np.ndarray:
        """The states as orthonormal columns, in the basis of `hamiltonian.matrix`."""
        return build_dense_vectors(self._states or self._recompute_states(), self.register)

    def _recompute_states(self) -> list[Eigenstate]:
        """Find the states of a loaded spectrum. Rounding orders the states within a level."""
        constant, terms = evaluate_real_terms(self.hamiltonian, self.register, self.values)
        scale = compute_norm_bound(terms, self.register) + abs(constant)
        count, tolerance = len(self.energies), DEGENERACY_TOLERANCE * scale
        while True:
            candidates = compute_eigenstates(terms, self.register, count, self.problem.constraints)
            max_energy, matches = constant + candidates[-1].energy, []
            for k, energy in enumerate(self.energies):
                numbers = {name: array[k] for name, array in self.quantum_numbers.items()}
                for state in candidates:
                    has_equal_energy = abs(constant + state.energy - energy) <= tolerance
                    if (
                        has_equal_energy
                        and state.quantum_numbers == numbers
                        and state not in matches
                    ):
                        matches.append(state)
                        break
            if len(matches) == len(self.energies):
                return matches
            if len(candidates) < count or max_energy > self.energies[-1] + tolerance:
                raise InputError("the spectrum's entries are not those of its Hamiltonian.")
            count *= 2

    def __repr__(self) -> str:
        count, printed_rows = len(self.energies), slice(_MAX_PRINTED_STATES)
        scale = abs(self.energies).max()
        decimals = max(9 - int(np.log10(scale or 1) // 1), 0)
        format_spec = f"z.{decimals}f" if 0 < decimals < 16 else ".9e"
        columns = [
            ["energy", *(format(energy, format_spec) for energy in self.energies[printed_rows])]
        ]
        for name, numbers in self.quantum_numbers.items():
            columns.append([name, *(format_quantum_number(name, x) for x in numbers[printed_rows])])
        widths = [max(map(len, column)) for column in columns]
        lines = [f"The lowest {count} state{'s' * (count != 1)} of {self.register.description}"]
        lines += [
            "  ".join(map(str.rjust, row, widths, strict=True))
            for row in zip(*columns, strict=True)
        ]
        if count > _MAX_PRINTED_STATES:
            lines.append(f"and {count - _MAX_PRINTED_STATES} more states")
        if self.truncation_weights.any():
            lines.append(f"weight of the highest Fock level: {self.truncation_weights.max():.1e}")
        return "\n".join(lines)


def compute_spectrum(
    hamiltonian: Any,
    values: Values = None,
    count: int = 6,
    *,
    sites: Any = None,
    boson_levels: Any = None,
    sector: Mapping[Any, float] | None = None,
    max_truncation: float | None = DEFAULT_MAX_TRUNCATION,
) -> Spectrum:
    """Compute the lowest states over all symmetry sectors, by exact diagonalisation.

    Args:
        hamiltonian: A static Hermitian operator on finitely many sites.
        values: The value of each parameter, by name or by symbol.
        count: The number of states. A space with fewer returns all of its states.
        sites: A count or a finite lattice, to add sites that `hamiltonian` does not act on.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        sector: Conserved diagonal operators and their required values, as in `{N: 6}`.
        max_truncation: The largest accepted weight of a boson's highest Fock level in any of the
            states. None declares the cutoff part of the model.

    Returns:
        The `energies` with repeats, their `vectors` and their `quantum_numbers`.

    Raises:
        InputError: If an argument is invalid, or `sector` is empty or not conserved.
        TooLargeError: If the solver would exceed the memory limit.
        ConvergenceError: If the eigensolver does not converge, or the truncation matters.
    """
    count = validate_integer("count", count, 1)
    max_truncation = validate_max_truncation(max_truncation)
    problem = StaticProblem.from_arguments(hamiltonian, sites, None, boson_levels, sector)
    register, values = problem.register, problem.validate_point(values)
    constant, terms = evaluate_real_terms(problem.hamiltonian, register, values)
    cutoff = problem.find_cutoff([terms], np.ones((1, 1)), max_truncation)
    states = compute_eigenstates(terms, register, count, problem.constraints)
    # Within a level, the quantum numbers set the order, and not the rounding errors.
    energies = np.array([state.energy for state in states])
    tolerance = DEGENERACY_TOLERANCE / 100 * compute_norm_bound(terms, register)
    levels = dict(zip(states, np.r_[0, np.diff(energies) > tolerance].cumsum(), strict=True))
    states.sort(key=lambda state: (levels[state], *state.quantum_numbers.values()))
    weights = np.array([cutoff.measure_eigenstate(state) for state in states])
    if max_truncation is not None:
        for k in np.flatnonzero((weights > max_truncation).any(axis=1))[:1]:
            raise ConvergenceError(cutoff.describe_excess(weights[k], max_truncation, f"state {k}"))
    quantum_numbers = {
        name: np.array([state.quantum_numbers[name] for state in states])
        for name in states[0].quantum_numbers
    }
    largest_weights = weights.max(axis=1, initial=0)
    return Spectrum(
        constant + energies, quantum_numbers, largest_weights, problem, values, _states=states
    )
