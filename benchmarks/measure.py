"""The time and the peak memory of a call or of a command, and a comparison of two of them.

The peers that run under another Python use this module too, so it must load without symfloq.
"""

import ctypes
import gc
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from contextlib import contextmanager, suppress
from pathlib import Path

from sympy.core.cache import clear_cache

MAX_REPEATS = 500


class Run(namedtuple("Run", "seconds mib result stopped", defaults=(None, False))):
    """Time, peak memory and result of a call. If `stopped`, the time is a lower bound."""

    def scale_time(self, factor):
        """The cost of a job of which this run was a sample."""
        return self._replace(seconds=self.seconds * factor)


class MeasurementTimeout(BaseException):
    """The timeout expired. As a BaseException it passes through `except Exception`."""


def measure(call, prepare=tuple, *, cold=True, budget=0.3, timeout=0):
    """The minimum wall time of `call(*prepare())`, its peak memory increase, and its result.

    It is repeated for `budget` seconds, and three times unless that takes 15 times as long, since
    a shared machine has noisy timings. It stops after `timeout`. `prepare` is not timed. If
    `cold`, each repeat starts from empty caches.
    """
    gc.collect()
    best, elapsed = float("inf"), 0.0
    for repeat in range(MAX_REPEATS):
        start_time, result = time.perf_counter(), None
        arguments = prepare()
        if cold:
            clear_caches()
        if repeat:
            seconds, result, stopped = _time_call(call, arguments, timeout)
        else:
            with _track_peak_memory() as mib:
                seconds, result, stopped = _time_call(call, arguments, timeout)
        best, elapsed = min(best, seconds), elapsed + time.perf_counter() - start_time
        if stopped or elapsed > budget * (1 if repeat >= 2 else 15):
            break
    return Run(best, mib[0], result, stopped)


def _time_call(call, arguments, timeout):
    def raise_timeout(*_):
        raise MeasurementTimeout

    previous = signal.signal(signal.SIGALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    try:
        start_time = time.perf_counter()
        result = call(*arguments)
        return time.perf_counter() - start_time, result, False
    except MeasurementTimeout:
        return timeout, None, True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def measure_command(command):
    """The wall time and the whole peak memory of a new process. The result is what it printed."""
    with tempfile.TemporaryDirectory() as directory:
        record, stopwatch = Path(directory, "cost.json"), Path(__file__).with_name("stopwatch.py")
        argv = [sys.executable, "-S", stopwatch, record, *command]
        process = subprocess.run(list(map(str, argv)), capture_output=True, text=True)
        if process.returncode:
            raise RuntimeError(f"{command} failed: {process.stderr[-2000:]}")
        return Run(result=process.stdout, **json.loads(record.read_text()))


def run_worker(python, name, job):
    """Run benchmarks/NAME.py with the command `python` on a JSON job, and return its response."""
    process = subprocess.run(
        [*python, "-m", f"benchmarks.{name}"],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        cwd=Path(__file__).parent.parent,
    )
    return json.loads(process.stdout.splitlines()[-1])


def compare(measurement, peer, peer_measurement, agree):
    """The columns of a comparison. There is a ratio only if the two results agree."""
    row = {"symfloq": measurement, "peer": peer, "its cost": peer_measurement}
    if peer_measurement.stopped:
        return row | {"ratio": f"over {peer_measurement.seconds / measurement.seconds:,.0f}"}
    if not agree:
        return row | {"failed": "the results differ"}
    return row | {"ratio": peer_measurement.seconds / measurement.seconds}


def clear_caches():
    """Empty SymPy's caches and symfloq's, all but the list of loaded BLAS libraries."""
    clear_cache()
    if "symfloq" in sys.modules:
        from symfloq.expansion.series import clear_expansion_cache

        clear_expansion_cache()
    for name, module in list(sys.modules.items()):
        if name.startswith("symfloq.") and name != "symfloq.threads":
            members = list(vars(module).values())
            members += [
                m for owner in members if isinstance(owner, type) for m in vars(owner).values()
            ]
            for member in members:
                function = member.__func__ if isinstance(member, staticmethod) else member
                if type(function).__name__ == "_lru_cache_wrapper":
                    function.cache_clear()


@contextmanager
def _track_peak_memory():
    """Yield a one-element list that receives the peak memory increase in MiB (Linux only)."""
    increase_mib, clear_refs = [None], Path("/proc/self/clear_refs")
    if not clear_refs.exists():
        yield increase_mib
        return
    # Memory that earlier calls have freed would hide the increase: release it, or fill it.
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
    clear_refs.write_text("5")
    before, padding = _read_peak_mib(), []
    while _read_peak_mib() < before + 1:
        padding.append([bytes(400) for _ in range(2000)])
    before = _read_peak_mib()
    yield increase_mib
    increase_mib[0] = max(0.0, _read_peak_mib() - before)


def _read_peak_mib():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
