"""`fit_boundary`: a formula for a phase boundary."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from symfloq.algebra.text.printing import typeset_scalar
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError
from symfloq.regression import engines
from symfloq.regression.fit import NoLawError
from symfloq.regression.fitted_expressions import (
    FittedExpression,
    LinearFit,
    SampleTable,
    TargetColumn,
    compile_expressions,
)
from symfloq.regression.noise import compute_rms
from symfloq.regression.offsets import shift_expression
from symfloq.regression.rounding import solve_least_squares

_MIN_POINTS = 6
"""Two are held out, and a straight line needs two more than its coefficients."""
_MAX_DEGREE = 6
"""Of the fallback polynomial. Higher degrees oscillate between the points."""


@dataclass(frozen=True, eq=False, repr=False)
class BoundaryFormula:
    """The boundary `parameter` = `expression`.

    Attributes:
        exact: Whether every number was rounded to a fraction. It is no proof of the formula.
        points: The fitted points: each parameter's values, of shape (points,).
    """

    parameter: str
    expression: sympy.Expr
    exact: bool
    points: Mapping[str, np.ndarray]

    def __call__(self, **values: Any) -> np.ndarray:
        """Evaluate the formula.

        Args:
            **values: A number or an array for each parameter except `parameter`.

        Returns:
            The values of `parameter`, in the broadcast shape of `values`.

        Raises:
            InputError: If a parameter is missing or unknown, or a tensor requires a gradient.
        """
        names = [name for name in self.points if name != self.parameter]
        if values.keys() != set(names):
            raise InputError(f"the formula takes {', '.join(names)}; got {', '.join(values)}.")
        for name, value in values.items():
            require_no_gradient(name, value)
        evaluate = compile_expressions((self.expression,), tuple(map(sympy.Symbol, values)))
        return evaluate(*values.values())[0, ...]

    @property
    def deviation(self) -> float:
        """The largest distance from the points, those held out of the search included."""
        others = {name: x for name, x in self.points.items() if name != self.parameter}
        return float(abs(self(**others) - self.points[self.parameter]).max())

    def __repr__(self) -> str:
        return f"{self.parameter} = {self.expression}, within {self.deviation:.1e} of its points"

    def _repr_latex_(self) -> str:
        return (
            f"${typeset_scalar(sympy.Symbol(self.parameter))} = {typeset_scalar(self.expression)}$"
        )


def fit_boundary(
    line: Any,
    parameter: Any = None,
    engine: engines.RegressionEngine = "sparse",
    *,
    error: float | None = None,
    seed: int = 0,
) -> BoundaryFormula:
    """Find the simplest formula for one parameter along a line, in terms of the others.

    Args:
        line: A critical line, a diagram's boundary, or a mapping from parameters to arrays of
            shape (points,). Points with NaN are skipped.
        parameter: The dependent parameter; by default the one that was scanned, or else the last.
        engine: "sparse", "pysr", "auto" or `PySR(...)`, as for `fit_operator`.
        error: The misfit to tolerate; by default the RMS of the line's error bars.
        seed: Selects the held-out points, and seeds PySR.

    Returns:
        The engine's formula or, if it finds none, the polynomial of lowest degree that fits.

    Raises:
        InputError: If `line` is malformed or has fewer than 6 distinct points.
        NoLawError: If no formula fits to within `error`.
        PySRError: If PySR is missing, fails or exceeds its time limit.
    """
    settings, columns = engines.validate_engine(engine), getattr(line, "points", line)
    require_no_gradient("error", error)
    for key, values in columns.items() if isinstance(columns, Mapping) else ():
        require_no_gradient(str(key), values)
    try:
        names, array = list(map(str, columns.keys())), np.array(list(columns.values()), float)
    except AttributeError, TypeError, ValueError:
        names, array = [], np.zeros(0)
    if array.ndim != 2 or len(names) < 2:
        raise InputError("a line needs two or more parameters, with equally long lists of numbers.")
    name = str(getattr(line, "along", names[-1]) if parameter is None else parameter)
    if name not in names:
        raise InputError(f"the line has no parameter {name}; it has {', '.join(names)}.")
    is_finite = np.isfinite(array).all(axis=0)
    points = dict(zip(names, array[:, is_finite], strict=True))
    others = [other for other in names if other != name]
    x = np.array([points[other] for other in others])
    if (count := np.unique(x, axis=1).shape[1]) < _MIN_POINTS:
        raise InputError(f"a formula needs {_MIN_POINTS} different points or more; got {count}.")
    if error is None:
        error = compute_rms(line.errors[is_finite]) if hasattr(line, "errors") else 0.0
    if not 0 <= error < np.inf:
        raise InputError(f"the error must be zero or positive; got {error!r}.")
    table = SampleTable(list(map(sympy.Symbol, others)), x, seed)
    column = TargetColumn(points[name], error, systematic=error > 0)
    (fit,) = engines.fit_columns(table, [column], settings)
    rounded_misfit = compute_rms(table.evaluate(fit.expression) - column.values)
    if not fit.found or rounded_misfit > 1.5 * max(column.noise_floor, fit.noise):
        fit = _fit_polynomial(table, column) or fit
    formula = BoundaryFormula(name, fit.expression, fit.exact, points)
    if not fit.found:
        raise NoLawError(
            f"no formula explains the line. The best attempt is {formula}. Add points, "
            f"{engines.get_failure_hint(settings)}, or state a larger error",
            formula,
        )
    return formula


def _fit_polynomial(table: SampleTable, column: TargetColumn) -> FittedExpression | None:
    """The polynomial of lowest degree within the error bars. Most lines have no closed form."""
    for degree in range(1, _MAX_DEGREE + 1):
        monomials = sorted(sympy.itermonomials(table.symbols, degree), key=sympy.default_sort_key)
        if len(monomials) > len(table.training) - 2:
            break
        design = compile_expressions(tuple(monomials), table.symbols)(*table.centered.x).T
        if (fit := LinearFit(table, column, design)).reaches_noise_floor:
            coefficients = solve_least_squares(design, column.values)[0]
            digits = np.ceil(np.log10(10 * abs(design).max(axis=0) / column.noise_floor))
            decimals = map(round, coefficients.tolist(), map(int, digits), strict=True)
            expression = sympy.Add(*map(sympy.Mul, decimals, monomials, strict=True))
            expression = shift_expression(expression, table.symbols, table.offsets)
            return FittedExpression(expression, True, False, fit.error, compute_rms(fit.residual))
    return None
