"""`symfloq learn`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import symfloq as sf
from symfloq.cli import options, run_files
from symfloq.cli.output import CommandResult, ResultWriter

if TYPE_CHECKING:
    from symfloq.learning import LearnedFrame
    from symfloq.learning.local.frame import LocalFrame

_MAX_PRINTED_TERMS = 12


def run_learn(
    model: options.ModelName,
    gauge: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="magnus, or van_vleck, as by default for an infinite sum."
        ),
    ] = None,
    seed: options.SeedOption = 0,
    tolerance: Annotated[
        float | None, typer.Option(help="The residual to reach: 1e-8, or 1e-12 with --polish.")
    ] = None,
    polish: Annotated[
        bool,
        typer.Option("--polish", help="Finish by optimizing the kick's time samples directly."),
    ] = False,
    recipe: Annotated[
        str, typer.Option(metavar="NAME", help="default, or paper for Michishita's own training.")
    ] = "default",
    blocks: Annotated[
        str | None,
        typer.Option(
            metavar="OPERATOR",
            help="Decouple this operator's eigenspaces (Schrieffer-Wolff). H may be static.",
        ),
    ] = None,
    reach: Annotated[
        int | None, typer.Option(help="Use only Pauli strings that span at most this many bonds.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            parser=options.parse_path,
            help="The frame.json of a run to start from.",
        ),
    ] = None,
    width: Annotated[int | None, typer.Option(help="The width of the network.")] = None,
    steps: Annotated[int | None, typer.Option(help="The maximum number of training steps.")] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Stop after this time, and keep the best frame."),
    ] = None,
    device: options.DeviceOption = "cpu",
    settings: options.SetOption = None,
    sites: options.SitesOption = None,
    boson_levels: options.BosonLevelsOption = None,
    as_json: options.JsonFlag = False,
    output_directory: options.OutputDirectory = None,
    overwrite: options.OverwriteFlag = False,
) -> None:
    """Train a recurrent network to find the frame in which the Hamiltonian is static.

    The exit status is 1 if training does not converge. Ctrl-C stops it; the best frame so far is
    still shown and written.

    \b
    Examples:
      symfloq learn two-spin
      symfloq learn two-spin --set Omega=2 --set xi=1 --out results
      symfloq learn chain.toml --sites infinite --reach 2
      symfloq learn examples/hubbard.toml --blocks "Z0*Z2 + Z1*Z3"
    """
    writer = ResultWriter(run_files.LEARN, as_json, output_directory, overwrite)
    definition = options.load_model_with_options(model, settings, sites, boson_levels=boson_levels)

    from symfloq.learning.training import INTERRUPTED

    # The output's first line reports a failure to converge.
    with warnings.catch_warnings(action="ignore", category=sf.NotConvergedWarning):
        frame = sf.learn(
            definition.hamiltonian,
            definition.values,
            seed,
            gauge=gauge,
            tolerance=tolerance,
            polish=polish,
            recipe=recipe,
            objective=None
            if blocks is None
            else sf.BlockDiagonal(definition.parse_operator(blocks)),
            reach=reach,
            start=None if start is None else sf.load(start),
            width=width,
            steps=steps,
            time_limit=time_limit,
            device=device,
        )
    is_local = definition.hamiltonian.is_infinite
    result = CommandResult(
        (_format_local_frame if is_local else _format_frame)(frame),
        lambda: (_build_local_summary if is_local else _build_summary)(frame),
        {"frame.json": lambda path: sf.save(frame, path)},
        {"frame": lambda: sf.plot(frame)},
        seed=seed,
        converged=frame.converged or frame.failure == INTERRUPTED,
    )
    writer.write_result(definition, result)
    if frame.failure == INTERRUPTED:
        raise typer.Exit(130)


def _format_frame(frame: LearnedFrame) -> list[str]:
    import numpy as np

    from symfloq.report.leading_terms import find_leading_terms

    register, min_weight = frame.drive.register, min(max(frame.residual, 1e-12), 1e-3)
    residual_definition = (
        "time variation of H_r over that of H" if frame.gauge else "coupling of the blocks"
    )
    lines = [
        "Converged." if frame.converged else f"NOT converged: {frame.failure}.",
        f"residual  {frame.residual:.1e} ({residual_definition}; tolerance {frame.tolerance:g})",
    ]
    if frame.polished:
        lines.append(
            f"          after polishing; the network alone reached {frame.network_residual:.1e}"
        )
    lines.append(
        f"network   width {frame.network.width}, outputs {frame.space.size}, "
        f"times {len(frame.times)}, steps {frame.steps}, restarts {frame.restarts}"
    )
    lines += ["", "The largest terms of the effective Hamiltonian:"]
    for words, (weight,) in find_leading_terms(
        register, frame.hamiltonian[None], _MAX_PRINTED_TERMS, min_weight
    ):
        lines.append(f"  {weight:15.8g}  {words}")
    time_count = max(len(frame.times), 64) if register.dimension <= 64 else 16
    times = np.arange(time_count) / time_count * frame.period if frame.frequency else [0.0]
    kicks = find_leading_terms(register, frame.kick(times), _MAX_PRINTED_TERMS, min_weight)
    peak_note = ", each at its peak" if frame.frequency else ""
    lines += ["", f"The largest terms of the kick{peak_note}:" if kicks else "The kick is zero."]
    lines += [f"  {weights[np.abs(weights).argmax()]:15.3g}  {words}" for words, weights in kicks]
    energies = np.array2string(frame.quasienergies, precision=8, threshold=16, suppress_small=True)
    return [*lines, "", "Quasienergies:" if frame.frequency else "Energies:", energies]


def _format_local_frame(frame: LocalFrame) -> list[str]:
    terms = sorted(frame.hamiltonian.terms(), key=lambda term: -abs(term[1]))[:_MAX_PRINTED_TERMS]
    return [
        "Converged." if frame.converged else f"NOT converged: {frame.failure}.",
        f"residual  {frame.residual:.2e} on the infinite lattice, at reach {frame.reach}",
        "",
        "The largest terms of the effective Hamiltonian:",
        *(f"  {float(weight):15.8g}  {word}" for word, weight in terms),
    ]


def _build_local_summary(frame: LocalFrame) -> dict[str, Any]:
    names = "converged failure residual residual_error discarded_weight reach gauge frequency"
    summary = {name: getattr(frame, name) for name in names.split()}
    return summary | {"hamiltonian": str(frame.hamiltonian), "history": frame.history.tolist()}


def _build_summary(frame: LearnedFrame) -> dict[str, Any]:
    names = "converged failure residual network_residual tolerance polished gauge recipe seed steps"
    return {
        **{name: getattr(frame, name) for name in [*names.split(), "restarts", "frequency"]},
        "width": frame.network.width,
        "quasienergies": frame.quasienergies.tolist(),
        "hamiltonian": {
            "real": frame.hamiltonian.real.tolist(),
            "imag": frame.hamiltonian.imag.tolist(),
        },
        "history": frame.history.tolist(),
    }
