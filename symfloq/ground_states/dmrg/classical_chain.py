"""The whole ground level of a long chain that is diagonal, by dynamic programming."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from scipy.special import entr

from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.mps import MatrixProductState, MPSSolution
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.ground_states.exact.sector_search import DEGENERACY_TOLERANCE
from symfloq.ground_states.multiplet import Multiplet

_MAX_CONFIGURATIONS, _MAX_BOND_DIMENSION = 2**14, 256
"""Limits on the configurations across a cut: all, and those in the level. They bound the memory."""


class DiagonalEnsemble(MatrixProductState):
    """A uniform mixture of basis states. The tensors are square roots of Markov probabilities."""

    @property
    def entanglement(self) -> np.ndarray:
        return np.zeros(len(self.tensors) - 1)

    def compute_expectation(self, factors: Mapping[int, np.ndarray]) -> complex:
        diagonals = {site: np.diag(matrix.diagonal()) for site, matrix in factors.items()}
        return super().compute_expectation(diagonals)

    def compute_correlations(self, matrices: Sequence[np.ndarray]) -> np.ndarray:
        table = super().compute_correlations([np.diag(m.diagonal()) for m in matrices])
        squares = [self.compute_expectation({j: m @ m}).real for j, m in enumerate(matrices)]
        np.fill_diagonal(table, squares)
        return table

    def compute_density_matrix(
        self, sites: Sequence[int], parities: Mapping[int, np.ndarray] | None = None
    ) -> np.ndarray:
        return np.diag(super().compute_density_matrix(sites).diagonal())

    def compute_left_entropy(self, site_count: int) -> float:
        """Return the Shannon entropy of the first sites, whose states determine the bond's."""
        pairs = zip(self.schmidt_values[:site_count], self.tensors[:site_count], strict=True)
        return float(sum(values**2 @ entr(tensor**2).sum(axis=(1, 2)) for values, tensor in pairs))


@dataclass(frozen=True)
class ClassicalLevel:
    """A level of any degeneracy, as one mixed state."""

    solution: MPSSolution
    degeneracy: int
    gap: float

    @property
    def multiplet(self) -> Multiplet:
        """The level itself, since nothing tunnels."""
        return Multiplet(self.degeneracy, 0.0, self.gap)

    def find_states(self, search: bool = True) -> list[MatrixProductState]:
        """Return the mixed state, as a list of one state."""
        return [self.solution.state]


def solve_classical_level(
    terms: SiteTerms, dims: Sequence[int], sector: ChargeSector | None
) -> ClassicalLevel | None:
    """Return the ground level, or None if too many spins are coupled across some cut."""
    transitions = _build_transitions(terms, dims)
    if transitions and sector:
        transitions = _restrict_transitions(transitions, sector)
    if transitions is None:
        return None
    tolerance, lowest, counts = (
        DEGENERACY_TOLERANCE * terms.norm_bound,
        np.zeros(1),
        np.ones(1, object),
    )
    choices = []
    for costs, targets in reversed(transitions):
        totals = costs + lowest[targets]
        lowest = totals.min(axis=1)
        excess = totals - lowest[:, None]
        path_counts = np.where(excess <= tolerance, counts[targets], 0)
        counts = path_counts.sum(axis=1)
        choices.append((excess, (path_counts / counts[:, None]).astype(float), targets))
    reachable, weights, gap = np.zeros(1, int), np.ones(1), np.inf
    tensors, schmidt_values = [], []
    for choice in reversed(choices):
        excess, probabilities, targets = (part[reachable] for part in choice)
        gap = min(gap, excess[excess > tolerance].min(initial=np.inf))
        left, spin = np.nonzero(probabilities)
        reachable, right = np.unique(targets[left, spin], return_inverse=True)
        if len(reachable) > _MAX_BOND_DIMENSION:
            return None
        tensors.append(np.zeros((*probabilities.shape, len(reachable))))
        tensors[-1][left, spin, right] = np.sqrt(probabilities[left, spin])
        schmidt_values.append(np.sqrt(weights))
        weights = np.bincount(right, weights[left] * probabilities[left, spin]).astype(float)
    solution = MPSSolution(float(lowest[0]), 0.0, DiagonalEnsemble(tensors, schmidt_values))
    return ClassicalLevel(solution, counts[0], float(gap))


def _build_transitions(
    terms: SiteTerms, dims: Sequence[int]
) -> list[tuple[np.ndarray, np.ndarray]] | None:
    """Return each site's added energy and next configuration, at [configuration, site state].

    A configuration indexes the states of the spins on the left that are coupled to later sites.
    """
    terms_by_last_site, last_coupled_site = defaultdict(list), list(range(len(dims)))
    for word, c in terms.weights.items():
        terms_by_last_site[word[-1][0]].append((word, c.real))
        for site, _ in word:
            last_coupled_site[site] = max(last_coupled_site[site], word[-1][0])
    transitions, active = [], []
    for site, dim in enumerate(dims):
        active.append(site)
        shape = [dims[k] for k in active]
        if prod(shape) > _MAX_CONFIGURATIONS:
            return None
        levels = dict(zip(active, np.indices(shape).reshape(len(shape), -1, dim), strict=True))
        costs, targets = np.zeros(levels[site].shape), 0 * levels[site]
        for word, c in terms_by_last_site[site]:
            diagonals = {k: terms.matrices[a].diagonal() for k, a in word}
            costs += c * prod(diagonal.real[levels[k]] for k, diagonal in diagonals.items())
        active = [k for k in active if last_coupled_site[k] > site]
        for k in active:
            targets = targets * dims[k] + levels[k]
        transitions.append((costs, targets))
    return transitions


def _restrict_transitions(
    transitions: list[tuple[np.ndarray, np.ndarray]], sector: ChargeSector
) -> list[tuple[np.ndarray, np.ndarray]] | None:
    """Extend each configuration by its charges. A step that leaves `sector` has infinite energy."""
    restricted = []
    for (costs, targets), steps, charges in zip(
        transitions, sector.transitions, sector.bond_charges[1:], strict=True
    ):
        if costs.size * len(steps) > 16 * _MAX_CONFIGURATIONS:
            return None
        costs = np.where(steps >= 0, costs[:, None], np.inf)
        targets = targets[:, None] * len(charges) + np.maximum(steps, 0)
        restricted.append((costs.reshape(-1, steps.shape[1]), targets.reshape(-1, steps.shape[1])))
    return restricted
