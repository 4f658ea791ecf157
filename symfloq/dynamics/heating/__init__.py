"""The heating rate of a periodic drive, by the golden rule for the dressed Hamiltonian."""

from symfloq.dynamics.heating.rate import compute_heating_rate
from symfloq.dynamics.heating.result import HeatingRate

__all__ = ["HeatingRate", "compute_heating_rate"]
