"""Averages over the symmetry images of the states that DMRG finds for a chain of spins."""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import expm

from symfloq.algebra import Register
from symfloq.algebra.sites import spin_letters
from symfloq.ground_states.dmrg.mean_field import ProductState
from symfloq.ground_states.dmrg.mps import MatrixProductState
from symfloq.symmetry.detection import (
    Factors,
    Symmetry,
    Terms,
    find_symmetry,
    get_spin_letter,
)

_LARGE_SPIN = 6
"""Above this total spin, pair correlations average one state of a multiplet over rotations."""
_AXES = spin_letters.X, spin_letters.Y, spin_letters.Z


def compute_spin_correlations(state: MatrixProductState) -> np.ndarray:
    """Return ⟨σ_i σ_j⟩ of one state of spins, at [axis, i, j]."""
    dims = [tensor.shape[1] for tensor in state.tensors]
    spins = ([_get_spin_matrix(dim, axis) for dim in dims] for axis in _AXES)
    return np.array([state.compute_correlations(matrices) for matrices in spins])


def _get_spin_matrix(dim: int, axis: int) -> np.ndarray:
    return spin_letters.get_letter_matrix(get_spin_letter(dim, axis))


def _build_rotation(dim: int, vector: np.ndarray) -> np.ndarray:
    """Return the rotation of one spin about `vector`, by the angle |vector|."""
    generator = np.tensordot(vector, [_get_spin_matrix(dim, axis) for axis in _AXES], 1)
    return expm(-1j * generator / (2 if dim == 2 else 1))


class SpinSymmetrizer:
    """Averages over a level of Σ `terms`. `find_states(search)` is the method of that level."""

    def __init__(
        self,
        terms: Terms,
        register: Register,
        find_states: Callable[[bool], list[MatrixProductState]],
    ) -> None:
        self.terms, self.register, self._find_states = terms, register, find_states
        self._expectations: dict[Factors, float] = {}

    def _select_states(self, rank: int) -> list[MatrixProductState]:
        """Return sufficient states for the average of a product of `rank` spin components."""
        is_single = rank <= 2 and self._is_multiplet
        return self._find_states(False)[:1] if is_single else self._find_states(True)

    @cached_property
    def _is_multiplet(self) -> bool:
        """Whether all starts led to rotations of one state of large spin, as in a ferromagnet."""
        if not self.symmetry.is_isotropic:
            return False
        states = self._find_states(False)
        tables = np.array([self._symmetrize_correlations(state) for state in states])
        units = np.where(np.array(self.register.dims) == 2, 0.5, 1)
        is_large = units @ tables[0].sum(axis=0) @ units > _LARGE_SPIN**2
        return is_large and np.ptp(tables, axis=0).max() < 1e-5

    @cached_property
    def symmetry(self) -> Symmetry:
        """The symmetries of H."""
        # Passing a chain as a strip of width one skips the slow search for ladder symmetries.
        shape = self.register.shape
        return find_symmetry([self.terms], Register((*shape, 1)[:2], self.register.dims))

    @cached_property
    def _rotations(self) -> list[Mapping[int, np.ndarray]]:
        """Global rotations that leave H invariant, other than flips about x, by site dimension."""
        has_parity = not any(
            sum(sum(spin_letters.get_powers(letter)[:2]) for _, letter in word) % 2
            for word in self.terms
        )
        z_order = 4 if self.symmetry.conserves_magnetisation else 1 + has_parity
        diagonal_order = 3 if self.symmetry.is_isotropic else 1
        return [
            {
                dim: _build_rotation(dim, np.full(3, 2 * np.pi * a / 3**1.5))
                @ _build_rotation(dim, np.array([0, 0, 2 * np.pi * b / z_order]))
                for dim in set(self.register.dims)
            }
            for a, b in product(range(diagonal_order), range(z_order))
        ]

    def compute_word_expectation(self, word: Factors) -> float:
        """Return the expectation value of `word`, averaged over the level."""
        if word not in self._expectations:
            signs = self.symmetry.compute_word_orbit(word)
            total = sum(
                sign * self._measure_rotated(image, rotation)
                for (image, sign), rotation in product(signs.items(), self._rotations)
            )
            mean = total / (len(signs) * len(self._rotations) or 1)
            self._expectations[word] = 0.0
            self._expectations |= {image: sign * mean for image, sign in signs.items()}
        return self._expectations[word]

    def _measure_rotated(self, word: Factors, rotation: Mapping[int, np.ndarray]) -> float:
        unitaries = [(i, a, rotation[self.register.dims[i]]) for i, a in word]
        factors = {i: u @ spin_letters.get_letter_matrix(a) @ u.conj().T for i, a, u in unitaries}
        states = self._select_states(
            sum(sum(spin_letters.get_powers(letter)) for _, letter in word)
        )
        return float(np.mean([state.compute_expectation(factors).real for state in states]))

    def compute_correlations(self) -> np.ndarray:
        """Return ⟨σ_i σ_j⟩ at [axis, i, j]."""
        return np.mean(list(map(self._symmetrize_correlations, self._select_states(2))), axis=0)

    def _symmetrize_correlations(self, state: MatrixProductState) -> np.ndarray:
        symmetry, raw = self.symmetry, compute_spin_correlations(state)
        equivalent_axis_count = 3 if symmetry.is_isotropic else 1 + symmetry.conserves_magnetisation
        raw[:equivalent_axis_count] = raw[:equivalent_axis_count].mean(axis=0)
        total = np.zeros_like(raw)
        for element in symmetry.group.elements:
            sites, signs = element >> 1, 1 - 2 * (element & 1)
            image = raw[:, sites[:, None], sites]
            image[1:] *= np.outer(signs, signs)
            total += image
        return total / symmetry.group.order

    def find_images(self, state: MatrixProductState) -> list[ProductState]:
        """Return product states near the symmetry images of `state`, which sweeps cannot reach."""
        dims = self.register.dims
        flips = {d: (np.eye(d), _build_rotation(d, np.array([np.pi, 0, 0]))) for d in set(dims)}
        densities = [state.compute_site_density(site) for site in range(len(dims))]
        patterns = [densities]
        for element, rotation in product(self.symmetry.group.elements, self._rotations):
            image = []
            for dim, entry in zip(dims, element, strict=True):
                unitary = rotation[dim] @ flips[dim][entry & 1]
                image.append(unitary @ densities[entry >> 1] @ unitary.conj().T)
            flat = np.concatenate(image, axis=None)
            if all(abs(flat - np.concatenate(other, axis=None)).max() > 0.1 for other in patterns):
                patterns.append(image)
            if len(patterns) > 8:
                break
        return [[np.linalg.eigh(rho)[1][:, -1] for rho in image] for image in patterns[1:]]
