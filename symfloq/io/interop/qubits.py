"""Sums of Pauli strings, for Qiskit's `SparsePauliOp` and OpenFermion's `QubitOperator`."""

from collections.abc import Iterable
from functools import cache, reduce
from operator import mul
from typing import Any

from symfloq.algebra import Operator, Register, Sm, Sp, Values, X, Y, Z
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.register import declare_sites
from symfloq.algebra.sites import QUBIT, BosonMode, FermionSite, Spin
from symfloq.algebra.spaces import FiniteSpace
from symfloq.algebra.terms import collect_terms, disable_gc
from symfloq.errors import InputError
from symfloq.io.interop.modes import (
    create_layout,
    list_modes,
    to_ladder_products,
    validate_coefficient,
)

type PauliString = Iterable[tuple[int, str]]


def to_pauli_strings(
    operator: Any, values: Values, sites: Any
) -> tuple[list[tuple[PauliString, complex]], int]:
    """Return the weighted Pauli strings and the number of qubits."""
    operator = Operator.from_value(operator)
    register = create_layout(operator, sites)
    if not register.is_pauli:
        operator = _apply_jordan_wigner(operator, register)
        register = Register.from_operators(operator, sites=len(list_modes(register)))
    strings: list[tuple[PauliString, complex]] = [
        ([(qubit, "IXYZ"[letter]) for qubit, letter in register.get_factors(word)], weight)
        for word, weight in operator.evaluate_coefficients(values).items()
    ]
    return strings, len(register.dims)


def _apply_jordan_wigner(operator: Operator, register: Register) -> Operator:
    """Return the operator on one qubit per mode that has the same matrix."""
    for algebra in register.algebras:
        if algebra != QUBIT and not isinstance(algebra, FermionSite):
            kind = {BosonMode: "a boson", Spin: "a higher spin"}.get(type(algebra), algebra)
            raise InputError(
                f"only spins 1/2 and fermions map to qubits; this operator has {kind}."
            )
    qubits = {mode: qubit for qubit, mode in enumerate(list_modes(register))}
    fermions = {qubit for mode, qubit in qubits.items() if register.algebras[mode[0]] != QUBIT}

    @cache
    def map_factor(qubit: int, action: int) -> Operator:
        if qubit not in fermions:
            return (X, Y, Z)[action - 1](qubit)
        return reduce(mul, (Z(k) for k in fermions if k < qubit), (Sp, Sm)[action](qubit))

    metadata = operator.metadata.without_sites
    terms = (
        reduce(
            mul,
            (map_factor(qubits[mode], action) for mode, action in factors),
            Operator(FiniteSpace(1), {(): scalar}, metadata),
        )
        for factors, scalar in to_ladder_products(operator, register).items()
    )
    return Operator.sum_operators([Operator(FiniteSpace(1), {}, metadata), *terms])


@disable_gc
def from_pauli_strings(strings: Iterable[tuple[PauliString, Any]], qubit_count: int) -> Operator:
    """Return the sum of weighted Pauli strings, with `qubit_count` declared sites."""
    pairs, metadata_list = [], [declare_sites(qubit_count)]
    for string, weight in strings:
        scalar, metadata = OperatorMetadata.read_scalar(validate_coefficient(weight))
        factors = [(int(qubit), "IXYZ".index(name)) for qubit, name in string if name != "I"]
        if len(dict(factors)) == len(factors):
            pairs.append((tuple(sorted(factors)), scalar))
        else:
            paulis = (Operator(FiniteSpace(1), {(factor,): scalars.ONE}) for factor in factors)
            ((word, phase),) = reduce(mul, paulis).words.items()
            pairs.append((word, scalars.multiply(phase, scalar)))
        metadata_list.append(metadata)
    return Operator(FiniteSpace(1), collect_terms(pairs), OperatorMetadata.merge(metadata_list))
