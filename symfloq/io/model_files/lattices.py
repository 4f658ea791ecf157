"""The table `[lattice]`, and the sizes that override it."""

import re
from typing import Any

from symfloq.algebra import Graph, Lattice
from symfloq.algebra.lattices import LATTICE_TYPES
from symfloq.errors import InputError, suggest_close_match
from symfloq.io.model_files.entries import (
    validate_table,
)

_KEYWORDS: dict[str, tuple[str, ...]] = {"graph": ("edges", "positions"), "complete": ()}


def parse_size(sites: Any) -> Any:
    """Parse a size such as "4x4" to a count or a list. Values other than text are unchanged."""
    if not isinstance(sites, str):
        return sites
    if (text := sites.strip().lower()) == "infinite":
        return text
    try:
        lengths = [int(length) for length in re.split("[x×]", text)]
    except ValueError:
        raise InputError(f"sites takes 12, 4x4 or infinite; got {sites!r}.") from None
    return lengths[0] if len(lengths) == 1 else lengths


def list_lengths(size: Any) -> list[Any]:
    """The length of a parsed size in each direction; none for an infinite lattice."""
    if size in (None, "infinite"):
        return []
    return list(size) if isinstance(size, list | tuple) else [size]


def parse_lattice(table: Any, sites: Any) -> Lattice:
    size = parse_size(table.get("sites")) if sites is None else sites
    shape = list_lengths(size)
    default_kind = "graph" if "edges" in table else "square" if len(shape) == 2 else "chain"
    kind = str(table.get("kind", default_kind)).lower()
    if kind not in LATTICE_TYPES:
        raise InputError(
            f"the lattice's kind is one of {', '.join(LATTICE_TYPES)}; got {kind!r}."
            f"{suggest_close_match(kind, LATTICE_TYPES)}"
        )
    keywords = _KEYWORDS.get(kind, ("periodic", "cell"))
    validate_table(table, "lattice", ("kind", "sites", *keywords))
    options = {key: table[key] for key in keywords if key in table}
    if kind == "graph":
        if "edges" not in table:
            raise InputError("a graph needs edges, as in edges = [[0, 1], [1, 2]].")
        if sites is not None:
            raise InputError("the lattice is a graph, so its size is fixed.")
        return Graph(**options, site_count=size)
    is_planar = kind not in ("chain", "complete")
    if len(shape) not in (0, 2 if is_planar else 1):
        example = "[4, 4]" if is_planar else "6"
        raise InputError(f"a {kind} lattice needs sites such as {example}; got {size!r}.")
    return LATTICE_TYPES[kind](*shape, **options)
