"""The symbols and sites that an operator inherits from the operators that it was built from."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from numbers import Rational
from typing import Any

import sympy

from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.simplification import requires_simplification
from symfloq.algebra.geometry import Geometry
from symfloq.algebra.sites import QUBIT, BosonMode, SiteAlgebra, Spin, get_site_algebra
from symfloq.algebra.sites.couplings import CouplingAlgebra
from symfloq.algebra.spaces import Space
from symfloq.algebra.spaces.words import Word, decode_site, format_site
from symfloq.algebra.style import DEFAULT_STYLE, FLOAT_STYLE, DisplayStyle
from symfloq.arguments import validate_integer
from symfloq.errors import InputError


@dataclass(frozen=True)
class OperatorMetadata:
    """Metadata, which is kept when terms cancel and is ignored by equality.

    Each term of an expansion therefore accepts the values of the whole Hamiltonian, and has a
    matrix of the same size.
    """

    symbols: Mapping[str, sympy.Expr] = field(default_factory=dict)
    """The user's symbol for each name."""
    site_algebras: Mapping[int, SiteAlgebra] = field(default_factory=dict)
    """The algebra of each site that is not a `QUBIT`; for an infinite sum, in the first cell."""
    needs_simplification: bool = False
    """Whether coefficients may need simplification."""
    digits: int | None = None
    """After `evalf`, the digits with which coefficients are shown as floats. Merging drops it."""
    sites: frozenset[int] = frozenset()
    """The declared sites of a finite operator, such as idle qubits. Lattice sums drop them."""
    geometries: frozenset[Geometry] = frozenset()
    """Those of the lattices that were summed over. Without any, sites are their own positions."""
    couplings: frozenset[tuple[str, int]] = frozenset()
    """The name and the number of indices of each coupling of a sum over `CompleteGraph()`."""
    style: DisplayStyle = DEFAULT_STYLE

    @staticmethod
    def read_scalar(value: Any) -> tuple[Scalar, OperatorMetadata]:
        """Return the scalar and the metadata of a number or an expression."""
        scalar, symbols = from_sympy.from_value(value)
        if not isinstance(value, sympy.Basic):
            is_exact = type(value) is not float and isinstance(value, (int, Rational))
            return scalar, EMPTY_METADATA if is_exact else FLOAT_METADATA
        style, needs_simplification = _read_style(value), requires_simplification(scalar)
        if symbols or needs_simplification:
            return scalar, OperatorMetadata(symbols, {}, needs_simplification, style=style)
        return scalar, FLOAT_METADATA if style.has_floats else EMPTY_METADATA

    @staticmethod
    def merge(entries: Iterable[OperatorMetadata], dimension: int = 1) -> OperatorMetadata:
        """Return the joint metadata of `entries`, whose sites have `dimension` coordinates."""
        entries = [
            e
            for e in entries
            if e is not EMPTY_METADATA and (e.style is not DEFAULT_STYLE or not e.has_only_style)
        ]
        if not entries:
            return EMPTY_METADATA
        if len(entries) <= 2 and entries[0] is entries[-1] and entries[0].digits is None:
            return entries[0]
        if len(entries) == 2 and entries[0].has_only_style and entries[1].has_only_style:
            return _join_styles(entries[0].style, entries[1].style)
        symbols: dict[str, sympy.Expr] = {}
        algebras: dict[int, SiteAlgebra] = {}
        needs_simplification, geometries = False, entries[0].geometries
        couplings, style = entries[0].couplings, entries[0].style
        for entry in reversed(entries):
            symbols.update(entry.symbols)
            needs_simplification |= entry.needs_simplification
            if entry.geometries and entry.geometries is not geometries:
                geometries |= entry.geometries
            if entry.style is not style:
                style = style.join(entry.style)
            if entry.couplings:
                couplings |= entry.couplings
            for site, algebra in entry.site_algebras.items():
                if (previous := algebras.setdefault(site, algebra)) is not algebra:
                    if (joined := previous.join(algebra)) is None:
                        raise _create_conflict_error(site, dimension, algebra, previous)
                    algebras[site] = joined
        declared = {entry.sites for entry in entries if entry.sites}
        sites = declared.pop() if len(declared) == 1 else frozenset().union(*declared)
        return OperatorMetadata(
            symbols, algebras, needs_simplification, None, sites, geometries, couplings, style
        )

    @property
    def has_only_style(self) -> bool:
        """Whether there is nothing to merge but the style."""
        return not (
            self.symbols
            or self.site_algebras
            or self.needs_simplification
            or self.sites
            or self.geometries
            or self.couplings
        )

    def includes(self, other: OperatorMetadata) -> bool:
        """Return whether this is, unchanged, the metadata of a product with `other`."""
        if other is self or self.site_algebras or self.digits:
            return other is self and not self.digits
        if other is EMPTY_METADATA:
            return True
        return other.has_only_style and self.style.join(other.style) == self.style

    @property
    def without_sites(self) -> OperatorMetadata:
        """A copy without sites, site algebras and geometries, which is valid in any space."""
        return OperatorMetadata(
            self.symbols, {}, self.needs_simplification, couplings=self.couplings, style=self.style
        )

    @property
    def unsimplified(self) -> OperatorMetadata:
        """A copy for new coefficients, which may need simplification."""
        return replace(self, needs_simplification=True)

    @cached_property
    def has_particles(self) -> bool:
        """Whether a site is of another kind than a spin."""
        return not all(isinstance(algebra, Spin) for algebra in self.site_algebras.values())

    def declare_sites(self, sites: Set[int]) -> OperatorMetadata:
        """Return a copy that also declares `sites`. Beside particles, this marks idle qubits."""
        return self if sites <= self.sites else replace(self, sites=self.sites.union(sites))

    def truncate_bosons(self, boson_levels: Any, dimension: int) -> OperatorMetadata:
        """Return a copy whose bosons have `boson_levels` states: one count, or one by site."""
        bosons = {
            site if dimension < 2 else decode_site(site, dimension): site
            for site, algebra in self.site_algebras.items()
            if isinstance(algebra, BosonMode)
        }
        if not isinstance(boson_levels, Mapping):
            boson_levels = dict.fromkeys(bosons, validate_integer("boson_levels", boson_levels, 2))
        algebras = dict(self.site_algebras)
        for key, count in boson_levels.items():
            key = key[0] if isinstance(key, tuple) and len(key) == 1 else key
            if key not in bosons:
                raise InputError(f"boson_levels names site {key!r}, which is not a boson.")
            count = validate_integer(f"boson_levels of site {key}", count, 2)
            algebras[bosons[key]] = BosonMode(count)
        return replace(self, site_algebras=algebras)

    def get_site_algebra(self, site: int) -> SiteAlgebra:
        """Return the algebra of `site`, which for an infinite sum lies in the first cell."""
        return self.site_algebras.get(site, QUBIT)

    def replace_sites(
        self, algebras: Iterable[tuple[int, SiteAlgebra]], dimension: int
    ) -> OperatorMetadata:
        """Return a copy with these pairs (site, algebra), and no declared sites."""
        entries = (OperatorMetadata(site_algebras={site: algebra}) for site, algebra in algebras)
        base = replace(self.without_sites, geometries=self.geometries)
        return OperatorMetadata.merge([base, *entries], dimension)

    def embed(self, space: Space, target: Space) -> OperatorMetadata:
        """Return the metadata of an operator of `space` in the joined space `target`."""
        if len(shifts := space.get_embedding_shifts(target)) == 1:
            return self
        algebras = ((site + k, a) for site, a in self.site_algebras.items() for k in shifts)
        return self.replace_sites(algebras, space.dimension)

    def validate_letters(self, space: Space, words: Iterable[Word]) -> None:
        """Raise `InputError` if a word has a letter that is not in the algebra of its site."""
        if not self.site_algebras or not space.has_sites:
            return
        factors = {factor for word in words for factor in word}
        for site, actual in {(site, get_site_algebra(letter)) for site, letter in factors}:
            expected = self.site_algebras.get(space.map_to_unit_cell(site), QUBIT)
            if actual is expected or isinstance(actual, CouplingAlgebra):
                continue
            if expected.join(actual) != expected:
                raise _create_conflict_error(site, space.dimension, expected, actual)


EMPTY_METADATA = OperatorMetadata()
FLOAT_METADATA = OperatorMetadata(style=FLOAT_STYLE)


@lru_cache(maxsize=64)
def _join_styles(first: DisplayStyle, second: DisplayStyle) -> OperatorMetadata:
    """Terms such as 0.5*Sx(0) share one instance of metadata, which later merges recognize."""
    return OperatorMetadata(style=first.join(second))


@lru_cache(maxsize=2**12, typed=True)
def _read_style(expr: sympy.Basic) -> DisplayStyle:
    """Return whether `expr` has floats, and the angles of its sines and cosines."""
    if expr.is_Atom:
        return FLOAT_STYLE if expr.is_Float else DEFAULT_STYLE
    atoms = expr.atoms(sympy.Float, sympy.sin, sympy.cos)
    arguments = (atom.args[0] for atom in atoms if atom.free_symbols)
    angles = frozenset(frozenset(from_sympy.from_value(x)[0].items()) for x in arguments)
    has_floats = any(atom.is_Float for atom in atoms)
    return (
        DisplayStyle(has_floats=has_floats, angles=angles - {frozenset()})
        if atoms
        else DEFAULT_STYLE
    )


def _create_conflict_error(site: int, dimension: int, *algebras: SiteAlgebra) -> InputError:
    first, second = sorted(algebras, key=lambda algebra: (algebra.kind, algebra.dimension or 0))
    return InputError(
        f"site {format_site(site, dimension)} is given both {first} and {second}. X, Y and Z are "
        "spin 1/2, and a lattice with several kinds of site needs a cell of several sites."
    )
