"""The exact rotating frame, from the evolution over one period."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Values
from symfloq.algebra.coefficients.values import get_parameter_name
from symfloq.algebra.unitaries import (
    compute_adjoint,
    compute_exponential,
    compute_logarithm,
    compute_propagators,
    diagonalize_unitary,
)
from symfloq.arguments import validate_real
from symfloq.drives.drive import Drive
from symfloq.drives.lindbladian import Lindbladian
from symfloq.errors import ConvergenceError, InputError
from symfloq.evolution.frame import (
    Frame,
    compute_gauge_step_size,
    select_nearest_branch,
    validate_gauge,
    validate_times,
)
from symfloq.evolution.open_systems import solve_open_floquet
from symfloq.evolution.propagator import compute_evolution, evolve_block
from symfloq.limits import require_memory
from symfloq.symmetry.drive_blocks import DriveBlock, split_drive, to_dense
from symfloq.threads import limit_blas_threads

_MEAN_KICK_TOLERANCE = 1e-13
"""In the van Vleck gauge, the entries of the mean of K are below this: rounding error."""
_MAX_GAUGE_ITERATIONS = 200
_MAX_GRID_DOUBLINGS = 5
"""A kick whose mean has not converged within these limits crosses a branch cut of the logarithm."""


@dataclass(frozen=True, eq=False, repr=False)
class ExactFrame(Frame):
    """The exact frame of a periodic Hamiltonian, as `floquet` returns it."""

    energies: np.ndarray
    states: np.ndarray
    """The effective Hamiltonian's eigenvalues, and its eigenvectors as columns."""
    frequency: float | None
    gauge: str
    drive: Drive
    initial_rotation: np.ndarray | None
    """exp(iK(0)), or None for the identity."""

    @cached_property
    def hamiltonian(self) -> np.ndarray:  # type: ignore[override]
        """The effective Hamiltonian."""
        matrix = (self.states * self.energies) @ compute_adjoint(self.states)
        return (matrix + compute_adjoint(matrix)) / 2

    @property
    def _eigensystem(self) -> tuple[np.ndarray, np.ndarray]:
        return self.energies, self.states

    def kick(self, times: Any) -> np.ndarray:
        """Compute the kick operator K(t).

        Args:
            times: A time, or a one-dimensional array of times.

        Returns:
            Hermitian matrices with eigenvalues in (-π, π], of shape (len(times), d, d).

        Raises:
            InputError: If a time is not a finite number, or requires a gradient.
        """
        return compute_logarithm(self._compute_rotations(validate_times(times)))

    @property
    def initial_rotation_matrix(self) -> np.ndarray:
        return (
            np.eye(len(self.states), dtype=complex)
            if self.initial_rotation is None
            else self.initial_rotation
        )

    def _compute_inverse_rotations(self, times: np.ndarray) -> np.ndarray:
        return compute_adjoint(self._compute_rotations(times))

    def _transform_to_lab_frame(self, states: np.ndarray) -> np.ndarray:
        return (
            states
            if self.initial_rotation is None
            else compute_adjoint(self.initial_rotation) @ states
        )

    def _compute_rotations(self, times: np.ndarray) -> np.ndarray:
        """Return exp(iK(t)) = exp(-iH_F t) exp(iK(0)) U(t)† at each time."""
        sites = self.drive.register.description
        require_memory(96 * len(times) * self.states.size, f"{len(times)} kicks of {sites}")
        if self.frequency is not None:
            times = times - self.period * np.floor(times / self.period + 1e-14)
        if self.frequency is None or not (times > 0).any():
            return np.repeat(self.initial_rotation_matrix[None], len(times), axis=0)
        rotations = compute_propagators(self._eigensystem, times)
        rotations = (
            rotations if self.initial_rotation is None else rotations @ self.initial_rotation
        )
        rotations = rotations @ compute_adjoint(compute_evolution(self.drive, times)[0])
        rotations[times <= 0] = self.initial_rotation_matrix
        return rotations

    def __repr__(self) -> str:
        energies = np.array2string(self.quasienergies, precision=8, threshold=16)
        return (
            f"exact frame, {self.gauge} gauge, frequency {self.frequency}\nquasienergies {energies}"
        )


def floquet(
    hamiltonian: Any,
    values: Values = None,
    gauge: str = "magnus",
    *,
    t0: Any = 0,
    frequency: Any = None,
    sites: Any = None,
    boson_levels: Any = None,
) -> Any:
    """Compute the exact Floquet solution of a periodic Hamiltonian.

    Each eigenvalue of `.hamiltonian` is the branch ε + nΩ of a quasienergy that is nearest to the
    mode's mean energy. The high-frequency expansion converges to that branch.

    Args:
        hamiltonian: A periodic operator, a sequence or a `Lindbladian`.
        values: A number for each parameter, by name or by symbol.
        gauge: "magnus" for K(t0) = 0, or "van_vleck" for K of zero mean.
        t0: The start time of the Magnus gauge, as a number or an expression in the parameters.
        frequency: The angular frequency of an operator, if it is a subharmonic of the detected one.
        sites: A site count or a finite lattice. By default, all sites up to the last one in H.
        boson_levels: The number of Fock states of each boson: one integer, or a mapping from sites
            to integers. The result solves the projection of H on those states.

    Returns:
        The frame, with `.hamiltonian` and `.modes` of shape (d, d), `.quasienergies` of shape
        (d,), `.kick(times)` and `.evolution(times)`. A Lindbladian gives its `.propagator` and
        `.steady_state`.

    Raises:
        InputError: If H is not Hermitian, is not periodic or has odd fermion terms, or a value
            or `boson_levels` is missing or invalid.
        TooLargeError: If the matrices exceed the memory, or ‖H‖ times the period its limit.
        ConvergenceError: If H is singular, or no smooth kick has zero mean.
    """
    gauge = validate_gauge(gauge)
    if isinstance(hamiltonian, Lindbladian):
        if t0:
            raise InputError("a Lindbladian is solved from t = 0. Shift its time with .subs.")
        return solve_open_floquet(hamiltonian, values, frequency, sites, boson_levels)
    drive = Drive.from_model(hamiltonian, values, frequency, sites, boson_levels)
    if isinstance(t0, sympy.Expr):
        named_values = {get_parameter_name(key): value for key, value in (values or {}).items()}
        t0 = Operator.from_value(t0).substitute_values(named_values).coefficient(1)
    if (t0 := validate_real("t0", t0)) and gauge != "magnus":
        raise InputError("only the Magnus gauge has a start time t0.")
    size = drive.register.dimension
    require_memory(200 * size**2, f"the Floquet solution of {drive.register.description}")
    blocks = split_drive(drive)
    with limit_blas_threads(max(block.size for block in blocks)):
        spectra = [_solve_block(drive, block) for block in blocks]
    energies = np.concatenate([energies for energies, _ in spectra])
    lifted = [block.embed_vectors(part) for block, (_, part) in zip(blocks, spectra, strict=True)]
    states = np.concatenate(lifted, axis=1)
    frame = ExactFrame(energies, states, drive.frequency, gauge, drive, None)
    if drive.frequency is None or (gauge == "magnus" and not t0):
        return frame
    start = (
        compute_adjoint(frame._compute_rotations(np.array([t0]))[0])
        if t0
        else _find_van_vleck_rotation(frame)
    )
    return ExactFrame(energies, start @ states, drive.frequency, gauge, drive, start)


def _solve_block(drive: Drive, block: DriveBlock) -> tuple[np.ndarray, np.ndarray]:
    """Return one block's energies, on the branches nearest to the mean energies, and its modes."""
    if (frequency := drive.frequency) is None:
        return np.linalg.eigh(to_dense(block.operators[0]))
    phases, modes = diagonalize_unitary(evolve_block(drive, block, np.empty(0))[1])
    parts = zip(drive.mean_weights, [*block.operators, *block.pulses], strict=True)
    mean = reduce(add, [part if weight == 1 else weight * part for weight, part in parts if weight])
    return select_nearest_branch(-phases / drive.period, modes, mean, frequency)


def _find_van_vleck_rotation(frame: ExactFrame) -> np.ndarray:
    """Return the unitary W for which the logarithms of W·exp(iK(t)) have zero mean."""
    rotation, node_count = frame.initial_rotation_matrix, 16 + 8 * frame.drive.max_harmonic
    for _ in range(_MAX_GRID_DOUBLINGS):
        times, weights = frame.drive.create_quadrature(node_count)
        rotations, previous_mean, step_size = frame._compute_rotations(times), None, 1.0
        for iteration in range(_MAX_GAUGE_ITERATIONS):
            mean = np.tensordot(weights, compute_logarithm(rotation @ rotations), 1)
            if (error := np.abs(mean).max()) < _MEAN_KICK_TOLERANCE and not iteration:
                return rotation  # The result of the coarser grid holds on this one.
            if error < _MEAN_KICK_TOLERANCE:
                break
            if previous_mean is not None:
                overlap = (
                    np.vdot(previous_mean, mean) / np.vdot(previous_mean, previous_mean)
                ).real
                step_size = compute_gauge_step_size(step_size, overlap, error)
            rotation, previous_mean = compute_exponential(step_size * mean) @ rotation, mean
        else:
            break
        node_count *= 2
    raise ConvergenceError(
        "found no smooth kick of zero mean: the micromotion is too large for the van Vleck gauge. "
        "The Magnus gauge always exists."
    )
