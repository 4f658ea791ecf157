"""The format of heating rates."""

from symfloq.dynamics.heating.result import HeatingRate
from symfloq.io.codec import register_dataclass

FORMATS = {HeatingRate: "heating rate"}

register_dataclass(
    HeatingRate,
    *("rate", "sampling_error", "broadening_error", "size_error", "harmonic_rates", "power"),
    *("beta", "frequency", "broadening", "source", "site_count", "samples", "failure"),
)
