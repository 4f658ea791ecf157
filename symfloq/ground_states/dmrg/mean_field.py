"""Periodic product states that are local minima of the energy: one for each competing order."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.symmetry.detection import Factors

ProductState = Sequence[np.ndarray]
type _Minimum = tuple[np.ndarray, ProductState]
_MAX_CELL_SIZE, _START_COUNT, _ITERATION_COUNT, _RANGE_COUNT = 6, 16, 10, 5
"""These need only suggest orders to DMRG, so small cells and a few iterations are sufficient."""


def find_mean_field_minima(
    operator: SiteTerms, register: Register, rng: np.random.Generator
) -> list[ProductState]:
    """Return up to four low-energy minima, lowest first.

    Minima are equivalent if the terms of each range have equal energies, as in symmetry images.
    """
    shape, minima = register.shape, []
    positions = np.indices(shape).reshape(len(shape), -1).T
    for cell in product(*(range(1, min(side, _MAX_CELL_SIZE) + 1) for side in shape)):
        if prod(cell) <= _MAX_CELL_SIZE:
            site_keys = np.c_[positions % cell, register.dims]
            keys, sublattices = np.unique(site_keys, axis=0, return_inverse=True)
            minima += minimize_product_energy(operator, sublattices.tolist(), keys[:, -1], rng)
    return [state for _, state in select_distinct_minima(minima, operator)]


def select_distinct_minima(minima: list[_Minimum], operator: SiteTerms) -> list[_Minimum]:
    """Return up to four of `minima` that are low and not equivalent, lowest first."""
    terms, matrices = operator.weights, operator.matrices
    traces = [matrix.diagonal().mean() for matrix in matrices]
    mean = sum(c * prod(traces[a] for _, a in word) for word, c in terms.items()).real
    lowest = min(energies.sum() for energies, _ in minima)
    energy_scale = mean - lowest
    # Real arithmetic is faster, so a real state precedes an equivalent complex one.
    penalty = 1e-3 * energy_scale
    minima.sort(key=lambda entry: entry[0].sum() + penalty * np.iscomplexobj(entry[1][0]))
    distinct: list[_Minimum] = []
    for energies, state in minima:
        is_new = all(abs(energies - other).sum() > energy_scale / 8 for other, _ in distinct)
        if is_new and energies.sum() <= lowest + energy_scale / 5:
            distinct.append((energies, state))
    return distinct[:4]


def find_packed_states(
    operator: SiteTerms, sector: ChargeSector, energy: float
) -> list[ProductState]:
    """Return the phase-separated basis states of `sector` that compete with a state of `energy`.

    Sweeps move a conserved charge slowly, so they do not reach these from a uniform state.
    """

    def compute_energy(weights: Sequence[np.ndarray]) -> float:
        return sum(
            c * prod(weights[i] @ operator.matrices[k].diagonal().real for i, k in word)
            for word, c in operator.weights.items()
        )

    dims = list(map(len, sector.site_charges))
    states = [
        [np.eye(dim)[level] for dim, level in zip(dims, configuration, strict=True)]
        for configuration in sector.list_packed_configurations()
    ]
    mean = compute_energy([np.full(dim, 1 / dim) for dim in dims])
    return [state for state in states if compute_energy(state) <= energy + (mean - energy) / 3]


def minimize_product_energy(
    operator: SiteTerms,
    sublattices: list[int],
    dims: np.ndarray,
    rng: np.random.Generator,
    iteration_count: int = _ITERATION_COUNT,
) -> list[_Minimum]:
    """Return minima that are uniform on each sublattice, with their energies by term range."""
    terms, matrices = operator.weights, operator.matrices
    cell_terms: dict[tuple[int, Factors], float] = defaultdict(float)
    for word, c in terms.items():
        term_range = min(word[-1][0] - word[0][0], _RANGE_COUNT - 1)
        cell_terms[term_range, tuple((sublattices[site], a) for site, a in word)] += c.real
    local_terms = defaultdict(list)
    for (_, word), c in cell_terms.items():
        for k, (sublattice, letter) in enumerate(word):
            local_terms[sublattice].append((c, letter, word[:k] + word[k + 1 :]))
    vectors: dict[int, np.ndarray] = {}
    values: dict[tuple[int, int], np.ndarray] = {}

    def update_sublattice(sublattice: int, rows: np.ndarray) -> None:
        vectors[sublattice] = rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        for letter in {letter for _, letter, _ in local_terms[sublattice]}:
            values[sublattice, letter] = np.vecdot(rows, rows @ matrices[letter].T).real

    for sublattice, dim in enumerate(dims):
        real, imaginary = rng.normal(size=(2, _START_COUNT, dim))
        imaginary[::2] = 0
        update_sublattice(sublattice, real + 1j * imaginary)
    for _, (sublattice, dim) in product(range(iteration_count), enumerate(dims)):
        local_fields: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(_START_COUNT))
        for c, letter, others in local_terms[sublattice]:
            local_fields[letter] += c * prod(values[factor] for factor in others)
        field = np.zeros((_START_COUNT, dim, dim), complex)
        for letter, strength in local_fields.items():
            field += strength[:, None, None] * matrices[letter]
        update_sublattice(sublattice, np.linalg.eigh(field)[1][..., 0])
    energies = np.zeros((_START_COUNT, _RANGE_COUNT))
    for (term_range, word), c in cell_terms.items():
        energies[:, term_range] += c * prod(values[factor] for factor in word)
    cells = [[vectors[j][k] for j in range(len(dims))] for k in range(_START_COUNT)]
    cells = [cell if any(v.imag.any() for v in cell) else [v.real for v in cell] for cell in cells]
    return [(e, [cell[j] for j in sublattices]) for e, cell in zip(energies, cells, strict=True)]
