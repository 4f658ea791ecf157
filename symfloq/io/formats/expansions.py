"""The formats of expansions and their checks."""

import numpy as np

from symfloq.algebra import Operator
from symfloq.drives.sequences import Sequence
from symfloq.evolution.frame import validate_gauge
from symfloq.expansion.checking import Check
from symfloq.expansion.float_series import FloatSeries
from symfloq.expansion.orders import ExpansionSeries
from symfloq.expansion.series import Expansion
from symfloq.io.codec import (
    Document,
    register_codec,
    require_shape,
)

FORMATS = {Expansion: "expansion", Check: "check"}


def _encode_check(check: Check) -> Document:
    document = {
        "errors": check.errors,
        "evolution_errors": check.evolution_errors,
        "period": check.period,
        "lattice": check.lattice,
        "cut_error": check.cut_error,
    }
    optional = {
        "extra_levels": check.extra_levels,
        "resonances": check.resonances,
        "is_typical": check.is_typical,
    }
    return document | {key: value for key, value in optional.items() if value}


@register_codec(_encode_check)
def _decode_check(
    errors: tuple[float, ...],
    evolution_errors: tuple[float, ...],
    period: float,
    lattice: str | None,
    cut_error: float | None,
    extra_levels: int = 0,
    resonances: tuple[tuple[str, float], ...] = (),
    is_typical: bool = False,
) -> Check:
    require_shape("evolution_errors", np.array(evolution_errors), len(errors))
    if not np.isfinite([errors, evolution_errors]).all():
        raise ValueError("an error is not finite")
    return Check(
        errors, evolution_errors, period, lattice, cut_error, extra_levels, resonances, is_typical
    )


def _encode_expansion(expansion: Expansion) -> Document:
    orders, (frequency, _) = range(expansion.order + 1), expansion.series.drive_options
    return {
        "model": expansion.model,
        "gauge": expansion.gauge,
        "t0": Operator.from_value(expansion.t0),
        "frequency": None if frequency is None else Operator.from_value(frequency),
        "harmonics": expansion.harmonics,
        "hamiltonian": [expansion.hamiltonian_term(n) for n in orders],
        "kick": [expansion.kick_term(n) for n in orders],
    } | ({"is_float": True} if isinstance(expansion.series, FloatSeries) else {})


@register_codec(_encode_expansion)
def _decode_expansion(
    model: Operator | Sequence,
    gauge: str,
    t0: Operator,
    frequency: Operator | None,
    harmonics: int | None,
    hamiltonian: list[Operator],
    kick: list[Operator | Sequence],
    is_float: bool = False,
) -> Expansion:
    series_type = FloatSeries if is_float else ExpansionSeries
    series = series_type(model, validate_gauge(gauge), t0, frequency, harmonics)
    return Expansion(series, restore_terms(series, hamiltonian, kick))


def restore_terms(
    series: ExpansionSeries, static: list[Operator], kick: list[Operator | Sequence]
) -> int:
    """Cache stored terms in `series`, so they are not derived again, and return their order."""
    if not static:
        raise ValueError("it has no terms")
    for order, terms in enumerate(zip(static, kick, strict=True)):
        series.terms["H", order], series.terms["K", order] = terms
    return len(static) - 1
