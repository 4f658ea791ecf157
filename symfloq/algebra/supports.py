"""The sites on which each product was written, which decide where it fits on an open lattice.

Multiplied out, (1 + Z0)(1 + Z1) holds Z0, which is part of a bond and not a field. An operator
therefore records such products beside its terms. The record plays no part in equality.
"""

from collections.abc import Callable, Iterable, Iterator

from symfloq.algebra import terms
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.spaces import ALL_TO_ALL, TranslationInvariantSpace
from symfloq.algebra.spaces.words import MAX_PAULI, Word, shift_word
from symfloq.algebra.terms import Space, Terms

Support = frozenset[int]

Supports = dict[Support, Terms]
"""The part of an operator that was written on each set of sites. It is never changed.

The remainder of the operator is translated word by word. In an infinite sum the least site of a
support is in the first cell, and its words are not translated relative to it.
"""

NO_SUPPORTS: Supports = {}


def get_sites(words: Iterable[Word], supports: Supports = NO_SUPPORTS) -> Support:
    """The sites on which a finite operator was written."""
    sites = frozenset([site for word in words for site, _ in word])
    return sites.union(*supports) if supports else sites


def has_reduced_letter(word: Word) -> bool:
    """Return whether a word on several sites has a letter that `arises_from_elimination`."""
    return len(word) > 1 and any(
        letter > MAX_PAULI and get_site_algebra(letter).arises_from_elimination(letter)
        for _, letter in word
    )


def record_product(words: Terms, support: Support, is_pauli: bool = False) -> Supports:
    """The record of a product on `support`, which is empty if its words alone determine it.

    `is_pauli` says that every site is a qubit, which saves a search.
    """
    has_smaller_word = words and terms.get_min_word_length(words) < len(support)
    if has_smaller_word or (not is_pauli and any(map(has_reduced_letter, words))):
        return {support: words}
    return NO_SUPPORTS


def transform_supports(
    supports: Supports, function: Callable[[Terms], Terms], words: Terms, image: Terms
) -> Supports:
    """Apply a linear `function` to each part. `image` is its known value at `words`."""
    return {
        support: result
        for support, part in supports.items()
        if (result := image if part is words else function(part))
    }


def collect_supports(pairs: Iterable[tuple[Support, Terms]]) -> Supports:
    """The sum of the parts on each support."""
    groups: dict[Support, list[Terms]] = {}
    for support, part in pairs:
        groups.setdefault(support, []).append(part)
    return {
        support: total
        for support, parts in groups.items()
        if (total := terms.add_terms(parts) if len(parts) > 1 else parts[0])
    }


def _shift_part(support: Support, part: Terms, shift: int) -> tuple[Support, Terms]:
    words = {shift_word(word, shift): scalar for word, scalar in part.items()}
    return frozenset(site + shift for site in support), words


def map_to_unit_cell(
    pairs: Iterable[tuple[Support, Terms]], space: TranslationInvariantSpace
) -> Supports:
    """The record of the lattice sum of finite parts."""
    # With a cell of one site, a part on one site fits wherever its words do.
    min_size = 2 if max(space.cell) == 1 else 1
    return collect_supports(
        _shift_part(support, part, space.map_to_unit_cell(min(support)) - min(support))
        for support, part in pairs
        if len(support) >= min_size
    )


def embed_supports(
    supports: Supports, space: Space, target: Space
) -> Iterator[tuple[Support, Terms]]:
    """The parts in a space that contains `space`, such as a larger cell."""
    for shift in space.get_embedding_shifts(target):
        yield from (_shift_part(*pair, shift) if shift else pair for pair in supports.items())


def get_remainder(space: Space, words: Terms, supports: Supports) -> Terms:
    """The terms that belong to no recorded product."""
    negatives = (terms.scale_terms(part, -1) for part in supports.values())
    pairs = ((space.canonicalize(word), c) for part in negatives for word, c in part.items())
    return terms.collect_terms(pairs, words)


def map_words(
    space: Space, words: Terms, supports: Supports, function: Callable[[Terms], Terms]
) -> Supports:
    """The record after a linear `function` of finite terms, which may change their words."""
    if space is ALL_TO_ALL:  # It has no edges.
        return NO_SUPPORTS
    remainder = get_remainder(space, words, supports)
    single_words = ((get_sites([word]), {word: scalar}) for word, scalar in remainder.items())
    pairs = (
        pair
        for support, part in (*supports.items(), *single_words)
        for word, scalar in function(part).items()
        for pair in record_product({word: scalar}, support | get_sites([word])).items()
    )
    return (
        map_to_unit_cell(pairs, space)
        if isinstance(space, TranslationInvariantSpace)
        else collect_supports(pairs)
    )


def freeze_supports(supports: Supports) -> frozenset[object]:
    """A hashable form, for the keys of caches."""
    return frozenset(
        (support, word, frozenset(scalar.items()))
        for support, part in supports.items()
        for word, scalar in part.items()
    )
