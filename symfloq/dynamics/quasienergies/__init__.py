"""Floquet modes over a parameter grid: their solution, their tracking and their resonances."""

from symfloq.dynamics.quasienergies.sweep import sweep_quasienergies

__all__ = ["sweep_quasienergies"]
