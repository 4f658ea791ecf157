"""The selection of a regression engine, and the retry with centered samples."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy

from symfloq.errors import InputError
from symfloq.regression.fitted_expressions import (
    FittedExpression,
    ParetoPoint,
    SampleTable,
    TargetColumn,
)
from symfloq.regression.offsets import find_offset, shift_expression
from symfloq.regression.pysr.process import PySR, PySRError, is_pysr_installed
from symfloq.regression.pysr_engine import fit_with_pysr
from symfloq.regression.sparse_engine import fit_sparse

_MAX_FAILURES = 3
"""After this many failed columns the smaller ones are skipped: a failed search is the slowest."""
_NOISE_MARGIN = 1.5
"""A misfit is significantly larger than another if it exceeds it by this factor."""

RegressionEngine = str | PySR


class EngineSelection(NamedTuple):
    """The engines to run. PySR receives the columns that the sparse engine has not fitted."""

    use_sparse: bool
    pysr: PySR | None


def validate_engine(engine: RegressionEngine) -> EngineSelection:
    """The engines that `engine` selects. Raises `InputError` for an unknown name."""
    if isinstance(engine, PySR):
        return EngineSelection(False, engine)
    if engine not in ("sparse", "pysr", "auto"):
        raise InputError(
            f'the engine must be "sparse", "pysr", "auto" or PySR(...); got {engine!r}.'
        )
    use_pysr = engine == "pysr" or (engine == "auto" and is_pysr_installed())
    return EngineSelection(engine != "pysr", PySR() if use_pysr else None)


def get_failure_hint(engine: EngineSelection) -> str:
    """The advice in an error message when `engine` finds no expression."""
    if engine.pysr is not None:
        return "give PySR more iterations or other functions"
    advice = 'try engine="auto"' if is_pysr_installed() else 'install PySR and try engine="auto"'
    return f"{advice} for expressions outside the sparse engine's families"


def fit_columns(
    table: SampleTable,
    columns: Sequence[TargetColumn],
    engine: EngineSelection,
    advance: Callable[..., None] = lambda: None,
) -> list[FittedExpression]:
    """The expression of each column, or the best attempt. `advance` reports progress."""
    if not engine.use_sparse:
        return _fit_with_centering(table, columns, engine.pysr, advance)
    fits = _fit_with_centering(table, columns, None, advance)
    refused = [index for index, fit in enumerate(fits) if not fit.found]
    if engine.pysr is None or not refused:
        return fits
    try:
        retries = _fit_with_centering(table, [columns[index] for index in refused], engine.pysr)
    except PySRError as error:
        warnings.warn(f"only the sparse engine was used: {error}", RuntimeWarning, stacklevel=2)
        return fits
    for index, retry in zip(refused, retries, strict=True):
        fits[index] = min(fits[index], retry, key=lambda fit: (not fit.found, fit.error))
    return fits


def _fit_with_centering(
    table: SampleTable,
    columns: Sequence[TargetColumn],
    engine: PySR | None,
    advance: Callable[..., None] = lambda: None,
) -> list[FittedExpression]:
    """The fits of PySR or, if `engine` is None, of the sparse engine.

    Far from zero all powers of a parameter are nearly collinear, and a large constant dominates a
    column. A column with no exact expression is therefore fitted again after centering.
    """
    fits = _run_engine(table, columns, engine, advance)
    constants = [find_offset(column.values) for column in columns]
    centered = {
        index: _center_column(column, constant, table)
        for index, (fit, column, constant) in enumerate(zip(fits, columns, constants, strict=True))
        if column.degree is None
        and not fit.exact
        and (any(table.offsets) or (constant and fit.noise > _NOISE_MARGIN * column.noise_floor))
    }
    retries = _run_engine(table.centered, [*centered.values()], engine) if centered else []
    for (index, column), fit in zip(centered.items(), retries, strict=True):
        if _is_better(fit, fits[index], column, table):
            fits[index] = _undo_centering(
                fit, table, constants[index], column.rms / columns[index].rms
            )
    return fits


def _center_column(column: TargetColumn, constant: sympy.Expr, table: SampleTable) -> TargetColumn:
    """`column` less `constant`, with the rounding errors of the offset samples as its noise."""
    rows = [row for row, offset in zip(table.x, table.offsets, strict=True) if offset]
    resolution = sum(np.spacing(abs(row).max()) / np.ptp(row) for row in rows)
    noise = max(column.noise_floor, float(resolution * np.ptp(column.values)))
    return replace(column, values=column.values - float(constant), noise=noise)


def _is_better(
    fit: FittedExpression, previous: FittedExpression, column: TargetColumn, table: SampleTable
) -> bool:
    """Whether `fit`, on centered samples, should replace the uncentered fit `previous`."""
    # An expression with no shifted parameter was already a candidate, and was not exact then.
    pairs = zip(table.symbols, table.offsets, strict=True)
    is_new = any(offset and fit.expression.has(symbol) for symbol, offset in pairs)
    if (fit.exact and is_new) or fit.found != previous.found:
        return fit.found
    return previous.noise > _NOISE_MARGIN * max(fit.noise, column.noise_floor)


def _undo_centering(
    fit: FittedExpression, table: SampleTable, constant: sympy.Expr, error_scale: float
) -> FittedExpression:
    """A fit on `table.centered`, in the original parameters and with `constant` added."""

    def shift_result[T: (FittedExpression, ParetoPoint)](result: T) -> T:
        expression = shift_expression(result.expression, table.symbols, table.offsets, constant)
        return replace(result, expression=expression, error=result.error * error_scale)

    return replace(shift_result(fit), front=tuple(map(shift_result, fit.front)))


def _run_engine(
    table: SampleTable,
    columns: Sequence[TargetColumn],
    engine: PySR | None,
    advance: Callable[..., None] = lambda: None,
) -> list[FittedExpression]:
    if engine is not None and columns:
        return fit_with_pysr([(table, column) for column in columns], engine)
    fits: list[FittedExpression] = []
    for column in columns:
        if sum(not fit.found for fit in fits) >= _MAX_FAILURES:
            fits.append(FittedExpression(sympy.S.Zero, False, False, 1.0, column.rms))
        else:
            fits.append(fit_sparse(table, column))
        advance()
    return fits
