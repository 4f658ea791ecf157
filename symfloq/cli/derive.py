"""`symfloq derive`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.block_diagonalization import describe_diagonalization
from symfloq.cli.open_systems import describe_open_expansion
from symfloq.cli.output import CommandResult, ResultWriter, format_model
from symfloq.errors import TooLargeError

if TYPE_CHECKING:
    from symfloq.expansion.checking import Check
    from symfloq.expansion.series import Expansion
    from symfloq.io.model_files import ModelDefinition

_MAX_DEFAULT_CHECK_STATES = 256
"""Above this dimension the exact solution would take longer than the derivation."""
_KICK_COMMENT = "The kick, which has a formula for each step, is left out. Pass --kick to add it."


def run_derive(
    model: options.ModelName,
    order: Annotated[
        int, typer.Option(help="Keep every term through 1/Omega^ORDER, or V^ORDER.")
    ] = 3,
    gauge: options.GaugeOption = "magnus",
    t0: Annotated[str, typer.Option(metavar="TIME", help="The Magnus gauge's start time.")] = "0",
    harmonics: Annotated[
        int | None, typer.Option(help="The last Bessel function to keep of a strong drive.")
    ] = None,
    check: Annotated[
        bool | None,
        typer.Option(
            help="Compare each order with the exact solution. By default this is done if every "
            "parameter has a value and the system is small."
        ),
    ] = None,
    bases: Annotated[
        list[str] | None,
        typer.Option(
            "--basis",
            metavar="NAME",
            help="Show the result in ladder, spin, number, exchange, transition or pauli "
            "operators. The first three combine if the option is repeated.",
        ),
    ] = None,
    latex: Annotated[
        bool, typer.Option("--latex", help="Print the result as LaTeX, with no term left out.")
    ] = False,
    kick: Annotated[
        bool | None,
        typer.Option(
            help="Show the kick after H_F, in text and LaTeX. By default this is done unless the "
            "model has steps or a perturbation. The data files always hold it."
        ),
    ] = None,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Derive the effective Hamiltonian and the kick, as exact formulas.

    The formulas are symbolic. Parameter values are used only to check them. A model file with a
    perturbation V gets its Schrieffer-Wolff transformation.

    \b
    Examples:
      symfloq derive two-spin
      symfloq derive chain.toml --order 4 --gauge van_vleck --latex
      symfloq derive two-spin --basis ladder --no-kick
      symfloq derive two-spin --set Omega=5 --out results
    """
    from symfloq.algebra import parse_scalar
    from symfloq.algebra.text.formatters import cache_coefficient_texts
    from symfloq.expansion import display

    writer = ResultWriter(run_files.DERIVE, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(
        model, settings, sites, boson_levels=boson_levels, allows_jumps=True
    )
    if bases:
        definition = _rewrite_model(definition, bases)
    if (split := definition.split) is not None:
        if gauge != "magnus" or parse_scalar(t0):
            raise sf.InputError("a model with a perturbation takes neither --gauge nor --t0.")
        blocks = sf.block_diagonalize(
            split.unperturbed,
            split.perturbation,
            order,
            conserved=split.conserved,
            harmonics=harmonics,
        )
        return writer.write_result(
            definition,
            describe_diagonalization(blocks, definition, split.subspace, check, latex, bool(kick)),
        )
    if definition.lindbladian is not None:
        if kick:
            raise sf.InputError(
                "a model with jumps takes no --kick. expansion.json holds its kick."
            )
        series = sf.expand(
            definition.lindbladian, order, gauge, t0=parse_scalar(t0), harmonics=harmonics
        )
        return writer.write_result(
            definition, describe_open_expansion(series, definition, check, latex)
        )
    expansion = sf.expand(
        definition.hamiltonian, order, gauge, t0=parse_scalar(t0), harmonics=harmonics
    )
    has_kick = not display.has_steps(expansion) if kick is None else kick
    comments = [_KICK_COMMENT] * (order > 0 and kick is None and not has_kick)
    format_latex = cache(lambda: display.format_latex(expansion, has_kick, *comments))
    lines = [format_latex() if latex else display.format_text(expansion, has_kick)]
    check_result = expansion.check(definition.values) if check else None
    has_values = definition.values or not expansion.model.parameters
    if check is None and has_values and expansion.frequencies:
        try:
            check_result = _check_if_small(expansion, definition.values)
        except sf.SymfloqError as error:
            typer.echo(f"Not checked: {error}", err=True)
    if check_result is not None and not latex:
        point = ", ".join(f"{name} = {value:g}" for name, value in definition.values.items())
        lines += ["", f"Against the exact solution{point and ' at '}{point}:", str(check_result)]
    result = CommandResult(
        lines,
        lambda: _build_summary(expansion, check_result),
        {
            "expansion.json": lambda path: sf.save(expansion, path),
            "expansion.tex": lambda path: path.write_text(format_latex() + "\n", encoding="utf-8"),
        },
        {} if check_result is None else {"check": lambda: sf.plot(check_result)},
        lambda: display.format_latex_rows(expansion, display.SCREEN_BUDGET, has_kick),
    )
    with cache_coefficient_texts():
        writer.write_result(definition, result)


def _rewrite_model(definition: ModelDefinition, bases: list[str]) -> ModelDefinition:
    """Return the same model, whose results print in `bases`."""
    model, lindbladian, split = definition.hamiltonian, definition.lindbladian, definition.split

    def rewrite(operator: sf.Operator) -> sf.Operator:
        return operator.rewrite(*bases)

    return replace(
        definition,
        hamiltonian=rewrite(model)
        if isinstance(model, sf.Operator)
        else model.map_operators(rewrite),
        lindbladian=lindbladian and sf.Lindbladian.from_generator(rewrite(lindbladian.generator)),
        split=split
        and replace(
            split, unperturbed=rewrite(split.unperturbed), perturbation=rewrite(split.perturbation)
        ),
    )


def _check_if_small(expansion: Expansion, values: Mapping[str, float]) -> Check:
    from symfloq.expansion.checking import get_check_dimension

    if get_check_dimension(expansion.model) > _MAX_DEFAULT_CHECK_STATES:
        raise TooLargeError(
            f"there are over {_MAX_DEFAULT_CHECK_STATES} states. Pass --check to compare anyway."
        )
    return expansion.check(values)


def _join_kick_terms(terms: list[Any]) -> Any:
    """Return the sum of formatted orders. Printing their sum would take as long again."""
    from symfloq.algebra.text.formatters import join_terms

    if isinstance(terms[0], str):
        return join_terms(term for term in terms if term != "0")
    return [
        steps[0] | {"operator": _join_kick_terms([step["operator"] for step in steps])}
        for steps in zip(*terms, strict=True)
    ]


def _build_summary(expansion: Expansion, check_result: Check | None) -> dict[str, Any]:
    orders = range(expansion.order + 1)
    kick_terms = [format_model(expansion.kick_term(n)) for n in orders]
    return {
        "order": expansion.order,
        "gauge": expansion.gauge,
        "frequency": expansion.frequency and str(expansion.frequency),
        "frequencies": list(map(str, expansion.frequencies)),
        "cycles": expansion.cycles,
        "harmonics": expansion.harmonics,
        "hamiltonian": str(expansion.hamiltonian),
        "kick": _join_kick_terms(kick_terms),
        "hamiltonian_terms": [str(expansion.hamiltonian_term(n)) for n in orders],
        "kick_terms": kick_terms,
        "check": check_result
        and {
            "errors": check_result.errors,
            "best_order": check_result.best_order,
            "useful": check_result.useful,
        },
    }
