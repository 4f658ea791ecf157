"""Lines of LaTeX as MathML, which a browser typesets with no script and no image."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from typing import NamedTuple
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from symfloq.algebra.text import latex_layout

_MAX_WIDTH = 36
"""In em. It exceeds the width of equations, so that those are not broken again."""
_ALIGNMENT_MARK = re.compile(r"(?<!\\)&")
_FUNCTION = re.compile(r"(?<=[\w}] )(?=\\(?:sin|cos|tan|log))")
_CAPITAL_GREEK = frozenset("ΓΔΘΛΞΠΣΥΦΨΩ")
_ESCAPED_CHARACTER = re.compile(r"\\([#$%&_{} ])")


class TypesetRow(NamedTuple):
    """The two cells of an aligned line, and whether it begins an equation."""

    left: Markup
    right: Markup
    is_first: bool


def typeset_rows(rows: Iterable[str]) -> Iterator[TypesetRow]:
    """Convert the lines of an `align` environment, breaking any that is wider than the page."""
    for row in rows:
        left, right = _ALIGNMENT_MARK.split(row, maxsplit=1)
        first, *rest = latex_layout.break_lines([right], _MAX_WIDTH)
        is_first = not right.startswith(r"\quad")
        yield TypesetRow(_typeset_formula(left), _typeset_formula("{}" + first), is_first)
        for line in rest:
            yield TypesetRow(Markup(), _typeset_formula(rf"{{}}\quad {line}"), False)


def _typeset_formula(latex: str) -> Markup:
    if not latex.strip():
        return Markup()
    root = convert_to_element(_FUNCTION.sub(r"\\,", latex))
    root.attrib = {"displaystyle": "true"}
    for element in root.iter():
        # The converter leaves character references in the text, and escapes nothing. Serializing
        # the tree here escapes all of it, so that a user's name cannot become markup.
        element.text = element.text and _ESCAPED_CHARACTER.sub(r"\1", unescape(element.text))
        if element.text in _CAPITAL_GREEK:
            element.set("mathvariant", "normal")
        elif element.text in ("(", ")"):
            element.attrib |= {"lspace": "0", "rspace": "0"}
    return Markup(tostring(root, encoding="unicode"))
