"""The candidate terms of the sparse engine: a monomial times at most one special factor."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy import special

Powers = tuple[int, ...]


def _compute_bessel2(x: np.ndarray) -> np.ndarray:
    # The recurrence is far faster than jv, but cancels near zero.
    values = 2 * special.j1(x) / x - special.j0(x)
    is_small = np.abs(x) < 0.5
    values[is_small] = special.jv(2, x[is_small])
    return values


_FUNCTIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], Callable[..., sympy.Expr]]] = {
    "one": (np.ones_like, lambda x: sympy.S.One),
    "inverse": (np.reciprocal, lambda x: 1 / x),
    "inverse_square": (lambda x: 1 / x**2, lambda x: 1 / x**2),
    "sin": (np.sin, sympy.sin),
    "cos": (np.cos, sympy.cos),
    "J0": (special.j0, partial(sympy.besselj, 0)),
    "J1": (special.j1, partial(sympy.besselj, 1)),
    "J2": (_compute_bessel2, partial(sympy.besselj, 2)),
    "J3": (partial(special.jv, 3), partial(sympy.besselj, 3)),
    # At small angles these correlate with neither of their two parts, so each is one factor.
    "1 - cos": (lambda x: 1 - np.cos(x), lambda x: 1 - sympy.cos(x)),
    "1 - J0": (lambda x: 1 - special.j0(x), lambda x: 1 - sympy.besselj(0, x)),
}
"""The numerical and the symbolic form of each function."""
_DENOMINATOR_POWERS = {"inverse": 1, "inverse_square": 2}
_OSCILLATORY = ("sin", "cos", "1 - cos", "J0", "J1", "J2", "1 - J0")
_RARE_FUNCTIONS = ("inverse_square", "J2", "J3", "1 - cos", "1 - J0")

# Initial values only: the search optimizes a factor's constant where these do not fit.
_WAVENUMBERS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0)
_RARE_WAVENUMBERS = (1 / 4, 1 / 3, 2 / 3, 2.5, 5.0, 7.0, 10.0, 12.0)
_RATIOS = (1.0, 2.0, 1 / 2, 3.0, 1 / 3, 3 / 2, 2 / 3, 4.0, 1 / 4)


def evaluate_monomial(x: np.ndarray, powers: Powers) -> np.ndarray:
    """Π x[i]**powers[i], for `x` of shape (parameters, samples)."""
    factors = (row**power for row, power in zip(x, powers, strict=False) if power)
    return math.prod(factors, start=np.ones(x.shape[1]))


def _build_monomial(symbols: Sequence[sympy.Expr], powers: Powers) -> sympy.Expr:
    return sympy.Mul(*map(sympy.Pow, symbols, powers, strict=False))


class SpecialFactor(NamedTuple):
    """function(Σ sign·monomial over `fixed` + constant·monomial `scaled`).

    `is_decimal` is True if the constant was fitted and could not be rounded to a fraction.
    """

    function: str = "one"
    fixed: tuple[tuple[int, Powers], ...] = ()
    scaled: Powers = ()
    constant: float = 1.0
    is_decimal: bool = False

    def evaluate_argument(self, x: np.ndarray, constants: np.ndarray | None = None) -> np.ndarray:
        """The function's argument at the samples `x`; with `constants`, one row for each."""
        constant = self.constant if constants is None else constants[:, None]
        argument = constant * evaluate_monomial(x, self.scaled)
        for sign, powers in self.fixed:
            argument += sign * evaluate_monomial(x, powers)
        return argument

    def evaluate(self, x: np.ndarray, constants: np.ndarray | None = None) -> np.ndarray:
        """The factor at the samples `x`; with `constants`, one row for each."""
        return _FUNCTIONS[self.function][0](self.evaluate_argument(x, constants))

    @property
    def is_oscillatory(self) -> bool:
        return self.function != "one" and self.function not in _DENOMINATOR_POWERS

    @property
    def _symbolic_constant(self) -> sympy.Expr:
        for unit in () if self.is_decimal else (sympy.S.One, sympy.pi):
            ratio = self.constant / float(unit)
            fraction = Fraction(ratio).limit_denominator(1000)
            if abs(ratio - fraction) <= 1e-15 * abs(ratio):
                return unit * sympy.Rational(fraction)
        return sympy.Float(repr(self.constant))

    def to_sympy(self, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
        constant = self._symbolic_constant
        argument = constant * _build_monomial(symbols, self.scaled)
        argument += sum(sign * _build_monomial(symbols, powers) for sign, powers in self.fixed)
        if constant.is_Rational and (power := _DENOMINATOR_POWERS.get(self.function)):
            content, primitive = argument.primitive()
            return sympy.Mul(content**-power, primitive**-power)
        return _FUNCTIONS[self.function][1](argument)

    @property
    def degree(self) -> int | None:
        """The degree of homogeneity in the parameters; None if the factor is not homogeneous."""
        if self.function in _DENOMINATOR_POWERS:
            return -_DENOMINATOR_POWERS[self.function] * sum(self.scaled)
        return None if sum(self.scaled) else 0

    @property
    def has_tabulated_constant(self) -> bool:
        return abs(self.constant) in _WAVENUMBERS + _RATIOS

    @property
    def cost(self) -> float:
        """The factor's contribution to `CandidateTerm.cost`."""
        if self.function == "one":
            return 0.0
        is_rare = self.function in _RARE_FUNCTIONS or len(self.fixed) > 1
        is_simple = abs(self.constant) in (1.0, 2.0)
        return 9.0 + 2 * is_rare + (0 if is_simple else 2 if self.has_tabulated_constant else 10)


class CandidateTerm(NamedTuple):
    """The monomial with the exponents `powers`, times `factor`."""

    powers: Powers
    factor: SpecialFactor = SpecialFactor()

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return evaluate_monomial(x, self.powers) * self.factor.evaluate(x)

    def to_sympy(self, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
        return _build_monomial(symbols, self.powers) * self.factor.to_sympy(symbols)

    @property
    def has_factor(self) -> bool:
        return self.factor.function != "one"

    @property
    def cost(self) -> float:
        """About twice the logarithm of the number of terms that are as simple as this one."""
        return compute_monomial_cost(sum(map(abs, self.powers))) + self.factor.cost

    @property
    def parameter_indices(self) -> set[int]:
        """The indices of the parameters on which the term depends."""
        parts = [self.powers, self.factor.scaled, *(powers for _, powers in self.factor.fixed)]
        return {index for powers in parts for index, power in enumerate(powers) if power}


def compute_monomial_cost(size: Any) -> Any:
    """The cost of a monomial with Σ|power| = `size`, which may be an array."""
    return 10.0 + 1.5 * size


@cache
def list_exponents(count: int, active: tuple[int, ...], size: int, signed: bool) -> np.ndarray:
    """As rows of length `count`, all exponents of the `active` parameters with Σ|power| ≤ size."""
    exponents = np.zeros((1, count), int)
    powers = np.arange(-size * signed, size + 1)
    for index in active:
        rows, choices = np.nonzero(np.abs(exponents).sum(axis=1)[:, None] + np.abs(powers) <= size)
        exponents = exponents[rows]
        exponents[:, index] = powers[choices]
    return exponents


@cache
def choose_monomial_size(count: int, max_monomials: int, max_size: int, signed: bool = True) -> int:
    """The largest Σ|power| in [2, max_size] with at most `max_monomials` in `count` parameters."""

    def count_monomials(size: int) -> int:
        choices = range(count + 1)
        return sum((1 + signed) ** k * math.comb(count, k) * math.comb(size, k) for k in choices)

    sizes = range(2, max_size + 1)
    return max((size for size in sizes if count_monomials(size) <= max_monomials), default=2)


def generate_factor_families(
    count: int, active: Sequence[int], time_index: int | None, include_rare: bool
) -> Iterator[tuple[SpecialFactor, tuple[float, ...]]]:
    """Each special factor in the `active` ones of `count` parameters, with its initial constants.

    The parameter `time_index` occurs only in trigonometric functions of t or ωt.
    """

    def make_powers(exponents: dict[int, int]) -> Powers:
        return tuple(exponents.get(index, 0) for index in range(count))

    def add_negatives(*constants: float) -> tuple[float, ...]:
        return (*constants, *(-constant for constant in constants))

    static = [index for index in active if index != time_index]
    for a, b in itertools.combinations(static, 2):
        first, second = ((1, make_powers({a: 1})),), make_powers({b: 1})
        for function in _DENOMINATOR_POWERS:
            yield SpecialFactor(function, first, second), add_negatives(*_RATIOS)
        for function in ("sin", "cos"):
            yield SpecialFactor(function, first, second), add_negatives(1.0)
        first, second = ((1, make_powers({a: 2})),), make_powers({b: 2})
        yield SpecialFactor("inverse", first, second), add_negatives(1.0, 4.0, 1 / 4)
    for (a, b, c), sign in itertools.product(itertools.combinations(static, 3), (1, -1)):
        fixed = ((1, make_powers({a: 1})), (sign, make_powers({b: 1})))
        yield SpecialFactor("inverse", fixed, make_powers({c: 1})), add_negatives(1.0)
    pairs = itertools.permutations(active, 2)
    angles = [make_powers({a: 1, b: -1}) for a, b in pairs if b != time_index]
    angles += [make_powers({a: 1}) for a in active]
    products = [make_powers({a: 1, b: 1}) for a, b in itertools.combinations(active, 2)]
    constants = _WAVENUMBERS + _RARE_WAVENUMBERS * include_rare
    for angle in angles + products:
        no_bessel = angle in products or (time_index is not None and angle[time_index])
        for function in _OSCILLATORY[:3] if no_bessel else _OSCILLATORY + ("J3",) * include_rare:
            yield SpecialFactor(function, (), angle), constants
