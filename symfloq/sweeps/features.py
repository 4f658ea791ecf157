"""Conversion of a sweep's dataset to a feature matrix with one row per grid point."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray

from symfloq.errors import InputError

FORMAT, VERSION = "symfloq sweep", 1
NON_PARAMETER_DIMENSIONS: tuple[str, ...] = (
    "axis",
    "pair",
    "momentum",
    "parameter",
    "cut",
    "site_index",
)
NON_PARAMETER_DIMENSIONS += ("spin_axis", "spin_index", "mixed_term", "schmidt_index")
"""The dimensions of a sweep's dataset that are not parameters."""
DIMENSIONLESS_VARIABLES = {"correlation", "structure_factor", "entanglement", "truncation_error"}
DIMENSIONLESS_VARIABLES |= {"series_error", "series_holds", "site_spin", "mixed_correlation"}
_MIN_SIGNED_MOMENT = 1e-3
"""A moment changes sign if it passes this in both directions."""


def list_default_features(data: xarray.Dataset) -> list[str]:
    """Return the variables that describe the state; for data that are not a sweep, all of them.

    Correlations hold the magnitude of a spin's moment, but not its sign. The moments are therefore
    features only if one changes sign. In infinite DMRG an ordered phase has a random sign.
    """
    if "parameters" in data.attrs and "correlation" not in data:
        return list(map(str, data.data_vars))
    names = ["correlation"] + ["site_density"] * _has_densities(data)
    if "schmidt_index" in data.dims:
        return names + ["entanglement_degeneracy"] * ("entanglement_degeneracy" in data)
    for name in ("site_spin", "mixed_correlation"):
        if name in data and data[name].size:
            dims = [dim for dim in data[name].dims if dim not in NON_PARAMETER_DIMENSIONS]
            reversal = np.minimum(data[name].max(dims), -data[name].min(dims))
            names += [name] * bool((reversal > _MIN_SIGNED_MOMENT).any())
    return names


def _has_densities(data: xarray.Dataset) -> bool:
    return "site_index" in data.dims and "site_density" in data


def list_parameter_dimensions(data: xarray.Dataset, name: Any) -> list[str]:
    """Return the dimensions of the grid of the variable `name`. Its others index features.

    Raises:
        InputError: If the data do not show which dimensions are parameters.
    """
    if "parameters" in data.attrs:
        return json.loads(data.attrs["parameters"])
    array = data[name]
    dims = [str(dim) for dim in array.dims if dim not in NON_PARAMETER_DIMENSIONS]
    for known in ("energy", "correlation", "structure_factor"):
        if known in data and (data.attrs.get("format") == FORMAT or "pair" in data[known].dims):
            return [dim for dim in dims if dim in data[known].dims]
    real_dims = [dim for dim in dims if array[dim].dtype.kind == "f"]
    is_measured = "norm_bound" in array.attrs or name in DIMENSIONLESS_VARIABLES
    if real_dims and (len(real_dims) < array.ndim or array.ndim == 1 or is_measured):
        return real_dims
    raise InputError(
        f"it is ambiguous which dimensions of {name} are parameters, and which index features: "
        f"{', '.join(map(str, array.dims))}. Name the parameters, as in grid={dims[:1]}."
    )


def build_feature_matrix(
    data: xarray.Dataset, features: str | Sequence[str], reference: xarray.Dataset | None = None
) -> tuple[xarray.DataArray, np.ndarray]:
    """Return an array of zeros on the grid, and the variables `features` at [point, feature].

    With a `reference` sweep, variables that have units are made dimensionless on its scales.
    """
    if data.attrs.get("format") == FORMAT and data.attrs["version"] > VERSION:
        raise InputError("this sweep was saved by a later release of symfloq. Upgrade to read it.")
    names = [features] if isinstance(features, str) else list(features)
    for name in names or ["(none)"]:
        if name not in data.data_vars:
            available = ", ".join(map(str, data.data_vars))
            raise InputError(f"the dataset has no variable {name}; it has {available}.")
        if data[name].dtype.kind not in "biuf":
            raise InputError(f"{name} must hold real numbers; its type is {data[name].dtype}.")
        if not np.isfinite(data[name].values).all():
            raise InputError(f"{name} holds NaN or infinite values. Drop those points first.")
    dims = list_parameter_dimensions(data, names[0])
    if not dims:
        raise InputError("the dataset holds a single point, and a phase diagram needs a grid.")
    coords = {dim: data[dim].values for dim in dims}
    coords |= {
        str(k): c.values for k, c in data.coords.items() if not c.ndim and c.dtype.kind == "f"
    }
    grid = xarray.DataArray(np.zeros([data.sizes[dim] for dim in dims], int), coords, dims)
    if not grid.size:
        raise InputError("the dataset's grid is empty.")
    columns = []
    for name in names:
        if not any(data[key].size for key in names):
            raise InputError(f"{name} is empty: one spin has no pairs.")
        array = data[name] if reference is None else _remove_units(data[name], reference)
        if name == "correlation" and _has_densities(data):
            array = _subtract_densities(array, data["site_density"])
        columns.append(
            array.transpose(*dims, ...).values.reshape(grid.size, array.size // grid.size)
        )
    return grid, np.concatenate(columns, axis=1, dtype=float)


def _subtract_densities(
    correlation: xarray.DataArray, densities: xarray.DataArray
) -> xarray.DataArray:
    """Subtract ⟨n_i⟩⟨n_j⟩, which grows with the filling and would hide every order."""
    sites = densities["site_index"].values
    if not np.isin([correlation["i"], correlation["j"]], sites).all():
        raise InputError("site_density lacks sites that correlation has. Select pairs, not sites.")
    left, right = (densities.sel(site_index=correlation[k].variable).variable for k in "ij")
    return correlation - (correlation["axis"] == "density").variable * left * right


def _remove_units(array: xarray.DataArray, reference: xarray.Dataset) -> xarray.DataArray:
    """Make a variable dimensionless.

    The energy is divided by its range, and a susceptibility is multiplied by its parameter's
    squared range. An observable is divided by its operator's `norm_bound`, so that one which is
    zero within rounding stays negligible. Other variables are divided by their largest magnitude.
    """
    if array.name in DIMENSIONLESS_VARIABLES:
        return array
    if array.name == "fidelity_susceptibility" and "parameter" in array.coords:
        names = array["parameter"]
        spans = [np.ptp(reference[k].values) if k in reference else 0 for k in names.values.flat]
        return array * names.copy(data=np.reshape([span or 1 for span in spans], names.shape)) ** 2
    if array.name == "entanglement_degeneracy" and "pair" in reference.dims:
        # A protected degeneracy weighs as much as a change of 1/2 in all correlations of one axis.
        return (array > 1) * np.sqrt(reference.sizes["pair"]) / 2
    variable = reference[array.name]
    low, high = float(variable.min()), float(variable.max())
    if array.name == "energy":
        # The range of a constant energy is rounding error, which must stay negligible.
        return (array - low) / (max(high - low, 1e-9 * abs(low)) or 1)
    return array / (variable.attrs.get("norm_bound") or max(-low, high) or 1)


def compute_principal_axes(matrix: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span the rows of `matrix`, without redundant features."""
    if matrix.shape[1] > len(matrix):
        _, singular_values, rows = np.linalg.svd(matrix, full_matrices=False)
        variances, axes = singular_values[::-1] ** 2, rows[::-1].T
    else:
        variances, axes = np.linalg.eigh(matrix.T @ matrix)
    return axes[:, variances >= 1e-14 * variances[-1]]
