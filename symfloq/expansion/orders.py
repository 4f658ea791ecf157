"""The terms of a high-frequency expansion, computed on demand by the scheme that fits the model."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import sympy

from symfloq.algebra import Operator, supports, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.arguments import validate_integer
from symfloq.drives.periodic import PeriodicHamiltonian
from symfloq.drives.sequences import Sequence, Step, get_operators
from symfloq.errors import TooLargeError
from symfloq.expansion.harmonic import HarmonicScheme, truncate_modulation
from symfloq.expansion.piecewise import PiecewiseScheme
from symfloq.expansion.recursion import AveragingScheme, Recursion
from symfloq.expansion.toggling import TogglingFrame
from symfloq.expansion.tones import MultiToneScheme, find_tones

MAX_ORDER = 40
"""The cost grows exponentially with the order, so a higher one is rejected before any work."""


class ExpansionSeries:
    """The recursion of one model in one gauge, and the terms that have been computed so far.

    The arguments are those of `expand`, validated.
    """

    def __init__(
        self,
        model: Operator | Sequence,
        gauge: str,
        t0: Operator,
        frequency: Operator | None,
        harmonics: int | None,
    ) -> None:
        self.model, self.gauge, self.t0, self.drive_options = (
            model,
            gauge,
            t0,
            (frequency, harmonics),
        )
        self.cycles = 1
        self.ideal_pulses: Sequence | None = None
        self.toggling_frame: TogglingFrame | None = None
        self.harmonics: int | None = None
        self.frequency: sympy.Expr | None = None
        self.expanded_model: Operator | Sequence
        """The input of the recursion: the model as steps, repeated, or with truncated harmonics."""
        self.terms: dict[tuple[str, int], Any] = {}
        start_time = t0 if gauge == "magnus" else None
        self.scheme: AveragingScheme
        self.tones = find_tones(model) if frequency is None else []
        """The frequencies, in real symbols, of a drive that has no period."""
        if self.tones and isinstance(model, Operator):
            model.require_hermitian()
            self.expanded_model, self.harmonics = truncate_modulation(model, harmonics, 1)
            self.scheme = MultiToneScheme(self.expanded_model, start_time)
        else:
            self._select_periodic_scheme(start_time)
        self.recursion = Recursion(self.scheme, partial(terms.compute_bracket, self.scheme.space))

    def _select_periodic_scheme(self, start_time: Operator | None) -> None:
        model, (frequency, harmonics) = self.model, self.drive_options
        periodic = PeriodicHamiltonian.from_model(model, frequency)
        if isinstance(periodic.model, Sequence):
            frame = TogglingFrame(periodic.model, detect_pulses=isinstance(model, Sequence))
            self.toggling_frame, self.cycles = frame, frame.cycles
            self.expanded_model, self.ideal_pulses = frame.model, frame.ideal
            self.frequency = sympy.cancel(2 * sympy.pi / self.expanded_model.period)
            self.scheme = PiecewiseScheme(
                frame.list_segments(), periodic.model.metadata, start_time, frame.quadrature
            )
        else:
            self.expanded_model, self.harmonics = truncate_modulation(
                periodic.model, harmonics, periodic.max_harmonic
            )
            # Adding zero declares the symbols of `frequency`.
            declared = self.expanded_model + 0 * frequency if frequency else self.expanded_model
            self.scheme = HarmonicScheme(declared, periodic.frequency or sympy.S.One, start_time)
            if periodic.frequency is not None:
                convert = (declared if frequency else periodic.model).create_sympy_converter()
                self.frequency = convert(from_sympy.from_real(periodic.frequency))

    def restore_supports(self, average: Operator) -> Operator:
        """Return the order-0 term with the model's supports, which open boundaries depend on."""
        model = self.expanded_model
        has_supports = any(part.supports for part in get_operators(model))
        if not (model.is_infinite and has_supports) or self.ideal_pulses is not None:
            return average
        source = (
            model.average()
            if isinstance(model, Sequence)
            else model.map_coefficients(scalars.get_constant_part)
        )
        embedded = supports.collect_supports(
            supports.embed_supports(source.supports, source.space, average.space)
        )
        return Operator(average.space, average.words, average.metadata, embedded)

    def finalize_term(self, term: Any) -> Any:
        """Return a computed operator or sequence in the form that users see."""
        return term

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            type(self),
            (self.model, self.gauge, self.t0, *self.drive_options),
            {"terms": self.terms},
        )


def validate_order(order: Any) -> int:
    """Return `order` as an integer from 0 to `MAX_ORDER`."""
    if validate_integer("the order", order) > MAX_ORDER:
        raise TooLargeError(f"order {order} is past the limit of {MAX_ORDER}.")
    return int(order)


@dataclass(frozen=True, eq=False, repr=False)
class TruncatedSeries:
    """The data of an `Expansion`: a series through the order 1/Ω**order."""

    series: ExpansionSeries
    order: int

    @property
    def model(self) -> Operator | Sequence:
        """The Hamiltonian or the sequence that was expanded."""
        return self.series.model

    @property
    def gauge(self) -> str:
        """Either "magnus", with K(t0) = 0, or "van_vleck", with K of zero average."""
        return self.series.gauge

    @property
    def t0(self) -> sympy.Expr:
        """The start time of the Magnus gauge."""
        return self.series.t0.coefficient(1)

    @property
    def frequency(self) -> sympy.Expr | None:
        """The fundamental angular frequency of the kick, or None if it has no period."""
        return self.series.frequency

    @property
    def frequencies(self) -> tuple[sympy.Expr, ...]:
        """The frequencies of a drive of several tones, or else `.frequency`, if there is one."""
        if not self.series.tones:
            return () if self.frequency is None else (self.frequency,)
        convert = self.hamiltonian_term(0).create_sympy_converter()
        return tuple(convert(from_sympy.from_real(tone)) for tone in self.series.tones)

    @property
    def cycles(self) -> int:
        """The number of periods that the result spans, after which the large pulses cancel."""
        return self.series.cycles

    @property
    def ideal_pulses(self) -> Sequence | None:
        """The large pulses that define the toggling frame of the result, or None."""
        return self.series.ideal_pulses

    @property
    def harmonics(self) -> int | None:
        """The highest order n of the Bessel functions J_n of a strong drive, or None."""
        return self.series.harmonics

    def hamiltonian_term(self, order: int) -> Operator:
        """Return one term of the effective Hamiltonian, computing it if necessary.

        Args:
            order: The power of 1/Ω. It may exceed `self.order`.

        Returns:
            A static operator.

        Raises:
            InputError: If `order` is not a non-negative integer.
            TooLargeError: If `order` exceeds `MAX_ORDER`, or the term does not fit in memory.
        """
        series, key = self.series, ("H", validate_order(order))
        if key not in series.terms:
            term = series.scheme.to_operator(series.recursion.compute_hamiltonian(order), order)
            series.terms[key] = series.finalize_term(
                term if order else series.restore_supports(term)
            )
        return series.terms[key]

    def kick_term(self, order: int) -> Any:
        """Return one term of the kick operator, computing it if necessary.

        Args:
            order: The power of 1/Ω. It may exceed `self.order`.

        Returns:
            A time-dependent operator, or a `Sequence` if the drive has steps.

        Raises:
            InputError: If `order` is not a non-negative integer.
            TooLargeError: If `order` exceeds `MAX_ORDER`, or the term does not fit in memory.
        """
        series, key = self.series, ("K", validate_order(order))
        if key not in series.terms:
            term = series.scheme.to_kick(series.recursion.compute_kick(order), order)
            series.terms[key] = series.finalize_term(term)
        return series.terms[key]

    @cached_property
    def hamiltonian(self) -> Operator:
        """The effective Hamiltonian; per site, or per cell, for an infinite lattice."""
        parts = map(self.hamiltonian_term, range(self.order + 1))
        return self.series.finalize_term(Operator.sum_operators(parts))

    @cached_property
    def kick(self) -> Any:
        """The kick operator K(t). In the frame exp(iK) the Hamiltonian is nearly static."""
        parts = [self.kick_term(order) for order in range(self.order + 1)]
        if isinstance(parts[0], Operator):
            return self.series.finalize_term(Operator.sum_operators(parts))
        sums = (
            Step(Operator.sum_operators(step.operator for step in steps), steps[0].duration)
            for steps in zip(*(part.steps for part in parts), strict=True)
        )
        return self.series.finalize_term(Sequence(tuple(sums)))

    @cached_property
    def residual(self) -> Any:
        """The leading drive that remains in the frame of `.kick`, of order 1/Ω**order."""
        rate = self.series.recursion.compute_residual(self.order)
        return self.series.finalize_term(self.series.scheme.to_residual(rate, self.order))
