"""Exact substitution of parameters and of the time in scalars."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import sympy

from symfloq.algebra.coefficients import from_sympy, scalars, to_sympy
from symfloq.algebra.coefficients.monomials import TIME, Exponent, Indeterminate
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.errors import InputError


class Substitution:
    """Replaces parameters, or the time, in scalars, exactly and simultaneously."""

    def __init__(self, replacements: Mapping[str, Scalar]) -> None:
        self._replacements = replacements
        self._cache: dict[Any, Scalar] = {}

    def __call__(self, scalar: Scalar) -> Scalar:
        total: Scalar = {}
        for (basis, monomial), weight in scalar.items():
            replaced = [p for p in monomial if not self._replacements.keys().isdisjoint(p[0].names)]
            term = {
                (
                    CONSTANT_FUNCTION,
                    tuple(power for power in monomial if power not in replaced),
                ): weight
            }
            factors = [*map(self._substitute_power, replaced), self._substitute_time_basis(basis)]
            scalars.accumulate(total, reduce(scalars.multiply, factors, term))
        return total

    def _substitute_time_basis(self, basis: TimeBasisFunction) -> Scalar:
        if basis not in self._cache:
            frequency = self(scalars.get_frequency(basis))
            if TIME in self._replacements or frequency.keys() - {scalars.CONSTANT}:
                self._cache[basis] = self._substitute_with_sympy(to_sympy.convert_time_basis(basis))
            else:
                self._cache[basis] = scalars.build_oscillation(frequency, basis.sine, basis.power)
        return self._cache[basis]

    def _substitute_power(self, power: tuple[Indeterminate, Exponent]) -> Scalar:
        if power not in self._cache:
            base, exponent = power
            if base.name is not None and isinstance(exponent, int) and exponent > 0:
                result = scalars.raise_to_power(self._replacements[base.name], exponent)
            else:
                result = self._substitute_with_sympy(base.raise_to_power(exponent))
            self._cache[power] = result
        return self._cache[power]

    def _substitute_with_sympy(self, expr: sympy.Expr) -> Scalar:
        replacements = {
            symbol: to_sympy.to_real(self._replacements[symbol.name])
            for symbol in expr.free_symbols
            if symbol.name in self._replacements
        }
        try:
            return from_sympy.from_real(expr.xreplace(replacements))
        except InputError:
            point = ", ".join(sorted(f"{name} = {value}" for name, value in replacements.items()))
            raise InputError(f"the factor {expr} has no finite value at {point}.") from None
