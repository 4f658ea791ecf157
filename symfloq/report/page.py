"""The self-contained HTML report of a run."""

import platform
from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader

from symfloq import __version__
from symfloq.algebra import Operator
from symfloq.algebra.text import latex_layout, printing
from symfloq.drives.sequences import Pulse
from symfloq.io.model_files import ModelDefinition
from symfloq.report.mathml import typeset_rows

_LIBRARIES = ("numpy", "scipy", "sympy", "python-flint", "torch", "scikit-learn", "xarray")
_MAX_ROWS = 120
_MODEL_BUDGET = printing.MAX_DISPLAY_SIZE // 2
_MASTER_EQUATION = (
    r"\dot\rho &= -i[H, \rho] + \sum_{A, B} \gamma[A, B] "
    r"\left(A \rho B - \frac{1}{2} \{B A, \rho\}\right),"
    r"\qquad \gamma[B, A] = \gamma[A, B]^*",
)


def _format_model_rows(model: ModelDefinition) -> list[str]:
    """Return the Hamiltonian, its two parts or its steps, and the jumps, as lines of LaTeX."""
    if model.lindbladian is not None:
        return [*_MASTER_EQUATION, *model.lindbladian.format_latex_rows(budget=_MODEL_BUDGET)]
    operators: list[tuple[str, Operator]] = []
    if model.split is not None:
        operators += [("H_0", model.split.unperturbed), ("V", model.split.perturbation)]
    elif isinstance(model.hamiltonian, Operator):
        operators.append(("H", model.hamiltonian))
    rows = []
    for name, operator in operators:
        rows += printing.format_equation_rows(name, operator, _MODEL_BUDGET)
    steps = () if isinstance(model.hamiltonian, Operator) else model.hamiltonian.steps
    names: dict[Operator, str] = {}
    for number, step in enumerate(steps, 1):
        name = f"{'G' if isinstance(step, Pulse) else 'H'}_{{{number}}}"
        summands = [names.setdefault(step.operator, name)]
        if summands == [name]:
            summands = printing.list_latex_summands(step.operator, _MODEL_BUDGET)
        duration = printing.typeset_scalar(step.duration)
        note = r"\text{(pulse)}" if isinstance(step, Pulse) else rf"\text{{for }} {duration}"
        *lines, last = latex_layout.format_equation(name, summands)
        rows += [*lines, rf"{last} \qquad {note}"]
    return rows


def _format_settings(model: ModelDefinition) -> dict[str, str]:
    """Format the lattice and the truncation of `model`, by their keys in a model file."""
    settings = {} if model.lattice is None else {"lattice": repr(model.lattice)}
    if isinstance(levels := model.boson_levels, Mapping):
        settings["boson_levels"] = "; ".join(
            f"{count} on site {', '.join(map(str, site))}" for site, count in levels.items()
        )
    elif levels:
        settings["boson_levels"] = str(levels)
    if "max_truncation" in model.solver_options:
        settings["max_truncation"] = str(model.solver_options["max_truncation"]).lower()
    return settings


def render_page(
    command: str,
    model: ModelDefinition | None,
    seed: int | None,
    formulas: Sequence[str],
    text: str,
    image_paths: Sequence[Path],
) -> str:
    """Render the HTML report from lines of LaTeX, the terminal's text and PNG files."""
    model_rows = [] if model is None else _format_model_rows(model)
    environment = Environment(loader=PackageLoader("symfloq.report", "."), autoescape=True)
    return environment.get_template("page.html").render(
        command=command,
        model=model,
        model_rows=typeset_rows(model_rows[:_MAX_ROWS]),
        omitted_model_rows=len(model_rows[_MAX_ROWS:]),
        source=model and str(model.hamiltonian),
        settings={} if model is None else _format_settings(model),
        seed=seed,
        formulas=typeset_rows(formulas[:_MAX_ROWS]),
        omitted=len(formulas[_MAX_ROWS:]),
        text=text,
        figures={path.stem: b64encode(path.read_bytes()).decode() for path in image_paths},
        versions={
            "symfloq": __version__,
            "Python": platform.python_version(),
            **{name: version(name) for name in _LIBRARIES},
        },
    )
