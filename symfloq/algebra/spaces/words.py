"""Words, the products of letters on distinct sites, and their multiplication."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import product as cartesian
from math import prod
from typing import Any, NoReturn

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.sites import ODD_BIT, get_site_algebra, spin_letters
from symfloq.errors import InputError

Word = tuple[tuple[Any, Any], ...]
"""Sorted pairs (site, letter). The empty word is the identity.

The word is the product of its letters in this order, times i if `has_imaginary_phase`.
"""

Terms = dict[Word, Scalar]
"""The coefficient of each word. No scalar is empty. Terms that are shared are never mutated."""

Products = list[tuple[Word, Any, bool]]
"""Triples (word, rational weight, whether the weight is imaginary)."""

MAX_PAULI = spin_letters.Z
"""The letters up to this are Pauli matrices, which are multiplied by bit operations."""
MAX_COORDINATE = 2**30
_STRIDE = 2**32


def encode_site(coordinates: tuple[int, ...]) -> int:
    """A site as one integer, such that translating is adding."""
    return coordinates[0] if len(coordinates) == 1 else coordinates[0] * _STRIDE + coordinates[1]


def decode_site(site: int, dimension: int) -> tuple[int, ...]:
    """The inverse of `encode_site`."""
    if dimension < 2:
        return (site,)
    x, y = divmod(site + _STRIDE // 2, _STRIDE)
    return x, y - _STRIDE // 2


def format_site(site: int, dimension: int) -> str:
    """A site as users write it."""
    return str(site if dimension < 2 else decode_site(site, dimension))


def shift_word(word: Word, shift: int) -> Word:
    """The word, translated."""
    return tuple([(site + shift, letter) for site, letter in word]) if shift else word


def collect_words(pairs: Iterable[tuple[Word, Scalar]], start: Terms | None = None) -> Terms:
    """Return the sum of words with coefficients, added to the dictionary `start`."""
    total, copied = dict(start or {}), set()
    for word, scalar in pairs:
        if word not in total:
            if scalar:
                total[word] = scalar
            continue
        if word not in copied:
            copied.add(word)
            total[word] = dict(total[word])
        scalars.accumulate(total[word], scalar)
    for word in copied:
        if not total[word]:
            del total[word]
    return total


def list_odd_sites(word: Word) -> list[int]:
    """Return the sites whose letters have odd fermion parity."""
    return [site for site, letter in word if letter & ODD_BIT]


def is_odd(word: Word) -> bool:
    """Return whether the word has odd fermion parity."""
    return len(list_odd_sites(word)) % 2 == 1


def require_local_bracket(word: Word) -> None:
    """Raise `InputError` if the summand `word` has odd fermion parity."""
    if is_odd(word):
        raise InputError(
            "the commutator of an infinite sum with odd fermion parity is not local. Put the sum "
            "on a finite lattice with .on(lattice)."
        )


def reject_infinite_product() -> NoReturn:
    """Raise `InputError`, as such a product grows with the square of the volume."""
    raise InputError(
        "a product with an infinite sum is not a sum of local terms. Take a commutator, or put "
        "the sum on a finite lattice with .on(lattice)."
    )


def has_imaginary_phase(word: Word) -> bool:
    """Return whether the product of the letters is anti-Hermitian, and the word i times it."""
    return len(list_odd_sites(word)) % 4 >= 2


def _compute_exchange_phase(left: Word, right: Word) -> int:
    """Return the power of i from sorting a product's odd letters, and from the words' phases."""
    left_sites, right_sites = list_odd_sites(left), list_odd_sites(right)
    swap_count = sum(bisect_left(right_sites, site) for site in left_sites)
    counts = len(left_sites), len(right_sites), len(set(left_sites) ^ set(right_sites))
    left_phase, right_phase, product_phase = (count // 2 % 2 for count in counts)
    return 2 * swap_count + left_phase + right_phase - product_phase


def multiply_words(left: Word, right: Word, shift: int = 0) -> Products:
    """Return the product of two words, the left one translated by `shift`."""
    if not shift and (not left or not right or left[-1][0] < right[0][0]):
        for _, letter in right:
            if letter & ODD_BIT:
                break
        else:
            return [(left + right, 1, False)]
    merged, phase, branches, has_odd_letters = dict(right), 0, [], 0
    for site, letter in left:
        site += shift
        other = merged.pop(site, None)
        if letter > MAX_PAULI:
            has_odd_letters |= letter & ODD_BIT
            if other is not None:
                products = get_site_algebra(letter).multiply(letter, other)
                branches.append([(site, *term) for term in products])
                continue
        if other is None:
            merged[site] = letter
        elif other != letter:
            merged[site] = other ^ letter
            phase += 1 if (other - letter) % 3 == 1 else 3
    if has_odd_letters:
        phase += _compute_exchange_phase(shift_word(left, shift), right)
    if not branches:
        return [(tuple(sorted(merged.items())), -1 if phase & 2 else 1, bool(phase & 1))]
    results: Products = []
    for choice in cartesian(*branches):
        word = sorted(
            [*merged.items(), *((site, letter) for site, letter, _, _ in choice if letter)]
        )
        total = phase + sum(term[3] for term in choice)
        weight = prod(term[2] for term in choice)
        results.append((tuple(word), -weight if total & 2 else weight, bool(total & 1)))
    return results
