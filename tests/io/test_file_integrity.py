"""Damaged files are detected, and files are written atomically to the path that the user means."""

import json
import os
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray

import symfloq as sf
from symfloq import X, Y, netcdf

SAMPLES = Path(__file__).parents[1] / "samples"
SWEEP_ARGUMENTS = sf.models.transverse_ising(4), {"g": [0.5]}


def generate_damaged_copies(content, count):
    offsets = np.random.default_rng(0).choice(len(content), count, replace=False)
    for offset in [*offsets, 0, 30, len(content) - 75, len(content) - 3]:
        yield content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


def test_changed_byte_in_netcdf_file_is_detected(tmp_path):
    path, data = tmp_path / "sweep.nc", sf.sweep(*SWEEP_ARGUMENTS)
    sf.save(data, path)
    assert xarray.load_dataset(path).identical(data)
    content = path.read_bytes()
    for damaged in [*generate_damaged_copies(content, 300), content[:-2000] + bytes(2000)]:
        path.write_bytes(damaged)
        with pytest.raises(sf.InputError, match="checksum does not match"):
            sf.load(path)


def test_netcdf_file_extended_by_another_program_loads(tmp_path):
    path = tmp_path / "sweep.nc"
    sf.save(sf.sweep(*SWEEP_ARGUMENTS), path)
    with netCDF4.Dataset(path, "a") as dataset:
        dataset.note = "first run"
    assert sf.load(path).attrs["note"] == "first run"


def test_changed_byte_in_json_file_never_changes_result(tmp_path):
    path, operator = tmp_path / "operator.json", 0.123 * X(0) + 456 * Y(1)
    sf.save(operator, path)
    content = path.read_bytes()
    key_offset = content.index(b"checksum")
    for offset in range(len(content)):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
        if key_offset <= offset < key_offset + len("checksum"):
            assert sf.load(path) == operator
        else:
            with pytest.raises(sf.InputError, match="damaged"):
                sf.load(path)
    path.write_text(json.dumps(json.loads(content), indent=2), "utf-8-sig", newline="\r\n")
    assert sf.load(path) == operator


def test_store_solves_damaged_piece_again(tmp_path):
    expected = sf.sweep(*SWEEP_ARGUMENTS, store=tmp_path)
    (piece,) = tmp_path.glob("piece-*")
    content = piece.read_bytes()
    energy_bytes = expected["energy"].values.tobytes()
    assert energy_bytes in content
    changed_energy = content.replace(energy_bytes, np.float64(-1).tobytes())
    for damaged in [changed_energy, *generate_damaged_copies(content, 3)]:
        piece.write_bytes(damaged)
        xarray.testing.assert_allclose(sf.sweep(*SWEEP_ARGUMENTS, store=tmp_path), expected)
        (replacement,) = set(tmp_path.glob("piece-*")) - {piece}
        replacement.unlink()


def test_damaged_file_without_checksum_is_skipped_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(netcdf, "_PROBE_TIMEOUT", 1.0)
    content = bytearray((SAMPLES / "sweep-1.nc").read_bytes())
    # An empty free-space object in the global heap makes HDF5 loop forever.
    heap_offset = content.index(b"GCOL")
    content[heap_offset + 16 : heap_offset + 32] = bytes(16)
    (tmp_path / "heap.nc").write_bytes(content)
    (tmp_path / "truncated.nc").write_bytes(content[:100])
    with pytest.raises(sf.InputError, match="damaged"):
        sf.load(tmp_path / "heap.nc")
    monkeypatch.undo()
    intact_path = Path(shutil.copy(SAMPLES / "sweep-1.nc", tmp_path))
    paths = [intact_path, tmp_path / "truncated.nc", intact_path]
    assert len(list(netcdf.read_intact_files(paths))) == 2


def test_file_is_flushed_before_rename(tmp_path, monkeypatch):
    path, flushes = tmp_path / "operator.json", []
    monkeypatch.setattr(os, "fsync", lambda fd: flushes.append((os.fstat(fd), path.exists())))
    sf.save(X(0), path)
    assert [(status.st_ino, exists) for status, exists in flushes] == [
        (path.stat().st_ino, False),
        (tmp_path.stat().st_ino, True),
    ]


@pytest.mark.parametrize("name", ["result.json", "result.nc"])
def test_paths_with_tilde_symlink_and_missing_directory(tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    data = sf.sweep(*SWEEP_ARGUMENTS, store="~/store")
    assert (tmp_path / "store" / "manifest.json").exists()
    result = data if name.endswith(".nc") else X(0)
    target = tmp_path / f"target-{name}"
    target.touch(0o600)
    (tmp_path / name).symlink_to(target)
    sf.save(result, f"~/{name}")
    assert (tmp_path / name).is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert str(sf.load(f"~/target-{name}")) == str(sf.load(tmp_path / name))
    with pytest.raises(sf.InputError, match=r"the directory .*missing does not exist"):
        sf.save(result, tmp_path / "missing" / name)
    with pytest.raises(sf.InputError, match=r"the directory .*missing does not exist"):
        sf.load(tmp_path / "missing" / name)
    with pytest.raises(sf.InputError, match="must be a path"):
        sf.save(result, None)
