"""The finite lattices on which the design of an infinite sum is refined and verified."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from symfloq.algebra import Lattice, Operator, Values
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.algebra.spaces.permutation_invariant import SITE_COUNT
from symfloq.arguments import validate_real
from symfloq.drives.finite_lattices import (
    create_small_lattice,
    is_all_to_all,
    resolve_sites,
    select_graph,
)
from symfloq.drives.sequences import Sequence, get_operators
from symfloq.errors import InputError

_VERIFICATION_DIMENSION = 256
"""Larger than the lattice of the refinement, so that a fit to that one's size shows."""


@dataclass(frozen=True)
class FiniteInstance:
    """For a finite model, both lattices are None."""

    scalar_values: Values
    """The user's values, without those of a complete graph's couplings."""
    lattice: Lattice | None = None
    small_lattice: Lattice | None = None
    is_lattice: bool = False
    """Whether the model is translation-invariant."""
    couplings: Mapping[str, float] = field(default_factory=dict)
    given_couplings: dict[str, float] = field(default_factory=dict)
    """Those of `couplings` that were not drawn."""


def select_instance(
    model: Operator | Sequence, target: Operator, values: Values, sites: Any
) -> FiniteInstance:
    """Choose the lattices. Couplings without a value are drawn with magnitudes near 1.

    Raises:
        InputError: If `sites` is neither a count nor a lattice.
    """
    if not model.is_infinite:
        return FiniteInstance(values)
    operators = [*get_operators(model), target]
    sites = resolve_sites(operators, sites)
    if sites is not None and not (isinstance(sites, Lattice) and sites.shape):
        raise InputError(f"sites must be a count or a finite lattice; got {sites!r}.")
    if not is_all_to_all(operators):
        lattice = sites or create_small_lattice(operators, _VERIFICATION_DIMENSION)
        return FiniteInstance(values, lattice, create_small_lattice(operators), True)
    graph, finite_values = select_graph(operators, values, sites)
    scalars = model.metadata.symbols.keys() | target.metadata.symbols.keys()
    names = sorted((model.on(graph).parameters | target.on(graph).parameters) - scalars)
    resolved = resolve_values(finite_values, {*names, *scalars})
    rng = np.random.default_rng(0)
    drawn = (rng.choice([-1, 1], len(names)) * rng.uniform(0.5, 1.5, len(names))).round(2).tolist()
    given = {name: validate_real(name, resolved.pop(name)) for name in names if name in resolved}
    couplings = dict(zip(names, drawn, strict=True)) | given
    if SITE_COUNT in model.parameters | target.parameters:
        if sites is None and not given and SITE_COUNT not in map(str, values or ()):
            raise InputError(f"the design depends on {SITE_COUNT}. Give it a value, or give sites.")
        resolved[SITE_COUNT] = len(graph.sites)
    return FiniteInstance(resolved, graph, graph, False, couplings, given)
