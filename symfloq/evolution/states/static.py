"""Evolution under a static operator, as a product of factors that commute.

Isolated clusters of a few sites are exact gates, and a diagonal remainder is a vector of phases.
Anything else is a Chebyshev series.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from math import prod

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from symfloq.evolution.states.chebyshev import ChebyshevExponential
from symfloq.evolution.states.space import StateSpace, Vector, Weights
from symfloq.evolution.states.split_space import SplitSpace
from symfloq.symmetry.detection import is_diagonal

_MAX_GATE_DIMENSION = 16
"""Four qubits to a gate balance its arithmetic against the pass over the state."""
_MIN_GATE_SPACE_DIMENSION = 2**12
"""In a smaller space, building a gate takes longer than a Chebyshev series."""
_ROUNDING_ERROR = 1e-15


class StaticEvolution:
    """exp(-iAt) for one Hermitian A."""

    def __init__(self, space: StateSpace, weights: Weights) -> None:
        self._space, self._constant = space, weights.get((), 0).real
        remainder = {word: weight for word, weight in weights.items() if word and weight}
        self._get_gates: Callable[[float], list[Callable[[Vector], None]]] = lambda duration: []
        is_large = space.dimension >= _MIN_GATE_SPACE_DIMENSION
        if isinstance(space, SplitSpace) and is_large and not all(map(is_diagonal, remainder)):
            clusters = _find_gate_clusters(space, remainder)
            self._get_gates = lru_cache(maxsize=4)(partial(_create_gates, space, clusters))
            for word in (word for cluster in clusters for word in cluster):
                del remainder[word]
        self._operator = space.create_operator(remainder) if remainder else None
        self._series = None
        if self._operator and not all(map(is_diagonal, remainder)):
            self._series = ChebyshevExponential(space, self._operator)
        self._phases: tuple[float, Vector] | None = None

    def apply(
        self,
        vector: Vector,
        work: Vector,
        duration: float,
        tolerance: float,
        advance: Callable[[float], None] = lambda duration: None,
    ) -> float:
        """Multiply `vector` in place by exp(-iA·duration), and return the relative error."""
        # Durations that differ by the rounding of the times share their gates.
        key = float(f"{duration:.14e}")
        gates = self._get_gates(key)
        error = _ROUNDING_ERROR * (1 + len(gates))
        for gate in gates:
            gate(vector)
        if self._series:
            error += self._series.apply(vector, work, duration, tolerance, advance)
        else:
            if self._operator:
                vector *= self._compute_phases(key, work)
            advance(duration)
        if self._constant:
            self._space.scale_vector(vector, np.exp(-1j * self._constant * duration), vector)
        return error

    def _compute_phases(self, duration: float, work: Vector) -> Vector:
        if self._operator and (self._phases is None or self._phases[0] != duration):
            phases = self._phases[1] if self._phases else self._space.allocate_vectors(1)[0]
            work[0][:] = 1
            self._operator.apply(work[0], phases, -1j * duration)
            self._space.exponentiate_entries(phases)
            self._phases = duration, phases
        assert self._phases
        return self._phases[1]


def _create_gates(
    space: SplitSpace, clusters: list[Weights], duration: float
) -> list[Callable[[Vector], None]]:
    return [
        space.create_gate({word: duration * weight for word, weight in cluster.items()})
        for cluster in clusters
    ]


def _find_gate_clusters(space: SplitSpace, weights: Weights) -> list[Weights]:
    """Return sums of words that share no site with any other word, each small enough for a gate."""
    register = space.register
    positions = {word: [position for position, _ in register.get_factors(word)] for word in weights}
    components = DisjointSet(position for sites in positions.values() for position in sites)
    for first, *others in positions.values():
        for position in others:
            components.merge(first, position)
    groups: list[set[int]] = []
    for region in space.list_gate_regions():
        groups.append(set())
        for sites in sorted(components.subsets(), key=min):
            if (
                sites <= set(region)
                and prod(register.dims[k] for k in sites) <= _MAX_GATE_DIMENSION
            ):
                if prod(register.dims[k] for k in groups[-1] | sites) > _MAX_GATE_DIMENSION:
                    groups.append(set())
                groups[-1] |= sites
    return [
        {word: weight for word, weight in weights.items() if positions[word][0] in group}
        for group in groups
        if group
    ]
