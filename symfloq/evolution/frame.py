"""The base class and the gauge conventions of exact and learned rotating frames."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from symfloq.algebra.unitaries import (
    compute_adjoint,
    compute_exponential,
    compute_propagators,
    find_clusters,
)
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError

GAUGES = ("magnus", "van_vleck")
_ZONE_EDGE_TOLERANCE = 1e-12
"""A quasienergy within this fraction of Ω of ±Ω/2 is at the edge, up to rounding."""
_BRANCH_TIE_TOLERANCE = 1e-9
"""Branches whose distances from the mean energy agree to this fraction of Ω count as tied."""
_MAX_STEP_SIZE = 1e3
_MAX_STEP_ANGLE = 0.02
"""An accelerated gauge step stays below this angle, where the mean of K responds linearly."""


def validate_gauge(gauge: Any) -> str:
    """Return the name of the gauge, or raise `InputError` if it is unknown."""
    if gauge not in GAUGES:
        raise InputError(f'the gauge must be "magnus" or "van_vleck"; got {gauge!r}.')
    return str(gauge)


def validate_times(times: Any) -> np.ndarray:
    """Return `times` as a one-dimensional array of finite floats, or raise `InputError`."""
    require_no_gradient("times", times)
    try:
        array = np.atleast_1d(np.asarray(times, float))
    except TypeError, ValueError:
        array = np.array([np.nan])
    if array.ndim != 1 or not np.isfinite(array).all():
        raise InputError("the times must be a list of finite numbers.")
    return array


def fold_quasienergies(energies: np.ndarray, frequency: float | None) -> np.ndarray:
    """Fold energies into [-Ω/2, Ω/2). One at the edge, up to rounding, becomes -Ω/2."""
    if frequency is None:
        return energies
    folded = energies - frequency * np.floor(energies / frequency + (0.5 + _ZONE_EDGE_TOLERANCE))
    folded[folded < frequency * (_ZONE_EDGE_TOLERANCE - 0.5)] = -frequency / 2
    return folded


def select_nearest_branch(
    energies: np.ndarray, modes: np.ndarray, mean: Any, frequency: float, resolution: float = 1e-13
) -> tuple[np.ndarray, np.ndarray]:
    """Choose for each quasienergy the branch ε + nΩ that is nearest to its mean energy.

    Args:
        energies: The quasienergies, of shape (d,).
        modes: The Floquet modes as columns, of shape (d, d).
        mean: The time average of H, as a dense or sparse matrix.
        frequency: Ω.
        resolution: Modes whose quasienergies differ by less than this fraction of Ω are
            degenerate, and are rotated to diagonalize `mean`.

    Returns:
        The unfolded energies and their modes, in the order of the quasienergies.
    """
    energies = fold_quasienergies(energies, frequency)
    order = energies.argsort()
    energies, modes = energies[order], modes.take(order, 1)
    images = mean @ modes
    means = np.vecdot(modes.T, images.T).real
    for cluster in find_clusters(energies, resolution * frequency):
        means[cluster], rotation = np.linalg.eigh(
            compute_adjoint(modes[:, cluster]) @ images[:, cluster]
        )
        modes[:, cluster] = modes[:, cluster] @ rotation
    branches = np.ceil((means - energies) / frequency - (0.5 + _BRANCH_TIE_TOLERANCE))
    return energies + frequency * branches, modes


def compute_gauge_step_size(step_size: float, overlap: float, max_entry: float) -> float:
    """Return the Barzilai-Borwein step size for the next rotation toward the van Vleck gauge.

    A unit step converges slowly where the spectrum of K spans π.

    Args:
        step_size: The multiple of the mean of K by which the frame was last rotated.
        overlap: The projection of the new mean on the previous one, as a fraction of that.
        max_entry: The largest magnitude of an entry of the new mean.
    """
    estimate = step_size / max(1 - overlap, 1 / _MAX_STEP_SIZE)
    return max(1, min(estimate, _MAX_STEP_ANGLE / max_entry, _MAX_STEP_SIZE))


class Frame(ABC):
    """A frame exp(iK(t)) in which the Hamiltonian is static.

    The evolution from 0 to t is exp(-iK(t)) exp(-i·hamiltonian·t) exp(iK(0)).
    """

    hamiltonian: np.ndarray
    """The effective Hamiltonian."""
    frequency: float | None
    """The drive's angular frequency, or None without a drive."""

    @abstractmethod
    def kick(self, times: Any) -> np.ndarray:
        """Compute the kick operator K(t).

        Args:
            times: A time, or a one-dimensional array of times.

        Returns:
            Hermitian matrices, of shape (len(times), d, d).

        Raises:
            InputError: If a time is not a finite number, or requires a gradient.
        """

    @property
    def period(self) -> float:
        """2π over the frequency."""
        if self.frequency is None:
            raise InputError("the Hamiltonian has no drive, and so no period.")
        return 2 * np.pi / self.frequency

    @cached_property
    def _eigensystem(self) -> tuple[np.ndarray, np.ndarray]:
        """The effective Hamiltonian's energies and states."""
        return np.linalg.eigh(self.hamiltonian)

    def _compute_inverse_rotations(self, times: np.ndarray) -> np.ndarray:
        """Return exp(-iK) at each time."""
        return compute_exponential(self.kick(times))

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        energies, states = self._eigensystem
        folded = fold_quasienergies(energies, self.frequency)
        order = folded.argsort(kind="stable")
        return folded[order], self._transform_to_lab_frame(states.take(order, 1))

    def _transform_to_lab_frame(self, states: np.ndarray) -> np.ndarray:
        """Transform states of the rotating frame to the laboratory frame, at t = 0."""
        initial_kick = self.kick([0.0])[0]
        return compute_exponential(initial_kick) @ states if initial_kick.any() else states

    @property
    def quasienergies(self) -> np.ndarray:
        """The quasienergies, sorted, in [-Ω/2, Ω/2)."""
        return self._spectrum[0]

    @property
    def modes(self) -> np.ndarray:
        """The orthonormal Floquet modes at t = 0, as columns in the order of the quasienergies."""
        return self._spectrum[1]

    @property
    def propagator(self) -> np.ndarray:
        """The evolution over the first period."""
        return (self.modes * np.exp(-1j * self.quasienergies * self.period)) @ compute_adjoint(
            self.modes
        )

    def evolution(self, times: Any) -> np.ndarray:
        """Compute the evolution operator from 0 to each time.

        Args:
            times: A time, or a one-dimensional array of times.

        Returns:
            Unitary matrices, of shape (len(times), d, d).

        Raises:
            InputError: If a time is not a finite number, or requires a gradient.
        """
        times = validate_times(times)
        effective = compute_propagators(self._eigensystem, times)
        return (
            self._compute_inverse_rotations(times)
            @ effective
            @ compute_adjoint(self._compute_inverse_rotations(np.zeros(1)))
        )
