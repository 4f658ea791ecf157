"""The codec between results and JSON documents, built on cattrs.

A type is registered in one of two ways. In both, the JSON keys are written out in `formats`, so
that renaming a field never changes a file.

- `register_dataclass(cls, *keys)`, if the document has one entry for each field.
- `@register_codec(encode)` on a decoding function, for any other layout.

Nested values are converted by the hooks of their own types.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter, signature
from math import isfinite
from typing import Any, NewType, NotRequired, TypedDict, get_type_hints

import cattrs
import numpy as np

Document = dict[str, Any]
"""The content of a JSON object."""
ComplexArray = NewType("ComplexArray", np.ndarray)
"""A decoder's parameter that is stored as [real part, imaginary part]."""

converter = cattrs.Converter()


def register_codec[F: Callable[..., Any]](encode: Callable[[Any], Any]) -> Callable[[F], F]:
    """Register `encode` and the decorated decoding function for the latter's return type.

    The decoder's parameters are named after the JSON keys, and receive the entries converted to
    their annotated types. An entry may be absent if its parameter has a default. A `**` parameter
    receives the remaining entries unconverted.
    """

    def register(decode: F) -> F:
        types = get_type_hints(decode)
        cls, takes_rest = types.pop("return"), False
        for key, parameter in signature(decode).parameters.items():
            takes_rest = parameter.kind is Parameter.VAR_KEYWORD
            if takes_rest or parameter.default is not Parameter.empty:
                types[key] = NotRequired[types[key]]
        _register_hooks(cls, types, encode, decode, takes_rest)
        return decode

    return register


def register_dataclass(cls: Any, *keys: str, validate: Callable[[Any], Any] | None = None) -> None:
    """Store the fields of a dataclass under `keys`, given in the order of the fields.

    `validate` is called with each decoded instance, and raises `ValueError` if it is inconsistent.
    """
    names = dict(zip(keys, (field.name for field in fields(cls)), strict=True))
    if any(key != name and name in keys for key, name in names.items()):
        raise TypeError(f"keys {keys} are not in the order of the fields of {cls.__name__}.")

    def decode(**entries: Any) -> Any:
        instance = cls(*(entries[key] for key in keys))
        if validate:
            validate(instance)
        return instance

    hints = get_type_hints(cls)
    types = {key: hints[name] for key, name in names.items()}
    _register_hooks(
        cls, types, lambda x: {key: getattr(x, names[key]) for key in keys}, decode, True
    )


def _register_hooks(
    cls: Any, types: Document, encode: Callable, decode: Callable, takes_rest: bool
) -> None:
    schema = TypedDict("schema", types)  # type: ignore[misc]

    def structure(document: Any, _: Any) -> Any:
        entries: Any = converter.structure(document, schema)
        return decode(**{key: entries[key] for key in entries if takes_rest or key in types})

    converter.register_structure_hook(cls, structure)
    converter.register_unstructure_hook(cls, lambda value: converter.unstructure(encode(value)))


def require_shape(key: str, array: np.ndarray, *shape: int | None) -> np.ndarray:
    """Return `array`, the entry `key`, if it has this shape. None matches any length."""
    if array.ndim != len(shape) or any(
        expected not in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"its entry {key!r} has the wrong shape, {array.shape}")
    return array


def describe_error(error: Exception) -> str:
    """Describe the first cause of a failure to decode, with its JSON path if it is nested."""

    def describe_cause(cause: BaseException, _: Any) -> str:
        is_missing = isinstance(cause, KeyError)
        return f"it has no entry {cause}" if is_missing else str(cause).rstrip(".")

    message = cattrs.transform_error(error, format_exception=describe_cause)[0]
    return message.removesuffix(" @ $")


def _decode_array(entry: Any, cls: Any) -> np.ndarray:
    array = np.array(entry, dtype=float)
    if not np.isfinite(array).all():
        raise ValueError("an array element is not finite")
    if cls is not ComplexArray:
        return array
    real, imaginary = array
    return real + 1j * imaginary


def _encode_array(array: np.ndarray) -> Any:
    return [array.real.tolist(), array.imag.tolist()] if np.iscomplexobj(array) else array.tolist()


def _decode_without_coercion(entry: Any, cls: type) -> Any:
    if not isinstance(entry, cls):
        raise TypeError(f"expected a {cls.__name__}, got {entry!r:.60}")
    return entry


def _reject_unregistered(value: Any) -> None:
    """By default cattrs would use the names of a dataclass's fields as its keys."""
    raise TypeError(f"{type(value).__name__} is not registered with the codec.")


converter.register_unstructure_hook_func(is_dataclass, _reject_unregistered)
converter.register_unstructure_hook(np.ndarray, _encode_array)
converter.register_unstructure_hook(np.generic, lambda scalar: converter.unstructure(scalar.item()))
converter.register_unstructure_hook(float, lambda x: x if isfinite(x) else str(x))
converter.register_structure_hook_func(lambda cls: cls in (np.ndarray, ComplexArray), _decode_array)
converter.register_structure_hook(str, _decode_without_coercion)
converter.register_structure_hook(bool, _decode_without_coercion)
