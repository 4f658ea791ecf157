"""QuTiP's string coefficients as SymPy expressions. The text is parsed, never executed."""

import ast
import operator
from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import Any

import sympy

from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.monomials import get_real_symbol
from symfloq.algebra.coefficients.symbols import transliterate_name
from symfloq.errors import InputError, TooLargeError, suggest_close_match

_MAX_EXPONENT = 1000
_MAX_BITS = 10_000
"""These limits refuse text such as 9**9**9 before its exact value is computed."""


def _raise_to_power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    magnitude = max(map(abs, exponent.atoms(sympy.Rational)), default=0)
    bits = max((max(abs(n.p), n.q).bit_length() for n in base.atoms(sympy.Rational)), default=0)
    if base != sympy.E and (magnitude > _MAX_EXPONENT or magnitude * bits > _MAX_BITS):
        raise TooLargeError(
            f"a power is past the limits: exponents up to {_MAX_EXPONENT}, "
            f"numbers up to {_MAX_BITS} bits."
        )
    return base**exponent


def _select_branch(condition: sympy.Expr, if_true: sympy.Expr, if_false: sympy.Expr) -> sympy.Expr:
    is_indicator = all(isinstance(f, sympy.Heaviside) for f in sympy.Mul.make_args(condition))
    indicator = condition if is_indicator else sympy.Heaviside(abs(condition), 0)
    return indicator * if_true + (1 - indicator) * if_false


def _take_real_part(z: sympy.Expr) -> sympy.Expr:
    return z.as_real_imag()[0]


def _take_imaginary_part(z: sympy.Expr) -> sympy.Expr:
    return z.as_real_imag()[1]


def _compute_angle(z: sympy.Expr) -> sympy.Expr:
    return sympy.atan2(*reversed(z.as_real_imag()))


_INVERTIBLE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
# The lambdas fix the number of arguments where SymPy takes more than NumPy does.
_COMMON_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in (*_INVERTIBLE, "exp")},
    **{f"a{name}": getattr(sympy, f"a{name}") for name in _INVERTIBLE},
    "sqrt": lambda x: sympy.sqrt(x),
    "log": lambda x: sympy.log(x),
    "log10": lambda x: sympy.log(x, 10),
    "real": _take_real_part,
    "imag": _take_imaginary_part,
    "conj": sympy.conjugate,
    "abs": sympy.Abs,
    "pow": _raise_to_power,
}
_NUMPY: dict[str, Callable[..., Any]] = {
    **_COMMON_FUNCTIONS,
    **{f"arc{name}": getattr(sympy, f"a{name}") for name in _INVERTIBLE},
    "arctan2": sympy.atan2,
    "angle": _compute_angle,
    "conjugate": sympy.conjugate,
    "absolute": sympy.Abs,
    "sign": sympy.sign,
    "floor": sympy.floor,
    "ceil": sympy.ceiling,
    "sinc": lambda x: sympy.sinc(sympy.pi * x),
    "heaviside": lambda x, at_zero: sympy.Heaviside(x, at_zero),
    "log2": lambda x: sympy.log(x, 2),
    "log1p": lambda x: sympy.log(1 + x),
    "expm1": lambda x: sympy.exp(x) - 1,
    "square": lambda x: x**2,
    "power": _raise_to_power,
    "mod": lambda x, y: x - y * sympy.floor(x / y),
    "maximum": lambda x, y: sympy.Max(x, y),
    "minimum": lambda x, y: sympy.Min(x, y),
    "where": _select_branch,
}
_SCIPY_SPECIAL: dict[str, Callable[..., Any]] = {
    **{f"{kind}v": getattr(sympy, f"bessel{kind}") for kind in "jyik"},
    **{
        f"{kind}{order}": lambda x, kind=kind, order=order: _SCIPY_SPECIAL[f"{kind}v"](order, x)
        for kind in "jyik"
        for order in (0, 1)
    },
    "jn": sympy.besselj,
    "erf": sympy.erf,
    "erfc": sympy.erfc,
    "expit": lambda x: 1 / (1 + sympy.exp(-x)),
    "sinc": _NUMPY["sinc"],
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_COMMON_FUNCTIONS,
    "erf": sympy.erf,
    "zerf": sympy.erf,
    "norm": lambda z: z * sympy.conjugate(z),
    "arg": _compute_angle,
    "proj": lambda z: z,
    "max": sympy.Max,
    "min": sympy.Min,
    **{f"np.{name}": function for name, function in _NUMPY.items()},
    **{f"spe.{name}": function for name, function in _SCIPY_SPECIAL.items()},
}
_CONSTANTS = {"pi": sympy.pi, "np.pi": sympy.pi, "np.e": sympy.E}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _raise_to_power,
    ast.Mod: _NUMPY["mod"],
    ast.FloorDiv: lambda x, y: sympy.floor(x / y),
    ast.Gt: lambda x, y: sympy.Heaviside(x - y, 0),
    ast.GtE: lambda x, y: sympy.Heaviside(x - y, 1),
    ast.Lt: lambda x, y: sympy.Heaviside(y - x, 0),
    ast.LtE: lambda x, y: sympy.Heaviside(y - x, 1),
}


def parse_coefficient(text: str) -> sympy.Expr:
    """Parse a Python expression in QuTiP's namespace. Every other name is a real parameter."""
    context = f"cannot read the coefficient {text[:200]!r}"
    try:
        expr = _convert_node(ast.parse(text.strip(), mode="eval").body)
    except InputError as error:
        raise type(error)(f"{context}: {error}") from None
    except (SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{context}: {error}.") from None
    except RecursionError, MemoryError:
        raise TooLargeError(f"{context}: it is nested too deeply.") from None
    return expr.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in expr.free_symbols})


def _convert_node(node: ast.expr) -> sympy.Expr:
    match node:
        case ast.Constant(int() | float() | complex() as number):
            return from_sympy.to_exact(number)
        case ast.Name() | ast.Attribute(ast.Name("np")) if ast.unparse(node) in _CONSTANTS:
            return _CONSTANTS[ast.unparse(node)]
        case ast.Name(name):
            return get_real_symbol(transliterate_name(name))
        case ast.Attribute(value, "real" | "imag" as name):
            return _COMMON_FUNCTIONS[name](_convert_node(value))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_convert_node(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_convert_node(left), _convert_node(right))
        case ast.BinOp(_, ast.BitXor(), _):
            raise InputError("^ is no power in QuTiP. Write **.")
        case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
            pairs = pairwise(map(_convert_node, [left, *rest]))
            return prod(_OPERATORS[type(op)](*pair) for op, pair in zip(ops, pairs, strict=True))
        case ast.IfExp(condition, if_true, if_false):
            return _select_branch(*map(_convert_node, (condition, if_true, if_false)))
        case ast.Call(function, arguments, []):
            if (name := ast.unparse(function)) not in _FUNCTIONS:
                raise InputError(
                    f"{name} is no known function.{suggest_close_match(name, _FUNCTIONS)}"
                )
            return _FUNCTIONS[name](*map(_convert_node, arguments))
    raise InputError(f"{ast.unparse(node)} is not supported.")
