"""Terms that are stored compactly, and become a dictionary of exact scalars when they are read."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.spaces.words import Terms, Word


class LazyTerms(Mapping[Word, Scalar]):
    """A read-only mapping with the items of `dictionary`, which is built on first use."""

    @cached_property
    @abstractmethod
    def dictionary(self) -> Terms:
        """The same terms as a dictionary."""

    @property
    @abstractmethod
    def monomial_count(self) -> int:
        """The total number of monomials in the coefficients."""

    @abstractmethod
    def list_keys(self) -> list[TermKey]:
        """Return the keys that occur in the scalars."""

    @abstractmethod
    def summarize_words(self) -> Iterable[Word]:
        """Return tuples that have the same pairs (site, letter) as the words, taken together."""

    @abstractmethod
    def to_array(self) -> Any:
        """Return the terms as a `TermArray`, or raise `UnsupportedTermsError`."""

    @abstractmethod
    def to_numbers(self) -> tuple[Any, np.ndarray] | None:
        """Return the encoded words and their values, or None if that needs an evaluator."""

    def __iter__(self) -> Iterator[Word]:
        return iter(self.dictionary)

    def __getitem__(self, word: Word) -> Scalar:
        return self.dictionary[word]

    def keys(self) -> Any:
        return self.dictionary.keys()

    def values(self) -> Any:
        return self.dictionary.values()

    def items(self) -> Any:
        return self.dictionary.items()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        return len(self) == len(other) and self.dictionary == getattr(other, "dictionary", other)

    def __or__(self, other: Terms) -> Terms:
        return self.dictionary | dict(other.items())

    def __ror__(self, other: Terms) -> Terms:
        return other | self.dictionary

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the dictionary, since the indices in arrays differ between processes."""
        return dict, (self.dictionary,)
