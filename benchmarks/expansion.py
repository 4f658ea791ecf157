"""The van Vleck expansion against pymablock and SymPT, and its growth with the chain's length."""

import os
from functools import cache, partial
from itertools import product
from math import prod

import numpy as np
import sympy
from pymablock import block_diagonalize
from pymablock.series import zero

import symfloq as sf
from benchmarks import section
from benchmarks.cases import load_array_kernels
from benchmarks.measure import Run, compare, measure, run_worker
from benchmarks.reach import NUMBERS, SYMBOLS, build_chain, count_terms, expand_van_vleck
from symfloq import X, Z

# In units of Omega, and small, since the unitaries of the methods differ past the order computed.
VALUES = {"hz": 0.005, "Jx": 0.007, "Jz": 0.01, "xi": 0.02}
HALVED = VALUES | {"xi": VALUES["xi"] / 2}
"""The weights in the Sambe matrix, where a cosine is two exponentials."""
SYMPT_TIMEOUT = 30
TARGETS = {(2, 6): 100, (4, 4): 300}


def build_sambe(sites, order):
    """Photon energies, one matrix per symbol and block indices, truncated for `order`."""
    harmonics = np.arange(-((order + 1) // 2), (order + 1) // 2 + 1)
    lattice, size = sf.Chain(sites, periodic=False), len(harmonics)
    words = (Z(0), X(0) * X(1), Z(0) * Z(1), X(0))
    *static, drive = (-lattice.sum(word).matrix().real.astype(int) for word in words)
    identity, shift = np.eye(size, dtype=int), np.eye(size, k=1, dtype=int)
    parts = [np.kron(identity, part) for part in static] + [np.kron(shift + shift.T, drive)]
    photon_energies = np.kron(np.diag(harmonics), np.eye(2**sites, dtype=int))
    return photon_energies, parts, np.repeat(harmonics != 0, 2**sites).astype(int)


def run_pymablock_symbolic(order, photon_energies, parts, blocks):
    """One perturbation, with the symbols in the matrix."""
    weighted = (symbol * sympy.Matrix(part) for symbol, part in zip(SYMBOLS, parts, strict=False))
    matrices = [sympy.Matrix(photon_energies), sum(weighted, sympy.zeros(len(photon_energies)))]

    def solve():
        series = block_diagonalize(matrices, subspace_indices=blocks)[0]
        return [
            term.expand() for n in range(order + 1) if (term := series[0, 0, n + 1]) is not zero
        ]

    run, point = measure(solve), dict(zip(SYMBOLS, HALVED.values(), strict=False))
    total = sum(np.array(term.xreplace(point), float) for term in run.result)
    return run._replace(result=np.linalg.eigvalsh(total))


def run_pymablock_by_monomial(matrix_type, order, photon_energies, parts, blocks):
    """One perturbation for each symbol, with matrices of numbers; odd powers of xi are skipped."""
    matrices = list(map(matrix_type, [photon_energies, *parts]))
    monomials = [
        powers
        for powers in product(range(order + 2), repeat=4)
        if sum(powers) == 1 or (sum(powers) <= order + 1 and powers[3] in range(2, 99, 2))
    ]

    def solve():
        series = block_diagonalize(matrices, subspace_indices=blocks)[0]
        return {powers: series[(0, 0, *powers)] for powers in monomials}

    run = measure(solve)
    total = sum(
        prod(map(pow, HALVED.values(), powers, strict=False)) * np.array(term, float)
        for powers, term in run.result.items()
        if term is not zero
    )
    return run._replace(result=np.linalg.eigvalsh(total))


def run_sympt(order, photon_energies, parts, blocks):
    python = os.environ.get("SYMPT_PYTHON", section.ROOT / ".venv-sympt/bin/python")
    job = {"order": order, "values": HALVED, "timeout": SYMPT_TIMEOUT, "blocks": blocks.tolist()}
    job |= {"photon_energies": photon_energies.tolist(), "parts": np.array(parts).tolist()}
    response = run_worker([python], "sympt_worker", job)
    section.worker_versions["sympt"] = response["version"]
    return Run(*response["run"])


PEERS = EXACT, SYMBOLIC, FLOATS, SYMPT = {
    "pymablock, exact": partial(run_pymablock_by_monomial, sympy.Matrix),
    "pymablock, symbols": run_pymablock_symbolic,
    "pymablock, floats": partial(run_pymablock_by_monomial, partial(np.array, dtype=float)),
    "SymPT": run_sympt,
}


@cache
def run_peer(peer, sites, order):
    return PEERS[peer](order, *build_sambe(sites, order))


def is_same_spectrum(spectrum, sites, order):
    """Whether `spectrum` matches symfloq's to within a tenth of the last order."""
    full_order, lower_order = (
        expand_van_vleck(build_chain(sites), n)[0].matrix(VALUES | {"Omega": 1})
        for n in (order, order - 1)
    )
    error = np.abs(spectrum - np.linalg.eigvalsh(full_order)).max()
    return error < np.linalg.norm(full_order - lower_order, 2) / 10


def peers(quick):
    """Open chains. pymablock gets the symbols in one matrix, or a matrix for each monomial, exact
    or in floats. The targets hold for the exact forms."""
    cases = {(2, 2): PEERS, (2, 4): [EXACT, SYMBOLIC, FLOATS]}
    if not quick:
        cases |= {(2, 4): PEERS, (2, 6): PEERS, (2, 8): [EXACT, FLOATS]}
        cases |= {(3, 4): [EXACT, SYMBOLIC, FLOATS], (4, 4): PEERS, (5, 4): [FLOATS]}
        cases |= {(6, 4): [FLOATS]}
    for (sites, order), names in cases.items():
        measurement = measure(partial(expand_van_vleck, build_chain(sites), order))
        for peer in names:
            peer_measurement = run_peer(peer, sites, order)
            agree = peer_measurement.stopped or is_same_spectrum(
                peer_measurement.result, sites, order
            )
            row = {"spins": sites, "order": order} | compare(
                measurement, peer, peer_measurement, agree
            )
            if peer in (EXACT, SYMBOLIC) and (target := TARGETS.get((sites, order))):
                row |= {"target": target, "met": row.get("ratio", 0) >= target}
            yield row


def time_infinite_chain(quick):
    """The infinite chain. The target is half of exact pymablock's time for order 4 on 4 spins."""
    order, sites = (6, 2) if quick else (10, 4)
    run = measure(partial(expand_van_vleck, build_chain(), order))
    max_seconds = min(run_peer(peer, sites, 4).seconds for peer in (EXACT, SYMBOLIC)) / 2
    target = Run(max_seconds, 2048, None)
    met = run.seconds <= target.seconds and (run.mib or 0) <= target.mib
    yield {"order": order, "symfloq": run, "target": target, "met": met}


def time_weights(quick):
    """The infinite chain in symbols, in exact numbers, and in floats with `values`. The terms are
    not converted to SymPy, and the kernels are already loaded."""
    order, chain = 6 if quick else 10, build_chain()
    cases = {"symbols": (chain, None), "numbers": (chain.subs(NUMBERS), None)}
    for weights, (model, values) in (cases | {"floats": (chain, NUMBERS)}).items():
        run = measure(partial(count_terms, model, order, values))
        yield {"order": order, "weights": weights, "terms": run.result, "symfloq": run}


def expand_disordered(sites, symbolic):
    rng = np.random.default_rng(sites)

    def make_weight(name, site):
        return sympy.Symbol(f"{name}{site}") if symbolic else round(rng.uniform(0.5, 1.5), 6)

    drive = SYMBOLS[3] * sympy.cos(SYMBOLS[4] * sf.t)
    fields = sum(make_weight("h", i) * Z(i) + drive * X(i) for i in range(sites))
    bonds = (
        make_weight("Jx", i) * X(i) * X(i + 1) + make_weight("Jz", i) * Z(i) * Z(i + 1)
        for i in range(sites - 1)
    )
    expand_van_vleck(-fields - sum(bonds), 4)


def time_lengths(quick):
    """A disordered chain at order 4, building included. The time should grow as the length."""
    sizes = [10, 100] if quick else [50, 500]
    for couplings in ("numbers", "a symbol each"):
        runs = [measure(partial(expand_disordered, n, couplings != "numbers")) for n in sizes]
        yield {"couplings": couplings, "sites": sizes} | section.compute_growth(runs, 10)


if __name__ == "__main__":
    load_array_kernels()
    section.main(
        [peers, time_infinite_chain, time_weights, time_lengths],
        ["sympy", "python-flint", "pymablock"],
    )
