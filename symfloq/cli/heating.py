"""`symfloq heating`."""

from dataclasses import asdict
from typing import Annotated

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import ResultWriter


def run_heating(
    model: options.ModelName,
    order: Annotated[
        int | None,
        typer.Option(min=0, help="The order of the frame, by default 2; 0 for linear response."),
    ] = None,
    frame: options.FrameOption = None,
    beta: Annotated[float, typer.Option(help="The inverse temperature.")] = 0.0,
    seed: options.SeedOption = 0,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Compute the heating rate of a driven lattice, by the golden rule for the dressed drive.

    \b
    Examples:
      symfloq heating chain.toml --sites 14
      symfloq heating chain.toml --sites 16 --frame results/frame.json --beta 0.2
    """
    writer = ResultWriter(run_files.HEATING, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(model, settings, sites, boson_levels=boson_levels)
    # The error from the lattice size needs the infinite sum.
    hamiltonian, lattice = options.load_infinite_model(model, definition)
    result = sf.compute_heating_rate(
        hamiltonian,
        definition.values,
        order,
        frame=frame and sf.load(frame),
        beta=beta,
        seed=seed,
        sites=lattice,
    )
    writer.write_single_result(definition, result, asdict(result) | {"error": result.error}, seed)
