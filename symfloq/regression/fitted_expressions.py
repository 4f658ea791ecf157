"""Expressions fitted to samples, and the goodness-of-fit tests that all engines apply."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import sympy

from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import get_real_symbol
from symfloq.arguments import validate_seed
from symfloq.regression import noise
from symfloq.regression.noise import compute_rms
from symfloq.regression.offsets import find_offset, promote_floats
from symfloq.regression.rounding import fit_rounded_coefficients, solve_least_squares

MAX_RELATIVE_NOISE = 0.05
"""The largest fraction of a signal that may be attributed to noise of unknown level."""

NEGLIGIBLE_MISFIT = 1e-6
"""A smaller relative misfit is attributed to numerical error, even if it has structure."""

ROUNDOFF = 1e-13
"""The relative rounding error of a coefficient that was projected in double precision."""


@dataclass(frozen=True)
class ParetoPoint:
    """One point of the Pareto front between held-out error and complexity."""

    expression: sympy.Expr
    complexity: int
    error: float


@dataclass(frozen=True)
class FittedExpression:
    """A coefficient as a closed-form function of the parameters.

    Attributes:
        expression: The function; if `found` is False, the best attempt.
        found: Whether it fits the samples to within their noise.
        exact: Whether it also is unambiguous, and all its numbers are fractions.
        error: RMS misfit on the held-out samples, over the RMS of the coefficient.
        noise: RMS misfit on all samples, in the coefficient's units.
        front: From PySR, the best expression of each complexity.
    """

    expression: sympy.Expr
    found: bool
    exact: bool
    error: float
    noise: float
    front: tuple[ParetoPoint, ...] = field(default=(), repr=False)

    @property
    def inexact_terms(self) -> list[sympy.Expr]:
        """The summands of `expression` with a number that could not be rounded to a fraction."""
        return [term for term in self.expression.as_ordered_terms() if term.has(sympy.Float)]

    def describe_inexactness(self) -> str:
        """Why an expression that was found is not exact; empty for any other."""
        if self.exact or not self.found:
            return ""
        if terms := self.inexact_terms:
            return f"inexact: {', '.join(map(str, terms))}"
        return "inexact: a higher order or another expression may fit as well"


@dataclass(frozen=True)
class TargetColumn:
    """The samples of one coefficient: the target of a regression.

    Attributes:
        values: One number for each sample.
        noise: The measured or stated RMS error of `values`.
        systematic: Whether that error may be smooth, so that it does not average out.
        degree: If given, the coefficient is a homogeneous polynomial of this degree.
        weights: The noise of each sample is `noise` over its weight.
    """

    values: np.ndarray
    noise: float = 0.0
    systematic: bool = False
    degree: int | None = None
    weights: np.ndarray | float = 1.0

    @cached_property
    def rms(self) -> float:
        return compute_rms(self.values)

    @property
    def noise_floor(self) -> float:
        return max(self.noise, ROUNDOFF * self.rms)


class SampleTable:
    """Parameter values, split into the sample indices `training` and `held_out`.

    Args:
        symbols: The parameters.
        x: Their values, of shape (parameters, samples).
        seed: Selects the held-out fifth of the samples.
        times: If the samples are consecutive time series, their times, of shape (runs, T).
    """

    def __init__(
        self,
        symbols: Sequence[sympy.Expr],
        x: np.ndarray,
        seed: int = 0,
        times: np.ndarray | None = None,
    ) -> None:
        self.symbols, self.x, self.seed, self.times = tuple(symbols), x, validate_seed(seed), times
        # Duplicates of a point stay in one part, so that held-out points are independent.
        _, point = np.unique(x, axis=1, return_inverse=True)
        rank = np.random.default_rng(seed).permutation(point.max() + 1)[point.ravel()]
        held_out_count = np.count_nonzero(rank < max(2, (point.max() + 1) // 5))
        self.held_out, self.training = np.split(np.argsort(rank, kind="stable"), [held_out_count])

    @cached_property
    def noise_test(self) -> noise.WhiteNoiseTest:
        return noise.WhiteNoiseTest(self.x, self.times)

    @cached_property
    def offsets(self) -> list[sympy.Expr]:
        """For each parameter zero, or a round number near its samples if those are far from 0."""
        return [find_offset(row) for row in self.x]

    @cached_property
    def centered(self) -> SampleTable:
        """The same samples, with each parameter's offset subtracted."""
        x = self.x - np.array(self.offsets, float)[:, None]
        return SampleTable(self.symbols, x, self.seed, self.times)

    def is_interpolated(self, functions: Sequence[sympy.Expr]) -> bool:
        """Whether `functions` have a degree of freedom for each distinct value of some parameter.

        Their sum then fits any dependence on that parameter, on the held-out samples too.
        """
        for symbol, row in zip(self.symbols, self.x, strict=True):
            distinct_count, freedom = len(np.unique(row)), Counter[sympy.Expr]()
            for function in functions if distinct_count <= 2 * len(functions) else ():
                independent, dependent = function.as_independent(symbol, as_Add=False)
                if dependent.free_symbols <= {symbol}:
                    freedom[independent] += 1 if dependent.as_base_exp()[0].is_Atom else 2
            if max(freedom.values(), default=0) >= distinct_count:
                return True
        return False

    def evaluate(self, expression: sympy.Expr, x: np.ndarray | None = None) -> np.ndarray:
        """The values of `expression` at the samples, or at `x` of shape (parameters, ...)."""
        return compile_expressions((expression,), self.symbols)(*(self.x if x is None else x))[0]


@lru_cache(maxsize=64)
def compile_expressions(
    expressions: tuple[sympy.Expr, ...], symbols: tuple[sympy.Expr, ...]
) -> Callable[..., np.ndarray]:
    """A function from the values of `symbols` to those of `expressions`, on a first axis.

    Its result is NaN where an expression is not real.
    """
    names = [f"x{index}" for index in range(len(symbols))]
    renaming = dict(zip(symbols, map(get_real_symbol, names), strict=True))
    function = vectorize([promote_floats(expr).xreplace(renaming) for expr in expressions], names)

    @np.errstate(all="ignore")
    def evaluate_real(*values: np.ndarray) -> np.ndarray:
        results = np.moveaxis(function(*values), -1, 0)
        return np.where(results.imag == 0, results.real, np.nan)

    return evaluate_real


class LinearFit:
    """The weighted least-squares fit of `offset` + `design` @ c to a column, and its tests.

    Args:
        table: The parameter values.
        column: The target.
        design: The basis functions at the samples, of shape (samples, functions).
        offset: A fixed part of the model.

    Attributes:
        residual: The residual of the fit to all samples.
        validation_residual: The residual, on all samples, of the fit to the training samples.
        error: Its RMS on the held-out samples, over the RMS of the column.
    """

    def __init__(
        self,
        table: SampleTable,
        column: TargetColumn,
        design: np.ndarray,
        offset: np.ndarray | float = 0.0,
    ) -> None:
        self.table, self.column, self.design = table, column, design
        self.target = y = column.values - offset
        self.weights = prior = column.weights * np.ones(len(y))
        for _ in range(2):
            fitted = self._predict_from(slice(None))
            weights = noise.estimate_noise_weights((y - fitted) * prior, fitted + offset)
            self.weights = prior * weights
        self.residual = y - self._predict_from(slice(None))
        self.validation_residual = y - self._predict_from(table.training)
        self.error = compute_rms(self.validation_residual[table.held_out]) / (column.rms or 1.0)

    def _predict_from(self, rows: np.ndarray | slice) -> np.ndarray:
        """The model at all samples, with the coefficients fitted to `rows`."""
        design, target = self.design * self.weights[:, None], self.target * self.weights
        return self.design @ solve_least_squares(design[rows], target[rows])[0]

    @property
    def reaches_noise_floor(self) -> bool:
        """Whether the misfit, on held-out samples too, is within the column's known noise."""
        noise_floor, weights = self.column.noise_floor, self.column.weights
        tolerance = (1.1 + 3 / np.sqrt(len(self.target))) * noise_floor
        held_out = (self.validation_residual * weights)[self.table.held_out]
        return (
            compute_rms(self.residual * weights) <= tolerance
            and compute_rms(held_out) <= 5 * noise_floor
            and (self.column.systematic or self._is_negligible or not self._has_structure)
        )

    @property
    def has_white_residual(self) -> bool:
        """Whether the residual is small, without structure, and no larger on held-out samples."""
        weighted, training = self.validation_residual * self.weights, self.table.training
        freedom_ratio = max(len(training) - self.design.shape[1], 1) / len(training)
        expected = compute_rms(weighted[training]) / freedom_ratio
        held_out = weighted[self.table.held_out]
        return bool(
            compute_rms(self.residual) <= MAX_RELATIVE_NOISE * self.column.rms
            and compute_rms(held_out) <= (1.5 + 4 / np.sqrt(len(held_out))) * expected
            and not self._has_structure
            and (self._is_negligible or not len(noise.find_outliers(self.residual * self.weights)))
        )

    @property
    def _is_negligible(self) -> bool:
        return compute_rms(self.residual) <= NEGLIGIBLE_MISFIT * self.column.rms

    @cached_property
    def _has_structure(self) -> bool:
        (score,) = self.table.noise_test.score_structure(self.residual * self.weights)
        return bool(score >= noise.STRUCTURE_THRESHOLD)

    @cached_property
    def coefficients(self) -> list[sympy.Expr]:
        """Fractions where the standard errors allow, and otherwise decimals."""
        weights, y = self.weights, self.target
        error = self.column.noise if self.column.systematic else 0.0
        if error or self._has_structure:  # A systematic error does not average out.
            error = max(error, compute_rms(self.residual * weights)) * np.sqrt(len(y)) / 4
        return fit_rounded_coefficients(self.design * weights[:, None], y * weights, error)

    def build_result(
        self, functions: list[sympy.Expr], is_accepted: bool, is_unique: bool
    ) -> FittedExpression:
        """Σ coefficients[k]·functions[k]. It is exact only if `is_accepted` and `is_unique`."""
        expression = sympy.Add(*map(sympy.Mul, self.coefficients, functions, strict=True))
        is_accepted = bool(is_accepted) and not self.table.is_interpolated(functions)
        is_exact = is_accepted and bool(is_unique) and not expression.has(sympy.Float)
        # Rounding increases the error if terms cancel.
        residual = self.target - self.design @ np.array(self.coefficients, float)
        error = max(self.error, compute_rms(residual[self.table.held_out]) / (self.column.rms or 1))
        return FittedExpression(
            expression, is_accepted, is_exact, error, compute_rms(self.residual)
        )
