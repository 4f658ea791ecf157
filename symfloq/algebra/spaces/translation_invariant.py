"""The space of sums over an infinite lattice."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product as cartesian
from math import lcm
from typing import Any

from symfloq.algebra.sites import ODD_BIT
from symfloq.algebra.spaces.finite import FiniteSpace
from symfloq.algebra.spaces.space import Space
from symfloq.algebra.spaces.words import (
    MAX_PAULI,
    Products,
    Word,
    decode_site,
    encode_site,
    multiply_words,
    reject_infinite_product,
    require_local_bracket,
    shift_word,
)


@dataclass(frozen=True, eq=False)
class TranslationInvariantSpace(Space):
    """Sums over an infinite lattice. A word stands for all its translates by whole cells."""

    cell: tuple[int, ...]
    is_infinite = True

    @property
    def dimension(self) -> int:
        return len(self.cell)

    @property
    def local_space(self) -> Space:
        return FiniteSpace(len(self.cell))

    def map_to_unit_cell(self, site: int) -> int:
        if len(self.cell) == 1:
            return site % self.cell[0]
        x, y = decode_site(site, 2)
        return encode_site((x % self.cell[0], y % self.cell[1]))

    def canonicalize(self, word: Word) -> Word:
        """Return the translate of `word` that begins in the first cell."""
        return shift_word(word, self.map_to_unit_cell(word[0][0]) - word[0][0]) if word else word

    def list_shifts(self, extent: Iterable[int]) -> list[int]:
        """Return the translations by whole cells that stay below `extent` in each direction."""
        steps = (range(0, length, step) for length, step in zip(extent, self.cell, strict=True))
        return [encode_site(shift) for shift in cartesian(*steps)]

    def find_overlapping(self, word: Word, sites: Collection[int]) -> list[Word]:
        require_local_bracket(word)
        shifts = {site - word_site for site in sites for word_site, _ in word}
        return [shift_word(word, k) for k in sorted(shifts) if not self.map_to_unit_cell(k)]

    def hash_words(self, words: Iterable[Word]) -> int:
        single_site_cell_space = TranslationInvariantSpace((1,) * self.dimension)
        return hash(frozenset(map(single_site_cell_space.canonicalize, words)))

    def join(self, other: Space) -> Space | None:
        if not isinstance(other, TranslationInvariantSpace) or other.dimension != self.dimension:
            return None
        return TranslationInvariantSpace(tuple(map(lcm, self.cell, other.cell, strict=True)))

    def get_embedding_shifts(self, target: Space) -> list[int]:
        # Only a zero operator is put in a space that does not join with its own.
        if isinstance(target, TranslationInvariantSpace) and target.dimension == self.dimension:
            return self.list_shifts(target.cell)
        return [0]

    def multiply_words(self, left: Word, right: Word) -> Products:
        reject_infinite_product()

    @lru_cache(maxsize=2**16)  # noqa: B019 (spaces are interned)
    def compute_half_bracket(self, left: Word, right: Word) -> Products:
        overlap_flags_by_shift: dict[
            int, int
        ] = {}  # by shift, with the bits of `FiniteSpace.find_pairs`
        for left_site, letter in left:
            if letter_is_odd := letter & ODD_BIT:
                require_local_bracket(left)
            for site, right_letter in right:
                if letter != right_letter or letter_is_odd:
                    previous = overlap_flags_by_shift.get(site - left_site, 0)
                    overlap_flags_by_shift[site - left_site] = (
                        previous ^ 1 if letter <= MAX_PAULI else previous | 2
                    )
        total: dict[Word, Any] = {}
        is_single_site_cell = max(self.cell) == 1
        for shift, overlap_flags in overlap_flags_by_shift.items():
            if overlap_flags and (is_single_site_cell or not self.map_to_unit_cell(shift)):
                for word, weight, is_imaginary in multiply_words(left, right, shift):
                    if is_imaginary:
                        word = _canonicalize_cached(self, word)
                        total[word] = total.get(word, 0) - weight
        return [(word, weight, False) for word, weight in total.items() if weight]


# Many brackets give the same word, which is then translated, and stored, only once.
_canonicalize_cached = lru_cache(maxsize=2**17)(TranslationInvariantSpace.canonicalize)
