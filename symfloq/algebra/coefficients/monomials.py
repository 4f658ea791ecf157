"""Indeterminates, the indivisible factors of a coefficient, and products of their powers."""

from enum import Enum
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, Self

import sympy
from flint import fmpq

TIME = "t"


class IndeterminateKind(Enum):
    """The kind of an indeterminate. The value is its sort key within a monomial."""

    IMAGINARY = "0"  # i
    RADICAL = "1"  # a prime, to a power between 0 and 1
    PARAMETER = "2"  # a real symbol, or π
    PHASE = "3"  # exp(i·expr)
    OPAQUE = "4"  # anything else: a sum under a root or in a denominator, a function


class Indeterminate(str):
    """An indivisible factor. It is a `str`, so that hashing and sorting run in C."""

    kind: IndeterminateKind
    names: frozenset[str]
    name: str | None
    """The parameter name, if any. Its SymPy symbol is slow to create, so `expr` is lazy."""

    def __new__(cls, kind: IndeterminateKind, expr: sympy.Expr | str) -> Self:
        """Create an indeterminate from an expression in real symbols or a parameter name."""
        if isinstance(expr, str):
            self = super().__new__(cls, kind.value + expr)
            self.kind, self.name, self.names = kind, expr, frozenset([expr])
            return self
        text = expr.name if expr.is_Symbol else "\0" + sympy.srepr(expr)
        self = super().__new__(cls, kind.value + text)
        self.kind, self.name, self.expr = kind, None, expr
        self.names = frozenset(symbol.name for symbol in expr.free_symbols)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Indeterminate, (self.kind, self.expr if self.name is None else self.name)

    @cached_property
    def expr(self) -> sympy.Expr:
        """The SymPy expression, in real symbols."""
        return get_real_symbol(str(self.name))

    def raise_to_power(self, exponent: Exponent) -> sympy.Expr:
        """Return this indeterminate raised to `exponent`, in real symbols."""
        rational = sympy.Rational(exponent.numerator, exponent.denominator)
        if self.kind is IndeterminateKind.PHASE:
            return sympy.exp(sympy.I * rational * self.expr)
        return self.expr**rational

    @cached_property
    def is_real(self) -> bool:
        """Whether the value is real. Functions of real parameters are assumed real."""
        if self.kind is not IndeterminateKind.OPAQUE:
            return self.kind in (IndeterminateKind.PARAMETER, IndeterminateKind.RADICAL)
        if self.expr.has(sympy.I):
            return False
        return not (self.expr.is_number and self.expr.evalf().has(sympy.I))

    @cached_property
    def needs_simplification(self) -> bool:
        """Whether it may satisfy an identity that `multiply` does not apply."""
        if self.kind is IndeterminateKind.PHASE:
            factors = (factor.as_base_exp()[0] for factor in sympy.Mul.make_args(self.expr))
            return self.expr == sympy.pi or not all(factor.is_Atom for factor in factors)
        return self.kind is IndeterminateKind.OPAQUE


Exponent = int | Fraction
Monomial = tuple[tuple[Indeterminate, Exponent], ...]

IMAGINARY = Indeterminate(IndeterminateKind.IMAGINARY, sympy.I)
IMAGINARY_MONOMIAL: Monomial = ((IMAGINARY, 1),)
ROOT_OF_UNITY = Indeterminate(IndeterminateKind.PHASE, sympy.pi)
"""exp(iπ), whose rational powers are the roots of unity."""


def get_real_symbol(name: str) -> sympy.Symbol:
    """Return the real SymPy symbol that represents the parameter `name` internally."""
    return sympy.Symbol(name, real=True)


@lru_cache(maxsize=2**16)
def get_parameter(name: str) -> Indeterminate:
    """Return the indeterminate of the parameter `name`."""
    return Indeterminate(IndeterminateKind.PARAMETER, name)


def multiply(left: Monomial, right: Monomial) -> tuple[Monomial, Any]:
    """Return the product as a monomial and the rational factor from i·i, √p·√p and exp(iπ)."""
    if not left or not right:
        return left or right, 1
    powers = dict(left)
    factor = 1
    for base, exponent in right:
        if base not in powers:
            powers[base] = exponent
            continue
        total = powers.pop(base) + exponent
        if base.kind is IndeterminateKind.IMAGINARY:
            total, factor = 0, -factor
        elif base.kind is IndeterminateKind.RADICAL and total >= 1:
            total, factor = total - 1, factor * int(base.expr)
        elif base == ROOT_OF_UNITY and (half_turns := round(total)):
            total, factor = total - half_turns, -factor if half_turns % 2 else factor
        if total:
            powers[base] = total.numerator if total.denominator == 1 else total
    return tuple(sorted(powers.items())), factor


def invert(monomial: Monomial) -> tuple[Monomial, Any]:
    """Return the reciprocal as a monomial and a rational factor."""
    powers: list[tuple[Indeterminate, Exponent]] = []
    factor = fmpq(1)
    for base, exponent in monomial:
        if base.kind is IndeterminateKind.IMAGINARY:
            powers.append((base, 1))
            factor = -factor
        elif base.kind is IndeterminateKind.RADICAL:
            powers.append((base, 1 - exponent))
            factor /= int(base.expr)
        else:
            powers.append((base, -exponent))
    return tuple(powers), factor


def is_imaginary(monomial: Monomial) -> bool:
    """Return whether `monomial` contains the factor i."""
    return bool(monomial) and monomial[0][0].kind is IndeterminateKind.IMAGINARY


def depends_on_time(monomial: Monomial) -> bool:
    """Return whether an indeterminate of `monomial` depends on time."""
    return any(TIME in base.names for base, _ in monomial)
