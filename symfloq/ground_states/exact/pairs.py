"""All pair correlations of one state, as the overlaps of the vectors S_i ψ.

These are needed only on the orbit representatives, since a group average supplies the rest. That
takes one lookup per spin, where an operator for each distance takes one per pair. Without this
module, a ground state with its correlations takes 3.0, 2.6 and 1.9 times the CPU time for ANNNI
rings of 12, 16 and 20 spins, and 3.4 times for an open Ising chain of 16.
"""

from collections.abc import Iterator

import numpy as np

from symfloq.symmetry.sectors import Sector
from symfloq.symmetry.spin_orbits import SpinOrbits

_CHUNK_SIZE = 2000
"""Rows per chunk, which keeps the temporary arrays in the cache."""


def compute_pair_correlations(sector: Sector, vector: np.ndarray) -> np.ndarray:
    """Compute ⟨σ_i σ_j⟩ at [axis, i, j], averaged over the symmetric images of a state.

    The full group must preserve the block's connected component. If H is isotropic, every axis
    receives the z correlations.
    """
    symmetry, dims = sector.block.symmetry, np.array(sector.block.orbits.dims)
    overlaps = np.zeros((3, len(dims), len(dims)))
    for axis, images in _apply_spin_operators(sector, vector):
        overlaps[axis] += (images.conj().T @ images).real
    scales = 1 + (dims == 2)  # Spin 1/2 is measured in Pauli matrices.
    overlaps = overlaps[[2, 2, 2] if symmetry.is_isotropic else ...] * np.outer(scales, scales)
    positions, flips = np.divmod(symmetry.group.elements, 2)
    permuted = overlaps.reshape(3, -1).take(
        positions[:, :, None] * len(dims) + positions[:, None], axis=1
    )
    if not symmetry.is_isotropic:
        permuted[1:] *= 1 - 2 * (flips[:, :, None] ^ flips[:, None])
    return permuted.mean(axis=1)


def _apply_spin_operators(sector: Sector, vector: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield an axis and a chunk of rows of S_i ψ, up to a phase, weighted by √(orbit size)."""
    block, orbits = sector.block, sector.block.orbits
    assert isinstance(orbits, SpinOrbits)
    for rows in _split_range(block.size):
        yield 2, orbits.compute_magnetisations(block.states[rows]) * abs(vector[rows, None])
    if block.symmetry.is_isotropic:
        return
    for charge in block.symmetry.list_charges(orbits.dims):
        if charge is None or block.charge in (charge + 2, abs(charge - 2), charge - 2):
            states, sizes, _ = orbits.get_representatives(charge)
            values = np.zeros(orbits.count, vector.dtype)
            values[orbits.get_orbit_indices(block.states)] = vector / block.sqrt_sizes
            for rows in _split_range(len(states)):
                ladders = (orbits.apply_ladder(states[rows], step) for step in (1, -1))
                raised_amplitudes, lowered_amplitudes = (
                    elements * orbits.gather_amplitudes(targets, values, sector.phases)
                    for targets, elements in ladders
                )
                yield 0, (lowered_amplitudes + raised_amplitudes) * (sizes[rows, None] ** 0.5 / 2)
                yield 1, (lowered_amplitudes - raised_amplitudes) * (sizes[rows, None] ** 0.5 / 2)


def _split_range(size: int) -> list[slice]:
    return [slice(start, start + _CHUNK_SIZE) for start in range(0, size, _CHUNK_SIZE)]
