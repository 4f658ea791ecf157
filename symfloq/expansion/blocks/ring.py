"""Polynomials in energy parameters and boson numbers, and the factors of their denominators."""

import random
from collections.abc import Iterable
from enum import Enum
from functools import cache, lru_cache, reduce
from math import prod
from threading import Lock
from typing import Any, NamedTuple

import sympy
from flint import fmpq, fmpq_mat, fmpq_mpoly_ctx, nmod

from symfloq.algebra.coefficients import from_sympy, scalars, to_sympy
from symfloq.algebra.coefficients.monomials import Indeterminate, IndeterminateKind, Monomial
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION

Polynomial = Any
"""A FLINT `fmpq_mpoly` in the context of a `FractionRing`."""
Denominator = tuple[int, ...]
"""Sorted indices into `FractionRing.factors`. An index is repeated for a power."""
SlotMap = tuple[tuple[int | None, int], ...]
"""For each slot a pair (k, offset): its number becomes n_k + offset, or offset if k is None."""

_SAMPLE_PRIME = 2**64 - 59


class FactorKind(Enum):
    """The value of a factor d on a Fock state where d is zero for all values of the parameters."""

    INVERSE = "inverse"
    """1/d, and zero on such a state, on which the Hamiltonian has kept the resonant term."""
    DELTA = "delta"
    """The Kronecker delta: one on such a state, and zero on all others."""
    POLE = "pole"
    """1/d, and an error on such a state. No resonant term has been kept for it."""


class Factor(NamedTuple):
    """A primitive polynomial in a denominator."""

    polynomial: Polynomial
    kind: FactorKind
    slots: frozenset[int]
    """The boson numbers that it depends on."""
    may_vanish: bool
    """False if it is provably non-zero on every Fock state, for generic parameters."""
    sample: Any
    """Its inverse at the point of `FractionRing.sample_polynomial`, or 1 for a delta."""


class FractionRing:
    """Polynomials in real `variables`, followed by the boson numbers of `slot_count` slots.

    Slot k is the k-th boson of the word that a coefficient multiplies, so that a coefficient does
    not change when its word is translated.
    """

    def __init__(self, variables: tuple[Indeterminate, ...], slot_count: int) -> None:
        self.variables, self.slot_count = variables, slot_count
        self.context = fmpq_mpoly_ctx.get(("x", len(variables) + slot_count), "lex")
        generators = self.context.gens()
        self.generators = dict(zip(variables, generators, strict=False))
        self.numbers = generators[len(variables) :]
        self.one = self.context.constant(1)
        generator = random.Random(0)
        self._sample_point = [fmpq(generator.randrange(_SAMPLE_PRIME)) for _ in generators]
        self._lock = Lock()
        self.factors: list[Factor] = []
        self._indices: dict[tuple[str, FactorKind], int] = {}
        self.get_images = cache(self._get_images)
        self.map_factor = cache(self._map_factor)
        self.reduce_factor = cache(self._reduce_factor)
        self.get_span = cache(self._get_span)
        self.get_inverse_scalar = cache(self._get_inverse_scalar)
        self.get_power_scalar = cache(self._get_power_scalar)

    def sample_polynomial(self, polynomial: Polynomial) -> Any:
        """Return the value at a fixed pseudo-random point, modulo a prime."""
        return nmod(polynomial(*self._sample_point), _SAMPLE_PRIME)

    def split_by_parameters(self, polynomial: Polynomial) -> list[Polynomial]:
        """Return the polynomials in the numbers that multiply each monomial of the variables."""
        count = len(self.variables)
        groups: dict[tuple[int, ...], dict[tuple[int, ...], Any]] = {}
        for degrees, weight in polynomial.terms():
            groups.setdefault(degrees[:count], {})[(0,) * count + degrees[count:]] = weight
        return list(map(self.context.from_dict, groups.values()))

    def get_slots(self, polynomial: Polynomial) -> frozenset[int]:
        """Return the slots whose numbers `polynomial` depends on."""
        degrees = polynomial.degrees()[len(self.variables) :]
        return frozenset(slot for slot, degree in enumerate(degrees) if degree > 0)

    def factorize(
        self, polynomial: Polynomial, kind: FactorKind = FactorKind.INVERSE
    ) -> tuple[Any, Denominator] | None:
        """Return (c, factors) such that c/factors is the function `kind` of `polynomial`.

        Returns:
            None if that function is zero. A `POLE` of zero is a factor that never evaluates.
        """
        if kind is FactorKind.DELTA:
            indices = set()
            for part in self.split_by_parameters(polynomial):
                roots = [base for base, _ in part.factor()[1] if self._may_vanish(base)]
                if not roots:
                    return None
                indices.add(self.intern_factor(prod(roots), kind))
            return fmpq(1), tuple(sorted(indices))
        if polynomial.is_zero():
            return (
                (fmpq(1), (self.intern_factor(polynomial, kind),))
                if kind is FactorKind.POLE
                else None
            )
        content, powers = polynomial.factor()
        factors = (self.intern_factor(base, kind) for base, power in powers for _ in range(power))
        return 1 / content, tuple(sorted(factors))

    def intern_factor(self, polynomial: Polynomial, kind: FactorKind) -> int:
        """Return the index of a primitive factor."""
        if kind is FactorKind.POLE and not self._may_vanish(polynomial):
            kind = FactorKind.INVERSE
        with self._lock:  # Threads share a ring through the cache of `create_ring`.
            if (key := (str(polynomial), kind)) not in self._indices:
                slots, may_vanish = self.get_slots(polynomial), self._may_vanish(polynomial)
                value = self.sample_polynomial(polynomial)
                sample = 1 / value if value and kind is not FactorKind.DELTA else 1
                self.factors.append(Factor(polynomial, kind, slots, may_vanish, sample))
                self._indices[key] = len(self.factors) - 1
            return self._indices[key]

    def _may_vanish(self, polynomial: Polynomial) -> bool:
        return all(map(_may_have_natural_root, self.split_by_parameters(polynomial)))

    def _get_images(self, slot_map: SlotMap) -> list[Polynomial]:
        numbers = [
            self.one * offset if slot is None else self.numbers[slot] + offset
            for slot, offset in slot_map
        ]
        return [*self.generators.values(), *numbers, *self.numbers[len(slot_map) :]]

    def _map_factor(self, index: int, slot_map: SlotMap) -> tuple[Any, Denominator] | None:
        factor = self.factors[index]
        if not factor.slots:
            return fmpq(1), (index,)
        return self.factorize(factor.polynomial.compose(*self.get_images(slot_map)), factor.kind)

    def _reduce_factor(self, index: int, delta: int) -> tuple[Any, Denominator] | None:
        """Return the factor `index` on the states that the Kronecker delta `delta` selects."""
        polynomial, kind, *_ = self.factors[index]
        remainder = polynomial % self.factors[delta].polynomial
        return (1, (index,)) if remainder == polynomial else self.factorize(remainder, kind)

    def has_root(self, polynomial: Polynomial, max_level: int) -> bool:
        """Return whether `polynomial` is identically zero at some numbers up to `max_level`."""
        if polynomial.is_zero() or not self._may_vanish(polynomial):
            return bool(polynomial.is_zero())
        index = len(self.variables) + min(self.get_slots(polynomial))
        images = (polynomial.subs({index: level}) for level in range(max_level + 1))
        return any(self.has_root(image, max_level) for image in images)

    def _get_span(self, indices: frozenset[int]) -> tuple[Any, ...]:
        """Return a canonical basis of the linear span of the factors `indices`."""
        rows = [self.factors[index].polynomial.to_dict() for index in indices]
        columns = sorted(set().union(*rows))
        if not columns:
            return ()
        reduced, rank = fmpq_mat([[row.get(c, 0) for c in columns] for row in rows]).rref()
        return tuple((*columns, *map(str, row)) for row in reduced.tolist()[:rank])

    def from_scalar(self, scalar: Scalar) -> Polynomial:
        """Return a real, static `scalar` whose `list_variables` are among those of the ring."""
        powers = (
            prod((self.generators[base] ** k for base, k in monomial), start=self.one * weight)
            for monomial, weight in _list_polynomial_terms(scalar)
        )
        return sum(powers, self.one * 0)

    def to_scalar(self, polynomial: Polynomial) -> Scalar:
        """Return a polynomial that is free of boson numbers as a scalar."""
        total: Scalar = {}
        for degrees, weight in polynomial.terms():
            scalars.accumulate(total, self.get_power_scalar(degrees), weight)
        return total

    def _get_power_scalar(self, degrees: tuple[int, ...]) -> Scalar:
        pairs = zip(self.variables, degrees, strict=False)
        powers = (scalars.raise_to_power(get_value(base), int(k)) for base, k in pairs if k)
        return reduce(scalars.multiply, powers, scalars.ONE)

    def _get_inverse_scalar(self, denominator: Denominator) -> Scalar:
        if len(denominator) == 1:
            return from_sympy.invert_scalar(self.to_scalar(self.factors[denominator[0]].polynomial))
        inverses = (self.get_inverse_scalar((index,)) for index in denominator)
        return reduce(scalars.multiply, inverses, scalars.ONE)


def create_ring(variables: Iterable[Indeterminate], slot_count: int) -> FractionRing:
    """Return the ring of `variables`, with at least one slot, since FLINT needs a variable."""
    return _create_cached_ring(tuple(sorted(set(variables))), max(slot_count, 1))


_create_cached_ring = lru_cache(maxsize=32)(FractionRing)


def get_value(variable: Indeterminate) -> Scalar:
    """Return the scalar that a variable of a ring stands for."""
    return scalars.from_power(variable) if variable.name else from_sympy.from_real(variable.expr)


def list_variables(energies: Iterable[Scalar]) -> set[Indeterminate]:
    """Return the variables in which the real, static scalars `energies` are polynomials."""
    terms = (term for scalar in energies for term in _list_polynomial_terms(scalar))
    return {base for monomial, _ in terms for base, _ in monomial}


def is_polynomial(monomial: Monomial) -> bool:
    """Return whether `monomial` is a product of positive integer powers of named parameters."""
    return all(base.name and isinstance(k, int) and k > 0 for base, k in monomial)


def _list_polynomial_terms(scalar: Scalar) -> list[tuple[Any, Any]]:
    """Return pairs (monomial, weight). Any other product, such as √2·cos θ, is one variable."""
    terms: list[tuple[Any, Any]] = []
    rest = {}
    for (_, monomial), weight in scalar.items():
        if is_polynomial(monomial):
            terms.append((monomial, weight))
        else:
            rest[CONSTANT_FUNCTION, monomial] = weight
    for term in sympy.Add.make_args(to_sympy.to_real(rest)) if rest else ():
        number, unit = term.as_coeff_Mul(rational=True)
        variable = Indeterminate(IndeterminateKind.OPAQUE, unit)
        terms.append((((variable, 1),), fmpq(number.p, number.q)))
    return terms


def _may_have_natural_root(polynomial: Polynomial) -> bool:
    """Return False if signs or divisibility exclude a root in non-negative integers."""
    weights = polynomial.to_dict()
    constant = weights.pop((0,) * polynomial.context().nvars(), 0)
    if not constant:
        return True
    if all(weight * constant > 0 for weight in weights.values()):
        return False
    return bool((constant / reduce(fmpq.gcd, map(abs, weights.values()))).q == 1)
