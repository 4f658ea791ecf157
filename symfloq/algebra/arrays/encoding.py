"""Conversion of dictionaries of terms, and of exact values to floats, for `TermArray`."""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from math import frexp, lcm
from operator import attrgetter
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mpoly

from symfloq.algebra.arrays.lazy_terms import LazyTerms
from symfloq.algebra.arrays.storage import (
    EMPTY_SEQUENCE,
    EXPONENT_BIAS,
    LETTER_BITS,
    LETTERS,
    ODD_INDEX_BIT,
    VARIABLES,
    IndexRegistry,
    Sequences,
    TermArray,
    UnsupportedTermsError,
)
from symfloq.algebra.coefficients.monomials import IndeterminateKind, Monomial
from symfloq.algebra.coefficients.scalars import CONSTANT, Scalar, TermKey
from symfloq.algebra.sites import ODD_BIT
from symfloq.algebra.spaces.words import Terms, Word

MAX_BITS = 3000
"""With longer integers, as over the common denominator of many primes, rationals are faster."""
MAX_FACTOR = 2**59
"""Three translations by the site of such a factor do not overflow."""
MAX_EXPONENT = 2**29
_MAX_FLOAT_BITS = 900
_TWO = fmpq(2)
_VARIABLE_KINDS = IndeterminateKind.PARAMETER, IndeterminateKind.OPAQUE


def compute_offsets(lengths: Iterable[int], count: int) -> np.ndarray:
    """Return the cumulative sums of `count` lengths, from 0."""
    return np.fromiter(chain([0], lengths), np.int64, count + 1).cumsum()


def get_letter_index(letter: int) -> int:
    """Return the index of `letter` in a factor, which includes its fermion parity."""
    if (index := LETTERS[letter]) >= ODD_INDEX_BIT:
        raise UnsupportedTermsError
    return index | ODD_INDEX_BIT if letter & ODD_BIT else index


class FactorCodes(dict[tuple[int, int], int]):
    """The code of each pair (site, letter) that has been looked up."""

    def __missing__(self, factor: tuple[int, int]) -> int:
        self[factor] = code = factor[0] << LETTER_BITS | get_letter_index(factor[1])
        if abs(code) >= MAX_FACTOR:
            raise UnsupportedTermsError
        return code


def encode_words(words: Collection[Word], codes: FactorCodes | None = None) -> Sequences:
    """Return words on sites as sequences of factors."""
    offsets = compute_offsets(map(len, words), len(words))
    factors = map(
        (FactorCodes() if codes is None else codes).__getitem__, chain.from_iterable(words)
    )
    return Sequences(np.fromiter(factors, np.int64, offsets[-1]), offsets)


def split_key(key: TermKey) -> tuple[TermKey, Monomial]:
    """Return the basis element and the monomial of a key."""
    if not key[1]:
        return key, ()
    powers = tuple([power for power in key[1] if power[0].kind in _VARIABLE_KINDS])
    rest = () if len(powers) == len(key[1]) else tuple(p for p in key[1] if p not in powers)
    return (key[0], rest), powers


def encode_monomials(monomials: Sequence[tuple[Monomial, Sequence[Any]]]) -> Sequences:
    """Return pairs (powers of indeterminates, degrees in a ring) as sequences of powers."""
    rows: list[list[tuple[int, Any]]] = []
    for powers, degrees in monomials:
        row: list[Any] = [(index, int(degree)) for index, degree in enumerate(degrees) if degree]
        rows.append(row + sorted([(VARIABLES[base], exponent) for base, exponent in powers]))
    pairs = list(chain.from_iterable(rows))
    if any(k.denominator != 1 or abs(k) >= MAX_EXPONENT for _, k in pairs):
        raise UnsupportedTermsError
    entries = np.array([(index << 32) + int(k) + EXPONENT_BIAS for index, k in pairs], np.int64)
    return Sequences(entries, compute_offsets(map(len, rows), len(rows)))


def to_common_denominator(weights: Sequence[Any]) -> tuple[list[int], int]:
    """Return the numerators of rationals over their least common denominator, and that."""
    numerators = list(map(int, map(attrgetter("numerator"), weights)))
    return extend_fractions(numerators, list(map(int, map(attrgetter("denominator"), weights))))


def extend_fractions(numerators: Any, denominators: Sequence[int]) -> tuple[list[int], int]:
    """Return the numerators over the least common multiple of `denominators`, and that."""
    distinct, common = set(denominators), 1
    for denominator in distinct:
        if (common := lcm(common, denominator)).bit_length() > MAX_BITS:
            raise UnsupportedTermsError
    if len(distinct) > 1:
        multipliers = {denominator: common // denominator for denominator in distinct}
        numerators = [p * multipliers[q] for p, q in zip(numerators, denominators, strict=True)]
    return numerators, common


def encode_integers(integers: Sequence[int]) -> tuple[np.ndarray, int]:
    """Return the limbs of integers, and the bit count of the largest."""
    bit_count = max(map(int.bit_length, integers), default=0)
    if bit_count < 64:
        return np.array(integers, np.int64).reshape(-1, 1), bit_count
    if bit_count > MAX_BITS:
        raise UnsupportedTermsError
    size = 8 * (bit_count // 64 + 1)
    data = b"".join([integer.to_bytes(size, "little", signed=True) for integer in integers])
    return np.frombuffer(data, "<i8").astype(np.int64).reshape(len(integers), -1), bit_count


class ReusedTerms(dict[Word, Scalar]):
    """A dictionary of terms that is never mutated, so that it is converted to arrays only once."""

    @cached_property
    def array(self) -> TermArray:
        """The same terms as arrays."""
        return _encode_dictionary(self)

    @cached_property
    def float_array(self) -> TermArray:
        """The same terms as arrays of floats."""
        return round_to_floats(self.array)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def encode_terms(terms: Terms | TermArray, is_float: bool = False) -> TermArray:
    """Return `terms` as arrays, or raise `UnsupportedTermsError`. `is_float` rounds them."""
    if isinstance(terms, ReusedTerms):
        return terms.float_array if is_float else terms.array
    array = terms.to_array() if isinstance(terms, LazyTerms) else _encode_dictionary(terms)
    return round_to_floats(array) if is_float else array


def encode_numbers(
    words: Sequences, numbers: np.ndarray, scale: Any, bit_count: int | None
) -> TermArray:
    """Return the terms whose coefficient k is `scale` times the value in row k of `numbers`."""
    zeros, offsets = np.zeros(len(numbers), np.int32), np.arange(len(numbers) + 1)
    basis = (CONSTANT,)
    return TermArray(words, offsets, zeros, zeros, numbers, basis, EMPTY_SEQUENCE, scale, bit_count)


def _encode_dictionary(terms: Terms) -> TermArray:
    coefficients = terms.values()
    weights = list(chain.from_iterable(map(dict.values, coefficients)))
    keys: Iterable[Any] = chain.from_iterable(coefficients)
    row_offsets, ring = compute_offsets(map(len, coefficients), len(terms)), None
    if (weight_types := set(map(type, weights))) == {fmpq_mpoly}:
        ring = weights[0].context()
        row_offsets = compute_offsets(map(len, weights), len(weights))[row_offsets]
        keys = [(key, m) for key, p in zip(keys, weights, strict=True) for m in p.monoms()]
        weights = list(chain.from_iterable(map(fmpq_mpoly.coeffs, weights)))
    elif not weight_types <= {fmpq, int}:
        raise UnsupportedTermsError
    distinct, basis, monomials = IndexRegistry(), IndexRegistry(), IndexRegistry()
    key_indices = np.fromiter(map(distinct.__getitem__, keys), np.intp, len(weights))
    basis_indices, monomial_indices = [], []
    for key in distinct:
        element, powers = split_key(key[0] if ring else key)
        basis_indices.append(basis[element])
        monomial_indices.append(monomials[powers, key[1] if ring else ()])
    numerators, denominator = to_common_denominator(weights)
    numbers, bit_count = encode_integers(numerators)
    return TermArray(
        encode_words(terms),
        row_offsets,
        np.array(basis_indices, np.int32)[key_indices],
        np.array(monomial_indices, np.int32)[key_indices],
        numbers,
        tuple(basis),
        encode_monomials(monomials.entries),
        fmpq(1, denominator),
        bit_count,
        ring,
    )


def normalize_floats(floats: np.ndarray, scale: Any) -> tuple[np.ndarray, Any]:
    """Return `scale`·`floats` as the bits of floats of at most 1, and a power of two.

    The scale is a rational, so the magnitude of an operator neither overflows nor underflows.
    """
    scale_exponent = scale.p.bit_length() - scale.q.bit_length()
    floats = floats * float(scale / _TWO**scale_exponent)
    exponent = max(frexp(np.abs(floats).max(initial=0))[1], sys.float_info.min_exp)
    floats *= 2.0**-exponent
    return floats.view(np.int64).reshape(-1, 1), _TWO ** (scale_exponent + exponent)


def round_to_floats(terms: TermArray) -> TermArray:
    """Return `terms` with float values."""
    if terms.bit_count is None:
        return terms
    if terms.bit_count < 64:
        floats, divisor = terms.numbers[:, 0].astype(float), 1
    else:
        divisor = 2 ** max(terms.bit_count - _MAX_FLOAT_BITS, 0)
        floats = np.array([integer / divisor for integer in terms.decode_numbers()])
    numbers, scale = normalize_floats(floats, terms.scale * divisor)
    return replace(terms, numbers=numbers, scale=scale, bit_count=None)
