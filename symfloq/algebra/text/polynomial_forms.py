"""Exact coefficients, factored and printed as SymPy would, but without building its expressions.

SymPy takes 0.4 ms to build, order and print each term, which is far longer than deriving it.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import sympy

from symfloq.algebra.coefficients.to_sympy import Product, factor_products, to_rational
from symfloq.algebra.text.scalar_forms import ScalarLatexPrinter, ScalarTextPrinter


class _Factor(NamedTuple):
    """A printed power. `is_sum` marks a sum to the first power, which has no parentheses yet."""

    text: str
    is_sum: bool = False


class _Base(NamedTuple):
    sort_key: Any
    value: complex | None
    """The value of a number such as π, which does not count in the order of terms."""


@lru_cache(maxsize=2**12)
def _describe_base(base: sympy.Expr) -> _Base | None:
    """Return None for a base that SymPy may print in a denominator or in parentheses."""
    is_root = base.is_Pow and base.base.is_Integer and base.exp.is_positive
    is_call = base.is_Function and not isinstance(base, sympy.Piecewise | sympy.Mod)
    if isinstance(base, sympy.exp):
        is_call = not base.exp.is_negative
    if not (base.is_Atom or base.is_Add or is_root or is_call):
        return None
    if base.is_number and all(part.is_Number for part in base.evalf().as_real_imag()):
        return _Base(base.sort_key(), complex(base))
    return _Base(base.sort_key(), None)


class PolynomialPrinter(ABC):
    """The factoring and the order of terms, which text and LaTeX share."""

    printer: Any
    """The SymPy printer, for the bases and for what this class does not print."""
    brackets: tuple[str, str]

    def __init__(self) -> None:
        self._format_power = lru_cache(maxsize=2**12)(self._format_power)  # type: ignore[method-assign]

    def format_products(self, products: list[Product]) -> tuple[str, bool] | None:
        """Return the factored sum of `products`, and whether it is a sum, or None if it cannot."""
        entries = {base: _describe_base(base) for _, powers in products for base in powers}
        if not products or None in entries.values():
            return None
        bases = sorted(entries, key=lambda base: entries[base].sort_key)  # type: ignore[union-attr]
        values = [entries[base].value for base in bases]  # type: ignore[union-attr]
        weight, degrees, polynomials = factor_products(products, bases)
        sums = []
        for terms, exponent in polynomials:
            if _has_leading_minus(terms := _sort_terms(terms, values)):
                terms = _sort_terms([(d, -w) for d, w in terms], values)
                weight *= (-1) ** exponent
            sums.append((terms, exponent))
        length_counts = Counter(len(terms) for terms, _ in sums)

        def get_sum_key(pair: tuple[list[Any], int]) -> tuple[int, Any]:
            if length_counts[len(terms := pair[0])] == 1:
                return len(terms), None
            summands = (to_rational(w) * prod(map(pow, bases, d, strict=True)) for d, w in terms)
            return len(terms), sympy.Add(*summands).sort_key()

        factors = [self._format_sum(*pair, bases) for pair in sorted(sums, key=get_sum_key)]
        if weight == 1 and not any(degrees) and len(factors) == 1 and factors[0].is_sum:
            return factors[0]
        return self._format_term(weight, zip(bases, degrees, strict=True), factors), False

    def _format_sum(self, terms: list[Any], exponent: int, bases: list[sympy.Expr]) -> _Factor:
        if len(terms) == 2 and _is_difference_from_constant(terms[0], terms[1], bases):
            terms = terms[::-1]
        parts: list[str] = []
        for degrees, weight in terms:
            if parts:
                parts.append(" - " if weight < 0 else " + ")
                weight = abs(weight)
            parts.append(self._format_term(weight, zip(bases, degrees, strict=True), []))
        text = "".join(parts)
        if exponent == 1:
            return _Factor(text, True)
        return _Factor(self.format_exponent(text.join(self.brackets), exponent))

    def _format_term(self, weight: Any, powers: Iterable[Any], sums: list[_Factor]) -> str:
        p, q = int(weight.p), int(weight.q)
        numerator = [_Factor(str(abs(p)))] if abs(p) != 1 else []
        denominator = [_Factor(str(q))] if q != 1 else []
        for base, k in powers:
            if k > 0 and sums and base.is_Function:
                numerator, sums = numerator + sums, []
            if k:
                (numerator if k > 0 else denominator).append(self._format_power(base, abs(k)))
        return self.format_fraction(p < 0, numerator + sums or [_Factor("1")], denominator)

    def _format_power(self, base: sympy.Expr, exponent: int) -> _Factor:
        return _Factor(self.printer.doprint(power := base**exponent), power.is_Add)

    def enclose_factor(self, factor: _Factor) -> str:
        """Return a factor of a product."""
        return factor.text.join(self.brackets) if factor.is_sum else factor.text

    @abstractmethod
    def format_exponent(self, base: str, exponent: int) -> str: ...

    @abstractmethod
    def format_fraction(
        self, is_negative: bool, numerator: list[_Factor], denominator: list[_Factor]
    ) -> str: ...


def _sort_terms(terms: list[Any], values: list[complex | None]) -> list[Any]:
    """Sort (degrees, weight) by descending degrees of the symbols, and then by ascending value."""
    if all(value is None for value in values):
        return sorted(terms, reverse=True)
    symbol_indices = [k for k, value in enumerate(values) if value is None]
    numbers = [(k, value) for k, value in enumerate(values) if value is not None]

    def get_key(term: Any) -> tuple[Any, ...]:
        degrees, weight = term
        # The clipped weight keeps a huge number from overflowing a float.
        value = complex(float(max(min(weight, 2**500), -(2**500))))
        for k, number in numbers:
            value *= number ** min(degrees[k], 64)
        return [-degrees[k] for k in symbol_indices], bool(value.imag), value.imag, value.real

    return sorted(terms, key=get_key)


def _has_leading_minus(terms: list[Any]) -> bool:
    """Whether the negative of a sorted sum reads better: 1 - cos θ rather than cos θ - 1."""
    constant = next((weight for degrees, weight in terms if not any(degrees)), 0)
    balance = sum(1 if weight > 0 else -1 for _, weight in terms)
    return bool((constant or balance or terms[0][1]) < 0)


def _is_difference_from_constant(first: Any, second: Any, bases: list[sympy.Expr]) -> bool:
    """Whether two terms are as in -2x + 1 or -x + π, which print with the constant first."""
    powers = [(base, k) for base, k in zip(bases, second[0], strict=True) if k]
    is_constant = not powers or (powers == [(sympy.pi, 1)] and second[1] == 1)
    return is_constant and first[1] < 0 < second[1] and sum(map(bool, first[0])) == 1


class PolynomialTextPrinter(PolynomialPrinter):
    """Writes text that `parse` reads back."""

    printer = ScalarTextPrinter({"full_prec": False})
    brackets = ("(", ")")

    def format_exponent(self, base: str, exponent: int) -> str:
        return f"{base}**{exponent}"

    def format_fraction(
        self, is_negative: bool, numerator: list[_Factor], denominator: list[_Factor]
    ) -> str:
        text = "-" * is_negative + "*".join(map(self.enclose_factor, numerator))
        if not denominator:
            return text
        divisor = "*".join(map(self.enclose_factor, denominator))
        return f"{text}/{divisor}" if len(denominator) == 1 else f"{text}/({divisor})"


class PolynomialLatexPrinter(PolynomialPrinter):
    """Writes LaTeX in which names are escaped."""

    printer = ScalarLatexPrinter()
    brackets = ("\\left(", "\\right)")

    def format_exponent(self, base: str, exponent: int) -> str:
        return f"{base}^{{{exponent}}}"

    def format_fraction(
        self, is_negative: bool, numerator: list[_Factor], denominator: list[_Factor]
    ) -> str:
        if denominator:
            upper, lower = (
                part[0].text if len(part) == 1 else self._join_factors(part)
                for part in (numerator, denominator)
            )
            return "- " * is_negative + f"\\frac{{{upper}}}{{{lower}}}"
        text = self._join_factors(numerator)
        return ("-" if text.isdigit() else "- ") * is_negative + text

    def _join_factors(self, factors: list[_Factor]) -> str:
        first, *rest = map(self.enclose_factor, factors)
        return first + "".join((" \\cdot " if x[0].isdigit() else " ") + x for x in rest)
