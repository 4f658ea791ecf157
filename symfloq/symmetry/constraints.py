"""The argument `sector={N: value}`: diagonal operators that are held at a value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import isfinite, lcm, prod
from numbers import Real
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, matrices, validate_values
from symfloq.algebra.sites.boson import BosonMode
from symfloq.errors import InputError
from symfloq.symmetry.charge_basis import IntegerCharge
from symfloq.symmetry.detection import (
    Terms,
    drop_truncated_words,
    get_site_matrix,
    is_commuting,
    is_diagonal,
    transform_word,
)
from symfloq.symmetry.group import Element

_VALUE_TOLERANCE = 1e-10
"""An eigenvalue matches a sector's value within this fraction of the terms that sum to it."""
_MAX_DENOMINATOR = 10_000
"""Additive operators whose weights have ratios with larger denominators filter states instead."""
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Constraint:
    """The condition that the diagonal operator `terms`, which is N - value, is zero."""

    terms: Terms
    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name} = {self.value:g}"

    def to_integer_charge(self, register: Register) -> tuple[IntegerCharge, int] | None:
        """Return the condition as an integer charge and its value; None if it is not additive."""
        if not self.terms.keys() - {()} or any(len(word) > 1 for word in self.terms):
            return None
        tables = [np.zeros(dim) for dim in register.dims]
        for word, c in self.terms.items():
            for site, letter in word:
                tables[site] += c.real * get_site_matrix(register, site, letter).diagonal().real
        value = -self.terms.get((), 0).real - sum(table[0] for table in tables)
        steps = np.concatenate([table - table[0] for table in tables])
        unit = abs(steps[abs(steps) > _VALUE_TOLERANCE * abs(steps).max()]).min(initial=np.inf)
        if unit == np.inf:
            return None
        ratios = [Fraction(r).limit_denominator(_MAX_DENOMINATOR) for r in np.unique(steps / unit)]
        unit /= min(lcm(*(ratio.denominator for ratio in ratios)), _MAX_DENOMINATOR)
        integers = steps / unit
        if abs(integers).max() > 2**40 or abs(integers - integers.round()).max() > 1e-9:
            return None
        charge = [np.rint((table - table[0]) / unit).astype(int) for table in tables]
        unreachable_value = sum(int(table.max()) for table in charge) + 1
        is_reachable = abs(value / unit) < 2**50 and abs(value / unit - round(value / unit)) < 1e-8
        return charge, round(value / unit) if is_reachable else unreachable_value

    def select_states(self, register: Register, states: np.ndarray) -> np.ndarray:
        """Return those of `states` that satisfy the condition."""
        products = matrices.group_by_shift(register, self.terms).get((), [])
        absolute_products: list = [
            (abs(c), [(k, abs(table)) for k, table in tables]) for c, tables in products
        ]
        ((_, values),) = matrices.compute_elements(register, {(): products}, states)
        if register.is_pauli:
            scales: Any = sum(c for c, _ in absolute_products)
        else:
            ((_, scales),) = matrices.compute_elements(register, {(): absolute_products}, states)
        return states[abs(values) <= _VALUE_TOLERANCE * scales]


def evaluate_sector(
    sector: Any, register: Register, values: Mapping[str, float] | None = None
) -> tuple[Constraint, ...]:
    """Convert the user's `sector` to constraints on `register`.

    Args:
        sector: A mapping from operators to real numbers, or None for the whole space.
        register: The sites of the Hamiltonian.
        values: The values of the parameters that the operators may contain.

    Raises:
        InputError: If an operator is not static, Hermitian and diagonal, acts outside `register`,
            or has a value that is not a real number.
    """
    if sector is None:
        return ()
    if not isinstance(sector, Mapping):
        raise InputError(
            f"sector must map conserved operators to their values, as in {{N: 6}}; got {sector!r}."
        )
    return tuple(_create_constraint(*item, register, values or {}) for item in sector.items())


def _create_constraint(
    key: Any, value: Any, register: Register, values: Mapping[str, float]
) -> Constraint:
    operator = Operator.from_value(key)
    name = str(operator)
    name = name if len(name) <= _MAX_NAME_LENGTH else name[:_MAX_NAME_LENGTH] + "..."
    is_number = isinstance(value, Real) or (
        isinstance(value, sympy.Expr) and value.is_number and value.is_real
    )
    if not is_number or not isfinite(value):
        raise InputError(f"sector must give {name} a finite real number; got {value!r}.")
    if not operator.is_static:
        raise InputError(f"the operator {name} in sector depends on time.")
    Register.from_operators(operator, sites=register)
    parameter_values = {
        parameter: values[parameter] for parameter in operator.parameters & values.keys()
    }
    parameter_values = validate_values(
        parameter_values, operator.parameters, operator.metadata.symbols
    )
    terms = drop_truncated_words(
        register.map_to_positions(operator.evaluate_coefficients(parameter_values)), register
    )
    if not all(map(is_diagonal, terms)):
        raise InputError(
            f"the operator {name} in sector is not diagonal. Use sums and products of Z, Sz, "
            "number operators and level projectors."
        )
    if any(abs(c.imag) > 1e-12 * abs(c) for c in terms.values()):
        raise InputError(f"the operator {name} in sector is not Hermitian.")
    constant = terms.get((), 0).real
    difference = 0.0 if np.isclose(constant, float(value), 1e-14, 0) else constant - float(value)
    shifted = {word: c.real for word, c in terms.items()} | {(): difference}
    return Constraint({word: c for word, c in shifted.items() if c}, name, float(value))


def require_conserved(
    constraints: Sequence[Constraint], operators: Sequence[Terms], register: Register
) -> None:
    """Raise InputError unless the matrices of all `operators` commute with every constraint."""
    for constraint in constraints:
        if not all(is_commuting(constraint.terms, terms, register) for terms in operators):
            raise InputError(
                f"the operator {constraint.name} in sector is not conserved: it does not commute "
                "with the Hamiltonian."
            )


def truncate_register(register: Register, constraints: Sequence[Constraint]) -> Register:
    """Return `register` without the highest levels of bosons that `constraints` exclude."""
    if not constraints:
        return register
    algebras = list(register.algebras)
    boson_positions = [k for k, algebra in enumerate(algebras) if isinstance(algebra, BosonMode)]
    for constraint in constraints if boson_positions else ():
        if condition := constraint.to_integer_charge(register):
            tables, value = condition
            minimum, maximum = (sum(map(f, tables)) for f in (np.min, np.max))
            for k in boson_positions:
                is_feasible = tables[k] - tables[k].min() <= value - minimum
                is_feasible &= tables[k].max() - tables[k] <= maximum - value
                levels = int(np.flatnonzero(is_feasible).max(initial=1)) + 1
                algebras[k] = BosonMode(min(levels, algebras[k].dimension or levels))
    return Register(register.shape, tuple(a.dimension or 0 for a in algebras), tuple(algebras))


def create_empty_sector_error(constraints: Sequence[Constraint], register: Register) -> InputError:
    """Create the error for constraints that no basis state satisfies."""
    conditions = " and ".join(map(str, constraints))
    return InputError(
        f"the sector is empty: none of the {prod(register.dims)} states of {register.description} "
        f"has {conditions}."
    )


def preserves_constraints(
    constraints: Sequence[Constraint], register: Register, element: Element
) -> bool:
    """Return whether `element` maps each constraint to one of them, up to a sign."""
    for constraint in constraints:
        image = {}
        for word, c in constraint.terms.items():
            image_word, sign = transform_word(word, element, register)
            image[image_word] = sign * c
        negated_image = {word: -c for word, c in image.items()}
        if not any(other.terms in (image, negated_image) for other in constraints):
            return False
    return True
