"""The operator of a single token: a number, a name or a product of Pauli matrices."""

import re
from fractions import Fraction
from functools import reduce

import sympy

from symfloq.algebra import constructors, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.operator import Operator
from symfloq.algebra.spaces import SCALARS
from symfloq.algebra.text.reserved_names import (
    CONSTANTS,
    FUNCTIONS,
    SPECIAL_FORMS,
    SPIN_ON_SITE,
    SPIN_OPERATORS,
)
from symfloq.errors import InputError, TooLargeError

MAX_BITS = 10_000
"""Of the numerator and the denominator of any number."""

_CONCATENATED_OPERATORS = re.compile(rf"(?:{SPIN_ON_SITE.pattern}_?){{2,}}")


def read_number(text: str, is_negative: bool = False) -> Scalar:
    """The exact value of a number token, such as 1.5e-3, 2j, or 1/2 for ½."""
    if len(text) > MAX_BITS // 4:
        raise TooLargeError("this number is past the limit.")
    integer, _, decimals = text.partition(".")
    if (digits := integer + decimals).isdigit():
        numerator, denominator = int(digits), 10 ** len(decimals)
    elif text[-1] == "j":
        return scalars.multiply(read_number(text[:-1], is_negative), scalars.IMAGINARY_UNIT)
    elif abs(int(text.lower().partition("e")[2] or 0)) > 1000:
        raise TooLargeError("this number is past the limit.")
    else:
        numerator, denominator = Fraction(text).as_integer_ratio()
    return scalars.from_rational(-numerator if is_negative else numerator, denominator)


def parse_number(text: str) -> Operator:
    return Operator(SCALARS, terms.collect_terms([((), read_number(text))]))


def parse_name(name: str) -> Operator:
    if match := SPIN_ON_SITE.fullmatch(name):
        return getattr(constructors, match[1])(int(match[2][:12]))
    if _CONCATENATED_OPERATORS.fullmatch(name):
        product = "*".join(match[0] for match in SPIN_ON_SITE.finditer(name))
        raise InputError(f"a '*' is missing: write {product}.")
    if name in SPIN_OPERATORS:
        raise InputError(f"{name} needs a site, as in {name}0 or {name}(0, 1).")
    if name in FUNCTIONS or name in SPECIAL_FORMS:
        raise InputError(f"{name} needs parentheses, as in {name}(...).")
    return Operator.from_value(CONSTANTS[name] if name in CONSTANTS else sympy.Symbol(name))


def _parse_quoted_name(name: str) -> Operator:
    return Operator.from_value(sympy.Symbol(name))


def _multiply_paulis(text: str) -> Operator:
    return reduce(Operator.__mul__, map(parse_name, text.split("*")))


LEAF_PARSERS = {
    "number": parse_number,
    "name": parse_name,
    "quoted": _parse_quoted_name,
    "paulis": _multiply_paulis,
}
