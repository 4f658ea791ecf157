"""Exact block projections and energy denominators, from the interaction picture of H0.

In that picture a word is a sum of C cos Δt and S sin Δt over the energy differences Δ that it
bridges. No step is shared with `block_diagonalize`.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import sympy
from flint import fmpq

from symfloq.algebra import Operator, t, terms
from symfloq.algebra.coefficients import calculus, from_sympy, scalars
from symfloq.algebra.coefficients.monomials import get_real_symbol
from symfloq.algebra.coefficients.rational_functions import combine_fractions
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.time_basis import TimeBasisFunction
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.terms import Terms
from symfloq.drives.sequences import Sequence, require_even_parity, to_model
from symfloq.errors import InputError
from symfloq.expansion.rotation import create_conjugation

GAP = sympy.Symbol("Delta")
"""The energy difference E_a - E_b, in which a formula's `response` is written."""


@dataclass(frozen=True)
class BlockProblem:
    """H = `unperturbed` + `perturbation`, whose blocks are the eigenspaces of `labels`."""

    unperturbed: Operator
    perturbation: Operator
    labels: Operator

    @classmethod
    def from_model(cls, hamiltonian: Any, blocks: Any) -> BlockProblem:
        """Split H. If `blocks` is not a part of it, H0 is the terms that commute with `blocks`.

        Raises:
            InputError: If an operator is not static and Hermitian, or `blocks` labels no blocks.
        """
        model, labels = to_model(hamiltonian), Operator.from_value(blocks)
        if isinstance(model, Sequence) or not (model.is_static and labels.is_static):
            raise InputError(
                "discover takes BlockDiagonal for a static Hamiltonian only. Remove the drive with "
                "rotate, or use block_diagonalize."
            )
        for name, operator in (("the Hamiltonian", model), ("the operator of the blocks", labels)):
            operator.require_hermitian(name)
            require_even_parity(operator, name)
        if labels.is_scalar:
            raise InputError(f"{labels!r} has only one eigenvalue, so it labels no blocks.")
        if model.is_infinite != labels.is_infinite:
            raise InputError("the Hamiltonian and the blocks must both be finite or both infinite.")
        *preferred, last = _list_unperturbed_parts(model, labels)
        for unperturbed in preferred:
            with suppress(InputError):
                return cls(unperturbed, model - unperturbed, labels)._require_closed_form()
        return cls(last, model - last, labels)._require_closed_form()

    def _require_closed_form(self) -> BlockProblem:
        """Return the problem, or raise `InputError` if its gaps have no closed form."""
        trial = BlockCalculus(self, 1 / GAP)
        trial.compute_integral(trial.hamiltonian)
        return self

    @property
    def model(self) -> Operator:
        """The whole Hamiltonian."""
        return self.unperturbed + self.perturbation


def _list_unperturbed_parts(model: Operator, labels: Operator) -> list[Operator]:
    """The candidates for H0, the one that leaves the smallest perturbation first."""
    if _is_leading_part(labels, model):
        return [labels]
    space, (words, label_words), metadata = Operator.align_operators([model, labels])
    commuting = {
        word: scalar
        for word, scalar in words.items()
        if not terms.compute_bracket(space, label_words, {word: scalars.ONE})
    }
    shared = {word: scalar for word, scalar in commuting.items() if word in label_words}
    parts = [Operator(space, part, metadata) for part in (commuting, shared) if any(part)]
    if not parts:
        raise InputError(
            f"no term of the Hamiltonian commutes with {labels!r}, so the blocks have no energy "
            "gap. Give BlockDiagonal the unperturbed part H0."
        )
    return parts


def _is_leading_part(part: Operator, model: Operator) -> bool:
    """Whether each term of `part` is in `model`, with a weight that differs by less than half."""
    _, (part_terms, model_terms), _ = Operator.align_operators([part, model])
    return all(
        2 * abs(model_terms.get(word, {}).get(key, 0) - weight) < abs(weight)
        for word, scalar in part_terms.items()
        for key, weight in scalar.items()
        if word
    )


class BlockCalculus:
    """The `PeriodicCalculus` of a Schrieffer-Wolff transformation, on unsimplified terms.

    The mean is the block-diagonal part. The integral multiplies each other matrix element by
    -i·response(E_a - E_b), where `response` is an odd function of `GAP`.
    """

    def __init__(self, problem: BlockProblem, response: sympy.Expr) -> None:
        operators = [problem.unperturbed, problem.perturbation, problem.labels]
        self.space, parts, self.metadata = Operator.align_operators(operators)
        self.unperturbed, self.hamiltonian, self.labels = parts
        self.response = response
        self._rotate_by_energy = self._create_picture(self.unperturbed)
        self._rotate_by_label = self._create_picture(self.labels)
        self._get_factor = cache(self._compute_factor)
        self._get_mean = cache(self._compute_word_mean)
        self._get_integral = cache(lambda word: self._divide_word(word, self._rotate_by_energy))
        self._get_preimage = cache(lambda word: self._divide_word(word, self._rotate_by_label))

    def _create_picture(self, generator: Terms) -> Callable[[Terms], Terms]:
        """The map from A to exp(iGt) A exp(-iGt), for G = `generator`."""
        angles = terms.multiply_by_scalar(generator, from_sympy.from_value(t)[0])

        def explain_errors(function: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return function(*arguments)
            except InputError as error:
                raise type(error)(
                    f"the energy differences of {self.to_operator(generator)!r} have no closed "
                    "form. Its terms must commute, and be linear in each boson number: write an "
                    f"anharmonic mode with Transition. In detail: {error}"
                ) from None

        conjugation = explain_errors(create_conjugation, self.space, angles)
        return lambda words: explain_errors(conjugation, words)

    def _compute_factor(self, basis: TimeBasisFunction) -> Scalar:
        if not basis.sine:
            return {}
        gap = to_real(scalars.get_frequency(basis))
        return from_sympy.from_real(-self.response.xreplace({GAP: gap}))

    def _compute_word_mean(self, word: Word) -> Terms:
        rotated = self._rotate_by_label({word: scalars.ONE})
        return terms.map_coefficients(rotated, scalars.get_constant_part)

    def _divide_word(self, word: Word, rotate_terms: Callable[[Terms], Terms]) -> Terms:
        coupling = [{word: scalars.ONE}, terms.scale_terms(self._get_mean(word), -1)]
        return terms.map_coefficients(
            rotate_terms(terms.add_terms(coupling)),
            lambda scalar: calculus.map_time_basis(scalar, self._get_factor),
        )

    def compute_bracket(self, a: Terms, b: Terms) -> Terms:
        return terms.compute_bracket(self.space, a, b)

    def compute_mean(self, operator: Terms) -> Terms:
        return _map_words(operator, self._get_mean)

    def compute_integral(self, operator: Terms) -> Terms:
        return _map_words(operator, self._get_integral)

    def compute_preimage(self, operator: Terms) -> Terms:
        """The M with i[labels, M] = `operator`, if that has no block-diagonal part."""
        return _map_words(operator, self._get_preimage)

    def sum_terms(self, summands: list[tuple[Fraction, Terms]]) -> Terms:
        return terms.add_terms(
            terms.scale_terms(words, fmpq(*weight.as_integer_ratio())) for weight, words in summands
        )

    def to_operator(self, words: Terms) -> Operator:
        """`words` with simplified coefficients."""
        reduced = terms.map_coefficients(words, lambda x: min(combine_fractions(x), x, key=len))
        return Operator(self.space, reduced, self.metadata.unsimplified)

    def list_denominators(self, generators: Iterable[Operator]) -> list[sympy.Expr]:
        """The irreducible factors that `generators` divide by, lowest order first."""
        symbols = {get_real_symbol(name): x for name, x in self.metadata.symbols.items()}
        bases = (
            base
            for generator in generators
            for base in sorted(
                {
                    b
                    for _, monomial in terms.list_keys(generator.words)
                    for b, k in monomial
                    if k < 0
                }
            )
            if base.names & self.to_operator(self.unperturbed).parameters
        )
        return [base.expr.xreplace(symbols) for base in dict.fromkeys(bases)]


def _map_words(operator: Terms, function: Callable[[Word], Terms]) -> Terms:
    """Apply the linear map whose image of each word is `function(word)`."""
    return terms.add_terms(
        terms.multiply_by_scalar(function(word), scalar) for word, scalar in operator.items()
    )
