"""The dataset of a sweep, assembled from its measurements."""

import json
from typing import Any

import numpy as np
import xarray

from symfloq.algebra import Register
from symfloq.algebra.geometry import Geometry
from symfloq.ground_states.correlations import SPIN_AXES, list_axes
from symfloq.sweeps.features import (
    DIMENSIONLESS_VARIABLES,
    FORMAT,
    NON_PARAMETER_DIMENSIONS,
    VERSION,
)
from symfloq.sweeps.measurement import GAP_NAMES, Measurements
from symfloq.sweeps.spin_moments import SpinMoments
from symfloq.sweeps.structure_factors import MOMENTUM_COMPONENTS, compute_structure_factor

_INFINITE_NAMES = ("correlation_length", "entanglement_degeneracy")
_UNIT_NORM = {"norm_bound": 1.0}
"""The attributes of a dimensionless variable whose name is free in sweeps that lack it."""


def list_reserved_names(
    register: Register, geometry: Geometry, has_gap: bool, has_entropy: bool, is_infinite: bool
) -> set[str]:
    """Return the names that no parameter or observable of this sweep may have."""
    names = {"energy", "fidelity_susceptibility", "i", "j"}
    names |= set(MOMENTUM_COMPONENTS[: max(len(geometry.basis[0]), 2)])
    names |= {"site_density", "truncation_weight"} if list_axes(register) != SPIN_AXES else set()
    optional_names = ["gap"] * bool(has_gap) + ["entropy"] * bool(has_entropy or is_infinite)
    optional_names += [*_INFINITE_NAMES, "entanglement_spectrum"] * is_infinite
    return names.union(DIMENSIONLESS_VARIABLES, NON_PARAMETER_DIMENSIONS, optional_names)


def build_dataset(
    arrays: Measurements,
    axes: dict[str, np.ndarray],
    register: Register,
    geometry: Geometry,
    moments: SpinMoments,
    leg_count: int,
) -> xarray.Dataset:
    """Return `arrays`, apart from the observables, on the grid with the coordinates `axes`."""
    names, shape = list(axes), [len(axis) for axis in axes.values()]

    def reshape_to_grid(array: np.ndarray, *dims: str) -> tuple[list[str], np.ndarray]:
        return [*names, *dims], np.moveaxis(array, -1, 0).reshape(*shape, *array.shape[:-1])

    def is_measured(name: str) -> bool:
        """The pieces of a store from an earlier release lack some arrays."""
        is_solved = ~np.isnan(arrays["energies"])
        return name in arrays and not np.isnan(arrays[name][..., is_solved]).any()

    i, j = np.triu_indices(len(register.dims), 1)
    structure_factors, momenta = compute_structure_factor(
        register, geometry, arrays["pairs"], arrays["squares"], arrays.get("densities"), leg_count
    )
    variables: dict[str, Any] = {
        "energy": reshape_to_grid(arrays["energies"]),
        "correlation": reshape_to_grid(arrays["pairs"], "axis", "pair"),
        "structure_factor": reshape_to_grid(structure_factors, "axis", "momentum"),
    }
    coordinates = {**axes, "axis": list(list_axes(register)), "i": ("pair", i), "j": ("pair", j)}
    coordinates |= momenta
    if len(arrays["susceptibility"]):
        variables["fidelity_susceptibility"] = reshape_to_grid(
            arrays["susceptibility"], "parameter"
        )
        coordinates["parameter"] = names
    if "densities" in arrays:
        variables["site_density"] = *reshape_to_grid(arrays["densities"], "site_index"), _UNIT_NORM
        coordinates["site_index"] = np.arange(len(register.dims))
    if moments.words and is_measured("moments"):
        spins, mixed = np.split(arrays["moments"], [3 * len(moments.positions)])
        spins = spins.reshape(3, len(moments.positions), -1)
        variables["site_spin"] = reshape_to_grid(spins, "spin_axis", "spin_index")
        coordinates |= {"spin_axis": list(SPIN_AXES), "spin_index": moments.positions}
        if len(mixed):
            variables["mixed_correlation"] = reshape_to_grid(mixed, "mixed_term")
            coordinates["mixed_term"] = moments.mixed_names
    if len(weights := arrays["cutoff_weights"]):
        variables["truncation_weight"] = *reshape_to_grid(weights.max(axis=0)), _UNIT_NORM
    for name in (*GAP_NAMES, *_INFINITE_NAMES):
        if name not in axes and is_measured(name):
            variables[name] = reshape_to_grid(arrays[name])
    if "entropy" in arrays:
        variables["entropy"] = *reshape_to_grid(arrays["entropy"]), _UNIT_NORM
    attributes = {"format": FORMAT, "version": VERSION, "shape": json.dumps(register.shape)}
    if "direct" in arrays:
        attributes["direct_solves"] = round(arrays["direct"].sum())
    else:
        variables["truncation_error"] = reshape_to_grid(arrays["truncation"])
    if "entanglement_spectrum" in arrays:
        spectra = arrays["entanglement_spectrum"]
        variables["entanglement_spectrum"] = reshape_to_grid(spectra, "schmidt_index")
    elif "entanglement" in arrays:
        variables["entanglement"] = reshape_to_grid(arrays["entanglement"], "cut")
        coordinates["cut"] = np.arange(len(register.dims) - 1)
    return xarray.Dataset(variables, coordinates, attributes)
