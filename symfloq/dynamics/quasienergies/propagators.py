"""The evolution over one period at all points of a line in parameter space.

The propagator is an analytic function of an amplitude, a frequency or a duration. It is then
solved at Chebyshev nodes only, whose number is doubled until the series has converged to rounding,
and one matrix product gives it at all points.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy
from joblib import Parallel, delayed, effective_n_jobs
from numpy.polynomial import chebyshev

from symfloq.algebra import Operator, Register
from symfloq.algebra.coefficients.periodicity import list_frequencies
from symfloq.algebra.matrices import build_dense
from symfloq.algebra.spaces.words import Word
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence, get_operators
from symfloq.errors import InputError, SymfloqError
from symfloq.evolution.propagator import compute_energy_average
from symfloq.symmetry.drive_blocks import DriveBlock, join_blocks, split_drive, to_dense

_MAX_CACHED_DIMENSION = 32
"""Up to this dimension, building the matrices takes longer than the evolution."""
_REFERENCE_FRACTIONS = (0.0371, 0.9613)
"""Where on a line a linear H is evaluated: not at an end, where its terms often vanish."""
_INITIAL_DEGREE = 8
_MAX_NODE_FRACTION = 0.4
"""The interpolation is abandoned before it needs more nodes than this fraction of the points."""
_SERIES_TOLERANCE = 1e-12
"""The largest accepted tail of a Chebyshev series, relative to its largest coefficient."""
_SMOOTH_FUNCTIONS = (sympy.sin, sympy.cos, sympy.besselj)
"""Functions without a step or a narrow peak, which could lie between two nodes."""

type Point = Mapping[str, float]


class PeriodSolutions(NamedTuple):
    """The solution at one point or, on a first axis, at several."""

    frequency: Any
    propagator: np.ndarray
    energy_average: np.ndarray
    """The time average of U†HU."""
    undriven: np.ndarray
    """The time average of H, without its pulses."""


@dataclass(frozen=True)
class DrivenModel:
    """A validated periodic model, with the values of the parameters that are not swept."""

    model: Operator | Sequence
    register: Register
    frequency: Any
    fixed: Point
    _word_matrices: dict[Word, np.ndarray] = field(default_factory=dict)

    def create_drive(self, point: Point) -> Drive:
        """Return H(t) at the values `point` of the swept parameters."""
        values = {**self.fixed, **point}
        try:
            drive = Drive.from_model(self.model, values, self.frequency, self.register)
            if drive.frequency is None:
                raise InputError("the Hamiltonian has no drive, and so no quasienergies.")
        except InputError as error:
            location = ", ".join(f"{name} = {value:g}" for name, value in point.items())
            raise type(error)(f"at {location}: {error}") from None
        return drive

    def solve_point(self, point: Point) -> PeriodSolutions:
        """Evolve through one period at `point`."""
        drive = self.create_drive(point)
        return _solve_drive(drive, self._build_blocks(drive))

    def create_line_solver(
        self, point: Point, name: str, axis: np.ndarray
    ) -> Callable[[float], PeriodSolutions]:
        """Return the solver for a value of `name`. An amplitude needs only two evaluations of H."""
        is_small = self.register.dimension <= _MAX_CACHED_DIMENSION
        if is_small and len(axis) > 2 and self._is_linear_in(name):
            values = (axis[0] + np.array(_REFERENCE_FRACTIONS) * np.ptp(axis)).tolist()
            first, second = drives = [self.create_drive({**point, name: v}) for v in values]
            is_smooth = first.is_harmonic and len(first.durations) == 1
            if is_smooth and first.time_functions == second.time_functions:
                lower, upper = (np.array(self._build_blocks(d)[0].operators) for d in drives)
                slopes = (upper - lower) / (values[1] - values[0])
                return partial(_solve_linear_drive, first, lower - values[0] * slopes, slopes)
        return partial(self._solve_value, point, name)

    def _solve_value(self, point: Point, name: str, value: float) -> PeriodSolutions:
        return self.solve_point({**point, name: value})

    def _is_linear_in(self, name: str) -> bool:
        """Whether the model is an operator whose coefficients are of first degree in `name`."""
        return (
            isinstance(self.model, Operator)
            and self.frequency is None
            and all(
                factor.name == name and exponent == 1
                for scalar in self.model.words.values()
                for _, monomial in scalar
                for factor, exponent in monomial
                if name in factor.names
            )
            and all(
                symbol.name != name
                for f in list_frequencies(self.model)
                for symbol in f.free_symbols
            )
        )

    def _build_blocks(self, drive: Drive) -> list[DriveBlock]:
        if (size := self.register.dimension) > _MAX_CACHED_DIMENSION:
            return split_drive(drive)
        cache, matrices = self._word_matrices, []
        for weights in drive.all_weights:
            if missing := [word for word in weights if word not in cache]:
                built = build_dense(self.register, [{word: 1} for word in missing])
                cache.update(zip(missing, built, strict=True))
            table = np.array([cache[word] for word in weights], complex).reshape(-1, size**2)
            matrices.append((np.array(list(weights.values())) @ table).reshape(size, size))
        return [DriveBlock(None, matrices[: len(drive.weights)], matrices[len(drive.weights) :])]

    def is_smooth_in(self, name: str) -> bool:
        """Whether the parameter `name` occurs only in powers and in `_SMOOTH_FUNCTIONS`."""
        operators = get_operators(self.model)
        if isinstance(self.model, Sequence):
            operators = operators + [Operator.from_value(s.duration) for s in self.model.steps]
        factors = {factor for operator in operators for factor in operator.indeterminates}
        return all(
            isinstance(function, _SMOOTH_FUNCTIONS)
            for factor in factors
            if name in factor.names
            for function in factor.expr.atoms(sympy.Function, sympy.Max, sympy.Min)
        )


def _solve_drive(drive: Drive, blocks: list[DriveBlock]) -> PeriodSolutions:
    means = drive.mean_weights[: len(drive.weights)]
    parts = [np.tensordot(means, list(map(to_dense, block.operators)), 1) for block in blocks]
    averages = compute_energy_average(drive, blocks)
    return PeriodSolutions(drive.frequency, *averages, join_blocks(blocks, parts))


def _solve_linear_drive(
    drive: Drive, intercepts: np.ndarray, slopes: np.ndarray, value: float
) -> PeriodSolutions:
    """Solve with the time functions of `drive`, and the matrices at `value`."""
    return _solve_drive(drive, [DriveBlock(None, list(intercepts + value * slopes), [])])


def map_tasks(function: Callable[..., Any], items: list[Any], n_jobs: int | None) -> Iterator[Any]:
    """Yield `function` of each item in order, from joblib's workers if there are several."""
    if len(items) < 2 or effective_n_jobs(n_jobs) == 1:
        return map(function, items)
    parallel = Parallel(n_jobs, return_as="generator", pre_dispatch="all")
    return iter(parallel(delayed(partial(function, item))() for item in items))


def solve_line(
    model: DrivenModel,
    point: Point,
    name: str,
    axis: np.ndarray,
    n_jobs: int | None,
    advance: Callable[..., None],
) -> PeriodSolutions:
    """Solve `model` on the line through `point` on which `name` takes the ascending `axis`."""
    solve_value = model.create_line_solver(point, name, axis)

    def solve_values(values: np.ndarray, progress_per_value: float) -> list[PeriodSolutions]:
        solutions = []
        for solution in map_tasks(solve_value, values.tolist(), n_jobs):
            solutions.append(solution)
            advance(progress_per_value)
        return solutions

    if model.is_smooth_in(name):
        solutions = _interpolate_line(partial(solve_values, progress_per_value=0), axis)
        if solutions is not None:
            advance(len(axis))
            return solutions
    return PeriodSolutions(*map(np.array, zip(*solve_values(axis, 1), strict=True)))


def _interpolate_line(
    solve_values: Callable[[np.ndarray], list[PeriodSolutions]], axis: np.ndarray
) -> PeriodSolutions | None:
    """Return the solutions from their Chebyshev series, or None if that would save too little."""
    from scipy.fft import dct

    center, radius = (axis[-1] + axis[0]) / 2, (axis[-1] - axis[0]) / 2
    degree = _INITIAL_DEGREE
    samples: dict[float, PeriodSolutions] = {}
    while degree < _MAX_NODE_FRACTION * len(axis):
        angles = np.arange(degree + 1) / degree  # exact, as the degree is a power of two
        new_angles = [angle for angle in angles.tolist() if angle not in samples]
        values = np.clip(center + radius * np.cos(np.pi * np.array(new_angles)), axis[0], axis[-1])
        try:
            samples |= zip(new_angles, solve_values(values), strict=True)
        except SymfloqError:  # A node need not be a valid point: two tones may lose their period.
            return None
        arrays = map(np.array, zip(*(samples[angle] for angle in angles), strict=True))
        series = [dct(array, type=1, axis=0) / degree for array in arrays]
        if all(np.abs(c[-3:]).max() <= _SERIES_TOLERANCE * np.abs(c).max() for c in series):
            polynomials = chebyshev.chebvander((axis - center) / radius, degree)
            polynomials[:, [0, -1]] /= 2
            solutions = PeriodSolutions(*(np.tensordot(polynomials, c, 1) for c in series))
            if len(frequencies := {sample.frequency for sample in samples.values()}) == 1:
                solutions.frequency[:] = frequencies.pop()
            return solutions
        degree *= 2
    return None
