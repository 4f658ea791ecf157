"""The Hilbert space of a family of Hamiltonians, split by charges and into blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import comb, prod
from typing import Any

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components

from symfloq.algebra import Register
from symfloq.algebra.spaces.words import is_odd
from symfloq.errors import InputError
from symfloq.limits import require_memory
from symfloq.symmetry.charge_basis import IntegerCharge
from symfloq.symmetry.charge_orbits import ChargeOrbits
from symfloq.symmetry.charges import Charge, find_charges
from symfloq.symmetry.constrained_basis import ConstrainedBasis
from symfloq.symmetry.constraints import (
    Constraint,
    create_empty_sector_error,
    preserves_constraints,
    require_conserved,
)
from symfloq.symmetry.detection import (
    Symmetry,
    Terms,
    find_symmetry,
    flatten_register,
    has_only_spins,
    is_diagonal,
)
from symfloq.symmetry.group import Element, Group
from symfloq.symmetry.group_action import GroupAction
from symfloq.symmetry.orbits import Orbits, Representatives
from symfloq.symmetry.sectors import OrbitBlock
from symfloq.symmetry.spin_orbits import SpinOrbits

_BYTES_PER_ELEMENT, _BYTES_PER_ORBIT = 48, 600
"""Peak memory of a solve per off-diagonal element and per orbit, for the memory check."""
_MAX_UNCOUNTED_SIZE = 2**12
"""Up to this many states, the matrix elements are not counted for the memory check."""
_MAX_ABELIAN_ONLY_DIMENSION = 2**16
"""Up to this dimension, the smaller sectors of the full group do not repay a second space."""
_MAX_UNSPLIT_SIZE, _MAX_SPLITTING_CHARGES = 2**14, 2
"""More states are enumerated for each value of up to two charges. Connectivity does the rest."""


def _count_off_diagonal_patterns(operators: Sequence[Terms]) -> int:
    """Count the sets of sites that each operator changes, which estimates a row's length."""
    return len(
        {
            (q, *(site for site, letter in word if not is_diagonal(((site, letter),))))
            for q, terms in enumerate(operators)
            for word in terms
            if not is_diagonal(word)
        }
    )


class SymmetricSpace(ABC):
    """The Hilbert space, split by `charges`, by the orbits of a group and by connectivity."""

    def __init__(self, operators: Sequence[Terms], symmetry: Symmetry, charges: Sequence) -> None:
        self.operators, self.symmetry, self.charges = operators, symmetry, charges
        self._blocks_by_charge: dict[Any, BlockDecomposition] = {}

    def get_blocks(self, charge: Any) -> BlockDecomposition:
        """Return the blocks of one of `charges`."""
        if charge not in self._blocks_by_charge:
            self._blocks_by_charge[charge] = self._build_blocks(charge)
        return self._blocks_by_charge[charge]

    @abstractmethod
    def _build_blocks(self, charge: Any) -> BlockDecomposition: ...


class SpinSpace(SymmetricSpace):
    """All states of spins. A charge is a value of 2|Sz|, or None if Sz is not conserved."""

    def __init__(self, operators: Sequence[Terms], symmetry: Symmetry, group: Group) -> None:
        dims = symmetry.register.dims
        super().__init__(operators, symmetry, symmetry.list_charges(dims))
        max_charge = sum(dims) - len(dims)
        charge_fraction = (
            comb(max_charge, max_charge // 2) / 2**max_charge
            if symmetry.conserves_magnetisation
            else 1
        )
        row_length = (
            _count_off_diagonal_patterns(operators) if prod(dims) > _MAX_UNCOUNTED_SIZE else 0
        )
        row_bytes = _BYTES_PER_ORBIT + _BYTES_PER_ELEMENT * row_length
        bytes_per_state = 4 + charge_fraction * row_bytes / group.order
        require_memory(
            prod(dims) * round(bytes_per_state),
            f"a ground state of {len(dims)} spins with {group.order} symmetries",
        )
        self.orbits = SpinOrbits(symmetry.register, group)

    def _build_blocks(self, charge: int | None) -> BlockDecomposition:
        return BlockDecomposition(self.operators, self.orbits, self.symmetry, charge)


class ChargeSpace(SymmetricSpace):
    """The states of `basis`. A charge is a tuple of values of conserved particle numbers."""

    def __init__(
        self,
        operators: Sequence[Terms],
        symmetry: Symmetry,
        group: Group,
        basis: ConstrainedBasis,
        quantum_numbers: Sequence[Charge] = (),
    ) -> None:
        is_split = basis.states.size > _MAX_UNSPLIT_SIZE
        row_length = (
            basis.estimate_row_length(operators) if basis.states.size > _MAX_UNCOUNTED_SIZE else 0
        )
        basis.require_memory(4 + (_BYTES_PER_ORBIT + _BYTES_PER_ELEMENT * row_length) / group.order)
        self._basis, self._action = basis, GroupAction(symmetry.register, group)
        self._quantum_numbers = quantum_numbers
        self._tables = _find_invariant_charges(operators, symmetry) if is_split else []
        super().__init__(operators, symmetry, basis.restrict_charges(self._tables, []).free_values)
        self._orbits: dict[tuple[int, ...], Orbits] = {}
        if basis.filters:
            self._orbits = {charge: self._create_orbits(charge) for charge in self.charges}
            self.charges = [
                c for c in self.charges if len(self._orbits[c].get_representatives(None).states)
            ]
        if not self.charges:
            raise create_empty_sector_error(basis.constraints, symmetry.register)

    def _create_orbits(self, charge: tuple[int, ...]) -> Orbits:
        states = self._basis.restrict_charges(self._tables, charge)
        return ChargeOrbits(self._action, states, self._basis.filters)

    def _build_blocks(self, charge: tuple[int, ...]) -> BlockDecomposition:
        orbits = self._orbits.get(charge) or self._create_orbits(charge)
        return BlockDecomposition(
            self.operators, orbits, self.symmetry, quantum_numbers=self._quantum_numbers
        )


def _find_invariant_charges(operators: Sequence[Terms], symmetry: Symmetry) -> list[IntegerCharge]:
    """Find the conserved charges that the group preserves, or else their sum: N_up + N_down."""
    register = symmetry.register
    charges = [charge for charge in find_charges(operators, register) if not charge.is_parity]
    total = Charge("", [np.sum(t, axis=0) for t in zip(*(c.tables for c in charges), strict=True)])
    return [
        charge.tables
        for charge in charges + [total] * (len(charges) > 1)
        if all(charge.is_invariant(register, element) for element in symmetry.group.generators)
    ][:_MAX_SPLITTING_CHARGES]


class BlockDecomposition:
    """The orbits of one charge, sorted into connected blocks that are built on demand."""

    def __init__(
        self,
        operators: Sequence[Terms],
        orbits: Orbits,
        symmetry: Symmetry,
        charge: int | None = None,
        min_size: int = 1,
        quantum_numbers: Sequence[Charge] = (),
    ) -> None:
        """Blocks of fewer than `min_size` orbits are merged, and are then not connected."""
        self.orbits, self.symmetry, self.charge = orbits, symmetry, charge
        self.representatives = orbits.get_representatives(charge)
        states = self.representatives.states
        self.diagonals, off_diagonal = orbits.compute_elements(operators, states)
        # Only rounding can lead to another charge.
        off_diagonal = replace(
            off_diagonal,
            columns=off_diagonal.columns - np.int32(orbits.get_orbit_indices(states[0])),
        )
        self.off_diagonal = off_diagonal.filter_elements(
            off_diagonal.columns.view(np.uint32) < len(states)
        )
        for values in (
            quantum_number.evaluate_states(states) for quantum_number in quantum_numbers
        ):
            self.off_diagonal = self.off_diagonal.filter_elements(
                values[self.off_diagonal.rows] == values[self.off_diagonal.columns]
            )
        size = len(states)
        adjacency = self.off_diagonal.to_csr(self.off_diagonal.amplitudes, size)
        block_count, self.labels = 1, np.zeros(size, int)
        if len(breadth_first_order(adjacency, 0, return_predecessors=False)) < size:
            components = connected_components(adjacency, directed=False)[1]
            batches, labels = np.unique(
                np.bincount(components).cumsum() // min_size, return_inverse=True
            )
            block_count, self.labels = len(batches), labels[components]
        self.order = np.argsort(self.labels, kind="stable")
        self.starts = np.searchsorted(self.labels[self.order], np.arange(block_count + 1))
        self.local_indices = np.empty(size, np.int32)
        self.local_indices[self.order] = np.arange(size) - self.starts[self.labels[self.order]]
        self._cache: dict[int, OrbitBlock] = {}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, label: int) -> OrbitBlock:
        if label not in self._cache:
            orbit_indices, off_diagonal = (
                self.order[self.starts[label] : self.starts[label + 1]],
                self.off_diagonal,
            )
            if len(self) > 1:
                off_diagonal = off_diagonal.select_rows(orbit_indices)
                off_diagonal = replace(
                    off_diagonal, columns=self.local_indices[off_diagonal.columns]
                )
            representatives = Representatives(
                *(array[orbit_indices] for array in self.representatives)
            )
            diagonals = self.diagonals[:, orbit_indices]
            self._cache[label] = OrbitBlock(
                self.orbits, self.symmetry, self.charge, representatives, diagonals, off_diagonal
            )
        return self._cache[label]

    def __iter__(self) -> Iterator[OrbitBlock]:
        return (self[label] for label in range(len(self)))

    def compute_lower_bounds(self, weights: np.ndarray) -> np.ndarray:
        """Compute the Gershgorin lower bound on the energies of each block."""
        strengths = abs(weights).repeat(2 * self.orbits.group.order)[self.off_diagonal.codes]
        radii = np.bincount(
            self.off_diagonal.rows, strengths * abs(self.off_diagonal.amplitudes), len(self.order)
        )
        return np.minimum.reduceat((weights @ self.diagonals - radii)[self.order], self.starts[:-1])


class SymmetricSpaces:
    """The symmetry of `operators`, and lazily built spaces for its abelian and its full group."""

    def __init__(
        self,
        operators: Sequence[Terms],
        register: Register,
        constraints: Sequence[Constraint] = (),
        quantum_numbers: Sequence[Charge] | None = None,
    ) -> None:
        """With `quantum_numbers`, every block has definite values of them.

        Raises:
            InputError: If a word has odd fermion parity, or the sector is empty or not conserved.
        """
        self._operators, self._dims, chain = operators, register.dims, flatten_register(register)
        if chain.fermion_positions and any(is_odd(word) for terms in operators for word in terms):
            raise InputError(
                "the Hamiltonian has a term with an odd number of fermion operators, which does "
                "not conserve the fermion parity."
            )
        self._quantum_numbers = quantum_numbers or ()
        require_conserved(constraints, operators, chain)
        is_restricted = bool(constraints) or quantum_numbers is not None
        is_spin_space = has_only_spins(chain) and not is_restricted
        self._basis = None if is_spin_space else ConstrainedBasis(chain, constraints)

        def accepts_element(element: Element) -> bool:
            return preserves_constraints(constraints, chain, element) and all(
                charge.is_invariant(chain, element) for charge in self._quantum_numbers
            )

        # Sectors of under 64 states cost more than they save.
        flip_count = 0 if is_restricted else max(register.dimension.bit_length() - 7, 0)
        self.symmetry = find_symmetry(
            operators, register, flip_count, accepts_element if is_restricted else None
        )

    def _create_space(self, group: Group) -> SymmetricSpace:
        if self._basis is None:
            return SpinSpace(self._operators, self.symmetry, group)
        return ChargeSpace(
            self._operators, self.symmetry, group, self._basis, self._quantum_numbers
        )

    @cached_property
    def abelian_space(self) -> SymmetricSpace:
        """The space of the abelian subgroup, whose sectors contain every state."""
        return self._create_space(self.symmetry.group.abelian_subgroup)

    @cached_property
    def _full_group_space(self) -> SymmetricSpace:
        return self._create_space(self.symmetry.group)

    def select_sign_rule_space(self, signs: np.ndarray) -> SymmetricSpace:
        """Select the space in which to test the Perron-Frobenius sign rule for weights of `signs`.

        The choice affects only speed. The full group gives smaller sectors, but they are useless if
        the rule fails.
        """
        group = self.symmetry.group
        # Fermions seldom obey the rule.
        if group.abelian_subgroup.order == group.order or self.symmetry.register.fermion_positions:
            return self.abelian_space
        if self._basis or not self.symmetry.conserves_magnetisation:
            return self._full_group_space
        if prod(self._dims) <= _MAX_ABELIAN_ONLY_DIMENSION:
            return self.abelian_space
        # Frustrated exchange already shows in the states of a single magnon.
        magnons = self._full_group_space.get_blocks(self._full_group_space.charges[-2])
        return (
            self._full_group_space
            if all(b.find_perron_sector(signs) for b in magnons)
            else self.abelian_space
        )
