"""A model-independent formula for the Schrieffer-Wolff transformation, and its evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy

from symfloq.algebra import Operator
from symfloq.arguments import validate_integer
from symfloq.discovery import notation
from symfloq.discovery.blocks.calculus import GAP, BlockCalculus, BlockProblem
from symfloq.discovery.blocks.certificate import BlockCertificate, certify_blocks
from symfloq.discovery.brackets import BracketEvaluator, BracketWeights, FramePart
from symfloq.discovery.formula import NotCertifiedError, format_term_name

ENERGIES = sympy.symbols("E_a E_b")


def list_block_parts(order: int) -> list[tuple[FramePart, int]]:
    """The arguments of `list_candidate_brackets` for K1, H2, K2, H3, … through K at `order`.

    The brackets are those of a periodic drive with ⟨V⟩ as its static part. That part is of first
    order here, so the Hamiltonian's orders are numbered from 0.
    """
    parts: list[tuple[FramePart, int]] = []
    for n in range(1, order + 1):
        parts += [("kick", n), ("hamiltonian", n)]
    return parts[:-1]


@dataclass(frozen=True, repr=False)
class BlockFormula(notation.EquationDisplay):
    """K_n = I(sum of brackets) and H_n = ⟨sum of brackets⟩, for H = H0 + V and U = exp(iK).

    ⟨f⟩ is the block-diagonal part, and W = V - ⟨V⟩. I(f) multiplies each other matrix element f_ab
    by -i·response(E_a - E_b), with the energies E of H0.

    Attributes:
        response: The energy denominator, as a function of the symbol Delta.
        weights: The weight of each nested bracket in K_1, H_2, K_2, H_3, …
    """

    response: sympy.Expr
    weights: tuple[BracketWeights, ...]

    @property
    def order(self) -> int:
        """The highest power of V."""
        return (len(self.weights) + 1) // 2

    def to_order(self, order: int) -> BlockFormula:
        """Return the formula through V**`order`, which is between 0 and `self.order`."""
        order = validate_integer("the order", order, 0, self.order)
        return BlockFormula(self.response, self.weights[: len(list_block_parts(order))])

    def iterate_parts(self) -> Iterator[tuple[FramePart, int, BracketWeights]]:
        """(part, order, weights), numbered as by `list_block_parts`."""
        pairs = zip(list_block_parts(self.order), self.weights, strict=True)
        return ((part, n, weights) for (part, n), weights in pairs)

    def apply(self, hamiltonian: Any, blocks: Any) -> CertifiedBlocks:
        """Evaluate the formula on a model, and prove the result.

        Args:
            hamiltonian: The static operator H0 + V, finite or an infinite sum.
            blocks: H0; or an operator whose eigenspaces are the blocks, in which case H0 is the
                sum of the terms that commute with it.

        Returns:
            The model's exact generator and effective Hamiltonian, with their certificate.

        Raises:
            InputError: If an operator is not static and Hermitian, or H0's terms do not commute.
            NotCertifiedError: If the formula is wrong on it. `.best` has the lower orders.
        """
        return self.apply_to_problem(BlockProblem.from_model(hamiltonian, blocks))

    def apply_to_problem(self, problem: BlockProblem) -> CertifiedBlocks:
        """`apply`, for a model that is already split."""
        calculus = BlockCalculus(problem, self.response)
        evaluator = BracketEvaluator(calculus)
        for part, _, weights in self.iterate_parts():
            evaluator.append_order(part, weights)
        generators, effective = (
            evaluator.terms["kick"],
            evaluator.terms["hamiltonian"][: self.order],
        )
        certificate = certify_blocks(calculus, generators[1:], effective)
        if not certificate.holds:
            raise NotCertifiedError(
                f"the formula is refused on this model: {certificate.failure}",
                self.to_order(certificate.order).apply_to_problem(problem),
            )
        generator_terms = tuple(map(calculus.to_operator, generators))
        hamiltonian_terms = (problem.unperturbed, *map(calculus.to_operator, effective))
        denominators = tuple(calculus.list_denominators(generator_terms))
        return CertifiedBlocks(
            self, certificate, problem, generator_terms, hamiltonian_terms, denominators
        )

    def equations(self, latex: bool = False) -> dict[str, str]:
        """Return the right-hand sides of "K1", "K2", …, "H1", "H2", …, as text or LaTeX."""
        format_operand = notation.typeset_operand if latex else str

        def format_name(name: str) -> str:
            if name[0] == "H":
                return format_operand(f"H{int(name[1:]) + 1}")
            return format_operand("W" if name == "V" else name)

        sides = {"H1": r"\langle V \rangle" if latex else "⟨V⟩"} if self.order else {}
        for part, n, weights in self.iterate_parts():
            name = format_term_name(part, n + (part == "hamiltonian"))
            sides[name] = notation.format_right_side(part, weights, latex, format_name)
        return dict(sorted(sides.items(), key=lambda item: item[0][0] == "H"))

    def describe_notation(self) -> str:
        """The definitions of the symbols in `equations`."""
        response = self.response.xreplace({GAP: ENERGIES[0] - ENERGIES[1]})
        return (
            "⟨f⟩ is the block-diagonal part, W = V - H1, and between blocks "
            f"I(f)_ab = -i f_ab · {response}."
        )

    def __repr__(self) -> str:
        return super().__repr__() + f"\n{self.describe_notation()}" * bool(self.order)


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedBlocks:
    """A formula's exact generator and effective Hamiltonian on one model, with their certificate.

    Attributes:
        problem: The model, as `.unperturbed`, `.perturbation` and the `.labels` of the blocks.
        denominators: The symbolic energy differences that the orders divide by, up to a factor.
    """

    formula: BlockFormula
    certificate: BlockCertificate
    problem: BlockProblem
    generator_terms: tuple[Operator, ...]
    hamiltonian_terms: tuple[Operator, ...]
    denominators: tuple[sympy.Expr, ...]

    @property
    def certified_order(self) -> int:
        """The power of V through which the terms are proved, and truncated."""
        return self.certificate.order

    @cached_property
    def generator(self) -> Operator:
        """The Hermitian K. The anti-Hermitian S of exp(S) H exp(-S) is iK."""
        return Operator.sum_operators(self.generator_terms)

    @property
    def kick(self) -> Operator:
        """The `generator`, which is the kick of the learned frames."""
        return self.generator

    @cached_property
    def hamiltonian(self) -> Operator:
        """The effective Hamiltonian, H0 included."""
        return Operator.sum_operators(self.hamiltonian_terms)

    def generator_term(self, order: int) -> Operator:
        """Return the generator's term of order `order` in V. Order 0 is zero."""
        return self.get_term("kick", order)

    def hamiltonian_term(self, order: int) -> Operator:
        """Return the Hamiltonian's term of order `order` in V. Order 0 is H0."""
        return self.get_term("hamiltonian", order)

    def get_term(self, part: FramePart, order: int) -> Operator:
        """`generator_term(order)` or `hamiltonian_term(order)`, according to `part`."""
        terms = self.generator_terms if part == "kick" else self.hamiltonian_terms
        return terms[validate_integer("the order", order, 0, self.certified_order)]

    def __repr__(self) -> str:
        rows = (f"H{n} = {term!r}" for n, term in enumerate(self.hamiltonian_terms))
        return "\n".join([*rows, str(self.certificate)])

    def _repr_latex_(self) -> str:
        hamiltonian = self.hamiltonian._repr_latex_()
        return f"{self.formula._repr_latex_()}\n\n$H_\\mathrm{{eff}} =$ {hamiltonian}"
