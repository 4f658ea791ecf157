"""The algebra of the fermionic modes of one site, which are told apart by their flavors.

A code holds a sorted set of pairs (flavor, bit). As a letter it is the product of the Majorana
operators c + c† (bit 0) and i(c† - c) (bit 1), times i where that makes it Hermitian. As a monomial
it is the normal-ordered product of the creators (bit 0) by ascending flavor, and the annihilators
(bit 1) by descending flavor.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations, groupby, product as cartesian
from math import prod
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from symfloq.algebra.sites.site_algebra import (
    IDENTITY,
    LetterProducts,
    SiteAlgebra,
    create_sympy_operator,
)
from symfloq.limits import require_memory

Factor = tuple[str, int]
"""A flavor, which is "" for a spinless fermion, and a bit."""

CREATOR, ANNIHILATOR = 0, 1

# For one mode: each product, by its bits, as triples (bits in the other basis, weight, power of i).
_HALF = fmpq(1, 2)
_BasisTable = dict[tuple[int, ...], list[tuple[tuple[int, ...], Any, int]]]
_MAJORANAS_TO_LADDER: _BasisTable = {
    (0,): [((0,), 1, 0), ((1,), 1, 0)],
    (1,): [((0,), 1, 1), ((1,), 1, 3)],
    (0, 1): [((), 1, 1), ((0, 1), 2, 3)],
}
_LADDER_TO_MAJORANAS: _BasisTable = {
    (0,): [((0,), _HALF, 0), ((1,), _HALF, 3)],
    (1,): [((0,), _HALF, 0), ((1,), _HALF, 1)],
    (0, 1): [((), _HALF, 0), ((0, 1), _HALF, 1)],
}
_MAJORANA_MATRICES = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]])


@dataclass(frozen=True)
class FermionSite(SiteAlgebra, kind=2):
    """The modes with the sorted `flavors`. The first is the highest bit of a state's index."""

    flavors: tuple[str, ...] = ("",)

    def __str__(self) -> str:
        return "a fermion"

    @classmethod
    def from_letter(cls, letter: int) -> FermionSite:
        return cls(tuple(dict(get_factors(letter))))

    @property
    def dimension(self) -> int:
        return 1 << len(self.flavors)

    def join(self, other: SiteAlgebra) -> SiteAlgebra | None:
        if not isinstance(other, FermionSite):
            return None
        return (
            self if self == other else FermionSite(tuple(sorted({*self.flavors, *other.flavors})))
        )

    def get_parities(self) -> np.ndarray:
        return np.where(np.bitwise_count(np.arange(self.dimension)) & 1, -1, 1)

    def multiply(self, left: int, right: int) -> LetterProducts:
        return _multiply_letters(left, right)

    def to_monomials(self, letter: int) -> LetterProducts:
        phase = _get_hermitian_phase(factors := get_factors(letter))
        return [
            (encode_factors(image), weight, k + phase + _get_ordering_phase(image))
            for image, weight, k in _change_basis(factors, _MAJORANAS_TO_LADDER)
        ]

    def to_letters(self, monomial: int) -> LetterProducts:
        phase = _get_ordering_phase(factors := get_factors(monomial))
        return [
            (encode_factors(image), weight, k + phase - _get_hermitian_phase(image))
            for image, weight, k in _change_basis(factors, _LADDER_TO_MAJORANAS)
        ]

    def split_monomial(self, monomial: int) -> tuple[int, int]:
        factors = get_factors(monomial)
        creators, annihilators = ([f for f in factors if f[1] == bit] for bit in (0, 1))
        return encode_factors(creators), encode_factors(annihilators)

    def get_matrix(self, letter: int, dimension: int) -> np.ndarray:
        require_memory(48 * dimension**2, f"a site with {len(self.flavors)} fermion flavors")
        factors = get_factors(letter)
        mode_matrices: list[Any] = [np.eye(2) for _ in self.flavors]
        for flavor, bit in factors:
            index = self.flavors.index(flavor)
            mode_matrices[:index] = [matrix * [1, -1] for matrix in mode_matrices[:index]]
            mode_matrices[index] = mode_matrices[index] @ _MAJORANA_MATRICES[bit]
        return 1j ** _get_hermitian_phase(factors) * reduce(np.kron, mode_matrices)

    def get_basis(self, dimension: int) -> list[int]:
        factors = list(cartesian(self.flavors, (0, 1)))
        subsets = (subset for k in range(len(factors) + 1) for subset in combinations(factors, k))
        return list(map(encode_factors, subsets))

    def list_generators(self) -> list[int]:
        return [encode_factors([factor]) for factor in cartesian(self.flavors, (0, 1))]

    def get_eigenvalues(self, letter: int) -> set[int]:
        return {-1, 1}

    def format_text(self, monomial: int, coordinates: tuple[int, ...]) -> str:
        def format_factor(flavor: str, bit: int) -> str:
            arguments = [*map(str, coordinates), *[f"flavor={flavor}"] * bool(flavor)]
            return f"{('cdag', 'c')[bit]}({', '.join(arguments)})"

        factors = [format_factor(*factor) for factor in list_ladder_factors(monomial)]
        return "*".join(factors) or format_factor(self.flavors[0], ANNIHILATOR) + "**0"

    def format_latex(self, monomial: int, subscript: str) -> str:
        return " ".join(
            f"c_{{{subscript}{typeset_flavor(flavor)}}}" + "^{\\dagger}" * (bit == CREATOR)
            for flavor, bit in list_ladder_factors(monomial)
        )

    def to_sympy(self, monomial: int, coordinates: tuple[int, ...]) -> sympy.Expr:
        from sympy.physics.quantum.fermion import FermionOp  # Slow to import, and seldom needed.

        if monomial == IDENTITY:
            return create_sympy_operator("FermionId", *coordinates, sympy.Symbol(self.flavors[0]))
        name = "c_" + "_".join(map(str, coordinates))
        factors = list_ladder_factors(monomial)
        return sympy.Mul(*(FermionOp(name + f"^{f}" * bool(f), bool(bit)) for f, bit in factors))


def encode_factors(factors: Iterable[Factor]) -> int:
    """Return the code of sorted factors. It spells out the flavors, so all processes agree."""
    names = [f"{flavor}{bit}" for flavor, bit in factors]
    payload = int.from_bytes(",".join(names).encode())
    return FermionSite.encode_letter(payload, is_odd=len(names) % 2 == 1) if names else IDENTITY


@lru_cache(maxsize=2**14)
def get_factors(code: int) -> tuple[Factor, ...]:
    """Return the sorted factors of a letter or a monomial."""
    payload = FermionSite.get_payload(code)
    names = payload.to_bytes((payload.bit_length() + 7) // 8).decode().split(",")
    return tuple((name[:-1], int(name[-1])) for name in names if name)


def list_ladder_factors(monomial: int) -> list[Factor]:
    """Return the factors of a monomial in the order of its product."""
    return _order_normally(get_factors(monomial))


def _order_normally(factors: tuple[Factor, ...]) -> list[Factor]:
    creators = [factor for factor in factors if factor[1] == CREATOR]
    return creators + [factor for factor in reversed(factors) if factor[1] == ANNIHILATOR]


def _get_ordering_phase(factors: tuple[Factor, ...]) -> int:
    """Return the power of i between the sorted product of ladder operators and the monomial."""
    return 2 * sum(left > right for left, right in combinations(_order_normally(factors), 2))


def _get_hermitian_phase(factors: tuple[Factor, ...]) -> int:
    """Return the power of i between the product of Majorana operators and the letter."""
    return len(factors) // 2 % 2


@lru_cache(maxsize=2**16)
def _multiply_letters(left: int, right: int) -> LetterProducts:
    left_factors, right_factors = get_factors(left), get_factors(right)
    factors = tuple(sorted(set(left_factors) ^ set(right_factors)))
    swap_count = sum(a > b for a in left_factors for b in right_factors)
    phase = 2 * swap_count + sum(map(_get_hermitian_phase, (left_factors, right_factors)))
    return [(encode_factors(factors), 1, (phase - _get_hermitian_phase(factors)) % 4)]


def _change_basis(
    factors: tuple[Factor, ...], table: _BasisTable
) -> Iterable[tuple[tuple[Factor, ...], fmpq, int]]:
    """Yield a sorted product in the other basis. Each mode keeps its parity, so no sign arises."""
    modes: list[list[Any]] = [
        [
            ([(flavor, bit) for bit in bits], *rest)
            for bits, *rest in table[tuple(b for _, b in group)]
        ]
        for flavor, group in groupby(factors, key=lambda factor: factor[0])
    ]
    for choice in cartesian(*modes):
        image = tuple(factor for part, _, _ in choice for factor in part)
        yield image, prod(term[1] for term in choice), sum(term[2] for term in choice)


def typeset_flavor(flavor: str) -> str:
    """Return the LaTeX that follows the site in a subscript."""
    if flavor in ("up", "down"):
        return f"\\{flavor}arrow"
    return flavor and ",\\mathrm{" + flavor.replace("_", "\\_") + "}"
