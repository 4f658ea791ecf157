"""Integrals over the local time 0 ≤ t ≤ 1 of a step, in closed form or by Chebyshev quadrature.

An integral without a closed form becomes an indeterminate, and so does its value at one time. The
arithmetic on them is exact, so terms that cancel leave no rounding error. `Quadrature.round_scalar`
replaces them by numbers at the end.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from math import fsum, prod
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from symfloq.algebra.coefficients import calculus, from_sympy, periodicity, scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator, vectorize
from symfloq.algebra.coefficients.monomials import (
    TIME,
    Indeterminate,
    IndeterminateKind,
    Monomial,
    depends_on_time,
    get_real_symbol,
)
from symfloq.algebra.coefficients.scalars import Scalar, TermKey
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION
from symfloq.algebra.coefficients.to_sympy import convert_time_basis, to_real
from symfloq.errors import InputError

NODE_COUNT = 1024
"""The Chebyshev nodes of a step. A function must converge within three quarters of that degree."""
_ROUNDING_RATIO = 1e-13
"""A number below this fraction of the magnitudes that it was summed from is rounding error."""
_MIN_SERIES_RATIO = 1e-14
"""Chebyshev coefficients below this fraction of the largest are dropped from a result."""

_NODES = (1 + np.cos(np.pi * (np.arange(NODE_COUNT) + 0.5) / NODE_COUNT)) / 2
_ANTIDERIVATIVE = sympy.Function("antiderivative")


def requires_quadrature(scalar: Scalar) -> bool:
    """Return whether time enters `scalar` otherwise than through time basis functions."""
    return any(depends_on_time(monomial) for _, monomial in scalar)


def _split_key(key: TermKey) -> tuple[TermKey, Monomial]:
    """Return the factors of `key` that depend on time, and the others."""
    varying = tuple(power for power in key[1] if TIME in power[0].names)
    return (key[0], varying), tuple(power for power in key[1] if TIME not in power[0].names)


def _compute_series(samples: np.ndarray) -> np.ndarray:
    """Return the Chebyshev coefficients of the values at the nodes."""
    from scipy.fft import dct

    series = dct(samples) / NODE_COUNT
    series[0] /= 2
    return series


def _integrate_samples(samples: np.ndarray) -> np.ndarray:
    """Return the integral from 0 to each node."""
    from scipy.fft import dct

    series, degrees = np.append(_compute_series(samples), 0), np.arange(1, NODE_COUNT)
    series[0] *= 2
    integral = (series[:-2] - series[2:]) / (4 * degrees)
    return dct(np.append(-2 * integral @ (-1.0) ** degrees, integral), 3) / 2


class Quadrature:
    """The integrals of one expansion. Its indeterminates mean nothing to another instance."""

    def __init__(self) -> None:
        self._samples: dict[sympy.Expr, np.ndarray] = {}
        self._antiderivatives: dict[TermKey, Indeterminate] = {}
        self._integrands: dict[Monomial, TermKey] = {}
        self._constants: set[Indeterminate] = set()
        self._evaluate_at_end = self.create_evaluator(scalars.ONE)

    def _sample_expr(self, expr: sympy.Expr) -> np.ndarray:
        if expr not in self._samples:
            if names := sorted({symbol.name for symbol in expr.free_symbols} - {TIME}):
                raise InputError(
                    f"cannot expand a step that, in local time 0 to 1, contains {expr}: its "
                    f"integrals need quadrature, and so a number for {', '.join(names)}."
                )
            calls = list(expr.atoms(_ANTIDERIVATIVE))
            names = [f"F{index}" for index in range(len(calls))]
            function = expr.xreplace(dict(zip(calls, map(get_real_symbol, names), strict=True)))
            arguments = (self._samples[call].real for call in calls)
            with np.errstate(all="ignore"):
                samples = vectorize([function], [TIME, *names])(_NODES, *arguments)[:, 0]
            tail = np.abs(_compute_series(samples)[3 * NODE_COUNT // 4 :]).max()
            if not tail < _ROUNDING_RATIO * np.abs(samples).max():
                raise InputError(
                    f"cannot expand a step that, in local time 0 to 1, contains {expr}: "
                    f"{NODE_COUNT} quadrature nodes do not resolve it. Split the step at each "
                    "discontinuity, kink and narrow peak."
                )
            self._samples[expr] = samples
        return self._samples[expr]

    def _sample_key(self, key: TermKey) -> np.ndarray:
        factors = [self._sample_expr(convert_time_basis(key[0]))]
        for base, exponent in key[1]:
            samples = self._sample_expr(base.expr) if self._is_smooth_base(base) else None
            if samples is None:
                factors.append(self._sample_expr(base.raise_to_power(exponent)))
            elif base.kind is IndeterminateKind.PHASE:
                factors.append(np.exp(1j * float(exponent) * samples))
            else:
                factors.append(samples**exponent)
        return prod(factors[1:], start=factors[0])

    @staticmethod
    def _is_smooth_base(base: Indeterminate) -> bool:
        return base.kind is IndeterminateKind.PHASE or base.expr.func == _ANTIDERIVATIVE

    def sample(self, scalar: Scalar, numbers: dict[str, float]) -> np.ndarray:
        """Return the values of `scalar` at the nodes, with `numbers` in its static factors."""
        evaluate, total = PointEvaluator(numbers), np.zeros(NODE_COUNT, complex)
        for key, weight in scalar.items():
            function, static = _split_key(key)
            total += evaluate({(CONSTANT_FUNCTION, static): weight}) * self._sample_key(function)
        return total

    def _create_antiderivative(self, samples: np.ndarray) -> Indeterminate:
        series = np.abs(_compute_series(samples))
        if series[-NODE_COUNT // 16 :].max() > _ROUNDING_RATIO * np.abs(samples).max():
            raise InputError(
                f"a shaped pulse oscillates too fast for {NODE_COUNT} quadrature nodes. Split it "
                "into several steps, or lower the order."
            )
        expr = _ANTIDERIVATIVE(len(self._samples), get_real_symbol(TIME))
        self._samples[expr] = _integrate_samples(samples)
        return Indeterminate(IndeterminateKind.OPAQUE, expr)

    def _map_functions(
        self,
        scalar: Scalar,
        map_closed_form: Callable[[Scalar], Scalar],
        map_function: Callable[[TermKey], Scalar],
    ) -> Scalar:
        """Apply a linear map, which is given on the time basis and on all other functions."""
        total = map_closed_form({k: w for k, w in scalar.items() if not depends_on_time(k[1])})
        for key, weight in scalar.items():
            if depends_on_time(key[1]):
                function, static = _split_key(key)
                factor = {(CONSTANT_FUNCTION, static): weight}
                scalars.accumulate(total, scalars.multiply(factor, map_function(function)))
        return total

    def integrate(self, scalar: Scalar) -> Scalar:
        """Return the integral from 0 to t."""

        def integrate_function(key: TermKey) -> Scalar:
            if key not in self._antiderivatives:
                base = self._create_antiderivative(self._sample_key(key))
                self._antiderivatives[key], self._integrands[((base, 1),)] = base, key
            return scalars.from_power(self._antiderivatives[key])

        return self._map_functions(scalar, calculus.integrate, integrate_function)

    def integrate_as_whole(self, scalar: Scalar) -> Scalar:
        """Return the integral of a real `scalar` without parameters, as one indeterminate."""
        return scalars.from_power(self._create_antiderivative(self.sample(scalar, {}).real))

    def create_evaluator(self, time: Scalar) -> Callable[[Scalar], Scalar]:
        """Return a function that evaluates a scalar at `time`."""

        @cache
        def evaluate_function(key: TermKey) -> Scalar:
            if not (position := to_real(time)).is_number:
                raise InputError("a time within a shaped pulse must be a numerical fraction of it.")
            samples = self._sample_key(key)
            weights = np.cos(np.arange(NODE_COUNT) * np.arccos(2 * float(position) - 1))
            value = complex(_compute_series(samples) @ weights)
            tolerance = _ROUNDING_RATIO * np.abs(samples).max()
            if time == scalars.ONE and key[0] is CONSTANT_FUNCTION and key[1] in self._integrands:
                average = _find_bessel_average(self._integrands[key[1]])
                if average and abs(PointEvaluator({})(average) - value) < tolerance:
                    return average
            real, imaginary = (
                self._create_constant(part) if abs(part) > tolerance else {}
                for part in (value.real, value.imag)
            )
            return scalars.add([real, scalars.multiply_by_phase(imaginary, 1)])

        evaluate_closed_form = calculus.create_time_evaluator(time)
        return partial(
            self._map_functions,
            map_closed_form=evaluate_closed_form,
            map_function=evaluate_function,
        )

    def _create_constant(self, value: float) -> Scalar:
        base = Indeterminate(IndeterminateKind.OPAQUE, from_sympy.to_exact(abs(value)))
        self._constants.add(base)
        return scalars.scale(scalars.from_power(base), 1 if value > 0 else -1)

    def compute_mean(self, scalar: Scalar) -> Scalar:
        """Return the integral from 0 to 1, rounded where it has no closed form."""
        return self.round_scalar(self._evaluate_at_end(self.integrate(scalar)))

    def round_scalar(self, scalar: Scalar) -> Scalar:
        """Replace this instance's constants by decimals, and its functions by Chebyshev series."""
        groups: dict[TermKey, Scalar] = defaultdict(dict)
        functions: dict[Monomial, Scalar] = defaultdict(dict)
        for (basis, monomial), weight in scalar.items():
            symbolic = tuple(p for p in monomial if p[0].names and TIME not in p[0].names)
            numerical = tuple(power for power in monomial if power not in symbolic)
            if depends_on_time(monomial):
                functions[symbolic][basis, numerical] = weight
            else:
                groups[basis, symbolic][CONSTANT_FUNCTION, numerical] = weight
        exact: Scalar = {}
        rounded: Scalar = {}
        evaluate = PointEvaluator({})
        for key, number in groups.items():
            if self._constants.isdisjoint(scalars.collect_indeterminates(number)):
                scalars.accumulate(exact, scalars.multiply(number, {key: fmpq(1)}))
                continue
            values = [evaluate({term: weight}) for term, weight in number.items()]
            total = complex(fsum(v.real for v in values), fsum(v.imag for v in values))
            decimal = _round_complex(total, _ROUNDING_RATIO * fsum(map(abs, values)))
            scalars.accumulate(rounded, scalars.multiply(decimal, {key: fmpq(1)}))
        for monomial, function in functions.items():
            series = _write_chebyshev_series(_compute_series(self.sample(function, {})))
            factor = {(CONSTANT_FUNCTION, monomial): fmpq(1)}
            scalars.accumulate(rounded, scalars.multiply(series, factor))
        return scalars.add([exact, _drop_imaginary_rounding_error(rounded)])


def _round_complex(value: complex, tolerance: float) -> Scalar:
    parts = (float(f"{x:.14e}") if abs(x) > tolerance else 0 for x in (value.real, value.imag))
    return from_sympy.from_value(complex(*parts))[0]


def _drop_imaginary_rounding_error(scalar: Scalar) -> Scalar:
    """Make a scalar exactly real whose conjugate terms were rounded differently."""
    real, imaginary = from_sympy.split_complex(scalar)
    size, error = (max(map(abs, part.values()), default=0) for part in (real, imaginary))
    return real if float(error) <= _ROUNDING_RATIO * float(size) else scalar


def _write_chebyshev_series(series: np.ndarray) -> Scalar:
    """Return Σ series[k]·cos(k·acos(2t - 1)). Unlike powers of t, it stays short under a shift."""
    phase = Indeterminate(IndeterminateKind.PHASE, sympy.acos(2 * get_real_symbol(TIME) - 1))
    tolerance = _MIN_SERIES_RATIO * np.abs(series).max()
    return scalars.add(
        scalars.multiply(
            _round_complex(series[degree] / 2, tolerance / 2),
            scalars.from_power(phase, sign * degree) if degree else scalars.ONE,
        )
        for degree in np.flatnonzero(np.abs(series) > tolerance).tolist()
        for sign in (1, -1)
    )


def _find_bessel_average(key: TermKey) -> Any:
    """Return the average of a phase-modulated sinusoid over its own period, or None.

    It is the integral over the step only if the step spans whole or symmetric half periods.
    """
    basis, monomial = key
    if basis.power or len(monomial) > 1 or monomial[0][0].expr.has(_ANTIDERIVATIVE):
        return None
    with suppress(InputError):
        return periodicity.average_over_period({key: fmpq(1)}, 1)
    return None
