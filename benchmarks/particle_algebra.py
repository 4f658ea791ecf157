"""Nested commutators of fermion operators against OpenFermion."""

from functools import partial

import openfermion
import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.arithmetic import nest_commutators
from benchmarks.cases import load_array_kernels, materialize
from benchmarks.measure import compare, measure

FLAVORS = "down", "up"


def build_hubbard(sites, hopping, repulsion, create, annihilate):
    """An open Hubbard chain, and its total double occupancy."""
    bonds = [(i, i + 1) for i in range(sites - 1)]
    hops = [
        -hopping * (create(i, flavor) * annihilate(j, flavor))
        for bond in bonds
        for i, j in (bond, bond[::-1])
        for flavor in FLAVORS
    ]
    doubles = [
        create(i, "up") * annihilate(i, "up") * create(i, "down") * annihilate(i, "down")
        for i in range(sites)
    ]
    parts = [*hops, *(repulsion * double for double in doubles)]
    return sum(parts[1:], parts[0]), sum(doubles[1:], doubles[0])


def annihilate_symfloq(site, flavor):
    return sf.Fermion(site, flavor=flavor)


def create_symfloq(site, flavor):
    return annihilate_symfloq(site, flavor).dagger()


def create_openfermion(action, site, flavor):
    return openfermion.FermionOperator(((2 * site + FLAVORS.index(flavor), action),))


def compute_normal_ordered_commutator(left, right):
    return openfermion.normal_ordered(openfermion.commutator(left, right))


def convert_to_symfloq(operator):
    """Multiply out each of OpenFermion's products of ladder operators."""
    pairs = []
    for factors, weight in operator.terms.items():
        word = sf.Operator.from_value(1)
        for mode, action in factors:
            ladder = create_symfloq if action else annihilate_symfloq
            word *= ladder(mode // 2, FLAVORS[mode % 2])
        pairs.append((word, weight))
    return sf.Operator.from_terms(pairs)


def time_hubbard_commutators(quick):
    """[H, [H, ... D]] for an open Hubbard chain H and its double occupancy D, against
    OpenFermion's `normal_ordered`. The floats are dyadic, so the results must be equal."""
    floats, symbols = (0.75, 2.5), sympy.symbols("J U", real=True)
    cases = [(floats, 4, 3), (symbols, 2, 1)]
    if not quick:
        cases = [(floats, 8, 3), (floats, 8, 4), (floats, 8, 5), (floats, 32, 3), (floats, 32, 5)]
        cases += [(symbols, 8, 1)]
    for weights, sites, depth in cases:
        operands = build_hubbard(sites, *weights, create_symfloq, annihilate_symfloq)
        measurement = measure(
            lambda H, D, depth=depth: materialize(nest_commutators(sf.commutator, depth, H, D)),
            lambda operands=operands: list(map(materialize, operands)),
        )
        ladders = partial(create_openfermion, 1), partial(create_openfermion, 0)
        peer_operands = build_hubbard(sites, *weights, *ladders)
        peer_measurement = measure(
            partial(nest_commutators, compute_normal_ordered_commutator, depth, *peer_operands),
            budget=0.1,
            timeout=10 if weights is floats else 30,
        )
        agree = peer_measurement.stopped or (
            measurement.result == convert_to_symfloq(peer_measurement.result)
        )
        case = {"weights": "floats" if weights is floats else "symbols", "sites": sites}
        yield case | {"depth": depth} | compare(measurement, "OpenFermion", peer_measurement, agree)


if __name__ == "__main__":
    load_array_kernels()
    section.main([time_hubbard_commutators], ["sympy", "python-flint", "numba", "openfermion"])
