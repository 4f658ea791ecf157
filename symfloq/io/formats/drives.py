"""The format of the drive of a stored frame."""

from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, parse
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.parsing.serialization import decode_terms, encode_terms
from symfloq.drives.components import to_expression, to_time_function
from symfloq.drives.drive import Drive
from symfloq.io.codec import (
    Document,
    converter,
    register_codec,
    require_shape,
)
from symfloq.limits import require_memory

_BYTES_PER_FLAG = 30
"""An element of `active` is a list item in memory, and then the text "false, " in two copies."""


def _encode_drive(drive: Drive) -> Document:
    description = f"the file of a drive of {len(drive.is_active)} steps"
    require_memory(_BYTES_PER_FLAG * drive.is_active.size, description)
    return {
        **converter.unstructure(drive.register),
        "frequency": drive.frequency,
        "harmonic": drive.max_harmonic,
        "operators": [str(operator) for operator in drive.operators],
        "functions": [
            encode_terms(Operator.from_value(to_expression(shape)))
            for shape in drive.time_functions
        ],
        "durations": drive.durations if drive.frequency else None,
        "active": drive.is_active,
        "pulses": [[index, encode_terms(generator)] for index, generator in drive.pulses],
    }


@register_codec(_encode_drive)
def _decode_drive(
    frequency: np.ndarray | None,
    harmonic: int,
    operators: list[str],
    functions: list[Any],
    durations: np.ndarray | None,
    active: np.ndarray,
    pulses: list[tuple[int, Any]],
    **register_entries: Any,
) -> Drive:
    durations = np.array([np.inf]) if frequency is None else np.asarray(durations)
    step_count = len(require_shape("durations", durations, None))
    return Drive(
        register=converter.structure(register_entries, Register),
        frequency=None if frequency is None else float(frequency),
        max_harmonic=harmonic,
        weights=tuple(
            {word: weight.real for word, weight in parse(text).evaluate_coefficients().items()}
            for text in operators
        ),
        time_functions=tuple(
            to_time_function(to_real(decode_terms(terms).words[()])) for terms in functions
        ),
        durations=durations,
        is_active=require_shape("active", active, step_count, len(functions)).astype(bool),
        pulses=tuple((index, decode_terms(terms)) for index, terms in pulses),
    )
