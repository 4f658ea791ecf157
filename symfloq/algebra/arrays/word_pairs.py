"""The word products of two `TermArray`s: the tables that the kernel needs, and its driver."""

from functools import lru_cache
from itertools import product as cartesian
from typing import Any, NamedTuple

import numpy as np

from symfloq.algebra.arrays.buffers import (
    MAX_INITIAL_CAPACITY,
    SequenceTable,
    enlarge_array,
    round_to_power_of_two,
)
from symfloq.algebra.arrays.encoding import (
    MAX_FACTOR,
    compute_offsets,
    get_letter_index,
    to_common_denominator,
)
from symfloq.algebra.arrays.storage import (
    EMPTY_SEQUENCE,
    LETTER_BITS,
    LETTER_MASK,
    ODD_INDEX_BIT,
    Sequences,
    TermArray,
    UnsupportedTermsError,
    get_letter,
)
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.spaces.words import MAX_PAULI
from symfloq.kernels import word_products

MAX_WEIGHT = 2**61
"""A bound on the product of a word's integer weight and that of a basis element."""
_PAULI_PAIRS = tuple(cartesian(range(1, MAX_PAULI + 1), repeat=2))
_EMPTY = np.empty(0, np.int64)
_NO_INDEX = (_EMPTY,) * 7


class Contributions(NamedTuple):
    """The output of `word_products.multiply_words`. The weights are over `denominator`."""

    words: Sequences
    indices: np.ndarray
    weights: np.ndarray
    denominator: int = 1


class _LetterTable(NamedTuple):
    arrays: tuple[np.ndarray, ...]
    denominator: int
    max_weight: int


@lru_cache(maxsize=64)
def _build_letter_table(pairs: tuple[tuple[int, int], ...]) -> _LetterTable:
    """Tabulate `SiteAlgebra.multiply` for `pairs` of letter indices, with integer weights."""
    left, right = (sorted({pair[side] for pair in pairs}) for side in (0, 1))
    left_rows, right_columns = np.zeros((2, LETTER_MASK + 1), np.int32)
    left_rows[left], right_columns[right] = np.arange(len(left)) * len(right), range(len(right))
    products = {
        (a, b): get_site_algebra(get_letter(a)).multiply(get_letter(a), get_letter(b))
        for a, b in pairs
    }
    entries = [products.get(pair, ()) for pair in cartesian(left, right)]
    terms = [term for entry in entries for term in entry]
    weights, denominator = to_common_denominator([weight for _, weight, _ in terms])
    if (max_weight := max([denominator, *map(abs, weights)])) >= MAX_WEIGHT:
        raise UnsupportedTermsError
    rows = [
        (get_letter_index(t[0]), weight, t[2]) for t, weight in zip(terms, weights, strict=True)
    ]
    offsets = compute_offsets(map(len, entries), len(entries))
    arrays = left_rows, right_columns, offsets, np.array(rows, np.int64).reshape(-1, 3)
    return _LetterTable(arrays, denominator, max_weight)


def _map_to_unit_cell(factors: np.ndarray, cell: tuple[int, ...]) -> np.ndarray:
    """Return the site of each factor, in the first cell if there is a `cell`."""
    sites = factors >> LETTER_BITS
    if len(cell) < 2:
        return sites % cell[0] if cell else sites
    x = (sites + 2**31) >> 32
    return ((x % cell[0]) << 32) + (sites - (x << 32)) % cell[1]


def _list_letter_pairs(left: TermArray, right: TermArray, cell: tuple[int, ...]) -> Any:
    """Return the pairs of letter indices that can meet on a site."""
    if max(left.letter_indices + right.letter_indices, default=0) <= MAX_PAULI:
        return _PAULI_PAIRS
    groups = []
    for factors in (left.distinct_factors, right.distinct_factors):
        sites, letters = _map_to_unit_cell(factors, cell).tolist(), factors & LETTER_MASK
        groups.append(by_site := dict[int, set[int]]())
        for site, letter in zip(sites, letters.tolist(), strict=True):
            by_site.setdefault(site, set()).add(letter)
    shared = {
        (frozenset(groups[0][site]), frozenset(groups[1][site]))
        for site in groups[0].keys() & groups[1].keys()
    }
    return tuple(sorted({pair for letter_sets in shared for pair in cartesian(*letter_sets)}))


def _list_odd_words(terms: TermArray) -> np.ndarray:
    if max(terms.letter_indices, default=0) < ODD_INDEX_BIT:
        return _EMPTY
    odd_counts = np.append(0, np.cumsum((terms.words.entries & ODD_INDEX_BIT) > 0))
    return np.flatnonzero(np.diff(odd_counts[terms.words.offsets]) & 1)


def _index_left_factors(left: TermArray, right: TermArray, cell: tuple[int, ...]) -> Any:
    """Return the `index` of the kernel, which finds the left factors on a right factor's site."""
    odd_words = _list_odd_words(left)
    if cell and (len(odd_words) or len(_list_odd_words(right))):
        raise UnsupportedTermsError
    factors, words = left.words.entries, np.arange(len(left)).repeat(left.words.lengths)
    if cell and max(cell) == 1:
        count = len(right.words.entries)
        return np.zeros(count, np.int64), np.full(count, len(factors)), factors, words, odd_words
    order = (sites := _map_to_unit_cell(factors, cell)).argsort(kind="stable")
    sites, queries = sites[order], _map_to_unit_cell(right.words.entries, cell)
    starts, ends = sites.searchsorted(queries, "left"), sites.searchsorted(queries, "right")
    return starts, ends, factors[order], words[order], odd_words


def combine_words(
    left: TermArray, right: TermArray, cell: tuple[int, ...], masks: Any = None
) -> Contributions:
    """Return the products of the words, or with `masks` their half brackets.

    `cell` is () in a finite space. A pair of words is skipped if their `masks` share no bit.
    """
    is_bracket = masks is not None
    if cell and max(np.abs(a.words.entries).max(initial=0) for a in (left, right)) >= MAX_FACTOR:
        raise UnsupportedTermsError
    table = _build_letter_table(_list_letter_pairs(left, right, cell))
    max_overlaps = min(left.max_word_length, right.max_word_length)
    if table.max_weight**max_overlaps >= MAX_WEIGHT:
        raise UnsupportedTermsError
    paddings = np.array([table.denominator**k for k in range(max_overlaps, -1, -1)], np.int64)
    index, capacity, candidate_count = _NO_INDEX, len(left) * len(right), 0
    if is_bracket:
        index = *_index_left_factors(left, right, cell), *masks
        overlap_counts = index[1] - index[0]
        capacity = int(overlap_counts.sum()) // 2 + len(index[4])
        candidate_count = int(overlap_counts.max(initial=0)) * right.max_word_length + len(index[4])
    contributions = _run_kernel(
        left.words,
        right.words,
        (is_bracket, (*cell, 0, 0)[:2], (*table.arrays, paddings), index),
        left.max_word_length + right.max_word_length,
        min(capacity, MAX_INITIAL_CAPACITY),
        candidate_count,
    )
    return contributions._replace(denominator=int(paddings[0]))


def identify_words(words: Sequences, cell: tuple[int, ...] = ()) -> Contributions:
    """Return the identity times each of `words`, which merges those with one canonical form."""
    letters = *_build_letter_table(_PAULI_PAIRS).arrays, np.ones(1, np.int64)
    options = False, (*cell, 0, 0)[:2], letters, _NO_INDEX
    max_length = int(words.lengths.max(initial=0))
    return _run_kernel(EMPTY_SEQUENCE, words, options, max_length, len(words.offsets), 0)


def _run_kernel(
    left: Sequences,
    right: Sequences,
    options: tuple[Any, ...],
    max_length: int,
    capacity: int,
    candidate_count: int,
) -> Contributions:
    scratch = (
        np.empty(max_length, np.int64),
        np.empty((max_length, 4), np.int64),
        np.empty((candidate_count, 4), np.int64),
        np.zeros(round_to_power_of_two(2 * candidate_count), np.int32),
    )
    mean_length = sum(len(words.entries) / len(words.offsets) for words in (left, right))
    table = SequenceTable(capacity // 4 if options[0] else capacity, max_length, mean_length)
    indices, weights = np.empty((capacity + 1, 3), np.int32), np.empty(capacity + 1, np.int64)
    start = count = 0
    while start < len(right.offsets) - 1:
        start, count, is_full = word_products.multiply_words(
            start, count, left[:], right[:], *options, scratch, table.arrays, indices, weights
        )
        if is_full and not table.enlarge_if_full():
            indices, weights = enlarge_array(indices, count), enlarge_array(weights, count)
    return Contributions(table.sequences, indices[:count], weights[:count])
