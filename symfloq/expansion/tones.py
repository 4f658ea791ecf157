"""The averaging scheme of a drive with several independent frequencies.

The average keeps the terms whose combination n·ω of the frequencies vanishes identically, and every
other term is integrated with the denominator n·ω.
"""

from functools import cache

import sympy

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import calculus, from_sympy, periodicity, scalars, to_sympy
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import TimeBasisFunction
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.terms import Multiplication, Terms
from symfloq.drives.sequences import Sequence
from symfloq.errors import IncommensurateError
from symfloq.expansion.recursion import PiecewiseTerms


def find_tones(model: Operator | Sequence) -> list[sympy.Expr]:
    """Return the frequencies of an operator if they share no period, and else an empty list."""
    if isinstance(model, Operator) and (frequencies := periodicity.list_frequencies(model)):
        try:
            periodicity.find_fundamental(frequencies)
        except IncommensurateError:
            return frequencies
    return []


class MultiToneScheme:
    """An `AveragingScheme`. K vanishes at `start_time`, or has zero average if that is None."""

    def __init__(self, model: Operator, start_time: Operator | None) -> None:
        for scalar in model.words.values():
            calculus.require_time_basis(scalar, "expand a drive of several tones that contains")
        self.space, self.hamiltonian = model.space, [model.words]
        self.multiply_for_average: Multiplication = scalars.average_product
        entries = [model.metadata, (start_time or model).metadata]
        self._metadata = OperatorMetadata.merge(entries).unsimplified
        self._integrate_basis = cache(_integrate_time_basis)
        self._evaluate_at_start = None
        if start_time is not None:
            self._evaluate_at_start = calculus.create_time_evaluator(start_time.words.get((), {}))

    def average(self, rate: PiecewiseTerms) -> Terms:
        return terms.map_coefficients(rate[0], scalars.get_constant_part)

    def broadcast(self, static: Terms) -> PiecewiseTerms:
        return [static]

    def integrate(self, rate: PiecewiseTerms) -> PiecewiseTerms:
        return [terms.map_coefficients(rate[0], self._integrate_scalar)]

    def _integrate_scalar(self, scalar: Scalar) -> Scalar:
        total = calculus.map_time_basis(scalar, self._integrate_basis)
        if self._evaluate_at_start is not None:
            scalars.accumulate(total, self._evaluate_at_start(total), -1)
        return total

    def to_operator(self, words: Terms, order: int) -> Operator:
        return Operator(self.space, words, self._metadata)

    def to_kick(self, segments: PiecewiseTerms, order: int) -> Operator:
        return self.to_operator(segments[0], order)

    to_residual = to_kick


def _integrate_time_basis(basis: TimeBasisFunction) -> Scalar:
    """Return the antiderivative of a sine or a cosine that has zero average."""
    inverse = from_sympy.invert_scalar(scalars.get_frequency(basis))
    antiderivative = scalars.multiply(scalars.from_time_basis(basis.quadrature), inverse)
    return scalars.scale(antiderivative, -1 if basis.sine else 1)


def list_combinations(kick: Operator) -> list[sympy.Expr]:
    """Return the combinations n·ω that occur in a kick, in real symbols."""
    oscillations = (basis for basis in kick.time_basis_functions if basis.frequency)
    combinations = {to_sympy.to_real(scalars.get_frequency(basis)) for basis in oscillations}
    return sorted(combinations, key=sympy.default_sort_key)
