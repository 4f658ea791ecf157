"""The fit of the bracket weights of one order to learned frames."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import sympy
from scipy.linalg import null_space
from scipy.optimize import linprog

from symfloq.algebra import Operator, X, Y, Z, t
from symfloq.discovery.brackets import FramePart, NestedBracket, list_candidate_brackets
from symfloq.discovery.frequency_scan import FrameScan
from symfloq.errors import ConvergenceError
from symfloq.regression.noise import compute_rms
from symfloq.regression.rounding import (
    CONFIDENCE_SIGMAS,
    find_simplest_fraction,
    solve_least_squares,
)

MAX_MISFIT = 1e-4
"""The largest relative misfit of an order. A wrong fraction or a missing bracket gives more."""
_WEIGHT_RESOLUTION = 4e-7
"""Closer weights are not distinguished. This separates all denominators up to 1,000."""


def create_probe_model(rng: np.random.Generator, static_scale: float) -> Operator:
    """A random two-spin model with two harmonics, on which no bracket vanishes by symmetry."""
    sites = [(Operator.from_value(1), X(site), Y(site), Z(site)) for site in (0, 1)]
    words = [first * second for first, second in itertools.product(*sites)][1:]
    shapes = [static_scale, sympy.cos(t), sympy.sin(t), sympy.cos(2 * t) / 2, sympy.sin(2 * t) / 2]
    return Operator.sum_operators(
        shape * Operator.sum_operators(int(k) * word for k, word in zip(row, words, strict=True))
        for shape, row in zip(shapes, rng.integers(-9, 10, (len(shapes), len(words))), strict=True)
    )


@dataclass(frozen=True)
class WeightFit:
    """The fitted bracket weights of one order of the kick or of the effective Hamiltonian.

    Attributes:
        weights: The rounded weight of each bracket that occurs.
        measured: The fitted weight of each, with its standard error.
        candidates: The number of candidate brackets.
        probed: The brackets that vanish on the user's model, and were fitted on the probes alone.
        error: The relative misfit on a probe model that was held out of the fit.
        polished: Whether any of the frames was polished.
    """

    part: FramePart
    order: int
    weights: dict[NestedBracket, Fraction]
    measured: dict[NestedBracket, tuple[float, float]]
    candidates: int
    probed: tuple[NestedBracket, ...]
    error: float
    polished: bool


def fit_orders(
    parts: Sequence[tuple[FramePart, int]],
    model_scan: FrameScan | None,
    probe_scans: Sequence[FrameScan],
) -> tuple[list[WeightFit], str | None]:
    """The fits of `parts` in turn, up to the first that fails, and that failure's message."""
    fits: list[WeightFit] = []
    for part, order in parts:
        try:
            fits.append(fit_weights(part, order, model_scan, probe_scans))
        except ConvergenceError as error:
            return fits, str(error)
        for scan in filter(None, [model_scan, *probe_scans]):
            scan.evaluator.append_order(part, fits[-1].weights)
    return fits, None


def fit_weights(
    part: FramePart, order: int, model_scan: FrameScan | None, probes: Sequence[FrameScan]
) -> WeightFit:
    """The shortest sum of brackets that fits all scans. The first of `probes` is held out.

    Raises:
        ConvergenceError: If no sum fits.
    """
    brackets, scans = (
        list_candidate_brackets(part, order),
        list(filter(None, [*probes, model_scan])),
    )
    held_out, *problems = (_build_problem(scan, part, order, brackets) for scan in scans)
    design, target = (np.concatenate(arrays) for arrays in zip(*problems, strict=True))
    support = _find_sparsest_support(design, target, [len(bracket.kicks) for bracket in brackets])
    noise = _estimate_systematic_error(design[:, support], target)
    values, errors = solve_least_squares(design[:, support], target, noise)
    # No test for chance matches is needed, since a wrong fraction fails the certificate.
    widths = np.maximum(CONFIDENCE_SIGMAS * errors, _WEIGHT_RESOLUTION)
    fractions = list(map(find_simplest_fraction, values - widths, values + widths, strict=True))
    error, training_error = (
        compute_rms(y - matrix[:, support] @ np.array(fractions, float)) / compute_rms(y)
        for matrix, y in (held_out, (design, target))
    )
    if not (misfit := max(training_error, error)) <= MAX_MISFIT:
        raise ConvergenceError(
            f"no sum of brackets fits the learned {part} at order {order}: the smallest relative "
            f"misfit is {misfit:.1e}"
        )
    selected = [brackets[k] for k in support]
    return WeightFit(
        part,
        order,
        {bracket: weight for bracket, weight in zip(selected, fractions, strict=True) if weight},
        {bracket: (float(values[k]), float(errors[k])) for k, bracket in enumerate(selected)},
        len(brackets),
        tuple(brackets[k] for k in support if model_scan and not problems[-1][0][:, k].any()),
        error,
        any(scan.polished for scan in scans[1:]),
    )


def _build_problem(
    scan: FrameScan, part: FramePart, order: int, brackets: list[NestedBracket]
) -> tuple[np.ndarray, np.ndarray]:
    """The values of `brackets` as columns, and the learned term, both over that term's error."""
    term, error = scan.estimate_term(part, order)
    values = np.array([scan.evaluator.evaluate_sum(part, {b: Fraction(1)}) for b in brackets])
    design = values.reshape(len(brackets), -1).view(float).T
    design[:, np.abs(design).max(axis=0) < 1e-15] = 0
    return design / error, term.ravel().view(float) / error


def _estimate_systematic_error(design: np.ndarray, target: np.ndarray) -> float:
    """The noise to assume. The learner's errors are smooth, and average out only in part."""
    values, _ = solve_least_squares(design, target)
    return compute_rms(target - design @ values) * max(5.0, np.sqrt(len(target) / 10))


def _find_sparsest_support(design: np.ndarray, target: np.ndarray, depths: list[int]) -> list[int]:
    """The fewest columns of `design` that fit `target`; among those, the smallest total `depths`.

    Brackets are linearly dependent (by partial integration and the Jacobi identity), so many sums
    fit. The sparse ones are vertices of the solution set, found by reweighted L1 minimization.
    """
    norms = np.linalg.norm(design, axis=0)
    nonzero = np.flatnonzero(norms)
    normalized = design[:, nonzero] / norms[nonzero]
    relations = null_space(np.linalg.qr(normalized, mode="r"), rcond=1e-11)
    supports = {tuple(nonzero.tolist())}
    if relations.size:
        # In these units the weights are of order 1, and the programs do not depend on the probes.
        scale = 3.0 ** np.array(depths)[nonzero] / norms[nonzero]
        constraints = null_space((relations * scale[:, None]).T).T
        sums = constraints @ (scale * np.linalg.lstsq(normalized, target, rcond=1e-11)[0])
        rng, supports, signed = (
            np.random.default_rng(0),
            set(),
            np.hstack([constraints, -constraints]),
        )
        for _ in range(min(4 * len(nonzero), 40)):
            costs = rng.lognormal(size=len(nonzero))
            for _ in range(2):
                vertex = linprog(np.tile(costs, 2), A_eq=signed, b_eq=sums).x.reshape(2, -1).sum(0)
                costs = 1 / (vertex + 0.05)
                supports.add(tuple(nonzero[vertex > 1e-6].tolist()))
    return min(
        (_drop_insignificant(design, target, list(support)) for support in supports if support),
        key=lambda support: (len(support), sum(depths[k] for k in support), support),
        default=[int(nonzero[0])],
    )


def _drop_insignificant(design: np.ndarray, target: np.ndarray, support: list[int]) -> list[int]:
    """Backward elimination of the columns in `support` whose weights are consistent with zero."""
    noise = _estimate_systematic_error(design[:, support], target)
    while len(support) > 1:
        values, errors = solve_least_squares(design[:, support], target, noise)
        z_scores = np.abs(values) / np.maximum(errors, _WEIGHT_RESOLUTION / CONFIDENCE_SIGMAS)
        if z_scores.min() > CONFIDENCE_SIGMAS:
            break
        # Columns with very small z-scores are dropped together, which saves most of the refits.
        limit = max(z_scores.min(), min(0.5, np.median(z_scores)))
        support = [k for k, z in zip(support, z_scores, strict=True) if z > limit] or support[:1]
    return support
