"""The formats of critical points, critical lines and floating phases."""

from symfloq.io.codec import Document, register_codec, register_dataclass
from symfloq.phases.critical import CriticalLine, CriticalPoint
from symfloq.phases.floating import DensityWave, FloatingPhase
from symfloq.phases.transitions.results import Curve

FORMATS = {
    CriticalPoint: "critical point",
    CriticalLine: "critical line",
    FloatingPhase: "floating phase",
}

_POINT_KEYS = (
    *("along", "value", "error", "method", "sizes", "positions", "kind", "solver"),
    *("nu", "nu_error", "central_charge", "central_charge_error", "curves"),
)

register_dataclass(Curve, "quantity", "size", "points", "heights")


def _infer_kind(method: str) -> str:
    return "first_order" if method.startswith("first-order") else "continuous"


def _encode_point(point: CriticalPoint) -> Document:
    """Entries that have their default are left out."""
    defaults = {"kind": _infer_kind(point.method), "solver": "exact", "curves": ()}
    entries = ((key, getattr(point, key)) for key in _POINT_KEYS)
    return {key: value for key, value in entries if value != defaults.get(key)}


@register_codec(_encode_point)
def _decode_point(
    along: str,
    value: float,
    error: float,
    method: str,
    sizes: tuple[float, ...],
    positions: tuple[float, ...],
    kind: str | None = None,
    solver: str = "exact",
    nu: float | None = None,
    nu_error: float | None = None,
    central_charge: float | None = None,
    central_charge_error: float | None = None,
    curves: tuple[Curve, ...] = (),
) -> CriticalPoint:
    kind = kind or _infer_kind(method)
    exponents = nu, nu_error, central_charge, central_charge_error
    return CriticalPoint(
        along, value, error, method, sizes, positions, kind, solver, *exponents, curves
    )


register_dataclass(CriticalLine, "along", "over", "at", "found")
register_dataclass(DensityWave, "sites", "value", "momentum", "exponent", "truncation_error")
register_dataclass(
    FloatingPhase, "along", "cic", "cic_error", "bkt", "bkt_error", "momentum", "values", "waves"
)
