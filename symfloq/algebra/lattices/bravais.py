"""Lattices that repeat a unit cell: their bonds, and sums over their translations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product as cartesian
from math import prod
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import sympy
from flint import fmpq

from symfloq.algebra import supports, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.geometry import Geometry
from symfloq.algebra.lattices.lattice import Bond, Lattice, Site
from symfloq.algebra.lattices.wrapping import multiply_wrapped_letters
from symfloq.algebra.operator import Operator
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.spaces import FiniteSpace, TranslationInvariantSpace
from symfloq.algebra.spaces.words import (
    Word,
    decode_site,
    encode_site,
    has_imaginary_phase,
    list_odd_sites,
)
from symfloq.algebra.terms import Terms
from symfloq.arguments import validate_integer
from symfloq.errors import InputError, TooLargeError
from symfloq.limits import require_memory

MAX_CELL = 10_000
MAX_NEIGHBOR_ORDER = {1: 100_000, 2: 100}
"""By the dimension of the lattice."""


@dataclass(frozen=True, repr=False)
class BravaisLattice(Lattice):
    """A Bravais lattice with a basis. A site's last coordinate also counts through the basis."""

    primitive_vectors: ClassVar[tuple[tuple[Any, ...], ...]]
    """The exact vectors a1 and a2."""
    basis: ClassVar[tuple[tuple[Any, ...], ...]]
    """The exact positions of the sites of the first unit cell."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.shape and self.validate_lengths("size", self.shape))
        object.__setattr__(self, "cell", self.validate_lengths("cell", self.cell))
        if prod(self.cell) > MAX_CELL:
            raise TooLargeError(
                f"a cell of {prod(self.cell)} sites is past the limit of {MAX_CELL}."
            )
        if len(self.periodic) != len(self.cell) or any(
            p not in (True, False) for p in self.periodic
        ):
            raise InputError(f"periodic must be true or false; got {self.periodic}.")
        object.__setattr__(self, "periodic", tuple(map(bool, self.periodic)))

    def validate_lengths(self, name: str, lengths: tuple[Any, ...]) -> tuple[int, ...]:
        """Return `lengths` as integers, or raise an `InputError` about the argument `name`."""
        if not all(isinstance(length, Integral) and int(length) > 0 for length in lengths):
            unit = "unit cells" if name == "size" and len(self.basis) > 1 else "sites"
            actual = lengths if len(lengths) > 1 else lengths[0]
            raise InputError(f"a lattice's {name} counts {unit}, from 1 up; got {actual!r}.")
        return tuple(map(int, lengths))

    def validate_cell(self, cell: tuple[Any, ...]) -> tuple[int, ...]:
        """Return a length for each direction, from one length or one for each direction."""
        dimension, basis_size = len(self.primitive_vectors), len(self.basis)
        if not 0 < len(cell) <= dimension:
            expected = "a chain's cell is one number"
            expected = expected if dimension == 1 else "cell takes one value or two"
            raise InputError(f"{expected}; got {cell}.")
        lengths = self.validate_lengths("cell", (*cell, *cell)[:dimension])
        if basis_size > 1 and (len(cell) == 1 or lengths[-1] % basis_size):
            raise InputError(
                f"cell counts sites, so on {type(self).__name__} m by n unit cells are "
                f"cell=(m, {basis_size}*n); got {cell if len(cell) > 1 else cell[0]}."
            )
        return lengths

    @property
    def unit_cell(self) -> tuple[int, ...]:
        """The sites of one unit cell along each direction."""
        return (*(1 for _ in self.primitive_vectors[1:]), len(self.basis))

    @property
    def geometry(self) -> Geometry:
        return _create_geometry(type(self))

    @property
    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        if self.shape:
            names = ["n"] if len(self.shape) == 1 else ["nx", "ny"]
            arguments = dict(zip(names, self._count_unit_cells(self.shape), strict=True))
        if not all(self.periodic):
            arguments["periodic"] = self.periodic if any(self.periodic) else False
        if self.cell != self.unit_cell:
            is_uniform = len(set(self.cell)) == 1 and len(self.basis) == 1
            arguments["cell"] = self.cell[0] if is_uniform else self.cell
        return arguments

    def _count_unit_cells(self, lengths: tuple[int, ...]) -> tuple[int, ...]:
        return (*lengths[:-1], lengths[-1] // len(self.basis))

    def get_sublattice(self, site: Site) -> int:
        return site[-1] % len(self.basis)

    def get_position(self, site: Site) -> tuple[sympy.Expr, ...]:
        cells = self._count_unit_cells(site)
        return tuple(
            sympy.Add(
                offset, *(n * a[axis] for n, a in zip(cells, self.primitive_vectors, strict=True))
            )
            for axis, offset in enumerate(self.basis[self.get_sublattice(site)])
        )

    def list_bonds(self, neighbor_order: int = 1) -> list[Bond]:
        """List the bonds of the n-th shortest length, with n = `neighbor_order`.

        A bond points to the higher sublattice or, within one, to the later cell in the order
        (x, y). Each translate of it is listed, so a short ring may have two bonds on one pair.
        """
        order = validate_integer("neighbor_order", neighbor_order, 1)
        if order > (limit := MAX_NEIGHBOR_ORDER[len(self.cell)]):
            raise TooLargeError(f"neighbor_order={order} is past the limit of {limit}.")
        steps, bonds = _find_neighbor_steps(type(self), order), []
        for site in self.sites:
            for step, displacement in steps[self.get_sublattice(site)]:
                neighbor = encode_site(site) + step
                if (wrapped := self._wrap_site(neighbor) if self.shape else neighbor) is not None:
                    bonds.append(Bond(site, decode_site(wrapped, len(site)), displacement))
        return bonds

    def sum(self, term: Any) -> Operator:
        """Sum all translates of `term` by whole cells.

        On a ring this is the literal sum, so a short ring may contain a bond twice. On an open
        lattice each product in `term` is translated whole, as it was written, and dropped where
        it does not fit.

        Args:
            term: A finite operator with sites of this lattice's dimension, or a scalar.

        Returns:
            A finite operator, or an infinite sum if the lattice is infinite.

        Raises:
            InputError: If `term` has other sites, or the cell does not tile a periodic direction.
        """
        term, space = Operator.from_value(term), TranslationInvariantSpace(self.cell)
        if not term.is_scalar and term.space != space.local_space:
            example = "Z(0)*Z(1)" if space.dimension == 1 else "Z(0, 0)*Z(1, 0)"
            raise InputError(f"{self!r} sums a term such as {example}; got {term!r}.")
        algebras = (
            (space.map_to_unit_cell(site), a) for site, a in term.metadata.site_algebras.items()
        )
        metadata = term.metadata.replace_sites(algebras, space.dimension)
        metadata.validate_letters(space, term.words)
        words = terms.collect_terms((space.canonicalize(w), c) for w, c in term.words.items())
        products = supports.map_to_unit_cell(term.supports.items(), space)
        return self.restrict_sum(Operator(space, words, metadata, products))

    def restrict_sum(self, operator: Operator) -> Operator:
        """An infinite sum on this lattice, as `operator.on(self)`."""
        space = operator.space
        if not operator and not space.is_infinite:
            return operator
        if not isinstance(space, TranslationInvariantSpace) or space.dimension != len(self.cell):
            kind = "chain" if len(self.cell) == 1 else "plane"
            raise InputError(f"only a sum over the infinite {kind} can be put on {self!r}.")
        geometries = operator.metadata.geometries
        if len(geometries) == 1 and self.geometry not in geometries and len(self.cell) > 1:
            raise InputError(
                f"this is a sum over a lattice of another kind, and cannot be put on {self!r}."
            )
        operator = self.record_geometry(operator)
        if self.shape is None:
            return operator
        for length, step, is_periodic in zip(self.shape, space.cell, self.periodic, strict=True):
            if is_periodic and length % step:
                raise InputError(
                    f"a ring of {length} sites holds no whole number of cells of {step}."
                )
        remainder, products = operator.words, supports.NO_SUPPORTS
        if not all(self.periodic):
            if products := operator.supports:
                words = supports.get_remainder(space, remainder, products)
                remainder = Operator(space, words, operator.metadata.unsimplified).words
            _reject_ambiguous_edges(space, remainder)
        cell_count = fmpq(prod(self.shape), prod(space.cell))
        word_count = len(remainder) + sum(map(len, products.values()))
        require_memory(
            float(cell_count) * word_count * terms.BYTES_PER_TERM, f"a sum over {self!r}"
        )
        shifts = space.list_shifts(self.shape)
        words = terms.collect_terms(
            pair
            for word, scalar in remainder.items()
            for shift in (shifts if word else [0])
            for pair in self._translate_word(
                word, scalar if word else scalars.scale(scalar, cell_count), shift
            )
        )
        words = terms.collect_terms(self._translate_products(products, shifts), words)
        algebras = (
            (site, algebra)
            for cell_site, algebra in operator.metadata.site_algebras.items()
            for shift in shifts
            if (site := self._wrap_site(cell_site + shift)) is not None
        )
        metadata = operator.metadata.replace_sites(algebras, space.dimension)
        if metadata.has_particles:
            metadata = metadata.declare_sites(
                supports.get_sites(words) - metadata.site_algebras.keys()
            )
        return Operator(space.local_space, words, metadata.unsimplified if products else metadata)

    def replace_cell(self, cell: Iterable[Any]) -> Lattice:
        other = object.__new__(type(self))
        BravaisLattice.__init__(other, self.shape, self.periodic, self.validate_cell(tuple(cell)))
        return other

    def _wrap_site(self, site: int) -> int | None:
        """Return the equivalent site inside the lattice, or None if it is past an open edge."""
        assert self.shape is not None
        wrapped = []
        coordinates = decode_site(site, len(self.shape))
        for index, length, is_periodic in zip(coordinates, self.shape, self.periodic, strict=True):
            if not is_periodic and not 0 <= index < length:
                return None
            wrapped.append(index % length)
        return encode_site(tuple(wrapped))

    def _translate_products(
        self, products: supports.Supports, shifts: list[int]
    ) -> Iterator[tuple[Word, Scalar]]:
        """The words of each product, at the shifts at which its whole support fits."""
        for support, part in products.items():
            for shift in shifts:
                if all(self._wrap_site(site + shift) is not None for site in support):
                    for word, scalar in part.items():
                        yield from self._translate_word(word, scalar, shift)

    def _translate_word(self, word: Word, scalar: Scalar, shift: int) -> list[tuple[Word, Scalar]]:
        factors = [(self._wrap_site(site + shift), letter) for site, letter in word]
        sites = {site for site, _ in factors}
        if None in sites:
            return []
        if len(sites) == len(factors) and not list_odd_sites(word):
            return [(tuple(sorted(factors)), scalar)]
        # Letters that wrap around may coincide, or be exchanged with a sign.
        if has_imaginary_phase(word):
            scalar = scalars.multiply(scalar, scalars.IMAGINARY_UNIT)
        return list(multiply_wrapped_letters(FiniteSpace(len(self.cell)), factors, scalar).items())

    def __repr__(self) -> str:
        arguments = (
            f"{name}={value}" if name in ("periodic", "cell") else str(value)
            for name, value in self.arguments.items()
        )
        return f"{type(self).__name__}({', '.join(arguments)})"


@cache
def _create_geometry(cls: type[BravaisLattice]) -> Geometry:
    vectors = (
        tuple(tuple(map(float, v)) for v in rows) for rows in (cls.primitive_vectors, cls.basis)
    )
    return Geometry(*vectors)


@cache
def _find_neighbor_steps(cls: Any, order: int) -> list[list[tuple[int, tuple[sympy.Expr, ...]]]]:
    """For each sublattice, the encoded step and the displacement of each bond that starts on it."""
    lattice = cls()
    # The n-th distance is at most n·|a1|, and rows of cells are at least |a1|·√3/2 apart.
    radius = order * 6 // 5 + 2
    axes = (range(-radius * length, (radius + 1) * length) for length in lattice.unit_cell)
    targets = np.array(list(cartesian(*axes)))
    vectors = lattice.geometry.locate_sites(targets) - lattice.positions[:, None]
    squares = (vectors**2).sum(axis=-1).round(6)
    steps = []
    for source, is_neighbor in zip(
        lattice.sites, squares == np.unique(squares)[order], strict=True
    ):
        origin = lattice.get_position(source)
        steps.append(
            [
                (
                    encode_site(target) - encode_site(source),
                    tuple(b - a for a, b in zip(origin, lattice.get_position(target), strict=True)),
                )
                for target in map(tuple, targets[is_neighbor].tolist())
                if (lattice.get_sublattice(target), target) > (source[-1], source)
            ]
        )
    return steps


def _reject_ambiguous_edges(space: TranslationInvariantSpace, remainder: Terms) -> None:
    """Sy²·B is held as (S(S+1) - Sx² - Sz²)·B, and its bare B would wrongly reach an open edge.

    A written product records its support, so only a derived sum, such as a commutator, is refused.
    """
    for word in filter(supports.has_reduced_letter, remainder):
        for k, (_, letter) in enumerate(word):
            shorter = space.canonicalize(word[:k] + word[k + 1 :])
            if get_site_algebra(letter).arises_from_elimination(letter) and shorter in remainder:
                raise InputError(
                    "in this derived sum a bond with squares of spin components cannot be told "
                    "from on-site terms, so its open edges are ambiguous. Put the model on the "
                    "lattice first, or use an expansion's own .on(lattice)."
                )
