"""Every public call and subcommand on a small and a large input, beside a peer where one exists."""

import sys
import tempfile
import traceback
from contextlib import chdir
from functools import partial

from benchmarks import calls_dynamics, calls_jobs, calls_operators, section
from benchmarks.cases import load_array_kernels
from benchmarks.measure import compare, measure, measure_command
from benchmarks.page import format_cell


def measure_case(case, quick):
    sizes = case.sizes[:1] if quick else case.sizes[-2:]
    budget = 0.05 if quick else 0.07
    runs, comparisons = [], []
    for size in sizes:
        if case.call is None:
            runs.append(measure_command([sys.executable, *case.prepare(size)]))
            continue
        if not runs and not quick:  # loads the libraries and the compiled kernels
            case.call(*case.prepare(case.sizes[0]))
        runs.append(measure(case.call, partial(case.prepare, size), budget=budget))
        if peer := case.peer:
            peer_measurement = measure(peer.call, partial(peer.prepare, size), budget=budget)
            agree = peer.agree(runs[-1].result, peer_measurement.result)
            comparisons.append(compare(runs[-1], peer.name, peer_measurement, agree))
    size = f"{format_cell(list(sizes))} {case.unit}" if case.unit else ""
    row = {"call": case.name, "size": size, "symfloq": runs}
    if len(sizes) == 2:
        row |= section.compute_growth(runs, case.job(sizes[1]) / case.job(sizes[0]))
    if comparisons:
        row |= comparisons[0] | comparisons[-1] | {"symfloq": runs}
        for name in ("its cost", "ratio"):
            row[name] = [columns.get(name, "none") for columns in comparisons]
    return row


def measure_cases(cases, quick):
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for case in cases:
            try:
                yield measure_case(case, quick)
            except Exception as error:
                traceback.print_exc()
                yield {"call": case.name, "failed": type(error).__name__}


def time_algebra(quick):
    """Arithmetic, time dependence and lattices, on random words of up to three spins."""
    return measure_cases(calls_operators.ALGEBRA, quick)


def time_conversions(quick):
    """Text, files, matrices and other libraries."""
    return measure_cases(calls_operators.CONVERSIONS, quick)


def time_workflows(quick):
    """Expansion, learning and phase diagrams, with their figures and their files."""
    return measure_cases(calls_jobs.JOBS, quick)


def time_dynamics(quick):
    """Dynamics, networks, pulses and infinite systems."""
    return measure_cases(calls_dynamics.JOBS, quick)


def time_processes(quick):
    """New processes, with their imports and their total memory."""
    return measure_cases(calls_jobs.PROCESSES + calls_dynamics.PROCESSES, quick)


if __name__ == "__main__":
    packages = ["sympy", "qiskit", "openfermion", "qutip", "quspin"]
    load_array_kernels()
    tables = [time_algebra, time_conversions, time_workflows, time_dynamics, time_processes]
    section.main(tables, packages)
