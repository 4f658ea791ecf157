"""Products, relabelings and canonical forms of coupling graphs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from symfloq.algebra.sites.couplings import SIGN, CouplingGraph, Edge


class CanonicalForm(NamedTuple):
    """The representative of a graph's isomorphism class, and the relabelings that give it."""

    graph: CouplingGraph
    labelings: list[tuple[tuple[int, ...], int]]
    """Pairs (old vertex of each new one, sign): all, up to permutations within `twin_classes`."""
    twin_classes: list[list[int]]
    """The sets of two or more new vertices that can be permuted without changing the graph."""


def build_graph(vertex_count: int, edges: Iterable[Edge]) -> tuple[CouplingGraph, int]:
    """Return the product of `edges`, whose vertices are in any order, and its sign."""
    exponents: dict[tuple[str, tuple[int, ...]], Any] = {}
    sign = 1
    for name, vertices, exponent in edges:
        key = name, tuple(sorted(vertices))
        total = exponents.get(key, 0) + exponent
        if name == SIGN:
            total, sign = total % 2, -sign if key[1] != vertices and exponent % 2 else sign
        exponents[key] = total.numerator if total.denominator == 1 else total
    product = sorted([(name, vertices, k) for (name, vertices), k in exponents.items() if k])
    return CouplingGraph(vertex_count, tuple(product)), sign


def map_edges(graph: CouplingGraph, images: Any) -> list[Edge]:
    """Return the edges with `images[v]` for each vertex v."""
    return [(name, tuple([images[v] for v in vertices]), k) for name, vertices, k in graph.edges]


def relabel_graph(graph: CouplingGraph, order: Sequence[int]) -> tuple[CouplingGraph, int]:
    """Return the graph whose vertex k is the old `order[k]`, and its sign.

    `order` may omit vertices that have no edge.
    """
    return build_graph(len(order), map_edges(graph, {old: new for new, old in enumerate(order)}))


def swap_vertices(vertex_count: int, first: int, second: int) -> list[int]:
    """Return the order of the vertices after one transposition."""
    order = list(range(vertex_count))
    order[first], order[second] = second, first
    return order


@lru_cache(maxsize=2**15)
def find_canonical_form(graph: CouplingGraph) -> CanonicalForm:
    """Find the least relabeling of `graph`, by color refinement and individualization."""
    colors = _refine_colors(graph, [0] * graph.vertex_count)
    twins = _find_twins(graph, colors)
    candidates = [
        (*relabel_graph(graph, order), order) for order in _list_orders(graph, colors, twins)
    ]
    canonical, _, first_order = min(candidates)
    classes: dict[int, list[int]] = {}
    for new, old in enumerate(first_order):
        classes.setdefault(twins[old], []).append(new)
    return CanonicalForm(
        canonical,
        [(order, sign) for candidate, sign, order in candidates if candidate == canonical],
        [members for members in classes.values() if len(members) > 1],
    )


def _refine_colors(graph: CouplingGraph, colors: list[int]) -> list[int]:
    """Split the colors until vertices of one color have edges to the same colors."""
    while (color_count := len(set(colors))) < graph.vertex_count:
        neighbors: list[list[Any]] = [[] for _ in colors]
        for name, vertices, exponent in graph.edges:
            signature = name, exponent, sorted([colors[v] for v in vertices])
            for vertex in vertices:
                neighbors[vertex].append(signature)
        keys = [(c, -len(edges), sorted(edges)) for c, edges in zip(colors, neighbors, strict=True)]
        colors = list(map(sorted(keys).index, keys))
        if len(set(colors)) == color_count:
            break
    return colors


def _find_twins(graph: CouplingGraph, colors: list[int]) -> list[int]:
    """Return for each vertex the least one with which it can be exchanged."""
    count = graph.vertex_count
    twins = list(range(count))
    for vertex in range(count):
        for other in range(vertex):
            is_candidate = twins[other] == other and colors[other] == colors[vertex]
            order = swap_vertices(count, other, vertex)
            if is_candidate and relabel_graph(graph, order) == (graph, 1):
                twins[vertex] = other
                break
    return twins


def _list_orders(
    graph: CouplingGraph, colors: list[int], twins: list[int]
) -> Iterator[tuple[int, ...]]:
    """Yield the orders at the leaves of the search, which visits one vertex of each twin class."""
    cells: dict[int, dict[int, int]] = {}
    for vertex, color in enumerate(colors):
        cells.setdefault(color, {})[twins[vertex]] = vertex
    if not (split_colors := [color for color, cell in cells.items() if len(cell) > 1]):
        yield tuple(sorted(range(len(colors)), key=colors.__getitem__))
        return
    for selected in cells[min(split_colors)].values():
        individualized = [2 * color + (v != selected) for v, color in enumerate(colors)]
        yield from _list_orders(graph, _refine_colors(graph, individualized), twins)
