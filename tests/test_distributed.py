"""Sweeps and families on a real Dask cluster of separate processes, on loopback."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import psutil
import pytest
import xarray
from distributed import Client, KilledWorker, LocalCluster
from typer.testing import CliRunner

import symfloq as sf
from symfloq.cli import app


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def count_finished_tasks(client):
    """The number of tasks that the living workers have run."""
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_distributed_family_equals_serial_family(cluster):
    points = [{"Omega": omega} for omega in (10, 12, 15, 20, 30)]
    call = sf.models.two_spin(), points, {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5}
    initial_count = count_finished_tasks(cluster)
    with sf.on_cluster(cluster.scheduler.address):
        frames = sf.learn_family(*call)
    assert count_finished_tasks(cluster) > initial_count
    for remote, serial in zip(frames, sf.learn_family(*call), strict=True):
        np.testing.assert_allclose(remote.hamiltonian, serial.hamiltonian, atol=1e-10)


def test_scheduler_option_runs_tasks_on_cluster(cluster):
    command = ["phases", "ising", "--sites", "6", "--grid", "g=0:2:21", "--phases", "2", "--json"]
    initial_count = count_finished_tasks(cluster)
    remote = CliRunner().invoke(app, [*command, "--scheduler", cluster.scheduler.address])
    assert count_finished_tasks(cluster) >= initial_count + 2
    assert (
        json.loads(remote.stdout)["labels"]
        == json.loads(CliRunner().invoke(app, command).stdout)["labels"]
    )


def test_sweep_completes_when_worker_is_killed(cluster, tmp_path):
    call = sf.models.xxz(4), {"Delta": np.linspace(0, 2, 12)}, {"h": 1}

    def kill_busy_worker():
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("piece-*"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        psutil.Process(worker_pid).kill()
        return len(list(tmp_path.glob("piece-*")))

    worker_pid = min(cluster.run(lambda: psutil.Process().pid).values())
    with ThreadPoolExecutor() as pool, sf.on_cluster(cluster.scheduler.address):
        pieces_at_kill = pool.submit(kill_busy_worker)
        data = sf.sweep(*call, solver="dmrg", store=tmp_path)
    assert 2 <= pieces_at_kill.result() < 12
    xarray.testing.assert_allclose(data, sf.sweep(*call, solver="dmrg"), atol=1e-12)


def test_task_abandoned_by_dask_raises(cluster):
    cluster.cluster.scheduler.allowed_failures = 0
    cluster.wait_for_workers(2)
    with sf.on_cluster(cluster.scheduler.address), pytest.raises(KilledWorker):
        joblib.Parallel(timeout=120)([joblib.delayed(os._exit)(1)])


def test_unresponsive_scheduler_raises_input_error():
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        with pytest.raises(sf.InputError, match="no Dask scheduler"), sf.on_cluster(address, 0.3):
            pass
