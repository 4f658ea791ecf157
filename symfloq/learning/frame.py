"""The result of training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from symfloq.drives.drive import Drive
from symfloq.evolution.frame import Frame, validate_times
from symfloq.learning.discretization.dressing import DressedHamiltonian
from symfloq.learning.discretization.grids import Array, PeriodPartition
from symfloq.learning.discretization.kick_space import KickSpace
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.samples import KickCoordinates, KickSamples
from symfloq.learning.discretization.sectors import (
    NO_SECTORS,
    DriveStructure,
    SectorPacking,
    find_sectors,
)
from symfloq.learning.discretization.stencils import Stencil
from symfloq.learning.network import KickRNN, Network
from symfloq.learning.tensors import CPU, compute_max_abs, get_hermitian_part, isolate_torch
from symfloq.limits import require_memory


@dataclass(frozen=True, eq=False, repr=False)
class LearnedFrame(Frame):
    """A frame exp(iK(t)) that a recurrent network has learned.

    Attributes:
        hamiltonian: The mean of the dressed Hamiltonian H_r over a period, of shape (d, d).
        frequency: The drive's angular frequency, or None without a drive.
        residual: The RMS time variation of H_r over that of H, on the training times and between
            them. With another objective, the square root of its loss over its loss at K = 0.
        failure: Why training stopped above the tolerance, or None if it converged.
        history: The square root of the training loss over the loss at K = 0, at the start and
            after each step.
        network_residual: The residual of the network's frame, before any polishing.
        gauge: "magnus" or "van_vleck", or None for another objective.
        drive: H(t), at the values for which the frame was learned.
    """

    hamiltonian: np.ndarray
    frequency: float | None
    residual: float
    failure: str | None
    history: np.ndarray
    tolerance: float
    polished: bool
    network_residual: float
    gauge: str | None
    recipe: str
    seed: int
    restarts: int
    drive: Drive
    weights: Network
    samples: KickCoordinates
    partition: PeriodPartition

    @property
    def converged(self) -> bool:
        """Whether training finished with the residual within the tolerance."""
        return self.failure is None

    @property
    def space(self) -> KickSpace:
        """The basis of operators in which K is expanded."""
        return self.samples.space

    @cached_property
    def network(self) -> KickRNN:
        """The torch module: `space.matrices(network())` is K at `times`, before any polishing."""
        with isolate_torch(len(self.hamiltonian)):
            return KickRNN(self.weights)

    @property
    def steps(self) -> int:
        """The number of training steps. A change of grid or a restart counts as one."""
        return len(self.history) - 1

    @property
    def times(self) -> np.ndarray:
        """The training times. Several coincide at a pulse."""
        fractions = self.partition.to_fractions(self.samples.grid.positions)
        return fractions * self.period if self.frequency else fractions

    def kick(self, times: Any) -> np.ndarray:
        """Evaluate the kick operator K(t).

        Args:
            times: Real times, of shape (n,).

        Returns:
            Hermitian matrices, of shape (n, d, d).

        Raises:
            InputError: If `times` is not a list of finite numbers.
            TooLargeError: If the result would not fit in memory.
        """
        positions = self._to_positions(times)
        with isolate_torch(len(self.hamiltonian)):
            sectors, samples = self._packed_samples
            return sectors.unpack_blocks(samples.interpolate_kicks(positions)).numpy()

    def dressed(self, times: Any) -> np.ndarray:
        """Evaluate the dressed Hamiltonian H_r = U H U† + i (dU/dt) U†.

        Args:
            times: Real times, of shape (n,). A time between two steps belongs to the later one.

        Returns:
            Hermitian matrices, of shape (n, d, d).

        Raises:
            InputError: If `times` is not a list of finite numbers.
            TooLargeError: If the result would not fit in memory.
        """
        positions = self._to_positions(times, after_pulses=True)
        with isolate_torch(len(self.hamiltonian)):
            sectors, samples = self._packed_samples
            drive = NormalizedDrive(self.drive, self.partition, CPU, sectors is not NO_SECTORS)
            matrices, weights = samples.grid.build_interpolation(positions), np.ones(len(positions))
            stencil = Stencil(positions, weights, matrices, self.partition.time_mask, CPU)
            sampled = drive.sample_hamiltonian(stencil, drive.compute_amplitudes(positions))
            varying = get_hermitian_part(DressedHamiltonian(sampled, samples.shifts).varying)
            return drive.to_physical(varying + sampled.static).numpy()

    @cached_property
    def _packed_samples(self) -> tuple[SectorPacking, KickSamples]:
        """The samples in the symmetry sectors of the drive, if K is block diagonal in them."""
        sectors = find_sectors(DriveStructure.from_drive(self.drive), CPU)
        blocks = sectors.pack_matrices(kicks := self.samples.kicks)
        tolerance = 1e-9 * compute_max_abs(kicks)
        if sectors.shape and compute_max_abs(sectors.unpack_blocks(blocks) - kicks) <= tolerance:
            return sectors, KickSamples(self.samples.grid, blocks)
        return NO_SECTORS, self.samples

    def _to_positions(self, times: Any, after_pulses: bool = False) -> Array:
        times = validate_times(times)
        entry_count = len(times) * (self.hamiltonian.size + self.samples.grid.size)
        require_memory(160 * entry_count, f"the frame at {len(times)} times")
        fractions = times / self.period if self.frequency else 0 * times
        return self.partition.to_positions(fractions, after_pulses)

    def __repr__(self) -> str:
        status = "converged" if self.converged else f"NOT converged: {self.failure}"
        return (
            f"<LearnedFrame of {len(self.hamiltonian)} states, residual {self.residual:.1e}"
            f"{', polished' if self.polished else ''}, {status}>"
        )
