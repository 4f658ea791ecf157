"""The base class of lattices, and sums of a function over their sites and bonds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from itertools import product as cartesian
from math import prod
from typing import Any, NamedTuple

import numpy as np
import sympy

from symfloq.algebra import supports, terms
from symfloq.algebra.coefficients.from_sympy import is_scalar
from symfloq.algebra.geometry import CARTESIAN_GEOMETRIES, Geometry
from symfloq.algebra.operator import Operator
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.spaces.words import decode_site, encode_site, format_site
from symfloq.errors import InputError
from symfloq.limits import require_memory

Site = tuple[int, ...]

_INVARIANCE_CHECK_SHIFTS = (1, 11)
"""The cells by which a function is translated to check that it is the same in every cell."""


class Bond(NamedTuple):
    """Two sites, and the exact vector from `first` to `second`, also across a periodic edge."""

    first: Site
    second: Site
    displacement: tuple[sympy.Expr, ...]


@dataclass(frozen=True, repr=False)
class Lattice(ABC):
    """The base class of lattices. `shape` and `cell` count sites; `shape` is None if infinite."""

    shape: tuple[int, ...] | None
    periodic: tuple[bool, ...]
    cell: tuple[int, ...]

    @property
    @abstractmethod
    def geometry(self) -> Geometry:
        """The map from sites to the positions that structure factors use."""

    @property
    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments by name, without those that have their default value."""

    @abstractmethod
    def list_bonds(self, neighbor_order: int = 1) -> list[Bond]:
        """List each bond once; on an infinite lattice, those that start in the first cell.

        Args:
            neighbor_order: 1 for nearest neighbors, 2 for the next distance, and so on.

        Returns:
            Named tuples (first, second, displacement).

        Raises:
            InputError: If `neighbor_order` is not a positive integer.
        """

    @abstractmethod
    def get_position(self, site: Site) -> tuple[sympy.Expr, ...]:
        """Return the exact real-space position of `site`."""

    @abstractmethod
    def sum(self, term: Any) -> Operator:
        """Sum all translates of `term` by whole cells."""

    @abstractmethod
    def restrict_sum(self, operator: Operator) -> Operator:
        """An infinite sum on this lattice, as `operator.on(self)`."""

    @abstractmethod
    def replace_cell(self, cell: Iterable[Any]) -> Lattice:
        """The same lattice with another cell: one length, or one for each direction."""

    def get_sublattice(self, site: Site) -> int:
        """Return the index of `site` in its unit cell."""
        return 0

    @property
    def sites(self) -> list[Site]:
        """The sites in Kronecker order; on an infinite lattice, those of the first cell."""
        extent = self.shape or self.cell
        require_memory(prod(extent) * terms.BYTES_PER_TERM, f"a list of {prod(extent)} sites")
        return list(cartesian(*map(range, extent)))

    @property
    def positions(self) -> np.ndarray:
        """The real-space positions of `sites`, one in each row."""
        return self.geometry.locate_sites(np.array(self.sites))

    @property
    def bonds(self) -> list[Bond]:
        """The nearest-neighbor bonds, as `list_bonds()`."""
        return self.list_bonds()

    def sum_sites(self, function: Callable[[Site], Any]) -> Operator:
        """Compute Σ_i function(i).

        Args:
            function: Maps a site, which is a tuple, to an operator or a scalar, as in
                `lambda i: Z(*i)`. On an infinite lattice it must be the same in every cell.

        Returns:
            A finite operator, or an infinite sum if the lattice is infinite.

        Raises:
            InputError: If a term is outside the lattice, or differs between infinitely many cells.
        """
        _select_argument_count(function, (1,), "sum_sites", "lambda i: Z(*i)")
        return self._sum_function(function, [((site,), ()) for site in self.sites])

    def sum_bonds(self, function: Callable[..., Any], neighbor_order: int = 1) -> Operator:
        """Compute Σ_<ij> function(i, j), over the bonds of `list_bonds(neighbor_order)`.

        Args:
            function: Maps two sites, which are tuples, to an operator or a scalar, as in
                `lambda i, j: Z(*i) * Z(*j)`. A third required parameter receives the bond's
                displacement. On an infinite lattice it must be the same in every cell.
            neighbor_order: 1 for nearest neighbors, 2 for the next distance, and so on.

        Returns:
            A finite operator, or an infinite sum if the lattice is infinite.

        Raises:
            InputError: If a term is outside the lattice, or differs between infinitely many cells.
        """
        argument_count = _select_argument_count(
            function, (2, 3), "sum_bonds", "lambda i, j: Z(*i)*Z(*j)"
        )
        call_arguments = [
            (bond[:2], bond[2:argument_count]) for bond in self.list_bonds(neighbor_order)
        ]
        total = self._sum_function(function, call_arguments)
        # Bonds depend on the geometry, so even the square lattice's is recorded.
        return self.record_geometry(total, should_record_cartesian=len(self.cell) > 1)

    def _sum_function(
        self,
        function: Callable[..., Any],
        call_arguments: Sequence[tuple[tuple[Site, ...], tuple[Any, ...]]],
    ) -> Operator:
        """The sum of function(*sites, *extra) over the pairs (sites, extra) in `calls`."""
        dimension = len(self.cell)

        def sum_translated(shift: Iterable[int]) -> Operator:
            parts = []
            for sites, extra in call_arguments:
                sites = tuple(tuple(map(int.__add__, site, shift, strict=True)) for site in sites)
                term = self._validate_term(function(*sites, *extra), sites)
                parts.append(term if self.shape else _record_support(term, sites))
            total = Operator.sum_operators(parts)
            return total if self.shape else self.sum(total)

        total = sum_translated((0,) * dimension)
        if self.shape:
            last_site = encode_site(tuple(length - 1 for length in self.shape))
            is_pauli = not (total.is_scalar or total.metadata.site_algebras)
            if is_pauli and last_site not in supports.get_sites(total.words):
                metadata = total.metadata.declare_sites({last_site})
                total = Operator(total.space, total.words, metadata, total.supports)
            return self.record_geometry(total)
        for cell_vector, cell_count in cartesian(np.diag(self.cell), _INVARIANCE_CHECK_SHIFTS):
            if sum_translated(shift := tuple((cell_count * cell_vector).tolist())) != total:
                raise InputError(
                    f"on the infinite {self!r} the function must give the same terms in every "
                    f"cell, but they change under the translation {shift}. Give the lattice a "
                    "larger cell, or a size."
                )
        return total

    def _validate_term(self, value: Any, sites: tuple[Site, ...]) -> Operator:
        if not (isinstance(value, Operator) or is_scalar(value)):
            raise InputError(
                f"the function must return an operator or a scalar; got {value!r:.60} at "
                f"{', '.join(map(str, sites))}. Return 0 for no term."
            )
        term = Operator.from_value(value)
        if not term.is_scalar and term.space is not FiniteSpace(len(self.cell)):
            raise InputError(
                f"the function must return a finite operator on sites such as {sites[0]}, as "
                f"Z(*i) is; got {term!r}."
            )
        if self.shape:
            self.require_sites(term)
        return term

    def record_geometry(
        self, operator: Operator, should_record_cartesian: bool = False
    ) -> Operator:
        """Return `operator` with this lattice's geometry in its metadata."""
        geometry = self.geometry
        if not should_record_cartesian and geometry in CARTESIAN_GEOMETRIES.values():
            return operator
        metadata = replace(operator.metadata, geometries=frozenset([geometry]))
        return Operator(operator.space, operator.words, metadata, operator.supports)

    def require_sites(self, operator: Operator) -> None:
        """Raise unless a finite operator acts on sites of this finite lattice alone."""
        assert self.shape is not None
        dimension, shape = operator.space.dimension, self.shape
        for site in {site for word in operator.words for site, _ in word}:
            pairs = zip(decode_site(site, dimension), shape, strict=False)
            if dimension != len(shape) or not all(0 <= index < n for index, n in pairs):
                last_site_label = format_site(encode_site(tuple(n - 1 for n in shape)), len(shape))
                raise InputError(
                    f"site {format_site(site, dimension)} is not on {self!r}, "
                    f"whose sites run from {format_site(0, len(shape))} to {last_site_label}."
                )


def find_geometry(operator: Operator, shape: tuple[int, ...], sites: Any = None) -> Geometry:
    """Return the geometry of a register of `shape` that holds `operator`.

    It is that of the lattice `sites`, or else of the lattice that `operator` was summed over. A
    chain or a square lattice as `sites` gives only the size. The default is Cartesian.

    Raises:
        InputError: If `operator` was summed over several geometries, and `sites` selects none.
    """
    default, geometries = CARTESIAN_GEOMETRIES[len(shape)], operator.metadata.geometries
    if isinstance(sites, Lattice) and (sites.geometry != default or len(geometries) > 1):
        geometries = frozenset([sites.geometry])
    if len(geometries) > 1:
        raise InputError(
            "the operator holds sums over lattices of different geometries, so the positions of "
            "its sites are ambiguous. Pass the lattice as sites."
        )
    return next((geometry for geometry in geometries if geometry.covers_shape(shape)), default)


def _select_argument_count(
    function: Any, counts: tuple[int, ...], method_name: str, example: str
) -> int:
    """Return the first of `counts` that `function` accepts as its number of arguments."""
    for count in counts:
        try:
            signature(function).bind(*range(count))
        except TypeError:
            continue
        return count
    raise InputError(f"{method_name} takes a function such as {example}; got {function!r:.80}.")


def _record_support(term: Operator, sites: tuple[Site, ...]) -> Operator:
    """Mark a term on `sites` as one product, which an open edge keeps or drops whole."""
    support = frozenset(map(encode_site, sites))
    if not supports.get_sites(term.words, term.supports) <= support:
        return term
    products = supports.record_product(term.words, support)
    return Operator(FiniteSpace(len(sites[0])), term.words, term.metadata, products)
