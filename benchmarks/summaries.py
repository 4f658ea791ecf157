"""Which rows of each table go on docs/benchmarks.md. A table that is not listed is shown whole."""

from typing import NamedTuple


class Summary(NamedTuple):
    """How to shorten a table. Unfavorable rows are always shown, and all rows are counted.

    Attributes:
        last_row_by: Show the last row, which is the largest case, for each combination of values
            in these columns. Text after a colon is ignored. None shows no such rows.
        range_columns: The columns whose minimum and maximum over all rows are stated.
    """

    last_row_by: tuple[str, ...] | None = None
    range_columns: tuple[str, ...] = ()


def summarize_peers(*columns):
    """Return the summary that shows the largest case against each peer, for each of `columns`."""
    return Summary((*columns, "peer"), ("ratio",))


def summarize_ranges(*columns):
    """Return the summary that shows only unfavorable rows, and the ranges of `columns`."""
    return Summary(range_columns=columns)


# By section, then by the name of a table's function. "*" stands for the other tables.
SUMMARIES = {
    "arithmetic": {"*": summarize_peers("call")},
    "block_diagonalization": {
        "compare_with_pymablock": summarize_peers("model"),
        "time_subspaces": summarize_ranges("symfloq"),
    },
    "calls": {
        "time_processes": summarize_ranges("symfloq"),
        "*": summarize_ranges("ratio"),
    },
    "discovery": {"time_orders": summarize_ranges("order", "symfloq")},
    "expansion": {
        "peers": summarize_peers("spins"),
        "time_weights": summarize_ranges("order", "symfloq"),
        "time_lengths": summarize_ranges("time grows", "job grows"),
    },
    "floquet": {"solutions": summarize_peers("model")},
    "learning": {
        "measure_accuracy": summarize_ranges("error in K", "polished residual"),
        "scan_resonances": summarize_ranges("worst error", "unreported failures"),
        "time_sizes": Summary(("model",)),
        "time_families": summarize_ranges("ratio"),
    },
    "local_frames": {
        "residuals": summarize_ranges("gain", "seconds", "its gain"),
        "ring_checks": summarize_ranges("residual"),
    },
    "network": {"predict_batches": summarize_ranges("ratio")},
    "phases": {"time_single_states": summarize_peers("model")},
    "phases_critical": {"count_phases": None, "*": summarize_ranges("symfloq")},
    "pulses": {"*": summarize_ranges("order", "symfloq")},
    "reach": {"*": Summary(("lattice", "weights"))},
}


def get_summary(section_name, table_name):
    """Return the `Summary` of a table, or None to show all of its rows."""
    summaries = SUMMARIES.get(section_name, {})
    return summaries.get(table_name, summaries.get("*"))
