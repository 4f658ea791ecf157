"""The action of a symmetry group on the basis states of any kinds of site, with fermion signs."""

from functools import cache
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.sites import SiteAlgebra
from symfloq.algebra.sites.fermion import FermionSite
from symfloq.errors import TooLargeError
from symfloq.symmetry.group import Group

_MAX_SEGMENT_DIMENSION = 2**12
"""Lookup tables over this many states stay in the cache."""


class Segments:
    """The register cut into runs of sites, so that a function of a state is a few table lookups."""

    def __init__(self, register: Register) -> None:
        if register.dimension >= 2**63:
            raise TooLargeError(
                f"{register.description} have 2^{register.dimension.bit_length() - 1} states or "
                "more, and the exact solvers index fewer than 2^63, also within a sector."
            )
        dims, starts = register.dims, [0]
        for position in range(1, len(dims)):
            if prod(dims[starts[-1] : position + 1]) > _MAX_SEGMENT_DIMENSION:
                starts.append(position)
        self.dims = dims
        self.positions = list(map(range, starts, [*starts[1:], len(dims)], strict=True))
        self.sizes = [prod(dims[k] for k in positions) for positions in self.positions]

    def split_states(self, states: np.ndarray, count: int | None = None) -> list[np.ndarray]:
        """Return the index within each segment of `states`, or of prefixes of `count` segments."""
        indices = []
        for size in self.sizes[1:count][::-1]:
            quotients = states // size
            indices.append(states - quotients * size)
            states = quotients
        return [states, *reversed(indices)]

    def combine_tables(
        self, site_tables: list[np.ndarray], operation: np.ufunc = np.add
    ) -> list[np.ndarray]:
        """Reduce tables at [site][digit, column] to tables at [segment][index, column]."""
        column_count, tables = site_tables[0].shape[1] if site_tables else 1, []
        for positions in self.positions:
            table = np.zeros((1, column_count), np.int64)
            for position in positions:
                table = operation(table[:, None], site_tables[position]).reshape(-1, column_count)
            tables.append(table)
        return tables


def get_occupations(algebra: FermionSite) -> np.ndarray:
    """Return the occupation numbers of a fermion site, at [digit, flavor]."""
    return np.arange(algebra.dimension)[:, None] >> np.arange(len(algebra.flavors))[::-1] & 1


@cache
def get_flipped_digits(algebra: SiteAlgebra) -> np.ndarray:
    """Return the image of each digit under a flip, which reverses Sz or the order of flavors."""
    if isinstance(algebra, FermionSite):
        return get_occupations(algebra) @ (1 << np.arange(len(algebra.flavors)))
    return np.arange(algebra.dimension or 0)[::-1]


def transform_state(register: Register, element: tuple[int, ...], state: int) -> int:
    """Return the basis state element·state, without its sign."""
    dims, digits, image = register.dims, [0] * len(element), 0
    for k in reversed(range(len(dims))):
        state, digit = divmod(state, dims[k])
        digits[element[k] >> 1] = (
            int(get_flipped_digits(register.algebras[k])[digit]) if element[k] & 1 else digit
        )
    for dim, digit in zip(dims, digits, strict=True):
        image = image * dim + digit
    return image


class GroupAction:
    """U_g |state⟩ = ±|g·state⟩, where the sign is that of the permutation of the occupied modes."""

    def __init__(self, register: Register, group: Group) -> None:
        self.register, self.group, self.segments = register, group, Segments(register)
        strides = np.array([prod(register.dims[k + 1 :]) for k in range(len(register.dims))], int)
        targets, flips = np.divmod(group.elements.T, 2)
        site_images = [
            np.where(flips[k], get_flipped_digits(algebra)[:, None], np.arange(dim)[:, None])
            * strides[targets[k]]
            for k, (algebra, dim) in enumerate(zip(register.algebras, register.dims, strict=True))
        ]
        self._images = self.segments.combine_tables(site_images)
        self._transposed_images = [table.T.copy() for table in self._images]
        self._maxima = np.array([table.max(axis=0) for table in self._images])
        self._inversions: list[np.ndarray] = []
        if register.fermion_positions and group.order > 1:
            self._tabulate_inversions(targets, flips)

    def _tabulate_inversions(self, targets: np.ndarray, flips: np.ndarray) -> None:
        """Tabulate bit masks of the occupied modes, and of the modes in their inversions."""
        occupations = [
            get_occupations(algebra)
            if isinstance(algebra, FermionSite)
            else np.zeros((dim, 0), int)
            for algebra, dim in zip(self.register.algebras, self.register.dims, strict=True)
        ]
        flavor_counts = [table.shape[1] for table in occupations]
        starts = np.cumsum([0, *flavor_counts])
        images = np.array(
            [
                starts[targets[k]] + np.where(flips[k], count - 1 - flavor, flavor)
                for k, count in enumerate(flavor_counts)
                for flavor in range(count)
            ]
        )
        bits = 1 << np.arange(len(images))
        inversion_masks = np.array(
            [bits[a:] @ (images[a:] < images[a]) for a in range(len(images))]
        )
        masks = np.c_[inversion_masks, bits]
        site_masks = [
            np.bitwise_xor.reduce(table[..., None] * masks[start : start + count], axis=1)
            for table, start, count in zip(occupations, starts, flavor_counts, strict=False)
        ]
        self._inversions = self.segments.combine_tables(site_masks, np.bitwise_xor)

    def compute_images(self, states: np.ndarray) -> np.ndarray:
        """Compute the basis states g·state, of shape (states, group order)."""
        return _reduce_lookups(np.add, self._images, self.segments.split_states(states), 0)

    def compute_sign_bits(self, states: np.ndarray) -> np.ndarray | None:
        """Compute 1 at [state, g] where U_g gives a minus sign; None if it never does."""
        if not self._inversions:
            return None
        indices = self.segments.split_states(states)
        masks = _reduce_lookups(np.bitwise_xor, self._inversions, indices, 0)
        return np.bitwise_count(masks[:, :-1] & masks[:, -1:]) & 1

    def find_minimal_prefixes(self, prefixes: np.ndarray, segment_count: int) -> np.ndarray:
        """Find the indices of the `prefixes`, of `segment_count` segments, of minimal states.

        A minimal state has no smaller image. With all segments, the test is exact.
        """
        selected_indices, g = np.arange(len(prefixes)), 1
        suffix_maxima = self._maxima[segment_count:].sum(axis=0)[:, None]
        while g < self.group.order:
            batch = slice(g, g + max(2 * g, 2**13 // (len(selected_indices) + 1)))
            tables = [table[batch] for table in self._transposed_images[:segment_count]]
            images = _reduce_lookups(
                np.add, tables, self.segments.split_states(prefixes, segment_count), 1
            )
            images += suffix_maxima[batch]
            is_minimal = images.min(axis=0) >= prefixes * prod(self.segments.sizes[segment_count:])
            prefixes, selected_indices, g = (
                prefixes[is_minimal],
                selected_indices[is_minimal],
                batch.stop,
            )
        return selected_indices


def _reduce_lookups(
    operation: np.ufunc, tables: list[np.ndarray], indices: list[np.ndarray], axis: int
) -> np.ndarray:
    total = tables[0].take(indices[0], axis)
    for table, index in zip(tables[1:], indices[1:], strict=True):
        operation(total, table.take(index, axis), out=total)
    return total
