"""Detection of the symmetries of a Hamiltonian from its words."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations, product
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.sites import (
    ODD_BIT,
    SiteAlgebra,
    Spin,
    fermion,
    get_site_algebra,
    spin_letters,
)
from symfloq.algebra.sites.boson import BosonMode
from symfloq.algebra.spaces.words import has_imaginary_phase, multiply_words
from symfloq.symmetry.group import Element, Group

Factors = tuple[tuple[int, int], ...]
"""A word as (position in the register, letter) pairs, sorted."""
Terms = Mapping[Factors, complex]

_RELATIVE_TOLERANCE = 1e-14
"""Coefficients that agree to this relative tolerance differ only by rounding."""


@dataclass(frozen=True)
class Symmetry:
    """The symmetries shared by all Hamiltonians of a family."""

    register: Register
    """The sites as a chain, on which words by position are words by site."""
    group: Group
    conserves_magnetisation: bool
    is_isotropic: bool
    is_real: bool

    def list_charges(self, dims: Sequence[int]) -> Sequence[int | None]:
        """List the values of 2|Sz| in ascending order, or only None if Sz is not conserved."""
        total = sum(dims) - len(dims)
        return range(total % 2, total + 1, 2) if self.conserves_magnetisation else [None]

    def symmetrize_operator(self, terms: Terms) -> dict[Factors, complex]:
        """Average `terms` over the symmetries. The remainder has zero mean in a symmetric level."""
        total: dict[Factors, complex] = defaultdict(float)
        visited: set[Factors] = set()
        for word in terms:
            if word in visited:
                continue
            signs = self.compute_word_orbit(word)
            visited.update(signs)
            if signs:
                mean = sum(sign * terms.get(image, 0) for image, sign in signs.items()) / len(signs)
                total.update({image: sign * mean for image, sign in signs.items() if mean})
        return total

    def compute_word_orbit(self, word: Factors) -> dict[Factors, int]:
        """Map each image of `word` under the group to its sign; empty if the average is zero."""
        if self.is_real and is_imaginary(word):
            return {}
        signs, frontier = {word: 1}, [word]
        for source in frontier:
            for generator in self.group.generators:
                image, sign = transform_word(source, generator, self.register)
                if image not in signs:
                    signs[image] = sign * signs[source]
                    frontier.append(image)
                elif signs[image] != sign * signs[source]:
                    return {}
        return signs


def find_symmetry(
    operators: Sequence[Terms],
    register: Register,
    priority_flip_count: int = 0,
    accepts_element: Callable[[Element], bool] | None = None,
) -> Symmetry:
    """Find the translations, reflections, spin flips and rotations that preserve every operator.

    Parities that are diagonal in the Z basis are not listed: they appear as disconnected blocks. Up
    to `priority_flip_count` flips become the first generators, if they split the space further than
    the lattice symmetries can. With `accepts_element`, only the elements that it accepts are used,
    and no rotations that change Sz.
    """
    dims, shape, site_count = register.dims, register.shape, len(register.dims)
    register = flatten_register(register)
    algebras, is_spin_register = register.algebras, has_only_spins(register)
    conserves_magnetisation = is_spin_register and _conserves_total_spin(
        operators, dims, spin_letters.Z
    )
    is_isotropic = conserves_magnetisation and not accepts_element
    is_isotropic = is_isotropic and _conserves_total_spin(operators, dims, spin_letters.X)
    entry_masks = [-1 if is_spin_register or _can_flip(algebra) else -2 for algebra in algebras]
    group = Group.from_generators((), site_count)

    def extend_group(candidates: Iterable[Element]) -> None:
        nonlocal group
        for candidate in candidates:
            element = (
                candidate
                if is_spin_register
                else tuple(map(int.__and__, candidate, entry_masks, strict=True))
            )
            if element in group.index or not all(
                _is_symmetry(element, terms, register) for terms in operators
            ):
                continue
            if tuple(algebras[entry >> 1] for entry in element) == algebras and (
                not accepts_element or accepts_element(element)
            ):
                try:
                    group = Group.from_generators((*group.generators, element), site_count)
                except OverflowError:  # A subgroup gives the same results, more slowly.
                    return

    # Flipping only some spins would mix magnetisations.
    masks = (
        []
        if conserves_magnetisation or not is_spin_register
        else _find_flip_masks(operators, site_count)
    )
    flips = [tuple(2 * site + (mask >> site & 1) for site in range(site_count)) for mask in masks]
    if 2 ** len(flips[:priority_flip_count]) > 2 * site_count:
        extend_group(flips[:priority_flip_count])
    extend_group(_list_lattice_symmetries((tuple(shape),)))
    if len(shape) == 1 and group.order < 2 * site_count:
        # Ladders and planes are often numbered as chains.
        extend_group(
            _list_lattice_symmetries(
                tuple(
                    (rows, site_count // rows)
                    for rows in range(2, site_count)
                    if site_count % rows == 0
                )
            )
        )
    extend_group(flips)
    is_real = not any(is_imaginary(word) for terms in operators for word in terms)
    return Symmetry(register, group, conserves_magnetisation, is_isotropic, is_real)


def flatten_register(register: Register) -> Register:
    """Return the same sites as a chain, whose site indices are the positions in `register`."""
    if len(register.shape) == 1:
        return register
    return Register((len(register.dims),), register.dims, register.algebras)


def has_only_spins(register: Register) -> bool:
    """Return whether every site is a spin."""
    return register.is_pauli or all(isinstance(algebra, Spin) for algebra in register.algebras)


def _count_boson_levels(letter: int) -> int:
    """Return the fewest levels in which a boson's letter is not zero; 0 for other kinds."""
    algebra = get_site_algebra(letter)
    return max(algebra.get_indices(letter)) + 1 if isinstance(algebra, BosonMode) else 0


def drop_truncated_words(terms: Terms, register: Register) -> dict[Factors, complex]:
    """Return `terms` without the words whose matrices the truncation of bosons makes zero."""
    if register.is_pauli:
        return dict(terms)
    return {
        word: c
        for word, c in terms.items()
        if all(_count_boson_levels(letter) <= register.dims[site] for site, letter in word)
    }


def get_letter_matrix(letter: int) -> np.ndarray:
    """Return the matrix of a letter on the smallest site where it is not zero."""
    algebra = get_site_algebra(letter)
    return algebra.get_matrix(letter, algebra.dimension or _count_boson_levels(letter))


def get_site_matrix(register: Register, position: int, letter: int) -> np.ndarray:
    """Return the matrix of a letter on the site at `position`."""
    return register.algebras[position].get_matrix(letter, register.dims[position])


@lru_cache(maxsize=2**14)
def is_imaginary(word: Factors) -> bool:
    """Whether the word's matrix is imaginary, as that of Y is."""
    count = sum(bool(get_letter_matrix(letter).imag.any()) for _, letter in word)
    return (count + has_imaginary_phase(word)) % 2 == 1


@lru_cache(maxsize=2**14)
def is_diagonal(word: Factors) -> bool:
    """Whether the word's matrix is diagonal."""
    return all(_is_diagonal_letter(letter) for _, letter in word)


@cache
def _is_diagonal_letter(letter: int) -> bool:
    return not np.triu(get_letter_matrix(letter), 1).any()


@cache
def _get_flip_parity(letter: int) -> int:
    """Return 1 if a spin rotation by π about x changes the sign of `letter`, else 0."""
    return sum(spin_letters.get_powers(letter)[1:]) % 2


def _can_flip(algebra: SiteAlgebra) -> bool:
    """Return whether a flip acts on the site: it turns a spin, or reverses the order of flavors."""
    has_flavors = isinstance(algebra, fermion.FermionSite) and len(algebra.flavors) > 1
    return has_flavors or isinstance(algebra, Spin)


def _count_inversions(items: Sequence) -> int:
    return sum(left > right for left, right in combinations(items, 2))


@lru_cache(maxsize=2**14)
def _flip_letter(algebra: SiteAlgebra, letter: int) -> tuple[int, int]:
    """Return the image of a letter under a flip, and the number of minus signs."""
    if not isinstance(algebra, fermion.FermionSite):
        return letter, _get_flip_parity(letter)
    images = dict(zip(algebra.flavors, algebra.flavors[::-1], strict=True))
    factors = [(images[flavor], bit) for flavor, bit in fermion.get_factors(letter)]
    return fermion.encode_factors(sorted(factors)), _count_inversions(factors)


def transform_word(word: Factors, element: Element, register: Register) -> tuple[Factors, int]:
    """Return the word and the sign of U word U†, for the unitary U of a group element."""
    factors, sign_flip_count = [], 0
    if not register.fermion_positions:
        for site, letter in word:
            factors.append((element[site] >> 1, letter))
            sign_flip_count ^= element[site] & 1 and _get_flip_parity(letter)
        factors.sort()
        return tuple(factors), 1 - 2 * sign_flip_count
    for site, letter in word:
        image, count = (
            _flip_letter(register.algebras[site], letter) if element[site] & 1 else (letter, 0)
        )
        factors.append((element[site] >> 1, image))
        sign_flip_count += count
    sign_flip_count += _count_inversions([site for site, letter in factors if letter & ODD_BIT])
    return tuple(sorted(factors)), 1 - 2 * (sign_flip_count % 2)


def _is_symmetry(element: Element, terms: Terms, register: Register) -> bool:
    for word, weight in terms.items():
        image, sign = transform_word(word, element, register)
        if abs(terms.get(image, 0) - sign * weight) > _RELATIVE_TOLERANCE * abs(weight):
            return False
    return True


@cache
def _list_lattice_symmetries(shapes: tuple[tuple[int, ...], ...]) -> list[Element]:
    """List the site permutations of `shapes`, translations first, with and without a flip."""
    translations: list[tuple[int, ...]] = []
    reflections: list[tuple[int, ...]] = []
    for shape in shapes:
        sites = np.arange(prod(shape)).reshape(shape)
        shifted = tuple((axis - axis[:, None]) for axis in np.unravel_index(sites.ravel(), shape))
        for orientation, view in enumerate(_generate_orientations(sites)):
            (reflections if orientation else translations).extend(
                map(tuple, view[shifted].tolist())
            )
    permutations = dict.fromkeys(translations + reflections)
    return [
        tuple([2 * site + flip for site in permutation])
        for permutation in permutations
        for flip in (0, 1)
    ]


def _generate_orientations(sites: np.ndarray) -> Iterator[np.ndarray]:
    is_square = sites.ndim == 2 and len(set(sites.shape)) == 1
    for view in (sites, sites.T) if is_square else (sites,):
        for steps in product((1, -1), repeat=sites.ndim):
            yield view[tuple(slice(None, None, step) for step in steps)]


def _find_flip_masks(operators: Sequence[Terms], site_count: int) -> list[int]:
    """Find a basis, as bit masks, of the sets of spins whose flip preserves every word."""
    masks = [1 << site for site in range(site_count)]
    for word in (word for terms in operators for word in terms):
        odd_sites = sum(_get_flip_parity(letter) << site for site, letter in word)
        violating_masks = [mask for mask in masks if (mask & odd_sites).bit_count() % 2]
        if violating_masks:
            masks = [
                m ^ violating_masks[0] if m in violating_masks else m
                for m in masks
                if m != violating_masks[0]
            ]
    return masks


def _conserves_total_spin(operators: Sequence[Terms], dims: Sequence[int], axis: int) -> bool:
    """Return whether every operator commutes with the total spin along `axis`."""
    total_spin: Terms = {
        ((site, get_spin_letter(dim, axis)),): 0.5 if dim == 2 else 1.0
        for site, dim in enumerate(dims)
    }
    return all(is_commuting(total_spin, terms) for terms in operators)


def is_commuting(left: Terms, right: Terms, register: Register | None = None) -> bool:
    """Return whether [left, right] = 0, up to the rounding of each coefficient.

    `left` has even fermion parity. With `register`, the commutator is projected on its states.
    """
    words_by_site = defaultdict(set)
    for word in left:
        for site, _ in word:
            words_by_site[site].add(word)
    commutator: dict[Factors, complex] = defaultdict(float)
    magnitudes: dict[Factors, float] = defaultdict(float)
    for word, weight in right.items():
        for other in {other for site, _ in word for other in words_by_site[site]}:
            for image, factor in _compute_commutator(other, word):
                value = factor * left[other] * weight
                commutator[image] += value
                magnitudes[image] += abs(value)
    projected = drop_truncated_words(commutator, register) if register else commutator
    return all(abs(c) <= _RELATIVE_TOLERANCE * magnitudes[word] for word, c in projected.items())


@lru_cache(maxsize=2**14)
def _compute_commutator(left: Factors, right: Factors) -> list[tuple[Factors, float]]:
    """Expand [left, right]/2i in words: the imaginary part of left·right."""
    products = multiply_words(left, right)
    return [(word, float(weight)) for word, weight, is_imaginary in products if is_imaginary]


def get_spin_letter(dim: int, axis: int) -> int:
    """Return the letter of the Pauli matrix on `axis`, or of the spin operator if `dim` > 2."""
    return axis if dim == 2 else spin_letters.encode_powers(dim - 1, *spin_letters.get_powers(axis))
