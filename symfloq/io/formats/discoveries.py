"""The format of discoveries. A discovery's formula is certified again when it is loaded."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.discovery.blocks.discover import BlockDiscovery
from symfloq.discovery.blocks.formula import CertifiedBlocks
from symfloq.discovery.brackets import FramePart, NestedBracket
from symfloq.discovery.coupling_scan import LearnedTerm
from symfloq.discovery.formula import CertifiedFrame, Formula
from symfloq.discovery.result import Discovery, Evidence, StrongDriveDiscovery, get_field_values
from symfloq.discovery.sidebands import SidebandFit, SidebandLaw
from symfloq.discovery.strong_drive import StrongDrive
from symfloq.discovery.weights import WeightFit
from symfloq.io.codec import (
    Document,
    converter,
    register_codec,
    require_shape,
)
from symfloq.io.formats import fits, learned_frames  # noqa: F401  (they register nested types)
from symfloq.io.formats.formulas import encode_certified_blocks, encode_certified_frame
from symfloq.learning import LearnedFrame
from symfloq.regression.fitted_expressions import SampleTable
from symfloq.regression.operator_fit import FittedTerm

FORMATS = {
    StrongDriveDiscovery: "strong drive discovery",
    Discovery: "discovery",
    BlockDiscovery: "block discovery",
}


def _encode_weight_fit(fit: WeightFit) -> Document:
    return {
        "part": fit.part,
        "order": fit.order,
        "candidates": fit.candidates,
        "error": fit.error,
        "polished": fit.polished,
        "measured": [[*key, *pair, key in fit.probed] for key, pair in fit.measured.items()],
    }


@register_codec(_encode_weight_fit)
def _decode_weight_fit(
    part: FramePart,
    order: int,
    candidates: int,
    error: float,
    polished: bool,
    measured: list[tuple[tuple[int, ...], str, float, float, bool]],
) -> WeightFit:
    """The exact weights are stored with the formula, and `_join_evidence` fills them in."""
    estimates = {NestedBracket(*row[:2]): row[2:4] for row in measured}
    probed = tuple(NestedBracket(*row[:2]) for row in measured if row[4])
    return WeightFit(part, order, {}, estimates, candidates, probed, error, polished)


def _encode_term(term: LearnedTerm) -> Document:
    return {
        "part": term.part,
        "order": term.order,
        "agrees": term.agrees,
        "wave": Operator.from_value(term.wave),
        "law": Operator.from_value(term.law),
        "fit": term.fit,
        "scan": [term.frequencies, term.scan],
    }


@register_codec(_encode_term)
def _decode_term(
    part: FramePart,
    order: int,
    agrees: bool,
    wave: sympy.Expr,
    law: sympy.Expr,
    fit: FittedTerm,
    scan: np.ndarray,
) -> LearnedTerm:
    return LearnedTerm(part, order, wave, law, agrees, fit, *require_shape("scan", scan, 2, None))


def _encode_evidence(evidence: Evidence) -> Document:
    return {field.name: getattr(evidence, field.name) for field in fields(Evidence)}


@register_codec(_encode_evidence)
def _decode_evidence(
    values: dict[str, float],
    frames: int,
    probes: int,
    readings: tuple[WeightFit, ...],
    frame: LearnedFrame | None,
    **rest: Any,
) -> Evidence:
    return Evidence(values, readings, frame, frames, probes)


def _join_evidence(certified: CertifiedFrame | CertifiedBlocks, document: Document) -> Document:
    """The fields of `certified`, and those of the evidence in `document` with exact weights."""
    evidence = converter.structure(document, Evidence)
    pairs = zip(evidence.readings, certified.formula.iterate_parts(), strict=True)
    readings = tuple(replace(fit, weights=dict(weights)) for fit, (_, _, weights) in pairs)
    return get_field_values(certified) | get_field_values(evidence) | {"readings": readings}


def _encode_discovery(discovery: Discovery) -> Document:
    return {
        **encode_certified_frame(discovery),
        **_encode_evidence(discovery),
        "terms": discovery.terms,
        "table": discovery.table,
        "couplings": list(discovery.couplings.items()),
        **({"from_network": True} if discovery.from_network else {}),
    }


@register_codec(_encode_discovery)
def _decode_discovery(
    terms: tuple[LearnedTerm, ...],
    table: SampleTable | None,
    couplings: list[tuple[sympy.Expr, float]],
    from_network: bool = False,
    **rest: Any,
) -> Discovery:
    for term in terms:
        require_shape("amplitudes", term.fit.amplitudes, table.x.shape[1] if table else 0)
    return Discovery(
        **_join_evidence(converter.structure(rest, CertifiedFrame), rest),
        terms=terms,
        table=table,
        couplings=dict(couplings),
        from_network=from_network,
    )


def _encode_strong_drive_discovery(discovery: StrongDriveDiscovery) -> Document:
    return {
        "formula": discovery.formula,
        "model": discovery.strong_drive.model,
        "rotation": discovery.rotation,
        "harmonics": discovery.harmonics,
        "sideband_law": list(discovery.sidebands.law),
        "indices": discovery.sidebands.indices,
        "amplitudes": discovery.sidebands.amplitudes,
        **_encode_evidence(discovery),
    }


@register_codec(_encode_strong_drive_discovery)
def _decode_strong_drive_discovery(
    formula: Formula,
    model: Operator,
    rotation: Operator,
    harmonics: int,
    sideband_law: tuple[sympy.Expr, int, int, sympy.Expr],
    indices: np.ndarray,
    amplitudes: np.ndarray,
    **rest: Any,
) -> StrongDriveDiscovery:
    require_shape("amplitudes", amplitudes, len(require_shape("indices", indices, None)), None)
    strong_drive, law = StrongDrive(model, rotation, harmonics), SidebandLaw(*sideband_law)
    entries = _join_evidence(strong_drive.apply_formula(formula, law), rest)
    sidebands = SidebandFit(law, indices, amplitudes)
    return StrongDriveDiscovery.from_fields(entries, strong_drive, sidebands)


def _encode_block_discovery(discovery: BlockDiscovery) -> Document:
    return {
        **encode_certified_blocks(discovery),
        **_encode_evidence(discovery),
        "responses": discovery.responses,
        "model_responses": discovery.model_responses,
    }


@register_codec(_encode_block_discovery)
def _decode_block_discovery(
    responses: np.ndarray, model_responses: np.ndarray, **rest: Any
) -> BlockDiscovery:
    return BlockDiscovery(
        **_join_evidence(converter.structure(rest, CertifiedBlocks), rest),
        responses=require_shape("responses", responses, 3, None),
        model_responses=require_shape("model_responses", model_responses, 3, None),
    )
