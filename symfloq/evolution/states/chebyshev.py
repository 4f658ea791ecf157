"""exp(-iAt) times a vector, by the Chebyshev series, with two work vectors."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import jv

from symfloq.evolution.states.space import StateSpace, StaticOperator, Vector

WORK_VECTOR_COUNT = 3
_ROUNDING_ERROR = 2e-16
"""The error that each term adds."""
_MAX_ACTION = 2000.0
"""Longer series save under 3% of the products, and their Bessel functions lose digits."""
_LANCZOS_STEP_COUNT = 30
_PRODUCTS_BEFORE_LANCZOS = 150
"""A norm bound is about twice too wide, so the spectral edges repay their cost beyond this."""
_EDGE_MARGIN = 0.02
"""The Ritz values are widened by their residuals, and by this fraction of the spectral width."""
_MAX_TERM_NORM = 1.001
"""A Chebyshev polynomial exceeds 1 only for eigenvalues outside of the assumed interval."""


class ChebyshevExponential:
    """The exponentials of one Hermitian operator."""

    def __init__(self, space: StateSpace, operator: StaticOperator) -> None:
        self._space, self._operator = space, operator
        self._center, self._radius = 0.0, operator.compute_norm_bound()
        self._product_count: float | None = 0.0
        """The products that the norm bound has cost, or None once it has been refined."""

    def apply(
        self,
        vector: Vector,
        work: Vector,
        duration: float,
        tolerance: float,
        advance: Callable[[float], None] = lambda duration: None,
    ) -> float:
        """Multiply `vector` in place by exp(-iA·duration), and return the relative error."""
        if self._product_count is not None:
            self._product_count += self._radius * abs(duration)
            if self._product_count > _PRODUCTS_BEFORE_LANCZOS:
                self._product_count = None
                self._estimate_spectrum(work)
        count, error = int(self._radius * abs(duration) / _MAX_ACTION) + 1, 0.0
        for _ in range(count):
            arguments = vector, work, duration / count, tolerance / count, advance
            if (step_error := self._sum_series(*arguments)) is None:
                self._center, self._radius = 0.0, self._operator.compute_norm_bound()
                step_error = self._sum_series(*arguments)
            assert step_error is not None
            error += step_error
        return error

    def _sum_series(
        self,
        vector: Vector,
        work: Vector,
        duration: float,
        tolerance: float,
        advance: Callable[[float], None],
    ) -> float | None:
        """Return None, and leave `vector` unchanged, if its spectrum exceeds the interval."""
        space, action = self._space, self._radius * duration
        orders = np.arange(int(abs(action) + 13 * abs(action) ** (1 / 3)) + 16)
        weights = 2 * (-1j) ** (orders % 4) * jv(orders, action)
        remainders = abs(weights)[::-1].cumsum()[::-1]
        count = max(1, int(np.count_nonzero(remainders[:-1] > max(tolerance, _ROUNDING_ERROR))))
        total, terms = work[0], work[1:3]
        space.scale_vector(terms[0], 1, vector)
        space.scale_vector(total, weights[0] / 2, vector)
        max_norm = _MAX_TERM_NORM * space.compute_norm(vector)
        for n in range(1, count):
            alpha, beta = (2, -1) if n > 1 else (1, 0)
            source, term = terms[(n - 1) % 2], terms[n % 2]
            self._operator.apply(source, term, alpha / self._radius, beta, self._center)
            if space.add_scaled(total, weights[n], term) > max_norm:
                return None
            advance(duration / count)
        advance(duration / count)
        space.scale_vector(vector, np.exp(-1j * self._center * duration), total)
        return float(remainders[count] + count * _ROUNDING_ERROR)

    def _estimate_spectrum(self, work: Vector) -> None:
        space, diagonal, off_diagonal = self._space, [], [0.0]
        space.fill_random_vector(work[0], np.random.default_rng(0))
        for n in range(_LANCZOS_STEP_COUNT):
            current, other = work[n % 2], work[(n + 1) % 2]
            self._operator.apply(current, other, 1, -off_diagonal[-1])
            diagonal.append(space.compute_overlap(current, other).real)
            space.add_scaled(other, -diagonal[-1], current)
            off_diagonal.append(space.compute_norm(other))
            if off_diagonal[-1] <= 1e-12 * self._radius:
                break
            space.scale_vector(other, 1 / off_diagonal[-1], other)
        energies, states = eigh_tridiagonal(diagonal, off_diagonal[1:-1])
        lower, upper = (
            energies[[0, -1]] + np.array([-1, 1]) * abs(states[-1, [0, -1]]) * off_diagonal[-1]
        )
        radius = (upper - lower) * (0.5 + _EDGE_MARGIN) + 1e-9 * self._radius
        if radius < self._radius:
            self._center, self._radius = (lower + upper) / 2, radius
