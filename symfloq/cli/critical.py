"""`symfloq critical`."""

from dataclasses import replace

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import ResultWriter
from symfloq.errors import InputError


def run_critical(
    model: options.ModelName,
    bounds: options.BoundsOption = None,
    settings: options.SetOption = None,
    boson_levels: options.BosonLevelsOption = None,
    sector: options.SectorOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Locate a phase transition of the infinite lattice in one parameter, with its error.

    The exit status is 1 if the interval holds no transition.

    \b
    Examples:
      symfloq critical ising --bounds g=0.5:1.5
      symfloq critical annni --set kappa=0.2 --bounds g=0.3:1 --out results
    """
    from symfloq.io.codec import converter
    from symfloq.io.formats import transitions  # noqa: F401  (registers the result with the codec)

    writer = ResultWriter(run_files.CRITICAL, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(
        model, settings, "infinite", boson_levels=boson_levels, sector=sector
    )
    options.require_static_model(model, definition)
    definition = options.apply_bounds(model, definition, bounds)
    if len(definition.bounds) > 1:
        raise InputError(
            f"a critical point needs one parameter with bounds; got {', '.join(definition.bounds)}."
        )
    ((along, between),) = definition.bounds.items()
    definition = replace(
        definition, values={k: v for k, v in definition.values.items() if k != along}
    )
    point = sf.critical_point(
        definition.hamiltonian,
        along,
        between,
        definition.values,
        **definition.solver_options,
    )
    writer.write_single_result(definition, point, converter.unstructure(point))
