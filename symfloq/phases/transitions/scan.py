"""The points of a scan, the choice of ring sizes, and the scan of two small rings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise
from math import lcm, log, prod

import numpy as np

from symfloq.errors import InputError, TooLargeError
from symfloq.phases.transitions.path import CouplingPath
from symfloq.phases.transitions.rings import ChargeValues, Level, Ring
from symfloq.phases.transitions.scaling import compute_exponents
from symfloq.phases.transitions.tori import Torus, count_states, has_sector, list_tori

MAX_DEGENERACY = 4
"""The largest degeneracy of a phase in which the onset of further order is found."""
_STEP_COUNT = 16
_MAX_STEP_ANGLE = 0.08
"""The direction of the vector of all couplings turns by less than this between scan points."""
_MARGIN_ANGLE = 0.4
"""The scan extends this far past each end, to reach points whose phase small rings can tell."""
_SHIFT_ANGLE = 0.12
"""On small rings, the signature of a transition may lie this far outside the interval."""
_MIN_FIDELITY, _MAX_BISECTIONS = 0.7, 5
"""A step across which the ground state's squared overlap is lower is bisected."""
_MAX_PROBE_DIMENSION, _MAX_SCAN_DIMENSION = {1: 2**13, 2: 2**16}, {1: 2**12.7, 2: 2**13}
_MAX_PERIOD = 5
_MAX_RING_COUNT = 6
LARGEST_DIMENSION = 2**22.3
"""No ring that is chosen automatically has more states: 22 spins 1/2, or 14 spins 1."""
_OVERSIZE_FACTOR = 5
"""Rings may exceed `max_dimension` by this factor if there would be fewer than four."""


def _measure_angle(path: CouplingPath, left: float, right: float) -> float:
    first, second = map(path.compute_direction, (left, right))
    return np.nan if first is None or second is None else float(np.linalg.norm(first - second))


def create_scan_points(path: CouplingPath) -> np.ndarray:
    """Create points from 0 to 1 that resolve the couplings, and sparser ones past both ends."""

    def subdivide_step(left: float, right: float, depth: int) -> list[float]:
        if depth and _measure_angle(path, left, right) > _MAX_STEP_ANGLE:
            middle = (left + right) / 2
            return subdivide_step(left, middle, depth - 1) + subdivide_step(
                middle, right, depth - 1
            )
        return [right]

    def extend_margin(end: float, step: float) -> Iterator[float]:
        x = end
        for _ in range(30):
            angle = _measure_angle(path, x, x + step)
            if np.isnan(angle):
                step /= 3
            elif angle > 1.5 * _MAX_STEP_ANGLE:
                step /= 1.7
            elif angle < 1e-3 and abs(x - end) > 0.3 and angle < _measure_angle(path, end, x) / 2:
                return  # The direction of the couplings has converged.
            else:
                yield (x := x + step)
                step *= 2.5
                if _measure_angle(path, end, x) > _MARGIN_ANGLE:
                    return

    # Irrational offsets avoid special points, at which levels are accidentally degenerate.
    offsets = 0.1 * np.sin(np.arange(_STEP_COUNT + 1) * 2.4 + 0.5)
    grid = ((np.arange(_STEP_COUNT + 1) + offsets) / _STEP_COUNT).clip(1.3e-4, 1 - 1.7e-4).tolist()
    grid[0], grid[-1] = 1.3e-4, 1 - 1.7e-4
    inner = [grid[0], *(x for step in pairwise(grid) for x in subdivide_step(*step, 9))]
    before = list(extend_margin(inner[0], inner[0] - inner[1]))
    return np.array([*before[::-1], *inner, *extend_margin(inner[-1], inner[-1] - inner[-2])])


class RingFamilies:
    """The rings of `path` with up to `max_dimension` states, grouped by the orders that they fit.

    `sizes` selects one family by its numbers of sites. `advance` is called for each new ring.
    """

    def __init__(
        self,
        path: CouplingPath,
        max_dimension: float,
        sizes: Sequence[int] | None,
        advance: Callable[[], None],
    ) -> None:
        self.path, self._max_dimension, self._sizes = path, max_dimension, sizes
        self._advance, self.has_fixed_sizes = advance, bool(sizes)
        self.points = create_scan_points(path)
        self.get_ring = cache(self._create_ring)
        self.find_soft_momentum = cache(self._find_soft_momentum)

    def enlarge_rings(self) -> bool:
        """Allow the largest rings, and keep all results. Return whether that adds any ring."""
        families = self.list_families()
        if not all(ring.is_real for ring in self._probes):
            return False  # Complex rings cost four times as much, and converge erratically.
        self._max_dimension = LARGEST_DIMENSION
        return self.list_families() != families

    def _create_ring(self, torus: Torus) -> Ring:
        self._advance()
        ring, modes = Ring(torus), self.path.fermion_indices
        if len(modes) > self.path.site_count:
            # With several flavors, one of the two boundary conditions gives an open shell.
            twisted = ring.get_twisted_ring(
                tuple(int(k in modes) for k in range(len(self.path.dims)))
            )
            energies = [
                sum(r.find_ground_level(x).energy for x in (0.21, 0.83)) for r in (ring, twisted)
            ]
            return twisted if energies[1] < energies[0] - ring.get_resolution(0.21) else ring
        return ring

    @cached_property
    def _tori(self) -> list[Torus]:
        """The tori that are small enough, and on which the sector's charges are integers."""
        limit = max(LARGEST_DIMENSION, self._max_dimension)
        cell_count = int(log(100 * limit) / log(prod(self.path.dims)))
        tori = [torus for torus in list_tori(self.path, cell_count) if count_states(torus) <= limit]
        return [torus for torus in tori if has_sector(torus)]

    @cached_property
    def _probes(self) -> list[Ring]:
        """The two small rings that are commensurate with the most orders."""
        preferred = (12, 10, 6, 4, 2) if self.path.dimension == 1 else (16, 12, 9, 8, 4, 3)
        limit = min(_MAX_PROBE_DIMENSION[self.path.dimension], 4 * self._max_dimension)
        tori = {t.cell_count: t for t in self._tori if count_states(t) <= limit}
        counts = [count for count in preferred if count in tori]
        counts = counts[: 1 + (counts[:2] in ([12, 10], [16, 12]))]
        try:
            return [self.get_ring(tori[count]) for count in counts]
        except TooLargeError:
            return []

    def _find_soft_momentum(self, x: float) -> tuple[Fraction, ...]:
        """Find the momentum of the lowest neutral excitation, in turns per cell.

        It is that of the order, or of the mode that condenses. Long periods count as 0.
        """
        zero = (Fraction(0),) * self.path.dimension
        results = []
        for ring in self._probes:
            energy, sector = ring.find_ground_level(x)
            excitations = ring.find_excitations(x, 3, False)
            gap = excitations[0].energy
            momenta = [
                tuple(
                    Fraction(k).limit_denominator(48) % 1
                    for k in ring.get_momentum(level.sector) - ring.get_momentum(sector)
                )
                for level in excitations
                if level.energy <= gap + 100 * ring.get_resolution(x)
            ]
            momenta.append((Fraction(1, ring.get_component_period(sector)) % 1,) * len(zero))
            momenta = [k for k in momenta if _get_period(k) <= _MAX_PERIOD]
            momentum = max(momenta, key=_get_period, default=zero)
            results.append((energy / ring.torus.site_count, gap, momentum))
        if (
            len(results) == 2
            and results[1][0] < results[0][0]
            and results[1][1] < results[0][1] / 4
        ):
            return results[1][2]
        return results[0][2] if results else zero

    def _allows_odd_sizes(self, points: Sequence[float]) -> bool:
        """Return whether a chain has large cells, and energies that are smooth in the length."""
        if prod(self.path.dims) < 3 or not self._probes:
            return False
        probe = self._probes[0]
        tori = [t for t in self._tori if abs(t.cell_count - probe.torus.cell_count) <= 1]
        if len(tori) < 3:
            tori = self._tori[:3]
        if len(tori) < 3 or tori[2].cell_count - tori[0].cell_count > 2:
            return False
        for x in points:
            rings = list(map(self.get_ring, tori))
            energies = [r.find_ground_level(x).energy / r.torus.cell_count for r in rings]
            gaps = [
                np.diff([level.energy for level in r.find_lowest_levels(x, 2)]).sum() for r in rings
            ]
            tolerance = 1e3 * probe.get_resolution(x)
            if np.diff(energies).min() < -tolerance or np.diff(gaps).prod() < -(tolerance**2):
                return False
        return True

    def list_families(self) -> list[list[Torus]]:
        """List the tori for each period of the orders in the interval, shortest period first."""
        if self._sizes:
            return [self._select_tori(self._sizes)]
        inner = self.points[(self.points > 0) & (self.points < 1)]
        points = inner[np.linspace(0, len(inner) - 1, 7).astype(int)].tolist()
        momenta = sorted(set(map(self.find_soft_momentum, points)), key=_get_period)
        if self.path.dimension == 1:
            periods = set(map(_get_period, momenta))
            base = 1 if periods == {1} and self._allows_odd_sizes(points[::3]) else 2
            momenta = [(Fraction(1, n),) for n in (base, *sorted(periods - {1, 2}))]
        elif len(momenta) > 1:
            momenta = [k for k in momenta if any(k)]
        families = []
        for momentum in momenta:
            tori = [t for t in self._tori if t.is_commensurate(np.array(momentum, float))]
            tori = [t for t in tori if count_states(t) <= _OVERSIZE_FACTOR * self._max_dimension]
            if self.path.dimension == 1 and len(tori) > 3 and tori[0].cell_count == 2:
                tori = tori[1:]  # Its two bonds between the same cells distort the spectrum.
            count = max(4, sum(count_states(t) <= self._max_dimension for t in tori))
            if tori[:count] not in families:
                families.append(tori[:count])
        return families

    def _select_tori(self, sizes: Sequence[int]) -> list[Torus]:
        path = self.path
        if path.dimension == 1:
            tori = [Torus(path, ((n // path.site_count,),)) for n in sizes if n >= path.site_count]
            tori = [torus for torus in tori if not torus.has_wrapped_words]
        else:
            tori = list_tori(path, sizes[-1] // path.site_count)
        available = {torus.site_count: torus for torus in tori if has_sector(torus)}
        if missing := [n for n in sizes if n not in available]:
            raise InputError(
                f"sizes has {missing[0]}, but each size must hold a whole number of cells of "
                f"{path.site_count} sites and of the charges in sector, and exceed the range of H."
                + f" These tori have {', '.join(map(str, available))} sites."
                * (path.dimension > 1)
            )
        return [available[n] for n in sizes]

    def create_scan(self, tori: list[Torus]) -> RingScan | None:
        """Create the scan of one family, or None if fewer than three of its rings are small."""
        if not self._sizes:
            block_counts = []
            for k, torus in enumerate(tori[:3]):
                try:
                    block_counts.append(len({s.block for s in self.get_ring(torus).sectors}))
                except TooLargeError:
                    tori = tori[:k]
                    break
            if len(tori) >= 3 and block_counts[2] > 1.6 * block_counts[1]:
                growth = block_counts[2] / block_counts[1]
                tori = tori[: 3 + max(0, int(log(200 / block_counts[2]) / log(1.2 * growth)))]
        if len(tori) < 3:
            return None
        limit = min(_MAX_SCAN_DIMENSION[self.path.dimension], self._max_dimension / 8)
        index = max(1, min(len(tori) - 1, sum(count_states(t) <= limit for t in tori)) - 1)
        start = (
            0
            if self._sizes or self.path.dimension > 1
            else max(0, min(index - 1, len(tori) - _MAX_RING_COUNT))
        )
        return RingScan(self, tori[start:], index - start)


def _get_period(momentum: tuple[Fraction, ...]) -> int:
    return lcm(*(component.denominator for component in momentum))


@dataclass(frozen=True)
class RingScan:
    """One family of `tori`. Those at `index` - 1 and `index` are solved at all points."""

    families: RingFamilies
    tori: list[Torus]
    index: int

    def get_ring(self, index: int) -> Ring:
        """Return the ring on `tori[index]`, which is built on first use."""
        return self.families.get_ring(self.tori[index])

    @property
    def ring(self) -> Ring:
        """The larger of the two scanned rings."""
        return self.get_ring(self.index)

    @property
    def small_ring(self) -> Ring:
        """The smaller of the two scanned rings."""
        return self.get_ring(self.index - 1)

    @cached_property
    def points(self) -> list[float]:
        """The scan points, with more where the ground state changes quickly."""

        def subdivide_step(left: float, right: float, depth: int) -> list[float]:
            first, second = (self.ring.find_ground_level(x).sector for x in (left, right))
            if depth and first == second and self.is_near_interval(left, right):
                overlap = np.vdot(*(self.ring.compute_state(x, first) for x in (left, right)))
                if abs(overlap) ** 2 < _MIN_FIDELITY:
                    middle = (left + right) / 2
                    return subdivide_step(left, middle, depth - 1) + subdivide_step(
                        middle, right, depth - 1
                    )
            return [right]

        points = self.families.points.tolist()
        return [
            points[0],
            *(x for step in pairwise(points) for x in subdivide_step(*step, _MAX_BISECTIONS)),
        ]

    @cached_property
    def ground_levels(self) -> list[Level]:
        """The ground level of `ring` at each point."""
        return list(map(self.ring.find_ground_level, self.points))

    @cached_property
    def excitations(self) -> list[list[Level]]:
        """The lowest neutral excitations of `ring` at each point."""
        return [self.ring.find_excitations(x, MAX_DEGENERACY + 2, True) for x in self.points]

    @cached_property
    def gap_exponents(self) -> np.ndarray:
        """The exponent of L·gap at [point, level]: 1 if gapped, 0 if gapless, < 0 if ordered."""
        rings, count = (self.small_ring, self.ring), MAX_DEGENERACY + 2
        return np.array([compute_gap_exponents(rings, x, count, True) for x in self.points])

    def get_spacing(self, x: float) -> float:
        """Return the distance between the scan points near `x`, before any bisection."""
        points = self.families.points
        k = int(np.clip(points.searchsorted(x), 1, len(points) - 1))
        return float(points[k] - points[k - 1])

    def is_near_interval(self, left: float, right: float) -> bool:
        """Return whether a signature from `left` to `right` may extrapolate into the interval."""
        if left < 1.1 and right > -0.1:
            return True
        ends = (right, 1e-4) if right < 0 else (1 - 1e-4, left)
        return _measure_angle(self.families.path, *ends) < _SHIFT_ANGLE

    def is_commensurate(self, x: float) -> bool:
        """Return whether all tori fit the order at `x`. The user's sizes are assumed to."""
        if self.families.has_fixed_sizes:
            return True
        momentum = np.array(self.families.find_soft_momentum(x), float)
        return all(torus.is_commensurate(momentum) for torus in self.tori)

    def list_side(self, start: int, step: int, is_included: Callable[[int], bool]) -> list[int]:
        """List the indices of the points from `start` in the direction `step`, while included."""
        indices = []
        while 0 <= start < len(self.points) and is_included(start):
            indices.append(start)
            start += step
        return indices

    def track_positions(
        self, locate: Callable[[int, float, float], float | None], guess: float, first: int = 0
    ) -> dict[int, float]:
        """Follow a signature from the scanned ring to the others; return positions by ring index.

        `locate(index, guess, step)` returns a position or None. The result is empty if the
        signature is lost on a larger ring, or converges outside the interval.
        """
        spacing, positions = self.get_spacing(guess), {}
        for index in [self.index, *range(self.index - 1, first - 1, -1)]:
            if (position := locate(index, guess, spacing / 3)) is None:
                break
            positions[index] = guess = position
        for index in range(self.index + 1, len(self.tori)) if positions else ():
            last = positions[index - 1]
            change = last - positions.get(index - 2, last - spacing / 3)
            if index - 3 in positions:
                drift = max(abs(change), abs(positions[index - 2] - positions[index - 3]))
                if max(-last, last - 1) > 10 * drift + spacing / 100:
                    return {}
            step = np.clip(abs(change) / 2, spacing / 50, spacing)
            if (
                position := locate(index, last + change / 2 * (index - 2 in positions), step)
            ) is None:
                return {}
            positions[index] = position
        return dict(sorted(positions.items())) if len(positions) > 1 else {}


def scale_charge(charge: ChargeValues, source: Ring, target: Ring) -> ChargeValues:
    """Return the charge on `target` with the density that `charge` has on `source`."""
    ratio = target.torus.cell_count / source.torus.cell_count
    return tuple(round(value * ratio, 6) for value in charge)


def compute_gap_exponents(
    rings: Sequence[Ring], x: float, count: int, include_ground_sector: bool
) -> np.ndarray:
    """Compute the exponents of L·gap between two rings, for the lowest neutral excitations.

    They are NaN if the ground states have different densities, and -10 for exact degeneracies.
    """
    small, large = rings
    charges = [ring.get_charge(ring.find_ground_level(x).sector) for ring in rings]
    if scale_charge(charges[0], small, large) != charges[1]:
        return np.full(count, np.nan)
    gaps = np.array(
        [
            [level.energy for level in ring.find_excitations(x, count, include_ground_sector)]
            for ring in rings
        ]
    )
    lengths, resolution = np.array([small.length, large.length]), 10 * large.get_resolution(x)
    exponents = compute_exponents(lengths, (lengths[:, None] * gaps.clip(resolution)).T)[:, 0]
    return np.where(gaps[1] < resolution, -10, exponents.clip(-10, 10))
