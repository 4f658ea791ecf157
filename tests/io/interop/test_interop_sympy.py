import numpy as np
import pytest
import sympy
from sympy.physics.paulialgebra import Pauli
from sympy.physics.quantum import Commutator, TensorProduct, hbar, represent
from sympy.physics.quantum.spin import J2, Jminus, Jplus, Jx, JxOp, Jy, Jz

import symfloq as sf
from symfloq import X, Y, Z


def test_pauli_algebra_converts():
    assert sf.from_sympy(Pauli(1) * Pauli(2) + 2 * Pauli(2, label=3)) == 1j * Z(0) + 2 * Y(3)
    with pytest.raises(sf.InputError, match="label tau names no site"):
        sf.from_sympy(Pauli(1, label="tau"))


@pytest.mark.parametrize("spin", [sympy.S.Half, sympy.S.One])
def test_spin_operators_match_their_representation(spin):
    expr = Jx * Jy + 2 * Jplus - Jminus * Jz + J2 + Commutator(Jx, Jy).doit()
    expected = np.array(represent(expr, j=spin).subs(hbar, 1), complex)
    np.testing.assert_allclose(sf.from_sympy(expr, spin=spin).matrix(), expected, atol=1e-14)


def test_labels_and_tensor_factors_are_sites():
    assert sf.from_sympy(JxOp(2)) == X(2) / 2
    A = sf.from_sympy(TensorProduct(Jx, Jy, 1))
    np.testing.assert_array_equal(A.matrix(), (X(0) * Y(1) / 4).matrix(sites=3))
