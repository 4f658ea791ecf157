"""The choice of the unit cell and of the order, by competing runs of infinite DMRG."""

from collections.abc import Sequence
from contextlib import suppress
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from symfloq.errors import ConvergenceError, InputError
from symfloq.ground_states.dmrg.charges import ChargeSector, EmptySectorError
from symfloq.ground_states.dmrg.mean_field import (
    ProductState,
    minimize_product_energy,
    select_distinct_minima,
)
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.infinite.problem import InfiniteProblem, PeriodicTerms
from symfloq.ground_states.infinite.tenpy_run import CellModel, InfiniteRun
from symfloq.ground_states.infinite.uniform_mps import InfiniteSolution, UniformMPS

_INITIAL_BOND = 8
_RUN_COUNTS = {8: 3, 16: 2}
"""The runs that continue after each bond dimension; after a larger one, only the best."""
_MAX_SCREENING_ITERATIONS = 3
_MAX_RUN_CELL, _MAX_MEAN_FIELD_CELL = 6, 12
"""Cells up to the first size get a run, and up to the second if they lower the mean field."""
_MAX_DENSITY_CELL = 64
"""The largest cell that is tried to fit the densities of a sector."""
_FIRST_ITERATIONS, _OTHER_ITERATIONS = 60, 10
"""Of the mean field. In the first cell it must rank orders that a weak field separates."""
_BASIS_SAMPLE_COUNT = 1024
_RESOLUTION = 1e-12
"""The relative difference below which two energies are equal."""
_MAX_PRODUCT_EXCESS = 1e-6
"""A product state is the result if the best run ends above it by at most this relative energy."""


class _Start(NamedTuple):
    """A product state of a cell, with its energy per site."""

    model: CellModel
    vectors: ProductState
    energy: float = np.inf


def find_ground_state(
    problem: InfiniteProblem, terms: PeriodicTerms, settings: DMRG, initial: InfiniteSolution | None
) -> InfiniteSolution:
    """Return the state of lowest energy over several cells and orders, or continue `initial`.

    Raises:
        ConvergenceError: If the discarded weight or the drift of the energy is too large.
    """
    rng = np.random.default_rng(settings.seed)
    sizes = _list_cell_sizes(problem, len(initial.state) if initial else None)
    models = [CellModel(problem, terms, size) for size in sizes]
    settings.validate_cell(models[0].dims)
    starts = _list_starts(models, rng)
    product = min(starts, key=lambda start: start.energy + _penalize_cell(start.model, 0))
    product_state = UniformMPS.from_product_state(product.vectors)
    if not models[0].scale:
        return InfiniteSolution(0.0, 0.0, 0.0, product_state)
    if initial and (run := _create_warm_run(models[0], initial, settings, rng)):
        runs, bond = [run], max(_INITIAL_BOND, *run.psi.chi)
    else:
        runs = [InfiniteRun(m, m.create_mps(v, rng), settings.cutoff) for m, v, _ in starts]
        bond = _INITIAL_BOND
    # The bond dimension doubles, and runs that cannot win are dropped.
    while len(runs) > 1 or bond < settings.bond_dimension:
        bond = min(bond, settings.bond_dimension)
        # A gapless chain must be long, and it grows fastest while its bonds are small.
        iteration_count = _MAX_SCREENING_ITERATIONS if runs[1:] else settings.max_sweeps // 2
        for run in runs:
            run.grow_chain(bond, iteration_count, is_final=False)
        # Sweeps converge slowly among degenerate product states, as in a ferromagnet.
        excess = min(run.energy for run in runs) - product.energy
        if -_RESOLUTION <= excess / product.model.scale <= _MAX_PRODUCT_EXCESS:
            return InfiniteSolution(product.energy, float(abs(excess)), 0.0, product_state)
        run_count = _RUN_COUNTS.get(bond, 1) if bond < settings.bond_dimension else 1
        runs, bond = _select_runs(runs)[:run_count], 2 * bond
    runs[0].grow_chain(settings.bond_dimension, settings.max_sweeps, is_final=True)
    return _validate_run(runs[0], settings)


def _list_cell_sizes(problem: InfiniteProblem, initial_size: int | None) -> list[int]:
    """Return ascending sizes that fit the model and its densities. TeNPy needs two sites."""
    if size := problem.unit_cell or initial_size:
        size = max(lcm(size, problem.period), 2)
        try:
            problem.create_sector(size)
        except EmptySectorError:
            raise InputError(
                f"no state with a unit cell of {size} sites has the densities in sector."
            ) from None
        return [size]
    for step in range(problem.period, max(_MAX_DENSITY_CELL, problem.period) + 1, problem.period):
        with suppress(EmptySectorError):
            problem.create_sector(step)
            return list(range(max(step, 2), max(_MAX_MEAN_FIELD_CELL, 3 * step) + 1, step))
    raise InputError(
        f"no state with a unit cell of up to {_MAX_DENSITY_CELL} sites has the densities in "
        "sector. Its values are per site here, and must be simple fractions, such as 1/3."
    )


def _list_starts(models: Sequence[CellModel], rng: np.random.Generator) -> list[_Start]:
    """Return a uniform state and each order of the first cell, and the best order of the others."""
    first, *others = models
    uniform = [np.linspace(1, 0.5, dim) + 0.15 * rng.normal(size=dim) for dim in first.dims]
    starts = [*_find_product_states(first, rng, _FIRST_ITERATIONS), _Start(first, uniform)]
    for index, model in enumerate(others):
        start = _find_product_states(model, rng, _OTHER_ITERATIONS)[0]
        is_lowest = start.energy < min(s.energy for s in starts) - 1e-4 * model.scale
        if is_lowest or not index or model.size <= _MAX_RUN_CELL:
            starts.append(start)
    return starts


def _find_product_states(
    model: CellModel, rng: np.random.Generator, iteration_count: int
) -> list[_Start]:
    """Return distinct product states of low energy, lowest first."""
    size, terms = model.size, model.terms
    if model.sector:
        return [_find_basis_state(model, model.sector, rng)]
    sublattices = [position % size for position in range(len(model.register.dims))]
    minima = minimize_product_energy(terms, sublattices, np.array(model.dims), rng, iteration_count)
    minima = select_distinct_minima(minima, terms) or minima[:1]
    return [_Start(model, vectors[:size], energies.sum() / size) for energies, vectors in minima]


def _find_basis_state(model: CellModel, sector: ChargeSector, rng: np.random.Generator) -> _Start:
    """Return the lowest of a random sample of the cell's basis states in `sector`."""
    indices, levels = np.zeros(_BASIS_SAMPLE_COUNT, int), []
    for transitions in sector.transitions:
        targets = transitions[indices]
        levels.append((rng.random(targets.shape) + (targets >= 0)).argmax(axis=1))
        indices = transitions[indices, levels[-1]]
    diagonals = [matrix.diagonal().real for matrix in model.terms.matrices]
    energies = np.zeros(_BASIS_SAMPLE_COUNT)
    for word, c in model.terms.weights.items():
        energies += c * prod(diagonals[k][levels[i % model.size]] for i, k in word)
    best = energies.argmin()
    vectors = [np.eye(dim)[row[best]] for dim, row in zip(model.dims, levels, strict=True)]
    return _Start(model, vectors, energies[best] / model.size)


def _create_warm_run(
    model: CellModel, initial: InfiniteSolution, settings: DMRG, rng: np.random.Generator
) -> InfiniteRun | None:
    """Return a run from `initial`, or None if it lacks the charges that the sector needs."""
    if not model.sector:
        psi = model.perturb_state(initial.state, rng)
    elif initial.checkpoint is not None and model.size == initial.checkpoint.L:
        psi = initial.checkpoint.copy()
        psi.canonical_form()  # Environments of other tensors would rescale the energy.
    else:
        return None
    return InfiniteRun(model, psi, settings.cutoff)


def _select_runs(runs: Sequence[InfiniteRun]) -> list[InfiniteRun]:
    """Return the distinct runs that are within their error of the lowest, the best first."""
    lowest = min(runs, key=lambda run: run.energy)
    error = lowest.missing_weight + min(lowest.energy_drift / lowest.model.scale, 1e-6)
    selected: list[InfiniteRun] = []
    for run in sorted(runs, key=lambda run: run.energy + _penalize_cell(run.model, error)):
        is_competitive = run.energy <= lowest.energy + run.energy_error + lowest.energy_error
        is_duplicate = any(
            abs(run.energy - other.energy) <= (error + _RESOLUTION) * run.model.scale
            for other in selected
        )
        if not selected or (is_competitive and not is_duplicate):
            selected.append(run)
    return selected


def _penalize_cell(model: CellModel, truncation_error: float) -> float:
    """Return the energy per site that a larger cell may gain from the truncation alone."""
    return (truncation_error + 100 * _RESOLUTION) * model.scale * np.log2(model.size)


def _validate_run(run: InfiniteRun, settings: DMRG) -> InfiniteSolution:
    if run.truncation_error > settings.max_truncation:
        raise ConvergenceError(
            f"at bond dimension {settings.bond_dimension}, infinite DMRG discards a weight of "
            f"{run.truncation_error:.1e} > max_truncation = {settings.max_truncation:g}. Raise "
            "bond_dimension."
        )
    if run.state is None or run.energy_drift > 10 * settings.max_truncation * run.model.scale:
        raise ConvergenceError(
            f"infinite DMRG has not converged with a unit cell of {run.model.size} sites: the "
            f"energy per site still varies by {run.energy_drift:.1e}. Give a unit_cell that fits "
            "the order, fix the density with sector, or raise max_sweeps."
        )
    checkpoint = run.psi if run.model.sector else None
    state = run.state.select_order()
    return InfiniteSolution(run.energy, run.energy_error, run.truncation_error, state, checkpoint)
