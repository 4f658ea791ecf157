"""The figure of a phase diagram."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from xarray import DataArray

from symfloq.algebra import parse
from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import get_real_symbol
from symfloq.errors import InputError
from symfloq.ground_states.quantum_numbers import format_momentum
from symfloq.models import BUILT_IN_MODELS, KnownLine
from symfloq.phases.boundaries import Boundary
from symfloq.phases.diagram import Phase, PhaseDiagram
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import escape_mathtext, format_name, format_values
from symfloq.report.figures.regions import BOUNDARY_STYLES, draw_regions
from symfloq.report.figures.sweeps import (
    format_structure_factor,
    get_mesh,
    get_slice_values,
    slice_grid,
)

_PHASE_COLORS = [*colormaps["Pastel1"](range(8)), *colormaps["Set3"](range(12))]
_LINE_COLORS = ["#b2182b", "#2166ac", "#1b7837", "#762a83"]


@create_figure.register
def plot_diagram(
    diagram: PhaseDiagram, lines: Sequence[KnownLine] | None = None, **fixed: float
) -> Canvas:
    """Plot the phases and their boundaries, and the known `lines`: by default a built-in model's.

    The parameters in `fixed` are set to their nearest grid value.
    """
    labels, has_elbow = slice_grid(diagram.labels, fixed), diagram.elbow is not None
    figure = Canvas(9.6 if has_elbow else 6.6, 5.6 if labels.ndim == 2 else 3.6)
    axes, *others = (
        figure.subplots(1, 2, width_ratios=(2.2, 1)) if has_elbow else [figure.subplots()]
    )
    colors = [_PHASE_COLORS[k % len(_PHASE_COLORS)] for k in range(diagram.n_phases)]
    boundaries = diagram.boundaries if labels.size == diagram.labels.size else ()
    if labels.ndim == 2:
        draw_regions(axes, labels, boundaries, [*colors, "0.85"])
    else:
        _draw_intervals(axes, labels, boundaries, [*colors, "0.85"])
    names = map(_format_phase, diagram.phases)
    handles: list[Any] = [
        Patch(fc=c, ec="0.5", label=name) for name, c in zip(names, colors, strict=True)
    ]
    handles = handles[:12] + [Patch(fc="0.85", label="noise")] * bool((labels < 0).any())
    kinds = {boundary.kind for boundary in boundaries if diagram.is_tested}
    handles += [
        Line2D([], [], label=kind.replace("_", " "), **style)
        for kind, style in BOUNDARY_STYLES.items()
        if kind in kinds
    ]
    if any(boundary.evidence for boundary in boundaries):
        handles.append(
            Line2D([], [], ls="", marker="o", c="black", mfc="white", label="tested crossing")
        )

    for (reason, mask), hatch in zip(diagram.unreliable_masks.items(), ("xx", ".."), strict=False):
        x, y, z = get_mesh(slice_grid(mask.transpose(*diagram.labels.dims), fixed))
        if z.any() and len(x) > 1:
            axes.contourf(x, y, z.astype(float), [0.5, 1.5], colors="none", hatches=[hatch])
            handles.append(Patch(fc="none", hatch=hatch, label=reason))
    if labels.ndim == 1 and (probabilities := diagram.probabilities) is not None:
        curves = slice_grid(probabilities, fixed, str(probabilities.dims[-1]))
        axes.plot(labels[labels.dims[0]], curves, color="0.3")
        axes.set(ylabel="probability", yticks=[0, 0.5, 1])
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    values = json.loads(diagram.model.get("values", "{}")) | get_slice_values(labels)
    for k, line in enumerate(_find_known_lines(diagram.model) if lines is None else lines):
        handles += _draw_known_line(axes, line, labels, values, _LINE_COLORS[k % len(_LINE_COLORS)])
    title = escape_mathtext(f"{'Phases' if diagram.has_phases else 'Clusters'} by {diagram.method}")
    suffix = format_values(dict(list(values.items())[:4]))
    axes.set(**limits, title=f"{title}, {suffix}" if suffix else title)
    figure.legend(
        handles=handles, loc="outside lower center", ncols=3 if has_elbow else 2, frameon=False
    )

    if diagram.elbow is not None:
        (axes,) = others
        axes.plot(diagram.elbow["n_phases"], diagram.elbow, "o-", color="0.3")
        axes.axvline(diagram.n_phases, color=_LINE_COLORS[0], linestyle=":")
        axes.set(xlabel="number of clusters", ylabel="variance within clusters", title="Elbow")
        axes.locator_params("x", integer=True, nbins=10)
    return figure


def _draw_intervals(
    axes: Axes, labels: DataArray, boundaries: Sequence[Boundary], colors: Sequence[Any]
) -> None:
    """Fill the interval of each label over one parameter, and draw the boundaries with errors."""
    (dim,), values = labels.dims, labels[labels.dims[0]].values
    changes = np.flatnonzero(np.diff(labels.values))
    edges = (values[changes] + values[changes + 1]) / 2
    for boundary in boundaries:
        position = boundary[dim][0]
        axes.axvline(position, **BOUNDARY_STYLES[boundary.kind])
        if boundary.phases[0] != boundary.phases[1] and len(edges):
            edges[abs(edges - position).argmin()] = position
        for crossing in boundary.evidence:
            axes.errorbar(position, 0.5, xerr=crossing.error, fmt="o", color="black", mfc="white")
    spans = pairwise([values[0], *edges, values[-1]])
    for (start, stop), label in zip(spans, labels.values[[*changes, -1]], strict=True):
        axes.axvspan(start, stop, color=colors[label], zorder=0)
    axes.margins(x=0)
    axes.set(xlabel=format_name(dim), ylim=(0, 1), yticks=[])


def _find_known_lines(attributes: Mapping[str, Any]) -> tuple[KnownLine, ...]:
    """Return the known lines of the swept Hamiltonian, if it is a built-in model."""
    shape = json.loads(attributes.get("shape", "[]"))
    with suppress(InputError):  # not every operator's text can be parsed
        hamiltonian = parse(attributes.get("hamiltonian", ""))
        for model in BUILT_IN_MODELS.values() if len(shape) == 1 and shape[0] > 2 else ():
            if model.lines and model.build(shape[0]) == hamiltonian:
                return model.lines
    return ()


def _format_phase(phase: Phase) -> str:
    if phase.momentum is None:
        return escape_mathtext(phase.name)
    momentum = format_momentum(tuple(np.atleast_1d(phase.momentum))).strip("()")
    signature = f", {phase.signature}" if phase.signature else ""
    peak = format_structure_factor(str(phase.axis), momentum.replace("π", r"\pi "))
    return f"{escape_mathtext(phase.name)}: peak at {peak}{escape_mathtext(signature)}"


def _draw_known_line(
    axes: Axes, line: KnownLine, labels: DataArray, values: Mapping[str, float], color: str
) -> list[Any]:
    """Draw the part of `line` that lies within the grid, and return its legend handles."""
    variable = next((str(dim) for dim in labels.dims if dim != line.parameter), None)
    names = {symbol: str(symbol) for symbol in line.formula.free_symbols}
    if line.parameter not in labels.dims or set(names.values()) - {variable, *values}:
        return []
    grid = labels[variable].values if variable else np.array([*values.values(), 0][:1])
    start, stop = max(grid.min(), line.between[0]), min(grid.max(), line.between[1])
    if start > stop:
        return []
    x = np.linspace(start, stop, 200)
    formula = line.formula.xreplace(
        {symbol: get_real_symbol(name) for symbol, name in names.items()}
    )
    arguments = [x if name == variable else values[name] for name in names.values()]
    y = vectorize([formula], list(names.values()))(*arguments)[..., 0] + 0 * x
    axis_values = labels[line.parameter].values
    if not ((axis_values.min() <= y) & (y <= axis_values.max())).any():
        return []
    style: dict[str, Any] = {"color": color, "label": escape_mathtext(line.name), "linewidth": 1.8}
    style["linestyle"] = "--" if line.is_transition else ":"
    if variable is None:
        return [axes.axvline(y[0], **style)]
    return axes.plot(*((y, x) if labels.dims[0] == line.parameter else (x, y)), **style)
