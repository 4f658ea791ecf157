"""The figure of a designed drive."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from symfloq.control.result import DriveDesign
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_name, format_number

_MAX_LABELS = 16


@create_figure.register
def plot_design(design: DriveDesign) -> Canvas:
    """Plot the descent of the error, and each free parameter within its bounds."""
    figure = Canvas(8.4, 3.4)
    descent, parameters = figure.subplots(1, 2)
    descent.semilogy(np.maximum(design.history, 1e-17), ".-", label="objective")
    descent.axhline(max(design.error, 1e-17), color="C1", linestyle="--", label="exact solution")
    descent.set(xlabel="step", ylabel="relative error")
    descent.xaxis.set_major_locator(MaxNLocator(integer=True))
    descent.legend()
    fractions = [(design.values[k] - a) / (b - a) for k, (a, b) in design.bounds.items()]
    parameters.plot(fractions, "o")
    parameters.set(
        xlabel="parameter",
        ylabel="value within its bounds",
        xlim=(-0.5, len(fractions) - 0.5),
        ylim=(-0.03, 1.03),
    )
    parameters.set_yticks([0, 1], ["min", "max"])
    if len(fractions) <= _MAX_LABELS:
        parameters.set_xticks(range(len(fractions)), list(map(format_name, design.bounds)))
        for index, (name, fraction) in enumerate(zip(design.bounds, fractions, strict=True)):
            offset, text = (0, 7 if fraction < 0.5 else -13), format_number(design.values[name], 3)
            style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "size": "small"}
            parameters.annotate(f"${text}$", (index, fraction), offset, **style)
    return figure
