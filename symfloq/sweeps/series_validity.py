"""Sweeps of a high-frequency expansion: its Hamiltonian and its truncation error at each point."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import jv

from symfloq.algebra import Lattice, Operator, Register
from symfloq.algebra.coefficients import periodicity
from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.sites import BosonMode
from symfloq.drives.finite_lattices import resolve_sites
from symfloq.drives.periodic import detect_frequency
from symfloq.drives.sequences import get_operators
from symfloq.errors import InputError
from symfloq.sweeps.site_norms import SiteNorms

_SERIES_TOLERANCE = 0.01
"""The largest accepted ratio of the omitted orders to the effective Hamiltonian."""
_ESTIMATE_HARMONICS = 8
"""Harmonics that suffice for the norm of an omitted order, whose length grows fast with more."""


def build_effective_hamiltonian(expansion: Any, sites: Any) -> Operator:
    """Return the expansion's Hamiltonian, restricted to the lattice `sites` if it is infinite."""
    if not expansion.model.is_infinite:
        return expansion.hamiltonian
    sites = resolve_sites(get_operators(expansion.model), sites)
    if not isinstance(sites, Lattice) or sites.shape is None:
        raise InputError("the expansion is infinite. Give it a lattice, as in sites=Chain(12).")
    if all(sites.periodic):
        return expansion.hamiltonian.on(sites)
    return expansion.on(sites).hamiltonian  # an open edge has additional terms


def estimate_series_error(
    expansion: Any, fixed: Mapping[str, float], points: Mapping[str, np.ndarray], register: Register
) -> dict[str, np.ndarray]:
    """Return the variables `series_error` and `series_holds`, with one entry per point.

    The error is the norm of the next two orders, plus that of the truncated harmonics, over the
    norm of the effective Hamiltonian. Orders are taken in pairs, since alternate ones often vanish.
    It is the maximum over sites, and excludes the conserved part of the Hamiltonian, so that a
    large term which does not enter the corrections cannot mask them.

    The series holds if the error is small and the omitted orders are below the last two retained
    corrections: near a resonance, a weak drive gives terms that are small but growing.
    """
    order, truncated = expansion.order, expansion.truncate_harmonics(_ESTIMATE_HARMONICS)
    boson_dims = [a.levels or 2 for a in register.algebras if isinstance(a, BosonMode)]
    norms = SiteNorms(expansion.model, fixed, points, max(boson_dims, default=2))
    # The omitted orders are needed only as numbers, so they are not derived in the fixed symbols.
    numerical = truncated.fix_parameters(fixed)

    def sum_order_norms(*orders: int) -> np.ndarray:
        terms = (
            (numerical if n > order else truncated).hamiltonian_term(n) for n in orders if n > 0
        )
        return sum(map(norms.compute_norms, terms), np.zeros(norms.shape))

    with np.errstate(all="ignore"):
        error_norms = omitted_norms = sum_order_norms(order + 1, order + 2)
        retained_norms = sum_order_norms(order - 1, order)
        if expansion.harmonics:
            error_norms = omitted_norms + _estimate_harmonic_error(
                expansion, norms, {**fixed, **points}
            )
        scale = norms.compute_norms(expansion.hamiltonian, remove_conserved=True)
        error = np.where(error_norms == 0, 0, error_norms / scale).max(axis=1, initial=0)
    is_decreasing = ((omitted_norms <= retained_norms) | (retained_norms == 0)).all(axis=1)
    return {"series_error": error, "series_holds": (error <= _SERIES_TOLERANCE) & is_decreasing}


def _estimate_harmonic_error(
    expansion: Any, norms: SiteNorms, arguments: Mapping[str, Any]
) -> np.ndarray:
    """Estimate the first-order term ‖[V, H]‖/(nΩ) of the harmonics V above the cutoff n."""
    model, cutoff = expansion.model, expansion.harmonics
    functions = [detect_frequency(model)[0], *periodicity.collect_modulation_indices(model)]
    values = abs(vectorize(functions, list(arguments))(*arguments.values()))
    retained_weights = (jv(np.arange(-cutoff, cutoff + 1), values[:, 1:, None]) ** 2).sum(axis=2)
    amplitude = np.sqrt((1 - retained_weights).clip(0).sum(axis=1))
    commutator_norms = (
        norms.compute_norms(model.substitute_values({TIME: 0}), remove_conserved=True) ** 2
    )
    return (amplitude / (cutoff * values[:, 0]))[:, None] * commutator_norms * norms.is_driven
