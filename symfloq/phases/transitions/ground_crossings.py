"""Crossings of ground levels: first-order transitions, and the edges of gapped phases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from symfloq.phases.transitions.details import create_transition
from symfloq.phases.transitions.phase_labels import label_phase
from symfloq.phases.transitions.results import Transition
from symfloq.phases.transitions.rings import ChargeValues, Ring, UndefinedPointError
from symfloq.phases.transitions.scaling import (
    ROOT_TOLERANCE,
    compute_exponents,
    find_root,
    fit_exponent,
)
from symfloq.phases.transitions.scan import RingScan, scale_charge

MIN_JUMP_EXPONENT = 0.6
"""Of the jump of dE/dx against the number of sites: 1 at first order, and 0 for one particle."""
_MIN_PLATEAU_EXPONENT, _CONCLUSIVE_PLATEAU_EXPONENT = 0.15, 0.5
"""Of L·gap, which is 0 in a gapless phase. The lower value suffices if it rises with L."""


class Crossing(NamedTuple):
    """The ground level changes from the sector `left` to `right`, and dE/dx drops by `jump`."""

    position: float
    left: int
    right: int
    jump: float


def _list_crossings(ring: Ring, low: float, high: float, spacing: float) -> list[Crossing]:
    """List the changes of the ground sector between two points."""
    left, right = (ring.find_ground_level(x).sector for x in (low, high))

    def compute_difference(x: float) -> float:
        return ring.compute_energy(x, left) - ring.compute_energy(x, right)

    resolution = 10 * ring.get_resolution(low)
    if min(-compute_difference(low), compute_difference(high)) <= resolution:
        return []
    x = brentq(compute_difference, low, high, xtol=ROOT_TOLERANCE * spacing / 100)
    step = min(1e-3 * spacing, (high - low) / 2)
    side = step if high - x > x - low else -step
    jump = (compute_difference(x + side) - compute_difference(x)) / side
    if (
        ring.find_ground_level(x).energy
        < ring.compute_energy(x, left) - resolution - 1e-3 * jump * step
    ):
        return _list_crossings(ring, low, x, spacing) + _list_crossings(ring, x, high, spacing)
    return [Crossing(x, left, right, jump)]


def _scan_crossings(scan: RingScan, ring: Ring) -> list[Crossing]:
    return [
        crossing
        for low, high in pairwise(scan.points)
        if scan.is_near_interval(low, high)
        for crossing in _list_crossings(ring, low, high, scan.get_spacing(high))
    ]


def find_ground_crossings(scan: RingScan) -> Iterator[Transition]:
    """Yield the transitions at which the ground state changes its symmetry sector."""
    small_crossings = _scan_crossings(scan, scan.small_ring)
    counts = [ring.torus.site_count for ring in (scan.small_ring, scan.ring)]
    for crossing in _scan_crossings(scan, scan.ring):
        nearest = min(
            small_crossings, key=lambda c: abs(c.position - crossing.position), default=None
        )
        transition = None
        if (
            nearest
            and compute_exponents(counts, [nearest.jump, crossing.jump])[0] > MIN_JUMP_EXPONENT / 2
        ):
            transition = _track_first_order(scan, crossing)
        if transition:
            yield transition
            continue
        for side, (inner, outer) in ((1, crossing[1:3]), (-1, crossing[2:0:-1])):
            charge = scan.ring.get_charge(inner)
            if charge not in scan.ring.charges[outer]:
                step = np.subtract(scan.ring.get_charge(outer), charge)
                yield from _track_plateau_edge(scan, crossing.position, charge, step, side)


def _track_first_order(scan: RingScan, crossing: Crossing) -> Transition | None:
    """Follow a crossing at which the jump of dE/dx is proportional to the volume."""
    spacing, jumps = scan.get_spacing(crossing.position), dict[int, float]()

    def locate_crossing(index: int, guess: float, step: float) -> float | None:
        for width in (1.01 * step, 1.01 * step + spacing, 1.01 * step + 3 * spacing):
            try:
                crossings = _list_crossings(
                    scan.get_ring(index), guess - width, guess + width, spacing
                )
            except UndefinedPointError:
                return None
            best = max(crossings, key=lambda c: c.jump, default=None)
            if best and best.jump > (jumps.get(index - 1) or crossing.jump / 4):
                jumps[index] = best.jump
                return best.position
        return None

    positions = scan.track_positions(locate_crossing, crossing.position)
    indices = list(positions)[-4:]
    counts = [scan.tori[k].site_count for k in indices]
    if (
        len(indices) < 3
        or not fit_exponent(counts, [jumps[k] for k in indices]) > MIN_JUMP_EXPONENT
    ):
        return None
    return create_transition(
        scan,
        "first-order level crossing",
        positions,
        "energy per site",
        lambda ring, x: ring.find_ground_level(x).energy / ring.torus.site_count,
        kind="first_order",
    )


def _track_plateau_edge(
    scan: RingScan, guess: float, charge: ChargeValues, charge_step: np.ndarray, side: int
) -> Iterator[Transition]:
    """Follow the point where the charge leaves a plateau, if the plateau has a gap.

    `charge` is that of the plateau on the scanned ring, and `side` the direction in which it ends.
    """

    def get_mask(ring: Ring) -> np.ndarray:
        return ring.select_charge(scale_charge(charge, scan.ring, ring))

    def compute_excitation_energy(ring: Ring, x: float) -> float:
        start = scale_charge(charge, scan.ring, ring)
        is_beyond = [
            start not in values and np.subtract(max(values), start) @ charge_step > 0
            for values in ring.charges
        ]
        energies = (
            ring.find_ground_level(x, m).energy for m in (np.array(is_beyond), get_mask(ring))
        )
        return next(energies) - next(energies)

    def compute_scaled_gap(ring: Ring, x: float) -> float:
        """L times the half width of the plateau, which is independent of the field."""
        energies = ring.compute_charged_energies(
            x, scale_charge(charge, scan.ring, ring), charge_step
        )
        return ring.length * (energies.mean() - ring.find_ground_level(x, get_mask(ring)).energy)

    def compute_plateau_exponents(rings: list[Ring], x: float) -> np.ndarray:
        gaps = [compute_scaled_gap(ring, x) for ring in rings]
        is_saturated = np.isinf(gaps).all()
        return (
            np.ones(len(gaps) - 1)
            if is_saturated
            else compute_exponents([r.length for r in rings], gaps)
        )

    def locate_edge(index: int, guess: float, step: float) -> float | None:
        ring = scan.get_ring(index)
        if not get_mask(ring).any():
            return None
        return find_root(partial(compute_excitation_energy, ring), guess, -side * step, spacing)

    spacing = scan.get_spacing(guess)
    if not get_mask(scan.small_ring).any():
        return
    if (
        not compute_plateau_exponents([scan.small_ring, scan.ring], guess)[0]
        > _MIN_PLATEAU_EXPONENT / 3
    ):
        return
    if len(positions := scan.track_positions(locate_edge, guess)) < 3:
        return
    rings, x = [scan.get_ring(k) for k in positions][-4:], positions[max(positions)]
    exponents = compute_plateau_exponents(rings, x)
    plateau, ground = (
        rings[-1].find_ground_level(x, m).energy for m in (get_mask(rings[-1]), None)
    )
    tolerance = 1e-3 * abs(compute_excitation_energy(rings[-1], x - side * spacing / 10))
    if (
        exponents.min() > 0
        and exponents[-1] > _MIN_PLATEAU_EXPONENT
        and plateau <= ground + tolerance
    ):
        transition = create_transition(
            scan,
            "edge of level crossings",
            positions,
            "energy of a change of the charge",
            compute_excitation_energy,
            is_conformal=False,
        )
        is_decided = exponents.min() > _CONCLUSIVE_PLATEAU_EXPONENT or np.diff(exponents).min() > 0
        yield replace(transition, is_decided=bool(is_decided))


def find_gap_closings(scan: RingScan, transitions: Sequence[Transition]) -> Iterator[Transition]:
    """Yield the first ground crossing past a unique gapped state, unless `transitions` explain it.

    No charge need count the modes that condense, as with a Dzyaloshinskii-Moriya term. The
    crossings may then begin inside the next phase, so the error includes half their spacing.
    """
    crossings, points, sectors = _scan_crossings(scan, scan.ring), scan.points, scan.ground_levels
    for crossing, side in product(crossings, (1, -1)):
        inner, outer = crossing[1:3][::side]
        if scan.ring.charges[inner] != scan.ring.charges[outer]:
            continue
        start = int(np.searchsorted(points, crossing.position)) - (side > 0)
        indices = scan.list_side(start, -side, lambda k, s=inner: sectors[k].sector == s)  # type: ignore[misc]
        anchor = next((points[k] for k in indices if label_phase(scan, k) == "unique"), None)
        if anchor is None or not (scan.gap_exponents[indices, 0] > 0).all():
            continue
        spacing = scan.get_spacing(crossing.position)
        centre, half_width = (anchor + crossing.position) / 2, abs(anchor - crossing.position) / 2
        if any(
            t.is_decided and abs(t.value - centre) < half_width + t.error + spacing
            for t in transitions
        ):
            continue
        others = [abs(c.position - crossing.position) for c in crossings if c is not crossing]
        yield from _track_gap_closing(
            scan, crossing.position, anchor, min([*others, 4 * spacing]) / 2
        )


def _track_gap_closing(
    scan: RingScan, guess: float, anchor: float, error: float
) -> Iterator[Transition]:
    spacing, side = scan.get_spacing(guess), np.sign(guess - anchor)

    def compute_excitation_energy(ring: Ring, x: float) -> float:
        sector = ring.find_ground_level(anchor).sector
        others = np.arange(len(ring.sectors)) != sector
        return ring.find_ground_level(x, others).energy - ring.compute_energy(x, sector)

    def locate_edge(index: int, guess: float, step: float) -> float | None:
        return find_root(
            partial(compute_excitation_energy, scan.get_ring(index)), guess, -side * step, spacing
        )

    if len(positions := scan.track_positions(locate_edge, guess)) >= 3:
        transition = create_transition(
            scan,
            "edge of level crossings",
            positions,
            "energy of the lowest excitation",
            compute_excitation_energy,
            is_conformal=False,
        )
        error += transition.error
        yield replace(transition, error=error, is_decided=error < 0.25)
