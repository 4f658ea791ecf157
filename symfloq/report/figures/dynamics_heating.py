"""The figure of a heating rate."""

import numpy as np

from symfloq.dynamics.heating.result import HeatingRate
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import escape_mathtext, format_measurement


@create_figure.register
def plot_heating_rate(result: HeatingRate) -> Canvas:
    """Plot the relaxation that the rate predicts, and the rate's harmonics and errors."""
    figure = Canvas(9, 3.6)
    relaxation, parts = figure.subplots(1, 2)
    rate = format_measurement(result.rate, result.error)
    title = rf"$\Gamma = {rate}$, {escape_mathtext(result.source)}"
    figure.set_heading(title, f"NOT a rate: {result.failure}" if result.failure else "")
    times = np.linspace(0, 3 / result.rate if result.rate else 1, 200)
    rates = result.rate + result.error * np.array([0, -1, 1])
    center, upper, lower = np.exp(-np.outer(rates.clip(0), times))
    relaxation.plot(times, center)
    relaxation.fill_between(times, lower, upper, alpha=0.25)
    relaxation.set(
        xlabel="time $t$", ylabel=r"$[E_\infty - E(t)]\,/\,[E_\infty - E(0)]$", ylim=(0, 1.05)
    )
    harmonics = {f"harmonic {m}": rate for m, rate in enumerate(result.harmonic_rates, 1)}
    errors = {"sampling error": result.sampling_error, "broadening error": result.broadening_error}
    errors |= {} if result.size_error is None else {"size error": result.size_error}
    parts.barh(list(harmonics), list(harmonics.values()))
    parts.barh(list(errors), list(errors.values()), color="0.6")
    parts.invert_yaxis()
    parts.set(xlabel="rate", ylabel=r"contribution to $\Gamma$")
    parts.ticklabel_format(axis="x", scilimits=(-2, 4))
    return figure
