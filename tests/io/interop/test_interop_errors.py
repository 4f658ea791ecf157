import sys

import numpy as np
import pytest
import qutip

import symfloq as sf
from symfloq import Sx, X, Z


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.to_qiskit(Sx(0, spin=1)), "higher spin"),
        (lambda: sf.to_quspin(Sx(0, spin=1) * X(1)), "several"),
        (lambda: sf.to_qutip(sf.sequence([(X(0), 1), sf.pulse(Z(0))])), "instant pulse"),
        (lambda: sf.from_qutip(qutip.basis(2, 0)), "expected an operator"),
        (lambda: sf.from_qutip([qutip.sigmax(), np.cos]), "no exact formula"),
        (lambda: sf.from_qutip([qutip.sigmax(), "__import__('os')"]), "no known function"),
        (lambda: sf.from_qutip([qutip.sigmax(), "t^2"]), r"Write \*\*"),
        (lambda: sf.from_qutip([qutip.sigmax(), "9**9**9"]), "past the limits"),
        (lambda: sf.from_qutip([qutip.sigmax(), "cos(t"]), "never closed"),
        (lambda: sf.from_qutip([qutip.sigmax(), "np.log(t, 2)"]), "argument"),
        (lambda: sf.from_qutip([qutip.sigmax(), np.ones(9)], frequency=1), "tlist="),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


def test_missing_library_error_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "qutip", None)
    with pytest.raises(sf.SymfloqError, match="pip install qutip"):
        sf.to_qutip(X(0))
