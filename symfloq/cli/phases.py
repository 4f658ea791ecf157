"""`symfloq phases`."""

from functools import partial
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import CommandResult, ResultWriter, format_sector

if TYPE_CHECKING:
    from rich.text import Text

    from symfloq.phases.diagram import PhaseDiagram

_PHASE_COLORS = ("red", "blue", "green", "magenta", "yellow", "cyan")
_PHASE_CHARACTERS = "0123456789abcdefghijklmnopqrstuvwxyz"


def run_phases(
    model: options.ModelName,
    n_phases: Annotated[
        int | None,
        typer.Option("--phases", min=1, help="The number of phases. By default it is estimated."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="kmeans or dbscan.")] = "kmeans",
    fidelity: Annotated[
        bool, typer.Option("--fidelity", help="Add the fidelity susceptibility to the data.")
    ] = False,
    gap: Annotated[bool, typer.Option("--gap", help="Add the energy gap to the data.")] = False,
    entropy: Annotated[
        bool, typer.Option("--entropy", help="Add the half-system entropy to the data.")
    ] = False,
    axes: options.GridOption = None,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    sector: options.SectorOption = None,
    max_truncation: options.MaxTruncationOption = None,
    solver: Annotated[str, typer.Option(metavar="NAME", help="exact or dmrg.")] = "exact",
    bond_dimension: Annotated[
        int | None, typer.Option(metavar="N", help="The maximum bond dimension; implies dmrg.")
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            parser=options.parse_path,
            help="Keep finished points here, and resume from them.",
        ),
    ] = None,
    jobs: options.JobsOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    seed: options.SeedOption = 0,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Map the ground-state phases over a grid of parameters.

    \b
    Examples:
      symfloq phases annni
      symfloq phases annni --sites 16 --phases 4 --out results
      symfloq phases chain.toml --grid g=0:2:101 --set J=1
      symfloq phases kitaev --gap --entropy --out results
      symfloq phases long.toml --solver dmrg --store run --scheduler tcp://HOST:8786
    """
    from symfloq.ground_states.dmrg.settings import validate_solver
    from symfloq.ground_states.problem import StaticProblem
    from symfloq.phases.clustering import validate_method

    writer = ResultWriter(run_files.PHASES, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(
        model, settings, sites, axes, boson_levels, sector, max_truncation
    )
    dmrg = validate_solver(solver)
    dmrg = dmrg if bond_dimension is None else sf.DMRG(bond_dimension)
    options.require_static_model(model, definition)
    StaticProblem.from_arguments(definition.hamiltonian, dmrg=dmrg, sector=definition.sector)
    definition = options.require_grid(model, definition)
    validate_method(prod(map(len, definition.grid.values())), n_phases, method)
    with sf.on_cluster(scheduler):
        sweep = sf.sweep(
            definition.hamiltonian,
            definition.grid,
            definition.values,
            fidelity=fidelity,
            gap=gap,
            entropy=entropy,
            solver=dmrg or solver,
            store=store,
            n_jobs=jobs,
            **definition.solver_options,
        )
    diagram = sf.phase_diagram(sweep, n_phases, method, seed=seed)
    names = ["gap"] * gap + ["entropy"] * entropy
    result = CommandResult(
        [*format_sector(definition), *_render_labels(diagram), str(diagram)],
        lambda: _build_summary(diagram) | {name: sweep[name].values.tolist() for name in names},
        {"sweep.nc": partial(sf.save, sweep), "diagram.nc": partial(sf.save, diagram)},
        {"diagram": lambda: sf.plot(diagram), "sweep": lambda: sf.plot(sweep)},
        seed=seed,
    )
    writer.write_result(definition, result)


def _render_labels(diagram: PhaseDiagram) -> list[Text]:
    """Render the phase labels over one or two parameters as a grid of characters."""
    import numpy as np
    from rich.text import Text

    labels = diagram.labels.sortby(list(diagram.labels.dims)).squeeze()
    if labels.ndim not in (1, 2):
        return []
    character_counts = 60, min(20, labels.shape[-1])
    for dim, size, character_count in zip(
        labels.dims, labels.shape, character_counts, strict=False
    ):
        labels = labels.isel({dim: np.linspace(0, size - 1, character_count).round().astype(int)})
    x = labels[labels.dims[0]].values
    y = labels[labels.dims[1]].values[::-1] if labels.ndim == 2 else [None]
    lines = [Text(f"{labels.dims[1]:>8}")] if labels.ndim == 2 else []
    for k, row in enumerate(np.atleast_2d(labels.values.T)[::-1]):
        is_end = labels.ndim == 2 and k in (0, len(y) - 1)
        lines.append(Text(f"{y[k]:8.3g} " if is_end else " " * 9))
        for label in row:
            character = "." if label < 0 else _PHASE_CHARACTERS[label % len(_PHASE_CHARACTERS)]
            lines[-1].append(
                character, "dim" if label < 0 else _PHASE_COLORS[label % len(_PHASE_COLORS)]
            )
    return [*lines, Text(f"{'':9}{x[0]:<15.3g}{labels.dims[0]:^30}{x[-1]:>15.3g}\n")]


def _build_summary(diagram: PhaseDiagram) -> dict[str, Any]:
    from symfloq.io.formats.diagrams import encode_diagram_summary

    labels = diagram.labels
    grid = {dim: labels[dim].values.tolist() for dim in labels.dims}
    return encode_diagram_summary(diagram) | {"grid": grid, "labels": labels.values.tolist()}
