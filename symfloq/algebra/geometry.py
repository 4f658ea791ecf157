"""The real-space positions of sites, and the momenta that a finite lattice allows."""

from dataclasses import dataclass
from math import prod

import numpy as np

Vectors = tuple[tuple[float, ...], ...]

_DECIMALS = 8
"""Momenta that agree to this many decimals are equal."""
_PHASE_RESOLUTION = 2**24
"""The steps in a full turn to which phases are rounded."""
_MAX_ZONE_INDEX = 3
"""S(q) repeats within this many reciprocal vectors: 2 for the kagome, 3 for the honeycomb."""
_MAX_GRAPH_MOMENTA = 64
"""The momenta along one axis of a graph."""


@dataclass(frozen=True)
class Geometry:
    """The map from site coordinates to real space.

    With k basis sites, site (x, k·y + s) is at x·a1 + y·a2 + basis[s]. A graph has no primitive
    vectors, and its site i is at basis[i].
    """

    primitive_vectors: Vectors
    basis: Vectors

    def __hash__(self) -> int:
        return hash((self.primitive_vectors, len(self.basis)))  # A graph's basis is long.

    def covers_shape(self, shape: tuple[int, ...]) -> bool:
        """Return whether each site of a register of this shape has a position."""
        if self.primitive_vectors:
            return len(shape) == len(self.primitive_vectors)
        return len(shape) == 1 and shape[0] <= len(self.basis)

    def locate_sites(self, sites: np.ndarray) -> np.ndarray:
        """Return the positions (N, d) of the site coordinates `sites`, of shape (N, 1 or 2)."""
        cells = np.array(sites)
        cells[:, -1], sublattices = np.divmod(cells[:, -1], len(self.basis))
        offsets = np.array(self.basis)[sublattices]
        return offsets + cells @ self.primitive_vectors if self.primitive_vectors else offsets

    def compute_positions(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the positions (N, d) of the sites of `shape`, in Kronecker order."""
        return self.locate_sites(_list_indices(shape))

    def compute_momenta(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the momenta (M, d) of a structure factor on `shape`. The first is zero.

        They run from 0 to π on a chain, and over [0, 2π)² on a square lattice. Another lattice
        has the shortest of each class of allowed momenta with the same phases exp(iq·(r_i - r_j)).
        With a basis these reach past the first Brillouin zone. A graph has a Cartesian grid.
        """
        if not self.primitive_vectors:
            return self._compute_graph_momenta(shape)
        if self in CARTESIAN_GEOMETRIES.values():
            momenta = 2 * np.pi * _list_indices(shape) / shape
            return momenta[: shape[0] // 2 + 1] if len(shape) == 1 else momenta
        cell_counts = np.array([*shape[:-1], -(-shape[-1] // len(self.basis))])
        bounds = _MAX_ZONE_INDEX * cell_counts
        fractions = (_list_indices(tuple(2 * bounds + 1)) - bounds) / cell_counts
        momenta = 2 * np.pi * fractions @ np.linalg.inv(self.primitive_vectors).T
        keys = np.round([*-momenta.T[::-1], np.linalg.norm(momenta, axis=1)], _DECIMALS)
        momenta = momenta[np.lexsort(keys)]
        turns = momenta @ np.array([*self.primitive_vectors, *self.basis]).T / (2 * np.pi)
        phases = np.rint(turns * _PHASE_RESOLUTION).astype(int) % _PHASE_RESOLUTION
        momenta = momenta[np.sort(np.unique(phases, axis=0, return_index=True)[1])]
        return np.where(momenta.round(_DECIMALS), momenta, 0.0)

    def _compute_graph_momenta(self, shape: tuple[int, ...]) -> np.ndarray:
        """The momenta of the smallest box around the sites, in units of their least distance."""
        positions = self.compute_positions(shape)
        distances = np.linalg.norm(positions[:, None] - positions, axis=-1)
        spacing = distances[distances > 0].min() if distances.any() else 1.0
        counts = np.rint(np.ptp(positions, axis=0) / spacing) + 1
        counts = np.minimum(counts, _MAX_GRAPH_MOMENTA).astype(int)
        return 2 * np.pi * _list_indices(tuple(counts)) / (counts * spacing)


CARTESIAN_GEOMETRIES = {
    1: Geometry(((1.0,),), ((0.0,),)),
    2: Geometry(((1.0, 0.0), (0.0, 1.0)), ((0.0, 0.0),)),
}
"""By dimension, the geometry in which a site's coordinates are its position."""


def _list_indices(shape: tuple[int, ...]) -> np.ndarray:
    return np.indices(shape).reshape(len(shape), prod(shape)).T
