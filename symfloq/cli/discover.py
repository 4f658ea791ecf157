"""`symfloq discover`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import CommandResult, ResultWriter, format_model
from symfloq.errors import InputError

if TYPE_CHECKING:
    from symfloq.discovery.blocks.discover import BlockDiscovery
    from symfloq.discovery.result import Discovery
    from symfloq.io.model_files import ModelDefinition
    from symfloq.regression.operator_fit import OperatorFit


def run_discover(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A TOML file, a name that `symfloq models` lists, or an .npz file of samples.",
        ),
    ],
    order: Annotated[
        int | None,
        typer.Option(help="The highest order: by default 3, 4 for blocks, 1 for a strong drive."),
    ] = None,
    gauge: Annotated[
        str | None, typer.Option(metavar="NAME", help="magnus (the default) or van_vleck.")
    ] = None,
    blocks: Annotated[
        str | None,
        typer.Option(
            metavar="OPERATOR",
            help="Decouple this operator's eigenspaces (Schrieffer-Wolff). By default they are "
            "those of the hamiltonian of a static model with a perturbation.",
        ),
    ] = None,
    strong: Annotated[
        bool | None,
        typer.Option(
            "--strong/--no-strong",
            help="Keep all orders in the amplitude, as Bessel functions. By default the values "
            "decide.",
        ),
    ] = None,
    harmonics: Annotated[
        int | None, typer.Option(help="The last Bessel function to keep of a strong drive.")
    ] = None,
    network: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Read the terms and figures from this trained network."),
    ] = None,
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="The regression engine: sparse, pysr or auto.")
    ] = "sparse",
    noise: Annotated[
        float | None, typer.Option(help="For samples: the noise level of a coefficient.")
    ] = None,
    frequency: Annotated[
        str | None,
        typer.Option(metavar="FORMULA", help="For samples with times: their frequency."),
    ] = None,
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    seed: options.SeedOption = 0,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Learn rotating frames, and find their exact formula. Or fit an operator to samples.

    An .npz file holds the array `matrices`, one array for each parameter, and perhaps `times` and
    `spins`.

    \b
    Examples:
      symfloq discover two-spin
      symfloq discover model.toml --order 4 --gauge van_vleck --out results
      symfloq discover examples/hubbard.toml --blocks "Z0*Z2 + Z1*Z3"
      symfloq discover two-spin --network network.json
      symfloq discover samples.npz --engine pysr
    """
    has_samples = Path(model).suffix.lower() == ".npz"
    writer = ResultWriter(
        run_files.FIT if has_samples else run_files.DISCOVER, as_json, output_directory, overwrite
    )
    keywords: dict[str, Any] = {"engine": engine, "seed": seed}
    failure = None
    if has_samples:
        model_options = order, gauge, blocks, strong, harmonics, network
        if settings or sites or any(option is not None for option in model_options):
            raise InputError(
                "--set, --sites, --order, --gauge, --blocks, --strong, --harmonics and --network "
                "are for models, not for samples."
            )
        samples = sf.load_samples(model)
        try:
            fit = sf.fit_operator(**samples, noise=noise, frequency=frequency, **keywords)
        except sf.NoLawError as error:
            fit, failure = error.best, error.reason
        writer.write_result(None, _build_fit_result(fit, seed, failure))
        return
    if noise is not None or frequency is not None:
        raise InputError("--noise and --frequency are for an .npz file of samples, not for models.")
    definition = options.load_model_with_options(model, settings, sites)
    keywords |= {"gauge": gauge, "strong": strong, "harmonics": harmonics}
    keywords["objective"] = _create_objective(definition, blocks)
    if network is not None:
        keywords["network"] = sf.load(network)
    try:
        discovery = sf.discover(definition.hamiltonian, definition.values, order, **keywords)
    except sf.NotCertifiedError as error:
        discovery, failure = error.best, error.reason
    writer.write_result(definition, _build_discovery_result(definition, discovery, seed, failure))


def _create_objective(model: ModelDefinition, blocks: str | None) -> Any:
    """`BlockDiagonal` for the option `blocks`, or for a static model with a perturbation."""
    if blocks is not None:
        return sf.BlockDiagonal(model.parse_operator(blocks))
    if model.split is None or not model.split.perturbation.is_static:
        return None
    if model.split.conserved is not None:
        raise InputError("discover does not take the key conserved. Give one operator as --blocks.")
    return sf.BlockDiagonal(model.split.unperturbed)


def _build_discovery_result(
    model: ModelDefinition, discovery: Discovery | BlockDiscovery, seed: int, failure: str | None
) -> CommandResult:
    from symfloq.algebra import Operator
    from symfloq.algebra.text import printing
    from symfloq.cli.rendering import render_discovery

    def format_rows(max_length: int | None) -> list[str]:
        lines = discovery.formula.format_latex_rows()
        for n in range(discovery.certified_order + 1):
            if n and isinstance(kick := discovery.get_term("kick", n), Operator):
                lines += printing.format_equation_rows(f"K_{n}", kick, max_length)
            lines += printing.format_equation_rows(
                f"H_{n}", discovery.hamiltonian_term(n), max_length
            )
        return lines

    def write_latex(path: Path) -> None:
        body = " \\\\\n".join(format_rows(None))
        path.write_text(f"\\begin{{align}}\n{body}\n\\end{{align}}\n", encoding="utf-8")

    return CommandResult(
        list(render_discovery(model, discovery, failure)),
        lambda: _build_discovery_summary(discovery, failure),
        {"formula.tex": write_latex, "discovery.json": partial(sf.save, discovery)},
        {kind: partial(sf.plot, discovery, kind) for kind in discovery.figure_kinds},
        lambda: format_rows(printing.MAX_DISPLAY_SIZE // 2),
        seed,
        failure is None,
    )


def _build_discovery_summary(discovery: Any, failure: str | None) -> dict[str, Any]:
    from symfloq.discovery.blocks.discover import BlockDiscovery
    from symfloq.discovery.result import StrongDriveDiscovery

    details: dict[str, Any] = {}
    if isinstance(discovery, BlockDiscovery):
        details["response"] = str(discovery.formula.response)
        details["denominators"] = list(map(str, discovery.denominators))
    elif isinstance(discovery, StrongDriveDiscovery):
        details["rotation"], details["harmonics"] = str(discovery.rotation), discovery.harmonics
        details["sidebands"] = str(discovery.sidebands.law)
    return {
        "certified": failure is None,
        "certified_order": discovery.certified_order,
        "failure": failure,
        "gauge": discovery.certificate.gauge,
        **details,
        "formula": discovery.formula.equations(),
        "kick": format_model(discovery.kick),
        "hamiltonian": str(discovery.hamiltonian),
        "terms": [
            {
                "part": term.part,
                "order": term.order,
                "words": str(term.words),
                "wave": str(term.wave),
                "law": str(term.law),
                "error": term.error,
            }
            for term in getattr(discovery, "terms", ())
        ],
        "certificate": discovery.certificate.statements,
        "frames": discovery.frames,
        "polished": discovery.polished,
        "error": discovery.error,
        "remainders": discovery.remainders,
    }


def _build_fit_result(fit: OperatorFit, seed: int, failure: str | None) -> CommandResult:
    from symfloq.algebra.text import printing
    from symfloq.cli.fit_rendering import render_fit

    def build_summary() -> dict[str, Any]:
        terms = [
            {
                "words": str(term.words),
                "wave": str(term.wave),
                "law": str(term.law.expression),
                "found": term.law.found,
                "exact": term.law.exact,
                "error": term.law.error,
                "front": [
                    {
                        "law": str(point.expression),
                        "complexity": point.complexity,
                        "error": point.error,
                    }
                    for point in term.law.front
                ],
            }
            for term in fit.terms
        ]
        return {
            "found": fit.found,
            "exact": fit.exact,
            "failure": failure,
            "operator" if fit.found else "best_attempt": str(fit.operator),
            "error": fit.error,
            "noise": fit.noise,
            "terms": terms,
        }

    return CommandResult(
        list(render_fit(fit, failure)),
        build_summary,
        files={"fit.json": partial(sf.save, fit)},
        figures={"laws": partial(sf.plot, fit)},
        formulas=lambda: (
            printing.format_equation_rows("A", fit.operator, printing.MAX_DISPLAY_SIZE) * fit.found
        ),
        seed=seed,
        converged=fit.found,
    )
