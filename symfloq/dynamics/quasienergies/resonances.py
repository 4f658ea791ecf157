"""The avoided crossings of tracked Floquet modes.

Near one, two modes see a field h = (detuning, gap) that moves on a straight line. Its length is
their distance in quasienergy, and it turns by twice the angle by which the modes rotate. Two
points so give the line, whose distance from the origin is the gap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from symfloq.dynamics.quasienergies.tracking import Modes

_MIN_STEP_MIXING = 0.01
"""A crossing within one step is avoided if the two modes exchange this weight in that step."""
_MIN_EXCHANGE = 0.3
"""A minimum of the distance is a resonance if the modes exchange this weight around it.

Between the points of twice the minimal distance, two isolated levels exchange 0.75.
"""


class Resonance(NamedTuple):
    """An avoided crossing of two modes."""

    position: float
    """The value of the parameter at which the distance is smallest."""
    first_mode: int
    second_mode: int
    photons: int
    """The n with ε[second_mode] - ε[first_mode] ≈ nΩ."""
    gap: float
    is_resolved: bool
    """Whether the modes stay on their branches. If not, they cross and keep their character."""


def find_resonances(axis: np.ndarray, frequencies: np.ndarray, modes: Modes) -> list[Resonance]:
    """Return the resonances of the modes on a line with the ascending values `axis`."""
    resonances = []
    for first in range(modes.quasienergy.shape[1] - 1):
        differences = modes.quasienergy[:, first + 1 :] - modes.quasienergy[:, first, None]
        photons = np.rint(differences / frequencies[:, None])
        detunings = differences - photons * frequencies[:, None]
        for column, left, right in _list_candidates(detunings, photons):
            second, detuning = first + 1 + column, detunings[:, column]
            pair = modes.vectors[:, :, first], modes.vectors[:, :, second]
            is_resolved = right - left == 2
            if not (_is_avoided_minimum if is_resolved else _is_avoided_step)(pair, detuning, left):
                continue
            angle = 2 * np.arctan2(*np.sqrt(_compute_weights(pair, left, right)))
            start, end = detuning[left], detuning[right] * np.exp(1j * angle)
            fraction = np.clip((start / (start - end)).real, 0, 1)
            gap = min(abs(start + fraction * (end - start)), *abs(detuning[left : right + 1]))
            position = axis[left] + fraction * (axis[right] - axis[left])
            photon_count = int(photons[left, column])
            resonances.append(Resonance(position, first, second, photon_count, gap, is_resolved))
    return sorted(resonances)


def _list_candidates(detunings: np.ndarray, photons: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Yield (column, left, right) for each change of sign, and for each minimum without one."""
    is_same_branch = photons[:-1] == photons[1:]
    keeps_sign = np.signbit(detunings[:-1]) == np.signbit(detunings[1:])
    for left, column in np.argwhere(is_same_branch & ~keeps_sign).tolist():
        yield column, left, left + 1
    changes, is_regular = np.diff(np.abs(detunings), axis=0), is_same_branch & keeps_sign
    is_minimum = (changes[:-1] < 0) & (changes[1:] >= 0) & is_regular[:-1] & is_regular[1:]
    for left, column in np.argwhere(is_minimum).tolist():
        yield column, left, left + 2


def _compute_weights(pair: tuple[np.ndarray, ...], left: int, right: int) -> tuple[float, float]:
    """Return the weight that two modes exchange between two points, and the one that they keep."""
    (a, b), (c, d) = ([abs(np.vdot(u[left], v[right])) for v in pair] for u in pair)
    return b * c, a * d


def _is_avoided_step(pair: tuple[np.ndarray, ...], detuning: np.ndarray, left: int) -> bool:
    """Resonant mixing peaks at the crossing, while a smooth rotation grows with the distance."""
    mixing = _compute_weights(pair, left, left + 1)[0]
    outer = max(left - 1, 0), min(left + 2, len(detuning) - 1)
    return mixing >= _MIN_STEP_MIXING and _compute_weights(pair, *outer)[0] < mixing


def _is_avoided_minimum(pair: tuple[np.ndarray, ...], detuning: np.ndarray, left: int) -> bool:
    """Compare the modes where the distance has doubled, or else has stopped growing."""
    distances, center, ends = np.abs(detuning), left + 1, []
    for direction in (-1, 1):
        outward = distances[center + direction :: direction]
        continues = outward[:-1] < np.minimum(2 * distances[center], outward[1:])
        ends.append(center + direction * (1 + int(np.append(continues, False).argmin())))
    return _compute_weights(pair, *ends)[0] >= _MIN_EXCHANGE
