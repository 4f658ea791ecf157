"""H(t) on a box of parameters, as fixed matrices with amplitudes that are evaluated in batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy
import torch
from torch import Tensor

from symfloq.algebra import Operator, Register
from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.matrices import build_dense
from symfloq.drives.components import CONSTANT, WordWeights
from symfloq.drives.drive import Drive
from symfloq.drives.periodic import PeriodicHamiltonian
from symfloq.drives.sequences import Pulse, Sequence
from symfloq.errors import InputError
from symfloq.learning.box.parameters import ParameterBox
from symfloq.learning.discretization.grids import Array, PeriodPartition
from symfloq.learning.discretization.sectors import DriveStructure


class Segment(NamedTuple):
    """A step or a pulse. `evaluate` maps the parameters and t to the amplitudes of its terms."""

    term_indices: list[int]
    evaluate: Callable[..., np.ndarray]


@dataclass(frozen=True, eq=False)
class ParametricDrive:
    """H = Σ amplitudes(point, t) · matrices, on segments whose durations may depend on the point.

    All points share the `partition` of the box's center. A segment's *rate* at a point is its share
    of the period there, over its share at the center. A pulse has the rate 0.

    Attributes:
        model: The user's operator or sequence, with all its symbols.
        frequency: The user's subharmonic, if any.
    """

    model: Operator | Sequence
    frequency: Operator | None
    register: Register
    box: ParameterBox

    @classmethod
    def from_model(
        cls,
        model: Operator | Sequence,
        ranges: Any,
        values: Any,
        frequency: Any,
        register: Register,
    ) -> ParametricDrive:
        """Validate `ranges` and `values` against the parameters of the model and the frequency."""
        frequency = None if frequency is None else Operator.from_value(frequency)
        required = model.parameters | (frequency.parameters if frequency else set())
        optional = model.metadata.symbols.keys() - {TIME}
        box = ParameterBox.from_arguments(ranges, values, required, optional)
        return cls(model, frequency, register, box)

    def __reduce__(self) -> tuple[Any, ...]:
        return ParametricDrive, (self.model, self.frequency, self.register, self.box)

    @cached_property
    def _periodic(self) -> PeriodicHamiltonian:
        values = self.box.values
        frequency = None if self.frequency is None else self.frequency.substitute_values(values)
        periodic = PeriodicHamiltonian.from_model(self.model.substitute_values(values), frequency)
        if periodic.frequency is None and isinstance(periodic.model, Operator):
            raise InputError("the Hamiltonian has no drive at these values, so its kick is zero.")
        return periodic

    @cached_property
    def _steps(self) -> list[tuple[Operator, sympy.Expr]]:
        """The operator and the duration, in real symbols, of each segment."""
        if isinstance(model := self._periodic.model, Operator):
            return [(model, 2 * sympy.pi / sympy.Abs(self._periodic.frequency))]
        return [
            (step.operator, to_real(Operator.from_value(step.duration).words.get((), {})))
            for step in model.steps
            if isinstance(step, Pulse) or step.duration != 0
        ]

    @cached_property
    def _terms(self) -> tuple[list[WordWeights], list[Segment]]:
        indices: dict[frozenset[Any], int] = {}
        segments = []
        for operator, _ in self._steps:
            amplitudes: dict[int, sympy.Expr] = {}
            for factor, weights in _group_by_factor(operator).items():
                index = indices.setdefault(frozenset(weights.items()), len(indices))
                amplitudes[index] = amplitudes.get(index, 0) + factor
            evaluate = vectorize(list(amplitudes.values()), [*self.box.ranges, TIME])
            segments.append(Segment(list(amplitudes), evaluate))
        return [dict(sorted(weights)) for weights in indices], segments

    @cached_property
    def matrices(self) -> np.ndarray:
        """The dense matrices of the terms, of shape (terms, d, d)."""
        return build_dense(self.register, self._terms[0])

    @cached_property
    def structure(self) -> DriveStructure:
        """The words of the terms, whose symmetries H has at every point."""
        terms, count = tuple(self._terms[0]), len(self._terms[0])
        is_active, durations = np.ones((1, count), bool), np.array([np.inf])
        drive = Drive(self.register, None, 0, terms, (CONSTANT,) * count, durations, is_active)
        return DriveStructure.from_drive(drive)

    @cached_property
    def partition(self) -> PeriodPartition:
        if isinstance(self._periodic.model, Operator):
            return PeriodPartition()
        durations = self.compute_durations(torch.from_numpy(self.box.bounds.mean(axis=0)[None]))[0]
        return PeriodPartition("steps", tuple((durations / durations.sum()).tolist()))

    @cached_property
    def _evaluate_durations(self) -> Callable[..., list[Any]]:
        # Users' names never reach the generated code.
        symbols = {get_real_symbol(k): sympy.Symbol(f"x{j}") for j, k in enumerate(self.box.ranges)}
        durations = [duration.evalf(17).xreplace(symbols) for _, duration in self._steps]
        try:
            return sympy.lambdify(list(symbols.values()), durations, "torch")
        except NotImplementedError:
            raise InputError(
                "the period or a duration has a function of a varying parameter that torch cannot "
                "evaluate. Make that period or duration a parameter of its own."
            ) from None

    def compute_durations(self, points: Tensor) -> Tensor:
        """Return the segments' durations, of shape (points, segments), with their gradients."""
        zeros = points.new_zeros(len(points))
        durations = torch.stack([zeros + x for x in self._evaluate_durations(*points.T)], dim=1)
        is_pulse = torch.tensor([duration == 0 for _, duration in self._steps], device=zeros.device)
        if len(invalid := (~((durations > 0) & durations.isfinite() | is_pulse)).nonzero()):
            row, segment = invalid[0].tolist()
            name = "the period" if len(self._steps) == 1 else "the duration of a step"
            raise InputError(
                f"{name} must be positive and finite in the whole box, but it is "
                f"{durations[row, segment].item():g} at {self.box.format_point(points[row])}."
            )
        return durations

    def compute_amplitudes(self, points: Array, positions: Array) -> tuple[Array, Array]:
        """Sample rate · H/Ω, which is the generator of the evolution in the center's phase.

        Returns:
            The amplitudes, of shape (positions, points, terms), and the rates, of shape
            (positions, points).
        """
        durations = self.compute_durations(torch.from_numpy(points)).numpy()
        starts, indices = durations.cumsum(axis=1) - durations, positions.astype(int)
        factors = np.where(self.partition.time_mask, durations, 1) / self.partition.durations
        amplitudes = np.zeros((len(positions), len(points), len(self.matrices)))
        for j, segment in enumerate(self._terms[1]):
            if segment.term_indices:
                (rows,) = (indices == j).nonzero()
                times = starts[:, j] + np.outer(positions[rows] - j, durations[:, j])
                with np.errstate(all="ignore"):
                    samples = segment.evaluate(*np.broadcast_arrays(*points.T[:, None], times))
                is_real = np.isfinite(samples) & (abs(samples.imag) <= 1e-12 * abs(samples).max())
                if not is_real.all():
                    is_invalid = (
                        ~np.isfinite(samples) if not np.isfinite(samples).all() else ~is_real
                    )
                    location = self.box.format_point(points[is_invalid.any(axis=(0, 2)).argmax()])
                    raise InputError(f"the Hamiltonian is not finite and Hermitian at {location}.")
                entries = np.ix_(rows, np.arange(len(points)), segment.term_indices)
                amplitudes[entries] = samples.real * factors[:, j, None]
        rates = math.tau * durations / durations.sum(axis=1, keepdims=True)
        return amplitudes, (rates / self.partition.durations).T[indices]

    def create_drive(self, point: Array) -> Drive:
        """Return the drive at one point, with the segments of `partition`."""
        model = self._periodic.model
        frequency = None if isinstance(model, Sequence) else self.frequency
        if frequency is not None:
            frequency = frequency.substitute_values(self.box.values)
        names = model.parameters | (frequency.parameters if frequency else set())
        values = {k: x for k, x in self.box.to_values(point).items() if k in names}
        return Drive.from_model(model, values, frequency, self.register)


def _group_by_factor(operator: Operator) -> dict[sympy.Expr, WordWeights]:
    """Split `operator` into Σ factor · A, where each A has numerical weights."""
    terms: dict[sympy.Expr, WordWeights] = {}
    for word, scalar in operator.words.items():
        coefficient = to_real(scalar)
        # Only the whole of a coefficient with imaginary parts is real.
        for part in [coefficient] if coefficient.has(sympy.I) else sympy.Add.make_args(coefficient):
            number, factor = part.as_independent(*part.free_symbols, as_Add=False)
            if not number.is_real:
                number, factor = 1, part
            weights = terms.setdefault(factor, {})
            weights[word] = weights.get(word, 0) + float(number)
    return terms
