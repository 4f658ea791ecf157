"""The ground level of a static Hamiltonian."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from symfloq.algebra import Operator, Register, Values
from symfloq.errors import ConvergenceError, InputError
from symfloq.ground_states import reduced_states
from symfloq.ground_states.correlations import (
    SPIN_AXES,
    ParticleCorrelations,
    list_axes,
)
from symfloq.ground_states.dmrg.settings import DMRG, validate_solver
from symfloq.ground_states.exact.levels import Levels
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.infinite.state import InfiniteState, solve_infinite_state
from symfloq.ground_states.problem import (
    StaticProblem,
    evaluate_real_terms,
    resolve_values,
    validate_observable,
    validate_static_hamiltonian,
)
from symfloq.ground_states.truncation import (
    DEFAULT_MAX_TRUNCATION,
    FockCutoff,
    validate_max_truncation,
)
from symfloq.symmetry.detection import Factors, is_diagonal


@dataclass(frozen=True, eq=False)
class GroundState:
    """The lowest level of a Hamiltonian. Its degeneracy and gap are computed on first access.

    Energies that differ by less than 1e-11 of the sum of H's absolute coefficients are one level.
    Conserved terms that dominate the rest of H by a factor of 1000 are rescaled before that sum.
    """

    energy: float
    problem: StaticProblem
    values: Mapping[str, float]
    _cutoff: FockCutoff
    _solver: Any

    def __repr__(self) -> str:
        return f"GroundState({self._format_fields()})"

    @property
    def hamiltonian(self) -> Operator:
        """The operator whose ground level this is."""
        return self.problem.hamiltonian

    @property
    def register(self) -> Register:
        """The sites, in the order of the Kronecker product."""
        return self.problem.register

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the first index of `correlations()`."""
        return list_axes(self.register)

    @property
    def truncation_weight(self) -> float:
        """The largest weight of a boson's highest Fock level; 0 if no boson is truncated."""
        return float(self._cutoff_weights.max()) if self._cutoff.first_levels else 0.0

    @cached_property
    def vectors(self) -> np.ndarray:
        """The level's states as orthonormal columns, in the basis of `hamiltonian.matrix`."""
        return reduced_states.build_dense_vectors(self._solver.eigenstates, self.register)

    @property
    def degeneracy(self) -> int:
        """The number of states in the level."""
        return int(self._solver.full_level.degeneracies[0])

    @property
    def gap(self) -> float:
        """The distance to the next level; infinite if H has no other."""
        return self._solver.gap

    @property
    def quasi_degeneracy(self) -> int:
        """The number of states in the ground multiplet.

        That is the largest set of lowest states, up to five more than `degeneracy`, with a gap
        above it of over ten times its width. For a diagonal Hamiltonian it is the level.
        """
        return int(self._solver.multiplet.size)

    @property
    def splitting(self) -> float:
        """The distance from the lowest to the highest state of the ground multiplet."""
        return self._solver.multiplet.splitting

    @property
    def gap_above(self) -> float:
        """The distance from the top of the ground multiplet to the next state."""
        return self._solver.multiplet.gap

    def expect(self, operator: Any, values: Values = None) -> Any:
        """Compute the expectation value of an operator, averaged over the level.

        Args:
            operator: A static operator on the sites of the Hamiltonian.
            values: Values of the operator's parameters; the default is the Hamiltonian's.

        Returns:
            A float if `operator` is Hermitian, else a complex number.

        Raises:
            InputError: If `operator` depends on time, acts on other sites, or lacks a value.
        """
        operator = validate_observable(operator, self.register)
        parameter_values = resolve_values(operator, self.values, values)
        terms = self.register.map_to_positions(operator.evaluate_coefficients(parameter_values))
        total = sum(c * self._expect_word(word) for word, c in terms.items())
        return float(total.real) if operator.is_hermitian else complex(total)

    def correlations(self) -> np.ndarray:
        """Compute all pair correlations, averaged over the level.

        Returns:
            An array at [axis, i, j], for the `axes`. Spins have ⟨σ_i σ_j⟩ along x, y and z, or
            ⟨S_i S_j⟩ for S > 1/2. Particles have `density`, ⟨n_i n_j⟩; `one_body` and `current`,
            the real and imaginary parts of ⟨a†_i a_j⟩; `pairing`, Re⟨a_i a_j⟩; and with two
            flavors `spin`, the correlation of n_↑ - n_↓.
        """
        if self.axes == SPIN_AXES:
            return self._compute_spin_correlations()
        return ParticleCorrelations(self.register).measure_table(self._expect_word)

    def compute_density_matrix(self, sites: Any) -> np.ndarray:
        """Compute the reduced state of `sites`, for the equal mixture of the level's states.

        Args:
            sites: Integers or, on a plane, pairs (x, y). The first is the leftmost Kronecker
                factor, and fermions have the Jordan-Wigner signs of that order.

        Returns:
            A complex matrix ρ with tr(ρA) = ⟨A⟩ for each operator A on those sites alone.

        Raises:
            InputError: If a site is unknown or repeated.
            TooLargeError: If the matrix would not fit in memory.
        """
        return self._reduce_state(reduced_states.validate_subsystem(sites, self.register))

    def compute_entropy(self, sites: Any) -> float:
        """Compute the von Neumann entropy of `compute_density_matrix(sites)`.

        Args:
            sites: Integers or, on a plane, pairs (x, y).

        Returns:
            -tr ρ ln ρ, in natural units. A degenerate level adds the entropy of its mixture.

        Raises:
            InputError: If a site is unknown or repeated.
            TooLargeError: If the reduced state would not fit in memory.
        """
        return self._measure_entropy(reduced_states.validate_subsystem(sites, self.register))

    @cached_property
    def _sparse_vectors(self) -> csc_array:
        return reduced_states.build_sparse_vectors(self._solver.eigenstates, self.register)

    @cached_property
    def _cutoff_weights(self) -> np.ndarray:
        return self._cutoff.measure_levels(self._select_level(0))[:, 0]

    def _format_fields(self) -> str:
        count, noun = self.register.description.split()
        text = f"energy={self.energy:.12g}, {noun}={count}"
        if self._cutoff.first_levels:
            text += f", truncation_weight={self.truncation_weight:.1e}"
        return text

    def _reduce_state(self, positions: list[int]) -> np.ndarray:
        return reduced_states.compute_density_matrix(self._sparse_vectors, self.register, positions)

    def _measure_entropy(self, positions: list[int]) -> float:
        return reduced_states.compute_entropy(self._sparse_vectors, self.register, positions)

    def _compute_spin_correlations(self) -> np.ndarray:
        dims = self.register.dims
        values, (i, j) = np.empty((3, len(dims), len(dims))), np.triu_indices(len(dims))
        values[:, i, j] = values[:, j, i] = self._select_level(2).compute_correlations(dims)[..., 0]
        return values

    def _expect_word(self, word: Factors) -> float:
        return self._select_level(sum(not is_diagonal((f,)) for f in word)).expect_word(word)[0]

    def _select_level(self, off_diagonal_count: int) -> Levels:
        # Only a word that flips many spins can distinguish tunnelling partners.
        is_local = off_diagonal_count <= min(2, len(self.register.dims) // 4)
        return self._solver.perron_level if is_local else self._solver.full_level


@dataclass(frozen=True, eq=False, repr=False)
class ChainState(GroundState):
    """A ground level from DMRG. Its degeneracy and gap take further runs.

    `entanglement[i]` is the entropy between sites i and i + 1, in natural units, and
    `truncation_error` the largest weight that a bond discarded in the last sweep.
    """

    entanglement: np.ndarray
    truncation_error: float

    def __repr__(self) -> str:
        return f"ChainState({self._format_fields()}, truncation_error={self.truncation_error:.1e})"

    @property
    def degeneracy(self) -> int:
        """The number of states that DMRG finds at this energy, within its own error."""
        return self._solver.level.degeneracy

    @cached_property
    def vectors(self) -> np.ndarray:
        """Raises `InputError`: a matrix product state is not expanded."""
        raise InputError('DMRG stores no state vectors. For .vectors use solver="exact".')

    @cached_property
    def _cutoff_weights(self) -> np.ndarray:
        return self._cutoff.measure_mixture(self._solver)

    def _reduce_state(self, positions: list[int]) -> np.ndarray:
        matrix = self._solver.compute_density_matrix(sorted(positions))
        return reduced_states.reorder_density_matrix(matrix, self.register, positions)

    def _measure_entropy(self, positions: list[int]) -> float:
        return float(self._solver.compute_entropy(sorted(positions)))

    def _compute_spin_correlations(self) -> np.ndarray:
        return self._solver.compute_correlations()

    def _expect_word(self, word: Factors) -> float:
        return self._solver.compute_word_expectation(word)


def ground_state(
    hamiltonian: Any,
    values: Values = None,
    *,
    sites: Any = None,
    solver: str | DMRG = "exact",
    boson_levels: Any = None,
    sector: Mapping[Any, float] | None = None,
    max_truncation: float | None = DEFAULT_MAX_TRUNCATION,
    circumference: int | None = None,
    unit_cell: int | None = None,
    initial: InfiniteState | None = None,
) -> Any:
    """Compute the ground level over all symmetry sectors, which are detected from the operator.

    Args:
        hamiltonian: A static Hermitian operator on finitely many sites or, with DMRG, an
            infinite sum.
        values: The value of each parameter, by name or by symbol.
        sites: A count or a finite lattice, to add sites that `hamiltonian` does not act on.
        solver: "exact", or for long chains "dmrg" or `DMRG(...)`.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        sector: Conserved diagonal operators and their required values, as in `{N: 6}`. The
            value of an infinite system's sum is per site.
        max_truncation: The largest accepted weight of a boson's highest Fock level. None declares
            the cutoff part of the model.
        circumference: The unit cells around the infinite cylinder, for a sum over the plane.
        unit_cell: The sites after which an infinite state repeats. By default several are tried.
        initial: An infinite state to continue from, with its cell. No other order is then tried.

    Returns:
        A `GroundState`; with DMRG, a `ChainState` or, for an infinite sum, an `InfiniteState`.

    Raises:
        InputError: If `hamiltonian` is time-dependent, not Hermitian, odd in fermions, or lacks a
            value; or if `sector` is empty or not conserved.
        TooLargeError: If the solver would exceed the memory limit.
        ConvergenceError: If the eigensolver does not converge, or the truncation matters.
    """
    dmrg, max_truncation = validate_solver(solver), validate_max_truncation(max_truncation)
    operator = validate_static_hamiltonian(hamiltonian, sites, boson_levels)
    if dmrg and operator.is_infinite and sites is None:
        infinite_problem = InfiniteProblem.from_arguments(
            operator, dmrg, None, sector, circumference, unit_cell
        )
        point = infinite_problem.ring.validate_point(values)
        return solve_infinite_state(infinite_problem, point, initial, None, max_truncation)
    if any(argument is not None for argument in (circumference, unit_cell, initial)):
        raise InputError(
            'circumference, unit_cell and initial need an infinite sum, solver="dmrg" and no sites.'
        )
    problem = StaticProblem.from_arguments(operator, sites, dmrg, None, sector)
    return solve_ground_state(problem, problem.validate_point(values), max_truncation)


def solve_ground_state(
    problem: StaticProblem, values: Mapping[str, float], max_truncation: float | None = None
) -> GroundState:
    """Solve `problem` at validated `values`, and check the weight of the highest Fock levels."""
    constant, terms = evaluate_real_terms(problem.hamiltonian, problem.register, values)
    cutoff = problem.find_cutoff([terms], np.ones((1, 1)), max_truncation)
    solver = problem.create_solver(terms)
    fields = problem, values, cutoff, solver
    if problem.dmrg is None:
        energy = constant + solver.offset + float(solver.perron_level.energies[0])
        state = GroundState(energy, *fields)
    else:
        solution = solver.solution
        state = ChainState(
            constant + solution.energy,
            *fields,
            solution.state.entanglement,
            solution.truncation_error,
        )
    if max_truncation is not None and state.truncation_weight > max_truncation:
        raise ConvergenceError(
            cutoff.describe_excess(state._cutoff_weights, max_truncation, "the ground state")
        )
    return state
