"""Terminal output for operator fits."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from symfloq.cli.sections import render_section, render_table
from symfloq.discovery.notation import format_unicode

if TYPE_CHECKING:
    from symfloq.regression.operator_fit import OperatorFit


def render_fit(fit: OperatorFit, failure: str | None) -> Iterator[RenderableType]:
    """Render the samples and terms of a fit. `failure` is the reason that it failed, if any."""
    table = fit.table
    description = (
        f"{table.x.shape[1]} samples in {', '.join(map(format_unicode, table.symbols))}, of which "
        f"{len(table.held_out)} were held out. The noise of a coefficient is about {fit.noise:.0e}."
    )
    yield render_section("The samples", description)
    is_time_dependent = any(term.wave != 1 for term in fit.terms)
    rows = []
    for term in fit.terms:
        fitted = term.law
        if len(fitted.front) > 1:
            points = [
                (str(p.complexity), f"{p.error:.0e}", format_unicode(p.expression))
                for p in fitted.front
            ]
            front = render_table(("complexity", "held-out error", "coefficient"), points)
            yield render_section(
                f"PySR's front for {format_unicode(term.wave * term.words)}", front
            )
        factors = [term.words, term.wave] if is_time_dependent else [term.words]
        status = "exact" if fitted.exact else "fitted" if fitted.found else "NO FIT"
        rows.append(
            (*map(format_unicode, [*factors, fitted.expression]), f"{fitted.error:.0e}", status)
        )
    header = ["operator", "time dependence"] if is_time_dependent else ["operator"]
    header += ["coefficient", "held-out error", ""]
    notes = filter(None, (format_unicode(x.law.describe_inexactness()) for x in fit.terms))
    yield render_section("The terms", render_table(header, rows), *notes)
    if failure:
        yield Text(f"Not found: {failure}.", "bold red")
        return
    yield Text("The operator", "bold cyan")
    yield f"  {fit.operator!r}\n"
    status = (
        "Every coefficient is exact" if fit.exact else "Found, but not every coefficient is exact"
    )
    yield Text(f"{status}; the held-out error is {fit.error:.0e}.", "bold green")
