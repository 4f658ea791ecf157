"""The lowest eigenstates over all sectors, with their quantum numbers."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from symfloq.algebra import Register
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.exact.sector_search import (
    DEGENERACY_TOLERANCE,
    MAX_STATES,
    SectorSearch,
    SectorSpectrum,
)
from symfloq.limits import require_memory
from symfloq.symmetry.charges import find_charges
from symfloq.symmetry.constraints import Constraint, truncate_register
from symfloq.symmetry.detection import Terms, drop_truncated_words, flatten_register
from symfloq.symmetry.group import Group
from symfloq.symmetry.hilbert_space import SymmetricSpaces
from symfloq.symmetry.sectors import OrbitBlock, Sector

_MAX_STATES_PER_DIMENSION = 0.02
"""If more of a block's states are requested, dense diagonalization is faster than Lanczos."""


@dataclass(frozen=True, eq=False)
class Eigenstate:
    """An eigenstate, as a `vector` over the orbits of the block of `sector`."""

    energy: float
    sector: Sector
    vector: np.ndarray
    quantum_numbers: dict[str, float]

    def compute_amplitudes(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute the sector's ascending indices in the Kronecker basis, and their amplitudes."""
        return self.sector.expand_vector(self.vector)

    def build_vector(self) -> np.ndarray:
        """Build the dense vector in the Kronecker basis; raise TooLargeError if it does not fit."""
        register = self.sector.block.symmetry.register
        require_memory(16 * register.dimension, f"a state vector of {register.description}")
        indices, amplitudes = self.compute_amplitudes()
        vector = np.zeros(register.dimension, amplitudes.dtype)
        vector[indices] = amplitudes
        return vector


class _LowestStatesSearch(SectorSearch):
    """A search whose upper bound is on the `count`-th lowest energy, not on the lowest."""

    def __init__(self, scale: float, count: int) -> None:
        super().__init__(np.ones((1, 1)), np.array([scale]))
        self._count = count
        self._bounds: dict[tuple[SectorSpectrum, int], float] = {}
        self._sorted_bounds: list[float] = []

    def get_energy_cutoff(self, point: int) -> float:
        # A block that can only repeat the last energy is not needed.
        return self.upper_bounds[point] - DEGENERACY_TOLERANCE * self.scales[point] / 1000

    def _record_bound(self, spectrum: SectorSpectrum, index: int, energy: float) -> None:
        previous = self._bounds.get((spectrum, index), np.inf)
        if energy < previous:
            self._bounds[spectrum, index] = energy
            for _ in range(spectrum.sector.multiplicity):
                if previous < np.inf:
                    del self._sorted_bounds[bisect_left(self._sorted_bounds, previous)]
                insort(self._sorted_bounds, energy)
        if len(self._sorted_bounds) >= self._count:
            self.upper_bounds[0] = self._sorted_bounds[self._count - 1]

    def _update_upper_bound(self, spectrum: SectorSpectrum, energy: float) -> None:
        self._record_bound(spectrum, len(spectrum.vectors), energy)

    def _record_dense_energies(self, spectrum: SectorSpectrum, energies: np.ndarray) -> None:
        for index, energy in enumerate(energies[: self._count].tolist()):
            self._record_bound(spectrum, index, energy)

    def search_sectors(self, spectra: Sequence[SectorSpectrum]) -> None:
        for spectrum in spectra:
            size = spectrum.sector.block.size
            if self._count > min(_MAX_STATES_PER_DIMENSION * size, MAX_STATES) * len(spectra):
                require_memory(80 * size**2, f"{self._count} eigenstates of a sector of {size}")
                self._diagonalize_dense(spectrum)
        super().search_sectors(spectra)


def _list_sectors(block: OrbitBlock) -> list[Sector]:
    """List the sectors of `block`. If H is real, each one also stands for its complex conjugate."""
    sectors = []
    for character in block.group.characters:
        conjugate = -character % block.group.order if block.symmetry.is_real else character
        if character.tolist() <= conjugate.tolist():
            sectors.append(Sector(block, character, 1 if (character == conjugate).all() else 2))
    return [sector for sector in sectors if sector.dimension]


def _find_translations(group: Group, shape: tuple[int, ...]) -> dict[str, int]:
    """Find the shortest translation along each axis that is in `group`, by its momentum's name."""
    positions, translations = np.arange(np.prod(shape)).reshape(shape), {}
    for axis, length in enumerate(shape):
        for step in range(1, length // 2 + 1):
            element = tuple((2 * np.roll(positions, -step, axis)).ravel().tolist())
            if element in group.index:
                name = "momentum" if len(shape) == 1 else f"momentum_{'xy'[axis]}"
                translations[name] = group.index[element]
                break
    return translations


def compute_eigenstates(
    terms: Terms, register: Register, count: int, constraints: Sequence[Constraint] = ()
) -> list[Eigenstate]:
    """Compute the lowest eigenstates of a Hermitian operator without a constant term.

    The quantum numbers are the conserved charges and parities, and the momenta k in (-π, π] for
    which the shortest translation that is a symmetry multiplies the state by exp(-ik). The
    "flip parity" is the eigenvalue of the reversal of every Sz, which is the product of all X.

    Args:
        terms: The operator's real weights, by position.
        register: The sites.
        count: The number of states; all are returned if there are fewer.
        constraints: The sector to search.

    Returns:
        Orthonormal states in ascending order of energy.

    Raises:
        InputError: If a term has odd fermion parity, or the sector is empty or not conserved.
        TooLargeError: If the solver would exceed the memory limit.
        ConvergenceError: If the eigensolver does not converge.
    """
    terms = drop_truncated_words(terms, register)
    charges = find_charges([terms], flatten_register(register))
    space = SymmetricSpaces([terms], register, constraints, charges).abelian_space
    scale = compute_norm_bound(terms, truncate_register(register, constraints)) or 1.0
    search, spectra = _LowestStatesSearch(scale, count), []
    for block in search.select_blocks(space, space.charges):
        block_spectra = [SectorSpectrum(sector) for sector in _list_sectors(block)]
        search.search_sectors(block_spectra)
        spectra += block_spectra
    candidates = [
        (float(energy), spectrum.sector, vector)
        for spectrum in spectra
        for energy, vector in zip(spectrum.energies, spectrum.vectors, strict=True)
    ]
    group = space.symmetry.group.abelian_subgroup
    candidates = sorted(candidates, key=lambda state: state[0])[:count]
    candidates += [
        (energy, Sector(sector.block, -sector.character % group.order, 1), vector.conj())
        for energy, sector, vector in candidates
        if sector.multiplicity == 2
    ]
    translations, states = _find_translations(group, register.shape), []
    all_flips = tuple(range(1, 2 * len(register.dims), 2))
    flip_index = group.index.get(all_flips) if all_flips else None
    for energy, sector, vector in sorted(candidates, key=lambda state: state[0])[:count]:
        quantum_numbers = {
            q.name: q.evaluate_states(sector.block.states[:1]).item() for q in charges
        }
        if flip_index is not None:
            quantum_numbers["flip parity"] = -1.0 if sector.character[flip_index] else 1.0
        for name, g in translations.items():
            angle = int(sector.character[g])
            quantum_numbers[name] = 2 * np.pi * (angle / group.order - (2 * angle > group.order))
        states.append(Eigenstate(energy, sector, vector, quantum_numbers))
    return states
