"""Sums, products, brackets and linear maps of `TermArray`s. Importing this loads numba.

Every operation lists its contributions to each word, and then sums their coefficients. The number
of limbs comes from a bound on those sums, so integers never overflow. A function raises
`UnsupportedTermsError` where the arrays cannot be exact.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from itertools import compress
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from symfloq.algebra.arrays import encoding
from symfloq.algebra.arrays.buffers import (
    MAX_INITIAL_CAPACITY,
    SequenceTable,
    enlarge_array,
    round_to_power_of_two,
)
from symfloq.algebra.arrays.storage import (
    EMPTY_SEQUENCE,
    EXPONENT_BIAS,
    IndexRegistry,
    Sequences,
    TermArray,
    UnsupportedTermsError,
)
from symfloq.algebra.arrays.word_pairs import (
    MAX_WEIGHT,
    Contributions,
    combine_words,
    identify_words,
)
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import Monomial
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.kernels import coefficient_products, word_products
from symfloq.limits import require_memory

Multiplication = Callable[[Scalar, Scalar], Scalar]

_SMOOTH_NUMBER = 2**7 * 3**3 * 5**2 * 7 * 11 * 13 * 17
"""Below 2^31. Its primes are cancelled between the integers and their denominator."""
_MAX_CACHED_MONOMIAL_PAIRS = 2**20 - 1
_MAX_BASIS_PAIRS = 2**20
_UNIT = fmpq(1)


class _BasisTable(NamedTuple):
    """The products of basis elements, with integer weights over `denominator`."""

    arguments: tuple[Any, ...]
    basis: tuple[TermKey, ...]
    denominator: int
    max_weight: int


def _tabulate_scalars(images: list[Scalar], left_size: int, right_size: int) -> _BasisTable:
    basis = IndexRegistry()
    elements = [basis[key] for image in images for key in image]
    weights, denominator = encoding.to_common_denominator(
        [weight for image in images for weight in image.values()]
    )
    max_weight = max(map(abs, weights), default=0)
    if max_weight >= MAX_WEIGHT or any(encoding.split_key(key)[1] for key in basis):
        raise UnsupportedTermsError
    rows = np.empty((len(weights), 2), np.int64)
    rows[:, 0], rows[:, 1] = elements, weights
    offsets = encoding.compute_offsets(map(len, images), len(images))
    arguments = offsets, rows, (left_size, right_size, len(basis))
    return _BasisTable(arguments, tuple(basis), denominator, max_weight)


@lru_cache(maxsize=2**14)
def _multiply_elements(multiply: Multiplication, left: TermKey, right: TermKey) -> Scalar:
    return multiply({left: _UNIT}, {right: _UNIT})


@lru_cache(maxsize=2**8)
def _build_basis_table(
    multiply: Multiplication,
    left: tuple[TermKey, ...],
    right: tuple[TermKey, ...],
    has_imaginary_weights: bool = False,
) -> _BasisTable:
    if len(left) * len(right) > _MAX_BASIS_PAIRS:
        raise UnsupportedTermsError
    images = [_multiply_elements(multiply, a, b) for a in left for b in right]
    if has_imaginary_weights:
        images += [scalars.multiply(image, scalars.IMAGINARY_UNIT) for image in images]
    return _tabulate_scalars(images, len(left), len(right))


def _get_row_arrays(terms: TermArray) -> tuple[Any, ...]:
    powers = terms.monomials.entries
    if len(powers) and abs((powers & (2**32 - 1)) - EXPONENT_BIAS).max() >= encoding.MAX_EXPONENT:
        raise UnsupportedTermsError
    rows = terms.row_offsets, terms.basis_indices, terms.monomial_indices, terms.numbers
    return *rows, terms.monomials[:]


def _count_limbs(
    left: TermArray, right: TermArray, table: _BasisTable, max_word_norm: float
) -> int:
    """Return a number of limbs that holds every sum of products, or 2 for floats."""
    if (weight_bound := (int(max_word_norm) + 1) * table.max_weight) >= MAX_WEIGHT:
        raise UnsupportedTermsError
    if left.bit_count is None or right.bit_count is None:
        return 2
    # Each pair of rows adds to a result row at most once per contribution. One bit is the sign,
    # and one covers the rounding of `max_word_norm`.
    term_bound = weight_bound * left.max_row_count * right.max_row_count
    bit_count = left.bit_count + right.bit_count + term_bound.bit_length() + 2
    if bit_count > encoding.MAX_BITS:
        raise UnsupportedTermsError
    return -(-bit_count // 64)


def _sum_contributions(
    contributions: Contributions, left: TermArray, right: TermArray, table: _BasisTable
) -> TermArray:
    """Return Σ weight · left coefficient · right coefficient · word over `contributions`."""
    if left.is_float or right.is_float:
        left, right = encoding.round_to_floats(left), encoding.round_to_floats(right)
    words, indices, weights, denominator = contributions
    word_count = len(words.offsets) - 1
    heads, norms = np.full(word_count, -1, np.int32), np.zeros(word_count)
    word_products.link_contributions(indices, weights, heads, norms)
    limb_count = _count_limbs(left, right, table, norms.max(initial=0))
    monomial_counts = [len(part.monomials.offsets) for part in (left, right)]
    max_length = sum(int(part.monomials.lengths.max(initial=0)) for part in (left, right))
    monomials = SequenceTable(2 * sum(monomial_counts), max_length, max_length)
    pair_count = min(monomial_counts[0] * monomial_counts[1], _MAX_CACHED_MONOMIAL_PAIRS)
    capacity = min(word_count * (left.max_row_count + right.max_row_count), MAX_INITIAL_CAPACITY)
    shapes = (capacity + 1, np.int32), (capacity + 1, np.int32), ((capacity + 1, limb_count), "i8")
    offsets = np.zeros(word_count + 1, np.int64)
    rows: list[np.ndarray] = [np.empty(*shape) for shape in shapes]
    operands = (heads, indices, weights), _get_row_arrays(left), _get_row_arrays(right)
    start, is_full = 0, True
    while start < word_count:
        if is_full:
            key_count = monomials.capacity * len(table.basis)
            require_memory(4 * key_count, "the coefficients of this operation")
            cache = np.zeros((round_to_power_of_two(pair_count), 2), np.int64)
            scratch = cache, np.zeros(key_count, np.int32), np.empty(limb_count, np.int64)
        start, is_full = coefficient_products.sum_coefficients(
            start,
            *operands,
            table.arguments,
            left.is_float,
            scratch,
            monomials.arrays,
            (offsets, *rows),
        )
        if is_full and not monomials.enlarge_if_full():
            rows = [enlarge_array(array, offsets[start]) for array in rows]
    basis_indices, monomial_indices, numbers = (array[: offsets[-1]] for array in rows)
    scale = left.scale * right.scale / (denominator * table.denominator)
    if left.is_float:
        (numbers, scale), bit_count = (
            encoding.normalize_floats(numbers.view(float)[:, 0], scale),
            None,
        )
    else:
        numbers, scale, bit_count = _normalize_integers(numbers, scale)
    is_used = np.bincount(basis_indices, minlength=len(table.basis)) > 0
    return TermArray(
        *_drop_empty_words(words, offsets),
        (is_used.cumsum(dtype=np.int32) - np.int32(1))[basis_indices],
        monomial_indices.copy(),
        numbers,
        tuple(compress(table.basis, is_used.tolist())),
        Sequences(*(array.copy() for array in monomials.sequences)),
        scale,
        bit_count,
        left.ring or right.ring,
    )


def _normalize_integers(numbers: np.ndarray, scale: Any) -> tuple[np.ndarray, Any, int]:
    """Cancel small primes against the denominator of `scale`, and drop unused limbs."""
    divisor = _SMOOTH_NUMBER
    while (divisor := gcd(divisor, int(scale.q))) > 1:
        scale *= (divisor := coefficient_products.remove_common_divisor(numbers, divisor))
    bit_count = coefficient_products.count_bits(numbers)
    return numbers[:, : bit_count // 64 + 1].copy(), scale, bit_count


def _drop_empty_words(words: Sequences, row_offsets: np.ndarray) -> tuple[Sequences, np.ndarray]:
    """Return the words that have rows, and their row offsets. This overwrites `row_offsets`."""
    entries, offsets = np.empty_like(words.entries), np.empty_like(words.offsets)
    count = word_products.copy_words_with_rows(words[:], row_offsets, entries, offsets)
    entries.resize(offsets[count], refcheck=False)
    return Sequences(entries, offsets[: count + 1].copy()), row_offsets[: count + 1].copy()


def multiply_arrays(left: TermArray, right: TermArray) -> TermArray:
    """Return the product of two finite operators."""
    table = _build_basis_table(scalars.multiply, left.basis, right.basis, True)
    return _sum_contributions(combine_words(left, right, ()), left, right, table)


def _compute_masks(left: TermArray, right: TermArray, table: _BasisTable) -> Iterator[np.ndarray]:
    """Yield, as bits, the right elements that each left word multiplies, and each right word's."""
    offsets, bits = table.arguments[0], 1 << np.arange(len(right.basis)) % 63
    has_product = (offsets[1:] > offsets[:-1]).reshape(len(left.basis), -1)
    for part, masks in ((left, np.bitwise_or.reduce(has_product * bits, axis=1)), (right, bits)):
        yield np.bitwise_or.reduceat(masks[part.basis_indices], part.row_offsets[:-1])


def compute_bracket(
    left: TermArray, right: TermArray, cell: tuple[int, ...], multiply: Multiplication
) -> TermArray:
    """Return i[left, right]. `multiply` is commutative, and linear over the monomials."""
    factor = 2
    if len(left) > len(right):  # The kernel indexes the left operand.
        left, right, factor = right, left, -2
    table = _build_basis_table(multiply, left.basis, right.basis)
    contributions = combine_words(left, right, cell, _compute_masks(left, right, table))
    total = _sum_contributions(contributions, left, right, table)
    return replace(total, scale=factor * total.scale)


def _concatenate_offsets(parts: Sequence[np.ndarray]) -> np.ndarray:
    start, shifted = 0, [parts[0][:1]]
    for offsets in parts:
        shifted.append(offsets[1:] + start)
        start += offsets[-1]
    return np.concatenate(shifted)


def _concatenate_sequences(parts: Sequence[Sequences]) -> Sequences:
    entries, offsets = zip(*parts, strict=True)
    return Sequences(np.concatenate(entries), _concatenate_offsets(offsets))


def _stack_arrays(parts: Sequence[TermArray]) -> TermArray:
    """Return the words and rows of `parts` in one array, with repeats and without their scales."""
    limb_count = max(part.numbers.shape[1] for part in parts)
    numbers = np.empty((sum(len(part.numbers) for part in parts), limb_count), np.int64)
    basis, basis_indices, monomial_indices, start, monomial_count = IndexRegistry(), [], [], 0, 0
    for part in parts:
        end, width = start + len(part.numbers), part.numbers.shape[1]
        numbers[start:end, :width] = part.numbers
        if width < limb_count:
            numbers[start:end, width:] = part.numbers[:, -1:] >> 63
        basis_indices.append(np.array([basis[k] for k in part.basis], np.int32)[part.basis_indices])
        monomial_indices.append(part.monomial_indices + monomial_count)
        start, monomial_count = end, monomial_count + len(part.monomials.offsets) - 1
    return TermArray(
        _concatenate_sequences([part.words for part in parts]),
        _concatenate_offsets([part.row_offsets for part in parts]),
        np.concatenate(basis_indices),
        np.concatenate(monomial_indices),
        numbers,
        tuple(basis),
        _concatenate_sequences([part.monomials for part in parts]),
        _UNIT,
        None if parts[0].is_float else max(part.bit_count or 0 for part in parts),
        next((part.ring for part in parts if part.ring), None),
    )


def _encode_constants(constants: Sequence[Any], is_float: bool = False) -> TermArray:
    """Return an array whose coefficient k is the rational `constants[k]`. It has no words."""
    if is_float:
        scale, bit_count = max(map(abs, constants)), None
        numbers = np.array([[float(constant / scale)] for constant in constants]).view(np.int64)
    else:
        scale = reduce(fmpq.gcd, constants)
        numbers, bit_count = encoding.encode_integers([int((c / scale).p) for c in constants])
    return encoding.encode_numbers(EMPTY_SEQUENCE, numbers, scale, bit_count)


def add_arrays(parts: Sequence[TermArray], cell: tuple[int, ...] = ()) -> TermArray:
    """Return the sum of `parts`, with each word translated into the first `cell` if given."""
    if is_float := any(part.is_float for part in parts):
        parts = list(map(encoding.round_to_floats, parts))
    stacked, scales = _stack_arrays(parts), _encode_constants([p.scale for p in parts], is_float)
    contributions = identify_words(stacked.words, cell)
    contributions.indices[:, 1] = np.arange(len(parts)).repeat(list(map(len, parts)))
    table = _build_basis_table(scalars.multiply, scales.basis, stacked.basis)
    return _sum_contributions(contributions, scales, stacked, table)


def _multiply_each_word(factor: TermArray, terms: TermArray, table: _BasisTable) -> TermArray:
    indices = np.zeros((len(terms), 3), np.int32)
    indices[:, 0] = indices[:, 2] = np.arange(len(terms))
    contributions = Contributions(terms.words, indices, np.full(len(terms), 2, np.int64))
    return _sum_contributions(contributions, factor, terms, table)


def multiply_by_scalar(terms: TermArray, scalar: Scalar) -> TermArray:
    """Return `terms` times a non-zero scalar."""
    factor = encoding.encode_terms({(): scalar})
    table = _build_basis_table(scalars.multiply, factor.basis, terms.basis)
    return _multiply_each_word(factor, terms, table)


def map_basis(terms: TermArray, function: Callable[[Scalar], Scalar]) -> TermArray:
    """Apply a `function` that is linear over static scalars to each coefficient."""
    images = [function({element: _UNIT}) for element in terms.basis]
    if not all(type(weight) is fmpq for image in images for weight in image.values()):
        raise UnsupportedTermsError
    table = _tabulate_scalars(images, 1, len(images))
    return _multiply_each_word(_encode_constants([_UNIT], terms.is_float), terms, table)


def unpack_monomials(
    terms: TermArray, build_monomial: Callable[[Monomial, tuple[int, ...]], Monomial]
) -> TermArray:
    """Return `terms` with rational weights, given the monomial of powers and ring degrees."""
    monomials = [(build_monomial(*pair), ()) for pair in terms.decode_monomials()]
    unpacked = replace(terms, monomials=encoding.encode_monomials(monomials), ring=None)
    return unpacked if len(set(monomials)) == len(monomials) else map_basis(unpacked, dict)
