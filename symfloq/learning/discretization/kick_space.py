"""The operators that K may contain, as restricted by the Lie algebra and the symmetries of H."""

import math
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import issparse
from torch import Tensor

from symfloq.algebra import Register
from symfloq.algebra.word_transform import (
    WordTransform,
    compute_string_signs,
    create_gell_mann_basis,
)
from symfloq.drives.drive import Drive
from symfloq.learning.discretization.sectors import DriveStructure
from symfloq.learning.tensors import CPU, to_sparse_tensor
from symfloq.symmetry.detection import find_symmetry

Indices = NDArray[np.int64]
WordMask = NDArray[np.bool_]


class KickSpace:
    """An orthonormal basis of symmetrised sums of Gell-Mann words.

    On fermion sites a word includes its Jordan-Wigner string, which is not part of its support.

    Attributes:
        register: The sites.
        dims: The number of states of each site.
        words: The index of each word, with one digit per site.
        orbits: For each word, the index of the basis element that contains it.
        closed: Whether the space is closed under commutators.
        structure: That of the drives for which the space was built, if it is known.
        size: The number of basis elements.
    """

    def __init__(
        self,
        register: Register,
        words: Indices,
        orbits: Indices,
        closed: bool,
        structure: DriveStructure | None = None,
        device: torch.device = CPU,
    ) -> None:
        self.register, self.dims = register, register.dims
        self.closed, self.structure = closed, structure
        self.size, self._transform = int(orbits.max()) + 1, _get_transform(register, device)
        self.words, self.orbits = (torch.tensor(array, device=device) for array in (words, orbits))
        self._weights = torch.tensor(np.bincount(orbits)[orbits] ** -0.5, device=device)

    def is_equivalent(self, other: KickSpace) -> bool:
        """Return whether two spaces of one family have the same basis and symmetry sectors."""
        return self.size == other.size and self.structure == other.structure

    def to_cpu(self) -> KickSpace:
        return self if self.words.is_cpu else copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy only the words. The copy is on the CPU, and uses the transform of its process."""
        words, orbits = self.words.cpu().numpy(), self.orbits.cpu().numpy()
        return KickSpace, (self.register, words, orbits, self.closed, self.structure)

    def compute_coordinates(self, matrices: Tensor) -> Tensor:
        """Return the coordinates of the orthogonal projection of each matrix onto the space."""
        coefficients = self._transform.compute_coefficients(matrices).real
        terms = coefficients.index_select(1, self.words) * self._weights
        return terms.new_zeros(len(terms), self.size).index_add_(1, self.orbits, terms)

    def matrices(self, coordinates: Tensor) -> Tensor:
        """Convert coordinates to matrices, differentiably.

        Args:
            coordinates: A float64 tensor of shape (n, size).

        Returns:
            Hermitian matrices, as a complex tensor of shape (n, d, d).
        """
        coefficients = coordinates.new_zeros(len(coordinates), self._transform.dimension**2)
        terms = coordinates.index_select(1, self.orbits) * self._weights
        coefficients.index_copy_(1, self.words, terms)
        return self._transform.compute_matrices(coefficients.to(torch.complex128))

    def contains_matrices(self, matrices: Tensor) -> bool:
        projected = self.matrices(self.compute_coordinates(matrices))
        return torch.allclose(projected, matrices, atol=1e-5)


@lru_cache(maxsize=8)
def build_kick_space(
    structure: DriveStructure,
    device: torch.device,
    reach: int | None = None,
    nested: bool = True,
    symmetric: bool = True,
) -> KickSpace:
    """Build the space of the kicks of every drive with this structure.

    Args:
        structure: The words of the drive.
        device: The device of the space's tensors.
        reach: The maximum distance between two sites of a word, in bonds of H.
        nested: Allow only the words that occur in nested commutators of H's words.
        symmetric: Sum the words over the permutations of sites that leave H unchanged.
    """
    drive, register = structure.create_generic_drive(), structure.register
    transform, terms = _get_transform(register, device), torch.from_numpy(drive.matrices).to(device)
    magnitudes = transform.compute_coefficients(terms).real.abs().cpu().numpy()
    in_drive = (magnitudes > 1e-14 * magnitudes.max(axis=1, keepdims=True)).any(axis=0)
    in_algebra = in_drive | (not nested)
    in_algebra[0] = True  # the identity
    in_algebra = _close_under_commutators(in_algebra, register, device)
    in_reach = True if reach is None else _select_short_words(register.dims, in_drive, reach)
    words = np.flatnonzero(in_algebra & in_reach)
    # A permutation changes the signs of fermion words, and the orbits have no signs.
    symmetric = symmetric and not register.fermion_positions
    representatives = _find_representatives(drive)[words] if symmetric else words
    orbits = np.unique(representatives, return_inverse=True)[1]
    return KickSpace(register, words, orbits, len(words) == in_algebra.sum(), structure, device)


@lru_cache(maxsize=8)
def _get_transform(register: Register, device: torch.device) -> WordTransform:
    phases = None
    if register.fermion_positions:
        signs, odd_counts = compute_string_signs(register)
        phases = signs * np.where(odd_counts % 4 >= 2, 1j, 1)  # The factor i makes words Hermitian.
    return WordTransform(
        [create_gell_mann_basis(dim) for dim in register.dims],
        lambda m: to_sparse_tensor(m, device) if issparse(m) else torch.tensor(m, device=device),
        torch.permute,
        phases,
    )


def _close_under_commutators(mask: WordMask, register: Register, device: torch.device) -> WordMask:
    """Add the words in commutators of random combinations, in which nothing cancels by chance."""
    rng, transform = np.random.default_rng(0), _get_transform(register, device)
    while not mask.all():
        weights = torch.tensor(rng.normal(size=(4, len(mask))) * mask + 0j, device=device)
        left, right = transform.compute_matrices(weights).chunk(2)
        coefficients = transform.compute_coefficients(1j * left @ right).real
        generated = coefficients.abs().amax(0).cpu().numpy() > 1e-8
        if not (generated & ~mask).any():
            break
        mask = mask | generated
    return mask


def _find_representatives(drive: Drive) -> Indices:
    """Return, for each word, the smallest index in its orbit under the drive's site symmetries."""
    dims, terms = drive.register.dims, list(map(dict, drive.symmetry_pattern))
    group = find_symmetry(terms, drive.register).group
    # Spin flips are skipped: commutators never generate a word that they would forbid.
    elements = [element for element in group.index if not any(entry & 1 for entry in element)]
    minima = np.arange(math.prod(dims) ** 2).reshape([dim**2 for dim in dims])
    while True:
        previous = minima
        for element in elements[1:]:
            minima = np.minimum(minima, minima.transpose([entry >> 1 for entry in element]))
        if np.array_equal(previous, minima):
            return minima.ravel()


def _select_short_words(dims: tuple[int, ...], in_drive: WordMask, reach: int) -> WordMask:
    """Select the words whose sites are all within `reach` bonds of each other."""
    support = np.indices([dim**2 for dim in dims], dtype=np.int16).reshape(len(dims), -1) > 0
    bonds = support[:, in_drive] @ support[:, in_drive].T | np.eye(len(dims), dtype=bool)
    is_distant = ~np.linalg.matrix_power(bonds, reach)
    return ~(support & (is_distant @ support)).any(axis=0)
