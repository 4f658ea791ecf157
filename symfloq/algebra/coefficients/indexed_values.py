"""Values for all entries of a coupling at once, such as an array for J_0_1, J_0_2, ..."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import sympy

from symfloq.errors import InputError

_ENTRY_SUFFIX = r"((?:_[0-9]+)+|\[[0-9]+(?:, [0-9]+)*\])"


def find_entries(name: str, parameter_names: Collection[Any]) -> dict[str, tuple[int, ...]]:
    """Return the indices of each parameter that is an entry of `name`, as J_0_1 or J[0, 1] is."""
    pattern = re.compile(re.escape(name) + _ENTRY_SUFFIX)
    matches = filter(None, map(pattern.fullmatch, map(str, parameter_names)))
    return {match[0]: tuple(map(int, re.findall("[0-9]+", match[1]))) for match in matches}


def resolve_entries(key: Any, value: Any, parameter_names: Collection[str]) -> dict[str, Any]:
    """Return the parameters that `key` gives values to as a coupling or as one of its entries.

    An `IndexedBase` takes an array or one value for all entries, and its name takes an array. The
    result is empty if `key` is neither, or is itself a parameter.
    """
    name, is_base = str(getattr(key, "name", key)), isinstance(key, sympy.IndexedBase)
    if name in parameter_names and not is_base:
        return {}
    if isinstance(key, sympy.Indexed):
        sites = sorted(key.indices, key=sympy.default_sort_key)
        entry = "_".join([key.base.name, *map(str, sites)])
        return {entry: value} if entry in parameter_names else {}
    is_array = isinstance(value, np.ndarray | list | tuple | sympy.MatrixBase)
    if not (is_array or is_base) or not (entries := find_entries(name, parameter_names)):
        return {}
    if not is_array:
        return dict.fromkeys(entries, value)
    array = np.array(value, dtype=object)
    size = max(map(max, entries.values())) + 1
    for entry, indices in entries.items():
        is_inside = array.ndim == len(indices) and np.less(indices, array.shape).all()
        if not is_inside or max(array.shape) > size:
            raise InputError(
                f"{name} must be an array of shape {(size,) * len(indices)}, with the entry "
                f"{entry}; got the shape {array.shape}."
            )
    resolved = {entry: array[indices] for entry, indices in entries.items()}
    if array.ndim == 2 and not any(resolved.values()) and np.tril(array != 0, -1).any():
        raise InputError(f"{name} is read at i < j, but its array is zero there. Transpose it.")
    return resolved
