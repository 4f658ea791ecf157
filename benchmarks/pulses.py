"""The time to expand named pulse sequences, from empty caches."""

import sympy
from sympy import cos, pi, sin, sqrt

import symfloq as sf
from benchmarks import section
from benchmarks.measure import measure
from symfloq import X, Y, Z

TARGET_SECONDS = 2
b, h, T, epsilon, delta, beta, gamma = sympy.symbols("b h T epsilon delta beta gamma")
DIPOLAR = (2 * Z(0) * Z(1) - X(0) * X(1) - Y(0) * Y(1)) / 4


def build_c7(polar_angle, azimuth):
    angle = 2 * pi * sf.t / T + azimuth
    coupling = sin(polar_angle) ** 2 * cos(2 * angle) / 2
    coupling -= sin(2 * polar_angle) * cos(angle) / sqrt(2)
    return sf.sequences.c7(b * coupling * DIPOLAR, T)


def measure_expansion(build, order):
    return measure(lambda: sf.expand(build(), order).hamiltonian, budget=0.1, timeout=30)


def c7(quick):
    """C7 on a spinning dipolar pair, with the construction of the sequence. The target is 2 s."""
    cases = {"β = π/4, γ = 0": (pi / 4, 0), "symbolic": (beta, gamma)}
    for order in (0,) if quick else (0, 1):
        for name, angles in list(cases.items())[: 1 if quick else None]:
            run = measure_expansion(lambda angles=angles: build_c7(*angles), order)
            row = {"Euler angles": name, "order": order, "symfloq": run}
            yield row | {"met": run.seconds < TARGET_SECONDS}


def imperfect_pulses(quick):
    """XY4 on an infinite dipolar chain, with finite pulses and symbolic errors."""
    H = sf.Chain().sum(b * DIPOLAR + h * Z(0))
    options = {"width": T / 10, "amplitude_error": epsilon, "phase_error": delta}
    for shape in ("rectangular",) if quick else ("rectangular", "sin2", "gaussian"):
        for order in (0,) if quick else (0, 1):
            run = measure_expansion(
                lambda shape=shape: sf.sequences.xy4(H, T, shape=shape, **options), order
            )
            yield {"shape": shape, "order": order, "symfloq": run}


if __name__ == "__main__":
    section.main([c7, imperfect_pulses])
