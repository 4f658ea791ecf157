"""The format of an infinite ground state. It holds the tensors, so nothing is recomputed."""

import numpy as np

from symfloq.algebra import Operator
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.infinite.state import InfiniteState
from symfloq.ground_states.infinite.uniform_mps import InfiniteSolution, UniformMPS
from symfloq.io.codec import Document, register_codec, require_shape
from symfloq.io.formats import ground_states  # noqa: F401 (registers DMRG)

FORMATS = {InfiniteState: "infinite state"}


def _encode_state(state: InfiniteState) -> Document:
    problem, mps = state.problem, state.solution.state
    is_complex = any(map(np.iscomplexobj, mps.tensors))
    return {
        "hamiltonian": problem.hamiltonian,
        "values": state.values,
        "dmrg": problem.dmrg,
        "sector": list(map(list, problem.sector.items())),
        "circumference": problem.circumference,
        "energy": state.energy,
        "energy_error": state.energy_error,
        "truncation_error": state.truncation_error,
        "schmidt_values": list(mps.schmidt_values),
        "tensors": [tensor.real for tensor in mps.tensors],
        "imaginary_tensors": [tensor.imag for tensor in mps.tensors] if is_complex else None,
    }


@register_codec(_encode_state)
def _decode_state(
    hamiltonian: Operator,
    values: dict[str, float],
    dmrg: DMRG,
    sector: list[tuple[Operator, float]],
    circumference: int | None,
    energy: float,
    energy_error: float,
    truncation_error: float,
    schmidt_values: list[np.ndarray],
    tensors: list[np.ndarray],
    imaginary_tensors: list[np.ndarray] | None,
) -> InfiniteState:
    size = len(tensors)
    problem = InfiniteProblem.from_arguments(hamiltonian, dmrg, None, dict(sector), circumference)
    if not size or size % problem.period or len(schmidt_values) != size:
        raise ValueError("its entries 'tensors' and 'schmidt_values' do not fill a unit cell")
    bonds = [len(require_shape("schmidt_values", row, None)) for row in schmidt_values]
    for site, dim in enumerate(problem.create_register(size).dims):
        require_shape("tensors", tensors[site], bonds[site], dim, bonds[(site + 1) % size])
    if imaginary_tensors is not None:
        tensors = [
            real + 1j * require_shape("imaginary_tensors", imaginary, *real.shape)
            for real, imaginary in zip(tensors, imaginary_tensors, strict=True)
        ]
    mps = UniformMPS(tensors, schmidt_values)
    solution = InfiniteSolution(energy, energy_error, truncation_error, mps)
    return InfiniteState(problem, problem.ring.validate_point(values), solution)
