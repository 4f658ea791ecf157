import numpy as np
import pytest
import qutip
from qiskit.quantum_info import Operator
from quspin.basis import spin_basis_1d
from quspin.operators import hamiltonian

import symfloq as sf
from symfloq import Sx, Sy, Sz, X, Y, Z

H = X(0) * Y(1) + Z(0) / 2 + Y(1) / 5


def test_quspin_hamiltonian_matches_sequence():
    drive = sf.sequences.xy4(H, 0.3, width=0.1, shape="sin2")
    checks = dict.fromkeys(["check_symm", "check_herm", "check_pcon"], False)
    actual = hamiltonian(*sf.to_quspin(drive), basis=spin_basis_1d(2, pauli=0), **checks)
    for time in (0.1, 0.18, 0.61, 2.2):
        np.testing.assert_allclose(actual.toarray(time), drive.matrix({"t": time}), atol=1e-12)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize(
    ("options", "tolerance"), [({}, 1e-12), ({"width": 0.1, "shape": "sin2"}, 1e-4)]
)
def test_qiskit_circuit_matches_propagator(options, tolerance):
    drive = sf.sequences.hahn(H, 0.3, **options)
    actual = Operator(sf.to_qiskit(drive, slices=12)).reverse_qargs().data
    np.testing.assert_allclose(actual, sf.floquet(drive).propagator, atol=tolerance)


@pytest.mark.parametrize("spin", [5, 7.5, 20])
def test_high_spin_polynomial_is_recovered(spin):
    x, y, z = (component(1, spin=spin) for component in (Sx, Sy, Sz))
    expected = 0.3 * z**2 + X(0) * y / 3 + 0.01 * (x**4 + y**4) + 1j * x * z
    assert sf.from_qutip(sf.to_qutip(expected)) == expected


def test_high_spin_of_high_degree_is_rejected():
    with pytest.raises(sf.TooLargeError, match="qudit"):
        sf.from_qutip(qutip.projection(15, 0, 0))
