"""The scaling plots, drawn from the sections' rows."""

from collections import defaultdict

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# The title, the section and its table, the column along x, and what the rows must hold.
PANELS = [
    ("Expansion of 2 spins", "expansion", "peers", "order", {"spins": 2}),
    ("Expansion to order 4", "expansion", "peers", "spins", {"order": 4}),
    ("Exact Floquet solution, no symmetry", "floquet", "solutions", "spins", {"model": "generic"}),
    ("ANNNI sweep of 10,000 points", "phases", "sweeps", "spins", {"model": "ANNNI"}),
    ("Four nested commutators", "arithmetic", "commutators", "sites", {"weights": "numbers"}),
    ("Building a sum", "arithmetic", "sums", "terms", {}),
]
SECTIONS = sorted({panel[1] for panel in PANELS})


def extract_curves(record, table, x, row_filter):
    """For each program, its run at each x."""
    runs_by_program = defaultdict(dict)
    for row in record["tables"].get(table, {}).get("rows", []) if record else []:
        if row_filter.items() <= row.items() and "failed" not in row:
            runs_by_program["symfloq"][row[x]] = row["symfloq"]
            runs_by_program[row["peer"].split(":")[0]][row[x]] = row["its cost"]
    return runs_by_program


def draw_panel(axes, runs_by_program, x):
    for k, (label, runs) in enumerate(runs_by_program.items()):
        style = {"color": f"C{k}", "marker": "osDvP"[k % 5], "markersize": 4.5}
        completed = {
            size: run["seconds"] for size, run in sorted(runs.items()) if not run["stopped"]
        }
        axes.plot(
            list(completed), list(completed.values()), label=label, lw=1.2 if k else 2.5, **style
        )
        for size in runs.keys() - completed.keys():
            axes.plot(size, runs[size]["seconds"], "^", color=f"C{k}", fillstyle="none")
    axes.set(xscale="log" if x in ("sites", "terms") else "linear", yscale="log", xlabel=x)
    ticks = sorted(runs_by_program["symfloq"])
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)
    columns = 2 if len(runs_by_program) < 5 else 3
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, fontsize=8)


def plot_scaling(records):
    """Time against size, for symfloq and its peers."""
    figure = Figure((12, 7.2), layout="constrained")
    for axes, (title, name, table, x, row_filter) in zip(
        figure.subplots(2, 3).flat, PANELS, strict=True
    ):
        axes.set_title(title, fontsize="medium")
        if runs_by_program := extract_curves(records[name], table, x, row_filter):
            draw_panel(axes, runs_by_program, x)
        else:
            axes.text(0.5, 0.5, "no record", ha="center")
    figure.supylabel("seconds", fontsize="medium")
    return figure
