"""Registers with more Fock states, which keep a truncation's edge away from the states in use."""

from dataclasses import replace

import numpy as np

from symfloq.algebra import Operator, Register
from symfloq.algebra.sites import BosonMode
from symfloq.drives.sequences import Sequence, get_operators
from symfloq.expansion.displacement import list_boson_powers


def get_ladder_step(model: Operator | Sequence) -> int:
    """Return the most quanta that one term of `model` adds to a boson, and at least 1."""
    words = (word for operator in get_operators(model) for word in operator.words)
    return max((abs(m - n) for word in words for m, n in list_boson_powers(word)), default=1) or 1


def add_boson_levels(register: Register, count: int) -> Register:
    """Return `register` with `count` more Fock states for each boson."""
    pairs = zip(register.algebras, register.dims, strict=True)
    algebras = tuple(BosonMode(dim + count) if isinstance(a, BosonMode) else a for a, dim in pairs)
    return Register(register.shape, tuple(a.dimension or 0 for a in algebras), algebras)


def list_contained_states(inner: Register, outer: Register) -> np.ndarray:
    """Return the index in `outer` of each basis state of `inner`, which has fewer Fock states."""
    indices = np.zeros(1, int)
    for inner_dim, outer_dim in zip(inner.dims, outer.dims, strict=True):
        indices = np.add.outer(indices * outer_dim, np.arange(inner_dim)).ravel()
    return indices


def find_reachable_blocks(is_coupled: np.ndarray, states: np.ndarray) -> list[np.ndarray]:
    """Return the connected components of the adjacency matrix `is_coupled` that have `states`."""
    from scipy.sparse.csgraph import connected_components  # Slow to import, and only for bosons.

    _, labels = connected_components(is_coupled, directed=False)
    return [np.flatnonzero(labels == label) for label in np.unique(labels[states])]


def remove_truncation(model: Operator | Sequence) -> Operator | Sequence:
    """Return `model` without the levels that `truncate_bosons` recorded."""
    if not model.metadata.has_particles:
        return model
    if isinstance(model, Sequence):
        return model.map_operators(_remove_levels)
    return _remove_levels(model)


def _remove_levels(operator: Operator) -> Operator:
    algebras = {
        site: BosonMode() if isinstance(algebra, BosonMode) else algebra
        for site, algebra in operator.metadata.site_algebras.items()
    }
    metadata = replace(operator.metadata, site_algebras=algebras)
    return Operator(operator.space, operator.words, metadata, operator.supports)
