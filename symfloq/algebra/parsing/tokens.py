"""The tokens of an operator's text, and the positions that errors point at."""

import re
import unicodedata
from itertools import islice
from typing import NamedTuple

from symfloq.algebra.coefficients.symbols import transliterate_name
from symfloq.errors import InputError

DECIMAL_COMMA_HINT = "Write decimals with a point, as in 1.5, not with a decimal comma."

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_FRACTIONS = "¼-¾⅐-⅞"
_ASCII_TRANSLATION = str.maketrans("−–‐‑·⋅×∗@÷⁄∕" + _SUPERSCRIPTS + "⁻", "----*****///0123456789-")
_PATTERNS = {
    "sign": r"\*\*|!=|[-+*/^()\[\],=<≠−–‐‑·⋅×∗@÷⁄∕†]|\.dagger\(\)",
    "number": rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?(?:j\b)?|[{_FRACTIONS}]",
    # The Pauli matrices that end a product are one token, as they are most of a long sum's text.
    "paulis": r"(?<!\*\*)(?<=\*)[XYZ][0-9]++(?:\*[XYZ][0-9]++)++(?=\s*+(?:[-+)]|\Z))",
    "name": rf"[^\W{_SUPERSCRIPTS}{_FRACTIONS}]+",
    "superscript": rf"⁻?[{_SUPERSCRIPTS}]+",
    "quoted": r"`[^`\n]+`",
    "string": r"""(?:(?<==)|(?<== ))(?:"\w+"|'\w+')""",  # the value of a keyword
    "other": r".",
    "end": r"\Z",
}
_IGNORED_TEXT_PATTERN = r"(?:[\s\ufeff\u200b]++|\\(?=\s)|\#[^\n]*)*+"
_LEXEME = re.compile(rf"{_IGNORED_TEXT_PATTERN}({'|'.join(_PATTERNS.values())})")
_TOKEN_KIND_REGEX = re.compile(
    "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())
)


class Token(NamedTuple):
    """`kind` is a key of `_PATTERNS`, and `text` is the lexeme in its ASCII spelling."""

    kind: str
    text: str


class _TokenCache(dict[str, Token]):
    """The token of each distinct lexeme."""

    def __missing__(self, lexeme: str) -> Token:
        kind, text = _TOKEN_KIND_REGEX.match(lexeme).lastgroup, lexeme  # type: ignore[union-attr]
        if kind == "quoted":
            text = lexeme[1:-1]
        elif kind == "other" and len(lexeme) > 1:
            kind, text = "string", lexeme[1:-1]
        elif lexeme == ".dagger()":
            text = "†"
        elif lexeme == "≠":
            text = "!="
        elif kind == "name" and "*" in lexeme:
            kind = "paulis"
        elif kind == "name" and not lexeme.isascii():
            text = transliterate_name(lexeme)
            if text.isascii() and text.isdigit():
                kind = "number"
            elif text[0].isnumeric() and not text[0].isalpha():
                kind, text = "other", lexeme[0]
        elif kind != "other" and (lexeme == "@" or not lexeme.isascii()):
            text = unicodedata.normalize("NFKC", lexeme).translate(_ASCII_TRANSLATION)
        self[lexeme] = token = Token(kind or "", text)
        return token


class TokenCursor:
    """A cursor over the tokens of a text. Positions in the text are computed only for errors."""

    def __init__(self, text: str) -> None:
        self.text, self.lexemes = text, _LEXEME.findall(text)
        self.token_by_lexeme = _TokenCache()
        self.index = 0
        """The index of the next token."""
        self.error_index = 0
        """The index of the token at which an error is shown. Set it before a step that can fail."""

    def get_token(self, index: int) -> Token:
        """The token at `index`."""
        return self.token_by_lexeme[self.lexemes[index]]

    @property
    def next_token(self) -> Token:
        """The next token."""
        return self.token_by_lexeme[self.lexemes[self.index]]

    def advance(self) -> Token:
        """Consume and return the next token. The end token is never consumed."""
        token = self.next_token
        self.index += token.kind != "end"
        return token

    def accept(self, *punctuators: str) -> str:
        """Consume and return the next token's text if it is one of `signs`; else return ""."""
        if (text := self.lexemes[self.index]) not in punctuators:
            kind, text = self.token_by_lexeme[text]
            if text not in punctuators or kind != "sign":
                return ""
        self.index += 1
        return text

    def expect(self, punctuator: str, opening_index: int) -> None:
        """Consume `sign`, which must follow inside the bracket at `opening_index`."""
        if not self.accept(punctuator):
            if self.next_token.kind == "end":
                self.error_index = opening_index
                raise InputError(f"this {self.lexemes[opening_index]!r} is never closed.")
            raise self.create_syntax_error()

    def find_argument_end(self) -> int:
        """The index of the comma, closing bracket or end that follows the next argument."""
        index, depth = self.index, 0
        while (lexeme := self.lexemes[index]) and (depth or lexeme not in (",", ")", "]")):
            depth += (lexeme in ("(", "[")) - (lexeme in (")", "]"))
            index += 1
        return index

    def is_decimal_comma(self, index: int) -> bool:
        """Whether the token at `index` is a comma between two numbers."""
        if not index or self.lexemes[index] != ",":
            return False
        return self.get_token(index - 1).kind == self.get_token(index + 1).kind == "number"

    def create_syntax_error(self) -> InputError:
        """The error for a next token that the grammar does not allow."""
        (kind, text), self.error_index = self.next_token, self.index
        if kind == "end":
            return InputError("the text ends too early.")
        if "".join(self.lexemes[self.index - 1 : self.index + 2]).lower() == "h.c":
            return InputError("h.c. does not say which terms it covers. Write A + A† or 2*herm(A).")
        if kind in ("other", "string"):
            text = self.lexemes[self.index][0]
            hint = " Write plain text such as xi*sin(Omega*t)*X0." if text in "\\{}$" else ""
            return InputError(f"unexpected character {text!r}.{hint}")
        if kind in ("name", "number", "quoted") or text == "(":
            missing_operator = (
                "'+', '-' or '*'" if "\n" in self._match_lexeme(self.index)[0] else "'*'"
            )
            return InputError(f"a {missing_operator} is missing before {text!r}.")
        hint = " Give only the right-hand side." if text == "=" else ""
        hint = f" {DECIMAL_COMMA_HINT}" if self.is_decimal_comma(self.index) else hint
        return InputError(f"unexpected {text!r}.{hint}")

    def _match_lexeme(self, index: int) -> re.Match[str]:
        return next(islice(_LEXEME.finditer(self.text), index, None))

    def add_error_location(self, error: InputError) -> InputError:
        """`error` with its line and column, and a caret under the token at `error_index`."""
        text = self.text
        start = min(self._match_lexeme(self.error_index).start(1), len(text.rstrip()))
        line_start = text.rfind("\n", 0, start) + 1
        left = text[max(line_start, start - 60) : start].replace("\t", " ")
        right = text[start : start + 30].partition("\n")[0].rstrip()
        position = f"line {text.count('\n', 0, start) + 1}, column {start - line_start + 1}"
        return type(error)(f"{position}: {error}\n    {left}{right}\n    {' ' * len(left)}^")
