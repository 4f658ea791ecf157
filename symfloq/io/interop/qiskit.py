"""Qiskit's `SparsePauliOp`."""

from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, Values, validate_values
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.terms import disable_gc
from symfloq.arguments import validate_integer
from symfloq.drives.magnus_rule import NODES, WEIGHTS
from symfloq.drives.sequences import Pulse, Sequence, to_model
from symfloq.errors import InputError
from symfloq.io.interop.libraries import import_library
from symfloq.io.interop.qubits import from_pauli_strings, to_pauli_strings


@disable_gc
def to_qiskit(
    operator: Any, values: Values = None, sites: Any = None, *, slices: int | None = None
) -> Any:
    """Convert an operator or a sequence to Qiskit. Site i is qubit i.

    Args:
        operator: An operator on spins 1/2 and fermions. Each fermion mode becomes one qubit by
            the Jordan-Wigner transformation, in the order of sites and then of flavor names.
        values: A number for each parameter, and for t if the operator depends on it.
        sites: A site count or a finite lattice. By default, all sites up to the last one in use.
        slices: Required for a sequence with time-dependent steps: each is divided into this many
            slices of two gates, with an error that falls as slices**-4.

    Returns:
        A `SparsePauliOp`. Qiskit puts qubit 0 rightmost, so its labels and its matrix have the
        sites in reverse order. A sequence gives a `QuantumCircuit` of one period, with a
        `PauliEvolutionGate` for each step and pulse.

    Raises:
        InputError: If a value is missing, or a site is neither a spin 1/2 nor a fermion.
    """
    if isinstance(operator, Sequence):
        return _build_circuit(operator, values, sites, slices)
    strings, qubit_count = to_pauli_strings(operator, values, sites)
    entries = [
        ("".join(name for _, name in string), [qubit for qubit, _ in string], weight)
        for string, weight in strings
    ]
    quantum_info = import_library("qiskit.quantum_info")
    return quantum_info.SparsePauliOp.from_sparse_list(entries, max(qubit_count, 1))


def _build_circuit(sequence: Sequence, values: Values, sites: Any, slices: int | None) -> Any:
    slices = None if slices is None else validate_integer("slices", slices, 1)
    model: Any = to_model(sequence, sites)
    register = Register.from_operators(*model.operators, sites=sites, boson_levels=2)
    numbers = validate_values(values, model.parameters, model.metadata.symbols.keys() - {TIME})
    site_carrier = Operator(register.space, {}, register.metadata)
    circuit = import_library("qiskit").QuantumCircuit(
        to_qiskit(site_carrier, None, register).num_qubits
    )
    gate_type, start = import_library("qiskit.circuit.library").PauliEvolutionGate, 0.0
    steps = zip(model.steps, model.evaluate_durations(PointEvaluator(numbers)), strict=True)
    for number, (step, duration) in enumerate(steps, 1):
        step.operator.require_hermitian(f"step {number} of the sequence")
        operator = step.operator.substitute_values(numbers) + site_carrier
        factors = []
        if not operator.is_static:
            if slices is None:
                raise InputError(
                    f"step {number} depends on t, so no single gate equals it. Give slices=, "
                    "the number of fourth-order slices of each such step."
                )
            for times in start + duration / slices * (np.arange(slices)[:, None] + NODES):
                early, late = (to_qiskit(operator, {TIME: time}, register) for time in times)
                factors += [(early * a + late * b, duration / slices) for a, b in WEIGHTS]
        elif operator:
            time = 1 if isinstance(step, Pulse) else duration
            factors.append((to_qiskit(operator, None, register), time))
        for generator, time in factors:
            generator = generator.simplify(0, 0)
            generator.coeffs = generator.coeffs.real
            circuit.append(gate_type(generator, time), circuit.qubits)
        start += duration
    return circuit


def from_qiskit(operator: Any) -> Operator:
    """Convert an operator from Qiskit. Qubit i is site i.

    Args:
        operator: A `SparsePauliOp`. A `Parameter` becomes the symbol of the same name.

    Returns:
        The exact operator, with the idle qubits among its sites.

    Raises:
        InputError: If `operator` has another type.
    """
    if not isinstance(operator, import_library("qiskit.quantum_info").SparsePauliOp):
        raise InputError(f"expected a SparsePauliOp; got a {type(operator).__name__}.")
    expression_type = import_library("qiskit.circuit").ParameterExpression
    # Qiskit's method replays the expression's operations on symbols. It parses no text.
    strings = (
        (zip(qubits, names, strict=True), c.sympify() if isinstance(c, expression_type) else c)
        for names, qubits, c in operator.to_sparse_list()
    )
    return from_pauli_strings(strings, operator.num_qubits)
