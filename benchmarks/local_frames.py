"""Local frames on the infinite lattice, against the best order of the van Vleck series.

All residuals are those of the infinite lattice. A random state on a ring checks them, and selects
the order of the series.
"""

import itertools
import time

import numpy as np
import sympy

import symfloq as sf
from benchmarks import section
from symfloq import X, Y, Z, t
from symfloq.learning.local.learning import compute_residual

A, Omega = sympy.symbols("A Omega")
DRIVE = A * sympy.cos(Omega * t)
CHAINS = {
    "Ising": -sf.Chain().sum(Z(0) * Z(1) + 0.77 * X(0) * X(1) + 0.6 * Z(0) + DRIVE * X(0)),
    "ANNNI": sf.models.annni().subs({"kappa": 0.2, "g": 0.5}) - sf.Chain().sum(DRIVE * X(0)),
    "XXZ": sf.Chain().sum(
        (X(0) * X(1) + Y(0) * Y(1)) / 2 + (0.4 + DRIVE / 2) * Z(0) * Z(1) + 0.7 * X(0) + 0.3 * Z(0)
    ),
}
LADDER = -sf.Chain(cell=2).sum(
    Z(0) * Z(1) + Z(0) * Z(2) + Z(1) * Z(3) + (0.8 + DRIVE) * (X(0) + X(1)) + 0.6 * (Z(0) + Z(1))
)
PLANE = -sf.Square().sum(Z(0, 0) * (Z(1, 0) + Z(0, 1) + 0.6) + (0.8 + DRIVE) * X(0, 0))
MAX_REACH = {"Ising": 6, "ANNNI": 3, "XXZ": 6}
MAX_ORDER, MIN_SERIES_RESIDUAL = 8, 0.03


def compile_matrix(operator, lattice):
    """Return the function from a time to the sparse matrix of an infinite sum on `lattice`."""
    parts = [
        (sympy.lambdify(list(f.free_symbols) or t, f), part.on(lattice).sparse(sites=lattice))
        for f, part in operator.split_components()
    ]
    return lambda now: sum(function(now) * matrix for function, matrix in parts)


def apply_exponential(generator, slope, state):
    """Return exp(G) state, and its derivative if G changes by `slope`, from Taylor series."""
    step_count = int(np.linalg.norm(generator @ state) / np.linalg.norm(state)) + 1
    pair = np.array([state, 0 * state])
    for _ in range(step_count):
        term, tolerance = pair, 1e-8 * np.linalg.norm(state)
        for order in itertools.count(1):
            change = 0 * state if slope is None else generator @ term[1] + slope @ term[0]
            term = np.array([generator @ term[0], change]) / (order * step_count)
            pair = pair + term
            if np.linalg.norm(term) < tolerance:
                break
    return pair


def measure_ring_residual(model, values, kick, lattice, time_count=12):
    """The RMS time variation of H_r ψ over that of H ψ, for a random ψ."""
    hamiltonian, kicks = (compile_matrix(part, lattice) for part in (model.subs(values), kick))
    slopes = compile_matrix(kick.diff(), lattice)
    state = np.exp(2j * np.pi * np.random.default_rng(0).random(hamiltonian(0).shape[0]))
    bare, dressed = [], []
    for now in (np.arange(time_count) + 0.3) * 2 * np.pi / values["Omega"] / time_count:
        matrix, generator = hamiltonian(now), -1j * kicks(now)
        rotated, derivative = apply_exponential(generator, -1j * slopes(now), state)
        bare.append(matrix @ state)
        dressed.append(apply_exponential(-generator, None, matrix @ rotated - 1j * derivative)[0])
    return np.sqrt(np.var(dressed, axis=0).sum() / np.var(bare, axis=0).sum())


def find_best_order(model, values, lattice):
    """Return the order that is best on `lattice`, after its residual on the infinite lattice."""
    best = np.inf, 0, None
    for order in range(1, MAX_ORDER + 1):
        kick = sf.expand(model.subs(values), order, gauge="van_vleck").kick
        best = min(best, (measure_ring_residual(model, values, kick, lattice, 8), order, kick))
        if order >= best[1] + 2:
            break
    return compute_residual(model, best[2], values), best[1]


def learn_timed(model, values, reach):
    start_time = time.process_time()
    frame = sf.learn(model, values, reach=reach)
    return frame, time.process_time() - start_time


def compare_with_series(name, frequency, amplitude):
    model, values = CHAINS[name], {"Omega": frequency, "A": amplitude}
    series, order = find_best_order(model, values, sf.Chain(10 if name == "ANNNI" else 8))
    frame, seconds = learn_timed(model, values, 3)
    row = {"model": name, "Ω": frequency, "A": amplitude, "series": series, "order": order}
    row |= {"reach 3": frame.residual, "gain": series / frame.residual, "seconds": seconds}
    is_met = series / frame.residual >= 1.5 and seconds < 60 and frame.converged
    while series < 2 * frame.residual and frame.reach < MAX_REACH[name]:
        if series <= MIN_SERIES_RESIDUAL:
            break
        frame, seconds = learn_timed(model, values, frame.reach + 1)
    row |= {"last reach": frame.reach, "its gain": series / frame.residual}
    is_met &= series >= 2 * frame.residual and seconds < 600 and frame.converged
    return (
        row | {"its seconds": seconds} | ({"met": is_met} if series > MIN_SERIES_RESIDUAL else {})
    )


def residuals(quick):
    """The residual of the series' best order, and of local frames. Where the series
    leaves over 3%, the targets are 1.5 times less at reach 3 in a minute, and 2 times less in ten
    minutes. The reach grows until that is met. Times are CPU seconds."""
    points = [(8, 3)] if quick else [*itertools.product((4, 6, 8, 12), (1, 3)), (6, 6)]
    sf.learn(CHAINS["Ising"], {"A": 1, "Omega": 20}, reach=1)  # loads the kernels
    for name, (frequency, amplitude) in itertools.product(
        list(CHAINS)[: 1 if quick else 3], points
    ):
        yield compare_with_series(name, frequency, amplitude)


def ring_checks(quick):
    """The reported residual, against that of the same kick on a finite lattice. Training uses no
    ring. The target is agreement within 3%."""
    cases = [
        ("Ising", CHAINS["Ising"], 8, 3, 3, sf.Chain(10 if quick else 14)),
        ("Ising", CHAINS["Ising"], 4, 3, 3, sf.Chain(14)),
        ("Ising", CHAINS["Ising"], 6, 1, 4, sf.Chain(14)),
        ("ANNNI", CHAINS["ANNNI"], 6, 3, 2, sf.Chain(14)),
        ("XXZ", CHAINS["XXZ"], 6, 3, 3, sf.Chain(14)),
        ("ladder", LADDER, 10, 3, 2, sf.Chain(14)),
        ("square", PLANE, 12, 3, 1, sf.Square(4, 4)),
    ]
    for name, model, frequency, amplitude, reach, lattice in cases[: 1 if quick else None]:
        values = {"Omega": frequency, "A": amplitude}
        frame = sf.learn(model, values, reach=reach)
        measured = measure_ring_residual(model, values, frame.kick_operator, lattice, 16)
        row = {"model": name, "Ω": frequency, "A": amplitude, "reach": reach}
        row |= {"residual": frame.residual, "lattice": repr(lattice), "measured": measured}
        yield row | {"met": abs(measured / frame.residual - 1) <= 0.03}


def lattices(quick):
    """The mixed-field Ising model on a ladder and on the square lattice, at A = 3."""
    cases = ("ladder", LADDER, 10, sf.Chain(10), 3), ("square", PLANE, 12, sf.Square(3, 3), 2)
    for name, model, frequency, lattice, max_reach in cases[: 1 if quick else None]:
        values = {"Omega": frequency, "A": 3}
        series, order = find_best_order(model, values, lattice)
        for reach in range(1, 2 if quick else max_reach + 1):
            frame, seconds = learn_timed(model, values, reach)
            row = {"model": name, "Ω": frequency, "series": series, "order": order, "reach": reach}
            yield row | {
                "residual": frame.residual,
                "words of K": len(frame.kick_operator.words),
                "converged": "yes" if frame.converged else "no",
                "seconds": seconds,
            }


def dynamics(quick):
    """The fidelity with the exact state of the Ising ring, from all spins up, after whole periods.
    The target is that of a local frame above that of every order, at the last time."""
    model, periods = CHAINS["Ising"], [2, 4, 8, 16]
    for spins, frequency, amplitude in [(8, 12, 6)] if quick else [(20, 12, 6), (12, 8, 3)]:
        values = {"Omega": frequency, "A": amplitude}
        options = {"periods": periods, "sites": sf.Chain(spins), "store_states": True}
        exact = sf.evolve_state(model, "0" * spins, values=values, tolerance=1e-4, **options)
        sources = {
            f"order {order}": sf.expand(model.subs(values), order, gauge="van_vleck")
            for order in range(1, 3 if quick else 7)
        }
        sources |= {f"reach {reach}": sf.learn(model, values, reach=reach) for reach in (2, 3)}
        best_order = 0
        for name, source in sources.items():
            states = sf.evolve_state(source, "0" * spins, tolerance=1e-4, **options)["states"]
            fidelities = abs(np.vecdot(exact["states"].values, states.values)) ** 2
            row = {"spins": spins, "Ω": frequency, "A": amplitude, "frame": name}
            row |= {f"{n} periods": value for n, value in zip(periods, fidelities, strict=True)}
            if name.startswith("order"):
                best_order = max(best_order, fidelities[-1])
            yield row | ({"met": fidelities[-1] > best_order} if name == "reach 3" else {})


if __name__ == "__main__":
    section.main([residuals, ring_checks, lattices, dynamics], ["scipy", "numba"])
