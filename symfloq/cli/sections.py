"""Titled sections and plain-text tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text


def render_section(title: str, *parts: RenderableType) -> Group:
    """Render a title, the indented `parts`, and a blank line. Strings are plain text."""
    body = (Text(part) if isinstance(part, str) else part for part in parts)
    return Group(Text(title, "bold cyan"), *(Padding.indent(part, 2) for part in body), "")


def render_table(header: Sequence[str], rows: Iterable[Sequence[str] | None]) -> Table:
    """Render plain-text rows. A None row is a section break, and an empty header is hidden."""
    table = Table(
        box=box.SIMPLE_HEAD if any(header) else None,
        show_header=any(header),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="dim",
    )
    for k, name in enumerate(header):
        table.add_column(Text(name), style="" if k else "bold", overflow="fold")
    for row in rows:
        if row is None:
            table.add_section()
        else:
            table.add_row(*map(Text, row))
    return table
