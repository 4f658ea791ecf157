"""Time-dependent evolution by the Taylor series of the state.

In a step, x runs from 0 to 1 and each amplitude f_k is replaced by its Legendre series of low
degree, Σ_l c_kl x^l. The state Σ_n u_n x^n then obeys

    (n + 1) u_(n+1) = -ih Σ_k A_k Σ_l c_kl u_(n-l).

What the Legendre series leaves out is orthogonal to all polynomials of its degree L, so the error
of a step has the order 2L + 3, as in Gauss collocation, although only L + 1 terms u_n are stored.
"""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
from numpy.polynomial import Legendre, Polynomial, legendre

from symfloq.errors import ConvergenceError
from symfloq.evolution.states.space import StateSpace, StaticOperator, Vector, Weights

_DEGREE = 4
"""L. Degrees from 4 to 7 take about equally many products, and each costs a vector."""
WORK_VECTOR_COUNT = _DEGREE + 4
_NODES, _NODE_WEIGHTS = legendre.leggauss(24)
_DEGREES = np.arange(len(_NODES))
_TO_LEGENDRE = (
    legendre.legvander(_NODES, _DEGREES[-1]) * _NODE_WEIGHTS[:, None] * (_DEGREES + 0.5)
).T
_TO_POWERS = np.array(
    [
        np.pad(Legendre.basis(n, (0, 1)).convert(kind=Polynomial).coef, (0, _DEGREE - n))
        for n in range(_DEGREE + 1)
    ]
).T
_MAX_ACTION = 8.0
"""The limit on rate·step. The terms of a longer step would cancel, and lose digits."""
_MAX_TERMS = 80
_DRIVE_ERROR_SHARE = 0.75
"""The share of a step's error for the amplitudes. More Taylor terms are cheaper than more steps."""
_SHRINK_FACTOR, _GROWTH_FACTOR = 0.85, 2.0
_PLANNING_MARGIN = 0.6
"""A step is planned for this fraction of its tolerance, since the rate changes a little."""
_ROUNDING_ERROR = 2e-15
"""The relative error of a sampled amplitude and of the largest term of a step."""
_MAX_ATTEMPTS = 300
"""Shrinking a step this often takes it below the resolution of the time."""


class TaylorIntegrator:
    """Adaptive steps for H(t) = static + Σ f_k(t)·driven[k]."""

    def __init__(
        self,
        space: StateSpace,
        static: Weights,
        driven: Sequence[Weights],
        evaluate_amplitudes: Callable[[np.ndarray], np.ndarray],
        max_step: float,
    ) -> None:
        self._space, self._evaluate_amplitudes = space, evaluate_amplitudes
        self._max_step = self._step_limit = max_step
        self._static = space.create_operator(static)
        # With more terms than powers of x, one product for each power is cheaper.
        self._family = space.create_family(driven) if len(driven) > _DEGREE + 1 else None
        self._driven = [] if self._family else [space.create_operator(term) for term in driven]
        operators = map(self._family, np.eye(len(driven))) if self._family else self._driven
        self._norms = np.array([operator.compute_norm_bound() for operator in operators])
        self._rate = self._static.compute_norm_bound() / 2
        """The highest frequencies in the state, as the last terms of the last step have shown."""

    def evolve(
        self,
        vector: Vector,
        work: Vector,
        interval: tuple[float, float],
        error_rate: float,
        advance: Callable[[float], None],
    ) -> float:
        """Evolve `vector` in place within `error_rate` per unit of time, and return the error."""
        (time, end), total_error, attempts = interval, 0.0, 0
        while time < end:
            limit = min(self._step_limit, _MAX_ACTION / self._rate if self._rate else np.inf)
            step_count = max(1, ceil((end - time) / limit))
            step = (end - time) / step_count
            series = _TO_LEGENDRE @ self._evaluate_amplitudes(time + step * (_NODES + 1) / 2)
            tolerance = max(error_rate * step, 4 * _ROUNDING_ERROR)
            drive_tolerance = _DRIVE_ERROR_SHARE * tolerance
            if self._estimate_drive_error(series, time, step) <= _PLANNING_MARGIN * drive_tolerance:
                energy, error = self._sum_series(
                    vector, work, series, step, tolerance - drive_tolerance
                )
                # The series has measured the rate again.
                drive_error = self._estimate_drive_error(series, time, step)
                if error < np.inf and drive_error <= tolerance - min(error, tolerance / 4):
                    self._space.scale_vector(vector, np.exp(-1j * energy * step), work[0])
                    time = end if step_count == 1 else time + step
                    total_error, attempts = total_error + error + drive_error, 0
                    self._step_limit = min(max(limit, _GROWTH_FACTOR * step), self._max_step)
                    advance(step)
                    continue
            if (attempts := attempts + 1) > _MAX_ATTEMPTS:
                raise ConvergenceError(f"the drive is singular near t = {time:.6g}.")
            self._step_limit = step * _SHRINK_FACTOR
        return total_error

    def _estimate_drive_error(self, series: np.ndarray, time: float, step: float) -> float:
        """Estimate the effect of the Legendre coefficients above `_DEGREE`.

        That of degree m meets an integrand of frequencies up to the rate, and gives a spherical
        Bessel function j_m(rate·step/2).
        """
        # The rounding of the time is noise too, in proportion to the slope.
        noise = _ROUNDING_ERROR * (len(_NODES) + time / step * _DEGREES) @ abs(series)
        overlaps = np.minimum(1, np.append(1, self._rate * step / (4 * _DEGREES[1:] + 2)).cumprod())
        # The highest coefficients stand for all that the nodes miss, which aliases to any degree.
        overlaps[-2:] = 1
        sizes = np.maximum(abs(series) - noise, 0) @ self._norms
        return float(step * sizes[_DEGREE + 1 :] @ overlaps[_DEGREE + 1 :])

    def _list_products(self, series: np.ndarray) -> list[tuple[StaticOperator, np.ndarray]]:
        """Return the drive in a step as pairs (operator, its polynomial in x)."""
        powers = _TO_POWERS @ series[: _DEGREE + 1]
        if self._family:
            return list(zip(map(self._family, powers), np.eye(_DEGREE + 1), strict=True))
        return [pair for pair in zip(self._driven, powers.T, strict=True) if pair[1].any()]

    def _sum_series(
        self, vector: Vector, work: Vector, series: np.ndarray, step: float, tolerance: float
    ) -> tuple[float, float]:
        """Write the next state to work[0], in the frame that rotates with the mean energy.

        Returns:
            That energy, and the error, which is infinite if the step is too long.
        """
        space, products = self._space, self._list_products(series)
        # u_n is in row n % size. After a single mixture, u_(n+1) can replace u_(n-L).
        size = _DEGREE + 1 + (len(products) > 1)
        total, mixture, history = work[0], work[1], work[2 : size + 2]
        space.scale_vector(history[0], 1, vector)
        energy, norms = 0.0, [1.0]
        for n in range(_MAX_TERMS):
            lags, alpha = (n - np.arange(min(n + 1, size))) % size, -1j * step / (n + 1)
            term = history[(n + 1) % size]
            for index, (operator, polynomial) in enumerate(products):
                space.combine_vectors(mixture, np.append(polynomial, 0)[lags], history[: len(lags)])
                operator.apply(mixture, term, alpha, bool(index))
            self._static.apply(history[n % size], term, alpha, bool(products), energy)
            if not n:
                energy = (space.compute_overlap(vector, term) / alpha).real
                space.add_scaled(term, -alpha * energy, vector)
            norms.append(space.compute_norm(term))
            # The drive can start with any power of x, so the first terms may vanish.
            remainder = _estimate_remainder(norms) if n >= _DEGREE else np.inf
            # The terms are summed whenever the history is full of new ones, in one pass.
            if (count := (n + 1) % size + 1) == size or remainder <= tolerance:
                space.combine_vectors(total, np.ones(count), history[:count], n + 1 >= size)
            if not norms[-1] < np.exp(_MAX_ACTION):
                break
            if remainder <= tolerance:
                lower, upper = norms[_DEGREE - 1], norms[_DEGREE + 1]
                self._rate = (_DEGREE * (_DEGREE + 1) * upper / lower) ** 0.5 / step if lower else 0
                return energy, remainder + _ROUNDING_ERROR * max(norms)
        self._rate = 2 * _MAX_ACTION / step
        return energy, np.inf


def _estimate_remainder(norms: list[float]) -> float:
    """Continue the norms of the terms as a geometric series, in pairs, since they can alternate."""
    last, previous = sum(norms[-2:]), sum(norms[-4:-2])
    return last**2 / (previous - last) if last < previous / 2 else np.inf if last else 0.0
