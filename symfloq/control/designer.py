"""The choice of a search for a problem, and the exact verification of what it finds."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.spaces.words import Word
from symfloq.control import strategies, verification
from symfloq.control.deviations import CoefficientDeviation
from symfloq.control.lattices import FiniteInstance
from symfloq.control.problem import DesignProblem
from symfloq.control.result import DriveDesign
from symfloq.control.search import Candidate, Search
from symfloq.control.strategies import SearchSettings
from symfloq.errors import InputError

DEFAULT_TOLERANCE = 1e-2
_DEFAULT_ORDER = 2
_MAX_EXACT_DIMENSION = 128
"""Up to this many states, derivatives of the dense propagator take under a second."""
_SIGNIFICANT_RATIO = 1.1
"""Errors within this ratio count as equal, since they belong to different lattices."""
_MAX_REFINED_ERROR = 0.1
"""With a larger exact error, the series may have chosen the wrong minimum."""
_MAX_REMAINDER_TERMS, _MIN_REMAINDER_WEIGHT = 40, 1e-2
_ROUNDING_ERROR = 1e-12


class Designer:
    """A problem with its finite forms: one for the verification, and a small one to search on."""

    def __init__(
        self, problem: DesignProblem, instance: FiniteInstance, settings: SearchSettings
    ) -> None:
        self._problem, self._instance, self._settings = problem, instance, settings
        self._finite = problem.restrict(instance.lattice, instance.couplings)
        self._small = problem.restrict(instance.small_lattice, instance.couplings)
        self._finite_units = strategies.compute_error_units(self._finite)
        self._weigh_word = _create_word_weights(problem, instance)

    def find_design(self, order: int | None, reach: int | None) -> DriveDesign:
        """Return the best design, with the default tolerance and without the fixed values."""
        problem, is_small = self._problem, self._small.register.dimension <= _MAX_EXACT_DIMENSION
        if problem.gate is not None or (
            is_small and order is None and not problem.model.is_infinite
        ):
            return self._search_exactly(None)
        try:
            design = self._search_series(_DEFAULT_ORDER if order is None else order)
        except InputError:  # as for a large pulse about a free axis, which has no toggling frame
            if order is not None or not is_small:
                raise
            design = self._search_exactly(None)
            return design if reach is None else self._search_frames(reach, design)
        if reach is not None:
            return self._search_frames(reach, design)
        error = _compute_total_error(design)
        is_accurate = error <= max(_SIGNIFICANT_RATIO * design.history[-1], self._settings.goal)
        if is_accurate or order is not None or not is_small:
            return design
        # A refinement on a complete graph would fit the particular couplings, and gain little.
        if error < _MAX_REFINED_ERROR and not self._instance.is_lattice:
            return design
        refined = self._search_exactly(design if error < _MAX_REFINED_ERROR else None)
        return refined if _SIGNIFICANT_RATIO * _compute_total_error(refined) < error else design

    def _get_point(self, design: DriveDesign) -> np.ndarray:
        return np.array([design.values[name] for name in self._problem.names])

    def _search_exactly(self, start: DriveDesign | None) -> DriveDesign:
        small, lattice = self._small, self._instance.small_lattice
        units = self._finite_units if lattice is None else strategies.compute_error_units(small)
        point = None if start is None else self._get_point(start)
        candidate = strategies.search_exactly(small, units, self._settings, point)
        return self._verify_candidate(
            candidate, "exact gradients" + (f" on {lattice!r}" if lattice else "")
        )

    def _search_series(self, order: int) -> DriveDesign:
        model = strategies.create_series_model(self._problem, order, self._weigh_word)
        units = strategies.compute_error_units(self._problem, self._weigh_word)
        candidate = self._settings.find_best(self._problem, model, units)
        return self._verify_candidate(candidate, f"series of order {order}", model)

    def _search_frames(self, reach: int, start: DriveDesign) -> DriveDesign:
        point, units = self._get_point(start), strategies.compute_error_units(self._problem)
        model = strategies.create_frame_model(self._problem, reach, units, point)
        candidate = Search(self._problem, model, units).descend(point, self._settings.goal)
        return self._verify_candidate(candidate, f"local frames of reach {reach}", model)

    def _verify_candidate(
        self, candidate: Candidate, method: str, model: CoefficientDeviation | None = None
    ) -> DriveDesign:
        problem, point, scale = self._problem, candidate.point, candidate.scale
        exact = verification.verify_design(self._finite, point, scale, self._finite_units)
        terms = []
        if model is not None:
            terms = model.list_differences(point, scale)
        elif exact.overlap is not None:
            terms = verification.list_differences(
                self._finite, point, exact.overlap, _MAX_REMAINDER_TERMS
            )
        return DriveDesign(
            dict(zip(problem.names, point.tolist(), strict=True)),
            dict(problem.bounds),
            scale,
            exact.error,
            exact.infidelity,
            dict(zip(problem.nominal_errors, exact.sensitivities.tolist(), strict=True)),
            DEFAULT_TOLERANCE,
            _sum_largest_terms(terms, _ROUNDING_ERROR / problem.compute_duration(point)[0]),
            method,
            None if self._instance.lattice is None else repr(self._instance.lattice),
            np.array(candidate.history),
        )


def _compute_total_error(design: DriveDesign) -> float:
    """Return the exact value of what the search minimizes."""
    return float(np.linalg.norm([design.error, *design.sensitivities.values()]))


def _create_word_weights(
    problem: DesignProblem, instance: FiniteInstance
) -> Callable[[Word], float]:
    """Return the norm of each word, which on a complete graph includes its couplings."""
    if instance.is_lattice or (graph := instance.lattice) is None:
        return lambda word: 1.0

    @cache
    def weigh_word(word: Word) -> float:
        operator = problem.create_word(word)
        finite = operator.on(graph).substitute_values(instance.couplings)
        return float(np.linalg.norm(list(finite.evaluate_coefficients().values())))

    return weigh_word


def _sum_largest_terms(terms: list[tuple[Operator, float, float]], noise: float) -> Operator:
    """Sum triples (word, coefficient, weight), rounded to three digits."""
    largest = sorted(terms, key=lambda term: -abs(term[1]) * term[2])[:_MAX_REMAINDER_TERMS]
    threshold = max([noise, *(_MIN_REMAINDER_WEIGHT * abs(c) * w for _, c, w in largest[:1])])
    kept = [float(f"{c:.3g}") * word for word, c, w in largest if abs(c) * w > threshold]
    total = Operator.sum_operators(kept) if kept else Operator.from_value(0)
    return Operator(total.space, total.words, replace(total.metadata, digits=3))
