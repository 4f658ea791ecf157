"""The dispatch of datasets, the figure of a sweep, and arrays over a parameter grid."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from xarray import DataArray, Dataset

from symfloq.arguments import validate_real
from symfloq.errors import InputError
from symfloq.ground_states.correlations import SPIN_AXES
from symfloq.report.figures import call_plot_function, create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_name, format_values
from symfloq.report.figures.quasienergies import plot_quasienergies
from symfloq.sweeps.features import NON_PARAMETER_DIMENSIONS

_NEGLIGIBLE_FACTOR = 1e-6
"""A particle's structure factor below this vanishes by symmetry, and has no panel."""


@create_figure.register
def plot_dataset(data: Dataset, *others: Any, **options: Any) -> Canvas:
    """Dispatch by the attribute `kind`. The dataset of a ground-state sweep has none."""
    kind = data.attrs.get("kind")
    if kind == "evolution":
        from symfloq.report.figures.trajectories import plot_evolution

        return call_plot_function(plot_evolution, data, *others, **options)
    plot_data = plot_quasienergies if kind == "quasienergies" else plot_sweep
    return call_plot_function(plot_data, data, *others, **options)


def plot_sweep(data: Dataset, **fixed: float) -> Canvas:
    """Plot the energy, the peak of each structure factor, and the other scalar observables."""
    if "energy" not in data or "structure_factor" not in data:
        raise InputError("there is no figure for a dataset that is not from sweep.")
    panels = {"energy": data["energy"]}
    for axis in data["axis"].values:
        factor = data["structure_factor"].sel(axis=axis)
        if axis in SPIN_AXES or abs(factor).max() > _NEGLIGIBLE_FACTOR:
            panels[f"peak of {format_structure_factor(axis)}"] = abs(factor).max("momentum")
    if "site_index" in data.dims:
        panels["mean density"] = data["site_density"].mean("site_index")
    for name in data["parameter"].values if "fidelity_susceptibility" in data else ():
        susceptibility = data["fidelity_susceptibility"].sel(parameter=name)
        panels[f"fidelity susceptibility ({format_name(name)})"] = susceptibility
    panels |= {
        format_name(k): v
        for k, v in data.data_vars.items()
        if not set(NON_PARAMETER_DIMENSIONS) & set(v.dims)
    }
    row_count = (len(panels) + 1) // 2
    figure = Canvas(9, 3.2 * row_count)
    values = get_slice_values(slice_grid(data["energy"], fixed))
    figure.suptitle(format_values(values))
    for index, (title, array) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(row_count, 2, index)
        if (array := slice_grid(array, fixed)).ndim == 1:
            axes.plot(array[array.dims[0]], array, marker="." if array.size < 40 else "")
            axes.set(xlabel=format_name(array.dims[0]), ylabel=title)
        else:
            # A susceptibility diverges near level crossings, which would saturate the color scale.
            vmax = float(array.quantile(0.98)) if title.startswith("fidelity") else None
            mesh = draw_mesh(axes, array, vmax=vmax)
            figure.colorbar(mesh, label=title, extend="max" if vmax else "neither")
    return figure


def format_structure_factor(axis: str, momentum: str = "q") -> str:
    """Typeset the structure factor of a spin axis or of a named particle operator."""
    subscript = axis if axis in SPIN_AXES else rf"\mathrm{{{re.sub(r'[\W_]+', r'\\,', axis)}}}"
    return f"$S_{{{subscript}}}({momentum})$"


def slice_grid(array: DataArray, fixed: Mapping[str, float], *inner_dims: str) -> DataArray:
    """Reduce `array` to at most two parameters, in ascending order, besides `inner_dims`.

    The parameters in `fixed` take their nearest grid value, and any others their middle one.
    """
    dims = [dim for dim in array.dims if dim not in inner_dims]
    for name in fixed.keys() - set(dims):
        raise InputError(f"{name} is not a parameter of the grid: {', '.join(map(str, dims))}.")
    fixed = {name: validate_real(name, value) for name, value in fixed.items()}
    array = (
        array.drop_vars(NON_PARAMETER_DIMENSIONS, errors="ignore")
        .sortby(dims)
        .drop_duplicates(dims)
    )
    array = array.sel(fixed, method="nearest")
    if not (free := [dim for dim in dims if dim not in fixed]):
        raise InputError("a figure needs one parameter that is not fixed.")
    plotted = [dim for dim in free if array.sizes[dim] > 1][:2] or free[:1]
    return array.isel({dim: array.sizes[dim] // 2 for dim in free if dim not in plotted})


def get_slice_values(array: DataArray) -> dict[str, float]:
    """Return the parameter values at which a slice was taken."""
    return {str(name): float(value) for name, value in array.coords.items() if not value.ndim}


def get_mesh(array: DataArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return x, y and z[y, x]. An array over one parameter is repeated at y = 0 and y = 1."""
    x = array[array.dims[0]].values
    if array.ndim == 1:
        return x, np.array([0, 1]), np.tile(array.values, (2, 1))
    return x, array[array.dims[1]].values, array.values.T


def draw_mesh(axes: Axes, array: DataArray, **style: Any) -> Any:
    """Draw an array over one or two parameters as a color mesh, and return the mesh."""
    mesh = axes.pcolormesh(*get_mesh(array), shading="nearest", rasterized=True, **style)
    axes.set_xlabel(format_name(array.dims[0]))
    if array.ndim == 2:
        axes.set_ylabel(format_name(array.dims[1]))
    else:
        axes.set(ylim=(0, 1), yticks=[])
    return mesh
