"""Rows as Markdown, and the sections of docs/benchmarks.md between their markers."""

import math
import re

from benchmarks.summaries import get_summary


def format_number(value):
    """Format to three significant digits, with thousands separators."""
    if not 1e-3 <= abs(value) < 1e7:
        return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.1e}") if value else "0"
    rounded = round(value, 2 - math.floor(math.log10(abs(value))))
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def format_cell(cell):
    if isinstance(cell, list):
        return "; ".join(map(format_cell, cell))
    if isinstance(cell, dict):
        seconds, mib = cell["seconds"], cell["mib"]
        text = (
            f"{format_number(seconds)} s"
            if seconds >= 0.1
            else f"{format_number(1000 * seconds)} ms"
        )
        memory = "" if mib is None else f", {math.ceil(mib) or 1:,} MiB"
        return "over " * cell["stopped"] + text + memory
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, int):
        return f"{cell:,}"
    return format_number(cell) if isinstance(cell, float) else str(cell).replace("|", r"\|")


def is_unfavorable(row):
    """Whether a peer is faster, a target is missed, or the row failed."""
    ratios = row["ratio"] if isinstance(row.get("ratio"), list) else [row.get("ratio")]
    slower = any(isinstance(ratio, float) and ratio < 1 for ratio in ratios)
    return slower or row.get("met") is False or "failed" in row


def select_rows(rows, summary):
    """The rows that `summary` shows, and every unfavorable one."""
    columns = summary.last_row_by
    last_indices = {
        repr([str(row.get(name)).split(":")[0] for name in columns]): index
        for index, row in enumerate(rows)
        if columns is not None and not isinstance(row.get("symfloq"), str)
    }
    return [
        row
        for index, row in enumerate(rows)
        if index in last_indices.values() or is_unfavorable(row)
    ]


def format_range(rows, column):
    """The minimum and the maximum of a column of numbers or runs, or "" if it has none."""
    cells = [row.get(column) for row in rows]
    cells = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
    runs = [cell | {"mib": None} for cell in cells if isinstance(cell, dict)]
    ordered = sorted(runs, key=lambda run: run["seconds"]) or sorted(
        cell for cell in cells if isinstance(cell, int | float)
    )
    extremes = dict.fromkeys(map(format_cell, ordered[:1] + ordered[-1:]))
    return f"{column} {' to '.join(extremes)}" if ordered else ""


def format_summary(rows, shown_count, summary):
    """One line on all rows of a table of which the page shows `shown_count`."""
    verdicts = [row["met"] for row in rows if isinstance(row.get("met"), bool)]
    facts = [f"{sum(verdicts)} of {len(verdicts)} targets met"] * bool(verdicts)
    facts += filter(None, (format_range(rows, column) for column in summary.range_columns))
    count = f"{len(rows)} rows" + f", {shown_count} shown" * bool(shown_count)
    return f"*{count}: {'; '.join(facts)}.*" if facts else f"*{count}.*"


def format_table(table, summary=None):
    """The caption and the table, with unfavorable rows in bold. `summary` omits rows."""
    rows, parts = table["rows"], [table["caption"]]
    if summary and len(shown := select_rows(rows, summary)) < len(rows):
        parts[0] += "\n" + format_summary(rows, len(shown), summary)
        rows = shown
    if rows:
        widest_first = sorted(rows, key=len, reverse=True)
        header = list(dict.fromkeys(name for row in widest_first for name in row))
        lines = [header, ["---"] * len(header)]
        for row in rows:
            cells = [format_cell(row.get(name, "")) for name in header]
            lines.append(
                [f"**{cell}**" if cell and is_unfavorable(row) else cell for cell in cells]
            )
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    if "failed" in table:
        parts.append(f"**This table failed with {table['failed']}, and lacks rows.**")
    return "\n\n".join(parts)


def format_section(record, section_name=None):
    """A section's tables, and where they were measured. Without a record, that it failed."""
    if record is None:
        return "**This section failed before it measured anything.**"
    setting = record["setting"]
    parts = [
        format_table(table, get_summary(section_name, table_name))
        for table_name, table in record["tables"].items()
    ]
    if not record["finished"]:
        parts.append("**This section ended early, and lacks rows.**")
    versions = ", ".join(map(" ".join, setting["versions"].items()))
    footer = f"{setting['date']}, {setting['machine']}"
    return "\n\n".join([*parts, f"<sub>{footer}; {versions}.</sub>"])


def replace_section(page, name, record):
    """The text of the page, with this section's block replaced."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    if begin not in page or end not in page:
        raise ValueError(f"the page lacks the markers {begin} and {end}.")
    before, after = page[: page.index(begin)], page[page.index(end) :]
    return f"{before}{begin}\n{format_section(record, name)}\n{after}"
