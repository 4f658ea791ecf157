"""Atomic writes, and JSON files with a checksum."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

from symfloq.errors import InputError

_CHECKSUM_SEPARATOR = b', "checksum": '


def expand_path(name: str, path: Any) -> Path:
    """Validate the argument `name` as a path, and replace a leading ~ by the home directory."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"{name} must be a path; got {path!r}.")
    return Path(os.path.expanduser(path))


def describe_os_error(path: Path, error: OSError) -> str:
    """The cause of an error on `path`, as the end of a sentence."""
    if isinstance(error, FileNotFoundError) and not os.path.isdir(path.parent):
        return f"the directory {path.parent} does not exist"
    return error.strerror or str(error)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which is flushed and renamed to `path` if the block succeeds.

    A symbolic link is followed, and a file that is replaced keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.parent / f".{uuid4().hex}{target.suffix}"
    try:
        temporary_path.touch()  # HDF5 reports a missing directory as "Permission denied"
        yield temporary_path
        _flush_to_disk(temporary_path, os.O_RDWR)
        with suppress(OSError):
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
        with suppress(OSError):  # not every file system can flush a directory
            _flush_to_disk(target.parent, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_os_error(target, error)}.") from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _flush_to_disk(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    """Write `document` atomically, with the SHA-256 of its text as the last entry, `checksum`."""
    content = json.dumps(document, allow_nan=False).encode()
    checksum = json.dumps(sha256(content).hexdigest()).encode()
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content[:-1] + _CHECKSUM_SEPARATOR + checksum + b"}\n")


def read_json(path: Path) -> Any:
    """Read a JSON file, and verify and remove its entry `checksum` if it has one."""
    try:
        content = path.read_bytes()
        document = json.loads(content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {describe_os_error(path, error)}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a JSON file: {error}.") from None
    if isinstance(document, dict) and "checksum" in document:
        expected = document.pop("checksum")
        # The second comparison is slower, and accepts a file whose white space was changed.
        if (
            sha256(content.rpartition(_CHECKSUM_SEPARATOR)[0] + b"}").hexdigest() != expected
            and sha256(json.dumps(document).encode()).hexdigest() != expected
        ):
            raise InputError(
                f"{path} is damaged: its checksum does not match its content. "
                'If you edited it on purpose, delete its entry "checksum".'
            )
    return document
