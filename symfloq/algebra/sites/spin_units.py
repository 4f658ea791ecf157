"""A spin above 1/2 in the bases of matrix units and of the monomials S+^a Sz^c and Sz^c S-^a."""

from functools import cache
from math import prod
from typing import Any

from flint import fmpq, fmpq_mat

from symfloq.algebra.sites.site_algebra import LetterProducts
from symfloq.algebra.sites.spin_letters import (
    compute_rational_matrix,
    decompose_matrix,
    get_powers,
    get_twice_spin,
)


def get_squared_unit_norm(twice_spin: int, row: int, column: int) -> Any:
    """Return c², where that entry of `compute_rational_matrix` stands for c|row⟩⟨column|."""
    first, second = (prod(k * (twice_spin + 1 - k) for k in range(1, m + 1)) for m in (row, column))
    return fmpq(second, first)


@cache
def convert_unit_to_letters(twice_spin: int, row: int, column: int) -> LetterProducts:
    """Return the rational matrix with a single entry 1 as letters."""
    unit = fmpq_mat(twice_spin + 1, twice_spin + 1)
    unit[row, column] = 1
    weights = decompose_matrix(unit, twice_spin)
    return [(letter, weight, -get_powers(letter)[1] % 4) for letter, weight in weights]


@cache
def convert_letter_to_ladder(letter: int) -> list[tuple[int, int, Any]]:
    """Return a letter over i^b as triples (a, c, weight) of S+^a Sz^c, or Sz^c S-^-a if a < 0."""
    twice, (x_power, y_power, z_power) = get_twice_spin(letter), get_powers(letter)
    matrix, max_step = compute_rational_matrix(twice, letter), x_power + y_power
    triples = []
    for step in range(-max_step, max_step + 1, 2):
        # Sz acts on the lower of the two states that the monomial connects.
        rows = range(abs(step), max_step + z_power + 1)
        entries = [
            matrix[row - step, row]
            if step >= 0
            else matrix[row, row + step] * get_squared_unit_norm(twice, row, row + step)
            for row in rows
        ]
        powers = [[fmpq(twice - 2 * row, 2) ** k for k in range(len(rows))] for row in rows]
        weights = fmpq_mat(powers).solve(fmpq_mat(len(rows), 1, entries)).entries()
        triples += [(step, power, weight) for power, weight in enumerate(weights) if weight]
    return triples
