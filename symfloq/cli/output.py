"""Writing a command's result to the terminal, as JSON, or to a directory with a report."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console, RenderableType

import symfloq as sf
from symfloq.cli.run_files import REPORT, SUMMARY, RunKind, find_previous_files
from symfloq.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from symfloq.io.model_files import ModelDefinition

_MAX_SECTOR_WIDTH = 80


@dataclass(frozen=True)
class CommandResult:
    """A command's result in each form that users can ask for. Callables are evaluated lazily."""

    renderables: Sequence[RenderableType]
    """What the terminal shows. Strings are plain text, never markup."""
    summary: Callable[[], Mapping[str, Any]]
    """What --json prints."""
    files: Mapping[str, Callable[[Path], Any]] = field(default_factory=dict)
    """For --out: the function that writes each file, by the file's name."""
    figures: Mapping[str, Callable[[], Figure]] = field(default_factory=dict)
    """For --out: the function that draws each figure, by the file's name without .png."""
    formulas: Callable[[], Sequence[str]] = tuple
    """For the report: lines of LaTeX, as from `printing.format_equation_rows`."""
    seed: int | None = None
    converged: bool = True
    """If not, the exit status is 1."""


def format_model(model: Any) -> Any:
    """Format an operator as text, or a sequence as the text of each step."""
    if hasattr(model, "steps"):
        return [{"operator": str(s.operator), "duration": str(s.duration)} for s in model.steps]
    return str(model)


def build_table(columns: Mapping[str, Any]) -> RenderableType:
    """Return a table of numbers or texts. The titles are plain text, never markup."""
    from rich.table import Column, Table
    from rich.text import Text

    cells = [
        [x if isinstance(x, str) else f"{x:.6g}" for x in column] for column in columns.values()
    ]
    # A narrow terminal folds the titles, and never a number.
    headers = (
        Column(
            Text(title),
            justify="right",
            overflow="fold",
            min_width=max(map(len, column), default=0),
        )
        for title, column in zip(columns, cells, strict=True)
    )
    table = Table(*headers, box=None, pad_edge=False)
    for row in zip(*cells, strict=True):
        table.add_row(*map(Text, row))
    return table


def format_sector(model: ModelDefinition) -> list[str]:
    """Return a line for each conserved operator that the model fixes."""
    return [
        f"sector: {shorten(str(operator), _MAX_SECTOR_WIDTH, placeholder=' ...')} = {value:g}"
        for operator, value in model.sector.items()
    ]


def _build_model_summary(model: ModelDefinition) -> dict[str, Any]:
    entries: dict[str, Any] = {"model": model.name, "values": dict(model.values)}
    if isinstance(levels := model.boson_levels, Mapping):
        entries["boson_levels"] = {", ".join(map(str, site)): n for site, n in levels.items()}
    elif levels:
        entries["boson_levels"] = levels
    if model.sector:
        entries["sector"] = {str(operator): value for operator, value in model.sector.items()}
    return entries


class ResultWriter:
    """Validates the output directory on construction, before the command computes."""

    def __init__(
        self, kind: RunKind, as_json: bool, output_directory: Path | None, overwrite: bool
    ) -> None:
        self._kind, self._as_json = kind, as_json
        self._directory, self._overwrite = output_directory, overwrite
        if output_directory is None:
            return
        self._check_targets(output_directory, kind.file_names)
        paths = (output_directory, *output_directory.absolute().parents)
        existing = next(path for path in paths if path.exists(follow_symlinks=False))
        try:
            TemporaryDirectory(dir=existing).cleanup()
        except OSError as error:
            raise InputError(f"cannot write to {output_directory}: {error.strerror}.") from None

    def _check_targets(self, output_directory: Path, names: Sequence[str]) -> None:
        for path in (output_directory / name for name in names):
            if path.is_dir():
                raise InputError(f"{path} is a directory. Choose another directory for --out.")
            if path.exists(follow_symlinks=False) and not self._overwrite:
                raise InputError(f"{path} exists. Choose another directory, or pass --overwrite.")

    def write_result(self, model: ModelDefinition | None, result: CommandResult) -> None:
        """Print the result and write its files. Exit with status 1 if it did not converge."""
        summary = ""
        if self._as_json or self._directory:
            model_entries = {} if model is None else _build_model_summary(model)
            summary = json.dumps({**model_entries, **result.summary()}, indent=2, allow_nan=False)
        # Files first, as a closed pipe ends the run; and if they fail, the result is still shown.
        try:
            if self._directory:
                self._write_files(self._directory, model, result, summary)
        except OSError as error:
            raise InputError(f"cannot write to {self._directory}: {error.strerror}.") from None
        finally:
            if self._as_json:
                print(summary)
            else:
                _print_result(Console(), result)
        if self._directory:
            report = self._directory / REPORT
            print(f"Wrote {report}, with its data and figures.", file=sys.stderr)
        if not result.converged:
            raise typer.Exit(1)

    def write_single_result(
        self,
        model: ModelDefinition,
        result: Any,
        summary: Mapping[str, Any],
        seed: int | None = None,
        converged: bool = True,
        renderables: Sequence[RenderableType] = (),
    ) -> None:
        """As `write_result`, for a run with one data file and one figure of the same result."""
        files = {self._kind.data_files[0]: partial(sf.save, result)}
        figures = {self._kind.figures[0]: partial(sf.plot, result)}
        lines = renderables or [str(result)]
        self.write_result(
            model, CommandResult(lines, lambda: summary, files, figures, tuple, seed, converged)
        )

    def _write_files(
        self,
        output_directory: Path,
        model: ModelDefinition | None,
        result: CommandResult,
        summary: str,
    ) -> None:
        from symfloq.report.page import render_page

        output_directory.mkdir(parents=True, exist_ok=True)
        # Files are moved in only after all are written, so a failure keeps the previous result.
        with TemporaryDirectory(dir=output_directory) as temporary_name:
            staging_directory = Path(temporary_name)
            (staging_directory / SUMMARY).write_text(summary + "\n", encoding="utf-8")
            for name, write in result.files.items():
                write(staging_directory / name)
            image_paths = [staging_directory / f"{name}.png" for name in result.figures]
            for image_path, draw in zip(image_paths, result.figures.values(), strict=True):
                draw().savefig(image_path, dpi=150)
            _print_result(Console(file=(text := StringIO()), width=100, color_system=None), result)
            html = render_page(
                self._kind.command,
                model,
                result.seed,
                result.formulas(),
                text.getvalue(),
                image_paths,
            )
            (staging_directory / REPORT).write_text(html, encoding="utf-8")
            names = [path.name for path in staging_directory.iterdir()]
            self._check_targets(output_directory, names)
            for name in find_previous_files(output_directory).difference(names):
                (output_directory / name).unlink()
            for name in names:
                (staging_directory / name).replace(output_directory / name)


def _print_result(console: Console, result: CommandResult) -> None:
    for part in result.renderables:
        console.print(
            part,
            markup=False,
            highlight=False,
            emoji=False,
            soft_wrap=isinstance(part, str),
            crop=False,
        )
