"""Operator arithmetic against SymPy, Qiskit and OpenFermion."""

from functools import partial
from math import prod

import numpy as np
import openfermion
import sympy
from qiskit.quantum_info import SparsePauliOp
from sympy.physics.quantum import pauli

import symfloq as sf
from benchmarks import section
from benchmarks.cases import PAULI, generate_terms, load_array_kernels, materialize, sum_terms
from benchmarks.measure import compare, measure
from symfloq import X, Z


def build_chain(sites, weight, x=X, z=Z):
    bonds = sum(weight("J", i) * z(i) * z(i + 1) for i in range(sites - 1))
    return bonds + sum(weight("h", i) * x(i) for i in range(sites)), sum(map(z, range(sites)))


def make_symbol(name, site):
    return sympy.Symbol(f"{name}{site}")


def make_number(name, site):
    """Floats hold these and their products exactly, so that the results can be equal."""
    return 1 + (ord(name) * site) % 17 / 16


def nest_commutators(commutator, depth, H, A):
    for _ in range(depth):
        A = commutator(H, A)
    return A


# For each peer: the weights, its operators, its commutator, and the conversion to symfloq.
PEERS = {
    "SymPy": (
        make_symbol,
        lambda sites: build_chain(sites, make_symbol, pauli.SigmaX, pauli.SigmaZ),
        lambda a, b: pauli.qsimplify_pauli(sympy.expand(a * b - b * a)),
        sf.from_sympy,
    ),
    "Qiskit": (
        make_number,
        lambda sites: map(sf.to_qiskit, build_chain(sites, make_number)),
        lambda a, b: (a @ b - b @ a).simplify(),
        sf.from_qiskit,
    ),
    "OpenFermion": (
        make_number,
        lambda sites: map(sf.to_openfermion, build_chain(sites, make_number)),
        openfermion.commutator,
        sf.from_openfermion,
    ),
}


def commutators(quick):
    """Nested commutators on a disordered Ising chain. Qiskit and OpenFermion work in floats."""
    cases = [("SymPy", 4, 2 if quick else 3)]
    cases += [("Qiskit", sites, 4) for sites in ((10, 30) if quick else (10, 30, 100, 300))]
    cases += [("OpenFermion", sites, 4) for sites in ((10,) if quick else (10, 30, 100))]
    for peer, sites, depth in cases:
        weight, build, commutator, to_symfloq = PEERS[peer]
        measurement = measure(
            lambda H, A, depth=depth: materialize(nest_commutators(sf.commutator, depth, H, A)),
            lambda sites=sites, weight=weight: list(map(materialize, build_chain(sites, weight))),
        )
        peer_measurement = measure(partial(nest_commutators, commutator, depth, *build(sites)))
        case = {
            "weights": f"{weight.__name__.removeprefix('make_')}s",
            "sites": sites,
            "depth": depth,
        }
        yield case | compare(
            measurement,
            peer,
            peer_measurement,
            measurement.result == to_symfloq(peer_measurement.result),
        )


def build_openfermion(terms):
    total = openfermion.QubitOperator()
    for word, weight in terms:
        total += openfermion.QubitOperator(word, weight)
    return total


def multiply_openfermion(terms):
    total = openfermion.QubitOperator()
    for word, weight in terms:
        total += prod((openfermion.QubitOperator((factor,)) for factor in word), start=weight)
    return total


def build_qiskit(terms, sites=100):
    rows = [("".join(a for _, a in word), [i for i, _ in word], weight) for word, weight in terms]
    return SparsePauliOp.from_sparse_list(rows, sites).simplify(atol=0, rtol=0)


def convert_words(terms):
    return [(prod(PAULI[axis](site) for site, axis in word), weight) for word, weight in terms]


def generate_sums(quick):
    return map(generate_terms, (100, 1000) if quick else (100, 1000, 10_000, 100_000))


def sums(quick):
    """`sum()` of random words on 100 sites, each multiplied out of `X(i)` and a float. OpenFermion
    does the same with `+=`, since its `sum()` takes quadratic time."""
    for terms in generate_sums(quick):
        measurement = measure(lambda terms=terms: materialize(sum_terms(terms)))
        peer_measurement = measure(partial(multiply_openfermion, terms))
        agree = sf.to_openfermion(measurement.result) == peer_measurement.result
        yield {"terms": len(terms)} | compare(measurement, "OpenFermion", peer_measurement, agree)


def time_sums_from_lists(quick):
    """The same sums by each library's fastest constructor from a list of words in its own form.
    For symfloq that is `Operator.from_terms`, which converts floats to rationals on first use."""
    for terms in generate_sums(quick):
        measurement = measure(partial(sf.Operator.from_terms, convert_words(terms)))
        peer_measurement = measure(partial(build_openfermion, terms))
        agree = sf.to_openfermion(measurement.result) == peer_measurement.result
        yield {"terms": len(terms)} | compare(measurement, "OpenFermion", peer_measurement, agree)
        peer_measurement = measure(partial(build_qiskit, terms))
        agree = sf.to_qiskit(measurement.result, sites=100).equiv(peer_measurement.result)
        yield {"terms": len(terms)} | compare(measurement, "Qiskit", peer_measurement, agree)


def time_products_and_matrices(quick):
    """A product with 10 terms on 100 sites, and the dense matrix of random words on 10 sites. Each
    operand is new from `from_terms`, and the product stays in arrays, as Qiskit's does."""
    factor_terms, rng = generate_terms(10, seed=1), np.random.default_rng(0)
    factor, peer_factor = sum_terms(factor_terms), build_qiskit(factor_terms)
    for count in (1000,) if quick else (1000, 10_000, 100_000):
        terms = generate_terms(count)
        pairs, peer = convert_words(terms), build_qiskit(terms)
        measurement = measure(
            lambda A: materialize(A * factor), lambda pairs=pairs: [sf.Operator.from_terms(pairs)]
        )
        peer_measurement = measure(lambda peer=peer: (peer @ peer_factor).simplify(0, 0))
        agree = sf.to_qiskit(measurement.result, sites=100).equiv(peer_measurement.result)
        row = compare(measurement, "Qiskit", peer_measurement, agree)
        yield {"call": "`A * B`", "terms": count} | row

        digits = np.transpose(np.unravel_index(rng.choice(4**10 - 1, count, False) + 1, (4,) * 10))
        words = [[(i, "IXYZ"[k]) for i, k in enumerate(row) if k] for row in digits.tolist()]
        terms = [(word, rng.normal()) for word in words]
        pairs = convert_words(terms)
        peer = build_qiskit([([(9 - i, a) for i, a in word], w) for word, w in terms], 10)
        measurement = measure(
            sf.Operator.matrix, lambda pairs=pairs: [sf.Operator.from_terms(pairs)]
        )
        peer_measurement = measure(peer.to_matrix)
        agree = np.allclose(measurement.result, peer_measurement.result, atol=1e-10)
        row = compare(measurement, "Qiskit", peer_measurement, agree)
        yield {"call": "`matrix`", "terms": count} | row


if __name__ == "__main__":
    load_array_kernels()
    tables = [commutators, sums, time_sums_from_lists, time_products_and_matrices]
    section.main(tables, ["sympy", "python-flint", "qiskit", "openfermion"])
