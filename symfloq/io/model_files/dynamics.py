"""The entries that describe the dynamics: steps and pulses, a perturbation, and jumps."""

from collections.abc import Callable
from functools import partial
from typing import Any

from symfloq.algebra import Graph, Lattice, Operator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.parsing.parser import parse_scalar
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.drives.lindbladian import Lindbladian
from symfloq.drives.sequences import pulse
from symfloq.drives.shapes import SHAPES
from symfloq.errors import InputError, suggest_close_match
from symfloq.expansion.rotation import rotate
from symfloq.io.model_files.definition import PerturbationSplit
from symfloq.io.model_files.entries import (
    parse_number,
    parse_operator_entry,
    parse_site,
    prefix_errors,
    validate_formula,
    validate_table,
)

SPLIT_KEYS = ("perturbation", "conserved", "subspace")


def parse_step(position: int, entry: Any, parse: Callable[[str], Operator]) -> Any:
    with prefix_errors(f"entry {position} of the sequence"):
        validate_table(entry, "the entry", ("hamiltonian", "duration", "pulse", "ideal", "shape"))
        duration = parse_scalar(validate_formula(entry.get("duration", 0), "duration"))
        if entry.keys() == {"hamiltonian", "duration"}:
            return parse_operator_entry(entry, "hamiltonian", parse), duration
        if "pulse" in entry and ("duration" in entry or entry.keys() <= {"pulse", "ideal"}):
            generator, ideal, background = (
                parse_operator_entry(entry, key, parse) if key in entry else None
                for key in ("pulse", "ideal", "hamiltonian")
            )
            shape = _parse_shape(entry.get("shape", "rectangular"))
            return pulse(
                generator, ideal, duration=duration, shape=shape, background=background or 0
            )
        raise InputError("give either a hamiltonian and a duration, or a pulse.")


def _parse_shape(shape: Any) -> Any:
    """Return the name of a shape, its samples, or its formula in t."""
    if isinstance(shape, list):
        return [parse_number("a sample of shape", sample) for sample in shape]
    if (text := validate_formula(shape, "shape")).strip().lower() in SHAPES:
        return text.strip().lower()
    with prefix_errors("shape"):
        formula = parse_scalar(text)
    if formula.free_symbols and TIME not in map(str, formula.free_symbols):
        raise InputError(
            f"shape is one of {', '.join(SHAPES)}, a formula in t, or a list of samples; got "
            f"{shape!r}.{suggest_close_match(text, SHAPES)}"
        )
    return formula


def parse_split(
    table: dict[str, Any], model: Any, parse: Callable[[str], Operator]
) -> PerturbationSplit | None:
    """Return the entries for `block_diagonalize`. `model` is the hamiltonian, in its frame."""
    if "perturbation" not in table:
        for key in table.keys() & SPLIT_KEYS:
            raise InputError(f'{key} needs a perturbation = "..." beside the hamiltonian.')
        return None
    if table.keys() & {"sequence", "jumps", "cell_jumps"}:
        raise InputError("a model with a perturbation has neither a sequence nor jumps.")
    perturbation = parse_operator_entry(table, "perturbation", parse)
    if "frame" in table:  # The frame's own term, -dK/dt, is already in `model`.
        frame = parse_operator_entry(table, "frame", parse)
        perturbation = rotate(perturbation, frame) + frame.diff()
    if (conserved := table.get("conserved")) is not None:
        texts = conserved if isinstance(conserved, list) else [conserved]
        conserved = [
            parse_operator_entry({"conserved": text}, "conserved", parse) for text in texts
        ]
    if isinstance(subspace := table.get("subspace"), dict):
        subspace = {parse_site(key, "subspace"): levels for key, levels in subspace.items()}
    return PerturbationSplit(model, perturbation, conserved, subspace)


def parse_jumps(
    table: dict[str, Any], model: Any, lattice: Lattice | None, parse: Callable[..., Operator]
) -> Lindbladian | None:
    """Return the open system of the keys `jumps` and `cell_jumps`, or None without them."""

    def parse_list(key: str, **options: Any) -> list[Operator]:
        if not isinstance(texts := table.get(key, []), list):
            raise InputError(f'{key} must be a list, such as ["sqrt(gamma)*Sm0"]; got {texts!r}.')
        return [parse_operator_entry({key: text}, key, partial(parse, **options)) for text in texts]

    jumps, cell_jumps = parse_list("jumps"), parse_list("cell_jumps", lattice=None)
    if not jumps and not cell_jumps:
        return None
    if "sequence" in table or "frame" in table:
        raise InputError(
            "a model with jumps has a hamiltonian, and neither a sequence nor a frame."
        )
    if model.is_infinite:
        if jumps:
            raise InputError("an infinite model takes cell_jumps, which repeat in every cell.")
        return Lindbladian(model, cell_jumps)
    generator = Lindbladian(model, jumps).generator
    if cell_jumps:
        if lattice is None or isinstance(lattice, Graph):
            raise InputError("cell_jumps need a [lattice] with translations. List jumps instead.")
        zero = Operator(TranslationInvariantSpace(lattice.cell))
        generator += Lindbladian(zero, cell_jumps).on(lattice).generator
    return Lindbladian.from_generator(generator)
