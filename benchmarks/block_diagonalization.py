"""`block_diagonalize` against pymablock's second-quantized `block_diagonalize`."""

from functools import partial
from itertools import product

import numpy as np
import pymablock
import sympy
from pymablock.series import zero
from sympy.physics.quantum import Dagger, pauli
from sympy.physics.quantum.boson import BosonOp

import symfloq as sf
from benchmarks import section
from benchmarks.measure import Run, compare, measure

SYMBOLS = w0, w1, w2, a0, a1, a2, g, g0, g1 = sympy.symbols("w0:3 a0:3 g g0:2", real=True)
VALUES = dict(zip(SYMBOLS, (5.1, 6.3, 7.9, -0.23, -0.19, -0.31, 0.05, 0.07, 0.06), strict=True))
LEVELS = 3
RATIO_TARGET = 50
COST_TARGET = Run(18.0, 1024, None)


def build_oscillator(mode, dagger, frequency, anharmonicity=0):
    return (
        frequency * dagger(mode) * mode + anharmonicity / sympy.S(2) * dagger(mode) ** 2 * mode**2
    )


def build_rabi(modes, dagger, x, z):
    return build_oscillator(modes[0], dagger, w0) + w1 * z / 2, g * x * (
        modes[0] + dagger(modes[0])
    )


def build_transmon_resonator(modes, dagger, x, z):
    positions = [mode + dagger(mode) for mode in modes]
    energy = build_oscillator(modes[0], dagger, w0, a0) + build_oscillator(modes[1], dagger, w1)
    return energy, g * positions[0] * positions[1]


def build_coupler(modes, dagger, x, z):
    first, second, coupler = (mode + dagger(mode) for mode in modes)
    parameters = zip(modes, (w0, w1, w2), (a0, a1, a2), strict=True)
    energy = sum(build_oscillator(mode, dagger, *pair) for mode, *pair in parameters)
    return energy, g * first * second + g0 * first * coupler + g1 * second * coupler


MODELS = RABI, TRANSMON, COUPLER = {
    "Rabi": build_rabi,
    "transmon and resonator": build_transmon_resonator,
    "two transmons and a coupler": build_coupler,
}


def build_model(name):
    return MODELS[name](list(map(sf.Boson, range(3))), sf.Operator.dagger, sf.X(1), sf.Z(1))


def run_symfloq(model, order):
    result = sf.block_diagonalize(*model, order)
    for k in range(order + 1):
        result.hamiltonian_term(k)
    return result


def run_pymablock(name, order):
    modes = [BosonOp(f"b{site}") for site in range(3)]
    model = MODELS[name](modes, Dagger, pauli.SigmaX("s"), pauli.SigmaZ("s"))
    series = pymablock.block_diagonalize(list(model))[0]
    return [term for k in range(order + 1) if (term := series[0, 0, k]) is not zero][-1]


def evaluate_peer(term, name):
    """The diagonal of pymablock's term. Its spin's number 1 is up, which is symfloq's level 0."""
    (expr,) = term.terms.values()
    numbers = sorted(expr.free_symbols - set(SYMBOLS), key=str)
    function = sympy.lambdify([*SYMBOLS, *numbers], expr, "math", cse=True, docstring_limit=0)
    states = product(range(LEVELS), (1, 0) if name == RABI else range(LEVELS))
    return np.array([function(*VALUES.values(), *state) for state in states])


def select_values(model):
    return {s: x for s, x in VALUES.items() if s.name in (model[0] + model[1]).parameters}


def compare_with_pymablock(quick):
    """All terms through the order, with counter-rotating couplings. The last terms are compared on
    three levels of each boson, and their lengths by SymPy's `count_ops`."""
    cases = (
        [(RABI, 2), (TRANSMON, 2)]
        if quick
        else [(RABI, 2), (RABI, 4), (RABI, 6), (TRANSMON, 2), (TRANSMON, 4)]
    )
    for name, order in cases:
        model = build_model(name)
        run = measure(partial(run_symfloq, model, order))
        peer_run = measure(partial(run_pymablock, name, order))
        term = run.result.hamiltonian_term(order)
        diagonal = term.matrix(select_values(model), boson_levels=LEVELS).diagonal()
        agree = np.allclose(diagonal, evaluate_peer(peer_run.result, name), rtol=1e-8, atol=0)
        lengths = [int(sympy.count_ops(x)) for x in (term.to_sympy(), peer_run.result.as_expr())]
        row = {"model": name, "order": order} | compare(run, "pymablock", peer_run, agree)
        row |= {"count_ops": lengths[0], "its count_ops": lengths[1]}
        if (name, order) in ((RABI, 6), (TRANSMON, 4)):
            is_met = row.get("ratio", 0) >= RATIO_TARGET and lengths[0] <= lengths[1]
            row |= {"target": RATIO_TARGET, "met": is_met}
        yield row


def time_subspaces(quick):
    """The effective Hamiltonian of the transmon and resonator, on two levels of each."""
    order = 2 if quick else 4
    hamiltonian = sf.block_diagonalize(*build_model(TRANSMON), order).hamiltonian
    calls = {
        "restrict_operator": partial(sf.restrict_operator, hamiltonian, (0, 1)),
        "compute_matrix_element": partial(sf.compute_matrix_element, hamiltonian, (1, 1)),
    }
    for name, call in calls.items():
        yield {"call": name, "order": order, "symfloq": measure(call)}


def time_high_orders(quick):
    """The error is that of `check` on two levels of each boson, against that of the previous even
    order."""
    for name, order in [(RABI, 6), (COUPLER, 2)] if quick else [(RABI, 10), (COUPLER, 4)]:
        model = build_model(name)
        run = measure(partial(run_symfloq, model, order))
        errors = run.result.check(select_values(model), boson_levels=2).errors
        is_met = run.seconds <= COST_TARGET.seconds and (run.mib or 0) <= COST_TARGET.mib
        row = {"model": name, "order": order, "symfloq": run}
        row |= {"error": f"{errors[-1]:.1e}", "previous error": f"{errors[-3]:.1e}"}
        yield row | {"target": COST_TARGET, "met": is_met and errors[-1] < errors[-3]}


if __name__ == "__main__":
    section.main(
        [compare_with_pymablock, time_high_orders, time_subspaces],
        ["sympy", "python-flint", "pymablock"],
    )
