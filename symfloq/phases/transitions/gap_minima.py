"""Minima of a gap: transitions that keep the ground state's symmetry, and crossovers.

Two gapped phases that a symmetry tells apart have different ground states on a ring whose boundary
is twisted by it, so that levels cross there exactly. A small gap turns this into an avoided
crossing whose width does not shrink with L, and is thus visible on rings far shorter than the
correlation length.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from symfloq.phases.transitions.bkt import (
    compute_integer_filling_difference,
    compute_twist_energy,
    compute_twisted_gap,
)
from symfloq.phases.transitions.details import create_transition
from symfloq.phases.transitions.gap_crossings import MAX_ORDERED_EXPONENT, MIN_GAPPED_EXPONENT
from symfloq.phases.transitions.ground_crossings import MIN_JUMP_EXPONENT
from symfloq.phases.transitions.phase_labels import label_phase
from symfloq.phases.transitions.results import Transition
from symfloq.phases.transitions.rings import Ring
from symfloq.phases.transitions.scaling import (
    MINIMUM_TOLERANCE,
    GapMinimum,
    compute_exponents,
    find_gap_minimum,
    fit_exponent,
)
from symfloq.phases.transitions.scan import RingScan, compute_gap_exponents
from symfloq.phases.transitions.tori import Twist

_MIN_CROSSOVER_EXPONENT = 0.3
"""L·gap at the minimum grows faster than this only if the gap stays open."""
_MAX_CRITICAL_EXPONENT = 0.03
"""It grows more slowly than this at a critical point, and ever more slowly."""


class GapMinimumSearch:
    """The search for minima on the rings of `scan`, away from the `transitions` that are known."""

    def __init__(self, scan: RingScan, transitions: list[Transition]) -> None:
        self._scan, self._transitions = scan, transitions
        self.crossovers: list[tuple[float, float]] = []
        """The position and the width of each minimum at which the gap stays open."""

    def _is_explained(self, x: float, width: float) -> bool:
        known = [(t.value, t.error) for t in self._transitions if t.is_decided] + self.crossovers
        return any(abs(x - value) < width + error for value, error in known)

    def _list_minima(self, compute_gap: Callable[[Ring, float], float]) -> Iterator[int]:
        scan, points = self._scan, self._scan.points
        last = len(points) - 1
        gaps = [
            compute_gap(scan.ring, x)
            if scan.is_near_interval(points[max(k - 2, 0)], points[min(k + 2, last)])
            else np.nan
            for k, x in enumerate(points)
        ]
        for k in range(1, last):
            margin = 1e3 * scan.ring.get_resolution(points[k])
            if (
                gaps[k] <= min(gaps[k - 1 : k + 2 : 2])
                and gaps[k] < sum(gaps[k - 1 : k + 2 : 2]) / 2 - margin
            ):
                yield k

    def _track_minima(
        self,
        compute_gap: Callable[[Ring, float], float],
        point: int,
        compute_large_gap: Callable[[Ring, float], float] | None = None,
    ) -> dict[int, GapMinimum]:
        """Follow a minimum over the rings. A crossover is recorded, and gives no minima."""
        scan, minima = self._scan, dict[int, GapMinimum]()
        spacing = scan.get_spacing(scan.points[point])

        def locate_minimum(index: int, guess: float, step: float) -> float | None:
            function = (
                compute_large_gap if compute_large_gap and index > scan.index else compute_gap
            )
            minimum = find_gap_minimum(
                partial(function, scan.get_ring(index)), guess, step, spacing
            )
            if minimum is None:
                return None
            width = minimum.gap / minimum.slope
            if index == scan.index and self._is_explained(minimum.position, width + spacing / 4):
                return None
            is_zero = width < 3 * MINIMUM_TOLERANCE * spacing
            minima[index] = minimum._replace(gap=0.0) if is_zero else minimum
            indices = range(index - 2, index + 1)
            if all(k in minima and minima[k].gap for k in indices):
                lengths = [scan.tori[k].length for k in indices]
                exponents = compute_exponents(lengths, [minima[k].gap for k in indices]) + 1
                if exponents.min() > _MIN_CROSSOVER_EXPONENT and np.diff(exponents) > -0.2:
                    self.crossovers.append((minimum.position, spacing))
                    return None
            return minimum.position

        positions = scan.track_positions(locate_minimum, scan.points[point])
        return {index: minima[index] for index in positions} if len(positions) >= 3 else {}

    def _has_gapped_sides(self, point: int, is_twisted: bool) -> bool:
        """Return whether the gap opens on both sides of `point`, within one ground sector."""
        scan, rings = self._scan, (self._scan.small_ring, self._scan.ring)

        def compute_exponent(k: int) -> float:
            if is_twisted or np.isnan(scan.gap_exponents[k, 0]):
                return scan.gap_exponents[k, 0]
            gaps = [
                ring.length * _compute_ground_sector_gap(ring, scan.points[k]) for ring in rings
            ]
            return compute_exponents([ring.length for ring in rings], gaps)[0]

        def has_same_sector(k: int) -> bool:
            energy = scan.ring.compute_energy(scan.points[k], scan.ground_levels[point].sector)
            return energy < scan.ground_levels[k].energy + 1e3 * scan.ring.get_resolution(
                scan.points[k]
            )

        sides = (scan.list_side(point + step, step, has_same_sector) for step in (-1, 1))
        return all(any(compute_exponent(k) > MIN_GAPPED_EXPONENT for k in side) for side in sides)

    def _create_transition(
        self,
        method: str,
        quantity: str,
        minima: dict[int, GapMinimum],
        compute_gap: Callable,
        is_first_order: bool,
    ) -> Transition:
        lengths = [self._scan.tori[k].length for k in minima]
        slopes = [minimum.slope for minimum in minima.values()]
        return create_transition(
            self._scan,
            method,
            {index: minimum.position for index, minimum in minima.items()},
            quantity,
            lambda ring, x: ring.length * compute_gap(ring, x),
            kind="first_order" if is_first_order else "continuous",
            compute_inverse_nu=None
            if is_first_order
            else lambda: compute_exponents(lengths, slopes) + 1,
            tolerance=MINIMUM_TOLERANCE / 3,
        )

    def _has_extensive_slope(self, minima: dict[int, GapMinimum]) -> bool:
        indices = list(minima)[-3:]
        counts = [self._scan.tori[k].site_count for k in indices]
        return fit_exponent(counts, [minima[k].slope for k in indices]) > MIN_JUMP_EXPONENT

    def find_twisted_crossings(self, twist: Twist) -> Iterator[Transition]:
        """Yield the exact crossings of the two lowest levels under `twist`."""
        scan = self._scan
        if not any(scan.gap_exponents[:, 0] > MIN_GAPPED_EXPONENT):
            return

        def compute_gap(ring: Ring, x: float, include_ground_sector: bool = True) -> float:
            return compute_twisted_gap(ring, twist, x, include_ground_sector)

        for point in self._list_minima(compute_gap):
            if not self._has_gapped_sides(point, True):
                continue
            x = scan.points[point]
            is_resolved = compute_gap(scan.ring, x, False) == compute_gap(scan.ring, x)
            compute_large_gap = partial(compute_gap, include_ground_sector=not is_resolved)
            minima = self._track_minima(compute_gap, point, compute_large_gap)
            if not minima or any(minimum.gap for minimum in list(minima.values())[-3:]):
                continue
            rings, x = [scan.get_ring(k) for k in minima][-3::2], minima[max(minima)].position
            # The levels also cross inside a Luttinger liquid, past its BKT point at K = 2.
            if (
                len(rings[1].get_charge(0)) == 1
                and compute_integer_filling_difference(twist, rings[1], x) < 0
            ):
                continue
            # The domain walls of an ordered phase cross too, but their energy stays finite.
            energies = [ring.length * abs(compute_twist_energy(ring, twist, x)) for ring in rings]
            if (
                not fit_exponent([ring.length for ring in rings], energies)
                > _MIN_CROSSOVER_EXPONENT
            ):
                exponent = compute_gap_exponents(rings, x, 1, True)[0]
                is_first_order = exponent < -_MIN_CROSSOVER_EXPONENT and self._has_extensive_slope(
                    minima
                )
                # The two states of an order that the twist preserves cross without a transition.
                if exponent < MAX_ORDERED_EXPONENT and not is_first_order:
                    continue
                yield self._create_transition(
                    "crossing of twisted levels",
                    "L · gap of the twisted ring",
                    minima,
                    compute_large_gap,
                    is_first_order,
                )

    def find_avoided_crossings(self) -> Iterator[Transition]:
        """Yield the minima of the gap within the ground state's sector that close as L grows."""
        scan = self._scan
        for point in self._list_minima(_compute_ground_sector_gap):
            if not (self._has_gapped_sides(point, False) or self._is_sharp(point)):
                continue
            if not (minima := self._track_minima(_compute_ground_sector_gap, point)):
                continue
            lengths = [scan.tori[k].length for k in minima][-4:]
            gaps = [minimum.gap for minimum in minima.values()][-4:]
            exponents = compute_exponents(lengths, gaps) + 1
            is_collapsing = not gaps[-1] or exponents[-1] < min(
                -_MIN_CROSSOVER_EXPONENT, exponents[-2]
            )
            is_collapsing &= not gaps[-2] or bool(exponents[-2] < 0)
            is_first_order = is_collapsing and self._has_extensive_slope(minima)
            is_critical = _is_converging_to_zero(exponents)
            if not is_first_order:
                if not gaps[-1] or not self._has_gapped_sides(point, False):
                    continue
                if fit_exponent(lengths, gaps) + 1 > _MIN_CROSSOVER_EXPONENT:
                    continue
            method = "first-order level crossing" if is_first_order else "minimum of the gap"
            transition = self._create_transition(
                method,
                "L · gap in the ground state's sector",
                minima,
                _compute_ground_sector_gap,
                is_first_order,
            )
            if not (is_first_order or scan.ring.is_real):
                # Without time reversal, the gap may close first at a momentum that the ring lacks.
                _, gap, slope = minima[max(minima)]
                transition = replace(transition, error=max(transition.error, gap / slope))
            yield replace(transition, is_decided=bool(is_first_order or is_critical))

    def _is_sharp(self, point: int) -> bool:
        """Return whether the scan was bisected at `point`, as at a first-order transition."""
        points = self._scan.points
        return points[point + 1] - points[point - 1] < self._scan.get_spacing(points[point])

    def find_degeneracy_jumps(self) -> Iterator[Transition]:
        """Yield a transition between any two different phases that no other signature separates.

        Beside incommensurate correlations the signatures vary erratically with L. The ring that
        comes closest to the soft momentum then has the lowest gap, whose width gives the error.
        """
        scan = self._scan
        labels = {k: label for k in range(len(scan.points)) if (label := label_phase(scan, k))}
        for left, right in pairwise(labels):
            low, high = scan.points[left], scan.points[right]
            if labels[left] == labels[right] or high < 0 or low > 1:
                continue
            if self._is_explained((low + high) / 2, (high - low) / 2):
                continue
            last_ring = scan.get_ring(len(scan.tori) - 1)
            # Each phase must also show on the largest ring, at one of its nearest points.
            sides = (
                [k for k in range(start, start + 6 * step, step) if labels.get(k) == labels[start]]
                for start, step in ((left, -1), (right, 1))
            )
            if not all(
                any(label_phase(scan, k, last_ring) == labels[k] for k in side) for side in sides
            ):
                continue
            gaps = [_compute_ground_sector_gap(scan.ring, x) for x in scan.points[left : right + 1]]
            guess = scan.points[left + int(np.argmin(gaps))]
            spacing, minima = scan.get_spacing(guess), {}
            for index in range(len(scan.tori)):
                function = partial(_compute_ground_sector_gap, scan.get_ring(index))
                minimum = find_gap_minimum(function, guess, spacing / 2, spacing)
                if minimum and low < minimum.position < high:
                    minima[index] = minimum
            method = "jump of the degeneracy"
            if len(minima) >= 3:
                quantity = "L · gap in the ground state's sector"
                transition = self._create_transition(
                    method, quantity, minima, _compute_ground_sector_gap, False
                )
                closest = sorted(minima.values(), key=lambda minimum: minimum.gap)[:3]
                position, gap, slope = closest[0]
                spread = np.ptp([minimum.position for minimum in closest])
                error = min(gap / slope, 3 * spread) + 10 * MINIMUM_TOLERANCE * spacing
                is_decided = error < 0.25 and 0 < position < 1
                yield replace(transition, value=position, error=error, is_decided=is_decided)
            elif low > 0 and high < 1:
                yield Transition(
                    (low + high) / 2, (high - low) / 2, "continuous", method, is_decided=False
                )


def _compute_ground_sector_gap(ring: Ring, x: float) -> float:
    return ring.compute_sector_gap(x, ring.find_ground_level(x).sector)


def _is_converging_to_zero(exponents: Sequence[float] | np.ndarray) -> bool:
    """Return whether the exponents of L·gap behave as corrections to scaling. A mass adds L²."""
    magnitudes = abs(np.asarray(exponents))
    is_decreasing = (magnitudes[1:] < 0.9 * magnitudes[:-1]).all() and np.ptp(
        np.sign(exponents)
    ) == 0
    limit = _MAX_CRITICAL_EXPONENT if exponents[-1] > 0 else _MIN_CROSSOVER_EXPONENT
    return bool(is_decreasing and magnitudes[-1] < limit)
