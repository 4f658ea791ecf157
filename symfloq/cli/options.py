"""The arguments that the commands share."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.errors import InputError
from symfloq.files import expand_path

if TYPE_CHECKING:
    from symfloq.io.model_files import ModelDefinition


def parse_path(text: str) -> Path:
    """Parse a path option. The shell does not expand the ~ of --out=~/run or of a quoted path."""
    return expand_path("a path option", text)


ModelName = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A TOML file, or a name that `symfloq models` lists."),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Give a parameter a value. May be repeated."),
]
GridOption = Annotated[
    list[str] | None,
    typer.Option(
        "--grid", metavar="NAME=START:STOP:POINTS", help="Sweep a parameter. May be repeated."
    ),
]
BoundsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--bounds", metavar="NAME=LOWER:UPPER", help="Let a parameter vary. May be repeated."
    ),
]
FrameOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", parser=parse_path, help="Use this frame.json of `symfloq learn`."),
]
SitesOption = Annotated[
    str | None,
    typer.Option(metavar="N", help="The size of the lattice, in unit cells: 12, 4x4 or infinite."),
]
BosonLevelsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Keep the Fock states 0 to N - 1 of each boson.")
]
SectorOption = Annotated[
    list[str] | None,
    typer.Option(
        "--sector", metavar="OPERATOR=VALUE", help="Fix a conserved operator. May be repeated."
    ),
]
MaxTruncationOption = Annotated[
    str | None,
    typer.Option(
        metavar="WEIGHT",
        help="The largest accepted weight of a highest Fock level, by default 1e-6; or none, if "
        "the cutoff is part of the model.",
    ),
]
GaugeOption = Annotated[str, typer.Option(metavar="NAME", help="magnus or van_vleck.")]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="The torch device, such as cuda.")]
JobsOption = Annotated[
    int | None, typer.Option(help="The number of processes; -1 for all cores. By default one.")
]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
JsonFlag = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")
]
OutputDirectory = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIR",
        parser=parse_path,
        help="Write the data, the figures and report.html here.",
    ),
]
OverwriteFlag = Annotated[
    bool, typer.Option("--overwrite", help="Let --out replace the files of an earlier run.")
]


def load_model_with_options(
    name: str,
    settings: list[str] | None = None,
    sites: str | None = None,
    axes: list[str] | None = None,
    boson_levels: int | None = None,
    sector: list[str] | None = None,
    max_truncation: str | None = None,
    allows_jumps: bool = False,
    target: str | None = None,
) -> ModelDefinition:
    """Load the model `name`, and apply the options that override its entries."""
    from symfloq.io.model_files import load_model

    ranges = _parse_assignments(axes, "--grid", "g=0:1:50")
    grid = {key: _split_range("--grid", text) for key, text in ranges.items()}
    model = load_model(name, sites).apply_options(
        {
            "boson_levels": boson_levels,
            "sector": _parse_assignments(sector, "--sector", '"sum_sites(Z(i))=0"'),
            "max_truncation": max_truncation,
        }
    )
    if model.lindbladian is not None and not allows_jumps:
        raise InputError(f"{name} has jumps, and only `symfloq derive` takes an open system.")
    if target is not None:
        model = replace(model, target=model.parse_operator(target))
    return model.apply_settings(_parse_assignments(settings, "--set", "Omega=20"), grid)


def apply_bounds(
    name: str, definition: ModelDefinition, entries: list[str] | None
) -> ModelDefinition:
    """Add the intervals of --bounds to the model's. Raise `InputError` if there is none."""
    texts = _parse_assignments(entries, "--bounds", "g=0:2")
    definition = definition.apply_bounds({key: text.split(":") for key, text in texts.items()})
    if not definition.bounds:
        raise InputError(
            f"{name} has no parameter to vary. Give one, as in --bounds g=0:2, or [bounds]."
        )
    return definition


def require_grid(name: str, definition: ModelDefinition) -> ModelDefinition:
    """Return the model without values for its swept parameters, or raise `InputError`."""
    if not definition.grid:
        raise InputError(
            f"{name} has no parameter to sweep. Give one, as in --grid g=0:1:50, or a [grid]."
        )
    values = {key: value for key, value in definition.values.items() if key not in definition.grid}
    return replace(definition, values=values)


def load_infinite_model(name: str, definition: ModelDefinition) -> tuple[Any, Any]:
    """Return the infinite sum and the lattice of a finite model, or the model and None."""
    from symfloq.io.model_files import load_model

    lattice = definition.lattice
    if lattice is not None and lattice.shape and not isinstance(lattice, sf.CompleteGraph):
        with suppress(InputError):  # A graph, or terms on single sites, have no infinite form.
            infinite = load_model(name, "infinite").hamiltonian
            if infinite.on(lattice) == definition.hamiltonian:
                return infinite.truncate_bosons(definition.boson_levels), lattice
    return definition.hamiltonian, None


def parse_range(option: str, text: str) -> Any:
    """Return the array that START:STOP:POINTS stands for."""
    from symfloq.io.model_files import parse_axis

    return parse_axis(option, _split_range(option, text))


def _split_range(option: str, text: str) -> dict[str, str]:
    if len(parts := text.split(":")) != 3:
        form = (
            "NAME=START:STOP:POINTS, as in g=0:1:50"
            if option == "--grid"
            else "START:STOP:POINTS, as in 0:1:50"
        )
        raise InputError(f"{option} takes {form}; got {text!r}.")
    return dict(zip(("start", "stop", "points"), parts, strict=True))


def require_static_model(name: str, definition: ModelDefinition) -> None:
    """Raise `InputError` if the model `name` is a sequence or depends on time."""
    if not isinstance(definition.hamiltonian, sf.Operator) or not definition.hamiltonian.is_static:
        raise InputError(
            f"{name} depends on time, so it has no ground state. To solve its effective "
            f'Hamiltonian, copy "hamiltonian" from `symfloq derive {name} --json` into a model '
            "file. In Python, sf.sweep(sf.expand(H, 2), grid, values) also marks where the series "
            "does not hold."
        )


def _parse_assignments(entries: list[str] | None, option: str, example: str) -> dict[str, str]:
    assignments = {}
    for entry in entries or ():
        key, separator, text = entry.rpartition("=")  # An operator may contain flavor=up.
        if not separator or key.count("(") > key.count(")"):
            raise InputError(f"{option} takes a name and a value, as in {example}; got {entry!r}.")
        assignments[key.strip()] = text
    return assignments
