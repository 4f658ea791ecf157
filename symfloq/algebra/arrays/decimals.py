"""Long sums with float coefficients, which become exact rationals only when those are needed."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np
from flint import fmpq

from symfloq.algebra.arrays import encoding
from symfloq.algebra.arrays.lazy_terms import LazyTerms
from symfloq.algebra.arrays.storage import Sequences, TermArray, UnsupportedTermsError
from symfloq.algebra.coefficients.from_sympy import from_float, to_decimal_ratio
from symfloq.algebra.coefficients.scalars import CONSTANT, TermKey
from symfloq.algebra.spaces.words import Terms, Word


class DecimalTerms(LazyTerms):
    """Words on sites with finite, non-zero Python floats. Each stands for its shortest decimal."""

    def __init__(self, floats: dict[Word, float]) -> None:
        self.floats = floats

    @cached_property
    def dictionary(self) -> Terms:
        return dict(zip(self.floats, map(from_float, self.floats.values()), strict=True))

    @property
    def monomial_count(self) -> int:
        return len(self.floats)

    def list_keys(self) -> list[TermKey]:
        return [CONSTANT]

    @cached_property
    def _encoded_words(self) -> tuple[Sequences, Word] | None:
        codes = encoding.FactorCodes()
        try:
            return encoding.encode_words(self.floats, codes), tuple(codes)
        except UnsupportedTermsError:
            return None

    def summarize_words(self) -> Iterable[Word]:
        return self.floats if self._encoded_words is None else self._encoded_words[1:]

    @cached_property
    def _array(self) -> TermArray:
        if self._encoded_words is None:
            raise UnsupportedTermsError
        ratios = list(chain.from_iterable(map(to_decimal_ratio, self.floats.values())))
        numerators, denominator = encoding.extend_fractions(ratios[::2], ratios[1::2])
        numbers, bit_count = encoding.encode_integers(numerators)
        words = self._encoded_words[0]
        return encoding.encode_numbers(words, numbers, fmpq(1, denominator), bit_count)

    def to_array(self) -> TermArray:
        return self._array

    def to_numbers(self) -> tuple[Sequences, np.ndarray] | None:
        if self._encoded_words is None:
            return None
        return self._encoded_words[0], np.fromiter(self.floats.values(), float, len(self))

    def __len__(self) -> int:
        return len(self.floats)

    def __iter__(self) -> Iterator[Word]:
        return iter(self.floats)

    def __contains__(self, word: object) -> bool:
        return word in self.floats
