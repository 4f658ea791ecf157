"""The phase at a point of a scan, where the spectra of two rings show it clearly."""

import numpy as np

from symfloq.phases.transitions.rings import Ring
from symfloq.phases.transitions.scan import MAX_DEGENERACY, RingScan, compute_gap_exponents


def label_phase(scan: RingScan, point: int, large_ring: Ring | None = None) -> str | None:
    """Name the phase at the index `point` if both rings show it clearly, and otherwise None.

    If H is real, real and imaginary order parameters differ in time reversal, as no sector shows.
    """
    x, rings = scan.points[point], (scan.small_ring, large_ring or scan.ring)
    spectra = [ring.find_excitations(x, MAX_DEGENERACY + 2, True) for ring in rings]
    gaps = np.array([[level.energy for level in levels] for levels in spectra])
    exponents = compute_gap_exponents(rings, x, MAX_DEGENERACY + 2, True)
    label = None
    if (gaps[:, 0] > 0.4 * gaps[:, -1]).all() and 0.7 < exponents[0] < 1.3:
        label = "unique"
    elif (gaps[:, 0] < 0.03 * gaps[:, 1]).all() and 0.5 < exponents[1] < 1.5:
        if spectra[1][0].sector == rings[1].find_ground_level(x).sector:
            return None
        is_real = _has_real_order(scan.ring, x) if scan.ring.is_real else None
        label = "imaginary order" if is_real is False else "order"
    return label if label and scan.is_commensurate(x) else None


def _has_real_order(ring: Ring, x: float) -> bool | None:
    """Return whether the one-site operator that connects the two lowest states is a real matrix."""
    ground, partner = (level.sector for level in ring.find_lowest_levels(x, 2))
    if not (ring.sectors[ground].is_real and ring.sectors[partner].is_real):
        return None
    left, right = (
        ring.build_dense_state(x, k).reshape(ring.torus.register.dims[0], -1)
        for k in (ground, partner)
    )
    matrix = left @ right.T
    symmetric, antisymmetric = (np.linalg.norm(matrix + sign * matrix.T) for sign in (1, -1))
    return bool(symmetric > antisymmetric) if max(symmetric, antisymmetric) > 0.1 else None
