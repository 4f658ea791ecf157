"""Users' names as LaTeX: a well-formed symbol is typeset, and any other name is escaped."""

import re
import unicodedata
from functools import lru_cache

import sympy
from sympy.core.alphabets import greeks

from symfloq.algebra.coefficients.symbols import transliterate_name

_CAPITALS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SYMBOLS = (
    "varepsilon vartheta varpi varrho varsigma varphi varkappa hbar ell perp parallel bot top "
    "dagger dag prime pm mp uparrow downarrow leftarrow rightarrow to infty ast star circ bullet "
    "times cdot otimes oplus partial nabla langle rangle square triangle max min rm"
)
_ACCENTS = (
    "hat widehat tilde widetilde bar overline underline vec dot ddot check breve "
    "mathrm mathit mathbf mathsf mathtt mathcal mathbb mathfrak boldsymbol operatorname"
)
_ROLES = {
    **dict.fromkeys({*greeks, *_CAPITALS.split(), *_SYMBOLS.split()} - {"omicron"}, "a"),
    **dict.fromkeys(_ACCENTS.split(), "\0"),
}
"""The allowed commands: "a" stands for a symbol, and NUL for a command with one argument."""

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:__?[A-Za-z0-9]+)*")
_ATOM = r"(?:\0*[A-Za-z0-9()\[\]+\-*/,.|=<>])"
_FORMULA = re.compile(rf"(?:{_ATOM}(?:_{_ATOM}(?:\^{_ATOM}|'*)|(?:\^{_ATOM}|'+)(?:_{_ATOM})?)?)*")
_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{} "},
    **{character: f"{{{character}}}" for character in "<>'"},
    "\\": r"\backslash{}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
}


@lru_cache(maxsize=2**12)
def typeset_name(name: str) -> str:
    r"""The LaTeX of a name, for math mode. `J_{1}` and `\alpha` typeset; `a%b` is escaped."""
    if re.fullmatch("[A-Za-z][xyz]{1,2}", name):  # Otherwise Jx*hz would read as four letters.
        return f"{name[0]}_{{{name[1:]}}}"
    if _IDENTIFIER.fullmatch(name):
        return str(sympy.latex(sympy.Symbol(name)))
    source = "".join(map(_typeset_greek, unicodedata.normalize("NFKC", name)))
    if source and _is_well_formed(latex := sympy.latex(sympy.Symbol(source))):
        return str(latex)
    return rf"\mathrm{{{''.join(map(_escape_character, name))}}}"


def _typeset_greek(character: str) -> str:
    name = transliterate_name(character)
    return f"{sympy.latex(sympy.Symbol(name))} " if name.lower() in greeks else character


def _is_well_formed(latex: str) -> bool:
    """Whether `latex` has only allowed commands, balanced braces and valid scripts."""
    if "\0" in latex or re.search("<[A-Za-z/!]", latex):  # A notebook embeds LaTeX in HTML.
        return False
    latex = re.sub(r"\\text(?:rm|it|bf)?\{[A-Za-z0-9 .,-]*\}|\\[,;!]", "{a}", latex)
    latex = re.sub(r"\\([A-Za-z]+)", lambda match: _ROLES.get(match[1], "\\"), latex)
    latex, count = latex.replace(" ", ""), 1
    while count:
        latex, count = re.subn(rf"\{{{_FORMULA.pattern}\}}", "a", latex)
    return bool(latex and _FORMULA.fullmatch(latex))


def _escape_character(character: str) -> str:
    if not character.isprintable():
        return _ESCAPES[" "]
    if character.isascii():
        return _ESCAPES.get(character, character)
    greek = _typeset_greek(character)
    return greek if greek != character else rf"\text{{{character}}}"
