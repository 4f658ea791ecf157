"""The algebra of a spin.

Spin 1/2 has the Pauli matrices. Spin S has the Hermitian parts of Sx^a Sy^b Sz^c with b ≤ 1 and
a + b + c ≤ 2S: the Casimir operator removes Sy², and what is left is a basis of the (2S + 1)²
matrices.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache, reduce
from operator import mul
from typing import Any

import numpy as np
import sympy
from flint import fmpq, fmpq_mat

from symfloq.algebra.sites.site_algebra import (
    IDENTITY as IDENTITY,
    LetterProducts,
    SiteAlgebra,
    create_sympy_operator,
)

X, Y, Z = 1, 2, 3
MAX_TWICE_SPIN = 100


@dataclass(frozen=True)
class Spin(SiteAlgebra, kind=0):
    """A spin S, with `twice_spin` = 2S. Index 0 is the state of highest magnetisation."""

    twice_spin: int

    def __str__(self) -> str:
        return f"spin {Fraction(self.twice_spin, 2)}"

    @classmethod
    def from_letter(cls, letter: int) -> Spin:
        return QUBIT if letter <= Z else cls(get_twice_spin(letter))

    @property
    def dimension(self) -> int:
        return self.twice_spin + 1

    def multiply(self, left: int, right: int) -> LetterProducts:
        if left > Z:
            return multiply_letters(left, right)
        return [(left ^ right, 1, (0, 1, 3)[(right - left) % 3])]

    def get_matrix(self, letter: int, dimension: int) -> np.ndarray:
        return get_letter_matrix(letter) if letter else np.eye(dimension)

    def get_basis(self, dimension: int) -> list[int]:
        return list_letters(self.twice_spin)

    def list_generators(self) -> list[int]:
        return list_letters(self.twice_spin, 1)[1:]

    def get_eigenvalues(self, letter: int) -> set[fmpq] | None:
        if (power := sum(powers := get_powers(letter))) != max(powers):
            return None
        # The letters of spin 1/2 are Pauli matrices, which are twice the spin components.
        twice_spin, unit = self.twice_spin, fmpq(1, min(self.twice_spin, 2))
        return {(m * unit) ** power for m in range(-twice_spin, twice_spin + 1, 2)}

    def arises_from_elimination(self, letter: int) -> bool:
        return get_powers(letter)[0] > 1

    def format_text(self, letter: int, coordinates: tuple[int, ...]) -> str:
        site = ", ".join(map(str, coordinates))
        if letter == IDENTITY:
            return self.format_text(list_letters(self.twice_spin, 1)[-1], coordinates) + "^0"
        if letter <= Z:
            return "XYZ"[letter - 1] + (site if site.isdigit() else f"({site})")
        factors = [
            f"S{axis}({site}, spin={Fraction(self.twice_spin, 2)})" + f"**{power}" * (power > 1)
            for axis, power in _list_components(letter)
        ]
        return factors[0] if len(factors) == 1 else f"herm({'*'.join(factors)})"

    def format_latex(self, letter: int, subscript: str) -> str:
        if letter <= Z:
            return f"{'XYZ'[letter - 1]}_{{{subscript}}}"
        factors = []
        for axis, power in _list_components(letter):
            component = f"S^{axis}_{{{subscript}}}"
            factors.append(component if power == 1 else f"({component})^{{{power}}}")
        if len(factors) == 1:
            return factors[0]
        return f"\\frac{{1}}{{2}}({' '.join(factors)} + {' '.join(reversed(factors))})"

    def to_sympy(self, letter: int, coordinates: tuple[int, ...]) -> sympy.Expr:
        from sympy.physics.quantum import pauli  # Slow to import, and seldom needed.

        arguments = *coordinates, sympy.Rational(self.twice_spin, 2)
        if letter == IDENTITY:
            return create_sympy_operator("Id", *arguments)
        if letter <= Z:
            label = coordinates[0] if len(coordinates) == 1 else sympy.Tuple(*coordinates)
            return (pauli.SigmaX, pauli.SigmaY, pauli.SigmaZ)[letter - 1](label)
        factors = [
            create_sympy_operator(f"S{axis}", *arguments) ** power
            for axis, power in _list_components(letter)
        ]
        return (sympy.Mul(*factors) + sympy.Mul(*reversed(factors))) / 2


QUBIT = Spin(1)
"""The algebra of every site for which no other is given."""


def _list_components(letter: int) -> list[tuple[str, int]]:
    return [(axis, power) for axis, power in zip("xyz", get_powers(letter), strict=True) if power]


def encode_powers(twice_spin: int, a: int, b: int, c: int) -> int:
    """The letter of Sx^a Sy^b Sz^c, for a spin above 1/2."""
    return twice_spin << 32 | (a + b + c) << 16 | c << 8 | b if a + b + c else IDENTITY


def get_twice_spin(letter: int) -> int:
    """2S of the site that the letter acts on."""
    return letter >> 32 or 1


def get_powers(letter: int) -> tuple[int, int, int]:
    """The powers of the x, y and z components."""
    if letter <= Z:
        return int(letter == X), int(letter == Y), int(letter == Z)
    degree, c, b = letter >> 16 & 0xFFFF, letter >> 8 & 0xFF, letter & 0xFF
    return degree - b - c, b, c


def list_letters(twice: int, degree: int | None = None) -> list[int]:
    """The letters of a spin, the identity first, up to a degree."""
    if twice == 1:
        return [IDENTITY, X, Y, Z]
    max_degree = twice if degree is None else min(twice, degree)
    return [
        encode_powers(twice, total - b - c, b, c)
        for total in range(max_degree + 1)
        for c in range(total + 1)
        for b in range(min(1, total - c) + 1)
    ]


@cache
def get_letter_matrix(letter: int) -> np.ndarray:
    """The letter's matrix, with the highest magnetisation first."""
    twice = get_twice_spin(letter)
    steps = np.arange(1, twice + 1)
    raising = np.diag(np.sqrt(steps * steps[::-1]), 1)
    spin = (raising + raising.T) / 2, (raising - raising.T) / 2j, np.diag(np.arange(twice, -1, -1))
    components = spin[0], spin[1], spin[2] - twice / 2 * np.eye(twice + 1)
    ordered = reduce(
        np.matmul, map(np.linalg.matrix_power, components, get_powers(letter), strict=False)
    )
    result = (ordered + ordered.conj().T) * (1 if IDENTITY < letter <= Z else 0.5) + 0j
    result.flags.writeable = False
    return result


@cache
def multiply_letters(left: int, right: int) -> LetterProducts:
    """The product of two letters of a spin above 1/2, as (letter, weight, power of i)."""
    twice = get_twice_spin(left)
    product = compute_rational_matrix(twice, left) * compute_rational_matrix(twice, right)
    degree = min(twice, sum(get_powers(left)) + sum(get_powers(right)))
    y_power = get_powers(left)[1] + get_powers(right)[1]
    return [
        (letter, weight, (y_power - get_powers(letter)[1]) % 4)
        for letter, weight in decompose_matrix(product, degree)
    ]


@cache
def compute_rational_matrix(twice: int, letter: int) -> Any:
    """The letter over i^b, after a change of basis that makes every entry rational."""
    size = twice + 1
    raising, lowering, z = (fmpq_mat(size, size) for _ in range(3))
    for row in range(size):
        z[row, row] = fmpq(twice - 2 * row, 2)
        if row:
            raising[row - 1, row], lowering[row, row - 1] = 1, row * (size - row)
    components = (raising + lowering) / 2, (lowering - raising) / 2, z
    factors = [component**k for component, k in zip(components, get_powers(letter), strict=True)]
    # The letters of spin 1/2 are Pauli matrices, which are twice the spin components.
    return (reduce(mul, factors) + reduce(mul, reversed(factors))) / (
        1 if IDENTITY < letter <= Z else 2
    )


def decompose_matrix(matrix: Any, degree: int) -> list[tuple[int, Any]]:
    """Return the weight of each letter in a sum of rational matrices of letters up to `degree`.

    Sx^a Sy^b Sz^c ends a + b entries from the diagonal. So the outermost diagonals of `matrix`
    determine the letters that reach them, which are then subtracted.
    """
    twice, weights = matrix.nrows() - 1, []
    for offset in range(degree, -1, -1):
        if any(entries := _list_diagonal_entries(matrix, offset, degree)):
            letters, inverse = _invert_diagonal_entries(twice, offset, degree)
            solution = (inverse * fmpq_mat(len(entries), 1, entries)).entries()
            for letter, weight in zip(letters, solution, strict=True):
                if weight:
                    weights.append((letter, weight))
                    matrix = matrix - compute_rational_matrix(twice, letter) * weight
    return sorted(weights)


def _list_diagonal_entries(matrix: Any, offset: int, degree: int) -> list[Any]:
    """Return as many entries at `offset` from the diagonal as there are letters that end there."""
    rows = range(degree - offset + 1)
    upper = [matrix[row, row + offset] for row in rows]
    return upper + [matrix[row + offset, row] for row in rows] if offset else upper


@cache
def _invert_diagonal_entries(twice: int, offset: int, degree: int) -> tuple[list[int], Any]:
    letters = [x for x in list_letters(twice, degree) if sum(get_powers(x)[:2]) == offset]
    matrices = (compute_rational_matrix(twice, letter) for letter in letters)
    columns = [_list_diagonal_entries(matrix, offset, degree) for matrix in matrices]
    return letters, fmpq_mat(columns).transpose().inv()
