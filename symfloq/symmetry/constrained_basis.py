"""The basis states that satisfy the constraints of a sector, and their orbits."""

from collections.abc import Sequence

import numpy as np

from symfloq.algebra import Register, matrices
from symfloq.limits import require_memory
from symfloq.symmetry.charge_basis import ChargeBasis, IntegerCharge
from symfloq.symmetry.charge_orbits import ChargeOrbits
from symfloq.symmetry.constraints import Constraint, create_empty_sector_error
from symfloq.symmetry.detection import Terms, has_only_spins
from symfloq.symmetry.group import Group
from symfloq.symmetry.group_action import GroupAction, Segments
from symfloq.symmetry.orbits import Orbits
from symfloq.symmetry.spin_orbits import SpinOrbits

_SAMPLE_SIZE = 64


class ConstrainedBasis:
    """The basis states that satisfy `constraints`: additive ones by rank, others as `filters`."""

    def __init__(self, register: Register, constraints: Sequence[Constraint] = ()) -> None:
        self.register, self.constraints, self.segments = register, constraints, Segments(register)
        conditions = [constraint.to_integer_charge(register) for constraint in constraints]
        self.filters = [c for c, pair in zip(constraints, conditions, strict=True) if not pair]
        self._charges = [pair[0] for pair in conditions if pair]
        self._values = [pair[1] for pair in conditions if pair]
        self.states = self.restrict_charges([], [])
        if not self.states.size:
            raise create_empty_sector_error(constraints, register)

    def restrict_charges(
        self, charges: Sequence[IntegerCharge], values: Sequence[int]
    ) -> ChargeBasis:
        """Return the states in which also the first `len(values)` of `charges` have `values`."""
        return ChargeBasis(self.segments, [*self._charges, *charges], [*self._values, *values])

    def estimate_row_length(self, operators: Sequence[Terms]) -> float:
        """Estimate the mean number of matrix elements in a row from a sample of the states."""
        ranks = np.random.default_rng(0).integers(self.states.size, size=_SAMPLE_SIZE)
        states = self.states.select_states(ranks)
        grouped = (matrices.group_by_shift(self.register, terms) for terms in operators)
        rows = (matrices.compute_elements(self.register, shifts, states) for shifts in grouped)
        element_count = sum(
            np.count_nonzero(entries.view(float)) for row in rows for _, entries in row
        )
        return element_count / _SAMPLE_SIZE

    def require_memory(self, bytes_per_state: float) -> None:
        """Raise TooLargeError unless `bytes_per_state` fit for every state."""
        description = "the sector" if self.constraints else "all sectors (sector= selects one)"
        require_memory(
            self.states.size * bytes_per_state,
            f"the {self.states.size:.3g} states of {self.register.description} in {description}",
        )


def create_orbits(
    register: Register, group: Group, constraints: Sequence[Constraint], bytes_per_orbit: float
) -> Orbits:
    """Create all orbits that satisfy `constraints`, as those of the charge None.

    Raises:
        InputError: If no state satisfies `constraints`.
        TooLargeError: If the orbits do not fit with `bytes_per_orbit` each.
    """
    bytes_per_state = 4 + bytes_per_orbit / group.order
    if has_only_spins(register) and not constraints:
        require_memory(
            register.dimension * round(bytes_per_state), f"a ground state of {register.description}"
        )
        return SpinOrbits(register, group)
    basis = ConstrainedBasis(register, constraints)
    basis.require_memory(bytes_per_state)
    orbits = ChargeOrbits(GroupAction(register, group), basis.states, basis.filters)
    if not len(orbits.get_representatives(None).states):
        raise create_empty_sector_error(constraints, register)
    return orbits
