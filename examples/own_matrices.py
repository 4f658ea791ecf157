"""An operator formula from matrices that another calculation gave: two qubits and a coupler."""

import numpy as np

import symfloq as sf

rng = np.random.default_rng(0)
table = {"g": rng.uniform(0.5, 2, 60), "Delta": rng.uniform(1, 4, 60)}


def compute_effective_matrix(g, Delta):
    """Second-order perturbation theory in the states 11, 10, 01, 00, with the coupler empty."""
    lower = np.array([[0, 0], [1, 0]])
    emit = g * (np.kron(lower, np.eye(2)) + np.kron(np.eye(2), lower))
    return -emit.T @ emit / Delta


matrices = [compute_effective_matrix(g, Delta) for g, Delta in zip(*table.values(), strict=True)]
fit = sf.fit_operator(table, matrices)
print(fit)
sf.plot(fit).savefig("own_matrices.png")
