"""`sf.floquet` against QuTiP's `FloquetBasis`, with the propagator's entries within 1e-8."""

import itertools
import math
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import qutip
import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.cases import load_array_kernels
from benchmarks.measure import compare, measure, measure_command
from symfloq import X, Y, Z

ACCURACY, PERIOD = 1e-8, np.pi / 5
METHODS = ("adams", "dop853", "vern7", "vern9")
TOLERANCES = (1e-7, 3e-8, 1e-8, 3e-9, 1e-9, 3e-10, 1e-10, 3e-11, 1e-11, 1e-12, 1e-13)
xi, Omega = sympy.symbols("xi Omega")


def build_generic(sites):
    rng = np.random.default_rng(sites)

    def sum_weighted(words):
        return sum(round(rng.uniform(0.3, 1), 3) * word for word in words)

    fields = [axis(i) for i in range(sites) for axis in (Y, Z)]
    bonds = [axis(i) * axis(i + 1) for i in range(sites - 1) for axis in (X, Z)]
    return sum_weighted(fields + bonds), sum_weighted(map(X, range(sites)))


def build_ring(sites):
    lattice = sf.Chain(sites)
    return -lattice.sum(Z(0) * Z(1) + 0.7 * X(0) * X(1) + 0.5 * Z(0)), -lattice.sum(X(0))


def run_symfloq(static, drive, cold):
    H, calls = static + xi * sympy.sin(Omega * sf.t) * drive, itertools.count(1)

    def solve():
        offset = 1e-14 * next(calls)  # so that no result can be reused
        frame = sf.floquet(H, {xi: 0.8 + offset, Omega: 10 + offset})
        return frame, frame.quasienergies, frame.modes

    return measure(solve, cold=cold)


def run_accurate_qutip(parts, expected, layout, method, max_tolerance):
    """QuTiP's run at the loosest tolerance that is accurate enough, with its settings."""
    static, drive = (sf.to_qutip(part).to(layout) for part in parts)
    hamiltonian = qutip.QobjEvo([static, [drive, lambda t: 0.8 * math.sin(10 * t)]])
    for tolerance in TOLERANCES[TOLERANCES.index(max_tolerance) :]:
        options = {"method": method, "atol": tolerance, "rtol": tolerance, "nsteps": 10**6}
        solve = partial(qutip.FloquetBasis, hamiltonian, PERIOD, options=options, precompute=[0])
        run = measure(solve, cold=False, budget=0)
        if np.abs(run.result.U(PERIOD).full() - expected).max() < ACCURACY:
            run = measure(solve, cold=False, budget=0.1) if run.seconds < 0.1 else run
            yield run, (layout, method, tolerance)
            return


def solutions(quick):
    """Quasienergies and modes at new parameter values, and for symfloq also from empty caches.
    The target is to be no slower on 2 spins, and twice as fast on 8 and 10."""
    models = {build_generic: (2, 3, 4, 6, 8, 10), build_ring: (4, 6, 8, 10)}
    for model, sizes in ({build_generic: (2, 4), build_ring: (4,)} if quick else models).items():
        settings = list(itertools.product(("csr", "dia", "dense"), METHODS, TOLERANCES[:1]))
        for sites in sizes:
            parts = model(sites)
            cold, warm = run_symfloq(*parts, cold=True), run_symfloq(*parts, cold=False)
            expected = warm.result[0].propagator
            candidates = [
                run for setting in settings for run in run_accurate_qutip(parts, expected, *setting)
            ]
            candidates.sort(key=lambda run: run[0].seconds)
            peer_measurement, best = candidates[0]
            # QuTiP's best is drawn from many runs over some seconds, so symfloq is measured again.
            warm = min(warm, run_symfloq(*parts, cold=False), key=lambda run: run.seconds)
            if sites >= 6:  # Trying all settings on more spins would take many minutes.
                settings = [setting for _, setting in candidates[: 3 if sites == 6 else 1]]
            peer = "QuTiP: {}, {}, {:g}".format(*best)
            row = {
                "model": model.__name__.removeprefix("build_"),
                "spins": sites,
                "from empty caches": cold,
            }
            row |= compare(
                warm, peer, peer_measurement, agree=True
            )  # Only accurate runs were kept.
            yield row | {"met": row["ratio"] >= (2 if sites >= 8 else 1)}


SYMFLOQ_SCRIPT = """
import sys, symfloq as sf
print(*sorted(sf.floquet(sf.parse(sys.argv[1])).quasienergies))
"""
QUTIP_SCRIPT = """
import math, sys, numpy, qutip
static, drive = (qutip.Qobj(part).to("csr") for part in numpy.load(sys.argv[1]))
hamiltonian = qutip.QobjEvo([static, [drive, lambda t: 0.8 * math.sin(10 * t)]])
options = {"method": "vern7", "atol": 3e-9, "rtol": 3e-9, "nsteps": 10**6}
print(*qutip.FloquetBasis(hamiltonian, math.pi / 5, options=options, precompute=[0]).e_quasi)
"""


def time_first_calls(quick):
    """A new process that solves the generic model once, with its imports. QuTiP reads the
    matrices from a file. The target is to be no slower."""
    for sites in (4,) if quick else (4, 6, 8, 9):
        static, drive = build_generic(sites)
        text = str(static + 0.8 * sympy.sin(10 * sf.t) * drive)
        with tempfile.TemporaryDirectory() as directory:
            np.save(path := Path(directory, "parts.npy"), [static.matrix(), drive.matrix()])
            run, peer_run = (
                min((measure_command(command) for _ in range(2)), key=lambda run: run.seconds)
                for command in (
                    [sys.executable, "-c", SYMFLOQ_SCRIPT, text],
                    [sys.executable, "-c", QUTIP_SCRIPT, path],
                )
            )
        actual, expected = (np.array(r.result.split(), float) for r in (run, peer_run))
        row = compare(run, "QuTiP", peer_run, np.abs(actual - np.sort(expected)).max() < 1e-6)
        yield {"spins": sites} | row | {"met": row.get("ratio", 0) >= 1}


if __name__ == "__main__":
    load_array_kernels()
    section.main([solutions, time_first_calls], ["qutip", "scipy"])
