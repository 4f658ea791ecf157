"""What tells a phase from others whose structure factors peak at the same momentum."""

from collections.abc import Hashable, Mapping

import numpy as np
import xarray

_MAX_SITE_COUNT = 6
"""Signatures are taken from this many sites at the start of the lattice."""
_MIN_DIFFERENCE = 0.01


def describe_signatures(
    data: xarray.Dataset, labels: xarray.DataArray, peak_keys: Mapping[int, Hashable]
) -> dict[int, str]:
    """Return a text for each phase that has a degenerate entanglement spectrum or shares its peak.

    For a shared peak it is the local expectation value that differs most from the other phases'.
    """
    masks = {label: labels.values.ravel() == label for label in peak_keys}
    signatures = {}
    if "schmidt_index" in data.dims and "entanglement_degeneracy" in data:
        degeneracies = data["entanglement_degeneracy"].transpose(*labels.dims).values.ravel()
        for label, mask in masks.items():
            if (count := int(np.median(degeneracies[mask]))) > 1:
                signatures[label] = f"{count}-fold entanglement spectrum"
    if len(set(peak_keys.values())) == len(peak_keys):
        return signatures
    names, matrix = _collect_local_values(data, labels)
    means = {label: matrix[mask].mean(axis=0).round(5) for label, mask in masks.items()}
    for label, mean in means.items():
        others = [m for k, m in means.items() if k != label and peak_keys[k] == peak_keys[label]]
        if others and names and label not in signatures:
            differences = abs(mean - others).min(axis=0)
            # Of the values that differ about equally, the first large one names the order.
            is_distinct = differences >= max(0.8 * differences.max(), _MIN_DIFFERENCE)
            if is_distinct.any():
                magnitudes = np.where(is_distinct, abs(mean), -1)
                index = (magnitudes >= 0.9 * magnitudes.max()).argmax()
                signatures[label] = f"⟨{names[index]}⟩ = {mean[index] + 0.0:.2g}"
    return signatures


def _collect_local_values(
    data: xarray.Dataset, labels: xarray.DataArray
) -> tuple[list[str], np.ndarray]:
    """Return the names of one-site and bond expectation values, and those at [point, name]."""
    names, columns = [], [np.zeros((labels.size, 0))]

    def add_columns(array: xarray.DataArray, dims: list[str], column_names: list[str]) -> None:
        names.extend(column_names)
        columns.append(array.transpose(*labels.dims, *dims).values.reshape(labels.size, -1))

    def has_variable(name: str, *dims: str) -> bool:
        return name in data and set(data[name].dims) == {*labels.dims, *dims}

    if has_variable("site_spin", "spin_axis", "spin_index"):
        spins = data["site_spin"].isel(spin_index=slice(_MAX_SITE_COUNT))
        titles = [f"{a}{i}" for a in spins["spin_axis"].values for i in spins["spin_index"].values]
        add_columns(spins, ["spin_axis", "spin_index"], titles)
    if has_variable("site_density", "site_index"):
        densities = data["site_density"].isel(site_index=slice(_MAX_SITE_COUNT))
        add_columns(densities, ["site_index"], [f"n{i}" for i in densities["site_index"].values])
    if has_variable("mixed_correlation", "mixed_term"):
        add_columns(data["mixed_correlation"], ["mixed_term"], data["mixed_term"].values.tolist())
    if has_variable("correlation", "axis", "pair"):
        pairs = data["correlation"].isel(pair=data["j"].values < _MAX_SITE_COUNT)
        sites = list(zip(pairs["i"].values, pairs["j"].values, strict=True))
        titles = [
            f"{a}{i} {a}{j}" if len(a) == 1 else f"{a}({i}, {j})"
            for a in pairs["axis"].values
            for i, j in sites
        ]
        add_columns(pairs, ["axis", "pair"], titles)
    return names, np.concatenate(columns, axis=1)
