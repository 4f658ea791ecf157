"""Validation of the argument `grid`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfloq.algebra.coefficients.values import resolve_values
from symfloq.arguments import require_no_gradient
from symfloq.errors import InputError


def validate_grid(grid: Any, declared_symbols: set[str]) -> dict[str, np.ndarray]:
    """Return the real points of each axis by parameter name, or raise `InputError`."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(
            'the grid must map at least one parameter to its values, as in {"g": [0, 0.5, 1]}; '
            f"got {grid!r}."
        )
    axes = {}
    for name, entries in resolve_values(grid, declared_symbols).items():
        require_no_gradient(f"the grid of {name}", entries)
        try:
            axis = np.atleast_1d(entries)
            numbers = axis.astype(complex) if axis.dtype.kind not in "US" else None
        except TypeError, ValueError:
            numbers = None
        if numbers is None or numbers.ndim != 1:
            raise InputError(f"the grid of {name} must be a flat list of numbers.")
        if not len(numbers):
            raise InputError(f"the grid of {name} is empty.")
        for invalid in axis[~np.isfinite(numbers) | (numbers.imag != 0)]:
            raise InputError(
                f"the grid of {name} must hold finite real numbers; it holds {invalid}."
            )
        axes[name] = numbers.real.copy()
    return axes
