"""The figure of a network that is trained on a box of parameters."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from symfloq.learning.box.result import TrainedNetwork
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_name, format_number

_MIN_RESIDUAL = 1e-17  # a residual of zero has no logarithm
_MAX_COLUMNS = 3
_SHADE_OPACITY = 0.5


@create_figure.register
def plot_trained_network(network: TrainedNetwork) -> Canvas:
    """Plot the residual at unseen points against each parameter, and the training history."""
    count = len(network.ranges) + 1
    columns = 2 if count == 4 else min(count, _MAX_COLUMNS)
    rows = -(-count // columns)
    figure = Canvas(max(3.6 * columns, 8), 3 * rows + 0.9)
    panels: list[Axes] = []
    for index, name in enumerate(network.ranges):
        panels.append(figure.add_subplot(rows, columns, index + 1, sharey=next(iter(panels), None)))
        _draw_residuals(panels[-1], network, index, name)
    handles = panels[0].get_legend_handles_labels()[0]
    if not network.converged:
        handles.append(Patch(color="firebrick", alpha=_SHADE_OPACITY, label="unresolved"))
    panels[0].legend(handles=handles, fontsize="small")
    _draw_history(figure.add_subplot(rows, columns, count), network)
    residual = format_number(network.validation_residual, 2)
    figure.set_heading(
        f"Network, largest residual at unseen points ${residual}$",
        ""
        if network.converged
        else f"NOT converged: {network.failure}\n{network.describe_coverage()}",
    )
    return figure


def _draw_residuals(axes: Axes, network: TrainedNetwork, index: int, name: str) -> None:
    """Shade the projection of each unresolved region by its share of the other parameters."""
    residuals = np.maximum(network.validation_residuals, _MIN_RESIDUAL)
    axes.semilogy(network.validation_points[:, index], residuals, ".", markersize=4)
    axes.axhline(network.tolerance, color="gray", linestyle=":", label="tolerance")
    widths = np.ptp(list(network.ranges.values()), axis=1)
    for region in network.unresolved_regions:
        shares = np.ptp(list(region.ranges.values()), axis=1) / widths
        alpha = _SHADE_OPACITY * np.delete(shares, index).prod()
        axes.axvspan(*region.ranges[name], color="firebrick", alpha=alpha, linewidth=0)
    axes.set(xlabel=format_name(name), ylabel="residual")
    axes.grid(alpha=0.3)


def _draw_history(axes: Axes, network: TrainedNetwork) -> None:
    counts, medians, maxima = np.maximum(network.history, _MIN_RESIDUAL).T
    style = "o-" if len(network.regions) == 1 else "."  # consecutive rounds train other regions
    axes.semilogy(counts, maxima, f"C1{style}", label="largest")
    axes.semilogy(counts, medians, f"C0{style}", label="median")
    axes.axhline(network.tolerance, color="gray", linestyle=":")
    axes.set(xlabel="training points", ylabel="validation error of a round")
    axes.legend(fontsize="small")
    axes.grid(alpha=0.3)
