"""The exact form of a periodic H(t), and the detection of its frequency."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import sympy

from symfloq.algebra import Operator
from symfloq.algebra.coefficients import periodicity
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.switching import find_switches, split_at_switches
from symfloq.drives.sequences import Pulse, Sequence, Step, get_operators, require_even_parity
from symfloq.errors import InputError


@dataclass(frozen=True)
class PeriodicHamiltonian:
    """One period of a Hermitian H(t) with symbolic parameters, as smooth pieces and pulses."""

    model: Operator | Sequence
    """A smooth operator, or a sequence. Square waves have been converted to steps."""
    frequency: sympy.Expr | None
    """The fundamental frequency in real symbols; None for a static H or a given sequence."""
    max_harmonic: int
    """The highest multiple of `frequency` that is written in H."""

    @classmethod
    def from_model(
        cls, model: Operator | Sequence, frequency: Operator | None = None
    ) -> PeriodicHamiltonian:
        """Validate a model, detect its frequency and convert its square waves to steps.

        Args:
            model: An operator or a sequence.
            frequency: The fundamental frequency of an operator. It may be a subharmonic.

        Raises:
            InputError: If the model is not Hermitian, has odd fermion terms, or is not periodic.
        """
        require_even_parity(model)
        if isinstance(model, Sequence):
            require_no_frequency(frequency)
            for number, step in enumerate(model.steps, 1):
                step.operator.require_hermitian(f"step {number} of the sequence")
            return cls(model, None, 0)
        model.require_hermitian()
        fundamental, max_harmonic = detect_frequency(model, frequency)
        return cls(expand_square_waves(model, fundamental), fundamental, max_harmonic)

    @property
    def _steps(self) -> tuple[Step | Pulse, ...]:
        return self.model.steps if isinstance(self.model, Sequence) else ()

    @property
    def pulses(self) -> list[Pulse]:
        """The instant pulses, in time order."""
        return [step for step in self._steps if isinstance(step, Pulse)]

    @cached_property
    def pieces(self) -> tuple[Operator, ...]:
        """H(t) in each step of nonzero duration, or the one smooth operator."""
        if isinstance(self.model, Operator):
            return (self.model,)
        return tuple(step.operator for step in self._steps if step.duration)

    @cached_property
    def durations(self) -> list[sympy.Expr]:
        """The duration of each of `pieces`; empty for a smooth operator."""
        return [step.duration for step in self._steps if step.duration]

    @cached_property
    def breaks(self) -> list[sympy.Expr]:
        """The cumulative sums of `durations`, from 0."""
        return list(accumulate(self.durations, initial=sympy.S.Zero))


def detect_frequency(
    operator: Operator, frequency: Operator | None = None, evaluate: PointEvaluator | None = None
) -> tuple[Any, int]:
    """Find the greatest common divisor of the frequencies in an operator.

    Args:
        operator: An operator that depends on time through sines and cosines only.
        frequency: The required result, which may be a subharmonic.
        evaluate: Parameter values. They may make symbolic frequencies commensurate.

    Returns:
        The fundamental frequency and the highest harmonic, or (None, 0) for a static operator.
        The frequency is a positive float with `evaluate`, and else exact, in real symbols.

    Raises:
        InputError: If the operator is not periodic, or not at the given `frequency`.
    """
    frequencies: list[Any] = (
        evaluate_frequencies(operator, evaluate)
        if evaluate
        else periodicity.list_frequencies(operator)
    )
    if frequency is not None:
        scalar = frequency.words.get((), {})
        frequencies.insert(0, abs(evaluate(scalar)) if evaluate else to_real(scalar))
        if not frequencies[0]:
            raise InputError("the frequency must not be zero.")
    if not frequencies:
        return None, 0
    if evaluate:
        harmonics = periodicity.find_harmonic_indices(frequencies)
        fundamental = frequencies[0] / harmonics[0]
    else:
        fundamental, harmonics = periodicity.find_fundamental(frequencies)
    if frequency is not None and abs(harmonics[0]) != 1:
        raise InputError(
            f"the frequencies written in the Hamiltonian are no multiples of {frequency}."
        )
    return fundamental, max(map(abs, harmonics))


def evaluate_frequencies(model: Operator | Sequence, evaluate: PointEvaluator) -> list[float]:
    """Return the sorted magnitudes of the model's frequencies that are nonzero at the values."""
    symbolic = periodicity.collect_frequencies(
        get_operators(model), periodic=isinstance(model, Operator)
    )
    magnitudes = []
    for frequency in symbolic:
        if (value := evaluate.evaluate_frequency(frequency)).imag:
            raise InputError(f"the frequency {to_real(frequency)} is not real at these values.")
        magnitudes += [abs(value)] if value else []
    if symbolic and not magnitudes and isinstance(model, Operator):
        raise InputError(
            f"the drive frequency {to_real(symbolic[0])} is zero, so there is no period."
        )
    return sorted(magnitudes)


def require_no_frequency(frequency: Any) -> None:
    """Raise `InputError` if a frequency is given, for a sequence."""
    if frequency is not None:
        raise InputError("a sequence has its own period; leave the frequency out.")


def expand_square_waves(operator: Operator, frequency: sympy.Expr) -> Operator | Sequence:
    """Return one period of an operator with square waves as steps, and any other one unchanged."""
    if not find_switches(operator):
        return operator
    return Sequence(tuple(Step(*piece) for piece in split_at_switches(operator, frequency)))
