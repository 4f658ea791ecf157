"""The default engine: sparse regression on libraries of terms from known families."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from symfloq.algebra.coefficients.monomials import TIME
from symfloq.regression.beam_search import BeamSearch, TermSet
from symfloq.regression.fitted_expressions import (
    ROUNDOFF,
    FittedExpression,
    LinearFit,
    SampleTable,
    TargetColumn,
)
from symfloq.regression.library import LibraryBuilder, TermLibrary
from symfloq.regression.noise import compute_rms
from symfloq.regression.power_series import find_series


@dataclass(frozen=True)
class SparseSettings:
    """The limits and acceptance thresholds of the sparse engine.

    Attributes:
        max_samples: Training samples in the search, whose time is proportional to them. The
            tests of a fit use all samples.
        max_terms: Terms in a sum. Longer sums approximate any smooth function.
        max_exchange_cost: Refined sums times library size. Exchanges take most of the time.
        score_margin: Sums whose scores differ by less are statistically indistinguishable.
        min_angle: Below this argument, different oscillatory functions are indistinguishable.
        min_excess_digits: Excess digits at which a sum with decimals ends the search.
        min_taylor_digits: The same, before special factors were searched: a few monomials with
            free coefficients may be the Taylor series of one.
        unique_digits: Excess digits above which no alternative sum is searched for.
        improvement_ratio: A further term is significant if it reduces the error by this factor.
        max_series_terms: Terms in a power series, whose exponents are fixed by the first two.
        series_error: A power series with a smaller error is the best attempt of a failed search.
    """

    max_samples: int = 96
    max_terms: int = 8
    max_exchange_cost: int = 600_000
    score_margin: float = 10.0
    min_angle: float = 1.5
    min_excess_digits: float = 2.5
    min_taylor_digits: float = 9.0
    unique_digits: float = 3.0
    improvement_ratio: float = 0.7
    max_series_terms: int = 12
    series_error: float = 1e-6


_SETTINGS = SparseSettings()


def fit_sparse(table: SampleTable, column: TargetColumn) -> FittedExpression:
    """The expression of `column` in the parameters of `table`, or the best attempt."""
    if column.rms == 0:
        return FittedExpression(sympy.S.Zero, True, True, 0.0, 0.0)
    # Libraries contain poles and overflowing powers; terms that are not finite are dropped.
    with np.errstate(all="ignore"):
        return _SparseRegression(table, column).find_expression()


def _count_exact(result: FittedExpression) -> int:
    """The number of summands without a decimal."""
    return len(sympy.Add.make_args(result.expression)) - len(result.inexact_terms)


def _strip_constants(terms: TermSet) -> set[tuple]:
    """The terms without the constants inside their factors."""
    return {(term.powers, term.factor._replace(constant=1.0, is_decimal=False)) for term in terms}


class _SparseRegression:
    """Searches libraries of increasing size until the sum `best` passes the acceptance tests."""

    def __init__(self, table: SampleTable, column: TargetColumn) -> None:
        self.table, self.column, self.degree = table, column, column.degree
        names = list(map(str, table.symbols))
        time_index = names.index(TIME) if TIME in names else None
        rows = table.training[: _SETTINGS.max_samples]
        x, y = table.x[:, rows], column.values[rows]
        # Down-weight the largest values, or a few samples would determine the terms.
        weights = 1 / np.hypot(1, y / (2 * np.median(np.abs(y)) or column.rms))
        noise = column.noise_floor * compute_rms(weights) / 2
        weights *= np.broadcast_to(column.weights, column.values.shape)[rows]
        self.search = BeamSearch(x, y, weights, noise)
        self.builder = LibraryBuilder(x, weights, range(len(x)), time_index)
        self.max_terms = max(1, min(_SETTINGS.max_terms, (len(rows) - 1) // 2))
        self.best: TermSet = ()
        self._searched_factors = self.degree is not None  # A polynomial has no special factor.
        self._fits: dict[TermSet, LinearFit | None] = {}

    def find_expression(self) -> FittedExpression:
        """The result of the search, or a power series that explains the samples as well."""
        result = self._search_libraries()
        is_mimic = len(self.best) > 1 and self._has_small_angle()
        if self.degree is not None or (result.exact and not is_mimic):
            return result
        series = self._fit_series()
        if series is None or not self._prefers_series(series, result):
            return result
        return series

    def _fit_series(self) -> FittedExpression | None:
        """The shortest convergent power series that reaches the noise, or else the longest.

        Its sum may be a function outside the libraries, so it is never called exact.
        """
        max_length = min(_SETTINGS.max_series_terms, len(self.search.target) // 2)
        terms = find_series(self.search, self.builder.build_monomials(), max_length)
        noise_floor, ratio = self.column.noise_floor, _SETTINGS.improvement_ratio
        results: list[FittedExpression] = []
        for length in range(2, len(terms) + 1):
            fit = self._fit_terms(terms[:length])
            if fit is None:
                break
            fits = fit.reaches_noise_floor or fit.has_white_residual
            functions = [term.to_sympy(self.table.symbols) for term in terms[:length]]
            results.append(fit.build_result(functions, fits, is_unique=False))
            shorter, longer = results[max(len(results) - 2, 0)], results[-1]
            is_complete = max(longer.noise, noise_floor) > ratio * shorter.noise
            if shorter.found and shorter is not longer and is_complete:
                # One more order removes the bias that keeps the lower ones from being rounded.
                return max(shorter, longer, key=lambda x: (x.found, _count_exact(x)))
        return results[-1] if results else None

    def _prefers_series(self, series: FittedExpression, result: FittedExpression) -> bool:
        """Whether `series` replaces the search's `result`, whose factors may only mimic it."""
        if not (result.found and series.found):
            return not result.found and (series.found or series.error < _SETTINGS.series_error)
        if not any(term.has_factor for term in self.best):
            return _count_exact(series) > _count_exact(result)
        max_length = len(self.best) + (1 if result.exact else len(self.best))
        return len(self.best) > 1 and len(series.expression.args) <= max_length

    def _search_libraries(self) -> FittedExpression:
        for library, max_terms, width, refined_count in self._generate_stages():
            if not library:
                continue
            affordable = _SETTINGS.max_exchange_cost // sum(block.norms.size for block in library)
            refined_count = max(1, min(refined_count, affordable))
            max_terms = min(max_terms, self._get_term_limit())
            for terms in self.search.generate_sums(library, max_terms, width, refined_count):
                if self.search.score_terms(terms) < self.search.score_terms(self.best):
                    self.best = terms
                    if self._is_conclusive():
                        return self._build_result(is_accepted=True)
                elif len(self.best) + 2 < len(terms):
                    break
            if self._searched_factors and self._is_conclusive():
                return self._build_result(is_accepted=True)
        return self._build_result(self._is_acceptable())

    def _get_term_limit(self) -> int:
        """The longest sum to search. Once `best` reaches the noise, only a cheaper sum can win."""
        fit = self._fit_terms(self.best) if self.best else None
        if fit is None or not fit.reaches_noise_floor:
            return self.max_terms
        return min(self.max_terms, sum(1 + term.has_factor for term in self.best))

    def _generate_stages(self) -> Iterator[tuple[TermLibrary, int, int, int]]:
        """The arguments of `BeamSearch.generate_sums` for each stage, the cheapest first."""
        builder, max_terms = self.builder, _SETTINGS.max_terms
        if self.degree is not None:
            yield self._general_library, max_terms, 6, 2
            yield self._general_library, 6, 32, 6
            return
        yield builder.build_polynomials(), 3, 4, 1
        yield builder.build_monomials(), 3, 4, 1
        degree = self._estimate_degree()
        yield builder.build_monomials(degree), 4, 4, 1
        active = sorted(set().union(*(term.parameter_indices for term in self.best)))
        if 0 < len(active) < len(builder.active):
            restricted = LibraryBuilder(builder.x, builder.weights, active, builder.time_index)
            yield restricted.build_full(limit=150), 3, 3, 1
        yield builder.build_full(degree, limit=100), 3, 4, 2
        yield builder.build_monomials(degree), max_terms, 8, 2
        for power in (1, 2, 3):
            yield builder.build_polynomials(power, homogeneous=True), max_terms, 4, 1
        yield builder.build_polynomials(), max_terms, 8, 2
        (leading,) = self.search.find_additions(builder.build_monomials(), (), 1)
        yield builder.build_multiples(leading.powers), 5, 6, 2
        yield self._general_library, 4, 4, 2
        rare = LibraryBuilder(builder.x, builder.weights, builder.active, builder.time_index, True)
        yield rare.build_full(limit=150), 2, 4, 2
        self._searched_factors = True
        yield builder.build_monomials(), 6, 16, 4
        yield rare.build_full(degree), 5, 12, 4
        yield builder.build_full(), 4, 8, 3
        yield builder.build_wavenumber_scan(), 3, 4, 2

    def _estimate_degree(self) -> int:
        """The degree at which a homogeneous sum of monomials fits best."""
        guess = round(float(np.median([sum(term.powers) for term in self.best] or [1])))

        def score_degree(degree: int) -> float:
            library, terms = self.builder.build_monomials(degree), TermSet()
            for _ in range(min(4, self.max_terms) if library else 0):
                terms += (self.search.find_additions(library, terms, 1)[0],)
            return self.search.score_terms(terms)

        return min(range(guess - 2, guess + 3), key=score_degree)

    def _fit_terms(self, terms: TermSet) -> LinearFit | None:
        """The fit to all samples; None if a term has a pole at a sample outside the search."""
        if terms not in self._fits:
            x = self.table.x
            design = np.array([term.evaluate(x) for term in terms]).reshape(-1, x.shape[1]).T
            is_finite = np.isfinite(design).all()
            self._fits[terms] = LinearFit(self.table, self.column, design) if is_finite else None
        return self._fits[terms]

    def _count_excess_digits(self, fit: LinearFit) -> float:
        """The digits of accuracy of `best`, less those that any sum of its size would reach.

        The library approximates any smooth function, gaining up to a digit with each term, each
        special factor and each tuned constant, and more if the terms are nearly collinear.
        """
        factors = [term.factor for term in self.best if term.has_factor]
        tuned = sum(1 + f.is_decimal / 2 for f in set(factors) if not f.has_tabulated_constant)
        generic_digits = 0.8 * len(self.best) + 0.7 * len(factors) + tuned - 0.5
        if self.best and self.degree is None and not self._is_rational(fit):
            condition_number = np.linalg.cond([*map(self.search.get_column, self.best)])
            generic_digits += 1.5 * max(np.log10(condition_number) - 0.7, 0)
        return float(-np.log10(max(fit.error, 1e-16)) - generic_digits)

    def _is_rational(self, fit: LinearFit) -> bool:
        has_decimal = any(term.factor.is_decimal for term in self.best)
        return not has_decimal and all(number.is_Rational for number in fit.coefficients)

    def _has_small_angle(self) -> bool:
        """Whether some oscillatory factor of `best` is sampled only near the argument 0."""
        factors = [term.factor for term in self.best if term.factor.is_oscillatory]
        angles = (np.abs(factor.evaluate_argument(self.table.x)).max() for factor in factors)
        return any(angle < _SETTINGS.min_angle for angle in angles)

    def _is_conclusive(self) -> bool:
        """Whether the search may stop: the residual of `best` is noise, and not by overfitting."""
        fit = self._fit_terms(self.best)
        if fit is None or not (fit.reaches_noise_floor or fit.has_white_residual):
            return False
        if self.table.is_interpolated([term.to_sympy(self.table.symbols) for term in self.best]):
            return False
        if not self._searched_factors and (self._has_small_angle() or self._has_ambiguous_power()):
            return False
        may_be_taylor = not self._searched_factors and len(self.best) != 1
        required = _SETTINGS.min_taylor_digits if may_be_taylor else _SETTINGS.min_excess_digits
        if not self._is_rational(fit) and self._count_excess_digits(fit) < required:
            return False
        return fit.reaches_noise_floor or not self._can_improve(fit)

    def _is_acceptable(self) -> bool:
        """The weaker test, which `best` must pass after all stages were inconclusive."""
        fit = self._fit_terms(self.best)
        if fit is None:
            return False
        # With free coefficients, special factors approximate roots and tangents closely.
        is_flexible = any(term.has_factor for term in self.best) and not self._is_rational(fit)
        if self._count_excess_digits(fit) < 0.7 * is_flexible:
            return False
        fits = fit.reaches_noise_floor or (fit.has_white_residual and not self._can_improve(fit))
        form = _strip_constants(self.best)
        return fits and all(_strip_constants(terms) == form for terms in self._find_alternatives())

    def _can_improve(self, fit: LinearFit) -> bool:
        """Whether more terms reduce the validation error of `fit`, as they would not for noise."""
        terms, threshold = self.best, _SETTINGS.improvement_ratio * fit.validation_residual
        for _ in range(min(3, len(self.search.target) - len(terms) - 3)):
            terms += (self.search.find_additions(self._general_library, terms, 1)[0],)
            extended = self._fit_terms(terms)
            if extended is not None and all(
                compute_rms((extended.validation_residual * fit.weights)[rows])
                < compute_rms((threshold * fit.weights)[rows])
                for rows in (self.table.held_out, slice(None))
            ):
                return True
        return False

    def _find_alternatives(self) -> Iterator[TermSet]:
        """The sums that are other functions than `best`, with an indistinguishable score."""
        search, best = self.search, self.best
        for k in range(len(best)):
            others = best[:k] + best[k + 1 :]
            replacements = search.find_additions(self._general_library, others, 4)
            search.rank_sums((*others, term) for term in replacements)  # Fills search.scores.
        residual = search.compute_residual(best)
        tolerance = 1e-3 * compute_rms(residual) + ROUNDOFF * compute_rms(search.target)
        for terms in list(search.scores):
            competes = self._is_competitive(terms) and not set(best) <= set(terms)
            if competes and compute_rms(search.compute_residual(terms) - residual) > tolerance:
                yield terms

    def _is_competitive(self, terms: TermSet) -> bool:
        max_score = self.search.score_terms(self.best) + _SETTINGS.score_margin
        return self.search.score_terms(terms) < max_score

    def _has_ambiguous_power(self) -> bool:
        """Whether some parameter varies too little to determine its exponent in a term."""
        best = self.best
        for k, step in itertools.product(range(len(best)), np.eye(len(self.table.x), dtype=int)):
            raised = best[k]._replace(powers=tuple((best[k].powers + step).tolist()))
            if self._is_competitive((*best[:k], raised, *best[k + 1 :])):
                return True
        return False

    @cached_property
    def _general_library(self) -> TermLibrary:
        if self.degree is not None:
            return self.builder.build_polynomials(self.degree, homogeneous=True)
        return self.builder.build_full(limit=150)

    def _build_result(self, is_accepted: bool) -> FittedExpression:
        fit = self._fit_terms(self.best)
        if fit is None:
            finite_sums = [terms for terms, other in self._fits.items() if other is not None]
            self.best = min([(), *finite_sums], key=self.search.score_terms)
            return self._build_result(is_accepted=False)
        is_precise = self._count_excess_digits(fit) > _SETTINGS.unique_digits
        is_unique = is_accepted and not self._has_ambiguous_power()
        if is_unique and (not is_precise or self._has_small_angle()):
            is_unique = next(self._find_alternatives(), None) is None
        functions = [term.to_sympy(self.table.symbols) for term in self.best]
        return fit.build_result(functions, is_accepted, is_unique)
