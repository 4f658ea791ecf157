"""The result of `fit_operator`, and the assembly of its terms from fitted columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.algebra.word_basis import WordBasis
from symfloq.regression.fitted_expressions import FittedExpression, SampleTable
from symfloq.regression.noise import compute_rms


@dataclass(frozen=True, eq=False)
class FittedTerm:
    """The term law.expression · wave · words.

    Attributes:
        words: A sum of operator words that share a coefficient.
        wave: The time basis function, such as cos(Ωt); 1 for a static term.
        law: The fitted dependence of the coefficient on the parameters.
        amplitudes: The sampled coefficient, of shape (samples,).
        column: Its flat index in the data's axes (time basis function, word, real or imaginary).
    """

    words: Operator
    wave: sympy.Expr
    law: FittedExpression
    amplitudes: np.ndarray = field(repr=False)
    column: int = field(default=0, repr=False)

    @property
    def operator(self) -> Operator:
        """The term, as an operator with symbolic coefficients."""
        return self.law.expression * self.wave * self.words


@dataclass(frozen=True, eq=False, repr=False)
class OperatorFit:
    """An operator whose coefficients were fitted as expressions in the parameters.

    Attributes:
        terms: One `FittedTerm` for each group of words with a common coefficient, largest first.
        error: RMS misfit on the held-out samples, over the RMS of the data.
        noise: The estimated noise of a coefficient.
        table: The samples' parameters (`symbols`, `x`), and the indices that were `held_out`.
    """

    terms: tuple[FittedTerm, ...]
    error: float
    noise: float
    table: SampleTable

    @property
    def operator(self) -> Operator:
        """The sum of the terms."""
        return Operator.sum_operators([Operator(), *(term.operator for term in self.terms)])

    @property
    def found(self) -> bool:
        """False only for the best attempt that a `NoLawError` carries."""
        return all(term.law.found for term in self.terms)

    @property
    def exact(self) -> bool:
        """Whether every expression is unambiguous, and all its numbers are fractions."""
        return all(term.law.exact for term in self.terms)

    def _repr_latex_(self) -> str | None:
        return self.operator._repr_latex_() if self.found else None

    def __repr__(self) -> str:
        status = "exact" if self.exact else "not exact" if self.found else "NOT FOUND, best attempt"
        rows = []
        for term in self.terms:
            rows.append(f"  ({term.law.expression * term.wave}) * ({term.words!r})")
            rows += [f"    {note}"] if (note := term.law.describe_inexactness()) else []
        return "\n".join([f"<OperatorFit, {status}, held-out error {self.error:.1e}>", *rows])


@dataclass
class ColumnGroup:
    """Columns that are equal up to sign: `members` are (index, sign), `values` the signed mean."""

    members: list[tuple[int, int]]
    values: np.ndarray

    @property
    def first_index(self) -> int:
        return self.members[0][0]


def group_equal_columns(
    values: np.ndarray, indices: Sequence[int], noise: np.ndarray
) -> list[ColumnGroup]:
    """Group the columns `indices` of `values` that are equal within `noise`, largest first."""
    groups: list[ColumnGroup] = []
    buffer = np.empty((len(indices), len(values)))
    for index in indices:
        column, representatives = values[:, index], buffer[: len(groups)]
        signs = np.where(representatives @ column < 0, -1, 1)
        distances = np.sqrt(np.mean((representatives * signs[:, None] - column) ** 2, axis=1))
        tolerance = min(2.5 * noise[index], 0.3 * compute_rms(column))
        if groups and distances[nearest := distances.argmin()] <= tolerance:
            groups[nearest].members.append((index, int(signs[nearest])))
        else:
            buffer[len(groups)] = column
            groups.append(ColumnGroup([(index, 1)], column))
    for group in groups:
        group.values = np.mean([sign * values[:, k] for k, sign in group.members], axis=0)
    return sorted(groups, key=lambda group: -compute_rms(group.values))


def build_terms(
    groups: list[ColumnGroup],
    fits: list[FittedExpression],
    time_basis: list[sympy.Expr],
    basis: WordBasis,
) -> list[FittedTerm]:
    """The terms of fitted `groups`. Those that differ only in time are merged, as in 1 - cos θ."""
    terms: list[FittedTerm] = []
    for group, fit in zip(groups, fits, strict=True):
        words_by_function: dict[sympy.Expr, list[Operator]] = {}
        for index, sign in group.members:
            function_index, signal = divmod(index, 2 * basis.register.dimension**2)
            word = sign * sympy.I ** (signal % 2) * basis.get_operator(signal // 2)
            words_by_function.setdefault(time_basis[function_index], []).append(word)
        for function, words in words_by_function.items():
            new = FittedTerm(
                Operator.sum_operators(words), function, fit, group.values, group.first_index
            )
            for k, old in enumerate(terms):
                if ratio := _find_exact_ratio(new, old):
                    terms[k] = replace(old, wave=old.wave + ratio * function)
                    break
            else:
                terms.append(new)
    return terms


def _find_exact_ratio(new: FittedTerm, old: FittedTerm) -> sympy.Expr | None:
    """`new` / `old` without their time dependence, if that is a rational number."""
    if new.words.words.keys() != old.words.words.keys() or new.words not in (old.words, -old.words):
        return None
    sign = 1 if new.words == old.words else -1
    if new.law is old.law:
        return sympy.Integer(sign)
    if not (new.law.exact and old.law.exact):
        return None
    ratio = sympy.cancel(new.law.expression / old.law.expression)
    return sign * ratio if ratio.is_Rational else None
