"""The formats of toggling-frame tables and of comparisons with the exact solution."""

import sympy

from symfloq.algebra import Operator
from symfloq.expansion.comparison import Comparison
from symfloq.expansion.toggling_table import TogglingTable
from symfloq.io.codec import ComplexArray, Document, register_codec, require_shape

FORMATS = {TogglingTable: "toggling table", Comparison: "comparison"}


def _encode_table(table: TogglingTable) -> Document:
    durations = list(map(Operator.from_value, table.durations))
    return {"durations": durations, "operators": table.operators}


@register_codec(_encode_table)
def _decode_table(durations: list[sympy.Expr], operators: list[Operator]) -> TogglingTable:
    if not durations or len(durations) != len(operators):
        raise ValueError("it needs one operator for each duration")
    return TogglingTable(tuple(durations), tuple(operators))


def _encode_comparison(result: Comparison) -> Document:
    matrices = {"series": result.series_hamiltonian + 0j, "exact": result.exact_hamiltonian + 0j}
    return matrices | {"order": result.order, "cycles": result.cycles, "period": result.period}


@register_codec(_encode_comparison)
def _decode_comparison(
    series: ComplexArray, exact: ComplexArray, order: int, cycles: int, period: float
) -> Comparison:
    require_shape("series", series, len(series), len(series))
    return Comparison(series, require_shape("exact", exact, *series.shape), order, cycles, period)
