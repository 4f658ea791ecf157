"""The complete graph, on which every pair of sites is a bond. Its size may be left open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, permutations
from math import comb, perm
from typing import Any

import sympy

from symfloq.algebra import index_sums, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import get_parameter
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION
from symfloq.algebra.geometry import CARTESIAN_GEOMETRIES, Geometry
from symfloq.algebra.lattices.lattice import Bond, Lattice, Site
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.operator import Operator
from symfloq.algebra.register import MAX_SITES
from symfloq.algebra.sites.couplings import SIGN, CouplingGraph
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.spaces.graph_labeling import build_graph, map_edges
from symfloq.algebra.spaces.permutation_invariant import (
    ALL_TO_ALL,
    SITE_COUNT,
    move_factors,
    split_word,
)
from symfloq.algebra.spaces.words import Terms
from symfloq.arguments import validate_integer
from symfloq.errors import InputError, TooLargeError
from symfloq.limits import require_memory

_INVARIANCE_CHECK_SITES = ((1, 2), (0, 2), (3, 14))
"""The sites at which a function is compared with its value at the sites 0 and 1."""
_BYTES_PER_MONOMIAL = 150


@dataclass(frozen=True, repr=False, init=False)
class CompleteGraph(Lattice):
    """Sites that all interact with each other, through couplings such as J[0, 1] and h[0].

    A coupling is an entry of a `sympy.IndexedBase`. It is real, and symmetric in its indices. The
    symbol named N is the number of sites.

    Args:
        n: The number of sites. Without it, a sum holds for every number of sites. With it, the
            couplings are the parameters J_0_1, h_0, and so on.

    Raises:
        InputError: If `n` is not a positive integer.
    """

    def __init__(self, n: int | None = None) -> None:
        if n is not None and (n := validate_integer("the number of sites", n, 1)) > MAX_SITES:
            raise TooLargeError(f"{n} sites are past the limit of {MAX_SITES}.")
        super().__init__(None if n is None else (n,), (False,), (1,))

    @property
    def geometry(self) -> Geometry:
        return CARTESIAN_GEOMETRIES[1]

    @property
    def arguments(self) -> dict[str, Any]:
        return {"n": self.shape[0]} if self.shape else {}

    def get_position(self, site: Site) -> tuple[sympy.Expr, ...]:
        return (sympy.Integer(site[0]),)

    def list_bonds(self, neighbor_order: int = 1) -> list[Bond]:
        """List the pairs i < j. Without a size, the pair of the sites 0 and 1 stands for all."""
        if validate_integer("neighbor_order", neighbor_order, 1) > 1:
            raise InputError(
                f"all sites of {self!r} are nearest neighbors; got neighbor_order={neighbor_order}."
            )
        (count,) = self.shape or (2,)
        require_memory(comb(count, 2) * terms.BYTES_PER_TERM, f"the bonds of {self!r}")
        return [Bond((i,), (j,), (sympy.Integer(j - i),)) for i, j in combinations(range(count), 2)]

    def sum(self, term: Any) -> Operator:
        """Sum each product in `term` over all ascending tuples of as many sites as it has.

        The sites of a product are those of its operators and of its couplings. So
        `J[0, 1]*Z(0)*Z(1) + h[0]*X(0)` gives Σ_{i<j} J_ij Z_i Z_j + Σ_i h_i X_i.

        Args:
            term: A finite operator on sites such as Z(0), or a scalar.

        Returns:
            A finite operator if the graph has a size, and otherwise a sum for any size.

        Raises:
            InputError: If a coupling is inside a function, or the sites are of several kinds.
        """
        return self.restrict_sum(index_sums.sum_ascending(Operator.from_value(term)))

    def _sum_function(
        self, function: Callable[..., Any], call_arguments: Iterable[tuple[Any, Any]]
    ) -> Operator:
        call_arguments = list(call_arguments)
        if self.shape:
            return self._name_couplings(super()._sum_function(function, call_arguments))
        ((first_sites, extra),) = call_arguments
        if extra:
            raise InputError(f"the bonds of {self!r} have no displacement. Take two arguments.")

        def sum_at(indices: tuple[int, ...]) -> Operator:
            sites = tuple((index,) for index in indices[: len(first_sites)])
            term = self._validate_term(function(*sites), sites)
            return index_sums.sum_ascending(term, indices[: len(sites)])

        total = sum_at((0, 1))
        for indices in _INVARIANCE_CHECK_SITES:
            if sum_at(indices) != total:
                raise InputError(
                    f"on {self!r} the function must give the same term on all sites, but it "
                    f"changes at {indices[: len(first_sites)]}. Write what varies as a coupling, "
                    "such as J[*i, *j] with an IndexedBase, or give the graph a size."
                )
        return total

    def _name_couplings(self, operator: Operator) -> Operator:
        """Replace J[0, 1] by J_0_1, and N by the number of sites."""
        assert self.shape is not None
        replacements = {SITE_COUNT: scalars.from_rational(self.shape[0])}
        symbols = {}
        for name, symbol in operator.metadata.symbols.items():
            if isinstance(symbol, sympy.Indexed):
                base, sites = index_sums.read_coupling(symbol)
                entry = _format_entry_name(base, sorted(sites))
                replacements[name] = scalars.from_power(get_parameter(entry))
                symbols[entry] = sympy.Symbol(entry)
            elif name != SITE_COUNT:
                symbols[name] = symbol
        if replacements.keys() & operator.names:
            operator = operator.map_coefficients(Substitution(replacements))
        metadata = replace(operator.metadata, symbols=symbols)
        return Operator(operator.space, operator.words, metadata, operator.supports)

    @terms.disable_gc
    def restrict_sum(self, operator: Operator) -> Operator:
        """A sum for any number of sites on this graph, as `operator.on(self)`."""
        if not operator and not operator.is_infinite:
            return operator
        if operator.space is not ALL_TO_ALL:
            raise InputError(f"only a sum over CompleteGraph() can be put on {self!r}.")
        if self.shape is None:
            return operator
        (count,), operator = self.shape, self._name_couplings(operator)
        sizes = [
            perm(count, split_word(w)[0].vertex_count) * len(c) for w, c in operator.words.items()
        ]
        entry_count = sum(comb(count, rank) for _, rank in operator.metadata.couplings)
        require_memory(
            sum(sizes) * _BYTES_PER_MONOMIAL + entry_count * terms.BYTES_PER_TERM,
            f"a sum over {self!r}",
        )
        words = _enumerate_sites(operator.words, count)
        return Operator(FiniteSpace(1), words, _list_entries(operator.metadata, count))

    def replace_cell(self, cell: Iterable[Any]) -> Lattice:
        """Raise `InputError`, as all sites are equivalent."""
        raise InputError(f"{self!r} has no cell. Write what varies as a coupling, such as h[0].")

    def __repr__(self) -> str:
        return f"CompleteGraph({self.shape[0] if self.shape else ''})"


def _format_entry_name(name: str, sites: Iterable[int]) -> str:
    return "_".join([name, *map(str, sites)])


def _list_entries(metadata: OperatorMetadata, site_count: int) -> OperatorMetadata:
    """Return finite metadata with a symbol for each entry of each coupling."""
    names = (
        _format_entry_name(name, sites)
        for name, rank in sorted(metadata.couplings)
        for sites in combinations(range(site_count), rank)
    )
    symbols = {name: sympy.Symbol(name) for name in names} | dict(metadata.symbols)
    metadata = index_sums.copy_site_algebra(metadata, site_count)
    return replace(metadata, symbols=symbols, couplings=frozenset())


def _enumerate_sites(words: Terms, site_count: int) -> Terms:
    """Return the finite terms, with every assignment of distinct sites to the indices."""

    @cache
    def sum_couplings(graph: CouplingGraph, vertices: tuple[int, ...]) -> dict[Any, Scalar]:
        """The couplings by the sites of `vertices`, summed over the other indices."""
        sums: dict[tuple[int, ...], Scalar] = {}
        for sites, scalar in list_assignments(graph):
            scalars.accumulate(sums.setdefault(tuple([sites[v] for v in vertices]), {}), scalar)
        return sums

    @cache
    def list_assignments(graph: CouplingGraph) -> list[tuple[tuple[int, ...], Scalar]]:
        assignments = []
        for sites in permutations(range(site_count), graph.vertex_count):
            image, sign = build_graph(site_count, map_edges(graph, sites))
            powers = [(get_entry(name, v), k) for name, v, k in image.edges if name != SIGN]
            key = CONSTANT_FUNCTION, tuple(sorted(powers))
            assignments.append((sites, {key: scalars.ONE[scalars.CONSTANT] * sign}))
        return assignments

    get_entry = cache(lambda name, sites: get_parameter(_format_entry_name(name, sites)))
    total: Terms = {}
    for word, scalar in words.items():
        graph, factors = split_word(word)
        numbered = tuple(enumerate(letter for _, letter in factors))
        for sites, couplings in sum_couplings(graph, tuple(dict(factors))).items():
            image, sign = move_factors(numbered, sites)
            product = scalars.multiply(scalar, couplings)
            scalars.accumulate(total.setdefault(image, {}), product, sign)
    return {word: scalar for word, scalar in total.items() if scalar}
