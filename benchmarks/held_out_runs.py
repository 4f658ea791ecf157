"""Running one held-out case with default settings, under a limit of CPU time."""

import signal
import time

import numpy as np

import symfloq as sf

CPU_TIMEOUT = 60


class CpuTimeout(BaseException):
    """Not an `Exception`, so that no handler in the code under test catches it."""


def solve_point(case):
    point = sf.critical_point(sf.parse(case.text), "x", case.interval)
    return {
        "value": float(point.value),
        "error": float(point.error),
        "solver": point.solver,
        "method": point.method,
        "kind": point.kind,
    }


def solve_grid(case):
    grid = {parameter: np.linspace(*axis) for parameter, axis in case.axes.items()}
    diagram = sf.phase_diagram(sf.sweep(sf.parse(case.text, sf.Chain(case.site_count)), grid))
    return {
        "phase_count": int(diagram.n_phases),
        "has_phases": bool(diagram.has_phases),
        "boundaries": [str(boundary.kind) for boundary in diagram.boundaries],
    }


def run_case(solve, case):
    """Return the result of `solve(case)`, or its exception's name and message, and the CPU time."""

    def raise_timeout(signal_number, frame):
        raise CpuTimeout(f"stopped after {CPU_TIMEOUT} s")

    signal.signal(signal.SIGPROF, raise_timeout)
    start_time = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT)
    try:
        result = solve(case)
    except (Exception, CpuTimeout) as error:
        result = {"exception": type(error).__name__, "message": str(error)}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return result | {"seconds": time.process_time() - start_time}
