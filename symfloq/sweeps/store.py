"""A directory that holds the finished points of a sweep. docs/formats.md describes it."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from os import PathLike
from typing import Any
from uuid import uuid4

import numpy as np
import xarray

from symfloq.algebra import Operator
from symfloq.algebra.parsing.serialization import decode_operator, encode_operator
from symfloq.errors import InputError
from symfloq.files import expand_path, read_json, write_json
from symfloq.netcdf import read_intact_files, write_netcdf

_HEADER = {"format": "symfloq sweep store", "version": 1}
_PIECE_ATTRIBUTES = {"version": 2}


class SweepStore:
    """A manifest, and one immutable, atomically written file for each finished batch of points.

    Args:
        path: The directory, which is created if it does not exist.
        operators: The sweep's operators, by name. An existing manifest must have the same.
        settings: The sweep's other arguments, as JSON data. An existing manifest must match too.
        has_cancellation: Tests whether a coefficient of an operator cancels on the grid. Pieces
            without a version were computed from its separate terms, and are then ignored.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        operators: Mapping[str, Operator],
        settings: dict[str, Any],
        has_cancellation: Callable[[Operator], bool],
    ) -> None:
        self.path = expand_path("store", path)
        self._has_cancellation = cache(lambda: any(map(has_cancellation, operators.values())))
        manifest_path = self.path / "manifest.json"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if manifest_path.exists():
                expected = dict(operators) | json.loads(json.dumps(settings))
                self._validate_manifest(read_json(manifest_path), expected)
                return
            has_files = any(not entry.name.startswith(".") for entry in self.path.iterdir())
        except OSError as error:
            raise InputError(f"cannot use {path} as a store: {error.strerror}.") from None
        except InputError:
            raise
        except ValueError, KeyError, TypeError, AttributeError:
            raise InputError(f"{manifest_path} is damaged, or is not that of a store.") from None
        if has_files:
            raise InputError(f"{path} holds other files. Pass a new or empty directory as store.")
        documents = {name: encode_operator(operator) for name, operator in operators.items()}
        write_json(manifest_path, _HEADER | {"operators": documents, "settings": settings})

    def _validate_manifest(self, manifest: Any, expected: Mapping[str, Any]) -> None:
        if manifest["format"] != _HEADER["format"]:
            raise KeyError("format")
        if manifest["version"] != _HEADER["version"]:
            raise InputError(f"the store {self.path} is from a later release. Update symfloq.")
        stored = {name: decode_operator(entry) for name, entry in manifest["operators"].items()}
        stored |= manifest["settings"]
        for name in (*stored, *expected):
            if name not in stored or name not in expected or stored[name] != expected[name]:
                raise InputError(
                    f"the store {self.path} belongs to another sweep, which differs in its {name}. "
                    "Give this sweep a new folder."
                )

    def write_piece(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Write one file, from arrays with the points on their last axis."""
        variables = {
            name: ([*(f"{name}_{k}" for k in range(array.ndim - 1)), "point"], array)
            for name, array in arrays.items()
            if array.size
        }
        dataset = xarray.Dataset(variables, attrs=_PIECE_ATTRIBUTES)
        write_netcdf(self.path / f"piece-{uuid4().hex}.nc", dataset)

    def read_pieces(self) -> Iterator[dict[str, np.ndarray]]:
        """Yield the usable pieces. The points of the others are solved again."""
        for data in read_intact_files(sorted(self.path.glob("piece-*.nc"))):
            if "version" in data.attrs or not self._has_cancellation():
                yield {str(name): array.values for name, array in data.data_vars.items()}
