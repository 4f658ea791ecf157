"""Moves indeterminates from a scalar's keys into FLINT polynomials, which multiply in C."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from math import lcm
from typing import Any, Self

from flint import fmpq_mpoly_ctx, fmpz_poly

from symfloq.algebra.coefficients import monomials, scalars
from symfloq.algebra.coefficients.monomials import (
    Exponent,
    Indeterminate,
    IndeterminateKind,
    Monomial,
)
from symfloq.algebra.coefficients.scalars import Scalar

MAX_VARIABLES = 48
"""FLINT stores an exponent for every variable in every monomial, so beyond this keys are faster."""
_MAX_PHASE_DEGREE = 100
"""A phase of higher degree in its unit comes from floats, and stays in the keys."""


class PolynomialPacking:
    """A polynomial ring whose variables are given powers of indeterminates."""

    def __init__(self, variables: Sequence[tuple[Indeterminate, Exponent]]) -> None:
        self._variables = sorted(variables)
        self._indices = {(base, unit > 0): k for k, (base, unit) in enumerate(self._variables)}
        # With a variable and its inverse, different terms of a polynomial may unpack to one.
        self._has_inverse_pairs = len(dict(self._variables)) < len(self._variables)
        self._ring = fmpq_mpoly_ctx.get(("x", len(variables)), "lex") if variables else None
        self._relations = self._list_relations()
        self._split_monomial = cache(self._split_monomial)  # type: ignore[method-assign]

    def _list_relations(self) -> list[Any]:
        """Return the polynomials that vanish: x·x⁻¹ - 1, and the cyclotomic one of a root of 1."""
        generators, relations = self._ring.gens() if self._ring else (), []
        for index, (base, unit) in enumerate(self._variables):
            if base == monomials.ROOT_OF_UNITY:
                weights = fmpz_poly.cyclotomic(2 * unit.denominator).coeffs()
                relations.append(sum(c * generators[index] ** k for k, c in enumerate(weights)))
            elif unit > 0 and (base, False) in self._indices:
                relations.append(generators[index] * generators[self._indices[base, False]] - 1)
        return relations

    @classmethod
    def from_scalars(cls, coefficients: Iterable[Scalar], packs_phases: bool = False) -> Self:
        """Return the packing in which products of `coefficients` are fastest.

        With `packs_phases`, each static phase exp(iφ) and its inverse are two more variables.
        """
        exponents: dict[Indeterminate, set[Exponent]] = {}
        for scalar in coefficients:
            for _, monomial in scalar:
                for base, exponent in monomial:
                    exponents.setdefault(base, set()).add(exponent)
        variables = [
            (base, min(powers) if min(powers) > 0 else max(powers))
            for base, powers in exponents.items()
            if base.kind in (IndeterminateKind.PARAMETER, IndeterminateKind.OPAQUE)
            and monomials.TIME not in base.names
        ]
        for base, powers in exponents.items() if packs_phases else ():
            unit = Fraction(1, lcm(*(power.denominator for power in powers)))
            is_static_phase = (
                base.kind is IndeterminateKind.PHASE and monomials.TIME not in base.names
            )
            is_small = max(max(powers), -min(powers)) / unit <= _MAX_PHASE_DEGREE
            if is_static_phase and is_small and len(variables) + 2 <= MAX_VARIABLES:
                variables += [(base, unit)] + [(base, -unit)] * (base != monomials.ROOT_OF_UNITY)
        return cls(variables if len(variables) <= MAX_VARIABLES else [])

    def _split_monomial(self, monomial: Monomial) -> tuple[Monomial, tuple[int, ...]]:
        """Return the factors that stay in the key, and the degree in each variable."""
        degrees, rest = [0] * len(self._variables), []
        for base, exponent in monomial:
            power = exponent % 2 if base == monomials.ROOT_OF_UNITY else exponent
            index = self._indices.get((base, power > 0))
            if index is not None:
                degree, remainder = divmod(power, self._variables[index][1])
                if degree > 0 and not remainder:
                    degrees[index] = int(degree)
                    continue
            rest.append((base, exponent))
        return tuple(rest), tuple(degrees)

    def pack(self, scalar: Scalar) -> Scalar:
        """Return `scalar` with polynomial weights."""
        if self._ring is None:
            return scalar
        polynomials: dict[scalars.TermKey, dict[tuple[int, ...], Any]] = {}
        for (basis, monomial), weight in scalar.items():
            rest, degrees = self._split_monomial(monomial)
            terms = polynomials.setdefault((basis, rest), {})
            terms[degrees] = terms.get(degrees, 0) + weight
        return self.reduce({key: self._ring.from_dict(terms) for key, terms in polynomials.items()})

    @property
    def has_phases(self) -> bool:
        """Whether `reduce` can change a scalar."""
        return bool(self._relations)

    def reduce(self, packed: Scalar) -> Scalar:
        """Move the phases that arithmetic left in the keys into the weights, and cancel them."""
        if self._ring is None or not self._relations:
            return packed
        total: Scalar = {}
        for (basis, monomial), weight in packed.items():
            rest, degrees = self._split_monomial(monomial)
            polynomial = weight * self._ring.term(1, degrees)
            total[basis, rest] = total.get((basis, rest), 0) + polynomial
        for relation in self._relations:
            total = {key: polynomial % relation for key, polynomial in total.items()}
        return {key: polynomial for key, polynomial in total.items() if polynomial}

    def build_monomial(self, rest: Monomial, degrees: tuple[Any, ...]) -> Monomial:
        """Return `rest` times the variables of the ring raised to `degrees`."""
        powers = dict(rest)
        for (base, unit), degree in zip(self._variables, degrees, strict=True):
            if degree:
                total = powers.get(base, 0) + unit * int(degree)
                powers[base] = total.numerator if total.denominator == 1 else total
        return tuple(sorted(power for power in powers.items() if power[1]))

    def unpack(self, packed: Mapping[Any, Scalar]) -> dict[Any, Scalar]:
        """Return the non-zero scalars of `packed` with rational weights, by the same keys."""
        if self._ring is None:
            return dict(packed)
        build_monomial = cache(self.build_monomial)
        unpacked = {
            label: scalars.add(
                {(basis, build_monomial(rest, degrees)): weight}
                for (basis, rest), polynomial in scalar.items()
                for degrees, weight in polynomial.terms()
            )
            if self._has_inverse_pairs
            else scalars.add(
                {
                    (basis, build_monomial(rest, degrees)): weight
                    for degrees, weight in polynomial.terms()
                }
                for (basis, rest), polynomial in scalar.items()
            )
            for label, scalar in packed.items()
        }
        return {label: scalar for label, scalar in unpacked.items() if scalar}
