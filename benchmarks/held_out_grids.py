"""Seeded grids in x, or x and y, whose number of phases is known for the infinite chain."""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import held_out_models as models
from benchmarks.held_out_points import draw


class GridCase(NamedTuple):
    """`axes` maps each parameter to the arguments of `np.linspace`. `expected` counts phases."""

    name: str
    text: str
    site_count: int
    axes: dict[str, tuple[float, float, int]]
    expected: int


def draw_grid(rng, expected, name, text, site_count, *ranges):
    """Return a case whose axes cover a random 84% to 100% of each of `ranges`."""
    axes = {}
    for parameter, (lower, upper) in zip("xy", ranges, strict=False):
        margin = 0.08 * (upper - lower)
        count = int(rng.integers(11, 16) if len(ranges) == 2 else rng.integers(21, 32))
        axes[parameter] = draw(rng, lower, lower + margin), draw(rng, upper - margin, upper), count
    return GridCase(name, text, site_count, axes, expected)


def generate_one_phase_grids(rng):
    grid = partial(draw_grid, rng, 1)
    ising = models.format_ising("x", "y")
    yield grid("Ising in a positive longitudinal field", ising, 10, (0.2, 2), (0.1, 1))
    yield grid("Ising paramagnet", ising, 8, (1.3, 2.5), (-0.8, 0.8))
    text = models.format_dimerized("x", draw(rng, 0, 0.7), staggered_field="y")
    yield grid("interacting Rice-Mele", text, 12, (-0.7, 0.7), (0.1, 0.8))
    yield grid("gapless XXZ in a field", models.format_xxz("x", "y"), 12, (-0.2, 0.8), (0.1, 1.2))
    yield grid("Néel XXZ", models.format_xxz("x"), 10, (1.5, 5))
    yield grid("XY across its disorder line", models.format_xy("y", "x"), 10, (0, 0.85), (0.4, 1))
    yield grid("Haldane phase", models.format_biquadratic("x"), 8, (-0.4, 0.65))
    yield grid("Heisenberg ladder", models.format_ladder("x"), 12, (0.4, 3))
    text = models.format_dimerized("x", j2="y")
    yield grid("dimerized J1-J2", text, 12, (0.1, 0.8), (0, 0.45))
    text = models.format_potts(3, "x", longitudinal=draw(rng, 0.1, 0.3))
    yield grid("3-state Potts in a longitudinal field", text, 8, (0.2, 2.2))


def generate_two_phase_grids(rng):
    grid = partial(draw_grid, rng, 2)
    text = models.rotate_spins(rng, models.format_xy(draw(rng, 0.5, 0.9), "x"))
    yield grid("rotated XY", text, 8, (0.1, 2.2))
    yield grid("XXZ saturation", models.format_xxz("y", "x"), 10, (0.2, 5), (-0.5, 0.8))
    text = "sum(-X0*Z1*X2 + x*Y0*Y1)"
    yield grid("cluster-Ising (Smacchia et al. 2011)", text, 12, (0.1, 2.2))
    yield grid("3-state Potts", models.format_potts(3, "x", draw(rng, 0.8, 1.3)), 8, (0.2, 2.2))
    yield grid("Ashkin-Teller", models.format_ashkin_teller("x", "y"), 12, (0.3, 2), (-0.3, 0.8))
    text = models.format_self_dual_ising("x", "y")
    yield grid("self-dual Ising", text, 10, (0.2, 2), (-0.5, 0.1))
    yield grid("dimerized XXZ", models.format_dimerized("x", "y"), 12, (-0.6, 0.8), (-0.3, 0.8))
    text = models.format_ising(draw(rng, 0.4, 0.8), "x")
    yield grid("ordered Ising in a longitudinal field", text, 10, (-0.4, 0.7))
    text = models.convert_to_spin_one(models.format_dimerized("x"))
    yield grid("dimerized spin 1", text, 8, (0, 0.8))
    yield grid("J1-J2", models.format_j1_j2("x"), 12, (-0.1, 0.49))
    text = models.format_obrien_fendley("x", "y")
    yield grid("O'Brien-Fendley", text, 10, (0.4, 1.8), (0, 0.35))
    yield grid("3-spin Ising", models.format_multispin_ising(3, "x"), 9, (0.2, 2))
    text = models.format_self_dual_cluster("x", draw(rng, -0.15, 0.15))
    yield grid("self-dual cluster", text, 12, (0.2, 2))


def generate_three_phase_grids(rng):
    grid = partial(draw_grid, rng, 3)
    yield grid("XY", models.format_xy("y", "x"), 10, (0.1, 1.8), (-0.9, 1))
    yield grid("XXZ", models.format_xxz("x"), 12, (-2.2, 3))
    yield grid("Néel XXZ in a field", models.format_xxz(draw(rng, 3.5, 4.5), "x"), 12, (0, 14))
    yield grid("XYZ", models.format_xyz("x", "y"), 10, (0.2, 2), (0.1, 1.9))
    text = models.format_ising("y", coupling="x")
    yield grid("Ising with either sign of the coupling", text, 8, (-2.2, 2.5), (0.6, 1.4))
    # The bands are ±2 sqrt(y² + 4 cos² k) - 2x: a plateau, a gapless phase, and saturation.
    text = models.format_dimerized(0, 0, staggered_field="y", field="x")
    yield grid("XX in uniform and staggered fields", text, 12, (0, 3.4), (0.6, 1.4))
    # The winding number is 0, 1 or 2.
    yield grid("cluster chain", "sum(-X0*Z1*X2 - x*X0*X1 + y*Z0)", 12, (0, 2.2), (0, 2.6))


def generate_grid_cases(seed):
    """Return the cases in a random order, so that any prefix is an unbiased sample."""
    rng = np.random.default_rng(seed)
    cases = [
        *generate_one_phase_grids(rng),
        *generate_two_phase_grids(rng),
        *generate_three_phase_grids(rng),
    ]
    return [cases[index] for index in rng.permutation(len(cases))]
