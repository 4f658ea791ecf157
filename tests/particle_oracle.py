"""Random operators of spins, bosons, fermions and qudits, with their Kronecker matrices."""

from functools import reduce

import numpy as np

import symfloq as sf

LOWERING, PARITY = np.array([[0, 1], [0, 0]]), np.diag([1, -1])


def list_generators(kinds, boson_levels):
    """Return pairs (operator, matrix) that generate the algebra of sites of the given kinds.

    A kind is "spin", "boson", "qudit", or a sorted tuple of fermion flavors (None if spinless).
    """
    modes = []
    for site, kind in enumerate(kinds):
        if kind == "spin":
            modes.append((sf.Sp(site), LOWERING, False))
        elif kind == "boson":
            modes.append((sf.Boson(site), np.diag(np.sqrt(np.arange(1, boson_levels)), 1), False))
        elif kind == "qudit":
            operator = sf.Transition(site, ket=0, bra=1) + 2 * sf.Transition(site, ket=1, bra=2)
            modes.append((operator, np.diag([1, 2], 1), False))
        else:
            modes += [(sf.Fermion(site, flavor=flavor), LOWERING, True) for flavor in kind]
    generators = []
    for index, (operator, matrix, is_odd) in enumerate(modes):
        factors = [
            PARITY if is_odd and other_is_odd and k < index else np.eye(len(other))
            for k, (_, other, other_is_odd) in enumerate(modes)
        ]
        factors[index] = matrix
        full = reduce(np.kron, factors)
        generators += [(operator, full), (operator.dagger(), full.T)]
    return generators


def create_random_operator(rng, generators, term_count=3, max_degree=3):
    """Return a sum of random products with complex weights, and its matrix."""
    operator, matrix = 0 * sum(generator for generator, _ in generators), 0
    for _ in range(term_count):
        indices = rng.integers(len(generators), size=rng.integers(1, max_degree + 1))
        weight = complex(*rng.integers(1, 5, 2))
        operator += weight * reduce(lambda a, b: a * b, (generators[k][0] for k in indices))
        matrix = matrix + weight * reduce(np.matmul, (generators[k][1] for k in indices))
    return operator, matrix
