"""Line breaking of LaTeX formulas, by their estimated width in Computer Modern, and equations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

EQUATION_WIDTH = 27.5
"""In em, what an article's 34.5 em leave beside the left side and the indentation."""
_MAX_LEFT_WIDTH = 4.5
_MAX_ROWS_PER_PAGE = 20

_TOKEN = re.compile(r"\\(?:left|right)(?![A-Za-z])\\?(?:(?<=\\)[A-Za-z]+|.)|\\[A-Za-z]+|\\.|\S")
_SCRIPT_SCALE = 0.82
_WIDTHS = {
    **dict.fromkeys([*"+-=<>", r"\times", r"\pm", r"\neq"], 1.23),
    **dict.fromkeys([*"ijlrst()[]|,.!'", r"\langle", r"\rangle"], 0.44),
    **dict.fromkeys("0123456789", 0.5),
    **dict.fromkeys([*"ABCDEFGIJLOPQRSTUVYZw", r"\Omega", r"\Delta", r"\cdot"], 0.8),
    **dict.fromkeys([*"HKMNWXm", r"\sqrt"], 0.98),
    **dict.fromkeys([r"\sin", r"\cos", r"\tan", r"\log", r"\ldots", r"\sum"], 1.65),
    **dict.fromkeys([r"\sinh", r"\cosh", r"\tanh"], 2.2),
    **dict.fromkeys([r"\text", r"\mathrm", r"\mathbf", r"\mathcal", r"\operatorname"], 0),
    r"\,": 0.17,
    r"\ ": 0.34,
    r"\Big": 0.1,
}
_DEFAULT_WIDTH = 0.61
_BRACKET_WIDTH = 0.9
"""Of a bracket as tall as a fraction, with the space around it."""


@dataclass(slots=True)
class _Atom:
    """A token or a group, with its scripts. It spans `start` to `end` in the source."""

    token: str
    start: int
    end: int
    width: float
    groups: list[list[_Atom]] = field(default_factory=list)
    r"""The content of braces or of `\left`, or the two arguments of `\frac`."""
    closing: str = ""
    r"""The source from `\right` on, with its scripts."""


class _Parser:
    def __init__(self, latex: str) -> None:
        self._latex, self._tokens = latex, list(_TOKEN.finditer(latex))[::-1]
        self._end = 0

    def parse_list(self, is_script: bool = False) -> list[_Atom]:
        r"""Parse up to the end, or up to a closing brace or `\right`, which is not consumed."""
        atoms = []
        while self._tokens and not _is_closing(self._tokens[-1][0]):
            atom = self._parse_atom(is_script)
            suffix_start, scripts = self._end - len(atom.closing), [0.0]
            while len(self._tokens) > 1 and self._tokens[-1][0] in "_^":
                self._tokens.pop()
                scripts.append(self._parse_atom(True).width * _SCRIPT_SCALE + 0.05)
            atom.end, atom.width = self._end, atom.width + max(scripts)
            atom.closing = atom.closing and self._latex[suffix_start : self._end]
            atoms.append(atom)
        return atoms

    def _parse_atom(self, is_script: bool) -> _Atom:
        match = self._tokens.pop()
        token, self._end = match[0], match.end()
        width = 0.8 if is_script and token in "+-<" else _WIDTHS.get(token, _DEFAULT_WIDTH)
        atom = _Atom(token, match.start(), self._end, width)
        if token == r"\frac":
            arguments = [self._parse_atom(is_script) for _ in range(2)]
            atom.groups = [part.groups[0] if part.groups else [part] for part in arguments]
            atom.width = max(part.width for part in arguments) + 0.24
        elif token == "{" or _is_left(token):
            atom.groups = [self.parse_list(is_script)]
            atom.width = _sum_widths(atom.groups[0]) + 2 * _BRACKET_WIDTH * (token != "{")
            closing = self._tokens.pop()
            atom.closing, self._end = closing[0], closing.end()
        atom.end = self._end
        return atom


def _is_left(token: str) -> bool:
    return token.startswith(r"\left") and not token[5].isalpha()


def _is_closing(token: str) -> bool:
    return token == "}" or (token.startswith(r"\right") and not token[6].isalpha())


def _sum_widths(atoms: list[_Atom]) -> float:
    return sum(atom.width for atom in atoms)


def estimate_width(latex: str) -> float:
    """Return the width of a displayed formula in em. It errs on the wide side."""
    return _estimate_shape_width(latex.translate(_DIGITS))


_DIGITS = str.maketrans("123456789", "0" * 9)


@lru_cache(maxsize=2**12)
def _estimate_shape_width(latex: str) -> float:
    """The terms of a long sum often differ only in their digits, and then share a cache entry."""
    return _sum_widths(_Parser(latex).parse_list())


def break_lines(summands: Iterable[str], width: float) -> list[str]:
    """Return lines of at most `width` em for `summands`, each but the first with its sign.

    A summand that fits on a line is not broken. In a wider one, fractions become products and
    brackets get a fixed size, so that a line can end inside them.
    """
    lines, line_width = [""], 0.0
    for summand in summands:
        pieces: Iterable[tuple[str, float]] = [(summand, summand_width := estimate_width(summand))]
        if summand_width > width and r"\begin{" not in summand:
            pieces = _Splitter(summand, width - _WIDTHS[r"\times"]).split_formula()
            if lines[-1]:
                lines, line_width = [*lines, ""], 0.0
        for latex, piece_width in pieces:
            if lines[-1] and line_width + piece_width > width:
                is_factor = not latex.lstrip().startswith(("+", "-", "="))
                lines.append(r"\times " * is_factor)
                line_width = _WIDTHS[r"\times"] * is_factor
                latex = latex.lstrip().removeprefix(r"\,").removeprefix(r"\cdot")
            lines[-1] += latex
            line_width += piece_width
    return [line.strip() for line in lines]


class _Splitter:
    """Splits a formula into pairs (LaTeX, width) between which a line may end."""

    def __init__(self, latex: str, width: float) -> None:
        self._latex, self._width = latex, width

    def split_formula(self) -> list[tuple[str, float]]:
        return self._split_sum(_Parser(self._latex).parse_list(), self._width)

    def _get_source(self, atoms: list[_Atom]) -> str:
        return self._latex[atoms[0].start : atoms[-1].end]

    def _split_sum(self, atoms: list[_Atom], width: float) -> list[tuple[str, float]]:
        pieces = []
        for term in _iterate_terms(atoms):
            if _sum_widths(term) <= width:
                pieces.append((f" {self._get_source(term)}", _sum_widths(term)))
                continue
            prefix = "", 0.0
            for factor in _iterate_factors(term):
                if factor[0].token in "+-=":
                    prefix = f" {factor[0].token}", factor[0].width
                    continue
                parts = self._split_factor(factor, width - prefix[1])
                pieces += _enclose_pieces(prefix, parts, ("", 0.0))
                prefix = "", 0.0
        return pieces

    def _split_factor(self, factor: list[_Atom], width: float) -> list[tuple[str, float]]:
        *head, atom = factor
        if _sum_widths(factor) <= width or not atom.groups or not all(atom.groups):
            return [(f" {self._get_source(factor)}", _sum_widths(factor))]
        if atom.token == r"\frac":
            pieces = self._split_fraction(atom.groups[0], atom.groups[1], width - _sum_widths(head))
        elif atom.token == "{":
            content = atom.groups[0]
            if atom.closing == "}" and len(content) == 1 and _is_left(content[0].token):
                pieces = self._split_factor(content, width - _sum_widths(head))
            else:  # The argument of a root or of an accent cannot be broken.
                root = factor[-2] if head and head[-1].token == r"\sqrt" else None
                if root is None or atom.closing != "}":
                    return [(f" {self._get_source(factor)}", _sum_widths(factor))]
                head, pieces = head[:-1], self._split_bracket(content, width, "(", ")^{1/2}")
        else:
            opening, closing = atom.token[len(r"\left") :], atom.closing[len(r"\right") :]
            pieces = self._split_bracket(
                atom.groups[0], width - _sum_widths(head), opening, closing
            )
        prefix = (f" {self._get_source(head)}" if head else "", _sum_widths(head))
        return _enclose_pieces(prefix, pieces, ("", 0.0))

    def _split_fraction(
        self, numerator: list[_Atom], denominator: list[_Atom], width: float
    ) -> list[tuple[str, float]]:
        is_sum = len(list(_iterate_terms(numerator))) > 1 or numerator[0].token == "-"
        upper = (self._split_bracket if is_sum else self._split_sum)(numerator, width)
        if _sum_widths(denominator) + 0.24 > width:
            return upper + self._split_bracket(denominator, width, "(", ")^{-1}")
        return [
            (f" \\frac{{1}}{{{self._get_source(denominator)}}}", _sum_widths(denominator) + 0.24),
            *upper,
        ]

    def _split_bracket(
        self, atoms: list[_Atom], width: float, opening: str = "(", closing: str = ")"
    ) -> list[tuple[str, float]]:
        closing_width = estimate_width(closing) + 0.2
        pieces = self._split_sum(atoms, width - _DEFAULT_WIDTH - closing_width)
        return _enclose_pieces(
            (rf" \Bigl{opening}", _DEFAULT_WIDTH), pieces, (rf" \Bigr{closing}", closing_width)
        )


def _enclose_pieces(
    prefix: tuple[str, float], pieces: list[tuple[str, float]], suffix: tuple[str, float]
) -> list[tuple[str, float]]:
    """Attach `prefix` to the first piece and `suffix` to the last, so no line ends there."""
    pieces[0] = prefix[0] + pieces[0][0], prefix[1] + pieces[0][1]
    pieces[-1] = pieces[-1][0] + suffix[0], pieces[-1][1] + suffix[1]
    return pieces


def _iterate_terms(atoms: list[_Atom]) -> Iterator[list[_Atom]]:
    starts = [k for k, atom in enumerate(atoms) if not k or atom.token in "+-="]
    return (atoms[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))


def _iterate_factors(term: list[_Atom]) -> Iterator[list[_Atom]]:
    r"""Yield the sign, and runs of atoms that end with a group or before `\,`."""
    factor: list[_Atom] = []
    for index, atom in enumerate(term):
        factor.append(atom)
        following = term[index + 1].token if index + 1 < len(term) else None
        is_bracket = atom.token == r"\frac" or _is_left(atom.token)
        is_complete = is_bracket or atom.token in "+-=" or atom.closing.startswith("}")
        starts_group = following == r"\frac" or (_is_left(following or "") and len(factor) > 2)
        if following is None or (
            following != r"\Big" and (is_complete or starts_group or following == r"\,")
        ):
            yield factor
            factor = []


def format_equation(left: str, summands: list[str]) -> list[str]:
    """Return the lines of `left = summands`, with the alignment marks of amsmath."""
    if estimate_width(left) > _MAX_LEFT_WIDTH:  # It would push all other equations to the right.
        first, *rest = break_lines([left, f" = {summands[0]}", *summands[1:]], EQUATION_WIDTH)
        return [f"&{first}", *(f"&\\quad {line}" for line in rest)]
    first, *rest = break_lines(summands, EQUATION_WIDTH)
    return [f"{left} &= {first}", *(f"&\\quad {line}" for line in rest)]


def format_aligned(rows: list[str]) -> str:
    """Return `rows` as one formula, for math mode."""
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def format_display(rows: list[str], comments: Iterable[str] = ()) -> str:
    """Return `rows` as an `align*` environment that may span pages, after one-line `comments`."""
    lines = [f"% {comment}" for comment in comments]
    lines += [r"\allowdisplaybreaks"] * (len(rows) > _MAX_ROWS_PER_PAGE)
    return "\n".join([*lines, r"\begin{align*}", " \\\\\n".join(rows), r"\end{align*}"])
