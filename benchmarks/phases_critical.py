"""Critical points against known values. No order parameter is given."""

from functools import partial

import numpy as np
import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.measure import measure
from symfloq import Chain, Sx, Sy, Sz, X, Y, Z
from symfloq.phases.cuts import Cut
from symfloq.phases.transitions.bloch import build_bloch_blocks

g = sympy.Symbol("g")
chain, models, c = Chain(), sf.models, sf.Fermion
x, y, z = (partial(s, spin=1) for s in (Sx, Sy, Sz))


def build_annni(kappa):
    return models.annni().subs({"kappa": kappa})


def build_xxz(**values):
    return models.xxz().subs(values)


def build_dimerised_xx():
    return Chain(cell=2).sum(sum((1 + g) * s(0) * s(1) + (1 - g) * s(1) * s(2) for s in (X, Y)))


def build_blume_capel(field, anisotropy):
    return chain.sum(-z(0) * z(1) + anisotropy * z(0) ** 2 - field * x(0))


def build_spin_one(delta=1, anisotropy=0, field=0):
    exchange = x(0) * x(1) + y(0) * y(1) + delta * z(0) * z(1)
    return chain.sum(exchange + anisotropy * z(0) ** 2 - field * z(0))


def build_ladder():
    bonds = sum(s(i) * s(j) for s in (Sx, Sy, Sz) for i, j in ((0, 1), (0, 2), (1, 3)))
    return Chain(cell=2).sum(bonds - g * (Sz(0) + Sz(1)))


def build_potts():
    """The three-state Potts chain, with the states of a spin 1 as colours."""
    colours = [
        lambda i: 1 - z(i) ** 2,
        lambda i: (z(i) ** 2 + z(i)) / 2,
        lambda i: (z(i) ** 2 - z(i)) / 2,
    ]
    mixing = (sympy.sqrt(2) * x(0) + x(0) ** 2 - y(0) ** 2) / 3
    return chain.sum(-sum(colour(0) * colour(1) for colour in colours) - g * mixing)


def n(site, **flavor):
    return c(site, **flavor).dagger() * c(site, **flavor)


def hop(mode):
    return mode(0).dagger() * mode(1) + mode(1).dagger() * mode(0)


def build_bose_hubbard():
    return chain.sum(-g * hop(sf.Boson) + sf.Boson(0).dagger() ** 2 * sf.Boson(0) ** 2 / 2)


def build_hubbard():
    up, down = (n(0, flavor=flavor) for flavor in ("up", "down"))
    hopping = sum(hop(partial(c, flavor=flavor)) for flavor in ("up", "down"))
    return chain.sum(-hopping + 4 * up * down - g * (up - down))


def build_ashkin_teller(coupling):
    bonds, fields = (Z(0) * Z(2), Z(1) * Z(3)), (X(0), X(1))
    exchange, field = (a + b + coupling * a * b for a, b in (bonds, fields))
    return Chain(cell=2).sum(-exchange - g * field)


def build_dimerised(delta):
    bonds = [X(i) * X(i + 1) + Y(i) * Y(i + 1) + delta * Z(i) * Z(i + 1) for i in (0, 1)]
    return Chain(cell=2).sum((1 + g) * bonds[0] + (1 - g) * bonds[1])


def build_biquadratic():
    bond = sum(s(0) * s(1) for s in (x, y, z))
    return chain.sum(bond + g * bond**2)


BOSON_NUMBER = chain.sum(sf.Boson(0).dagger() * sf.Boson(0))
CASES = [
    ("ANNNI, kappa = 0", build_annni(0), (0.05, 1.5), 1),
    ("ANNNI, kappa = 0.2 †", build_annni(0.2), (0.05, 1.5), 0.6392),
    ("ANNNI, kappa = 0.4 †", build_annni(0.4), (0.05, 1.5), 0.2158),
    ("Ising antiferromagnet", chain.sum(2 * Z(0) * Z(1) - g * X(0)), (0, 5), 2),
    (
        "Ising in a field, first order",
        chain.sum(-Z(0) * Z(1) - X(0) / 2 - g * Z(0)),
        (-0.3, 0.5),
        0,
    ),
    ("XXZ, first order", build_xxz(Delta=g, h=0), (-1.7, 0), -1),
    ("Ising crossover", chain.sum(-Z(0) * Z(1) - g * X(0) - Z(0) / 20), (0.5, 1.7), None),
    ("XY", chain.sum(-0.7 * X(0) * X(1) - 0.3 * Y(0) * Y(1) - g * Z(0)), (0.5, 1.6), 1),
    ("XXZ, saturation", build_xxz(Delta=0.5, h=g), (1, 4), 3),
    ("XXZ, BKT", build_xxz(Delta=g, h=0), (0, 2.2), 1),
    ("J1-J2, dimerisation", models.j1_j2().subs({"J2": g}), (0, 0.42), 0.241167),
    ("cluster to paramagnet", chain.sum(-Z(0) * X(1) * Z(2) - g * X(0)), (0.3, 1.5), 1),
    ("cluster to ferromagnet", models.cluster_ising().subs({"J": g, "h": 0.2}), (0.3, 1.5), 0.8),
    ("three-spin Ising", chain.sum(-Z(0) * Z(1) * Z(2) - g * X(0)), (0.3, 1.5), 1),
    ("dimerised XX", build_dimerised_xx(), (-0.3, 0.5), 0),
    ("spin-1 Ising †", build_blume_capel(g, 0), (0.5, 2), 1.32587),
    ("three-state Potts", build_potts(), (0.5, 1.7), 1),
    ("Blume-Capel, tricritical †", build_blume_capel(0.41563, g), (0.6, 1.3), 0.91024),
    ("XY, nearly isotropic", sf.parse("sum(-0.525*X0*X1 - 0.475*Y0*Y1 - g*Z0)"), (0.6, 1.5), 1),
    ("XY, anisotropy", sf.parse("sum(-(1 + g)*X0*X1 - (1 - g)*Y0*Y1 - Z0)"), (-0.4, 0.7), 0),
    ("cluster to antiferromagnet", sf.parse("sum(-X0*Z1*X2 + g*Y0*Y1)"), (0.4, 1.9), 1),
    ("compass", sf.parse("sum(X0*X1 + g*Y1*Y2, cell=2)"), (0.4, 1.7), 1),
    ("Haldane to large D †", build_spin_one(anisotropy=g), (0.4, 1.6), 0.9685),
    (
        "Rice-Mele, 0.05",
        build_dimerised_xx() + Chain(cell=2).sum(Z(0) - Z(1)) / 20,
        (-0.3, 0.5),
        None,
    ),
    ("ladder, saturation", build_ladder(), (2, 4), 3),
    ("ladder, spin gap †", build_ladder(), (0, 1.5), 0.5025),
    ("spin 1 in a field †", build_spin_one(field=g), (0, 1), 0.41048),
    ("Haldane to Néel ‡", build_spin_one(delta=g), (0.8, 1.7), 1.186),
    ("Haldane to XY", build_spin_one(delta=g), (-0.5, 0.6), 0),
    (
        "XY with a DM term",
        sf.parse("sum(-0.75*X0*X1 - 0.25*Y0*Y1 + 0.275*(X0*Y1 - Y0*X1) - g*Z0)"),
        (0.6, 1.5),
        1.0525**0.5,
    ),
    (
        "square Ising †",
        sf.Square().sum(-Z(0, 0) * (Z(1, 0) + Z(0, 1)) - g * X(0, 0)),
        (2, 4),
        3.04438,
    ),
    ("Ising paramagnet", build_annni(0), (1.3, 3), None),
    ("Ising ferromagnet", build_annni(0), (0.1, 0.7), None),
    ("XXZ, gapless", build_xxz(Delta=g, h=0), (-0.7, 0.7), None),
    (
        "Bose-Hubbard, unit filling ‡",
        build_bose_hubbard(),
        (0.15, 0.45),
        0.305,
        {"sector": {BOSON_NUMBER: 1}, "boson_levels": 5},
    ),
    (
        "spinless fermions, half filling",
        chain.sum(-hop(c) + g * n(0) * n(1)),
        (1, 3.5),
        2,
        {"sector": {chain.sum(n(0)): 0.5}},
    ),
    (
        "Kitaev chain",
        chain.sum(-hop(c) + 0.6 * (c(0) * c(1) + (c(0) * c(1)).dagger()) - g * n(0)),
        (0.5, 3),
        2,
    ),
    ("Ashkin-Teller, -0.3", build_ashkin_teller(-0.3), (0.5, 1.7), 1),
    ("Ashkin-Teller, 0.7", build_ashkin_teller(0.7), (0.5, 1.7), 1),
    ("Ising in two fields", chain.sum(Z(0) * Z(1) - 0.5 * X(0) - g * Z(0)), (0.1, 1.2), None),
    ("dimerised Heisenberg", build_dimerised(1), (-0.3, 0.5), 0),
    (
        "dimerised Heisenberg, staggered field",
        build_dimerised(1) + Chain(cell=2).sum(Z(0) - Z(1)) / 30,
        (-0.3, 0.5),
        None,
    ),
    ("XYZ", sf.parse("sum(X0*X1 + g*Y0*Y1 + 0.4*Z0*Z1)"), (0.6, 1.7), 1),
    ("XXZ, spin gap", build_xxz(Delta=3, h=g), (0.5, 4), 2.453587),
    ("Heisenberg in a field", build_xxz(Delta=1, h=g), (-1, 3), None),
    (
        "XXZ with a DM term",
        sf.parse("sum(X0*X1 + Y0*Y1 + 0.5*Z0*Z1 + g*(X0*Y1 - Y0*X1))"),
        (-0.4, 0.9),
        None,
    ),
    ("Majumdar-Ghosh point", models.j1_j2().subs({"J2": g}), (0.35, 0.7), None),
    ("AKLT point", build_biquadratic(), (-0.5, 0.6), None),
    ("Takhtajan-Babujian point", build_biquadratic(), (-1.8, -0.2), -1),
    ("Uimin-Lai-Sutherland point", build_biquadratic(), (0.5, 1.6), 1),
    ("free spins", chain.sum(-Z(0) - g * X(0)), (0, 3), None),
    ("classical Ising", chain.sum(Z(0) * Z(1) - g * Z(0)), (0.5, 3), 2),
    ("Ising crossover, 0.003", chain.sum(-Z(0) * Z(1) - g * X(0) - 0.003 * Z(0)), (0.5, 1.7), None),
    (
        "Ising paramagnet in a field",
        chain.sum(-Z(0) * Z(1) - 1.1 * X(0) - g * Z(0)),
        (-0.3, 0.5),
        None,
    ),
    ("XY, disorder circle", sf.parse("sum(-0.8*X0*X1 - 0.2*Y0*Y1 - g*Z0)"), (0.1, 0.9), None),
    ("self-dual Ising", sf.parse("sum(-Z0*Z1 - g*X0 + 0.2*(Z0*Z2 + g*X0*X1))"), (0.5, 1.7), 1),
    (
        "interacting cluster",
        sf.parse("sum(-Z0*X1*Z2 - g*X0 + 0.3*X0*X1 + 0.3*Z0*Y1*Y2*Z3)"),
        (0.5, 1.7),
        1,
    ),
    (
        "Hubbard, saturation",
        build_hubbard(),
        (0.2, 1.5),
        8**0.5 - 2,
        {"sector": {chain.sum(n(0, flavor="up") + n(0, flavor="down")): 1}},
    ),
    (
        "XXZ with a DM term, BKT",
        sf.parse("sum(X0*X1 + Y0*Y1 + g*Z0*Z1 + 0.5*(X0*Y1 - Y0*X1))"),
        (0.3, 2.5),
        1.25**0.5,
    ),
]


def locate_transition(hamiltonian, between, **options):
    try:
        return sf.critical_point(hamiltonian, g, between, progress=False, **options)
    except sf.NoTransitionError:
        return None


def locate_points(quick):
    """`critical_point` on rings or tori alone, with `solver="exact"`. These models were used to
    tune it. A row is met if the error bar covers the known value, which is numerical and good to
    1e-4 for † and to 1e-3 for ‡; and for ANNNI if it is within 0.002 too."""
    yield from compare_cases(CASES[1:7:5] if quick else CASES, "exact")


def locate_free_points(quick):
    """The cases above that are quadratic in fermions, with the default solver."""
    cases = [case for case in CASES if len(case) == 4 and is_quadratic(*case[1:3])]
    yield from compare_cases(cases[:2] if quick else cases, "auto")


def locate_points_by_dmrg(quick):
    """The Ising point and a crossover by infinite DMRG alone, and a point that it refines."""
    cases = {case[0]: case for case in CASES}
    if not quick:
        names = "ANNNI, kappa = 0", "Ising crossover"
        yield from compare_cases([cases[name] for name in names], sf.DMRG(bond_dimension=16))
    yield from compare_cases([cases["XXZ, saturation" if quick else "Haldane to Néel ‡"]], "auto")


def count_phases(quick):
    """The automatic `phase_diagram` of a sweep of 12 spins. These models were used to tune it.
    A row is met if it has the known number of gapped phases."""
    cases = [
        ("ANNNI", sf.models.annni(12), {"kappa": (0, 1, 41), "g": (0, 1, 41)}, 3),
        ("Rydberg", sf.models.rydberg(12), {"delta": (-1, 5, 21), "Rb": (1, 2.8, 21)}, 3),
    ]
    if quick:
        cases = [("Ising", sf.models.transverse_ising(12), {"g": (0, 2, 21)}, 2)]
    for name, hamiltonian, grid, expected in cases:
        axes = {parameter: np.linspace(*axis) for parameter, axis in grid.items()}
        run = measure(partial(sf.phase_diagram, sf.sweep(hamiltonian, axes)), budget=0)
        yield {
            "model": name,
            "known": expected,
            "phases": run.result.n_phases,
            "symfloq": run,
            "met": run.result.n_phases == expected,
        }


def is_quadratic(hamiltonian, between):
    return build_bloch_blocks(Cut(hamiltonian, g, between, {}, None, None).path) is not None


def compare_cases(cases, solver):
    locate_transition(build_annni(0), (1.3, 3), solver="exact")  # loads the compiled kernels
    for name, hamiltonian, between, reference, *options in cases:
        call = partial(locate_transition, hamiltonian, between, solver=solver, **dict(*options))
        try:
            run = measure(call, budget=0)
        except sf.InputError as error:  # Several transitions, of which at most one is true.
            yield {"model": name, "known": f"{reference:.7g}", "estimate": str(error), "met": False}
            continue
        point, met = run.result, run.result is reference
        if point is not None and reference is not None:
            deviation = abs(point.value - reference)
            tolerance = 1e-4 * ("†" in name) + 1e-3 * ("‡" in name)
            met = deviation <= point.error + tolerance and (
                deviation < 0.002 or "ANNNI" not in name
            )
        yield {
            "model": name,
            "known": "none" if reference is None else f"{reference:.7g}",
            "estimate": point.summary.removeprefix("g = ") if point else "none",
            "symfloq": run,
            "met": bool(met),
        }


if __name__ == "__main__":
    section.main(
        [locate_points, locate_free_points, locate_points_by_dmrg, count_phases], ["numba", "scipy"]
    )
