"""`symfloq evolve`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import ResultWriter, build_table
from symfloq.errors import InputError

if TYPE_CHECKING:
    import xarray

    from symfloq.algebra import Register
    from symfloq.io.model_files import ModelDefinition

_MAX_PRINTED_TIMES = 21


def run_evolve(
    model: options.ModelName,
    state: Annotated[
        str | None,
        typer.Option(
            metavar="INDICES",
            help="Each site's basis index: 0110, or 0,12,3. A shorter pattern is repeated. By "
            "default all are 0.",
        ),
    ] = None,
    times: Annotated[
        str | None, typer.Option(metavar="START:STOP:POINTS", help="The times to measure at.")
    ] = None,
    periods: Annotated[
        int | None, typer.Option(metavar="N", help="Measure after each of N periods.")
    ] = None,
    observables: Annotated[
        list[str] | None,
        typer.Option("--observe", metavar="OPERATOR", help="An observable. May be repeated."),
    ] = None,
    entropy: Annotated[
        bool, typer.Option("--entropy", help="Add the entropy of the first half of the sites.")
    ] = False,
    orders: Annotated[
        list[int] | None,
        typer.Option(
            "--order", help="Also evolve with the expansion of this order. May be repeated."
        ),
    ] = None,
    frame: options.FrameOption = None,
    tolerance: Annotated[float, typer.Option(help="The bound on the error of the state.")] = 1e-8,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Evolve a basis state exactly, and with effective Hamiltonians beside it.

    \b
    Examples:
      symfloq evolve two-spin --periods 20 --observe Z0 --order 0 --order 2
      symfloq evolve ising --sites 16 --set g=1 --times 0:4:41 --observe "sum(Z0)" --entropy
    """
    import numpy as np

    from symfloq.algebra import Register
    from symfloq.drives.sequences import get_operators

    writer = ResultWriter(run_files.EVOLVE, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(model, settings, sites, boson_levels=boson_levels)
    if (times is None) == (periods is None):
        raise InputError("give either --times, as in 0:10:101, or --periods.")
    register = Register.from_operators(*get_operators(definition.hamiltonian))
    sources: list[Any] = [definition.hamiltonian]
    sources += [sf.expand(definition.hamiltonian, order) for order in orders or ()]
    sources += [sf.load(frame)] if frame else []
    texts = list(dict.fromkeys(observables or ()))
    names = [f"observable_{index}" for index in range(len(texts))]
    result = sf.evolve_state(
        sources if len(sources) > 1 else sources[0],
        _repeat_pattern(state or "0", register),
        times and options.parse_range("--times", times),
        definition.values,
        {name: definition.parse_operator(text) for name, text in zip(names, texts, strict=True)},
        tolerance,
        periods=periods,
        entropy=list(np.ndindex(register.shape))[: len(register.dims) // 2] if entropy else None,
        sites=definition.lattice or register,
    )
    for name, text in zip(names, texts, strict=True):
        result[name].attrs["long_name"] = text
    columns = _list_columns(result)
    step = -(-len(result.time) // _MAX_PRINTED_TIMES)
    rows = sorted({*range(0, len(result.time), step), len(result.time) - 1})
    table = {name: values[rows] for name, values in columns.items()}
    lines = [build_table(table), *_describe_accuracy(result, definition)]
    trajectory = {name: values.tolist() for name, values in columns.items()}
    summary = {"trajectory": trajectory, "error": float(result.error.max())}
    writer.write_single_result(definition, result, summary, renderables=lines)


def _repeat_pattern(pattern: str, register: Register) -> str:
    from symfloq.dynamics.initial_states import split_basis_indices

    entries, site_count = split_basis_indices(pattern, register), len(register.dims)
    if not entries or site_count % len(entries):
        raise InputError(
            f"--state has {len(entries)} basis indices, which do not tile the {site_count} sites."
        )
    return ",".join(entries * (site_count // len(entries)))


def _list_columns(result: xarray.Dataset) -> dict[str, Any]:
    """Return the real time series by title."""
    columns = {"time": result.time.values}
    sources = result["source"].values if "source" in result.coords else [""]
    for name in (name for name in result.data_vars if name not in ("error", "final_state")):
        title = result[name].attrs.get("long_name", name)
        for source, values in zip(
            sources, result[name].values.reshape(-1, len(result.time)), strict=False
        ):
            suffix = f" ({source})" if source else ""
            is_complex = values.dtype.kind == "c"
            columns[f"{'Re ' * is_complex}{title}{suffix}"] = values.real
            columns |= {f"Im {title}{suffix}": values.imag} if is_complex else {}
    return columns


def _describe_accuracy(result: xarray.Dataset, definition: ModelDefinition) -> list[str]:
    lines = [f"The integration error is about {float(result.error.max()):.1e}."]
    if "truncation" in result:
        lines.append(
            f"With boson_levels = {definition.boson_levels}, a highest Fock state has a "
            f"probability of up to {float(result.truncation.max()):.1e}."
        )
    return lines
