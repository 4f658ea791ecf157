import numpy as np
import pytest
import sympy
from dense_oracle import POINT, Omega, draw_operators
from hypothesis import given, settings
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import SparsePauliOp

import symfloq as sf
from symfloq import X, Y, Z, t

few_examples = settings(max_examples=12)


@few_examples
@given(draw_operators())
def test_qiskit_reverses_the_sites(pair):
    A, matrix = pair
    actual = sf.to_qiskit(A, POINT, 3)
    reverse = actual.to_matrix().reshape([2] * 6).transpose(2, 1, 0, 5, 4, 3).reshape(8, 8)
    np.testing.assert_allclose(reverse, matrix, atol=1e-12)
    np.testing.assert_allclose(sf.from_qiskit(actual).matrix(sites=3), matrix, atol=1e-12)


def test_labels_convert_with_phase_and_reversed_order():
    assert sf.from_qiskit(SparsePauliOp(["-iXIY", "IIZ"], [2, 0.5])) == -2j * Y(0) * X(2) + Z(0) / 2


def test_parameters_become_symbols():
    x, vector = Parameter("I"), ParameterVector("v", 2)
    source = SparsePauliOp(["XY", "IZ"], np.array([2 * x.sin() - 0.1j, x / vector[1]], object))
    expected = source.assign_parameters({x: 0.3, vector[1]: 0.7})
    actual = sf.to_qiskit(sf.from_qiskit(source), {"I": 0.3, "v[1]": 0.7})
    np.testing.assert_allclose(actual.to_matrix(), expected.to_matrix(), atol=1e-15)


@pytest.mark.parametrize("label", ["IIZ", "III"])
def test_idle_qubits_are_kept(label):
    A = sf.from_qiskit(SparsePauliOp(label))
    assert sf.to_qiskit(A) == SparsePauliOp(label)
    for derived in (A, 2 * A + X(0), A * A, A.dagger(), A - A, sf.commutator(X(0), A)):
        assert derived.matrix().shape == (8, 8)
    assert A.matrix(sites=1).shape == (2, 2)


def test_expansion_keeps_idle_qubits():
    drive = sympy.cos(Omega * t) * X(0)
    for static, size in ((Z(0), 2), (sf.from_qiskit(SparsePauliOp("IIZ")), 8), (Z(0), 2)):
        assert sf.expand(static + drive, 2).hamiltonian.matrix({Omega: 9}).shape == (size, size)


def test_small_weights_are_kept():
    A = X(0) + 1e-24 * Y(1)
    assert sf.from_qiskit(sf.to_qiskit(A)) == A
