"""The figure of a quasienergy sweep."""

import json
from typing import Any

import numpy as np
from matplotlib import colormaps
from xarray import Dataset

from symfloq.arguments import validate_integer, validate_real
from symfloq.errors import InputError
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_name, format_values

_MAX_LEGEND_ENTRIES = 20
_ANNOTATION_STYLE: dict[str, Any] = {"fontsize": 8, "bbox": {"color": "w", "alpha": 0.7, "pad": 0}}
_MAX_ANNOTATIONS = 12
"""Only this many resonances, those with the largest gaps, are labeled with their photon number."""


def plot_quasienergies(data: Dataset, modes: Any = None, **fixed: float) -> Canvas:
    """Plot the folded quasienergies and the mean energies, and mark the resonances.

    Args:
        data: The result of `sweep_quasienergies`.
        modes: The indices of the modes to highlight. Only their resonances are marked.
        **fixed: Values of the parameters across the line. The default is where modes are labeled.
    """
    line, along = _select_line(data, fixed), data.attrs["along"]
    indices = line["mode"].values.tolist()
    selected = indices if modes is None else np.atleast_1d(modes).tolist()
    for mode in selected:
        if validate_integer("a mode", mode) not in indices:
            raise InputError(f"the dataset has no mode {mode}; its modes end at {max(indices)}.")
    figure, x = Canvas(8, 6.5), line[along].values
    upper, lower = figure.subplots(2, sharex=True)
    fractions = line["folded_quasienergy"] / line["drive_frequency"]
    palette = colormaps["tab10" if len(selected) <= 10 else "tab20"]
    for mode in indices:
        style: dict[str, Any] = {"color": "0.8", "linewidth": 0.7, "zorder": 1}
        if mode in selected:
            style = {"color": palette(selected.index(mode) % palette.N), "linewidth": 1.3}
        y = fractions.sel(mode=mode).values
        edges = np.flatnonzero(np.abs(np.diff(y)) > 0.5) + 1
        upper.plot(np.insert(x, edges, np.nan), np.insert(y, edges, np.nan), **style)
        label = (
            rf"{mode}: $|{line['label'].sel(mode=mode).item()}\rangle$"
            if mode in selected
            else None
        )
        lower.plot(x, line["mean_energy"].sel(mode=mode), label=label, **style)
    _mark_resonances(upper, lower, line, selected)
    lower.margins(x=0)
    upper.margins(x=0)
    upper.set(ylabel=r"quasienergy $\varepsilon / \Omega$", ylim=(-0.5, 0.5))
    lower.set(xlabel=format_name(along), ylabel="mean energy")
    upper.set_title(
        format_values({name: float(line[name]) for name in _list_other_parameters(data)})
    )
    if 0 < len(selected) <= _MAX_LEGEND_ENTRIES:
        handles = lower.get_legend_handles_labels()[0]
        figure.legend(handles=handles, loc="outside right center", title="mode", frameon=False)
    return figure


def _list_other_parameters(data: Dataset) -> list[str]:
    return [name for name in json.loads(data.attrs["start"]) if name != data.attrs["along"]]


def _select_line(data: Dataset, fixed: dict[str, float]) -> Dataset:
    """Return the line that is nearest to `fixed`, in ascending order, with its own resonances."""
    along, names = data.attrs["along"], _list_other_parameters(data)
    if along not in data.dims:
        raise InputError(f"a figure needs several values of {along}.")
    for name in sorted(fixed.keys() - set(names)):
        raise InputError(
            f"{name} cannot be fixed: the figure runs along {along}, and the other parameters "
            f"are: {', '.join(names) or 'none'}."
        )
    values = json.loads(data.attrs["start"]) | fixed
    for name in names:
        if name in data.dims:
            distances = np.abs(data[name].values - validate_real(name, values[name]))
            data = data.isel({name: distances.argmin()})
        data = data.isel(resonance=data[f"resonance_{name}"].values == float(data[name]))
    return (data if "mode" in data.dims else data.expand_dims("mode")).sortby(along)


def _mark_resonances(upper: Any, lower: Any, line: Dataset, selected: list[int]) -> None:
    """Mark a resolved resonance with a circle, and one narrower than a step with a diamond."""
    x = line[line.attrs["along"]].values
    columns = (line.attrs["along"], "first_mode", "second_mode", "photons", "is_resolved")
    table = line.sortby("resonance_gap", ascending=False)
    rows = zip(*(table[f"resonance_{name}"].values.tolist() for name in columns), strict=True)
    rows_shown = [row for row in rows if set(row[1:3]) & set(selected) and x[0] <= row[0] <= x[-1]]
    for rank, (position, first, second, photons, is_resolved) in enumerate(rows_shown):
        pair = line.sel(mode=[mode for mode in (first, second) if mode in line["mode"].values])
        ratios = (pair["quasienergy"] / pair["drive_frequency"]).transpose("mode", ...).values
        phase = sum(np.exp(2j * np.pi * np.interp(position, x, ratio)) for ratio in ratios)
        point = position, np.angle(phase) / (2 * np.pi)
        upper.plot(*point, "o" if is_resolved else "D", color="black", fillstyle="none")
        lower.axvline(position, color="black", linestyle=":", linewidth=0.6, zorder=0)
        if rank < _MAX_ANNOTATIONS:
            text = rf"{first}–{second}: ${abs(photons)}\Omega$"
            upper.annotate(text, point, (5, 4), textcoords="offset points", **_ANNOTATION_STYLE)
