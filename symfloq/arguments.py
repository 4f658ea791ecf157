"""Validation of numerical arguments. Each error names the argument by `name`."""

import cmath
import sys
from collections.abc import Mapping, Set
from math import inf
from numbers import Integral
from typing import Any

from symfloq.errors import InputError


def require_no_gradient(name: str, value: Any) -> None:
    """Raise `InputError` if `value` is or holds a torch tensor that requires a gradient."""
    if getattr(value, "requires_grad", False) is True:
        raise InputError(
            f"{name} holds a tensor that requires a gradient, and symfloq does not propagate "
            "gradients. Pass tensor.detach()."
        )
    if isinstance(value, list | tuple) and "torch" in sys.modules:
        for element in value:
            require_no_gradient(name, element)


def validate_real(name: str, value: Any) -> float:
    """Return `value` as a finite float, or raise `InputError`."""
    require_no_gradient(name, value)
    try:
        number = cmath.nan if isinstance(value, str | bytes) else complex(value)
    except TypeError, ValueError, OverflowError, RuntimeError:
        number = cmath.nan
    if not cmath.isfinite(number) or number.imag:
        raise InputError(f"{name} must be a finite real number; got {value!r}.")
    return number.real


def validate_positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above 0, or raise `InputError`."""
    if not (number := validate_real(name, value)) > 0:
        raise InputError(f"{name} must be positive; got {number:g}.")
    return number


def validate_bounds(name: str, pair: Any) -> tuple[float, float]:
    """Return the interval (lower, upper) in which the parameter `name` varies."""
    try:
        lower, upper = [] if isinstance(pair, str | bytes | Set | Mapping) else list(pair)
    except TypeError, ValueError:
        raise InputError(
            f"the bounds of {name} must be a pair (lower, upper); got {pair!r}."
        ) from None
    lower, upper = (validate_real(f"a bound of {name}", bound) for bound in (lower, upper))
    if not lower < upper:
        hint = " Give a fixed parameter in values." if lower == upper else ""
        raise InputError(
            f"the lower bound of {name} must be below the upper; got ({lower:g}, {upper:g}).{hint}"
        )
    return lower, upper


def validate_integer(name: str, value: Any, minimum: int = 0, maximum: float = inf) -> int:
    """Return `value` as an int within the inclusive bounds, or raise `InputError`."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or not minimum <= int(value) <= maximum:
        bounds = f"of at least {minimum}" if maximum == inf else f"from {minimum} to {maximum}"
        raise InputError(f"{name} must be a whole number {bounds}; got {value!r}.")
    return int(value)


def validate_seed(seed: Any) -> int:
    """Return `seed` as an int in the range that both NumPy and torch accept."""
    return validate_integer("seed", seed, 0, 2**63 - 1)


def validate_job_count(n_jobs: Any) -> int | None:
    """Return `n_jobs` as joblib accepts it: None, or a nonzero int (-1 for all cores)."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or not n_jobs):
        raise InputError(
            f"n_jobs must be the number of workers, or -1 for all cores; got {n_jobs!r}."
        )
    return None if n_jobs is None else int(n_jobs)


def validate_device(name: Any) -> Any:
    """Return the torch device `name` if it works in double precision. None is the CPU."""
    import torch

    try:
        probe = torch.zeros(1, dtype=torch.complex128, device="cpu" if name is None else name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0][:200]
        message = f"the device {name!r} is not available in double precision: {reason}"
        raise InputError(message) from None
    return probe.device
