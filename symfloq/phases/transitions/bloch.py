"""Transitions of chains that are quadratic in fermions, from the zeros of their Bloch bands.

With Majorana operators γ, H = Σ i·c·γ_a γ_b has a Bloch matrix h(z), z = exp(ik). The ground energy
is analytic in x unless the number of Fermi points changes, or a band touches zero.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.linalg import eigvals
from scipy.optimize import minimize_scalar

from symfloq.algebra.sites import QUBIT, spin_letters
from symfloq.phases.transitions.path import CellWord, CouplingPath
from symfloq.phases.transitions.results import Curve, Transition
from symfloq.phases.transitions.scaling import Estimate

_AXES = spin_letters.X, spin_letters.Y, spin_letters.Z
_ALIGNMENT_TOLERANCE = 1e-12
"""Terms that are not quadratic are rounding errors below this fraction of the couplings."""
_FERMI_LEVEL = 1e-9
"""Bands are cut at this fraction of the couplings, so that flat zero bands have no Fermi points."""
_CIRCLE_TOLERANCE = 1e-6
"""A root z lies on the unit circle if |ln|z|| is smaller. This bounds the correlation length."""
_GENERIC_MOMENTA = np.array([0.7319, 1.9173, 2.6441])
_MAX_MATRIX_SIZE = 160
"""Of the eigenproblem for the roots. Larger cells and ranges go to the other solvers."""
_SUBDIVISIONS = 12
"""Each step of the rings' scan is divided into this many."""
_MIN_SEPARATION = 1e-5
"""Changes of the bands at which the couplings differ by less than this are one transition."""


def _find_frames(path: CouplingPath) -> np.ndarray | None:
    """Return right-handed frames at [site of the cell, letter, axis], or None if there are none.

    Axis 2 is that of the Jordan-Wigner string: the two end spins of each term are perpendicular
    to it, and the inner spins and the fields are parallel to it.
    """
    vectors: dict[tuple, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for q, terms in enumerate(path.operators):
        for word, weight in terms.items():
            for k, (cell, index, letter) in enumerate(word):
                is_end = len(word) > 1 and k in (0, len(word) - 1)
                key = index, is_end, q, cell, word[:k] + word[k + 1 :]
                vectors[key][_AXES.index(letter)] = weight
    frames = []
    for index in range(len(path.dims)):
        ends, inner = (
            np.reshape([v for key, v in vectors.items() if key[:2] == (index, is_end)], (-1, 3))
            for is_end in (True, False)
        )
        frame = np.linalg.eigh(inner.T @ inner - ends.T @ ends)[1]
        residuals = np.r_[ends @ frame[:, 2], (inner @ frame[:, :2]).ravel()]
        if abs(residuals).max(initial=0) > _ALIGNMENT_TOLERANCE:
            return None
        frames.append(frame * np.sign(np.linalg.det(frame)))
    return np.array(frames)


def _map_to_majoranas(word: CellWord, frames: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Yield (a, b, c) for the terms c·iγ_a γ_b of `word`. Site j has γ_2j and γ_2j+1."""
    first, last = (len(frames) * cell + index for (cell,), index, _ in (word[0], word[-1]))
    components = np.array([frames[index, _AXES.index(letter)] for _, index, letter in word])
    if len(word) == 1:
        yield 2 * first, 2 * first + 1, -components[0, 2]
        return
    for left, right in np.ndindex(2, 2):
        coefficient = components[0, left] * components[1:-1, 2].prod() * components[-1, right]
        yield 2 * first + 1 - left, 2 * last + right, coefficient if left else -coefficient


def build_bloch_blocks(path: CouplingPath) -> np.ndarray | None:
    """Return the coefficients of h(z) at [operator, power, a, b], or None if H is not quadratic.

    The Jordan-Wigner string may run along any direction, a different one on each site of the cell.
    """
    size = len(path.dims)
    if path.dimension > 1 or path.constraints or any(a != QUBIT for a in path.algebras):
        return None
    for word in path.words:
        if (np.diff([size * cell + index for (cell,), index, _ in word]) != 1).any():
            return None
    reach = max(1, *(word[-1][0][0] for word in path.words))
    if 4 * size * reach > _MAX_MATRIX_SIZE or (frames := _find_frames(path)) is None:
        return None
    blocks = np.zeros((len(path.operators), 2 * reach + 1, 2 * size, 2 * size), complex)
    for q, terms in enumerate(path.operators):
        for word, weight in terms.items():
            for a, b, coefficient in _map_to_majoranas(word, frames):
                shift, column = divmod(b, 2 * size)
                blocks[q, reach + shift, a, column] += 2j * coefficient * weight
                blocks[q, reach - shift, column, a] -= 2j * coefficient * weight
    return blocks


class BlochSolver:
    """The bands of a quadratic chain with the coefficients `blocks` along `path`."""

    def __init__(self, path: CouplingPath, blocks: np.ndarray) -> None:
        self._path, self._blocks = path, blocks
        self._compute_decay_rates = cache(self._compute_decay_rates)  # type: ignore[method-assign]

    def _get_coefficients(self, x: float) -> np.ndarray:
        weights = self._path.get_weights(x)
        return np.tensordot(
            np.zeros(len(self._blocks)) if weights is None else weights, self._blocks, 1
        )

    def compute_bands(self, x: float, momenta: np.ndarray) -> np.ndarray:
        """Compute the eigenvalues of h at [momentum, band]. They are quasiparticle energies."""
        coefficients = self._get_coefficients(x)
        phases = np.exp(
            1j * np.outer(momenta, np.arange(len(coefficients)) - len(coefficients) // 2)
        )
        return np.linalg.eigvalsh(np.tensordot(phases, coefficients, 1))

    def _compute_decay_rates(self, x: float) -> np.ndarray:
        """Compute |ln|z|| for the roots of det(h(z) - Fermi level), by the companion pencil."""
        coefficients = self._get_coefficients(x)
        coefficients /= abs(coefficients).max() or 1
        size, degree = coefficients.shape[1], len(coefficients) - 1
        coefficients[degree // 2] -= _FERMI_LEVEL * np.eye(size)
        left, right = (
            np.eye(size * degree, k=size, dtype=complex),
            np.eye(size * degree, dtype=complex),
        )
        left[-size:], right[-size:, -size:] = -np.hstack(list(coefficients[:-1])), coefficients[-1]
        with np.errstate(all="ignore"):
            rates = abs(np.log(abs(eigvals(left, right, check_finite=False))))
        return np.nan_to_num(rates, nan=40).clip(max=40)

    def count_fermi_points(self, x: float) -> int:
        """Count the zeros of the bands: 2 for each Majorana mode, and 4 for each Dirac mode."""
        return int((self._compute_decay_rates(x) < _CIRCLE_TOLERANCE).sum())

    def _compute_decay_rate(self, x: float, fermi_point_count: int) -> float:
        """Compute the inverse correlation length of the modes other than the Fermi points."""
        return float(np.r_[np.sort(self._compute_decay_rates(x)), 40][fermi_point_count])

    def find_transitions(self, scan_points: np.ndarray) -> list[Transition]:
        """Find all transitions between the ends of `scan_points`."""
        indices = np.arange(0, len(scan_points) - 1, 1 / _SUBDIVISIONS)
        points = np.interp(indices, np.arange(len(scan_points)), scan_points).tolist()
        points.append(float(scan_points[-1]))
        flat_crossings = list(self._find_flat_crossings(points))
        events = sorted([*flat_crossings, *self._find_band_events(points)])
        groups: list[list[float]] = []
        for x in events:
            if groups and self._are_indistinguishable(groups[-1][-1], x):
                groups[-1].append(x)
            else:
                groups.append([x])
        transitions = []
        for k, group in enumerate(groups):
            others = [x for other in groups[:k] + groups[k + 1 :] for x in other]
            is_first_order = any(x in flat_crossings for x in group)
            transitions += self._describe_transition(group, others, is_first_order)
        return transitions

    def _are_indistinguishable(self, left: float, right: float) -> bool:
        first, second = map(self._get_coefficients, (left, right))
        return right - left < 1e-7 or abs(first - second).max() < _MIN_SEPARATION * abs(first).max()

    def _find_flat_crossings(self, points: list[float]) -> Iterator[float]:
        """Yield the points at which a whole band passes through zero."""
        magnitudes = np.sort([abs(self.compute_bands(x, _GENERIC_MOMENTA)) for x in points])
        maxima = magnitudes.max(axis=(0, 1))
        band = int((maxima < 1e-12 * maxima.max()).sum())

        def compute_height(x: float) -> float:
            return np.sort(abs(self.compute_bands(x, _GENERIC_MOMENTA)))[:, band].sum()

        for x, height, bound in _refine_minima(compute_height, points):
            if height < 1e-6 * bound:
                yield x

    def _find_band_events(self, points: list[float]) -> Iterator[float]:
        """Yield the points at which the number of Fermi points changes, if only momentarily."""
        counts = np.array([self.count_fermi_points(x) for x in points])
        refined = list(points)
        for run in np.split(np.arange(len(points)), np.flatnonzero(np.diff(counts)) + 1):
            count = counts[run[0]]
            padded = points[max(run[0] - 1, 0) : run[-1] + 2]
            minima = _refine_minima(lambda x, n=count: self._compute_decay_rate(x, n), padded)  # type: ignore[misc]
            refined += [x for x, _, _ in minima]
        for left, right in pairwise(sorted(refined)):
            yield from self._bisect_count_changes(left, right)

    def _bisect_count_changes(self, left: float, right: float) -> Iterator[float]:
        if self.count_fermi_points(left) != self.count_fermi_points(right):
            middle = (left + right) / 2
            if right - left < 1e-11:
                yield middle
            else:
                yield from self._bisect_count_changes(left, middle)
                yield from self._bisect_count_changes(middle, right)

    def _describe_transition(
        self, events: list[float], others: list[float], is_first_order: bool
    ) -> list[Transition]:
        """Classify the change of the bands at `events`. A mere exchange of Fermi points is none."""
        value, width = (events[0] + events[-1]) / 2, events[-1] - events[0]
        coefficients, shifted = map(self._get_coefficients, (value, value + 1e-4))
        unit = 1e-4 * abs(coefficients).max() / (abs(shifted - coefficients).max() or np.inf)
        error = width + max(100 * _FERMI_LEVEL * unit, 1e-9)
        offset = max(min([1e-3 * unit, *(abs(x - value) / 20 for x in others)]), 3 * error)
        counts = [self.count_fermi_points(value + sign * offset) for sign in (-1, 1)]
        window = np.linspace(-1, 1, 81) * 0.15 + value
        points = tuple(x for x in window.tolist() if self._path.get_weights(x) is not None)
        momenta = np.linspace(-np.pi, np.pi, 1441)

        def add_curve(transition: Transition) -> Transition:
            gaps = tuple(float(abs(self.compute_bands(x, momenta)).min()) for x in points)
            curve = Curve("quasiparticle gap", 0, points, gaps)
            return replace(transition, curves=(curve,))

        kind, method, nu, central_charge = "continuous", "change of Fermi points", None, None
        if is_first_order:
            kind, method = "first_order", "flat band crossing zero"
        else:
            side = 1 if counts[1] <= counts[0] else -1
            rates = [
                self._compute_decay_rate(value + side * k * offset, min(counts)) for k in (1, 2, 4)
            ]
            with np.errstate(all="ignore"):
                exponents = np.diff(np.log2(rates))
            if counts[0] == counts[1]:
                if not exponents[0] > 0.1:
                    return []
                method = "closing of a Bloch gap"
            if exponents[0] > 0.1:
                deviation = 3 * abs(exponents[1] - exponents[0]) + error / offset
                nu = Estimate(float(exponents[0]), float(deviation))
            is_conformal = counts[0] == counts[1] and nu and abs(nu.value - 1) < 0.1
            if is_conformal and (count := self.count_fermi_points(value)) > counts[0]:
                central_charge = Estimate(count / 4, 0.0)
        return [
            Transition(
                value,
                error,
                kind,
                method,
                solver="bloch",
                nu=nu,
                central_charge=central_charge,
                add_details=add_curve,
            )
        ]


def _refine_minima(
    function: Callable[[float], float], points: list[float]
) -> Iterator[tuple[float, float, float]]:
    """Yield the position, the height and the larger neighbor's height of each local minimum."""
    heights = list(map(function, points))
    for k in range(1, len(points) - 1):
        bound = max(heights[k - 1], heights[k + 1])
        # Near a zero the function is at least as sharp as a parabola that touches zero.
        if heights[k] <= min(heights[k - 1], heights[k + 1]) and heights[k] < 0.9 * bound:
            centre, width = points[k], points[k + 1] - points[k - 1]
            x = centre
            for shrink in (1, 1e-6):  # The method's tolerance has a floor relative to its variable.
                bounds = (
                    (points[k - 1] - x, points[k + 1] - x)
                    if shrink == 1
                    else (-shrink * width, shrink * width)
                )
                result = minimize_scalar(
                    lambda offset, x=x: function(x + offset),
                    bounds=bounds,
                    options={"xatol": 1e-7 * shrink * width},
                )
                x = x + float(result.x) if result.fun <= function(x) else x
            yield x, function(x), bound
