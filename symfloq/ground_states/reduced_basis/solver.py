"""The ground levels of a family, each point by the cheapest method that is guaranteed to apply."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfloq.ground_states.exact.levels import ClassicalLevels, Levels
from symfloq.ground_states.family import HamiltonianFamily
from symfloq.ground_states.reduced_basis.bounds import split_along_longest_axis
from symfloq.ground_states.reduced_basis.fidelity import (
    compute_classical_susceptibility,
    compute_susceptibility,
)
from symfloq.ground_states.reduced_basis.greedy import GreedySolver
from symfloq.symmetry.hilbert_space import SymmetricSpaces
from symfloq.symmetry.sectors import Sector
from symfloq.threads import use_single_blas_thread

_MAX_MERGED_POINTS = 3
"""Up to this many points of one sign pattern are cheaper to add to the search of all sectors."""


@dataclass(frozen=True)
class PartialSolution:
    """The levels at `points`, which are the ground levels where `is_valid`."""

    points: np.ndarray
    is_valid: np.ndarray
    levels: Levels
    susceptibility: np.ndarray
    """One row for each parameter that the family has weight derivatives for."""
    direct_solve_count: int
    """How many of the points were solved directly."""


class FamilySolver:
    """Iterates over partial solutions, in which every point is valid exactly once."""

    def __init__(self, family: HamiltonianFamily, report_progress: Callable[[int], None]) -> None:
        self.family, self.report_progress, self.dims = family, report_progress, family.register.dims
        self._spaces = SymmetricSpaces(family.operators, family.register, family.constraints)
        self.symmetry = self._spaces.symmetry

    def __iter__(self) -> Iterator[PartialSolution]:
        family = self.family
        is_quantum = family.weights[:, family.is_quantum].any(axis=1)
        if not is_quantum.all():
            yield self._solve_classical(np.flatnonzero(~is_quantum))
        points = np.flatnonzero(is_quantum)
        if self.symmetry.is_isotropic and len(points):
            # The minimal |Sz| contains every energy, and every state of a level of minimal spin.
            incomplete_points = []
            for solution in self._solve_quantum(points, slice(1)):
                is_complete = solution.levels.has_minimal_spin(self.dims)
                incomplete_points.append(solution.points[solution.is_valid & ~is_complete])
                yield replace(solution, is_valid=solution.is_valid & is_complete)
            points = np.concatenate(incomplete_points)
            self.report_progress(-len(points))
        if len(points):
            yield from self._solve_quantum(points, slice(None))

    def _solve_classical(self, points: np.ndarray) -> PartialSolution:
        family = self.family.select_points(points)
        levels = ClassicalLevels(
            family.operators, self.symmetry, family.weights, family.constraints
        )
        self.report_progress(len(points))
        is_valid = np.ones(len(points), bool)
        return PartialSolution(
            points, is_valid, levels, compute_classical_susceptibility(family, levels), 0
        )

    def _solve_quantum(self, points: np.ndarray, charges: slice) -> Iterator[PartialSolution]:
        # Whether the Perron-Frobenius theorem holds depends only on the signs of the weights.
        signs = np.where(self.family.is_quantum, np.sign(self.family.weights[points]), 1)
        patterns, pattern_indices, counts = np.unique(
            signs, axis=0, return_inverse=True, return_counts=True
        )
        frustrated_points: list[np.ndarray] = []
        for pattern_index in np.argsort(-counts, kind="stable"):
            pattern_points = points[pattern_indices.ravel() == pattern_index]
            use_sign_rule = len(pattern_points) > _MAX_MERGED_POINTS or sum(
                map(len, frustrated_points)
            ) < len(pattern_points)
            sectors = (
                self._find_perron_sectors(patterns[pattern_index], charges)
                if use_sign_rule
                else None
            )
            if sectors is None:
                frustrated_points.append(pattern_points)
                continue
            for solution in self._search_sectors(pattern_points, sectors):
                # A Perron sector is degenerate only if some matrix elements are below resolution.
                is_nondegenerate = np.ones(len(solution.points), bool)
                for states in solution.levels.states:
                    is_nondegenerate &= (
                        np.bincount(states.points, minlength=len(is_nondegenerate)) <= 1
                    )
                frustrated_points.append(solution.points[solution.is_valid & ~is_nondegenerate])
                self.report_progress(-len(frustrated_points[-1]))
                yield replace(solution, is_valid=solution.is_valid & is_nondegenerate)
        if any(map(len, frustrated_points)):
            space = self._spaces.abelian_space
            blocks = [
                block for charge in space.charges[charges] for block in space.get_blocks(charge)
            ]
            sectors = [sector for block in blocks for sector in block.sectors]
            yield from self._search_sectors(np.concatenate(frustrated_points), sectors)

    def _find_perron_sectors(self, signs: np.ndarray, charges: slice) -> list[Sector] | None:
        sectors, space = [], self._spaces.select_sign_rule_space(signs)
        for charge in space.charges[charges]:
            for block in space.get_blocks(charge):
                if (sector := block.find_perron_sector(signs)) is None:
                    return None
                sectors.append(sector)
        return sectors

    def _search_sectors(
        self, points: np.ndarray, sectors: Sequence[Sector]
    ) -> Iterator[PartialSolution]:
        """Search `sectors`; if the bases reach their size limit, bisect the remaining points."""
        regions = [points]
        while regions:
            points = regions.pop()
            family = self.family.select_points(points)
            solver = GreedySolver(family, sectors)
            # Threads would only wait for each other on the many small matrices.
            with use_single_blas_thread():
                solver.solve_points(self.report_progress)
                susceptibilities = compute_susceptibility(family, solver)
            is_solved = ~np.isnan(solver.energies)
            levels = Levels(self.symmetry, solver.energies, solver.collect_states())
            yield PartialSolution(
                points, is_solved, levels, susceptibilities, len(solver.snapshots)
            )
            del solver, levels
            if not is_solved.all():
                regions += split_along_longest_axis(
                    points[~is_solved], family.coordinates[~is_solved]
                )
