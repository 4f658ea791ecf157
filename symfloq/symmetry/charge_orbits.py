"""The orbits of any kinds of site within one sector, in a table over that sector's states only."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from symfloq.symmetry.charge_basis import ChargeBasis
from symfloq.symmetry.constraints import Constraint
from symfloq.symmetry.group_action import GroupAction
from symfloq.symmetry.orbits import Orbits


class ChargeOrbits(Orbits):
    """The orbits of the states of `basis` that satisfy `filters`. The only charge is None.

    The group must map these states to each other.
    """

    def __init__(
        self, action: GroupAction, basis: ChargeBasis, filters: Sequence[Constraint] = ()
    ) -> None:
        # The last entry stays 0, for the states outside the basis.
        super().__init__(action.register, action.group, basis.size + 1)
        self._action, self._basis, self._filters = action, basis, filters

    def _generate_minimal_states(self, charge: int | None) -> Iterator[np.ndarray]:
        for batch in self._basis.generate_states(self._action.find_minimal_prefixes):
            states = batch
            for constraint in self._filters:
                states = constraint.select_states(self.register, states)
            yield states

    def compute_images(self, states: np.ndarray) -> np.ndarray:
        return self._action.compute_images(states)

    def compute_sign_bits(self, states: np.ndarray) -> np.ndarray | None:
        return self._action.compute_sign_bits(states)

    def _rank_states(self, states: Any) -> Any:
        return self._basis.rank_states(np.asarray(states, np.int64))
