import warnings

import numpy as np
import pytest
from dense_oracle import POINT, a, draw_operators
from hypothesis import given, settings

import symfloq as sf
from symfloq import X, Y, Z

few_examples = settings(max_examples=12)


@pytest.fixture(scope="module")
def openfermion():
    with warnings.catch_warnings(action="ignore"):
        import openfermion
    return openfermion


@few_examples
@given(pair=draw_operators())
def test_round_trip_matches_dense_matrix(openfermion, pair):
    A, matrix = pair
    actual = sf.to_openfermion(A, POINT, 3)
    np.testing.assert_allclose(
        openfermion.get_sparse_operator(actual, 3).toarray(), matrix, atol=1e-12
    )
    np.testing.assert_allclose(sf.from_openfermion(actual).matrix(sites=3), matrix, atol=1e-12)


def test_openfermion_keeps_small_and_symbolic_weights(openfermion):
    assert sf.from_openfermion(sf.to_openfermion(X(0) + 1e-20 * Y(3))) == X(0) + 1e-20 * Y(3)
    assert sf.from_openfermion(openfermion.QubitOperator("Y2 X0", a)) == a * X(0) * Y(2)


def test_repeated_qubit_is_multiplied_in_order(openfermion):
    source = openfermion.QubitOperator("2 [Y0 Z1 X0] + 3 [X1 X1] + [X0 Y0 Z0]")
    assert sf.from_openfermion(source) == -2j * Z(0) * Z(1) + 3 + 1j


def test_idle_qubits_are_kept(openfermion):
    converted, expected = sf.to_openfermion(Y(0), sites=3), Y(0).matrix(sites=3)
    assert converted == openfermion.QubitOperator("Y0")
    np.testing.assert_array_equal(openfermion.get_sparse_operator(converted).toarray(), expected)
    np.testing.assert_array_equal(sf.from_openfermion(converted).matrix(), expected)
