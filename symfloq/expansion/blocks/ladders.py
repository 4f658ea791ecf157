"""The arithmetic of ladder words, whose coefficients are functions of boson numbers.

In a ladder word the letter of a boson is a shift k. With its coefficient f it stands for b†^k f(n)
if k ≥ 0, and for f(n) b^(-k) otherwise. The shift 0 marks a boson on whose number f may depend. All
other sites have their usual letters, and the weights of the scalars are `FractionSum`s.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import product as cartesian
from math import prod
from typing import Any, NamedTuple

from flint import fmpq, fmpz

from symfloq.algebra import terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.sites import BosonMode, get_site_algebra
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Terms, Word, is_odd, multiply_words, shift_word
from symfloq.expansion.blocks.flattening import flatten_weights, restore_weights
from symfloq.expansion.blocks.fraction_sums import (
    FractionSum,
    absorb_variables,
    map_weights,
    to_plain_scalar,
)
from symfloq.expansion.blocks.ring import FractionRing, Polynomial, SlotMap

Shifts = tuple[tuple[int, int], ...]
"""Pairs (site, shift), sorted by site. The position of a pair is its slot."""

_MIN_PLAIN_PAIRS = 2000
"""From this many pairs of words, a bracket with no boson is faster on rational weights."""

BOSON = BosonMode()
_MARKER = BosonMode.encode_letter(0)


def is_boson(letter: int) -> bool:
    """Return whether `letter` belongs to a boson."""
    return isinstance(get_site_algebra(letter), BosonMode)


@lru_cache(maxsize=2**16)
def split_word(word: Word) -> tuple[Word, Shifts]:
    """Return the word on the sites that are not bosons, and the shifts of the bosons."""
    bosons = ((site, BOSON.get_indices(letter)) for site, letter in word if is_boson(letter))
    finite = tuple([factor for factor in word if not is_boson(factor[1])])
    return finite, tuple([(site, m - n) for site, (m, n) in bosons])


@lru_cache(maxsize=2**16)
def join_word(finite: Word, shifts: Shifts) -> Word:
    """Return the ladder word with these parts. This inverts `split_word`."""
    letters = ((site, BOSON.encode(max(k, 0), max(-k, 0)) or _MARKER) for site, k in shifts)
    return tuple(sorted([*finite, *letters]))


def count_slots(words: Iterable[Word]) -> int:
    """Return the largest number of bosons in one of `words`."""
    return max((len(split_word(word)[1]) for word in words), default=0)


def compute_falling_factorial(ring: FractionRing, slot: int, offset: int, count: int) -> Polynomial:
    """Return (n + offset)(n + offset - 1)… with `count` factors, for the number n of `slot`."""
    return prod((ring.numbers[slot] + (offset - k) for k in range(count)), start=ring.one)


def map_all_weights(words: Terms, function: Callable[[FractionSum], FractionSum]) -> Terms:
    """Return `words` with `function` applied to each weight."""
    return {word: image for word, c in words.items() if (image := map_weights(c, function))}


def from_plain_terms(ring: FractionRing, words: Terms) -> Terms:
    """Return the terms of an `Operator` as ladder words over `ring`."""
    pairs = []
    for word, scalar in words.items():
        finite, sites = split_word(word)[0], [site for site, x in word if is_boson(x)]
        scalar = absorb_variables(ring, scalar)
        for choice in cartesian(*(BOSON.to_monomials(x) for _, x in word if is_boson(x))):
            powers = [BOSON.get_indices(monomial) for monomial, _, _ in choice]
            shifts = tuple((site, m - n) for site, (m, n) in zip(sites, powers, strict=True))
            factor = prod(
                compute_falling_factorial(ring, slot, 0, min(p)) for slot, p in enumerate(powers)
            )
            image = scalars.multiply_by_phase(
                scalars.scale(scalar, factor), sum(term[2] for term in choice)
            )
            pairs.append((join_word(finite, shifts), image))
    return terms.collect_terms(pairs)


def to_plain_terms(space: Space, words: Terms) -> Terms:
    """Return the terms of an `Operator`, for ladder words with no number in a denominator."""
    pairs: list[tuple[Word, Scalar]] = []
    for word, scalar in words.items():
        finite, shifts = split_word(word)
        for key, weight in scalar.items():
            for degrees, part in _split_by_numbers(weight).items():
                expansions = map(_expand_in_letters, shifts, degrees, strict=False)
                for choice in cartesian(*expansions):
                    image = tuple(sorted([*finite, *(term[0] for term in choice if term[0][1])]))
                    scaled = {key: part * prod(term[1] for term in choice)}
                    phase = sum(term[2] for term in choice)
                    pairs.append(
                        (space.canonicalize(image), scalars.multiply_by_phase(scaled, phase))
                    )
    simplified = map_all_weights(terms.collect_terms(pairs), FractionSum.simplify)
    return terms.map_coefficients(simplified, to_plain_scalar)


def _split_by_numbers(weight: FractionSum) -> dict[tuple[int, ...], FractionSum]:
    ring, count = weight.ring, len(weight.ring.variables)
    groups: dict[tuple[int, ...], dict[Any, dict[tuple[int, ...], Any]]] = {}
    for denominator, numerator in weight.fractions.items():
        for degrees, factor in numerator.terms():
            group = groups.setdefault(degrees[count:], {}).setdefault(denominator, {})
            group[degrees[:count] + (0,) * ring.slot_count] = factor
    return {
        degrees: FractionSum(ring, {d: ring.context.from_dict(n) for d, n in group.items()})
        for degrees, group in groups.items()
    }


@lru_cache(maxsize=2**12)
def _expand_in_letters(boson: tuple[int, int], degree: int) -> list[tuple[Any, Any, int]]:
    """Return n^degree with a shift as triples ((site, letter), weight, power of i)."""
    site, shift = boson
    return [
        ((site, letter), fmpq(fmpz.stirling_s2(degree, k)) * weight, phase)
        for k in range(bool(degree), int(degree) + 1)
        for letter, weight, phase in BOSON.to_letters(
            BOSON.encode(max(shift, 0) + k, max(-shift, 0) + k)
        )
    ]


def drop_markers(space: Space, words: Terms) -> Terms:
    """Return the terms without the shifts 0 on whose numbers a fraction does not depend."""
    pairs = []
    for word, scalar in words.items():
        finite, shifts = split_word(word)
        moved = frozenset(slot for slot, (_, shift) in enumerate(shifts) if shift)
        if len(moved) == len(shifts):
            pairs.append((word, scalar))
            continue
        for key, weight in scalar.items():
            ring = weight.ring
            groups: dict[frozenset[int], dict[Any, Any]] = {}
            for denominator, numerator in weight.fractions.items():
                factor_slots = (ring.factors[index].slots for index in denominator)
                used = moved.union(ring.get_slots(numerator), *factor_slots)
                groups.setdefault(used, {})[denominator] = numerator
            if groups.keys() == {frozenset(range(len(shifts)))}:
                pairs.append((word, {key: weight}))
                continue
            for used, fractions in groups.items():
                slots = sorted(used)
                slot_map = tuple(
                    (slots.index(k) if k in used else None, 0) for k in range(len(shifts))
                )
                image = space.canonicalize(join_word(finite, tuple(shifts[k] for k in slots)))
                pairs.append((image, {key: FractionSum(ring, fractions).map_slots(slot_map)}))
    return terms.collect_terms(pairs)


class _ShiftProduct(NamedTuple):
    """The product of two boson parts: f(left_map)·g(right_map)·factor, with `shifts`."""

    shifts: Shifts
    left_map: SlotMap
    right_map: SlotMap
    factor: Polynomial


@lru_cache(maxsize=2**14)
def _multiply_shifts(ring: FractionRing, left: Shifts, right: Shifts) -> _ShiftProduct:
    first, second = dict(left), dict(right)
    shifts, left_map, right_map, factor = [], [], [], ring.one
    for slot, site in enumerate(sorted(first | second)):
        a, b = first.get(site, 0), second.get(site, 0)
        # The levels of the ket, of the intermediate state and of the bra, relative to n.
        ket = max(-a - b, 0)
        middle, bra = ket + b, ket + b + a
        shifts.append((site, a + b))
        left_map += [(slot, min(middle, bra))] * (site in first)
        right_map += [(slot, min(middle, ket))] * (site in second)
        if a * b < 0:  # The levels that are crossed twice each give a factor.
            top = middle if b > 0 else min(ket, bra)
            factor *= compute_falling_factorial(ring, slot, top, min(abs(a), abs(b)))
    return _ShiftProduct(tuple(shifts), tuple(left_map), tuple(right_map), factor)


class _ProductSum:
    """Accumulates products of ladder words in `space`. `is_needed` filters the resulting words."""

    def __init__(
        self, ring: FractionRing, space: Space, is_needed: Callable[[Word], bool] | None = None
    ) -> None:
        self._ring, self._space, self._is_needed = ring, space, is_needed
        self._total: Terms = {}
        self._mapped: dict[tuple[int, SlotMap], Scalar] = {}
        self._canonicalize = cache(space.canonicalize)

    def _map_slots(self, scalar: Scalar, slot_map: SlotMap) -> Scalar:
        if (key := (id(scalar), slot_map)) not in self._mapped:
            self._mapped[key] = map_weights(scalar, lambda weight: weight.map_slots(slot_map))
        return self._mapped[key]

    def add_product(self, finite_words: list[tuple[Word, Any, int]], left: Any, right: Any) -> None:
        """Add Σ weight·i^phase·word, times the product of two pairs (shifts, scalar)."""
        product = _multiply_shifts(self._ring, left[0], right[0])
        scalar = None
        for finite, weight, phase in finite_words:
            word = self._canonicalize(
                join_word(finite, product.shifts) if product.shifts else finite
            )
            if self._is_needed and not self._is_needed(word):
                continue
            if scalar is None:
                scalar = scalars.multiply(
                    self._map_slots(left[1], product.left_map),
                    self._map_slots(right[1], product.right_map),
                )
            factor = -weight if phase & 2 else weight
            factor = factor if product.factor.is_one() else product.factor * factor
            scalars.accumulate(
                self._total.setdefault(word, {}),
                scalars.multiply_by_phase(scalar, phase & 1),
                factor,
            )

    def get_terms(self) -> Terms:
        return map_all_weights(self._total, FractionSum.compact)


def multiply_ladders(ring: FractionRing, space: Space, left: Terms, right: Terms) -> Terms:
    """Return the product of two finite operators."""
    total = _ProductSum(ring, space)
    for (a, first), (b, second) in cartesian(left.items(), right.items()):
        (a_finite, a_shifts), (b_finite, b_shifts) = split_word(a), split_word(b)
        products: Any = multiply_words(a_finite, b_finite)
        total.add_product(products, (a_shifts, first), (b_shifts, second))
    return total.get_terms()


def compute_bracket(
    ring: FractionRing,
    spaces: tuple[Space, Space],
    left: Terms,
    right: Terms,
    is_needed: Callable[[Word], bool] | None = None,
) -> Terms:
    """Return i[left, right] in the space of `right`, which may be finite if the other is not."""
    is_large = len(left) * len(right) >= _MIN_PLAIN_PAIRS and spaces[0] is spaces[1]
    if is_large and not count_slots([*left, *right]):
        bracket = terms.compute_bracket(spaces[1], flatten_weights(left), flatten_weights(right))
        return map_all_weights(restore_weights(ring, bracket), FractionSum.compact)
    total = _ProductSum(ring, spaces[1], is_needed)
    for a, first, b, second in _find_pairs(spaces[0], left, right):
        (a_finite, a_shifts), (b_finite, b_shifts) = split_word(a), split_word(b)
        products = multiply_words(a_finite, b_finite)
        if dict(a_shifts).keys().isdisjoint(dict(b_shifts)):  # The boson parts commute.
            if words := [(word, 2 * c, 2) for word, c, is_imaginary in products if is_imaginary]:
                total.add_product(words, (a_shifts, first), (b_shifts, second))
            continue
        # Words are Hermitian, so the reversed product has the conjugate weights.
        forward = [(word, c, 1 + is_imaginary) for word, c, is_imaginary in products]
        backward = [(word, c, 3 - is_imaginary) for word, c, is_imaginary in products]
        total.add_product(forward, (a_shifts, first), (b_shifts, second))
        total.add_product(backward, (b_shifts, second), (a_shifts, first))
    return total.get_terms()


def _find_pairs(
    space: Space, left: Terms, right: Terms
) -> Iterator[tuple[Word, Scalar, Word, Scalar]]:
    """Yield the translates of the words of `left` with the words of `right` that they overlap."""
    items = list(left.items())
    by_site: dict[int, list[tuple[int, int]]] = {}
    for index, (word, _) in enumerate(items):
        for site, _ in word:
            by_site.setdefault(space.map_to_unit_cell(site), []).append((index, site))
    odd_words = [(index, 0) for index, (word, _) in enumerate(items) if is_odd(word)]
    for word, scalar in right.items():
        translates = dict.fromkeys(odd_words if odd_words and is_odd(word) else ())
        for site, _ in word:
            for index, left_site in by_site.get(space.map_to_unit_cell(site), ()):
                translates[index, site - left_site] = None
        for index, shift in translates:
            yield shift_word(items[index][0], shift), items[index][1], word, scalar
