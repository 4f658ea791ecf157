"""The names that have a meaning in an operator's text. Every other name is a parameter."""

import re

import sympy

_UNARY = (
    "sin cos tan cot sec csc asin acos atan sinh cosh tanh coth asinh acosh atanh "
    "acot asec acsc sech csch acoth asech acsch "
    "exp log sqrt Abs sign floor ceiling erf erfc sinc"
)
FUNCTIONS = {
    **{name: (getattr(sympy, name), (1,)) for name in _UNARY.split()},
    **{name: (getattr(sympy, name), (2,)) for name in ("besselj", "bessely", "besseli", "besselk")},
    "atan2": (sympy.atan2, (2,)),
    "Heaviside": (sympy.Heaviside, (1, 2)),
    "Max": (sympy.Max, (2, 3, 4)),
    "Min": (sympy.Min, (2, 3, 4)),
    "abs": (sympy.Abs, (1,)),
    "ln": (sympy.log, (1,)),
    "sgn": (sympy.sign, (1,)),
}
"""Each function, and the numbers of arguments that it takes."""

CONSTANTS = {"I": sympy.I, "pi": sympy.pi}
SPIN_OPERATORS = ("X", "Y", "Z", "Sx", "Sy", "Sz", "Sp", "Sm")
SPECIAL_FORMS = ("sum", "herm", "op")
SPIN_ON_SITE = re.compile(rf"({'|'.join(SPIN_OPERATORS)})_?([0-9]+)")


def is_plain_name(name: str) -> bool:
    """Whether a parameter of this name can be written without backquotes."""
    reserved = (
        name in CONSTANTS or name in FUNCTIONS or name in SPIN_OPERATORS or name in SPECIAL_FORMS
    )
    return name.isascii() and name.isidentifier() and not (reserved or SPIN_ON_SITE.fullmatch(name))
