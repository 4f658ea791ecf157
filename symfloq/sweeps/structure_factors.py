"""Structure factors, S(q) = Σ_ij cos(q·(r_i - r_j)) C_ij / N, from the real positions r."""

from typing import Any

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.geometry import CARTESIAN_GEOMETRIES, Geometry
from symfloq.algebra.sites import Spin
from symfloq.ground_states.correlations import compute_exchange_signs, list_axes

MOMENTUM_COMPONENTS = ("momentum_x", "momentum_y", "momentum_z")


def compute_structure_factor(
    register: Register,
    geometry: Geometry,
    pairs: np.ndarray,
    squares: np.ndarray,
    densities: np.ndarray | None,
    leg_count: int = 1,
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return S at [axis, momentum, point] and the momenta, from `pairs` at [axis, pair, point].

    `squares` holds the sum of the terms with i = j, and `densities` is at [site, point]. The mean
    density is subtracted from each n_i. An antisymmetric C_ij takes the sine for the cosine. A
    chain with several legs has site k at (k // leg_count, k % leg_count).
    """
    shape = register.shape
    if leg_count > 1 and len(shape) == 1 and not shape[0] % leg_count:
        geometry, shape = CARTESIAN_GEOMETRIES[2], (shape[0] // leg_count, leg_count)
    positions, momenta = geometry.compute_positions(shape), geometry.compute_momenta(shape)
    i, j = np.triu_indices(len(positions), 1)
    angles = momenta @ (positions[i] - positions[j]).T
    if densities is None:
        sums = 2 * np.cos(angles) @ pairs + squares[:, None]
    else:
        signs = compute_exchange_signs(register)[:, None]
        sums = 2 * np.where(signs > 0, np.cos(angles), np.sin(angles)) @ pairs + squares[:, None]
        is_particle = np.array([not isinstance(algebra, Spin) for algebra in register.algebras])
        plane_waves, mean_density = (
            np.exp(1j * momenta @ positions.T),
            densities[is_particle].mean(axis=0),
        )
        uniform_amplitudes = np.outer(plane_waves @ is_particle, mean_density)
        offsets = (
            uniform_amplitudes.conj() * (2 * plane_waves @ densities - uniform_amplitudes)
        ).real
        sums[list_axes(register).index("density")] -= offsets
    names = ["momentum"] if momenta.shape[1] == 1 else MOMENTUM_COMPONENTS[: momenta.shape[1]]
    coordinates = {name: ("momentum", q) for name, q in zip(names, momenta.T, strict=True)}
    return sums / max(len(positions), 1), coordinates
