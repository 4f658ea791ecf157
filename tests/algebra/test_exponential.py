"""The exponential of a diagonal operator, against SciPy's."""

import numpy as np
import pytest
import sympy
from scipy.linalg import expm

import symfloq as sf
from symfloq import Fermion, Sz, Transition, X, Z
from symfloq.algebra.exponential import exp

a = sympy.Symbol("a", real=True)


@pytest.mark.parametrize(
    "operator",
    [
        sympy.I * sympy.pi * (Sz(0, spin=1) + Sz(1, spin=1)),
        a * Sz(0, spin=1.5) ** 3 * Z(1) - sympy.I * Z(1) / 3 + 2,
        sympy.I * a * Fermion(0).dagger() * Fermion(0) * Fermion(2).dagger() * Fermion(2),
        Transition(0, ket=2, bra=2, levels=4) * (1 - a * Transition(1, ket=0, bra=0, levels=3)),
    ],
)
def test_exponential_matches_matrix_exponential(operator):
    values = dict.fromkeys(operator.parameters, 0.7)
    expected = expm(operator.matrix(values))
    np.testing.assert_allclose(exp(operator).matrix(values), expected, atol=1e-10)


def test_string_factor_is_exact_and_can_be_parsed():
    assert sf.parse("exp(I*pi*Sz(1, spin=1))") == 1 - 2 * Sz(1, spin=1) ** 2


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (Z(0) + X(1), "X1 is not diagonal"),
        (sf.Chain().sum(Z(0)), "finitely many sites"),
        (sf.Boson(0).dagger() * sf.Boson(0), "boson"),
    ],
)
def test_unsupported_operator_raises_input_error(operator, message):
    with pytest.raises(sf.InputError, match=message):
        exp(operator)
