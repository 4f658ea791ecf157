"""Ground levels at many points by the greedy reduced basis method.

A point is certified when each sector either has a lower bound above the ground energy, or has a
Ritz vector whose residual over a lower bound on its gap is below `MAX_ANGLE`. By the Davis-Kahan
theorem that bounds its angle to the sector's exact ground state. Any other point is solved directly
and becomes a snapshot, which enlarges the bases and tightens the bounds.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from symfloq.ground_states.exact.levels import SectorStates
from symfloq.ground_states.exact.sector_search import (
    DEGENERACY_TOLERANCE,
    SectorSearch,
    SectorSpectrum,
)
from symfloq.ground_states.family import HamiltonianFamily
from symfloq.ground_states.reduced_basis import bounds
from symfloq.ground_states.reduced_basis.reduced_model import ReducedBasis
from symfloq.ground_states.reduced_basis.sector_states import SectorTracker
from symfloq.symmetry.sectors import OrbitBlock, Sector

MAX_ANGLE = 4e-7
"""The error of an expectation value is at most twice this, times the operator's norm."""

_BOUND_TIGHTNESS = 0.45
"""See `SectorSearch`. Tighter bounds cost Lanczos steps, and looser ones cost snapshots."""
_BATCH_SIZE, _SAMPLE_SIZE, _TILE_SIZE = 8, 100, 700
"""Point counts of a direct solve (the SIMD lanes), a training sample and a tile of a full pass."""
_MAX_BASIS_SIZE, _MAX_BYTES = 440, 2**31
"""Beyond these limits, splitting the points between new bases is cheaper than growing a basis."""


@dataclass(frozen=True)
class _UncertifiedPoints:
    """Points that failed certification, with the data for a direct solve at [point, sector].

    If `is_required`, the sector's lowest state must be computed. `lower_bounds` bounds its other
    states, where the bound is reusable, and `gaps` the distance of the required state to them.
    `guesses` holds estimates of the two lowest energies.
    """

    points: np.ndarray
    errors: np.ndarray
    is_required: np.ndarray
    lower_bounds: np.ndarray
    gaps: np.ndarray
    guesses: np.ndarray

    @classmethod
    def create_unbounded(cls, points: np.ndarray, sector_count: int) -> _UncertifiedPoints:
        zeros = np.zeros((len(points), sector_count))
        initial_guesses = np.full((*zeros.shape, 2), np.inf)
        return cls(points, np.ones(len(points)), zeros > 0, zeros - np.inf, zeros, initial_guesses)

    def select_rows(self, rows: Any) -> _UncertifiedPoints:
        return _UncertifiedPoints(*(getattr(self, field.name)[rows] for field in fields(self)))


class GreedySolver:
    """Solves the points of a family in `sectors`, which must contain the ground level."""

    def __init__(self, family: HamiltonianFamily, sectors: Sequence[Sector]) -> None:
        self.weights, self.scales, self.sectors = family.weights, family.scales, sectors
        self.snapshots = bounds.SnapshotBounds(family.weights, family.coordinates, len(sectors))
        self.coordinates = self.snapshots.coordinates
        self.energies = np.full(len(self.weights), np.nan)
        self.trackers: dict[int, SectorTracker] = {}
        self._probes: dict = {}

    def solve_points(self, report_progress: Callable[[int], None]) -> None:
        """Solve points until all are certified or the bases reach their size limit.

        The bases are trained on a small sample until they certify most new points, and only then
        applied to all remaining ones, so that easy points are certified while the bases are small.
        """
        point_count = len(self.weights)
        # Only at the first points must every sector be searched, and a line needs few of them.
        count = 3 if self.coordinates.shape[1] == 1 else _BATCH_SIZE
        initial_points = np.array(bounds.select_farthest_points(self.coordinates, count))
        self._solve_snapshots(
            _UncertifiedPoints.create_unbounded(initial_points, len(self.sectors))
        )
        report_progress(len(initial_points))
        queue = np.random.default_rng(0).permutation(np.flatnonzero(np.isnan(self.energies)))
        sample, pass_rate = queue[:0], 0.0
        tile_size = min(_TILE_SIZE, 1 + 2**21 // len(self.sectors))
        while len(queue) + len(sample) and not self._exceeds_size_limit():
            if pass_rate > 0.5:
                is_dense = len(queue) > point_count / 2
                for tile in bounds.split_into_tiles(queue, self.coordinates, tile_size):
                    report_progress(len(tile) - len(self._certify_points(tile, is_dense).points))
                queue, pass_rate = queue[np.isnan(self.energies[queue])], 0.0
            new_points, queue = np.split(queue, [max(_SAMPLE_SIZE - len(sample), _BATCH_SIZE)])
            points = np.r_[sample, new_points]
            uncertified = self._certify_points(points)
            failed = uncertified.points
            if len(new_points):
                pass_rate += (1 - np.isin(new_points, failed).mean() - pass_rate) / 2
            if len(failed) >= _BATCH_SIZE or (len(failed) and not len(queue)):
                self._solve_snapshots(uncertified.select_rows(self._select_snapshots(uncertified)))
            # The sample keeps the points with the largest errors.
            failed = failed[np.argsort(-uncertified.errors, kind="stable")]
            failed = failed[np.isnan(self.energies[failed])]
            sample, deferred = np.split(failed, [_SAMPLE_SIZE - 2 * _BATCH_SIZE])
            queue = np.r_[queue, deferred]
            report_progress(len(points) - len(sample) - len(deferred))

    def _select_snapshots(self, uncertified: _UncertifiedPoints) -> list[int]:
        """Select the next points to solve directly: far apart, and with large errors."""
        count = _BATCH_SIZE * (1 + (len(self.snapshots) > 60) + len(self.snapshots) // 400)
        return bounds.select_farthest_points(
            self.coordinates[uncertified.points], count, uncertified.errors
        )

    def collect_states(self) -> list[SectorStates]:
        """Collect the ground states of the certified points."""
        return [tracker.compress_states() for tracker in self.trackers.values() if tracker.points]

    def _exceeds_size_limit(self) -> bool:
        rows = [tracker.basis.rows for tracker in self.trackers.values()]
        return max(map(len, rows)) > _MAX_BASIS_SIZE or sum(r.nbytes for r in rows) > _MAX_BYTES

    def _compute_ritz_values(
        self, points: np.ndarray, lower_bounds: np.ndarray, is_dense: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute Ritz values and residuals at [point, sector], except in excluded sectors."""
        values, residuals = np.full(lower_bounds.shape, np.inf), np.zeros(lower_bounds.shape)
        margins, best_sector = (
            DEGENERACY_TOLERANCE * self.scales[points],
            lower_bounds.argmin(axis=1),
        )
        for is_best_sector in (True, False):
            for s, tracker in self.trackers.items():
                is_candidate = lower_bounds[:, s] <= values.min(axis=1) + margins
                rows = np.flatnonzero(is_candidate & ((best_sector == s) == is_best_sector))
                if len(rows):
                    ritz_results = tracker.compute_ritz_values(
                        points[rows], self.weights[points[rows]], lower_bounds[rows, s], is_dense
                    )
                    values[rows, s], residuals[rows, s] = ritz_results
        return values, residuals

    def _certify_points(self, points: np.ndarray, is_dense: bool = False) -> _UncertifiedPoints:
        """Accept the points whose error bound is below `MAX_ANGLE`, and return the others."""
        scales = self.scales[points, None]
        margins = DEGENERACY_TOLERANCE * scales
        lower_bounds, sum_bounds, guesses = self.snapshots.interpolate_bounds(points, margins)
        values, residuals = self._compute_ritz_values(points, lower_bounds, is_dense)

        # E_1 ≥ (bound on E_0 + E_1) - E_0, and E_0 is at most the Ritz value.
        ground_estimates, gaps = values.min(axis=1, keepdims=True), sum_bounds - 2 * values
        has_gap = gaps > 10 * margins
        angles = np.divide(residuals, gaps, out=np.ones(gaps.shape), where=has_gap).clip(max=1)
        # Temple's bound, with a margin for a residual that was underestimated by half.
        temple_bounds = np.where(angles < 1, values - 4 * residuals * angles, -np.inf)
        is_candidate = np.maximum(lower_bounds, temple_bounds) <= ground_estimates + margins
        errors = np.where(is_candidate, angles, 0).max(axis=1)
        is_certified = errors <= MAX_ANGLE
        self.energies[points[is_certified]] = ground_estimates[is_certified, 0]
        for s, tracker in self.trackers.items():
            is_ground = values[:, s] <= (ground_estimates + margins)[:, 0]
            tracker.accept_points(points[is_certified & is_ground].tolist())

        # More snapshots exclude a sector that lies higher, but not a degenerate one.
        min_lower_bounds = lower_bounds.min(axis=1, keepdims=True)
        interpolation_gap, has_value = (
            np.minimum(ground_estimates - min_lower_bounds, scales),
            values < np.inf,
        )
        bound_offsets = lower_bounds - min_lower_bounds
        is_required = is_candidate & (has_value | (bound_offsets < 0.05 * interpolation_gap))
        # A bound whose margin exceeds the interpolation gap need not be recomputed.
        bound_margins = np.where(is_required, gaps, bound_offsets - interpolation_gap / 20)
        reusable_bounds = np.where(is_required, sum_bounds - values, lower_bounds)
        reusable_bounds[~(bound_margins > interpolation_gap + 1e6 * margins)] = -np.inf
        guesses += np.where(has_value, values - guesses[..., 0], interpolation_gap)[..., None]
        gaps = np.where(is_required & has_gap, gaps, 0)
        result = _UncertifiedPoints(points, errors, is_required, reusable_bounds, gaps, guesses)
        return result.select_rows(~is_certified)

    def _initialize_spectra(self, uncertified: _UncertifiedPoints) -> list[list[SectorSpectrum]]:
        """Create the initial bounds and start vectors of a direct solve, at [point][sector]."""
        spectra = [
            [SectorSpectrum(s, k) for s in self.sectors] for k in range(len(uncertified.points))
        ]
        for k, s in np.ndindex(uncertified.is_required.shape):
            spectrum, lower_bound = spectra[k][s], float(uncertified.lower_bounds[k, s])
            spectrum.lower_bound, spectrum.is_bound_tight = lower_bound, lower_bound > -np.inf
            spectrum.estimate, spectrum.second_estimate = uncertified.guesses[k, s]
            spectrum.is_required = bool(uncertified.is_required[k, s])
            spectrum.tolerance = MAX_ANGLE / 40 * uncertified.gaps[k, s]
        for s, tracker in self.trackers.items():
            rows = np.flatnonzero(uncertified.is_required[:, s])
            starts = tracker.guess_coordinates(uncertified.points[rows]) @ tracker.basis.rows
            for k, start in zip(rows, starts, strict=True):
                spectra[k][s].start = start
        return spectra

    def _solve_snapshots(self, uncertified: _UncertifiedPoints) -> None:
        """Solve points directly, in all sectors, and add them as snapshots."""
        points, spectra = uncertified.points, self._initialize_spectra(uncertified)
        is_last = np.isnan(self.energies).sum() == len(points)
        search = SectorSearch(
            self.weights[points], self.scales[points], 0 if is_last else _BOUND_TIGHTNESS
        )
        # Required sectors go first, since their energies let the others end early.
        for is_required in (True, False):
            by_block: dict[OrbitBlock, list[SectorSpectrum]] = defaultdict(list)
            for s, k in np.argwhere(np.equal(uncertified.is_required, is_required).T):
                by_block[self.sectors[s].block].append(spectra[k][s])
            for block_spectra in by_block.values():
                search.search_sectors(block_spectra)

        lower_bounds = [[s.lowest_two_bounds for s in row] for row in spectra]
        guesses = [[[*s.energies, s.estimate, s.estimate][:2] for s in row] for row in spectra]
        self.snapshots.add_snapshots(points, np.array(lower_bounds), np.array(guesses))
        self.energies[points] = [min(e for s in row for e in s.energies) for row in spectra]
        level_cutoffs = self.energies[points] + DEGENERACY_TOLERANCE * self.scales[points]
        for s, sector in enumerate(self.sectors):
            states = [
                (int(point), energy <= level_cutoff, vector)
                for point, level_cutoff, row in zip(points, level_cutoffs, spectra, strict=True)
                for energy, vector in zip(row[s].energies, row[s].vectors, strict=True)
                if row[s].is_required or energy <= level_cutoff
            ]
            if states:
                if s not in self.trackers:
                    self.trackers[s] = SectorTracker(
                        ReducedBasis(sector, self._probes), self.coordinates
                    )
                self.trackers[s].add_states(states)
