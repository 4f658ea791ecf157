"""The recursion with an averaging scheme and a bracket that are defined outside the package."""

from functools import partial

import numpy as np
import pytest
import sympy
from dense_oracle import Omega, create_random_drive

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.algebra import terms
from symfloq.algebra.coefficients import scalars
from symfloq.expansion.harmonic import HarmonicScheme
from symfloq.expansion.recursion import Recursion


class SylvesterScheme:
    """Block-diagonalizes Z0/2 + V. The derivative d/dt is replaced by i[Z0/2, ·]."""

    multiply_for_average = staticmethod(scalars.multiply)

    def __init__(self, perturbation):
        self.space, self.hamiltonian = perturbation.space, [perturbation.words]
        self.differentiate = partial(terms.compute_bracket, self.space, (Z(0) / 2).words)

    def average(self, rate):
        return terms.add_terms([rate[0], self.differentiate(self.differentiate(rate[0]))])

    def broadcast(self, static):
        return [static]

    def integrate(self, rate):
        return [terms.scale_terms(self.differentiate(rate[0]), -1)]


def test_sylvester_scheme_converges_to_exact_spectrum():
    perturbation = X(0) * Y(1) + Z(0) * X(1) / 2 + Y(0) / 3 + Z(1) / 5 + X(0) * Z(1) / 7
    scheme = SylvesterScheme(perturbation)
    recursion = Recursion(scheme, partial(terms.compute_bracket, scheme.space))
    orders = [
        sf.Operator(scheme.space, recursion.compute_hamiltonian(order), perturbation.metadata)
        for order in range(4)
    ]
    assert all(sf.commutator(term, Z(0)) == 0 for term in orders)

    def compute_error(scale):
        effective = sum(scale ** (order + 1) * term for order, term in enumerate(orders))
        spectra = [
            np.linalg.eigvalsh((Z(0) / 2 + part).matrix(sites=2))
            for part in (effective, scale * perturbation)
        ]
        return np.linalg.norm(spectra[0] - spectra[1])

    assert np.log2(compute_error(0.02) / compute_error(0.01)) == pytest.approx(5, abs=0.15)


def test_opposite_bracket_negates_odd_orders():
    hamiltonian = create_random_drive(3)
    scheme = HarmonicScheme(hamiltonian.subs({Omega: 1}), sympy.S.One, None)
    recursion = Recursion(
        scheme, lambda a, b, product: terms.compute_bracket(scheme.space, b, a, product)
    )
    expected = sf.expand(hamiltonian.subs({Omega: 1}), 3, "van_vleck")
    for order in range(4):
        term = scheme.to_operator(recursion.compute_hamiltonian(order), order)
        assert term == (-1) ** order * expected.hamiltonian_term(order) != 0
