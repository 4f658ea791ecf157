"""Ground-state measurements on the points of a sweep, by exact diagonalisation or DMRG."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from symfloq.ground_states.correlations import SPIN_AXES, ParticleCorrelations, list_axes
from symfloq.ground_states.exact.levels import Levels
from symfloq.ground_states.family import HamiltonianFamily
from symfloq.ground_states.ground_state import GroundState, solve_ground_state
from symfloq.ground_states.problem import StaticProblem
from symfloq.ground_states.reduced_basis.solver import FamilySolver
from symfloq.ground_states.truncation import FockCutoff
from symfloq.sweeps.infinite import SCHMIDT_COUNT, InfiniteMeasurer
from symfloq.sweeps.spin_moments import SpinMoments
from symfloq.symmetry.detection import Terms

Measurements = dict[str, np.ndarray]
"""Arrays with the points on their last axis. The entry `points` holds their flat grid indices."""
GAP_NAMES = ("gap", "splitting", "gap_above")
"""The properties of a `GroundState` that `gap=True` records."""


@dataclass(frozen=True, eq=False)
class MeasurementPlan:
    """What a sweep measures besides energies and correlations, at the parameter values `points`."""

    problem: StaticProblem
    fixed: Mapping[str, float]
    points: Mapping[str, np.ndarray]
    observables: Sequence[Terms]
    moments: SpinMoments
    cutoff: FockCutoff
    has_gap: bool
    has_entropy: bool
    infinite: InfiniteMeasurer | None = None
    """For an infinite system, of which `problem` is then only the window that is measured."""

    @cached_property
    def particle_correlations(self) -> ParticleCorrelations | None:
        """None for spins, whose correlations the solvers measure faster themselves."""
        register = self.problem.register
        return None if list_axes(register) == SPIN_AXES else ParticleCorrelations(register)

    @property
    def left_half(self) -> range:
        """The positions whose entropy is measured."""
        return range(len(self.problem.register.dims) // 2)

    def select_points(self, rows: np.ndarray) -> Self:
        """Restrict the plan to the point indices `rows`."""
        return replace(self, points={name: values[rows] for name, values in self.points.items()})

    def get_values(self, row: int) -> dict[str, float]:
        """Return the value of each parameter at one point."""
        return {**self.fixed, **{name: float(a[row]) for name, a in self.points.items()}}

    def solve_point(self, row: int) -> GroundState:
        """Solve one point by itself. A family's rescaled terms would not preserve the gap."""
        values, names = self.get_values(row), self.problem.hamiltonian.parameters
        return solve_ground_state(self.problem, {name: values[name] for name in names})


def allocate_measurements(family: HamiltonianFamily, plan: MeasurementPlan) -> Measurements:
    """Return arrays for all points of `family`, filled with NaN."""
    site_count, point_count = len(family.register.dims), len(family.weights)
    axes = list_axes(family.register)
    shapes: dict[str, tuple[int, ...]] = {
        "energies": (),
        "pairs": (len(axes), site_count * (site_count - 1) // 2),
    }
    shapes |= {"squares": (len(axes),), "susceptibility": (len(family.weight_derivatives),)}
    if plan.infinite:
        names = "truncation", "entropy", "correlation_length", "entanglement_degeneracy"
        shapes |= dict.fromkeys(names, ()) | {"entanglement_spectrum": (SCHMIDT_COUNT,)}
    elif plan.problem.dmrg:
        shapes |= {"entanglement": (site_count - 1,), "truncation": ()}
    else:
        shapes |= {"direct": ()}
    shapes |= {"densities": (site_count,)} if axes != SPIN_AXES else {}
    shapes |= {"moments": (len(plan.moments.words),)}
    shapes |= {"cutoff_weights": (len(plan.cutoff.first_levels),)}
    shapes |= dict.fromkeys([*GAP_NAMES] * plan.has_gap + ["entropy"] * plan.has_entropy, ())
    arrays = {name: np.full((*shape, point_count), np.nan) for name, shape in shapes.items()}
    observables = plan.infinite.observables if plan.infinite else plan.observables
    return arrays | {"observables": np.full((len(observables), point_count), np.nan, complex)}


def measure_exactly(
    indices: np.ndarray,
    family: HamiltonianFamily,
    plan: MeasurementPlan,
    advance: Callable[..., None],
) -> Iterator[Measurements]:
    """Yield batches that cover the points of `family`, whose flat grid indices are `indices`."""
    direct_solve_count, (i, j) = 0, np.triu_indices(len(family.register.dims))
    solves_each_point = plan.has_gap or plan.has_entropy
    for batch in FamilySolver(family, (lambda count: None) if solves_each_point else advance):
        direct_solve_count += batch.direct_solve_count
        if not batch.is_valid.any():
            continue
        levels, point_count, arrays = batch.levels, len(batch.points), {}
        if particles := plan.particle_correlations:
            correlations, arrays["densities"] = particles.measure_words(levels.expect_word)
        else:
            correlations = levels.compute_correlations(family.register.dims)
        expectations = [_compute_expectation(levels, terms) for terms in plan.observables]
        arrays |= {
            "points": indices[batch.points],
            "energies": levels.energies + family.constants[batch.points],
            "pairs": correlations[:, i < j],
            "squares": correlations[:, i == j].sum(axis=1),
            "susceptibility": batch.susceptibility,
            "observables": np.reshape(expectations, (-1, point_count)),
            "moments": np.reshape(
                list(map(levels.expect_word, plan.moments.words)), (-1, point_count)
            ),
            "cutoff_weights": plan.cutoff.measure_levels(levels),
            "direct": np.full(point_count, direct_solve_count / batch.is_valid.sum()),
        }
        direct_solve_count = 0
        for k in np.flatnonzero(batch.is_valid) if solves_each_point else ():
            state = plan.solve_point(batch.points[k])
            for name in GAP_NAMES if plan.has_gap else ():
                arrays.setdefault(name, np.empty(point_count))[k] = getattr(state, name)
            if plan.has_entropy:
                entropy = state.compute_entropy(plan.left_half)
                arrays.setdefault("entropy", np.empty(point_count))[k] = entropy
            advance()
        yield {name: array[..., batch.is_valid] for name, array in arrays.items()}


def measure_by_dmrg(index: int, family: HamiltonianFamily, plan: MeasurementPlan) -> Measurements:
    """Measure a family of one point. There is no warm start, so the order of points is free."""
    arrays: dict[str, Any] = {"points": index}
    if plan.infinite:
        boson_count = len(plan.cutoff.first_levels)
        arrays |= plan.infinite.measure_point(plan.get_values(0), plan.moments.words, boson_count)
    else:
        arrays |= _measure_finite_chain(family, plan)
    return {name: np.asarray(array)[..., None] for name, array in arrays.items()}


def _measure_finite_chain(family: HamiltonianFamily, plan: MeasurementPlan) -> dict[str, Any]:
    level = plan.problem.create_solver(family.combine_terms(family.weights[0]))
    i, j = np.triu_indices(len(family.register.dims))
    state = plan.solve_point(0) if plan.has_gap else None
    arrays: dict[str, Any] = {name: getattr(state, name) for name in GAP_NAMES if state}
    if particles := plan.particle_correlations:
        correlations, arrays["densities"] = particles.measure_words(level.compute_word_expectation)
    else:
        correlations = level.compute_correlations()[:, i, j]
    if plan.has_entropy:
        arrays["entropy"] = level.compute_entropy(list(plan.left_half))
    return arrays | {
        "energies": level.solution.energy + family.constants[0],
        "pairs": correlations[:, i < j],
        "squares": correlations[:, i == j].sum(axis=1),
        "observables": [
            sum(c * level.compute_word_expectation(word) for word, c in terms.items())
            for terms in plan.observables
        ],
        "moments": np.real(list(map(level.compute_word_expectation, plan.moments.words))),
        "cutoff_weights": plan.cutoff.measure_mixture(level),
        "entanglement": level.solution.state.entanglement,
        "truncation": level.solution.truncation_error,
    }


def _compute_expectation(levels: Levels, terms: Terms) -> np.ndarray:
    real = levels.compute_expectations({word: c.real for word, c in terms.items() if c.real})
    return real + 1j * levels.compute_expectations(
        {word: c.imag for word, c in terms.items() if c.imag}
    )
