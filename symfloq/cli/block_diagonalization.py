"""The output of `symfloq derive` for a model with a perturbation."""

from functools import cache
from typing import TYPE_CHECKING, Any

import typer

import symfloq as sf
from symfloq.cli.output import CommandResult

if TYPE_CHECKING:
    from symfloq.expansion.blocks.diagonalization import BlockDiagonalization
    from symfloq.io.model_files import ModelDefinition

_MAX_DEFAULT_CHECK_STATES = 64
"""Above this dimension the exact solution, with its extra states, would take too long."""


def describe_diagonalization(
    result: BlockDiagonalization,
    definition: ModelDefinition,
    subspace: Any,
    check: bool | None,
    latex: bool,
    generator: bool,
) -> CommandResult:
    """Return the terms, their restriction to `subspace` and, given all values, the check."""
    from symfloq.algebra.text import latex_layout
    from symfloq.expansion.blocks import display
    from symfloq.expansion.blocks.number_operator import NumberOperator
    from symfloq.expansion.checking import get_check_dimension

    values, levels, model = definition.values, definition.boson_levels, definition.hamiltonian
    check_result = result.check(values, boson_levels=levels) if check else None
    if check is None and (values or not model.parameters):
        try:
            if get_check_dimension(model) > _MAX_DEFAULT_CHECK_STATES:
                raise sf.TooLargeError(
                    f"there are over {_MAX_DEFAULT_CHECK_STATES} states. Pass --check to compare "
                    "anyway."
                )
            check_result = result.check(values, boson_levels=levels)
        except sf.SymfloqError as error:
            typer.echo(f"Not checked: {error}", err=True)
    restricted = None if subspace is None else result.restrict(subspace)

    def format_rows(budget: int | None) -> list[str]:
        rows = result.format_latex_rows(budget, generator)
        if restricted is None:
            return rows
        term = restricted.ladder_sum if isinstance(restricted, NumberOperator) else restricted
        return rows + latex_layout.format_equation("PHP", display.list_latex_summands(term, budget))

    format_latex = cache(lambda: latex_layout.format_display(format_rows(None)))
    lines = [format_latex() if latex else result.format_text(generator)]
    if restricted is not None and not latex:
        lines += ["", "In the subspace:", repr(restricted)]
    if check_result is not None and not latex:
        lines += ["", "Against the exact spectrum:", str(check_result)]

    def build_summary() -> dict[str, Any]:
        orders = range(result.order + 1)
        return {
            "order": result.order,
            "harmonics": result.harmonics,
            "hamiltonian": str(result.hamiltonian),
            "hamiltonian_terms": [str(result.hamiltonian_term(n)) for n in orders],
            "denominators": list(map(str, result.denominators)),
            "restricted_hamiltonian": None if restricted is None else str(restricted),
            "check": check_result
            and {
                "errors": check_result.errors,
                "best_order": check_result.best_order,
                "smallest_denominator": check_result.smallest_denominator,
            },
        }

    return CommandResult(
        lines,
        build_summary,
        {
            "expansion.json": lambda path: sf.save(result, path),
            "expansion.tex": lambda path: path.write_text(format_latex() + "\n", encoding="utf-8"),
        },
        {} if check_result is None else {"check": lambda: sf.plot(check_result)},
        lambda: format_rows(display.MAX_DISPLAYED_FRACTIONS),
    )
