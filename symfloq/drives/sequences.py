"""Periodic piecewise drives: steps of finite duration, and instant pulses."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import Values, validate_values
from symfloq.algebra.lattices import Lattice
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.operator import Operator
from symfloq.algebra.register import Register
from symfloq.algebra.spaces.words import is_odd
from symfloq.algebra.text import printing
from symfloq.drives.finite_lattices import resolve_sites
from symfloq.drives.shapes import create_envelope
from symfloq.errors import InputError


@dataclass(frozen=True)
class Step:
    """A Hamiltonian that applies for a duration. Its t is the time since the period began."""

    operator: Operator
    duration: sympy.Expr
    if TYPE_CHECKING:

        @property
        def ideal(self) -> Operator | None: ...

    else:
        ideal = None


@dataclass(frozen=True)
class PulseStep(Step):
    """A step that holds a pulse. `ideal` is the part of its Hamiltonian that is treated exactly.

    None leaves the choice to the expansion, as for an instant pulse.
    """

    ideal: Operator | None = None


@dataclass(frozen=True)
class Pulse:
    """The instant unitary exp(-i·operator).

    `ideal` is the part that an expansion treats exactly, in the toggling frame. None leaves the
    choice to the expansion.
    """

    operator: Operator
    ideal: Operator | None = None
    duration = sympy.S.Zero


@dataclass(frozen=True)
class FinitePulse:
    """A pulse of finite duration. It becomes a step once `sequence` knows its start time."""

    rotation: Pulse
    duration: sympy.Expr
    envelope: Operator
    """A scalar of mean 1 for 0 ≤ t ≤ 1."""
    background: Operator

    def to_step(self, start: sympy.Expr) -> Step:
        """Return the step that begins at the time `start`."""
        time = sympy.Symbol(TIME)
        amplitude = self.envelope.subs({TIME: (time - start) / self.duration}) / self.duration
        operator, ideal = self.background + amplitude * self.rotation.operator, self.rotation.ideal
        return PulseStep(operator, self.duration, None if ideal is None else amplitude * ideal)


def pulse(
    generator: Any,
    ideal: Any = None,
    *,
    duration: Any = 0,
    shape: Any = "rectangular",
    background: Any = 0,
) -> Pulse | FinitePulse:
    """Create the unitary exp(-i·generator). `pulse(pi/2 * X(0))` rotates spin 0 by π.

    Args:
        generator: A static Hermitian operator.
        ideal: The part of the generator that an expansion treats exactly, in the toggling frame.
            By default it is the nearest simple rotation, or 0 for a small pulse.
        duration: The width of the pulse, or 0 for an instant one.
        shape: The envelope: "rectangular", "sine", "sin2", "gaussian", an expression in t for
            0 ≤ t ≤ 1, or a list of samples. It is scaled so that the area is `generator`.
        background: The Hamiltonian that acts during the pulse. Its t is that of the sequence.

    Returns:
        An entry for `sequence`.

    Raises:
        InputError: If `generator` or `ideal` depends on t, or `duration` or `shape` is invalid.
    """
    parts = [Operator.from_value(part) for part in (generator, ideal) if part is not None]
    if not all(part.is_static for part in parts):
        raise InputError(
            "a pulse's generator cannot depend on t. Give an envelope with duration= and shape=."
        )
    if not from_sympy.is_scalar(duration):
        raise InputError(f"duration must be a number or an expression; got {duration!r}.")
    is_default = isinstance(shape, str) and shape == "rectangular"
    envelope = Operator.from_value(1) if is_default else create_envelope(shape)
    if not (duration := from_sympy.to_exact(duration)):
        return Pulse(*parts)
    return FinitePulse(Pulse(*parts), duration, envelope, Operator.from_value(background))


def map_step(step: Step | Pulse, function: Callable[[Operator], Operator]) -> Any:
    """Apply `function` to the operator of a step or a pulse, and to its ideal part."""
    ideal: dict[str, Any] = {"ideal": function(step.ideal)} if step.ideal else {}
    return replace(step, operator=function(step.operator), **ideal)


def delay_steps(steps: Iterable[Step | Pulse], delay: sympy.Expr) -> list[Step | Pulse]:
    """Return `steps` as they are written in a sequence in which they start `delay` later."""

    def shift_time(operator: Operator) -> Operator:
        is_unchanged = operator.is_static or not delay
        return operator if is_unchanged else operator.subs({TIME: sympy.Symbol(TIME) - delay})

    return [map_step(step, shift_time) for step in steps]


def sequence(steps: Iterable[Any]) -> Sequence:
    """Create a periodic piecewise drive.

    Args:
        steps: Pairs (Hamiltonian, duration), pulses and sequences, in time order. In a
            Hamiltonian, t is the time since the period began; in a nested sequence, since that
            sequence began.

    Returns:
        The sequence, whose period is the sum of the durations.

    Raises:
        InputError: If an entry has another form, a duration is negative, or the period is zero.
    """
    if not isinstance(steps, Iterable) or isinstance(steps, str):
        raise InputError("sequence takes a list of pairs (Hamiltonian, duration) and pulses.")
    validated: list[Step | Pulse] = []
    start = sympy.S.Zero
    for number, step in enumerate(steps, 1):
        previous_count = len(validated)
        if isinstance(step, Sequence):
            validated.extend(delay_steps(step.steps, start))
        elif isinstance(step, FinitePulse):
            validated.append(step.to_step(start))
        elif isinstance(step, Step | Pulse):
            validated.append(step)
        elif isinstance(step, tuple | list) and len(step) == 2 and from_sympy.is_scalar(step[1]):
            validated.append(Step(Operator.from_value(step[0]), from_sympy.to_exact(step[1])))
        else:
            raise InputError(
                f"entry {number} of the sequence is neither a pair (Hamiltonian, duration) nor a "
                f"pulse: {step!r}."
            )
        start += sum(entry.duration for entry in validated[previous_count:])
    return Sequence(tuple(validated))


@dataclass(frozen=True, repr=False)
class Sequence:
    """One period of a piecewise operator. Build it with `sequence`."""

    steps: tuple[Step | Pulse, ...]

    def __post_init__(self) -> None:
        for number, step in enumerate(self.steps, 1):
            duration = Operator.from_value(step.duration)
            if not duration.is_static or not duration.is_hermitian:
                raise InputError(
                    f"step {number} has the duration {step.duration}, which is not a real constant."
                )
            symbols = step.duration.free_symbols
            positive = step.duration.xreplace({s: sympy.Dummy(positive=True) for s in symbols})
            if positive.is_negative or step.duration.is_negative:
                raise InputError(f"step {number} has the negative duration {step.duration}.")
        if not Operator.from_value(self.period):
            raise InputError("the sequence lasts no time: it needs a step with a duration.")
        Operator.align_operators(step.operator for step in self.steps)

    @cached_property
    def period(self) -> sympy.Expr:
        """The sum of the durations."""
        return sympy.Add(*(step.duration for step in self.steps))

    @property
    def operators(self) -> list[Operator]:
        """The operators of the steps and the generators of the pulses."""
        return [step.operator for step in self.steps]

    @cached_property
    def _operators_and_durations(self) -> list[Operator]:
        return [*self.operators, *(Operator.from_value(step.duration) for step in self.steps)]

    @cached_property
    def metadata(self) -> OperatorMetadata:
        """The merged metadata of the operators and the durations."""
        origins = [
            Operator.align_operators(self.operators)[2],
            *(part.metadata for part in self._operators_and_durations),
        ]
        return OperatorMetadata.merge([origins[0], *(origin.without_sites for origin in origins)])

    @cached_property
    def parameters(self) -> frozenset[str]:
        """The names of the parameters, those of the durations included."""
        return frozenset().union(*(part.parameters for part in self._operators_and_durations))

    @cached_property
    def register(self) -> Register:
        """The sites from 0 to the last one that a step acts on."""
        return Register.from_operators(*self.operators)

    @property
    def is_infinite(self) -> bool:
        """Whether the operators are sums over an infinite lattice."""
        return any(operator.is_infinite for operator in self.operators)

    def map_operators(
        self, function: Callable[[Operator], Operator], durations: bool = False
    ) -> Sequence:
        """Apply `function` to each operator and, if `durations` is true, to each duration."""
        steps = [map_step(step, function) for step in self.steps]
        for index, step in enumerate(steps):
            if durations and isinstance(step, Step):
                duration = function(Operator.from_value(step.duration)).coefficient(1)
                steps[index] = replace(step, duration=duration)
        return Sequence(tuple(steps))

    def subs(self, values: Any, new: Any = None) -> Sequence:
        """Replace parameters exactly, in the operators and in the durations.

        Args:
            values: A mapping from parameters to numbers or expressions, or one parameter.
            new: The replacement, if `values` is one parameter.

        Returns:
            The new sequence.

        Raises:
            InputError: If a parameter is unknown, or a duration becomes invalid.
        """
        symbol_carrier = Operator(metadata=self.metadata.without_sites)
        return self.map_operators(
            lambda operator: (operator + symbol_carrier).subs(values, new), durations=True
        )

    def truncate_bosons(self, boson_levels: Any) -> Sequence:
        """Return the same sequence, with the number of Fock states that its matrices keep.

        Args:
            boson_levels: As for `Operator.truncate_bosons`. None changes nothing.

        Raises:
            InputError: If a count is below 2, or the mapping has a site that is not a boson.
        """
        if boson_levels is None:
            return self
        site_carrier = 0 * Operator.sum_operators(self.operators)
        return self.map_operators(lambda part: (part + site_carrier).truncate_bosons(boson_levels))

    def substitute_values(self, numbers: Mapping[str, Any]) -> Sequence:
        """As `subs`, but names that the sequence does not contain are ignored."""
        return self.map_operators(
            lambda operator: operator.substitute_values(numbers), durations=True
        )

    def evaluate_durations(self, evaluate: PointEvaluator) -> list[float]:
        """Return the numerical duration of each step, and 0 for a pulse."""
        lengths = [
            evaluate(part.words.get((), {}))
            for part in self._operators_and_durations[len(self.steps) :]
        ]
        if not any(lengths) or any(length.imag or length.real < 0 for length in lengths):
            self.substitute_values(evaluate.numbers)  # to raise the error that names the step
        return [length.real for length in lengths]

    def on(self, lattice: Lattice) -> Sequence:
        """Restrict a sequence of infinite sums to a finite lattice.

        Args:
            lattice: A finite lattice, such as `Chain(6)`.

        Returns:
            The sequence of finite operators.

        Raises:
            InputError: If the sums do not fit the lattice.
        """
        return self.map_operators(lambda operator: operator.on(lattice))

    def average(self) -> Operator:
        """Compute the exact mean over the period.

        Returns:
            The integral of H, plus the generators of the pulses, divided by the period.

        Raises:
            InputError: If the integral of a step has no closed form.
        """
        parts, start = [], sympy.S.Zero
        for step in self.steps:
            if isinstance(step, Pulse):
                parts.append(step.operator)
            else:
                integral, end = step.operator.integrate(), start + step.duration
                parts.append(integral.subs({TIME: end}) - integral.subs({TIME: start}))
                start = end
        return Operator.sum_operators(parts) / self.period

    def matrix(
        self, values: Values = None, sites: Any = None, boson_levels: Any = None
    ) -> np.ndarray:
        """Compute the dense matrix at one time; at the time of a pulse, just before it.

        Args:
            values: A number for each parameter, and for `t`.
            sites: A site count or a finite lattice.
            boson_levels: The number of Fock states of each boson: one integer, or one by site.

        Returns:
            A complex array of shape (d, d).

        Raises:
            InputError: If a value is missing or invalid.
        """
        if boson_levels is not None:
            return self.truncate_bosons(boson_levels).matrix(values, sites)
        numbers = validate_values(values, {*self.parameters, TIME}, self.metadata.symbols)
        lengths = self.evaluate_durations(PointEvaluator(numbers))
        step_indices = [k for k, step in enumerate(self.steps) if isinstance(step, Step)]
        ends, time = np.cumsum(lengths)[step_indices], numbers[TIME]
        time -= ends[-1] * np.floor(time / ends[-1] + 1e-14)
        step = self.steps[step_indices[np.searchsorted(ends[:-1], time * (1 - 1e-14))]]
        step_values = {name: numbers[name] for name in step.operator.parameters} | {TIME: time}
        return step.operator.matrix(
            step_values, Register.from_operators(*self.operators, sites=sites)
        )

    def __repr__(self) -> str:
        entries = (
            f"pulse({step.operator!r})"
            if isinstance(step, Pulse)
            else f"({step.operator!r}, {step.duration})"
            for step in self.steps
        )
        return "sequence([\n" + "".join(f"    {entry},\n" for entry in entries) + "])"

    def latex(self, budget: int | None = None) -> str:
        """Return the steps as LaTeX cases in t. `budget` limits the size of each operator."""
        rows, start = [], sympy.S.Zero
        for step in self.steps:
            body, end = printing.format_latex(step.operator, budget), start + step.duration
            start_latex, end_latex = map(printing.typeset_scalar, (start, end))
            if isinstance(step, Pulse):
                rows.append(f"\\text{{pulse }} {body} & t = {start_latex}")
            else:
                rows.append(f"{body} & {start_latex} < t < {end_latex}")
            start = end
        return "\\begin{cases}" + " \\\\\n".join(rows) + "\\end{cases}"

    def _latex(self, printer: Any = None) -> str:
        return self.latex()

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.latex(printing.MAX_DISPLAY_SIZE // 4)}$"


def to_model(value: Any, sites: Any = None, boson_levels: Any = None) -> Operator | Sequence:
    """Convert `value` to a sequence or an operator. A lattice or a count makes it finite."""
    model = value if isinstance(value, Sequence) else Operator.from_value(value)
    model, sites = model.truncate_bosons(boson_levels), resolve_sites(get_operators(model), sites)
    return model.on(sites) if isinstance(sites, Lattice) and model.is_infinite else model


def validate_constant(name: str, value: Any) -> Operator:
    """Return a real number or expression without t as an operator, or raise `InputError`."""
    operator = Operator.from_value(value) if from_sympy.is_scalar(value) else None
    if operator is None or not operator.is_static or not operator.is_hermitian:
        raise InputError(f"{name} must be a real number or expression, free of t; got {value!r}.")
    return operator


def require_even_parity(model: Operator | Sequence, name: str = "the Hamiltonian") -> None:
    """Raise `InputError` if a term of `model` has an odd number of fermion operators."""
    for operator in get_operators(model) if model.metadata.has_particles else ():
        if words := {word: c for word, c in operator.words.items() if is_odd(word)}:
            odd_part = Operator(operator.space, words, operator.metadata)
            raise InputError(
                f"{name} has terms with an odd number of fermion operators, which break fermion "
                f"parity: {shorten(repr(odd_part), 200, placeholder=' ...')}."
            )


def get_operators(model: Operator | Sequence) -> list[Operator]:
    """Return the operators of a sequence, or the one operator."""
    return model.operators if isinstance(model, Sequence) else [model]
