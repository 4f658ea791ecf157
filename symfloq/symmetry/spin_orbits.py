"""The orbits of spins at every magnetisation, in one table over the full space.

Spin correlations and the total spin need lookups at the neighbouring magnetisations.
"""

from collections.abc import Iterator
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.symmetry.group import Group
from symfloq.symmetry.orbits import CHUNK_SIZE, Orbits


class SpinOrbits(Orbits):
    """The orbits of a register of spins. A charge is a value of 2|Sz|, or None for all states."""

    def __init__(self, register: Register, group: Group) -> None:
        super().__init__(register, group, register.dimension)
        dims = register.dims
        # A state's image is the sum of the images of its two halves.
        self._sizes = sizes = np.array(dims)
        self._strides = strides = prod(dims) // sizes.cumprod()
        flips, target_strides = group.elements & 1, strides[group.elements >> 1]
        slopes, offsets = target_strides * (1.0 - 2 * flips), target_strides * flips * (sizes - 1)
        self._images, self._charges = [], []
        for half in slice((len(dims) + 1) // 2), slice((len(dims) + 1) // 2, None):
            digits = np.indices(dims[half]).reshape(-1, prod(dims[half])).T
            images = digits @ slopes[:, half].T + offsets[:, half].sum(axis=1)
            self._images.append(images.astype(self._table.dtype))
            self._charges.append((sizes[half] - 1 - 2 * digits).sum(axis=1).astype(np.int16))

    def _generate_minimal_states(self, charge: int | None) -> Iterator[np.ndarray]:
        high_images, low_images = self._images
        prefixes = np.flatnonzero(
            (high_images + low_images.max(axis=0)).min(axis=1) >= high_images[:, 0]
        )
        batch_size = max(1, 12 * CHUNK_SIZE // len(low_images))
        for start in range(0, len(prefixes), batch_size):
            yield self._find_minimal_states(prefixes[start : start + batch_size], charge)

    def _find_minimal_states(self, prefixes: np.ndarray, charge: int | None) -> np.ndarray:
        """Find the orbit representatives of `charge` whose high digits are in `prefixes`."""
        high_images, low_images = self._images
        if charge is None:
            suffixes = np.tile(np.arange(len(low_images)), len(prefixes))
            prefixes = prefixes.repeat(len(low_images))
        else:
            charges = abs(self._charges[0][prefixes, None] + self._charges[1])
            rows, suffixes = np.nonzero(charges == charge)
            prefixes = prefixes[rows]
        g = 1
        while g < self.group.order:
            batch = slice(g, g + max(3 * g, 2**13 // (len(prefixes) + 1)))
            images = high_images.T[batch].take(prefixes, axis=1) + low_images.T[batch].take(
                suffixes, axis=1
            )
            minimal_indices = np.flatnonzero(
                images.min(axis=0) >= prefixes * len(low_images) + suffixes
            )
            prefixes, suffixes, g = prefixes[minimal_indices], suffixes[minimal_indices], batch.stop
        return prefixes * len(low_images) + suffixes

    def compute_images(self, states: np.ndarray) -> np.ndarray:
        """Compute the basis states g·state, of shape (states, group order)."""
        high_images, low_images = self._images
        return high_images[states // len(low_images)] + low_images[states % len(low_images)]

    def gather_amplitudes(
        self, states: np.ndarray, values: np.ndarray, phases: np.ndarray
    ) -> np.ndarray:
        """Return `phases[g]` times `values[orbit of r]` for each state g·r."""
        orbits, elements, _ = self._locate_states(states)
        return values.take(orbits) * phases.take(elements)

    def compute_magnetisations(self, states: np.ndarray) -> np.ndarray:
        """Compute Sz, indexed [..., site]."""
        sizes, strides = (a.astype(self._table.dtype) for a in (self._sizes, self._strides))
        return (sizes - 1) / 2 - states.astype(sizes.dtype)[..., None] // strides % sizes

    def apply_ladder(self, states: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Apply S± for `step` = ±1. Return target states and matrix elements at [..., site]."""
        m = self.compute_magnetisations(states)
        elements = np.sqrt((self._sizes**2 - 1) / 4 - m * (m + step))
        return states[..., None] - (elements > 0) * (step * self._strides), elements
