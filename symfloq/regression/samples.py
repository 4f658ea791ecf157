"""Validation and loading of users' tables of parameter values and matrices."""

import itertools
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from os.path import expanduser
from typing import Any

import numpy as np
import sympy

from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import get_parameter_name
from symfloq.algebra.projection import read_matrices
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError, TooLargeError
from symfloq.regression.noise import compute_ranks

_MAX_PARAMETERS = 12
"""The term libraries grow as the cube of the number of parameters."""


@dataclass(frozen=True)
class MatrixSamples:
    """Validated matrices at a set of parameter values.

    Attributes:
        x: The values of `symbols`, of shape (parameters, samples).
        matrices: Of shape (samples, d, d), or (samples, T, d, d) with `times`.
        times: Of shape (samples, T), or None.
        precision: The machine epsilon of the type in which the matrices were given.
    """

    symbols: tuple[sympy.Symbol, ...]
    x: np.ndarray
    matrices: np.ndarray
    times: np.ndarray | None
    precision: float


def validate_samples(parameters: Any, matrices: Any, times: Any) -> MatrixSamples:
    """Convert the arguments of `fit_operator`. Raises `InputError` if no fit is possible."""
    if not hasattr(parameters, "keys") or not (keys := list(parameters.keys())):
        raise InputError('the parameters must be a table such as {"J": array, "h": array}.')
    names = [get_parameter_name(key) for key in keys]
    if duplicates := {name for name in names if names.count(name) > 1}:
        raise InputError(f"the parameter {min(duplicates)} is given twice.")
    if len(names) > _MAX_PARAMETERS:
        raise TooLargeError(f"{len(names)} parameters are past the limit of {_MAX_PARAMETERS}.")
    require_no_gradient("matrices", matrices)
    array, precision = read_matrices(matrices, "the matrices")
    columns = {n: _convert_to_real(n, parameters[key]) for n, key in zip(names, keys, strict=True)}
    if len(shapes := {column.shape for column in columns.values()}) == 1:
        (grid,) = shapes  # as from meshgrid, or a column vector
        if len(grid) > 1 and grid == array.shape[:-2][: len(grid)]:
            array = array.reshape(math.prod(grid), *array.shape[len(grid) :])
        if grid and math.prod(grid) == len(array):
            columns = {name: column.ravel() for name, column in columns.items()}
    if array.ndim == 4 and times is None and TIME in columns:
        times = columns.pop(TIME)
        keys.pop(names.index(TIME))
    if times is not None:
        if TIME in columns:
            raise InputError("the times are given twice: as the parameter t, and as times.")
        times = _convert_to_real("times", times)
        if array.ndim == 3 and times.shape == array.shape[:1]:
            keys, columns[TIME], times = [*keys, TIME], times, None
    _validate_shapes(columns, array, times)
    x = np.array(list(columns.values()))
    _validate_variation(list(columns), x)
    symbols = tuple(sympy.Symbol(key) if isinstance(key, str) else key for key in keys)
    times = None if times is None else np.broadcast_to(times, array.shape[:2])
    return MatrixSamples(symbols, x, array, times, precision)


def _convert_to_real(name: str, values: Any) -> np.ndarray:
    require_no_gradient(name, values)
    try:
        array = np.asarray(values, dtype=complex)
    except TypeError, ValueError:
        raise InputError(f"{name} must be an array of real numbers.") from None
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        raise InputError(f"there is a NaN or an infinity in {name}, at the index {index[0]}.")
    if array.imag.any():
        raise InputError(f"{name} must be real, but contains complex numbers.")
    return array.real


def _validate_shapes(columns: Mapping[str, np.ndarray], array: np.ndarray, times: Any) -> None:
    shape = array.shape
    if times is None and array.ndim != 3:
        hint = " If the second axis is time, pass times=; on a grid, give each parameter its shape."
        message = f"the matrices must have the shape (samples, d, d); got {shape}."
        raise InputError(message + hint * (array.ndim > 3))
    if times is not None and (array.ndim != 4 or times.shape not in (shape[:2], shape[1:2])):
        raise InputError(
            "with times of the shape (T,) or (samples, T), the matrices must have the shape "
            f"(samples, T, d, d); got {times.shape} and {shape}."
        )
    if not columns:
        raise InputError("the table contains no parameter besides the time.")
    for name, column in columns.items():
        if column.ndim == 0:
            raise InputError(f"{name} never varies, so its effect cannot be fitted. Omit it.")
        if column.shape != shape[:1]:
            raise InputError(
                f"there are {len(array)} samples of the matrix, but {name} has the shape "
                f"{column.shape}."
            )


def _validate_variation(names: list[str], x: np.ndarray) -> None:
    min_count = 6 + 2 * len(names)
    message = (
        f"too few samples: a fit in {', '.join(names)} needs at least {min_count} distinct ones"
    )
    if x.shape[1] < min_count:
        raise InputError(f"{message}, and there are {x.shape[1]}.")
    for name, row in zip(names, x, strict=True):
        if np.ptp(row) <= 1e-12 * np.abs(row).max():
            raise InputError(
                f"{name} never varies (it is always {row[0]:g}), so its effect cannot be fitted. "
                "Vary it, or omit it."
            )
    if dependent := _find_dependent_parameters(x):
        *others, last = (names[k] for k in dependent)
        raise InputError(
            f"{', '.join(others)} and {last} always vary together, so their effects cannot be "
            "distinguished. Vary them independently, or omit one."
        )
    if (distinct_count := np.unique(x, axis=1).shape[1]) < min_count:
        raise InputError(f"{message}, and there are {distinct_count}.")


def _find_dependent_parameters(x: np.ndarray) -> list[int]:
    """The indices of rows of `x` with a monotonic, linear or log-linear relation, if any."""
    correlation = np.corrcoef(compute_ranks(x))
    for a, b in itertools.combinations(range(len(x)), 2):
        if abs(correlation[a, b]) > 1 - 1e-12:
            return [a, b]
    nonzero = np.flatnonzero(x.all(axis=1) & (np.ptp(np.abs(x), axis=1) > 0))
    for indices, rows in ((np.arange(len(x)), x), (nonzero, np.log(np.abs(x[nonzero])))):
        if len(indices) > 1:
            z_scores = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
            vectors, singular, _ = np.linalg.svd(z_scores, full_matrices=False)
            if singular[-1] < 1e-6 * singular[0]:
                return indices[np.abs(vectors[:, -1]) > 1e-4].tolist()
    return []


def load_samples(path: str | PathLike[str]) -> dict[str, Any]:
    """Read the arguments of `fit_operator` from an .npz file.

    Args:
        path: A file with the array `matrices`, one array for each parameter, and optionally
            `times`, `spins`, `boson_levels`, and `sites` as text such as `["b(0)", "X(1)"]`. The
            shapes are those of `fit_operator`.

    Returns:
        Keyword arguments, for `fit_operator(**load_samples(path))`.

    Raises:
        InputError: If the file is unreadable, contains pickled objects or has no `matrices`.
    """
    try:
        with open(expanduser(path), "rb") as file:
            if not zipfile.is_zipfile(file):
                raise InputError(f"{path} is not an .npz file, such as numpy.savez writes.")
            file.seek(0)
            arrays = dict(np.load(file, allow_pickle=False))
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path} as plain arrays: {error}") from None
    if "matrices" not in arrays:
        raise InputError(
            f"{path} has no array named matrices; it has {', '.join(arrays) or 'none'}. "
            "Save it as numpy.savez(path, matrices=..., J=..., h=...)."
        )
    keywords = {name: arrays.pop(name) for name in ("matrices", "times", "spins") if name in arrays}
    if "sites" in arrays and arrays["sites"].dtype.kind in "US":  # Numbers are a parameter.
        keywords["sites"] = arrays.pop("sites").astype(str).tolist()
    if "boson_levels" in arrays:
        keywords["boson_levels"] = arrays.pop("boson_levels").tolist()
    return {"parameters": arrays, **keywords}
