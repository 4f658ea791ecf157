"""DMRG after the rescaling of dominant conserved terms. Importing this module loads TeNPy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from symfloq.algebra import Register
from symfloq.ground_states.dmrg.charges import convert_constraints
from symfloq.ground_states.dmrg.mixture import LevelMixture
from symfloq.ground_states.dmrg.mps import MPSSolution
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.dominant_terms import rescale_dominant_terms
from symfloq.ground_states.multiplet import Multiplet
from symfloq.symmetry.constraints import Constraint, require_conserved
from symfloq.symmetry.detection import Terms


class RescaledMixture(LevelMixture):
    """The ground level of a long chain. A gap that excites a dominant term is not rescaled."""

    def __init__(
        self, terms: Terms, register: Register, settings: DMRG, constraints: Sequence[Constraint]
    ) -> None:
        require_conserved(constraints, [terms], register)
        (rescaled,), offsets, self._max_gap = rescale_dominant_terms(
            [terms], np.ones((1, 1)), register, constraints
        )
        sector = convert_constraints(constraints)
        super().__init__(rescaled, register, settings, sector)
        self._offset, self._original = float(offsets[0]), (terms, register, settings, sector)

    @property
    def solution(self) -> MPSSolution:
        """The first state of the level, with the energy of H."""
        return replace(self.level.solution, energy=self.level.solution.energy + self._offset)

    @cached_property
    def gap(self) -> float:
        """The distance to the next level of H."""
        gap = self.level.gap
        return gap if gap <= self._max_gap else LevelMixture(*self._original).level.gap

    @cached_property
    def multiplet(self) -> Multiplet:
        """The nearly degenerate lowest states of H."""
        multiplet = self.level.multiplet
        is_valid = multiplet.splitting + multiplet.gap <= self._max_gap
        return multiplet if is_valid else LevelMixture(*self._original).level.multiplet
