"""Figures of Lindbladians."""

import numpy as np

from symfloq.algebra import Values
from symfloq.drives.lindbladian import Lindbladian
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas


@create_figure.register
def plot_lindbladian(lindbladian: Lindbladian, values: Values = None) -> Canvas:
    """Plot the eigenvalues of the rate matrix at `values`, the negative ones in red."""
    rates = lindbladian.compute_rates(values)
    axes = (figure := Canvas()).subplots()
    axes.scatter(np.arange(len(rates)), rates, c=np.where(rates < 0, "C3", "C0"))
    axes.axhline(0, color="gray", linewidth=0.8)
    verdict = "" if lindbladian.is_completely_positive(values) else "not "
    axes.set(
        xlabel="index",
        ylabel="eigenvalue of the rate matrix",
        title=f"The generator is {verdict}completely positive",
    )
    axes.locator_params("x", integer=True)
    return figure
