"""Libraries of candidate terms, each scored against a residual in a few matrix products."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from symfloq.regression import terms
from symfloq.regression.terms import CandidateTerm, SpecialFactor, choose_monomial_size

_BLOCK_SIZE = 2**15
"""Terms per block, so that a block's scores fit in the processor's cache."""
_MAX_WAVENUMBERS = 200
"""Grid points of the wavenumber scan for one function: about 15 periods."""


class SampledFunctions(NamedTuple):
    """Monomials (labelled by exponents) or factors, with values of shape (functions, samples)."""

    labels: np.ndarray
    costs: np.ndarray
    values: np.ndarray

    def select_rows(self, rows: np.ndarray | slice) -> SampledFunctions:
        return SampledFunctions(*(array[rows] for array in self))

    def normalize_rows(self) -> SampledFunctions:
        """The finite, nonzero functions, each scaled to a maximum magnitude of 1."""
        peak = np.abs(self.values).max(axis=1, keepdims=True)
        scaled = self._replace(values=self.values / peak)
        is_valid = np.isfinite(peak[:, 0]) & (peak[:, 0] > 0)
        return scaled if is_valid.all() else scaled.select_rows(is_valid)


class LibraryBlock:
    """All products of one of `monomials` and one of `factors`, which are never formed."""

    def __init__(self, monomials: SampledFunctions, factors: SampledFunctions) -> None:
        self.monomials, self.factors = monomials, factors
        self.norms = factors.values**2 @ (monomials.values**2).T
        count = monomials.values.shape[1]
        self.penalty = np.outer(np.exp(factors.costs / count), np.exp(monomials.costs / count))

    def get_term(self, factor_index: int, monomial_index: int) -> CandidateTerm:
        powers = tuple(self.monomials.labels[monomial_index].tolist())
        return CandidateTerm(powers, self.factors.labels[factor_index])

    def find_best_terms(
        self, basis: np.ndarray, residual: np.ndarray, count: int
    ) -> list[tuple[float, CandidateTerm]]:
        """The `count` terms that reduce `residual` most when added to the orthonormal `basis` rows.

        Each comes with its score: the new squared residual times the penalty for its cost.
        """
        overlaps = self.compute_overlaps(np.vstack([residual, basis]))
        np.square(overlaps, out=overlaps)
        scores, orthogonal_norms = overlaps[0], self.norms - overlaps[1:].sum(axis=0)
        # The orthogonal part of a term in the span of the basis is rounding error.
        scores /= np.maximum(orthogonal_norms, 1e-13 * self.norms, out=orthogonal_norms)
        total = residual @ residual
        np.subtract(total, scores, out=scores)
        np.maximum(scores, 1e-13 * total, out=scores)
        scores *= self.penalty
        if len(scores) == 1:
            return [(scores[0, k], self.get_term(0, k)) for k in _find_smallest(scores[0], count)]
        # One monomial per factor keeps the candidates diverse.
        minima = scores.min(axis=1)
        rows = _find_smallest(minima, count)
        return [(minima[k], self.get_term(k, scores[k].argmin())) for k in rows]

    def compute_overlaps(self, vectors: np.ndarray) -> np.ndarray:
        """The terms' inner products with `vectors`, of shape (vectors, factors, monomials)."""
        monomials, factors = self.monomials.values, self.factors.values
        if len(factors) > len(monomials):
            return factors @ (monomials * vectors[:, None]).swapaxes(1, 2)
        products = (factors * vectors[:, None]).reshape(-1, vectors.shape[1])
        return (products @ monomials.T).reshape(len(vectors), *self.norms.shape)


def _find_smallest(scores: np.ndarray, count: int) -> list[int]:
    return np.argpartition(scores, min(count, len(scores)) - 1)[:count].tolist()


TermLibrary = list[LibraryBlock]


class LibraryBuilder:
    """Builds the term libraries for one set of samples.

    Args:
        x: Parameter values, of shape (parameters, samples).
        weights: The weight of each sample.
        active: The indices of the parameters that terms may contain.
        time_index: The index of the parameter that is the time, if any.
        include_rare: Whether to include J3 and the uncommon wavenumbers.
    """

    def __init__(
        self,
        x: np.ndarray,
        weights: np.ndarray,
        active: Sequence[int],
        time_index: int | None = None,
        include_rare: bool = False,
    ) -> None:
        self.x, self.weights, self.active, self.time_index = x, weights, tuple(active), time_index
        self._family_key = (len(x), self.active, time_index, include_rare)
        self._get_monomial_library = cache(self._build_monomial_library)

    def build_polynomials(self, degree: int = 4, homogeneous: bool = False) -> TermLibrary:
        """Monomials with no negative power, up to `degree` or, if `homogeneous`, of that degree."""
        size = choose_monomial_size(len(self.active), 20_000, degree, signed=False)
        return self._get_monomial_library(size, degree if homogeneous else None, False)

    def build_monomials(self, degree: int | None = None) -> TermLibrary:
        """Monomials with powers of both signs, of total `degree` if that is given."""
        limits = (4000, 8) if degree is None else (25_000, 16)
        size = choose_monomial_size(len(self.active), *limits)
        return self._get_monomial_library(size, degree, True)

    def build_multiples(self, origin: terms.Powers) -> TermLibrary:
        """`build_monomials()` times the monomial `origin`, which reaches higher powers near it."""
        factor = terms.evaluate_monomial(self.x, origin)
        return [
            LibraryBlock(
                SampledFunctions(
                    powers := block.monomials.labels + origin,
                    terms.compute_monomial_cost(np.abs(powers).sum(axis=1)),
                    block.monomials.values * factor,
                ).normalize_rows(),
                block.factors,
            )
            for block in self.build_monomials()
        ]

    def build_full(self, degree: int | None = None, limit: int = 400) -> TermLibrary:
        """`build_monomials(degree)`, and each special factor times about `limit` monomials."""
        size = choose_monomial_size(len(self.active), limit if degree is None else 8 * limit, 5)
        library, factors = list(self.build_monomials(degree)), self._factors
        if degree is None:
            return library + _build_blocks(self._sample_monomials(size), factors)
        degrees = np.array([factor.degree for factor in factors.labels], dtype=float)
        for factor_degree in (0, -1, -2):
            monomials = self._sample_monomials(size, degree - factor_degree)
            library += _build_blocks(monomials, factors.select_rows(degrees == factor_degree))
        return library

    def build_wavenumber_scan(self) -> TermLibrary:
        """Oscillatory factors of a parameter, ratio or product, on a fine grid of wavenumbers.

        Optimization converges only within about a radian of a tabulated constant, which misses
        most wavenumbers if the parameter's range is wide.
        """
        factors: list[SpecialFactor] = []
        for factor, _ in terms.generate_factor_families(*self._family_key):
            if factor.function in ("sin", "cos", "J0", "J1") and not factor.fixed:
                angles = factor.evaluate_argument(self.x)
                step = 0.5 / np.abs(angles).max()
                count = min(len(angles) * np.pi / 2 / np.ptp(angles) / step, _MAX_WAVENUMBERS)
                grid = step * np.arange(4, count if np.isfinite(count) else 0)
                factors += [factor._replace(constant=k, is_decimal=True) for k in grid.tolist()]
        if not 0 < len(factors) <= 40 * _MAX_WAVENUMBERS:
            return []
        values = np.array([factor.evaluate(self.x) for factor in factors])
        sampled = SampledFunctions(*_tabulate_factors(factors), values).normalize_rows()
        return self.build_monomials() + _build_blocks(self._sample_monomials(2), sampled)

    @cached_property
    def _factors(self) -> SampledFunctions:
        families = terms.generate_factor_families(*self._family_key)
        values = np.vstack([factor.evaluate(self.x, np.array(grid)) for factor, grid in families])
        return SampledFunctions(*_tabulate_families(*self._family_key), values).normalize_rows()

    def _sample_monomials(
        self, size: int, degree: int | None = None, signed: bool = True
    ) -> SampledFunctions:
        powers = terms.list_exponents(len(self.x), self.active, size, signed)
        if degree is not None:
            powers = powers[powers.sum(axis=1) == degree]
        if self.time_index is not None:
            powers = powers[powers[:, self.time_index] >= 0]
        values = np.tile(self.weights, (len(powers), 1))
        for k in self.active:
            values *= (self.x[k] ** np.arange(-size, size + 1)[:, None])[powers[:, k] + size]
        costs = terms.compute_monomial_cost(np.abs(powers).sum(axis=1))
        return SampledFunctions(powers, costs, values).normalize_rows()

    def _build_monomial_library(self, size: int, degree: int | None, signed: bool) -> TermLibrary:
        unit = SampledFunctions(*_tabulate_factors([SpecialFactor()]), np.ones_like(self.x[:1]))
        return _build_blocks(self._sample_monomials(size, degree, signed), unit)


def _build_blocks(monomials: SampledFunctions, factors: SampledFunctions) -> TermLibrary:
    if not len(monomials.labels):
        return []
    step = max(1, _BLOCK_SIZE // len(monomials.labels))
    slices = (slice(start, start + step) for start in range(0, len(factors.labels), step))
    return [LibraryBlock(monomials, factors.select_rows(rows)) for rows in slices]


def _tabulate_factors(factors: list[SpecialFactor]) -> tuple[np.ndarray, np.ndarray]:
    """The factors and their costs, as arrays."""
    return np.fromiter(factors, object), np.array([factor.cost for factor in factors])


@cache
def _tabulate_families(
    count: int, active: tuple[int, ...], time_index: int | None, include_rare: bool
) -> tuple[np.ndarray, np.ndarray]:
    families = terms.generate_factor_families(count, active, time_index, include_rare)
    return _tabulate_factors([f._replace(constant=k) for f, grid in families for k in grid])
