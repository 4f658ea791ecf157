"""The result of `compute_heating_rate`."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class HeatingRate:
    """The rate Γ at which the energy of H_F relaxes: dE/dt = Γ (E at infinite temperature - E).

    Attributes:
        rate: Γ, the sum of `harmonic_rates`.
        sampling_error: The standard error of the random vectors; 0 if all states were summed.
        broadening_error: The correction by which Γ was extrapolated to zero broadening.
        size_error: The change of Γ from a smaller lattice, or None if the model is finite.
        harmonic_rates: The contribution of the transitions at mΩ, for m = 1, 2, ...
        power: dE/dt of the whole system, in the Gibbs state of `beta`.
        beta: The inverse temperature.
        frequency: Ω.
        broadening: The standard deviation of the kernel that replaces the delta function.
        source: The order of the series, or the kind of frame.
        site_count: The number of sites.
        samples: The number of random vectors; 0 if all states were summed.
        failure: Why the golden rule gives no rate for this system, or None.
    """

    rate: float
    sampling_error: float
    broadening_error: float
    size_error: float | None
    harmonic_rates: tuple[float, ...]
    power: float
    beta: float
    frequency: float
    broadening: float
    source: str
    site_count: int
    samples: int
    failure: str | None

    @property
    def error(self) -> float:
        """The three errors in quadrature. That of the golden rule itself is not among them."""
        return math.hypot(self.sampling_error, self.broadening_error, self.size_error or 0)

    def __repr__(self) -> str:
        size = "not estimated" if self.size_error is None else f"{self.size_error:.1e}"
        return (
            f"heating rate {self.rate:.3e} ± {self.error:.1e} ({self.source}, "
            f"{self.site_count} sites, beta = {self.beta:g})\n"
            f"errors: sampling {self.sampling_error:.1e}, broadening {self.broadening_error:.1e}, "
            f"lattice size {size}" + (f"\nNOT a rate: {self.failure}" if self.failure else "")
        )
