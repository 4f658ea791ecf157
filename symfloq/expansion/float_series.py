"""The series of a model at given parameter values: the same recursion, in floating point."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import fsum
from typing import Any

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import IMAGINARY, Monomial
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION
from symfloq.drives.sequences import Sequence
from symfloq.expansion.harmonic import HarmonicScheme
from symfloq.expansion.orders import ExpansionSeries
from symfloq.expansion.recursion import Recursion

_DISPLAY_DIGITS = 15
_ROUNDING_RATIO = 1e-14
"""A sum below this fraction of its terms' magnitudes is rounding error."""


class FloatSeries(ExpansionSeries):
    """A series whose large brackets are computed in floats. Frequencies stay exact."""

    def __init__(self, model: Operator | Sequence, gauge: str, t0: Operator, *options: Any) -> None:
        super().__init__(model, gauge, t0, *options)
        # The angles of pulses stay exact, and so do other constants of a sequence.
        exact = self.expanded_model
        if isinstance(exact, Operator) and (rounded := _round_constants(exact)) is not exact:
            self.scheme = ExpansionSeries(rounded, gauge, t0, *options).scheme
        bracket = partial(terms.compute_bracket, self.scheme.space, allows_rounding=True)
        self.recursion = Recursion(self.scheme, bracket)

    def finalize_term(self, term: Any) -> Any:
        if isinstance(term, Sequence):
            return term.map_operators(self.finalize_term)
        term = _round_constants(term)
        metadata = replace(term.metadata, digits=_DISPLAY_DIGITS)
        return Operator(term.space, term.words, metadata, term.supports)


def substitute_series(series: ExpansionSeries, numbers: Mapping[str, float]) -> ExpansionSeries:
    """Return `series` in floats with some parameters fixed, at the same frequency and harmonics.

    Only a Fourier series is converted, since values can change which pulses count as large.
    """
    if type(series.scheme) is not HarmonicScheme or series.frequency is None:
        return series
    frequency = Operator.from_value(series.frequency).substitute_values(numbers)
    if not frequency or (not frequency.parameters and frequency.coefficient(1).is_negative):
        return series
    model, t0 = series.model.substitute_values(numbers), series.t0.substitute_values(numbers)
    return FloatSeries(model, series.gauge, t0, frequency, series.harmonics)


def _split_constants(monomial: Monomial) -> tuple[Monomial, Monomial]:
    """Return the powers of constants, such as π, i and J_0(2), and all other powers."""
    constants = tuple(power for power in monomial if not power[0].names)
    return constants, tuple(power for power in monomial if power[0].names)


def _round_constants(operator: Operator) -> Operator:
    """Return `operator` with its irrational constants as floats, or itself if it has none."""
    bases = (base for _, monomial in terms.list_keys(operator.words) for base, _ in monomial)
    if all(base.names or base == IMAGINARY for base in bases):
        return operator
    evaluate = PointEvaluator({})

    def round_scalar(scalar: Scalar) -> Scalar:
        groups: dict[TermKey, list[complex]] = {}
        for (basis, monomial), weight in scalar.items():
            constants, rest = _split_constants(monomial)
            value = evaluate({(CONSTANT_FUNCTION, constants): weight})
            groups.setdefault((basis, rest), []).append(value)
        total: Scalar = {}
        for key, values in groups.items():
            parts = fsum(value.real for value in values), fsum(value.imag for value in values)
            tolerance = _ROUNDING_RATIO * fsum(map(abs, values))
            number = complex(*(part if abs(part) > tolerance else 0 for part in parts))
            scalars.accumulate(total, scalars.multiply(from_sympy.from_value(number)[0], {key: 1}))
        return total

    return operator.map_coefficients(round_scalar)
