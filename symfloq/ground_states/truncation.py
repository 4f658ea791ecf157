"""The weight of a state at the cutoff of its bosons, and the check that the cutoff is harmless."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.spaces.words import format_site
from symfloq.errors import ConvergenceError, InputError
from symfloq.ground_states.exact.eigenstates import Eigenstate
from symfloq.ground_states.exact.levels import Levels, SectorStates
from symfloq.symmetry.constraints import Constraint
from symfloq.symmetry.detection import Factors, Terms

DEFAULT_MAX_TRUNCATION = 1e-6
"""The accuracy that is promised for correlations."""
_TRUNCATION_HINT = (
    "Raise boson_levels, or fix the particle number with sector. If the cutoff is part of the "
    "model, as for hard-core bosons, pass max_truncation=None."
)


def validate_max_truncation(max_truncation: Any) -> float | None:
    """Return `max_truncation` as a weight from 0 to 1, or None."""
    if max_truncation is None:
        return None
    is_real = isinstance(max_truncation, Real) and not isinstance(max_truncation, bool)
    if not is_real or not 0 <= float(max_truncation) <= 1:
        raise InputError(
            f"max_truncation must be a weight from 0 to 1, or None; got {max_truncation!r}."
        )
    return float(max_truncation)


@dataclass(frozen=True)
class FockCutoff:
    """The bosons that the cutoff restricts, and their levels from which H can cross it.

    That is the highest level, or the k highest if a term creates k bosons on the site at once: a
    squeezed state has no weight in odd levels, however much the cutoff changes it.
    """

    register: Register
    first_levels: dict[int, int]
    """The lowest of those levels, by position."""

    @classmethod
    def from_words(
        cls,
        words: Iterable[Factors],
        register: Register,
        constraints: Sequence[Constraint],
    ) -> Self:
        """Find the cutoff for the `words` of H, in the sector that `constraints` fix."""
        steps = {k: 1 for k, a in enumerate(register.algebras) if isinstance(a, BosonMode)}
        for position, letter in {factor for word in words for factor in word} if steps else ():
            if position in steps:
                creation_count, annihilation_count = BosonMode().get_indices(letter)
                steps[position] = max(steps[position], abs(creation_count - annihilation_count))
        bounded_positions = {
            k for c in constraints for k in _find_bounded_bosons(register, c.terms)
        }
        dims = register.dims
        return cls(
            register, {k: max(dims[k] - steps[k], 0) for k in steps if k not in bounded_positions}
        )

    def measure_levels(self, levels: Levels) -> np.ndarray:
        """Return the weights of ground levels at [boson, point]."""
        weights = [
            levels.compute_populations(position)[first:].sum(axis=0)
            for position, first in self.first_levels.items()
        ]
        return np.reshape(weights, (len(weights), len(levels.energies))).clip(0, 1)

    def measure_eigenstate(self, state: Eigenstate) -> np.ndarray:
        """Return the weights of one state, by boson."""
        states = SectorStates(state.sector, state.vector[:, None], np.eye(1), np.zeros(1, int))
        level = Levels(state.sector.block.symmetry, np.array([state.energy]), [states])
        return self.measure_levels(level)[:, 0]

    def measure_mixture(self, mixture: Any) -> np.ndarray:
        """Return the weights of a ground level from DMRG, by boson."""
        weights = [
            mixture.compute_density_matrix([position]).diagonal().real[first:].sum()
            for position, first in self.first_levels.items()
        ]
        return np.clip(weights, 0, 1)

    def describe_excess(self, weights: np.ndarray, max_truncation: float, state_name: str) -> str:
        """Return the error message for `weights` by boson, which exceed `max_truncation`."""
        position, first = list(self.first_levels.items())[int(weights.round(12).argmax())]
        last = self.register.dims[position] - 1
        levels = f"level, {last}" if first == last else f"levels, {first} to {last}"
        return (
            f"the truncation matters: {state_name} has the weight {weights.max():.2g} in the "
            f"highest Fock {levels}, of site {self._format_site(position)}, and max_truncation is "
            f"{max_truncation:g}. {_TRUNCATION_HINT}"
        )

    def require_rising_energy(self, operators: Sequence[Terms], weights: np.ndarray) -> None:
        """Raise `ConvergenceError` if the on-site energy of a boson falls across its cutoff.

        The lowest states of H = Σ weights[point, q]·operators[q] may then have no weight near the
        cutoff, and yet lie above those that it removes.
        """
        indices = {position: index for index, position in enumerate(self.first_levels)}
        slopes = np.zeros((len(operators), len(indices)))
        for q, terms in enumerate(operators):
            for word, c in terms.items():
                if len(word) == 1 and (position := word[0][0]) in indices:
                    matrix = BosonMode().get_matrix(word[0][1], self.register.dims[position] + 1)
                    slopes[q, indices[position]] += (c * (matrix[-1, -1] - matrix[-2, -2])).real
        for _, index in np.argwhere(weights @ slopes < -1e-12 * abs(weights) @ abs(slopes))[:1]:
            position = list(indices)[index]
            raise ConvergenceError(
                f"the truncation matters: the energy of site {self._format_site(position)} falls "
                f"from Fock level {self.register.dims[position] - 1} to the next, so the cutoff "
                f"may be all that bounds the Hamiltonian from below. {_TRUNCATION_HINT}"
            )

    def _format_site(self, position: int) -> str:
        return format_site(self.register.get_site(position), len(self.register.shape))


def _find_bounded_bosons(register: Register, terms: Terms) -> list[int]:
    """Return the positions that cannot exceed their cutoff where the sum `terms` is zero."""
    tables = [np.zeros(dim) for dim in register.dims]
    number_letter, slopes = BosonMode().encode(1, 1), {}
    for word, c in terms.items():
        if len(word) > 1:
            return []
        for position, letter in word:
            algebra = register.algebras[position]
            if isinstance(algebra, BosonMode):
                if letter != number_letter:
                    return []
                slopes[position] = c.real
            matrix = algebra.get_matrix(letter, register.dims[position])
            tables[position] += (c * matrix.diagonal()).real
    if len(signs := set(np.sign(list(slopes.values())))) != 1:
        return []
    sign = signs.pop()
    max_contribution = -sign * terms.get((), 0).real - sum((sign * t).min() for t in tables)
    return [
        k
        for k, slope in slopes.items()
        if max_contribution < abs(slope) * (register.dims[k] - 1e-9)
    ]
