"""Division of a sweep into independent tasks, which joblib runs locally or on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from symfloq.errors import ConvergenceError
from symfloq.ground_states.family import HamiltonianFamily
from symfloq.ground_states.reduced_basis.bounds import split_along_longest_axis
from symfloq.sweeps import measurement
from symfloq.sweeps.measurement import MeasurementPlan, Measurements
from symfloq.sweeps.store import SweepStore

_STORED_TASKS_PER_WORKER = 8
"""For an exact sweep with a store. More tasks lose less when killed, but each builds a basis."""


def run_tasks(
    family: HamiltonianFamily,
    plan: MeasurementPlan,
    n_jobs: int | None,
    store: SweepStore | None,
    advance: Callable[..., None],
) -> tuple[Measurements, dict[int, str]]:
    """Return the measurements at all points, and the error message of each point left as NaN."""
    measurements = measurement.allocate_measurements(family, plan)
    failures: dict[int, str] = {}

    def insert_piece(piece: Measurements) -> None:
        for name in piece.keys() - {"points"}:
            measurements[name][..., piece["points"]] = piece[name]

    for piece in store.read_pieces() if store else ():
        with suppress(IndexError):  # a piece without a checksum can hold damaged point indices
            insert_piece(piece)
    pending = np.flatnonzero(np.isnan(measurements["energies"]))
    advance(len(family.weights) - len(pending))
    if not len(pending):
        return measurements, failures
    worker_count = effective_n_jobs(n_jobs)
    task_count = worker_count * (_STORED_TASKS_PER_WORKER if store else 1)
    regions = (
        pending[:, None]
        if plan.problem.dmrg
        else split_along_longest_axis(pending, family.coordinates[pending], task_count)
    )
    # Arrays inside a partial are sent with the task. Dask would keep bare array arguments on a
    # single worker, and lose them if it died.
    tasks = (
        partial(_run_task, rows, family.select_points(rows), plan.select_points(rows))
        for rows in regions
    )
    results: Any = (task(advance) for task in tasks)
    if worker_count > 1:
        # By default joblib dispatches only to the workers that a growing cluster has at the start.
        parallel = Parallel(
            n_jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="all"
        )
        results = parallel(delayed(partial(_collect_results, task))() for task in tasks)
    for result in chain.from_iterable(results):
        if isinstance(result, tuple):
            failures[result[0]] = result[1]
            continue
        if store:
            store.write_piece(result)
        insert_piece(result)
        advance(len(result["points"]) if worker_count > 1 else 0)
    return measurements, failures


def _run_task(
    indices: np.ndarray,
    family: HamiltonianFamily,
    plan: MeasurementPlan,
    advance: Callable[..., None],
) -> Iterator[Measurements | tuple[int, str]]:
    """Yield the measurements at the points `indices`, or a failed point's index and message."""
    if plan.problem.dmrg is None:
        yield from measurement.measure_exactly(indices, family, plan, advance)
        return
    try:
        yield measurement.measure_by_dmrg(indices[0], family, plan)
    except ConvergenceError as error:
        yield int(indices[0]), str(error)
    advance()


def _collect_results(task: Callable[..., Iterator[Any]]) -> list[Any]:
    return list(task(lambda count=1: None))
