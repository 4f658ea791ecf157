"""The average of sweeps over realisations of disorder."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray

from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError


def validate_disorder(disorder: Any) -> dict[Any, np.ndarray]:
    """Return the samples of each parameter. A key that is a tuple has one column for each."""
    if not isinstance(disorder, Mapping) or not disorder:
        raise InputError(
            'disorder must map parameters to their samples, as in {"h0": [0.3, -0.1]}, or a tuple '
            f"of parameters to an array at [realisation, parameter]; got {disorder!r}."
        )
    samples: dict[Any, np.ndarray] = {}
    for key, entries in disorder.items():
        require_no_gradient(f"the disorder of {key}", entries)
        parameters, array = key if isinstance(key, tuple) else (key,), np.asarray(entries, object)
        expected_shape = (len(key),) if isinstance(key, tuple) else ()
        if not array.ndim or not array.size or array.shape[1:] != expected_shape:
            layout = f"(realisations, {len(key)})" if expected_shape else "(realisations,)"
            raise InputError(
                f"the disorder of {key} must have the shape {layout}; got {array.shape}."
            )
        for parameter, column in zip(parameters, array.reshape(len(array), -1).T, strict=True):
            if str(parameter) in map(str, samples):
                raise InputError(f"disorder names {parameter} twice.")
            samples[parameter] = column
    if len(counts := {len(column) for column in samples.values()}) > 1:
        raise InputError(
            f"each parameter of disorder needs the same number of samples; got {sorted(counts)}."
        )
    return samples


def average_sweeps(
    run_sweep: Callable[[int], xarray.Dataset], count: int, names: list[str]
) -> xarray.Dataset:
    """Return the mean of `run_sweep(k)` for k < `count`, whose random parameters are `names`.

    Each variable v gains `v_standard_error`, by Welford's recurrence. A boolean variable is true
    where it is in every realisation.
    """
    mean = run_sweep(0).copy(deep=True)
    squares = {k: np.zeros(v.shape) for k, v in mean.data_vars.items() if v.dtype.kind == "f"}
    for name in squares:
        if f"{name}_standard_error" in mean.variables:
            raise InputError(f"the name {name}_standard_error is reserved with disorder.")
    for index in range(1, count):
        sample = run_sweep(index)
        for name, variable in mean.data_vars.items():
            if name not in squares:
                variable.values &= sample[name].values
                continue
            difference = sample[name].values - variable.values
            variable.values += difference / (index + 1)
            squares[name] += difference**2 * index / (index + 1)
        if "direct_solves" in mean.attrs:
            mean.attrs["direct_solves"] += sample.attrs["direct_solves"]
    for name, total in squares.items() if count > 1 else ():
        mean[f"{name}_standard_error"] = mean[name].dims, np.sqrt(total / (count * (count - 1)))
    values = {k: v for k, v in json.loads(mean.attrs["values"]).items() if k not in names}
    return mean.assign_attrs(values=json.dumps(values), realisations=count, bulk="null")
