"""Operators to and from other libraries, none of which is needed until it is used."""

from symfloq.io.interop.openfermion import from_openfermion, to_openfermion
from symfloq.io.interop.qiskit import from_qiskit, to_qiskit
from symfloq.io.interop.quspin import to_quspin
from symfloq.io.interop.quspin_reader import from_quspin
from symfloq.io.interop.qutip import from_qutip, to_qutip

__all__ = [
    "from_openfermion",
    "from_qiskit",
    "from_quspin",
    "from_qutip",
    "to_openfermion",
    "to_qiskit",
    "to_quspin",
    "to_qutip",
]
