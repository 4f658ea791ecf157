"""Measurements on a matrix product state stored as NumPy arrays.

TeNPy's `correlation_function` contracts one pair of sites at a time. For all correlations of a
24-site ANNNI chain it takes 0.56 s of CPU time against 0.01 s here, a third of the DMRG run itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
from scipy.special import entr

from symfloq.algebra import Register
from symfloq.ground_states.dmrg.site_terms import expand_word
from symfloq.limits import require_memory
from symfloq.symmetry.detection import Factors

_MAX_CACHED_ENVIRONMENTS = 32


@dataclass(frozen=True, eq=False)
class MatrixProductState:
    """Right-canonical tensors [left, spin, right], and the Schmidt values on the left of each."""

    tensors: Sequence[np.ndarray]
    schmidt_values: Sequence[np.ndarray]
    _environments: dict[tuple, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def entanglement(self) -> np.ndarray:
        """The von Neumann entropy, in natural units, at each cut between two sites."""
        return np.array([entr(values**2).sum() for values in self.schmidt_values[1:]])

    def compute_site_density(self, site: int) -> np.ndarray:
        """Return the reduced density matrix of one site of the pure state."""
        centre = self.schmidt_values[site][:, None, None] * self.tensors[site]
        return np.tensordot(centre, centre.conj(), ((0, 2), (0, 2)))

    def compute_density_matrix(
        self, sites: Sequence[int], parities: Mapping[int, np.ndarray] | None = None
    ) -> np.ndarray:
        """Return the reduced density matrix of the ascending `sites`.

        `parities` holds the fermion parity of each state, by site. With it, the Jordan-Wigner
        strings of the result skip the sites that are traced out.
        """
        size = prod(self.tensors[site].shape[1] for site in sites)
        bond = max(max(tensor.shape) for tensor in self.tensors[sites[0] : sites[-1] + 1])
        require_memory(48 * (size * bond) ** 2, f"the density matrix of {len(sites)} sites")
        environments, signs = self._get_left_environment(sites[0]), np.ones(1)
        for site in range(sites[0], sites[-1] + 1):
            tensor = self.tensors[site]
            site_signs = (parities or {}).get(site, np.ones(tensor.shape[1]))
            if site in sites:
                batch = environments.reshape(len(signs), len(signs), len(tensor), -1)
                batch = np.einsum(
                    "abij,jpr,iql->apbqlr", batch, tensor, tensor.conj(), optimize=True
                )
                environments, signs = (
                    batch.reshape(-1, *batch.shape[-2:]),
                    np.kron(signs, site_signs),
                )
            else:
                is_odd = np.outer(signs, signs).reshape(-1, 1, 1) < 0
                environments = np.where(
                    is_odd,
                    self._apply_transfer_matrix(environments, site, np.diag(site_signs)),
                    self._apply_transfer_matrix(environments, site),
                )
        return np.trace(environments, axis1=1, axis2=2).reshape(size, size)

    def compute_expectation(self, factors: Mapping[int, np.ndarray]) -> complex:
        """Return the expectation value of the product of `factors`, which are matrices by site.

        A product resumes from a recent one with the same first factors, so a row of a correlation
        matrix takes linear time.
        """
        if not factors:
            return 1
        first, last = min(factors), max(factors)
        key = first, *(i in factors and factors[i].tobytes() for i in range(first, last))
        length = next((n for n in range(len(key), 1, -1) if key[:n] in self._environments), 1)
        environment = self._environments.get(key[:length], self._get_left_environment(first))
        for site in range(first + length - 1, last):
            environment = self._apply_transfer_matrix(environment, site, factors.get(site))
        self._environments[key] = environment
        if len(self._environments) > _MAX_CACHED_ENVIRONMENTS:
            del self._environments[next(iter(self._environments))]
        tensor = self.tensors[last]
        return complex(np.vdot(tensor, np.tensordot(environment[0], factors[last] @ tensor, 1)))

    def compute_word_expectation(self, word: Factors, register: Register) -> float:
        """Return the expectation value of `word`, with its Jordan-Wigner strings."""
        sign, factors = expand_word(word, register)
        return sign * self.compute_expectation(factors).real

    def compute_correlations(self, matrices: Sequence[np.ndarray]) -> np.ndarray:
        """Return ⟨M_i M_j⟩ at [i, j], for one Hermitian matrix M on each site."""
        table = np.zeros((len(matrices), len(matrices)))
        # The environments of all i < j are advanced in one batch, in real arithmetic if possible.
        sign = 1 if any(matrix.real.any() for matrix in matrices) else -1
        matrices = [np.real_if_close(matrix if sign > 0 else 1j * matrix) for matrix in matrices]
        strings = self._get_left_environment(0)[:0]
        for j, (matrix, tensor) in enumerate(zip(matrices, self.tensors, strict=True)):
            right_environment = np.tensordot(tensor.conj(), matrix @ tensor, ((1, 2), (1, 2)))
            table[j, :j] = table[:j, j] = np.tensordot(strings, right_environment, 2).real
            table[j, j] = np.trace(self.compute_site_density(j) @ matrix @ matrix).real
            new_string = self._apply_transfer_matrix(self._get_left_environment(j), j, matrix)
            strings = np.concatenate([self._apply_transfer_matrix(strings, j), new_string])
        return sign * table

    def _get_left_environment(self, site: int) -> np.ndarray:
        return np.diag(self.schmidt_values[site] ** 2)[None]

    def _apply_transfer_matrix(
        self, batch: np.ndarray, site: int, matrix: np.ndarray | None = None
    ) -> np.ndarray:
        """Contract a batch of environments at [k, bra, ket] with `site` and `matrix`."""
        tensor = self.tensors[site]
        left, dim, right = tensor.shape
        kets = np.tensordot(batch, tensor if matrix is None else matrix @ tensor, 1)
        return tensor.reshape(-1, right).conj().T @ kets.reshape(len(batch), left * dim, right)


def compute_block_weights(states: Sequence[MatrixProductState], block: range) -> np.ndarray:
    """Return the eigenvalues of the density matrix of adjacent sites, averaged over `states`.

    They are those of the Gram matrix of the block's states, by the indices of its two end bonds.
    """
    sizes = [len(s.tensors[block[0]]) * s.tensors[block[-1]].shape[2] for s in states]
    ends = max(len(s.tensors[block[0]]) for s in states)
    bond = max(max(s.tensors[site].shape) for s in states for site in block)
    is_reversed = block[-1] == len(states[0].tensors) - 1
    work = (1 if is_reversed else ends) * bond * states[0].tensors[block[0]].shape[1]
    require_memory(48 * (sum(sizes) ** 2 + work**2), f"the entropy of {len(block)} sites")

    def compute_overlaps(bra: MatrixProductState, ket: MatrixProductState) -> np.ndarray:
        pairs = [[state.tensors[site] for state in (bra, ket)] for site in block]
        weights = (state.schmidt_values[block[0]][:, None, None] for state in (bra, ket))
        pairs[0] = list(map(np.multiply, weights, pairs[0], strict=True))
        if is_reversed:
            pairs = [[tensor.T for tensor in pair] for pair in reversed(pairs)]
        overlaps = np.einsum("ab,cd->abcd", *(np.eye(len(tensor)) for tensor in pairs[0]))
        for left, right in pairs:
            overlaps = np.einsum("aicj,ipk,jpl->akcl", overlaps, left.conj(), right, optimize=True)
        return overlaps.reshape(prod(overlaps.shape[:2]), -1)

    gram = np.block([[compute_overlaps(bra, ket) for ket in states] for bra in states])
    return np.linalg.eigvalsh(gram) / len(states)


@dataclass(frozen=True, eq=False)
class MPSSolution:
    """A state with its energy, and the largest weight that its last sweep discarded."""

    energy: float
    truncation_error: float
    state: MatrixProductState
