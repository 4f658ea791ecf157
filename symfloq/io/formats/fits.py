"""The formats of fitted operators and boundary formulas."""

from dataclasses import astuple
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.io.codec import (
    Document,
    converter,
    register_codec,
    register_dataclass,
    require_shape,
)
from symfloq.regression.boundary import BoundaryFormula
from symfloq.regression.fitted_expressions import FittedExpression, ParetoPoint, SampleTable
from symfloq.regression.offsets import find_offset, shift_expression
from symfloq.regression.operator_fit import FittedTerm, OperatorFit

FORMATS = {OperatorFit: "fit", BoundaryFormula: "boundary formula"}


def _encode_table(table: SampleTable) -> Document:
    return {"symbols": table.symbols, "x": table.x, "held_out": table.held_out}


@register_codec(_encode_table)
def _decode_table(symbols: list[sympy.Expr], x: np.ndarray, held_out: list[int]) -> SampleTable:
    table = SampleTable(symbols, require_shape("x", x, len(symbols), None))
    indices = np.arange(x.shape[1])
    table.held_out = indices[held_out]
    table.training = np.setdiff1d(indices, table.held_out)
    return table


def _encode_term(term: FittedTerm) -> Document:
    entries = {
        "words": term.words,
        "wave": Operator.from_value(term.wave),
        "amplitudes": term.amplitudes,
    }
    return entries | converter.unstructure(term.law)


@register_codec(_encode_term)
def _decode_term(
    words: Operator, wave: sympy.Expr, amplitudes: np.ndarray, **rest: Any
) -> FittedTerm:
    return FittedTerm(words, wave, converter.structure(rest, FittedExpression), amplitudes)


def _validate_fit(fit: OperatorFit) -> None:
    for term in fit.terms:
        require_shape("amplitudes", term.amplitudes, fit.table.x.shape[1])


converter.register_unstructure_hook(
    ParetoPoint, lambda point: converter.unstructure(astuple(point))
)
converter.register_structure_hook(
    ParetoPoint,
    lambda row, _: ParetoPoint(*converter.structure(row, tuple[sympy.Expr, int, float])),
)
register_dataclass(FittedExpression, "law", "found", "exact", "error", "noise", "front")
register_dataclass(OperatorFit, "terms", "error", "noise", "table", validate=_validate_fit)


def _encode_boundary_formula(formula: BoundaryFormula) -> Document:
    """A stored expression is expanded, so it is first shifted to origins near its points."""
    origins = {name: find_offset(values) for name, values in formula.points.items()}
    origins = {name: x for name, x in origins.items() if x and name != formula.parameter}
    symbols, shifts = list(map(sympy.Symbol, origins)), [-x for x in origins.values()]
    return {
        "parameter": formula.parameter,
        "expression": shift_expression(formula.expression, symbols, shifts),
        "origins": {name: [x.p, x.q] for name, x in origins.items()},
        "exact": formula.exact,
        "points": formula.points,
    }


@register_codec(_encode_boundary_formula)
def _decode_boundary_formula(
    parameter: str,
    expression: sympy.Expr,
    exact: bool,
    points: dict[str, np.ndarray],
    origins: dict[str, tuple[int, int]] | None = None,
) -> BoundaryFormula:
    for name, values in points.items():
        require_shape(name, values, len(points[parameter]))
    shifts = {sympy.Symbol(name): sympy.Rational(*pair) for name, pair in (origins or {}).items()}
    expression = shift_expression(expression, list(shifts), list(shifts.values()))
    return BoundaryFormula(parameter, expression, exact, points)
