"""`symfloq spectrum`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import CommandResult, ResultWriter, format_sector
from symfloq.errors import InputError

if TYPE_CHECKING:
    from symfloq.io.model_files import ModelDefinition


def run_spectrum(
    model: options.ModelName,
    count: Annotated[int, typer.Option(min=1, help="The number of states.")] = 6,
    entropy: Annotated[
        bool,
        typer.Option("--entropy", help="Add the ground level's entropy on half of the sites."),
    ] = False,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    sector: options.SectorOption = None,
    max_truncation: options.MaxTruncationOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """List the lowest energies of a static model, with their quantum numbers.

    \b
    Examples:
      symfloq spectrum ising --sites 12 --set g=0.8 --entropy
      symfloq spectrum rabi --count 10 --boson-levels 24
      symfloq spectrum bose-hubbard --sector "sum_sites(bdag(i)*b(i)) = 4"
    """
    writer = ResultWriter(run_files.SPECTRUM, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(
        model, settings, sites, None, boson_levels, sector, max_truncation
    )
    options.require_static_model(model, definition)
    if swept := sorted(
        definition.hamiltonian.parameters & definition.grid.keys() - definition.values.keys()
    ):
        raise InputError(
            f"{model} has a grid for {', '.join(swept)}, and a spectrum needs one value. Give it "
            f"as in --set {swept[0]}=1."
        )
    spectrum = sf.compute_spectrum(
        definition.hamiltonian, definition.values, count, **definition.solver_options
    )
    summary: dict[str, Any] = {
        "energies": spectrum.energies.tolist(),
        "quantum_numbers": {name: q.tolist() for name, q in spectrum.quantum_numbers.items()},
        "truncation_weights": spectrum.truncation_weights.tolist(),
    }
    lines = [*format_sector(definition), str(spectrum)]
    if entropy:
        site_count = len(spectrum.register.dims)
        summary["entropy"] = _compute_half_entropy(definition)
        lines.append(
            f"entropy of the ground level on the first {site_count // 2} of {site_count} sites: "
            f"{summary['entropy']:.8g}"
        )
    result = CommandResult(
        lines,
        lambda: summary,
        {"spectrum.json": partial(sf.save, spectrum)},
        {"spectrum": partial(sf.plot, spectrum)},
    )
    writer.write_result(definition, result)


def _compute_half_entropy(definition: ModelDefinition) -> float:
    import numpy as np

    state = sf.ground_state(definition.hamiltonian, definition.values, **definition.solver_options)
    sites = list(np.ndindex(state.register.shape))
    return float(state.compute_entropy(sites[: len(sites) // 2]))
