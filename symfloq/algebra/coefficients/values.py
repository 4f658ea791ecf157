"""Validation of the `values` argument, which maps parameters to values."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.indexed_values import resolve_entries
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.symbols import (
    find_dummy_names,
    get_parameter_name,
    get_part_names,
    transliterate_name,
)
from symfloq.algebra.coefficients.to_sympy import SympyConverter
from symfloq.arguments import validate_real
from symfloq.errors import InputError, suggest_close_match

Values = Mapping[Any, Any] | None


def resolve_values(values: Values, parameter_names: Collection[str]) -> dict[str, Any]:
    """Return `values` keyed by name, with a complex symbol g split into `re(g)` and `im(g)`.

    Raises:
        InputError: If a name is not in `parameter_names`, or is given twice.
    """
    if values is not None and not isinstance(values, Mapping):
        raise InputError(f"values must map parameter names to numbers; got {values!r}.")
    resolved: dict[str, Any] = {}
    for key, value in (values or {}).items():
        parts = resolve_entries(key, value, parameter_names) or _resolve_value(
            get_parameter_name(key), value, parameter_names
        )
        for name, part in parts.items():
            if name in resolved:
                raise InputError(f"the parameter {name} is given twice.")
            resolved[name] = part
    return resolved


def _resolve_value(name: str, value: Any, parameter_names: Collection[str]) -> dict[str, Any]:
    """Return the value of each of `parameter_names` that `name` refers to."""
    if name in parameter_names:
        return {name: value}
    for spelling in (name, transliterate_name(name)):
        if spelling in parameter_names:
            return {spelling: value}
        if any(part in parameter_names for part in get_part_names(spelling)):
            return _split_value(spelling, value, parameter_names)
    match find_dummy_names(name, parameter_names):
        case [dummy]:
            return {dummy: value}
        case [_, *_]:
            raise InputError(f"several Dummy symbols are called {name}. Use the symbols as keys.")
    available = format_names(set(parameter_names) - {TIME}) or "none"
    hint = suggest_close_match(name, parameter_names)
    raise InputError(f"unknown parameter {name}; the parameters are: {available}.{hint}")


def _split_value(name: str, value: Any, parameter_names: Collection[str]) -> dict[str, Any]:
    """Return the real and imaginary parts of the value of the complex symbol `name`."""
    real_name, imaginary_name = get_part_names(name)
    if not from_sympy.is_scalar(value):
        raise InputError(
            f"the complex parameter {name} takes one number; got {value!r}. To vary it, give "
            f"real values for {real_name!r} and {imaginary_name!r}."
        )
    scalar, symbols = from_sympy.from_value(value)
    real, imaginary = map(SympyConverter(symbols), from_sympy.split_complex(scalar))
    if real_name not in parameter_names and real != 0:
        raise InputError(f"the parameter {name} is imaginary; got {value!r}.")
    parts = {real_name: real, imaginary_name: imaginary}
    return {part: number for part, number in parts.items() if part in parameter_names}


def format_names(names: Iterable[str]) -> str:
    """Format `names` for an error message, truncating a long list."""
    ordered = sorted(names)
    return ", ".join(ordered[:12]) + (f" and {len(ordered) - 12} more" if ordered[12:] else "")


def validate_values(
    values: Values, names: Collection[str], optional: Collection[str] = ()
) -> dict[str, float]:
    """Return a finite real number for each of `names`, and for the given ones of `optional`."""
    resolved = resolve_values(values, {*names, *optional})
    if missing := set(names) - resolved.keys():
        raise InputError(f"no value is given for {format_names(missing)}.")
    return {name: validate_real(name, value) for name, value in resolved.items()}
