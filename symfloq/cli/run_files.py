"""The files that each kind of run writes to --out, and those that an earlier run left there."""

import json
from pathlib import Path
from typing import NamedTuple

SUMMARY, REPORT = "summary.json", "report.html"


class RunKind(NamedTuple):
    """`summary_key` is a key of summary.json that only this kind of run writes."""

    command: str
    summary_key: str
    data_files: tuple[str, ...]
    figures: tuple[str, ...]

    @property
    def file_names(self) -> list[str]:
        """Every file that such a run may write."""
        return [REPORT, SUMMARY, *self.data_files, *(f"{name}.png" for name in self.figures)]


DERIVE = RunKind("derive", "kick_terms", ("expansion.json", "expansion.tex"), ("check",))
DERIVE_BLOCKS = DERIVE._replace(summary_key="denominators")
LEARN = RunKind("learn", "network_residual", ("frame.json",), ("frame",))
DISCOVER = RunKind(
    "discover", "certificate", ("formula.tex", "discovery.json"), ("kick", "laws", "orders")
)
FIT = RunKind("discover", "noise", ("fit.json",), ("laws",))
SPECTRUM = RunKind("spectrum", "energies", ("spectrum.json",), ("spectrum",))
PHASES = RunKind("phases", "n_phases", ("sweep.nc", "diagram.nc"), ("diagram", "sweep"))
EVOLVE = RunKind("evolve", "trajectory", ("evolution.nc",), ("evolution",))
LEARN_LOCAL = LEARN._replace(summary_key="discarded_weight")
HEATING = RunKind("heating", "harmonic_rates", ("heating.json",), ("heating",))
QUASIENERGIES = RunKind("quasienergies", "mean_energy", ("quasienergies.nc",), ("quasienergies",))
TRAIN = RunKind("train", "validation_residual", ("network.json",), ("network",))
DESIGN = RunKind("design", "sensitivities", ("design.json",), ("design",))
CRITICAL = RunKind("critical", "along", ("critical.json",), ("critical",))
_KINDS = [kind for kind in globals().values() if isinstance(kind, RunKind)]


def find_previous_files(output_directory: Path) -> set[str]:
    """The names of the files of the run whose summary.json is in `output_directory`."""
    try:
        summary = json.loads((output_directory / SUMMARY).read_bytes())
    except OSError, ValueError:
        return set()
    for kind in _KINDS:
        if isinstance(summary, dict) and kind.summary_key in summary:
            names = set(kind.file_names)
            # A run may skip a figure. A file of that name that its report lacks is the user's.
            if (output_directory / REPORT).is_file():
                report = (output_directory / REPORT).read_bytes()
                names -= {f"{f}.png" for f in kind.figures if f'alt="{f}"'.encode() not in report}
            return {name for name in names if (output_directory / name).is_file()}
    return set()
