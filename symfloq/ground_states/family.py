"""A Hamiltonian over many parameter points, as fixed operators with real weights."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import sympy

from symfloq.algebra import Operator, Register
from symfloq.algebra.coefficients.evaluation import (
    VectorizedCoefficients,
    find_ill_conditioned,
    group_proportional,
    vectorize,
)
from symfloq.algebra.coefficients.monomials import get_real_symbol
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.spaces.words import Word
from symfloq.errors import InputError
from symfloq.ground_states.dominant_terms import rescale_dominant_terms
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.problem import NEGLIGIBLE_FRACTION
from symfloq.symmetry.constraints import Constraint, truncate_register
from symfloq.symmetry.detection import Factors, Terms, drop_truncated_words, is_diagonal

_RELATIVE_DIFFERENCE_STEP = 1e-6
"""The central difference step over the parameter range; it balances truncation and rounding."""


def decompose_operator(
    operator: Operator,
    register: Register,
    fixed: Mapping[str, float],
    points: Mapping[str, np.ndarray],
    slopes: bool = False,
) -> tuple[list[dict[Factors, complex]], np.ndarray]:
    """Return operators A_q and complex weights f[0, point, q] with `operator` = Σ f_q A_q.

    With `slopes`, f[1 + k] holds the weights of the derivative by the k-th swept parameter.
    """
    point_count = len(next(iter(points.values())))
    fixed = {name: fixed[name] for name in sorted(operator.parameters - points.keys())}
    if operator.parameters.isdisjoint(points):
        weights = np.zeros((1 + slopes * len(points), point_count, 1), complex)
        weights[0] = 1
        return [register.map_to_positions(operator.evaluate_coefficients(fixed))], weights
    arguments = {**points, **fixed}
    with np.errstate(all="ignore"):
        functions, parts, values = _separate_terms(operator, fixed, points)
        derivatives = [
            _differentiate_weights(functions, arguments, name) for name in points if slopes
        ]
    weights = np.array([values, *derivatives], complex)
    for point, q in np.argwhere(~np.isfinite(weights).all(axis=0))[:1]:
        location = ", ".join(f"{name} = {values[point]:g}" for name, values in points.items())
        raise InputError(f"the factor {functions[q]} has no finite value at {location}.")
    return list(map(register.map_to_positions, parts)), weights


def _separate_terms(
    operator: Operator, fixed: Mapping[str, float], points: Mapping[str, np.ndarray]
) -> tuple[list[sympy.Expr], list[dict[Word, complex]], np.ndarray]:
    """Functions f_q, the words of each A_q, and the values f[point, q].

    Each f_q is a product, or the whole of a coefficient whose terms cancel at some point.
    """
    groups = group_proportional({word: operator.words[word] for word in sorted(operator.words)})
    coefficients = VectorizedCoefficients([scalar for scalar, _ in groups], list(points), fixed)
    values, table = coefficients.evaluate_functions(*points.values()), coefficients.table
    norms = np.array([sum(abs(c) for word, c in ratios.items() if word) for _, ratios in groups])
    is_ill_conditioned = find_ill_conditioned(
        abs(values) @ abs(table), abs(values @ table), norms
    ).any(axis=0)
    terms: dict[int, dict[Word, complex]] = {k: {} for k in range(len(coefficients.functions))}
    rows, columns = table.nonzero()
    for k, j, entry in zip(rows, columns, table[rows, columns].tolist(), strict=True):
        if not is_ill_conditioned[j]:
            terms[k] |= {word: complex(entry * ratio) for word, ratio in groups[j][1].items()}
    functions, parts = list(coefficients.functions), list(terms.values())
    if is_ill_conditioned.any():
        cancelling_groups = list(compress(groups, is_ill_conditioned))
        sums = [to_real(scalar) for scalar, _ in cancelling_groups]
        arguments = {**points, **fixed}
        values = np.c_[values, vectorize(sums, list(arguments))(*arguments.values())]
        functions += sums
        parts += [dict(ratios) for _, ratios in cancelling_groups]
    return functions, parts, values


def _differentiate_weights(
    functions: Sequence[sympy.Expr], arguments: Mapping[str, Any], name: str
) -> np.ndarray:
    """The derivatives by the parameter `name`, at [point, function]."""
    derivatives = [function.diff(get_real_symbol(name)) for function in functions]
    unsupported_types = (sympy.Derivative, sympy.DiracDelta)
    derivatives = [
        sympy.nan if derivative.has(*unsupported_types) else derivative
        for derivative in derivatives
    ]
    analytic_values = vectorize(derivatives, list(arguments))(*arguments.values())
    if np.isfinite(analytic_values).all():
        return analytic_values
    # A central difference handles kinks, and functions that SymPy cannot differentiate.
    centres, evaluate = arguments[name], vectorize(functions, list(arguments))
    step = max(
        _RELATIVE_DIFFERENCE_STEP * (np.ptp(centres) or abs(centres).max() or 1),
        1e3 * np.spacing(abs(centres).max()),
    )
    forward_values, backward_values = (
        evaluate(*{**arguments, name: centres + s}.values()) for s in (step, -step)
    )
    return np.where(
        np.isfinite(analytic_values),
        analytic_values,
        (forward_values - backward_values) / (2 * step),
    )


@dataclass(frozen=True)
class HamiltonianFamily:
    """H = constant + Σ weights[point, q]·operators[q], with Hermitian operators of norm up to 1.

    `weight_derivatives[k]` holds the weights of ∂H by parameter k, if requested. `coordinates` are
    the grid coordinates of the points, scaled to the unit cube. Dominant conserved terms are
    rescaled, which preserves the ground level and its energy.
    """

    register: Register
    operators: Sequence[Terms]
    constants: np.ndarray
    weights: np.ndarray
    weight_derivatives: np.ndarray
    coordinates: np.ndarray
    constraints: Sequence[Constraint] = ()

    @classmethod
    def from_operator(
        cls,
        hamiltonian: Operator,
        register: Register,
        fixed: Mapping[str, float],
        points: Mapping[str, np.ndarray],
        slopes: bool = False,
        constraints: Sequence[Constraint] = (),
    ) -> Self:
        """Build the family of `hamiltonian` at the parameter values `points`."""
        parts, factors = decompose_operator(hamiltonian, register, fixed, points, slopes)
        words = list(drop_truncated_words({word: 1 for part in parts for word in part}, register))
        table = np.array([[part.get(word, 0) for word in words] for part in parts], complex)
        table = table.reshape(len(parts), len(words))
        if table.imag.any() or factors.imag.any():
            triangular_factor = np.asarray(
                np.linalg.qr(np.c_[factors[0].real, factors[0].imag], "r")
            )
            magnitude = abs(triangular_factor).max() * abs(table).max(initial=0)
            if (
                abs(triangular_factor @ np.r_[table.imag, table.real]).max(initial=0)
                > 1e-12 * magnitude
            ):
                raise InputError("the Hamiltonian is not Hermitian at some points of the grid.")
        table = np.r_[table.real, -table.imag]
        weights = np.concatenate([factors.real, factors.imag], axis=-1)
        is_constant = np.array([not word for word in words], bool)
        constants = weights[0] @ table[:, is_constant].sum(axis=1)
        table[:, is_constant] = 0

        rows, columns = _merge_proportional_rows(table, weights.reshape(-1, len(table)).T)
        operators: list[Terms] = [
            {w: c for w, c in zip(words, row, strict=True) if c} for row in rows.tolist()
        ]
        weights = columns.T.reshape(*weights.shape[:2], len(operators))
        operators, offsets, _ = rescale_dominant_terms(operators, weights[0], register, constraints)
        truncated_register = truncate_register(register, constraints)
        norms = np.array(
            [compute_norm_bound(terms, truncated_register) or 1.0 for terms in operators]
        )
        weights = weights * norms
        values = weights[0]
        values[abs(values) <= NEGLIGIBLE_FRACTION * abs(values).sum(axis=1, keepdims=True)] = 0
        operators = [
            {word: c / norm for word, c in terms.items()}
            for terms, norm in zip(operators, norms.tolist(), strict=True)
        ]
        coordinates = np.array([(v - v.min()) / (np.ptp(v) or 1) for v in points.values()]).T
        return cls(
            register, operators, constants + offsets, values, weights[1:], coordinates, constraints
        )

    def select_points(self, points: np.ndarray) -> Self:
        """Restrict the family to the point indices `points`."""
        return replace(
            self,
            constants=self.constants[points],
            weights=self.weights[points],
            weight_derivatives=self.weight_derivatives[:, points],
            coordinates=self.coordinates[points],
        )

    def combine_terms(self, weights: np.ndarray) -> dict[Factors, float]:
        """Return the terms of Σ weights[q]·operators[q]."""
        total: dict[Factors, float] = defaultdict(float)
        for weight, operator in zip(weights.tolist(), self.operators, strict=True):
            for word, c in operator.items():
                total[word] += weight * c.real
        return {word: c for word, c in total.items() if c}

    @property
    def scales(self) -> np.ndarray:
        """A bound on the norm of H at each point."""
        return abs(self.weights).sum(axis=1)

    @property
    def is_quantum(self) -> np.ndarray:
        """Whether each operator has off-diagonal elements."""
        return np.array([not all(map(is_diagonal, terms)) for terms in self.operators], bool)


def _merge_proportional_rows(
    rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the rows whose weight columns are proportional; the sum may have more symmetry."""
    kept_rows: list[np.ndarray] = []
    kept_columns: list[np.ndarray] = []
    for row, column in zip(rows, columns, strict=True):
        if not (row.any() and column.any()):
            continue
        pivot = column[abs(column).argmax()]
        for k, other in enumerate(kept_columns):
            ratio = column[abs(other).argmax()]
            if (abs(column - ratio * other) <= 4e-16 * abs(column)).all():
                total = kept_rows[k] + ratio * row
                kept_rows[k] = np.where(abs(total) > 1e-15 * abs(ratio * row), total, 0)
                break
        else:
            kept_rows.append(pivot * row)
            kept_columns.append(column / pivot)
    nonzero_indices = [k for k, row in enumerate(kept_rows) if row.any()]
    return (
        np.array(kept_rows).reshape(len(kept_rows), rows.shape[1])[nonzero_indices],
        np.array(kept_columns).reshape(len(kept_rows), columns.shape[1])[nonzero_indices],
    )
