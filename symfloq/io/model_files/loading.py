"""`load_model`: a built-in model by its name, or the top level of a TOML file."""

from dataclasses import replace
from functools import partial
from inspect import signature
from os import PathLike
from typing import Any

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.symbols import transliterate_name
from symfloq.algebra.parsing.parser import MAX_LENGTH, parse_model
from symfloq.drives.sequences import Sequence, sequence
from symfloq.errors import InputError, TooLargeError, suggest_close_match
from symfloq.expansion.rotation import rotate
from symfloq.files import expand_path
from symfloq.io.model_files.definition import LATTICE_SUM, ModelDefinition
from symfloq.io.model_files.dynamics import SPLIT_KEYS, parse_jumps, parse_split, parse_step
from symfloq.io.model_files.entries import parse_operator_entry, prefix_errors, validate_table
from symfloq.io.model_files.lattices import list_lengths, parse_lattice, parse_size
from symfloq.io.toml_text import parse_toml
from symfloq.models import BUILT_IN_MODELS

_MODEL_KEYS = ("hamiltonian", "sequence", "frame", "lattice", "jumps", "cell_jumps", *SPLIT_KEYS)
_TRUNCATION_KEYS = ("boson_levels", "max_truncation")


def load_model(source: str | PathLike[str], sites: Any = None) -> ModelDefinition:
    """Load a built-in model or a TOML model file.

    Args:
        source: A name that `symfloq models` lists, or the path of a file.
        sites: Overrides the size of the model's lattice: 12, (4, 4), "4x4" or "infinite".

    Returns:
        The model, with the attributes `name`, `hamiltonian`, `values`, `grid`, `lattice`,
        `boson_levels`, `sector`, `solver_options`, `lindbladian`, `split`, `bounds`, `target`
        and `target_values`.

    Raises:
        InputError: If the file cannot be read or is invalid, or if `sites` does not apply.
    """
    sites = parse_size(sites)
    if source in BUILT_IN_MODELS:
        return _load_built_in(str(source), sites)
    path = expand_path("source", source)
    try:
        if path.stat().st_size > MAX_LENGTH:
            raise TooLargeError(f"{path} is larger than the limit of {MAX_LENGTH} bytes.")
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(
            f"{source} is neither a file nor a built-in model."
            f"{suggest_close_match(str(source), BUILT_IN_MODELS)}"
            f" The built-in models are {', '.join(BUILT_IN_MODELS)}."
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the encoding UTF-8.") from None
    with prefix_errors(str(path)):
        return _parse_model_table(path.stem, parse_toml(text), sites)


def _load_built_in(name: str, sites: Any) -> ModelDefinition:
    entry = BUILT_IN_MODELS[name]
    if sites is not None and entry.sites is None:
        raise InputError(f"{name} has a fixed size.")
    size = entry.sites if sites is None else sites
    lengths = list_lengths(size)
    if len(lengths) > 1 + ("ny" in signature(entry.build).parameters):
        raise InputError(
            f"{name} cannot have the size {'x'.join(map(str, lengths))}. Give one number."
        )
    hamiltonian = entry.build(*lengths)
    grid = {key: np.linspace(*axis) for key, axis in entry.grid.items()}
    definition = ModelDefinition(name, hamiltonian, dict(entry.values), grid)
    return definition.apply_options({"boson_levels": entry.boson_levels})


def _parse_model_table(name: str, table: dict[str, Any], sites: Any) -> ModelDefinition:
    validate_table(
        table,
        "the file",
        (*_MODEL_KEYS, *_TRUNCATION_KEYS, "sector", "values", "grid", "bounds", "target"),
    )
    top_level_keys = {*_MODEL_KEYS, *_TRUNCATION_KEYS}
    if "target" not in str([table.get(key) for key in _MODEL_KEYS if key != "lattice"]):
        top_level_keys.add("target")  # It is not the name of a parameter.
    for section in ("lattice", "values", "grid", "sector", "bounds"):
        entries = validate_table(table.get(section, {}), section)
        for key in entries.keys() & top_level_keys:
            raise InputError(f"{key} is under [{section}]. Move it to the top of the file.")
    if ("hamiltonian" in table) == ("sequence" in table):
        raise InputError('give either hamiltonian = "..." or the entries of a [[sequence]].')
    lattice = (
        parse_lattice(table.get("lattice", {}), sites) if "lattice" in table or sites else None
    )
    names = [*table.get("values", {}), *table.get("grid", {}), *table.get("bounds", {})]
    parse = partial(
        parse_model, lattice=lattice, parameters={*names, *map(transliterate_name, names)}
    )
    model: Operator | Sequence
    if "sequence" in table:
        if not isinstance(table["sequence"], list) or "frame" in table:
            raise InputError("a sequence is a list of [[sequence]] entries, and takes no frame.")
        model = sequence(
            [parse_step(k, entry, parse) for k, entry in enumerate(table["sequence"], 1)]
        )
    else:
        model = parse_operator_entry(table, "hamiltonian", parse)
        if "frame" in table:
            model = rotate(model, parse_operator_entry(table, "frame", parse))
    if (split := parse_split(table, model, parse)) is not None:
        model = split.unperturbed + split.perturbation
    if sites is not None and not LATTICE_SUM.search(str({**table, "sector": None, "target": None})):
        raise InputError("the model has no sum(...) over a lattice, so its size is fixed.")
    lindbladian = parse_jumps(table, model, lattice, parse)
    definition = ModelDefinition(name, model, lattice=lattice, lindbladian=lindbladian, split=split)
    if "target" in table:
        definition = replace(definition, target=parse_operator_entry(table, "target", parse))
    definition = definition.apply_options(table).apply_bounds(table.get("bounds", {}))
    return definition.apply_settings(table.get("values", {}), table.get("grid", {}))
