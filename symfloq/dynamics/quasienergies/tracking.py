"""The continuation of Floquet modes along a line, by their overlaps at t = 0."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from symfloq.algebra.unitaries import compute_adjoint, diagonalize_unitary, find_clusters
from symfloq.dynamics.quasienergies.propagators import PeriodSolutions

_DEGENERACY_TOLERANCE = 1e-10
"""Eigenphases this close are equal within the propagator's error, which would fix their modes."""


class Modes(NamedTuple):
    """The Floquet modes at one point or, on a first axis, at several."""

    quasienergy: np.ndarray
    mean_energy: np.ndarray
    overlap: np.ndarray
    """The squared overlap with the vector that each mode continues."""
    vectors: np.ndarray
    """The modes at t = 0, as columns."""


def select_point[Arrays: (Modes, PeriodSolutions)](arrays: Arrays, index: int) -> Arrays:
    """Return the entries of one point of a line."""
    return type(arrays)(*(array[index] for array in arrays))


def label_modes(solution: PeriodSolutions, undriven_states: np.ndarray) -> Modes:
    """Order the modes as `undriven_states`, on the branches nearest to their mean energies."""
    modes = _match_modes(solution, undriven_states)
    return _shift_branches(modes, modes.mean_energy, solution.frequency)


def track_modes(solutions: PeriodSolutions, start_index: int, start: Modes) -> Modes:
    """Continue the modes `start` of the point `start_index` to both ends of the line."""
    line = {start_index: start}
    for direction, stop in ((1, len(solutions.frequency)), (-1, -1)):
        for index in range(start_index + direction, stop, direction):
            line[index] = _continue_modes(
                line[index - direction],
                select_point(solutions, index - direction),
                select_point(solutions, index),
            )
    return Modes(*map(np.array, zip(*(line[index] for index in sorted(line)), strict=True)))


def _continue_modes(previous: Modes, old: PeriodSolutions, new: PeriodSolutions) -> Modes:
    """Take one step. First-order theory selects the branch, since ε may move by more than Ω/2."""
    vectors = previous.vectors
    static_shift = np.vecdot(vectors.T, ((new.undriven - old.undriven) @ vectors).T).real
    # Ω ∂ε/∂Ω is the quasienergy less the mean energy.
    frequency_shift = (previous.quasienergy - previous.mean_energy) * (
        new.frequency / old.frequency - 1
    )
    expected = previous.quasienergy + static_shift + frequency_shift
    return _shift_branches(_match_modes(new, vectors), expected, new.frequency)


def _shift_branches(modes: Modes, expected: np.ndarray, frequency: float) -> Modes:
    branches = np.rint((expected - modes.quasienergy) / frequency)
    return modes._replace(quasienergy=modes.quasienergy + frequency * branches)


def _match_modes(solution: PeriodSolutions, references: np.ndarray) -> Modes:
    """Assign one mode to each column of `references`, with the largest sum of squared overlaps."""
    phases, vectors = diagonalize_unitary(solution.propagator)
    overlaps = compute_adjoint(references) @ vectors
    for cluster in _find_degenerate_phases(phases):
        # Any basis of a degenerate level is one of modes: take that nearest to the references.
        rows = np.argsort(-np.linalg.norm(overlaps[:, cluster], axis=1))[: len(cluster)]
        left, _, right = np.linalg.svd(overlaps[np.ix_(rows, cluster)])
        rotation = compute_adjoint(left @ right)
        vectors[:, cluster] = vectors[:, cluster] @ rotation
        overlaps[:, cluster] = overlaps[:, cluster] @ rotation
    weights = overlaps.real**2 + overlaps.imag**2
    rows, order = linear_sum_assignment(weights, maximize=True)
    vectors = vectors[:, order]
    return Modes(
        phases[order] * (-solution.frequency / (2 * np.pi)),
        np.vecdot(vectors.T, (solution.energy_average @ vectors).T).real,
        weights[rows, order],
        vectors,
    )


def _find_degenerate_phases(phases: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each set of equal phases, also of one that lies across ±π."""
    ascending = np.sort(phases)
    gaps = np.append(ascending[1:], ascending[0] + 2 * np.pi) - ascending
    if gaps.min() > _DEGENERACY_TOLERANCE:
        return []
    shifted = (phases - ascending[gaps.argmax()] - gaps.max() / 2) % (2 * np.pi)
    order = shifted.argsort()
    return [order[cluster] for cluster in find_clusters(shifted[order], _DEGENERACY_TOLERANCE)]
