"""The indexed couplings of a term of an all-to-all sum, such as J_ij J_jk h_k, as one letter.

The letter lies on `COUPLING_SITE`, where no operator acts. Code that transforms the operators of a
word, as a rotation does, therefore leaves its couplings unchanged.
"""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple, NoReturn

from symfloq.algebra.sites.site_algebra import SiteAlgebra
from symfloq.errors import InputError

COUPLING_SITE = -1
SIGN = "sign"
"""The name of the coupling sgn(j - i), with which a sum over i < j is a sum over i ≠ j."""

Edge = tuple[str, tuple[int, ...], Any]
"""The name of a symmetric coupling, its ascending vertices, and its rational exponent."""


def reject_open_size() -> NoReturn:
    """Raise `InputError` for a job that a sum for any number of sites does not support."""
    raise InputError(
        "this does not support a sum over CompleteGraph(). Give it a number of sites, as in "
        ".on(CompleteGraph(5))."
    )


class CouplingGraph(NamedTuple):
    """The summation indices 0 to `vertex_count` - 1, and the sorted couplings between them."""

    vertex_count: int
    edges: tuple[Edge, ...] = ()


@dataclass(frozen=True)
class CouplingAlgebra(SiteAlgebra, kind=4):
    """The kind of a `CouplingLetter`. It is a number for given indices, and has no matrix."""

    def __str__(self) -> str:
        return "indexed couplings"

    @classmethod
    def from_letter(cls, letter: int) -> CouplingAlgebra:
        return cls()

    @property
    def dimension(self) -> int:
        return 1

    def _reject_operation(self, *arguments: Any) -> NoReturn:
        reject_open_size()

    multiply = get_matrix = get_basis = format_latex = to_sympy = _reject_operation  # type: ignore[assignment]

    def format_text(self, monomial: Any, coordinates: tuple[int, ...]) -> str:
        factors = (f"{name}{list(vertices)}**{k}" for name, vertices, k in monomial.graph.edges)
        return "*".join(factors) or "1"

    def get_eigenvalues(self, letter: int) -> NoReturn:
        raise InputError(
            "on CompleteGraph() a frame or a large pulse must be the same one-site operator on "
            "every site, with no indexed coupling. For another, use .on(CompleteGraph(5)) first."
        )


class CouplingLetter(int):
    """A graph as a letter. The integer is a digest, so it is the same in every process."""

    graph: CouplingGraph
    free_vertices: frozenset[int]
    """The vertices that have no coupling."""

    def __reduce__(self) -> tuple[Any, ...]:
        return encode_graph, (self.graph,)


@lru_cache(maxsize=2**16)
def encode_graph(graph: CouplingGraph) -> CouplingLetter:
    """Return the letter of `graph`."""
    text = repr([graph.vertex_count, *((name, v, str(k)) for name, v, k in graph.edges)])
    digest = int.from_bytes(blake2b(text.encode(), digest_size=16).digest())
    letter = CouplingLetter(CouplingAlgebra.encode_letter(digest))
    letter.graph = graph
    coupled = (vertices for _, vertices, _ in graph.edges)
    letter.free_vertices = frozenset(range(graph.vertex_count)).difference(*coupled)
    return letter
