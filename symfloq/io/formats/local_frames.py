"""The format of local frames."""

from dataclasses import replace
from typing import Any

import numpy as np

import symfloq.io.formats.operators  # noqa: F401  (registers Operator and Sequence)
from symfloq.algebra import Operator
from symfloq.drives.sequences import Sequence
from symfloq.evolution.frame import validate_gauge
from symfloq.io.codec import Document, register_codec, require_shape
from symfloq.learning.local.frame import LocalFrame
from symfloq.learning.local.window import DISPLAY_DIGITS

FORMATS = {LocalFrame: "local frame"}


def _set_digits(model: Any, digits: int | None) -> Any:
    """Set the digits that are shown. An operator is saved with only those."""
    if isinstance(model, Sequence):
        return model.map_operators(lambda operator: _set_digits(operator, digits))
    return Operator(model.space, model.words, replace(model.metadata, digits=digits))


def _encode_frame(frame: LocalFrame) -> Document:
    return {
        "model": frame.model,
        "values": dict(frame.values),
        "reach": frame.reach,
        "gauge": frame.gauge,
        "frequency": frame.frequency,
        "hamiltonian": _set_digits(frame.hamiltonian, None),
        "kick": _set_digits(frame.kick_operator, None),
        "residual": frame.residual,
        "residual_error": frame.residual_error,
        "discarded_weight": frame.discarded_weight,
        "failure": frame.failure,
        "history": frame.history,
    }


@register_codec(_encode_frame)
def _decode_frame(
    model: Operator | Sequence,
    values: dict[str, float],
    reach: int,
    gauge: str,
    frequency: float | None,
    hamiltonian: Operator,
    kick: Operator | Sequence,
    residual: float,
    residual_error: float,
    discarded_weight: float,
    failure: str | None,
    history: np.ndarray,
) -> LocalFrame:
    if not model.is_infinite or not model.parameters <= values.keys():
        raise ValueError("its model is not an infinite sum with a value for each parameter")
    return LocalFrame(
        model,
        values,
        reach,
        validate_gauge(gauge),
        frequency,
        _set_digits(hamiltonian, DISPLAY_DIGITS),
        _set_digits(kick, DISPLAY_DIGITS),
        residual,
        residual_error,
        discarded_weight,
        failure,
        require_shape("history", history, None),
    )
