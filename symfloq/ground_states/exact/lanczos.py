"""Batched Lanczos runs for several sectors or parameter points of one block."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dstebz, dstein

from symfloq.errors import ConvergenceError
from symfloq.kernels.lanczos_step import add_scaled_vectors, run_lanczos_steps
from symfloq.kernels.ritz import compute_lower_bound
from symfloq.kernels.simd import allocate_aligned
from symfloq.symmetry.sectors import Sector

MISS_PROBABILITY = 1e-6
"""The maximum probability that a random start misses a state below the lower bound."""
_MAX_STORED_STEPS, _MAX_STORED_BYTES = 400, 2**28
"""Memory limits on stored Lanczos vectors. Later vectors are recomputed for the Ritz vector."""
_SCALING_REGULARIZATION = 0.003
"""Added to the diagonal of H - μ, in units of the norm bound, to keep the scaling S finite."""
_BREAKDOWN_BETA = 1e-13
"""After a β this small the Krylov space is invariant, and later coefficients are rounding noise."""


@dataclass(frozen=True)
class LanczosProblem:
    """Σ f_q H_q in a sector, orthogonal to `locked`, started from `start` or at random.

    With a `shift` μ the run is on S (H - μ) S, where 1/S² approximates the diagonal of H - μ. That
    matrix has as many negative eigenvalues as H - μ, and the same null vectors up to S, but a much
    narrower spectrum if H is nearly diagonal. It determines only whether a state lies below μ.
    """

    sector: Sector
    weights: np.ndarray
    scale: float
    locked: Sequence[np.ndarray] = ()
    start: np.ndarray | None = None
    shift: float | None = None


class RitzEstimate(NamedTuple):
    """An estimate `value` of the lowest eigenvalue, and a `lower_bound` on it.

    Without a shift, `value` is a Ritz value and therefore an upper bound.
    """

    value: float
    residual: float
    lower_bound: float
    coordinates: np.ndarray


class Lanczos:
    """Lanczos without reorthogonalization, on up to eight real or four complex problems.

    A nonzero `rounding_tolerance` selects single precision, which fits twice as many problems. The
    bounds are widened by that tolerance times the problem's scale. `store_vectors` avoids a second
    run for the Ritz vectors.
    """

    def __init__(
        self,
        problems: Sequence[LanczosProblem],
        rng: np.random.Generator,
        rounding_tolerance: float = 0.0,
        store_vectors: bool = False,
    ) -> None:
        self.problems, self._rounding_tolerance = problems, rounding_tolerance
        block = problems[0].sector.block
        is_real = all(problem.sector.is_real for problem in problems)
        min_lane_count, max_lane_count = (8, 16) if rounding_tolerance else (2, 8)
        lane_count = (
            min_lane_count if (2 - is_real) * len(problems) <= min_lane_count else max_lane_count
        )
        # Spare lanes go to imaginary parts, since a complex start misses a state far more rarely.
        is_random = any(problem.start is None for problem in problems)
        is_complex = not is_real or (is_random and 2 * len(problems) <= lane_count)
        self._lanes_per_problem, self._lane_count_tuple = 1 + is_complex, (0,) * lane_count
        self._precision = np.float32 if rounding_tolerance else np.float64
        self._dtype = np.result_type(self._precision, 1j if is_complex else 1.0)
        self._problem_by_lane = np.arange(lane_count) // self._lanes_per_problem % len(problems)

        # Each problem is solved in units of its scale, so no choice of units can overflow.
        weights = np.array([problem.weights / problem.scale for problem in problems])
        off_diagonal, weight_unit = (
            block.off_diagonal,
            abs(weights).max() if rounding_tolerance else 1.0,
        )
        amplitudes = off_diagonal.amplitudes
        if rounding_tolerance:
            amplitudes = np.multiply(
                amplitudes, weight_unit, out=np.empty(len(amplitudes), np.float32)
            )
        index_arrays = off_diagonal.pointers, off_diagonal.columns, off_diagonal.codes
        unsigned_arrays = (array.view(f"u{array.itemsize}") for array in index_arrays)
        rows = zip(problems, weights / weight_unit, strict=True)
        factors = np.array([problem.sector.compute_code_factors(row) for problem, row in rows])
        factors = self._pack_lanes(
            np.stack([factors.real, factors.imag], 2).reshape(len(factors), -1)
        )
        factors[1::2, 1::2] *= -1

        self._shifts = [
            0.0 if p.shift is None else p.shift / p.scale + rounding_tolerance for p in problems
        ]
        diagonals = weights @ block.diagonals - np.array(self._shifts)[:, None]
        scalings = (diagonals.clip(0) + _SCALING_REGULARIZATION).astype(self._precision) ** -0.5
        is_unshifted = [problem.shift is None for problem in problems]
        scalings[is_unshifted] = 1
        self._scaling = allocate_aligned(
            self._precision, 0 if all(is_unshifted) else 2, block.size, lane_count
        )
        self._scaling[:1] = self._pack_lanes(scalings) if len(self._scaling) else 0
        diagonal = self._pack_lanes(diagonals)
        self._matrix = (*unsigned_arrays, amplitudes, factors, diagonal)
        absent_indices = [
            problems[k].sector.absent_orbits * lane_count + lane
            for lane, k in enumerate(self._problem_by_lane.tolist())
        ]
        self._absent_indices = np.concatenate(absent_indices)

        capacity = _MAX_STORED_BYTES // diagonal.nbytes if store_vectors else 0
        self._stored_count = max(1, min(_MAX_STORED_STEPS, capacity))
        self._vectors = allocate_aligned(
            self._precision, self._stored_count + 2, block.size, lane_count
        )
        self._locked = self._initialize_vectors(scalings, rng)
        self._energy_units = list(map(_compute_energy_unit, problems, scalings, strict=True))
        self._tridiagonal_entries, self.step_count = np.zeros((1, 2, lane_count)), 0

    def _pack_lanes(self, rows: np.ndarray) -> np.ndarray:
        """Copy the row of each problem to the columns of its lanes."""
        packed = allocate_aligned(self._precision, rows.shape[1], len(self._problem_by_lane))
        packed[:] = rows.astype(self._precision, copy=False)[self._problem_by_lane].T
        return packed

    def _initialize_vectors(self, scalings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Write the first vector, and return the locked ones."""
        phases = (1, 1j)[: self._lanes_per_problem]
        locked_count = max(len(problem.locked) for problem in self.problems)
        packed = allocate_aligned(
            self._precision, len(phases) * locked_count, *self._vectors.shape[1:]
        )
        packed[:] = self._vectors[0] = 0
        noise = rng.random(scalings.shape[1] * len(phases)) - 0.5
        noise = noise.astype(self._precision).view(self._dtype)
        for k, (problem, scaling) in enumerate(zip(self.problems, scalings, strict=True)):
            start = noise.copy() if problem.start is None else problem.start / scaling
            orthonormal: list[np.ndarray] = []
            for vector in (*(scaling * vector for vector in problem.locked), start):
                vector[problem.sector.absent_orbits] = 0  # Rounding there would grow each step.
                for unit_vector in orthonormal:
                    vector = vector - np.vdot(unit_vector, vector) * unit_vector
                orthonormal.append(vector / _compute_norm(vector))
            self._vectors[0].view(self._dtype)[:, k] = orthonormal.pop()
            # In real arithmetic, to be orthogonal to v is to be orthogonal to v and to iv.
            for row, (unit_vector, phase) in enumerate(product(orthonormal, phases)):
                packed.view(self._dtype)[row, :, k] = phase * unit_vector
        return packed

    def _run_steps(self, first: int, last: int) -> int:
        """Step from vector `first` to `last`, and return its slot. The last two slots alternate."""
        steps = np.arange(first - 1, last + 1)
        slots = np.minimum(steps, self._stored_count + (steps - self._stored_count) % 2)
        slots[0] = max(slots[0], 0)
        matrix = (*self._matrix, self._scaling, self._absent_indices)
        is_complex, tridiagonal_entries = (
            self._lanes_per_problem == 2,
            self._tridiagonal_entries[first:],
        )
        run_lanczos_steps(
            self._lane_count_tuple,
            is_complex,
            matrix,
            self._locked,
            self._vectors,
            slots,
            tridiagonal_entries,
        )
        return slots[-1]

    def advance_steps(self, steps: int) -> None:
        """Take `steps` more Lanczos steps."""
        self._tridiagonal_entries = np.concatenate(
            [self._tridiagonal_entries, np.empty((steps, 2, len(self._lane_count_tuple)))]
        )
        self._run_steps(self.step_count, self.step_count + steps)
        self.step_count += steps

    def compute_estimate(self, k: int) -> RitzEstimate:
        """Compute the current estimate for problem `k`."""
        problem, energy_unit = self.problems[k], self._energy_units[k]
        alphas, betas = self._tridiagonal_entries[1:, :, k * self._lanes_per_problem].T.copy()
        # A random vector's weight in a given state is below w/dimension with probability w or √w.
        max_weight = MISS_PROBABILITY ** (2 / self._lanes_per_problem) / problem.sector.dimension
        value, residual, lower_bound, vector = compute_lowest_ritz_pair(alphas, betas, max_weight)
        lower_bound = lower_bound if problem.start is None else -np.inf
        if problem.shift is None:
            value += self._rounding_tolerance
            lower_bound -= self._rounding_tolerance
            return RitzEstimate(
                value * energy_unit, residual * energy_unit, lower_bound * energy_unit, vector
            )
        value, residual = (
            problem.shift + value * energy_unit,
            residual * energy_unit**0.5 * problem.scale**0.5,
        )
        return RitzEstimate(value, residual, problem.shift if lower_bound >= 0 else -np.inf, vector)

    def compute_ritz_vectors(
        self, estimates: dict[int, RitzEstimate]
    ) -> dict[int, tuple[float, float, np.ndarray]]:
        """Compute the energy, residual norm and Ritz vector of each estimate. This ends the run."""
        step_count = max(len(estimate.coordinates) for estimate in estimates.values())
        coefficients = np.zeros((step_count, len(self._lane_count_tuple)))
        for k, estimate in estimates.items():
            coefficients.T[self._problem_by_lane == k, : len(estimate.coordinates)] = (
                estimate.coordinates
            )
        total = np.zeros_like(self._vectors[0])
        stored_vectors = self._vectors[: min(step_count, self._stored_count)]
        add_scaled_vectors(self._lane_count_tuple, total, coefficients, stored_vectors)
        for step in range(self._stored_count, step_count):
            recomputed = self._vectors[self._run_steps(step - 1, step)][None]
            add_scaled_vectors(self._lane_count_tuple, total, coefficients[step:], recomputed)
        if len(self._scaling):
            total *= self._scaling[0]
        ritz_vectors = {}
        for k in estimates:
            vector = total.view(self._dtype)[:, k].astype(np.result_type(self._dtype, float))
            if self.problems[k].sector.is_real and self._lanes_per_problem == 2:
                vector = (vector * np.exp(-0.5j * np.angle(vector @ vector))).real
            ritz_vectors[k] = vector / _compute_norm(vector)
            self._vectors[0].view(self._dtype)[:, k] = ritz_vectors[k]
        # One unscaled step from the vectors themselves gives their true energies and residuals.
        self._scaling = self._scaling[:0]
        self._run_steps(0, 1)
        results = {}
        for k, vector in ritz_vectors.items():
            bounds = (
                self._tridiagonal_entries[1, :, k * self._lanes_per_problem]
                + self._rounding_tolerance
            )
            bounds[0] += self._shifts[k]
            results[k] = *(self.problems[k].scale * bounds).tolist(), vector
        return results


def compute_lowest_ritz_pair(
    alphas: np.ndarray, betas: np.ndarray, max_weight: float
) -> tuple[float, float, float, np.ndarray]:
    """Compute the lowest Ritz value, its residual norm, a lower bound, and the Ritz coordinates.

    The matrix has a norm of about 1. The start vector has a total weight of at most `max_weight`
    in the eigenstates below the lower bound.
    """
    if is_invariant := betas[betas.argmin()] <= _BREAKDOWN_BETA:
        step_count = (betas <= _BREAKDOWN_BETA).argmax() + 1
        alphas, betas = alphas[:step_count], betas[:step_count]
    if not isfinite(alphas.dot(betas)):
        raise ConvergenceError("Lanczos produced coefficients that are not finite.")
    # Range 2 selects eigenvalues by index. The wrappers need an off-diagonal of length 1 or more.
    off_diagonal = betas[: len(betas) - 1 or 1]
    _, values, *splitting, status = dstebz(alphas, off_diagonal, 2, 0, 0, 1, 1, 0, "B")
    vectors, vector_status = dstein(alphas, off_diagonal, values[:1], *splitting)
    if status or vector_status:
        raise ConvergenceError("LAPACK failed on the tridiagonal matrix of a Lanczos run.")
    value, vector = float(values[0]), vectors[:, 0]
    lower_bound = value if is_invariant else compute_lower_bound(alphas, betas, value, max_weight)
    return value, float(betas[-1] * abs(vector[-1])), lower_bound, vector


def _compute_energy_unit(problem: LanczosProblem, scaling: np.ndarray) -> float:
    """Compute the energy that corresponds to a unit eigenvalue of the scaled matrix."""
    vector = problem.start if problem.start is not None else next(iter(problem.locked), None)
    if problem.shift is None or vector is None:
        return problem.scale / float(scaling.max()) ** 2
    return problem.scale * (_compute_norm(vector / scaling) / _compute_norm(vector)) ** 2


def _compute_norm(vector: np.ndarray) -> float:
    """The norm, summed in double precision."""
    vector = vector.astype(np.result_type(vector, float), copy=False)
    return float(np.vdot(vector, vector).real) ** 0.5
