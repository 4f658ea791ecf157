"""The averaging scheme of a sequence: each step or pulse is a segment with local time 0 ≤ s ≤ 1.

A segment is defined by its generator G(s) = duration·H, so a pulse is a segment of zero duration.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import sympy

from symfloq.algebra import Operator, t, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.packing import PolynomialPacking
from symfloq.algebra.coefficients.quadrature import Quadrature, requires_quadrature
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.terms import Multiplication, Terms
from symfloq.drives.sequences import Pulse, Sequence, Step
from symfloq.errors import InputError
from symfloq.expansion.recursion import PiecewiseTerms


class DriveSegment(NamedTuple):
    """A generator, with its local time written as t, and its duration."""

    generator: Operator
    duration: sympy.Expr


class PiecewiseScheme:
    """An `AveragingScheme`. K vanishes at `start_time`, or has zero average if that is None."""

    def __init__(
        self,
        segments: list[DriveSegment],
        origin: OperatorMetadata,
        start_time: Operator | None,
        quadrature: Quadrature,
    ) -> None:
        self.multiply_for_average: Multiplication = scalars.multiply
        self._durations = [segment.duration for segment in segments]
        self._start_times = list(accumulate(self._durations, initial=sympy.S.Zero))
        self.space, generators, merged = Operator.align_operators(
            segment.generator for segment in segments
        )
        coefficients = [scalar for words in generators for scalar in words.values()]
        self._quadrature, self._is_shaped = quadrature, any(map(requires_quadrature, coefficients))
        times = [
            Operator.from_value(time) for time in (*self._durations, 1 / self._start_times[-1])
        ]
        origins = [origin, *(time.metadata for time in [*times, start_time] if time is not None)]
        self._origin = OperatorMetadata.merge([merged, *(entry.without_sites for entry in origins)])
        factors = [time.words.get((), {}) for time in times]
        self._packing = PolynomialPacking.from_scalars(factors + coefficients, packs_phases=True)
        if self._packing.has_phases:
            # A product that the array kernels do not know: they cannot cancel phases.
            self.multiply_for_average = partial(scalars.multiply)
        self.hamiltonian = [
            terms.map_coefficients(words, self._packing.pack) for words in generators
        ]
        *self._weights, self._inverse_period = map(self._packing.pack, factors)
        self._evaluate_at_start = quadrature.create_evaluator({})
        self._evaluate_at_end = quadrature.create_evaluator(scalars.ONE)
        self._gauge_point = None if start_time is None else self._locate_time(start_time)

    def _map_linearly(self, words: Terms, function: Callable[[Scalar], Scalar]) -> Terms:
        """Apply a map that is linear over static scalars."""
        if self._packing.has_phases:
            return terms.map_coefficients(words, lambda c: self._packing.reduce(function(c)))
        # The array kernels apply a linear map to the time basis functions only.
        return (terms.map_coefficients if self._is_shaped else terms.map_linearly)(words, function)

    def _locate_time(self, start_time: Operator) -> tuple[int, Callable[[Scalar], Scalar]]:
        """Return the index of the segment at `time`, and the evaluator of its scalars there."""
        if not (time := start_time.coefficient(1)):
            return 0, self._evaluate_at_start
        period = self._start_times[-1]
        symbols = {symbol.name: symbol for symbol in period.free_symbols}
        time = time.xreplace({s: symbols.get(s.name, s) for s in time.free_symbols})
        if (fraction := sympy.cancel(time / period)).is_number:
            time -= period * sympy.floor(fraction)
        positive = {symbol: sympy.Dummy(positive=True) for symbol in period.free_symbols}
        for index, duration in enumerate(self._durations):
            elapsed = sympy.expand(time - self._start_times[index])
            margins = map(sympy.factor, (elapsed, duration - elapsed))
            if all(margin.xreplace(positive).is_nonnegative for margin in margins):
                local_time = Operator.from_value(elapsed / duration if elapsed else 0)
                return index, self._quadrature.create_evaluator(local_time.words.get((), {}))
        raise InputError(f"cannot determine which step of the sequence contains t0 = {time}.")

    def _integrate_segment(self, segment: Terms) -> Terms:
        return self._map_linearly(
            segment, lambda c: self._evaluate_at_end(self._quadrature.integrate(c))
        )

    def average(self, rate: PiecewiseTerms) -> Terms:
        return terms.multiply_by_scalar(
            terms.add_terms(map(self._integrate_segment, rate)), self._inverse_period
        )

    def broadcast(self, static: Terms) -> PiecewiseTerms:
        return [terms.multiply_by_scalar(static, weight) for weight in self._weights]

    def integrate(self, rate: PiecewiseTerms) -> PiecewiseTerms:
        segments: PiecewiseTerms = []
        for segment in rate:
            initial = self._map_linearly(segments[-1], self._evaluate_at_end) if segments else {}
            segments.append(
                terms.add_terms([initial, self._map_linearly(segment, self._quadrature.integrate)])
            )
        if self._gauge_point is None:
            offset = self.average(
                list(map(terms.multiply_by_scalar, segments, self._weights, strict=False))
            )
        else:
            offset = self._map_linearly(segments[self._gauge_point[0]], self._gauge_point[1])
        return [terms.add_terms([segment, terms.scale_terms(offset, -1)]) for segment in segments]

    def to_operator(self, words: Terms, order: int) -> Operator:
        words = terms.unpack_terms(words, self._packing)
        if self._is_shaped:
            words = terms.map_coefficients(words, self._quadrature.round_scalar)
        return Operator(self.space, words, self._origin)

    def _to_global_time(self, words: Terms, index: int) -> Operator:
        local_time = (t - self._start_times[index]) / self._durations[index]
        return self.to_operator(words, 0).subs({TIME: local_time})

    def to_kick(self, segments: PiecewiseTerms, order: int) -> Sequence:
        """Return a kick term as steps, with t measured from the start of the period."""
        steps: list[Step | Pulse] = [
            Step(self._to_global_time(words, index), duration)
            for index, (words, duration) in enumerate(zip(segments, self._durations, strict=True))
            if duration
        ]
        if not self._durations[0]:
            before_pulse = self.to_operator(
                self._map_linearly(segments[0], self._evaluate_at_start), 0
            )
            steps.insert(0, Step(before_pulse, sympy.S.Zero))
        return Sequence(tuple(steps))

    def to_residual(self, segments: PiecewiseTerms, order: int) -> Sequence:
        """Return a residual as steps and pulses."""
        return Sequence(
            tuple(
                Step(self._to_global_time(words, index) / duration, duration)
                if (duration := self._durations[index])
                else Pulse(self.to_operator(self._integrate_segment(words), 0))
                for index, words in enumerate(segments)
            )
        )
