"""The summation signs, indices and couplings of all-to-all sums, in text and in LaTeX."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.sites.couplings import SIGN, CouplingGraph
from symfloq.algebra.spaces.permutation_invariant import (
    count_equal_orders,
    relabel_word,
    split_word,
)
from symfloq.algebra.spaces.words import Terms
from symfloq.algebra.text.latex_names import typeset_name
from symfloq.algebra.text.reserved_names import is_plain_name

_INDEX_LETTERS = "ijklmnpqrsuvw"


class IndexRange(NamedTuple):
    """The range of a sum over `index_count` sites: all distinct ones, or else ascending ones."""

    index_count: int
    has_all_orders: bool

    def join_names(self, less: str, unequal: str) -> str:
        """Return the names of the indices, joined by the sign of their relation."""
        names = map(get_index_name, range(self.index_count))
        return (unequal if self.has_all_orders else less).join(names)


def get_index_name(vertex: int) -> str:
    """Return i, j, k, ..., and after the last letter i1, j1, ..."""
    cycle, index = divmod(vertex, len(_INDEX_LETTERS))
    return f"{_INDEX_LETTERS[index]}{cycle or ''}"


def group_terms(basis: Terms) -> dict[IndexRange, dict[CouplingGraph, Terms]]:
    """Return the summands by range and by couplings. Their operators have the first indices."""
    rows = []
    for word, scalar in basis.items():
        graph, factors = split_word(word)
        count = graph.vertex_count
        image, sign = relabel_word(word, list(dict.fromkeys([*dict(factors), *range(count)])))
        index_range = IndexRange(count, count > 1 and count_equal_orders(word) == 1)
        rows.append((index_range, *split_word(image), scalars.scale(scalar, sign)))
    groups: dict[IndexRange, dict[CouplingGraph, Terms]] = {}
    for index_range, graph, factors, scalar in sorted(rows, key=lambda row: row[:3]):
        groups.setdefault(index_range, {}).setdefault(graph, {})[factors] = scalar
    return groups


class IndexNotation(ABC):
    """The part of a formatter that writes indices."""

    def format_couplings(self, graph: CouplingGraph) -> list[str]:
        """Return one factor for each edge of `graph`."""
        return [
            self.format_coupling(name, list(map(get_index_name, vertices)), exponent)
            for name, vertices, exponent in graph.edges
        ]

    @abstractmethod
    def format_coupling(self, name: str, indices: list[str], exponent: Any) -> str:
        """Return a power of one coupling."""

    @abstractmethod
    def enclose_sum(self, index_range: IndexRange, parts: list[str]) -> list[str]:
        """Return the summands `parts`, with the sum opened in the first and closed in the last."""


class TextNotation(IndexNotation):
    """As in `sum(J[i,j]*Z(i)*Z(j), i<j)`."""

    def format_coupling(self, name: str, indices: list[str], exponent: Any) -> str:
        name = name if name == SIGN or is_plain_name(name) else f"`{name}`"
        power = f"**{exponent}" if str(exponent).isdigit() else f"**({exponent})"
        return f"{name}[{','.join(indices)}]{power * (exponent != 1)}"

    def enclose_sum(self, index_range: IndexRange, parts: list[str]) -> list[str]:
        parts = [f"sum({parts[0]}", *parts[1:]]
        return [*parts[:-1], f"{parts[-1]}, {index_range.join_names('<', '!=')})"]


class LatexNotation(IndexNotation):
    r"""As in `\sum_{i<j} J_{ij}\,Z_{i}\,Z_{j}`."""

    def format_coupling(self, name: str, indices: list[str], exponent: Any) -> str:
        if name == SIGN:
            return f"\\operatorname{{sgn}}({indices[1]}-{indices[0]})"
        base, subscript = typeset_name(name), "".join(indices)
        if not base.lstrip("\\").isalpha():
            base = f"({base})"
        return f"{base}_{{{subscript}}}" + f"^{{{exponent}}}" * (exponent != 1)

    def enclose_sum(self, index_range: IndexRange, parts: list[str]) -> list[str]:
        # The spaces keep a notebook from reading "<j" as an HTML tag.
        parts = [
            f"\\sum_{{{index_range.join_names(' < ', ' \\neq ')}}} \\Big[ {parts[0]}",
            *parts[1:],
        ]
        return [*parts[:-1], f"{parts[-1]} \\Big]"]
