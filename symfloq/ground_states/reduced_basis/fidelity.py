"""The fidelity susceptibility χ = Σ_n |⟨n|∂H|0⟩|²/(E_n - E_0)², with n outside the ground level.

It is the squared norm of the response y, which solves (H - E_0) y = ∂H|0⟩ outside the level. On a
degenerate level it is averaged over the level's states.
"""

from collections import defaultdict

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from symfloq.algebra import matrices
from symfloq.errors import ConvergenceError
from symfloq.ground_states.exact.levels import ClassicalLevels
from symfloq.ground_states.family import HamiltonianFamily
from symfloq.ground_states.reduced_basis.greedy import GreedySolver
from symfloq.ground_states.reduced_basis.reduced_model import ReducedBasis
from symfloq.ground_states.reduced_basis.sector_states import SectorTracker

_RELATIVE_RESIDUAL = 1e-4
"""A reduced response with a larger relative residual is solved again in the full sector."""
_MAX_BASIS_SIZE = 480
"""Full responses enlarge the basis only up to this size, as the reduced solve costs size³."""


def compute_susceptibility(family: HamiltonianFamily, solver: GreedySolver) -> np.ndarray:
    """Compute χ at [parameter, point], for the points that `solver` has certified."""
    total, counts = np.zeros(family.weight_derivatives.shape[:2]), np.zeros(len(family.weights))
    for tracker in solver.trackers.values() if len(total) else ():
        multiplicity = tracker.basis.sector.multiplicity
        levels = defaultdict(list)
        for point, row in zip(tracker.points, tracker.accepted, strict=True):
            levels[point].append(row)
        for point, rows in levels.items():
            total[:, point] += multiplicity * _compute_response_norms(
                family, solver, tracker, point, rows
            )
            counts[point] += multiplicity * len(rows)
    return total / counts.clip(1)


def _compute_response_norms(
    family: HamiltonianFamily,
    solver: GreedySolver,
    tracker: SectorTracker,
    point: int,
    rows: list[np.ndarray],
) -> np.ndarray:
    """Compute Σ|y|² over a level's states in one sector, in the reduced basis if it suffices."""
    basis, level = tracker.basis, tracker.pad_coordinates(rows)
    weights, weight_derivatives, energy = (
        family.weights[point],
        family.weight_derivatives[:, point],
        solver.energies[point],
    )
    projector = level.T @ level.conj()
    perturbed = np.einsum("kq,qms->ksm", weight_derivatives, basis.matrices @ level.T).reshape(
        -1, basis.size
    )
    level_projections = perturbed @ projector.T
    matrix = np.tensordot(weights, basis.matrices, 1) + family.scales[point] * projector
    matrix[np.diag_indices(basis.size)] -= energy
    responses = np.linalg.solve(matrix, (perturbed - level_projections).T).T

    count, derivatives = len(perturbed), weight_derivatives.repeat(len(level), axis=0)
    sources = basis.sketch_residuals(
        derivatives, np.zeros(count), np.tile(level, (len(weight_derivatives), 1))
    )
    sources -= basis.sketch_residuals(0 * derivatives, -np.ones(count), level_projections)
    images = basis.sketch_residuals(np.tile(weights, (count, 1)), np.full(count, energy), responses)
    absolute_tolerance = 1e-7 * abs(derivatives).sum(axis=1)
    norms = np.linalg.norm([images - sources, sources], axis=2)
    if (norms[0] > _RELATIVE_RESIDUAL * norms[1] + absolute_tolerance).any():
        responses = _solve_full_responses(
            basis, level @ basis.rows, weights, weight_derivatives, energy
        )
        response_norms = np.linalg.norm(responses, axis=1, keepdims=True)
        if basis.size < _MAX_BASIS_SIZE:
            basis.add_vectors(responses / response_norms.clip(1e-3))
    return (abs(responses) ** 2).reshape(len(weight_derivatives), -1).sum(axis=1)


def _solve_full_responses(
    basis: ReducedBasis,
    level: np.ndarray,
    weights: np.ndarray,
    weight_derivatives: np.ndarray,
    energy: float,
) -> np.ndarray:
    sector, scale = basis.sector, abs(weights).sum()
    off_diagonal, diagonal = (
        sector.build_off_diagonal(weights),
        weights @ sector.block.diagonals - energy,
    )
    diagonal[sector.absent_orbits] = scale

    def project_on_level(vector: np.ndarray) -> np.ndarray:
        return (level.conj() @ vector) @ level

    def apply_shifted_hamiltonian(vector: np.ndarray) -> np.ndarray:
        return off_diagonal @ vector + diagonal * vector + scale * project_on_level(vector)

    operator, responses = (
        LinearOperator(off_diagonal.shape, apply_shifted_hamiltonian, dtype=level.dtype),
        [],
    )
    for derivative in weight_derivatives:
        for perturbed in sector.apply_hamiltonian(derivative, level.T).T:
            absolute_tolerance = 1e-10 * abs(derivative).sum()
            response, status = cg(
                operator,
                perturbed - project_on_level(perturbed),
                rtol=1e-8,
                atol=absolute_tolerance,
            )
            if status:
                raise ConvergenceError("the fidelity susceptibility did not converge.")
            responses.append(response)
    return np.array(responses)


def compute_classical_susceptibility(
    family: HamiltonianFamily, levels: ClassicalLevels
) -> np.ndarray:
    """Compute χ for a diagonal H, whose excited states are basis states."""
    register, total = levels.symmetry.register, np.zeros(family.weight_derivatives.shape[:2])
    for k, point in np.argwhere(family.weight_derivatives[:, :, family.is_quantum].any(axis=2)):
        derivative = family.combine_terms(family.weight_derivatives[k, point])
        ground_orbits = levels.members[point]
        excitation_energies = family.weights[point] @ levels.diagonals - levels.energies[point]
        excitation_energies[ground_orbits] = np.inf
        transitions, states = (
            matrices.group_by_shift(register, derivative),
            levels.representatives[ground_orbits],
        )
        for columns, entries in matrices.compute_elements(register, transitions, states):
            amplitudes = (
                abs(entries) / excitation_energies[levels.orbits.get_orbit_indices(columns) - 1]
            )
            total[k, point] += (
                levels.sizes[ground_orbits] @ amplitudes**2 / levels.degeneracies[point]
            )
    return total
