"""The exact change of basis between the letters of a finite site and its matrix units |m⟩⟨n|.

The units of a spin above 1/2 are rescaled, so that all weights are rational.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from flint import fmpq

from symfloq.algebra.sites import (
    IDENTITY,
    QUBIT,
    LetterProducts,
    Qudit,
    SiteAlgebra,
    Spin,
    spin_units,
)
from symfloq.algebra.sites.spin_letters import (
    compute_rational_matrix,
    get_powers,
)

Unit = tuple[int, int]
"""The row and the column of a matrix unit."""

_PHASES = {1: 0, 1j: 1, -1: 2, -1j: 3}


@lru_cache(maxsize=2**14)
def to_units(algebra: SiteAlgebra, letter: int) -> list[tuple[Unit, Any, int]]:
    """Return a letter, or the identity, as triples (unit, rational weight, power of i)."""
    dimension = algebra.dimension or 0
    if letter == IDENTITY:
        return [((level, level), 1, 0) for level in range(dimension)]
    if isinstance(algebra, Spin) and algebra != QUBIT:
        entries = enumerate(compute_rational_matrix(algebra.twice_spin, letter).entries())
        return [(divmod(k, dimension), c, get_powers(letter)[1]) for k, c in entries if c]
    matrix = algebra.get_matrix(letter, dimension)
    return [((m, n), 1, _PHASES[matrix[m, n]]) for m, n in np.argwhere(matrix).tolist()]


@lru_cache(maxsize=2**14)
def to_letters(algebra: SiteAlgebra, unit: Unit) -> LetterProducts:
    """Return a matrix unit as triples (letter, rational weight, power of i)."""
    dimension = algebra.dimension or 0
    if isinstance(algebra, Qudit):
        return [
            (letter, weight * count, phase)
            for monomial, count in algebra.expand_transition(*unit)
            for letter, weight, phase in algebra.to_letters(monomial)
        ]
    if isinstance(algebra, Spin) and algebra != QUBIT:
        return spin_units.convert_unit_to_letters(algebra.twice_spin, *unit)
    # The letters of qubits and fermions are orthogonal and unitary.
    return [
        (letter, fmpq(1, dimension), -phase % 4)
        for letter in algebra.get_basis(dimension)
        for other, _, phase in to_units(algebra, letter)
        if other == unit
    ]


def get_squared_norm(algebra: SiteAlgebra, unit: Unit) -> Any:
    """Return the square of the positive factor c, where the unit of `to_units` is c|m⟩⟨n|."""
    if not isinstance(algebra, Spin):
        return fmpq(1)
    return spin_units.get_squared_unit_norm(algebra.twice_spin, *unit)


@lru_cache(maxsize=2**14)
def get_diagonal(algebra: SiteAlgebra, letter: int) -> dict[int, Any] | None:
    """Return the non-zero eigenvalue of a letter on each level, or None if it is not diagonal."""
    entries = to_units(algebra, letter)
    if any(m != n for (m, n), _, _ in entries):
        return None
    return {m: -weight if phase & 2 else weight for (m, _), weight, phase in entries}
