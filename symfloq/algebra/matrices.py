"""Matrix elements of words, and the dense and sparse matrices built from them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import product as cartesian
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from symfloq.algebra.arrays.encoding import encode_words
from symfloq.algebra.arrays.storage import Sequences
from symfloq.algebra.coefficients.evaluation import (
    VectorizedCoefficients,
    group_proportional,
    vectorize as vectorize,
)
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.pauli_matrices import fill_pauli_matrix
from symfloq.algebra.register import Register
from symfloq.algebra.sites import IDENTITY, QUBIT, SiteAlgebra
from symfloq.algebra.spaces.words import Word, has_imaginary_phase, list_odd_sites
from symfloq.limits import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_CACHED_DIMENSION = 16
"""Up to this many states the matrices of words are cached, as building them dominates."""
_MIN_TRANSFORMED_WORDS = 16
"""From this many Pauli words on, a transform builds a dense matrix faster than a loop over them."""
_SORTED_ENTRIES = 2**14
"""The entries of a sparse matrix that are sorted together, which fit in the cache."""

DigitShift = tuple[tuple[int, int], ...]
"""Pairs (position, step): the digit at each position goes up by its step, cyclically."""

TableProduct = tuple[complex, list[tuple[int, np.ndarray]]]
"""A weight times, for each pair (position, table), the table's entry at that position's digit."""


@cache
def _compute_diagonals(
    algebra: SiteAlgebra, dimension: int, letter: int, has_parity: bool = False
) -> list[tuple[int, complex, np.ndarray | None]]:
    """The letter's non-zero cyclic diagonals ⟨d|letter|d + k⟩, as (k, factor, real table over d).

    A table starts with 1 if it can, so that of a Pauli matrix is (1, -1), or None for (1, 1).
    With `has_parity` the letter is multiplied from the right by the site's fermion parity.
    """
    matrix = algebra.get_matrix(letter, dimension) if letter else np.eye(dimension)
    if has_parity and (parities := algebra.get_parities()) is not None:
        matrix = matrix * parities
    digits, diagonals = np.arange(len(matrix)), []
    rows, columns = matrix.nonzero()
    for step in sorted(set(((columns - rows) % len(matrix)).tolist())):
        entries = matrix[digits, (digits + step) % len(matrix)]
        factor = complex(entries[entries.nonzero()[0][0]])
        table = (entries / factor).real
        diagonals.append((step, factor, table if (table != 1).any() else None))
    return diagonals


_get_pauli_diagonals = cache(partial(_compute_diagonals, QUBIT, 2))


def _insert_parity_strings(register: Register, word: Word) -> list[tuple[int, int, bool]]:
    """Return the Jordan-Wigner form of a word, as triples (position, letter, has parity)."""
    letters = dict(register.get_factors(word))
    odd_positions = list(map(register.get_position, list_odd_sites(word)))
    string = {k for k in register.fermion_positions if sum(p > k for p in odd_positions) % 2}
    return [(k, letters.get(k, IDENTITY), k in string) for k in sorted(string.union(letters))]


def group_by_shift(
    register: Register, weights: Mapping[Word, complex]
) -> dict[DigitShift, list[TableProduct]]:
    """Group the operator by digit shift: ⟨state|A|shift(state)⟩ is the sum of its products."""
    grouped: dict[DigitShift, list[TableProduct]] = {}
    algebras, dims = register.algebras, register.dims
    for word, weight in weights.items():
        factors: Sequence[Any] = register.get_factors(word)
        if register.is_pauli:
            diagonals = [_get_pauli_diagonals(letter) for _, letter in factors]
        else:
            if register.fermion_positions:
                factors = _insert_parity_strings(register, word)
                weight *= 1j if has_imaginary_phase(word) else 1
            diagonals = [_compute_diagonals(algebras[k], dims[k], *rest) for k, *rest in factors]
        for choice in cartesian(*diagonals) if weight else ():
            shift, tables, scale = [], [], weight
            for site_factor, (step, factor, table) in zip(factors, choice, strict=True):
                position = site_factor[0]
                scale *= factor
                if step:
                    shift.append((position, step))
                if table is not None:
                    tables.append((position, table))
            scale = scale if scale.imag else scale.real
            grouped.setdefault(tuple(shift), []).append((scale, tables))
    return grouped


def compute_elements(
    register: Register, grouped: Mapping[DigitShift, list[TableProduct]], states: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each digit shift the arrays (columns, entries) with entries = ⟨states|A|columns⟩.

    The entries are real where they can be.
    """
    dims = register.dims
    strides = [prod(dims[position + 1 :]) for position in range(len(dims))]
    is_binary = set(dims) == {2}
    digits: dict[int, np.ndarray] = {}

    def index_table(position: int, table: np.ndarray) -> np.ndarray:
        if position not in digits:
            digits[position] = states // strides[position] % dims[position]
        return table.take(digits[position])

    def evaluate_product(weight: complex, tables: list[tuple[int, np.ndarray]]) -> Any:
        if register.is_pauli and tables:
            parities = (
                np.bitwise_count(states & sum([strides[position] for position, _ in tables])) & 1
            )
            return (1 - 2 * parities.view(np.int8)) * weight
        return prod([index_table(position, table) for position, table in tables], start=weight)

    for shift, products in grouped.items():
        columns = (
            states ^ sum([strides[position] for position, _ in shift])
            if is_binary
            else states.copy()
        )
        for position, step in () if is_binary else shift:
            levels = np.arange(dims[position])
            columns += index_table(
                position, ((levels + step) % dims[position] - levels) * strides[position]
            )
        entries = np.zeros(len(states), np.result_type(float, *{type(w) for w, _ in products}))
        for product in products:
            entries += evaluate_product(*product)
        yield columns, entries


def build_dense(register: Register, terms: Sequence[Mapping[Word, complex]]) -> np.ndarray:
    """The dense matrix of each set of words with numerical weights."""
    size = register.dimension
    require_memory(16 * len(terms) * size**2, f"a dense matrix of {register.description}")
    if size > _MAX_CACHED_DIMENSION:
        return _fill_dense(register, terms)
    words = tuple({word: None for weights in terms for word in weights})
    table = np.array([[weights.get(word, 0) for word in words] for weights in terms], complex)
    return (table @ _build_word_matrices(register, words)).reshape(-1, size, size)


def build_dense_from_arrays(
    register: Register, words: Sequences, weights: np.ndarray
) -> np.ndarray:
    """The dense matrix of encoded Pauli words with numerical weights."""
    size = register.dimension
    require_memory(16 * size**2, f"a dense matrix of {register.description}")
    fill_pauli_matrix(matrix := np.zeros((size, size), complex), register, words, weights)
    return matrix


def _fill_dense(register: Register, terms: Sequence[Mapping[Word, complex]]) -> np.ndarray:
    size = register.dimension
    states, stack = np.arange(size), np.zeros((len(terms), size, size), complex)
    for matrix, weights in zip(stack, terms, strict=True):
        if len(register.dims) == 1 and not register.fermion_positions:
            for word, weight in weights.items():
                algebra = register.algebras[0]
                matrix += weight * (algebra.get_matrix(word[0][1], size) if word else np.eye(size))
            continue
        if register.is_pauli and len(weights) >= _MIN_TRANSFORMED_WORDS:
            numbers = np.fromiter(weights.values(), complex, len(weights))
            fill_pauli_matrix(matrix, register, encode_words(weights), numbers)
            continue
        for columns, entries in compute_elements(
            register, group_by_shift(register, weights), states
        ):
            matrix[states, columns] = entries
    return stack


@lru_cache(maxsize=64)
def _build_word_matrices(register: Register, words: tuple[Word, ...]) -> np.ndarray:
    """Small models are solved at many values, and each time only the weights differ."""
    return _fill_dense(register, [{word: 1} for word in words]).reshape(-1, register.dimension**2)


def build_sparse(register: Register, weights: Mapping[Word, complex]) -> csr_array:
    """The CSR matrix of words with numerical weights."""
    from scipy.sparse import csr_array

    size, grouped = register.dimension, group_by_shift(register, weights)
    count, site_count = len(grouped), len(register.dims)
    require_memory(
        size * (40 * count + 64 + site_count), f"a sparse matrix of {register.description}"
    )
    index_type = np.int32 if size * (count + 1) < 2**31 else np.int64
    indices, data = np.empty((size, count), index_type), np.empty((size, count), complex)
    for k, (columns, entries) in enumerate(compute_elements(register, grouped, np.arange(size))):
        indices[:, k], data[:, k] = columns, entries
    starts = np.arange(size + 1, dtype=index_type) * count
    _sort_rows(indices, data)
    matrix = csr_array((data.ravel(), indices.ravel(), starts), shape=(size, size))
    matrix.eliminate_zeros()
    return matrix


def _sort_rows(indices: np.ndarray, data: np.ndarray) -> None:
    """Sort each row of both by `indices`. NumPy's SIMD sort is faster than `sort_indices`."""
    count = indices.shape[1]
    bit_count, row_count = count.bit_length(), _SORTED_ENTRIES // (count + 1) + 1
    key_type = np.int32 if len(indices) << bit_count < 2**31 else np.int64
    for first in range(0, len(indices), row_count):
        rows = slice(first, first + row_count)
        keys = indices[rows].astype(key_type) << bit_count | np.arange(count, dtype=key_type)
        keys.sort(axis=1)
        indices[rows] = keys >> bit_count
        positions = (keys & (2**bit_count - 1)) + count * np.arange(len(keys))[:, None]
        data[rows] = data[rows].take(positions)


def compile_matrix_function(
    register: Register, words: Mapping[Word, Scalar], names: Sequence[str]
) -> Callable[..., np.ndarray]:
    """A function from the values of `names` to the dense matrix of Σ scalar·word."""
    from scipy.sparse import csc_array

    size = register.dimension
    require_memory(16 * size**2, f"a dense matrix of {register.description}")
    parts = group_proportional(words)
    amplitudes = VectorizedCoefficients([scalar for scalar, _ in parts], names)
    states, flat_indices, entries, counts = np.arange(size), [np.empty(0, int)], [np.empty(0)], [0]
    for _, weights in parts:
        grouped = group_by_shift(register, weights)
        counts.append(counts[-1] + size * len(grouped))
        for targets, values in compute_elements(register, grouped, states):
            flat_indices.append(states * size + targets)
            entries.append(values)
    shape = size**2, len(parts)
    columns = csc_array(
        (np.concatenate(entries), np.concatenate(flat_indices), counts), shape, complex
    )
    columns.eliminate_zeros()
    return partial(
        _evaluate_matrix, columns if prod(shape) > 2**14 else columns.toarray(), amplitudes, size
    )


def _evaluate_matrix(
    columns: Any, amplitudes: Callable[..., Any], size: int, *values: Any
) -> np.ndarray:
    weights = amplitudes(*values)
    if weights.ndim == 1:
        return (columns @ weights).reshape(size, size)
    count = prod(weights.shape[:-1])
    require_memory(32 * count * size**2, f"{count} dense matrices of {size} states")
    flat = columns @ weights.reshape(count, -1).T
    return flat.T.reshape(*weights.shape[:-1], size, size)
