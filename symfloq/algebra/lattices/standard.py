"""The chain and the lattices of the plane. Nearest neighbors are at distance 1 in each."""

from typing import Any

import sympy

from symfloq.algebra.geometry import Geometry
from symfloq.algebra.lattices.bravais import BravaisLattice
from symfloq.errors import InputError

_HALF = sympy.S.Half
_ROOT_3 = sympy.sqrt(3)


class Chain(BravaisLattice):
    """A ring, an open chain or the infinite chain.

    Args:
        n: The number of sites, or None for the infinite chain.
        periodic: Whether site n is site 0.
        cell: The sites by which sums step. 2 gives ladders, staggered fields and mixed spins.

    Raises:
        InputError: If a length is not a positive integer, or `periodic` is not boolean.
    """

    primitive_vectors = ((1,),)
    basis = ((0,),)

    def __init__(self, n: int | None = None, periodic: bool = True, cell: int = 1) -> None:
        super().__init__(None if n is None else (n,), (periodic,), (cell,))


class PlanarLattice(BravaisLattice):
    """A lattice of the plane. With k sites in a unit cell, site s of cell (x, y) is (x, k·y + s).

    Args:
        nx: The number of unit cells along a1, or None for the infinite plane.
        ny: The number of unit cells along a2. The default is `nx`.
        periodic: One value for both directions, or a pair.
        cell: The sites by which sums step along x and y. The default is the unit cell, (1, k).

    Raises:
        InputError: If a length is not a positive integer, or `periodic` is not boolean.
    """

    def __init__(
        self,
        nx: int | None = None,
        ny: int | None = None,
        periodic: bool | tuple[bool, bool] = True,
        cell: int | tuple[int, int] | None = None,
    ) -> None:
        if nx is None and ny is not None:
            raise InputError(f"{type(self).__name__} needs nx as well as ny.")
        shape = None
        if nx is not None:
            nx, ny = self.validate_lengths("size", (nx, nx if ny is None else ny))
            shape = nx, ny * len(self.basis)
        super().__init__(
            shape,
            _convert_to_pair("periodic", periodic),
            self.unit_cell if cell is None else self.validate_cell(_convert_to_tuple(cell)),
        )


class Square(PlanarLattice):
    """The square lattice: a1 = (1, 0), a2 = (0, 1). See `PlanarLattice` for the arguments."""

    primitive_vectors = ((1, 0), (0, 1))
    basis = ((0, 0),)


class Triangular(PlanarLattice):
    """The triangular lattice: a1 = (1, 0), a2 = (1/2, √3/2). The arguments are as for `Square`."""

    primitive_vectors = ((1, 0), (_HALF, _ROOT_3 / 2))
    basis = ((0, 0),)


class Honeycomb(PlanarLattice):
    """The honeycomb lattice: a1 = (√3, 0), a2 = (√3/2, 3/2). The arguments are as for `Square`.

    Cell (x, y) has the sites (x, 2y) at its origin, and (x, 2y + 1) at (√3/2, 1/2) from it.
    """

    primitive_vectors = ((_ROOT_3, 0), (_ROOT_3 / 2, 3 * _HALF))
    basis = ((0, 0), (_ROOT_3 / 2, _HALF))


class Kagome(PlanarLattice):
    """The kagome lattice: a1 = (2, 0), a2 = (1, √3). The arguments are as for `Square`.

    Cell (x, y) has the sites (x, 3y), (x, 3y + 1) and (x, 3y + 2), at 0, a1/2 and a2/2.
    """

    primitive_vectors = ((2, 0), (1, _ROOT_3))
    basis = ((0, 0), (1, 0), (_HALF, _ROOT_3 / 2))


def create_periodic_lattice(geometry: Geometry, shape: tuple[int, ...]) -> BravaisLattice:
    """Return the ring or the torus of this geometry that has `shape` sites."""
    if len(shape) == 1:
        return Chain(shape[0])
    cls = next((c for c in (Triangular, Honeycomb, Kagome) if c().geometry == geometry), Square)
    return cls(shape[0], -(-shape[1] // len(cls.basis)))


def _convert_to_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _convert_to_pair(name: str, value: Any) -> tuple[Any, ...]:
    pair = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(pair) != 2:
        raise InputError(f"{name} takes one value or two; got {value!r}.")
    return pair
