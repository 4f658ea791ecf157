"""Conversion of scalars to SymPy expressions, expanded or factored."""

from collections.abc import Collection, Iterator, Mapping
from functools import cmp_to_key, lru_cache, partial
from itertools import starmap
from math import gcd, lcm
from operator import sub
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly_ctx
from mpmath.libmp import dps_to_prec, from_rational, round_nearest

from symfloq.algebra.coefficients import monomials, scalars
from symfloq.algebra.coefficients.monomials import (
    TIME,
    Exponent,
    Indeterminate,
    IndeterminateKind,
    Monomial,
    get_real_symbol,
)
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction

_SYMPY_ORDER = cmp_to_key(sympy.Basic.compare)
_MAX_FACTORED_VARIABLES = 24
_MAX_FACTORED_DEGREE = 64
"""Above either limit, factoring a polynomial is too slow."""

Product = tuple[Any, dict[sympy.Expr, int]]
"""A FLINT rational, and the integer exponent of each other factor."""


def to_rational(weight: Any) -> sympy.Rational:
    """Convert a FLINT rational to a SymPy rational."""
    return sympy.Rational.from_coprime_ints(int(weight.p), int(weight.q))


def _to_float(precision: int, weight: Any) -> sympy.Float:
    """Convert a FLINT rational to a SymPy float of `precision` bits."""
    rounded = from_rational(int(weight.p), int(weight.q), precision, round_nearest)
    return sympy.Float._new(rounded, precision)


class SympyConverter:
    """Converts scalars to expressions in the user's `symbols`, or else in real symbols."""

    def __init__(
        self, symbols: Mapping[str, sympy.Expr] | None = None, digits: int | None = None
    ) -> None:
        self._symbols = symbols
        self._convert_weight = partial(_to_float, dps_to_prec(digits)) if digits else to_rational
        self._key_cache: dict[TermKey, sympy.Expr] = {}
        self._part_cache: dict[tuple[TermKey, bool], list[tuple[Any, sympy.Expr]]] = {}
        self._factor_cache: dict[TermKey, tuple[sympy.Expr, ...]] = {}
        self._power_cache: dict[tuple[Indeterminate, Exponent], sympy.Expr] = {}
        self._product_cache: dict[tuple[TermKey, bool], list[Product]] = {}
        self._parameter_cache: dict[Indeterminate, sympy.Expr | None] = {}

    def __call__(self, scalar: Scalar) -> sympy.Expr:
        """Return `scalar` as an expanded sum."""
        if len(scalar) == 1 and scalars.CONSTANT in scalar:
            return self._convert_weight(scalar[scalars.CONSTANT])
        if self._convert_weight is to_rational and all(map(self._get_polynomial_factors, scalar)):
            return self._convert_polynomial(scalar)
        total: dict[sympy.Expr, Any] = {}
        for key, weight in scalar.items():
            as_cosine = any(other in scalar for other in _get_conjugate_phase_keys(key))
            for factor, part in self._expand_key(key, as_cosine):
                total[part] = total.get(part, 0) + factor * weight
        return sympy.Add(
            *(self._convert_weight(weight) * part for part, weight in total.items() if weight)
        )

    def list_products(self, scalar: Scalar) -> list[Product]:
        """Return the terms of `self(scalar)`. Powers of parameters are not multiplied in SymPy."""
        total: dict[frozenset[tuple[sympy.Expr, int]], Any] = {}
        for key, weight in scalar.items():
            parameters, rest, as_cosine = {}, [], False
            for base, k in key[1]:
                if type(k) is int and (symbol := self._get_plain_parameter(base)) is not None:
                    parameters[symbol] = k
                    continue
                rest.append((base, k))
                if base.kind is IndeterminateKind.PHASE:
                    as_cosine = any(other in scalar for other in _get_conjugate_phase_keys(key))
            if (entry := ((key[0], tuple(rest)), as_cosine)) not in self._product_cache:
                self._product_cache[entry] = [
                    (factor * number, powers)
                    for factor, part in self._expand_key(*entry)
                    for number, powers in _list_products(part)
                ]
            for factor, powers in self._product_cache[entry]:
                merged = parameters | {b: k + parameters.get(b, 0) for b, k in powers.items()}
                pairs = frozenset(pair for pair in merged.items() if pair[1])
                total[pairs] = total.get(pairs, 0) + factor * weight
        return [(weight, dict(pairs)) for pairs, weight in total.items() if weight]

    def _get_plain_parameter(self, base: Indeterminate) -> sympy.Expr | None:
        """Return the user's symbol for a parameter or π, unless that is a compound expression."""
        if base not in self._parameter_cache:
            is_parameter = base.kind is IndeterminateKind.PARAMETER
            symbol = self._convert_power((base, 1)) if is_parameter else None
            self._parameter_cache[base] = symbol if symbol is not None and symbol.is_Atom else None
        return self._parameter_cache[base]

    def _expand_key(self, key: TermKey, as_cosine: bool) -> list[tuple[Any, sympy.Expr]]:
        """Return `key` as (rational, product) pairs, with its phase as exp or as cos + i sin."""
        if (key, as_cosine) not in self._part_cache:
            basis, monomial = key
            rest = tuple(
                power for power in monomial if power[0].kind is not IndeterminateKind.PHASE
            )
            angle = self._restore_symbols(_get_phase_angle(monomial))
            parts = [sympy.exp(sympy.I * angle)]
            if as_cosine:
                parts = sympy.Add.make_args(sympy.cos(angle) + sympy.I * sympy.sin(angle))
            pairs = (
                (self._convert_key((basis, rest)) * part).as_coeff_Mul(rational=True)
                for part in parts
            )
            self._part_cache[key, as_cosine] = [(fmpq(c.p, c.q), part) for c, part in pairs]
        return self._part_cache[key, as_cosine]

    def separate_variables(
        self, scalar: Scalar, names: Collection[str]
    ) -> Iterator[tuple[sympy.Expr, Scalar | sympy.Expr]]:
        """Yield each term as its factor that depends on `names` and its remaining factor."""
        if any(
            base.kind is IndeterminateKind.PHASE for _, monomial in scalar for base, _ in monomial
        ):
            for term in sympy.Add.make_args(self(scalar)):
                dependent = [symbol for symbol in term.free_symbols if symbol.name in names]
                rest, factor = (
                    term.as_independent(*dependent, as_Add=False) if dependent else (term, 1)
                )
                yield sympy.S.One * factor, rest
            return
        for (basis, monomial), weight in scalar.items():
            dependent = [power for power in monomial if not power[0].names.isdisjoint(names)]
            rest = tuple(power for power in monomial if power not in dependent)
            varies = TIME in names or any(
                s.name in names for s in convert_time_basis(basis).free_symbols
            )
            variable, fixed = (basis, CONSTANT_FUNCTION) if varies else (CONSTANT_FUNCTION, basis)
            yield (
                self._convert_key((variable, tuple(dependent))),
                {(fixed, rest): weight},
            )

    def _get_polynomial_factors(self, key: TermKey) -> tuple[sympy.Expr, ...]:
        """Return the sorted factors of a product of integer powers of parameters, or ()."""
        if key not in self._factor_cache:
            basis, monomial = key
            factors = []
            if basis is CONSTANT_FUNCTION and all(
                base.name and isinstance(k, int) for base, k in monomial
            ):
                factors = sorted(map(self._convert_power, monomial), key=_SYMPY_ORDER)
            # im(a) of an imaginary symbol is the product -i·a.
            self._factor_cache[key] = () if any(f.is_Mul for f in factors) else tuple(factors)
        return self._factor_cache[key]

    def _convert_polynomial(self, scalar: Scalar) -> sympy.Expr:
        """Build the sum unevaluated: its terms are distinct, and SymPy's evaluation is slow."""
        terms = [
            sympy.Mul._from_args(
                (to_rational(weight),) * (weight != 1) + self._factor_cache[key], True
            )
            for key, weight in scalar.items()
        ]
        return sympy.Add._from_args(sorted(terms, key=_SYMPY_ORDER), True)

    def _convert_power(self, power: tuple[Indeterminate, Exponent]) -> sympy.Expr:
        if power not in self._power_cache:
            base, exponent = power
            if base.name is None:
                expr = self._restore_symbols(base.raise_to_power(exponent))
            else:
                symbol = self._get_symbol(base.name)
                expr = symbol if exponent == 1 else symbol ** sympy.Rational(exponent)
            self._power_cache[power] = expr
        return self._power_cache[power]

    def _convert_key(self, key: TermKey) -> sympy.Expr:
        if key not in self._key_cache:
            basis, monomial = key
            oscillation = self._restore_symbols(convert_time_basis(basis))
            self._key_cache[key] = sympy.Mul(oscillation, *map(self._convert_power, monomial))
        return self._key_cache[key]

    def _get_symbol(self, name: str) -> sympy.Expr:
        if self._symbols is None:
            return get_real_symbol(name)
        return self._symbols[name] if name in self._symbols else sympy.Symbol(name)

    def _restore_symbols(self, expr: sympy.Expr) -> sympy.Expr:
        if self._symbols is None:
            return expr
        return expr.xreplace({s: self._get_symbol(s.name) for s in expr.free_symbols})


def to_real(scalar: Scalar) -> sympy.Expr:
    """Return `scalar` as an expanded sum in real symbols."""
    return SympyConverter()(scalar)


@lru_cache(maxsize=2**12)
def convert_time_basis(basis: TimeBasisFunction) -> sympy.Expr:
    """Return a time basis function as an expression in real symbols."""
    time = get_real_symbol(TIME)
    oscillation = sympy.sin if basis.sine else sympy.cos
    frequency = to_real(scalars.get_frequency(basis))
    # SymPy's search for a simpler form is slow, and finds none for a positive rational.
    needs_evaluation = not (frequency.is_Rational and frequency)
    return time**basis.power * oscillation(frequency * time, evaluate=needs_evaluation)


def _get_phase_angle(monomial: Monomial) -> sympy.Expr:
    phases = (power for power in monomial if power[0].kind is IndeterminateKind.PHASE)
    return sympy.Add(*(sympy.Rational(exponent) * phase.expr for phase, exponent in phases))


@lru_cache(maxsize=2**14)
def _get_conjugate_phase_keys(key: TermKey) -> tuple[TermKey, ...]:
    """Return the keys of opposite phase. If one is present, cos and sin are shorter than exp."""
    basis, monomial = key
    conjugate = tuple(
        (base, -k if base.kind is IndeterminateKind.PHASE else k) for base, k in monomial
    )
    times_i = monomials.multiply(conjugate, monomials.IMAGINARY_MONOMIAL)[0]
    return () if conjugate == monomial else ((basis, conjugate), (basis, times_i))


def _list_products(expr: sympy.Expr) -> list[Product]:
    products = []
    for term in sympy.Add.make_args(expr):
        weight, factors = term.as_coeff_mul(rational=True)
        pairs = (
            (factor.base, int(factor.exp))
            if factor.is_Pow and factor.exp.is_Integer
            else (factor, 1)
            for factor in factors
        )
        products.append((fmpq(weight.p, weight.q), dict(pairs)))
    return products


def factor_products(
    products: list[Product], bases: list[sympy.Expr]
) -> tuple[Any, list[int], list[tuple[list[Any], int]]]:
    """Factor a sum of products of `bases`. Above the limits, only the common factor is extracted.

    Returns:
        A FLINT rational, the common exponent of each base, and the irreducible sums with their
        exponents. A sum is a list of pairs (exponent of each base, FLINT rational).
    """
    rows = [[powers.get(base, 0) for base in bases] for _, powers in products]
    if len(rows) == 1:
        return products[0][0], rows[0], []
    common = [min(column) for column in zip(*rows, strict=True)]
    terms = {
        tuple(map(sub, row, common, strict=True)): weight
        for row, (weight, _) in zip(rows, products, strict=True)
    }
    if len(bases) > _MAX_FACTORED_VARIABLES or max(map(sum, terms)) > _MAX_FACTORED_DEGREE:
        weights = terms.values()
        content = fmpq(gcd(*(int(w.p) for w in weights)), lcm(*(int(w.q) for w in weights)))
        content *= 1 if terms[max(terms)] > 0 else -1
        return content, common, [([(row, w / content) for row, w in terms.items()], 1)]
    content, parts = fmpq_mpoly_ctx.get(("x", len(bases)), "lex").from_dict(terms).factor()
    sums = [([(tuple(map(int, row)), w) for row, w in part.terms()], int(k)) for part, k in parts]
    return content, common, sums


def factorize(expr: sympy.Expr) -> tuple[sympy.Rational, list[tuple[sympy.Expr, int]]]:
    """Factor an expanded sum into a rational and powers of irreducible factors.

    Every subexpression other than a sum, a product or an integer power is treated as a variable.
    Above the limits on variables and degree, only the common factor is extracted.
    """
    products = _list_products(expr)
    bases = sorted({base for _, powers in products for base in powers}, key=sympy.default_sort_key)
    content, degrees, parts = factor_products(products, bases)

    def convert_term(degrees: tuple[int, ...], weight: Any) -> sympy.Expr:
        return to_rational(weight) * sympy.Mul(*map(pow, bases, degrees, strict=True))

    common = [(base, k) for base, k in zip(bases, degrees, strict=True) if k]
    sums = [(sympy.Add(*starmap(convert_term, terms)), k) for terms, k in parts]
    return to_rational(content), common + sums
