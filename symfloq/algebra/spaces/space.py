"""The protocol for a space of operators: how its words multiply, and their canonical form."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable
from dataclasses import astuple, dataclass
from itertools import product as cartesian
from typing import Any, ClassVar, Self

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.spaces.words import Products, Terms, Word, collect_words

_INSTANCES: dict[tuple[Any, ...], Any] = {}


@dataclass(frozen=True, eq=False)
class Space(ABC):
    """A subclass is a frozen dataclass with `eq=False` and positional arguments.

    Instances are interned, so that comparing and hashing them is as fast as for any object.
    """

    is_infinite: ClassVar[bool] = False
    """Whether a word stands for a sum over an infinite lattice."""
    has_sites: ClassVar[bool] = True
    """Whether words are pairs (site, letter of a `SiteAlgebra`). Such words are Hermitian."""
    has_word_basis: ClassVar[bool] = True
    """Whether `convert_to_basis` leaves the terms unchanged."""

    def __new__(cls, *arguments: Hashable) -> Self:
        key = cls, *arguments
        return _INSTANCES.get(key) or _INSTANCES.setdefault(key, super().__new__(cls))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), astuple(self)

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of coordinates of a site, or 0 if there are no sites."""

    @property
    def local_space(self) -> Space:
        """The space of a single summand of an infinite sum. A finite space is its own."""
        return self

    @abstractmethod
    def multiply_words(self, left: Word, right: Word) -> Products:
        """Return left·right in canonical words."""

    @abstractmethod
    def compute_half_bracket(self, left: Word, right: Word) -> Products:
        """Return (i/2)[left, right] in canonical words."""

    def find_pairs(
        self, left: Collection[Word], right: Collection[Word]
    ) -> Iterable[tuple[Word, Word]]:
        """Return the pairs of words that may fail to commute, each once."""
        return cartesian(left, right)

    def count_pairs(self, left: Collection[Word], right: Collection[Word]) -> int:
        """Estimate the number of pairs that `find_pairs` returns."""
        return len(left) * len(right)

    def count_power_words(self, words: Collection[Word], exponent: int) -> int:
        """Return a lower bound on the words in a power of a generic sum of `words`."""
        return 0

    def get_variables(self, words: Iterable[Word]) -> frozenset[Any]:
        """Return a set such that operators with disjoint sets have distinct products of words."""
        return frozenset(site for word in words for site, _ in word)

    def canonicalize(self, word: Word) -> Word:
        """Return the word of this space that represents a word of `local_space`."""
        return word

    def canonicalize_terms(self, terms: Terms) -> Terms:
        """Return the terms of this space that represent terms of `local_space`."""
        return collect_words((self.canonicalize(word), c) for word, c in terms.items())

    def reduce_terms(self, terms: Terms) -> Terms:
        """Apply to a bracket the relations between words whose weights are not rational."""
        return terms

    def has_couplings(self, word: Word) -> bool:
        """Return whether `word` itself holds parameters, beside those of its coefficient."""
        return False

    def map_to_unit_cell(self, site: int) -> int:
        """Return the site that represents `site` in an operator's metadata."""
        return site

    def find_overlapping(self, word: Word, sites: Collection[int]) -> list[Word]:
        """Return the summands of `word` that may fail to commute with operators on `sites`."""
        return [word]

    def hash_words(self, words: Iterable[Word]) -> int:
        """Return a hash that embedding in another space does not change."""
        return hash(frozenset(words))

    def join(self, other: Space) -> Space | None:
        """Return the space that contains the operators of both, or None if there is none."""
        if other is self or other.is_subspace(self):
            return self
        return other if self.is_subspace(other) else None

    def is_subspace(self, other: Space) -> bool:
        """Return whether the words of this space are, unchanged, words of `other`."""
        return other is self

    def get_embedding_shifts(self, target: Space) -> list[int]:
        """Return the translations of a word whose sum equals it in the joined space `target`."""
        return [0]

    def get_adjoint(self, word: Word) -> Word:
        """Return the adjoint of a word."""
        return word

    def convert_to_basis(self, terms: Terms) -> Terms:
        """Return the coefficients in the basis that users see, by the label of each element."""
        return terms

    def expand_basis_element(self, label: Word) -> Terms:
        """Return the element of that basis with this label, in words."""
        return {label: scalars.ONE}
