"""Berezinskii-Kosterlitz-Thouless points of chains with one charge, by level spectroscopy.

In a Luttinger liquid with the parameter K, a change of the charge by m has the scaling dimension
m²/4K, the density wave has K, and a twist of the boundary by π has K/4. The liquid ends at K = 1/2
at half filling, and at K = 2 at integer filling. There two of these levels cross at the dimension
1/2, and their logarithmic corrections are equal.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from symfloq.phases.transitions.details import create_transition
from symfloq.phases.transitions.results import Transition
from symfloq.phases.transitions.rings import Ring
from symfloq.phases.transitions.scaling import compute_exponents, find_root
from symfloq.phases.transitions.scan import RingScan
from symfloq.phases.transitions.tori import Twist

_MAX_GAPLESS_EXPONENT = 0.15
"""Of L·gap at the crossing, in magnitude."""
_SCALING_DIMENSIONS = 0.35, 0.65
"""The accepted range around 1/2."""


def _compute_charge_gap(ring: Ring, x: float, step: int) -> float:
    """Compute the mean energy of changing the charge by ±`step`; NaN if a field prefers a sign."""
    energy, sector = ring.find_ground_level(x)
    energies = ring.compute_charged_energies(x, ring.get_charge(sector), (step,))
    if not np.isfinite(energies).all():
        return np.nan
    is_canonical = bool(ring.torus.path.constraints)
    is_symmetric = np.ptp(energies) < 100 * ring.get_resolution(x)
    return energies.mean() - energy if is_canonical or is_symmetric else np.nan


def _has_charged_multiplet(ring: Ring, x: float) -> bool:
    """Return whether a neutral level is degenerate with a charged one near `x`, and not only at it.

    The test point is rounded towards the center of the interval, so that its solution is reused.
    """
    point = float(0.5 + np.trunc(100 * (x - 0.5)) / 100 - np.copysign(3.7e-4, x - 0.5))
    charge_gap, resolution = _compute_charge_gap(ring, point, 1), ring.get_resolution(point)
    return not all(
        abs(level.energy - charge_gap) > resolution
        for level in ring.find_excitations(point, 2, True)
    )


def _compute_half_filling_difference(ring: Ring, x: float) -> float:
    """Compute L·(energy of one particle - that of the lowest other neutral level)."""
    if np.isnan(charge_gap := _compute_charge_gap(ring, x, 1)):
        return np.nan
    momentum = ring.get_momentum(ring.find_ground_level(x).sector)
    for gap, sector in ring.find_excitations(x, 2, True):
        if abs(gap - charge_gap) > ring.get_resolution(x) or not _has_charged_multiplet(ring, x):
            is_commensurate = 2 * (ring.get_momentum(sector) - momentum)[0] % 1 < 1e-6
            return (
                ring.length * (charge_gap - gap) if is_commensurate else -ring.length * charge_gap
            )
    return 0.0


def _get_twisted_sectors(ring: Ring, twist: Twist, x: float) -> tuple[Ring, np.ndarray]:
    """Return the twisted ring, and the mask of its sectors with the ground state's charge."""
    charge = ring.get_charge(ring.find_ground_level(x).sector)
    twisted = ring.get_twisted_ring(twist, charge)
    return twisted, twisted.select_charge(charge)


def compute_twisted_gap(
    ring: Ring, twist: Twist, x: float, include_ground_sector: bool = True
) -> float:
    """Compute the gap of the twisted ring, at the charge of the untwisted ground state."""
    twisted, mask = _get_twisted_sectors(ring, twist, x)
    return (
        twisted.find_excitations(x, 1, include_ground_sector, mask)[0].energy
        if mask.any()
        else np.nan
    )


def compute_twist_energy(ring: Ring, twist: Twist, x: float) -> float:
    """Compute the change of the ground energy under `twist`, at a fixed charge."""
    twisted, mask = _get_twisted_sectors(ring, twist, x)
    return twisted.find_ground_level(x, mask).energy - ring.find_ground_level(x).energy


def compute_integer_filling_difference(twist: Twist, ring: Ring, x: float) -> float:
    """Compute L·(energy of two particles - that of the twist)."""
    if np.isnan(charge_gap := _compute_charge_gap(ring, x, 2)):
        return np.nan
    return ring.length * (charge_gap - compute_twist_energy(ring, twist, x))


def is_stable_liquid(ring: Ring, x: float) -> bool:
    """Return whether the filling at `x` is fractional, or K > 2, so that no small gap can open."""
    if len(ring.get_charge(0)) != 1 or not (twist := ring.get_charge_parity()):
        return False
    is_fractional = not compute_twisted_gap(ring, twist, x) > 1e3 * ring.get_resolution(x)
    return is_fractional or not compute_integer_filling_difference(twist, ring, x) > 0


def find_bkt_points(scan: RingScan, twist: Twist) -> Iterator[Transition]:
    """Yield the BKT points. `twist` is the parity of the charge."""
    ring = scan.ring
    indices = [
        k
        for k, x in enumerate(scan.points)
        if scan.is_near_interval(
            *(scan.points[np.clip(k + j, 0, len(scan.points) - 1)] for j in (-1, 1))
        )
        and np.isfinite(_compute_charge_gap(ring, x, 1))
    ]
    # At a fractional filling the twisted ground level is degenerate, by Lieb-Schultz-Mattis.
    samples = [scan.points[k] for k in indices[:: max(1, len(indices) // 3)]]
    if any(compute_twisted_gap(ring, twist, x) > 1e3 * ring.get_resolution(x) for x in samples):
        compute_difference: Callable = partial(compute_integer_filling_difference, twist)
        charge_step = 2
    else:
        compute_difference, charge_step = _compute_half_filling_difference, 1
    heights = {k: compute_difference(ring, scan.points[k]) for k in indices}
    for k, height in heights.items():
        if height * heights.get(k + 1, np.nan) < 0:
            guess = (scan.points[k] + scan.points[k + 1]) / 2
            yield from _track_bkt_point(
                scan, compute_difference, charge_step, guess, -np.sign(height)
            )


def _track_bkt_point(
    scan: RingScan, compute_difference: Callable, charge_step: int, guess: float, side: float
) -> Iterator[Transition]:
    spacing = scan.get_spacing(guess)

    def is_gapless(small: Ring, large: Ring, x: float, slack: float) -> bool:
        """Test the level's dimension, with the velocity from the Casimir energy -πv/6L of c = 1."""
        lengths = np.array([small.length, large.length])
        gaps = lengths * [_compute_charge_gap(ring, x, charge_step) for ring in (small, large)]
        densities = [ring.find_ground_level(x).energy / ring.length for ring in (small, large)]
        with np.errstate(all="ignore"):
            dimension = -gaps[1] * np.diff(lengths**-2.0)[0] / (12 * np.diff(densities)[0])
        low, high = _SCALING_DIMENSIONS
        is_marginal = low / slack < dimension < high * slack
        return (
            is_marginal
            and abs(compute_exponents(lengths, gaps)[0]) < _MAX_GAPLESS_EXPONENT * slack**2
        )

    def locate_crossing(index: int, guess: float, step: float) -> float | None:
        ring = scan.get_ring(index)
        x = find_root(partial(compute_difference, ring), guess, side * step, spacing)
        if x is None or abs(compute_difference(ring, x)) > 1e-2 * ring.length * _compute_charge_gap(
            ring, x, 1
        ):
            return None
        slack = 1.0 if index == len(scan.tori) - 1 else 1.6
        return (
            x
            if index < scan.index or is_gapless(scan.get_ring(index - 1), ring, x, slack)
            else None
        )

    if len(positions := scan.track_positions(locate_crossing, guess)) >= 3:
        transition = create_transition(
            scan,
            "crossing of excited levels (BKT)",
            positions,
            "L · difference of the two excitations",
            compute_difference,
        )
        yield replace(transition, borders_gapless_phase=True)
