"""The figure class of every plot, which also draws into the axes that a user passes to `plot`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from symfloq.errors import InputError
from symfloq.report.figures.labels import escape_mathtext
from symfloq.report.figures.legends import position_legend

__all__ = ["Canvas", "escape_mathtext", "redirect_panels"]

_TARGETS: ContextVar[tuple[Axes, ...]] = ContextVar("targets", default=())
_CHARACTERS_PER_INCH = 11


@contextmanager
def redirect_panels(ax: Any) -> Iterator[None]:
    """Make a new `Canvas` use `ax`, one Axes or a sequence of them, as its first panels."""
    targets = () if ax is None else tuple(np.array(ax, dtype=object).flat)
    if ax is not None and not (targets and all(isinstance(axes, Axes) for axes in targets)):
        raise InputError(f"ax must be a matplotlib Axes or a sequence of them; got {ax!r}.")
    if len(set(targets)) < len(targets):
        raise InputError("ax holds the same Axes twice; each panel needs its own.")
    token = _TARGETS.set(targets)
    try:
        yield
    finally:
        _TARGETS.reset(token)


class Canvas(Figure):
    """A figure that displays itself in a notebook, and that pyplot holds no reference to.

    Inside `redirect_panels`, the first panels are the user's axes. The other panels and the canvas
    itself are then discarded, so a plot function creates its main panel first.
    """

    def __init__(self, width: float = 6.4, height: float = 4.2) -> None:
        super().__init__(figsize=(width, height), layout="constrained")
        self._targets = _TARGETS.get()
        self._panels: list[Axes] = []
        self._shared_columns: list[np.ndarray] = []
        self._failure = ""

    def add_subplot(self, *arguments: Any, **options: Any) -> Any:
        """Return a new panel, or the next of the user's axes, whose sharing is left unchanged."""
        if self._targets:
            options = {k: v for k, v in options.items() if k not in ("sharex", "sharey")}
        if len(self._panels) < len(self._targets):
            (axes := self._targets[len(self._panels)]).set(**options)
        else:
            axes = super().add_subplot(*arguments, **options)
        self._panels.append(axes)
        return axes

    def subplots(self, nrows: int = 1, ncols: int = 1, **options: Any) -> Any:
        """Return a grid of panels, as `Figure.subplots` does."""
        if not self._targets:
            return super().subplots(nrows, ncols, **options)
        unshared: dict[str, Any] = options | {"sharex": False, "sharey": False}
        panels = super().subplots(nrows, ncols, **unshared)
        if options.get("sharex"):
            self._shared_columns += list(np.reshape(panels, (nrows, ncols)).T)
        return panels

    def colorbar(self, mappable: Any, *arguments: Any, **options: Any) -> Any:
        """Add a colorbar next to the axes of `mappable`, in the figure that holds them."""
        return Figure.colorbar(mappable.axes.figure, mappable, *arguments, **options)

    def set_heading(self, title: str, failure: str = "") -> None:
        """Set the figure's title. The plain text `failure` is added, also to the user's axes."""
        self._failure = failure
        lines = [title, _wrap_text(failure, self.get_figwidth())] if failure else [title]
        self.suptitle("\n".join(lines), color="firebrick" if failure else None)

    def finish_figure(self) -> Figure:
        """Typeset the ticks, move the legends off the data, and return the main panel's figure."""
        panels = self._panels[: len(self._targets)] if self._targets else self.axes
        if self._targets:
            self._transfer_annotations(panels)
        for axes in panels:
            for axis in (axes.xaxis, axes.yaxis):
                if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                    formatter.set_useMathText(True)  # For a common factor such as 10⁻⁸.
            position_legend(axes)
        return (self._targets and panels[0].get_figure(root=True)) or self

    def _transfer_annotations(self, panels: list[Axes]) -> None:
        """Copy to the user's axes the labels, title and legend of the discarded parts."""
        for column in self._shared_columns:
            for axes in [axes for axes in column if axes in panels][-1:]:
                axes.set_xlabel(column[-1].get_xlabel())
        main = panels[0]
        if self._failure:
            failure = _wrap_text(self._failure, main.bbox.width / main.figure.dpi)
            main.set_title(f"{main.get_title()}\n{failure}".strip(), color="firebrick")
        elif not main.get_title():
            main.set_title(self.get_suptitle(), size="medium")
        for legend in self.legends:
            labels = [text.get_text() for text in legend.texts]
            title = legend.get_title().get_text() or None
            main.legend(
                list(filter(None, legend.legend_handles)), labels, title=title, fontsize="small"
            )

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


def _wrap_text(text: str, inches: float) -> str:
    width = max(int(_CHARACTERS_PER_INCH * inches), 1)
    return escape_mathtext("\n".join(fill(line, width) for line in text.splitlines()))
