"""Compares each order of an expansion with the exact propagator."""

from dataclasses import replace
from typing import Any

import numpy as np

from symfloq.algebra import Lattice, Operator, Register, Values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.unitaries import compute_adjoint, compute_exponential, compute_propagators
from symfloq.drives.sequences import Sequence, get_operators, to_model
from symfloq.errors import ConvergenceError
from symfloq.expansion.checking import MAX_USEFUL_ERROR, ROUNDING_ERROR, SAMPLE_FRACTIONS, Check
from symfloq.expansion.fock_padding import (
    add_boson_levels,
    find_reachable_blocks,
    get_ladder_step,
    list_contained_states,
    remove_truncation,
)
from symfloq.expansion.orders import TruncatedSeries
from symfloq.expansion.reference import ExactReference
from symfloq.expansion.resonances import find_resonances
from symfloq.limits import require_memory

_MAX_EXTRA_LEVELS, _MAX_PADDED_DIMENSION = 128, 1500
"""Errors that have not converged in the number of Fock states by either limit are not reported."""
_CONVERGENCE_TOLERANCE = 0.02
"""Errors have converged if more Fock states change them by less than this fraction."""
_MAX_EDGE_AMPLITUDE = 0.05
"""An exact solution with a larger amplitude on its highest Fock states has not converged."""
_BYTES_PER_ENTRY = 600
"""The memory per matrix entry, for the propagators and kicks at all sample times."""
_MAX_DENSE_DIMENSION = 1024
"""Above this, a model without bosons is checked on a typical state."""


def compute_errors(
    expansion: TruncatedSeries,
    values: Values,
    lattice: Lattice | None,
    truncated_model: Operator | Sequence,
) -> Check:
    """Compare an expansion of a finite model with the exact solution.

    Near its highest level, a truncated boson violates the commutation relations that the expansion
    uses. So both evolutions get more Fock states, until the errors no longer depend on them.

    Args:
        expansion: The expansion of a finite model.
        values: A number for each parameter.
        lattice: The lattice on which an infinite model was placed, or None.
        truncated_model: The model, finite or infinite, with the levels of the initial states.

    Raises:
        ConvergenceError: If the errors do not converge in the number of Fock states.
    """
    model = to_model(truncated_model, lattice)
    register = Register.from_operators(*get_operators(model), sites=lattice)
    if not any(isinstance(algebra, BosonMode) for algebra in register.algebras):
        if register.dimension > _MAX_DENSE_DIMENSION:
            from symfloq.expansion.state_check import compare_typical_states

            return compare_typical_states(expansion, values, lattice, register)
        return _compare_evolutions(expansion, values, lattice, register, register)[0]
    step = extra_levels = get_ladder_step(model)
    previous = None
    while True:
        padded = add_boson_levels(register, extra_levels)
        require_memory(_BYTES_PER_ENTRY * padded.dimension**2, "the exact solution for the check")
        check, amplitudes = _compare_evolutions(expansion, values, lattice, register, padded)
        inner_states = list_contained_states(add_boson_levels(padded, -step), padded)
        edge_amplitude = _compute_norm(np.delete(amplitudes, inner_states, axis=-2))
        if (
            previous
            and edge_amplitude < _MAX_EDGE_AMPLITUDE
            and _have_equal_errors(previous, check)
        ):
            return replace(check, extra_levels=extra_levels)
        next_levels = extra_levels + max(step, extra_levels // 2)
        next_dimension = add_boson_levels(register, next_levels).dimension
        if previous and (next_levels > _MAX_EXTRA_LEVELS or next_dimension > _MAX_PADDED_DIMENSION):
            raise ConvergenceError(
                f"the errors still depend on the truncation with {extra_levels} Fock states above "
                f"boson_levels ({padded.dimension} states in all). Lower boson_levels, check fewer "
                "modes or orders, or remove a large displacement with rotate."
            )
        previous, extra_levels = check, next_levels


def _have_equal_errors(first: Check, second: Check) -> bool:
    """Return whether two checks agree. All errors that are far beyond useful count as equal."""
    saturation = 3 * MAX_USEFUL_ERROR
    old, new = (
        np.append(x.period * np.array(x.errors), x.evolution_errors).clip(0, saturation)
        for x in (first, second)
    )
    return np.allclose(old, new, rtol=_CONVERGENCE_TOLERANCE, atol=10 * ROUNDING_ERROR)


def _predict_evolution(
    hamiltonian: np.ndarray, kick: np.ndarray, times: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return the `columns` of exp(-i·kick[k + 1]) exp(-i·hamiltonian·times[k]) exp(i·kick[0])."""
    size = len(hamiltonian)
    blocks = [np.arange(size)]
    if len(columns) < size:
        blocks = find_reachable_blocks((hamiltonian != 0) | kick.any(axis=0), columns)
    predicted = np.zeros((len(times), size, len(columns)), complex)
    for states in blocks:
        rows = states[:, None]
        _, positions, indices = np.intersect1d(states, columns, True, return_indices=True)
        rotations = compute_exponential(kick[:, rows, states])
        evolution = compute_propagators(np.linalg.eigh(hamiltonian[rows, states]), times)
        initial = compute_adjoint(rotations[0])[:, positions]
        predicted[:, rows, indices] = rotations[1:] @ (evolution @ initial)
    return predicted


def _compute_norm(matrices: np.ndarray) -> float:
    """Return the largest spectral norm of `matrices`, of shape (..., d, d)."""
    return float(np.linalg.matrix_norm(matrices, ord=2).max())


def _compare_evolutions(
    expansion: TruncatedSeries,
    values: Values,
    lattice: Lattice | None,
    initial_register: Register,
    register: Register,
) -> tuple[Check, np.ndarray]:
    """Evolve the states of `initial_register` in `register`.

    Returns:
        The errors, and the exactly evolved states as columns at each sample time.
    """
    series, average = expansion.series, expansion.hamiltonian_term(0)
    reference = ExactReference(expansion, values, register)
    numbers, period = reference.numbers, reference.drive.period
    columns = list_contained_states(initial_register, register)
    times, end_time = period * SAMPLE_FRACTIONS, period if series.tones else 0
    amplitudes = reference.compute_propagators(times)[..., columns]
    exact = reference.undo_ideal_pulses(amplitudes, times)

    def sample_matrices(term: Any) -> np.ndarray:
        fixed = remove_truncation(term).substitute_values(numbers)
        return np.array([fixed.matrix({TIME: time}, register) for time in (0, end_time, *times)])

    hamiltonian = np.zeros((register.dimension,) * 2, complex)
    kick = np.zeros((len(times) + 2, *hamiltonian.shape), complex)
    errors, evolution_errors = [], []
    for order in range(expansion.order + 1):
        term = expansion.hamiltonian_term(order) if order else average - reference.constant
        hamiltonian += remove_truncation(term).matrix(numbers, register)
        kick += sample_matrices(expansion.kick_term(order))
        predicted = _predict_evolution(hamiltonian, kick, np.append(period, times), columns)
        errors.append(_compute_norm(predicted[0] - exact[-1]) / period)
        evolution_errors.append(_compute_norm(predicted[1:] - exact[:-1]))
    cut_error = None
    if series.harmonics is not None:
        difference = sample_matrices(series.expanded_model) - sample_matrices(series.model)
        cut_error = _compute_norm(difference[..., columns])
    lattice_name = None if lattice is None else repr(lattice)
    width = 0.0
    if series.tones:
        matrix = remove_truncation(average).matrix(numbers, register)
        width = np.ptp(np.linalg.eigvalsh(matrix[np.ix_(columns, columns)]))
    check = Check(tuple(errors), tuple(evolution_errors), period, lattice_name, cut_error)
    return replace(check, resonances=find_resonances(expansion, numbers, width)), amplitudes
