"""Conversion between all-to-all sums and their summands, finite operators with indexed symbols."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, compress, pairwise, permutations, product as cartesian
from math import factorial
from typing import Any

import sympy
from flint import fmpq

from symfloq.algebra import supports, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.monomials import get_parameter
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.coefficients.substitution import Substitution
from symfloq.algebra.coefficients.symbols import get_parameter_name
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.sites.couplings import SIGN, Edge
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.spaces.graph_labeling import build_graph, swap_vertices
from symfloq.algebra.spaces.permutation_invariant import (
    ALL_TO_ALL,
    SITE_COUNT,
    join_word,
    move_factors,
    relabel_word,
    split_word,
)
from symfloq.algebra.spaces.words import Terms, Word
from symfloq.errors import InputError, TooLargeError

CouplingRules = dict[tuple[str, int], tuple[sympy.Indexed, sympy.Expr]]
"""A pattern such as J[0, 1] and its value, by the name and the rank of the coupling."""

MAX_ASYMMETRIC_INDICES = 6
"""A summand over i < j < ... that is not symmetric is averaged over all orders of its indices."""


def read_coupling(symbol: sympy.Indexed) -> tuple[str, tuple[int, ...]]:
    """Return the name and the sites of a coupling such as J[0, 1]."""
    name, indices = str(symbol.base.name), symbol.indices
    if not all(index.is_Integer for index in indices) or len(set(indices)) < len(indices):
        raise InputError(f"the indices of {symbol} must be distinct sites, as in J[0, 1].")
    if name == SIGN and len(indices) != 2:
        raise InputError(f"{SIGN}[i, j] is the sign of j - i, and takes two sites; got {symbol}.")
    return name, tuple(map(int, indices))


class _SummandReader:
    """Moves the indexed symbols of a finite operator from its coefficients into graphs."""

    def __init__(self, summand: LinearCombination) -> None:
        if not summand.is_scalar and summand.space is not FiniteSpace(1):
            raise InputError(
                f"CompleteGraph sums a term such as J[0, 1]*Z(0)*Z(1); got {summand!r}."
            )
        self.summand, self.couplings = summand, {}
        for name, symbol in summand.metadata.symbols.items():
            if isinstance(symbol, sympy.Indexed):
                self.couplings[name] = read_coupling(symbol)
            elif symbol.has(sympy.Indexed):
                raise InputError(
                    f"the coupling in {symbol} is declared complex. Write it as u[0, 1] + "
                    "I*v[0, 1], with two real couplings."
                )
        self.split_key = cache(self._split_key)

    def _split_key(self, key: TermKey) -> tuple[list[Edge], TermKey]:
        function, monomial = key
        powers = tuple(power for power in monomial if power[0].name not in self.couplings)
        for base in scalars.collect_indeterminates([(function, powers)]):
            if names := base.names & self.couplings.keys():
                raise InputError(
                    f"{min(names)} is inside a function, a frequency or a sum in a denominator, "
                    "but on CompleteGraph a term must be a product of powers of couplings. Give "
                    "that expression an IndexedBase of its own, or use CompleteGraph(5).sum_bonds."
                )
        edges = [(*self.couplings[b.name], k) for b, k in monomial if b.name in self.couplings]
        return edges, (function, powers)

    def label_terms(self, words: Terms, sites: Sequence[int] | frozenset[int]) -> dict[int, Terms]:
        """Return words with graphs, by vertex count. Each is summed over `sites` and its own."""
        groups: dict[int, list[tuple[Word, Scalar]]] = {}
        for word, scalar in words.items():
            for key, weight in scalar.items():
                edges, rest = self.split_key(key)
                used = set(sites).union(dict(word), *(vertices for _, vertices, _ in edges))
                images = {site: vertex for vertex, site in enumerate(sorted(used) or [0])}
                graph, sign = build_graph(
                    len(images), [(n, tuple(map(images.__getitem__, v)), k) for n, v, k in edges]
                )
                labelled = join_word(graph, move_factors(word, images)[0])
                groups.setdefault(len(images), []).append((labelled, {rest: sign * weight}))
        return {count: terms.collect_terms(pairs) for count, pairs in groups.items()}

    def create_sum(self, words: Terms) -> Any:
        """Return the operator of the canonical `words`, with the summand's metadata."""
        source = self.summand.metadata
        source = source.replace_sites(((0, a) for a in source.site_algebras.values()), 1)
        symbols = {n: symbol for n, symbol in source.symbols.items() if n not in self.couplings}
        ranks = {(name, len(sites)) for name, sites in self.couplings.values() if name != SIGN}
        metadata = replace(
            source,
            symbols={SITE_COUNT: sympy.Symbol(SITE_COUNT)} | symbols,
            couplings=source.couplings | ranks,
            geometries=frozenset(),
        )
        metadata.validate_letters(ALL_TO_ALL, words)
        return type(self.summand)(ALL_TO_ALL, words, metadata)

    def label_on_sites(self, sites: Sequence[int]) -> Terms:
        """Return words with graphs whose vertices are exactly `sites`."""
        groups = self.label_terms(self.summand.words, sites)
        if groups.keys() - {len(sites)}:
            raise InputError(
                f"the summand {self.summand!r} has a site or an index that is not summed over."
            )
        return groups.get(len(sites), {})


def list_summand_sites(summand: LinearCombination) -> list[int]:
    """Return the sites of a finite operator and of the couplings in its coefficients."""
    reader = _SummandReader(summand)
    edges = (edge for key in terms.list_keys(summand.words) for edge in reader.split_key(key)[0])
    return sorted(supports.get_sites(summand.words).union(*(v for _, v, _ in edges))) or [0]


def sum_distinct[C: LinearCombination](summand: C, sites: Sequence[int]) -> C:
    """Sum over all tuples of distinct sites that replace `sites`."""
    reader = _SummandReader(summand)
    return reader.create_sum(ALL_TO_ALL.canonicalize_terms(reader.label_on_sites(sites)))


def sum_ascending[C: LinearCombination](summand: C, sites: Sequence[int] | None = None) -> C:
    """Sum over all ascending tuples that replace `sites`; by default, each product's own sites."""
    reader = _SummandReader(summand)
    if sites is not None:
        return reader.create_sum(_sum_over_ascending(reader.label_on_sites(sites), len(sites)))
    remainder = supports.get_remainder(summand.space, summand.words, summand.supports)
    groups: dict[int, list[Terms]] = {}
    for support, part in [(frozenset[int](), remainder), *summand.supports.items()]:
        for count, words in reader.label_terms(part, support).items():
            groups.setdefault(count, []).append(words)
    sums = (_sum_over_ascending(terms.add_terms(parts), count) for count, parts in groups.items())
    return reader.create_sum(terms.add_terms(sums))


def _relabel_terms(words: Terms, order: Sequence[int]) -> Terms:
    images = ((*relabel_word(word, order), scalar) for word, scalar in words.items())
    return {word: scalars.scale(scalar, sign) for word, sign, scalar in images}


def _sum_over_ascending(words: Terms, count: int) -> Terms:
    """The symmetric part is 1/count! of its sum over all orders. The rest gets step functions."""
    share = terms.scale_terms(words, fmpq(1, factorial(count)))
    swaps = (swap_vertices(count, 0, vertex) for vertex in range(1, count))
    if all(_relabel_terms(words, order) == words for order in swaps):
        return ALL_TO_ALL.canonicalize_terms(share)
    if count > MAX_ASYMMETRIC_INDICES:
        raise TooLargeError(
            f"a summand with {count} indices that is not symmetric in them is past the limit of "
            f"{MAX_ASYMMETRIC_INDICES}."
        )
    symmetric = terms.add_terms(_relabel_terms(share, p) for p in permutations(range(count)))
    rest = terms.add_terms([words, terms.scale_terms(symmetric, -1)])
    signs = [(SIGN, pair, 1) for pair in pairwise(range(count))]
    pairs = []
    for word, scalar in terms.scale_terms(rest, fmpq(1, 2 ** len(signs))).items():
        graph, factors = split_word(word)
        for selection in cartesian((False, True), repeat=len(signs)):
            product, _ = build_graph(count, [*graph.edges, *compress(signs, selection)])
            pairs.append((join_word(product, factors), scalar))
    return ALL_TO_ALL.canonicalize_terms(terms.collect_terms(pairs, share))


def list_summands[C: LinearCombination](operator: C) -> dict[int, C]:
    """Return for each k the operator on the sites 0 to k - 1 that `sum_distinct` sums."""
    groups: dict[int, list[tuple[Word, Scalar]]] = {}
    symbols = dict(operator.metadata.symbols)
    for symbol in symbols.values():
        if isinstance(symbol, sympy.Indexed):
            raise InputError(f"{symbol} stands outside the sum over CompleteGraph(). Move it in.")
    create_symbol = cache(lambda name, vertices: sympy.IndexedBase(name)[vertices])
    get_name = cache(get_parameter_name)
    for word, scalar in operator.words.items():
        graph, factors = split_word(word)
        for name, vertices, exponent in graph.edges:
            symbol = create_symbol(name, vertices)
            symbols[get_name(symbol)] = symbol
            power = scalars.from_power(get_parameter(get_name(symbol)), exponent)
            scalar = scalars.multiply(scalar, power)
        groups.setdefault(graph.vertex_count, []).append((factors, scalar))
    metadata = replace(operator.metadata, symbols=symbols)
    return {
        count: type(operator)(
            FiniteSpace(1), terms.collect_terms(pairs), copy_site_algebra(metadata, count)
        )
        for count, pairs in sorted(groups.items())
    }


def copy_site_algebra(metadata: OperatorMetadata, site_count: int) -> OperatorMetadata:
    """Return the metadata of an all-to-all sum with its kind of site on `site_count` sites."""
    algebras = cartesian(range(site_count), metadata.site_algebras.values())
    return metadata.replace_sites(algebras, 1)


def split_coupling_values(operator: LinearCombination, values: Any) -> tuple[CouplingRules, Any]:
    """Return the entries of `values` that name couplings, and the other entries.

    A key is a name, an `IndexedBase`, or a pattern such as J[0, 1] whose indices the value uses.
    """
    if not isinstance(values, Mapping):
        return {}, values
    rules, remainder = {}, {}
    for key, value in values.items():
        name = str(getattr(key.base if isinstance(key, sympy.Indexed) else key, "name", key))
        ranks = [rank for other, rank in operator.metadata.couplings if other == name]
        if isinstance(key, sympy.Indexed) and len(key.indices) in ranks:
            rules[name, len(key.indices)] = _validate_rule(key, value)
        elif ranks and not isinstance(key, sympy.Indexed):
            for rank in ranks:
                rules[name, rank] = _validate_rule(sympy.IndexedBase(name)[*range(rank)], value)
        else:
            remainder[key] = value
    return rules, remainder


def substitute_couplings[C: LinearCombination](operator: C, rules: CouplingRules) -> C:
    """Return `operator` with the value of each rule for the entries of its coupling."""
    if operator.space is not ALL_TO_ALL:
        return operator
    sums = [type(operator)(ALL_TO_ALL, {}, operator.metadata)]
    for count, summand in list_summands(operator).items():
        replacements, entries = {}, []
        for name, symbol in summand.metadata.symbols.items():
            is_coupling = isinstance(symbol, sympy.Indexed)
            if is_coupling and (rule := rules.get((symbol.base.name, len(symbol.indices)))):
                replacements[name], entry = _apply_rule(rule, symbol.indices)
                entries.append(entry)
        image = summand.map_coefficients(Substitution(replacements), *entries)
        sums.append(sum_distinct(image, range(count)))
    return type(operator).sum_operators(sums)


def _apply_rule(
    rule: tuple[sympy.Indexed, sympy.Expr], indices: Sequence[Any]
) -> tuple[Scalar, OperatorMetadata]:
    pattern, value = rule
    images = dict(zip(pattern.indices, indices, strict=True))
    moved = {s: s.base[*sorted(images[k] for k in s.indices)] for s in value.atoms(sympy.Indexed)}
    return OperatorMetadata.read_scalar(value.xreplace(moved))


def _validate_rule(pattern: sympy.Indexed, value: Any) -> tuple[sympy.Indexed, sympy.Expr]:
    if isinstance(value, sympy.IndexedBase):
        value = value[pattern.indices]
    if not from_sympy.is_scalar(value):
        raise InputError(
            f"on CompleteGraph() the coupling {pattern.base} takes a number, an expression or an "
            "IndexedBase. An array needs a size, as in .on(CompleteGraph(5)).subs(...)."
        )
    value, sites = from_sympy.to_exact(value), read_coupling(pattern)[1]
    if any(set(read_coupling(s)[1]) - set(sites) for s in value.atoms(sympy.Indexed)):
        raise InputError(f"the value {value} has an index that {pattern} does not have.")
    rule = pattern, value
    scalar = _apply_rule(rule, sites)[0]
    swaps = (swap_vertices(len(sites), *pair) for pair in combinations(range(len(sites)), 2))
    if any(_apply_rule(rule, [sites[k] for k in order])[0] != scalar for order in swaps):
        raise InputError(f"{pattern} is symmetric in its indices, but the value {value} is not.")
    if scalar != from_sympy.conjugate(scalar):
        raise InputError(f"{pattern} must be finite and real; got {value}.")
    return rule
