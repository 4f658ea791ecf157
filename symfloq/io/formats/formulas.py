"""The formats of bracket formulas. A certified frame is certified again when it is loaded."""

from fractions import Fraction
from typing import Any

import sympy

from symfloq.algebra import Operator
from symfloq.discovery.blocks.calculus import GAP
from symfloq.discovery.blocks.formula import BlockFormula, CertifiedBlocks
from symfloq.discovery.brackets import BracketWeights, NestedBracket, list_candidate_brackets
from symfloq.discovery.formula import MAX_ORDER, CertifiedFrame, Formula
from symfloq.drives.sequences import Sequence
from symfloq.evolution.frame import validate_gauge
from symfloq.io.codec import (
    Document,
    register_codec,
)

FORMATS = {
    Formula: "formula",
    CertifiedFrame: "certified frame",
    BlockFormula: "block formula",
    CertifiedBlocks: "certified blocks",
}

_WeightRows = list[tuple[tuple[int, ...], str, int, int]]
"""For each bracket: its kick orders, its operand, and its weight's numerator and denominator."""


def _encode_weights(weights: BracketWeights) -> list[Any]:
    return [[*bracket, *weight.as_integer_ratio()] for bracket, weight in weights.items()]


def _decode_weights(rows: _WeightRows) -> BracketWeights:
    if not all(denominator for *_, denominator in rows):
        raise ValueError("a weight has the denominator 0")
    return {NestedBracket(orders, operand): Fraction(p, q) for orders, operand, p, q in rows}


def _encode_formula(formula: Formula) -> Document:
    return {
        "gauge": formula.gauge,
        "kick": list(map(_encode_weights, formula.kicks)),
        "hamiltonian": list(map(_encode_weights, formula.hamiltonians)),
    }


@register_codec(_encode_formula)
def _decode_formula(gauge: str, kick: list[_WeightRows], hamiltonian: list[_WeightRows]) -> Formula:
    kicks, hamiltonians = (tuple(map(_decode_weights, rows)) for rows in (kick, hamiltonian))
    return _validate_brackets(Formula(validate_gauge(gauge), kicks, hamiltonians))


def _validate_brackets[T: (Formula, BlockFormula)](formula: T) -> T:
    for part, order, weights in formula.iterate_parts():
        if order > MAX_ORDER or not weights.keys() <= set(list_candidate_brackets(part, order)):
            raise ValueError(f"order {order} of its {part} contains an invalid bracket")
    return formula


def encode_certified_frame(frame: CertifiedFrame) -> Document:
    """The entries that a discovery shares with a certified frame."""
    return {"formula": frame.formula, "model": frame.calculus.model}


@register_codec(encode_certified_frame)
def _decode_certified_frame(formula: Formula, model: Operator | Sequence) -> CertifiedFrame:
    return formula.apply(model)


def _encode_block_formula(formula: BlockFormula) -> Document:
    return {"response": formula.response, "weights": list(map(_encode_weights, formula.weights))}


@register_codec(_encode_block_formula)
def _decode_block_formula(response: sympy.Expr, weights: list[_WeightRows]) -> BlockFormula:
    response = response.xreplace(dict.fromkeys(response.free_symbols, GAP))
    return _validate_brackets(BlockFormula(response, tuple(map(_decode_weights, weights))))


def encode_certified_blocks(blocks: CertifiedBlocks) -> Document:
    """The entries that a block discovery shares with certified blocks."""
    problem = blocks.problem
    return {"formula": blocks.formula, "model": problem.model, "blocks": problem.labels}


@register_codec(encode_certified_blocks)
def _decode_certified_blocks(
    formula: BlockFormula, model: Operator, blocks: Operator
) -> CertifiedBlocks:
    return formula.apply(model, blocks)
