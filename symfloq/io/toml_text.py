"""TOML parsing that accepts typographic minus signs and spaces, and adds hints to errors."""

import re
import tomllib
from typing import Any

from symfloq.algebra.parsing.tokens import DECIMAL_COMMA_HINT
from symfloq.errors import InputError

_TYPOGRAPHIC_CHARACTER = re.compile(r"`[^`\n]*`|[−–‐‑](?=\d)|[\xa0\u2009\u202f]")
_ASCII_REPLACEMENTS = dict.fromkeys("−–‐‑", "-") | dict.fromkeys("\xa0\u2009\u202f", " ")
_COMMA_NUMBER = r"[-+]?\d+(?:,\d+)?"
_COMMA_LIST = re.compile(
    rf"(?P<key>[^\s{{,=]{{1,80}}+) *= *"
    rf"\[\s*(?P<items>{_COMMA_NUMBER}(?:,\s+{_COMMA_NUMBER})+),?\s*\]"
)
_HINTS = {
    r"[^\S \t\r]|\u200b": "The line has an unusual or invisible space. Type it again.",
    r"[“”„‘’]": "Use straight quotes.",
    r"\\": "A backslash in double quotes starts an escape. Put the text in 'single quotes'.",
    r"=[^\"']*\d,\d": DECIMAL_COMMA_HINT,
    r"=[^\"']*\d *;": "Separate the values of a list with commas.",
    r"=[^\"']*(?:(?<!\d)\.\d|\d\.(?!\d))": "Write a digit on both sides of the point, as in 0.5.",
    r"=[^\"']*\b(?:True|False|TRUE|FALSE|yes|no)\b": "Write true or false, in lower case.",
    r"\bsites *= *\d+ *[xX×]": 'Write the size as "4x4", in quotes, or as [4, 4].',
    r"= *(?:None|none|null)\b": 'Write "none", in quotes.',
    r"\bedges *= *\[ *\(": "Write each edge in square brackets, as in [[0, 1], [1, 2]].",
    r"^ *\w+ *:": "Write key = value.",
    "": "Formulas and Greek keys go in straight quotes, and a formula of several lines between "
    '""" and """.',
}
"""The hint for an invalid line is that of the first pattern that occurs in it."""


def parse_toml(text: str) -> dict[str, Any]:
    """Parse `text` to its top-level table.

    Raises:
        InputError: If `text` is not valid TOML, or if a list seems to have decimal commas.
    """
    text = _TYPOGRAPHIC_CHARACTER.sub(
        lambda match: _ASCII_REPLACEMENTS.get(match[0], match[0]), text
    )
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1][:200]
        hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, line))
        hint = "A key or a table is given twice." if error.msg.startswith("Cannot") else hint
        raise InputError(f"not valid TOML: {error}. {hint}\n    {line.strip()}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}.") from None
    # TOML reads [0,5, 1,5] as four integers. Only its spacing shows that two numbers were meant.
    for match in _COMMA_LIST.finditer(re.sub("#.*", "", text)) if "grid" in table else ():
        if re.search(r"\d,\d", match["items"]):
            raise InputError(
                f"{match['key']} = [{match['items']}] is ambiguous. {DECIMAL_COMMA_HINT} "
                "In a list of integers, put a space after every comma."
            )
    return table
