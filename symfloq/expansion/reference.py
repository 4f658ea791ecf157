"""The exact drive that the expansion of a finite model is compared with."""

from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, Values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.terms import Terms
from symfloq.algebra.unitaries import compute_adjoint
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence, Step
from symfloq.errors import InputError
from symfloq.evolution.propagator import compute_evolution
from symfloq.expansion.fock_padding import remove_truncation
from symfloq.expansion.orders import TruncatedSeries
from symfloq.expansion.resonances import compute_check_duration


class ExactReference:
    """The model of an expansion over its `cycles` periods, at given values, on a register.

    Attributes:
        numbers: The validated values.
        constant: The multiple of the identity in H_F, which `drive` leaves out. It adds the same
            phase to both evolutions, and a large one would add rounding error.
    """

    def __init__(self, expansion: TruncatedSeries, values: Values, register: Register) -> None:
        """Raise `InputError` if a value is missing, or the model has no drive."""
        self._expansion, self._register, series = expansion, register, expansion.series
        self._model = series.model if series.ideal_pulses is None else series.expanded_model
        names = self._model.parameters | series.t0.parameters
        average = expansion.hamiltonian_term(0)
        self.numbers = validate_values(values, names, average.metadata.symbols.keys() - {TIME})
        if not expansion.frequencies:
            raise InputError(
                "the Hamiltonian has no drive, so its expansion is exact as it stands."
            )
        words: Terms = {(): average.words[()]} if () in average.words else {}
        self.constant = Operator(average.space, words, average.metadata)

    @cached_property
    def drive(self) -> Drive:
        """The model less `constant`. Several tones are one step of the duration of the check."""
        series, model = self._expansion.series, _subtract_constant(self._model, self.constant)
        if series.tones and isinstance(model, Operator):
            duration = compute_check_duration(self._expansion, self.numbers)
            model = Sequence((Step(model, sympy.Float(duration)),))
        frequency = series.drive_options[0]
        return self.create_drive(
            model, frequency and frequency.substitute_values(self.numbers).coefficient(1)
        )

    def create_drive(self, model: Operator | Sequence, frequency: Any = None) -> Drive:
        """Evaluate another model at the same values, on the same register."""
        values = {name: self.numbers[name] for name in self.numbers.keys() & model.metadata.symbols}
        return Drive.from_model(remove_truncation(model), values, frequency, self._register)

    def undo_ideal_pulses(self, propagators: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Transform the result of `compute_propagators`, or its columns, to the toggling frame."""
        if (pulses := self._expansion.series.ideal_pulses) is None:
            return propagators
        return compute_adjoint(_stack_evolution(self.create_drive(pulses), times)) @ propagators

    def compute_propagators(self, times: np.ndarray) -> np.ndarray:
        """Return U of `drive` at `times` and then at the end of its period."""
        return _stack_evolution(self.drive, times)


def _stack_evolution(drive: Drive, times: np.ndarray) -> np.ndarray:
    intermediate, final = compute_evolution(drive, times)
    return np.concatenate([intermediate, final[None]])


def _subtract_constant(model: Operator | Sequence, constant: Operator) -> Operator | Sequence:
    if isinstance(model, Operator):
        return model - constant
    return Sequence(
        tuple(
            Step(step.operator - constant, step.duration) if isinstance(step, Step) else step
            for step in model.steps
        )
    )
