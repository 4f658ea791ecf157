"""The linear map between matrices and the coefficients of words, applied site by site."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import Any

import numpy as np
from scipy import sparse

from symfloq.algebra.register import Register

_MAX_BLOCK_DIMENSION = 8
"""Neighbouring sites are transformed together up to this many states, which saves calls."""


@dataclass(frozen=True, eq=False)
class SiteBasis:
    """A basis of the d by d matrices of one site. Both maps have the shape (d², d²)."""

    dimension: int
    analysis: Any
    """The dense or sparse map from a flattened matrix to its coefficients."""
    synthesis: Any
    """The inverse of `analysis`."""

    @cached_property
    def error_gains(self) -> np.ndarray:
        """The largest error of each coefficient, for errors of at most 1 in the entries."""
        return abs(self.analysis).sum(axis=1)


@cache
def create_gell_mann_basis(dimension: int) -> SiteBasis:
    """Return the Gell-Mann matrices with Tr(A²) = dimension. For 2 they are 1, X, Y and Z."""
    rows = sparse.lil_array((dimension**2, dimension**2), dtype=complex)
    diagonal = np.arange(dimension) * (dimension + 1)
    rows[0, diagonal] = math.sqrt(2 / dimension)
    for high in range(1, dimension):
        levels = np.append(np.ones(high), -high)
        rows[diagonal[high], diagonal[: high + 1]] = levels * math.sqrt(2 / (high * (high + 1)))
        for low in range(high):
            upper, lower = low * dimension + high, high * dimension + low
            rows[upper, [upper, lower]] = 1, 1
            rows[lower, [upper, lower]] = -1j, 1j
    rows = sparse.coo_array(rows * math.sqrt(dimension / 2))
    return SiteBasis(dimension, rows.conj() / dimension, rows.T)


def compute_string_signs(register: Register) -> tuple[np.ndarray, np.ndarray]:
    """Return the Jordan-Wigner sign of each entry of a matrix, and its count of odd sites.

    A product of operators in the order of their sites is the Kronecker product of their matrices,
    times these signs entry by entry. A site is odd in an entry if its parity changes there.
    """
    size = register.dimension
    is_negative, odd_counts = np.zeros((size, size), bool), np.zeros((size, size), np.int8)
    for position in reversed(register.fermion_positions):
        stride, dim = math.prod(register.dims[position + 1 :]), register.dims[position]
        is_odd = np.less(register.algebras[position].get_parities(), 0)  # type: ignore[arg-type]
        is_odd = is_odd[np.arange(size) // stride % dim]
        is_negative ^= is_odd & (odd_counts % 2 == 1)
        odd_counts += is_odd[:, None] ^ is_odd
    return 1 - 2 * is_negative.astype(np.int8), odd_counts


class WordTransform:
    """The transform for tensor products of site bases. A word's index has one digit per site.

    Args:
        bases: The basis of each site, in Kronecker order.
        convert: Converts a NumPy or SciPy matrix to the array library in use.
        permute: That library's permutation of axes, such as `torch.permute`.
        phases: Unit factors of shape (D, D), which multiply the entries of every word's matrix.
    """

    def __init__(
        self,
        bases: Sequence[SiteBasis],
        convert: Callable[[Any], Any] = lambda matrix: matrix,
        permute: Callable[[Any, list[int]], Any] = np.transpose,
        phases: np.ndarray | None = None,
    ) -> None:
        self._phases = None if phases is None else convert(phases)
        blocks: list[tuple[SiteBasis, ...]] = [()]
        self._sizes, self._permute = [1], permute
        for basis in bases:
            if blocks[-1] and self._sizes[-1] * basis.dimension > _MAX_BLOCK_DIMENSION:
                blocks.append(())
                self._sizes.append(1)
            blocks[-1] += (basis,)
            self._sizes[-1] *= basis.dimension
        self.dimension, count = math.prod(self._sizes), len(blocks)
        self._analysis = [convert(_merge_bases(block).analysis) for block in blocks]
        self._synthesis = [convert(_merge_bases(block).synthesis) for block in blocks]
        self._paired_axes = [0, *(1 + block + k * count for block in range(count) for k in (0, 1))]

    def compute_coefficients(self, matrices: Any) -> Any:
        """Map matrices of shape (n, D, D) to complex coefficients of shape (n, D²)."""
        if self._phases is not None:
            matrices = matrices * self._phases.conj()
        entries = matrices.reshape(-1, *self._sizes, *self._sizes)
        return _apply_block_maps(self._analysis, self._permute(entries, self._paired_axes))

    def compute_matrices(self, coefficients: Any) -> Any:
        """Map complex coefficients of shape (n, D²) to matrices of shape (n, D, D)."""
        entries = _apply_block_maps(self._synthesis, coefficients)
        paired = entries.reshape(-1, *(size for size in self._sizes for _ in range(2)))
        unpaired = self._permute(paired, np.argsort(self._paired_axes).tolist())
        matrices = unpaired.reshape(-1, self.dimension, self.dimension)
        return matrices if self._phases is None else matrices * self._phases


def _apply_block_maps(maps: list[Any], data: Any) -> Any:
    count = len(data)
    for matrix in reversed(maps):  # Each step moves the last axis to the front.
        data = matrix @ data.reshape(-1, matrix.shape[0]).T
    return data.reshape(-1, count).T


@lru_cache(maxsize=32)
def _merge_bases(bases: tuple[SiteBasis, ...]) -> SiteBasis:
    """Return the tensor product of `bases`, with dense maps if it is small."""
    dimension = math.prod(basis.dimension for basis in bases)
    is_dense = dimension <= _MAX_BLOCK_DIMENSION
    indices = np.arange(dimension**2).reshape([b.dimension for b in bases for _ in range(2)])
    order = indices.transpose([*range(0, indices.ndim, 2), *range(1, indices.ndim, 2)]).ravel()

    def merge_maps(maps: list[Any]) -> Any:
        if not is_dense:  # Such a block has one site.
            return maps[0]
        arrays = [matrix.toarray() if sparse.issparse(matrix) else matrix for matrix in maps]
        return reduce(np.kron, arrays, np.ones((1, 1), complex))[:, order].copy()

    analysis = merge_maps([basis.analysis for basis in bases])
    synthesis = merge_maps([basis.synthesis.T for basis in bases]).T
    return SiteBasis(dimension, analysis, synthesis.copy())
