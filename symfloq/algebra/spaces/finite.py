"""The space of operators on finitely many sites."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache

from symfloq.algebra.sites import ODD_BIT
from symfloq.algebra.spaces.space import Space
from symfloq.algebra.spaces.words import MAX_PAULI, Products, Word, is_odd, multiply_words


@lru_cache(maxsize=2**16)
def _compute_half_bracket(left: Word, right: Word) -> Products:
    """Words are Hermitian, so (i/2)[left, right] is minus the imaginary part of their product."""
    products = multiply_words(left, right)
    return [(word, -weight, False) for word, weight, is_imaginary in products if is_imaginary]


@dataclass(frozen=True, eq=False)
class FiniteSpace(Space):
    """Operators on finitely many sites. Dimension 0 contains the multiples of the identity."""

    dimension: int = 0

    multiply_words = staticmethod(multiply_words)
    compute_half_bracket = staticmethod(_compute_half_bracket)

    def find_pairs(
        self, left: Collection[Word], right: Collection[Word]
    ) -> Iterator[tuple[Word, Word]]:
        words, letter_bits = list(left), 0
        letters_by_site: dict[int, list[tuple[int, int]]] = {}
        for index, word in enumerate(words):
            for site, letter in word:
                letter_bits |= letter
                letters_by_site.setdefault(site, []).append((index, letter))
        has_odd_letters = letter_bits & ODD_BIT
        odd_flags = (
            {k: 2 for k, word in enumerate(words) if is_odd(word)} if has_odd_letters else {}
        )
        for word in right:
            # Bit 0: an odd number of Pauli letters anticommute. Bit 1: other letters are involved.
            flags = dict(odd_flags) if odd_flags and is_odd(word) else {}
            for site, right_letter in word:
                for index, letter in letters_by_site.get(site, ()):
                    if letter != right_letter or (has_odd_letters and letter & ODD_BIT):
                        previous = flags.get(index, 0)
                        flags[index] = previous ^ 1 if letter <= MAX_PAULI else previous | 2
            for index, flag in flags.items():
                if flag:
                    yield words[index], word

    def count_pairs(self, left: Collection[Word], right: Collection[Word]) -> int:
        factors = Counter(factor for word in left for factor in word if not factor[1] & ODD_BIT)
        sites = Counter(site for word in left for site, _ in word)
        overlaps = sum(sites[factor[0]] - factors[factor] for word in right for factor in word)
        odd_count = sum(map(is_odd, left)) * sum(map(is_odd, right))
        return min(len(left) * len(right), overlaps + odd_count)

    def count_power_words(self, words: Collection[Word], exponent: int) -> int:
        # A^k contains each product of k words on disjoint sites: counts[k] is the number of those.
        counts = [1] + [0] * exponent
        occupied: set[int] = set()
        for sites, count in Counter(frozenset(dict(word)) for word in words if word).items():
            if occupied.isdisjoint(sites):
                occupied |= sites
                counts[1:] = [counts[k + 1] + count * counts[k] for k in range(exponent)]
        return max(counts)

    def is_subspace(self, other: Space) -> bool:
        return other is self or not (self.dimension or other.is_infinite)


SCALARS = FiniteSpace(0)
