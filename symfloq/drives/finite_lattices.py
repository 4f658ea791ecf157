"""The finite lattice of an infinite sum: from a site count, from the values, or a small default."""

from collections.abc import Mapping
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Chain, CompleteGraph, Lattice, Operator, Values
from symfloq.algebra.coefficients.indexed_values import find_entries
from symfloq.algebra.geometry import CARTESIAN_GEOMETRIES
from symfloq.algebra.lattices import create_periodic_lattice
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.spaces import ALL_TO_ALL, TranslationInvariantSpace
from symfloq.algebra.spaces.permutation_invariant import SITE_COUNT
from symfloq.algebra.spaces.words import decode_site
from symfloq.arguments import validate_integer
from symfloq.errors import InputError

_MIN_DIMENSION = 64
"""The Hilbert space dimension of the default lattice: large enough to be generic, and fast."""
_TYPICAL_BOSON_LEVELS = 8
"""The states of a boson, its extra levels included, when the default lattice is chosen."""
_DEFAULT_QUBIT_COUNT, _DEFAULT_SITE_COUNT = 5, 3
"""The size of a complete graph where no value gives one: for qubits, and for larger sites."""


def is_all_to_all(operators: list[Operator]) -> bool:
    """Return whether the operators are sums over `CompleteGraph()`."""
    return any(operator.space is ALL_TO_ALL for operator in operators)


def resolve_sites(operators: list[Operator], sites: Any) -> Any:
    """Return the ring or complete graph that a count stands for, if the operators are infinite.

    Any other `sites` is returned unchanged.

    Raises:
        InputError: If the count is not positive, or the operators are sums over a plane.
    """
    spaces = (operator.space for operator in operators if operator.is_infinite)
    if not isinstance(sites, Integral) or (space := next(spaces, None)) is None:
        return sites
    count = validate_integer("sites", sites, 1)
    if space is ALL_TO_ALL:
        return CompleteGraph(count)
    if space.dimension != 1:
        raise InputError(
            f"{count} sites do not fix the shape of the plane. Pass a finite lattice, such as "
            "Square(4, 4)."
        )
    return Chain(count)


def create_small_lattice(operators: list[Operator], min_dimension: int = _MIN_DIMENSION) -> Lattice:
    """Return a ring or torus of whole cells that fits each term, with `min_dimension` states.

    A complete graph has a fixed default size.
    """
    space, parts, metadata = Operator.align_operators(operators)
    if space is ALL_TO_ALL:
        return CompleteGraph(
            _DEFAULT_SITE_COUNT if metadata.site_algebras else _DEFAULT_QUBIT_COUNT
        )
    assert isinstance(space, TranslationInvariantSpace)
    points = [[decode_site(site, space.dimension) for site, _ in w] for p in parts for w in p if w]
    extents = [np.ptp(word, axis=0) for word in points]
    reach = np.max([np.zeros(space.dimension, int), *extents], axis=0)
    cells = [int(extent) // step + 1 for extent, step in zip(reach, space.cell, strict=True)]
    dimensions = [
        _TYPICAL_BOSON_LEVELS if isinstance(algebra, BosonMode) else algebra.dimension or 2
        for algebra in metadata.site_algebras.values()
    ]
    cell_dimension = prod(dimensions) * 2 ** (prod(space.cell) - len(dimensions))
    while cell_dimension ** prod(cells) < min_dimension:
        cells[int(np.argmin(cells))] += 1
    shape = tuple(count * step for count, step in zip(cells, space.cell, strict=True))
    geometries = metadata.geometries
    (geometry,) = geometries if len(geometries) == 1 else [CARTESIAN_GEOMETRIES[len(shape)]]
    return create_periodic_lattice(geometry, shape)


def select_graph(
    operators: list[Operator], values: Values, lattice: Any = None
) -> tuple[Lattice, Values]:
    """Return a finite graph for the operators, and `values` as they take them on that graph.

    The size is that of `lattice`, of the value of N, of the arrays, or of the named entries.

    Raises:
        InputError: If those sizes differ.
    """
    if not isinstance(values, Mapping | None):
        raise InputError(f"values must map parameter names to numbers; got {values!r}.")
    couplings = {name for operator in operators for name, _ in operator.metadata.couplings}
    lattice = resolve_sites(operators, lattice)
    sizes = (
        {repr(lattice): lattice.shape[0]} if isinstance(lattice, Lattice) and lattice.shape else {}
    )
    finite_values: dict[Any, Any] = {}
    for key, value in (values or {}).items():
        if (name := str(key)) == SITE_COUNT:
            sizes[name] = validate_integer(name, value, 1)
        elif name in couplings:
            finite_values[sympy.IndexedBase(name)] = value
            sizes |= dict(zip([name], np.array(value, dtype=object).shape, strict=False))
        else:
            finite_values[key] = value
    if len(set(sizes.values())) > 1:
        listed = ", ".join(f"{size} from {source}" for source, size in sizes.items())
        raise InputError(f"the numbers of sites differ: {listed}.")
    entries = [max(v) + 1 for name in couplings for v in find_entries(name, finite_values).values()]
    if lattice is None and (counts := sizes.values() or entries):
        lattice = CompleteGraph(max(counts))
    return lattice or create_small_lattice(operators), finite_values
