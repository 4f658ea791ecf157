"""An infinite sum along one parameter, as fixed operators of one unit cell with real weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.evaluation import VectorizedCoefficients, group_proportional
from symfloq.algebra.sites import QUBIT, SiteAlgebra, fermion, spin_letters
from symfloq.algebra.spaces.words import (
    Word,
    decode_site,
    encode_site,
    has_imaginary_phase,
    is_odd,
    multiply_words,
)
from symfloq.errors import InputError

CellWord = tuple[tuple[tuple[int, ...], int, int], ...]
"""Triples (coordinates of the cell, index of the site in the cell, letter)."""
CellTerms = dict[CellWord, float]
"""The weight of each word. A word stands for its translates by all cells."""

_SAMPLE_POINTS = np.linspace(0.013, 0.991, 12)


class CellConstraint(NamedTuple):
    """The condition that the sum of `terms` over all cells is `value` per cell."""

    terms: CellTerms
    value: float
    name: str


@dataclass(frozen=True, eq=False)
class CouplingPath:
    """H(x) = Σ weights(x)[q]·operators[q] without its constant, where the interval is 0 ≤ x ≤ 1.

    Every operator has all the symmetries that H has throughout the path.
    """

    cell_vectors: np.ndarray
    """The translations by one cell in real space, as rows."""
    algebras: tuple[SiteAlgebra, ...]
    """The kind of each site of the cell."""
    site_count: int
    """The sites per cell of the user's Hamiltonian, before the Jordan-Wigner transformation."""
    operators: list[CellTerms]
    get_weights: Callable[[float], np.ndarray | None]
    """Returns None where H is undefined or not Hermitian."""
    constraints: tuple[CellConstraint, ...] = ()
    fermion_indices: tuple[int, ...] = ()
    """The qubits of the cell that represent fermion modes."""

    @classmethod
    def from_operator(
        cls, operator: Operator, along: str, values: Mapping[str, float], sector: Mapping
    ) -> Self:
        """Decompose `operator`. The fermions of a chain become qubits.

        Args:
            operator: An infinite sum without a constant term.
            along: The parameter x.
            values: The other parameters.
            sector: Infinite sums with the cell of `operator`, and their values per site.
        """
        cell: tuple[int, ...] = operator.space.cell  # type: ignore[attr-defined]
        algebras = tuple(
            operator.metadata.site_algebras.get(encode_site(site), QUBIT)
            for site in np.ndindex(cell)
        )
        if any(algebra.dimension is None for algebra in algebras):
            raise InputError(
                "hamiltonian has bosons, with infinitely many states. Give boson_levels, such as "
                "4 for the Fock states 0 to 3."
            )
        if any(map(is_odd, operator.words)):
            raise InputError("hamiltonian has terms with an odd number of fermion operators.")
        operators, get_weights = _separate_operators(operator, along, values)
        constraints = []
        for key, value in sector.items():
            terms = {word: c.real for word, c in key.evaluate_coefficients({}).items()}
            offset = terms.pop((), 0.0)
            constraints.append(
                CellConstraint(_map_to_cells(terms, cell), value * prod(cell) - offset, str(key))
            )
        geometry = next(iter(operator.metadata.geometries), None)
        vectors = np.diag(cell).astype(float)
        if geometry is not None and len(cell) == 2:
            vectors = geometry.locate_sites(np.diag(cell)) - geometry.locate_sites(
                np.zeros((1, 2), int)
            )
        operators = [_map_to_cells(terms, cell) for terms in operators]
        path = cls(vectors, algebras, prod(cell), operators, get_weights, tuple(constraints))
        return path._apply_jordan_wigner() if len(cell) == 1 else path

    @property
    def dimension(self) -> int:
        """The dimension of the lattice."""
        return len(self.cell_vectors)

    @cached_property
    def dims(self) -> tuple[int, ...]:
        """The number of states of each site of the cell."""
        return tuple(algebra.dimension or 0 for algebra in self.algebras)

    @cached_property
    def words(self) -> list[CellWord]:
        """The words of all operators."""
        return sorted({word for terms in self.operators for word in terms})

    @cached_property
    def _word_table(self) -> np.ndarray:
        rows = [[terms.get(word, 0) for word in self.words] for terms in self.operators]
        return np.reshape(rows, (len(self.operators), len(self.words)))

    def compute_direction(self, x: float) -> np.ndarray | None:
        """Return the unit vector of the coefficients of `words`, which fixes the ground state."""
        if (weights := self.get_weights(x)) is None:
            return None
        coefficients = weights @ self._word_table
        return coefficients / (np.linalg.norm(coefficients) or 1)

    def _apply_jordan_wigner(self) -> Self:
        """Replace each fermion mode by a qubit. Rings then have no even-odd effect."""
        flavors = [a.flavors if isinstance(a, fermion.FermionSite) else () for a in self.algebras]
        if not any(flavors):
            return self
        starts = np.cumsum([0, *(len(names) or 1 for names in flavors)]).tolist()
        size = starts[-1]
        modes = [starts[k] + j for k, names in enumerate(flavors) for j in range(len(names))]

        def transform_word(word: CellWord) -> tuple[CellWord, float]:
            product: Word = ()
            phase = 1j ** has_imaginary_phase(tuple((0, letter) for *_, letter in word))
            for (cell,), index, letter in word:
                start = cell * size + starts[index]
                factors: list[Word] = [((start, letter),)]
                if flavors[index]:
                    majoranas, factors = fermion.get_factors(letter), []
                    phase *= 1j ** (len(majoranas) // 2 % 2)
                    for flavor, bit in majoranas:
                        site = start + flavors[index].index(flavor)
                        string = [(k, spin_letters.Z) for k in range(site) if k % size in modes]
                        factors.append((*string, (site, (spin_letters.X, spin_letters.Y)[bit])))
                for factor in factors:
                    ((product, weight, is_imaginary),) = multiply_words(product, factor)
                    phase *= float(weight) * 1j**is_imaginary
            return tuple(((k // size,), k % size, letter) for k, letter in product), phase.real

        def transform_terms(terms: CellTerms) -> CellTerms:
            images = map(transform_word, terms)
            return {word: sign * c for (word, sign), c in zip(images, terms.values(), strict=True)}

        algebras: list[SiteAlgebra] = []
        for algebra, names in zip(self.algebras, flavors, strict=True):
            algebras += [QUBIT if names else algebra] * (len(names) or 1)
        return replace(
            self,
            algebras=tuple(algebras),
            operators=list(map(transform_terms, self.operators)),
            constraints=tuple(c._replace(terms=transform_terms(c.terms)) for c in self.constraints),
            fermion_indices=tuple(modes),
        )


def _map_to_cells(terms: Mapping[Word, float], cell: tuple[int, ...]) -> CellTerms:
    def map_factor(site: int, letter: int) -> tuple[tuple[int, ...], int, int]:
        offset, remainder = np.divmod(decode_site(site, len(cell)), cell)
        return tuple(offset.tolist()), int(np.ravel_multi_index(tuple(remainder), cell)), letter

    return {tuple(map_factor(*factor) for factor in word): c for word, c in terms.items()}


def _separate_operators(
    operator: Operator, along: str, values: Mapping[str, float]
) -> tuple[list[Any], Callable[[float], np.ndarray | None]]:
    """Return operators by word, and the function of x that gives their weights."""
    groups = group_proportional({word: operator.words[word] for word in sorted(operator.words)})
    coefficients = VectorizedCoefficients([scalar for scalar, _ in groups], [along], values)
    table = coefficients.table
    table = np.asarray(table if isinstance(table, np.ndarray) else table.toarray(), complex)

    def evaluate_functions(x: float) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(coefficients.evaluate_functions(np.array([x]))[0], complex)

    samples = np.array([evaluate_functions(x) for x in _SAMPLE_POINTS])
    is_used = np.r_[
        np.nan_to_num(samples.real).any(axis=0), np.nan_to_num(samples.imag).any(axis=0)
    ]
    rows, mixing = np.r_[table.real, -table.imag][is_used], np.eye(len(is_used))[is_used]
    # Normalizing x copies each varied term into the constant part, which doubles the matrix.
    for k in np.argsort(np.count_nonzero(rows, axis=1), kind="stable"):
        support = rows[k] != 0
        for j in range(len(rows)) if support.any() else ():
            ratios = rows[j, support] / rows[k, support]
            if j != k and ratios[0] and np.ptp(ratios) <= 1e-15 * abs(ratios[0]):
                rows[j, support] = 0
                mixing[k] += ratios[0] * mixing[j]
    norms = abs(rows).max(axis=1, initial=0)
    rows, mixing = rows[norms > 0] / norms[norms > 0, None], (mixing * norms[:, None])[norms > 0]

    @cache
    def get_weights(x: float) -> np.ndarray | None:
        functions = evaluate_functions(x)
        if not np.isfinite(functions).all():
            return None
        totals = functions @ table
        if abs(totals.imag).max(initial=0) > 1e-12 * abs(totals).max(initial=0):
            return None
        return mixing @ np.r_[functions.real, functions.imag]

    if any(get_weights(x) is None for x in _SAMPLE_POINTS.tolist()):
        raise InputError("the Hamiltonian is not finite and Hermitian throughout between.")
    operators = [
        {
            word: entry * ratio
            for entry, (_, ratios) in zip(row, groups, strict=True)
            for word, ratio in ratios.items()
            if entry
        }
        for row in rows.tolist()
    ]
    return operators, get_weights
