"""Conversion of numbers and SymPy expressions to scalars."""

import cmath
import math
import numbers
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
from flint import fmpq

from symfloq.algebra.coefficients import monomials, scalars, time_basis, to_sympy
from symfloq.algebra.coefficients.monomials import TIME, Exponent, Indeterminate, IndeterminateKind
from symfloq.algebra.coefficients.scalars import IMAGINARY_UNIT, ONE, Scalar
from symfloq.algebra.coefficients.symbols import is_complex, split_symbol
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, LINEAR_FUNCTION
from symfloq.errors import InputError

_PI = Indeterminate(IndeterminateKind.PARAMETER, sympy.pi)
_MAX_RADICAND = 10**12
"""Larger radicands stay opaque, because factoring them into primes is slow."""
_UNDEFINED_MESSAGE = "a coefficient is infinite or undefined, as after a division by zero."


def is_scalar(value: Any) -> bool:
    """Return whether `value` is a number or a SymPy expression that can be a coefficient."""
    if type(value) is float or type(value) is int:
        return True
    if isinstance(value, sympy.Basic):
        return isinstance(value, sympy.Expr) and bool(value.is_commutative) and not value.is_Matrix
    return isinstance(value, int | float | numbers.Number)


def to_exact(value: Any) -> sympy.Expr:
    """Return `value` as a SymPy expression, with each float replaced by its shortest decimal."""
    if isinstance(value, sympy.Expr):
        if value.is_Float:
            # Floats are equal only at equal precision.
            is_double = value == sympy.Float(float(value))
            return to_exact(float(value)) if is_double else sympy.Rational(str(value))
        floats = () if value.is_Atom else value.atoms(sympy.Float)
        return value.xreplace({number: to_exact(number) for number in floats}) if floats else value
    if isinstance(value, float) and math.isfinite(value):
        return sympy.Rational(*to_decimal_ratio(value))
    if isinstance(value, numbers.Rational):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        return to_exact(value.real) + sympy.I * to_exact(value.imag)
    try:
        return to_exact(Fraction(str(value)))
    except ValueError:
        raise InputError(f"{value} is not a finite number.") from None


def to_decimal_ratio(value: float | Decimal) -> tuple[int, int]:
    """Return the shortest decimal of a finite number as a ratio, not always in lowest terms."""
    whole, _, fraction = (text := str(value)).partition(".")
    if fraction.isdigit():
        return int(whole + fraction), 10 ** len(fraction)
    return Decimal(text).as_integer_ratio()


def from_float(value: float | Decimal) -> Scalar:
    """Return the scalar of the shortest decimal of a finite number."""
    return {scalars.CONSTANT: fmpq(*to_decimal_ratio(value))} if value else {}


def from_name(name: str) -> Scalar:
    """Return the scalar of the parameter `name`, or of the time."""
    return (
        scalars.from_time_basis(LINEAR_FUNCTION)
        if name == TIME
        else scalars.from_power(monomials.get_parameter(name))
    )


def from_value(value: Any) -> tuple[Scalar, dict[str, sympy.Expr]]:
    """Return the scalar of a number or an expression, and the user's symbols in it by name."""
    if type(value) is int:
        return scalars.from_rational(value), {}
    if isinstance(value, float | Decimal) and math.isfinite(value):
        return from_float(value), {}
    if isinstance(value, complex) and cmath.isfinite(value):
        return scalars.add(
            [from_value(value.real)[0], scalars.multiply(IMAGINARY_UNIT, from_value(value.imag)[0])]
        ), {}
    expr = to_exact(value)
    if expr.is_Rational:
        return scalars.from_rational(expr.p, expr.q), {}
    if type(expr) is sympy.Symbol and len(expr.assumptions0) == 1:
        return from_name(expr.name), {expr.name: expr}
    if function := next(filter(is_complex, expr.atoms(sympy.core.function.AppliedUndef)), None):
        raise InputError(
            f"the undefined function {function} is declared complex. Write it as u + I*v, with "
            "two real functions."
        )
    indexed = expr.atoms(sympy.Indexed)
    placeholders = {entry: sympy.Dummy() for entry in indexed}
    free_symbols = expr.xreplace(placeholders).free_symbols.difference(placeholders.values())
    replacements, symbols = {}, {}
    for source in (*free_symbols, *indexed):
        replacements[source], parts = split_symbol(source)
        symbols.update(parts)
    expr = expr.xreplace(replacements)
    if expr.has(sympy.arg):  # real although it contains i, which `conjugate` would negate
        expr = expr.replace(sympy.arg, lambda z: sympy.atan2(sympy.im(z), sympy.re(z)))
    return from_real(expr), symbols


@lru_cache(maxsize=2**14)
def from_real(expr: sympy.Expr) -> Scalar:
    """Return the scalar of an expression that has real symbols and no floats."""
    if expr.is_Rational:
        return scalars.from_rational(expr.p, expr.q)
    if expr.is_Symbol:
        return from_name(expr.name)
    if expr.is_Add:
        return scalars.add(map(from_real, expr.args))
    if expr.is_Mul:
        return scalars.multiply_all(map(from_real, expr.args))
    if expr.is_Pow and expr.exp.is_Rational:
        return _raise_to_fraction(from_real(expr.base), Fraction(expr.exp.p, expr.exp.q))
    if expr is sympy.I:
        return IMAGINARY_UNIT
    if expr is sympy.pi:
        return scalars.from_power(_PI)
    if expr.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
        raise InputError(_UNDEFINED_MESSAGE)
    if isinstance(expr, sympy.exp):
        real_part, angle = split_complex(from_real(expr.args[0]))
        if not angle:
            return _from_opaque(expr)  # unexpanded, or a narrow Gaussian would lose digits
        magnitude = _from_opaque(sympy.exp(to_sympy.to_real(real_part))) if real_part else ONE
        return scalars.multiply(magnitude, from_phase(angle))
    if isinstance(expr, sympy.sin | sympy.cos):
        angle, imaginary_part = split_complex(from_real(expr.args[0]))
        if not imaginary_part:
            return split_complex(from_phase(angle))[isinstance(expr, sympy.sin)]
    return _from_opaque(expr)


def from_phase(angle: Scalar) -> Scalar:
    """Return exp(i·angle) for a real `angle`."""
    frequency, rest = [], {}
    for (basis, monomial), weight in angle.items():
        if basis is LINEAR_FUNCTION and not monomials.depends_on_time(monomial):
            frequency.append((monomial, weight))
        else:
            rest[basis, monomial] = weight
    result = {
        (basis, monomials.IMAGINARY_MONOMIAL if sine else ()): fmpq(sign)
        for sine in (False, True)
        for basis, sign in time_basis.build_oscillation(0, frequency, sine)
    }
    for term in sympy.Add.make_args(to_sympy.to_real(rest)) if rest else ():
        number, unit = term.as_coeff_Mul()
        if unit is sympy.pi and 12 % number.q == 0:
            factor = from_real(sympy.cos(term) + sympy.I * sympy.sin(term))
        elif number.is_Integer and is_inverse_trigonometric(unit) and unit.is_number:
            rotation = from_real(sympy.cos(unit) + sympy.sign(number) * sympy.I * sympy.sin(unit))
            factor = scalars.raise_to_power(rotation, abs(int(number)))
        else:
            factor = scalars.from_power(
                Indeterminate(IndeterminateKind.PHASE, unit), _to_exponent(number)
            )
        result = scalars.multiply(result, factor)
    return result


def is_inverse_trigonometric(angle: sympy.Expr) -> bool:
    """Return whether the sine and cosine of `angle` are algebraic in its arguments."""
    return isinstance(angle, sympy.acos | sympy.asin | sympy.atan | sympy.acot | sympy.atan2)


def invert_scalar(scalar: Scalar) -> Scalar:
    """Return 1/scalar. Each irreducible factor of a sum becomes an indeterminate."""
    if not scalar:
        raise InputError(_UNDEFINED_MESSAGE)
    if len(scalar) == 1 and next(iter(scalar))[0] is CONSTANT_FUNCTION:
        (((_, monomial), weight),) = scalar.items()
        inverse, factor = monomials.invert(monomial)
        return {(CONSTANT_FUNCTION, inverse): factor / weight}
    number, factors = to_sympy.factorize(to_sympy.to_real(scalar))
    result = scalars.from_rational(number.q, number.p)
    for base, exponent in factors:
        part = from_real(base)
        if exponent < 0:
            part = scalars.raise_to_power(part, -exponent)
        elif len(part) == 1 and next(iter(part))[0] is CONSTANT_FUNCTION:
            part = scalars.raise_to_power(invert_scalar(part), exponent)
        else:
            part = scalars.from_power(Indeterminate(IndeterminateKind.OPAQUE, base), -exponent)
        result = scalars.multiply(result, part)
    return result


def conjugate(scalar: Scalar) -> Scalar:
    """Return the complex conjugate. Parameters and their real functions are unchanged."""
    if all(base.is_real for _, monomial in scalar for base, _ in monomial):
        return scalar
    total: Scalar = {}
    for (basis, monomial), weight in scalar.items():
        powers, conjugated = [], ONE
        for base, exponent in monomial:
            if base.kind is IndeterminateKind.OPAQUE and not base.is_real:
                expr = base.raise_to_power(exponent)
                expr = expr.xreplace({sympy.I: -sympy.I}) if expr.has(sympy.I) else expr.conjugate()
                conjugated = scalars.multiply(conjugated, from_real(expr))
            else:
                powers.append(
                    (base, -exponent if base.kind is IndeterminateKind.PHASE else exponent)
                )
        term = {(basis, tuple(powers)): -weight if monomials.is_imaginary(monomial) else weight}
        scalars.accumulate(total, scalars.multiply(term, conjugated))
    return total


def split_complex(scalar: Scalar) -> tuple[Scalar, Scalar]:
    """Return the real and the imaginary part."""
    real = scalars.scale(scalars.add([scalar, conjugate(scalar)]), fmpq(1, 2))
    return real, scalars.multiply(IMAGINARY_UNIT, scalars.add([real, scalars.scale(scalar, -1)]))


def _to_exponent(number: Any) -> Exponent:
    fraction = Fraction(number.numerator, number.denominator)
    return fraction.numerator if fraction.denominator == 1 else fraction


def _from_opaque(expr: sympy.Expr, exponent: Exponent = 1) -> Scalar:
    return scalars.from_power(Indeterminate(IndeterminateKind.OPAQUE, expr), exponent)


def _raise_to_fraction(base: Scalar, exponent: Fraction) -> Scalar:
    if exponent.denominator == 1:
        return scalars.raise_to_power(
            base if exponent > 0 else invert_scalar(base), abs(exponent.numerator)
        )
    expr = to_sympy.to_real(base)
    if expr.is_Rational and abs(expr.p) * expr.q < _MAX_RADICAND:
        return _from_radical(expr, exponent)
    if expr is sympy.pi or (expr.is_Symbol and expr.name != TIME):
        return scalars.from_power(next(iter(base))[1][0][0], exponent)
    if expr.is_number and expr.is_negative:
        return scalars.multiply(
            _from_radical(sympy.S.NegativeOne, exponent), _from_opaque(-expr, exponent)
        )
    return _from_opaque(expr, exponent)


def _from_radical(number: sympy.Rational, exponent: Fraction) -> Scalar:
    if not number:
        return {} if exponent > 0 else invert_scalar({})
    half_turns = fmpq(exponent.numerator, exponent.denominator)
    result = from_phase(scalars.scale(scalars.from_power(_PI), half_turns)) if number < 0 else ONE
    for prime, multiplicity in sympy.factorrat(abs(number)).items():
        integer_part, part = divmod(exponent * int(multiplicity), 1)
        result = scalars.scale(result, fmpq(int(prime)) ** integer_part)
        if part:
            root = scalars.from_power(
                Indeterminate(IndeterminateKind.RADICAL, sympy.Integer(prime)), part
            )
            result = scalars.multiply(result, root)
    return result
