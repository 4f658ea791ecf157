"""Spaces that store their operators as matrices: small registers, and sectors of a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from symfloq.algebra import Register, matrices
from symfloq.evolution.states.space import (
    Amplitudes,
    OperatorFamily,
    StateSpace,
    Vector,
    Weights,
)
from symfloq.evolution.states.split_space import SplitSpace
from symfloq.limits import require_memory

_BYTES_PER_ENTRY = 70


@dataclass(frozen=True)
class MatrixOperator:
    """A dense or sparse matrix."""

    matrix: Any

    def apply(
        self, vector: Vector, out: Vector, alpha: complex = 1, beta: float = 0, shift: float = 0
    ) -> None:
        """Set out = beta·out + alpha·(A - shift)·vector."""
        product = self.matrix @ vector
        if shift:
            product -= shift * vector
        if beta:
            product *= alpha
            out *= beta
            out += product
        else:
            np.multiply(product, alpha, out=out)

    def compute_norm_bound(self) -> float:
        """Return the largest sum of the magnitudes in a row."""
        return float(abs(self.matrix).sum(axis=1).max())


def _create_matrix_family(terms: Sequence[Any]) -> OperatorFamily:
    def sum_terms(amplitudes: np.ndarray) -> MatrixOperator:
        parts = [amplitude * term for amplitude, term in zip(amplitudes, terms, strict=True)]
        return MatrixOperator(sum(parts[1:], parts[0]))

    return sum_terms


class DenseSpace(StateSpace):
    """All states of a small register, in the Kronecker order. It needs no compiled kernel."""

    def __init__(self, register: Register) -> None:
        super().__init__(register, register.dimension)

    def create_family(self, terms: Sequence[Weights]) -> OperatorFamily:
        return _create_matrix_family(list(matrices.build_dense(self.register, terms)))

    def import_state(self, state: Amplitudes) -> Vector:
        vector = np.zeros(self.dimension, complex)
        vector[slice(None) if state.indices is None else state.indices] = state.values
        return vector

    def export_state(self, vector: Vector) -> Amplitudes:
        return Amplitudes(None, vector)

    def add_scaled(self, out: Vector, alpha: complex, x: Vector) -> float:
        out += alpha * x
        return self.compute_norm(x)


class OrbitSpace(StateSpace):
    """The states of `parent` with one character of a group: sums over its orbits."""

    def __init__(
        self, parent: SplitSpace, embedding: csr_array, representatives: np.ndarray
    ) -> None:
        """`embedding` is the isometry to `parent`, and each of its columns has a representative."""
        super().__init__(parent.register, len(representatives))
        self._parent, self._embedding, self._representatives = parent, embedding, representatives

    def create_family(self, terms: Sequence[Weights]) -> OperatorFamily:
        return _create_matrix_family([self._build_matrix(weights) for weights in terms])

    def _build_matrix(self, weights: Weights) -> csr_array:
        """A symmetric operator needs only the rows of the representatives."""
        parent, size = self._parent, self.dimension
        grouped = matrices.group_by_shift(self.register, weights)
        require_memory(_BYTES_PER_ENTRY * size * len(grouped), "the matrix of a symmetry sector")
        columns = np.empty((size, len(grouped)), np.int64)
        entries = np.empty(columns.shape, complex)
        elements = matrices.compute_elements(self.register, grouped, self._representatives)
        for k, (states, values) in enumerate(elements):
            columns[:, k], entries[:, k] = parent.locate_states(states), values
        entries[columns < 0] = 0
        entries /= self._embedding[parent.locate_states(self._representatives)].data[:, None]
        starts = len(grouped) * np.arange(size + 1)
        rows = csr_array(
            (entries.ravel(), columns.clip(0).ravel(), starts), (size, parent.dimension)
        )
        return rows @ self._embedding

    def import_state(self, state: Amplitudes) -> Vector:
        return (self._embedding.T @ self._parent.import_state(state).conj()).conj()

    def export_state(self, vector: Vector) -> Amplitudes:
        return self._parent.export_state(self.embed_vector(vector))

    def get_measurement_space(self) -> StateSpace:
        return self._parent

    def embed_vector(self, vector: Vector) -> Vector:
        return self._embedding @ vector
