"""The smallest space that contains a state and that some operators leave invariant."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from symfloq.algebra import Register
from symfloq.evolution.states.halves import ChargeValues
from symfloq.evolution.states.matrix_spaces import OrbitSpace
from symfloq.evolution.states.space import Amplitudes, StateSpace, Weights
from symfloq.evolution.states.split_space import SplitSpace
from symfloq.limits import require_memory
from symfloq.symmetry.charge_basis import ChargeBasis
from symfloq.symmetry.charge_orbits import ChargeOrbits
from symfloq.symmetry.charges import find_charges
from symfloq.symmetry.detection import Terms, find_symmetry, flatten_register
from symfloq.symmetry.group import Element, Group
from symfloq.symmetry.group_action import GroupAction, Segments, transform_state
from symfloq.symmetry.sectors import OrbitBlock, Sector

_ROUNDING_ERROR = 1e-13
"""A state lies in a sector if its part outside has at most this relative norm."""
_SAMPLE_SIZE = 16
_MIN_GROUP_ORDER = 12
"""A stored matrix is about eight times slower for each state than a matrix-free product."""
_MIN_ORBIT_DIMENSION = 2**12


def select_space(
    register: Register,
    terms: Sequence[Weights],
    state: Amplitudes,
    vector_count: int,
) -> StateSpace:
    """Return the sector that `terms` and `state` share.

    Raises:
        TooLargeError: If `vector_count` of its vectors do not fit in memory.
    """
    operators = [register.map_to_positions(weights) for weights in terms]
    charges = _find_definite_charges(flatten_register(register), operators, state)
    description = f"{vector_count} state vectors of {register.description}"
    if all(charge.is_parity for charge, _ in charges):  # The size is known without the basis.
        require_memory(16 * vector_count * (register.dimension >> len(charges)), description)
    space = SplitSpace(register, charges)
    require_memory(16 * vector_count * space.dimension, f"{description} in their sector")
    return _reduce_by_group(space, terms, state)


def _find_definite_charges(
    register: Register, operators: Sequence[Terms], state: Amplitudes
) -> ChargeValues:
    if not (charges := find_charges(operators, register)):
        return []
    magnitudes = abs(state.values)
    threshold = _ROUNDING_ERROR * np.linalg.norm(magnitudes) / len(magnitudes) ** 0.5
    (support,) = (magnitudes > threshold).nonzero()
    support = support if state.indices is None else state.indices[support]
    digits = np.unravel_index(support[0], register.dims)
    return [
        (charge, sum(int(table[digit]) for table, digit in zip(charge.tables, digits, strict=True)))
        for charge in charges
        if not np.ptp(charge.evaluate_states(support[:_SAMPLE_SIZE]))
        and not np.ptp(charge.evaluate_states(support))
    ]


def _reduce_by_group(space: SplitSpace, terms: Sequence[Weights], state: Amplitudes) -> StateSpace:
    """Return the sector of the translations, reflections and flips that `terms` and `state` share.

    Returns `space` itself if there are too few of them to repay a stored matrix.
    """
    if space.dimension < _MIN_ORBIT_DIMENSION:
        return space
    register, chain = space.register, flatten_register(space.register)
    operators = [register.map_to_positions(weights) for weights in terms]
    if find_symmetry(operators, register, 0, lambda _: True).group.order < _MIN_GROUP_ORDER:
        return space
    vector = space.import_state(state)
    (support,) = (abs(vector) > abs(vector).max() / 2).nonzero()
    basis_states = space.list_states()[support] if space.charges else support
    samples = np.random.default_rng(0).choice(basis_states, _SAMPLE_SIZE)

    def preserves_magnitudes(element: Element) -> bool:
        images = np.array([transform_state(chain, element, int(sample)) for sample in samples])
        old, new = space.locate_states(samples), space.locate_states(images)
        return bool((new >= 0).all()) and np.allclose(abs(vector[new]), abs(vector[old]), 1e-9, 0)

    symmetry = find_symmetry(operators, register, accepts_element=preserves_magnitudes)
    # A state of nonzero momentum has no definite parity under reflections.
    for group in dict.fromkeys([symmetry.group, symmetry.group.abelian_subgroup]):
        if group.order < _MIN_GROUP_ORDER:
            break
        action = GroupAction(chain, group)
        if (character := _find_character(space, action, vector, samples[:1])) is None:
            continue
        charges = [
            (charge.tables, value) for charge, value in space.charges if not charge.is_parity
        ]
        tables, values = [pair[0] for pair in charges], [pair[1] for pair in charges]
        orbits = ChargeOrbits(action, ChargeBasis(Segments(chain), tables, values))
        representatives = orbits.get_representatives(None)
        elements = orbits.compute_elements([{}], representatives.states)
        sector = Sector(
            OrbitBlock(orbits, symmetry, None, representatives, *elements), character, 1
        )
        states, amplitudes = sector.expand_vector(np.ones(sector.block.size))
        rows, columns = space.locate_states(states), orbits.get_orbit_indices(states) - 1
        is_kept = sector.is_present & (space.locate_states(representatives.states) >= 0)
        if not np.array_equal(rows >= 0, is_kept[columns]):  # The group changes a charge.
            continue
        pattern = rows[rows >= 0], (is_kept.cumsum() - 1)[columns[rows >= 0]]
        embedding = csr_array((amplitudes[rows >= 0], pattern), (space.dimension, is_kept.sum()))
        reduced = OrbitSpace(space, embedding, representatives.states[is_kept].astype(np.int64))
        residual = reduced.embed_vector(reduced.import_state(state)) - vector
        if np.linalg.norm(residual) <= _ROUNDING_ERROR * np.linalg.norm(vector):
            return reduced
    return space


def _find_character(
    space: SplitSpace, action: GroupAction, vector: np.ndarray, states: np.ndarray
) -> np.ndarray | None:
    """Return the character that the amplitudes of `vector` have on the orbit of one state."""
    group: Group = action.group
    phases = vector[space.locate_states(action.compute_images(states)[0])]
    if (sign_bits := action.compute_sign_bits(states)) is not None:
        phases = phases * (1 - 2 * sign_bits[0].astype(int))
    angles = np.rint(np.angle(phases / phases[0]) * group.order / (2 * np.pi)).astype(int)
    return next((c for c in group.characters if not ((c - angles) % group.order).any()), None)
