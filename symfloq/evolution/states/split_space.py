"""States as matrices between two halves of the sites, with one block for each charge of a half."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from symfloq.algebra import Register
from symfloq.algebra.unitaries import compute_exponential
from symfloq.evolution.states.halves import ChargeValues, Half, split_register
from symfloq.evolution.states.kronecker_terms import (
    GroupedSum,
    Monomial,
    compute_rows,
    factorize_terms,
)
from symfloq.evolution.states.passes import Axis, Pass, Slots
from symfloq.evolution.states.space import (
    Amplitudes,
    OperatorFamily,
    StateSpace,
    StaticOperator,
    Vector,
    Weights,
)
from symfloq.kernels.state_products import multiply_by_diagonal
from symfloq.symmetry.detection import is_diagonal


@dataclass(frozen=True)
class SplitOperator:
    """The sum of a pass along the rows and a pass along the columns, each with its entries."""

    passes: list[tuple[Pass, np.ndarray]]

    def apply(
        self, vector: Vector, out: Vector, alpha: complex = 1, beta: float = 0, shift: float = 0
    ) -> None:
        """Set out = beta·out + alpha·(A - shift)·vector, for a real or an imaginary `alpha`."""
        for kronecker_pass, entries in self.passes:
            kronecker_pass.apply(entries, vector, out, alpha, beta, shift)
            beta, shift = 1, 0

    def compute_norm_bound(self) -> float:
        """Return an upper bound on the magnitude of the eigenvalues."""
        return sum(part.compute_norm_bound(entries) for part, entries in self.passes)


@dataclass(frozen=True)
class DiagonalOperator:
    """A real diagonal. It takes half a vector, and is five times faster than two passes."""

    space: StateSpace
    diagonal: np.ndarray

    def apply(
        self, vector: Vector, out: Vector, alpha: complex = 1, beta: float = 0, shift: float = 0
    ) -> None:
        """Set out = beta·out + alpha·(A - shift)·vector."""
        factors = complex(alpha), float(beta), float(shift)
        self.space.map_slices(
            lambda part: multiply_by_diagonal(
                out[part], self.diagonal[part], vector[part], *factors
            )
        )

    def compute_norm_bound(self) -> float:
        """Return the largest magnitude of an eigenvalue."""
        return float(max(self.diagonal.max(), -self.diagonal.min()))


class SplitSpace(StateSpace):
    """The states with given charges. Without charges the layout is the Kronecker order."""

    def __init__(self, register: Register, charges: ChargeValues = ()) -> None:
        self.charges = charges
        self.left, self.right, self._labels = split_register(register, charges)
        sizes = self.left.block_sizes * self.right.block_sizes
        self._block_offsets = sizes.cumsum() - sizes
        super().__init__(register, int(sizes.sum()))

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        """The rows of the matrices as lines, and their columns."""
        left, right, offsets = self.left, self.right, self._block_offsets
        changes = self._labels[:, None] - self._labels
        changes[..., [charge.is_parity for charge, _ in self.charges]] %= 2
        changes -= changes.min(axis=(0, 1))
        codes = changes @ np.append(1, changes.max(axis=(0, 1)) + 1).cumprod()[:-1]
        lengths = right.block_sizes[left.blocks]
        rows = offsets[left.blocks] + left.local_indices * lengths, np.ones_like(lengths), lengths
        columns = (
            offsets[right.blocks] + right.local_indices,
            right.block_sizes[right.blocks],
            left.block_sizes[right.blocks],
        )
        return (
            Axis(left, right, np.column_stack(rows), codes, self.thread_count),
            Axis(right, left, np.column_stack(columns), codes, self.thread_count),
        )

    def create_family(self, terms: Sequence[Weights]) -> OperatorFamily:
        products = factorize_terms(self.register, self.right.first_position, terms)
        pairs = [pair for pair in zip(self.axes, products, strict=True) if any(pair[1].values())]
        passes = [
            Pass.from_terms(*pair, len(terms)) for pair in pairs or [(self.axes[0], products[0])]
        ]
        return lambda amplitudes: SplitOperator([(p, p.entry_map @ amplitudes) for p in passes])

    def create_operator(self, weights: Weights) -> StaticOperator:
        operator = super().create_operator(weights)
        if not all(is_diagonal(word) and not weight.imag for word, weight in weights.items()):
            return operator
        image = self.allocate_vectors(1)[0]
        operator.apply(np.ones_like(image), image)
        return DiagonalOperator(self, image.real.copy())

    def list_gate_regions(self) -> list[range]:
        """Return the ranges of positions within which `create_gate` works."""
        cut = self.right.first_position
        return [range(cut), range(cut, len(self.register.dims))]

    def create_gate(self, weights: Weights) -> Callable[[Vector], None]:
        """Return exp(-iA) for an A on a few sites of one region, as an in-place function."""
        products = factorize_terms(self.register, self.right.first_position, [weights])
        side = 0 if products[0][Monomial()] else 1
        axis, generator = self.axes[side], products[side][Monomial()][0]
        lines = np.arange(len(axis.lines))
        gate = Pass(
            axis, [(lines, np.ones(len(lines)), _exponentiate_blocks(axis.row_half, generator))], 1
        )
        operator = SplitOperator([(gate, gate.entry_map @ np.ones(1))])
        return lambda vector: operator.apply(vector, vector)

    def locate_states(self, states: np.ndarray) -> np.ndarray:
        """Return the index in a vector of each Kronecker index, or -1 if it has other charges."""
        if not self.charges:
            return states
        high, low = np.divmod(states, self.right.register.dimension)
        rows, columns = self.left.find_states(high), self.right.find_states(low)
        is_valid = (rows >= 0) & (columns >= 0)
        is_valid &= self.left.blocks[rows] == self.right.blocks[columns]
        indices = self.axes[0].lines[rows, 0] + self.right.local_indices[columns]
        return np.where(is_valid, indices, -1)

    def list_states(self) -> np.ndarray:
        """Return the Kronecker index of each entry of a vector."""
        left, right = (np.split(h.states, h.block_starts[1:-1]) for h in (self.left, self.right))
        size = self.right.register.dimension
        blocks = zip(left, right, strict=True)
        return np.concatenate([np.add.outer(high * size, low).ravel() for high, low in blocks])

    def import_state(self, state: Amplitudes) -> Vector:
        if state.indices is None:
            array = state.values[self.list_states()] if self.charges else state.values.copy()
        else:
            array, indices = np.zeros(self.dimension, complex), self.locate_states(state.indices)
            array[indices[indices >= 0]] = state.values[indices >= 0]
        return array

    def create_bra(self, state: Amplitudes) -> Callable[[Vector], complex]:
        if state.indices is not None:
            indices = self.locate_states(state.indices)
            return lambda vector: np.vdot(state.values, vector[indices])
        if self.charges:
            return super().create_bra(state)
        return partial(self.compute_overlap, state.values)

    def export_state(self, vector: Vector) -> Amplitudes:
        return Amplitudes(self.list_states() if self.charges else None, vector)


def _exponentiate_blocks(half: Half, generator: GroupedSum) -> Slots:
    """Return exp(-iG) for a G on `half` whose connected blocks are small."""
    size = len(half.states)
    columns, entries = map(np.concatenate, zip(*compute_rows(half, generator), strict=True))
    (kept,) = ((columns >= 0) & (entries != 0)).nonzero()
    rows, columns, entries = kept % size, columns[kept], entries[kept]
    graph = coo_array((np.ones(len(rows)), (rows, columns)), (size, size))
    count, labels = connected_components(graph, directed=False)
    order, sizes = labels.argsort(kind="stable"), np.bincount(labels)
    ranks = np.empty(size, int)
    ranks[order] = np.arange(size) - (sizes.cumsum() - sizes).repeat(sizes)
    members = np.full((count, sizes.max()), -1)
    members[labels, ranks] = np.arange(size)
    blocks = np.zeros((count, sizes.max(), sizes.max()), complex)
    blocks[labels[rows], ranks[rows], ranks[columns]] = entries
    unitary_rows = compute_exponential(blocks)[labels, ranks]
    # The real or the imaginary part of an entry is often zero but for rounding.
    unitary_rows.view(float)[abs(unitary_rows.view(float)) < np.finfo(float).eps] = 0
    slots = enumerate(zip(members[labels].T, unitary_rows.T, strict=True))
    return Slots.from_rows(size, [(slot, 0, *row) for slot, row in slots])
