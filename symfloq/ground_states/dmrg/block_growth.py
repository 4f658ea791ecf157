"""An initial state for DMRG in a sector, by real-space renormalisation from left to right.

Sweeps cannot move a conserved charge across a barrier, as between the wells of a disordered chain.
A block that keeps its lowest states for each charge decides on their positions only at the end.
"""

from collections.abc import Sequence

import numpy as np

from symfloq.ground_states.dmrg.charges import ChargeSector

_MAX_CHARGES, _STATES_PER_CHARGE = 24, 6
"""The block keeps their product of states, and one step costs about as much as one of a sweep."""


def grow_state(
    operators: Sequence[np.ndarray],
    first_index: int,
    last_indices: Sequence[int],
    sector: ChargeSector,
) -> list[np.ndarray]:
    """Return the tensors [left, state, right] of a state of low energy in `sector`.

    Args:
        operators: The tensors [left, right, bra, ket] of the matrix product operator.
        first_index: The index of its left end at which no term has begun.
        last_indices: For each site, the index of its right bond at which all terms have ended.
        sector: The charges.
    """
    block = np.eye(len(operators[0]))[first_index].reshape(-1, 1, 1)
    charge_indices, tensors = np.zeros(1, int), []
    for site, (operator, last_index) in enumerate(zip(operators, last_indices, strict=True)):
        targets = sector.transitions[site][charge_indices].ravel()
        hamiltonian = np.einsum("wab,wst->asbt", block, operator[:, last_index], optimize=True)
        hamiltonian = hamiltonian.reshape(len(targets), -1)
        mean = sector.bond_charges[-1][0] * (site + 1) / len(operators)
        state_count = _STATES_PER_CHARGE if site < len(operators) - 1 else 1
        columns, labels = [], []
        for index in sector.select_nearest(site + 1, targets, mean, _MAX_CHARGES):
            rows = np.flatnonzero(targets == index)
            vectors = np.linalg.eigh(hamiltonian[np.ix_(rows, rows)])[1][:, :state_count]
            columns.append(np.zeros((len(targets), vectors.shape[1]), vectors.dtype))
            columns[-1][rows] = vectors
            labels += [index] * vectors.shape[1]
        tensor = np.hstack(columns).reshape(len(charge_indices), -1, len(labels))
        kets = np.einsum("watd,wvst->vasd", np.tensordot(block, tensor, 1), operator, optimize=True)
        block = np.einsum("asc,vasd->vcd", tensor.conj(), kets, optimize=True)
        charge_indices = np.array(labels)
        tensors.append(tensor)
    return tensors
