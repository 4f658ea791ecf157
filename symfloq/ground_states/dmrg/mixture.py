"""Averages over the ground level of a long chain."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
from scipy.special import entr

from symfloq.algebra import Register
from symfloq.algebra.sites import Spin
from symfloq.errors import InputError
from symfloq.ground_states.dmrg.chain_level import DMRGLevel
from symfloq.ground_states.dmrg.charges import ChargeSector, Constraint
from symfloq.ground_states.dmrg.classical_chain import (
    ClassicalLevel,
    DiagonalEnsemble,
    solve_classical_level,
)
from symfloq.ground_states.dmrg.mean_field import ProductState
from symfloq.ground_states.dmrg.mps import MatrixProductState, MPSSolution, compute_block_weights
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.ground_states.dmrg.spin_symmetry import SpinSymmetrizer, compute_spin_correlations
from symfloq.symmetry.detection import Factors, Terms

_MIN_DENSITY_MATRIX_DISTANCE = 0.3
"""Site density matrices that differ by less belong to one order, as in Friedel oscillations."""


class LevelMixture:
    """The ground level of Σ `terms` where each operator of `constraints` has its value.

    The operators must commute with the terms, and all terms must have even fermion parity.
    """

    def __init__(
        self,
        terms: Terms,
        register: Register,
        settings: DMRG,
        constraints: Sequence[Constraint] = (),
    ) -> None:
        self.terms, self.register, self.settings = terms, register, settings
        self._sector = ChargeSector(constraints, register) if constraints else None
        self._has_only_spins = all(isinstance(algebra, Spin) for algebra in register.algebras)
        self._symmetrizer = None
        if self._has_only_spins and not constraints:
            self._symmetrizer = SpinSymmetrizer(terms, register, self._find_states)

    @cached_property
    def level(self) -> DMRGLevel | ClassicalLevel:
        """The states, their number and their gap."""
        terms, sector = SiteTerms.from_words(self.terms, self.register), self._sector
        classical_level = terms.is_diagonal and solve_classical_level(
            terms, self.register.dims, sector
        )
        find_images = self._symmetrizer.find_images if self._symmetrizer else self._find_images
        is_isotropic = self._symmetrizer is not None and self._symmetrizer.symmetry.is_isotropic
        return classical_level or DMRGLevel(
            self.terms, self.register, self.settings, sector, find_images, is_isotropic
        )

    @property
    def solution(self) -> MPSSolution:
        """The first state of the level."""
        return self.level.solution

    def compute_word_expectation(self, word: Factors) -> float:
        """Return the expectation value of `word`, averaged over the level."""
        if self._symmetrizer:
            return self._symmetrizer.compute_word_expectation(word)
        values = [s.compute_word_expectation(word, self.register) for s in self._find_states()]
        return sum(values) / len(values)

    def compute_correlations(self) -> np.ndarray:
        """Return ⟨σ_i σ_j⟩ at [axis, i, j]."""
        if not self._has_only_spins:
            raise InputError("spin correlations need a spin on every site. Use expect instead.")
        if self._symmetrizer:
            return self._symmetrizer.compute_correlations()
        return np.mean(list(map(compute_spin_correlations, self._find_states())), axis=0)

    def compute_density_matrix(self, positions: Sequence[int]) -> np.ndarray:
        """Return the reduced density matrix of the ascending `positions`."""
        if not len(positions):
            return np.ones((1, 1))
        site_parities = (algebra.get_parities() for algebra in self.register.algebras)
        parities = {
            position: state_parities
            for position, state_parities in enumerate(site_parities)
            if state_parities is not None
        }
        states = self._find_states()
        return np.mean([state.compute_density_matrix(positions, parities) for state in states], 0)

    def compute_entropy(self, positions: Sequence[int]) -> float:
        """Return the von Neumann entropy of `compute_density_matrix(positions)`."""
        if not len(positions):
            return 0.0
        states, dims = self._find_states(), self.register.dims
        block = range(positions[0], positions[-1] + 1)
        is_contiguous, first_state = len(block) == len(positions), states[0]
        if isinstance(first_state, DiagonalEnsemble):
            if is_contiguous and not block.start:
                return first_state.compute_left_entropy(len(block))
        elif is_contiguous:
            bond_dimension_product = (
                len(first_state.tensors[block[0]]) * first_state.tensors[block[-1]].shape[2]
            )
            if prod(dims[position] for position in block) > bond_dimension_product * len(states):
                return float(entr(compute_block_weights(states, block).clip(0)).sum())
        return float(entr(np.linalg.eigvalsh(self.compute_density_matrix(positions)).clip(0)).sum())

    def _find_states(self, should_search: bool = True) -> list[MatrixProductState]:
        return self.level.find_states(should_search)

    def _find_images(self, state: MatrixProductState) -> list[ProductState]:
        """Return product states near the images of `state` under the usual symmetries of a chain.

        These are a translation, the reflection, the reversal of each site's states, and a sign on
        the odd ones. An image need not be a symmetry of H: it is only an initial state.
        """
        dims = self.register.dims
        distinct_densities = [densities := list(map(state.compute_site_density, range(len(dims))))]
        site_permutations = densities, densities[1:] + densities[:1], densities[::-1]
        for permuted_densities, basis_direction, sign in product(
            site_permutations, (1, -1), (1, -1)
        ):
            if tuple(map(len, permuted_densities)) != dims or (basis_direction, sign) == (-1, -1):
                continue
            image = [
                rho[::basis_direction, ::basis_direction] * sign ** np.indices(rho.shape).sum(0)
                for rho in permuted_densities
            ]
            flattened_image = np.concatenate(image, axis=None)
            distances = (
                abs(flattened_image - np.concatenate(other, axis=None)).max()
                for other in distinct_densities
            )
            if min(distances) > _MIN_DENSITY_MATRIX_DISTANCE:
                distinct_densities.append(image)
        return [
            [np.linalg.eigh(rho)[1][:, -1] for rho in image] for image in distinct_densities[1:]
        ]
