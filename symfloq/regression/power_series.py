"""Power series m·(c0 + c1·r + c2·r² + …) in a small monomial r, as perturbation theory gives."""

import numpy as np

from symfloq.regression.beam_search import BeamSearch, TermSet
from symfloq.regression.library import TermLibrary
from symfloq.regression.rounding import solve_least_squares
from symfloq.regression.terms import CandidateTerm

_MAX_TERM_RATIO = 0.1
"""At every sample, each of a series' first terms is at most this fraction of the one before."""
_TRIAL_LENGTH = 4
"""The number of terms at which candidate series are compared."""


def find_series(search: BeamSearch, monomials: TermLibrary, length: int) -> TermSet:
    """The first `length` terms of the convergent series that fits best; none if there is none."""
    candidates = [
        _extend_series(first, second, length)
        for first in search.find_additions(monomials, (), 2)
        for second in search.find_additions(monomials, (first,), 6)
        if second != first
    ]
    return min(
        (terms for terms in candidates if _is_convergent(search, terms)),
        key=lambda terms: search.score_terms(terms[:_TRIAL_LENGTH]),
        default=(),
    )


def _extend_series(first: CandidateTerm, second: CandidateTerm, length: int) -> TermSet:
    step = np.subtract(second.powers, first.powers)
    return tuple(CandidateTerm(tuple((first.powers + k * step).tolist())) for k in range(length))


def _is_convergent(search: BeamSearch, terms: TermSet) -> bool:
    """Whether the first three of `terms` decrease quickly, with their fitted coefficients."""
    design = np.array([*map(search.get_column, terms)]).T
    if not np.isfinite(design).all():
        return False
    design = design[:, :_TRIAL_LENGTH]
    magnitudes = np.abs(design * solve_least_squares(design, search.target)[0])[:, :3]
    return bool((magnitudes[:, 1:] <= _MAX_TERM_RATIO * magnitudes[:, :-1]).all())
