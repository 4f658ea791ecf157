"""Names, values and operators as matplotlib labels: typeset where possible, else escaped."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import sympy
from matplotlib.mathtext import MathTextParser

from symfloq.algebra import Operator
from symfloq.algebra.text import printing
from symfloq.algebra.text.latex_names import typeset_name

_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{3,}")


def escape_mathtext(text: object) -> str:
    """Escape user text so that matplotlib does not parse it as a formula."""
    return str(text).replace("$", r"\$")


@lru_cache(maxsize=2**10)
def _is_mathtext(latex: str) -> bool:
    try:
        MathTextParser("path").parse(f"${latex}$")
    except ValueError, RecursionError:
        return False
    return True


def format_name(name: object) -> str:
    """Typeset a symbol such as `Omega` or `Delta_1`. A word or any other text stays text."""
    latex = typeset_name(text := str(name))
    is_symbol = text.isidentifier() or not set(text).isdisjoint("\\{^'")
    is_text = not is_symbol or latex.startswith(r"\mathrm{") or _WORD.match(latex)
    latex = _WORD.sub(r"\\mathrm{\g<0>}", latex)
    return escape_mathtext(text) if is_text or not _is_mathtext(latex) else f"${latex}$"


def format_number(value: float, digits: int = 6) -> str:
    """Format a number for math mode, with a power of ten instead of `e`."""
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    if not exponent:
        return mantissa
    factor = mantissa[:-1] if mantissa in ("1", "-1") else rf"{mantissa}\times "
    return f"{factor}10^{{{int(exponent)}}}"


def format_measurement(value: float, error: float) -> str:
    """Format value ± error for math mode, both to the second significant digit of the error."""
    if not 0 < error < math.inf or not math.isfinite(value):
        return rf"{format_number(value)} \pm {format_number(error)}"
    exponent = math.floor(math.log10(max(abs(value), error)))
    exponent *= not -4 < exponent < 5
    decimals = min(max(1 + exponent - math.floor(math.log10(error)), 0), 14)
    pair = r" \pm ".join(f"{x / 10.0**exponent:.{decimals}f}" for x in (value, error))
    return rf"({pair})\times 10^{{{exponent}}}" if exponent else pair


def format_values(values: Mapping[str, float]) -> str:
    """Typeset parameter values, separated by commas."""
    return ", ".join(f"{format_name(k)} = ${format_number(x)}$" for k, x in values.items())


def format_formula(formula: Operator | sympy.Expr, max_length: int = 48) -> str:
    """Typeset an operator or a scalar. If its text is over `max_length`, that is abbreviated."""
    if len(text := str(formula)) > max_length:
        return escape_mathtext(text[: max_length - 1] + "…")
    latex = printing.typeset_scalar(formula)
    if not isinstance(formula, Operator) and r"^{\frac" not in latex:
        latex = latex.replace(r"\frac", r"\dfrac")  # An inline fraction is too small to read.
    return f"${latex}$" if _is_mathtext(latex) else escape_mathtext(text)


def format_words(words: Sequence[Operator]) -> str:
    """Typeset a sum of words that have one coefficient. A long one ends with dots."""
    is_short = len(words) <= 3 and sum(len(str(word)) for word in words) <= 24
    if is_short or len(words) == 1:
        return format_formula(Operator.sum_operators(words))
    return format_formula(words[0]) + r"$\,+\,\cdots$"
