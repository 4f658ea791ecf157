"""The extrapolation of a signature on rings, with its exponent, central charge and curves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from math import prod

import numpy as np
from scipy.special import entr

from symfloq.algebra.sites import BosonMode
from symfloq.phases.transitions.path import CouplingPath
from symfloq.phases.transitions.results import Curve, Transition, invert_estimate
from symfloq.phases.transitions.rings import Ring
from symfloq.phases.transitions.scaling import ROOT_TOLERANCE, Estimate, extrapolate_sequence
from symfloq.phases.transitions.scan import RingScan
from symfloq.phases.transitions.tori import has_sector, list_tori

_MAX_ENTROPY_DIMENSION = 2**20
_CURVE_COUNT, _CURVE_POINT_COUNT = 4, 5


def create_transition(
    scan: RingScan,
    method: str,
    positions: Mapping[int, float],
    quantity: str,
    compute_height: Callable[[Ring, float], float],
    *,
    kind: str = "continuous",
    is_conformal: bool = True,
    compute_inverse_nu: Callable[[], Iterable[float]] | None = None,
    tolerance: float = ROOT_TOLERANCE,
    pair_offset: int = 0,
) -> Transition:
    """Extrapolate the `positions` of a signature, given by ring index.

    Args:
        scan: The rings.
        method: The name of the signature.
        positions: Two or more positions.
        quantity: The label of the curves that show the signature.
        compute_height: The height of those curves.
        kind: "continuous" or "first_order".
        is_conformal: Whether a continuous transition has a central charge.
        compute_inverse_nu: Returns the finite-size values of 1/ν, for the largest sizes.
        tolerance: The accuracy of the positions, in units of the spacing of the scan.
        pair_offset: A position belongs to the rings `index` and `index` - `pair_offset`.
    """
    pairs = [(scan.tori[k - pair_offset], scan.tori[k]) for k in positions]
    lengths = [(small.length + large.length) / 2 for small, large in pairs]
    sizes = tuple((small.site_count + large.site_count) / 2 for small, large in pairs)
    values = tuple(map(float, positions.values()))
    spacing = scan.get_spacing(values[-1])
    value, error = extrapolate_sequence(lengths, values, 10 * tolerance * spacing)

    def add_details(transition: Transition) -> Transition:
        rings = [scan.get_ring(k) for k in positions][-_CURVE_COUNT:]
        half_width = max(spacing / 2, 1.5 * abs(np.array(values[-_CURVE_COUNT:]) - value).max())
        window = (value + half_width * np.linspace(-1, 1, _CURVE_POINT_COUNT)).tolist()
        curves = []
        for ring, position in zip(rings, values[-len(rings) :], strict=True):
            points = sorted({position, *window})
            points = [x for x in points if scan.families.path.get_weights(x) is not None]
            pairs = [(x, float(compute_height(ring, x))) for x in points]
            if pairs := [pair for pair in pairs if np.isfinite(pair[1])]:
                curves.append(Curve(quantity, ring.torus.site_count, *zip(*pairs, strict=True)))
        nu = central_charge = None
        is_continuous = transition.kind == "continuous"
        exponents = list(compute_inverse_nu()) if compute_inverse_nu and is_continuous else []
        if len(exponents) > 2 and np.isfinite(exponents).all():
            nu = invert_estimate(extrapolate_sequence(lengths[-len(exponents) :], exponents, 2e-3))
        if is_conformal and is_continuous and scan.families.path.dimension == 1:
            central_charge = _estimate_central_charge(scan, Estimate(value, error))
        return replace(transition, nu=nu, central_charge=central_charge, curves=tuple(curves))

    return Transition(
        value,
        error,
        kind,
        method,
        sizes,
        values,
        borders_gapless_phase=not is_conformal,
        add_details=add_details,
    )


def _estimate_central_charge(scan: RingScan, position: Estimate) -> Estimate | None:
    """Estimate c from the entropy S = (c/3)·ln sin(πl/L) + constant of two blocks of one ring."""
    period = int(np.gcd.reduce([torus.cell_count for torus in scan.tori]))
    cell_dimension = prod(scan.families.path.dims)

    def compute_central_charge(ring: Ring, x: float) -> float:
        vector = ring.build_dense_state(x, ring.find_ground_level(x).sector)
        count = ring.torus.cell_count
        blocks, entropies = np.array([count // 2, count // 2 - period]), []
        for block in blocks.tolist():
            matrix = vector.reshape(cell_dimension**block, -1)
            entropies.append(entr(np.linalg.eigvalsh(matrix @ matrix.conj().T).clip(0)).sum())
        return float(3 * np.diff(entropies)[0] / np.diff(np.log(np.sin(np.pi * blocks / count)))[0])

    rings = [
        scan.families.get_ring(torus)
        for torus in scan.tori
        if torus.cell_count // 2 > period and torus.register.dimension <= _MAX_ENTROPY_DIMENSION
    ][-4:]
    points = [position.value + sign * position.error for sign in (0, 1, -1)]
    if len(rings) < 2 or any(scan.families.path.get_weights(x) is None for x in points):
        return None
    values = [compute_central_charge(ring, position.value) for ring in rings]
    value, error = extrapolate_sequence([ring.length for ring in rings], values, 1e-3)
    error += max(abs(compute_central_charge(rings[-1], x) - values[-1]) for x in points[1:])
    return Estimate(value, error) if error < value else None


def measure_truncation(path: CouplingPath, x: float) -> float:
    """Measure the largest weight of a boson's highest Fock level, on a ring of 4 to 6 cells."""
    bosons = [k for k, algebra in enumerate(path.algebras) if isinstance(algebra, BosonMode)]
    if not bosons or path.get_weights(x) is None:
        return 0.0
    tori = [
        t
        for t in list_tori(path, 6)
        if t.register.dimension <= _MAX_ENTROPY_DIMENSION and has_sector(t)
    ]
    if not tori:
        return 0.0
    ring = Ring(next((torus for torus in tori if torus.cell_count >= 4), tori[-1]))
    weights = abs(ring.build_dense_state(x, ring.find_ground_level(x).sector)) ** 2
    weights = weights.reshape(*path.dims, -1)
    return max(float(weights.take(-1, axis).sum()) for axis in bosons)
