"""Formats an expansion as text and as LaTeX, order by order."""

from collections.abc import Iterator

from symfloq.algebra import Operator
from symfloq.algebra.text import latex_layout, printing
from symfloq.expansion.orders import TruncatedSeries

SCREEN_BUDGET = printing.MAX_DISPLAY_SIZE // 2
"""The display budget of each term."""


def list_notes(expansion: TruncatedSeries) -> list[str]:
    """Return the notes on the toggling frame and on truncated harmonics, if any apply."""
    notes = []
    if expansion.ideal_pulses is not None:
        periods = "one period" if expansion.cycles == 1 else f"{expansion.cycles} periods"
        notes.append(
            f"In the toggling frame. The large pulses return to the identity after {periods}."
        )
    if expansion.harmonics is not None and expansion.order:
        notes.append(f"Bessel functions past order {expansion.harmonics} are cut.")
    return notes


def format_title(expansion: TruncatedSeries) -> str:
    """Return a title with the gauge, the order and the frequency."""
    gauge = "Magnus" if expansion.gauge == "magnus" else "van Vleck"
    start = f" from t0 = {expansion.t0}" if expansion.t0 else ""
    frequencies = ", ".join(map(str, expansion.frequencies))
    noun = "frequency" if expansion.frequency is not None else "frequencies"
    drive = f"{noun} {frequencies}" if frequencies else "no drive"
    return f"{gauge} expansion{start} through order {expansion.order}, {drive}"


def has_steps(expansion: TruncatedSeries) -> bool:
    """Return whether the kick is a sequence. It is then long, and is not displayed by default."""
    return not isinstance(expansion.series.expanded_model, Operator)


def _iterate_terms(
    expansion: TruncatedSeries, kick: bool
) -> Iterator[tuple[str, int, str | None, Operator]]:
    """Yield (symbol, order, step label or None, operator) for each displayed term."""
    for order in range(expansion.order + 1):
        yield "H", order, None, expansion.hamiltonian_term(order)
    for order in range(1, expansion.order + 1 if kick else 0):
        term = expansion.kick_term(order)
        if isinstance(term, Operator):
            yield "K", order, None, term
        else:
            for number, step in enumerate((step for step in term.steps if step.duration), 1):
                yield "K", order, f"step {number}", step.operator


def format_text(expansion: TruncatedSeries, kick: bool) -> str:
    """Return the terms as text, each truncated to the screen budget."""
    lines = [format_title(expansion), *list_notes(expansion)]
    for symbol, order, step, term in _iterate_terms(expansion, kick):
        label = f"{symbol}({order}{', ' + step if step else ''}) = "
        rows = printing.format_text_rows(term, SCREEN_BUDGET, 100 - len(label))
        lines.append(label + f"\n{' ' * len(label)}".join(rows))
    return "\n".join(lines)


def format_latex_rows(
    expansion: TruncatedSeries, budget: int | None, kick: bool = True
) -> list[str]:
    """Return the terms as aligned lines of LaTeX, each term truncated to `budget`."""
    rows = []
    for symbol, order, step, term in _iterate_terms(expansion, kick):
        subscript = "_F" if symbol == "H" else f"_{{\\text{{{step}}}}}" if step else ""
        rows += printing.format_equation_rows(f"{symbol}{subscript}^{{({order})}}", term, budget)
    return rows


def format_latex(expansion: TruncatedSeries, kick: bool, *comments: str) -> str:
    """Return all terms as an `align*` environment, after the notes and `comments`."""
    rows = format_latex_rows(expansion, None, kick)
    return latex_layout.format_display(rows, [*list_notes(expansion), *comments])


def format_notebook(expansion: TruncatedSeries) -> str:
    """Return the notes as prose, and the terms as one formula, truncated to the screen budget."""
    rows = format_latex_rows(expansion, SCREEN_BUDGET, not has_steps(expansion))
    formula = latex_layout.format_aligned(rows)
    return "\n\n".join([*list_notes(expansion), f"$\\displaystyle {formula}$"])
