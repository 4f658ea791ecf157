"""The basis of all words of a register, and the coefficients of matrices in it."""

import math
from dataclasses import replace
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.normal_order import from_normal_order
from symfloq.algebra.operator import Operator
from symfloq.algebra.register import Register
from symfloq.algebra.site_bases import create_monomial_basis, list_adjoint_indices
from symfloq.algebra.sites import ODD_BIT, BosonMode
from symfloq.algebra.spaces.words import Terms, Word
from symfloq.algebra.style import FLOAT_STYLE
from symfloq.algebra.word_transform import (
    SiteBasis,
    WordTransform,
    compute_string_signs,
)

_MIN_ERROR = float(np.finfo(float).tiny)
_MIN_GAIN_EXPONENT = -4
"""An element with a noise gain below 10 to this power is divided by a power of 10.

The matrix of b†^m b^n grows factorially, so a term that dominates a matrix could otherwise have a
coefficient below the roundoff of the other coefficients.
"""


class WordBasis:
    """All normal-ordered words of a register, numbered as Kronecker products of its monomials.

    Each index also has a Hermitian element. For a word M and its adjoint, these are M + M† at the
    larger index and i(M - M†) at the smaller. A self-adjoint word, as any of spins, is its element.
    """

    def __init__(self, register: Register) -> None:
        self.register = register
        self._sites = list(zip(register.algebras, register.dims, strict=True))
        declared = frozenset(map(register.get_site, range(len(self._sites))))
        algebras = {} if register.is_pauli else register.metadata.site_algebras
        self.metadata = OperatorMetadata(site_algebras=algebras, sites=declared)
        self._float_metadata = OperatorMetadata({}, algebras, sites=declared, style=FLOAT_STYLE)

    @cached_property
    def _strides(self) -> list[int]:
        return [math.prod(self.register.dims[k + 1 :]) ** 2 for k in range(len(self._sites))]

    def compute_coefficients(self, matrices: np.ndarray) -> np.ndarray:
        """The coefficient of every element, with shape (..., D²) for matrices (..., D, D)."""
        coefficients = WordTransform(self._bases).compute_coefficients(self._flip_strings(matrices))
        if self.metadata.has_particles:
            indices, adjoints = np.arange(self.register.dimension**2), self._adjoint_indices
            coefficients = self._apply_ordering_signs(indices, coefficients)
            phases = np.where(indices < adjoints, -1j, 1)
            coefficients = phases * coefficients + phases.conj() * coefficients[:, adjoints]
            coefficients *= 10.0**self._scale_exponents / 2
        return coefficients.reshape(*matrices.shape[:-2], -1)

    def compute_real_coefficients(self, matrices: np.ndarray) -> np.ndarray:
        """The real and the imaginary part of each element's coefficient, on the last axis."""
        return np.ascontiguousarray(self.compute_coefficients(matrices)).view(float)

    def compute_noise_gains(self, variances: np.ndarray | None = None) -> np.ndarray:
        """The RMS error of each element's coefficient, for independent errors in the entries.

        Args:
            variances: Those of the entries, of shape (D, D). By default all are 1.
        """
        if variances is None:
            squares = reduce(np.kron, (basis.error_gains for basis in self._variance_bases))
        else:
            squares = WordTransform(self._variance_bases).compute_coefficients(variances)[0].real
        if not self.metadata.has_particles:
            return np.sqrt(squares)
        adjoints = self._adjoint_indices
        squares = np.where(adjoints == np.arange(len(adjoints)), 2, 1) * (
            squares + squares[adjoints]
        )
        return np.sqrt(squares) * 10.0**self._scale_exponents / 2

    def get_operator(self, index: int) -> Operator:
        """The Hermitian element at `index`."""
        word = self.create_operator({self.get_word(index): scalars.ONE})
        if not self.metadata.has_particles:
            return word
        if (adjoint := self._adjoint_indices[index]) != index:
            word = word + word.dagger() if index > adjoint else 1j * (word - word.dagger())
        return word / 10 ** int(self._scale_exponents[index])

    def get_word(self, index: int) -> Word:
        """The normal-ordered word at `index`."""
        pairs = zip(self._monomials, self._strides, strict=True)
        return self.register.create_word(
            enumerate(monomials[index // stride % len(monomials)] for monomials, stride in pairs)
        )

    def list_words(self, indices: np.ndarray) -> list[Word]:
        """The normal-ordered words at `indices`, joined from halves, of which far fewer occur."""
        half_stride = math.prod(self.register.dims[len(self._sites) // 2 :]) ** 2
        get_word, lower = cache(self.get_word), indices % half_stride
        halves = zip((indices - lower).tolist(), lower.tolist(), strict=True)
        return [get_word(left) + get_word(right) for left, right in halves]

    def create_operator(self, normal_words: Terms) -> Operator:
        """The operator with these coefficients of normal-ordered words."""
        space = self.register.space
        if self.metadata.has_particles:
            normal_words = from_normal_order(space, normal_words)
        return Operator(space, normal_words, self._float_metadata)

    def find_significant_words(
        self, matrix: np.ndarray, precision: float, tolerance: float
    ) -> tuple[np.ndarray, ...]:
        """The sorted indices of the words in one matrix, their coefficients, and their errors.

        An error is the roundoff of entries of relative `precision`, or `tolerance` if that is
        larger. Sites are split off in turn and empty blocks dropped, so few words cost little.
        """
        blocks, indices, size = self._flip_strings(matrix), np.zeros(1, int), len(matrix)
        roundoff = np.array([max(precision * np.abs(matrix).max(), _MIN_ERROR)])
        for basis in self._bases:
            dim = basis.dimension
            size //= dim
            entries = blocks.reshape(-1, dim, size, dim, size).transpose(1, 3, 0, 2, 4)
            blocks = (basis.analysis @ entries.reshape(dim**2, -1)).reshape(dim**2, -1, size**2)
            indices = np.add.outer(dim**2 * indices, np.arange(dim**2)).ravel()
            roundoff = (roundoff[:, None] * basis.error_gains).ravel()
            blocks = np.ascontiguousarray(blocks.swapaxes(0, 1)).reshape(-1, size**2)
            if size > 1:
                is_nonzero = (np.abs(blocks.view(float)) > roundoff[:, None]).any(axis=1)
                blocks, indices, roundoff = _select_rows(is_nonzero, blocks, indices, roundoff)
        errors = np.maximum(roundoff, tolerance * self._compute_power_gains(indices) + _MIN_ERROR)
        weights = blocks.ravel()
        is_nonzero = (np.abs(weights.real) > errors) | (np.abs(weights.imag) > errors)
        indices, weights, errors = _select_rows(is_nonzero, indices, weights, errors)
        return indices, self._apply_ordering_signs(indices, weights), errors

    def build_matrix(self, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The matrix of the words at `indices` with the coefficients `weights`."""
        coefficients = np.zeros((1, self.register.dimension**2), complex)
        coefficients[0, indices] = self._apply_ordering_signs(indices, weights)
        return self._flip_strings(WordTransform(self._bases).compute_matrices(coefficients)[0])

    @cached_property
    def boson_positions(self) -> list[int]:
        """The positions whose matrices are truncated."""
        return [k for k, (algebra, _) in enumerate(self._sites) if isinstance(algebra, BosonMode)]

    @cached_property
    def _monomials(self) -> list[list[int]]:
        return [algebra.get_basis(dim) for algebra, dim in self._sites]

    @cached_property
    def _bases(self) -> list[SiteBasis]:
        return [create_monomial_basis(*site) for site in self._sites]

    @cached_property
    def _variance_bases(self) -> list[SiteBasis]:
        """The bases whose analysis maps the variances of entries to those of coefficients."""
        return [replace(basis, analysis=abs(basis.analysis) ** 2) for basis in self._bases]

    @cached_property
    def _scale_exponents(self) -> np.ndarray:
        if not self.boson_positions:
            return np.zeros(self.register.dimension**2)
        gains = self._compute_power_gains(np.arange(self.register.dimension**2))
        exponents = np.maximum(0, np.ceil(_MIN_GAIN_EXPONENT - np.log10(gains)))
        return np.maximum(exponents, exponents[self._adjoint_indices])

    @cached_property
    def _adjoint_indices(self) -> np.ndarray:
        pairs = zip(self._sites, self._strides, strict=True)
        offsets = (stride * list_adjoint_indices(*site) for site, stride in pairs)
        return reduce(np.add.outer, offsets).ravel()

    def _compute_power_gains(self, indices: np.ndarray) -> Any:
        """The factors, at most 1, by which high powers of bosons reduce errors in the entries."""
        return math.prod(
            np.minimum(1, self._bases[position].error_gains)[self._get_digits(indices, position)]
            for position in self.boson_positions
        )

    def _get_digits(self, indices: np.ndarray, position: int) -> np.ndarray:
        return indices // self._strides[position] % len(self._monomials[position])

    def _flip_strings(self, matrices: np.ndarray) -> np.ndarray:
        """Remove the Jordan-Wigner strings of `matrices`, or insert them."""
        if not self.register.fermion_positions:
            return matrices
        return matrices * compute_string_signs(self.register)[0]

    def _apply_ordering_signs(self, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Convert the weights of normal-ordered words to those of products by site, or back."""
        if not self.register.fermion_positions:
            return weights
        is_negative: Any = False
        is_annihilating: Any = False  # whether the earlier sites have an odd count of annihilators
        for position in self.register.fermion_positions:
            algebra, digits = self._sites[position][0], self._get_digits(indices, position)
            codes = [(m, algebra.split_monomial(m)[1]) for m in self._monomials[position]]
            parities = np.array([[bool(code & ODD_BIT) for code in pair] for pair in codes])[digits]
            is_negative = is_negative ^ (is_annihilating & parities[:, 0])
            is_annihilating = is_annihilating ^ parities[:, 1]
        return np.where(is_negative, -weights, weights)


def _select_rows(mask: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    rows = np.flatnonzero(mask)
    return arrays if len(rows) == len(mask) else tuple(a.take(rows, axis=0) for a in arrays)
