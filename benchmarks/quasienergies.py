"""`sf.sweep_quasienergies` against a loop over QuTiP's `FloquetBasis`, with errors below 1e-8."""

import itertools
import math
from functools import partial

import numpy as np
import qutip
import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.cases import load_array_kernels
from benchmarks.measure import compare, measure

ACCURACY, LEVELS = 1e-8, 20
LAYOUTS, METHODS = ("csr", "dia", "dense"), ("adams", "dop853", "vern7", "vern9")
TOLERANCES = (1e-6, 3e-7, 1e-7, 3e-8, 1e-8, 3e-9, 1e-9, 3e-10, 1e-10, 3e-11, 1e-11, 1e-12, 1e-13)
A, omega = sympy.symbols("A omega")


def build_transmon():
    a = sf.Boson(0)
    static = 5 * a.dagger() * a - 0.1 * a.dagger() ** 2 * a**2
    return static.truncate_bosons(LEVELS), (a + a.dagger()).truncate_bosons(LEVELS)


def build_random_qudit():
    rng, pairs = np.random.default_rng(0), itertools.combinations(range(LEVELS), 2)
    transition = partial(sf.Transition, 0, levels=LEVELS)
    energies = np.sort(rng.uniform(0, 20, LEVELS)).round(3)
    static = sum(energy * transition(ket=k, bra=k) for k, energy in enumerate(energies))
    upper = sum(
        complex(*rng.normal(0, 0.3, 2).round(3)) * transition(ket=i, bra=j) for i, j in pairs
    )
    return static, upper + upper.dagger()


def run_qutip(parts, points, method, tolerance):
    """The quasienergies and modes at each point. Mean energies and tracking are left out."""
    options = {"method": method, "atol": tolerance, "rtol": tolerance, "nsteps": 10**6}
    quasienergies = []
    for amplitude, frequency in points:
        drive = [amplitude * parts[1], lambda t, w=frequency: math.cos(w * t)]
        period = 2 * np.pi / frequency
        hamiltonian = qutip.QobjEvo([parts[0], drive])
        basis = qutip.FloquetBasis(hamiltonian, period, options=options, precompute=[0])
        quasienergies.append(basis.e_quasi)
    return np.array(quasienergies)


def compute_error(actual, expected, points):
    """The largest distance of an eigenphase εT from the nearest expected one."""
    periods = 2 * np.pi / points[:, 1, None, None]
    distances = np.abs(np.exp(1j * (actual[:, :, None] - expected[:, None]) * periods) - 1)
    return distances.min(axis=2).max()


def find_fastest_setting(parts, points, expected, quick):
    """Try every layout and method on a few points, each at its loosest accurate tolerance."""
    # Centering the spectrum shifts all quasienergies alike, and halves QuTiP's fastest phase.
    static, drive = map(sf.to_qutip, parts)
    shift = (static.eigenenergies()[[0, -1]]).mean()
    candidates = []
    for method in METHODS[-1:] if quick else METHODS:
        for layout in LAYOUTS[:1] if quick else LAYOUTS:
            matrices = [(static - shift).to(layout), drive.to(layout)]
            if layout == LAYOUTS[0]:
                tolerance = next(
                    tolerance
                    for tolerance in TOLERANCES
                    if tolerance == TOLERANCES[-1]
                    or compute_error(
                        run_qutip(matrices, points, method, tolerance) + shift, expected, points
                    )
                    < ACCURACY
                )
            solve = partial(run_qutip, matrices, method=method, tolerance=tolerance)
            run = measure(partial(solve, points), cold=False, budget=0.1)
            candidates.append((run.seconds, f"QuTiP: {layout}, {method}, {tolerance:g}", solve))
    return *min(candidates)[1:], shift


def sweeps(quick):
    """200 points of 20 levels, from empty caches. symfloq also computes mean energies, follows the
    modes and finds resonances. The target is to be 5 times as fast."""
    count = 30 if quick else 200
    cases = [
        (build_transmon, {A: np.linspace(0, 1, count)}, {omega: 7}),
        (build_transmon, {omega: np.linspace(6, 8, count)}, {A: 0.5}),
        (build_random_qudit, {A: np.linspace(0, 2, count)}, {omega: 7}),
    ]
    for build, grid, values in cases[:1] if quick else cases:
        parts = build()
        hamiltonian = parts[0] + A * sympy.cos(omega * sf.t) * parts[1]
        run = measure(partial(sf.sweep_quasienergies, hamiltonian, grid, values, progress=False))
        expected = run.result.quasienergy.values
        points = np.column_stack(np.broadcast_arrays(*map((grid | values).get, (A, omega))))
        rows = [0, count // 2, -1]
        peer, solve, shift = find_fastest_setting(parts, points[rows], expected[rows], quick)
        peer_run = measure(partial(solve, points), cold=False)
        # The tolerance was chosen on three points, so the others may be slightly less accurate.
        agree = compute_error(peer_run.result + shift, expected, points) < 3 * ACCURACY
        row = {"model": build.__name__.removeprefix("build_").replace("_", " ")}
        row |= {"swept": str(*grid), **compare(run, peer, peer_run, agree)}
        yield row | {"met": row.get("ratio", 0) >= 5}


if __name__ == "__main__":
    load_array_kernels()
    section.main([sweeps], ["qutip", "scipy"])
