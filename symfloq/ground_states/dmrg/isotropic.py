"""The first state of an entangled chain with full spin rotation symmetry.

Every multiplet has a state of the least |Sz|, and with that charge conserved, sweeps at a large
bond dimension are several times faster. Further starts matter only if they lead to another order.
"""

from collections import defaultdict
from math import prod

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.sites import spin_letters
from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.mps import MatrixProductState
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.ground_states.dmrg.tenpy_chain import DMRGProblem, DMRGRun
from symfloq.symmetry.detection import Terms, get_spin_letter

_MIN_BOND, _MIN_TRUNCATION_ERROR = 48, 1e-6
"""Charges pay off above this bond dimension, which a first stage with this error will exceed."""
_MAX_TOTAL_SPIN = 1.6
"""A larger spin, as of a ferrimagnet, is far more entangled at the least |Sz| than at the most."""
_PROFILE_TOLERANCE = 0.05
"""Two states have one order if the energies of all couplings agree within this part of the norm."""


def solve_with_magnetisation(
    first: DMRGRun, terms: Terms, register: Register
) -> tuple[DMRGRun, bool]:
    """Converge the run `first`, or replace it by a lower state of the least |Sz|.

    Returns:
        The converged run, and whether it replaces `first`.
    """
    problem, dims = first.problem, register.dims
    max_bond = min(problem.settings.bond_dimension, prod(dims[: len(dims) // 2]) // 2)
    axes = spin_letters.X, spin_letters.Y, spin_letters.Z
    components: list[Terms] = [
        {((i, get_spin_letter(dim, axis)),): 0.5 if dim == 2 else 1.0 for i, dim in enumerate(dims)}
        for axis in axes
    ]

    def needs_charges(run: DMRGRun) -> bool:
        if max_bond <= _MIN_BOND or run.truncation_error < _MIN_TRUNCATION_ERROR:
            return False
        state = run.extract_state()
        spin = [
            sum(c * state.compute_word_expectation(word, register) for word, c in part.items())
            for part in components
        ]
        return bool(np.linalg.norm(spin) <= _MAX_TOTAL_SPIN)

    if not first.minimize_energy(should_stop=needs_charges).is_pruned:
        return first, False
    sector = ChargeSector([(components[2], (sum(dims) - len(dims)) % 2 / 2)], register)
    run = DMRGRun(DMRGProblem(terms, register, problem.settings, sector), None, is_growing=True)
    run.perturb_sites(range(len(dims)), 0.1, 1.0)
    if run.minimize_energy(target_energy=first.energy).energy > first.energy:
        return first.minimize_energy(), False
    return run.remove_charges(problem), True


def has_same_order(terms: SiteTerms, first: MatrixProductState, second: MatrixProductState) -> bool:
    """Return whether the terms on each set of sites have nearly equal energies in both states."""
    differences: dict[tuple[int, ...], float] = defaultdict(float)
    norms: dict[tuple[int, ...], float] = defaultdict(float)
    for word, norm in terms.compute_norms().items():
        factors = {site: terms.matrices[index] for site, index in word}
        difference = first.compute_expectation(factors) - second.compute_expectation(factors)
        differences[tuple(factors)] += terms.weights[word] * difference.real
        norms[tuple(factors)] += norm
    return all(abs(differences[sites]) <= _PROFILE_TOLERANCE * norms[sites] for sites in norms)
