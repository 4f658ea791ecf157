"""The averaging scheme of a Fourier series: one segment, whose time is the phase θ = Ωt."""

from functools import cache

import sympy

from symfloq.algebra import Operator, terms
from symfloq.algebra.coefficients import calculus, from_sympy, periodicity, scalars, to_sympy
from symfloq.algebra.coefficients.packing import PolynomialPacking
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import TimeBasisFunction
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.terms import Multiplication, Terms
from symfloq.errors import TooLargeError
from symfloq.expansion.recursion import PiecewiseTerms

MAX_SIDEBANDS = 200
"""The cost of each bracket is quadratic in the number of sidebands."""
_DEFAULT_SIDEBANDS = 8
"""The number of sidebands for a symbolic modulation index."""
_BESSEL_TOLERANCE = 1e-8
"""A smaller J_n(z) is dropped, because its square is below rounding error."""


def truncate_modulation(
    model: Operator, sidebands: int | None, max_harmonic: int
) -> tuple[Operator, int | None]:
    """Replace each exp(i z sin θ) by a finite Fourier series.

    Returns:
        The new model, and the number of sidebands, or None without modulation. That number is at
        least `max_harmonic`, the model's highest harmonic, so that order 0 is exact.
    """
    amplitudes = periodicity.collect_modulation_indices(model)
    if not amplitudes:
        return model, None
    if sidebands is None:
        sidebands = max(max_harmonic + _DEFAULT_SIDEBANDS - 1, *map(_count_sidebands, amplitudes))
    if sidebands > MAX_SIDEBANDS:
        raise TooLargeError(
            f"the drive needs {sidebands} harmonics, past the limit of {MAX_SIDEBANDS}."
        )
    sidebands = max(sidebands, max_harmonic)
    model = model.map_coefficients(lambda scalar: periodicity.expand_sidebands(scalar, sidebands))
    return model, sidebands


def _count_sidebands(amplitude: sympy.Expr) -> int:
    """Return the last n for which J_n(`amplitude`) is significant, or 0 if it is symbolic."""
    if not amplitude.is_number:
        return 0
    n = int(abs(amplitude))
    while n <= MAX_SIDEBANDS and abs(sympy.besselj(n + 1, amplitude).evalf()) > _BESSEL_TOLERANCE:
        n += 1
    return n


class HarmonicScheme:
    """An `AveragingScheme`. K vanishes at `start_time`, or has zero average if that is None."""

    def __init__(self, model: Operator, frequency: sympy.Expr, start_time: Operator | None) -> None:
        for scalar in model.words.values():
            calculus.require_time_basis(scalar, "expand a drive that contains")
        rate = from_sympy.from_real(frequency)
        self.space = model.space
        self.multiply_for_average: Multiplication = scalars.average_product
        self._frequency, self._inverse_frequency = rate, from_sympy.invert_scalar(rate)
        self._origin = OperatorMetadata.merge(
            [model.metadata, (start_time or model).metadata]
        ).unsimplified

        @cache
        def to_phase(basis: TimeBasisFunction) -> Scalar:
            if not basis.frequency:
                return scalars.ONE
            term_frequency = to_sympy.to_real(scalars.get_frequency(basis))
            _, (unit, multiple) = periodicity.find_fundamental([frequency, term_frequency])
            return scalars.build_oscillation(scalars.from_rational(multiple, unit), basis.sine)

        words = terms.map_coefficients(
            model.words, lambda scalar: calculus.map_time_basis(scalar, to_phase)
        )
        self._packing = PolynomialPacking.from_scalars(words.values())
        self.hamiltonian = [terms.map_coefficients(words, self._packing.pack)]
        self._evaluate_at_start = None
        if start_time is not None:
            start_phase = scalars.multiply(start_time.words.get((), {}), rate)
            self._evaluate_at_start = calculus.create_time_evaluator(start_phase)

    def average(self, rate: PiecewiseTerms) -> Terms:
        return terms.map_linearly(rate[0], scalars.get_constant_part)

    def broadcast(self, static: Terms) -> PiecewiseTerms:
        return [static]

    def integrate(self, rate: PiecewiseTerms) -> PiecewiseTerms:
        return [terms.map_linearly(rate[0], self._integrate_scalar)]

    def _integrate_scalar(self, scalar: Scalar) -> Scalar:
        total = {}
        for (basis, monomial), weight in scalar.items():
            if basis.frequency:  # In floats, rounding may leave a constant.
                harmonic = basis.frequency[0][1]
                total[basis.quadrature, monomial] = weight / (-harmonic if basis.sine else harmonic)
        if self._evaluate_at_start is not None:
            scalars.accumulate(total, self._evaluate_at_start(total), -1)
        return total

    def to_operator(self, words: Terms, order: int) -> Operator:
        """Return `words` as an operator in the time t, multiplied by 1/Ω**order."""
        factor = scalars.raise_to_power(self._inverse_frequency, order)

        @cache
        def convert(basis: TimeBasisFunction) -> Scalar:
            frequency = scalars.multiply(scalars.get_frequency(basis), self._frequency)
            return scalars.build_oscillation(frequency, basis.sine)

        words = terms.multiply_by_scalar(terms.unpack_terms(words, self._packing), factor)
        if any(basis.frequency for basis, _ in terms.list_keys(words)):
            words = terms.map_linearly(words, lambda c: calculus.map_time_basis(c, convert))
        return Operator(self.space, words, self._origin)

    def to_kick(self, segments: PiecewiseTerms, order: int) -> Operator:
        return self.to_operator(segments[0], order)

    to_residual = to_kick
