"""The cases of the `calls` section for dynamics, pulses, networks and infinite systems."""

from functools import cache

import numpy as np
import sympy

import symfloq as sf
from benchmarks.calls_jobs import (
    build_open_chain,
    make_cli_case,
    make_ground_case,
    make_prepare,
    prepare_helix,
)
from benchmarks.cases import HELIX, Case, build_helix, build_xy_chain, materialize

TAU = sympy.Symbol("tau")
HEATING = HELIX | {"Omega": 6}


def evolve_helix(spins, period_count=5):
    return sf.evolve_state(
        build_helix(build_open_chain(spins)),
        ("01" * spins)[:spins],
        periods=range(period_count + 1),
        values=HELIX,
        observables={"m": sf.Z(0)},
    )


def prepare_quasienergies(spins, point_count):
    values = {name: value for name, value in HELIX.items() if name != "Omega"}
    return *prepare_helix(spins), {"Omega": np.linspace(3, 9, point_count)}, values


def prepare_network(parameter_count):
    ranges = dict([("xi", (0.2, 0.8)), ("Omega", (20, 30)), ("J", (0.6, 1.2))][:parameter_count])
    return *prepare_helix(2), ranges, {k: v for k, v in HELIX.items() if k not in ranges}


def prepare_prediction(point_count):
    network = sf.train_network(*prepare_network(1))
    return network, {"xi": np.linspace(0.2, 0.8, point_count)}, np.linspace(0, 0.2, 5)


@cache
def prepare_local_frames(count):
    points = [{"J": value} for value in np.linspace(0.6, 1.2, count)]
    return (sf.learn_family(build_helix(None), points, HELIX, reach=1),)


def prepare_design(spins):
    """The target is the effective Hamiltonian of a known amplitude."""
    H = build_helix(build_open_chain(spins))
    values = {name: value for name, value in HELIX.items() if name != "xi"}
    return H, sf.expand(H, 4).hamiltonian.subs(HELIX), {"xi": (0, 2)}, values


def build_complete_model(harmonic_count):
    graph, J, h = sf.CompleteGraph(), sympy.IndexedBase("J"), sympy.IndexedBase("h")
    phase = sympy.Symbol("Omega") * sf.t
    drive = sum(sympy.cos(k * phase + k) / k for k in range(1, harmonic_count + 1))
    bond = J[0, 1] * (sf.X(0) * sf.X(1) + sf.Z(0) * sf.Z(1) / 3)
    return graph.sum(bond + h[0] * sf.Z(0) + drive * sf.Y(0))


def prepare_transmons(count):
    energies, couplings = [], []
    for k in range(count):
        a, b = sf.Boson(k), sf.Boson((k + 1) % count)
        energies.append((5 + sympy.Rational(k, 7)) * a.dagger() * a - a.dagger() ** 2 * a**2 / 9)
        couplings.append(sympy.Symbol("g") * (a.dagger() * b + b.dagger() * a))
    return sum(energies), sum(couplings)


def make_sequence_case(name, create):
    return Case(
        f"`sequences.{name}`, `expand` to order 1",
        (4, 40),
        "sites",
        lambda sites: (build_helix(build_open_chain(sites), driven=False),),
        lambda H: sf.expand(create(H), 1).hamiltonian.terms(),
    )


def make_rewrite_case(basis):
    return Case(
        f'`rewrite("{basis}")`, printed',
        (100, 1000),
        "sites",
        lambda sites: (materialize(sf.Chain(sites).sum(sf.parse(_EXCHANGE_TEXT))),),
        lambda H: str(H.rewrite(basis)),
    )


_EXCHANGE_TEXT = "J*(X0*X1 + Y0*Y1 + Z0*Z1) + D*(X0*Y2 - Y0*X2) + h*Z0"
JOBS = [
    make_ground_case("`evolve_state`, 5 periods", (8, 12, 15), make_prepare(int), evolve_helix),
    Case("`evolve_state`, 10 spins", (5, 50), "periods", lambda n: (10, n), evolve_helix),
    make_ground_case(
        "`compute_heating_rate`, 2 samples",
        (6, 8, 11),
        make_prepare(sf.Chain),
        lambda ring: sf.compute_heating_rate(build_helix(None), HEATING, 2, sites=ring, samples=2),
    ),
    Case(
        "`sweep_quasienergies`, 3 spins",
        (100, 1000),
        "points",
        lambda n: prepare_quasienergies(3, n),
        sf.sweep_quasienergies,
    ),
    Case(
        "`sweep_quasienergies`, 20 points",
        (3, 5, 6),
        "spins",
        lambda n: prepare_quasienergies(n, 20),
        sf.sweep_quasienergies,
        job=lambda spins: 8**spins,
    ),
    Case(
        "`train_network`",
        (1, 2),
        "parameters",
        prepare_network,
        sf.train_network,
        job=lambda count: 6**count,
    ),
    Case(
        "`.predict_kick`",
        (1000, 10_000),
        "points",
        prepare_prediction,
        lambda network, points, times: network.predict_kick(points, times),
    ),
    Case(
        "`learn`, infinite chain",
        (1, 2, 3),
        "reach",
        lambda reach: (build_helix(None), reach),
        lambda H, reach: sf.learn(H, HELIX, reach=reach),
        job=lambda reach: 16**reach,
    ),
    Case("`design_drive`", (2, 3, 4), "spins", prepare_design, sf.design_drive, job=lambda n: 8**n),
    Case(
        "`CompleteGraph()`, `expand` to order 2",
        (1, 3),
        "harmonics",
        make_prepare(build_complete_model),
        lambda H: sf.expand(H, 2).hamiltonian.terms(),
        job=lambda count: count**2,
    ),
    Case(
        "`on(CompleteGraph(n))`",
        (10, 32, 100),
        "sites",
        lambda n: (build_complete_model(1), sf.CompleteGraph(n)),
        lambda H, graph: materialize(H.on(graph)),
        job=lambda sites: sites**2,
    ),
    make_sequence_case("xy8", lambda H: sf.sequences.xy8(H, TAU)),
    make_sequence_case("wahuha", lambda H: sf.sequences.wahuha(H, TAU, width=TAU / 5)),
    make_rewrite_case("ladder"),
    make_rewrite_case("exchange"),
    Case(
        "`exp`, diagonal",
        (4, 7),
        "spins",
        lambda n: (build_open_chain(n).sum(sympy.I * TAU * sf.Z(0)),),
        lambda A: materialize(sf.exp(A)),
        job=lambda spins: spins * 2**spins,
    ),
    Case(
        "`interpolate_hamiltonian`",
        (3, 10),
        "frames",
        prepare_local_frames,
        sf.interpolate_hamiltonian,
        job=lambda count: count**2,
    ),
    Case(
        "`block_diagonalize`, order 2",
        (3, 30),
        "transmons",
        prepare_transmons,
        lambda H0, V: sf.block_diagonalize(H0, V, 2).hamiltonian,
    ),
    Case(
        "`ground_state`, infinite `DMRG`",
        (16, 34),
        "bond states",
        lambda count: (build_xy_chain(), {"k": 0.2, "g": 1.6}, sf.DMRG(count)),
        lambda H, values, solver: sf.ground_state(H, values, solver=solver).energy,
        job=lambda count: count**3,
    ),
]


def _get_state_cost(spins):
    return spins * 2**spins


PROCESSES = [
    make_cli_case("evolve driven.toml --periods 5 --sites {}", (13, 16), "spins", _get_state_cost),
    make_cli_case("heating driven.toml --set Omega=6 --sites {}", (6, 8), "spins", _get_state_cost),
    make_cli_case("quasienergies driven.toml --sites 3 --grid Omega=3:9:{}", (100, 1000), "points"),
    make_cli_case("train driven.toml --sites 2 --bounds xi=0.2:0.8"),
    make_cli_case(
        "design driven.toml --sites {} --bounds xi=0:2 --target Z0*Z1 --tolerance 10",
        (3, 4),
        "spins",
        lambda spins: 8**spins,
    ),
    make_cli_case(
        "spectrum static.toml --set k=0.2 --set g=1 --sites {}", (12, 15), "spins", _get_state_cost
    ),
    make_cli_case("critical static.toml --set k=0.1 --bounds g=0.5:1.6"),
]
