"""The figures of fitted operators and boundary formulas."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from symfloq.algebra import Operator
from symfloq.errors import InputError
from symfloq.regression.boundary import BoundaryFormula
from symfloq.regression.fitted_expressions import SampleTable
from symfloq.regression.operator_fit import FittedTerm, OperatorFit
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_formula, format_name, format_number

MAX_PANELS = 6  # more rows or columns do not fit on a page


@create_figure.register
def plot_fit(fit: OperatorFit) -> Canvas:
    """Plot the largest terms against each parameter, with residuals or PySR's Pareto front."""
    # The identity comes last: it only shifts all energies.
    table, terms = fit.table, sorted(fit.terms, key=_is_constant_term)[:MAX_PANELS]
    reference, parameter_count = np.median(table.x, axis=1), len(table.symbols)
    figure = Canvas(max(2.7 * (parameter_count + 1), 7.0), 2.3 * len(terms) + 0.8)
    status, error = "exact" if fit.exact else "not exact", format_number(fit.error, 2)
    figure.set_heading(
        f"Fit ({status}): error ${error}$ on the hollow, held-out dots",
        "" if fit.found else "FAILED: this is only the best attempt",
    )
    grid = figure.subplots(max(len(terms), 1), parameter_count + 1, squeeze=False)
    for index, (term, (*panels, last)) in enumerate(zip(terms, grid, strict=False)):
        style = {"marker": "o", "color": f"C{index}"}
        share_y_axis(panels)
        for k, axes in enumerate(panels):
            draw_partial_residuals(axes, table, term, k, reference, 1.0, **style)
            axes.set_xlabel(format_name(table.symbols[k]))
        first = (*panels, last)[0]
        first.set_ylabel(f"coefficient of {format_formula(term.wave * term.words, 24)}")
        first.set_title(format_formula(term.law.expression, 70), loc="left", size="medium")
        if len(term.law.front) > 1:
            front = [(point.complexity, max(point.error, 1e-16)) for point in term.law.front]
            last.semilogy(*zip(*front, strict=True), markersize=4, **style)
            last.set(xlabel="complexity", ylabel="held-out error")
        else:
            fitted = table.evaluate(term.law.expression)
            _draw_samples(last, table, fitted, term.amplitudes - fitted, **style)
            last.set(xlabel="fit", ylabel="sample − fit")
        last.grid(alpha=0.3)
    return figure


def _is_constant_term(term: FittedTerm) -> bool:
    return Operator.from_value(term.words).is_scalar


@create_figure.register
def plot_boundary_formula(formula: BoundaryFormula) -> Canvas:
    """Plot the formula with its data points, and the residuals."""
    names = [name for name in formula.points if name != formula.parameter]
    if len(names) != 1:
        raise InputError(f"only a line over one parameter has a figure; this has {len(names)}.")
    x, y = formula.points[name := names[0]], formula.points[formula.parameter]
    grid, title = np.linspace(x.min(), x.max(), 200), format_formula(formula.expression, 90)
    upper, lower = (figure := Canvas()).subplots(2, sharex=True, height_ratios=(3, 1))
    upper.plot(grid, formula(**{name: grid}), x, y, "o")
    upper.set_ylabel(format_name(formula.parameter))
    upper.set_title(f"{format_name(formula.parameter)} = {title}", size="medium")
    lower.axhline(0)
    lower.plot(x, y - formula(**{name: x}), "o", color="C1")
    lower.set(xlabel=format_name(name), ylabel="residual")
    return figure


def draw_partial_residuals(
    axes: Axes,
    table: SampleTable,
    term: FittedTerm,
    k: int,
    point: np.ndarray,
    unit: float,
    **style: Any,
) -> None:
    """Draw a term's expression against parameter `k`, with the other parameters at `point`.

    Each sample is drawn at its residual's distance from that curve. All are divided by `unit`.
    """

    def evaluate_curve(values: np.ndarray) -> np.ndarray:
        x = np.repeat(point[:, None], len(values), axis=1)
        x[k] = values
        return table.evaluate(term.law.expression, x) / unit

    grid = np.linspace(table.x[k].min(), table.x[k].max(), 200)
    axes.plot(grid, evaluate_curve(grid), color=style["color"], linewidth=1)
    residuals = (term.amplitudes - table.evaluate(term.law.expression)) / unit
    _draw_samples(axes, table, table.x[k], evaluate_curve(table.x[k]) + residuals, **style)
    axes.grid(alpha=0.3)


def share_y_axis(panels: list[Axes]) -> None:
    """Give all panels one y axis that includes zero, so a constant's noise is not magnified."""
    for axes in panels:
        axes.axhline(0, color="0.6", linewidth=0.6)
        if axes is not panels[0] and not axes.get_shared_y_axes().get_siblings(axes)[1:]:
            axes.sharey(panels[0])
            axes.tick_params(labelleft=False)


def _draw_samples(
    axes: Axes, table: SampleTable, x: np.ndarray, y: np.ndarray, **style: Any
) -> None:
    """Draw training samples with filled markers, and held-out samples with hollow ones."""
    for rows, fill in ((table.training[:300], "full"), (table.held_out[:100], "none")):
        axes.plot(x[rows], y[rows], linestyle="", markersize=4, fillstyle=fill, **style)
