"""Finite groups that permute and flip sites."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

Element = tuple[int, ...]
"""Entry i is twice the site that site i goes to, plus one if it is flipped.

A flip turns a spin by π about x, and reverses the order of the flavors of a fermion site.
"""

MAX_ORDER = 2048
"""The multiplication table has order² entries, which is 8 MiB at this limit."""


@dataclass(frozen=True, eq=False)
class Group:
    """A group with indexed elements; index 0 is the identity.

    `generator_products[k, g]` is generator k times element g. Every element g > 0 is generator
    `factorizations[g][0]` times the earlier element `factorizations[g][1]`.
    """

    generators: tuple[Element, ...]
    index: dict[Element, int]
    generator_products: np.ndarray
    factorizations: list[tuple[int, int]]

    @staticmethod
    @lru_cache(maxsize=64)
    def from_generators(generators: tuple[Element, ...], site_count: int) -> Group:
        """Enumerate all products of `generators`; raise OverflowError beyond `MAX_ORDER`."""
        elements = [tuple(range(0, 2 * site_count, 2))]
        index, factorizations, products = {elements[0]: 0}, [(0, 0)], []
        lookups = [[entry ^ flip for entry in g for flip in (0, 1)].__getitem__ for g in generators]
        for position, element in enumerate(elements):
            for k, lookup in enumerate(lookups):
                image = tuple(map(lookup, element))
                if image not in index:
                    if len(elements) == MAX_ORDER:
                        raise OverflowError
                    index[image] = len(elements)
                    elements.append(image)
                    factorizations.append((k, position))
                products.append(index[image])
        table = np.array(products, int).reshape(len(elements), len(generators)).T
        return Group(generators, index, table, factorizations)

    @cached_property
    def order(self) -> int:
        """The number of elements."""
        return len(self.index)

    @cached_property
    def elements(self) -> np.ndarray:
        """The elements as rows, of shape (order, sites)."""
        return np.array(list(self.index), int)

    @cached_property
    def products(self) -> np.ndarray:
        """The multiplication table."""
        table = np.empty((self.order, self.order), np.int16)
        table[0] = np.arange(self.order)
        for g, (k, predecessor) in enumerate(self.factorizations[1:], 1):
            table[g] = self.generator_products[k].take(table[predecessor])
        return table

    def multiply_elements(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the indices of the products left·right."""
        return self.products.take(left * np.int32(self.order) + right)

    @cached_property
    def inverses(self) -> np.ndarray:
        """The inverse of each element."""
        return self.products.argmin(axis=1)

    @cached_property
    def characters(self) -> np.ndarray:
        """The one-dimensional representations, one a row, as multiples of 2π/order.

        The trivial one comes first, then the other real ones.
        """
        exponents = [[0] * len(self.generators)]
        for k, predecessor in self.factorizations[1:]:
            exponents.append([count + (j == k) for j, count in enumerate(exponents[predecessor])])
        counts = np.array(exponents, int)
        # Each entry of the generator table is a relation that the generators' angles must obey.
        angles = np.zeros((1, 0), int)
        unit_vectors = np.eye(len(self.generators), dtype=int)[:, None]
        relations = (counts + unit_vectors - counts[self.generator_products]).reshape(
            -1, counts.shape[1] or 1
        )
        relations = np.array(list(set(map(tuple, relations.tolist()))), int, ndmin=2)
        for k in range(len(self.generators)):
            candidates = np.arange(
                0,
                self.order,
                self.order // self.generate_subgroup(self.generator_products[k, :1]).sum(),
            )
            angles = np.c_[angles.repeat(len(candidates), axis=0), np.tile(candidates, len(angles))]
            complete_relations = relations[~relations[:, k + 1 :].any(axis=1), : k + 1]
            angles = angles[~(angles @ complete_relations.T % self.order).any(axis=1)]
        table = angles @ counts.T % self.order
        return table[np.argsort((2 * table % self.order).any(axis=1), kind="stable")]

    @cached_property
    def phase_table(self) -> np.ndarray:
        """exp(2πi k/order) at [0, k], and i times that at [1, k]."""
        return np.outer([1, 1j], np.exp(2j * np.pi * np.arange(self.order) / self.order))

    def generate_subgroup(self, elements: np.ndarray) -> np.ndarray:
        """Return the mask of the subgroup that the indices `elements` generate."""
        is_member = np.zeros(self.order, bool)
        is_member[0] = is_member[elements] = True
        members = np.empty(0, int)
        while len(members) < np.count_nonzero(is_member) < self.order:
            members = np.flatnonzero(is_member)
            is_member[self.products[members][:, members]] = True
        return is_member

    @cached_property
    def abelian_subgroup(self) -> Group:
        """A maximal abelian subgroup, which prefers earlier generators."""
        site_count = self.elements.shape[1]
        subgroup = Group.from_generators((), site_count)
        is_commuting = np.ones(self.order, bool)
        for element in (*self.generators, *self.index):
            g = self.index[element]
            if is_commuting[g] and element not in subgroup.index:
                subgroup = Group.from_generators((*subgroup.generators, element), site_count)
                is_commuting &= self.products[g] == self.products[:, g]
        return subgroup

    def list_conjugations(self, parent: Group) -> list[tuple[Element, np.ndarray]]:
        """List (u, map g → u g u⁻¹) for one u per coset of `parent` that normalizes this group."""
        parent_indices = np.array([parent.index[element] for element in self.index])
        subgroup_indices = np.full(parent.order, -1)
        subgroup_indices[parent_indices] = np.arange(self.order)
        is_covered, conjugations = subgroup_indices >= 0, []
        for element, u in parent.index.items():
            if not is_covered[u]:
                is_covered[parent.products[u, parent_indices]] = True
                image = subgroup_indices[
                    parent.products[parent.products[u, parent_indices], parent.inverses[u]]
                ]
                if image.min() >= 0:
                    conjugations.append((element, image))
        return conjugations
