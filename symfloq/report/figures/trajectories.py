"""The figure of one or several results of `evolve_state`."""

from itertools import cycle
from typing import Any

import numpy as np
import xarray

from symfloq.errors import InputError
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import escape_mathtext, format_name

_LABELS = {"return_probability": r"$|\langle\psi_0|\psi\rangle|^2$", "entropy": r"entropy $S$"}
_UNPLOTTED = ("error", "truncation", "states", "final_state")
_MAX_PANELS, _MAX_LABELED_SAMPLES = 6, 6


def plot_evolution(dataset: xarray.Dataset, *others: xarray.Dataset, names: Any = None) -> Canvas:
    """Plot each quantity over time, with `others`, such as effective dynamics, laid over it.

    A list of observables is drawn as a map for a single result, and by its mean otherwise.
    """
    if not all(getattr(other, "attrs", {}).get("kind") == "evolution" for other in others):
        raise InputError("only results of evolve_state can be laid over one another.")
    available = [str(name) for name in dataset.data_vars if name not in _UNPLOTTED]
    names = (
        available[:_MAX_PANELS] if names is None else [names] if isinstance(names, str) else names
    )
    if unknown := set(names) - {*available, "error", "truncation"} | set(names) - set(dataset):
        raise InputError(f"the result has no {min(unknown)!r}; it has {', '.join(available)}.")
    figure = Canvas(6.4, 1.2 + 1.7 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    curves = [curve for result in (dataset, *others) for curve in _list_curves(result)]
    for name, axes in zip(names, panels, strict=True):
        label = _LABELS.get(name, format_name(dataset[name].attrs.get("long_name", name)))
        if len(curves) == 1 and (array := dataset[name]).ndim == 2 and "sample" not in array.dims:
            mesh = axes.pcolormesh(
                dataset.time, np.arange(array.shape[1]), array.real.T, rasterized=True
            )
            figure.colorbar(mesh, ax=axes, label=label)
            axes.set_ylabel("index in the list")
            axes.locator_params("y", integer=True)
            continue
        for (source, result), style in zip(curves, cycle(["-", "--", "-.", ":"])):
            if name in result:
                _draw_curve(axes, result, name, style, source)
        is_mean = dataset[name].ndim > 1 + ("sample" in dataset.dims)
        axes.set_ylabel("Re " * np.iscomplexobj(dataset[name]) + label + " (mean)" * is_mean)
    panels[-1].set_xlabel("time $t$")
    if len(curves) > 1:
        handles = {line.get_label(): line for axes in panels for line in axes.get_lines()}
        figure.legend(
            handles=list(handles.values()), loc="outside upper center", ncols=4, frameon=False
        )
    return figure


def _list_curves(result: xarray.Dataset) -> list[tuple[str, xarray.Dataset]]:
    """Return labeled results. Many samples stay one result, which is drawn by its mean."""
    source = str(result.attrs.get("source", "samples"))
    if not 0 < (count := result.sizes.get("sample", 0)) <= _MAX_LABELED_SAMPLES:
        return [(f"{source}, mean of {count}" if count else source, result)]
    labels = (
        result["source"].values
        if "source" in result.coords
        else [f"sample {k}" for k in range(count)]
    )
    return [(str(label), result.isel(sample=k)) for k, label in enumerate(labels)]


def _draw_curve(axes: Any, result: xarray.Dataset, name: str, style: str, label: str) -> None:
    times = result["sample_time" if "sample_time" in result.coords else "time"]
    array = result[name].real
    array = array.mean([dim for dim in array.dims if dim not in ("time", "sample")])
    if "sample" not in array.dims:
        axes.plot(times, array, style, label=escape_mathtext(label))
        return
    times = times.mean("sample") if "sample" in times.dims else times
    mean, error = array.mean("sample"), array.std("sample", ddof=1) / array.sizes["sample"] ** 0.5
    (line,) = axes.plot(times, mean, style, label=escape_mathtext(label))
    axes.fill_between(times, mean - error, mean + error, color=line.get_color(), alpha=0.25, lw=0)
