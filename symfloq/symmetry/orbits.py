"""Orbits of basis states under a symmetry group, and the matrix elements between orbits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from symfloq.algebra import Register, matrices
from symfloq.limits import require_memory
from symfloq.symmetry.detection import Terms
from symfloq.symmetry.group import Group

CHUNK_SIZE = 10_000  # a power of two would make the rows of a transposition collide in the cache
_RELATIVE_CUTOFF = 2e-15
"""Matrix elements below this fraction of the largest coefficient are rounding residue."""


@dataclass(frozen=True)
class OffDiagonalElements:
    """The off-diagonal matrix elements of several operators, in CSR layout.

    An element is ⟨row| part U_g |column⟩, where the column is an orbit representative, and has the
    code `part * order + g`. Part 2q is the real part of operator q, and 2q + 1 its imaginary part.
    """

    pointers: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    amplitudes: np.ndarray

    @staticmethod
    def stack_rows(chunks: Sequence[OffDiagonalElements]) -> OffDiagonalElements:
        """Concatenate the rows of `chunks`."""
        if len(chunks) == 1:
            return chunks[0]
        parts = [(np.diff(p.pointers), p.columns, p.codes, p.amplitudes) for p in chunks]
        counts, *element_arrays = map(np.concatenate, zip(*parts, strict=True))
        return OffDiagonalElements(np.concatenate([[0], counts.cumsum()]), *element_arrays)

    @property
    def rows(self) -> np.ndarray:
        """The row index of each element."""
        return np.arange(len(self.pointers) - 1, dtype=np.int32).repeat(np.diff(self.pointers))

    def to_csr(self, values: np.ndarray, column_count: int) -> csr_array:
        """Build the sparse matrix with this sparsity pattern and the entries `values`."""
        pointers = self.pointers.astype(np.int32 if len(values) < 2**31 else np.int64)
        return csr_array((values, self.columns, pointers), (len(pointers) - 1, column_count))

    def filter_elements(self, mask: np.ndarray) -> OffDiagonalElements:
        """Return the elements where `mask` is true."""
        if mask.all():
            return self
        selected_indices = np.flatnonzero(mask)
        return self._take_elements(
            selected_indices, np.searchsorted(selected_indices, self.pointers)
        )

    def select_rows(self, rows: np.ndarray) -> OffDiagonalElements:
        """Return the elements in `rows`."""
        return self._take_elements(*self.find_row_elements(rows))

    def _take_elements(self, indices: np.ndarray, pointers: np.ndarray) -> OffDiagonalElements:
        arrays = self.columns, self.codes, self.amplitudes
        return OffDiagonalElements(pointers, *(array[indices] for array in arrays))

    def find_row_elements(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the elements in `rows`, and the CSR row pointers into them."""
        counts = self.pointers[rows + 1] - self.pointers[rows]
        pointers = np.concatenate([[0], counts.cumsum()])
        offsets = (self.pointers[rows] - pointers[:-1]).repeat(counts)
        return np.arange(pointers[-1]) + offsets, pointers


class Representatives(NamedTuple):
    """For each orbit: its minimal state, its size, and the bit-packed mask of its stabiliser.

    With fermion signs, the mask has a second row: the elements of the stabiliser that give -1.
    """

    states: np.ndarray
    sizes: np.ndarray
    stabilisers: np.ndarray


def require_state_memory(dims: Sequence[int]) -> None:
    """Raise TooLargeError if one state vector for `dims` exceeds the memory limit."""
    require_memory(8 * prod(dims), f"a ground state of {len(dims)} spins")


class Orbits(ABC):
    """A lookup table from each basis state ±U_g r to the orbit index of r, the sign and g.

    Orbits are indexed from 1 in order of enumeration; 0 means not enumerated.
    """

    def __init__(self, register: Register, group: Group, table_size: int) -> None:
        self.register, self.dims, self.group, self.count = register, register.dims, group, 1
        self._element_bits = (group.order - 1).bit_length()
        self._has_signs = bool(register.fermion_positions) and group.order > 1
        self._orbit_shift = self._element_bits + self._has_signs
        self._table: Any = np.zeros(table_size, np.int32 if table_size < 2**29 else np.int64)
        self._state_dtype = np.int32 if register.dimension < 2**29 else np.int64
        self._representatives: dict[int | None, Representatives] = {}

    def get_representatives(self, charge: int | None) -> Representatives:
        """Return the orbits with 2|Sz| = `charge`, or all orbits if `charge` is None."""
        if charge not in self._representatives:
            self._representatives[charge] = self._enumerate_orbits(charge)
        return self._representatives[charge]

    def _enumerate_orbits(self, charge: int | None) -> Representatives:
        chunks = []
        for states in self._generate_minimal_states(charge):
            images, sign_bits = self.compute_images(states), self.compute_sign_bits(states)
            # Short orbits can be so many that their indices overflow int32.
            if self.count + len(states) << self._orbit_shift >= 2**31:
                self._table = self._table.astype(np.int64, copy=False)
            indices = np.arange(self.count, self.count + len(states), dtype=self._table.dtype)
            elements = np.arange(self.group.order, dtype=self._table.dtype)
            entries = indices[:, None] << self._orbit_shift | elements
            masks = (images == images[:, :1])[:, None]
            if sign_bits is not None:
                entries |= sign_bits.astype(entries.dtype) << self._element_bits
                masks = np.concatenate([masks, masks & sign_bits[:, None].view(bool)], axis=1)
            self._table[self._rank_states(images)] = entries
            self.count += len(states)
            chunks.append((states, np.packbits(masks, axis=2)))
        states, stabilisers = map(np.concatenate, zip(*chunks, strict=True))
        sizes = self.group.order // np.bitwise_count(stabilisers[:, 0]).sum(axis=1, dtype=int)
        return Representatives(states, sizes, stabilisers)

    @abstractmethod
    def _generate_minimal_states(self, charge: int | None) -> Iterator[np.ndarray]:
        """Yield the least state of each orbit of `charge`, ascending, in at least one batch."""

    @abstractmethod
    def compute_images(self, states: np.ndarray) -> np.ndarray:
        """Compute the basis states g·state, of shape (states, group order)."""

    def compute_sign_bits(self, states: np.ndarray) -> np.ndarray | None:
        """Compute 1 at [state, g] where U_g |state⟩ = -|g·state⟩; None if there are no signs."""
        return None

    def _rank_states(self, states: Any) -> Any:
        """Return the index of each of `states` in the table."""
        return states

    def get_orbit_indices(self, states: np.ndarray | int) -> np.ndarray:
        """Return the orbit index of each of `states`."""
        return self._table.take(self._rank_states(states), mode="clip") >> self._orbit_shift

    def _locate_states(
        self, states: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the orbit index of r, the group element g and any sign for each state ±U_g r."""
        entries = self._table.take(self._rank_states(states), mode="clip")
        signs = 1 - 2 * (entries >> self._element_bits & 1) if self._has_signs else None
        return entries >> self._orbit_shift, entries & (1 << self._element_bits) - 1, signs

    def compute_elements(
        self, operators: Sequence[Terms], states: np.ndarray
    ) -> tuple[np.ndarray, OffDiagonalElements]:
        """Compute the matrix elements of Hermitian `operators` in the rows `states`.

        Returns the diagonals, of shape (operators, states), and the off-diagonal elements, whose
        columns are orbit indices.
        """
        diagonals = np.zeros((len(operators), len(states)))
        cutoffs = [
            _RELATIVE_CUTOFF * max(map(abs, terms.values()), default=0) for terms in operators
        ]
        register, chunks = self.register, []
        grouped = [matrices.group_by_shift(register, terms) for terms in operators]
        for start in range(0, len(states), CHUNK_SIZE):
            chunk = states[start : start + CHUNK_SIZE]
            targets, amplitudes, parts = [], [], []
            for q, transitions in enumerate(grouped):
                elements = matrices.compute_elements(register, transitions, chunk)
                for transition, (columns, values) in zip(transitions, elements, strict=True):
                    if not transition:
                        diagonals[q, start : start + CHUNK_SIZE] = values.real
                        continue
                    components = (
                        (values.real, values.imag) if values.dtype == complex else (values,)
                    )
                    for component_index, component in enumerate(components):
                        if (register.is_pauli and len(components) == 1) or component.any():
                            targets.append(columns)
                            amplitudes.append(component)
                            parts.append(2 * q + component_index)
            part, shape = np.array(parts, np.int32), (len(parts), len(chunk))
            target = np.array(targets, self._state_dtype).reshape(shape).T
            amplitude = np.array(amplitudes).reshape(shape).T
            chunks.append(self.map_to_orbits(target, amplitude, part, np.array(cutoffs)[part // 2]))
        return diagonals, OffDiagonalElements.stack_rows(chunks)

    def map_to_orbits(
        self, targets: np.ndarray, amplitudes: np.ndarray, parts: Any = 0, cutoffs: Any = 0
    ) -> OffDiagonalElements:
        """Map `targets[row, k]` to orbits, keeping only the `amplitudes` above `cutoffs`."""
        selected_indices = np.flatnonzero(abs(amplitudes) > cutoffs)
        orbits, elements, signs = self._locate_states(targets.ravel().take(selected_indices))
        values = amplitudes.ravel().take(selected_indices)
        codes = (
            np.broadcast_to(parts * self.group.order, targets.shape).ravel().take(selected_indices)
        )
        return OffDiagonalElements(
            selected_indices.searchsorted(np.arange(len(targets) + 1) * targets.shape[1]),
            orbits.astype(np.int32, copy=False),
            (codes + elements).astype(np.int32, copy=False),
            values if signs is None else values * signs,
        )
