"""Running the tables of one section, and keeping their rows as JSON under build/.

A table is a generator of rows, which takes `quick` and has its caption as its docstring. A row
maps column names to numbers, texts, `Run`s, or lists of those.
"""

import argparse
import datetime
import gc
import inspect
import json
import os
import platform
import re
import subprocess
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.measure import Run
from benchmarks.page import format_table

ROOT = Path(__file__).parent.parent
SINGLE_THREAD_ENV = {
    f"{library}_NUM_THREADS": "1"
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON", "JULIA")
}
GROWTH_TOLERANCE = 1.5
"""A time may grow this much faster than its job, for logarithms and the processor's caches."""

worker_versions = {}
"""Versions of the peers that run under another Python, as their workers report them."""


def compute_growth(runs, work_ratio):
    """The columns for a small and a large run, whose work differs by `work_ratio`."""
    time_ratio = runs[1].seconds / runs[0].seconds
    return {
        "symfloq": runs,
        "time grows": time_ratio,
        "job grows": work_ratio,
        "met": time_ratio <= GROWTH_TOLERANCE * work_ratio,
    }


def get_record_path(name, quick):
    return ROOT / "build" / ("bench-quick" if quick else "bench") / f"{name}.json"


def get_figure_directory(quick):
    return ROOT / ("build/bench-quick" if quick else "docs/figures")


def main(tables, packages=(), parser=None):
    """The command line of a section: run its tables, print them and keep them."""
    if (
        not SINGLE_THREAD_ENV.items() <= os.environ.items()
    ):  # The libraries read these as they load.
        os.execve(sys.executable, sys.orig_argv, os.environ | SINGLE_THREAD_ENV)
    module = sys.modules["__main__"]
    parser = parser or argparse.ArgumentParser()
    parser.description = module.__doc__
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    options = vars(parser.parse_args())
    gc.freeze()  # Exclude the imported libraries' objects from timed garbage collections.
    path = get_record_path(Path(module.__file__).stem, options["quick"])
    sys.exit(0 if run_tables(tables, packages, path, **options) else 1)


def run_tables(tables, packages, path, **options):
    """Return whether all succeeded. Rows are written at once; an error aborts only its table."""
    start_time = time.perf_counter()
    record = {
        "setting": describe_environment(packages),
        "seconds": 0,
        "finished": False,
        "tables": {},
    }
    path.parent.mkdir(parents=True, exist_ok=True)

    def write_record(**changes):
        record.update(changes, seconds=time.perf_counter() - start_time)
        record["setting"]["versions"] |= worker_versions
        path.write_text(json.dumps(record, indent=1))

    write_record()
    for function in tables:
        table = {"caption": inspect.getdoc(function), "rows": []}
        record["tables"][function.__name__] = table
        try:
            for row in function(**options):
                table["rows"].append({name: _serialize_cell(cell) for name, cell in row.items()})
                write_record()
        except Exception as error:
            traceback.print_exc()
            table["failed"] = type(error).__name__
        print(format_table(table), end="\n\n", flush=True)
    write_record(finished=True)
    return not any(
        "failed" in entry
        for table in record["tables"].values()
        for entry in [table, *table["rows"]]
    )


def _serialize_cell(cell):
    if isinstance(cell, Run):
        return {"seconds": cell.seconds, "mib": cell.mib, "stopped": cell.stopped}
    if isinstance(cell, list):
        return list(map(_serialize_cell, cell))
    return cell.item() if hasattr(cell, "item") else cell


def describe_environment(packages):
    """The date, the commit, the machine and the versions."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    git = subprocess.run("git describe --always", shell=True, cwd=ROOT, capture_output=True)
    return {
        "date": str(datetime.date.today()),
        "machine": f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "versions": {
            "Python": platform.python_version(),
            "symfloq": f"{version('symfloq')} {git.stdout.decode()}".strip(),
            **{name: version(name) for name in ("numpy", *packages)},
        },
    }
