"""Periodic clusters of unit cells, and the twists of their boundary. A ring is a 1D torus."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product
from math import prod

import numpy as np
import sympy
from flint import nmod_mat
from sympy.matrices.normalforms import smith_normal_decomp

from symfloq.algebra import Register
from symfloq.algebra.sites import ODD_BIT, SiteAlgebra, Spin
from symfloq.errors import InputError, TooLargeError
from symfloq.phases.transitions.path import CellTerms, CouplingPath
from symfloq.symmetry.constrained_basis import ConstrainedBasis
from symfloq.symmetry.constraints import Constraint
from symfloq.symmetry.detection import Factors, drop_truncated_words, flatten_register
from symfloq.symmetry.group import Element

Twist = tuple[int, ...]
"""An on-site symmetry of order 2 of a chain, by a code for each site of its period.

Bit 0 multiplies state n of the site by (-1)^n, and bit 1 reverses the order of the states.
"""

_MAX_TWIST_COUNT = 3


@dataclass(frozen=True)
class Torus:
    """The cells of `path`, identified under the translations `periods` (rows, in cells)."""

    path: CouplingPath
    periods: tuple[tuple[int, ...], ...]

    @cached_property
    def _smith_form(self) -> tuple[np.ndarray, np.ndarray]:
        """The orders of the cyclic factors of the translation group, and the map onto them."""
        if len(self.periods) == 1:
            return np.array(self.periods[0]), np.ones((1, 1), int)
        form, _, transform = smith_normal_decomp(sympy.Matrix(self.periods), sympy.ZZ)
        return abs(np.array(form, int).diagonal()), np.array(transform, int)

    @cached_property
    def cell_count(self) -> int:
        """The number of cells."""
        return abs(round(np.linalg.det(self.periods)))

    @property
    def site_count(self) -> int:
        """The number of sites of the user's Hamiltonian."""
        return self.cell_count * self.path.site_count

    @property
    def length(self) -> float:
        """The linear size L in sites."""
        return self.site_count ** (1 / len(self.periods))

    @property
    def anisotropy(self) -> float:
        """cos mθ, for the tilt θ of a planar torus that has an m-fold axis."""
        first, second = np.array(self.periods) @ self.path.cell_vectors
        order = 4 if abs(first @ second) < 1e-9 else 6
        return float(np.cos(order * np.arctan2(first[1], first[0])))

    @cached_property
    def register(self) -> Register:
        """The sites, in an order in which all translations are cyclic shifts of an array."""
        *rows, columns = self._smith_form[0].tolist()
        shape = *(n for n in rows if n > 1), columns * len(self.path.dims)
        count = self.cell_count
        return Register(shape, self.path.dims * count, self.path.algebras * count)

    def _translate_cells(self, offset: tuple[int, ...]) -> np.ndarray:
        """Return the index of the image of each cell under the translation by `offset`."""
        orders, transform = self._smith_form
        indices = np.arange(self.cell_count).reshape(orders)
        return np.roll(indices, tuple(-(offset @ transform)), range(len(orders))).ravel()

    @cached_property
    def translations(self) -> list[Element]:
        """The translations by one cell along each axis."""
        size = len(self.path.dims)
        images = (self._translate_cells(tuple(row)) for row in np.eye(len(self.periods), dtype=int))
        return [
            tuple((2 * (size * cells[:, None] + np.arange(size))).ravel().tolist())
            for cells in images
        ]

    @cached_property
    def has_wrapped_words(self) -> bool:
        """Whether two letters of a word of H lie on the same site."""
        return any(
            len({(self._translate_cells(offset)[0], index) for offset, index, _ in word})
            < len(word)
            for word in self.path.words
        )

    def is_commensurate(self, momentum: np.ndarray) -> bool:
        """Return whether the torus has `momentum`, given in turns per cell."""
        turns = np.array(self.periods) @ momentum
        return bool(abs(turns - turns.round()).max() < 1e-6)

    def build_terms(self, terms: CellTerms, twists: tuple[Twist, ...] = ()) -> dict[Factors, float]:
        """Sum `terms` over all cells, with `twists` applied to the letters past the boundary."""
        total: dict[Factors, float] = defaultdict(float)
        size, translate_cells = len(self.path.dims), cache(self._translate_cells)
        for word, weight in terms.items():
            positions = [size * translate_cells(offset) + index for offset, index, _ in word]
            letters = [letter for *_, letter in word]
            for cell, sites in enumerate(np.transpose(positions).tolist()):
                odd_sites = [k for k, a in zip(sites, letters, strict=True) if a & ODD_BIT]
                sign_count = sum(left > right for left, right in combinations(odd_sites, 2))
                for twist in twists:
                    sign_count += sum(
                        _get_parity(self.path.algebras[index], letter, twist[site % len(twist)])
                        for (offset, index, letter), site in zip(word, sites, strict=True)
                        if cell + offset[0] >= self.cell_count
                    )
                total[tuple(sorted(zip(sites, letters, strict=True)))] += (
                    -1
                ) ** sign_count * weight
        nonzero = {word: c for word, c in total.items() if c}
        return drop_truncated_words(nonzero, self.register)  # type: ignore[return-value]


def list_tori(path: CouplingPath, max_cell_count: int) -> list[Torus]:
    """List the rings, or the tori of one shape with any tilt, in ascending order of size."""
    if path.dimension == 1:
        size = len(path.dims)
        spans = [size * word[-1][0][0] + word[-1][1] - word[0][1] for word in path.words]
        min_count = max(2, -(-(max([2, *spans]) + 2) // size))
        return [Torus(path, ((n,),)) for n in range(min_count, max_cell_count + 1)]
    # A rotation by 90° or 60° that maps cells to cells gives tilted tori of the same shape.
    vectors, tori = path.cell_vectors, dict[int, Torus]()
    periods = [((n, 0), (0, n)) for n in range(1, max_cell_count + 1)]
    for angle in (np.pi / 2, np.pi / 3):
        rotation = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        matrix = vectors @ rotation @ np.linalg.inv(vectors)
        if np.allclose(matrix, matrix.round()):
            periods += [
                (first, tuple((first @ matrix).round().astype(int).tolist()))
                for first in product(range(1, 7), range(7))
            ]
    for torus in (Torus(path, rows) for rows in periods):
        if torus.site_count >= 4 and torus.cell_count <= max_cell_count:
            tori.setdefault(torus.cell_count, torus)
    return [tori[count] for count in sorted(tori) if not tori[count].has_wrapped_words]


def has_sector(torus: Torus) -> bool:
    """Return whether each constraint's value on `torus` is an eigenvalue of its operator."""

    constraints = [
        Constraint(torus.build_terms(terms) | {(): -value * torus.cell_count}, name, value)
        for terms, value, name in torus.path.constraints
    ]
    try:
        return not constraints or bool(
            ConstrainedBasis(flatten_register(torus.register), constraints)
        )
    except TooLargeError:
        raise
    except InputError:
        return False


def count_states(torus: Torus) -> float:
    """Estimate the dimension that sets the cost: that of the sector, if there is one."""
    reduction = (2 * torus.cell_count) ** (len(torus.path.constraints) / 2)
    return prod(torus.path.dims) ** torus.cell_count / reduction


@cache
def _get_parity(algebra: SiteAlgebra, letter: int, code: int) -> int:
    """Return 1 if the transformation `code` changes the sign of `letter`, and otherwise 0."""
    matrix = algebra.get_matrix(letter, algebra.dimension or 0)
    signs = (-1) ** (np.arange(len(matrix)) * (code & 1))
    image = matrix * np.outer(signs, signs)
    image = image[::-1, ::-1] if code & 2 else image
    return int(not np.allclose(image, matrix))


def find_twists(path: CouplingPath, cell_count: int) -> list[Twist]:
    """Find generators of the π rotations and parities with a period of `cell_count` cells."""
    size = len(path.dims)
    period = size * cell_count
    unknowns = [
        (site, code)
        for code in (1, 2)
        for site in range(period)
        if code == 1 or (isinstance(path.algebras[site % size], Spin) and not path.constraints)
    ]
    rows = [
        [
            sum(
                _get_parity(path.algebras[index], letter, code)
                for (cell,), index, letter in word
                if (size * (cell + shift) + index) % period == site
            )
            for site, code in unknowns
        ]
        for word in path.words
        for shift in range(cell_count)
    ]
    basis, nullity = nmod_mat(rows, 2).nullspace()
    twists = []
    for vector in basis.transpose().tolist()[:nullity]:
        codes = [0] * period
        for (site, code), entry in zip(unknowns, vector, strict=True):
            codes[site] |= code * int(entry)
        twists.append(tuple(codes))
    return twists[:_MAX_TWIST_COUNT]
