"""The averaging scheme of a Schrieffer-Wolff transformation.

In the interaction picture of H0, d/dt is ∂/∂t + i[H0, ·]. A transition that raises H0 by Δ, times
exp(iνt), is an eigenvector of it with the eigenvalue i(Δ + ν). So the recursion's average keeps the
transitions with Δ + ν = 0, and its integral divides the others by i(Δ + ν).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, product as cartesian
from math import prod
from textwrap import shorten
from typing import Any, NamedTuple

from flint import fmpq

from symfloq.algebra import terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import (
    CONSTANT_FUNCTION,
    FREQUENCY_DIGITS,
    TimeBasisFunction,
)
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.sites import IDENTITY, SiteAlgebra
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Terms, Word, shift_word
from symfloq.errors import InputError
from symfloq.expansion.blocks import ladders, matrix_units
from symfloq.expansion.blocks.fraction_sums import FractionSum, map_weights
from symfloq.expansion.blocks.ladder_sums import LadderSum
from symfloq.expansion.blocks.ladders import BOSON, Shifts
from symfloq.expansion.blocks.matrix_units import Unit
from symfloq.expansion.blocks.number_operator import create_operator
from symfloq.expansion.blocks.ring import FactorKind, FractionRing, Polynomial
from symfloq.expansion.recursion import PiecewiseTerms
from symfloq.limits import require_memory

MAX_RESONANT_LEVEL = 7
"""Resonances of single Fock states are kept up to this level. Any above it stay as poles.

With numerical frequencies, almost every denominator of several bosons is zero at some high levels.
"""
_MAX_SEARCHED_STATES = 4096
_BYTES_PER_TERM = 1500

Units = tuple[tuple[int, Unit], ...]
"""Pairs (site, matrix unit), sorted by site."""
LocalTerms = list[tuple[Word, Polynomial]]
"""The terms of a diagonal operator that act on some sites."""


class Gap(NamedTuple):
    """An energy denominator, and one transition that has it."""

    energy: Polynomial
    units: Units
    shifts: Shifts


class _Solution(NamedTuple):
    """The factors by which a transition enters the Hamiltonian and the generator."""

    kept: FractionSum
    inverse: FractionSum
    forbidden: FractionSum
    """The part of `kept` that changes a conserved operator."""
    energy: Polynomial


class SchriefferWolffScheme:
    """An `AveragingScheme` on ladder words. Its order n is of order n + 1 in the perturbation.

    Args:
        ring: A ring with the variables of `diagonals` and of the drive's frequencies.
        space: The space of all terms.
        metadata: The joint metadata of the model.
        perturbation: The plain terms of V.
        diagonals: The plain terms of H0, and then of each conserved operator.
        has_conserved: Whether the conserved operators, and not H0, decide which terms are kept.
    """

    def __init__(
        self,
        ring: FractionRing,
        space: Space,
        metadata: OperatorMetadata,
        perturbation: Terms,
        diagonals: Sequence[Terms],
        has_conserved: bool,
    ) -> None:
        self.ring, self.space, self.metadata = ring, space, metadata
        self.hamiltonian = [ladders.from_plain_terms(ring, perturbation)]
        self.multiply_for_average: terms.Multiplication = _multiply_for_average
        self.gaps: list[dict[Any, Gap]] = []
        """The energy denominators of each call of `integrate`."""
        self._has_conserved = has_conserved
        self._is_static = all(map(scalars.is_static, perturbation.values()))
        self._terms_by_site: list[dict[int, list[tuple[int, Word, Polynomial]]]] = []
        for diagonal in diagonals:
            by_site: dict[int, Any] = {}
            self._terms_by_site.append(by_site)
            for word, scalar in diagonal.items():
                for site, _ in word:
                    entry = site, word, ring.from_scalar(scalar)
                    by_site.setdefault(space.map_to_unit_cell(site), []).append(entry)
        self._find_local_terms = cache(self._find_local_terms)  # type: ignore[method-assign]
        self._solutions: dict[Any, _Solution] = {}
        self._may_keep = cache(lambda word: self._has_kept_part(word))

    def compute_bracket(self, left: Terms, right: Terms, multiply: terms.Multiplication) -> Terms:
        """The `Bracket` of ladder words. For an average it omits boson words with no kept part."""
        is_filtered = multiply is _multiply_for_average and self._is_static
        spaces = self.space, self.space
        return ladders.compute_bracket(
            self.ring, spaces, left, right, self._may_keep if is_filtered else None
        )

    def _has_kept_part(self, word: Word) -> bool:
        if not ladders.split_word(word)[1]:
            return True
        unit = {scalars.CONSTANT: FractionSum(self.ring, {(): self.ring.one})}
        return bool(self.average([{word: unit}]))

    def broadcast(self, static: Terms) -> PiecewiseTerms:
        return [static]

    def average(self, rate: PiecewiseTerms) -> Terms:
        return self._map_transitions(rate[0], lambda solution, *_: solution.kept)

    def integrate(self, rate: PiecewiseTerms) -> PiecewiseTerms:
        gaps: dict[Any, Gap] = {}

        def invert(solution: _Solution, units: Units, shifts: Shifts) -> FractionSum:
            if solution.inverse:
                gaps.setdefault((id(solution), shifts), Gap(solution.energy, units, shifts))
            return solution.inverse

        solved = self._map_transitions(rate[0], invert)
        self.gaps.append(gaps)
        return [{word: scalars.multiply_by_phase(scalar, 3) for word, scalar in solved.items()}]

    def to_operator(self, words: Terms, order: int) -> Any:
        return create_operator(LadderSum(self.ring, self.space, words, self.metadata))

    def to_kick(self, kick: PiecewiseTerms, order: int) -> Any:
        return self.to_operator(kick[0], order)

    to_residual = to_kick

    def require_no_resonance(self, kept: Terms, order: int) -> None:
        """Raise `InputError` if `kept`, of order `order` in V, changes a conserved operator."""
        if not self._has_conserved:
            return
        forbidden = self._map_transitions(kept, lambda solution, *_: solution.forbidden)
        for word, scalar in forbidden.items():
            shifts = ladders.split_word(word)[1]
            states = cartesian(range(MAX_RESONANT_LEVEL + 1), repeat=len(shifts))
            for state in sorted(islice(states, _MAX_SEARCHED_STATES), key=sum):
                slot_map = tuple((None, level) for level in state)
                if any(weight.map_slots(slot_map).drop_zeros() for weight in scalar.values()):
                    term = self.to_operator(forbidden, order)
                    raise InputError(
                        f"the energy denominator of the term {shorten(repr(term), 300)}, at order "
                        f"{order}, is zero, but the term changes a conserved operator. Remove that "
                        "operator from conserved to keep the term, or detune H0."
                    )

    def get_algebra(self, site: int) -> SiteAlgebra:
        """Return the algebra of `site`, which may lie outside the first cell."""
        return self.metadata.get_site_algebra(self.space.map_to_unit_cell(site))

    def _find_local_terms(self, sites: tuple[int, ...]) -> list[LocalTerms]:
        """Return the terms of H0, and of each conserved operator, that act on one of `sites`."""
        return [
            list(
                {
                    shift_word(word, site - term_site): weight
                    for site in sites
                    for term_site, word, weight in by_site.get(
                        self.space.map_to_unit_cell(site), ()
                    )
                }.items()
            )
            for by_site in self._terms_by_site
        ]

    def _map_transitions(
        self, words: Terms, select: Callable[[_Solution, Units, Shifts], FractionSum]
    ) -> Terms:
        """Multiply each transition in `words` by the factor that `select` returns for it."""
        groups: dict[tuple[int, ...], Terms] = {}
        for word, scalar in words.items():
            finite, shifts = ladders.split_word(word)
            changed = [site for site, shift in shifts if shift] + [
                site
                for site, letter in finite
                if matrix_units.get_diagonal(self.get_algebra(site), letter) is None
            ]
            groups.setdefault(tuple(sorted(changed)), {})[word] = scalar
        pairs = [pair for item in groups.items() for pair in self._map_group(*item, select)]
        total = ladders.drop_markers(self.space, terms.collect_terms(pairs))
        return ladders.map_all_weights(total, lambda weight: weight.drop_zeros().compact())

    def _map_group(
        self, changed: tuple[int, ...], words: Terms, select: Callable[..., FractionSum]
    ) -> Iterator[tuple[Word, Scalar]]:
        """Apply `_map_transitions` to words that change the state of the sites `changed`."""
        local_terms = self._find_local_terms(changed)
        factors = {factor for part in local_terms for word, _ in part for factor in word}
        bosons = {site for site, letter in factors if ladders.is_boson(letter)}
        sites = sorted({site for site, _ in factors} - bosons)
        # A key is (letters or units on `sites`, the other finite letters, shifts).
        pairs: list[Any] = []
        for word, scalar in words.items():
            finite, shifts = ladders.split_word(word)
            letters, extended = dict(finite), dict.fromkeys(bosons, 0) | dict(shifts)
            slot_map = tuple((sorted(extended).index(site), 0) for site, _ in shifts)
            codes = tuple([letters.pop(site, IDENTITY) for site in sites])
            key = codes, tuple(letters.items()), tuple(sorted(extended.items()))
            pairs.append((key, map_weights(scalar, lambda w, m=slot_map: w.map_slots(m))))  # type: ignore[misc]
        pairs = list(terms.collect_terms(pairs).items())  # Words may differ only in markers.
        algebras = list(map(self.get_algebra, sites))
        images = {}
        for key, scalar in _change_basis(pairs, algebras, matrix_units.to_units):
            units, shifts = tuple(zip(sites, key[0], strict=True)), key[2]
            changes = [self._list_changes(part, dict(units), shifts) for part in local_terms]
            image: Scalar = {}
            for basis, amplitude in scalars.group_by_time_basis(scalar).items():
                for frequency, wave in _split_exponentials(self.ring, basis):
                    if factor := select(self._solve(changes, frequency), units, shifts):
                        part = scalars.multiply(scalars.scale(amplitude, factor), wave)
                        scalars.accumulate(image, part)
            images[key] = image
        for (codes, rest, shifts), scalar in _change_basis(
            list(images.items()), algebras, matrix_units.to_letters
        ):
            letters_on_sites = [pair for pair in zip(sites, codes, strict=True) if pair[1]]
            word = ladders.join_word(tuple(sorted([*rest, *letters_on_sites])), shifts)
            yield self.space.canonicalize(word), scalar

    def _list_changes(
        self, local_terms: LocalTerms, units: dict[int, Unit], shifts: Shifts
    ) -> list[Polynomial]:
        """Return the change of each diagonal term in a transition: its bra less its ket."""
        slots = {site: (slot, shift) for slot, (site, shift) in enumerate(shifts)}
        changes = []
        for word, weight in local_terms:
            bra = ket = 1
            for site, letter in word:
                if site in units:
                    diagonal: Any = matrix_units.get_diagonal(self.get_algebra(site), letter)
                    row, column = units[site]
                    bra, ket = bra * diagonal.get(row, 0), ket * diagonal.get(column, 0)
                else:
                    (slot, shift), count = slots[site], BOSON.get_indices(letter)[0]
                    bra *= ladders.compute_falling_factorial(self.ring, slot, max(shift, 0), count)
                    ket *= ladders.compute_falling_factorial(self.ring, slot, max(-shift, 0), count)
            if bra != ket:
                changes.append(weight * (bra - ket))
        return changes

    def _solve(self, changes: list[list[Polynomial]], frequency: Polynomial) -> _Solution:
        ring = self.ring
        totals = [sum(part, ring.one * 0) for part in changes]
        if (key := (*map(str, totals), str(frequency))) not in self._solutions:
            energy = _add_energies(ring, [*changes[0], frequency])
            if ring.has_root(energy, MAX_RESONANT_LEVEL):
                resonant = FractionSum.from_function(ring, energy, FactorKind.DELTA)
                inverse = FractionSum.from_function(ring, energy, FactorKind.INVERSE)
            else:
                resonant = FractionSum(ring, {})
                inverse = FractionSum.from_function(ring, energy, FactorKind.POLE)
            one = FractionSum(ring, {(): ring.one})
            charges = (_add_energies(ring, part) for part in changes[1:])
            allowed = prod(
                (FractionSum.from_function(ring, charge, FactorKind.DELTA) for charge in charges),
                start=one,
            )
            forbidden = (resonant * (one + -allowed)).cancel()
            if self._has_conserved and frequency.is_zero():
                resonant, inverse = allowed + forbidden, (inverse * (one + -allowed)).cancel()
            self._solutions[key] = _Solution(resonant, inverse, forbidden, energy)
        return self._solutions[key]


def _multiply_for_average(left: Scalar, right: Scalar) -> Scalar:
    """Return the whole product: a resonance may keep any frequency. It marks an average."""
    return scalars.multiply(left, right)


def _change_basis(
    pairs: list[Any], algebras: list[SiteAlgebra], expand: Callable[[SiteAlgebra, Any], Any]
) -> list[Any]:
    """Expand the codes of the keys one site at a time, so that terms cancel early."""
    for index, algebra in enumerate(algebras):
        require_memory(len(pairs) * (algebra.dimension or 0) * _BYTES_PER_TERM, "the next order")
        total: dict[Any, Scalar] = {}
        for (codes, *rest), scalar in pairs:
            for code, weight, phase in expand(algebra, codes[index]):
                key = (*codes[:index], code, *codes[index + 1 :]), *rest
                part = scalars.multiply_by_phase(scalar, phase & 1)
                scalars.accumulate(
                    total.setdefault(key, {}), part, -weight if phase & 2 else weight
                )
        pairs = [pair for pair in total.items() if pair[1]]
    return pairs


def _split_exponentials(
    ring: FractionRing, basis: TimeBasisFunction
) -> list[tuple[Polynomial, Scalar]]:
    """Return a cosine or a sine as pairs (ν, c·exp(iνt))."""
    if basis is CONSTANT_FUNCTION:
        return [(ring.one * 0, scalars.ONE)]
    frequency = ring.from_scalar(scalars.get_frequency(basis))
    half: Scalar = {(basis, ()): fmpq(1, 2)}
    quadrature = scalars.multiply_by_phase({(basis.quadrature, ()): fmpq(1, 2)}, 1 + 2 * basis.sine)
    return [
        (frequency * sign, scalars.add([half, scalars.scale(quadrature, sign)])) for sign in (1, -1)
    ]


def _add_energies(ring: FractionRing, parts: list[Polynomial]) -> Polynomial:
    """Return the sum without rounding errors, so that 0.1 + 0.2 is resonant with 0.3."""
    weights = [part.to_dict() for part in parts]
    return ring.context.from_dict(
        {
            degrees: total
            for degrees, total in sum(parts, ring.one * 0).terms()
            if abs(total) * 10**FREQUENCY_DIGITS > max(abs(w.get(degrees, 0)) for w in weights)
        }
    )
