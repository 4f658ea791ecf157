"""The encoding of an infinite sum's words as the bit masks of `kernels.local_brackets`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from symfloq.algebra import Operator, t
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.sites import QUBIT
from symfloq.algebra.sites.fermion import FermionSite, encode_factors, get_factors
from symfloq.algebra.sites.spin_letters import Z
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.algebra.spaces.words import (
    MAX_PAULI,
    Word,
    decode_site,
    encode_site,
    has_imaginary_phase,
)
from symfloq.errors import InputError, TooLargeError

Masks = np.ndarray
"""Words as unsigned 64-bit integers, of shape (n, 2)."""

DISPLAY_DIGITS = 15
_BIT_COUNT = 64


class WordWindow:
    """A rectangle of 64 modes, in which every word is stored at its first position.

    A chain is one row. Each site has `depth` bits, one for each fermion flavor.
    """

    def __init__(self, space: TranslationInvariantSpace, metadata: OperatorMetadata) -> None:
        self.space = space
        self.metadata = OperatorMetadata(
            {TIME: t}, metadata.site_algebras, geometries=metadata.geometries
        )
        for algebra in metadata.site_algebras.values():
            if algebra != QUBIT and not isinstance(algebra, FermionSite):
                raise InputError(
                    "a frame on an infinite lattice needs spins 1/2 or fermions, and a site of the "
                    f"Hamiltonian is {algebra}. Give a finite lattice, as in sites=Chain(4)."
                )
        self.cell_rows, self.cell_columns = (1, *space.cell)[-2:]
        self.depth = max(map(len, map(self._get_flavors, metadata.site_algebras)), default=1) or 1
        self.cell_bits = self.cell_columns * self.depth
        square_rows = int(math.sqrt(_BIT_COUNT * self.cell_rows / self.cell_bits) + 0.5)
        self.row_count = 1 if space.dimension == 1 else min(max(square_rows, 2), _BIT_COUNT)
        self.stride = _BIT_COUNT // self.row_count // self.depth * self.depth
        self.stride = _BIT_COUNT if self.row_count == 1 else self.stride
        if self.stride < self.cell_bits or self.row_count < self.cell_rows:
            raise TooLargeError(f"a cell of {space.cell} sites is past the limit of 64 modes.")
        self.layout = self.row_count, self.stride, self.cell_rows, self.cell_bits
        positions = (divmod(bit, self.stride) for bit in range(self.row_count * self.stride))
        self.sites = [encode_site((row, column // self.depth)) for row, column in positions]
        self.fermions = np.uint64(self._select_bits(filter(self._get_flavors, self.sites)))

    def _get_flavors(self, site: int) -> tuple[str, ...]:
        algebra = self.metadata.get_site_algebra(self.space.map_to_unit_cell(site))
        return algebra.flavors if isinstance(algebra, FermionSite) else ()

    def _select_bits(self, sites: Iterable[int]) -> int:
        selected = set(sites)
        return sum(1 << bit for bit, site in enumerate(self.sites) if site in selected)

    def encode_words(self, words: Iterable[Word]) -> tuple[Masks, np.ndarray]:
        """Return the masks of the words, and the sign of each word relative to its mask."""
        rows = [self._encode_word(word) for word in words]
        masks = np.array([row[:2] for row in rows], np.uint64).reshape(-1, 2)
        phases = np.array([row[2] for row in rows], int) - self.compute_reversal_counts(masks)
        return masks, 1 - (phases & 2)

    def _encode_word(self, word: Word) -> tuple[int, int, int]:
        """Return the two masks, and the power of i between the word and its generators' product."""
        points = [decode_site(site, 2) for site, _ in word]
        origin = min((column for _, column in points), default=0)
        origin -= origin % self.cell_columns
        masks, phase = [0, 0], int(has_imaginary_phase(word))
        for (site, letter), (row, column) in zip(word, points, strict=True):
            if row >= self.row_count or (column - origin + 1) * self.depth > self.stride:
                raise TooLargeError(
                    "a word of the Hamiltonian does not fit the window of "
                    f"{self.row_count} by {self.stride // self.depth} sites of a local frame."
                )
            bit = row * self.stride + (column - origin) * self.depth
            if letter <= MAX_PAULI:
                masks = [masks[0] | (letter & 1) << bit, masks[1] | (letter >> 1) << bit]
                phase += 3 * (letter == Z)
                continue
            phase += len(factors := get_factors(letter)) // 2 % 2
            for flavor, index in factors:
                masks[index] |= 1 << bit + self._get_flavors(site).index(flavor)
        return masks[0], masks[1], phase

    def decode_words(self, masks: Masks) -> tuple[list[Word], np.ndarray]:
        """Invert `encode_words`."""
        words = [self._decode_word(first, second) for first, second in masks.tolist()]
        return words, self.encode_words(words)[1]

    def _decode_word(self, first: int, second: int) -> Word:
        word = []
        for bit in range(0, (first | second).bit_length(), self.depth):
            if not (first | second) >> bit & (1 << self.depth) - 1:
                continue
            letter = (first >> bit & 1) + 2 * (second >> bit & 1)
            if flavors := self._get_flavors(self.sites[bit]):
                letter = encode_factors(
                    (flavor, index)
                    for offset, flavor in enumerate(flavors)
                    for index, mask in enumerate((first, second))
                    if mask >> bit + offset & 1
                )
            word.append((self.sites[bit], letter))
        return self.space.canonicalize(tuple(word))

    def build_operator(self, terms: dict[Word, Scalar]) -> Operator:
        """Return the infinite sum of the nonzero `terms`, shown with float coefficients."""
        nonzero = {word: scalar for word, scalar in terms.items() if scalar}
        return Operator(self.space, nonzero, replace(self.metadata, digits=DISPLAY_DIGITS))

    def compute_reversal_counts(self, masks: Masks) -> np.ndarray:
        """Return the power of i that makes the product of each word's generators Hermitian."""
        odd_counts = np.bitwise_count((masks[:, 0] ^ masks[:, 1]) & self.fermions).astype(int)
        return np.bitwise_count(masks[:, 0] & masks[:, 1]) + odd_counts * (odd_counts - 1) // 2

    def compute_extents(self, masks: Masks) -> np.ndarray:
        """Return the number of rows and of bits in a row that each word spans from the origin."""
        supports, extents = masks[:, 0] | masks[:, 1], np.zeros((len(masks), 2), np.int64)
        columns = np.zeros_like(supports)
        for row in range(self.row_count):
            extents[:, 0] += (rest := supports >> np.uint64(row * self.stride)) > 0
            columns |= rest & np.uint64(2**self.stride - 1)
        extents[:, 1] = np.searchsorted(self._bits, columns, side="right")
        return extents

    @cached_property
    def _bits(self) -> np.ndarray:
        return np.uint64(1) << np.arange(_BIT_COUNT, dtype=np.uint64)

    def compute_neighborhoods(self, words: Iterable[Word], reach: int) -> np.ndarray:
        """Return, for each bit, the mask of the sites within `reach` bonds of the `words`."""
        steps: dict[int, set[int]] = {}
        for word in words:
            for site, _ in word:
                offsets = (other - site for other, _ in word)
                steps.setdefault(self.space.map_to_unit_cell(site), set()).update(offsets)
        offsets_by_origin = {}
        for origin in set(map(self.space.map_to_unit_cell, self.sites)):
            visited, frontier = {origin}, {origin}
            for _ in range(min(reach, _BIT_COUNT)):
                frontier = {
                    site + step
                    for site in frontier
                    for step in steps.get(self.space.map_to_unit_cell(site), ())
                } - visited
                visited |= frontier
            offsets_by_origin[origin] = [site - origin for site in visited]
        masks = [
            self._select_bits(
                site + k for k in offsets_by_origin[self.space.map_to_unit_cell(site)]
            )
            for site in self.sites
        ]
        return np.array(masks, np.uint64)

    def compute_reaches(self, masks: Masks, bonds: list[Word], max_reach: int) -> np.ndarray:
        """Return each word's diameter in the `bonds`, or `max_reach` + 1 if it is larger."""
        reaches = np.full(len(masks), max_reach + 1)
        for reach in range(min(max_reach, _BIT_COUNT), -1, -1):
            neighborhoods = self.compute_neighborhoods(bonds, reach)
            reaches[self.select_short_words(masks, neighborhoods)] = reach
        return reaches

    def select_short_words(self, masks: Masks, neighborhoods: np.ndarray) -> np.ndarray:
        """Return the indices of the words that lie in the neighborhoods of all their sites."""
        supports, indices = masks[:, 0] | masks[:, 1], np.arange(len(masks))
        for bit, neighborhood in zip(self._bits, neighborhoods, strict=False):
            is_short = (supports & bit == 0) | (supports & ~neighborhood == 0)
            supports, indices = supports[is_short], indices[is_short]
        return indices
