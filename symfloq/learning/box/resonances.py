"""Detection of resonances, from the levels of the learned effective Hamiltonians."""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

_MIN_COUPLING = 1e-9  # between terms of unit norm; a smaller matrix element is rounding error
_RESONANCE_MARGIN = 0.01  # in units of Ω; a level spacing may vary so much between sampled points


class InvariantSubspaces:
    """The subspaces that all terms of H leave invariant. Only levels within one can be resonant.

    Args:
        terms: Hermitian matrices, of shape (terms, blocks, size, size).
    """

    def __init__(self, terms: Tensor) -> None:
        matrices = terms.numpy(force=True)
        norms = np.linalg.norm(matrices.reshape(len(matrices), -1), axis=1)
        weights = np.random.default_rng(0).normal(size=(2, len(norms))) / np.where(norms, norms, 1)
        first, second = np.tensordot(weights, matrices, 1)
        # The eigenvectors of one random combination are grouped by the couplings of another.
        vectors = np.linalg.eigh(first).eigenvectors
        adjoints = vectors.conj().mT
        graphs = np.abs(adjoints @ second @ vectors) > _MIN_COUPLING
        labels = np.array([connected_components(graph, directed=False)[1] for graph in graphs])
        self._label_matrix = terms.new_tensor((vectors * labels[:, None]) @ adjoints)
        self._labels = terms.real.new_tensor(np.sort(labels))

    def diagonalize_blocks(self, hamiltonians: Tensor) -> tuple[Tensor, Tensor]:
        """Return the eigenvalues and eigenvectors, sorted by subspace and then by eigenvalue."""
        spacing = 1 + 2 * torch.linalg.matrix_norm(hamiltonians).max()
        shifted, vectors = torch.linalg.eigh(hamiltonians + spacing * self._label_matrix)
        return shifted - spacing * self._labels, vectors

    def select_resonant_gaps(self, levels: Tensor) -> Tensor:
        """Return the level spacings that pass a multiple of Ω, of shape (points, spacings)."""
        is_coupled = self._labels[..., None] == self._labels[..., None, :]
        gaps = (levels[..., None] - levels[..., None, :])[:, is_coupled]
        highest = (gaps.amax(0) + _RESONANCE_MARGIN).floor()
        return gaps[:, (highest >= 1) & (highest >= gaps.amin(0) - _RESONANCE_MARGIN)]
