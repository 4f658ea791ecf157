"""The ground level of a long chain, from DMRG runs with different initial states."""

from collections.abc import Callable
from functools import cached_property
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.errors import ConvergenceError
from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.isotropic import has_same_order, solve_with_magnetisation
from symfloq.ground_states.dmrg.mean_field import (
    ProductState,
    find_mean_field_minima,
    find_packed_states,
)
from symfloq.ground_states.dmrg.mps import MatrixProductState, MPSSolution
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.dmrg.tenpy_chain import DMRGProblem, DMRGRun
from symfloq.ground_states.exact.sector_search import DEGENERACY_TOLERANCE
from symfloq.ground_states.multiplet import (
    MAX_EXTRA_STATES,
    MIN_GAP_RATIO,
    Multiplet,
    find_multiplet,
)
from symfloq.symmetry.detection import Terms

MAX_DEGENERACY = 64
"""Each state takes a run orthogonal to all the others, so the cost is quadratic in this."""


class DMRGLevel:
    """Orthogonal states of the lowest energy that DMRG finds.

    A single run stays in the phase of its initial state, and finds one state of a level. Further
    runs, from each mean-field minimum and from random states, are orthogonal to it, and join the
    level or replace it. `find_images` gives product states near a state's symmetry images.
    """

    def __init__(
        self,
        terms: Terms,
        register: Register,
        settings: DMRG,
        sector: ChargeSector | None,
        find_images: Callable[[MatrixProductState], list[ProductState]],
        is_isotropic: bool = False,
    ) -> None:
        self._problem = problem = DMRGProblem(terms, register, settings, sector)
        first = DMRGRun(problem, problem.create_uniform_state(), is_growing=True)
        self._can_defer = self._has_deferred_runs = False
        if is_isotropic:
            first, self._can_defer = solve_with_magnetisation(first, terms, register)
        self._runs = [first if is_isotropic else first.minimize_energy()]
        if sector:
            starts = find_packed_states(problem.terms, sector, first.energy * problem.scale)
        else:
            starts = find_mean_field_minima(problem.terms, register, problem.rng)
        self._starts = [*starts, None]
        for start in self._starts:
            while self._compute_gain(run := self._run_contender(DMRGRun(problem, start))) > 1:
                self._runs = [run]
            self._runs += [run] * (self._compute_gain(run) >= -1)
        if len(self._runs) == 1 and not self._has_deferred_runs:
            run = self._run_contender(self._runs[0].create_perturbed_run())
            gain = self._compute_gain(run)
            self._runs = self._runs * (gain <= 1) + [run] * (gain >= -1)
        self.solution: MPSSolution = self._runs[0].solution
        # The last states of a level are the hardest to reach, so a random start is repeated.
        is_degenerate = len(self._runs) > 1 or self._has_deferred_runs
        self._pending_starts = [None, *self._starts] if is_degenerate else []
        self._pending_starts += find_images(self.solution.state)

    def find_states(self, search: bool = True) -> list[MatrixProductState]:
        """Return the states of the level; without `search`, only those already computed."""
        while search and self._pending_starts and len(self._runs) <= MAX_DEGENERACY:
            run = self._run_orthogonal(self._pending_starts[-1])
            if self._compute_gain(run) < -1:
                self._pending_starts.pop()
                continue
            self._require_not_lower(run)
            if len(self._runs) == 1:
                self._pending_starts.insert(0, None)
            self._runs.append(run)
        if len(self._runs) > MAX_DEGENERACY:
            raise ConvergenceError(
                f"the ground level has more than {MAX_DEGENERACY} states, which DMRG cannot count "
                'or average over. Lift the degeneracy with a small term, or use solver="exact".'
            )
        return [run.solution.state for run in self._runs]

    @property
    def degeneracy(self) -> int:
        """The number of states."""
        return len(self.find_states())

    @property
    def gap(self) -> float:
        """The distance to the lowest state outside the level; infinite if there is none."""
        run = self._first_excited_run
        return run.solution.energy - self.solution.energy if run else np.inf

    @cached_property
    def multiplet(self) -> Multiplet:
        """The nearly degenerate lowest states. Each state beyond the level takes further runs."""
        run, runs = self._first_excited_run, list(self._runs)
        # The gap above a multiplet is at most the cost of changing two sites.
        max_width = 4 * self._problem.terms.site_norm_bound / MIN_GAP_RATIO
        while run:
            runs.append(run)
            is_last = len(runs) > len(self._runs) + MAX_EXTRA_STATES
            if is_last or run.solution.energy - self.solution.energy > max_width:
                break
            run = self._find_lowest_run(runs)
        return find_multiplet([run.solution.energy for run in runs], len(self._runs))

    @cached_property
    def _first_excited_run(self) -> DMRGRun | None:
        while self.find_states() and (run := self._find_lowest_run(self._runs)):
            if self._compute_gain(run) < -1:
                return run
            self._require_not_lower(run)
            self._runs.append(run)
            self._pending_starts.append(None)
        return None

    def _find_lowest_run(self, excluded: list[DMRGRun]) -> DMRGRun | None:
        """Return the lowest state orthogonal to `excluded`, or None if they fill the space."""
        sector, lowest = self._problem.sector, None
        if len(excluded) == (sector.dimension if sector else prod(self._problem.dims)):
            return None
        for start in self._starts:
            target_energy = lowest.energy if lowest else np.inf
            run = DMRGRun(self._problem, start).minimize_energy(excluded, target_energy)
            if not run.is_pruned and run.energy < target_energy:
                lowest = run
        return lowest

    def _run_orthogonal(self, start: ProductState | None) -> DMRGRun:
        """Optimize a state orthogonal to the level. It is pruned if it cannot reach its energy."""
        return DMRGRun(self._problem, start).minimize_energy(self._runs, self._runs[0].energy)

    def _defer_run(self, run: DMRGRun) -> bool:
        """Return whether `run` has the order of the first state, and so can only join its level."""
        if not self._can_defer or run.energy < self._runs[0].energy:
            return False
        states = self._runs[0].solution.state, run.extract_state()
        is_deferred = has_same_order(self._problem.terms, *states)
        self._has_deferred_runs |= is_deferred
        return is_deferred

    def _run_contender(self, run: DMRGRun) -> DMRGRun:
        """Optimize `run` orthogonal to the level. Return a lower state if it leads to one."""
        if run.minimize_energy(self._runs, self._runs[0].energy, self._defer_run).is_pruned:
            return run
        superposition = self._runs[0].minimize_superposition(run, self._compute_resolution(run) / 4)
        if superposition and self._compute_gain(superposition) > 1:
            return superposition
        return run.minimize_energy() if self._compute_gain(run) > 1 else run

    def _compute_resolution(self, run: DMRGRun) -> float:
        """Return the smallest energy difference between `run` and the level that is significant."""
        first = self._runs[0]
        truncation_error = run.truncation_error + first.truncation_error
        return min(truncation_error, 1e-3 / first.psi.L) + 10 * DEGENERACY_TOLERANCE

    def _compute_gain(self, run: DMRGRun) -> float:
        """Return how far `run` lies below the level, in units of the resolution."""
        if run.is_pruned:
            return -np.inf
        return (self._runs[0].energy - run.energy) / self._compute_resolution(run)

    def _require_not_lower(self, run: DMRGRun) -> None:
        if self._compute_gain(run) > 10:
            raise ConvergenceError(
                f"DMRG found a state {self.solution.energy - run.solution.energy:.1e} below "
                "its ground-state energy. Try another seed, as in DMRG(seed=1)."
            )
