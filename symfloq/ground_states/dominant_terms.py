"""Rescaling of conserved terms that are orders of magnitude larger than the rest of H.

Solver tolerances are relative to the norm of H. Let H = D + R with [D, R] = 0, and let the gap of D
exceed 2‖R‖. Then the ground level of H is that of R within the ground level of D, and λD + R has
the same one for every λ that keeps this inequality. Solving with a small λ keeps the norm of D out
of the tolerances, and its rounding error out of the gap.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.sites.boson import BosonMode
from symfloq.errors import ConvergenceError, InputError, TooLargeError
from symfloq.ground_states.dmrg.charges import ChargeSector, convert_constraints
from symfloq.ground_states.dmrg.classical_chain import solve_classical_level
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.exact.solver import ExactSolver
from symfloq.ground_states.multiplet import Multiplet
from symfloq.symmetry.constraints import Constraint
from symfloq.symmetry.detection import (
    Factors,
    Terms,
    drop_truncated_words,
    is_commuting,
    is_diagonal,
)

_DOMINANCE_RATIO = 1e3
"""Each term of D exceeds ‖R‖ by this factor. Less dominant terms cost too few digits to matter."""
_RESCALED_GAP = 5.0
"""The gap of λD over ‖R‖. Excitations of R cost at most 2‖R‖, and those of λD then 3‖R‖ or more."""
_MAX_CLUSTER_DIMENSION = 2**20
"""D is diagonalized on each cluster of coupled sites, which must be cheap also beside DMRG."""


class RescaledOperators(NamedTuple):
    """H = offsets + Σ weights[point, q]·operators[q], for excitation energies below `max_gap`."""

    operators: list[Terms]
    offsets: np.ndarray
    max_gap: float


def rescale_dominant_terms(
    operators: Sequence[Terms],
    weights: np.ndarray,
    register: Register,
    constraints: Sequence[Constraint] = (),
) -> RescaledOperators:
    """Scale down the dominant conserved terms of Σ weights[point, q]·operators[q].

    D must lie in one operator, whose weight has the same sign at all points. Its ground level
    and its gap are those within `constraints`.
    """
    max_weights, max_gap = abs(weights).max(axis=0, initial=0), np.inf
    operators, constants = _subtract_constraints(operators, max_weights, register, constraints)
    rescaled, offsets = list(operators), weights @ constants
    word_norms = [
        {word: compute_norm_bound({word: c}, register) for word, c in terms.items()}
        for terms in operators
    ]
    norms = max_weights * [sum(values.values()) for values in word_norms]
    if not norms.any():
        return RescaledOperators(rescaled, offsets, max_gap)
    q = int(norms.argmax())
    if len(operators) == 1 and max(word_norms[q].values()) <= _DOMINANCE_RATIO * min(
        word_norms[q].values()
    ):
        return RescaledOperators(rescaled, offsets, max_gap)
    terms, other_operators = dict(operators[q]), [*operators[:q], *operators[q + 1 :]]
    sign = float(np.sign(weights[0, q]))
    min_weight = (sign * weights[:, q]).min()
    words = sorted(terms, key=word_norms[q].__getitem__, reverse=True)
    term_norms = np.array([word_norms[q][word] for word in words])
    tail_norms = np.append(term_norms[:0:-1].cumsum()[::-1], 0)
    rest_norms = max_weights[q] * tail_norms + np.delete(norms, q).sum()
    is_dominant = (min_weight * term_norms > _DOMINANCE_RATIO * rest_norms) & (rest_norms > 0)
    for last_index in np.flatnonzero(is_dominant):
        dominant = {word: sign * terms[word] for word in words[: last_index + 1]}
        rest = {word: terms[word] for word in words[last_index + 1 :]}
        # Operators that commute have truncations that commute only if one of them is diagonal.
        if any(
            isinstance(register.algebras[site], BosonMode) and not is_diagonal(((site, letter),))
            for word in dominant
            for site, letter in word
        ):
            break
        others = rest, *other_operators, *(constraint.terms for constraint in constraints)
        if all(is_commuting(dominant, other, register) for other in others):
            energy, gap = _solve_clusters(dominant, register, constraints)
            if min_weight * gap > _RESCALED_GAP * rest_norms[last_index]:
                factor = float(_RESCALED_GAP * rest_norms[last_index] / (min_weight * gap))
                terms |= {word: factor * terms[word] for word in dominant}
                offsets += (1 - factor) * energy * abs(weights[:, q])
                max_gap = _RESCALED_GAP / 2 * rest_norms[last_index] if factor else max_gap
    rescaled[q] = {word: c for word, c in terms.items() if c}
    return RescaledOperators(rescaled, offsets, max_gap)


def _subtract_constraints(
    operators: Sequence[Terms],
    max_weights: np.ndarray,
    register: Register,
    constraints: Sequence[Constraint],
) -> tuple[list[Terms], np.ndarray]:
    """Replace a dominant multiple of a constrained operator, such as ωN, by its value.

    Returns:
        The remaining operators, and the constant that was removed from each.
    """
    operators, constants = list(operators), np.zeros(len(operators))
    for constraint, q in product(constraints, range(len(operators))):
        charge = {word: c for word, c in constraint.terms.items() if word}
        terms = dict(operators[q])
        if not charge or not charge.keys() <= terms.keys():
            continue
        ratio = float(np.median([(terms[word] / c).real for word, c in charge.items()]))
        for word, c in charge.items():
            difference = terms.pop(word) - ratio * c
            if abs(difference) > 1e-15 * abs(ratio * c):
                terms[word] = difference
        reduced = [*operators[:q], terms, *operators[q + 1 :]]
        rest_norm = max_weights @ [compute_norm_bound(other, register) for other in reduced]
        norm = max_weights[q] * abs(ratio) * compute_norm_bound(charge, register)
        if norm > _DOMINANCE_RATIO * rest_norm > 0:
            operators = reduced
            constants[q] -= ratio * constraint.terms.get((), 0).real
    return operators, constants


def _solve_clusters(
    terms: Terms, register: Register, constraints: Sequence[Constraint]
) -> tuple[float, float]:
    """Compute the ground energy and the gap of `terms`; the gap is 0 if it cannot be computed."""
    # scipy.cluster is slow to import, and most Hamiltonians have no dominant terms.
    from scipy.cluster.hierarchy import DisjointSet

    if all(map(is_diagonal, terms)):
        with suppress(InputError):  # The constraints are not additive, or the sector is empty.
            charges = convert_constraints(constraints)
            sector = ChargeSector(charges, register) if charges else None
            site_terms = SiteTerms.from_words(terms, register)
            if level := solve_classical_level(site_terms, register.dims, sector):
                return level.solution.energy, level.gap
    active_sites = {site for word in terms for site, _ in word}
    constrained_sites = {site for c in constraints for word in c.terms for site, _ in word}
    clusters, energy, gap = DisjointSet(active_sites | constrained_sites), 0.0, np.inf
    for group in [constrained_sites, *({site for site, _ in word} for word in terms)]:
        for site in group:
            clusters.merge(min(group), site)
    for sites in (subset for subset in clusters.subsets() if subset & active_sites):
        positions = {site: position for position, site in enumerate(sorted(sites))}
        local_dims = tuple(register.dims[site] for site in positions)
        if prod(local_dims) > _MAX_CLUSTER_DIMENSION:
            return 0.0, 0.0
        algebras = tuple(register.algebras[site] for site in positions)
        local_constraints = [
            replace(c, terms=_restrict_terms(c.terms, positions)) for c in constraints
        ]
        try:
            solver = ExactSolver(
                _restrict_terms(terms, positions),
                Register((len(sites),), local_dims, algebras),
                local_constraints if sites & constrained_sites else (),
            )
            energy, gap = energy + solver.full_level.energies[0], min(gap, solver.gap)
        except ConvergenceError, InputError, TooLargeError:
            return 0.0, 0.0
    return energy, gap


def _restrict_terms(terms: Terms, positions: dict[int, int]) -> dict[Factors, complex]:
    """Return the constant and the terms on the keys of `positions`, moved to its values."""
    return {
        tuple((positions[site], letter) for site, letter in word): c
        for word, c in terms.items()
        if all(site in positions for site, _ in word)
    }


class RescaledSolver(ExactSolver):
    """Exact diagonalization after rescaling. Add `offset` to the energies of its levels."""

    def __init__(
        self, terms: Terms, register: Register, constraints: Sequence[Constraint] = ()
    ) -> None:
        terms = drop_truncated_words(terms, register)
        (rescaled,), offsets, self._max_gap = rescale_dominant_terms(
            [terms], np.ones((1, 1)), register, constraints
        )
        super().__init__(rescaled, register, constraints)
        self.offset, self._original = float(offsets[0]), (terms, register, constraints)

    @cached_property
    def gap(self) -> float:
        """The gap of H. One above `max_gap` excites D, and is computed without rescaling."""
        gap = super().gap
        return gap if gap <= self._max_gap else ExactSolver(*self._original).gap

    @cached_property
    def multiplet(self) -> Multiplet:
        """The nearly degenerate lowest states of H."""
        multiplet = super().multiplet
        is_valid = multiplet.splitting + multiplet.gap <= self._max_gap
        return multiplet if is_valid else ExactSolver(*self._original).multiplet
