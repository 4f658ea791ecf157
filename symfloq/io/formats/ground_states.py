"""The formats of ground states and spectra. Their vectors are recomputed on demand."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register
from symfloq.ground_states.dmrg.settings import DMRG, validate_solver
from symfloq.ground_states.ground_state import ChainState, GroundState
from symfloq.ground_states.problem import StaticProblem, evaluate_real_terms
from symfloq.ground_states.spectrum import Spectrum
from symfloq.io.codec import (
    Document,
    converter,
    register_codec,
    register_dataclass,
    require_shape,
)

FORMATS = {GroundState: "ground state", ChainState: "ground state", Spectrum: "spectrum"}

register_dataclass(DMRG, "bond_dimension", "cutoff", "max_truncation", "max_sweeps", "seed")


def _encode_problem(problem: StaticProblem, values: Mapping[str, float]) -> Document:
    document = {
        "hamiltonian": problem.hamiltonian,
        "values": values,
        **converter.unstructure(problem.register),
    }
    if problem.sector:
        document["sector"] = list(map(list, problem.sector.items()))
    if problem.dmrg:
        document["dmrg"] = problem.dmrg
    return document


def _decode_problem(entries: Document) -> tuple[StaticProblem, dict[str, float]]:
    dmrg = converter.structure(entries.get("dmrg"), DMRG | None)  # type: ignore[arg-type]
    problem = StaticProblem.from_arguments(
        converter.structure(entries["hamiltonian"], Operator),
        converter.structure(entries, Register),
        dmrg and validate_solver(dmrg),
        sector=dict(converter.structure(entries.get("sector", []), list[tuple[Operator, float]])),
    )
    return problem, problem.validate_point(converter.structure(entries["values"], dict[str, float]))


def _encode_state(state: GroundState) -> Document:
    document = _encode_problem(state.problem, state.values) | {"energy": state.energy}
    if isinstance(state, ChainState):
        document["entanglement"] = state.entanglement
        document["truncation_error"] = state.truncation_error
    return document


@register_codec(_encode_state)
def _decode_state(
    energy: float,
    entanglement: np.ndarray | None = None,
    truncation_error: float | None = None,
    **problem_entries: Any,
) -> GroundState:
    problem, values = _decode_problem(problem_entries)
    _, terms = evaluate_real_terms(problem.hamiltonian, problem.register, values)
    cutoff = problem.find_cutoff([terms], np.ones((1, 1)), None)
    fields = energy, problem, values, cutoff, problem.create_solver(terms)
    if problem.dmrg is None:
        return GroundState(*fields)
    if entanglement is None or truncation_error is None:
        raise ValueError("its entry 'dmrg' requires 'entanglement' and 'truncation_error'")
    require_shape("entanglement", entanglement, len(problem.register.dims) - 1)
    return ChainState(*fields, entanglement, truncation_error)


def _encode_spectrum(spectrum: Spectrum) -> Document:
    return _encode_problem(spectrum.problem, spectrum.values) | {
        "energies": spectrum.energies,
        "quantum_numbers": dict(spectrum.quantum_numbers),
        "truncation_weights": spectrum.truncation_weights,
    }


@register_codec(_encode_spectrum)
def _decode_spectrum(
    energies: np.ndarray,
    quantum_numbers: dict[str, np.ndarray],
    truncation_weights: np.ndarray,
    **problem_entries: Any,
) -> Spectrum:
    count = len(require_shape("energies", energies, None))
    for key, array in (*quantum_numbers.items(), ("truncation_weights", truncation_weights)):
        require_shape(key, array, count)
    if not count:
        raise ValueError("its entry 'energies' is empty")
    problem, values = _decode_problem(problem_entries)
    return Spectrum(energies, quantum_numbers, truncation_weights, problem, values)
