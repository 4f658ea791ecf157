"""The output of `symfloq derive` for a model with jumps."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import symfloq as sf
from symfloq.cli.output import CommandResult

if TYPE_CHECKING:
    from symfloq.expansion.open_systems import LindbladianExpansion
    from symfloq.io.model_files import ModelDefinition

_MAX_DEFAULT_CHECK_STATES = 8
"""Above this dimension the exact propagator would take longer than the derivation."""


def describe_open_expansion(
    series: LindbladianExpansion, definition: ModelDefinition, check: bool | None, latex: bool
) -> CommandResult:
    """Return the terms and, where all values are given, the check and the positivity."""
    from symfloq.expansion.display import SCREEN_BUDGET

    values, levels, model = definition.values, definition.boson_levels, series.model
    has_values = model.parameters <= values.keys()
    if check is None and has_values and series.superoperators.frequencies:
        with suppress(sf.InputError):  # An infinite or untruncated model is checked on request.
            check = model.create_register(None, levels).dimension <= _MAX_DEFAULT_CHECK_STATES
    check_result = series.check(values, boson_levels=levels) if check else None
    is_positive = series.lindbladian.is_completely_positive(values) if has_values else None
    lines = [series.latex() if latex else str(series)]
    if check_result is not None and not latex:
        lines += ["", "Against the exact solution:", str(check_result)]
    if is_positive is not None and not latex:
        lowest = min(series.lindbladian.compute_rates(values), default=0)
        verdict = (
            "completely positive"
            if is_positive
            else f"not completely positive: it has the rate {lowest:.3g}"
        )
        lines.append(f"At these values the generator is {verdict}.")

    def build_summary() -> dict[str, Any]:
        static = series.lindbladian
        rates = [
            [str(sf.Operator.from_value(x)) for x in row] for row in static.rate_matrix.tolist()
        ]
        return {
            "order": series.order,
            "gauge": series.superoperators.gauge,
            "hamiltonian": str(static.hamiltonian),
            "basis": list(map(str, static.basis)),
            "rate_matrix": rates,
            "completely_positive": is_positive,
            "check": check_result
            and {"errors": check_result.errors, "useful": check_result.useful},
        }

    return CommandResult(
        lines,
        build_summary,
        {
            "expansion.json": lambda path: sf.save(series, path),
            "expansion.tex": lambda path: path.write_text(series.latex() + "\n", encoding="utf-8"),
        },
        {} if check_result is None else {"check": lambda: sf.plot(check_result)},
        lambda: series.format_latex_rows(SCREEN_BUDGET),
    )
