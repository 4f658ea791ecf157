"""The entries of a model file: tables, numbers, formulas, sites and grid axes."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.parsing.parser import parse_scalar
from symfloq.algebra.parsing.tokens import DECIMAL_COMMA_HINT
from symfloq.arguments import validate_real
from symfloq.errors import InputError, suggest_close_match

MAX_GRID_POINTS = 1_000_000
"""Per axis. A larger count is a typing error, and would exhaust memory."""


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{prefix}: {error}") from None


def validate_table(value: Any, description: str, keys: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{description} must be a table of keys and values; got {value!r}.")
    for key in value:
        if keys and key not in keys:
            hint, valid_names = suggest_close_match(key, keys), ", ".join(keys)
            raise InputError(
                f"unknown key {key!r} in {description}.{hint} Its keys are {valid_names}."
            )
    return value


def parse_site(text: str, table_name: str = "boson_levels") -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.strip("() ").split(","))
    except ValueError:
        raise InputError(
            f'a key of {table_name} is a site, such as 0 or "1, 2"; got {text!r}.'
        ) from None


def parse_max_truncation(value: Any) -> float | None:
    """TOML has no None, so the text "none" stands for it."""
    if str(value).strip().lower() == "none":
        return None
    with suppress(InputError):
        if 0 <= (weight := parse_number("max_truncation", value)) <= 1:
            return weight
    raise InputError(f'max_truncation must be a weight from 0 to 1, or "none"; got {value!r}.')


def validate_formula(value: Any, description: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"{description} must be a number or a formula in quotes; got {value!r}.")
    if isinstance(value, float):
        validate_real(description, value)
    return str(value)


def parse_operator_entry(
    table: dict[str, Any], key: str, parse: Callable[[str], Operator]
) -> Operator:
    text = validate_formula(table[key], key)
    with prefix_errors(key):
        return parse(text)


def parse_number(name: str, value: Any) -> float:
    text = validate_formula(value, name)
    with prefix_errors(f"the value of {name}"):
        if (number := parse_scalar(text)).free_symbols:
            raise InputError(f"{text} contains a parameter. Write that formula in the Hamiltonian.")
    return validate_real(name, number)


def parse_axis(name: str, axis: Any) -> np.ndarray:
    """Return the points of a list, or of a table with `start`, `stop` and `points`."""
    if isinstance(axis, list):
        values = np.array([parse_number(name, value) for value in axis])
        if all(isinstance(value, int) for value in axis) and len(set(axis)) < len(axis):
            raise InputError(f"the grid of {name} repeats a point: {axis}. {DECIMAL_COMMA_HINT}")
        return values
    keys = ("start", "stop", "points")
    if validate_table(axis, f"the grid of {name}", keys).keys() != set(keys):
        raise InputError(f"the grid of {name} is a list of values, or has start, stop and points.")
    points = parse_number("points", axis["points"])
    if not points.is_integer() or not 1 <= points <= MAX_GRID_POINTS:
        raise InputError(f"the grid of {name} needs 1 to {MAX_GRID_POINTS} points; got {points:g}.")
    return np.linspace(
        parse_number(name, axis["start"]), parse_number(name, axis["stop"]), int(points)
    )
