"""Nested brackets of lower-order operators: the candidates for each new order of a formula.

The operands are the static part H0, the drive V, and the kicks K_n and effective terms H_n of the
lower orders. A kick is dimensionless, so a bracket with the dimension of energy contains exactly
one other operand X. By the Jacobi identity, every such bracket is a sum of right-nested brackets
i[K_a, i[K_b, … X]]. Which of them occur, and with what weights, is fitted to learned frames.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, Literal, NamedTuple, Protocol

FramePart = Literal["kick", "hamiltonian"]
FRAME_PARTS: tuple[FramePart, FramePart] = ("kick", "hamiltonian")


class NestedBracket(NamedTuple):
    """i[K_a, i[K_b, … X]] for `kicks` (a, b, …). The operand X is "V", "H0", "H1", …"""

    kicks: tuple[int, ...]
    operand: str


BracketWeights = Mapping[NestedBracket, Fraction]


def list_candidate_brackets(part: FramePart, order: int) -> list[NestedBracket]:
    """All brackets whose integral (for the kick) or mean is of this `order` in 1/Ω."""
    power = order - (part == "kick")
    operands = [("H0", 0), ("V", 0), *((f"H{n}", n) for n in range(1, power))]
    brackets = [
        NestedBracket(k, name) for name, n in operands for k in _generate_compositions(power - n)
    ]
    return sorted(brackets, key=lambda bracket: (len(bracket.kicks), [-n for n in bracket.kicks]))


def _generate_compositions(total: int) -> Iterator[tuple[int, ...]]:
    """All tuples of positive integers whose sum is `total`."""
    if not total:
        yield ()
    for first in range(1, total + 1):
        yield from ((first, *rest) for rest in _generate_compositions(total - first))


class PeriodicCalculus(Protocol):
    """Operations on periodic operators, exact or sampled.

    The bracket is i[a, b]. The integral of f is that of f - ⟨f⟩, with the gauge's constant.
    """

    hamiltonian: Any

    def compute_bracket(self, a: Any, b: Any) -> Any: ...
    def compute_mean(self, operator: Any) -> Any: ...
    def compute_integral(self, operator: Any) -> Any: ...
    def sum_terms(self, terms: list[tuple[Fraction, Any]]) -> Any: ...


class BracketEvaluator:
    """Evaluates a formula on one model, order by order. `terms[part][n]` is the order n."""

    def __init__(self, calculus: PeriodicCalculus) -> None:
        self.calculus = calculus
        static = calculus.compute_mean(calculus.hamiltonian)
        drive = calculus.sum_terms([(Fraction(1), calculus.hamiltonian), (Fraction(-1), static)])
        zero = calculus.sum_terms([])
        self.terms: dict[FramePart, list[Any]] = {"kick": [zero], "hamiltonian": [static]}
        self._cache = {NestedBracket((), "V"): drive, NestedBracket((), "H0"): static}

    def _evaluate_bracket(self, bracket: NestedBracket) -> Any:
        if bracket not in self._cache:
            inner = self._evaluate_bracket(NestedBracket(bracket.kicks[1:], bracket.operand))
            kick = self.terms["kick"][bracket.kicks[0]]
            self._cache[bracket] = self.calculus.compute_bracket(kick, inner)
        return self._cache[bracket]

    def evaluate_sum(self, part: FramePart, weights: BracketWeights) -> Any:
        """The integral (for the kick) or the mean of a weighted sum of brackets."""
        calculus = self.calculus
        total = calculus.sum_terms([(w, self._evaluate_bracket(b)) for b, w in weights.items()])
        return calculus.compute_integral(total) if part == "kick" else calculus.compute_mean(total)

    def append_order(self, part: FramePart, weights: BracketWeights) -> None:
        """Define the next order of `part` by a weighted sum of brackets."""
        value = self.evaluate_sum(part, weights)
        if part == "hamiltonian":
            self._cache[NestedBracket((), f"H{len(self.terms[part])}")] = value
        self.terms[part].append(value)
