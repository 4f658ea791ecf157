"""Figures of toggling-frame tables and of comparisons with the exact solution."""

import numpy as np

from symfloq.algebra import Operator, Values, validate_values
from symfloq.expansion.comparison import Comparison
from symfloq.expansion.toggling_table import TogglingTable
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_formula, format_number

_MAX_WORDS = 24


@create_figure.register
def plot_toggling_table(table: TogglingTable, values: Values = None) -> Canvas:
    """Plot the coefficient of each word in each step. Without `values` the steps are equal."""
    parts = [*table.operators, *map(Operator.from_value, table.durations)]
    names = frozenset().union(
        *(a.parameters for a in (table.operators if values is None else parts))
    )
    numbers = validate_values(values, names, {name for a in parts for name in a.metadata.symbols})
    columns = [
        {word: complex(c).real for word, c in operator.substitute_values(numbers).terms()}
        for operator in table.operators
    ]
    words = sorted(
        {word for column in columns for word in column}, key=lambda w: (len(str(w)), str(w))
    )
    words = words[:_MAX_WORDS] or [Operator()]
    weights = np.array([[column.get(word, 0.0) for column in columns] for word in words])
    widths = [
        1.0 if values is None else float(time.substitute_values(numbers).coefficient(1))
        for time in parts[len(columns) :]
    ]
    axes = (figure := Canvas(6.4, 1.6 + 0.3 * len(words))).subplots()
    limit, rows = np.abs(weights).max() or 1, np.arange(len(words) + 1) - 0.5
    mesh = axes.pcolormesh(
        np.cumsum([0.5 * (values is None), *widths]),
        rows,
        weights,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        ec="0.7",
    )
    axes.set_yticks(range(len(words)), list(map(format_formula, words)))
    axes.invert_yaxis()
    axes.locator_params("x", integer=values is None)
    axes.set(
        xlabel="step" if values is None else "time $t$", ylabel="term", title="The toggling frame"
    )
    figure.colorbar(mesh, label="coefficient")
    return figure


@create_figure.register
def plot_comparison(comparison: Comparison) -> Canvas:
    """Plot the exact quasienergies and those of the series."""
    axes = (figure := Canvas()).subplots()
    axes.plot(comparison.exact_energies, "o", fillstyle="none", markersize=9, label="exact")
    axes.plot(comparison.series_energies, "x", label=f"order {comparison.order}")
    title = (
        f"Error ${format_number(comparison.error, 2)}$"
        + f" over {comparison.cycles} periods" * (comparison.cycles > 1)
    )
    axes.set(xlabel="level", ylabel="quasienergy", title=title)
    axes.locator_params("x", integer=True)
    axes.legend()
    return figure
