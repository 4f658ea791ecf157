"""`evolve_state`: its arguments, and its samples."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import xarray

from symfloq.arguments import validate_integer, validate_job_count, validate_real
from symfloq.drives.lindbladian import Lindbladian
from symfloq.dynamics.effective import restrict_graph_sum
from symfloq.dynamics.initial_states import list_states
from symfloq.dynamics.measurements import validate_observables
from symfloq.dynamics.trajectory import TrajectoryOptions, compute_trajectory, list_parameters
from symfloq.errors import InputError
from symfloq.evolution.frame import validate_times
from symfloq.evolution.states.propagators import ignore_progress
from symfloq.progress import show_progress

_MIN_TOLERANCE = 1e-14
_MAX_PERIOD_COUNT = 10**7


def evolve_state(
    hamiltonian: Any,
    state: Any,
    times: Any = None,
    values: Any = None,
    observables: Mapping[str, Any] | None = None,
    tolerance: float = 1e-8,
    *,
    periods: Any = None,
    start_time: float = 0.0,
    entropy: Any = None,
    store_states: bool = False,
    sites: Any = None,
    boson_levels: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> xarray.Dataset:
    """Solve i dψ/dt = H(t) ψ, without a matrix of H, in the sector that ψ and H share.

    `hamiltonian`, `state` and `values` may each be a list, of one common length. The result then
    has the dimension `sample`.

    Args:
        hamiltonian: An operator with any dependence on t, or a sequence. An expansion or a frame
            evolves by exp(-iK(t)) exp(-iH_F t) exp(iK(0)).
        state: A vector, which is normalized, or each site's basis index: "0110", or "0,12,3".
        times: Ascending times. A pulse at one of them acts after it, unless it ends a period.
        values: A number for each parameter.
        observables: Operators, or nested lists of them, by name.
        tolerance: The bound on the norm of the state's error at the last time.
        periods: In place of `times`: a number n for the periods 0 to n, or a list of periods.
        start_time: The time at which the state is `state`.
        entropy: The sites whose von Neumann entropy is measured.
        store_states: Whether the result holds the state at every time.
        sites: A site count, or the finite lattice of an infinite sum.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        n_jobs: The workers for the samples, as in joblib.
        progress: Whether to show a progress bar. None shows it in interactive use.

    Returns:
        A dataset over `time` with each observable, `return_probability`, `error` (the estimated
        norm of the integration error), and `final_state`. It has `entropy` and `states` on
        request, and with bosons `truncation`: the largest probability of a highest Fock state.

    Raises:
        InputError: If the state does not fit, the times are not sorted, or H is not Hermitian.
        TooLargeError: If the vectors do not fit in memory, or ‖H‖t is past 1e9.
        ConvergenceError: If an amplitude is singular.
    """
    if not _MIN_TOLERANCE <= (tolerance := validate_real("tolerance", tolerance)) < 1:
        raise InputError(
            f"tolerance must be from {_MIN_TOLERANCE:g} to below 1; got {tolerance:g}."
        )
    if (start_time := validate_real("start_time", start_time)) < 0:
        raise InputError(f"start_time must not be negative; got {start_time:g}. Shift t with subs.")
    n_jobs = validate_job_count(n_jobs)
    schedule = _validate_schedule(times, periods)
    has_sources = isinstance(hamiltonian, list | tuple)
    sources = [_validate_source(x, sites) for x in (hamiltonian if has_sources else [hamiltonian])]
    sharing_sources = sources if has_sources and isinstance(values, Mapping) else []
    options = TrajectoryOptions(
        schedule,
        periods is not None,
        start_time,
        validate_observables(observables, sites),
        entropy,
        tolerance,
        sites,
        boson_levels,
        bool(store_states),
        frozenset().union(*(list_parameters(source)[1] for source in sharing_sources)),
    )
    samples, has_samples = _list_samples(sources if has_sources else sources[0], state, values)
    with show_progress("Evolving", len(samples), progress) as advance:
        if not has_samples:
            return compute_trajectory(*samples[0], options, advance)
        from joblib import Parallel, delayed, effective_n_jobs

        tasks = [partial(compute_trajectory, *sample, options) for sample in samples]
        if effective_n_jobs(n_jobs) == 1:
            return _stack_samples([task(advance) for task in tasks])
        parallel, results = Parallel(n_jobs, return_as="generator", pre_dispatch="all"), []
        for result in parallel(delayed(partial(task, ignore_progress))() for task in tasks):
            results.append(result)
            advance()
        return _stack_samples(results)


def _validate_source(source: Any, sites: Any) -> Any:
    if isinstance(source, Lindbladian) or hasattr(source, "lindbladian"):
        raise InputError("a Lindbladian evolves a density matrix. Use floquet, or to_qutip.")
    if hasattr(source, "predict_frame"):
        raise InputError("a network has a frame for each point. Pass its .predict_frame(values).")
    return restrict_graph_sum(source, sites)


def _validate_schedule(times: Any, periods: Any) -> np.ndarray:
    if (times is None) == (periods is None):
        raise InputError("pass either times, or periods for stroboscopic evolution.")
    if isinstance(periods, Integral):
        return np.arange(validate_integer("periods", periods, 0, _MAX_PERIOD_COUNT) + 1.0)
    name, array = (
        "times" if periods is None else "periods",
        validate_times(periods if times is None else times),
    )
    if not len(array):
        raise InputError(f"{name} is empty.")
    if len(unsorted := np.flatnonzero(np.diff(array) < 0)):
        first, second = array[unsorted[0] : unsorted[0] + 2]
        raise InputError(
            f"{name} must be sorted in ascending order, but {second:g} follows {first:g}."
        )
    return array


def _list_samples(
    hamiltonian: Any, state: Any, values: Any
) -> tuple[list[tuple[Any, Any, Any]], bool]:
    """Return the triples (Hamiltonian, state, values), and whether any argument was a list."""
    arguments = {"hamiltonian": hamiltonian, "state": state, "values": values}
    lists = {
        name: entries
        for name, argument in arguments.items()
        if isinstance(argument, list | tuple)
        and (entries := list_states(argument) if name == "state" else list(argument)) is not None
    }
    lengths = {len(entries) for entries in lists.values()}
    if len(lengths) > 1 or 0 in lengths:
        counts = ", ".join(f"{len(entries)} in {name}" for name, entries in lists.items())
        raise InputError(f"lists of samples must have one length, of at least 1; got {counts}.")
    count = max(lengths, default=1)
    columns = [lists.get(name, [argument] * count) for name, argument in arguments.items()]
    return list(zip(*columns, strict=True)), bool(lists)


def _stack_samples(results: list[xarray.Dataset]) -> xarray.Dataset:
    """Stroboscopic samples of different periods have the coordinate `sample_time`."""
    if len({result.sizes["basis_state"] for result in results}) > 1 and not all(
        "basis_state" in result.coords for result in results
    ):
        raise InputError("the samples have different sites. Pass the same sites= for all.")
    sources = [result.attrs["source"] for result in results]
    if not all(np.allclose(result.time, results[0].time, 1e-13, 0) for result in results):
        results = [
            result.drop_indexes("time").rename_vars(time="sample_time") for result in results
        ]
    else:
        results = [result.assign_coords(time=results[0].time) for result in results]
    stacked = xarray.concat(
        results,
        "sample",
        data_vars="all",
        coords="different",
        compat="equals",
        join="outer",
        fill_value=0,
        combine_attrs="drop_conflicts",
    )
    return stacked if len(set(sources)) == 1 else stacked.assign_coords(source=("sample", sources))
