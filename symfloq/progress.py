"""The progress bar of long computations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_DISPLAY_DELAY = 0.5
"""Seconds before a bar appears by default, so that short calls neither flicker nor import Rich."""


@contextmanager
def show_progress(
    description: str, total: float | None, enabled: bool | None = None
) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, description=None)`, which moves a bar on standard error.

    Args:
        description: The bar's label, as plain text.
        total: The amount at completion, or None if unknown.
        enabled: If None, the bar appears only on a terminal or in a notebook, after half a second.
    """
    if enabled is False:
        yield lambda amount=1, description=None: None
        return
    start_time, completed, bar = monotonic(), 0.0, None
    label = description

    def advance(amount: float = 1, description: str | None = None) -> None:
        nonlocal completed, bar, label
        completed += amount
        label = description or label
        if bar is None and (enabled or monotonic() - start_time > _DISPLAY_DELAY):
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            is_visible = enabled or console.is_terminal or console.is_jupyter
            bar = Progress(console=console, transient=not enabled, disable=not is_visible)
            bar.add_task("", total=total)
            bar.start()
        if bar is not None:
            from rich.markup import escape

            bar.update(bar.task_ids[0], completed=completed, description=escape(label))

    try:
        advance(0)
        yield advance
    finally:
        if bar is not None:
            bar.stop()
