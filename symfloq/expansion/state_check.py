"""The errors of an expansion on one typical state, where a dense propagator would not fit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Lattice, Operator, Register, Values
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence, Step
from symfloq.evolution.states.effective import EffectivePropagator
from symfloq.evolution.states.propagators import MatrixFreePropagator, ignore_progress
from symfloq.evolution.states.split_space import SplitSpace
from symfloq.expansion.checking import SAMPLE_FRACTIONS, Check
from symfloq.expansion.effective_model import evaluate_expansion
from symfloq.expansion.orders import TruncatedSeries
from symfloq.expansion.reference import ExactReference
from symfloq.expansion.resonances import find_resonances

_TOLERANCE = 1e-13


def compare_typical_states(
    expansion: TruncatedSeries, values: Values, lattice: Lattice | None, register: Register
) -> Check:
    """Compare the expansion of a finite model with the exact evolution of a random state."""
    series: Any = expansion.series
    reference = ExactReference(expansion, values, register)
    drive, numbers, constant = reference.drive, reference.numbers, reference.constant
    times = drive.period * np.append(SAMPLE_FRACTIONS, 1)
    errors = np.array(list(_compute_state_errors(expansion, numbers, drive, constant, times)))

    def compute_norm(operator: Operator) -> float:
        model = Sequence((Step(operator, sympy.Float(drive.period)),))
        return _compute_typical_norm(reference.create_drive(model), times)

    is_cut = series.harmonics is not None
    # The spectrum of a large system spans about six standard deviations.
    width = 6 * compute_norm(expansion.hamiltonian_term(0) - constant) if series.tones else 0
    return Check(
        tuple((errors[:, -1] / drive.period).tolist()),
        tuple(errors[:, :-1].max(axis=1).tolist()),
        drive.period,
        None if lattice is None else repr(lattice),
        compute_norm(series.expanded_model - series.model) if is_cut else None,
        resonances=find_resonances(expansion, numbers, width),
        is_typical=True,
    )


def _compute_state_errors(
    expansion: TruncatedSeries,
    numbers: Mapping[str, float],
    drive: Drive,
    constant: Operator,
    times: np.ndarray,
) -> Iterator[list[float]]:
    """Yield for each order ‖(U_n(t) - U(t))ψ‖ at `times`, for a random ψ.

    By typicality that is the root mean square over all states, to a relative error of the order of
    dimension^(-1/2). `drive` is the model less `constant`.
    """
    space = SplitSpace(drive.register)
    initial = space.allocate_vectors(1)[0]
    space.fill_random_vector(initial, np.random.default_rng(0))
    arguments = 0, times, _TOLERANCE, ignore_progress
    states = MatrixFreePropagator(space, drive).propagate(initial.copy(), *arguments)
    expected = [state.copy() for state, _ in states]
    for order in range(expansion.order + 1):
        model = evaluate_expansion(replace(expansion, order=order), numbers, drive.register)
        model = replace(model, hamiltonian=model.hamiltonian - constant.substitute_values(numbers))
        states = EffectivePropagator(space, model).propagate(initial.copy(), *arguments)
        yield [space.compute_norm(a - b) for (a, _), b in zip(states, expected, strict=True)]


def _compute_typical_norm(drive: Drive, times: np.ndarray) -> float:
    """Return the largest ‖H(t)ψ‖ at `times`, for a random ψ."""
    space = SplitSpace(drive.register)
    family, (vector, image) = space.create_family(drive.weights), space.allocate_vectors(2)
    space.fill_random_vector(vector, np.random.default_rng(0))
    norms = []
    for amplitudes in drive.evaluate_amplitudes(times):
        family(amplitudes).apply(vector, image)
        norms.append(space.compute_norm(image))
    return max(norms)
