"""The figures of a ground state and of a spectrum."""

from collections import Counter
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from symfloq.errors import InputError
from symfloq.ground_states.correlations import SPIN_AXES
from symfloq.ground_states.ground_state import GroundState
from symfloq.ground_states.infinite.state import InfiniteState
from symfloq.ground_states.quantum_numbers import format_quantum_number
from symfloq.ground_states.spectrum import Spectrum
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_measurement, format_name, format_number

_MAX_ENTANGLEMENT_LEVELS = 24


@create_figure.register
def plot_ground_state(state: GroundState) -> Canvas:
    """Plot the correlations of site 0 with every other site."""
    axes = (figure := Canvas()).subplots()
    _draw_correlations(axes, state.axes, state.correlations())
    axes.set_title(f"Ground state, $E = {format_number(state.energy, 10)}$")
    return figure


@create_figure.register
def plot_infinite_state(state: InfiniteState) -> Canvas:
    """Plot the correlations of site 0, and the lowest entanglement levels at the cut before it."""
    left, right = (figure := Canvas(9.0, 3.8)).subplots(1, 2, width_ratios=(3, 2))
    site_count = max(25, 2 * state.unit_cell + 1, 6 * state.problem.width + 1)
    _draw_correlations(left, state.axes, state.correlations(site_count))
    left.set_title(rf"Correlation length $\xi = {format_number(state.correlation_length, 3)}$")
    levels = state.entanglement_spectrum[:_MAX_ENTANGLEMENT_LEVELS]
    right.plot(np.arange(1, len(levels) + 1), levels, "o")
    right.set(xlabel=r"level $\alpha$", ylabel=r"entanglement energy $-\ln\lambda_\alpha^2$")
    right.set(xlim=(0, len(levels) + 1), title=f"Entropy $S = {format_number(state.entropy, 4)}$")
    right.locator_params("x", integer=True)
    figure.suptitle(f"Energy per site ${format_measurement(state.energy, state.energy_error)}$")
    return figure


def _draw_correlations(axes: Axes, names: tuple[str, ...], table: np.ndarray) -> None:
    noun = "spin" if names == SPIN_AXES else "site"
    markers = cycle(
        [("o", 10), ("s", 6), (".", 5), ("D", 8), ("v", 8)]
    )  # Equal curves stay visible.
    for axis, row, (marker, size) in zip(names, table[:, :1, 1:], markers, strict=False):
        sites, label = np.arange(1, row.size + 1), f"${2 * axis}$" if axis in SPIN_AXES else axis
        axes.plot(sites, row.ravel(), marker=marker, markersize=size, fillstyle="none", label=label)
    axes.set(xlabel=f"{noun} $j$", ylabel=f"correlation with {noun} 0")
    axes.locator_params("x", integer=True, nbins=10)
    axes.legend(ncols=min(len(names), 3))


@create_figure.register
def plot_spectrum(spectrum: Spectrum, by: str | None = None) -> Canvas:
    """Plot the levels against the quantum number `by`; by default, that with the most values."""
    numbers, energies = spectrum.quantum_numbers, spectrum.energies
    if by is None:
        by = max(numbers, key=lambda name: len(set(numbers[name])), default=None)
    elif by not in numbers:
        raise InputError(
            f"by must be a quantum number of the spectrum ({', '.join(numbers) or 'it has none'}); "
            f"got {by!r}."
        )
    columns = numbers[by] if by else np.zeros(len(energies))
    ticks = np.unique(columns)
    half_width = 0.3 * np.diff(ticks).min(initial=max(np.ptp(ticks) / 2, 0.1))
    # Levels that the figure cannot resolve are drawn as one, with their number of states.
    is_new = np.r_[True, np.diff(energies) > 1e-3 * np.ptp(energies) + 1e-11 * abs(energies).max()]
    heights = energies[is_new][is_new.cumsum() - 1]
    axes = (figure := Canvas()).subplots()
    for (column, energy), count in Counter(zip(columns, heights, strict=True)).items():
        axes.hlines(energy, column - half_width, column + half_width)
        if count > 1:
            axes.annotate(f" {count}", (column + half_width, energy), va="center", fontsize="small")
    labels = [format_quantum_number(by, tick) for tick in ticks] if by else [""]
    axes.set_xticks(ticks, labels, rotation=90 * (len(ticks) > 12))
    axes.set(
        xlabel=" + ".join(map(format_name, (by or "all levels").split(" + "))),
        ylabel="energy",
        xlim=(ticks[0] - 2 * half_width, ticks[-1] + 2 * half_width),
    )
    axes.set_title(str(spectrum).partition("\n")[0])
    return figure
