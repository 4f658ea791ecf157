"""The ground level of one Hamiltonian, by exact diagonalisation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from symfloq.algebra import Register
from symfloq.ground_states.exact.eigenstates import Eigenstate, compute_eigenstates
from symfloq.ground_states.exact.levels import (
    ClassicalLevels,
    Levels,
    SectorStates,
    compute_norm_bound,
)
from symfloq.ground_states.exact.sector_search import (
    DEGENERACY_TOLERANCE,
    SectorSearch,
    SectorSpectrum,
)
from symfloq.ground_states.multiplet import MAX_EXTRA_STATES, Multiplet, find_multiplet
from symfloq.symmetry.constraints import Constraint, truncate_register
from symfloq.symmetry.detection import Terms, is_diagonal
from symfloq.symmetry.hilbert_space import SymmetricSpaces
from symfloq.symmetry.sectors import OrbitBlock

_UNIT_WEIGHT = np.ones(1)


class ExactSolver:
    """Lazily computes the lowest states of a Hermitian operator without a constant term."""

    def __init__(
        self, terms: Terms, register: Register, constraints: Sequence[Constraint] = ()
    ) -> None:
        self.terms, self.register, self.constraints = terms, register, constraints
        # Tolerances are relative to the norm, which must not grow with levels that stay empty.
        self.scale = compute_norm_bound(terms, truncate_register(register, constraints)) or 1.0
        self.dims = register.dims
        self._spaces = SymmetricSpaces([terms], register, constraints)
        self.symmetry = self._spaces.symmetry
        self._spectra: dict[OrbitBlock, list[SectorSpectrum]] = {}

    @cached_property
    def perron_level(self) -> Levels:
        """The ground level, or only its lowest state if the Perron-Frobenius theorem applies.

        The rest of that level can only be tunnelling partners, which differ by the relative signs
        of distant basis states. Energy and correlations then need no search of other sectors.
        """
        if self._is_classical or not self.symmetry.is_real:
            return self.full_level
        space = self._spaces.select_sign_rule_space(_UNIT_WEIGHT)
        search, spectra = self._create_search(), []
        charges = space.charges[: 1 if self.symmetry.is_isotropic else None]
        for block in search.select_blocks(space, charges):
            sector = block.find_perron_sector(_UNIT_WEIGHT)
            if sector is None:
                return self.full_level
            spectra.append(SectorSpectrum(sector))
            search.search_sectors(spectra[-1:])
        levels = self._build_levels(search, spectra)
        return (
            levels
            if levels.degeneracies[0] == 1 and self._is_level_complete(levels)
            else self.full_level
        )

    @cached_property
    def full_level(self) -> Levels:
        """The ground level over all sectors."""
        if self._is_classical:
            return ClassicalLevels(
                [self.terms], self.symmetry, _UNIT_WEIGHT[None], self.constraints
            )
        search, charges = self._create_search(), self._spaces.abelian_space.charges
        if self.symmetry.is_isotropic:
            levels = self._build_levels(search, self._search_charges(search, charges[:1]))
            if self._is_level_complete(levels):
                return levels
        return self._build_levels(search, self._search_charges(search, charges))

    @cached_property
    def eigenstates(self) -> list[Eigenstate]:
        """An orthonormal basis of the ground level. A single state has no quantum numbers."""
        level = self.full_level
        if level.degeneracies[0] == 1 and level.states:
            (states,) = level.states
            return [Eigenstate(float(level.energies[0]), states.sector, states.basis[:, 0], {})]
        count = int(level.degeneracies[0])
        return compute_eigenstates(self.terms, self.register, count, self.constraints)

    @cached_property
    def gap(self) -> float:
        """The distance from the ground level to the next one."""
        if isinstance(self.full_level, ClassicalLevels):
            return float(self.full_level.gaps[0])
        energy, search = self.full_level.energies[0], self._create_search()
        level_cutoff = energy + DEGENERACY_TOLERANCE * self.scale
        searched_spectra = [s for spectra in self._spectra.values() for s in spectra]
        excited_energies = [e for s in searched_spectra for e in s.energies if e > level_cutoff]
        excited_energies += [s.lower_bound for s in searched_spectra if s.lower_bound == s.estimate]
        search.upper_bounds[0], search.needs_vectors = min(excited_energies, default=np.inf), False
        # Each multiplet of an isotropic Hamiltonian has a state of the least magnetisation.
        charges = self._spaces.abelian_space.charges
        self._search_charges(search, charges[:1] if self.symmetry.is_isotropic else charges)
        return float(search.upper_bounds[0] - energy)

    @cached_property
    def multiplet(self) -> Multiplet:
        """The nearly degenerate lowest states. Without tunnelling they are the ground level."""
        degeneracy = int(self.full_level.degeneracies[0])
        if self._is_classical:
            return Multiplet(degeneracy, 0.0, self.gap)
        count = degeneracy + MAX_EXTRA_STATES + 1
        states = compute_eigenstates(self.terms, self.register, count, self.constraints)
        return find_multiplet([state.energy for state in states], degeneracy)

    @cached_property
    def _is_classical(self) -> bool:
        return all(map(is_diagonal, self.terms))

    def _is_level_complete(self, levels: Levels) -> bool:
        """Whether the level has no states at the magnetisations that were skipped by isotropy."""
        return not self.symmetry.is_isotropic or bool(levels.has_minimal_spin(self.dims)[0])

    def _create_search(self) -> SectorSearch:
        return SectorSearch(_UNIT_WEIGHT[None], np.array([self.scale]))

    def _search_charges(self, search: SectorSearch, charges: Sequence) -> list[SectorSpectrum]:
        for block in search.select_blocks(self._spaces.abelian_space, charges):
            if block not in self._spectra:
                self._spectra[block] = [SectorSpectrum(sector) for sector in block.sectors]
            search.search_sectors(self._spectra[block])
        return [spectrum for spectra in self._spectra.values() for spectrum in spectra]

    def _build_levels(self, search: SectorSearch, spectra: Sequence[SectorSpectrum]) -> Levels:
        energy, sector_bases = search.collect_level(spectra)
        states = [
            SectorStates(sector, basis, np.eye(basis.shape[1]), np.zeros(basis.shape[1], int))
            for sector, basis in sector_bases
        ]
        return Levels(self.symmetry, np.array([energy]), states)
