"""An operator as a JSON document, for saved results and sweep stores. See docs/formats.md."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy

from symfloq.algebra.coefficients.monomials import Exponent, Indeterminate, IndeterminateKind
from symfloq.algebra.coefficients.scalars import ONE
from symfloq.algebra.coefficients.symbols import get_source_symbol, restore_symbol
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.geometry import Geometry, Vectors
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.operator import Operator
from symfloq.algebra.parsing.numeric_text import format_numeric_sum
from symfloq.algebra.parsing.parser import MAX_LENGTH, parse
from symfloq.algebra.particles import Fermion, Transition
from symfloq.algebra.sites import BosonMode, FermionSite, Qudit, SiteAlgebra
from symfloq.algebra.sites.spin_letters import MAX_TWICE_SPIN, Spin
from symfloq.algebra.spaces import ALL_TO_ALL, FiniteSpace
from symfloq.algebra.spaces.words import decode_site, encode_site
from symfloq.algebra.text.expression_trees import decode_expression, encode_expression
from symfloq.arguments import validate_integer
from symfloq.errors import InputError

_LARGE_NUMBER = re.compile(r"\*\*[(-]*[0-9]{4}|[eE][-+]?[0-9]{4}|\b[0-9]{1000}")
"""An exponent or a number that may be past the parser's limits."""


def _decode_spin(spin: float) -> Spin:
    if not 1 < round(2 * spin) <= MAX_TWICE_SPIN:
        raise ValueError(f"its spin {spin} is out of range")
    return Spin(round(2 * spin))


def _decode_boson(levels: int | None) -> BosonMode:
    return BosonMode(None if levels is None else validate_integer("boson levels", levels, 2))


def _decode_fermion(flavors: list[str]) -> SiteAlgebra:
    return Operator.sum_operators(Fermion(0, flavor=f or None) for f in flavors).register.algebras[
        0
    ]


def _decode_qudit(levels: int) -> SiteAlgebra:
    return Transition(0, levels=levels).register.algebras[0]


_SITE_FORMATS: dict[type, tuple[str, Callable[[Any], Any], Callable[[Any], SiteAlgebra]]] = {
    Spin: ("spins", lambda spin: spin.twice_spin / 2, _decode_spin),
    BosonMode: ("bosons", lambda boson: boson.levels, _decode_boson),
    FermionSite: ("fermions", lambda site: site.flavors, _decode_fermion),
    Qudit: ("qudits", lambda qudit: qudit.levels, _decode_qudit),
}
"""For each kind of site: the key of its [site, value] list, and the value's encoder and decoder."""


def encode_terms(operator: Operator) -> str | list[Any]:
    """The operator's text if `parse` reads it back, or else its [word, expression tree] pairs."""
    if (text := format_numeric_sum(operator)) and len(text) <= MAX_LENGTH:
        return text
    operator = operator.rewrite("pauli")  # Other bases can be exponentially longer.
    text, metadata = str(operator), operator.metadata
    is_parsable = all(name.isidentifier() for name in metadata.symbols) and (
        not metadata.needs_simplification
        or all(map(_is_rational_in_parameters, set(_iterate_powers(operator))))
    )
    if is_parsable and len(text) <= MAX_LENGTH and not _LARGE_NUMBER.search(text):
        return text
    with suppress(InputError):
        if parse(text) == operator:
            return text
    terms = [
        [str(Operator(operator.space, {word: ONE}, metadata)), encode_expression(to_real(scalar))]
        for word, scalar in operator.words.items()
    ]
    if decode_terms(terms) != operator:
        raise InputError(f"cannot save {operator!r}: it would be read back as another operator.")
    return terms


def _iterate_powers(operator: Operator) -> Iterator[tuple[Indeterminate, Exponent]]:
    for scalar in operator.words.values():
        for _, monomial in scalar:
            yield from monomial
    for function in operator.time_basis_functions:
        yield from ((base, 1) for base in function.indeterminates)


@lru_cache(maxsize=2**12)
def _is_rational_in_parameters(power: tuple[Indeterminate, Exponent]) -> bool:
    """Whether a factor is a plain one, a rational function of the parameters, or a phase of one."""
    base, exponent = power
    if not base.needs_simplification:
        return True
    return (base.kind is IndeterminateKind.PHASE or isinstance(exponent, int)) and all(
        node.is_Symbol
        or node.is_Rational
        or node is sympy.pi
        or node.is_Add
        or node.is_Mul
        or (node.is_Pow and node.exp.is_Integer)
        for node in sympy.preorder_traversal(base.expr)
    )


def decode_terms(terms: str | list[Any]) -> Operator:
    """The inverse of `encode_terms`."""
    if isinstance(terms, str):
        return parse(terms)
    return Operator.sum_operators([parse(word) * decode_expression(tree) for word, tree in terms])


def encode_operator(value: Any) -> dict[str, Any]:
    """Encode an operator or a scalar as its text, symbols, spins, sites and supports."""
    operator = Operator.from_value(value)
    metadata, dimension = operator.metadata, operator.space.dimension
    document: dict[str, Any] = {
        "text": encode_terms(operator),
        "symbols": {
            name: _encode_symbol(symbol) for name, symbol in sorted(metadata.symbols.items())
        },
        "spins": [],
    }
    for site, algebra in sorted(metadata.site_algebras.items()):
        key, encode, _ = _SITE_FORMATS[type(algebra)]
        document.setdefault(key, []).append([decode_site(site, dimension), encode(algebra)])
    if metadata.sites:
        document["sites"] = _encode_sites(metadata.sites, dimension)
    if metadata.geometries:
        document["geometries"] = sorted([g.primitive_vectors, g.basis] for g in metadata.geometries)
    if metadata.couplings:
        document["couplings"] = sorted(metadata.couplings)
    if metadata.style.bases:
        key = "bases" if metadata.style.is_requested else "inferred_bases"
        document[key] = sorted(metadata.style.bases)
    if operator.supports:
        document["supports"] = [
            [
                _encode_sites(sites, dimension),
                encode_terms(Operator(FiniteSpace(dimension), part, metadata.unsimplified)),
            ]
            for sites, part in operator.supports.items()
        ]
    return document


def _encode_symbol(entry: sympy.Expr) -> dict[str, bool]:
    assumptions = get_source_symbol(entry).assumptions0
    return assumptions if len(assumptions) > 1 else {}


def _encode_sites(sites: frozenset[int], dimension: int) -> list[tuple[int, ...]]:
    return [decode_site(site, dimension) for site in sorted(sites)]


def _decode_site(coordinates: Iterable[int]) -> int:
    return encode_site(tuple(map(int, coordinates)))


def _decode_geometry(entry: list[Any]) -> Geometry:
    vectors: list[Vectors] = [tuple(tuple(map(float, row)) for row in rows) for rows in entry]
    primitive_vectors, basis = vectors
    dimensions = {len(row) for row in (*primitive_vectors, *basis)}
    if not basis or len(dimensions) != 1 or len(primitive_vectors) not in (0, *dimensions):
        raise ValueError("the vectors of its geometry differ in dimension")
    return Geometry(primitive_vectors, basis)


def decode_operator(document: dict[str, Any]) -> Operator:
    """The inverse of `encode_operator`."""
    parsed, stored_supports = decode_terms(document["text"]), document.get("supports", [])
    symbols = {
        name: restore_symbol(name, assumptions) for name, assumptions in document["symbols"].items()
    }
    algebras = {
        tuple(site): decode(value)
        for key, _, decode in _SITE_FORMATS.values()
        for site, value in (document[key] if key == "spins" else document.get(key, []))
    }
    sites = document.get("sites", [])
    site_algebras = {_decode_site(site): algebra for site, algebra in algebras.items()}
    metadata = OperatorMetadata(
        symbols,
        site_algebras,
        sites=frozenset(map(_decode_site, sites)),
        geometries=frozenset(map(_decode_geometry, document.get("geometries", []))),
        couplings=frozenset((str(n), int(rank)) for n, rank in document.get("couplings", [])),
    )
    supports = {
        frozenset(map(_decode_site, support)): decode_terms(text).words
        for support, text in stored_supports
    }
    space = parsed.space
    if not parsed and metadata.couplings:
        space = ALL_TO_ALL
    elif parsed.is_scalar:  # its text names no site, and so no dimension
        named_sites = [*algebras, *sites]
        named_sites += [site for support, _ in stored_supports for site in support]
        space = FiniteSpace(len(named_sites[0])) if named_sites else space
    metadata = OperatorMetadata.merge([metadata, parsed.metadata])
    style = metadata.style._replace(bases=frozenset(document.get("inferred_bases", [])))
    style = style.request_bases(document["bases"]) if "bases" in document else style
    return Operator(space, parsed.words, replace(metadata, style=style), supports)
