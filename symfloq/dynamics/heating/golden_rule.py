"""What the dense and the sampled golden rule share: the kernel, and the relaxing energy.

    S_m = Σ_ab p_a |⟨b|V_m|a⟩|² δ(E_b - E_a - mΩ)

The kernel for δ is the power spectrum of the window sin³(πt/L) on 0 < t < L. It is positive and
close to a Gaussian, and its tails fall as ω^-8, so the large weight of V_m near ω = 0 stays out.
"""

from typing import NamedTuple

import numpy as np

from symfloq.dynamics.heating.dressing import DressedDrive
from symfloq.symmetry.charges import find_charges
from symfloq.symmetry.detection import flatten_register

BROADENING_FACTORS = (1, 2)
"""Each sum is evaluated at these multiples of the broadening."""
_WINDOW_SQUARE_MEAN = 5 / 16
_BROADENING_TIMES_LENGTH = 3 * np.pi / 5**0.5


class TransitionSums(NamedTuple):
    """The ingredients of a rate."""

    spectra: np.ndarray
    """S_m, at [sample, broadening factor, m - 1]. An exact sum is one sample."""
    min_relative_error: float
    """The sampling error that the number of states implies; 0 for an exact sum."""
    variance: float
    """The variance of the relaxing energy, at infinite temperature."""
    energy_deficit: float
    """The energy at infinite temperature less that at β."""


def get_window_length(broadening: float) -> float:
    """Return the L for which the kernel has the standard deviation `broadening`."""
    return float(_BROADENING_TIMES_LENGTH / broadening)


def evaluate_window(times: np.ndarray, length: float) -> np.ndarray:
    """Return w(t), scaled so that |∫ w e^(iωt) dt|² integrates to 1 over ω."""
    window = np.sin(np.pi * np.clip(times / length, 0, 1)) ** 3
    return window / np.sqrt(2 * np.pi * _WINDOW_SQUARE_MEAN * length)


def evaluate_kernel(detunings: np.ndarray, broadening: float) -> np.ndarray:
    """Return |∫ w e^(iωt) dt|² at ω = `detunings`."""
    length = get_window_length(broadening)
    x = detunings * length / (2 * np.pi)
    transform = 3 * (np.sinc(x - 0.5) + np.sinc(x + 0.5)) + np.sinc(x - 1.5) + np.sinc(x + 1.5)
    return length * (transform / 8) ** 2 / (2 * np.pi * _WINDOW_SQUARE_MEAN)


def compute_sector_means(dressed: DressedDrive, diagonal: np.ndarray) -> np.ndarray:
    """Return for each basis state the energy to which it relaxes.

    That is the mean of `diagonal`, the diagonal of H_F, over the states with the same conserved
    charges: the energy of a conserved particle number or magnetization does not relax.
    """
    register, labels = dressed.drive.register, np.zeros(len(diagonal), int)
    operators = [register.map_to_positions(weights) for weights in dressed.drive.all_weights]
    for charge in find_charges(operators, flatten_register(register)):
        values = np.unique(charge.evaluate_states(np.arange(len(labels))), return_inverse=True)[1]
        labels = np.unique(labels * (values.max() + 1) + values, return_inverse=True)[1]
    return (np.bincount(labels, diagonal) / np.bincount(labels))[labels]
