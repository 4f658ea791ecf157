"""Sums of fractions with factored denominators: the weights of a Schrieffer-Wolff coefficient.

A common denominator grows exponentially with the number of independent factors. Separate fractions
grow as fast with the order when there are few parameters. So fractions are merged only where their
factors span a plane, or where the result is shorter.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from math import comb, prod
from typing import Any

from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.monomials import Indeterminate, IndeterminateKind
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.expansion.blocks.ring import (
    Denominator,
    FactorKind,
    FractionRing,
    Polynomial,
    SlotMap,
    is_polynomial,
)

Fraction = tuple[Denominator, Polynomial]

_MAX_SEPARATE_FRACTIONS = 4
"""More fractions than this, with factors in one plane, are faster over a common denominator."""
_MAX_MERGED_TERMS = 2000
"""A common denominator is not tried if its numerator is estimated to have more terms."""


class FractionSum:
    """An immutable sum of fractions. Scalars use it as a weight, in place of a rational."""

    __slots__ = ("fractions", "is_reduced", "is_simplified", "ring")

    def __init__(self, ring: FractionRing, fractions: dict[Denominator, Polynomial]) -> None:
        self.ring, self.fractions = ring, fractions
        self.is_reduced = self.is_simplified = False  # whether it is a result of these methods

    @classmethod
    def from_fractions(cls, ring: FractionRing, fractions: Iterable[Fraction]) -> FractionSum:
        """Return the sum of pairs (denominator, numerator)."""
        return cls(ring, _accumulate({}, fractions))

    @classmethod
    def from_function(
        cls, ring: FractionRing, polynomial: Polynomial, kind: FactorKind
    ) -> FractionSum:
        """Return the inverse or the Kronecker delta of `polynomial`."""
        factored = ring.factorize(polynomial, kind)
        return cls(ring, {} if factored is None else {factored[1]: ring.one * factored[0]})

    def __bool__(self) -> bool:
        return bool(self.fractions)

    def __add__(self, other: FractionSum) -> FractionSum:
        if len(other.fractions) > len(self.fractions):
            return other + self
        return FractionSum(self.ring, _accumulate(dict(self.fractions), other.fractions.items()))

    def __neg__(self) -> FractionSum:
        return self * -1

    def __mul__(self, other: Any) -> FractionSum:
        """Multiply by another sum, or by a non-zero rational or polynomial."""
        if type(other) is not FractionSum:
            return FractionSum(self.ring, {d: n * other for d, n in self.fractions.items()})
        products = (
            (tuple(sorted(left + right)), first * second)
            for left, first in self.fractions.items()
            for right, second in other.fractions.items()
        )
        return FractionSum(self.ring, _accumulate({}, products))

    __rmul__ = __mul__

    @property
    def is_polynomial_in_numbers(self) -> bool:
        """Whether no denominator depends on a boson number."""
        return not any(self.ring.factors[i].slots for d in self.fractions for i in d)

    def map_slots(self, slot_map: SlotMap) -> FractionSum:
        """Return the sum after renumbering, shifting or fixing its boson numbers."""
        if all(image == (slot, 0) for slot, image in enumerate(slot_map)):
            return self
        ring = self.ring
        images = ring.get_images(slot_map)
        return self.transform(
            ring,
            lambda numerator: numerator.compose(*images),
            lambda i: ring.map_factor(i, slot_map),
        )

    def transform(
        self,
        ring: FractionRing,
        map_numerator: Callable[[Polynomial], Polynomial],
        map_factor: Callable[[int], tuple[Any, Denominator] | None],
    ) -> FractionSum:
        """Return the sum in `ring`. `map_factor` returns what `FractionRing.factorize` does."""
        fractions = []
        for denominator, numerator in self.fractions.items():
            if fraction := _join_factors(map(map_factor, denominator)):
                fractions.append((fraction[0], map_numerator(numerator) * fraction[1]))
        return FractionSum.from_fractions(ring, fractions)

    def compact(self) -> FractionSum:
        """Return the form that is fastest in further products."""
        if len(self.fractions) <= _MAX_SEPARATE_FRACTIONS:
            return self
        fractions: list[Fraction] = []
        for (_, span), group in (
            (self if self.is_reduced else self.cancel())._group(self._get_merge_key).items()
        ):
            is_merged = len(span) <= 2 and len(group) > _MAX_SEPARATE_FRACTIONS
            fractions += merge_fractions(self.ring, group) if is_merged else group
        return FractionSum.from_fractions(self.ring, fractions)

    def cancel(self) -> FractionSum:
        """Return the sum with each fraction in lowest terms."""
        total = self
        while True:
            fractions = [f for pair in total.fractions.items() for f in _cancel(self.ring, *pair)]
            total = FractionSum.from_fractions(self.ring, fractions)
            if len(total.fractions) == len(fractions):  # No sum has formed that might cancel.
                return total

    def drop_zeros(self) -> FractionSum:
        """Return the sum in lowest terms, without the groups of fractions that add up to zero."""
        if self.is_reduced:
            return self
        total = self.cancel()
        for get_key in (self._get_singular_factors, self._get_merge_key):
            if len(total.fractions) < 2:
                break
            groups = [g for g in total._group(get_key).values() if not self._is_zero(g)]
            total = FractionSum(self.ring, dict(fraction for g in groups for fraction in g))
        total.is_reduced = True
        return total

    def simplify(self) -> FractionSum:
        """Return a short form. Different number-dependent denominators stay separate."""
        if self.is_simplified:
            return self
        total = self.drop_zeros()
        for get_key in (self._get_merge_key, self._get_number_factors):
            fractions: list[Fraction] = []
            for group in total._group(get_key).values():
                if len(group) > 1 and _estimate_terms(self.ring, group) <= _MAX_MERGED_TERMS:
                    group = min(merge_fractions(self.ring, group), group, key=_measure_length)
                fractions += group
            total = FractionSum.from_fractions(self.ring, fractions)
        total.is_reduced = total.is_simplified = True
        return total

    def _group[K](self, get_key: Callable[[Denominator], K]) -> dict[K, list[Fraction]]:
        groups: dict[K, list[Fraction]] = {}
        for fraction in self.fractions.items():
            groups.setdefault(get_key(fraction[0]), []).append(fraction)
        return groups

    def _get_number_factors(self, denominator: Denominator) -> Denominator:
        factors = self.ring.factors
        return tuple([i for i in denominator if factors[i].slots or factors[i].may_vanish])

    def _get_singular_factors(self, denominator: Denominator) -> frozenset[int]:
        return frozenset([i for i in denominator if self.ring.factors[i].may_vanish])

    def _get_merge_key(self, denominator: Denominator) -> tuple[Denominator, tuple[Any, ...]]:
        number_factors = self._get_number_factors(denominator)
        return number_factors, self.ring.get_span(frozenset(denominator).difference(number_factors))

    def _is_zero(self, fractions: list[Fraction]) -> bool:
        """Test at a random point modulo a 64-bit prime, which errs about once in 10^17."""
        if len(fractions) < 2:
            return False
        ring = self.ring
        values = (
            prod(
                [ring.factors[i].sample for i in denominator],
                start=ring.sample_polynomial(numerator),
            )
            for denominator, numerator in fractions
        )
        return not sum(values)


def _accumulate(
    total: dict[Denominator, Polynomial], fractions: Iterable[Fraction]
) -> dict[Denominator, Polynomial]:
    for denominator, numerator in fractions:
        if denominator in total:
            numerator = total[denominator] + numerator
        if numerator.is_zero():
            total.pop(denominator, None)
        else:
            total[denominator] = numerator
    return total


def _join_factors(
    factors: Iterable[tuple[Any, Denominator] | None],
) -> tuple[Denominator, Any] | None:
    indices: list[int] = []
    weight = 1
    for factor in factors:
        if factor is None:
            return None
        weight *= factor[0]
        indices += factor[1]
    return tuple(sorted(indices)), weight


def _cancel(
    ring: FractionRing, denominator: Denominator, numerator: Polynomial
) -> Iterator[Fraction]:
    """Yield fractions in lowest terms that add up to the given one, on every Fock state."""
    remaining = list(denominator)
    for index in dict.fromkeys(denominator):
        polynomial, kind, _, may_vanish, _ = ring.factors[index]
        if kind is FactorKind.DELTA:
            numerator %= polynomial
            others = [i for i in remaining if i != index]
            remaining = sorted([*others, index])
            images = [ring.reduce_factor(other, index) for other in others]
            if images != [(1, (other,)) for other in others]:
                if reduced := _join_factors([*images, (1, (index,))]):
                    yield from _cancel(ring, reduced[0], numerator * reduced[1])
                return
            continue
        while index in remaining and not numerator.is_constant() and not polynomial.is_zero():
            quotient, remainder = divmod(numerator, polynomial)
            if not remainder.is_zero():
                break
            if kind is FactorKind.POLE:  # The term annihilates the states at the pole.
                inverse = ring.intern_factor(polynomial, FactorKind.INVERSE)
                renamed = sorted(inverse if i == index else i for i in remaining)
                yield from _cancel(ring, tuple(renamed), numerator)
                return
            numerator = quotient
            remaining.remove(index)
            is_last = may_vanish and index not in remaining
            if is_last and (
                delta := ring.factorize(polynomial, FactorKind.DELTA)
            ):  # d/d = 1 - δ(d)
                yield from _cancel(ring, tuple(sorted((*remaining, *delta[1]))), -numerator)
    if not numerator.is_zero():
        yield tuple(remaining), numerator


def _compute_common_denominator(fractions: list[Fraction]) -> Counter[int]:
    common: Counter[int] = Counter()
    for denominator, _ in fractions:
        common |= Counter(denominator)
    return common


def merge_fractions(ring: FractionRing, fractions: list[Fraction]) -> list[Fraction]:
    """Return the sum in lowest terms. The factors that may vanish must be the same in all."""

    def merge(group: list[Fraction]) -> Fraction:
        if len(group) == 1:
            return group[0]
        halves = [merge(group[: len(group) // 2]), merge(group[len(group) // 2 :])]
        common = _compute_common_denominator(halves)
        first, second = (
            prod((ring.factors[i].polynomial for i in (common - Counter(d)).elements()), start=n)
            for d, n in halves
        )
        return tuple(sorted(common.elements())), first + second

    return list(_cancel(ring, *merge(sorted(fractions, key=lambda fraction: fraction[0]))))


def _estimate_terms(ring: FractionRing, fractions: list[Fraction]) -> int:
    common = _compute_common_denominator(fractions)
    degree = common.total() - min(len(denominator) for denominator, _ in fractions)
    monomials = {m for index in common for m in ring.factors[index].polynomial.monoms()}
    return min(comb(degree + len(monomials) - 1, degree), 3**degree)


def _measure_length(fractions: list[Fraction]) -> int:
    """Return the size of the expanded sum, in which each term repeats its denominator."""
    return sum(len(numerator) * (2 + len(set(denominator))) for denominator, numerator in fractions)


def list_denominator_parameters(coefficients: Iterable[Scalar]) -> set[Indeterminate]:
    """Return the parameters in the polynomial denominators of plain scalars."""
    powers = {power for scalar in coefficients for _, monomial in scalar for power in monomial}
    divisors = (_get_polynomial_base(base) for base, k in powers if k < 0)
    return set().union(*(scalars.collect_indeterminates(d) for d in divisors if d))


def _get_polynomial_base(base: Indeterminate) -> Scalar | None:
    if base.name:
        return scalars.from_power(base)
    if base.kind is not IndeterminateKind.OPAQUE or not base.expr.is_Add:
        return None
    scalar = from_sympy.from_real(base.expr)
    is_valid = scalars.is_static(scalar) and all(is_polynomial(m) for _, m in scalar)
    return scalar if is_valid else None


def absorb_variables(ring: FractionRing, scalar: Scalar) -> Scalar:
    """Move the variables of `ring` from the keys of `scalar` to its weights, of either type."""
    total: Scalar = {}
    for (basis, monomial), weight in scalar.items():
        if type(weight) is not FractionSum:
            weight = FractionSum(ring, {(): ring.one * weight})
        rest = []
        for base, exponent in monomial:
            value = _get_polynomial_base(base) if isinstance(exponent, int) else None
            if not value or not scalars.collect_indeterminates(value) <= ring.generators.keys():
                rest.append((base, exponent))
                continue
            power = ring.from_scalar(value) ** abs(exponent)
            is_inverse = exponent < 0
            weight *= (
                FractionSum.from_function(ring, power, FactorKind.INVERSE) if is_inverse else power
            )
        scalars.accumulate(total, {(basis, tuple(rest)): weight})
    return total


def map_weights(scalar: Scalar, function: Callable[[FractionSum], FractionSum]) -> Scalar:
    """Return `scalar` with `function` applied to each weight."""
    return {key: image for key, weight in scalar.items() if (image := function(weight))}


def to_plain_scalar(scalar: Scalar) -> Scalar:
    """Return a scalar that is free of boson numbers, with rational weights."""
    total: Scalar = {}
    for key, weight in scalar.items():
        ring = weight.ring
        for denominator, numerator in weight.fractions.items():
            factor = scalars.multiply(
                {key: scalars.ONE[scalars.CONSTANT]}, ring.get_inverse_scalar(denominator)
            )
            scalars.accumulate(total, scalars.multiply(ring.to_scalar(numerator), factor))
    return total
