"""The blocks of a family of Hamiltonians H = Σ f_q H_q, and their symmetry sectors.

A block is a set of orbits that the family connects. A sector is a block with a character χ of the
group: its vector x represents the state with amplitude χ(g) x_r / √|orbit| on U_g |r⟩, which
is the basis state g·r times a fermion sign.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from scipy.sparse import csr_array

from symfloq.limits import require_memory
from symfloq.symmetry.detection import Symmetry
from symfloq.symmetry.group_action import transform_state
from symfloq.symmetry.orbits import OffDiagonalElements, Orbits, Representatives

_ALL_ROWS = slice(None)


@dataclass(frozen=True)
class _Traversal:
    """The result of a breadth-first traversal of the orbits of a block.

    The basis states `path_elements[r]`·r lie in one connected component of H, and
    `preserves_component[g]` is true if g maps that component to itself; if every g does,
    `path_elements` is arbitrary. `required_signs[g]` is the value of χ(g) that makes every
    off-diagonal element negative (0 if unconstrained), or None if no character does.
    """

    path_elements: np.ndarray
    preserves_component: np.ndarray
    required_signs: np.ndarray | None


class OrbitBlock:
    """A set of orbits with no matrix elements to any other orbit."""

    def __init__(
        self,
        orbits: Orbits,
        symmetry: Symmetry,
        charge: int | None,
        representatives: Representatives,
        diagonals: np.ndarray,
        elements: OffDiagonalElements,
    ) -> None:
        self.orbits, self.symmetry, self.group, self.charge = orbits, symmetry, orbits.group, charge
        self.states, sizes, stabilisers = representatives
        self.size, self.diagonals, self.sqrt_sizes = len(sizes), diagonals, np.sqrt(sizes)
        self.short_orbits = np.flatnonzero(sizes < self.group.order)
        masks = np.unpackbits(stabilisers[self.short_orbits], 2, self.group.order).view(bool)
        self.stabilisers = masks[:, 0]
        self.odd_stabilisers = masks[:, 1] if masks.shape[1] > 1 else None
        """The elements of each stabiliser that give a minus sign; None without fermions."""
        self.off_diagonal = self._normalize_elements(elements)

    @cached_property
    def flat_indices(self) -> np.ndarray:
        """The index of each off-diagonal element in the flattened dense matrix."""
        return self.off_diagonal.rows * self.size + self.off_diagonal.columns

    def _normalize_elements(
        self, elements: OffDiagonalElements, rows: np.ndarray | slice = _ALL_ROWS
    ) -> OffDiagonalElements:
        if not len(self.short_orbits):
            return elements
        amplitudes = self.sqrt_sizes[rows].repeat(np.diff(elements.pointers))
        amplitudes /= self.sqrt_sizes[elements.columns]
        amplitudes *= elements.amplitudes
        return replace(elements, amplitudes=amplitudes)

    def restrict_elements(
        self, elements: OffDiagonalElements, rows: np.ndarray | slice = _ALL_ROWS
    ) -> OffDiagonalElements:
        """Keep the elements of a symmetric operator that stay within one connected component."""
        if not len(elements.columns):
            return elements
        local_indices = np.full(self.orbits.count, -1, np.int32)
        local_indices[self.orbits.get_orbit_indices(self.states)] = np.arange(self.size)
        elements = replace(elements, columns=local_indices[elements.columns])
        elements = elements.filter_elements(elements.columns >= 0)
        if not self.traversal.preserves_component.all():
            group, paths = self.group, self.traversal.path_elements
            edge_elements = elements.codes % group.order
            extended_paths = group.multiply_elements(paths[rows][elements.rows], edge_elements)
            cycles = group.multiply_elements(
                extended_paths, group.inverses[paths[elements.columns]]
            )
            elements = elements.filter_elements(self.traversal.preserves_component[cycles])
        return self._normalize_elements(elements, rows)

    @cached_property
    def traversal(self) -> _Traversal:
        """The traversal of all off-diagonal elements, with all weights positive."""
        traversal = self._traverse_graph(np.ones(len(self.diagonals)))
        assert traversal is not None
        return traversal

    def _traverse_graph(self, weights: np.ndarray) -> _Traversal | None:
        """Traverse the elements of nonzero weight from orbit 0; None if an orbit is unreachable."""
        group, order, edges = self.group, self.group.order, self.off_diagonal
        factors = np.sign(weights).astype(np.int8).repeat(2 * order)
        if not factors.all():
            edges = edges.filter_elements(factors[edges.codes] != 0)
        is_real = self.symmetry.is_real or not (edges.codes // order % 2).any()
        element_by_code = np.arange(len(factors), dtype=np.int32) % order
        paths, signs = np.zeros(self.size, np.int32), np.zeros(self.size, np.int8)
        signs[0], frontier, parent_edges = 1, np.zeros(1, int), np.zeros(self.size, int)
        cycle_signs = np.zeros((order, 2), bool)  # [g, χ(g) = 1 or -1] that a cycle requires
        cycle_signs[0] = True, not is_real

        def generate_cycle_group() -> np.ndarray:
            return group.generate_subgroup(np.flatnonzero(cycle_signs.any(axis=1)))

        while len(frontier):
            outgoing_edges, pointers = edges.find_row_elements(frontier)
            counts = np.diff(pointers)
            columns, codes = edges.columns[outgoing_edges], edges.codes[outgoing_edges]
            extended_paths = group.multiply_elements(
                paths[frontier].repeat(counts), element_by_code.take(codes)
            )
            extended_signs = signs[frontier].repeat(counts) * factors.take(codes)
            extended_signs = np.where(
                edges.amplitudes[outgoing_edges] > 0, -extended_signs, extended_signs
            )
            unvisited = np.flatnonzero(signs.take(columns) == 0)
            parent_edges[columns[unvisited]] = unvisited
            frontier = np.sort(columns[unvisited[parent_edges[columns[unvisited]] == unvisited]])
            paths[frontier] = extended_paths[parent_edges[frontier]]
            signs[frontier] = extended_signs[parent_edges[frontier]]
            cycles = group.multiply_elements(
                extended_paths, group.inverses.take(paths.take(columns))
            )
            cycle_signs.ravel()[2 * cycles + (extended_signs != signs.take(columns))] = True
            if cycle_signs.all(axis=1).any() and generate_cycle_group().all():
                return _Traversal(paths, np.ones(order, bool), None)  # No cycle can change this.
        if not signs.all():
            return None
        short_indices, stabilisers = np.nonzero(self.stabilisers)
        short_paths = paths[self.short_orbits[short_indices]]
        extended_paths = group.multiply_elements(short_paths, stabilisers)
        cycles = group.multiply_elements(extended_paths, group.inverses[short_paths])
        odd_stabilisers = self.odd_stabilisers
        cycle_signs[
            cycles,
            0
            if odd_stabilisers is None
            else odd_stabilisers[short_indices, stabilisers].astype(int),
        ] = True
        required_signs = None if cycle_signs.all(axis=1).any() else cycle_signs @ np.array([1, -1])
        return _Traversal(paths, generate_cycle_group(), required_signs)

    def find_perron_sector(self, weights: np.ndarray) -> Sector | None:
        """Find the sector that contains the block's ground level by the Perron-Frobenius theorem.

        Returns None unless some signs of the basis states make every off-diagonal element negative.
        """
        traversal = self.traversal if (weights > 0).all() else self._traverse_graph(weights)
        if traversal is None or traversal.required_signs is None:
            return None
        if not np.array_equal(traversal.preserves_component, self.traversal.preserves_component):
            return None
        constrained = np.flatnonzero(traversal.required_signs)
        angles = (traversal.required_signs[constrained] < 0) * self.group.order / 2
        for character in self.group.characters:
            if np.array_equal(character[constrained], angles):
                multiplicity = self.group.order // int(traversal.preserves_component.sum())
                return Sector(self, character, multiplicity)
        return None

    @cached_property
    def sectors(self) -> list[Sector]:
        """One sector of each class of sectors with equal spectra. The group must be abelian."""
        group, symmetry, orbits = self.group, self.symmetry, self.orbits
        preserving_elements = np.flatnonzero(self.traversal.preserves_component)
        conjugate_sets = [preserving_elements]
        orbit_indices = orbits.get_orbit_indices(self.states)
        for element, conjugates in group.list_conjugations(symmetry.group):
            image = transform_state(symmetry.register, element, int(self.states[0]))
            if orbits.get_orbit_indices(image) in orbit_indices:
                conjugate_sets.append(conjugates[preserving_elements])
        if symmetry.is_real:
            conjugate_sets += [group.inverses[subset] for subset in conjugate_sets]
        classes: dict[bytes, list[np.ndarray]] = {}
        for character in group.characters:
            key = min(character[subset].tobytes() for subset in conjugate_sets)
            classes.setdefault(key, []).append(character)
        sectors = [Sector(self, equivalent[0], len(equivalent)) for equivalent in classes.values()]
        return [sector for sector in sectors if sector.dimension]


@dataclass(frozen=True, eq=False)
class Sector:
    """A block with a character. It represents `multiplicity` sectors with the same spectrum."""

    block: OrbitBlock
    character: np.ndarray
    multiplicity: int

    @cached_property
    def absent_orbits(self) -> np.ndarray:
        """The orbits that have no state with this character."""
        block = self.block
        if block.odd_stabilisers is None:
            return block.short_orbits[block.stabilisers @ (self.character != 0)]
        is_absent = (block.stabilisers & ~block.odd_stabilisers) @ (self.character != 0)
        is_absent |= block.odd_stabilisers @ (2 * self.character != block.group.order)
        return block.short_orbits[is_absent]

    @cached_property
    def dimension(self) -> int:
        """The number of states."""
        return self.block.size - len(self.absent_orbits)

    @cached_property
    def is_real(self) -> bool:
        """Whether the family's matrices are real."""
        has_real_phases = not (2 * self.character % self.block.group.order).any()
        return has_real_phases and self.block.symmetry.is_real

    @cached_property
    def phases(self) -> np.ndarray:
        """χ(g) and i χ(g), for the real and the imaginary part of an operator."""
        phases = self.block.group.phase_table.take(self.character, axis=1).ravel()
        return phases.real if self.is_real else phases

    def compute_code_factors(self, weights: np.ndarray) -> np.ndarray:
        """Compute the factor of an off-diagonal amplitude for each element code."""
        return (weights[:, None] * self.phases).ravel()

    def build_off_diagonal(
        self, weights: np.ndarray, elements: OffDiagonalElements | None = None
    ) -> csr_array:
        """Build the off-diagonal part of Σ f_q H_q, or of `elements`, over all block orbits."""
        elements = self.block.off_diagonal if elements is None else elements
        if not weights.all():
            has_weight = (weights != 0).repeat(2 * self.block.group.order)
            elements = elements.filter_elements(has_weight[elements.codes])
        return elements.to_csr(self._evaluate_elements(weights, elements), self.block.size)

    def _evaluate_elements(self, weights: np.ndarray, elements: OffDiagonalElements) -> np.ndarray:
        return self.compute_code_factors(weights).take(elements.codes) * elements.amplitudes

    def apply_hamiltonian(self, weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Multiply the columns `vectors` by Σ f_q H_q."""
        diagonal = weights @ self.block.diagonals
        return self.build_off_diagonal(weights) @ vectors + diagonal[:, None] * vectors

    @cached_property
    def is_present(self) -> np.ndarray:
        """Whether each orbit of the block has a state with this character."""
        return np.bincount(self.absent_orbits, minlength=self.block.size) == 0

    def _compute_images(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute the basis states and the amplitudes of the sector's states, at [orbit, g].

        Each basis state of an orbit occurs |group|/|orbit| times, and duplicates are to be summed.
        """
        block, order = self.block, self.block.group.order
        states = block.states[self.is_present]
        entries = np.outer(block.sqrt_sizes[self.is_present] / order, self.phases[:order])
        if (sign_bits := block.orbits.compute_sign_bits(states)) is not None:
            entries *= 1 - 2 * sign_bits.view(np.int8)
        return block.orbits.compute_images(states), entries

    def build_embedding(self) -> csr_array:
        """Build the isometry to the full space, of shape (full dimension, sector dimension)."""
        images, entries = self._compute_images()
        indices = images.ravel(), np.arange(len(images)).repeat(images.shape[1])
        return csr_array((entries.ravel(), indices), (prod(self.block.orbits.dims), len(images)))

    def expand_vector(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ascending basis states of a vector over the block, and their amplitudes."""
        require_memory(80 * self.dimension * self.block.group.order, "the amplitudes of a state")
        images, entries = self._compute_images()
        duplicate_counts = self.block.group.order / self.block.sqrt_sizes**2
        amplitudes = entries * (vector * duplicate_counts)[self.is_present, None]
        states, indices = np.unique(images, return_index=True)
        return states.astype(np.int64), amplitudes.ravel()[indices]

    def build_dense_matrix(self, weights: np.ndarray) -> np.ndarray:
        """Build the dense matrix of Σ f_q H_q, with a row for each orbit that `is_present`."""
        size, values = self.block.size, self._evaluate_elements(weights, self.block.off_diagonal)
        matrix = np.zeros(size * size, values.dtype)
        matrix[:: size + 1] = weights @ self.block.diagonals
        np.add.at(matrix, self.block.flat_indices, values)
        return matrix.reshape(size, size).compress(self.is_present, 0).compress(self.is_present, 1)
