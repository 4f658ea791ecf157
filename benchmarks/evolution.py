"""`sf.evolve_state` against QuSpin and QuTiP, with the final states within 1e-8 in norm."""

import math
import sys
from functools import partial

import numpy as np
import qutip
import sympy
from quspin.basis import spin_basis_1d, spinful_fermion_basis_1d
from quspin.operators import hamiltonian
from quspin.tools.evolution import expm_multiply_parallel
from threadpoolctl import threadpool_limits

import symfloq as sf
from benchmarks import section
from benchmarks.measure import Run, compare, measure, measure_command
from symfloq import X, Y, Z

ACCURACY, FREQUENCY = 1e-8, 10
PERIOD = 2 * np.pi / FREQUENCY
TOLERANCES = [10 ** (-k / 2) for k in range(16, 29)]
UNCHECKED = {"check_symm": False, "check_herm": False, "check_pcon": False}
AXES = {"x": X, "y": Y, "z": Z}


def draw_couplings(size, names):
    """QuSpin's lists of random couplings on an open chain."""
    rng = np.random.default_rng(100 + size)
    return [
        [
            name,
            [
                [round(rng.uniform(0.3, 1), 3), *range(i, i + len(name))]
                for i in range(size + 1 - len(name))
            ],
        ]
        for name in names
    ]


def to_operator(couplings):
    return sum(
        weight * math.prod(AXES[axis](site) for axis, site in zip(name, sites, strict=True))
        for name, rows in couplings
        for weight, *sites in rows
    )


def build_driven_chain(size):
    *static, drive = draw_couplings(size, ["zz", "xy", "z", "y", "x"])
    return static, [drive], to_operator(static) + sympy.cos(FREQUENCY * sf.t) * to_operator([drive])


def compute_cosine(time):
    return math.cos(FREQUENCY * time)


def create_solvers(H, state, duration):
    """Each peer's integrators, as functions of the tolerance, on ready-made sparse matrices."""
    solvers = {
        f"QuSpin: {name}": lambda tolerance, name=name: H.evolve(
            state, 0, duration, solver_name=name, nsteps=10**6, atol=tolerance, rtol=tolerance
        )
        for name in ("dop853", "vode")
    }
    parts = [
        [qutip.Qobj(matrix.tocsr()), lambda time, f=f: f(time)] for f, matrix in H.dynamic.items()
    ]
    evolver = qutip.QobjEvo([qutip.Qobj(H.static.tocsr()), *parts])

    def run_qutip(method, tolerance):
        options = {"method": method, "atol": tolerance, "rtol": tolerance, "nsteps": 10**6}
        result = qutip.sesolve(evolver, qutip.Qobj(state), [0, duration], options=options)
        return result.final_state.full().ravel()

    return solvers | {f"QuTiP: {m}": partial(run_qutip, m) for m in ("adams", "dop853", "vern9")}


def run_peers(solvers, expected, settings=None):
    """The peers' runs, fastest first, each at its loosest accurate tolerance."""
    runs = []
    for name, max_tolerance in settings or [(name, TOLERANCES[0]) for name in solvers]:
        for tolerance in TOLERANCES[TOLERANCES.index(max_tolerance) :]:
            run = measure(partial(solvers[name], tolerance), cold=False, budget=0)
            if np.linalg.norm(run.result - expected) < ACCURACY:
                runs.append((run, name, tolerance))
                break
    return sorted(runs, key=lambda entry: entry[0].seconds)


def compare_with_peer(run, expected, peer, target):
    peer_run, name, tolerance = peer
    error = np.linalg.norm(run.result.final_state.values - expected)
    row = compare(run, f"{name}, {tolerance:.0e}", peer_run, error < ACCURACY)
    return row | {"error": error, "met": row.get("ratio", 0) >= target}


def driven_chain(quick):
    """One period of a disordered chain with complex terms, from the Néel state. The peers' best
    integrator is found on 12 spins. The target is 5x."""
    settings = None
    for size in (8, 10) if quick else (12, 16, 18, 20):
        static, drive, H = build_driven_chain(size)
        dynamic = [[*term, compute_cosine, ()] for term in drive]
        peer = hamiltonian(static, dynamic, basis=spin_basis_1d(size), **UNCHECKED)
        text, state = "01" * (size // 2), np.zeros(2**size, complex)
        state[int(text, 2)] = 1
        expected = sf.evolve_state(H, text, [PERIOD], tolerance=1e-11).final_state.values
        runs = run_peers(create_solvers(peer, state, PERIOD), expected, settings)
        best_by_library = {name[:6]: (name, tolerance) for _, name, tolerance in runs[::-1]}
        settings = [runs[0][1:]] if size >= 16 else list(best_by_library.values())
        if size != 12:
            run = measure(partial(sf.evolve_state, H, text, [PERIOD]))
            yield {"spins": size} | compare_with_peer(run, expected, runs[0], 5)


def kicked_chain(quick):
    """100 periods of a kicked chain. QuSpin applies `expm_multiply_parallel` to both halves of a
    period, or a vector of phases to a diagonal one. It is timed for 4 periods, and extrapolated.
    The target is 10x."""
    size, period_count, timed_count = (10, 4, 2) if quick else (20, 100, 4)
    text, basis = "01" * (size // 2), spin_basis_1d(size)
    for names in (["zz", "z"], ["zz", "xy", "z"]):
        *static, kick = draw_couplings(size, [*names, "x"])
        H = sf.sequence([(to_operator(static), 0.5), sf.pulse(to_operator([kick]))])
        A, B = (
            hamiltonian(part, [], basis=basis, **UNCHECKED).tocsr() for part in (static, [kick])
        )
        factors = [expm_multiply_parallel(A, a=-0.5j), expm_multiply_parallel(B, a=-1j)]
        phases = np.exp(-0.5j * A.diagonal()) if "xy" not in names else None

        def run_quspin(factors=factors, phases=phases):
            state, work = np.zeros(2**size, complex), np.empty(2 * 2**size, complex)
            state[int(text, 2)] = 1
            for _ in range(timed_count):
                if phases is not None:
                    state *= phases
                for factor in factors[phases is not None :]:
                    factor.dot(
                        state, work_array=work, overwrite_v=True, tol=ACCURACY / 10 / period_count
                    )
            return state

        peer = measure(run_quspin, cold=False, budget=0)
        error = np.linalg.norm(
            sf.evolve_state(H, text, periods=timed_count).final_state - peer.result
        )
        run = measure(partial(sf.evolve_state, H, text, periods=period_count), budget=0)
        peer = Run(peer.seconds * period_count / timed_count, peer.mib, None)
        row = {"between kicks": " + ".join(names).upper()} | compare(
            run, "QuSpin", peer, error < ACCURACY
        )
        yield row | {"met": row.get("ratio", 0) >= 10}


def hubbard_chain(quick):
    """Five periods of an open Hubbard chain at half filling in an oscillating field, from the Néel
    state. The target is 2x."""
    size, duration = 6 if quick else 10, 5 * PERIOD
    bonds, field = (
        [(i, i + 1) for i in range(size - 1)],
        [[2.0 * i - size + 1, i] for i in range(size)],
    )
    hopping = [[-1.0, *pair] for bond in bonds for pair in (bond, bond[::-1])]
    static = [["+-|", hopping], ["|+-", hopping], ["n|n", [[4.0, i, i] for i in range(size)]]]
    basis = spinful_fermion_basis_1d(size, Nf=(size // 2,) * 2)
    peer = hamiltonian(
        static,
        [[name, field, compute_cosine, ()] for name in ("n|", "|n")],
        basis=basis,
        dtype=np.float64,
        **UNCHECKED,
    )
    state = np.zeros(basis.Ns, complex)
    state[basis.index("10" * (size // 2), "01" * (size // 2))] = 1
    c = [[sf.Fermion(i, flavor=flavor) for i in range(size)] for flavor in ("up", "down")]
    n = [[mode.dagger() * mode for mode in modes] for modes in c]
    H = sum(weight * modes[i].dagger() * modes[j] for modes in c for weight, i, j in hopping)
    H += sum(
        (4 * n[0][i] * n[1][i] + sympy.cos(FREQUENCY * sf.t) * h * (n[0][i] + n[1][i]))
        for h, i in field
    )
    solvers, text = create_solvers(peer, state, duration), "12" * (size // 2)
    expected = solvers["QuSpin: dop853"](1e-14)
    quspin_solvers = {name: solve for name, solve in solvers.items() if "QuSpin" in name}
    peer_run, name, tolerance = run_peers(
        quspin_solvers, expected, [(k, TOLERANCES[4]) for k in quspin_solvers]
    )[0]
    run = measure(partial(sf.evolve_state, H, text, [duration]))
    # The two bases differ by an order and by signs.
    magnitudes = np.sort(abs(run.result.final_state.values))[-basis.Ns :]
    agree = np.linalg.norm(magnitudes - np.sort(abs(expected))) < ACCURACY
    row = {"sites": size} | compare(run, f"{name}, {tolerance:.0e}", peer_run, agree)
    yield row | {"met": row.get("ratio", 0) >= 2}


def run_large_chain(size, thread_count):
    """Evolve in this process, and print the seconds that it took."""
    H = build_driven_chain(size)[2]
    sf.evolve_state(build_driven_chain(8)[2], "0" * 8, [0.01])  # loads the kernels
    with threadpool_limits(thread_count):
        observables = {"z": Z(0)}
        call = partial(sf.evolve_state, H, "01" * (size // 2), [PERIOD / 8], None, observables)
        print(measure(call, budget=0).seconds)


def large_chain(quick):
    """An eighth of a period of the driven chain on 24 spins, with no symmetry. The memory is the
    peak of the whole process. The targets are 3 GiB, and 1.6x from two threads."""
    size, runs = 16 if quick else 24, []
    for thread_count in (1, 2):
        code = f"from benchmarks.evolution import run_large_chain as f; f({size}, {thread_count})"
        run = measure_command([sys.executable, "-c", code])
        runs.append(Run(float(run.result), run.mib, None))
    speedup = runs[0].seconds / runs[1].seconds
    is_met = speedup >= 1.6 and max(run.mib for run in runs) <= 3 * 1024
    yield {"spins": size, "1; 2 threads": runs, "speedup": speedup, "met": is_met}


if __name__ == "__main__":
    section.main([large_chain, driven_chain, kicked_chain, hubbard_chain], ["quspin", "qutip"])
