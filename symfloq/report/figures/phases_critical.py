"""Figures of critical points, critical lines and floating phases."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes

from symfloq.phases.critical import CriticalLine, CriticalPoint
from symfloq.phases.floating import BKT_EXPONENT, FloatingPhase
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import escape_mathtext, format_measurement, format_name

_LIMIT_COLOR = "#b2182b"


@create_figure.register
def plot_critical_point(point: CriticalPoint) -> Canvas:
    """Plot the extrapolation of the positions, and the curves that show the signature."""
    panels = [_draw_extrapolation] * bool(point.positions) + [_draw_curves] * bool(point.curves)
    figure = Canvas(1.6 + 4.4 * len(panels), 4.4)
    for axes, draw in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw(axes, point)
        axes.legend(frameon=False)
    position = f"{format_name(point.along)} = ${format_measurement(point.value, point.error)}$"
    details = fill(repr(point).partition("\n")[2].replace("\n", "; "), 50 * len(panels))
    figure.suptitle(f"{position}\n{escape_mathtext(details)}", fontsize="medium")
    return figure


def _has_bond_dimensions(point: CriticalPoint) -> bool:
    return point.method == "peak of the entanglement"


def _draw_extrapolation(axes: Axes, point: CriticalPoint) -> None:
    axes.plot(1 / np.array(point.sizes), point.positions, "o-", color="0.3", label=point.method)
    axes.errorbar(0, point.value, point.error, fmt="s", capsize=4, c=_LIMIT_COLOR, label="limit")
    axes.set(
        xlabel=r"$1/\chi$" if _has_bond_dimensions(point) else "$1/N$",
        ylabel=format_name(point.along),
    )


def _draw_curves(axes: Axes, point: CriticalPoint) -> None:
    symbol = r"\chi" if _has_bond_dimensions(point) else "N"
    for curve in point.curves:
        style, label = (
            ("o-", f"${symbol} = {curve.size:g}$") if curve.size else ("-", "infinite chain")
        )
        axes.plot(curve.points, curve.heights, style, markersize=3, label=label)
    axes.axvspan(point.value - point.error, point.value + point.error, color="0.9")
    axes.axvline(point.value, color=_LIMIT_COLOR, linewidth=1)
    axes.set(xlabel=format_name(point.along), ylabel=escape_mathtext(point.curves[0].quantity))


@create_figure.register
def plot_critical_line(line: CriticalLine) -> Canvas:
    """Plot the critical points with their errors."""
    axes = (figure := Canvas()).add_subplot(title="Critical line")
    axes.errorbar(line[line.over], line[line.along], line.errors, fmt="o-", capsize=4, color="0.3")
    axes.set(xlabel=format_name(line.over), ylabel=format_name(line.along))
    return figure


@create_figure.register
def plot_floating_phase(phase: FloatingPhase) -> Canvas:
    """Plot the momentum and the exponent of the density wave, with the two transitions."""
    upper, lower = (figure := Canvas(6.4, 5.4)).subplots(2, sharex=True)
    for sites in sorted({wave.sites for wave in phase.waves}):
        waves = [wave for wave in phase.waves if wave.sites == sites and not wave.exponent > 1]
        values = [wave.value for wave in waves]
        upper.plot(values, [wave.momentum / np.pi for wave in waves], "o", label=f"{sites} spins")
        lower.plot(values, [wave.exponent for wave in waves], "o")
    for axes, level in ((upper, phase.momentum / np.pi), (lower, BKT_EXPONENT)):
        axes.axhline(level, color="0.4", linestyle=":")
        for value, error in ((phase.cic, phase.cic_error), (phase.bkt, phase.bkt_error)):
            axes.axvspan(value - error, value + error, color="0.9")
            axes.axvline(value, color="0.3", linewidth=1)
    upper.secondary_xaxis("top").set_xticks([phase.cic, phase.bkt], ["CIC", "BKT"])
    upper.set_ylabel(r"momentum $q/\pi$")
    upper.legend(frameon=False)
    lower.set(xlabel=format_name(phase.along), ylabel=r"exponent $\eta$")
    return figure
