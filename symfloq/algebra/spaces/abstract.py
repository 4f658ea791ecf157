"""Words in abstract operators, which obey no relation, and their basis of nested commutators."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from flint import fmpq

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.spaces.space import Space
from symfloq.algebra.spaces.words import Products, Terms, Word

CommutatorTree = tuple["CommutatorTree", "CommutatorTree"] | Word
"""A nested commutator: a pair of trees, or a word of one letter."""

_HALF = fmpq(1, 2)


@dataclass(frozen=True, eq=False)
class AbstractSpace(Space):
    """Abstract operators. A factor of a word is (name, index), with an index of () or (m,)."""

    has_sites = has_word_basis = False
    dimension = 0

    def multiply_words(self, left: Word, right: Word) -> Products:
        return [(left + right, 1, False)]

    def compute_half_bracket(self, left: Word, right: Word) -> Products:
        return [(left + right, _HALF, True), (right + left, -_HALF, True)]

    def count_power_words(self, words: Collection[Word], exponent: int) -> int:
        lengths = Counter(map(len, words))
        return int(lengths[max(lengths, default=0)] ** exponent)

    def get_variables(self, words: Iterable[Word]) -> frozenset[Any]:
        return frozenset(factor for word in words for factor in word)

    def get_adjoint(self, word: Word) -> Word:
        """Return the reversed word, with H_-m for each H_m."""
        return tuple((name, tuple(-m for m in index)) for name, index in reversed(word))

    def expand_basis_element(self, label: Word) -> Terms:
        return {word: scalars.from_rational(k) for word, k in _expand_basis_element(label).items()}

    def convert_to_basis(self, terms: Terms) -> Terms:
        """Return the coefficient of each product of nested commutators, by its label."""
        remainder = {word: dict(scalar) for word, scalar in terms.items()}
        heap, coefficients = sorted(remainder), {}
        while heap:
            label = heapq.heappop(heap)
            if not remainder[label]:
                continue
            coefficients[label] = dict(remainder[label])
            for word, weight in _expand_basis_element(label).items():
                if word not in remainder:
                    heapq.heappush(heap, word)
                scalars.accumulate(remainder.setdefault(word, {}), coefficients[label], -weight)
        return coefficients


def factor_into_commutators(word: Word) -> list[CommutatorTree]:
    """The nested commutators whose product is the basis element that `word` labels.

    They are the standard bracketings of the word's Lyndon factors. These products are a basis
    (Poincaré, Birkhoff and Witt), in which a sum of commutators has one factor to each term.
    """
    trees = []
    while word:
        start = min(range(len(word)), key=lambda i: word[i:])
        trees.append(_create_standard_bracketing(word[start:]))
        word = word[:start]
    return trees[::-1]


def _create_standard_bracketing(word: Word) -> CommutatorTree:
    if len(word) == 1:
        return word
    split_index = min(range(1, len(word)), key=lambda i: word[i:])
    return _create_standard_bracketing(word[:split_index]), _create_standard_bracketing(
        word[split_index:]
    )


def _concatenate(left: dict[Word, int], right: dict[Word, int]) -> dict[Word, int]:
    return {a + b: p * q for a, p in left.items() for b, q in right.items()}


@lru_cache(maxsize=2**14)
def _expand_commutator(tree: CommutatorTree) -> dict[Word, int]:
    if len(tree) == 1:
        return {tree: 1}
    left, right = map(_expand_commutator, tree)
    total = _concatenate(left, right)
    for word, weight in _concatenate(right, left).items():
        total[word] = total.get(word, 0) - weight
    return {word: weight for word, weight in total.items() if weight}


def _expand_basis_element(label: Word) -> dict[Word, int]:
    """Return the basis element with this label, in words. Its least word is `label`."""
    total: dict[Word, int] = {(): 1}
    for tree in factor_into_commutators(label):
        total = _concatenate(total, _expand_commutator(tree))
    return total
