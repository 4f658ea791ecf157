"""Beam search of a term library for the few terms whose sum fits a column of samples.

Candidate terms are so highly correlated that greedy selection fails. A beam of sums therefore grows
term by term, and its best sums are improved by exchanging terms. In a relaxed exchange, the
derivatives of the remaining terms by their exponents and constants join the fit, so that several
approximately correct terms can be corrected together.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import leastsq

from symfloq.regression.library import TermLibrary
from symfloq.regression.rounding import round_constant, solve_least_squares
from symfloq.regression.terms import CandidateTerm, evaluate_monomial

TermSet = tuple[CandidateTerm, ...]

_RANK_TOLERANCE = 1e-11
"""A unit vector whose orthogonal part is smaller counts as linearly dependent."""
_MAX_PEAK = 0.9999
"""The largest entry of a tuned term's unit column. A pole on one sample would fit any outlier."""


def _orthonormalize_rows(rows: list[np.ndarray], length: int) -> np.ndarray:
    """Orthonormal rows with the span of the unit vectors `rows`, which have this `length`."""
    if not rows:
        return np.empty((0, length))
    factored, _, reflectors, _, _ = lapack.dgeqp3(np.array(rows).T)
    rank = np.count_nonzero(np.abs(factored.diagonal()) > _RANK_TOLERANCE)
    return lapack.dorgqr(factored[:, :rank], reflectors[:rank])[0].T


def _normalize_vector(values: np.ndarray) -> np.ndarray:
    return values / blas.dnrm2(values)  # Unlike a sum of squares, this does not overflow.


class BeamSearch:
    """Finds and scores sums of terms.

    Args:
        x: Parameter values, of shape (parameters, samples).
        y: The target value of each sample.
        weights: The weight of each sample.
        noise: An RMS misfit below this level does not improve the score.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, noise: float) -> None:
        self.x, self.weights, self.target = x, weights, y * weights
        self.min_misfit = max(len(y) * noise**2, 1e-28 * (self.target @ self.target))
        self.logarithms = [np.log(np.abs(row)) for row in x if row.all()]
        self.scores: dict[TermSet, float] = {}
        # The stages of a search revisit the same terms and sums many times.
        self.get_column = cache(lambda term: _normalize_vector(term.evaluate(x) * weights))
        self._get_cost = cache(lambda term: term.cost)
        self._get_pruned, self._get_tuned = cache(self._prune_terms), cache(self._tune_constants)

    def _project_target(self, rows: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """An orthonormal basis of `rows`, and the part of the target orthogonal to it."""
        basis = _orthonormalize_rows(rows, len(self.target))
        residual = self.target - (basis @ self.target) @ basis
        return basis, residual - (basis @ residual) @ basis

    def compute_residual(self, terms: TermSet) -> np.ndarray:
        return self._project_target([self.get_column(term) for term in terms])[1]

    def score_terms(self, terms: TermSet) -> float:
        """Twice the description length of the samples, in nats. Lower is better."""
        if terms not in self.scores:
            residual = self.compute_residual(terms)
            misfit = max(residual @ residual, self.min_misfit) / (self.target @ self.target)
            freedom = len(residual) - len(terms)
            self.scores[terms] = freedom * math.log(misfit) + sum(map(self._get_cost, terms))
        return self.scores[terms]

    def rank_sums(self, sums: Iterable[TermSet]) -> list[TermSet]:
        """The distinct `sums`, best score first."""
        return sorted(dict.fromkeys(tuple(sorted(set(s))) for s in sums), key=self.score_terms)

    def find_additions(
        self, library: TermLibrary, terms: TermSet, count: int, relax: bool = False
    ) -> list[CandidateTerm]:
        """The `count` best terms to add to `terms`, whose derivatives join the fit if `relax`."""
        rows = [self.get_column(term) for term in terms]
        if relax:
            rows += [row for term in terms for row in self._compute_tangents(term)]
        basis, residual = self._project_target(rows)
        pairs = sorted(
            p for block in library for p in block.find_best_terms(basis, residual, count)
        )
        return [term for _, term in pairs[:count]]

    def _compute_tangents(self, term: CandidateTerm) -> list[np.ndarray]:
        """The normalized derivatives of a term by its exponents and by its factor's constant."""
        rows = [self.get_column(term) * logarithm for logarithm in self.logarithms]
        if term.has_factor:
            perturbed = term.factor._replace(constant=term.factor.constant * (1 + 1e-6))
            rows.append(self.get_column(term._replace(factor=perturbed)) - self.get_column(term))
        return [row / norm for row in rows if (norm := np.linalg.norm(row)) > 0]

    def generate_sums(
        self, library: TermLibrary, max_terms: int, width: int, refined_count: int
    ) -> Iterator[TermSet]:
        """The best sums so far, as a beam of this `width` grows to `max_terms` terms.

        At each size, the `refined_count` best sums exchange terms and tune their constants.
        """
        search = cache(
            lambda terms, relax: self.find_additions(library, terms, max(width, 3), relax)
        )

        def get_additions(terms: TermSet, relax: bool = False) -> list[CandidateTerm]:
            return search(tuple(sorted(terms)), relax and bool(terms))

        def exchange_terms(terms: TermSet, relax: bool = False) -> TermSet:
            for _ in range(3):
                previous = set(terms)
                for _ in range(len(terms)):
                    terms = (*terms[1:], get_additions(terms[1:], relax)[0])
                if set(terms) == previous:
                    break
            return terms

        if sum(block.norms.size for block in library) <= min(40, len(self.target) - 2):
            terms = [block.get_term(*k) for block in library for k in np.ndindex(block.norms.shape)]
            yield self._get_pruned(self._drop_insignificant(sorted(terms)))
        beam: list[TermSet] = [()]
        for size in range(1, max_terms + 1):
            beam = self.rank_sums((*old, new) for old in beam for new in get_additions(old))
            yield self._get_pruned(beam[0])
            can_relax = size * (len(self.logarithms) + 2) <= 0.8 * len(self.target)
            for current in beam[:refined_count] if size > 1 else ():
                for relax in (False, True)[: 1 + can_relax]:
                    improved = exchange_terms(exchange_terms(current, True) if relax else current)
                    beam = self.rank_sums([*beam, improved])
                    yield self._get_pruned(beam[0])
            tuned = list(map(self._get_tuned, beam[: refined_count * (1 if size > 1 else 3)]))
            yield self._get_pruned(self.rank_sums(tuned)[0])
            # Terms with free constants overfit, and would displace the true terms from the beam.
            rounded = [s for s in tuned if not any(term.factor.is_decimal for term in s)]
            beam = self.rank_sums([*beam, *rounded])[:width]

    def _drop_insignificant(self, terms: list[CandidateTerm]) -> TermSet:
        """Backward elimination of the terms within two standard errors of zero."""
        while terms:
            design = np.array([*map(self.get_column, terms)]).T
            values, errors = solve_least_squares(design, self.target)
            if (z_scores := np.abs(values) / errors).min() > 2:
                break
            del terms[z_scores.argmin()]
        return tuple(terms)

    def _prune_terms(self, terms: TermSet) -> TermSet:
        """`terms` without those whose removal lowers the score."""
        shorter = [terms[:k] + terms[k + 1 :] for k in range(len(terms))]
        best = min([*shorter, terms], key=self.score_terms)
        return terms if best is terms else self._get_pruned(best)

    def _tune_constants(self, terms: TermSet) -> TermSet:
        """`terms` with the constants in their factors optimized, if that lowers the score."""
        factors = sorted({term.factor for term in terms if term.has_factor})
        freedom = len(self.target) - len(terms) - len(factors)
        if not factors or freedom < 3:
            return terms
        fixed_rows = [self.get_column(term) for term in terms if not term.has_factor]
        monomials = [
            (factors.index(term.factor), evaluate_monomial(self.x, term.powers) * self.weights)
            for term in terms
            if term.has_factor
        ]

        def compute_residual(constants: np.ndarray) -> np.ndarray:
            values = [f.evaluate(self.x, constants[k : k + 1])[0] for k, f in enumerate(factors)]
            rows = [_normalize_vector(values[k] * monomial) for k, monomial in monomials]
            is_finite = np.isfinite(rows).all()
            return self._project_target(fixed_rows + rows)[1] if is_finite else self.target

        start, max_calls = [factor.constant for factor in factors], 12 * (len(factors) + 1) ** 2
        constants, covariance, info, _, _ = leastsq(
            compute_residual, start, full_output=True, xtol=1e-15, maxfev=max_calls
        )
        if covariance is None:
            return terms
        variance = max(info["fvec"] @ info["fvec"], self.min_misfit) / freedom
        errors = np.sqrt(np.abs(variance * covariance.diagonal()))
        updated = {}
        for factor, value, error in zip(factors, constants, errors, strict=True):
            number = round_constant(value, max(error, 1e-13 * abs(value)))
            constant = float(str(number)) if number.is_Float else float(number)
            updated[factor] = factor._replace(constant=constant, is_decimal=number.is_Float)
        tuned = tuple(term._replace(factor=updated.get(term.factor, term.factor)) for term in terms)
        peaks = [np.abs(self.get_column(term)).max() for term in tuned if term not in terms]
        return self.rank_sums([terms, tuned])[0] if np.less(peaks, _MAX_PEAK).all() else terms
