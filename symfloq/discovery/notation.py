"""Sums of nested brackets, as text and as LaTeX."""

import re
from collections.abc import Callable
from fractions import Fraction

from sympy.printing.pretty.pretty_symbology import greek_unicode

from symfloq.algebra.text.latex_layout import format_equation
from symfloq.discovery.brackets import BracketWeights, FramePart

_POWER_PATTERN = re.compile(r"\*\*\((-\d+)\)|\*\*(\d+)(?![.\d])")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_unicode(value: object) -> str:
    """The text of `value` with Unicode letters and powers, as in 2 ξ Jz/Ω². Quoted names stay."""
    parts = re.split("(`[^`]*`)", str(value))
    return "".join(part if k % 2 else _convert_to_unicode(part) for k, part in enumerate(parts))


def _convert_to_unicode(text: str) -> str:
    text = re.sub(r"\b[A-Za-z]+\b", lambda m: greek_unicode.get(m[0], m[0]), text)
    text = _POWER_PATTERN.sub(lambda m: (m[1] or m[2]).translate(_SUPERSCRIPTS), text)
    text = re.sub(r"besselj\((\d), ", lambda m: f"J{chr(ord('₀') + int(m[1]))}(", text)
    return text.replace("**", "^").replace("*", " ")


class EquationDisplay:
    """The text and the LaTeX of a formula that has a method `equations`."""

    equations: Callable[..., dict[str, str]]

    def format_latex_rows(self) -> list[str]:
        """The equations, as rows of a LaTeX `aligned` environment."""
        equations = self.equations(latex=True)
        sides = ((typeset_operand(name), [side]) for name, side in equations.items())
        return [row for pair in sides for row in format_equation(*pair)]

    def latex(self) -> str:
        """Return the equations as a LaTeX `aligned` environment."""
        return "\\begin{aligned}" + " \\\\\n".join(self.format_latex_rows()) + "\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.latex()}$"

    def __repr__(self) -> str:
        return "\n".join(f"{name} = {side}" for name, side in self.equations().items()) or "K = 0"


def format_right_side(
    part: FramePart, weights: BracketWeights, latex: bool, format_name: Callable[[str], str]
) -> str:
    """The right-hand side for `part`. `format_name` writes each operand, such as "K1" or "H0"."""
    body = format_brackets(weights, latex, format_name)
    if part == "kick":
        return rf"\mathcal{{I}}({body})" if latex else f"I({body})"
    return rf"\langle {body} \rangle" if latex else f"⟨{body}⟩"


def format_brackets(
    weights: BracketWeights, latex: bool = False, format_name: Callable[[str], str] = str
) -> str:
    """A weighted sum of brackets. Those with the same kicks are merged into one bracket."""
    groups: dict[tuple[int, ...], dict[str, Fraction]] = {}
    for (kicks, operand), weight in weights.items():
        groups.setdefault(kicks, {})[operand] = weight
    terms = []
    for kicks, operands in groups.items():
        leading = next(iter(operands.values()))
        inner = [_format_term(w / leading, "", format_name(x), latex) for x, w in operands.items()]
        body = _join_terms(inner)
        for order in reversed(kicks):
            body = f"[{format_name(f'K{order}')}, {body}]"
        sign = (-1) ** (len(kicks) // 2)
        terms.append(_format_term(sign * leading, "i" * (len(kicks) % 2), body, latex))
    return _join_terms(terms or ["0"])


def typeset_operand(name: str) -> str:
    """The LaTeX of an operand, such as K_{1} for "K1"."""
    return f"{name[0]}_{{{name[1:]}}}" if name[1:] else name


def _format_term(weight: Fraction, unit: str, body: str, latex: bool) -> str:
    sign, magnitude, denominator = "-" * (weight < 0), abs(weight.numerator), weight.denominator
    numerator = (str(magnitude) if magnitude != 1 else "") + unit
    if denominator == 1:
        return f"{sign}{numerator}{body}"
    if latex:
        return rf"{sign}\frac{{{numerator or 1}}}{{{denominator}}}{body}"
    if body.isalnum():
        return f"{sign}{numerator}{body}/{denominator}"
    return f"{sign}{numerator or 1}/{denominator} {body}"


def _join_terms(terms: list[str]) -> str:
    return " + ".join(terms).replace(" + -", " - ")
