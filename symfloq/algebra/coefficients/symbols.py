"""The parameter names under which the algebra holds a user's SymPy symbols.

Every parameter of the algebra is real. A complex symbol g is the pair `re(g)` and `im(g)`, and
a `Dummy` has its index in its name, as in `a@17`.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import sympy

from symfloq.algebra.coefficients.monomials import get_real_symbol
from symfloq.errors import InputError

_COMPLEX_PART = re.compile(r"(re|im)\((.+)\)")
_DUMMY = re.compile(r"(.*)@([0-9]+)")


def get_parameter_name(key: Any) -> str:
    """Return the name of a parameter that is given as a string, a symbol, `re(g)` or `im(g)`."""
    if isinstance(key, str):
        return key
    if isinstance(key, sympy.Dummy):
        return f"{key.name}@{key.dummy_index}"
    if isinstance(key, sympy.Symbol | sympy.Indexed | sympy.IndexedBase):
        return str(key.name)
    if isinstance(key, sympy.re | sympy.im):
        return f"{type(key).__name__}({get_parameter_name(key.args[0])})"
    raise InputError(f"{key!r} is neither the name nor the symbol of a parameter.")


def transliterate_name(name: str) -> str:
    """Return `name` with Greek letters and subscript digits in ASCII: ω₀ becomes omega0."""
    return "".join(map(_transliterate_character, unicodedata.normalize("NFKC", name)))


def _transliterate_character(character: str) -> str:
    match = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if not match:
        return character
    name = match[2].lower().replace("lamda", "lambda")
    return name.capitalize() if match[1] == "CAPITAL" else name


def get_part_names(name: str) -> tuple[str, str]:
    """Return the parameter names of the real and imaginary parts of the complex symbol `name`."""
    return f"re({name})", f"im({name})"


def is_complex(symbol: sympy.Expr) -> bool:
    """Return whether `symbol` is declared complex. A symbol with no assumption is real."""
    return symbol.is_real is False or (bool(symbol.is_complex) and not symbol.is_real)


def split_symbol(symbol: sympy.Expr) -> tuple[sympy.Expr, dict[str, sympy.Expr]]:
    """Return `symbol` in real parameters, and the user's expression for each parameter name."""
    name = get_parameter_name(symbol)
    if not is_complex(symbol):
        return get_real_symbol(name), {name: symbol}
    real_name, imaginary_name = get_part_names(name)
    expr = sympy.I * get_real_symbol(imaginary_name)
    parts = {imaginary_name: sympy.im(symbol)}
    if symbol.is_imaginary:
        return expr, parts
    return get_real_symbol(real_name) + expr, parts | {real_name: sympy.re(symbol)}


def get_source_symbol(entry: sympy.Expr) -> sympy.Expr:
    """Return the user's symbol in an expression from `split_symbol`, such as g in re(g)."""
    return next(iter(entry.atoms(sympy.Indexed) or entry.free_symbols))


def restore_symbol(name: str, assumptions: Mapping[str, bool]) -> sympy.Expr:
    """Return the user's expression for a parameter, given the assumptions of its source symbol."""
    part = _COMPLEX_PART.fullmatch(name)
    if part and is_complex(source := restore_symbol(part[2], assumptions)):
        return sympy.re(source) if part[1] == "re" else sympy.im(source)
    if dummy := _DUMMY.fullmatch(name):
        return sympy.Dummy(dummy[1], dummy_index=int(dummy[2]), **assumptions)
    return sympy.Symbol(name, **assumptions)


def find_dummy_names(name: str, names: Collection[str]) -> list[str]:
    """Return those of `names` that belong to a `Dummy` called `name`."""
    return [match[0] for match in map(_DUMMY.fullmatch, names) if match and match[1] == name]


def join_complex_parts(expr: sympy.Expr) -> sympy.Expr:
    """Return `expr` in g and conjugate(g) instead of re(g) and im(g), where that is shorter."""
    replacements = {}
    for part in expr.atoms(sympy.re, sympy.im):
        (symbol,) = part.args
        replacements[part] = (
            (symbol + symbol.conjugate()) / 2
            if isinstance(part, sympy.re)
            else (symbol - symbol.conjugate()) / (2 * sympy.I)
        )
    if not replacements:
        return expr
    joined = sympy.expand_mul(sympy.expand_multinomial(expr.xreplace(replacements)))
    return min(expr, joined, key=sympy.count_ops)
