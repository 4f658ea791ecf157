"""The form in which a coefficient prints: factored or with decimals, in text or in LaTeX."""

from decimal import Decimal
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from symfloq.algebra.coefficients import to_sympy
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.symbols import get_parameter_name
from symfloq.algebra.text.latex_names import typeset_name
from symfloq.algebra.text.reserved_names import is_plain_name

_LONG_DECIMAL_DIVISOR = 5**9


def has_long_decimals(scalar: Scalar) -> bool:
    """Return whether a weight has the denominator of a computed float, as from a quadrature."""
    return any(weight.q % _LONG_DECIMAL_DIVISOR == 0 for weight in scalar.values())


def arrange_expression(expr: sympy.Expr, has_floats: bool) -> sympy.Expr:
    """Return an expanded sum with decimals if it came from floats and has any, or else factored."""
    terms = [term.as_coeff_Mul() for term in sympy.Add.make_args(expr)]
    decimals = [_convert_to_decimal(number) if has_floats else number for number, _ in terms]
    if any(number.is_Float for number in decimals):
        return sympy.Add(
            *(number * rest for number, (_, rest) in zip(decimals, terms, strict=True))
        )
    return _factor_expression(expr) if expr.is_Add else expr


def round_long_fractions(expr: sympy.Expr) -> sympy.Expr:
    """Return `expr` with floats for the long fractions that arithmetic on floats leaves."""
    fractions = (r for r in expr.atoms(sympy.Rational) if r.q > 1 and abs(r.p) * r.q > 10**20)
    return expr.xreplace({number: number.evalf(12) for number in fractions})


def find_short_decimal(p: int, q: int) -> Decimal | None:
    """A fraction such as 123/1000 as the decimal that it equals, if that is shorter."""
    if q % 25 or 10 ** (decimal_count := q.bit_length()) % q:
        return None
    digits = str(p * 10**decimal_count // q)
    short = digits.rstrip("0")
    is_shorter = len(short) + 1 < len(f"{p}/{q}")
    return Decimal(f"{short}e{len(digits) - len(short) - decimal_count}") if is_shorter else None


def _convert_to_decimal(number: sympy.Expr) -> sympy.Expr:
    """The float that prints as `find_short_decimal`, or else the number as it is."""
    if not number.is_Rational or (value := find_short_decimal(number.p, number.q)) is None:
        return number
    return sympy.Float(str(value), max(15, len(value.as_tuple().digits)))


def _factor_expression(expr: sympy.Expr) -> sympy.Expr:
    number, factors = to_sympy.factorize(expr)
    powers = []
    for base, exponent in factors:
        if base.is_Add and _has_leading_minus(base):
            base, number = -base, number * (-1) ** exponent
        powers.append(base**exponent)
    product = sympy.Mul(*powers)
    if product.is_Add and number != 1:
        return sympy.Mul(number, product, evaluate=False)
    return number * product


def _has_leading_minus(base: sympy.Expr) -> bool:
    """Whether -base reads better: 1 - cos θ rather than cos θ - 1."""
    constant = base.as_coeff_Add()[0]
    return bool(constant < 0 if constant else base.could_extract_minus_sign())


class ScalarTextPrinter(StrPrinter):
    """Writes text that `parse` reads back."""

    def _print_Symbol(self, expr: Any) -> str:
        name = get_parameter_name(expr)
        return name if is_plain_name(name) else f"`{name}`"

    _print_Dummy = _print_Indexed = _print_Symbol
    printmethod = "_symfloq_text"

    def _print_Pow(self, expr: Any, rational: bool = False) -> str:
        if expr.exp.is_Integer and expr.exp < -1:
            return f"1/{self._print(expr.base**-expr.exp)}"
        return str(super()._print_Pow(expr, rational))

    def _print_Exp1(self, expr: Any) -> str:
        return "exp(1)"

    def _print_Function(self, expr: Any) -> str:
        formatted = super()._print_Function(expr)
        if isinstance(expr, sympy.core.function.AppliedUndef):
            return f"`{expr.name}`{formatted[len(expr.name) :]}"
        return str(formatted)


class ScalarLatexPrinter(LatexPrinter):
    """Writes LaTeX in which names are escaped."""

    def _print_Symbol(self, expr: Any, style: str = "plain") -> str:
        return typeset_name(expr.name)

    def _hprint_Function(self, func: str) -> str:
        is_plain = func.isascii() and func.isalnum()
        latex = str(super()._hprint_Function(func)) if is_plain else typeset_name(func)
        return latex.replace("%", "%%")  # SymPy uses it as a format string.
