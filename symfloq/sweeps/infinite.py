"""Measurements of a sweep in the ground states of an infinite chain or cylinder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from symfloq.algebra import Lattice, Operator
from symfloq.algebra.coefficients.scalars import ONE
from symfloq.algebra.geometry import CARTESIAN_GEOMETRIES
from symfloq.algebra.lattices import create_periodic_lattice
from symfloq.ground_states.correlations import SPIN_AXES, ParticleCorrelations
from symfloq.ground_states.infinite.problem import InfiniteProblem
from symfloq.ground_states.infinite.state import solve_infinite_state
from symfloq.ground_states.problem import StaticProblem
from symfloq.symmetry.detection import Factors

SCHMIDT_COUNT = 16
"""The levels of the entanglement spectrum that a sweep records."""
_LEVEL_TOLERANCE = 0.02
"""Entanglement energies that differ by less are one level."""
_MIN_WINDOW_SITES = 24
"""It is a multiple of the common periods 2, 3 and 4."""


@dataclass(frozen=True, eq=False)
class InfiniteMeasurer:
    """Measures on a window of sites, averaged over the translations that the state breaks."""

    problem: InfiniteProblem
    observables: Sequence[Operator]

    @cached_property
    def window(self) -> StaticProblem:
        """The Hamiltonian on a ring or torus that has the sites of the window."""
        problem = self.problem
        site_count = max(_MIN_WINDOW_SITES, 4 * problem.period, len(problem.ring.register.dims))
        columns = ceil(site_count / problem.period) * problem.period // problem.width
        shape = (columns, problem.width) if problem.circumference else (columns,)
        geometries = problem.hamiltonian.metadata.geometries
        geometry = next(iter(geometries), CARTESIAN_GEOMETRIES[len(shape)])
        lattice: Lattice = create_periodic_lattice(geometry, shape)
        return StaticProblem.from_arguments(problem.hamiltonian, lattice, problem.dmrg)

    def measure_point(
        self, values: Mapping[str, float], moments: Sequence[Factors], boson_count: int
    ) -> dict[str, np.ndarray | float]:
        """Solve one point. There is no warm start, which could stay in a metastable state."""
        problem, register = self.problem, self.window.register
        state = solve_infinite_state(
            problem, {k: values[k] for k in problem.hamiltonian.parameters}
        )
        size, shifts = len(register.dims), range(0, state.unit_cell, problem.period)
        table = state.correlations(size + shifts[-1])
        correlations = np.mean([table[:, k : k + size, k : k + size] for k in shifts], axis=0)

        def expect_word(word: Factors) -> float:
            words = (register.create_word((i + k, letter) for i, letter in word) for k in shifts)
            total = Operator(register.space, dict.fromkeys(words, ONE))
            return state.expect(total).real / len(total.words)

        # A spontaneous dimerisation is cut between its dimers, wherever those lie.
        cut = min(shifts, key=lambda k: state.entanglement[k - 1]) - 1
        spectrum = np.r_[state.entanglement_spectra[cut], np.full(SCHMIDT_COUNT, np.inf)]
        arrays: dict[str, np.ndarray | float] = {
            "energies": state.energy,
            "pairs": correlations[:, *np.triu_indices(size, 1)],
            "squares": np.trace(correlations, axis1=1, axis2=2),
            "moments": np.array(list(map(expect_word, moments))),
            "observables": np.array(
                [state.expect(a, {k: values[k] for k in a.parameters}) for a in self.observables]
            ),
            "cutoff_weights": np.full(boson_count, state.truncation_weight),
            "truncation": state.truncation_error,
            "entropy": state.entanglement[cut],
            "correlation_length": state.correlation_length,
            "entanglement_spectrum": spectrum[:SCHMIDT_COUNT],
            "entanglement_degeneracy": (spectrum < spectrum[0] + _LEVEL_TOLERANCE).sum(),
        }
        if state.axes != SPIN_AXES:
            arrays["densities"] = ParticleCorrelations(register).measure_words(
                lambda word: expect_word(word) if len(word) < 2 else 0.0
            )[1]
        return arrays
