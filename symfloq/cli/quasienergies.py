"""`symfloq quasienergies`."""

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import ResultWriter, build_table


def run_quasienergies(
    model: options.ModelName,
    axes: options.GridOption = None,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    jobs: options.JobsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Follow the Floquet modes over a grid of parameters, and list their resonances.

    \b
    Examples:
      symfloq quasienergies two-spin --grid Omega=1:5:200 --out results
    """
    writer = ResultWriter(run_files.QUASIENERGIES, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(model, settings, sites, axes, boson_levels)
    definition = options.require_grid(model, definition)
    data = sf.sweep_quasienergies(
        definition.hamiltonian, definition.grid, definition.values, n_jobs=jobs
    )
    resonances = {
        str(name).removeprefix("resonance_"): data[name].values.tolist()
        for name in data.variables
        if str(name).startswith("resonance_")
    }
    summary = {
        "grid": {name: axis.tolist() for name, axis in definition.grid.items()},
        **{name: data[name].values.tolist() for name in ("label", "quasienergy", "mean_energy")},
        "resonances": resonances,
    }
    count = len(resonances["gap"])
    lines = [f"{data.sizes['mode']} modes, with {count} resonances on the grid."]
    table = [build_table(resonances)] if count else []
    writer.write_single_result(definition, data, summary, renderables=[*lines, *table])
