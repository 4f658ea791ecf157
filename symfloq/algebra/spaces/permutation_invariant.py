"""The space of all-to-all sums over any number N of sites.

A word is a labelled graph: its vertices are summation indices, which may carry letters, and its
edges are couplings. It stands for the sum over all assignments of distinct sites to the vertices.
The graph is the first factor, and is omitted if it is one vertex with no edge. So the empty word is
Σ_i 1, as on a lattice. In a canonical word each of several vertices has a letter or an edge.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise, permutations
from math import factorial
from typing import Any, NoReturn

from flint import fmpq

from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import get_parameter
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.sites import ODD_BIT
from symfloq.algebra.sites.couplings import (
    COUPLING_SITE,
    SIGN,
    CouplingGraph,
    encode_graph,
    reject_open_size,
)
from symfloq.algebra.spaces.finite import FiniteSpace
from symfloq.algebra.spaces.graph_labeling import (
    CanonicalForm,
    build_graph,
    find_canonical_form,
    map_edges,
    relabel_graph,
    swap_vertices,
)
from symfloq.algebra.spaces.space import Space
from symfloq.algebra.spaces.words import (
    MAX_PAULI,
    Products,
    Terms,
    Word,
    collect_words,
    multiply_words,
    reject_infinite_product,
    require_local_bracket,
)

SITE_COUNT = "N"
"""The name of the parameter that is the number of sites."""

_SINGLE_VERTEX = CouplingGraph(1)


@dataclass(frozen=True, eq=False)
class _SummandSpace(FiniteSpace):
    """Finite words that may have a coupling letter, which the array kernels do not cover."""


@dataclass(frozen=True, eq=False)
class PermutationInvariantSpace(Space):
    """Sums over all tuples of distinct sites."""

    is_infinite = True
    has_word_basis = False
    dimension = 1

    @property
    def local_space(self) -> Space:
        return _SummandSpace(1)

    @property
    def cell(self) -> NoReturn:
        """Raise `InputError`, for a job that needs translations."""
        reject_open_size()

    def map_to_unit_cell(self, site: int) -> int:
        return min(site, 0)

    def has_couplings(self, word: Word) -> bool:
        return any(name != SIGN for name, _, _ in split_word(word)[0].edges)

    def multiply_words(self, left: Word, right: Word) -> Products:
        reject_infinite_product()

    def compute_half_bracket(self, left: Word, right: Word) -> Products:
        return _compute_half_bracket(left, right)

    def canonicalize_terms(self, terms: Terms) -> Terms:
        images = ((*_canonicalize_word(word), scalar) for word, scalar in terms.items())
        return self.reduce_terms(
            collect_words((word, scalars.scale(scalar, sign)) for word, sign, scalar in images)
        )

    def reduce_terms(self, terms: Terms) -> Terms:
        """Sum over the indices with neither a letter nor a coupling, which gives powers of N."""
        reducible = {
            word
            for word in terms
            if word
            and word[0][0] == COUPLING_SITE
            and word[0][1].free_vertices.difference(dict(word))
        }
        if not reducible:
            return terms
        return collect_words(
            _remove_idle_vertices(word, scalar) if word in reducible else (word, scalar)
            for word, scalar in terms.items()
        )

    def convert_to_basis(self, terms: Terms) -> Terms:
        """A symmetric summand is shown summed over i < j < ..., and not over all orders."""
        return {word: scalars.scale(c, count_equal_orders(word)) for word, c in terms.items()}

    def expand_basis_element(self, label: Word) -> Terms:
        return {label: {scalars.CONSTANT: fmpq(1, count_equal_orders(label))}}


ALL_TO_ALL = PermutationInvariantSpace()


def split_word(word: Word) -> tuple[CouplingGraph, Word]:
    """Return the graph of a word, and its factors that are operators."""
    if word and word[0][0] == COUPLING_SITE:
        return word[0][1].graph, word[1:]
    return _SINGLE_VERTEX, word


def join_word(graph: CouplingGraph, factors: Word) -> Word:
    """The inverse of `split_word`."""
    return factors if graph == _SINGLE_VERTEX else ((COUPLING_SITE, encode_graph(graph)), *factors)


def move_factors(factors: Word, images: Any) -> tuple[Word, int]:
    """Return the word with each site s moved to `images[s]`, and the sign of its fermions."""
    moved = [(images[site], letter) for site, letter in factors]
    odd_sites = [site for site, letter in moved if letter & ODD_BIT]
    moved.sort()
    return tuple(moved), _get_permutation_sign(odd_sites) if odd_sites else 1


def relabel_word(word: Word, order: Sequence[int]) -> tuple[Word, int]:
    """Return the word whose vertex k is the old `order[k]`, and its sign."""
    graph, factors = split_word(word)
    graph, graph_sign = relabel_graph(graph, order)
    factors, sign = move_factors(factors, {old: new for new, old in enumerate(order)})
    return join_word(graph, factors), sign * graph_sign


def count_equal_orders(word: Word) -> int:
    """Return k! if the summand is symmetric in all of its k indices, and otherwise 1."""
    graph, factors = split_word(word)
    count = graph.vertex_count
    is_symmetric = (
        len(factors) in (0, count)
        and len({letter for _, letter in factors}) < 2
        and all(
            relabel_graph(graph, swap_vertices(count, 0, vertex))[0] == graph
            for vertex in range(1, count)
        )
    )
    return factorial(count) if is_symmetric else 1


def _get_permutation_sign(sequence: Collection[int]) -> int:
    return -1 if sum(a > b for a, b in combinations(sequence, 2)) % 2 else 1


@lru_cache(maxsize=2**16)
def _canonicalize_word(word: Word) -> tuple[Word, int]:
    graph, factors = split_word(word)
    return _canonicalize_factors(find_canonical_form(graph), factors)


def _canonicalize_factors(form: CanonicalForm, factors: Word) -> tuple[Word, int]:
    """Return the canonical word and its sign, which is 0 if a symmetry negates the summand."""
    letters, letter_bits = [0] * form.graph.vertex_count, 0
    for vertex, letter in factors:
        letters[vertex] = letter
        letter_bits |= letter
    signs: dict[tuple[int, ...], int] = {}
    for labeling, sign in form.labelings:
        order = list(labeling)
        for members in form.twin_classes:
            twins = sorted([order[k] for k in members], key=letters.__getitem__)
            for index, vertex in zip(members, twins, strict=True):
                order[index] = vertex
            if letter_bits & ODD_BIT and any(
                letters[a] == letters[b] and letters[a] & ODD_BIT for a, b in pairwise(twins)
            ):
                return (), 0
        if letter_bits & ODD_BIT:
            sign *= _get_permutation_sign([v for v in order if letters[v] & ODD_BIT])
        if signs.setdefault(tuple([letters[v] for v in order]), sign) != sign:
            return (), 0
    least = min(signs)
    return join_word(form.graph, tuple([p for p in enumerate(least) if p[1]])), signs[least]


def _remove_idle_vertices(word: Word, scalar: Scalar) -> tuple[Word, Scalar]:
    count, idle = word[0][1].graph.vertex_count, word[0][1].free_vertices.difference(dict(word))
    active = [vertex for vertex in range(count) if vertex not in idle] or [0]
    reduced, sign = _canonicalize_word(relabel_word(word, active)[0])
    site_count = scalars.from_power(get_parameter(SITE_COUNT))
    for used_count in range(len(active), count):
        choices = scalars.add([site_count, scalars.from_rational(-used_count)])
        scalar = scalars.multiply(scalar, choices)
    return reduced, scalars.scale(scalar, sign)


@lru_cache(maxsize=2**8)
def _list_overlaps(left_count: int, right_count: int) -> list[tuple[int, ...]]:
    """List the ways in which the summands share an index, as the image of each right vertex."""
    overlaps = []
    for shared_count in range(1, min(left_count, right_count) + 1):
        for shared in combinations(range(right_count), shared_count):
            others = [vertex for vertex in range(right_count) if vertex not in shared]
            images = {vertex: left_count + k for k, vertex in enumerate(others)}
            for targets in permutations(range(left_count), shared_count):
                images.update(zip(shared, targets, strict=True))
                overlaps.append(tuple(images[vertex] for vertex in range(right_count)))
    return overlaps


@lru_cache(maxsize=2**16)
def _merge_graphs(
    left: CouplingGraph, right: CouplingGraph, images: tuple[int, ...]
) -> tuple[CanonicalForm, int]:
    count = max(left.vertex_count, max(images) + 1)
    graph, sign = build_graph(count, [*left.edges, *map_edges(right, images)])
    return find_canonical_form(graph), sign


@lru_cache(maxsize=2**16)
def _compute_half_bracket(left: Word, right: Word) -> Products:
    (left_graph, left_factors), (right_graph, right_factors) = split_word(left), split_word(right)
    require_local_bracket(left_factors)
    left_letters = dict(left_factors)
    total: dict[Word, Any] = {}
    for images in _list_overlaps(left_graph.vertex_count, right_graph.vertex_count):
        flags = 0  # as in `FiniteSpace.find_pairs`
        for vertex, letter in right_factors:
            other = left_letters.get(images[vertex])
            if other and (other != letter or letter & ODD_BIT):
                flags = flags ^ 1 if letter <= MAX_PAULI else flags | 2
        if not flags:
            continue
        moved, exchange_sign = move_factors(right_factors, images)
        form, graph_sign = _merge_graphs(left_graph, right_graph, images)
        for factors, weight, is_imaginary in multiply_words(left_factors, moved):
            if is_imaginary:
                word, sign = _canonicalize_factors(form, factors)
                total[word] = total.get(word, 0) - sign * exchange_sign * graph_sign * weight
    return [(word, weight, False) for word, weight in total.items() if weight]
