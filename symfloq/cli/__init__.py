"""The command line. Heavy libraries are imported only when a command runs."""

import sys
from io import TextIOWrapper

import typer

from symfloq import __version__
from symfloq.cli import (
    critical,
    derive,
    design,
    discover,
    evolve,
    heating,
    learn,
    listing,
    phases,
    quasienergies,
    spectrum,
    train,
)
from symfloq.errors import InputError, PartialResultError, SymfloqError

app = typer.Typer(
    help="Effective Hamiltonians, learned frames, dynamics, drive design and phase diagrams.",
    epilog="Start with: symfloq discover two-spin",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("derive")(derive.run_derive)
app.command("learn")(learn.run_learn)
app.command("train")(train.run_train)
app.command("discover")(discover.run_discover)
app.command("evolve")(evolve.run_evolve)
app.command("heating")(heating.run_heating)
app.command("quasienergies")(quasienergies.run_quasienergies)
app.command("design")(design.run_design)
app.command("spectrum")(spectrum.run_spectrum)
app.command("phases")(phases.run_phases)
app.command("critical")(critical.run_critical)
app.command("models")(listing.list_models)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"symfloq {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: bool = typer.Option(
        False, "--version", help="Show the version.", callback=_print_version, is_eager=True
    ),
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command. The exit status is 2 for bad input, and 1 for a run that did not converge."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the encoding of a Windows pipe may lack Ω
    try:
        app(arguments, prog_name="symfloq")
    except SymfloqError as error:
        message = f"{error.reason}." if isinstance(error, PartialResultError) else error
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
