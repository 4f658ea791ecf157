"""The golden rule as an exact sum over the eigenstates of H_F."""

from functools import partial

import numpy as np

from symfloq.algebra.matrices import build_dense
from symfloq.algebra.unitaries import compute_adjoint
from symfloq.dynamics.heating import golden_rule
from symfloq.dynamics.heating.dressing import DressedDrive, Nodes
from symfloq.evolution.frame import Frame
from symfloq.limits import require_memory


def sum_transitions(
    dressed: DressedDrive, beta: float, broadening: float
) -> golden_rule.TransitionSums:
    """Diagonalize H_F, and sum over all pairs of its levels."""
    register, frame = dressed.drive.register, dressed.frame
    hamiltonian = (
        frame.hamiltonian
        if isinstance(frame, Frame)
        else build_dense(register, [dressed.static_weights])[0]
    )
    terms = build_dense(register, dressed.drive.all_weights)
    harmonics = dressed.select_nodes(partial(_compute_harmonics, dressed, terms))[1]
    energies, states = np.linalg.eigh(hamiltonian)
    populations = np.exp(-beta * energies - np.max(-beta * energies))
    populations /= populations.sum()
    spectra = np.zeros((1, len(golden_rule.BROADENING_FACTORS), len(harmonics)))
    for index, harmonic in enumerate(harmonics):
        elements = compute_adjoint(states) @ harmonic @ states
        weights = len(states) * np.abs(elements) ** 2 * populations
        detunings = energies[:, None] - energies - (index + 1) * dressed.frequency
        spectra[0, :, index] = [
            np.sum(weights * golden_rule.evaluate_kernel(detunings, factor * broadening))
            for factor in golden_rule.BROADENING_FACTORS
        ]
    means = golden_rule.compute_sector_means(dressed, hamiltonian.diagonal().real)
    variance = np.linalg.norm(hamiltonian - np.diag(means)) ** 2 / len(means)
    deficit = (means @ np.abs(states) ** 2 - energies) @ populations
    return golden_rule.TransitionSums(spectra, 0.0, float(variance), float(deficit))


def _compute_harmonics(dressed: DressedDrive, terms: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Return V_m/√d. In the eigenbasis of K, its derivative enters through divided differences."""
    size, count = terms.shape[1], nodes.weights.shape[1]
    require_memory(16 * size**2 * (4 * count + 12), f"{count} harmonics of {size} states")
    harmonics = np.zeros((count, size, size), complex)
    for amplitudes, kick, derivative, weights in zip(*nodes, strict=True):
        angles, states = np.linalg.eigh(dressed.to_kick_matrix(kick))
        adjoint, differences = compute_adjoint(states), angles[:, None] - angles
        half_phases = np.exp(0.5j * differences)
        matrix = half_phases * (adjoint @ np.tensordot(amplitudes, terms, 1) @ states)
        matrix -= np.sinc(differences / (2 * np.pi)) * (
            adjoint @ dressed.to_kick_matrix(derivative) @ states
        )
        harmonics += np.multiply.outer(weights, states @ (half_phases * matrix) @ adjoint)
    return harmonics / np.sqrt(size)
