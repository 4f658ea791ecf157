"""Projection of matrices on the basis of words."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq
from scipy.sparse import issparse

from symfloq.algebra.arrays.selection import POLICY
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.matrix_sites import resolve_register
from symfloq.algebra.operator import Operator
from symfloq.algebra.pauli_projection import PART_KEYS, prefers_kernels, project_on_paulis
from symfloq.algebra.rounding import round_to_ratios
from symfloq.algebra.terms import Terms, disable_gc
from symfloq.algebra.word_basis import WordBasis
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError, TooLargeError
from symfloq.limits import require_memory

_MIN_ROUNDOFF = 2e-15
"""The relative error of entries that were computed in double precision."""
MAX_WORDS = 4**9
_MIN_KERNEL_DIMENSION = 32
"""A smaller matrix gives a dictionary, on which the arithmetic of few terms is faster."""
_ENTRIES_PER_COST_UNIT = 50
"""The general method transforms this many entries in one unit of the costs of `ArrayPolicy`."""


@disable_gc
def project(
    matrix: Any,
    spins: Sequence[Any] | None = None,
    tolerance: float | None = None,
    *,
    sites: Any = None,
    boson_levels: Any = None,
) -> Operator:
    """Convert a matrix to an operator. It keeps all sites of the matrix, idle ones too.

    Each coefficient of a normal-ordered word is the shortest decimal, or a small fraction, within
    the matrix's roundoff.

    Args:
        matrix: An array of shape (D, D), a SciPy sparse matrix or a QuTiP operator.
        spins: The spin of each site, such as `[1, 0.5]`. By default all are 1/2.
        tolerance: A larger error to allow in each coefficient. Smaller coefficients are dropped.
            It is reduced for high powers of a boson, whose matrices are large.
        sites: In place of `spins`, sites of any kind: an operator that acts on all of them, or a
            list of operators such as `[Boson(0), X(1), Fermion(2)]`. Text is parsed.
        boson_levels: The number of Fock states of each boson: one integer, a mapping from sites
            to integers, or a list in the order of the sites. Without `sites`, all sites are bosons.

    Returns:
        The operator with this matrix. Its bosons keep their `boson_levels`.

    Raises:
        InputError: If the matrix is not square and finite, D does not match the sites, or the
            rounded coefficients of bosons do not reproduce the matrix.
        TooLargeError: If it has more than `MAX_WORDS` words, a spin is above 9/2, or another site
            has more than 64 states.
    """
    array, precision = read_matrices(matrix, "the matrix")
    if array.ndim != 2:
        raise InputError(f"project takes one matrix; got an array of shape {array.shape}.")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"the tolerance must be zero or positive; got {tolerance!r}.")
    precision, tolerance = max(_MIN_ROUNDOFF, precision), tolerance or 0.0
    basis = WordBasis(resolve_register(len(array), spins, sites, boson_levels))
    can_compile = basis.register.is_pauli and len(array) >= _MIN_KERNEL_DIMENSION
    uses_kernels = can_compile and prefers_kernels()
    if uses_kernels and (terms := project_on_paulis(array, precision, tolerance, MAX_WORDS)):
        is_small = len(terms.numbers) <= POLICY.max_dictionary_rows
        return basis.create_operator(terms.dictionary if is_small else terms)  # type: ignore[arg-type]
    normal_ordered_terms = _compute_terms(basis, array, precision, tolerance)
    if can_compile:
        POLICY.load_cost -= len(normal_ordered_terms) + array.size / _ENTRIES_PER_COST_UNIT
    return basis.create_operator(normal_ordered_terms)


def _compute_terms(
    basis: WordBasis, array: np.ndarray, precision: float, tolerance: float
) -> Terms:
    """Return the rounded coefficient of each normal-ordered word, on sites of any kind."""
    indices, weights, errors = basis.find_significant_words(array, precision, tolerance)
    if len(indices) > MAX_WORDS:
        raise TooLargeError(
            f"the matrix holds {len(indices)} words, past the limit of {MAX_WORDS}. "
            "If most are noise, drop them with tolerance=."
        )
    # A row is the real or the imaginary part of a coefficient, at 2·word or 2·word + 1.
    real_imaginary_parts, errors = weights.view(float), errors.repeat(2)
    significant_part_indices = np.flatnonzero(np.abs(real_imaginary_parts) > errors)
    ratios = round_to_ratios(
        real_imaginary_parts[significant_part_indices], errors[significant_part_indices]
    )
    if basis.boson_positions:
        real_imaginary_parts[:] = 0
        real_imaginary_parts[significant_part_indices] = [p / q for p, q in ratios]
        _require_same_matrix(array, basis.build_matrix(indices, weights), precision, tolerance)
    coefficients: list[Scalar] = [{} for _ in range(len(indices))]
    for part_index, ratio in zip(significant_part_indices.tolist(), ratios, strict=True):
        coefficients[part_index >> 1][PART_KEYS[part_index & 1]] = fmpq(*ratio)
    return dict(zip(basis.list_words(indices), coefficients, strict=True))


def _require_same_matrix(
    matrix: np.ndarray, rebuilt: np.ndarray, precision: float, tolerance: float
) -> None:
    """Raise `InputError` if rounding has cost more than about half the digits of `matrix`.

    The terms of a matrix that is no polynomial in b and b† cancel by up to a factor 3**levels.
    """
    scale, deviation = np.abs(matrix).max(), np.abs(rebuilt - matrix).max()
    allowed_error = max(precision * scale, tolerance)
    if deviation > max(
        30 * allowed_error, min(0.1 * scale, 200 * math.sqrt(allowed_error * scale))
    ):
        raise InputError(
            f"the rounded normal-ordered terms miss the matrix by {deviation:.1e}, and its largest "
            f"entry is {scale:.1e}: it is not a polynomial of low degree in b and b†. Use fewer "
            "boson_levels, a smaller tolerance, or Transition sites in place of the bosons."
        )


def read_matrices(matrices: Any, name: str) -> tuple[np.ndarray, float]:
    """Square matrices on the last two axes of a finite complex array, and their precision."""

    def convert_to_dense(matrix: Any) -> Any:
        if issparse(matrix) or hasattr(matrix, "full"):
            require_memory(64 * math.prod(matrix.shape), f"projecting {name}")
            return matrix.toarray() if issparse(matrix) else matrix.full()
        return (
            [convert_to_dense(part) for part in matrix]
            if isinstance(matrix, list | tuple)
            else matrix
        )

    require_no_gradient(name, matrices)
    try:
        input_array = np.asarray(convert_to_dense(matrices))
        array = input_array.astype(complex, copy=False)
    except TooLargeError:
        raise
    except TypeError, ValueError:
        raise InputError(f"{name} must be numbers, in rows and columns of one shape.") from None
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise InputError(f"{name} must be square; got the shape {array.shape}.")
    require_memory(3 * array.nbytes, f"projecting {name}")
    # The squared norm is faster, and is finite unless an entry is not, or is above 1e154.
    if not np.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():
        index = tuple(map(int, np.argwhere(~np.isfinite(array))[0]))
        raise InputError(f"there is a NaN or an infinity in {name}, at the index {index}.")
    return array, float(
        np.finfo(input_array.dtype if input_array.dtype.kind in "fc" else float).eps
    )
