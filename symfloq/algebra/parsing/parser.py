"""Reading operators from text. The text is parsed, never executed."""

import re
from collections.abc import Callable, Collection
from math import comb
from typing import Any

import sympy

from symfloq.algebra import terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.lattices import Lattice
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.operator import Operator, commutator, mark_floats
from symfloq.algebra.parsing.calls import (
    MAX_EXPONENT,
    PARTICLE_OPERATORS,
    CallParser,
    require_scalar,
)
from symfloq.algebra.parsing.leaves import (
    LEAF_PARSERS,
    MAX_BITS,
    parse_name,
    parse_number,
    read_number,
)
from symfloq.algebra.parsing.tokens import DECIMAL_COMMA_HINT, Token
from symfloq.algebra.parsing.typos import PARTICLE_HINT, PARTICLE_NAME, find_typo
from symfloq.algebra.spaces import SCALARS, FiniteSpace
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.terms import disable_gc
from symfloq.algebra.text.reserved_names import (
    SPIN_ON_SITE,
)
from symfloq.errors import InputError, TooLargeError

MAX_LENGTH = 50_000_000
MAX_DEPTH = 60
MAX_PRODUCT = 1_000_000
"""The pairs of monomials that one product or commutator may multiply."""

_MINUS_ONE = scalars.from_rational(-1)
_FLOAT = re.compile(r"[0-9]*\.(?!d)|[0-9]+[eE]")
_AFTER_FACTOR = frozenset(["*", "+", "-", "−", ")", "]", ",", ""])


def parse(text: str, lattice: Lattice | None = None) -> Operator:
    """Parse an operator from text, such as "-J*Z0*Z1 - xi*sin(Omega*t)*X0".

    Args:
        text: The operator. It is never executed.
        lattice: The lattice of `sum`, `sum_sites` and `sum_bonds`.
            The default is the infinite chain or plane.

    Returns:
        The operator.

    Raises:
        InputError: If the text is invalid. The message gives the line and the column.
        TooLargeError: If the text, a number or a product is past its limit.
    """
    # Printed and stored text is ASCII outside backquotes, so this check never rejects it.
    return _parse_text(
        text, lattice, lambda lexeme, name: "ω" in lexeme.lower() and name[-1] == "t"
    )


def parse_model(
    text: str, lattice: Lattice | None = None, parameters: Collection[str] = ()
) -> Operator:
    """As `parse`, but a likely typo such as `z0` or `cos(wt)` raises an InputError.

    Names in backquotes and those in `parameters` are never taken for typos.
    """
    return _parse_text(text, lattice, lambda lexeme, name: name not in parameters)


@disable_gc
def _parse_text(
    text: str, lattice: Lattice | None, is_checked: Callable[[str, str], bool]
) -> Operator:
    """Parse `text`, and check for typos each name for which `is_checked(lexeme, name)` holds."""
    if not isinstance(text, str):
        raise InputError(f"parse takes text; got a {type(text).__name__}.")
    if lattice is not None and not isinstance(lattice, Lattice):
        raise InputError(f"parse takes a lattice such as Chain(6); got {lattice!r}.")
    if len(text) > MAX_LENGTH:
        raise TooLargeError(f"the text is longer than the limit of {MAX_LENGTH} characters.")
    parser = _Parser(text, lattice)
    try:
        operator = parser.parse_text()
        parser.reject_typos(operator, is_checked)
    except InputError as error:
        raise parser.add_error_location(error) from None
    has_floats = any(map(_FLOAT.match, set(parser.lexemes)))
    return mark_floats(operator) if has_floats else operator


def parse_scalar(text: str) -> sympy.Expr:
    """Parse a number or a SymPy expression from `text`, such as "2*pi/T"."""
    operator = parse(text)
    if not operator.is_scalar:
        raise InputError(f"expected a number or a formula without operators; got {text!r}.")
    return operator.coefficient(1)


def _measure_operator(operator: Operator) -> tuple[int, int]:
    """The number of monomials, and the bits of the longest number."""
    size, bit_count = 1, 0
    for factor in operator.factors:
        bits = [w.height_bits() for scalar in factor.words.values() for w in scalar.values()]
        size, bit_count = size * len(bits), bit_count + (max(bits) if bits else 0)
    return size, bit_count


def _build_operator(monomials: list[tuple[Word, Scalar]], symbols: dict[str, Any]) -> Operator:
    space = FiniteSpace(1) if any(word for word, _ in monomials) else SCALARS
    return Operator(
        space, terms.collect_terms(monomials), OperatorMetadata.merge([OperatorMetadata(symbols)])
    )


class _Parser(CallParser):
    """Recursive descent. The size of every value is known, and is checked at each step."""

    def __init__(self, text: str, lattice: Lattice | None) -> None:
        super().__init__(text, lattice)
        self.depth = 0
        self.leaves: dict[Token, Operator] = {}
        self.paulis: tuple[dict[str, tuple[int, int]], ...] = ({}, {})
        """The (site, letter) of each Pauli matrix, outside and inside sum(...)."""

    def parse_text(self) -> Operator:
        if self.next_token.kind == "end":
            raise InputError("the text is empty.")
        result = self.parse_sum()
        if self.next_token.kind != "end":
            raise self.create_syntax_error()
        return result

    def reject_typos(self, operator: Operator, is_checked: Callable[[str, str], bool]) -> None:
        lexemes = {
            name: lexeme
            for lexeme, (kind, name) in self.token_by_lexeme.items()
            if kind == "name" and name in operator.metadata.symbols and is_checked(lexeme, name)
        }
        if typo := find_typo(operator, lexemes, self.static_angles):
            self.error_index = self.lexemes.index(lexemes[typo[0]])
            raise InputError(typo[1])

    def parse_sum(self) -> Operator:
        """Terms that are monomials are collected, and become one operator at the end."""
        first_index, parts, monomials = self.index, [], []
        symbols: dict[str, sympy.Expr] = {}
        sign = self.accept("+", "-") or "+"
        while sign:
            term = self.parse_product(sign == "-", symbols)
            if isinstance(term, tuple):
                monomials.append(term)
            else:
                parts.append(term)
            sign = self.accept("+", "-")
        self.error_index = first_index
        if monomials or symbols:
            parts.append(_build_operator(monomials, symbols))
        return Operator.sum_operators(parts) if len(parts) > 1 else parts[0]

    def parse_product(
        self, is_negative: bool, symbols: dict[str, sympy.Expr]
    ) -> Operator | tuple[Word, Scalar]:
        """A product, which stays a pair (word, scalar) while it is a monomial.

        A monomial is a number, parameters, and Pauli matrices on distinct sites. Its parameters
        are added to `symbols`.
        """
        lexemes, paulis, start = self.lexemes, self.paulis[self.is_inside_sum], self.index
        index, scalar = start, _MINUS_ONE if is_negative else scalars.ONE
        letters: list[tuple[int, int]] = []
        # Each pass reads one factor and the sign after it. Powers and calls bind tighter.
        while (lexeme := lexemes[index]) and (following := lexemes[index + 1]) in _AFTER_FACTOR:
            if index == start and lexeme[0] in "0123456789" and lexeme.isascii():
                self.error_index = index
                scalar = read_number(lexeme, is_negative)
            elif parameter := self.parameters.get(lexeme):
                scalar = scalars.multiply(scalar, parameter[0])
                symbols.update(parameter[1])
            else:
                try:
                    letters += [paulis[name] for name in lexeme.split("*")]
                except KeyError:
                    if self.register_factor(index):
                        continue
                    break
            index += 2
            if following != "*":
                break
        if index == start or len(dict(letters)) < len(letters):
            result = -self.parse_signed() if is_negative else self.parse_signed()
        else:
            self.index, monomial = index - 1, (tuple(sorted(letters)), scalar)
            if lexemes[index - 1] != "*":
                return monomial
            result = _build_operator([monomial], {})
        while sign := self.accept("*", "/"):
            rule = Operator.__mul__ if sign == "*" else Operator.__truediv__
            result = self.apply_binary(rule, self.index - 1, result, self.parse_signed())
        return result

    def register_factor(self, index: int) -> bool:
        """Add the token at `index` to `parameters` or `paulis`, if it belongs to either."""
        lexeme, (kind, _) = self.lexemes[index], self.get_token(index)
        if lexeme in self.variables:
            return False
        if kind == "quoted" or (kind == "name" and not SPIN_ON_SITE.fullmatch(lexeme)):
            if not (leaf := self.read_leaf(index)).metadata.symbols:
                return False
            self.parameters[lexeme] = leaf.words[()], leaf.metadata.symbols
        elif lexeme[0] in "XYZ":
            self.error_index = index
            for name in lexeme.split("*"):
                if name not in self.paulis[self.is_inside_sum]:
                    ((letter,),) = self.validate_sites(parse_name(name)).words
                    self.paulis[self.is_inside_sum][name] = letter
        else:
            return False
        return True

    def read_leaf(self, index: int) -> Operator:
        token, self.error_index = self.get_token(index), index
        if (value := self.variables.get(self.lexemes[index])) is not None:
            if isinstance(value, tuple):
                raise InputError(
                    f"{token.text} is a site here, as in Z({token.text}). The imaginary unit is I, "
                    "and a site's position is (rx, ry)."
                )
            return Operator.from_value(value)
        if token not in self.leaves:
            self.leaves[token] = LEAF_PARSERS[token.kind](token.text)
        return self.validate_sites(self.leaves[token])

    def apply_binary(
        self, rule: Callable[..., Operator], sign_index: int, left: Operator, right: Operator
    ) -> Operator:
        self.error_index = sign_index
        (left_size, left_bits), (right_size, right_bits) = (
            _measure_operator(left),
            _measure_operator(right),
        )
        if left_size * right_size > MAX_PRODUCT and min(left_size, right_size) > 1:
            raise TooLargeError(f"this product has more than {MAX_PRODUCT} terms, the limit.")
        if left_bits + right_bits > MAX_BITS:
            raise TooLargeError(f"a number here is past the limit of {MAX_BITS} bits.")
        return rule(left, right)

    def parse_signed(self) -> Operator:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.error_index = self.index
            raise TooLargeError(f"the text is nested deeper than the limit of {MAX_DEPTH}.")
        if sign := self.accept("+", "-"):
            result = -self.parse_signed() if sign == "-" else self.parse_signed()
        else:
            first_token, result = self.next_token, self.parse_atom()
            while self.accept("†"):
                if result.is_scalar and PARTICLE_NAME.fullmatch(first_token.text):
                    raise InputError(f"{first_token.text} is a real parameter. {PARTICLE_HINT}.")
                result = result.dagger()
            if self.next_token.kind == "superscript":
                self.error_index = self.index
                result = self.compute_power(self.index, result, parse_number(self.advance().text))
            elif self.accept("**", "^"):
                result = self.compute_power(self.index - 1, result, self.parse_signed())
        self.depth -= 1
        return result

    def compute_power(self, sign_index: int, base: Operator, power: Operator) -> Operator:
        self.error_index = sign_index
        exponent, (size, bits) = require_scalar(power), _measure_operator(base)
        max_exponent = int(max(map(abs, exponent.atoms(sympy.Rational)), default=0))
        if max_exponent > MAX_EXPONENT or max_exponent * bits > MAX_BITS:
            raise TooLargeError(
                f"this power is past the limits: exponents up to {MAX_EXPONENT}, "
                f"numbers up to {MAX_BITS} bits."
            )
        if base.is_scalar and not (exponent.is_Integer and exponent >= 0):
            if comb(max_exponent + size, max_exponent) > MAX_PRODUCT:
                raise TooLargeError(f"this power has more than {MAX_PRODUCT} terms, the limit.")
            return Operator.from_value(require_scalar(base) ** exponent)
        if not exponent.is_Integer or exponent < 2:
            return base**exponent
        result = base
        for digit in bin(max_exponent)[3:]:
            result = self.apply_binary(Operator.__mul__, sign_index, result, result)
            if digit == "1":
                result = self.apply_binary(Operator.__mul__, sign_index, result, base)
        return result

    def parse_atom(self) -> Operator:
        index, kind = self.index, self.next_token.kind
        if kind in LEAF_PARSERS:
            name = self.advance().text
            if name in PARTICLE_OPERATORS and self.lexemes[index + 1 : index + 3] == ["†", "("]:
                self.index += 2
                return self.parse_particle(name, index).dagger()
            if kind in ("name", "quoted") and self.accept("["):
                return self.parse_coupling(index)
            is_call = kind != "number" and self.accept("(")
            if self.next_token.kind in ("other", "string"):
                raise self.create_syntax_error()
            return self.parse_call(index) if is_call else self.read_leaf(index)
        if not (bracket := self.accept("(", "[")):
            raise self.create_syntax_error()
        inner = self.parse_sum()
        if bracket == "[" and inner.is_scalar and self.is_decimal_comma(self.index):
            self.error_index = self.index
            raise InputError(f"[A, B] is a commutator, and A is a number. {DECIMAL_COMMA_HINT}")
        if bracket == "[" and self.accept(","):
            inner = self.apply_binary(commutator, index, inner, self.parse_sum())
        self.expect(")" if bracket == "(" else "]", index)
        return inner
