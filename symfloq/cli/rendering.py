"""Terminal output for discoveries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from symfloq.algebra import Operator
from symfloq.algebra.text import printing
from symfloq.cli.sections import render_section, render_table
from symfloq.discovery.blocks.discover import BlockDiscovery
from symfloq.discovery.brackets import FRAME_PARTS
from symfloq.discovery.formula import format_term_name
from symfloq.discovery.notation import format_brackets, format_unicode
from symfloq.discovery.result import Discovery, StrongDriveDiscovery

if TYPE_CHECKING:
    from symfloq.io.model_files import ModelDefinition

_MAX_ROWS_PER_ORDER = 8
"""An order with more terms is printed as one abbreviated operator."""
_MAX_REMAINDER = 0.3
"""A series that misses more than this fraction of the learned kick is reported as divergent."""
_NEGLIGIBLE_REMAINDER = 1e-6
"""Below this the learned frame's error dominates, and growth with the order means nothing."""


def _render_equations(equations: Iterable[tuple[str, str]]) -> Table:
    return render_table(("", ""), ((f"{name} =", expression) for name, expression in equations))


def _wrap_brackets(expression: str, width: int = 72) -> str:
    """Wrap a sum of brackets at `width` columns, breaking only between terms."""
    lines = [""]
    for term in re.split(r"(?<=\]) (?=[+-] )", expression):
        if lines[-1] and len(lines[-1]) + len(term) >= width:
            lines.append(" ")
        lines[-1] += " " * bool(lines[-1]) + term
    return "\n".join(lines)


def render_discovery(
    model: ModelDefinition, discovery: Discovery | BlockDiscovery, failure: str | None
) -> Iterator[RenderableType]:
    """Render each stage of a discovery. `failure` is why it is not certified, or None."""
    is_blocks = isinstance(discovery, BlockDiscovery)
    parts = {"H": model.hamiltonian}
    if isinstance(discovery, BlockDiscovery):
        parts = {"H0": discovery.problem.unperturbed, "V": discovery.problem.perturbation}
    hamiltonian = _render_equations((name, format_unicode(repr(x))) for name, x in parts.items())
    yield render_section(f"The model {model.name}", hamiltonian)
    yield render_section("1. Learn the rotating frame exp(iK)", *_describe_training(discovery))
    name = "H_eff" if is_blocks else "H_F"
    title = f"2. Read off the terms of K = K1 + K2 + … and {name} = H0 + H1 + …"
    yield render_section(title, *_render_terms(discovery))
    equations = [(name, _wrap_brackets(x)) for name, x in discovery.formula.equations().items()]
    notes = (Text(note, "dim") for note in _describe_formula(discovery))
    title = f"3. Find the formula, for any H = H0 + V{'' if is_blocks else '(t)'}"
    yield render_section(title, _render_equations(equations), *notes)
    checks = (Text.assemble(("✓ ", "green"), line) for line in discovery.certificate.statements)
    title = "4. Certificate: dress H with U = exp(iK), exactly, for all parameter values"
    yield render_section(title, *checks)
    if comparison := list(_render_remainders(discovery)):
        point = ", ".join(
            f"{format_unicode(name)} = {value:g}" for name, value in discovery.values.items()
        )
        title = f"5. Compare with a frame learned at {point or "the model's own values"}"
        yield render_section(title, *comparison)
    gauge = {"magnus": "Magnus", "van_vleck": "van Vleck"}.get(discovery.certificate.gauge)
    suffix = f", in the {gauge} gauge" if gauge else " in V"
    status = f"Certified through order {discovery.certified_order}{suffix}."
    yield Text(f"NOT certified: {failure}.", "bold red") if failure else Text(status, "bold green")


def _describe_training(discovery: Discovery | BlockDiscovery) -> Iterator[str]:
    polished = ", ".join(
        format_term_name(r.part, r.order) for r in discovery.readings if r.polished
    )
    is_scanned = (
        discovery.model_responses.size
        if isinstance(discovery, BlockDiscovery)
        else discovery.couplings and not discovery.from_network
    )
    loss = (
        "coupling of the blocks in"
        if isinstance(discovery, BlockDiscovery)
        else "time dependence of"
    )
    yield (
        f"A recurrent network learned {discovery.frames} frames, of "
        f"{'this model and ' if is_scanned else ''}{discovery.probes} random probe "
        f"models, from nothing but the {loss} the dressed Hamiltonian; "
        f"{f'{polished} needed polished frames' if polished else 'none needed polishing'}."
    )
    if isinstance(discovery, StrongDriveDiscovery):
        yield (
            f"In the frames of a strongly driven spin, the harmonic m has the amplitude "
            f"{discovery.sidebands.law}, to {discovery.sidebands.error:.0e} on held-out z. "
            f"The terms below follow exp(iR), with R = {_abbreviate_term(discovery.rotation)}."
        )
    elif isinstance(discovery, Discovery) and discovery.from_network:
        yield "This model's frames are predictions of the trained network, with no further step."


def _render_terms(discovery: Discovery | BlockDiscovery) -> Iterator[RenderableType]:
    """Tabulate the orders whose terms were all fitted; evaluate the formula for the rest."""
    rows: list[Sequence[str] | None] = []
    formula_terms, errors = [], []
    fitted_terms = discovery.terms if isinstance(discovery, Discovery) else ()
    is_scanned = isinstance(discovery, Discovery) and discovery.table is not None
    for part in FRAME_PARTS:
        first_order = int(part == "kick" or not isinstance(discovery, StrongDriveDiscovery))
        for n in range(first_order, discovery.certified_order + 1):
            name, exact = format_term_name(part, n), discovery.get_term(part, n)
            terms = [term for term in fitted_terms if (term.part, term.order) == (part, n)]
            fits_table = 0 < len(terms) <= _MAX_ROWS_PER_ORDER
            if fits_table and sum(term.operator for term in terms) == exact:
                errors += [term.error for term in terms]
                for k, term in enumerate(terms):
                    function = "" if term.wave == 1 else format_unicode(term.wave)
                    rows.append(
                        (
                            "" if k else name,
                            format_unicode(term.words),
                            function,
                            format_unicode(term.law),
                        )
                    )
            elif exact == 0 and is_scanned and not terms:
                rows.append((name, "0", "", ""))
            else:
                formula_terms.append((name, _abbreviate_term(exact)))
        rows += [None] * bool(rows)
    if rows:
        yield render_table(("", "operator", "time dependence", "coefficient"), rows)
    if errors:
        note = "Each coefficient was fitted to the frames; the held-out errors reach"
        yield Text(f"{note} {max(errors):.0e}.", "dim")
    if formula_terms:
        yield Text("From the formula below (--json has them in full):", "dim")
        yield _render_equations(formula_terms)


def _abbreviate_term(term: object) -> str:
    max_length = printing.MAX_DISPLAY_SIZE // 4
    if isinstance(term, Operator):
        return format_unicode(printing.format_text(term, max_length))
    steps = enumerate(term.steps, 1)  # type: ignore[attr-defined]
    return "\n".join(
        f"step {k}: {format_unicode(printing.format_text(s.operator, max_length // 2))}"
        for k, s in steps
    )


def _describe_formula(discovery: Discovery | BlockDiscovery) -> Iterator[str]:
    yield discovery.formula.describe_notation()
    if discovery.readings:
        max_deviation = max(
            abs(r.measured[w][0] - x) for r in discovery.readings for w, x in r.weights.items()
        )
        yield (
            f"The fitted weights lay within {max_deviation:.0e} of these fractions, and predict a "
            f"held-out probe to {discovery.error:.0e}."
        )
    probed = list(dict.fromkeys(word for reading in discovery.readings for word in reading.probed))
    if probed and isinstance(discovery, Discovery):
        suffix = f" and {len(probed) - 3} more" if probed[3:] else ""
        examples = ", ".join(
            format_brackets({word: Fraction(1)}).lstrip("-i") for word in probed[:3]
        )
        yield f"Fitted on the probe models, as they add no term to this model: {examples}{suffix}."


def _render_remainders(discovery: Discovery | BlockDiscovery) -> Iterator[RenderableType]:
    if discovery.frame is not None and not discovery.frame.converged:
        yield "That frame did not converge. The formula does not depend on it."
    elif remainders := discovery.remainders:
        is_blocks = isinstance(discovery, BlockDiscovery)
        names = {"kick": "K", "hamiltonian": "H_eff - H0" if is_blocks else "H_F"}
        rows = [(names[part], *(f"{x:.1e}" for x in norms)) for part, norms in remainders.items()]
        orders = map(str, range(discovery.certified_order + 1))
        yield render_table(("remainder after order", *orders), rows)
        kick = remainders["kick"]
        if len(kick) > 2 and kick[-1] > min(_MAX_REMAINDER, max(kick[-3], _NEGLIGIBLE_REMAINDER)):
            cause = "V is too large for the gaps" if is_blocks else "the frequency is too low"
            yield Text(f"The series diverges at these values: {cause}.", "yellow")
