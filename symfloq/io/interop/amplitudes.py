"""The time-dependent amplitudes of an operator, as callbacks for other libraries' solvers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Values, validate_values
from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.drives.components import CONSTANT, split_coefficients, to_expression
from symfloq.drives.conditioning import find_cancelling_labels, merge_terms
from symfloq.drives.drive import Drive
from symfloq.drives.peaks import Breakpoints, find_breakpoints
from symfloq.errors import InputError
from symfloq.io.interop.step_control import StepControl


@dataclass(frozen=True, eq=False)
class AmplitudeCallback:
    """The function t ↦ scale·amplitudes(t)[index], which parallel solvers can pickle."""

    amplitudes: Callable[[float], Any]
    index: int
    scale: float = 1.0

    def __call__(self, t: float) -> complex:
        return self.scale * self.amplitudes(t)[self.index]


def substitute_values(operator: Operator, values: Values) -> Operator:
    """Return the operator with a number for each parameter, and for t if `values` has it."""
    return operator.substitute_values(
        validate_values(values, operator.parameters, {*operator.metadata.symbols, TIME})
    )


def create_sequence_callbacks(drive: Drive) -> list[AmplitudeCallback]:
    """Return the periodic amplitude of each term of a sequence but term 0, which is empty."""
    if drive.pulses:
        raise InputError(
            "a time-dependent Hamiltonian cannot hold an instant pulse. Give the pulse a duration."
        )
    times = [drive.breaks[:-1]]
    for peaks in find_breakpoints(drive.time_functions):
        times.append(peaks.list_times_until(drive.period))
    steps = Breakpoints(np.unique(np.concatenate(times)), drive.period)
    amplitudes = StepControl(drive.evaluate_amplitudes, [steps])
    return [AmplitudeCallback(amplitudes, k) for k in range(1, len(drive.weights))]


def create_callbacks[Label](
    coefficients: Mapping[Label, Scalar],
) -> tuple[dict[Label, complex], list[tuple[dict[Label, complex], AmplitudeCallback]]]:
    """Write coefficients as a + Σ f(t)·b, and return the weights a and the pairs (weights b, f).

    Each f is real unless it has no closed real part, so a Hermitian operator has Hermitian terms.
    A coefficient whose terms cancel at some time is evaluated as a whole.
    """
    terms = split_coefficients(coefficients)
    terms = {function: weights for function, weights in terms.items() if any(weights.values())}
    breakpoints = find_breakpoints(list(terms))
    cancelling = {label: coefficients[label] for label in find_cancelling_labels(terms, None)}
    terms = merge_terms(terms, cancelling, normalize=True)
    static = terms.pop(CONSTANT, {})
    if not terms:
        return static, []
    amplitudes = StepControl(vectorize(list(map(to_expression, terms)), [TIME]), breakpoints)
    return static, [(b, AmplitudeCallback(amplitudes, k)) for k, b in enumerate(terms.values())]
