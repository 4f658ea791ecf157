"""The matrices of a family in one sector, projected on the span of the snapshots."""

import numpy as np
from scipy.linalg import eigh

from symfloq.symmetry.sectors import Sector

_PROBE_COUNT = 48
"""With this many Gaussian probes a norm is underestimated by half with a chance of 3e-8."""
_SPAN_TOLERANCE = 1e-9
"""A vector whose component outside the basis has a smaller norm is not added."""
_MAX_BATCHED_EIGH_SIZE = 16
"""Up to this basis size, NumPy's batched eigh is used, which avoids importing numba."""


class ReducedBasis:
    """Orthonormal rows B, the matrices B H_q B†, and random projections of the residuals.

    The projections give residual norms without the cancellation that Gram matrices suffer from.
    """

    def __init__(self, sector: Sector, probe_cache: dict) -> None:
        block = sector.block
        self.sector, self.size = sector, 0
        self._dtype = float if sector.is_real else complex
        self._rows = np.empty((0, block.size), self._dtype)
        self.matrices = np.empty((len(block.diagonals), 0, 0), self._dtype)
        if block not in probe_cache:
            probes = np.random.default_rng(1).standard_normal((_PROBE_COUNT, block.size))
            probe_cache[block] = (
                probes / _PROBE_COUNT**0.5 if block.size > _PROBE_COUNT else np.eye(block.size)
            )
        self._probes = probe_cache[block]
        self._sketches = np.empty((len(self.matrices) + 1, 0, len(self._probes)), self._dtype)
        self._off_diagonals = [
            sector.build_off_diagonal(unit) for unit in np.eye(len(block.diagonals))
        ]

    @property
    def rows(self) -> np.ndarray:
        """The basis vectors as rows."""
        return self._rows[: self.size]

    def add_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """Extend the basis to span the rows `vectors`, and return their coordinates."""
        old_size = self.size
        coordinates = _compute_overlaps(vectors, self.rows)
        remainders = vectors - coordinates @ self.rows
        left_vectors, singular_values, _ = np.linalg.svd(
            np.transpose(np.linalg.qr(remainders.T, "r")), False
        )
        new_rows = (left_vectors / singular_values.clip(_SPAN_TOLERANCE))[
            :, singular_values > _SPAN_TOLERANCE
        ].conj().T @ remainders
        if len(new_rows):
            new_rows = new_rows - _compute_overlaps(new_rows, self.rows) @ self.rows
            new_rows = (
                np.linalg.solve(
                    np.linalg.cholesky(_compute_overlaps(new_rows, new_rows)), np.eye(len(new_rows))
                )
                @ new_rows
            )
            self._append_rows(new_rows)
        return np.c_[coordinates, _compute_overlaps(vectors, self.rows[old_size:])]

    def _append_rows(self, new_rows: np.ndarray) -> None:
        old_size, self.size = self.size, self.size + len(new_rows)
        if self.size > len(self._rows):
            # Pages that are never written take no memory.
            self._rows, rows = np.empty((8 * self.size, new_rows.shape[1]), self._dtype), self._rows
            self._rows[:old_size] = rows[:old_size]
        self._rows[old_size : self.size] = new_rows
        images = self.sector.block.diagonals[:, None].astype(self._dtype) * new_rows
        for image, off_diagonal in zip(images, self._off_diagonals, strict=True):
            if off_diagonal.nnz:
                image += (off_diagonal @ new_rows.T).T
        images = images.reshape(-1, new_rows.shape[1])
        columns = _compute_overlaps(images, self.rows).reshape(-1, len(new_rows), self.size)
        self.matrices = np.pad(self.matrices, [(0, 0), (0, len(new_rows)), (0, len(new_rows))])
        self.matrices[:, :, old_size:] = columns.transpose(0, 2, 1)
        self.matrices[:, old_size:] = columns.conj()
        sketches = np.r_[images @ self._probes.T, new_rows @ self._probes.T]
        sketches = sketches.reshape(-1, len(new_rows), len(self._probes))
        self._sketches = np.concatenate([self._sketches, sketches], axis=1)

    def sketch_residuals(
        self, weights: np.ndarray, shifts: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Compute random, norm-preserving projections of (Σ f_q H_q - shift)·vector per point."""
        return np.einsum("pq,qpk->pk", np.c_[weights, -shifts], rows @ self._sketches)

    def compute_ritz_pairs(
        self, weights: np.ndarray, lower_bounds: np.ndarray, guesses: np.ndarray, sample: list[int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute each point's lowest Ritz value, its coordinates and its full residual norm.

        `lower_bounds` must lie below the values. The result is certified only through its residual,
        so nearby points can be solved in the span of the solutions at the indices `sample`.
        """
        if sample:
            sample_vectors = _compute_lowest_vectors(
                self.matrices, weights[sample], lower_bounds[sample], guesses[sample]
            )
            span = np.linalg.qr(sample_vectors.T)[0]
            matrices, start_vectors = span.conj().T @ self.matrices @ span, guesses @ span.conj()
            vectors = (
                _compute_lowest_vectors(matrices, weights, lower_bounds, start_vectors) @ span.T
            )
        else:
            vectors = _compute_lowest_vectors(self.matrices, weights, lower_bounds, guesses)
        products = np.einsum("pq,qpm->pm", weights, vectors.conj() @ self.matrices)
        values = np.einsum("pm,pm->p", products, vectors).real
        return (
            values,
            vectors,
            np.linalg.norm(self.sketch_residuals(weights, values, vectors), axis=1),
        )


def _compute_overlaps(kets: np.ndarray, bras: np.ndarray) -> np.ndarray:
    """⟨bra|ket⟩ at [ket, bra], without a conjugated copy of the bras."""
    return (kets.conj() @ bras.T).conj()


def _compute_lowest_vectors(
    matrices: np.ndarray, weights: np.ndarray, lower_bounds: np.ndarray, guesses: np.ndarray
) -> np.ndarray:
    size = matrices.shape[1]
    if size <= _MAX_BATCHED_EIGH_SIZE:
        return np.linalg.eigh(np.tensordot(weights, matrices, 1))[1][:, :, 0]
    from symfloq.kernels.inverse_iteration import refine_eigenvectors  # numba is slow to import

    shifted_weights = np.c_[weights, 1e-9 * abs(weights).sum(axis=1) - lower_bounds]
    for point in np.flatnonzero(
        ~refine_eigenvectors(np.r_[matrices, np.eye(size)[None]], shifted_weights, guesses)
    ):
        matrix = np.tensordot(weights[point], matrices, 1)
        guesses[point] = eigh(matrix, subset_by_index=(0, 0), check_finite=False)[1][:, 0]
    return guesses
