"""`symfloq design`."""

from typing import Annotated

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import ResultWriter
from symfloq.errors import InputError


def run_design(
    model: options.ModelName,
    target: Annotated[
        str | None,
        typer.Option(metavar="OPERATOR", help="The effective Hamiltonian to reach; 0 decouples."),
    ] = None,
    bounds: options.BoundsOption = None,
    up_to_scale: Annotated[
        bool, typer.Option("--up-to-scale", help="Accept any positive multiple of the target.")
    ] = False,
    robust: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Cancel this parameter to first order. May be repeated."),
    ] = None,
    tolerance: Annotated[float | None, typer.Option(help="Stop below this error.")] = None,
    order: Annotated[int | None, typer.Option(min=0, help="The order of the series.")] = None,
    seed: options.SeedOption = 0,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Find parameter values at which the effective Hamiltonian is a target.

    The exit status is 1 if the target is out of reach; the closest design is still written.

    \b
    Examples:
      symfloq design examples/xy_chain.toml
      symfloq design qubit.toml --target 0 --bounds phi=0:2*pi --robust epsilon
    """
    writer = ResultWriter(run_files.DESIGN, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(
        model, settings, sites, boson_levels=boson_levels, target=target
    )
    definition = options.apply_bounds(model, definition, bounds)
    if definition.target is None:
        raise InputError(f'{model} has no target. Give one, as in --target "Z0*Z1".')
    design = sf.design_drive(
        definition.hamiltonian,
        definition.target,
        definition.bounds,
        {**definition.values, **definition.target_values},
        up_to_scale=up_to_scale,
        robust=robust or (),
        tolerance=tolerance,
        order=order,
        seed=seed,
    )
    names = "values", "converged", "error", "scale", "sensitivities", "method", "lattice"
    summary = {name: getattr(design, name) for name in names} | {"remainder": str(design.remainder)}
    writer.write_single_result(definition, design, summary, seed, design.converged)
