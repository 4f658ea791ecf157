"""Conversion of arrays of features or of measurement snapshots to a dataset on a grid."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray

from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError
from symfloq.limits import require_memory
from symfloq.sweeps.features import FORMAT, list_parameter_dimensions

_SNAPSHOT_DIMENSIONS = ("shot", "shots", "snapshot", "snapshots")


def convert_to_dataset(data: Any, grid: Any = None, snapshots: bool = False) -> xarray.Dataset:
    """Return a sweep unchanged, and other data with their parameters in the attribute `parameters`.

    Args:
        data: A dataset, a DataArray, or an array whose leading axes are those of the grid.
        grid: For an array, the values of each parameter. Else the names of their dimensions.
        snapshots: Whether the first axis after the grid counts shots. It does if it is named so.
    """
    is_sweep = isinstance(data, xarray.Dataset) and data.attrs.get("format") == FORMAT
    if is_sweep and grid is None and not snapshots:
        return data
    if isinstance(data, xarray.DataArray):
        data = data.to_dataset(name="features" if data.name in (None, *data.coords) else data.name)
    elif not isinstance(data, xarray.Dataset):
        data, grid = _label_array(data, grid)
    if not data.data_vars:
        raise InputError("the dataset has no variables.")
    if grid is None:
        widest = max(data.data_vars, key=lambda name: data[name].ndim)
        dims = list_parameter_dimensions(data, widest)
    else:
        dims = [grid] if isinstance(grid, str) else list(map(str, grid))
    for dim in dims:
        if dim not in data.dims:
            raise InputError(
                f"grid names {dim}, and the dimensions are {', '.join(map(str, data.dims))}."
            )
        values = np.asarray(_get_entry(grid, dim) if isinstance(grid, Mapping) else data[dim])
        if (
            values.shape != (data.sizes[dim],)
            or values.dtype.kind not in "iuf"
            or not np.isfinite(values).all()
        ):
            raise InputError(
                f"the parameter {dim} needs {data.sizes[dim]} finite real values, one for each "
                f"index of its axis; got the shape {values.shape} and the type {values.dtype}."
            )
        data = data.assign_coords({dim: values.astype(float)})
    variables = {}
    for name, array in data.data_vars.items():
        if set(dims) <= set(array.dims):
            shot_dims = [
                dim for dim in array.dims if dim in _SNAPSHOT_DIMENSIONS and dim not in dims
            ]
            if snapshots or shot_dims:
                array = _compute_moments(array.transpose(*dims, *shot_dims, ...), dims)
            variables[name] = array
    return xarray.Dataset(variables, attrs={"parameters": json.dumps(dims)})


def _get_entry(grid: Mapping[Any, Any], name: str) -> Any:
    return next(values for key, values in grid.items() if str(key) == name)


def _label_array(data: Any, grid: Any) -> tuple[xarray.Dataset, Mapping[Any, Any]]:
    require_no_gradient("data", data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(
            "every point of data needs the same number of features or shots."
        ) from None
    if grid is None and array.ndim in (1, 2):
        grid = {"point": np.arange(len(array))}
    if not isinstance(grid, Mapping) or not 0 < len(grid) <= array.ndim:
        raise InputError(
            "expected the dataset that sweep returns, or an array with the values of its leading "
            f'axes, as in grid={{"g": [0, 0.5, 1]}}; got a {type(data).__name__} of shape '
            f"{array.shape} and grid={grid!r}."
        )
    dims = [*map(str, grid), *(f"feature_axis_{k}" for k in range(array.ndim - len(grid)))]
    return xarray.Dataset({"features": (dims, array)}), grid


def _compute_moments(array: xarray.DataArray, dims: list[str]) -> xarray.DataArray:
    """Return the means ⟨s_i⟩ and ⟨s_i s_j⟩ of snapshots at [*grid, shot, *site]."""
    if array.ndim < len(dims) + 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"snapshots must be real numbers at [{', '.join(dims)}, shot, site]; got the shape "
            f"{array.shape} and the type {array.dtype}."
        )
    shots = array.values.reshape(*array.shape[: len(dims) + 1], -1)
    shot_count, site_count = shots.shape[-2:]
    require_memory(
        16 * shots.size * (1 + site_count / shot_count), f"the correlations of {site_count} sites"
    )
    # On the range -1 to 1, outcomes 0 and 1 give the same features as -1 and 1.
    shots = shots.astype(float)
    shots = 2 * (shots - shots.min()) / (np.ptp(shots) or 1) - 1
    pairs = (shots.mT @ shots)[..., *np.triu_indices(site_count, 1)] / shot_count
    moments = np.concatenate([shots.mean(axis=-2), pairs], axis=-1)
    coordinates = {dim: array[dim].values for dim in dims}
    return xarray.DataArray(
        moments, coordinates, [*dims, f"{array.name}_moment"], attrs={"norm_bound": 1.0}
    )
