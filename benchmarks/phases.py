"""Sweeps and single ground states against QuSpin in the best sector, chosen by hand."""

import time
from functools import partial

import numpy as np

import symfloq as sf
from benchmarks import section
from benchmarks.measure import compare, measure
from benchmarks.phases_quspin import J1J2, Annni

AXIS = np.linspace(0, 1, 100)
ANNNI_TARGETS = {12: 3, 16: 10, 20: 30, 24: 30}
MODELS = {
    "ANNNI": (sf.models.annni, Annni, {"kappa": 0.3, "g": 0.5}),
    "J1-J2": (sf.models.j1_j2, J1J2, {"J2": 0.35}),
}


def load_kernels():
    for model, peer, values in MODELS.values():
        sf.sweep(model(16), dict.fromkeys(values, AXIS[::33]))
        solve_quspin(peer, 8, values)


def solve_symfloq(hamiltonian, spins, values):
    state = sf.ground_state(hamiltonian, values)
    return state.energy, state.correlations()[:, 0, 1 : spins // 2 + 1]


def solve_quspin(build, spins, values):
    peer = build(spins)
    energy, state = peer.solve(peer.build_matrix(**values))
    return energy, peer.compute_correlations(state)


def time_single_states(quick):
    """One ground state with all its pair correlations, building included."""
    load_kernels()
    for name, (model, peer, values) in MODELS.items():
        for spins in (12, 16) if quick else (12, 16, 20, 24):
            measurement = measure(partial(solve_symfloq, model(spins), spins, values))
            peer_measurement = measure(partial(solve_quspin, peer, spins, values))
            energy, pairs = (
                np.abs(measurement.result[k] - peer_measurement.result[k]).max() for k in (0, 1)
            )
            agree = energy < 1e-8 and pairs < 1e-6
            yield {"model": name, "spins": spins} | compare(
                measurement, "QuSpin", peer_measurement, agree
            )


def sweep_quspin(build, spins, samples, points):
    """The seconds for `points` points, and the energy and correlations at each sample."""
    start_time = time.perf_counter()
    peer = build(spins)
    correlations, fraction = peer.build_correlator()
    build_seconds, elapsed, solutions = time.perf_counter() - start_time, 0.0, []
    for index in samples:
        neighbour = peer.solve(peer.build_matrix(*AXIS[index[:-1]], AXIS[index[-1] - 1]))[1]
        start_time = time.perf_counter()
        energy, state = peer.solve(peer.build_matrix(*AXIS[index]), neighbour)
        solved = time.perf_counter()
        solutions.append((energy, correlations(state)))
        elapsed += solved - start_time + (time.perf_counter() - solved) / fraction
    return build_seconds + elapsed / len(samples) * points, solutions


def compare_point(point, energy, correlations):
    if point.energy < energy - 1e-7:  # The ground state is in a sector that QuSpin was not given.
        return None
    difference = point.correlation.values[:, : correlations.shape[1]] - correlations
    return bool(point.energy < energy + 1e-7 and np.abs(difference).max() < 1e-6)


def sweeps(quick):
    """The whole `sweep` call, on 100 × 100 points for ANNNI and on 100 for J1-J2. ANNNI's target
    includes a memory of 4 GiB."""
    cases = [("ANNNI", spins) for spins in ANNNI_TARGETS] + [("J1-J2", n) for n in (12, 16, 20)]
    for name, spins in [case for case in cases if case[1] <= 12] if quick else cases:
        model, peer, values = MODELS[name]
        grid = dict.fromkeys(values, AXIS)
        measurement = measure(partial(sf.sweep, model(spins), grid, progress=False))
        data, samples = measurement.result, np.arange(2, 100, 5)[:, None]
        if name == "ANNNI":
            samples = np.random.default_rng(spins).integers(2, 100, (12 if spins > 20 else 60, 2))
        peer_measurement = measure(
            partial(sweep_quspin, peer, spins, samples, data.energy.size), budget=0
        )
        seconds, solutions = peer_measurement.result
        # Use the minimum of several short runs, as for symfloq.
        for _ in range(min(5, int(3 / peer_measurement.seconds))):
            seconds = min(seconds, sweep_quspin(peer, spins, samples, data.energy.size)[0])
        agreements = [
            compare_point(data.isel(dict(zip(grid, index, strict=True))), *solution)
            for index, solution in zip(samples, solutions, strict=True)
        ]
        agree = False not in agreements and agreements.count(True) > len(agreements) / 2
        row = {"model": name, "spins": spins, "solved directly": data.attrs["direct_solves"]}
        row |= compare(measurement, "QuSpin", peer_measurement._replace(seconds=seconds), agree)
        if name == "ANNNI":
            met = row.get("ratio", 0) >= ANNNI_TARGETS[spins] and (measurement.mib or 0) < 4096
            row |= {"target": ANNNI_TARGETS[spins], "met": met}
        yield row


if __name__ == "__main__":
    section.main([time_single_states, sweeps], ["quspin", "numba", "scipy"])
