"""`sf.compute_heating_rate` against the energy drift of exact evolution."""

import time

import numpy as np
import sympy
from scipy.sparse.linalg import expm_multiply

import symfloq as sf
from benchmarks import section
from symfloq import X, Y, Z, t

BETA, MAX_TIME, TARGET_FACTOR = 0.1, 250, 1.5
MAX_SLOPE_CHANGE = 1.3
"""The drift is a clean exponential if its rates in the two halves agree within this factor."""
chain = sf.Chain()
XZ_CHAIN = -chain.sum(Z(0) * Z(1) + 0.77 * X(0) * X(1) + 0.6 * Z(0))
ISING = chain.sum(Z(0) * Z(1) + 0.9 * X(0) + 0.8 * Z(0))
XXZ = chain.sum(
    0.5 * (X(0) * X(1) + Y(0) * Y(1) + Z(0) * Z(1) + Z(0) * Z(2))
    + 0.2 * (X(0) * Y(1) - Y(0) * X(1))
)


def build_square_wave(amplitude, frequency):
    return XZ_CHAIN, XZ_CHAIN - amplitude * sympy.sign(sympy.cos(frequency * t)) * chain.sum(X(0))


def build_ising(amplitude, frequency):
    return ISING, ISING + amplitude * sympy.cos(frequency * t) * chain.sum(Z(0))


def build_xxz(amplitude, frequency):
    return XXZ, XXZ + amplitude * sympy.cos(frequency * t) * chain.sum(Z(0) * Z(1))


def build_kicked_ising(amplitude, frequency):
    period, static = 2 * sympy.pi / frequency, chain.sum(Z(0) * Z(1) + 0.8 * Z(0))
    kick = amplitude * chain.sum(X(0))
    return static + kick, sf.sequence([(static, period), sf.pulse(period * kick)])


CASES = [
    (build_square_wave, 2, 4 * sympy.pi),
    (build_square_wave, 3, 4 * sympy.pi),
    (build_ising, 1.5, 9),
    (build_ising, 4, 9),
    (build_xxz, 1, 9),
    (build_kicked_ising, 0.9, 13),
    (build_ising, 8, 8),
]


def measure_drift(static, driven, lattice, frequency, expected_rate):
    """The decay rate of the energy of a typical Gibbs state, and whether it is one exponential."""
    matrix = static.on(lattice).sparse()
    state = np.random.default_rng(0).standard_normal(2 * matrix.shape[0]).view(complex)
    state = expm_multiply(-BETA / 2 * matrix, state)
    # The first part of the evolution, in which the state relaxes under H_F, is left out.
    duration = 5 + min(MAX_TIME, 0.7 / expected_rate)
    period = float(2 * sympy.pi / frequency)
    times = period * np.unique(np.rint(np.linspace(5, duration, 60) / period))
    observables = {"energy": static.on(lattice)}
    data = sf.evolve_state(
        driven.on(lattice), state, times, observables=observables, tolerance=1e-4, progress=False
    )
    logarithms, middle = np.log(np.abs(data.energy.values)), len(times) // 2
    rate, early, late = (
        -np.polyfit(times[rows], logarithms[rows], 1)[0]
        for rows in (slice(None), slice(middle + 1), slice(middle, None))
    )
    return rate, bool(1 / MAX_SLOPE_CHANGE < early / late < MAX_SLOPE_CHANGE)


def compute_rate(driven, lattice, order):
    try:
        return sf.compute_heating_rate(driven, order=order, sites=lattice, progress=False)
    except sf.ConvergenceError as error:
        return error.best


def rates(quick):
    """Relaxation rates on a ring of 14 spins, in units of 1e-3. The target is a factor of 1.5
    wherever the drift is a clean exponential."""
    lattice = sf.Chain(8 if quick else 14)
    for build, amplitude, frequency in CASES[2:3] if quick else CASES:
        static, driven = build(amplitude, frequency)
        start_time = time.process_time()
        dressed = compute_rate(driven, lattice, 2)
        seconds = time.process_time() - start_time
        drift, is_clean = measure_drift(static, driven, lattice, frequency, dressed.rate)
        ratio = dressed.rate / drift
        yield {
            "model": build.__name__.removeprefix("build_").replace("_", " "),
            "A": str(amplitude),
            "Ω": float(frequency),
            "exact drift": 1e3 * drift,
            "exponential": "yes" if is_clean else "no",
            "order 2": f"{1e3 * dressed.rate:.3g} ± {1e3 * dressed.error:.2g}"
            + (", refused" if dressed.failure else ""),
            "linear response": 1e3 * compute_rate(driven, lattice, 0).rate,
            "order 2 over exact": ratio,
            "CPU seconds": round(seconds),
            "met": bool(1 / TARGET_FACTOR < ratio < TARGET_FACTOR),
        }


if __name__ == "__main__":
    section.main([rates], ["scipy"])
