"""The formats of Schrieffer-Wolff transformations, their operators and their checks."""

from math import isfinite
from typing import Any

from symfloq.algebra import Operator
from symfloq.arguments import validate_integer
from symfloq.expansion.blocks.checking import SpectrumCheck
from symfloq.expansion.blocks.diagonalization import BlockDiagonalization, restore_diagonalization
from symfloq.expansion.blocks.ladder_sums import (
    EncodedFactor,
    EncodedTerm,
    LadderRecord,
    LadderSum,
)
from symfloq.expansion.blocks.number_operator import NumberOperator
from symfloq.io.codec import Document, converter, register_codec, register_dataclass

FORMATS = {
    BlockDiagonalization: "block diagonalization",
    NumberOperator: "number operator",
    SpectrumCheck: "spectrum check",
}

_MAX_SLOTS = 10_000


def _validate_check(check: SpectrumCheck) -> None:
    if not check.errors or not all(map(isfinite, check.errors)):
        raise ValueError("its entry 'errors' must hold finite numbers")


register_dataclass(
    SpectrumCheck,
    "errors",
    "level_count",
    "smallest_denominator",
    "denominator_description",
    "lattice",
    validate=_validate_check,
)


def _encode_number_operator(operator: NumberOperator) -> Document:
    keys = "template", "variables", "slots", "factors", "terms"
    return dict(zip(keys, operator.ladder_sum.to_record(), strict=True))


@register_codec(_encode_number_operator)
def _decode_number_operator(
    template: Operator,
    variables: list[Operator],
    slots: int,
    factors: list[EncodedFactor],
    terms: list[EncodedTerm],
) -> NumberOperator:
    slots = validate_integer("its entry 'slots'", slots, 1, _MAX_SLOTS)
    record = LadderRecord(template, variables, slots, factors, terms)
    return NumberOperator(LadderSum.from_record(record))


def _encode_diagonalization(result: BlockDiagonalization) -> Document:
    return {
        "unperturbed": result.series.unperturbed,
        "perturbation": result.series.perturbation,
        "conserved": result.series.conserved,
        "harmonics": result.harmonics,
        "hamiltonian": [result.hamiltonian_term(order) for order in range(result.order + 1)],
    }


@register_codec(_encode_diagonalization)
def _decode_diagonalization(
    unperturbed: Operator,
    perturbation: Operator,
    conserved: list[Operator] | None,
    harmonics: int | None,
    hamiltonian: list[Any],
) -> BlockDiagonalization:
    """The Hamiltonian's terms are not derived again."""
    if not hamiltonian:
        raise ValueError("its entry 'hamiltonian' has no terms")
    terms: list[Any] = [
        converter.structure(term, NumberOperator if "factors" in term else Operator)
        for term in hamiltonian
    ]
    return restore_diagonalization(unperturbed, perturbation, conserved, harmonics, terms)
