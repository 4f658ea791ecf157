"""Ground levels at some parameter points, and averages over them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement
from math import prod

import numpy as np
from scipy.linalg import lu
from scipy.sparse import csr_array

from symfloq.algebra import Register
from symfloq.algebra.sites import get_site_algebra, spin_letters
from symfloq.errors import InputError
from symfloq.ground_states.exact.pairs import compute_pair_correlations
from symfloq.ground_states.exact.sector_search import DEGENERACY_TOLERANCE
from symfloq.symmetry.constrained_basis import create_orbits
from symfloq.symmetry.constraints import Constraint, truncate_register
from symfloq.symmetry.detection import (
    Factors,
    Symmetry,
    Terms,
    get_letter_matrix,
    get_spin_letter,
    has_only_spins,
    is_diagonal,
)
from symfloq.symmetry.sectors import OrbitBlock, Sector
from symfloq.symmetry.spin_orbits import SpinOrbits

_PANEL_WIDTH = 48
"""Basis columns per sparse product, so that a panel fits the cache."""
_MAX_DIRECT_STATES = 4
"""Up to this many states, measuring each separately is faster than projecting each word."""
_MAX_PROBABILITIES = 2**21
"""The most squared amplitudes that the states of one sector cache."""
_FLOAT32_MAX_WEIGHT = 0.02
"""A panel with less weight in every state contributes under 1e-8 of error in single precision."""


@cache
def _get_norm(letter: int, dimension: int | None) -> float:
    algebra = get_site_algebra(letter)
    dimension = algebra.dimension or dimension
    if dimension is None:
        raise InputError("a boson's operators are unbounded, and this call cannot truncate them.")
    return float(np.linalg.norm(algebra.get_matrix(letter, dimension), 2))


def compute_norm_bound(terms: Terms, register: Register | None = None) -> float:
    """Bound the operator norm by the sum of the norms of `terms`. Bosons need the `register`."""
    if register and register.is_pauli:
        return sum(map(abs, terms.values()))
    return sum(
        [
            abs(c) * prod([_get_norm(letter, register and register.dims[k]) for k, letter in word])
            for word, c in terms.items()
        ]
    )


@dataclass(frozen=True)
class SectorStates:
    """States of one sector: row k of `coordinates`, over `basis`, is a state at `points[k]`."""

    sector: Sector
    basis: np.ndarray
    coordinates: np.ndarray
    points: np.ndarray

    @cached_property
    def _panels(self) -> list[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """Column panels of the basis that fit the cache, each with the full basis and coordinates.

        A panel in which all states have small weight is in single precision, with an error below
        1e-8.
        """
        double_precision, panels = (self.basis, self.coordinates), []
        single_dtype = np.complex64 if self.basis.dtype == complex else np.float32
        get_single_precision = cache(
            lambda: tuple(array.astype(single_dtype) for array in double_precision)
        )
        for start in range(0, self.basis.shape[1], _PANEL_WIDTH):
            columns = slice(start, start + _PANEL_WIDTH)
            weight = np.linalg.norm(self.coordinates[:, columns], axis=1).max()
            basis, coordinates = (
                get_single_precision() if weight < _FLOAT32_MAX_WEIGHT else double_precision
            )
            panels.append((columns, basis[:, columns].copy(), basis, coordinates))
        return panels

    @cached_property
    def probabilities(self) -> np.ndarray | None:
        """The squared amplitudes at [state, orbit], if they measure diagonal operators faster."""
        orbit_count, basis_size = self.basis.shape
        if len(self.points) > basis_size**2 or len(self.points) * orbit_count > _MAX_PROBABILITIES:
            return None
        return abs(self.coordinates @ self.basis.T) ** 2

    def compute_expectations(self, diagonal: np.ndarray, off_diagonal: csr_array) -> np.ndarray:
        """Compute ⟨diagonal + off_diagonal⟩ in each state, for a Hermitian matrix."""
        values = np.zeros(len(self.points))
        for columns, panel, basis, coordinates in self._panels:
            diagonal_column = diagonal.astype(panel.real.dtype)[:, None]
            if off_diagonal.nnz:
                data = off_diagonal.data.astype(panel.dtype, copy=False)
                pattern = off_diagonal.indices, off_diagonal.indptr
                images = csr_array((data, *pattern), off_diagonal.shape) @ panel
                images += diagonal_column * panel if diagonal_column.any() else 0
            else:
                images = diagonal_column * panel
            # The projected matrix is Hermitian, so its upper triangle counts twice.
            upper_triangle = basis[:, : columns.stop].T @ images.conj()
            upper_triangle[: columns.start] *= 2
            rows = coordinates[:, : columns.stop]
            values += np.einsum("km,km->k", rows @ upper_triangle, rows[:, columns].conj()).real
        return values


class Levels:
    """The ground level at each point: its energy, its degeneracy and its states."""

    def __init__(
        self, symmetry: Symmetry, energies: np.ndarray, states: Sequence[SectorStates]
    ) -> None:
        self.symmetry, self.energies, self.states = symmetry, energies, states
        self._word_cache: dict[Factors, np.ndarray] = {}
        self.degeneracies = np.zeros(len(energies), int)
        for entry in states:
            np.add.at(self.degeneracies, entry.points, entry.sector.multiplicity)

    def compute_expectations(self, terms: Terms) -> np.ndarray:
        """Compute the average over each level of an operator with real weights."""
        # A level average is symmetric, so only the symmetric part of the operator contributes.
        # That part has equal values in all sectors that one sector represents.
        symmetric_terms = self.symmetry.symmetrize_operator(terms)
        if not symmetric_terms:
            return np.zeros(len(self.energies))
        return self._compute_trace(symmetric_terms) / self.degeneracies.clip(1)

    def expect_word(self, word: Factors) -> np.ndarray:
        """Compute the average of `word`, and cache it for all symmetry-related words."""
        letters = {letter for _, letter in word}
        is_pair = len(word) == 2 and letters in ({spin_letters.X}, {spin_letters.Y})
        if is_pair and self.symmetry.is_isotropic:
            word = tuple((site, spin_letters.Z) for site, _ in word)
        elif letters == {spin_letters.Y} and self.symmetry.conserves_magnetisation:
            word = tuple((site, spin_letters.X) for site, _ in word)
        elif is_pair and word not in self._word_cache and not self.symmetry.conserves_magnetisation:
            self._cache_transverse_correlations([site for site, _ in word])
        if word not in self._word_cache:
            signs = self.symmetry.compute_word_orbit(word)
            self._word_cache[word] = value = np.full(len(self.energies), float(not word))
            if word and signs:
                value += self._compute_trace(signs) / (len(signs) * self.degeneracies.clip(1))
                self._word_cache |= {
                    image: value if s > 0 else -value for image, s in signs.items()
                }
        return self._word_cache[word]

    def compute_populations(self, position: int) -> np.ndarray:
        """Compute the probabilities of the levels of a boson or a qudit, at [level, point]."""
        dims = self.symmetry.register.dims
        positions = np.unique(self.symmetry.group.elements[:, position] >> 1).tolist()

        def build_level_projectors(states: np.ndarray) -> csr_array:
            levels = np.array([states // prod(dims[k + 1 :]) % dims[k] for k in positions]).T
            pointers = np.arange(len(states) + 1) * len(positions)
            entries = np.full(levels.size, 1 / len(positions))
            return csr_array((entries, levels.ravel(), pointers), (len(states), dims[position]))

        return self._compute_diagonal_traces(build_level_projectors) / self.degeneracies.clip(1)

    def _compute_diagonal_traces(
        self, evaluate_diagonals: Callable[[np.ndarray], csr_array]
    ) -> np.ndarray:
        """Compute traces at [operator, point]; the callback returns [state, operator]."""
        total = np.zeros((len(self.energies), evaluate_diagonals(np.zeros(0, int)).shape[1]))
        for states in self.states:
            diagonals = evaluate_diagonals(states.sector.block.states)
            for start in range(0, len(states.points), _PANEL_WIDTH):
                rows = slice(start, start + _PANEL_WIDTH)
                values = diagonals.T @ abs(states.basis @ states.coordinates[rows].T) ** 2
                np.add.at(total, states.points[rows], states.sector.multiplicity * values.T)
        return total.T

    def compute_correlations(self, dims: Sequence[int]) -> np.ndarray:
        """Compute ⟨σ_i σ_j⟩ at [axis, pair, point], for i ≤ j in the order of `triu_indices`."""
        if not has_only_spins(self.symmetry.register):
            raise InputError(
                "spin correlations need a spin on every site. Use expect for other operators."
            )
        if self._has_few_states:
            total = np.zeros((3, len(dims), len(dims), len(self.energies)))
            for states in self.states:
                for point, vector in zip(
                    states.points, states.coordinates @ states.basis.T, strict=True
                ):
                    weight = states.sector.multiplicity / self.degeneracies[point]
                    total[..., point] += weight * compute_pair_correlations(states.sector, vector)
            return total[:, *np.triu_indices(len(dims))]
        x, y, z = spin_letters.X, spin_letters.Y, spin_letters.Z
        axes = (x, x, z) if self.symmetry.conserves_magnetisation else (x, y, z)
        axes = (z, z, z) if self.symmetry.is_isotropic else axes
        pairs = list(combinations_with_replacement(range(len(dims)), 2))
        values_by_axis = {
            a: [self.expect_word(build_pair_word(dims, a, *p)) for p in pairs] for a in set(axes)
        }
        return np.array([values_by_axis[axis] for axis in axes]).reshape(
            3, len(pairs), len(self.energies)
        )

    @property
    def _has_few_states(self) -> bool:
        """Whether `compute_pair_correlations` applies, and is faster than measuring each word."""
        traversals = [states.sector.block.traversal for states in self.states]
        is_connected = all(traversal.preserves_component.all() for traversal in traversals)
        state_count = sum(len(states.points) for states in self.states)
        is_spin_space = all(isinstance(s.sector.block.orbits, SpinOrbits) for s in self.states)
        return is_connected and is_spin_space and 0 < state_count <= _MAX_DIRECT_STATES

    def _cache_transverse_correlations(self, sites: Sequence[int]) -> None:
        """Compute XX and YY from their sum and difference, each with half the matrix elements."""
        xx, yy = (
            self.symmetry.compute_word_orbit(tuple((site, a) for site in sites))
            for a in (spin_letters.X, spin_letters.Y)
        )
        if set(yy.values()) == {1}:
            normalization = 2 * len(xx) * self.degeneracies.clip(1)
            half_sum, half_difference = (
                self._compute_trace(xx | dict.fromkeys(yy, sign)) / normalization
                for sign in (1, -1)
            )
            self._word_cache |= dict.fromkeys(xx, half_sum + half_difference) | dict.fromkeys(
                yy, half_sum - half_difference
            )

    def _compute_trace(self, terms: Terms) -> np.ndarray:
        by_block: dict[OrbitBlock, list[SectorStates]] = defaultdict(list)
        for states in self.states:
            by_block[states.sector.block].append(states)
        total = np.zeros(len(self.energies))
        has_diagonal_terms = all(map(is_diagonal, terms))
        for block, block_states in by_block.items():
            (diagonal,), off_diagonal = block.orbits.compute_elements([terms], block.states)
            off_diagonal = block.restrict_elements(off_diagonal)
            for states in block_states:
                if has_diagonal_terms and states.probabilities is not None:
                    values = states.probabilities @ diagonal
                else:
                    matrix = states.sector.build_off_diagonal(np.ones(1), off_diagonal)
                    values = states.compute_expectations(diagonal, matrix)
                np.add.at(total, states.points, states.sector.multiplicity * values)
        return total

    def has_minimal_spin(self, dims: Sequence[int]) -> np.ndarray:
        """Return where an isotropic level, computed at minimal |Sz|, has total spin 0 or 1/2.

        Sx² + Sy² maps the level to itself, so its matrix in the level's basis follows from as many
        rows as the basis has vectors.
        """
        trace = np.zeros(len(self.energies))
        for states in self.states:
            basis, sector, orbits = (states.basis, states.sector, states.sector.block.orbits)
            assert isinstance(orbits, SpinOrbits)
            rows = np.flatnonzero(lu(basis, p_indices=True)[0] < basis.shape[1])
            row_states = sector.block.states[rows]
            raised_states, raising_elements = orbits.apply_ladder(row_states, 1)
            targets, lowering_elements = orbits.apply_ladder(raised_states, -1)
            elements = (raising_elements[..., None] * lowering_elements).reshape(len(rows), -1)
            off_diagonal = sector.block.restrict_elements(
                orbits.map_to_orbits(targets.reshape(len(rows), -1), elements), rows
            )
            images = sector.build_off_diagonal(np.ones(1), off_diagonal) @ basis
            images += orbits.compute_magnetisations(row_states).sum(axis=1)[:, None] * basis[rows]
            transformed = states.coordinates @ np.linalg.solve(basis[rows], images).T
            values = np.einsum("km,km->k", states.coordinates.conj(), transformed).real
            np.add.at(trace, states.points, sector.multiplicity * values)
        # A multiplet of any larger spin adds at least 2.
        return trace < self.degeneracies * ((sum(dims) - len(dims)) % 2) / 2 + 1


def build_pair_word(dims: Sequence[int], axis: int, i: int, j: int) -> Factors:
    """Build σ_i σ_j along `axis` for i ≤ j; for spins above 1/2, S_i S_j."""
    if i != j:
        return (i, get_spin_letter(dims[i], axis)), (j, get_spin_letter(dims[j], axis))
    powers = [2 * power for power in spin_letters.get_powers(axis)]
    return ((i, spin_letters.encode_powers(dims[i] - 1, *powers)),) if dims[i] > 2 else ()


class ClassicalLevels(Levels):
    """The levels of Σ f_q H_q where only diagonal operators have weight: sets of basis states."""

    def __init__(
        self,
        operators: Sequence[Terms],
        symmetry: Symmetry,
        weights: np.ndarray,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        self.symmetry, register, group = symmetry, symmetry.register, symmetry.group
        bytes_per_orbit = 64 + 8 * len(operators) + group.order / 4
        self.orbits = create_orbits(register, group, constraints, bytes_per_orbit)
        self.representatives, self.sizes, _ = self.orbits.get_representatives(None)
        self.diagonals = self._compute_diagonals(operators, self.representatives)
        truncated_register = truncate_register(register, constraints)
        margins = (
            DEGENERACY_TOLERANCE
            * abs(weights)
            @ [compute_norm_bound(terms, truncated_register) for terms in operators]
        )
        self.energies, self.gaps = np.empty((2, len(weights)))
        self.members, self.states, self._word_cache = [], [], {}
        for point, margin in enumerate(margins):
            energies = weights[point] @ self.diagonals
            self.energies[point] = ground_energy = energies.min()
            is_ground = energies <= ground_energy + margin
            self.members.append(np.flatnonzero(is_ground))
            self.gaps[point] = np.where(is_ground, np.inf, energies).min() - ground_energy
        self.degeneracies = np.array([self.sizes[members].sum() for members in self.members])
        self._ground_orbits, self._member_indices = np.unique(
            np.concatenate(self.members), return_inverse=True
        )
        self._starts = np.cumsum([0, *map(len, self.members[:-1])])

    def _compute_trace(self, terms: Terms) -> np.ndarray:
        (values,) = self._compute_diagonals([terms], self.representatives[self._ground_orbits])
        values *= self.sizes[self._ground_orbits]
        return np.add.reduceat(values[self._member_indices], self._starts)

    def _compute_diagonal_traces(
        self, evaluate_diagonals: Callable[[np.ndarray], csr_array]
    ) -> np.ndarray:
        return np.transpose(
            [
                self.sizes[orbits] @ evaluate_diagonals(self.representatives[orbits])
                for orbits in self.members
            ]
        )

    def _compute_diagonals(self, operators: Sequence[Terms], states: np.ndarray) -> np.ndarray:
        return self.orbits.compute_elements(list(map(_select_diagonal_terms, operators)), states)[0]


@cache
def _has_diagonal(letter: int) -> bool:
    return bool(get_letter_matrix(letter).diagonal().any())


def _select_diagonal_terms(terms: Terms) -> Terms:
    return {w: c for w, c in terms.items() if all(_has_diagonal(letter) for _, letter in w)}
