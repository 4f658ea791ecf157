"""Matrices as their blocks in the symmetry sectors of a drive, where products cost far less."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from symfloq.algebra import Register
from symfloq.algebra.spaces.words import Word
from symfloq.drives.components import CONSTANT
from symfloq.drives.drive import Drive
from symfloq.learning.tensors import CPU, to_sparse_tensor
from symfloq.symmetry.drive_blocks import split_drive

_MAX_PACKED_SHARE = 0.8  # of the full matrix's entries; above it, padded blocks save no time


class DriveStructure(NamedTuple):
    """The words of each term and pulse, with a signed label for each distinct |weight|.

    The symmetries and the Lie algebra depend on nothing else, so a sweep computes them once.
    """

    register: Register
    terms: tuple[tuple[tuple[Word, ...], tuple[int, ...]], ...]

    @classmethod
    def from_drive(cls, drive: Drive) -> DriveStructure:
        terms = []
        for weights in drive.all_weights:
            labels = {abs(weight): k for k, weight in enumerate(weights.values(), 1)}
            signed_labels = [labels[c] if c > 0 else -labels[-c] for c in weights.values()]
            terms.append((tuple(weights), tuple(signed_labels)))
        return cls(drive.register, tuple(terms))

    def create_generic_drive(self) -> Drive:
        """Return a drive with this structure and random weights, so nothing cancels by chance."""
        rng, terms = np.random.default_rng(0), []
        for words, labels in self.terms:
            magnitudes = rng.uniform(1, 2, 1 + len(words))
            weights = (magnitudes[k] if k > 0 else -magnitudes[-k] for k in labels)
            terms.append(dict(zip(words, weights, strict=True)))
        shapes, active = (CONSTANT,) * len(terms), np.ones((1, len(terms)), bool)
        return Drive(self.register, None, 0, tuple(terms), shapes, np.array([np.inf]), active)


class SectorPacking:
    """Packs matrices into their blocks in invariant subspaces with the given `bases`.

    Blocks are padded with zeros to one size, and small subspaces share a block. `shape` is that of
    a packed matrix, or None if matrices are left as they are.
    """

    def __init__(self, bases: list[sparse.csc_array], device: torch.device) -> None:
        size = max((basis.shape[1] for basis in bases), default=0)
        groups: list[list[sparse.csc_array]] = []
        for basis in sorted(bases, key=lambda basis: -basis.shape[1]):  # first-fit bin packing
            candidates = (g for g in groups if sum(b.shape[1] for b in g) + basis.shape[1] <= size)
            if (group := next(candidates, None)) is None:
                groups.append(group := [])
            group.append(basis)
        is_smaller = groups and len(groups) * size**2 < _MAX_PACKED_SHARE * bases[0].shape[0] ** 2
        self.shape = (len(groups), size, size) if is_smaller else None
        if is_smaller:
            blocks = [sparse.hstack(group, format="csc") for group in groups]
            for block in blocks:
                block.resize(block.shape[0], size)
            columns = sparse.hstack(blocks).astype(np.complex128)
            self._basis = to_sparse_tensor(columns, device)
            self._adjoint = to_sparse_tensor(columns.conj().T, device)

    def pack_matrices(self, matrices: Tensor) -> Tensor:
        """Return the blocks of a batch of Hermitian matrices."""
        if self.shape is None:
            return matrices
        blocks = matrices.new_empty(len(matrices), *self.shape)
        for block, matrix in zip(blocks, matrices, strict=True):
            transformed = _change_basis(self._adjoint, matrix).reshape(self.shape[:2] * 2)
            block.copy_(transformed.diagonal(dim1=0, dim2=2).permute(2, 0, 1))
        return blocks

    def unpack_blocks(self, blocks: Tensor) -> Tensor:
        """Invert `pack_matrices`."""
        if self.shape is None:
            return blocks
        matrices = blocks.new_empty(len(blocks), len(self._basis), len(self._basis))
        for matrix, block in zip(matrices, blocks, strict=True):
            matrix.copy_(_change_basis(self._basis, torch.block_diag(*block)))
        return matrices


NO_SECTORS = SectorPacking([], CPU)


@lru_cache(maxsize=8)
def find_sectors(structure: DriveStructure, device: torch.device) -> SectorPacking:
    """Return the packing for the symmetry sectors of every drive with this structure."""
    blocks = split_drive(structure.create_generic_drive())
    return SectorPacking([block.basis for block in blocks if block.basis is not None], device)


def _change_basis(basis: Tensor, matrix: Tensor) -> Tensor:
    """Return B M B†, for a sparse B and a Hermitian M."""
    return basis @ (basis @ matrix).mH.contiguous().resolve_conj()
