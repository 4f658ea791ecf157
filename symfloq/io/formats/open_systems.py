"""The formats of Lindbladians, their expansions and their exact solutions."""

from math import isqrt

from symfloq.algebra import Operator
from symfloq.drives.lindbladian import Lindbladian
from symfloq.drives.sequences import Sequence
from symfloq.evolution.frame import validate_gauge
from symfloq.evolution.open_systems import OpenFloquetSolution
from symfloq.expansion.open_systems import LindbladianExpansion, to_generator_model
from symfloq.expansion.orders import ExpansionSeries, TruncatedSeries
from symfloq.io.codec import ComplexArray, Document, register_codec, require_shape
from symfloq.io.formats.expansions import restore_terms

FORMATS = {
    Lindbladian: "lindbladian",
    LindbladianExpansion: "lindbladian expansion",
    OpenFloquetSolution: "open floquet solution",
}


@register_codec(lambda lindbladian: {"generator": lindbladian.generator})
def _decode_lindbladian(generator: Operator) -> Lindbladian:
    return Lindbladian.from_generator(generator)


def _encode_expansion(expansion: LindbladianExpansion) -> Document:
    truncated, orders = expansion.superoperators, range(expansion.order + 1)
    return {
        "model": expansion.model,
        "gauge": truncated.gauge,
        "t0": truncated.series.t0,
        "frequency": truncated.series.drive_options[0],
        "harmonics": truncated.harmonics,
        "generator": [truncated.hamiltonian_term(n) for n in orders],
        "kick": [truncated.kick_term(n) for n in orders],
    }


@register_codec(_encode_expansion)
def _decode_expansion(
    model: Lindbladian,
    gauge: str,
    t0: Operator,
    frequency: Operator | None,
    harmonics: int | None,
    generator: list[Operator],
    kick: list[Operator | Sequence],
) -> LindbladianExpansion:
    series = ExpansionSeries(
        to_generator_model(model), validate_gauge(gauge), t0, frequency, harmonics
    )
    return LindbladianExpansion(TruncatedSeries(series, restore_terms(series, generator, kick)))


@register_codec(lambda solution: {"propagator": solution.propagator, "period": solution.period})
def _decode_solution(propagator: ComplexArray, period: float) -> OpenFloquetSolution:
    size = isqrt(len(propagator)) ** 2
    return OpenFloquetSolution(require_shape("propagator", propagator, size, size), period)
