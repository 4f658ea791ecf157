"""`symfloq train`."""

import warnings
from typing import Annotated

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import ResultWriter


def run_train(
    model: options.ModelName,
    bounds: options.BoundsOption = None,
    gauge: options.GaugeOption = "magnus",
    tolerance: Annotated[float, typer.Option(help="The residual to reach in the box.")] = 1e-4,
    seed: options.SeedOption = 0,
    device: options.DeviceOption = "cpu",
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Train one network that predicts the rotating frame anywhere in a box of parameters.

    The exit status is 1 if a part of the box is not resolved.

    \b
    Examples:
      symfloq train two-spin --bounds xi=0.1:1 --bounds Omega=10:30 --out results
    """
    writer = ResultWriter(run_files.TRAIN, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(model, settings, sites, boson_levels=boson_levels)
    definition = options.apply_bounds(model, definition, bounds)
    with warnings.catch_warnings(action="ignore", category=sf.NotConvergedWarning):
        network = sf.train_network(
            definition.hamiltonian,
            definition.bounds,
            definition.values,
            seed,
            gauge=gauge,
            tolerance=tolerance,
            device=device,
        )
    names = "ranges", "converged", "failure", "validation_residual", "coverage", "tolerance"
    summary = {name: getattr(network, name) for name in names}
    writer.write_single_result(definition, network, summary, seed, network.converged)
