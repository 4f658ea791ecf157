"""Saving and loading results, as JSON or netCDF. docs/formats.md describes the files."""

from collections.abc import Iterator
from importlib import import_module
from os import PathLike
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from cattrs import BaseValidationError

from symfloq.errors import InputError
from symfloq.files import expand_path, read_json, write_json
from symfloq.io import formats
from symfloq.io.codec import converter, describe_error

_VERSION = 1
_DECODING_ERRORS = (
    BaseValidationError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
)


_LIKELY_KEYS = {
    "block_diagonalizations": "BlockDiagonalization NumberOperator SpectrumCheck",
    "datasets": "Dataset sweep",
    "designs": "DriveDesign",
    "diagrams": "PhaseDiagram diagram",
    "discoveries": "Discovery BlockDiscovery StrongDriveDiscovery",
    "exact_frames": "ExactFrame",
    "expansions": "Expansion Check",
    "fits": "OperatorFit fit BoundaryFormula",
    "formulas": "Formula CertifiedFrame BlockFormula CertifiedBlocks",
    "ground_states": "GroundState ChainState Spectrum",
    "heating": "HeatingRate",
    "infinite_states": "InfiniteState",
    "learned_frames": "LearnedFrame",
    "local_frames": "LocalFrame",
    "open_systems": "Lindbladian LindbladianExpansion OpenFloquetSolution",
    "toggling": "TogglingTable Comparison",
    "trained_networks": "TrainedNetwork",
    "transitions": "CriticalPoint CriticalLine FloatingPhase",
}
"""For modules of `formats`: the names of their types, and of formats that are named otherwise."""


def _import_format_modules(key: str) -> Iterator[ModuleType]:
    """Import the format modules on demand, those that list `key` first, to load few libraries.

    Args:
        key: The name of a format or of a result's type. Case and spaces are ignored.
    """
    key = key.lower().replace(" ", "")
    names = [module.name for module in iter_modules(formats.__path__)]
    likely_names = [name for name, keys in _LIKELY_KEYS.items() if key in keys.lower().split()]
    for name in dict.fromkeys(["operators", *likely_names, *names]):
        yield import_module(f"{formats.__name__}.{name}")


def _find_format_name(cls: type) -> str:
    for module in _import_format_modules(cls.__name__):
        if cls in getattr(module, "FORMATS", {}):
            return f"symfloq {module.FORMATS[cls]}"
    raise InputError(f"there is no file format for a {cls.__name__}.")


def _find_result_type(format_name: str) -> type | None:
    for module in _import_format_modules(format_name.removeprefix("symfloq ")):
        for cls, name in getattr(module, "FORMATS", {}).items():
            if format_name == f"symfloq {name}":
                return cls
    return None


def save(result: Any, path: str | PathLike[str]) -> None:
    """Write a result to a file. An existing file is replaced atomically.

    Args:
        result: An operator, a sequence, or the result of any symfloq function.
        path: The file. It ends in .nc for a sweep or a phase diagram, which are netCDF. Any other
            result is JSON.

    Raises:
        InputError: If `result` has no file format, the suffix does not match its format, or the
            file cannot be written.
    """
    path = expand_path("path", path)
    header = {"format": _find_format_name(type(result)), "version": _VERSION}
    content = converter.unstructure(result)
    is_json = isinstance(content, dict)
    if is_json == (path.suffix == ".nc"):
        file_type, suffix = ("JSON", ".json") if is_json else ("netCDF", ".nc")
        raise InputError(f"this result is saved as {file_type}, so end the name with {suffix}.")
    if is_json:
        write_json(path, header | content)
    else:
        from symfloq.netcdf import write_netcdf

        write_netcdf(path, content.assign_attrs(header))


def load(path: str | PathLike[str]) -> Any:
    """Read a result that `save` wrote. Nothing in the file is executed.

    Args:
        path: The file: netCDF if it ends in .nc, and JSON otherwise.

    Returns:
        The result, of the type that was saved.

    Raises:
        InputError: If the file is missing, damaged, not a saved result, or of a later version.
        NotCertifiedError: If it contains a formula that fails its certificate.
    """
    path = expand_path("path", path)
    content: Any
    if path.suffix == ".nc":
        from symfloq.netcdf import read_netcdf

        content = read_netcdf(path)
        header = content.attrs
    else:
        content = read_json(path)
        header = content if isinstance(content, dict) else {}
    cls = _find_result_type(str(header.get("format")))
    if cls is None:
        raise InputError(f"{path} is not a saved result: it names no format of symfloq.")
    if header.get("version") != _VERSION:
        raise InputError(
            f"{path} has version {header.get('version')} of its format, and this symfloq reads "
            f"version {_VERSION}. Update symfloq."
        )
    try:
        return converter.structure(content, cls)
    except _DECODING_ERRORS as error:
        raise InputError(f"{path} is damaged: {describe_error(error)}.") from None
