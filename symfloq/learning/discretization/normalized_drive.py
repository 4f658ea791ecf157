"""A `Drive` as tensors in units of Ω, evaluated at the positions of a time grid."""

import numpy as np
import torch
from torch import Tensor

from symfloq.drives.drive import Drive
from symfloq.learning.discretization.dressing import SampledDrive
from symfloq.learning.discretization.grids import Array, PeriodPartition
from symfloq.learning.discretization.sectors import NO_SECTORS, DriveStructure, find_sectors
from symfloq.learning.discretization.stencils import Stencil
from symfloq.learning.tensors import apply_along_time


class NormalizedDrive:
    """H/Ω = offset + static + Σ amplitudes · operators, with the pulses' generators last.

    Attributes:
        source: The drive in the user's units.
        terms: `static` and then the `operators`, in symmetry sectors if `use_sectors`.
        offset: A multiple of the identity. No frame changes it, and it would add rounding error.
    """

    def __init__(
        self, drive: Drive, partition: PeriodPartition, device: torch.device, use_sectors: bool
    ):
        self.source, self.partition, self.device = drive, partition, device
        self.structure = DriveStructure.from_drive(drive)
        self.sectors = find_sectors(self.structure, device) if use_sectors else NO_SECTORS
        self.energy_unit, self.dimension = drive.frequency or 1.0, drive.register.dimension
        pulses = [generator.matrix(sites=drive.register) for _, generator in drive.pulses]
        matrices = np.array([*drive.matrices / self.energy_unit, *pulses], dtype=complex)
        self.offset = float(matrices[0].trace().real) / self.dimension
        matrices[0].flat[:: self.dimension + 1] -= self.offset
        self.terms = self.sectors.pack_matrices(torch.from_numpy(matrices).to(device))
        self.static, self.operators = self.terms[0], self.terms[1:]

    def to_physical(self, blocks: Tensor) -> Tensor:
        """Convert a batch of dressed Hamiltonians to the user's units and basis."""
        identity = torch.eye(self.dimension, dtype=blocks.dtype, device=blocks.device)
        return self.energy_unit * self.sectors.unpack_blocks(blocks).add(
            identity, alpha=self.offset
        )

    def compute_amplitudes(self, positions: Array) -> Array:
        """Return the amplitudes at `positions`, of shape (positions, operators)."""
        drive, partition = self.source, self.partition
        times = partition.to_fractions(positions) * (drive.period if drive.frequency else 0)
        if partition.kind == "smooth":
            return drive.evaluate_active_amplitudes(0, times)[:, 1:]
        pieces = partition.get_pieces(positions) if partition.kind == "steps" else None
        amplitudes = drive.evaluate_amplitudes(times, pieces)[:, 1:]
        if not drive.pulses:
            return amplitudes
        pulse_segments = np.flatnonzero(~np.array(partition.time_mask))
        in_pulse = positions.astype(int)[:, None] == pulse_segments
        pulse_amplitudes = in_pulse / np.array(partition.durations)[pulse_segments]
        return np.hstack([amplitudes * ~in_pulse.any(axis=1, keepdims=True), pulse_amplitudes])

    def compute_mean_hamiltonian(self) -> Tensor:
        """Return the mean of H/Ω that selects the quasienergy branch, without the offset."""
        weights = self.terms.real.new_tensor(self.source.mean_weights)
        weights[len(self.source.matrices) :] /= self.energy_unit  # pulses are angles, in any unit
        return apply_along_time(weights[None], self.terms)[0]

    def sample_hamiltonian(
        self, stencil: Stencil, amplitudes: Array, strength: float = 1.0
    ) -> SampledDrive:
        """Return `strength` times H at a stencil's positions, where it has `amplitudes`."""
        varying = apply_along_time(stencil.matrix.new_tensor(strength * amplitudes), self.operators)
        static = self.static if strength == 1 else strength * self.static
        return SampledDrive(static, varying, stencil, self.dimension)
