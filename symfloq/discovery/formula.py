"""A model-independent formula for the kick and the effective Hamiltonian, and its evaluation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from symfloq.algebra import Operator
from symfloq.discovery import notation
from symfloq.discovery.brackets import FRAME_PARTS, BracketEvaluator, BracketWeights, FramePart
from symfloq.discovery.certificate import Certificate, certify_terms
from symfloq.discovery.exact_calculus import ExactCalculus, PiecewiseOperator
from symfloq.drives.sequences import Sequence
from symfloq.errors import InputError, PartialResultError

MAX_ORDER = 5
"""Order 6 contains the weight 1/30240, which frames in double precision do not determine."""


class NotCertifiedError(PartialResultError):
    """A formula could not be fitted or proved. `best` has the certified lower orders."""


@dataclass(frozen=True, repr=False)
class Formula(notation.EquationDisplay):
    """K_n = I(sum of brackets) and H_n = ⟨sum of brackets⟩, for H = H0 + V(t) with ⟨V⟩ = 0.

    ⟨f⟩ is the mean over a period. I(f) is the integral of f - ⟨f⟩ over time: from 0 in the Magnus
    gauge, and of zero mean in the van Vleck gauge.

    Attributes:
        gauge: "magnus" or "van_vleck".
        kicks: The weight of each nested bracket in K_1, K_2, …
        hamiltonians: The same for H_1, H_2, …
    """

    gauge: str
    kicks: tuple[BracketWeights, ...]
    hamiltonians: tuple[BracketWeights, ...]

    @property
    def order(self) -> int:
        """The highest order in 1/Ω."""
        return len(self.kicks)

    def to_order(self, order: int) -> Formula:
        """Truncate the formula.

        Args:
            order: The highest order to keep.

        Returns:
            The formula through that order.

        Raises:
            InputError: If `order` is not between 0 and `self.order`.
        """
        if order not in range(self.order + 1):
            raise InputError(f"this formula has the orders 0 to {self.order}; got {order!r}.")
        return Formula(self.gauge, self.kicks[:order], self.hamiltonians[:order])

    def iterate_parts(self) -> Iterator[tuple[FramePart, int, BracketWeights]]:
        """(part, order, weights) for K1, H1, K2, …: each depends only on earlier ones."""
        for n, pair in enumerate(zip(self.kicks, self.hamiltonians, strict=True), 1):
            yield from ((part, n, weights) for part, weights in zip(FRAME_PARTS, pair, strict=True))

    def apply(self, hamiltonian: Any) -> CertifiedFrame:
        """Evaluate the formula on a model, and prove the result.

        Args:
            hamiltonian: A periodic operator (finite, an infinite sum or abstract), or a sequence.

        Returns:
            The model's exact kick and effective Hamiltonian, with their certificate.

        Raises:
            InputError: If the model is not Hermitian and periodic, or contains an instant pulse.
            NotCertifiedError: If the formula is wrong on it. `.best` has the lower orders.
        """
        calculus = ExactCalculus(hamiltonian, self.gauge)
        evaluator = BracketEvaluator(calculus)
        for part, _, weights in self.iterate_parts():
            evaluator.append_order(part, weights)
        kicks = evaluator.terms["kick"]
        effective = [pieces[0] for pieces in evaluator.terms["hamiltonian"]]
        certificate = certify_terms(calculus, kicks[1:], effective)
        if not certificate.holds:
            raise NotCertifiedError(
                f"the formula is refused on this model: {certificate.failure}",
                self.to_order(certificate.order).apply(hamiltonian),
            )
        return CertifiedFrame(self, certificate, calculus, tuple(kicks), tuple(effective))

    def describe_notation(self) -> str:
        """The definitions of the symbols in `equations`."""
        constant = "from 0" if self.gauge == "magnus" else "with zero mean"
        return f"⟨f⟩ is the mean over a period, and I(f) the integral of f - ⟨f⟩ {constant}."

    def equations(self, nested: bool = False, latex: bool = False) -> dict[str, str]:
        """Write the formula as equations.

        Args:
            nested: Whether to substitute the lower orders, leaving only H0 and V.
            latex: Whether to write LaTeX instead of plain text.

        Returns:
            The right-hand side for each of "K1", "K2", …, "H1", "H2", …
        """
        sides: dict[str, str] = {}
        format_operand = notation.typeset_operand if latex else str

        def format_name(name: str) -> str:
            return sides[name] if nested and name in sides else format_operand(name)

        for part, n, weights in self.iterate_parts():
            sides[format_term_name(part, n)] = notation.format_right_side(
                part, weights, latex, format_name
            )
        return dict(sorted(sides.items(), key=lambda item: item[0][0] == "H"))


def certify_on_models(
    formula: Any, models: list[Any], apply_formula: Callable[[Any, Any], Any]
) -> tuple[Any, str | None]:
    """The result on the last of `models`, through the order that holds on all, and any failure.

    A probe among the models certifies the brackets that vanish on the user's model.
    """
    reason = None
    for model in models:
        try:
            result = apply_formula(formula, model)
        except NotCertifiedError as error:
            if error.best is None:
                raise
            result, reason = error.best, error.reason
        formula = result.formula
    return result, reason


def format_term_name(part: FramePart, order: int) -> str:
    """The name of an order of `part` in a formula, such as "K2" or "H1"."""
    return f"{part[0].upper()}{order}"


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedFrame:
    """A formula's exact kick and effective Hamiltonian on one model, with their certificate."""

    formula: Formula
    certificate: Certificate
    calculus: ExactCalculus
    kick_pieces: tuple[PiecewiseOperator, ...]
    hamiltonian_terms: tuple[Operator, ...]

    @property
    def certified_order(self) -> int:
        """The order through which the kick and the Hamiltonian are proved, and truncated."""
        return self.certificate.order

    @cached_property
    def kick(self) -> Operator | Sequence:
        """K(t); for a drive in steps, a sequence with K during each step."""
        terms = [(Fraction(1), pieces) for pieces in self.kick_pieces]
        return self.calculus.join_pieces(self.calculus.sum_terms(terms))

    @cached_property
    def hamiltonian(self) -> Operator:
        """The effective Hamiltonian."""
        return Operator.sum_operators(self.hamiltonian_terms)

    def kick_term(self, order: int) -> Operator | Sequence:
        """Get one order of the kick.

        Args:
            order: The power of 1/Ω.

        Returns:
            The term; for a drive in steps, a sequence with the term during each step.

        Raises:
            InputError: If `order` is not between 0 and `certified_order`.
        """
        return self.calculus.join_pieces(self.kick_pieces[self.formula.to_order(order).order])

    def hamiltonian_term(self, order: int) -> Operator:
        """Get one order of the effective Hamiltonian.

        Args:
            order: The power of 1/Ω.

        Returns:
            The term, as a static operator.

        Raises:
            InputError: If `order` is not between 0 and `certified_order`.
        """
        return self.hamiltonian_terms[self.formula.to_order(order).order]

    def get_term(self, part: FramePart, order: int) -> Operator | Sequence:
        """`kick_term(order)` or `hamiltonian_term(order)`, according to `part`."""
        return self.kick_term(order) if part == "kick" else self.hamiltonian_term(order)

    def __repr__(self) -> str:
        return f"K = {self.kick!r}\nH_F = {self.hamiltonian!r}\n{self.certificate}"

    def _repr_latex_(self) -> str:
        return f"{self.formula._repr_latex_()}\n\n$H_F =$ {self.hamiltonian._repr_latex_()}"
