"""Results can be pickled, as required by joblib or QuTiP's parallel solvers."""

import pickle

import numpy as np
import pytest
from dense_oracle import Omega, a, create_random_drive

import symfloq as sf
from symfloq import X, Z, t

STEPS = sf.sequence([(Z(0) * Z(1), a), (X(0) + t * X(1), a)])


def pickle_round_trip(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("model", [create_random_drive(0), STEPS], ids=["smooth", "steps"])
def test_pickled_expansion_keeps_terms_and_extends(model):
    series = sf.expand(model, 1)
    copy = pickle_round_trip(series)
    assert set(copy.series.terms) >= {("H", 1), ("K", 1)}
    assert (copy.hamiltonian, copy.kick) == (series.hamiltonian, series.kick)
    assert copy.to_order(2).hamiltonian == series.to_order(2).hamiltonian


def test_functions_of_time_can_be_pickled():
    H, values = create_random_drive(0), {Omega: 3}
    expected = H.matrix(values | {t: 0.4})
    np.testing.assert_allclose(
        pickle_round_trip(H.lambdify([Omega, t]))(3, 0.4), expected, atol=1e-14
    )
    np.testing.assert_allclose(
        pickle_round_trip(sf.to_qutip(H, values))(0.4).full(), expected, atol=1e-14
    )
    stepped = pickle_round_trip(sf.to_qutip(STEPS, {a: 0.3}))(0.4).full()
    np.testing.assert_allclose(stepped, STEPS.matrix({a: 0.3, t: 0.4}), atol=1e-14)
    frame = sf.floquet(H, values)
    np.testing.assert_array_equal(pickle_round_trip(frame).kick([0.4]), frame.kick([0.4]))
