"""netCDF files with a checksum. docs/formats.md describes the trailer that holds it.

HDF5 can crash or loop forever on a damaged file. So the checksum covers the raw bytes, and is
verified before HDF5 reads any. A file without a checksum is first read in a child process.
"""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

import xarray

from symfloq.errors import InputError
from symfloq.files import describe_os_error, write_atomically

_TRAILER_PREFIX = b"\nsymfloq sha256 "
_TRAILER_SIZE = len(_TRAILER_PREFIX) + 64
_SUPERBLOCK_SIZE = 64
_CHUNK_SIZE = 2**20
_PROBE_TIMEOUT = 10.0
"""Seconds that the child process has for a file, and again for each 10 MB of it."""
_PROBE_SCRIPT = """
import faulthandler, json, sys, netCDF4
for path, timeout in json.load(sys.stdin):
    print(flush=True)
    faulthandler.dump_traceback_later(timeout, exit=True)
    with netCDF4.Dataset(path) as dataset:
        vars(dataset), [(vars(array), array[...].shape) for array in dataset.variables.values()]
"""
_COORDINATES_ATTRIBUTE = "coordinates_with_spaces"


def write_netcdf(path: Path, dataset: xarray.Dataset) -> None:
    """Write `dataset` atomically, followed by the SHA-256 of the bytes written."""
    # netCDF lists the coordinates that are not dimensions in one space-separated string.
    if names := [k for k in dataset.coords if k not in dataset.dims and len(str(k).split()) > 1]:
        dataset = dataset.reset_coords(names)
        dataset = dataset.assign_attrs({_COORDINATES_ATTRIBUTE: json.dumps(names)})
    with write_atomically(path) as temporary_path:
        try:
            dataset.to_netcdf(temporary_path, engine="netcdf4", auto_complex=True)
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"cannot write {path}: {str(error).rstrip('.')}.") from None
        with temporary_path.open("r+b") as file:
            file.write(_TRAILER_PREFIX + file_digest(file, sha256).hexdigest().encode())


def read_netcdf(path: Path) -> xarray.Dataset:
    """Read a netCDF file, or raise `InputError` if it is missing or damaged."""
    if not _verify_checksum(path) and not _select_readable([path]):
        raise InputError(f"{path} is damaged, or is not a netCDF file.")
    return _load_dataset(path)


def read_intact_files(paths: Iterable[Path]) -> Iterator[xarray.Dataset]:
    """Read netCDF files, and skip those that are damaged."""
    verified: list[Path] = []
    unverified: list[Path] = []
    for path in paths:
        with suppress(InputError):
            (verified if _verify_checksum(path) else unverified).append(path)
    for path in verified + _select_readable(unverified):
        with suppress(InputError):
            yield _load_dataset(path)


def _verify_checksum(path: Path) -> bool:
    """Return whether the file has a checksum, and raise `InputError` if that does not match."""
    try:
        with path.open("rb") as file:
            payload_size = max(path.stat().st_size - _TRAILER_SIZE, 0)
            superblock = file.read(_SUPERBLOCK_SIZE)
            file.seek(payload_size)
            trailer = file.read()
            # HDF5's superblock records where its data end, which reveals an overwritten trailer.
            has_trailer = payload_size > 0 and payload_size.to_bytes(8, "little") in superblock
            if not has_trailer and not trailer.startswith(_TRAILER_PREFIX):
                return False
            file.seek(0)
            digest = sha256()
            for offset in range(0, payload_size, _CHUNK_SIZE):
                digest.update(file.read(min(_CHUNK_SIZE, payload_size - offset)))
    except OSError as error:
        raise InputError(f"cannot read {path}: {describe_os_error(path, error)}.") from None
    if trailer != _TRAILER_PREFIX + digest.hexdigest().encode():
        raise InputError(f"{path} is damaged: its checksum does not match its content.")
    return True


def _select_readable(paths: list[Path]) -> list[Path]:
    """The files that a child process reads without an error, a crash or a timeout."""
    readable: list[Path] = []
    while paths:
        jobs = [(str(path), _PROBE_TIMEOUT * (1 + path.stat().st_size / 1e7)) for path in paths]
        child = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE_SCRIPT],
            input=json.dumps(jobs).encode(),
            capture_output=True,
        )
        started_count = child.stdout.count(b"\n")
        if not child.returncode or not started_count:  # a failed start says nothing of the files
            break
        readable += paths[: started_count - 1]
        paths = paths[started_count:]
    return readable + paths


def _load_dataset(path: Path) -> xarray.Dataset:
    try:
        dataset = xarray.load_dataset(path, engine="netcdf4", auto_complex=True)
        return dataset.set_coords(json.loads(dataset.attrs.pop(_COORDINATES_ATTRIBUTE, "[]")))
    except (OSError, RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {str(error).rstrip('.')}.") from None
