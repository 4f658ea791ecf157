"""The ground state of an infinite chain or cylinder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import lcm
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import entr

from symfloq.algebra import Operator, Values
from symfloq.algebra.spaces.words import is_odd, shift_word
from symfloq.arguments import validate_integer
from symfloq.errors import ConvergenceError, InputError
from symfloq.ground_states import reduced_states
from symfloq.ground_states.correlations import SPIN_AXES, ParticleCorrelations, list_axes
from symfloq.ground_states.dmrg.spin_symmetry import compute_spin_correlations
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.infinite.string_order import compute_string_order
from symfloq.ground_states.infinite.uniform_mps import InfiniteSolution, UniformMPS
from symfloq.ground_states.problem import resolve_values, validate_static_operator
from symfloq.ground_states.truncation import FockCutoff
from symfloq.limits import require_memory
from symfloq.symmetry.detection import Factors, Terms

_MIN_SYMMETRIC_OVERLAP = 1 - 1e-6
"""A state is invariant under a map if their overlap per site exceeds this."""
_LEVEL_TOLERANCE = 0.02
"""Entanglement energies that differ by less are one level."""


@dataclass(frozen=True, eq=False)
class InfiniteState:
    """One ground state of an infinite chain or cylinder, from infinite DMRG.

    Where a symmetry is broken this is one of the ordered states, and no superposition or mixture.
    A cut is between two consecutive sites; on a cylinder these are in the order of (x, y).
    """

    problem: InfiniteProblem
    values: Mapping[str, float]
    solution: InfiniteSolution

    def __repr__(self) -> str:
        return (
            f"InfiniteState(energy={self.energy:.12g}, energy_error={self.energy_error:.1e}, "
            f"correlation_length={self.correlation_length:.4g}, entropy={self.entropy:.4g}, "
            f"unit_cell={self.unit_cell}, bond_dimension={self.bond_dimension})"
        )

    @property
    def hamiltonian(self) -> Operator:
        """The infinite sum whose ground state this is."""
        return self.problem.hamiltonian

    @property
    def energy(self) -> float:
        """The energy per site, an upper bound on the exact one."""
        return self.solution.energy

    @property
    def energy_error(self) -> float:
        """An estimate of the error of `energy`, from the truncation and the remaining drift."""
        return self.solution.energy_error

    @property
    def truncation_error(self) -> float:
        """The largest weight that a bond discarded in the last sweep."""
        return self.solution.truncation_error

    @property
    def truncation_weight(self) -> float:
        """The largest weight of a boson's highest Fock level; 0 if no boson is truncated."""
        return float(self._cutoff_weights.max(initial=0))

    @property
    def bond_dimension(self) -> int:
        """The largest number of Schmidt values on a bond."""
        return max(map(len, self._mps.schmidt_values))

    @property
    def unit_cell(self) -> int:
        """The sites after which the state's tensors repeat."""
        return len(self._mps)

    @cached_property
    def period(self) -> int:
        """The sites of the shortest translation of the model that leaves the state unchanged."""
        step, size = self.problem.period, self.unit_cell
        shifts = (shift for shift in range(step, size, step) if size % shift == 0)
        mps = self._mps
        return next(
            (k for k in shifts if mps.compute_overlap(mps, k) > _MIN_SYMMETRIC_OVERLAP), size
        )

    @cached_property
    def correlation_length(self) -> float:
        """The longest decay length of a connected correlation, in sites or a cylinder's columns.

        It converges from below with the bond dimension, and grows with it if there is no gap.
        """
        decay = abs(self._mps.second_eigenpair[0]) ** (1 / self.unit_cell)
        if self._breaks_parity:
            decay = max(decay, self._parity_overlap)
        if decay < 1e-7 or decay >= 1:
            return 0.0 if decay < 1 else np.inf
        return float(-1 / np.log(decay)) / self.problem.width

    @cached_property
    def entanglement_spectra(self) -> tuple[np.ndarray, ...]:
        """For each site i of the cell, the `entanglement_spectrum` of the cut after it."""
        count, values = 1 + self._breaks_parity, self._mps.schmidt_values
        return tuple(-np.log(v.repeat(count) ** 2 / count) + 0.0 for v in (*values[1:], values[0]))

    @property
    def entanglement_spectrum(self) -> np.ndarray:
        """-ln of the Schmidt weights at the cut before site 0, ascending."""
        return self.entanglement_spectra[-1]

    @property
    def entanglement_degeneracy(self) -> int:
        """The multiplicity of the lowest level of `entanglement_spectrum`."""
        spectrum = self.entanglement_spectrum
        return int((spectrum < spectrum[0] + _LEVEL_TOLERANCE).sum())

    @property
    def entanglement(self) -> np.ndarray:
        """For each site i of the cell, the entropy at the cut after it, in natural units."""
        return np.array([levels @ np.exp(-levels) for levels in self.entanglement_spectra])

    @property
    def entropy(self) -> float:
        """The von Neumann entropy of the half-infinite system before site 0."""
        return float(self.entanglement[-1])

    @property
    def axes(self) -> tuple[str, ...]:
        """The names of the first index of `correlations()`."""
        return list_axes(self.problem.ring.register)

    def expect(self, operator: Any, values: Values = None) -> Any:
        """Compute the expectation value of a local operator, or of an infinite sum per site.

        Args:
            operator: A static operator on any sites, or an infinite sum.
            values: Values of the operator's parameters; the default is the Hamiltonian's.

        Returns:
            A float if `operator` is Hermitian, else a complex number.

        Raises:
            InputError: If `operator` depends on time, has sites of another kind, or lacks a value.
        """
        operator = validate_static_operator(operator)
        parameter_values = resolve_values(operator, self.values, values)
        if operator.is_infinite:
            constant, terms = self.problem.evaluate_sum(operator, parameter_values)
            size = lcm(terms.period, self.unit_cell)
            total = constant + self._expect_terms(terms.repeat_terms(size)) / size
        else:
            total = self._expect_terms(self.problem.evaluate_local(operator, parameter_values))
        return float(total.real) if operator.is_hermitian else complex(total)

    def correlations(self, site_count: int = 32) -> np.ndarray:
        """Compute the pair correlations of the first `site_count` sites.

        Returns:
            An array at [axis, i, j], as from `GroundState.correlations`.
        """
        site_count = validate_integer("site_count", site_count, self.problem.period)
        description = f"the correlations of {site_count} sites"
        require_memory(64 * site_count * (site_count + self.bond_dimension**2), description)
        window = self._mps.create_window(site_count)
        if self.axes == SPIN_AXES:
            return compute_spin_correlations(window)
        register = self.problem.create_register(site_count)
        return ParticleCorrelations(register).measure_table(
            lambda word: window.compute_word_expectation(word, register)
        )

    def compute_string_order(
        self, left: Any, string: Any, right: Any, count: int | None = None, step: int | None = None
    ) -> Any:
        """Compute ⟨left · string · string' · string'' ⋯ right⟩, with translates of `string`.

        Args:
            left: The operator at the left end, such as `Sz(0)`.
            string: The first factor of the string, on later sites, such as `1 - 2*Sz(1)**2`.
            right: The right end as it is after that one factor, such as `Sz(2)`.
            count: The number of factors. The default is the limit of a long string; if its sign
                alternates, that of odd `count`.
            step: The sites, or a cylinder's columns, from one factor to the next. The default is
                those that `string` spans.

        Returns:
            A float if the three operators are Hermitian, else a complex number.

        Raises:
            InputError: If the operators overlap, are out of order, or are odd in fermions.
            ConvergenceError: If `count` is None and there is no limit.
        """
        operators = list(map(validate_static_operator, (left, string, right)))
        if any(operator.is_infinite for operator in operators):
            raise InputError("left, string and right must be local operators, not infinite sums.")
        parts = [
            self.problem.evaluate_local(operator, resolve_values(operator, self.values, None))
            for operator in operators
        ]
        value = compute_string_order(self.problem, self._mps, parts, count, step)
        return value.real if all(operator.is_hermitian for operator in operators) else value

    def compute_density_matrix(self, sites: Any) -> np.ndarray:
        """Compute the reduced state of `sites`, as `GroundState.compute_density_matrix` does."""
        positions = self._validate_sites(sites)
        if not positions:
            return np.ones((1, 1), complex)
        register = self.problem.create_register(max(positions) + 1)
        parities = {k: self._parities[k % self.unit_cell] for k in register.fermion_positions}
        window = self._mps.create_window(len(register.dims))
        matrix = window.compute_density_matrix(sorted(positions), parities)
        if self._breaks_parity:
            signs = reduce(np.kron, (self._parities[k % self.unit_cell] for k in sorted(positions)))
            matrix = matrix * (signs[:, None] == signs)
        return reduced_states.reorder_density_matrix(matrix, register, positions)

    def compute_entropy(self, sites: Any) -> float:
        """Compute the von Neumann entropy of `compute_density_matrix(sites)`."""
        return float(entr(np.linalg.eigvalsh(self.compute_density_matrix(sites)).clip(0)).sum())

    def compute_fidelity(self, other: InfiniteState) -> float:
        """Compute the overlap per site with `other`, the N-th root of |⟨self|other⟩| on N sites."""
        _require_same_sites(self.problem, other, "other")
        return self._mps.compute_overlap(other._mps)

    @property
    def _mps(self) -> UniformMPS:
        return self.solution.state

    @cached_property
    def _parities(self) -> list[np.ndarray]:
        register = self.problem.create_register(self.unit_cell)
        signs = zip((a.get_parities() for a in register.algebras), register.dims, strict=True)
        return [np.ones(dim) if row is None else row for row, dim in signs]

    @cached_property
    def _parity_overlap(self) -> float:
        return self._mps.compute_overlap(self._mps.apply_signs(self._parities))

    @cached_property
    def _breaks_parity(self) -> bool:
        """Whether the Jordan-Wigner spins order, as in a Kitaev chain.

        Fermions cannot break parity. Their state is the sum of both orders, which has the same
        even correlations, and each Schmidt value twice.
        """
        has_fermions = bool(self.problem.ring.register.fermion_positions)
        return has_fermions and self._parity_overlap < _MIN_SYMMETRIC_OVERLAP

    @cached_property
    def _cutoff(self) -> FockCutoff:
        terms = self.problem.evaluate_hamiltonian(self.values)[1].terms
        words = (((k % self.unit_cell, letter),) for word in terms for k, letter in word)
        return FockCutoff.from_words(words, self.problem.create_register(self.unit_cell), ())

    @cached_property
    def _cutoff_weights(self) -> np.ndarray:
        return self._cutoff.measure_mixture(self._mps.create_window(self.unit_cell))

    def _expect_terms(self, terms: Terms) -> complex:
        size = self.unit_cell
        words: list[tuple[Factors, complex]] = sorted(
            (
                (shift_word(word, -(word[0][0] // size) * size) if word else word, c)
                for word, c in terms.items()
                if not is_odd(word)
            ),
            key=lambda pair: pair[0],
        )
        register = self.problem.create_register(
            max((w[-1][0] + 1 for w, _ in words if w), default=0)
        )
        window = self._mps.create_window(len(register.dims))
        return sum((c * window.compute_word_expectation(w, register) for w, c in words), 0j)

    def _validate_sites(self, sites: Any) -> list[int]:
        """Return the positions of `sites`, translated by whole cells so that none is negative."""
        try:
            entries = [sites] if isinstance(sites, Integral) else list(sites)
            points = np.array(sorted(entries) if isinstance(sites, set | frozenset) else entries)
        except TypeError, ValueError:
            points = np.array([None])
        width = self.problem.width
        has_pairs = points.shape[1:] == (2,) and points.dtype.kind in "iu"
        if has_pairs and self.problem.circumference and (points[:, 1] // width == 0).all():
            points = points @ [width, 1]
        if not points.size:
            return []
        if points.ndim != 1 or points.dtype.kind not in "iu" or len(set(points)) < len(points):
            example = f"(x, y) with 0 <= y < {width}" if self.problem.circumference else "[0, 1]"
            raise InputError(f"sites must list distinct sites, such as {example}; got {sites!r}.")
        return (points - points.min() // self.unit_cell * self.unit_cell).tolist()


def solve_infinite_state(
    problem: InfiniteProblem,
    values: Mapping[str, float],
    initial: InfiniteState | None = None,
    bond_dimension: int | None = None,
    max_truncation: float | None = None,
) -> InfiniteState:
    """Solve `problem` at validated `values`.

    Args:
        problem: The Hamiltonian and the settings.
        values: The value of each parameter.
        initial: A state to continue from, with its unit cell. No other order is then tried.
        bond_dimension: Replaces that of `problem`.
        max_truncation: The largest accepted weight of a boson's highest Fock level.
    """
    from symfloq.ground_states.infinite.cell_search import find_ground_state

    if bond_dimension is not None:
        problem = replace(problem, dmrg=replace(problem.dmrg, bond_dimension=bond_dimension))
    start = None
    if initial is not None:
        _require_same_sites(problem, initial, "initial")
        start = initial.solution
        if initial.problem.sector != problem.sector:
            start = None if problem.sector else replace(start, checkpoint=None)
    constant, terms = problem.evaluate_hamiltonian(values)
    if max_truncation is not None and not problem.sector:
        problem.ring.find_cutoff([terms.terms], np.ones((1, 1)), max_truncation)
    solution = find_ground_state(problem, terms, problem.dmrg, start)
    state = InfiniteState(problem, values, replace(solution, energy=solution.energy + constant))
    if max_truncation is not None and state.truncation_weight > max_truncation:
        raise ConvergenceError(
            state._cutoff.describe_excess(state._cutoff_weights, max_truncation, "the ground state")
        )
    return state


def _require_same_sites(problem: InfiniteProblem, state: Any, name: str) -> None:
    if not isinstance(state, InfiniteState):
        raise InputError(f"{name} must be an InfiniteState; got {type(state).__name__}.")
    size = lcm(problem.period, state.problem.period)
    first, second = ((p.width, p.create_register(size)) for p in (problem, state.problem))
    if first != second:
        raise InputError(
            f"{name} is a state of other sites: their kinds, boson_levels or circumference differ."
        )
