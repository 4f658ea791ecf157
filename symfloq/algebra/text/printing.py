"""Operators as text and as LaTeX: whole, or in lines of a given width."""

from dataclasses import replace

import sympy

from symfloq.algebra import supports
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.sites import IDENTITY, SiteAlgebra
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.algebra.spaces.words import decode_site
from symfloq.algebra.terms import Terms, disable_gc
from symfloq.algebra.text import latex_layout
from symfloq.algebra.text.display_terms import get_display_terms
from symfloq.algebra.text.formatters import LatexFormatter, TextFormatter, join_terms, prefix_signs

MAX_DISPLAY_SIZE = 160
"""About how many monomials and words are shown before an operator is truncated."""

_MAX_LATEX_WIDTH = 44
"""In em, for an operator that is not in an equation, as in a notebook."""


def format_text(operator: LinearCombination, budget: int | None = None) -> str:
    """The operator as text. Without a budget it is whole, and `parse` reads it back."""
    if (
        budget is None
        and isinstance(operator.space, TranslationInvariantSpace)
        and operator.supports
    ):
        return _format_written_sum(operator, operator.space)
    return " ".join(format_text_rows(operator, budget, 0))


def _format_written_sum(operator: LinearCombination, space: TranslationInvariantSpace) -> str:
    """An infinite sum in which each product keeps its sites, through identities such as Z1^0."""
    finite, metadata = space.local_space, operator.metadata.unsimplified

    def get_algebra(site: int) -> SiteAlgebra:
        return metadata.get_site_algebra(space.map_to_unit_cell(site))

    def create_part(words: Terms) -> LinearCombination:
        algebras = {site: get_algebra(site) for site in supports.get_sites(words)}
        algebras = dict(metadata.site_algebras) | algebras
        return type(operator)(finite, words, replace(metadata, site_algebras=algebras))

    def format_identity(site: int) -> str:
        return get_algebra(site).format_text(IDENTITY, decode_site(site, space.dimension))

    def format_product(support: frozenset[int], words: Terms) -> str:
        part = create_part(words)
        is_converted = metadata.has_particles or metadata.style.bases & {"number", "transition"}
        if is_converted and min(map(len, get_display_terms(part))) == len(support):
            return format_text(part)  # As in n0 n1, each printed product has all the sites.
        return "*".join([f"({format_text(part)})", *map(format_identity, sorted(support))])

    remainder = format_text(
        create_part(supports.get_remainder(space, operator.words, operator.supports))
    )
    products = [format_product(*pair) for pair in operator.supports.items()]
    body = join_terms(products if remainder == "0" else [remainder, *products])
    cell = space.cell[0] if space.dimension == 1 else space.cell
    return f"sum({body})" if max(space.cell) == 1 else f"sum({body}, cell={cell})"


@disable_gc
def format_text_rows(operator: LinearCombination, budget: int | None, width: int) -> list[str]:
    """The operator's text in lines of about `width`, which break between groups."""
    parts, omitted_count = TextFormatter(operator, budget).format_groups()
    rows = _wrap_rows(parts + [f"... ({omitted_count} more terms)"] * bool(omitted_count), width)
    space = operator.space
    if isinstance(space, TranslationInvariantSpace) and operator:
        has_default_cell = max(space.cell) == 1 and (
            space.dimension == 1 or operator.words.keys() != {()}
        )
        cell = space.cell[0] if space.dimension == 1 else space.cell
        rows[0] = "sum(" + rows[0]
        rows[-1] += ")" if has_default_cell else f", cell={cell})"
    return rows


def format_latex(operator: LinearCombination, budget: int | None = None) -> str:
    """The operator as LaTeX, over several lines if it is long."""
    return join_latex_summands(list_latex_summands(operator, budget))


def join_latex_summands(summands: list[str]) -> str:
    """Signed summands as one formula, over several lines if it is long."""
    rows = latex_layout.break_lines(summands, _MAX_LATEX_WIDTH)
    if len(rows) == 1:
        return rows[0]
    return "\\begin{aligned}&" + " \\\\\n&\\quad ".join(rows) + "\\end{aligned}"


def typeset_scalar(expr: sympy.Expr) -> str:
    """A SymPy expression as LaTeX. Unlike `sympy.latex`, this escapes its names."""
    return str(LatexFormatter.printer.doprint(expr))


@disable_gc
def list_latex_summands(operator: LinearCombination, budget: int | None = None) -> list[str]:
    """The operator's LaTeX in parts, of which each but the first begins with its sign."""
    parts, omitted_count = LatexFormatter(operator, budget).format_groups()
    parts += [f"\\ldots\\ \\text{{({omitted_count} more terms)}}"] * bool(omitted_count)
    rows = list(prefix_signs(parts or ["0"]))
    if isinstance(operator.space, TranslationInvariantSpace) and operator:
        index = "j" if operator.space.dimension == 1 else "x,y"
        is_single_term = (
            len(parts) == 1
            and not parts[0].startswith("-")
            and () not in operator.words
            and not (operator.metadata.has_particles or operator.metadata.style.bases - {"spin"})
        )
        rows[0] = f"\\sum_{{{index}}} " + ("" if is_single_term else "\\Big[ ") + rows[0]
        rows[-1] += "" if is_single_term else " \\Big]"
    return rows


def format_equation_rows(
    left: str, operator: LinearCombination, budget: int | None = None
) -> list[str]:
    """The lines of `left = operator`, with the alignment marks of amsmath."""
    return latex_layout.format_equation(left, list_latex_summands(operator, budget))


def _wrap_rows(parts: list[str], width: int) -> list[str]:
    rows, row_width = [""], 0
    for part in prefix_signs(parts or ["0"]):
        row_width += len(part)
        if rows[-1] and row_width > width:
            rows.append("")
            row_width = len(part)
        rows[-1] += part
    return [row.strip() for row in rows]
