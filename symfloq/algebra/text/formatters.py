"""The terms of an operator in text and in LaTeX, with words of like coefficients grouped."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice, starmap
from typing import Any

from symfloq.algebra.coefficients import to_sympy
from symfloq.algebra.coefficients.monomials import IndeterminateKind, Monomial
from symfloq.algebra.coefficients.scalars import CONSTANT, Scalar
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.normal_order import list_ordered_factors
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.sites.site_algebra import DisplayLetter
from symfloq.algebra.spaces import ALL_TO_ALL, TranslationInvariantSpace
from symfloq.algebra.spaces.abstract import factor_into_commutators
from symfloq.algebra.spaces.permutation_invariant import SITE_COUNT
from symfloq.algebra.spaces.words import Word, decode_site
from symfloq.algebra.terms import Terms
from symfloq.algebra.text import index_notation
from symfloq.algebra.text.display_terms import collect_spin_products, get_display_terms
from symfloq.algebra.text.latex_names import typeset_name
from symfloq.algebra.text.polynomial_forms import (
    PolynomialLatexPrinter,
    PolynomialPrinter,
    PolynomialTextPrinter,
)
from symfloq.algebra.text.scalar_forms import (
    arrange_expression,
    find_short_decimal,
    has_long_decimals,
    round_long_fractions,
)
from symfloq.algebra.text.sine_products import convert_with_products, has_oscillations

_SPIN_CALL = re.compile(r"\A(S[xyzpm])\(([0-9]+)\)\Z")
_TEXT_CACHE: ContextVar[dict[Any, Any] | None] = ContextVar("text_cache", default=None)


@contextmanager
def cache_coefficient_texts() -> Iterator[None]:
    """Factor each exact coefficient only once, while one result is written to several files."""
    with _TEXT_CACHE.set({}):
        yield


def prefix_signs(parts: Iterable[str]) -> Iterator[str]:
    """Yield the parts of a sum, each but the first after " + " or " - "."""
    for k, part in enumerate(parts):
        negative = part.startswith("-")
        yield part if not k else f" - {part[1:].lstrip()}" if negative else f" + {part}"


def join_terms(parts: Iterable[str]) -> str:
    """Return the sum of `parts`."""
    return "".join(prefix_signs(parts)) or "0"


def _split_by_denominator(basis: Terms, ignored_names: set[str]) -> list[tuple[Word, Scalar]]:
    """The terms split by their denominators, so that an expansion reads order by order."""
    denominators = {
        key: tuple(
            p
            for p in key[1]
            if p[1] < 0 and p[0].names - ignored_names and p[0].kind is not IndeterminateKind.PHASE
        )
        for key in set().union(*basis.values())
    }
    if not any(denominators.values()):
        return list(basis.items())
    sections: dict[Monomial, Terms] = {}
    for word, scalar in basis.items():
        for key, weight in scalar.items():
            sections.setdefault(denominators[key], {}).setdefault(word, {})[key] = weight
    order = sorted(
        sections, key=lambda denominator: (-sum(power for _, power in denominator), denominator)
    )
    return [pair for denominator in order for pair in sections[denominator].items()]


class _Formatter(ABC):
    """The grouping that text and LaTeX share."""

    times: str
    ellipsis: str
    brackets: tuple[str, str]
    printer: Any
    polynomial_printer: PolynomialPrinter
    notation: index_notation.IndexNotation

    def __init__(self, operator: LinearCombination, budget: int | None) -> None:
        self.operator, self.space = operator, operator.space
        self.write = operator.create_sympy_converter()
        self.budget, self._format_letter_cached = budget, cache(self._format_letter)
        self.style, self.size = operator.metadata.style, 0
        self.is_parsable = budget is None and isinstance(self, TextFormatter)
        """If false, long fractions, which come from floats, are shown as floats."""
        if self.is_parsable:  # text has no assumptions, so re(g) is written as its parameter name
            # A change of basis adds rounded numbers, and their sums need all of their digits.
            is_converted = self.style.bases - {"pauli"}
            self.write = to_sympy.SympyConverter(
                {}, None if is_converted else operator.metadata.digits
            )

    def format_groups(self) -> tuple[list[str], int]:
        """Each coefficient with the words that have it or its negative, and the terms left out."""
        basis = get_display_terms(self.operator)
        if self.space is not ALL_TO_ALL:
            return self._format_terms(basis)
        parts, omitted_count = [], 0
        for index_range, sections in index_notation.group_terms(basis).items():
            summands = []
            for graph, words in sections.items():
                groups, count = self._format_terms(words, self.notation.format_couplings(graph))
                summands += groups
                omitted_count += count
            parts += self.notation.enclose_sum(index_range, summands) if summands else []
        return parts, omitted_count

    def _format_terms(self, basis: Terms, couplings: Iterable[str] = ()) -> tuple[list[str], int]:
        is_exchange = "exchange" in self.style.bases and self.space.has_sites
        basis = collect_spin_products(basis) if is_exchange else basis
        pairs = _split_by_denominator(basis, {SITE_COUNT} if self.space is ALL_TO_ALL else set())
        grouped: dict[Any, tuple[Scalar, list[tuple[int, Word]]]] = {}
        term_count = 0
        for word, scalar in pairs:
            if self.budget is not None and self.size > self.budget:
                break
            # The weights enter as integers because FLINT's rationals are slow to hash.
            parts = [(key, int(weight.p), int(weight.q)) for key, weight in scalar.items()]
            key, sign = (not word, frozenset([(key, -p, q) for key, p, q in parts])), -1
            if key not in grouped:
                key, sign = (not word, frozenset(parts)), 1
            self.size += 2 + (key not in grouped) * len(scalar)
            grouped.setdefault(key, (scalar, []))[1].append((sign, word))
            term_count += 1
        groups = [self._format_group(*group, couplings) for group in grouped.values()]
        return groups, len(pairs) - term_count

    def _format_group(
        self, scalar: Scalar, words: list[tuple[int, Word]], couplings: Iterable[str] = ()
    ) -> str:
        is_scalar, prefix = words == [(1, ())], self.times.join(couplings)
        if self.budget is not None and len(scalar) > self.budget:
            head = self.printer.doprint(self.write(dict(islice(scalar.items(), 8))))
            coefficient = self._add_parentheses(f"{head} + {self.ellipsis}")
        else:
            coefficient = self._format_coefficient(
                scalar, is_whole_operator=is_scalar and not prefix
            )
        if prefix:
            is_unit = coefficient in ("1", "-1")
            coefficient = (coefficient[:-1] if is_unit else coefficient + self.times) + prefix
        if is_scalar:
            return coefficient
        if len(words) == 1 and coefficient not in ("1", "-1"):
            return coefficient + self.times + self.format_word(words[0][1])
        minus = 1 if coefficient == "-1" else -1
        names = join_terms("-" * (sign == minus) + self.format_word(word) for sign, word in words)
        if coefficient in ("1", "-1"):
            return names
        return coefficient + self.times + self._add_parentheses(names)

    def _format_coefficient(self, scalar: Scalar, is_whole_operator: bool) -> str:
        has_floats = (
            bool(self.operator.metadata.digits)
            or self.style.has_floats
            or has_long_decimals(scalar)
        )
        if self.is_parsable and scalar.keys() == {CONSTANT} and not self.operator.metadata.digits:
            weight = scalar[CONSTANT]  # A plain number, for which SymPy would take 40 µs.
            decimal = has_floats and find_short_decimal(int(weight.p), int(weight.q))
            return str(decimal or weight).lower()
        has_products = self.style.angles and len(scalar) > 1 and has_oscillations(scalar)
        if not (has_floats or has_products) and (result := self._format_polynomial(scalar)):
            formatted, is_sum = result
            return (
                self._add_parentheses(formatted) if is_sum and not is_whole_operator else formatted
            )
        expr = (
            convert_with_products(scalar, self.style.angles, self.write)
            if has_products
            else self.write(scalar)
        )
        if has_floats and not self.is_parsable:
            expr = round_long_fractions(expr)
        expr = arrange_expression(expr, has_floats)
        formatted = self.printer.doprint(expr)
        return (
            self._add_parentheses(formatted) if expr.is_Add and not is_whole_operator else formatted
        )

    def _format_polynomial(self, scalar: Scalar) -> tuple[str, bool] | None:
        if not isinstance(self.write, to_sympy.SympyConverter):
            return None  # SymPy joins the real and imaginary parts of complex parameters.
        # Only parsable text is cached, since it alone does not depend on the user's symbols.
        if not self.is_parsable or (texts := _TEXT_CACHE.get()) is None:
            return self.polynomial_printer.format_products(self.write.list_products(scalar))
        key = frozenset([(key, int(weight.p), int(weight.q)) for key, weight in scalar.items()])
        if key not in texts:
            texts[key] = self.polynomial_printer.format_products(self.write.list_products(scalar))
        return texts[key]

    def _add_parentheses(self, inner: str) -> str:
        return self.brackets[0] + inner + self.brackets[1]

    def format_word(self, word: Word) -> str:
        """A word, or for abstract operators the commutators that it labels."""
        if not self.space.has_sites:
            return self.times.join(map(self._format_commutator, factor_into_commutators(word)))
        factors = list_ordered_factors(word) if self.operator.metadata.has_particles else word
        return self.times.join(starmap(self._format_letter_cached, factors))

    def _format_letter(self, site: int, letter: int) -> str:
        if type(letter) is not DisplayLetter:
            return self.format_monomial(site, letter)
        formatted = self.get_template(letter)
        for index, letter_site in enumerate((site, *letter.other_sites)):
            formatted = formatted.replace(f"@{index}", self.format_site(letter_site))
        return _SPIN_CALL.sub(r"\1\2", formatted)

    def _format_commutator(self, tree: Any) -> str:
        if len(tree) == 1:
            return self.format_abstract(*tree[0])
        return f"[{self._format_commutator(tree[0])}, {self._format_commutator(tree[1])}]"

    @abstractmethod
    def format_monomial(self, site: int, monomial: int) -> str: ...

    @abstractmethod
    def format_site(self, site: int) -> str: ...

    @abstractmethod
    def get_template(self, letter: DisplayLetter) -> str: ...

    @abstractmethod
    def format_abstract(self, name: str, index: tuple[int, ...]) -> str: ...


class TextFormatter(_Formatter):
    """Without a budget, it writes text that `parse` reads back."""

    times = "*"
    ellipsis = "..."
    brackets = ("(", ")")
    polynomial_printer = PolynomialTextPrinter()
    printer = polynomial_printer.printer
    notation = index_notation.TextNotation()

    def format_site(self, site: int) -> str:
        if self.space is ALL_TO_ALL:
            return index_notation.get_index_name(site)
        return ", ".join(map(str, decode_site(site, self.space.dimension)))

    def format_monomial(self, site: int, monomial: int) -> str:
        coordinates: Any = (self.format_site(site),)
        return get_site_algebra(monomial).format_text(monomial, coordinates)

    def get_template(self, letter: DisplayLetter) -> str:
        return letter.text

    def format_abstract(self, name: str, index: tuple[int, ...]) -> str:
        if not self.is_parsable:
            return "_".join([name, *map(str, index)])
        return f"op({', '.join([f'`{name}`' if not name.isascii() else name, *map(str, index)])})"


class LatexFormatter(_Formatter):
    """It writes the sites of an infinite sum relative to its index."""

    times = "\\,"
    ellipsis = "\\ldots"
    brackets = ("\\left(", "\\right)")
    polynomial_printer = PolynomialLatexPrinter()
    printer = polynomial_printer.printer
    notation = index_notation.LatexNotation()

    def format_site(self, site: int) -> str:
        if self.space is ALL_TO_ALL:
            return index_notation.get_index_name(site)
        point = decode_site(site, self.space.dimension)
        if not isinstance(self.space, TranslationInvariantSpace):
            return ",".join(map(str, point))
        axes = zip("j" if len(point) == 1 else "xy", self.space.cell, point, strict=True)
        return ",".join(
            (f"{step}" if step > 1 else "") + axis + (f"{offset:+}" if offset else "")
            for axis, step, offset in axes
        )

    def format_monomial(self, site: int, monomial: int) -> str:
        return get_site_algebra(monomial).format_latex(monomial, self.format_site(site))

    def get_template(self, letter: DisplayLetter) -> str:
        return letter.latex

    def format_abstract(self, name: str, index: tuple[int, ...]) -> str:
        formatted = typeset_name(name)
        return f"{{{formatted}}}_{{{index[0]}}}" if index else formatted
