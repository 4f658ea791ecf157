"""Exact matrix elements of sums of ladder words, and their restriction to some levels of sites."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import product as cartesian
from math import perm
from numbers import Integral
from typing import Any, NamedTuple

import sympy

from symfloq.algebra import terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.to_sympy import to_rational
from symfloq.algebra.constructors import validate_site
from symfloq.algebra.sites import IDENTITY, QUBIT, BosonMode, FermionSite, Qudit, SiteAlgebra
from symfloq.algebra.spaces.words import (
    Terms,
    Word,
    encode_site,
    format_site,
    has_imaginary_phase,
    list_odd_sites,
)
from symfloq.arguments import validate_integer
from symfloq.errors import InputError
from symfloq.expansion.blocks import display, ladders, matrix_units
from symfloq.expansion.blocks.fraction_sums import FractionSum, map_weights
from symfloq.expansion.blocks.ladder_sums import LadderSum


class _Block(NamedTuple):
    """The levels of a site that become the rows and the columns of its new matrix."""

    algebra: SiteAlgebra
    rows: tuple[int, ...]
    columns: tuple[int, ...]

    @property
    def target(self) -> SiteAlgebra | None:
        """The new kind of site, or None if it is removed."""
        return (
            None if len(self.rows) == 1 else QUBIT if len(self.rows) == 2 else Qudit(len(self.rows))
        )


def restrict_levels(operator: LadderSum, levels: Any) -> LadderSum:
    """Return the projection on `levels`, which `restrict_operator` describes."""
    metadata, dimension = operator.metadata, operator.space.dimension
    if not isinstance(levels, Mapping):
        if not metadata.site_algebras:
            raise InputError("all sites are qubits, so levels must map sites to their levels.")
        by_site = dict.fromkeys(metadata.site_algebras, levels)
    else:
        by_site = _resolve_sites(operator, levels)
    blocks = {}
    for site, entry in by_site.items():
        algebra, name = metadata.get_site_algebra(site), format_site(site, dimension)
        entries = [entry] if isinstance(entry, str) or not hasattr(entry, "__iter__") else entry
        kept = tuple(_resolve_level(algebra, level, name) for level in entries)
        if not kept or len(set(kept)) < len(kept):
            raise InputError(f"site {name} needs one or more distinct levels; got {entry!r}.")
        if (parities := algebra.get_parities()) is not None and len(set(parities[list(kept)])) > 1:
            raise InputError(
                f"the levels {entry!r} of site {name} differ in fermion parity, so their operators "
                "are not those of a spin."
            )
        blocks[site] = _Block(algebra, kept, kept)
    algebras = {**metadata.site_algebras, **{site: block.target for site, block in blocks.items()}}
    declared = {site for site, algebra in algebras.items() if algebra == QUBIT}
    metadata = replace(
        metadata,
        site_algebras={site: a for site, a in algebras.items() if a and a != QUBIT},
        sites=frozenset()
        if operator.space.is_infinite
        else metadata.sites.difference(blocks) | declared,
    )
    return operator._replace(words=_project(operator, operator.words, blocks), metadata=metadata)


def compute_element(operator: LadderSum, bra: Any, ket: Any) -> sympy.Expr:
    """Return ⟨bra|operator|ket⟩, for states as `compute_matrix_element` describes them."""
    if operator.space.is_infinite:
        raise InputError("an infinite sum has no matrix elements. Put it on a finite lattice.")
    rows, columns = (_resolve_state(operator, *pair) for pair in (("bra", bra), ("ket", ket)))
    get_algebra = operator.metadata.get_site_algebra
    blocks = {site: _Block(get_algebra(site), (rows[site],), (columns[site],)) for site in rows}
    changed = {site for site in rows if rows[site] != columns[site]}
    parities = {site: get_algebra(site).get_parities() for site in columns}
    odd_levels = [site for site, p in parities.items() if p is not None and p[columns[site]] < 0]

    def get_phase(word: Word) -> int:  # of the word, and of its Jordan-Wigner strings
        swap_count = sum(k < site for site in list_odd_sites(word) for k in odd_levels)
        return has_imaginary_phase(word) + 2 * swap_count

    words = {
        word: scalars.multiply_by_phase(scalar, get_phase(word))
        for word, scalar in operator.words.items()
        if changed <= dict(word).keys()
    }
    scalar = map_weights(_project(operator, words, blocks).get((), {}), FractionSum.simplify)
    return display.PolynomialWriter(operator.ring, operator.metadata, 1).write_scalar(scalar, ())


def _list_sites(operator: LadderSum) -> list[int]:
    metadata, space = operator.metadata, operator.space
    active = (space.map_to_unit_cell(site) for word in operator.words for site, _ in word)
    return sorted({*active, *metadata.site_algebras, *metadata.sites})


def _resolve_sites(operator: LadderSum, entries: Mapping[Any, Any]) -> dict[int, Any]:
    sites, dimension, resolved = _list_sites(operator), operator.space.dimension, {}
    for key, entry in entries.items():
        coordinates = validate_site(key if isinstance(key, tuple) else (key,))
        if len(coordinates) != dimension or (site := encode_site(coordinates)) not in sites:
            names = ", ".join(format_site(site, dimension) for site in sites[:12])
            raise InputError(f"the operator has no site {key!r}; its sites are: {names or 'none'}.")
        resolved[site] = entry
    return resolved


def _resolve_state(operator: LadderSum, name: str, state: Any) -> dict[int, int]:
    sites, dimension = _list_sites(operator), operator.space.dimension
    if isinstance(state, Mapping):
        levels = _resolve_sites(operator, state)
    elif isinstance(state, Integral | Sequence) or hasattr(state, "__array__"):
        is_digits = isinstance(state, str) and state.isdecimal()
        entries: Any = (
            [state] if isinstance(state, Integral) else map(int, state) if is_digits else state
        )
        entries = list(entries)
        if dimension == 1 and len(entries) != len(sites):
            sites = sorted({*sites, *range(len(entries))})
        if len(entries) != len(sites):
            raise InputError(f"{name} needs a level for each of {len(sites)} sites; got {state!r}.")
        levels = dict(zip(sites, entries, strict=True))
    else:
        raise InputError(f"{name} must be a sequence or a mapping of levels; got {state!r}.")
    if missing := set(sites) - levels.keys():
        raise InputError(f"{name} has no level for site {format_site(min(missing), dimension)}.")
    return {
        site: _resolve_level(
            operator.metadata.get_site_algebra(site), x, format_site(site, dimension)
        )
        for site, x in levels.items()
    }


def _resolve_level(algebra: SiteAlgebra, level: Any, site_name: str) -> int:
    """Return the index of `level`, which for a fermion may name the occupied flavors."""
    if isinstance(algebra, FermionSite) and isinstance(level, str):
        if unknown := set(level.split()) - set(algebra.flavors):
            raise InputError(f"site {site_name} has no flavor {min(unknown)}.")
        return sum(1 << k for k, x in enumerate(reversed(algebra.flavors)) if x in level.split())
    count = float("inf") if isinstance(algebra, BosonMode) else algebra.dimension or 0
    return validate_integer(f"a level of site {site_name}", level, 0, count - 1)


def _project(operator: LadderSum, words: Terms, blocks: Mapping[int, _Block]) -> Terms:
    """Replace each letter on a site of `blocks` by its matrix between the levels of the block."""
    space, pairs = operator.space, []
    project_letter = cache(_project_letter)
    for word, scalar in words.items():
        shifts = dict(ladders.split_word(word)[1])
        kept_bosons = [site for site in shifts if space.map_to_unit_cell(site) not in blocks]
        options = [
            project_letter(blocks[cell_site], letter, shifts.get(site))
            if (cell_site := space.map_to_unit_cell(site)) in blocks
            else [(letter, None, scalars.ONE)]
            for site, letter in word
        ]
        for choice in cartesian(*options):
            chosen = [(site, *option) for (site, _), option in zip(word, choice, strict=True)]
            slot_map = tuple(
                (kept_bosons.index(site), 0) if level is None else (None, level)
                for site, _, level, _ in chosen
                if site in shifts
            )
            fixed = map_weights(scalar, lambda weight, m=slot_map: weight.map_slots(m))  # type: ignore[misc]
            factor = reduce(scalars.multiply, (option[3] for option in chosen), scalars.ONE)
            image = tuple((site, letter) for site, letter, _, _ in chosen if letter)
            pairs.append((space.canonicalize(image), scalars.multiply(fixed, factor)))
    return terms.collect_terms(pairs)


def _project_letter(block: _Block, letter: int, shift: int | None) -> list[tuple[int, Any, Scalar]]:
    """Return triples (new letter, boson number in the coefficient or None, factor)."""
    algebra, target = block.algebra, block.target
    entries = (
        {} if shift is not None else {u: x for u, *x in matrix_units.to_units(algebra, letter)}
    )
    total: dict[tuple[int, Any], Scalar] = {}
    for (i, row), (j, column) in cartesian(enumerate(block.rows), enumerate(block.columns)):
        if shift == row - column:
            level, element = min(row, column), sympy.sqrt(perm(max(row, column), abs(shift)))
        elif (row, column) in entries:
            weight, phase = entries[row, column]
            norm = sympy.sqrt(to_rational(matrix_units.get_squared_norm(algebra, (row, column))))
            level, element = None, norm * sympy.Rational(str(weight)) * sympy.I**phase
        else:
            continue
        for image, weight, phase in (
            matrix_units.to_letters(target, (i, j)) if target else [(IDENTITY, 1, 0)]
        ):
            factor = scalars.multiply_by_phase(from_sympy.from_real(element), phase)
            scalars.accumulate(total.setdefault((image, level), {}), factor, weight)
    return [(image, level, factor) for (image, level), factor in total.items() if factor]
