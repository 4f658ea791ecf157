"""The PySR engine: refits, rounds and tests the expressions on PySR's Pareto front."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from scipy.optimize import least_squares

from symfloq.regression.fitted_expressions import (
    FittedExpression,
    LinearFit,
    ParetoPoint,
    SampleTable,
    TargetColumn,
    compile_expressions,
)
from symfloq.regression.noise import compute_rms
from symfloq.regression.pysr.process import FUNCTIONS, PySR

_MAX_SAMPLES = 500
"""Training samples sent to PySR, whose time is proportional to them. The refit uses all."""

_BUILDERS = {name: getattr(sympy, name) for name in ("Add", "Mul", "Pow", "Abs", *FUNCTIONS[1:])}


def fit_with_pysr(
    problems: Sequence[tuple[SampleTable, TargetColumn]], settings: PySR
) -> list[FittedExpression]:
    """The expression of each column, or the best attempt, all from one child process."""
    inputs = [_build_problem(*problem) for problem in problems]
    fronts = settings.compute_fronts(inputs, problems[0][0].seed)
    return [_select_expression(*p, front) for p, front in zip(problems, fronts, strict=True)]


def _build_problem(table: SampleTable, column: TargetColumn) -> dict[str, Any]:
    """The child's input for one column: its training samples, and the loss at which to stop."""
    rows, scale = table.training[:_MAX_SAMPLES], _choose_scale(column)
    x, y = table.x[:, rows].tolist(), (column.values[rows] / scale).tolist()
    return {"x": x, "y": y, "target_loss": max(2 * (column.noise_floor / scale) ** 2, 1e-20)}


def _choose_scale(column: TargetColumn) -> float:
    """PySR draws constants of order 1, so very large and very small columns are rescaled."""
    magnitude = column.rms or 1.0
    return 1.0 if 1e-2 < magnitude < 1e2 else 10.0 ** round(np.log10(magnitude))


def _select_expression(
    table: SampleTable, column: TargetColumn, front: list[Any]
) -> FittedExpression:
    """The simplest accepted expression on `front`, exact ones first, or else the most accurate."""
    fits: list[FittedExpression] = []
    points: list[ParetoPoint] = []
    for complexity, tree in [(0, 0.0), *front]:
        try:
            expression = _decode_tree(tree, table.symbols)
        except KeyError:  # infinities and complex numbers
            continue
        if (scale := _choose_scale(column)) != 1:
            expression *= sympy.Float(scale)
        with np.errstate(all="ignore"):
            if fit := _validate_expression(table, column, expression):
                fits.append(fit)
                points += [ParetoPoint(fit.expression, complexity, fit.error)] if complexity else []
    best = min(fits, key=lambda fit: fit.error)
    # A residual that a longer expression reduces is not noise.
    max_error = max(1.5 * best.error, 5 * column.noise_floor / (column.rms or 1.0))
    accepted = [fit for fit in fits if fit.found and fit.error <= max_error]
    fallback = replace(best, found=False, exact=False)
    selected = min(accepted, key=lambda fit: not fit.exact, default=fallback)
    return replace(selected, front=tuple(points))


def _decode_tree(tree: Any, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
    """The inverse of `worker.encode_tree`."""
    if isinstance(tree, str):
        return symbols[int(tree[1:])]
    if not isinstance(tree, list):
        return sympy.Float(tree)
    if tree[0] == "Rational":
        return sympy.Rational(*tree[1:])
    return _BUILDERS[tree[0]](*(_decode_tree(branch, symbols) for branch in tree[1:]))


def _validate_expression(
    table: SampleTable, column: TargetColumn, expression: sympy.Expr
) -> FittedExpression | None:
    """Refit and round the constants of `expression`, and test it. None if it is not finite."""
    constants: dict[sympy.Dummy, float] = {}

    def create_constant(number: sympy.Float) -> sympy.Dummy:
        constants[symbol := sympy.Dummy()] = float(number)
        return symbol

    form, y = expression.replace(lambda node: node.is_Float, create_constant), column.values
    while True:
        if (solution := _refit_constants(table, y, form, constants)) is None:
            return None
        constants, fitted, jacobian = solution
        if (redundant := _find_redundant_constant(jacobian)) is None:
            break
        # As in c1/(c2*a + c3*b), one constant is arbitrary, so it is fixed at ±1.
        symbol = list(constants)[redundant]
        form = form.xreplace({symbol: sympy.Integer(np.copysign(1, constants.pop(symbol)))})
        constants = {symbol: value for symbol, value in constants.items() if form.has(symbol)}
    # Near the optimum the model is linear in the constants, so the tests of a linear fit apply.
    fit = LinearFit(table, column, jacobian, fitted - jacobian @ np.array([*constants.values()]))
    result = form.xreplace(dict(zip(constants, fit.coefficients, strict=True)))
    misfit, noise = compute_rms(y - table.evaluate(result)), compute_rms(fit.residual)
    can_round = misfit <= 2 * max(noise, column.noise_floor)
    if not can_round:
        result = form.xreplace({symbol: sympy.Float(value) for symbol, value in constants.items()})
    is_rational = can_round and not result.has(sympy.Float)
    # With free constants, every two operations fit about one digit of any smooth function.
    generic_digits = 0 if is_rational else sympy.count_ops(result) / 2
    terms = [term.as_coeff_Mul()[1] for term in sympy.Add.make_args(sympy.expand_mul(result))]
    is_accepted = (
        -np.log10(max(fit.error, 1e-16)) >= generic_digits
        and (fit.reaches_noise_floor or fit.has_white_residual)
        and not table.is_interpolated(terms)
    )
    # The exponent of a parameter that varies less than the noise is undetermined.
    spread = (table.x.std(axis=1) / np.abs(table.x).max(axis=1)).min()
    is_exact = is_accepted and is_rational and spread * np.linalg.norm(y) >= 5 * misfit
    return FittedExpression(result, bool(is_accepted), bool(is_exact), fit.error, noise)


def _refit_constants(
    table: SampleTable, y: np.ndarray, form: sympy.Expr, constants: dict[sympy.Dummy, float]
) -> tuple[dict[sympy.Dummy, float], np.ndarray, np.ndarray] | None:
    """The optimal constants, the fitted values and their Jacobian; None if they are not finite."""
    expressions = (form, *(form.diff(symbol) for symbol in constants))
    evaluate = compile_expressions(expressions, (*constants, *table.symbols))
    values = np.array(list(constants.values()))
    if not np.isfinite(evaluate(*values, *table.x)).all() or len(values) >= len(table.training):
        return None
    if constants:
        values = least_squares(
            lambda c: evaluate(*c, *table.x)[0] - y,
            values,
            lambda c: evaluate(*c, *table.x)[1:].T,
            method="lm",
            max_nfev=200,
            **dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15),
        ).x
    rows = evaluate(*values, *table.x)
    if not np.isfinite(rows).all():
        return None
    return dict(zip(constants, values, strict=True)), rows[0], rows[1:].T


def _find_redundant_constant(jacobian: np.ndarray) -> int | None:
    """The index of a column of `jacobian` that depends linearly on the others, if there is one."""
    if not jacobian.size:
        return None
    norms = np.linalg.norm(jacobian, axis=0)
    _, singular, vectors = np.linalg.svd(jacobian / np.where(norms, norms, 1), full_matrices=False)
    return int(np.abs(vectors[-1]).argmax()) if singular[-1] < 1e-9 else None
