"""The numerical matrices of sums of ladder words."""

from collections.abc import Mapping
from itertools import product as cartesian
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq

from symfloq.algebra import Register, matrices
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.spaces.words import Word, format_site
from symfloq.errors import InputError
from symfloq.expansion.blocks import display, ladders
from symfloq.expansion.blocks.fraction_sums import FractionSum
from symfloq.expansion.blocks.ladder_sums import LadderSum
from symfloq.expansion.blocks.ladders import BOSON, Shifts
from symfloq.expansion.blocks.ring import FactorKind, FractionRing, Polynomial, get_value

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ROUNDING_RATIO = 1e-14
"""A denominator below this fraction of its terms' magnitudes is zero."""


class VanishingFactor(Exception):
    """The factor `index` of a denominator is zero at the boson numbers `state`."""

    def __init__(self, index: int, state: tuple[int, ...]) -> None:
        self.index, self.state = index, state


class WeightEvaluator:
    """Evaluates the weights of `ring` at parameter values, on grids of boson numbers."""

    def __init__(self, ring: FractionRing, numbers: Mapping[str, float]) -> None:
        self._ring = ring
        self.evaluate_scalar = PointEvaluator(numbers)
        self._values = [
            self.evaluate_scalar(get_value(base)).real if base.names <= numbers.keys() else 0.0
            for base in ring.variables
        ]
        exact = (from_sympy.from_value(x)[0].get(scalars.CONSTANT, fmpq(0)) for x in self._values)
        self._exact_values = dict(enumerate(exact))
        self._factors: dict[tuple[int, tuple[int, ...]], tuple[np.ndarray, np.ndarray]] = {}

    def evaluate_polynomial(self, polynomial: Polynomial, shape: tuple[int, ...]) -> np.ndarray:
        """Return the values at all boson numbers below `shape`. Parameters enter exactly."""
        polynomial = polynomial.subs(self._exact_values) if self._values else polynomial
        return sum(self._list_terms(polynomial, shape), np.zeros(shape))

    def _list_terms(self, polynomial: Polynomial, shape: tuple[int, ...]) -> list[Any]:
        bases: list[Any] = [*self._values, *np.indices(shape, float, sparse=True)]
        return [
            prod((x ** int(k) for x, k in zip(bases, degrees, strict=False) if k), start=float(c))
            for degrees, c in polynomial.terms()
        ]

    def _evaluate_factor(self, index: int, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return the factor's contribution, which is 0 where its polynomial is, and that mask."""
        if (index, shape) not in self._factors:
            factor = self._ring.factors[index]
            values = self.evaluate_polynomial(factor.polynomial, shape)
            magnitude = sum(map(abs, self._list_terms(factor.polynomial, shape)))
            is_zero = abs(values) <= _ROUNDING_RATIO * magnitude
            is_inverse = factor.kind is not FactorKind.DELTA
            inverse = np.divide(1, values, out=np.zeros(shape), where=~is_zero & is_inverse)
            self._factors[index, shape] = inverse, is_zero
        return self._factors[index, shape]

    def evaluate_weight(self, weight: FractionSum, shape: tuple[int, ...]) -> np.ndarray:
        """Return the values at all boson numbers below `shape`.

        Raises:
            VanishingFactor: If the weight has a pole at one of them.
        """
        total = np.zeros(shape)
        singular: dict[tuple[int, ...], dict[Any, Any]] = {}
        for denominator, numerator in weight.fractions.items():
            value = self.evaluate_polynomial(numerator, shape)
            for index in denominator:
                inverse, is_zero = self._evaluate_factor(index, shape)
                value = value * inverse
                if is_zero.any():
                    if not shape:
                        raise VanishingFactor(index, ())
                    for levels in np.argwhere(is_zero).tolist():
                        singular.setdefault(tuple(levels), {})[denominator] = numerator
            total += value
        # The numbers are substituted first, since the term may annihilate the state.
        for state, fractions in singular.items():
            fixed = FractionSum(self._ring, fractions).map_slots(tuple((None, n) for n in state))
            try:
                total[state] += self.evaluate_weight(fixed.simplify(), ())
            except VanishingFactor:
                indices = (i for d in fractions for i in d if self._factors[i, shape][1][state])
                raise VanishingFactor(next(indices), state) from None
        return total


def build_sparse(
    operator: LadderSum, register: Register, numbers: Mapping[str, float]
) -> csr_array:
    """Return the exact operator's projection on the states of `register`.

    Raises:
        InputError: If an energy denominator is zero in one of the matrix elements.
    """
    from scipy.sparse import csr_array

    evaluator, dims = WeightEvaluator(operator.ring, numbers), register.dims
    total = csr_array((register.dimension,) * 2, dtype=complex)
    for word, scalar in operator.words.items():
        finite, shifts = ladders.split_word(word)
        positions = [register.get_position(site) for site, _ in shifts]
        shape = tuple(dims[p] - abs(k) for p, (_, k) in zip(positions, shifts, strict=True))
        if min(shape, default=1) < 1:
            continue
        try:
            values = sum(
                evaluator.evaluate_scalar({key: fmpq(1)}) * evaluator.evaluate_weight(weight, shape)
                for key, weight in scalar.items()
            )
        except VanishingFactor as pole:
            raise _create_pole_error(operator._replace(words={word: scalar}), pole) from None
        matrix = matrices.build_sparse(register, _expand_ladder(finite, shifts)).tocoo()
        levels = [
            np.minimum(*(index // prod(dims[p + 1 :]) % dims[p] for index in matrix.coords))
            for p in positions
        ]
        matrix.data *= np.asarray(values)[tuple(levels)]
        total += matrix
    return total


def _expand_ladder(finite: Word, shifts: Shifts) -> dict[Word, complex]:
    """Return the words of letters of a ladder word with the coefficient 1."""
    moved = [(site, BOSON.encode(max(k, 0), max(-k, 0))) for site, k in shifts if k]
    expansions = (
        [(site, *term) for term in BOSON.to_letters(monomial)] for site, monomial in moved
    )
    return {
        tuple(sorted([*finite, *(term[:2] for term in choice)])): prod(
            (float(weight) * 1j**phase for _, _, weight, phase in choice), start=1 + 0j
        )
        for choice in cartesian(*expansions)
    }


def _create_pole_error(term: LadderSum, pole: VanishingFactor) -> InputError:
    dimension, shifts = term.space.dimension, ladders.split_word(next(iter(term.words)))[1]
    writer = display.PolynomialWriter(term.ring, term.metadata, dimension)
    factor = writer.write_oriented(term.ring.factors[pole.index].polynomial, shifts)[1]
    pairs = zip(shifts, pole.state, strict=True)
    state = ", ".join(
        f"n({format_site(site, dimension).strip('()')}) = {n}" for (site, _), n in pairs
    )
    text = " ".join(display.format_text_rows(term, 4, 0))
    return InputError(
        f"the energy denominator {factor} is zero at these values{state and ' for ' + state}, in "
        f"the term {text}. Keep this resonance through conserved or by equal frequencies in H0"
        + (", or lower boson_levels." if state else ".")
    )
