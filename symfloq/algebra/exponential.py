"""The exact exponential of a diagonal operator."""

from math import prod
from typing import Any

import numpy as np
import sympy

from symfloq.algebra.coefficients.scalars import ONE
from symfloq.algebra.operator import Operator
from symfloq.algebra.sites import get_site_algebra
from symfloq.algebra.spaces.words import Word
from symfloq.errors import InputError


def exp(operator: Any) -> Operator:
    """Compute the exponential of an operator that is diagonal in Z, Sz, occupations or levels.

    The words W commute, and exp(cW) is the polynomial in W that equals exp(cλ) at each
    eigenvalue λ.

    Args:
        operator: A finite diagonal operator without bosons, such as `I*pi*Sz(1, spin=1)`.

    Returns:
        The exact exponential.

    Raises:
        InputError: If `operator` is infinite, abstract or not diagonal, or acts on a boson.
    """
    operator = Operator.from_value(operator)
    if not operator.is_scalar and (operator.is_infinite or not operator.space.has_sites):
        raise InputError(f"exp takes an operator on finitely many sites; got {operator!r}.")
    to_expression, result = operator.create_sympy_converter(), operator**0
    for word, scalar in operator.words.items():
        factor = Operator(operator.space, {word: ONE}, operator.metadata)
        eigenvalues = _list_eigenvalues(word, factor)
        result *= Operator.sum_operators(
            sympy.exp(to_expression(scalar) * value)
            * Operator.from_value(
                prod((factor - other) / (value - other) for other in eigenvalues if other != value)
            )
            for value in eigenvalues
        )
    return result


def _list_eigenvalues(word: Word, factor: Operator) -> list[sympy.Expr]:
    eigenvalues = {sympy.S.One}
    for _, letter in word:
        algebra = get_site_algebra(letter)
        if algebra.dimension is None:
            raise InputError("exp of a boson's operator is not a finite sum of terms.")
        matrix = algebra.get_matrix(letter, algebra.dimension)
        if np.count_nonzero(matrix) > np.count_nonzero(matrix.diagonal()):
            raise InputError(f"exp takes a diagonal operator, and {factor!r} is not diagonal.")
        # The diagonal entries are dyadic rationals, which floats represent exactly.
        entries = set(map(sympy.Rational, matrix.diagonal().real.tolist()))
        eigenvalues = {value * entry for value in eigenvalues for entry in entries}
    return sorted(eigenvalues)
