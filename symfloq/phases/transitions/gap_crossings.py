"""Changes of the ground degeneracy: the onset of order, and transitions between two orders."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from symfloq.phases.transitions.details import create_transition
from symfloq.phases.transitions.results import Transition, invert_estimate
from symfloq.phases.transitions.rings import Ring
from symfloq.phases.transitions.scaling import Estimate, compute_exponents, find_root
from symfloq.phases.transitions.scan import MAX_DEGENERACY, RingScan, compute_gap_exponents

MIN_GAPPED_EXPONENT, MAX_ORDERED_EXPONENT = 0.25, -0.5
"""Bounds on the exponent of L·gap. Logarithmic corrections in a gapless phase stay between them."""
_MAX_SPLITTING_RATIO = 0.3
"""The splitting of an ordered phase's multiplet is below this fraction of a higher level."""
_MAX_MULTIPLET_SIZE = 16
_MIN_TORUS_SIZE = 8
_MAX_FIRST_ORDER_EXPONENT, _MIN_FIRST_ORDER_INVERSE_NU = -0.1, 1.6
"""At a first-order crossing L·gap keeps falling, and 1/ν rises to 2. Four-state Potts has 3/2."""
_MAX_CRITICAL_EXPONENT = 0.3
"""In magnitude, at a crossing of two excitations."""


def is_ordered(scan: RingScan, point: int, level: int = 0) -> bool:
    """Return whether excitation `level` collapses onto the ground state at the index `point`."""
    excitations = scan.excitations[point]
    if scan.gap_exponents[point, -1] < MAX_ORDERED_EXPONENT:  # The multiplet may be larger.
        excitations = scan.ring.find_excitations(scan.points[point], _MAX_MULTIPLET_SIZE, True)
        excitations = [excitation for excitation in excitations if np.isfinite(excitation.energy)]
    is_low = excitations[level].energy < _MAX_SPLITTING_RATIO * excitations[-1].energy
    return bool(is_low and scan.gap_exponents[point, level] < MAX_ORDERED_EXPONENT)


def _is_gapped(scan: RingScan, point: int, level: int) -> bool:
    """Return whether the gap above `level` + 1 nearly degenerate states stays open."""
    gaps = [0, *(excitation.energy for excitation in scan.excitations[point])]
    is_separated = gaps[level] < _MAX_SPLITTING_RATIO * gaps[level + 1]
    is_high = gaps[level + 1] > _MAX_SPLITTING_RATIO / 3 * gaps[-1]
    is_collapsing = not level or scan.gap_exponents[point, level - 1] < MAX_ORDERED_EXPONENT
    is_open = MIN_GAPPED_EXPONENT < scan.gap_exponents[point, level] < 2
    return bool(is_separated and is_high and is_collapsing and is_open)


def _is_not_gapped(scan: RingScan, level: int, point: int) -> bool:
    return not _is_gapped(scan, point, level)


def find_gap_crossings(scan: RingScan) -> Iterator[Transition]:
    """Yield the points where L·gap is independent of L, between a gapped and an ordered phase."""
    for level in range(MAX_DEGENERACY):
        exponents = scan.gap_exponents[:, level]
        for k in np.flatnonzero(exponents[:-1] * exponents[1:] < 0).tolist():
            side = 1 if exponents[k] < 0 else -1
            upper = scan.list_side(k + (side > 0), side, lambda j, e=exponents: e[j] > 0)  # type: ignore[misc]
            lower = scan.list_side(k + (side < 0), -side, partial(_is_not_gapped, scan, level))
            gapped = [j for j in upper if _is_gapped(scan, j, level)]
            ordered = [j for j in lower if is_ordered(scan, j, level)]
            gaps = [0, *(excitation.energy for excitation in scan.excitations[upper[0]])]
            is_lowest = gaps[level] < _MAX_SPLITTING_RATIO * gaps[level + 1]
            if gapped and ordered and is_lowest and scan.is_near_interval(*scan.points[k : k + 2]):
                gapped.sort(key=lambda j, e=exponents: -min(e[j], 0.6))  # type: ignore[misc]
                ordered.sort(key=lambda j, e=exponents: max(e[j], -2))  # type: ignore[misc]
                guess = (scan.points[k] + scan.points[k + 1]) / 2
                yield from _track_gap_crossing(scan, level, guess, side, gapped[0], ordered[0])


def _is_symmetry_partner(scan: RingScan, point: int, level: int) -> bool:
    """Return whether a symmetry, detected or not, separates excitation `level` from the ground.

    Otherwise nothing is broken spontaneously, and the splitting saturates on larger rings.
    """
    ring, x = scan.small_ring, scan.points[point]
    sector = ring.find_ground_level(x).sector
    if ring.find_excitations(x, level + 1, True)[level].sector != sector:
        return True
    target, path = ring.sectors[sector], scan.families.path
    if target.multiplicity > 1:
        return True
    vectors = np.linalg.eigh(target.build_dense_matrix(path.get_weights(x)))[1][:, :2]  # type: ignore[arg-type]
    matrices = map(target.build_dense_matrix, np.eye(len(path.operators)))
    return all(abs(vectors[:, 0].conj() @ matrix @ vectors[:, 1]) < 1e-7 for matrix in matrices)


def _track_gap_crossing(
    scan: RingScan, level: int, guess: float, side: int, gapped: int, ordered: int
) -> Iterator[Transition]:
    """Follow the crossing of excitation `level`, whose gapped phase is in the direction `side`."""
    if not _is_symmetry_partner(scan, ordered, level):
        return
    ground_sector = scan.ground_levels[ordered].sector
    is_hidden = any(e.sector == ground_sector for e in scan.excitations[ordered][: level + 1])
    # Successive tilted tori differ too little in size, compared with their difference in shape.
    offset = 2 if scan.families.path.dimension > 1 and len(scan.tori) > 4 else 1
    spacing, last = scan.get_spacing(guess), len(scan.tori) - 1

    def compute_exponent(small: int, large: int, x: float) -> float:
        rings = scan.get_ring(small), scan.get_ring(large)
        return compute_gap_exponents(rings, x, level + 1, is_hidden)[level]

    @cache
    def has_phases_on_last_ring() -> bool:
        return bool(
            compute_exponent(scan.index - 1, last, scan.points[ordered]) < MAX_ORDERED_EXPONENT
            and compute_exponent(scan.index - 1, last, scan.points[gapped]) > MIN_GAPPED_EXPONENT
        )

    def locate_crossing(index: int, guess: float, step: float) -> float | None:
        # The test costs less than the roots on the two largest rings.
        if index >= last - 1 and not has_phases_on_last_ring():
            return None
        function = partial(compute_exponent, max(index - offset, 0), index)
        return find_root(function, guess, side * step, spacing)

    def compute_scaled_gap(ring: Ring, x: float) -> float:
        return ring.length * ring.find_excitations(x, level + 1, is_hidden)[level].energy

    def compute_inverse_nu() -> list[float]:
        exponents = []
        for index, x in list(positions.items())[-4:]:
            rings = scan.get_ring(index - offset), scan.get_ring(index)
            step = 1e-3 * spacing
            slopes = [
                abs(compute_scaled_gap(r, x + step) - compute_scaled_gap(r, x)) for r in rings
            ]
            exponents.append(compute_exponents([ring.length for ring in rings], slopes)[0])
        return exponents

    positions = scan.track_positions(locate_crossing, guess, 1)
    positions = {index: x for index, x in positions.items() if index >= offset}
    if len(positions) < 2:
        return
    transition = create_transition(
        scan,
        "crossing of scaled gaps",
        positions,
        "L · gap",
        compute_scaled_gap,
        compute_inverse_nu=compute_inverse_nu,
        pair_offset=offset,
    )
    ring, x = scan.get_ring(last), positions[last]
    if scan.families.path.dimension > 1:
        yield _fit_tori(scan, transition, compute_scaled_gap)
        return
    lengths = [scan.tori[index].length for index in positions]
    gaps = [compute_scaled_gap(scan.get_ring(index), root) for index, root in positions.items()]
    if compute_exponents(lengths, gaps)[-1] < _MAX_FIRST_ORDER_EXPONENT:
        previous, inverse_nu = compute_inverse_nu()[-2:]
        if inverse_nu > max(previous, _MIN_FIRST_ORDER_INVERSE_NU):
            transition = replace(transition, kind="first_order")
    if not ring.is_real and (width := _measure_tilted_width(ring, x, level, 1e-3 * spacing)):
        transition = replace(transition, error=max(transition.error, width))
    yield transition


def _fit_tori(scan: RingScan, transition: Transition, compute_scaled_gap: Callable) -> Transition:
    """Fit L·gap = A + (B + C·cos mθ)/L² at the critical point, over tori tilted by θ.

    The lattice's anisotropy, of order m = 4 or 6, makes the crossings of single pairs erratic. The
    error is the size of the correction B, halved, plus the largest effect of omitting one torus.
    """
    tori = [torus for torus in scan.tori if torus.site_count >= _MIN_TORUS_SIZE]
    rings, x = list(map(scan.families.get_ring, tori)), float(np.median(transition.positions[-3:]))
    lengths = np.array([torus.length for torus in tori])
    anisotropies = np.array([torus.anisotropy for torus in tori])
    if len(tori) < 4 + (len(set(anisotropies.round(6))) > 1):
        return transition

    def fit_coefficient(column: np.ndarray, targets: np.ndarray) -> Estimate:
        design = np.c_[
            column, lengths**0, (anisotropies - anisotropies[0]) / lengths**2, lengths**-2.0
        ]
        if np.ptp(anisotropies) > 1e-6:
            design[:, 2] = anisotropies / lengths**2
        value, uncorrected = (np.linalg.lstsq(design[:, :n], targets)[0][0] for n in (4, 3))
        omitted = [
            np.linalg.lstsq(np.delete(design, k, 0), np.delete(targets, k))[0][0]
            for k in range(len(tori))
        ]
        return Estimate(
            float(value), float(abs(value - uncorrected) / 2 + abs(omitted - value).max())
        )

    step = 1e-3 * scan.get_spacing(x)
    for _ in range(2):
        gaps, shifted = (
            np.array([compute_scaled_gap(ring, x + d) for ring in rings]) for d in (0, step)
        )
        slopes = (shifted - gaps) / step
        shift, error = fit_coefficient(-slopes, gaps)
        if not error < transition.error or scan.families.path.get_weights(x + shift) is None:
            return transition
        x += shift
    nu = invert_estimate(fit_coefficient(np.log(lengths), np.log(abs(slopes))))

    def add_details(result: Transition) -> Transition:
        return replace(transition.add_details(result), nu=nu)  # type: ignore[misc]

    return replace(transition, value=x, error=error, add_details=add_details)


def _measure_tilted_width(ring: Ring, x: float, level: int, step: float) -> float:
    """Return the finite-size rounding of x if a moving mode is about as soft as the order, or 0.

    Without time reversal the dispersion may tilt over. The gap then closes first at a small
    momentum that the ring lacks, anywhere within that rounding.
    """
    partner, following = ring.find_excitations(x, level + 2, False)[level:]
    if following.energy > 2.5 * partner.energy or ring.sectors[partner.sector].multiplicity > 1:
        return 0.0
    change = ring.find_excitations(x + step, level + 1, False)[level].energy - partner.energy
    return 1.5 * abs(partner.energy * step / change)


def find_partner_crossings(scan: RingScan) -> Iterator[Transition]:
    """Yield the crossings of the lowest excitation at which the phase changes.

    Either both sides are ordered, or one is gapped, the other gapless, and the crossing is at a
    point of higher symmetry, which is the same on all rings.
    """
    pairs = zip(scan.ground_levels, scan.excitations, strict=True)
    sectors = [{ground.sector, levels[0].sector} for ground, levels in pairs]
    for k in range(len(sectors) - 1):
        if sectors[k] == sectors[k + 1] or not scan.is_near_interval(*scan.points[k : k + 2]):
            continue
        sides = [
            scan.list_side(start, step, lambda j, s=sectors[start]: sectors[j] == s)  # type: ignore[misc]
            for start, step in ((k, -1), (k + 1, 1))
        ]
        guess = sum(scan.points[k : k + 2]) / 2
        anchors = [
            j
            for side in sides
            for j in [j for j in side if is_ordered(scan, j) and _is_gapped(scan, j, 1)][:1]
        ]
        exponents = sorted(scan.gap_exponents[side, 0].max() for side in sides)
        if len(anchors) == 2:
            yield from _track_partner_crossing(scan, guess, anchors, True)
        elif abs(exponents[0]) < MIN_GAPPED_EXPONENT / 2 and exponents[1] > MIN_GAPPED_EXPONENT:
            yield from _track_partner_crossing(scan, guess, [k, k + 1], False)


def _track_partner_crossing(
    scan: RingScan, guess: float, anchors: list[int], has_ordered_sides: bool
) -> Iterator[Transition]:
    """Follow the crossing of the levels that are lowest at the two indices `anchors`."""
    spacing, roots = scan.get_spacing(guess), []

    def compute_difference(ring: Ring, x: float) -> float:
        left, right = (ring.find_excitations(scan.points[j], 1, False)[0].sector for j in anchors)
        if left == right:
            return np.nan
        return ring.length * (ring.compute_energy(x, left) - ring.compute_energy(x, right))

    def locate_crossing(index: int, guess: float, step: float) -> float | None:
        root = find_root(partial(compute_difference, scan.get_ring(index)), guess, step, spacing)
        roots.append(np.nan if root is None else root)
        return root if has_ordered_sides or abs(roots[-1] - roots[0]) < 1e-3 * spacing else None

    def compute_inverse_nu() -> np.ndarray:
        step = 1e-3 * spacing
        slopes = [abs(compute_difference(r, x + step) - compute_difference(r, x)) for r, x in pairs]
        return compute_exponents([ring.length for ring, _ in pairs], slopes)

    if len(positions := scan.track_positions(locate_crossing, guess)) < 3:
        return
    pairs = [(scan.get_ring(index), x) for index, x in positions.items()]
    gaps = [ring.length * ring.find_excitations(x, 1, False)[0].energy for ring, x in pairs[-3:]]
    exponent = abs(compute_exponents([ring.length for ring, _ in pairs[-3:]], gaps)).max()
    rings = scan.small_ring, pairs[-1][0]
    if has_ordered_sides:
        exponents = [compute_gap_exponents(rings, scan.points[j], 1, False)[0] for j in anchors]
        is_supported = max(exponents) < MAX_ORDERED_EXPONENT
    else:
        is_supported = exponent < MIN_GAPPED_EXPONENT / 2
    if is_supported:
        transition = create_transition(
            scan,
            "crossing of excited levels",
            positions,
            "L · difference of the two excitations",
            compute_difference,
            compute_inverse_nu=compute_inverse_nu if has_ordered_sides else None,
        )
        yield replace(transition, is_decided=bool(exponent < _MAX_CRITICAL_EXPONENT))
