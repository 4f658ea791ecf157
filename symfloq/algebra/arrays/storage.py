"""`TermArray`, the array form of terms, and its conversion to a dictionary."""

import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from symfloq.algebra.arrays.lazy_terms import LazyTerms
from symfloq.algebra.coefficients.monomials import Monomial
from symfloq.algebra.coefficients.scalars import IMAGINARY_UNIT, ONE, Scalar, TermKey
from symfloq.algebra.spaces.words import Terms, Word
from symfloq.limits import require_memory

LETTER_BITS = 14
LETTER_MASK = 2**LETTER_BITS - 1
ODD_INDEX_BIT = 2 ** (LETTER_BITS - 1)
EXPONENT_BIAS = 2**31
RING_VARIABLE_COUNT = 2**10
"""The variables below this index are those of a `PolynomialPacking`."""
_BYTES_PER_DECODED_ROW = 400
_UNITS = dict(zip((*ONE, *IMAGINARY_UNIT), (1, 1j), strict=True))


class UnsupportedTermsError(Exception):
    """The arrays cannot hold these terms exactly, so the caller uses dictionaries."""


class IndexRegistry(dict[Any, int]):
    """Assigns consecutive indices to keys on first use. `entries` is the inverse."""

    def __init__(self, *entries: Hashable) -> None:
        super().__init__({entry: index for index, entry in enumerate(entries)})
        self.entries: list[Any] = list(entries)
        self._lock = Lock()

    def __missing__(self, key: Hashable) -> int:
        with self._lock:
            if key not in self:
                self.entries.append(key)
                self[key] = len(self.entries) - 1
        return self[key]


LETTERS = IndexRegistry(0, 1, 2, 3)
"""The identity and the Pauli letters are their own indices."""
VARIABLES = IndexRegistry(*range(RING_VARIABLE_COUNT))


class Sequences(NamedTuple):
    """Sequence k is entries[offsets[k]:offsets[k + 1]]."""

    entries: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        """The length of each sequence."""
        return self.offsets[1:] - self.offsets[:-1]


EMPTY_SEQUENCE = Sequences(np.empty(0, np.int64), np.zeros(2, np.int64))
"""One sequence of length 0: the identity word, or the monomial 1."""


def get_letter(index: int) -> int:
    """Return the letter of a letter index, or of a factor."""
    return LETTERS.entries[index & (ODD_INDEX_BIT - 1)]


@dataclass(frozen=True, eq=False, repr=False)
class TermArray(LazyTerms):
    """Terms as arrays. Reading it as a mapping builds the dictionary, once.

    The coefficient of word k is `scale` times the sum, over the rows from `row_offsets[k]` to
    `row_offsets[k + 1]`, of value · basis element · monomial. The words are distinct, each has a
    row, and no value is zero. The kernels describe the encodings.
    """

    words: Sequences
    row_offsets: np.ndarray
    basis_indices: np.ndarray
    monomial_indices: np.ndarray
    numbers: np.ndarray
    """The value of each row: the limbs of an integer, or the bits of a float of at most 1."""
    basis: tuple[TermKey, ...]
    """The products of a time basis function, i, radicals and phases that the rows use."""
    monomials: Sequences
    """The products of integer powers of all other indeterminates."""
    scale: Any
    bit_count: int | None
    """No integer exceeds 2**bit_count in magnitude. None for floats."""
    ring: Any = None
    """The FLINT ring of the weights of the dictionary, or None if they are rationals."""

    @property
    def is_float(self) -> bool:
        """Whether the values are floats."""
        return self.bit_count is None

    @property
    def byte_count(self) -> int:
        """The memory of the arrays."""
        rows = self.row_offsets, self.basis_indices, self.monomial_indices, self.numbers
        return sum(array.nbytes for array in (*self.words, *self.monomials, *rows))

    @cached_property
    def max_row_count(self) -> int:
        """The largest number of rows of one word."""
        return int((self.row_offsets[1:] - self.row_offsets[:-1]).max(initial=0))

    @cached_property
    def max_word_length(self) -> int:
        """The largest number of factors of one word."""
        return int(self.words.lengths.max(initial=0))

    @cached_property
    def letter_indices(self) -> list[int]:
        """The distinct letter indices."""
        return np.bincount(self.words.entries & LETTER_MASK).nonzero()[0].tolist()

    @cached_property
    def distinct_factors(self) -> np.ndarray:
        """The sorted codes of the distinct pairs (site, letter)."""
        codes = np.sort(self.words.entries)  # This is faster than the hashing of `np.unique`.
        return np.concatenate([codes[:1], codes[1:][codes[1:] != codes[:-1]]])

    @cached_property
    def _factors(self) -> Word:
        return tuple(map(_decode_factor, self.distinct_factors.tolist()))

    def summarize_words(self) -> list[Word]:
        return [self._factors]

    def to_array(self) -> TermArray:
        return self

    def to_numbers(self) -> tuple[Sequences, np.ndarray] | None:
        is_numeric = not len(self.monomials.entries) and _UNITS.keys() >= set(self.basis)
        numerator, denominator = int(self.scale.p), int(self.scale.q)
        bit_count = (self.bit_count or 0) + max(numerator.bit_length(), denominator.bit_length())
        if not is_numeric or bit_count >= sys.float_info.max_exp:
            return None
        if not self.is_float and bit_count <= sys.float_info.mant_dig:
            # Both operands of the division are exact floats, so it rounds as that of integers.
            floats = self.numbers[:, 0] * numerator / denominator
        else:
            floats = np.array([n * numerator / denominator for n in self.decode_numbers()])
        units = np.array([_UNITS[element] for element in self.basis])
        return self.words, np.add.reduceat(
            floats * units[self.basis_indices], self.row_offsets[:-1]
        )

    def decode_monomials(self) -> list[tuple[Monomial, tuple[int, ...]]]:
        """Return each monomial as its indeterminates' powers and the degrees in `ring`."""
        variables = (self.monomials.entries >> 32).tolist()
        exponents = ((self.monomials.entries & (2**32 - 1)) - EXPONENT_BIAS).tolist()
        variable_count, decoded = self.ring.nvars() if self.ring else 0, []
        for start, end in pairwise(self.monomials.offsets.tolist()):
            powers, degrees = [], [0] * variable_count
            for variable, exponent in zip(variables[start:end], exponents[start:end], strict=True):
                if variable < RING_VARIABLE_COUNT:
                    degrees[variable] = exponent
                else:
                    powers.append((VARIABLES.entries[variable], exponent))
            decoded.append((tuple(sorted(powers)), tuple(degrees)))
        return decoded

    @cached_property
    def _row_keys(self) -> tuple[list[tuple[TermKey, tuple[int, ...]]], np.ndarray]:
        """The distinct pairs (key, degrees in `ring`), and the index of each row's pair."""
        codes = self.monomial_indices.astype(np.int64) * len(self.basis) + self.basis_indices
        distinct, inverse = np.unique(codes, return_inverse=True)
        monomials, keys = self.decode_monomials(), []
        for code in distinct.tolist():
            powers, degrees = monomials[code // len(self.basis)]
            function, rest = self.basis[code % len(self.basis)]
            keys.append(((function, tuple(sorted(rest + powers)) if rest else powers), degrees))
        return keys, inverse

    def list_keys(self) -> list[TermKey]:
        return [key for key, _ in self._row_keys[0]]

    @property
    def monomial_count(self) -> int:
        return len(self.numbers)

    def decode_numbers(self) -> list[Any]:
        """Return the value of each row as a Python integer or float."""
        if self.numbers.shape[1] == 1:
            return self.numbers[:, 0].view(float if self.is_float else np.int64).tolist()
        rows = self.numbers.astype("<i8", copy=False).view(f"V{8 * self.numbers.shape[1]}")
        return [int.from_bytes(row, "little", signed=True) for row in rows.ravel().tolist()]

    def decode_words(self) -> list[Word]:
        """Return the words as tuples, which share their factors."""
        pairs = np.fromiter(self._factors, object, len(self._factors))
        factors = tuple(pairs[self.distinct_factors.searchsorted(self.words.entries)].tolist())
        return [factors[start:end] for start, end in pairwise(self.words.offsets.tolist())]

    @cached_property
    def dictionary(self) -> Terms:
        """The same terms as a dictionary. Floats become the rationals that they equal."""
        require_memory(_BYTES_PER_DECODED_ROW * len(self.numbers), "listing these terms")
        numbers = self.decode_numbers()
        if self.is_float:
            numbers = [fmpq(*number.as_integer_ratio()) for number in numbers]
        weights = map(self.scale.__mul__, numbers)
        distinct, inverse = self._row_keys
        keys = distinct if self.ring else self.list_keys()
        rows: Iterator[Any] = zip(map(keys.__getitem__, inverse.tolist()), weights, strict=True)
        if self.ring is None and len(numbers) == len(self):
            coefficients = [{key: weight} for key, weight in rows]
        else:
            build: Any = self._build_packed_scalar if self.ring else dict
            coefficients = [build(islice(rows, n)) for n in np.diff(self.row_offsets).tolist()]
        return dict(zip(self.decode_words(), coefficients, strict=True))

    def _build_packed_scalar(self, rows: Iterator[Any]) -> Scalar:
        polynomials: dict[TermKey, dict[tuple[int, ...], Any]] = {}
        for (key, degrees), weight in rows:
            polynomials.setdefault(key, {})[degrees] = weight
        return {key: self.ring.from_dict(weights) for key, weights in polynomials.items()}

    def __len__(self) -> int:
        return len(self.row_offsets) - 1

    def __contains__(self, word: object) -> bool:
        return not self.words.lengths.all() if word == () else word in self.dictionary


def _decode_factor(factor: int) -> tuple[int, int]:
    return factor >> LETTER_BITS, get_letter(factor)
