"""State vectors in the Kronecker basis, and the reduced states of their equal mixture."""

from collections.abc import Sequence
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csc_array
from scipy.sparse.csgraph import connected_components

from symfloq.algebra import Register
from symfloq.errors import InputError
from symfloq.ground_states.exact.eigenstates import Eigenstate
from symfloq.limits import require_memory

_BYTES_PER_AMPLITUDE = 150
"""The peak memory of a reduced state's calculation, mostly for index arrays."""


def build_sparse_vectors(states: Sequence[Eigenstate], register: Register) -> csc_array:
    """Return `states` as sparse columns. No array has the dimension of the full space."""
    entry_count = sum((state.sector.block.sqrt_sizes**2).sum() for state in states)
    require_memory(_BYTES_PER_AMPLITUDE * entry_count, f"the amplitudes of {len(states)} states")
    indices, amplitudes = zip(*(state.compute_amplitudes() for state in states), strict=True)
    pattern = np.concatenate(indices), np.cumsum([0, *map(len, indices)])
    return csc_array((np.concatenate(amplitudes), *pattern), (register.dimension, len(states)))


def build_dense_vectors(states: Sequence[Eigenstate], register: Register) -> np.ndarray:
    """Return `states` as complex columns, whose first entry of the largest size is positive."""
    description = f"{len(states)} state vectors of {register.description}"
    require_memory(16 * register.dimension * len(states), description)
    rows = np.zeros((len(states), register.dimension), complex)
    for row, state in zip(rows, states, strict=True):
        indices, amplitudes = state.compute_amplitudes()
        pivot = amplitudes[np.argmax(abs(amplitudes) > 0.999 * abs(amplitudes).max())]
        row[indices] = amplitudes * (abs(pivot) / pivot)
    return rows.T


def validate_subsystem(sites: Any, register: Register) -> list[int]:
    """Return the register positions of `sites`: integers, or on a plane also pairs (x, y)."""
    try:
        entries: list[Any] = [sites] if isinstance(sites, Integral) else list(sites)
    except TypeError:
        raise InputError(f"sites must be a list of sites, such as [0, 1]; got {sites!r}.") from None
    if isinstance(sites, set | frozenset):
        entries.sort()
    positions = []
    for entry in entries:
        coordinates = np.atleast_1d(entry)
        shape = register.shape if len(coordinates) > 1 else (len(register.dims),)
        is_valid = coordinates.dtype.kind in "iu" and coordinates.shape == (len(shape),)
        if not is_valid or not ((coordinates >= 0) & (coordinates < shape)).all():
            size = " by ".join(map(str, register.shape))
            raise InputError(f"sites holds {entry!r}, which is not among the {size} sites.")
        positions.append(int(np.ravel_multi_index(tuple(coordinates), shape)))
    if len(set(positions)) < len(positions):
        raise InputError(f"sites must not hold a site twice; got {sites!r}.")
    return positions


def _get_digits(register: Register, basis_states: np.ndarray, position: int) -> np.ndarray:
    """Return the local state at `position` of each of the Kronecker indices `basis_states`."""
    return basis_states // prod(register.dims[position + 1 :]) % register.dims[position]


def _permute_sites(
    register: Register, basis_states: np.ndarray, order: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of `basis_states` with the factors in `order`, and the fermion signs."""
    indices, odd_sites = np.zeros((2, len(basis_states)), np.int64)
    swap_parities = np.zeros(len(basis_states), np.uint8)
    for position in order:
        digits = _get_digits(register, basis_states, position)
        indices = indices * register.dims[position] + digits
        if (parities := register.algebras[position].get_parities()) is not None:
            is_odd = (parities < 0)[digits]
            swap_parities ^= np.bitwise_count(odd_sites >> position) & is_odd
            odd_sites |= is_odd.astype(np.int64) << position
    return indices, 1 - 2 * swap_parities.view(np.int8)


def compute_density_matrix(
    vectors: csc_array, register: Register, positions: Sequence[int]
) -> np.ndarray:
    """Compute the reduced state on `positions`, whose order is that of the Kronecker factors."""
    size = prod(register.dims[position] for position in positions)
    require_memory(48 * size**2, f"the density matrix of {len(positions)} sites")
    matrix = np.zeros((size, size), complex)
    for rows, block in _split_schmidt_blocks(vectors, register, positions):
        matrix[np.ix_(rows, rows)] = block @ block.conj().T
    return matrix


def reorder_density_matrix(
    matrix: np.ndarray, register: Register, positions: Sequence[int]
) -> np.ndarray:
    """Convert a reduced state on the sorted `positions` to their given order."""
    sorted_positions = sorted(positions)
    dims = tuple(register.dims[k] for k in sorted_positions)
    algebras = tuple(register.algebras[k] for k in sorted_positions)
    subsystem, order = (
        Register((len(dims),), dims, algebras),
        list(map(sorted_positions.index, positions)),
    )
    indices, signs = _permute_sites(subsystem, np.arange(len(matrix)), order)
    reordered = np.empty(matrix.shape, complex)
    reordered[np.ix_(indices, indices)] = matrix * np.outer(signs, signs)
    return reordered


def compute_entropy(vectors: csc_array, register: Register, positions: Sequence[int]) -> float:
    """Compute -tr ρ ln ρ of the reduced state on `positions`."""
    entropy = 0.0
    for _, block in _split_schmidt_blocks(vectors, register, positions):
        block = block if block.shape[0] <= block.shape[1] else block.T
        eigenvalues = np.linalg.eigvalsh(block @ block.conj().T)
        probabilities = eigenvalues[eigenvalues > 0].clip(max=1)
        entropy -= probabilities @ np.log(probabilities)
    return float(entropy)


def _split_schmidt_blocks(
    vectors: csc_array, register: Register, positions: Sequence[int]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the dense blocks of M with ρ = M M†, each with its row indices in the subsystem.

    Conserved charges make M block diagonal, so no array has the dimension of the full space.
    """
    environment_positions = [k for k in range(len(register.dims)) if k not in positions]
    indices, signs = _permute_sites(register, vectors.indices, [*positions, *environment_positions])
    subsystem_states, environment_states = np.divmod(
        indices, prod(register.dims[k] for k in environment_positions)
    )
    vector_count = vectors.shape[1]
    row_states, rows = np.unique(subsystem_states, return_inverse=True)
    environment_states = np.unique(environment_states, return_inverse=True)[1]
    vector_indices = np.arange(vector_count).repeat(np.diff(vectors.indptr))
    columns = np.unique(environment_states * vector_count + vector_indices, return_inverse=True)[1]
    node_count = len(row_states) + columns.max() + 1
    edges = np.ones(len(rows), bool), (rows, columns + len(row_states))
    labels = connected_components(coo_array(edges, (node_count, node_count)), directed=False)[1]
    amplitudes, order = signs * vectors.data / np.sqrt(vector_count), np.argsort(labels[rows])
    blocks = []
    for entry_indices in np.split(order, np.flatnonzero(np.diff(labels[rows[order]])) + 1):
        block_rows, i = np.unique(rows[entry_indices], return_inverse=True)
        block_columns, j = np.unique(columns[entry_indices], return_inverse=True)
        shape = len(block_rows), len(block_columns)
        require_memory(48 * prod(shape), f"the reduced state of {len(positions)} sites")
        block = np.zeros(shape, amplitudes.dtype)
        block[i, j] = amplitudes[entry_indices]
        blocks.append((row_states[block_rows], block))
    return blocks
