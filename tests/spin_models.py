"""Random spin models, and their ground levels from dense matrices."""

import numpy as np

from symfloq import Chain, Sm, Sp, Square, Sx, Sy, Sz, X, Y, Z


def build_heisenberg_bond(i, j):
    return X(i) * X(j) + Y(i) * Y(j) + Z(i) * Z(j)


def compute_dense_level(hamiltonian, values=None, sites=None):
    """Return the energy, the states and the gap of the ground level."""
    matrix = hamiltonian.matrix(values, sites=sites)
    energies, vectors = np.linalg.eigh(matrix if matrix.imag.any() else matrix.real)
    count = np.count_nonzero(energies < energies[0] + 1e-10)
    gap = energies[count] - energies[0] if count < len(energies) else np.inf
    return energies[0], vectors[:, :count], gap


def compute_dense_average(operator, states, sites, values=None):
    return np.vdot(states, operator.sparse(values, sites=sites) @ states) / states.shape[1]


def create_random_term(rng, reach=3, spin=0.5):
    """Return a sum of a few words, with small integer weights so that degeneracies are common."""
    letters = (X, Y, Z) if spin == 0.5 else [lambda i, s=s: s(i, spin=spin) for s in (Sx, Sy, Sz)]
    term = 0
    for _ in range(rng.integers(1, 5)):
        word = int(rng.choice([-2, -1, 1, 3]))
        for site in rng.integers(0, reach, rng.integers(1, 4)):
            word = word * letters[rng.choice([0, 0, 1, 2, 2])](int(site))
        term = term + word + word.dagger()
    return term


def create_conserving_term(rng, spin=0.5):
    """Return hopping with a flux, Ising bonds and a field, which conserve the magnetisation."""
    term = int(rng.integers(0, 3)) * Sz(0, spin=spin) / 2
    for r in range(1, rng.integers(2, 4)):
        hop = complex(rng.integers(-2, 3), rng.choice([0, 0, 1]))
        hop = hop * Sp(0, spin=spin) * Sm(r, spin=spin)
        ising = int(rng.integers(-4, 5)) * Sz(0, spin=spin) * Sz(r, spin=spin)
        term = term + hop + hop.dagger() + ising
    return term


def create_random_model(rng, n=8):
    """Return a Hamiltonian on about 2**n states, and its lattice."""
    kind = rng.integers(8)
    n -= int(rng.integers(2))
    chain = Chain(n, periodic=bool(rng.random() < 0.8))
    if kind == 0:
        return chain.sum(create_conserving_term(rng)), chain
    if kind == 1:
        bonds = (int(rng.integers(-2, 3)) * build_heisenberg_bond(0, r) for r in (1, 2, 3))
        return chain.sum(sum(bonds)), chain
    if kind == 2:
        spin = rng.choice([1, 1.5])
        chain = Chain(int(n / np.log2(2 * spin + 1)), periodic=chain.periodic[0])
        term = rng.choice([create_conserving_term, create_random_term])(rng, spin=spin)
        return chain.sum(term), chain
    if kind == 3:
        plane = Square(*[(2, 2), (2, 3), (4, 2), (3, 3), (2, 5)][rng.integers(max(n - 5, 2))])
        term = int(rng.integers(-1, 2)) * rng.choice([X, Y, Z])(0, 0)
        for letter in (X, Y, Z):
            along, across = map(int, rng.choice([-1, 0, 1, 1], 2))
            term += letter(0, 0) * (along * letter(1, 0) + across * letter(0, 1))
        return plane.sum(term), plane
    if kind == 4:
        fields = sum(round(rng.normal(), 3) * rng.choice([X, Y, Z])(i) for i in range(n))
        return chain.sum(create_conserving_term(rng)) + fields, chain
    if kind == 5:
        cells = Chain(n // 2 * 2, cell=2)
        return cells.sum(create_random_term(rng)), cells
    if kind == 6:
        ising = sum(int(rng.integers(-2, 3)) * Z(0) * Z(r) for r in (1, 2, 3))
        return chain.sum(ising + rng.choice([0, -0.5, 0.75]) * X(0)), chain
    return chain.sum(create_random_term(rng)), chain


def create_random_observable(rng, lattice, register):
    """Return a product of spin components on random sites of `register`."""
    word = 1
    for position in rng.integers(0, len(register.dims), rng.choice([1, 2, 2, 2, 3, 6])):
        site = map(int, np.unravel_index(position, lattice.shape))
        letter = rng.choice([Sx, Sy, Sz, Sp])
        word = word * letter(*site, spin=(register.dims[position] - 1) / 2)
    return word
