"""The cases of the `calls` section for the main workflows, and for new processes."""

from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import sympy

import symfloq as sf
from benchmarks.cases import (
    HELIX,
    Case,
    Omega,
    build_helix,
    build_operator,
    build_xy_chain,
    materialize,
)
from symfloq.expansion.series import clear_expansion_cache

STATIC = {name: HELIX[name] for name in ("J", "D", "h")}


def build_open_chain(spins):
    return sf.Chain(spins, periodic=False)


def prepare_helix(spins):
    return (build_helix(build_open_chain(spins)),)


def build_grid(points):
    side = round(points**0.5)
    return {"k": np.linspace(0, 0.6, side), "g": np.linspace(0.1, 2, side)}


def expand_helix(sites):
    clear_expansion_cache()  # or the orders of the last case would be reused
    return sf.expand(build_helix(build_open_chain(sites)), 2)


def collect_terms(series):
    return series.hamiltonian.terms(), series.kick.terms()


@cache
def solve_helix(spins):
    return sf.floquet(*prepare_helix(spins), HELIX)


@cache
def learn_helix(spins):
    return sf.learn(*prepare_helix(spins), HELIX)


@cache
def discover_helix(order):
    return sf.discover(*prepare_helix(2), HELIX, order)


def generate_samples(count):
    rng = np.random.default_rng(count)
    table = dict(zip("abc", rng.uniform(0.5, 2, (3, count)), strict=True))
    reference = sf.parse("a*b/c*(X0*Y1 - Y0*X1) + c**2/(a + 3*b)*Z1*Z2 + (a - b/2)*X2")
    matrices = reference.lambdify(list(table))(*table.values())
    return table, matrices + 1e-7 * rng.normal(size=matrices.shape)


def write_samples(count):
    table, matrices = generate_samples(count)
    np.savez("samples.npz", matrices=matrices, **table)
    return ("samples.npz",)


@cache
def run_sweep(points):
    return sf.sweep(build_xy_chain(sf.Chain(8)), build_grid(points))


@cache
def build_diagram(points):
    return sf.phase_diagram(run_sweep(points), 2)


def prepare_transfer(points):
    training_data = run_sweep(points).isel(k=0, drop=True)
    return training_data, training_data.g > 1, run_sweep(points)


def prepare_boundary(points):
    k = np.linspace(0.1, 0.9, points)
    return {"k": k, "g": 1 - k / 3 + k**2 / 5}, "g"


def render_plot(result):
    sf.plot(result).savefig(BytesIO(), format="png")


def save_and_load(result, path="result.json"):
    sf.save(result, path)
    return sf.load(path)


def make_prepare(build):
    return lambda size: (build(size),)


def make_dense_case(name, sizes, prepare, call, base=8):
    """A case whose work is that of products of dense matrices."""
    return Case(name, sizes, "spins", prepare, call, job=lambda spins: base**spins)


def make_ground_case(name, sizes, prepare, call):
    return Case(name, sizes, "spins", prepare, call, job=lambda spins: spins * 2**spins)


def prepare_ground_state(spins):
    return (sf.ground_state(build_helix(sf.Chain(spins), driven=False), STATIC),)


def prepare_rotation(sites):
    drive = build_open_chain(sites).sum(sympy.Symbol("A") * sympy.cos(Omega * sf.t) * sf.X(0))
    return build_helix(build_open_chain(sites), driven=False) + drive, drive.integrate()


def prepare_echo(sites):
    tau, flip = sympy.Symbol("tau"), sf.pulse(build_open_chain(sites).sum(sympy.pi / 2 * sf.Y(0)))
    return (sf.sequence([(build_helix(build_open_chain(sites), driven=False), tau), flip]),)


def prepare_blocks(spins):
    charge = build_open_chain(spins).sum(sf.Z(0))
    return 12 * charge + build_helix(build_open_chain(spins), driven=False).subs(
        STATIC
    ), sf.BlockDiagonal(charge)


SITES, POINTS = (10, 100), (100, 1024, 10_000)
JOBS = [
    Case(
        "`expand`, order 2", SITES, "sites", prepare_helix, lambda H: collect_terms(sf.expand(H, 2))
    ),
    Case(
        "`expand`, an echo",
        SITES,
        "sites",
        prepare_echo,
        lambda S: sf.expand(S, 2).hamiltonian.terms(),
    ),
    Case("`.residual`", SITES, "sites", make_prepare(expand_helix), lambda s: s.residual.terms()),
    Case("`.latex`", SITES, "sites", make_prepare(expand_helix), lambda s: s.latex()),
    Case(
        "`.to_order(3)`",
        SITES,
        "sites",
        make_prepare(expand_helix),
        lambda s: collect_terms(s.to_order(3)),
    ),
    Case(
        "`Expansion.on`",
        SITES,
        "sites",
        lambda n: (sf.expand(build_helix(None), 2), sf.Chain(n)),
        lambda series, ring: collect_terms(series.on(ring)),
    ),
    Case("`rotate`", SITES, "sites", prepare_rotation, lambda H, K: materialize(sf.rotate(H, K))),
    make_dense_case("`.check`", (4, 7, 8), make_prepare(expand_helix), lambda s: s.check(HELIX)),
    make_dense_case(
        "`floquet`", (4, 7, 8), prepare_helix, lambda H: sf.floquet(H, HELIX).quasienergies
    ),
    Case(
        "`.kick`, `.evolution`",
        (100, 1000),
        "times",
        lambda n: (sf.floquet(*prepare_helix(4), HELIX), np.linspace(0, 1, n)),
        lambda frame, times: (frame.kick(times), frame.evolution(times)),
    ),
    make_dense_case("`learn`", (3, 5, 6), prepare_helix, lambda H: sf.learn(H, HELIX)),
    make_dense_case(
        "`BlockDiagonal`",
        (3, 6, 7),
        prepare_blocks,
        lambda H, objective: sf.learn(H, objective=objective),
    ),
    Case(
        "`learn_family`, 2 spins",
        (20, 200),
        "points",
        lambda n: (*prepare_helix(2), [{"Omega": w} for w in np.linspace(10, 30, n)], HELIX),
        sf.learn_family,
    ),
    Case("`discover`", (2, 20), "spins", prepare_helix, lambda H: sf.discover(H, HELIX, 2)),
    Case(
        "`Formula.apply`",
        SITES,
        "sites",
        lambda n: (discover_helix(2).formula, *prepare_helix(n)),
        lambda formula, H: formula.apply(H),
    ),
    Case("`fit_operator`", (100, 1000), "samples", generate_samples, sf.fit_operator),
    Case("`load_samples`", (1000, 10_000), "samples", write_samples, sf.load_samples),
    make_ground_case(
        "`ground_state`, a complex ring",
        (10, 16, 19),
        make_prepare(int),
        lambda n: prepare_ground_state(n)[0].energy,
    ),
    make_ground_case(
        "`ground_state`, no symmetry",
        (10, 13, 16),
        lambda n: (build_operator(4 * n, sites=n),),
        lambda H: sf.ground_state(H).energy,
    ),
    make_ground_case(
        "`compute_spectrum`, 6 states",
        (10, 12, 15),
        lambda n: (build_helix(sf.Chain(n), driven=False), STATIC),
        lambda H, values: sf.compute_spectrum(H, values).energies,
    ),
    make_ground_case(
        "`.degeneracy`, `.gap`", (10, 14, 17), prepare_ground_state, lambda s: (s.degeneracy, s.gap)
    ),
    make_ground_case(
        "`.expect`",
        (10, 16, 19),
        prepare_ground_state,
        lambda s: s.expect(sf.X(0) * sf.Y(3) * sf.Z(4)),
    ),
    make_ground_case(
        "`.correlations`", (10, 16, 19), prepare_ground_state, lambda s: s.correlations()
    ),
    Case(
        "`ground_state` by `DMRG`",
        (6, 60),
        "spins",
        lambda n: (build_xy_chain(build_open_chain(n)), {"k": 0.2, "g": 2}),
        lambda H, values: sf.ground_state(H, values, solver=sf.DMRG(16)).energy,
    ),
    Case(
        "`sweep`, 8 spins",
        POINTS,
        "points",
        lambda n: (build_xy_chain(sf.Chain(8)), build_grid(n)),
        sf.sweep,
    ),
    Case("`phase_diagram`", POINTS, "points", make_prepare(run_sweep), sf.phase_diagram),
    Case(
        "`phase_diagram`, DBSCAN",
        POINTS,
        "points",
        make_prepare(run_sweep),
        lambda data: sf.phase_diagram(data, method="dbscan"),
    ),
    Case("`transfer_phases`", POINTS, "points", prepare_transfer, sf.transfer_phases),
    make_ground_case(
        "`critical_point`",
        (12, 16),
        lambda n: (build_xy_chain(), list(range(n - 6, n + 1, 2))),
        lambda H, sizes: sf.critical_point(H, "g", (0.5, 1.6), {"k": 0.1}, sizes=sizes),
    ),
    Case(
        "`critical_line`",
        (1, 10),
        "points",
        lambda n: (build_xy_chain(), "g", (0.5, 1.6), {"k": np.linspace(0.1, 0.2, n)}),
        lambda *arguments: sf.critical_line(*arguments, sizes=[6, 8, 10, 12]),
    ),
    Case("`fit_boundary`", (20, 200), "points", prepare_boundary, sf.fit_boundary),
    Case("`plot`, an expansion", SITES, "sites", make_prepare(expand_helix), render_plot),
    make_dense_case("`plot`, a frame", (4, 5), make_prepare(learn_helix), render_plot),
    Case(
        "`plot`, a fit",
        (100, 1000),
        "samples",
        make_prepare(lambda n: sf.fit_operator(*generate_samples(n))),
        render_plot,
    ),
    Case("`plot`, a sweep", POINTS, "points", make_prepare(run_sweep), render_plot),
    Case("`plot`, a diagram", POINTS, "points", make_prepare(build_diagram), render_plot),
    Case("`save`, `load`: an expansion", SITES, "sites", make_prepare(expand_helix), save_and_load),
    make_dense_case(
        "`save`, `load`: an exact frame", (5, 7), make_prepare(solve_helix), save_and_load, 4
    ),
    make_dense_case(
        "`save`, `load`: a learned frame", (3, 5), make_prepare(learn_helix), save_and_load, 4
    ),
    make_ground_case(
        "`save`, `load`: a ground state", (11, 14), prepare_ground_state, save_and_load
    ),
    Case(
        "`save`, `load`: a sweep", POINTS, "points", lambda n: (run_sweep(n), "a.nc"), save_and_load
    ),
    Case(
        "`save`, `load`: a diagram",
        POINTS,
        "points",
        lambda n: (build_diagram(n), "a.nc"),
        save_and_load,
    ),
]


def make_python_case(name, code):
    return Case(name, (1,), "", lambda _: ["-c", "import symfloq as sf; " + code])


def make_cli_case(template, sizes=(1,), unit="", job=float):
    def prepare(size):
        for name, H, values in (
            ("driven", build_helix(None), HELIX),
            ("static", build_xy_chain(), {}),
        ):
            lines = (f"{symbol} = {value}\n" for symbol, value in values.items())
            Path(f"{name}.toml").write_text(f'hamiltonian = "{H}"\n[values]\n{"".join(lines)}')
        write_samples(size)
        return ["-m", "symfloq", *template.format(size).split()]

    return Case(f"`symfloq {template.format('N')}`", sizes, unit, prepare, job=job)


PHASES = "phases static.toml --sites 8 --grid k=0:0.6:32 --grid g=0.1:2:{}"
PROCESSES = [
    make_python_case("`import symfloq`", ""),
    make_python_case("the first operator, printed", "print(sf.X(0) * sf.Y(1) / 2)"),
    make_python_case("the first `expand`", "print(sf.expand(sf.models.two_spin(), 2))"),
    make_python_case("the first `floquet`", "sf.floquet(sf.parse('Z0*Y1 + cos(9*t)*X0')).modes"),
    make_python_case("the first `learn`", "sf.learn(sf.parse('Z0*Y1 + cos(9*t)*X0'))"),
    make_python_case(
        "the first `ground_state`", "sf.ground_state(sf.models.annni(12), dict(kappa=.3, g=.5))"
    ),
    make_cli_case("--help"),
    make_cli_case("models"),
    make_cli_case("derive driven.toml --order 2 --no-check --sites {}", SITES, "sites"),
    make_cli_case("learn driven.toml --sites {}", (4, 5), "spins", lambda spins: 8**spins),
    make_cli_case("discover driven.toml --order 2 --sites {}", (2, 20), "spins"),
    make_cli_case("discover samples.npz", (100, 1000), "samples"),
    make_cli_case(PHASES, (32, 320), "fields"),
    make_cli_case(PHASES + " --out report --overwrite", (32, 320), "fields"),
]
