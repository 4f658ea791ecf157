"""A DMRG sweep on two Dask workers beside one process, and what a task costs the client."""

import tempfile
import time
from functools import partial

import numpy as np
from distributed import LocalCluster

import symfloq as sf
from benchmarks import section
from benchmarks.measure import compare, measure


def run_sweep(sites, count, **options):
    chain = sf.models.annni().on(sf.Chain(sites, periodic=False))
    grid = {"g": np.linspace(0.8, 1.4, count)}
    return sf.sweep(chain, grid, {"kappa": 0.3}, solver=sf.DMRG(32), progress=False, **options)


def measure_cpu_and_wall(function):
    cpu, wall = time.process_time(), time.perf_counter()
    function()
    return time.process_time() - cpu, time.perf_counter() - wall


def time_two_workers(quick):
    """Two local workers, whose start and memory are left out. The target is 1.7. The client's
    and scheduler's time for a task is given without and with a store, and so is the number of
    workers at which they would saturate. No more than two have been run."""
    sites, count, budget = (8, 2, 0) if quick else (48, 16, 3)
    run_sweep(6, 1)  # imports TeNPy
    serial = measure(partial(run_sweep, sites, count), budget=budget)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        sf.on_cluster(cluster.scheduler_address),
        tempfile.TemporaryDirectory() as directory,
    ):
        run_sweep(6, 8)  # imports TeNPy in the workers
        parallel = measure(partial(run_sweep, sites, count), budget=0.6 * budget)
        # This process is client and scheduler: its time is what more workers cannot share.
        cpu, wall = measure_cpu_and_wall(lambda: time.sleep(0.5 if quick else 3))
        idle, tasks, costs = cpu / wall, 10 * count, []
        for store in (None, directory):
            cpu, wall = measure_cpu_and_wall(partial(run_sweep, 3, tasks, store=store))
            costs.append((cpu - idle * wall) / tasks)
    agree = all(
        np.allclose(parallel.result[name], values, atol=1e-10)
        for name, values in serial.result.items()
    )
    row = {"sweep": f"{count} points, {sites} spins"}
    row |= compare(parallel, "one process", serial, agree)
    row |= {"met": row.get("ratio", 0) >= 1.7, "ms a task": [1e3 * cost for cost in costs]}
    yield row | {"max workers": [serial.seconds / count / cost for cost in costs]}


if __name__ == "__main__":
    section.main([time_two_workers], ["physics-tenpy", "distributed", "joblib"])
