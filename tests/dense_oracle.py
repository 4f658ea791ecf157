"""Random operators, each paired with a dense matrix that is built without symfloq."""

from functools import reduce

import numpy as np
import qutip
import sympy
from hypothesis import strategies as st

import symfloq as sf

a, b, phi, Omega = sympy.symbols("a b phi Omega")
POINT = {a: 0.7, b: -1.3, phi: 0.4, Omega: 2.1, sf.t: 0.37}
FACTORS = [
    sympy.Integer(1),
    sympy.Rational(-2, 3),
    sympy.I,
    sympy.sqrt(2),
    a,
    b**2,
    1 / a,
    1 / (a - b),
    sympy.sqrt(a + b**2),
    sympy.cos(phi),
    sympy.exp(sympy.I * phi),
    sympy.besselj(0, a / Omega),
    sympy.sin(Omega * sf.t),
    sympy.cos(2 * Omega * sf.t + phi),
    sympy.exp(-sympy.I * Omega * sf.t),
    sf.t,
]
COMPONENTS = {"x": sf.Sx, "y": sf.Sy, "z": sf.Sz, "+": sf.Sp, "-": sf.Sm}


def build_spin_matrix(spins, site, axis):
    parts = [np.eye(int(2 * spin + 1)) for spin in spins]
    parts[site] = qutip.jmat(spins[site], axis).full()
    return reduce(np.kron, parts)


@st.composite
def draw_operators(draw, spins=(0.5, 0.5, 0.5), factors=tuple(FACTORS)):
    """Draw an operator that declares every symbol and spin, and its matrix at POINT."""
    operator = sum(0 * sf.Sz(i, spin=s) for i, s in enumerate(spins)) + sf.parse("0*a*b*phi*Omega")
    matrix = 0 * build_spin_matrix(spins, 0, "z")
    letter = st.tuples(st.integers(0, len(spins) - 1), st.sampled_from(sorted(COMPONENTS)))
    for _ in range(draw(st.integers(1, 3))):
        term = sympy.Mul(*draw(st.lists(st.sampled_from(factors), max_size=2)))
        dense = complex(term.subs(POINT)) * np.eye(len(matrix))
        for site, axis in draw(st.lists(letter, max_size=3)):
            term = term * COMPONENTS[axis](site, spin=spins[site])
            dense = dense @ build_spin_matrix(spins, site, axis)
        operator, matrix = operator + term, matrix + dense
    return operator, matrix


def create_random_drive(seed, sites=2, harmonics=2):
    """Return a complex, asymmetric Hamiltonian with rational weights, driven at Omega."""
    rng = np.random.default_rng(seed)
    paulis = (sf.X, sf.Y, sf.Z)

    def draw_terms(bonds):
        words = [rng.choice(paulis)(i) for i in range(sites) for _ in range(2)]
        words += [
            rng.choice(paulis)(i) * rng.choice(paulis)(i + 1)
            for i in range(sites - 1)
            for _ in range(bonds)
        ]
        return sum(
            sympy.Rational(int(rng.integers(2, 9)) * int(rng.choice([-1, 1])), 10) * w
            for w in words
        )

    return draw_terms(3) + sum(
        oscillation(m * Omega * sf.t) * draw_terms(1)
        for m in range(1, harmonics + 1)
        for oscillation in (sympy.sin, sympy.cos)
    )
