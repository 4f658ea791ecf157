"""Exact brackets, averages and integrals of periodic operators, smooth or in steps."""

from fractions import Fraction
from typing import Any

import sympy

from symfloq.algebra import Operator, t
from symfloq.algebra.coefficients import calculus
from symfloq.drives.periodic import PeriodicHamiltonian
from symfloq.drives.sequences import Sequence, Step, to_model
from symfloq.errors import InputError

PiecewiseOperator = tuple[Operator, ...]
"""An operator during each step of the period. A smooth drive has one piece."""


class ExactCalculus:
    """The `PeriodicCalculus` in exact arithmetic, over the period of `hamiltonian`, in `gauge`.

    It shares no step with the recursion of `expand`, so that a certificate is independent of it.
    """

    def __init__(self, hamiltonian: Any, gauge: str) -> None:
        self.model, self.gauge = to_model(hamiltonian), gauge
        self.periodic = PeriodicHamiltonian.from_model(self.model)
        if self.periodic.pulses:
            raise InputError(
                "a discovered formula cannot hold across an instant pulse, which is not small "
                "at any frequency. Give the pulse a duration, or use expand."
            )
        self.hamiltonian: PiecewiseOperator = tuple(self.periodic.pieces)
        for scalar in (scalar for piece in self.hamiltonian for scalar in piece.words.values()):
            calculus.require_time_basis(scalar, "apply a formula to a drive that contains")

    def compute_bracket(self, a: PiecewiseOperator, b: PiecewiseOperator) -> PiecewiseOperator:
        return tuple(left.compute_bracket(right) for left, right in zip(a, b, strict=True))

    def sum_terms(self, terms: list[tuple[Fraction, PiecewiseOperator]]) -> PiecewiseOperator:
        return tuple(
            Operator.sum_operators(
                [0 * piece, *(sympy.Rational(w) * pieces[k] for w, pieces in terms)]
            )
            for k, piece in enumerate(self.hamiltonian)
        )

    def compute_mean(self, operator: PiecewiseOperator) -> PiecewiseOperator:
        if not self.periodic.durations:
            return (operator[0].average(),)
        period = self.periodic.breaks[-1]
        return (self._integrate_from_zero(operator)[-1].subs(t, period) / period,) * len(operator)

    def compute_integral(self, operator: PiecewiseOperator) -> PiecewiseOperator:
        integral = self._integrate_from_zero(self._subtract_mean(operator))
        return integral if self.gauge == "magnus" else self._subtract_mean(integral)

    def _subtract_mean(self, operator: PiecewiseOperator) -> PiecewiseOperator:
        mean = self.compute_mean(operator)[0]
        return tuple(piece - mean for piece in operator)

    def _integrate_from_zero(self, operator: PiecewiseOperator) -> PiecewiseOperator:
        pieces = [operator[0].integrate()]
        for piece, start in zip(operator[1:], self.periodic.breaks[1:], strict=False):
            antiderivative = piece.integrate()
            pieces.append(antiderivative + (pieces[-1] - antiderivative).subs(t, start))
        return tuple(pieces)

    def join_pieces(self, operator: PiecewiseOperator) -> Operator | Sequence:
        """The public form: an operator for a smooth drive, and otherwise a sequence."""
        steps = tuple(map(Step, operator, self.periodic.durations, strict=False))
        return Sequence(steps) if steps else operator[0]
