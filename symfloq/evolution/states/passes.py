"""The arrays with which `kernels.state_products` applies Kronecker products along one axis."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from symfloq.evolution.states.halves import Half
from symfloq.evolution.states.kronecker_terms import GroupedSum, KroneckerTerms, compute_rows
from symfloq.kernels.simd import allocate_aligned
from symfloq.kernels.state_products import LANE_COUNT, apply_pass
from symfloq.limits import require_memory
from symfloq.threads import run_in_threads

_BYTES_PER_ENTRY = 60


@dataclass(frozen=True, eq=False)
class Axis:
    """The state's matrices, read as lines. A line has a fixed state of `line_half`."""

    line_half: Half
    row_half: Half
    lines: np.ndarray
    """Rows (offset, stride, length)."""
    charge_changes: np.ndarray
    """At [b, c], a label that is the same for all pairs of blocks whose charges differ equally."""
    thread_count: int

    @cached_property
    def panels(self) -> list[np.ndarray]:
        """For each thread, rows (first line, line count, first row), of equal work."""
        half = self.line_half
        (firsts,) = (half.local_indices % LANE_COUNT == 0).nonzero()
        blocks = half.blocks[firsts]
        counts = np.minimum(half.block_starts[blocks + 1] - firsts, LANE_COUNT)
        panels = np.column_stack([firsts, counts, self.row_half.block_starts[blocks]])
        work = self.row_half.block_sizes[blocks].cumsum()
        shares = work[-1] * np.arange(1, self.thread_count) / self.thread_count
        return np.split(panels, work.searchsorted(shares, "right"))

    @cached_property
    def buffers(self) -> np.ndarray:
        """The workspace of each thread."""
        length = int(self.row_half.block_sizes.max())
        return allocate_aligned(float, self.thread_count, 2, 2 * LANE_COUNT * length)


class Slots(NamedTuple):
    """A sparse matrix as real entries with a common number in each row, imaginary parts first."""

    columns: np.ndarray
    """The column at [row, slot], or -1 if the slot is empty."""
    imaginary_count: int
    values: list[tuple[int, int, np.ndarray]]
    """Triples (slot, amplitude index, the entry of each row)."""

    @classmethod
    def from_rows(
        cls, row_count: int, rows: list[tuple[object, int, np.ndarray, np.ndarray]]
    ) -> Self:
        """Collect tuples (key, amplitude index, columns, entries); equal keys share columns."""
        parts: dict[tuple[bool, object], list[tuple[int, np.ndarray, np.ndarray]]] = {}
        for is_real in (False, True):
            for key, index, columns, entries in rows:
                if (part := entries.real if is_real else entries.imag).any():
                    parts.setdefault((is_real, key), []).append((index, columns, part))
        table, values = np.full((row_count, len(parts)), -1), []
        for slot, contributions in enumerate(parts.values()):
            for index, columns, part in contributions:
                np.copyto(table[:, slot], columns, where=part != 0)
                values.append((slot, index, part))
        return cls(table, sum(not is_real for is_real, _ in parts), values)

    @classmethod
    def from_sums(cls, half: Half, sums: dict[int, GroupedSum]) -> Self:
        """Evaluate the sums of one Kronecker product on `half`."""
        entry_count = len(half.states) * sum(map(len, sums.values()))
        require_memory(_BYTES_PER_ENTRY * entry_count, "the operator on half of the sites")
        rows: list[tuple[object, int, np.ndarray, np.ndarray]] = [
            (shift, index, *row)
            for index, grouped in sums.items()
            for shift, row in zip(grouped, compute_rows(half, grouped), strict=True)
        ]
        return cls.from_rows(len(half.states), rows)


class Pass:
    """Σ_t (monomial on the lines) ⊗ (sparse matrix along the lines), linear in the amplitudes."""

    def __init__(
        self,
        axis: Axis,
        terms: list[tuple[np.ndarray, np.ndarray, Slots]],
        amplitude_count: int,
    ) -> None:
        """Each term is (source line, factor of each line, matrix). The first has the identity."""
        self.axis, line_blocks, row_blocks = axis, axis.line_half.blocks, axis.row_half.blocks
        gathers: dict[bytes, list[tuple[np.ndarray, Slots, np.ndarray]]] = {}
        for sources, factors, slots in terms:
            # All lines of a panel must read one block, so a term is split by its change of charge.
            line_changes = axis.charge_changes[line_blocks, line_blocks[sources]]
            row_changes = axis.charge_changes[row_blocks[:, None], row_blocks[slots.columns]]
            is_valid = (sources >= 0) & (factors != 0)
            for change in np.unique(line_changes[is_valid]):
                mask = (slots.columns >= 0) & (row_changes == change)
                if mask.any() or not gathers:
                    is_read = (sources >= 0) & (line_changes == change)
                    key = np.where(is_read, sources, -1).astype(np.int64).tobytes()
                    gathers.setdefault(key, []).append((factors * is_read, slots, mask))
        selected = [term for group in gathers.values() for term in group]
        self.sources = np.array([np.frombuffer(key, np.int64) for key in gathers])
        self.term_starts = np.array([0, *accumulate(map(len, gathers.values()))])
        self.line_factors = np.array([factors for factors, _, _ in selected], float)
        self._pack_matrices([term[1:] for term in selected], amplitude_count)

    @classmethod
    def from_terms(cls, axis: Axis, terms: KroneckerTerms, amplitude_count: int) -> Self:
        """Evaluate Kronecker products whose monomials act on the lines of `axis`."""
        evaluated = [
            (*monomial.compute_rows(axis.line_half), Slots.from_sums(axis.row_half, sums))
            for monomial, sums in terms.items()
        ]
        return cls(axis, evaluated, amplitude_count)

    def _pack_matrices(
        self, matrices: list[tuple[Slots, np.ndarray]], amplitude_count: int
    ) -> None:
        pointers, columns, count = [], [], 0
        triplets = [(np.empty(0), np.empty(0, int), np.empty(0, int))]
        for slots, mask in matrices:
            counts = [part.sum(axis=1) for part in np.hsplit(mask, [slots.imaginary_count])]
            pointers.append(count + np.append(0, np.column_stack(counts).cumsum()))
            columns.append(self.axis.row_half.local_indices[slots.columns[mask]])
            entry_indices = count - 1 + mask.cumsum().reshape(mask.shape)
            for slot, index, values in slots.values:
                (rows,) = (mask[:, slot] & (values != 0)).nonzero()
                triplets.append(
                    (values[rows], entry_indices[rows, slot], np.full(len(rows), index))
                )
            count = pointers[-1][-1]
        self.pointers, self.columns = np.array(pointers), np.concatenate(columns).astype(np.uint32)
        values, *indices = map(np.concatenate, zip(*triplets, strict=True))
        self.entry_map = csr_array((values, tuple(indices)), (count, amplitude_count))
        """The matrix that maps the amplitudes to the entries."""

    def apply(
        self,
        entries: np.ndarray,
        vector: np.ndarray,
        out: np.ndarray,
        alpha: complex,
        beta: float,
        shift: float,
    ) -> None:
        """Set out = beta·out + alpha·(A - shift)·vector, where A has these `entries`."""
        axis = self.axis
        arrays = axis.lines, self.sources, self.term_starts, self.line_factors, self.pointers
        operands = vector.view(float), out.view(float), complex(alpha), float(beta), float(shift)
        panels, buffers = axis.panels, axis.buffers
        run_in_threads(
            lambda k: apply_pass(panels[k], *arrays, self.columns, entries, buffers[k], *operands),
            axis.thread_count,
        )

    def compute_norm_bound(self, entries: np.ndarray) -> float:
        """Return a bound on the sum of the magnitudes in any row."""
        sums = np.append(0, abs(entries).cumsum())[self.pointers[:, ::2]]
        return float(np.diff(sums).max(axis=1) @ abs(self.line_factors).max(axis=1))
