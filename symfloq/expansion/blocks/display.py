"""Sums of ladder words as SymPy expressions, text and LaTeX, with their denominators factored."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, reduce
from operator import and_
from typing import Any, NamedTuple

import sympy
from flint import fmpq

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.to_sympy import to_rational
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.normal_order import list_ordered_factors, to_normal_order
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.sites.site_algebra import create_sympy_operator
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.algebra.spaces.words import Terms, decode_site
from symfloq.algebra.text import printing
from symfloq.expansion.blocks import ladders
from symfloq.expansion.blocks.fraction_sums import Fraction, FractionSum
from symfloq.expansion.blocks.ladder_sums import LadderSum
from symfloq.expansion.blocks.ladders import BOSON, Shifts
from symfloq.expansion.blocks.ring import FactorKind, FractionRing, Polynomial, get_value

MAX_DISPLAYED_FRACTIONS = 24
"""The number of fractions that `repr` shows."""
_MAX_UNGROUPED_FRACTIONS = 4

number = sympy.Function("n")
"""The number operator of the boson at the given coordinates, inside a coefficient."""


class LadderTerm(NamedTuple):
    """The product left·coefficient·right. Its factors are pairs (site, monomial)."""

    left: list[tuple[int, int]]
    coefficient: sympy.Expr
    right: list[tuple[int, int]]


class PolynomialWriter:
    """Converts the polynomials and fractions of `ring` to expressions in the user's symbols."""

    def __init__(self, ring: FractionRing, metadata: OperatorMetadata, dimension: int) -> None:
        self._ring, self._dimension = ring, dimension
        self._write = Operator(metadata=metadata).create_sympy_converter()
        self._variables = [self._write(get_value(variable)) for variable in ring.variables]
        self._write_factor = cache(self._write_factor)  # type: ignore[method-assign]

    def write_polynomial(self, polynomial: Polynomial, shifts: Shifts) -> sympy.Expr:
        """Return a polynomial collected by parameters, as Δ + α(n - 1), for the bosons `shifts`."""
        numbers = [number(*decode_site(site, self._dimension)) for site, _ in shifts]
        groups: dict[sympy.Expr, list[sympy.Expr]] = {}
        for degrees, weight in polynomial.terms():
            pairs = zip(self._variables + numbers, degrees, strict=False)
            powers = [base ** int(k) for base, k in pairs]
            parameters = sympy.Mul(*powers[: len(self._variables)])
            summand = sympy.Mul(to_rational(weight), *powers[len(self._variables) :])
            groups.setdefault(parameters, []).append(summand)
        return sympy.Add(*(factor * sympy.Add(*group) for factor, group in groups.items()))

    def write_oriented(self, polynomial: Polynomial, shifts: Shifts) -> tuple[int, sympy.Expr]:
        """Return (sign, sign·polynomial) with the sign for which most terms are positive."""
        balance = sum(1 if weight > 0 else -1 for weight in polynomial.coeffs())
        sign = -1 if (balance or polynomial.leading_coefficient()) < 0 else 1
        return sign, self.write_polynomial(polynomial * sign, shifts)

    def _write_factor(self, index: int, shifts: Shifts) -> tuple[int, sympy.Expr]:
        factor = self._ring.factors[index]
        sign, expr = self.write_oriented(factor.polynomial, shifts)
        if factor.kind is FactorKind.DELTA:
            return 1, sympy.KroneckerDelta(expr, 0, evaluate=False)
        return sign, 1 / expr

    def write_fraction(self, fraction: Fraction, shifts: Shifts) -> sympy.Expr:
        """Return a fraction with its numerator and its denominator factored."""
        content, powers = fraction[1].factor()
        pairs = [(self.write_oriented(base, shifts), int(k)) for base, k in powers]
        pairs += [(self._write_factor(i, shifts), k) for i, k in Counter(fraction[0]).items()]
        for (sign, _), exponent in pairs:
            content *= sign**exponent
        # All at once, since SymPy would distribute a number over a single sum.
        return sympy.Mul(to_rational(content), *(expr**k for (_, expr), k in pairs))

    def write_fractions(self, fractions: list[Fraction], shifts: Shifts) -> sympy.Expr:
        """Return a sum. A long one is grouped by the denominators that its fractions share."""
        summands = []
        while len(fractions) > _MAX_UNGROUPED_FRACTIONS:
            counts = Counter(i for denominator, _ in fractions for i in dict.fromkeys(denominator))
            index, count = max(counts.items(), key=lambda item: item[1])
            if count < 2:
                break
            group = [(Counter(d), numerator) for d, numerator in fractions if index in d]
            common = reduce(and_, (denominator for denominator, _ in group))
            rest = [(tuple((d - common).elements()), numerator) for d, numerator in group]
            factor = self.write_fraction((tuple(common.elements()), self._ring.one), shifts)
            summands.append(factor * self.write_fractions(rest, shifts))
            fractions = [fraction for fraction in fractions if index not in fraction[0]]
        return sympy.Add(*summands, *(self.write_fraction(f, shifts) for f in fractions))

    def write_scalar(self, scalar: Scalar, shifts: Shifts) -> sympy.Expr:
        """Return a coefficient as a sum of couplings, each times a sum of fractions."""
        couplings: dict[sympy.Expr, Scalar] = {}
        for key, weight in scalar.items():
            fractions = self.write_fractions(list(weight.fractions.items()), shifts)
            couplings.setdefault(fractions, {})[key] = fmpq(1)
        return sympy.Add(*(self._write(c) * fractions for fractions, c in couplings.items()))


def list_terms(operator: LadderSum, budget: int | None = None) -> tuple[list[LadderTerm], int]:
    """Return the terms, with up to `budget` fractions in all, and the number of omitted ones."""
    writer = PolynomialWriter(operator.ring, operator.metadata, operator.space.dimension)
    ladder_terms, fraction_count = [], 0
    for shifts, finite, scalar in _iterate_normal_terms(operator):
        shown = {}
        for key, weight in scalar.items():
            count = None if budget is None else max(budget - fraction_count, 0)
            fraction_count += len(weight.fractions)
            if fractions := dict(list(weight.fractions.items())[:count]):
                shown[key] = FractionSum(operator.ring, fractions)
        if shown:
            creators = [(site, BOSON.encode(k, 0)) for site, k in shifts if k > 0]
            annihilators = [(site, BOSON.encode(0, -k)) for site, k in shifts if k < 0]
            coefficient = writer.write_scalar(shown, shifts)
            right = [*list_ordered_factors(finite), *annihilators]
            ladder_terms.append(LadderTerm(creators, coefficient, right))
    return ladder_terms, 0 if budget is None else max(fraction_count - budget, 0)


def _iterate_normal_terms(operator: LadderSum) -> Iterator[tuple[Shifts, Any, Scalar]]:
    groups: dict[Shifts, Terms] = {}
    for word, scalar in operator.words.items():
        finite, shifts = ladders.split_word(word)
        groups.setdefault(shifts, {})[finite] = scalar
    for shifts in sorted(groups, key=lambda shifts: (sum(abs(k) for _, k in shifts), shifts)):
        normal = to_normal_order(operator.space.local_space, groups[shifts])
        for finite in sorted(sorted(normal), key=len):
            yield shifts, finite, normal[finite]


def convert_to_sympy(operator: LadderSum) -> sympy.Expr:
    """Return the operator as an expression in which `n(site)` is non-commutative."""
    space = operator.space

    def convert_factors(factors: list[tuple[int, int]]) -> list[sympy.Expr]:
        pairs = ((x, decode_site(site, space.dimension)) for site, x in factors)
        return [get_site_algebra(x).to_sympy(x, coordinates) for x, coordinates in pairs]

    summands = []
    for left, coefficient, right in list_terms(operator)[0]:
        if left or right:
            numbers = {n: create_sympy_operator("n", *n.args) for n in coefficient.atoms(number)}
            coefficient = coefficient.xreplace(numbers)
        summands.append(sympy.Mul(*convert_factors(left), coefficient, *convert_factors(right)))
    if isinstance(space, TranslationInvariantSpace):
        return create_sympy_operator("LatticeSum", sympy.Add(*summands), *space.cell)
    return sympy.Add(*summands)


def _format_terms(operator: LadderSum, budget: int | None, is_latex: bool) -> list[str]:
    """Return each term with its sign, and a last entry that counts the omitted fractions."""
    space = operator.space

    def format_subscript(coordinates: tuple[int, ...]) -> str:
        if not isinstance(space, TranslationInvariantSpace):
            return ",".join(map(str, coordinates))
        indices = sympy.symbols(["j"] if space.dimension == 1 else ["x", "y"])
        axes = zip(indices, space.cell, coordinates, strict=True)
        return ",".join(sympy.latex(step * index + offset) for index, step, offset in axes)

    def format_factor(site: int, monomial: int) -> str:
        algebra, coordinates = get_site_algebra(monomial), decode_site(site, space.dimension)
        if is_latex:
            return algebra.format_latex(monomial, format_subscript(coordinates))
        return algebra.format_text(monomial, coordinates)

    def format_coefficient(expr: sympy.Expr) -> str:
        if not is_latex:
            return str(expr)
        names = {
            n: f"n_{{{format_subscript(tuple(map(int, n.args)))}}}" for n in expr.atoms(number)
        }
        return printing.typeset_scalar(expr.xreplace({n: _Typeset(x) for n, x in names.items()}))

    ladder_terms, omitted_count = list_terms(operator, budget)
    opening, closing, times = ("\\left(", "\\right)", "\\,") if is_latex else "()*"
    parts: list[str] = []
    for left, coefficient, right in ladder_terms:
        is_negative = coefficient.is_Mul and coefficient.could_extract_minus_sign()
        text = format_coefficient(-coefficient if is_negative else coefficient)
        is_compound = text.startswith("-") or (-coefficient if is_negative else coefficient).is_Add
        if is_compound and (left or right or is_negative):
            text = opening + text + closing
        factors = [*(format_factor(*f) for f in left), text, *(format_factor(*f) for f in right)]
        product = "-" * bool(is_negative) + times.join(
            factor for factor in factors if factor != "1" or len(factors) == 1
        )
        parts.append(
            product if not parts else f"- {product[1:]}" if product[0] == "-" else f"+ {product}"
        )
    omitted = f"({omitted_count} more fractions)"
    ellipsis = f"+ \\ldots\\ \\text{{{omitted}}}" if is_latex else f"+ ... {omitted}"
    return parts + [ellipsis] * bool(omitted_count)


class _Typeset(sympy.Dummy):
    """A symbol whose name is its LaTeX."""

    def _latex(self, printer: Any) -> str:
        return str(self.name)


def format_text_rows(operator: LadderSum | Operator, budget: int | None, width: int) -> list[str]:
    """Return the text of either kind of operator in lines."""
    if isinstance(operator, Operator):
        return printing.format_text_rows(operator, budget and printing.MAX_DISPLAY_SIZE // 2, width)
    rows, space = _format_terms(operator, budget, is_latex=False), operator.space
    if isinstance(space, TranslationInvariantSpace):
        cell = space.cell[0] if space.dimension == 1 else space.cell
        rows[0] = "sum(" + rows[0]
        rows[-1] += ")" if max(space.cell) == 1 else f", cell={cell})"
    return rows


def list_latex_summands(operator: LadderSum | Operator, budget: int | None) -> list[str]:
    """Return the LaTeX of either kind of operator in parts, which begin with their signs."""
    if isinstance(operator, Operator):
        return printing.list_latex_summands(operator, budget and printing.MAX_DISPLAY_SIZE // 2)
    first, *rest = _format_terms(operator, budget, is_latex=True)
    parts = [first, *(f" {part}" for part in rest)]
    if operator.space.is_infinite:
        parts[0] = f"\\sum_{{{'j' if operator.space.dimension == 1 else 'x,y'}}} \\Big[ {parts[0]}"
        parts[-1] += " \\Big]"
    return parts
