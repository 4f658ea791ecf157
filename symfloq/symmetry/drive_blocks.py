"""The matrices of a drive in its symmetry sectors, which evolve independently."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from symfloq.algebra import Register, matrices
from symfloq.algebra.unitaries import compute_adjoint
from symfloq.drives.drive import Drive

_MAX_UNSPLIT_DIMENSION = 32
"""Up to this dimension, symmetry detection takes longer than it saves."""
_MAX_DENSE_DIMENSION = 100
"""Up to this dimension, dense products are faster than sparse ones."""


@dataclass(frozen=True)
class DriveBlock:
    """The drive's matrices in an invariant subspace, as NumPy or SciPy sparse arrays."""

    basis: Any
    """The subspace's orthonormal basis as sparse columns, or None for the whole space."""
    operators: list[Any]
    pulses: list[Any]

    @property
    def size(self) -> int:
        """The number of states."""
        return int(self.operators[0].shape[0])

    def embed_vectors(self, columns: np.ndarray) -> np.ndarray:
        """Map column vectors of the block to the full space."""
        return columns if self.basis is None else self.basis @ columns


def to_dense(matrix: Any) -> np.ndarray:
    """Convert a NumPy or SciPy sparse array to a NumPy array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def join_blocks(blocks: Sequence[DriveBlock], parts: Sequence[np.ndarray]) -> np.ndarray:
    """Assemble the full-space matrix whose diagonal blocks are `parts`."""
    if blocks[0].basis is None:
        return parts[0]
    from scipy.sparse import hstack

    rows = np.vstack(
        [
            compute_adjoint(b.embed_vectors(compute_adjoint(part)))
            for b, part in zip(blocks, parts, strict=True)
        ]
    )
    return hstack([block.basis for block in blocks], format="csr") @ rows


def split_drive(drive: Drive) -> list[DriveBlock]:
    """Split `drive` into the sectors of its commuting symmetries and its disconnected blocks."""
    register, term_count = drive.register, len(drive.weights)
    if register.dimension <= _MAX_UNSPLIT_DIMENSION:
        operator_matrices = list(matrices.build_dense(register, drive.all_weights))
        return [DriveBlock(None, operator_matrices[:term_count], operator_matrices[term_count:])]

    # SciPy's sparse modules are slow to import, and small drives do not need them.
    from scipy.sparse import diags_array

    from symfloq.symmetry.hilbert_space import BlockDecomposition
    from symfloq.symmetry.sectors import Sector

    orbits, symmetry = _find_orbits(register, drive.symmetry_pattern)
    operators = [register.map_to_positions(weights) for weights in drive.all_weights]
    unit_weights, blocks = np.eye(len(operators)), []
    for block in BlockDecomposition(operators, orbits, symmetry, min_size=_MAX_UNSPLIT_DIMENSION):
        for character in block.group.characters:
            sector = Sector(block, character, 1)
            if sector.dimension > _MAX_DENSE_DIMENSION:
                operator_matrices = [
                    (sector.build_off_diagonal(weights) + diags_array(diagonal))[sector.is_present]
                    for weights, diagonal in zip(unit_weights, block.diagonals, strict=True)
                ]
                operator_matrices = [
                    part[:, sector.is_present].astype(complex) for part in operator_matrices
                ]
            elif sector.dimension:
                operator_matrices = [
                    sector.build_dense_matrix(weights).astype(complex) for weights in unit_weights
                ]
            else:
                continue
            blocks.append(
                DriveBlock(
                    sector.build_embedding(),
                    operator_matrices[:term_count],
                    operator_matrices[term_count:],
                )
            )
    return blocks


@lru_cache(maxsize=2)
def _find_orbits(register: Register, pattern: tuple[Any, ...]) -> tuple[Any, Any]:
    """Find the orbits of the commuting symmetries of `pattern`, and its `Symmetry`."""
    from symfloq.symmetry.constrained_basis import create_orbits
    from symfloq.symmetry.detection import find_symmetry

    symmetry = find_symmetry(list(map(dict, pattern)), register)
    return create_orbits(symmetry.register, symmetry.group.abelian_subgroup, (), 0), symmetry
