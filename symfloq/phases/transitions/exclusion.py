"""Whether rings that show no signature of a transition also exclude one."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from symfloq.phases.transitions.bkt import is_stable_liquid
from symfloq.phases.transitions.gap_crossings import MAX_ORDERED_EXPONENT, MIN_GAPPED_EXPONENT
from symfloq.phases.transitions.scan import RingScan, compute_gap_exponents

_MAX_SPLITTING_RATIO = 0.03
"""A level of another symmetry below this fraction of the highest excitation is degenerate."""
_MIN_EXPONENT_GROWTH = 0.02
"""A gap makes the exponent of L·gap grow with L, whereas corrections to scaling decay."""
_CROSSOVER_RADIUS = 3
"""In spacings of the scan. A crossover explains a small gap within this distance."""


def excludes_transition(scans: Sequence[RingScan], crossovers: Sequence[float]) -> bool:
    """Return whether both ends are in the same kind of phase, and no gap may close between them.

    `crossovers` are the positions of the minima at which the gap is known to stay open.
    """
    ends = []
    for side in (0, -1):
        candidates = [(scan, _list_inner_indices(scan)[side]) for scan in scans]
        ends.append(next((end for end in candidates if _fits_order(*end)), candidates[0]))
    left, right = (_classify_spectrum(scan, point) for scan, point in ends)
    if left != right:
        return False
    if left == "gapless":
        return all(_is_stably_gapless(scan, point) for scan, point in ends)
    return not _has_soft_interior(ends[0][0], int(left == "ordered"), crossovers)


def _list_inner_indices(scan: RingScan) -> list[int]:
    return [k for k, x in enumerate(scan.points) if 0 < x < 1]


def _fits_order(scan: RingScan, point: int) -> bool:
    """Test the period. A state with a charge has a soft momentum that varies with its density."""
    charge = scan.ring.get_charge(scan.ground_levels[point].sector)
    return not any(charge) and scan.is_commensurate(scan.points[point])


def _is_degenerate(scan: RingScan, point: int) -> bool:
    """Test the size of the splitting, whose exponent is erratic if correlations oscillate."""
    lowest, *_, highest = scan.excitations[point]
    is_partner = lowest.sector != scan.ground_levels[point].sector
    return is_partner and lowest.energy < _MAX_SPLITTING_RATIO * highest.energy < np.inf


def _classify_spectrum(scan: RingScan, point: int) -> str:
    """Return "gapped", "ordered" or "gapless" for the index `point`, from the lowest excitation."""
    exponent = scan.gap_exponents[point, 0]
    if np.isnan(exponent):
        return "gapless"
    if _is_degenerate(scan, point):
        return "ordered"
    growth = 0.0
    if 4 * MAX_ORDERED_EXPONENT < exponent < 2 * MIN_GAPPED_EXPONENT:
        # Successive tilted tori differ too little in size, compared with their difference in shape.
        step = 2 if scan.families.path.dimension > 1 and len(scan.tori) > 4 else 1
        rings = map(scan.families.get_ring, scan.tori[-1 - 2 * step :: step])
        previous, exponent = (
            compute_gap_exponents(pair, scan.points[point], 1, True)[0] for pair in pairwise(rings)
        )
        growth = np.sign(exponent) * (exponent - previous)
    factor = 0.4 if growth > _MIN_EXPONENT_GROWTH else 1.5
    if exponent > factor * MIN_GAPPED_EXPONENT:
        return "gapped"
    return "ordered" if exponent < factor * MAX_ORDERED_EXPONENT else "gapless"


def _is_stably_gapless(scan: RingScan, point: int) -> bool:
    """Return whether a conserved charge keeps the gap closed. Otherwise it may just be small."""
    if np.isnan(scan.gap_exponents[point, 0]):  # The density differs between the rings.
        return True
    if scan.families.path.dimension > 1:
        return bool(scan.ring.get_charge(0))
    return is_stable_liquid(scan.ring, scan.points[point])


def _has_soft_interior(scan: RingScan, level: int, crossovers: Sequence[float]) -> bool:
    """Return whether L·gap of `level` has a minimum at which it hardly grows with L."""
    indices = _list_inner_indices(scan)
    gaps = [scan.excitations[k][level].energy for k in indices]
    for j, k in enumerate(indices[1:-1], 1):
        x = scan.points[k]
        if (
            gaps[j] < min(gaps[j - 1], gaps[j + 1])
            and scan.gap_exponents[k, level] < MIN_GAPPED_EXPONENT / 2
            and scan.is_commensurate(x)
            and all(abs(x - c) > _CROSSOVER_RADIUS * scan.get_spacing(x) for c in crossovers)
        ):
            return True
    return False
