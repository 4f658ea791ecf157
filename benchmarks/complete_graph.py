"""Expansions for any number of spins, and the same expansions for one number of spins."""

import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.measure import measure
from symfloq import X, Y, Z

TARGET_SECONDS = 2
J, h = sympy.IndexedBase("J"), sympy.IndexedBase("h")
A, Omega, tau = sympy.symbols("A Omega tau")


def build_dipolar(graph):
    return graph.sum(J[0, 1] * (2 * Z(0) * Z(1) - X(0) * X(1) - Y(0) * Y(1)) + h[0] * Z(0))


def build_wahuha(graph):
    delay = build_dipolar(graph), tau
    x, y = (sympy.pi / 4 * graph.sum(axis(0)) for axis in (X, Y))
    first_half = [delay, sf.pulse(x), delay, sf.pulse(-y), delay]
    return sf.sequence([*first_half, delay, sf.pulse(y), delay, sf.pulse(-x), delay])


def build_driven(graph):
    return build_dipolar(graph) + A * sympy.cos(Omega * sf.t) * graph.sum(X(0))


def measure_expansion(build_model, graph, order):
    return measure(lambda: sf.expand(build_model(graph), order).hamiltonian)


def any_size(quick):
    """The Magnus Hamiltonian from empty caches, with symbolic J_ij and h_i. The target is 2 s for
    WAHUHA at order 2 and the driven network at order 4. Those two are compared with the
    expansion on a finite graph."""
    targets = [(build_wahuha, 2), (build_driven, 4)]
    for build_model, order in targets + ([] if quick else [(build_wahuha, 4), (build_driven, 6)]):
        run = measure_expansion(build_model, sf.CompleteGraph(), order)
        row = {
            "model": build_model.__name__.removeprefix("build_"),
            "order": order,
            "sums": len(run.result.words),
            "any N": run,
        }
        if (build_model, order) in targets:
            graph = sf.CompleteGraph(3 if quick else 6)
            finite = measure_expansion(build_model, graph, order)
            is_equal = run.result.on(graph) == finite.result
            row |= {"N": len(graph.sites), "that N": finite, "agree": is_equal}
            row["met"] = is_equal and run.seconds < TARGET_SECONDS
        yield row


if __name__ == "__main__":
    section.main([any_size], ["sympy"])
