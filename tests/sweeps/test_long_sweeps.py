"""Sweeps by DMRG, and sweeps that are killed and resumed."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray

import symfloq as sf
from symfloq import Chain, X, Y, Z
from symfloq.sweeps import tasks

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def solved_counts(monkeypatch):
    """The number of points in each task that this process runs."""
    counts, task = [], tasks._run_task

    def run_counted_task(points, *arguments):
        counts.append(len(points))
        return task(points, *arguments)

    monkeypatch.setattr(tasks, "_run_task", run_counted_task)
    return counts


def test_dmrg_sweep_matches_exact_sweep(tmp_path):
    hamiltonian = sf.models.annni(6) + Chain(6).sum(0.3 * X(0) * Y(1)) + 2
    call = hamiltonian, {"kappa": [0.2, 0.8], "g": [0.4, 1.1]}
    observables = {"twist": X(0) * Y(1) - Y(2) * Z(3) * Z(5) + 1}
    data = sf.sweep(*call, observables=observables, solver="dmrg")
    extra = ["entanglement", "truncation_error", "cut"]
    exact = sf.sweep(*call, observables=observables)
    xarray.testing.assert_allclose(data.drop_vars(extra), exact, atol=1e-6)
    assert data["entanglement"].shape == (2, 2, 5)
    assert sf.phase_diagram(data, 2).labels.shape == (2, 2)
    assert sf.plot(data).axes
    sf.save(data, tmp_path / "data.nc")
    xarray.testing.assert_equal(sf.load(tmp_path / "data.nc"), data)


def test_failed_point_preserves_other_points(tmp_path, solved_counts):
    call = sf.models.transverse_ising(6), {"g": [1, 0]}
    with pytest.raises(sf.ConvergenceError, match=r"1 of 2 points failed\. At g = 1:") as caught:
        sf.sweep(*call, solver=sf.DMRG(2), store=tmp_path)
    np.testing.assert_allclose(caught.value.data["energy"], [np.nan, -6])
    data = sf.sweep(*call, solver=sf.DMRG(2, max_truncation=0.5), store=tmp_path)
    assert data["energy"].notnull().all()
    assert sum(solved_counts) == 3


def test_killed_sweep_resumes(tmp_path, solved_counts):
    call = "sf.sweep(sf.models.xxz(4), {'Delta': range(10)}, {'h': 1}, solver='dmrg', store='run')"
    command = [sys.executable, "-c", f"import symfloq as sf; {call}"]
    with subprocess.Popen(command, cwd=tmp_path) as child:
        while child.poll() is None and len(list(tmp_path.glob("run/piece-*"))) < 3:
            time.sleep(0.02)
        child.kill()
    stored_count = len(list(tmp_path.glob("run/piece-*")))
    assert 3 <= stored_count < 10
    arguments = sf.models.xxz(4), {"Delta": range(10)}, {"h": 1}
    resumed = sf.sweep(*arguments, solver="dmrg", store=tmp_path / "run")
    assert sum(solved_counts) == 10 - stored_count
    xarray.testing.assert_allclose(resumed, sf.sweep(*arguments, solver="dmrg"), atol=1e-12)


def test_exact_sweep_solves_only_what_its_store_lacks(tmp_path, solved_counts):
    call = sf.models.annni(6), {"kappa": np.linspace(0, 1, 8), "g": [0, 0.3, 0.6, 1]}
    options = {"observables": {"m": X(0)}, "fidelity": True}
    first = sf.sweep(*call, **options, store=tmp_path)
    xarray.testing.assert_allclose(first, sf.sweep(*call, **options), atol=1e-6)
    solved_counts.clear()
    xarray.testing.assert_identical(sf.sweep(*call, **options, store=tmp_path), first)
    assert not solved_counts
    piece = next(tmp_path.glob("piece-*"))
    damaged_count = xarray.load_dataset(piece, auto_complex=True).sizes["point"]
    piece.write_bytes(piece.read_bytes()[:100])
    xarray.testing.assert_allclose(sf.sweep(*call, **options, store=tmp_path), first, atol=1e-6)
    assert sum(solved_counts) == damaged_count


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"hamiltonian": sf.models.annni(4) + Z(0)}, "Hamiltonian"),
        ({"grid": {"g": [0, 0.5]}}, "grid"),
        ({"values": {"kappa": 0.3}}, "values"),
        ({"sites": 5}, "sites"),
        ({"solver": "dmrg"}, "solver"),
        ({"fidelity": True}, "fidelity"),
        ({"observables": {"m": X(0)}}, "observable"),
        ({}, None),
    ],
)
def test_stored_sample_resumes_only_matching_sweep(tmp_path, solved_counts, change, difference):
    store = shutil.copytree(SAMPLES / "store-1", tmp_path / "store")
    call = {"hamiltonian": sf.models.annni(4), "grid": {"g": [0]}, "values": {"kappa": 1}} | change
    if difference:
        with pytest.raises(sf.InputError, match=f"differs in its {difference}"):
            sf.sweep(**call, store=store)
    else:
        assert sf.sweep(**call, store=store)["energy"].values == pytest.approx([-4])
    assert not solved_counts


@pytest.mark.parametrize(
    ("name", "store", "message"),
    [("notes", ".", "other files"), ("manifest.json", ".", "damaged"), ("a", "a", "cannot use")],
)
def test_store_preserves_unrelated_files(tmp_path, name, store, message):
    (tmp_path / name).write_text("mine")
    with pytest.raises(sf.InputError, match=message):
        sf.sweep(sf.models.transverse_ising(4), {"g": [1]}, store=tmp_path / store)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
