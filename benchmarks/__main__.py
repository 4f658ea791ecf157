"""Run sections of the benchmarks, each in a new process, and write them into docs/benchmarks.md.

The page summarizes long tables. All rows of a published run are kept in benchmarks/records.
"""

import argparse
import json
import os
import subprocess
import sys

from benchmarks import figures, page
from benchmarks.section import ROOT, SINGLE_THREAD_ENV, get_figure_directory, get_record_path

SECTIONS = """arithmetic particle_algebra expansion reach floquet learning discovery
discovery_laws phases block_diagonalization evolution heating quasienergies network local_frames
pulses complete_graph design phases_held_out dmrg
phases_table phases_critical particle_states floating cluster calls learning_studies""".split()  # noqa: SIM905
RECORD_DIRECTORY = "benchmarks/records"


def run_section(name, quick):
    """Run a section, and return whether it succeeded. A stale record is deleted first."""
    path = get_record_path(name, quick)
    path.unlink(missing_ok=True)
    command = [sys.executable, "-m", f"benchmarks.{name}", *["--quick"] * quick]
    return subprocess.call(command, env=os.environ | SINGLE_THREAD_ENV, cwd=ROOT) == 0


def load_record(path):
    """Return the record at `path`, or None if its section failed or has not run."""
    return json.loads(path.read_text()) if path.exists() else None


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="small cases, written under build/")
    parser.add_argument(
        "--no-run", action="store_true", help="publish the records that are already under build/"
    )
    options = parser.parse_args(arguments)
    names, quick = options.names or SECTIONS, options.quick
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    if options.no_run and (
        missing := [name for name in names if not get_record_path(name, quick).exists()]
    ):
        parser.error(f"--no-run needs the record {get_record_path(missing[0], quick)}")

    source, failed = ROOT / "docs/benchmarks.md", []
    record_directory = get_record_path("page", quick).parent if quick else ROOT / RECORD_DIRECTORY
    target = record_directory / source.name if quick else source
    record_directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        if not options.no_run:
            print(f"\n## {name}\n", flush=True)
            failed += [name] * (not run_section(name, quick))
        record = load_record(get_record_path(name, quick))
        text = json.dumps(record, indent=1)
        (record_directory / f"{name}.json").write_text(text + "\n")
        target.write_text(page.replace_section(source.read_text("utf-8"), name, record), "utf-8")
        source = target

    if set(figures.SECTIONS) & set(names):
        records = {
            name: load_record(record_directory / f"{name}.json") for name in figures.SECTIONS
        }
        figures.plot_scaling(records).savefig(get_figure_directory(quick) / "scaling.png", dpi=100)
    print(f"The tables are in {target}.")
    return f"Failed: {', '.join(failed)}." if failed else 0


if __name__ == "__main__":
    sys.exit(main())
