"""Exponentials of Hermitian matrices and logarithms of unitary ones, for stacks of them too."""

from itertools import pairwise

import numpy as np

_EIGENVECTOR_TOLERANCE = 2e-14
"""An eigenvector with a smaller residual is exact up to rounding."""
_BRANCH_CUT_TOLERANCE = 2e-12
"""Eigenphases this close to ±π, relatively, become +π, so that degenerate ones stay equal."""


def compute_adjoint(matrices: np.ndarray) -> np.ndarray:
    """The adjoint of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def compute_exponential(generators: np.ndarray) -> np.ndarray:
    """exp(-iG) for each Hermitian matrix G."""
    energies, states = np.linalg.eigh(generators)
    return (states * np.exp(-1j * energies)[..., None, :]) @ compute_adjoint(states)


def compute_propagators(spectrum: tuple[np.ndarray, np.ndarray], times: np.ndarray) -> np.ndarray:
    """exp(-iHt) at each time, from H's energies and states."""
    energies, states = spectrum
    return (states * np.exp(-1j * np.outer(times, energies))[:, None, :]) @ compute_adjoint(states)


def find_clusters(values: np.ndarray, gap: float) -> list[slice]:
    """The clusters of two or more sorted values that lie closer than `gap`."""
    gap_indices = (
        k for k, (low, high) in enumerate(pairwise(values.tolist()), 1) if high - low > gap
    )
    boundaries = [0, *gap_indices, len(values)]
    return [slice(begin, end) for begin, end in pairwise(boundaries) if end - begin > 1]


def diagonalize_unitary(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenphases of a unitary, and orthonormal eigenvectors, also where they are degenerate.

    The Hermitian eigensolver is several times faster than Schur's, which is used only for the
    clusters in which the unitary's anti-Hermitian part is nearly degenerate.
    """
    sines, vectors = np.linalg.eigh(matrix * -0.5j + compute_adjoint(matrix) * 0.5j)
    images = matrix.dot(vectors)
    eigenvalues = np.vecdot(vectors.T, images.T)
    for cluster in find_clusters(sines, 0.1 / len(sines)):
        if (
            np.abs(images[:, cluster] - vectors[:, cluster] * eigenvalues[cluster]).max()
            > _EIGENVECTOR_TOLERANCE
        ):
            from scipy.linalg import schur

            schur_form, rotation = schur(
                compute_adjoint(vectors[:, cluster]) @ images[:, cluster], output="complex"
            )
            eigenvalues[cluster], vectors[:, cluster] = (
                np.diag(schur_form),
                vectors[:, cluster] @ rotation,
            )
    return np.arctan2(eigenvalues.imag, eigenvalues.real), vectors


def compute_logarithm(matrices: np.ndarray) -> np.ndarray:
    """For each unitary the Hermitian K whose exp(iK) it is, with eigenvalues in (-π, π]."""
    generators = np.zeros_like(matrices)
    for matrix, generator in zip(matrices, generators, strict=True):
        if np.count_nonzero(matrix) > len(matrix) or (matrix.diagonal() != 1).any():
            phases, vectors = diagonalize_unitary(matrix)
            phases[np.abs(phases) > np.pi * (1 - _BRANCH_CUT_TOLERANCE)] = np.pi
            generator[:] = (vectors * phases) @ compute_adjoint(vectors)
    return generators
