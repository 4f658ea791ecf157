"""Seeded cases for `sf.critical_point` in the parameter x, with answers that do not use symfloq."""

from typing import NamedTuple

import numpy as np

from benchmarks import held_out_models as models
from benchmarks.held_out_fermions import draw_chain

FERMION_FEATURES = [
    ("DM",),
    ("cluster",),
    ("dimerization",),
    ("staggered field",),
    ("DM", "cluster"),
    ("dimerization", "staggered field"),
    ("dimerization", "cluster"),
    ("staggered field", "DM"),
    ("dimerization", "staggered field", "DM", "cluster"),
]


class PointCase(NamedTuple):
    """`expected` is None if `interval` holds no transition. `uncertainty` is that of `expected`."""

    name: str
    text: str
    interval: tuple[float, float]
    expected: float | None
    uncertainty: float = 1e-9


def draw(rng, lower, upper):
    return round(rng.uniform(lower, upper), 3)


def draw_around(rng, name, text, bounds, uncertainty=1e-9):
    """Return a case around the one transition of `bounds`, which is (lower, position, upper)."""
    lower, position, upper = bounds
    interval = tuple(
        round(float(position + rng.uniform(0.35, 1) * (end - position)), 3)
        for end in (lower, upper)
    )
    return PointCase(name, text, interval, float(position), uncertainty)


def draw_beside(rng, name, text, bounds):
    """Return a case that ends shortly before the transition of `bounds`, on a random side."""
    lower, position, upper = bounds
    span = rng.choice([lower, upper]) - position
    ends = position + span * np.array([rng.uniform(0.08, 0.25), rng.uniform(0.75, 1)])
    return PointCase(
        f"{name}, beside the transition", text, tuple(sorted(ends.round(3).tolist())), None
    )


def draw_within(rng, name, text, lower, upper):
    """Return a case for a model that has no transition from `lower` to `upper`."""
    margin = (upper - lower) / 4
    return PointCase(
        name, text, (draw(rng, lower, lower + margin), draw(rng, upper - margin, upper)), None
    )


def compute_lower_critical_field(anisotropy):
    """The field that closes the gap of `format_xxz` (des Cloizeaux and Gaudin 1966)."""
    eta, n = np.arccosh(anisotropy), np.arange(-100, 101)
    return 2 * np.sinh(eta) * np.sum((-1.0) ** n / np.cosh(n * eta))


def generate_fermion_cases(rng):
    for draw_case, is_rotated, feature_sets in [
        (draw_around, False, FERMION_FEATURES),
        (draw_around, True, [(), *FERMION_FEATURES[:3]]),
        (draw_beside, False, FERMION_FEATURES[-4:]),
        (draw_beside, True, [()]),
    ]:
        for features in feature_sets:
            text, bounds = draw_chain(rng, features)
            name = "rotated " * is_rotated + " + ".join(["XY", *features])
            yield draw_case(
                rng, name, models.rotate_spins(rng, text) if is_rotated else text, bounds
            )


def generate_bethe_cases(rng):
    for lower, upper in [(-0.6, 0.2), (0.2, 1)]:
        anisotropy = draw(rng, lower, upper)
        field = 2 * (1 + anisotropy)
        text = models.format_xxz(anisotropy, "x")
        yield draw_around(rng, "XXZ saturation", text, (0.4 * field, field, 1.6 * field))
    for lower, upper in [(2.2, 3.2), (3.2, 5)]:
        anisotropy = draw(rng, lower, upper)
        field = compute_lower_critical_field(anisotropy)
        text = models.format_xxz(anisotropy, "x")
        yield draw_around(rng, "XXZ lower critical field", text, (0.1, field, field + 2))
    yield draw_around(rng, "XXZ at Δ = 1", models.format_xxz("x"), (0, 1, 2.2))
    yield draw_around(rng, "XXZ at Δ = -1", models.format_xxz("x"), (-2, -1, 0))
    for lower, upper in [(-0.6, -0.1), (0.1, 0.7)]:
        yield draw_around(
            rng, "XYZ", models.format_xyz("x", draw(rng, lower, upper)), (0.4, 1, 1.8)
        )
    yield draw_beside(rng, "XYZ", models.format_xyz("x", draw(rng, -0.5, 0.5)), (0.3, 1, 1.9))
    biquadratic = models.format_biquadratic("x")
    yield draw_around(rng, "Uimin-Lai-Sutherland point", biquadratic, (0.45, 1, 1.8))
    yield draw_around(rng, "Takhtajan-Babujian point", biquadratic, (-2.2, -1, 0))
    yield draw_within(rng, "Haldane phase across the AKLT point", biquadratic, -0.4, 0.6)
    yield draw_within(rng, "XXZ, gapless throughout", models.format_xxz("x"), -0.8, 0.8)
    yield draw_within(rng, "XXZ, Néel throughout", models.format_xxz("x"), 1.4, 4)
    text = models.format_xxz(draw(rng, 0.2, 0.9), "x")
    yield draw_within(rng, "XXZ in a field, gapless throughout", text, 0.2, 2)


def generate_duality_cases(rng):
    bounds = (0.45, 1, 1.7)
    for levels in (3, 4):
        coupling = draw(rng, 0.6, 1.6)
        text = models.format_potts(levels, "x", coupling)
        yield draw_around(rng, f"{levels}-state Potts", text, np.multiply(coupling, bounds))
    for name, format_model, ranges in [
        ("Ashkin-Teller", models.format_ashkin_teller, [(-0.5, -0.1), (0.2, 0.9)]),
        ("self-dual Ising", models.format_self_dual_ising, [(-0.6, -0.2), (0.05, 0.15)]),
        ("self-dual cluster", models.format_self_dual_cluster, [(-0.2, -0.05)]),
    ]:
        for limits in ranges:
            yield draw_around(rng, name, format_model("x", draw(rng, *limits)), bounds)
        yield draw_beside(rng, name, format_model("x", draw(rng, *ranges[-1])), bounds)
    for interaction in (draw(rng, 0.1, 0.3), 0.5):
        text = models.format_obrien_fendley("x", interaction)
        yield draw_around(rng, f"O'Brien-Fendley at {interaction}", text, (0.7, 1, 1.4))
    for spin_count in (3, 4):
        text = models.format_multispin_ising(spin_count, "x")
        yield draw_around(rng, f"{spin_count}-spin Ising", text, bounds)
    # The Kennedy-Tasaki transformation maps this chain to the Ashkin-Teller chain.
    text = models.format_dimerized("x", draw(rng, -0.4, 0.9))
    yield draw_around(rng, "dimerized XXZ", text, (-0.6, 0, 0.6))


def generate_first_order_cases(rng):
    """A field that couples to the order parameter of a broken symmetry changes its sign."""
    offset = draw(rng, 0.1, 1)
    text = models.format_ising(draw(rng, 0.5, 0.9), f"x - {offset}")
    yield draw_around(rng, "Ising, longitudinal field", text, (offset - 0.5, offset, offset + 0.5))
    text = models.format_dimerized(0, draw(rng, 2, 4), staggered_field="x")
    yield draw_around(rng, "Néel XXZ, staggered field", text, (-0.6, 0, 0.6))
    text = models.format_dimerized("x", j2=0.5)
    yield draw_around(rng, "Majumdar-Ghosh, dimerization", text, (-0.4, 0, 0.4))


def generate_literature_cases(rng):
    text = models.format_j1_j2("x")
    yield draw_around(rng, "J1-J2 (Eggert 1996)", text, (0, 0.241167, 0.48), 5e-6)
    text = models.convert_to_spin_one(models.format_dimerized("x"))
    name = "dimerized spin 1 (Kitazawa and Nomura 1997)"
    yield draw_around(rng, name, text, (0, 0.2598, 0.7), 5e-4)
    text = models.convert_to_spin_one(models.format_ising("x"))
    name = "spin-1 Ising (Hofstetter and Henkel 1996)"
    yield draw_around(rng, name, text, (0.6, 1.32587, 2.2), 1e-4)


def generate_crossover_cases(rng):
    """A relevant field removes the transition, or the path turns back before it."""
    for lower, upper in [(0.01, 0.04), (0.05, 0.3)]:
        field = draw(rng, lower, upper)
        text = models.format_ising("x", field)
        yield draw_within(rng, f"Ising with a longitudinal field of {field}", text, 0.4, 1.8)
    text = models.format_ising(draw(rng, 1.15, 1.5), "x")
    yield draw_within(rng, "Ising paramagnet, longitudinal field", text, -0.5, 0.5)
    text = models.format_potts(3, "x", longitudinal=draw(rng, 0.03, 0.15))
    yield draw_within(rng, "3-state Potts with a longitudinal field", text, 0.4, 1.8)
    for anisotropy in (0, draw(rng, 0.2, 0.8)):
        text = models.format_dimerized("x", anisotropy, staggered_field=draw(rng, 0.02, 0.1))
        yield draw_within(rng, f"Rice-Mele at Δ = {anisotropy}", text, -0.6, 0.6)
    field = f"{draw(rng, 1.04, 1.1)} + x**2"
    text = models.format_self_dual_ising(field, draw(rng, -0.4, -0.1))
    yield draw_within(rng, f"self-dual Ising at a field of {field}", text, -0.8, 0.8)
    yield draw_within(rng, "Heisenberg ladder, rung coupling", models.format_ladder("x"), 0.4, 2.5)


def generate_point_cases(seed):
    """Return the cases in a random order, so that any prefix is an unbiased sample."""
    rng = np.random.default_rng(seed)
    cases = [
        *generate_fermion_cases(rng),
        *generate_bethe_cases(rng),
        *generate_duality_cases(rng),
        *generate_first_order_cases(rng),
        *generate_literature_cases(rng),
        *generate_crossover_cases(rng),
    ]
    return [cases[index] for index in rng.permutation(len(cases))]
