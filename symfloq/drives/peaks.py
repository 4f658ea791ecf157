"""Locating the narrow peaks and the jumps of time functions, so that no solver steps over them.

A function such as exp(g), 1/cosh(g) or 1/(1 + g²) can only be narrow at a zero or an extremum of
its argument g, which is smoother.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import sympy
from sympy.core.relational import Relational

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.evaluation import PointEvaluator, vectorize
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.drives.components import Sinusoid, TimeFunction
from symfloq.drives.periodic import detect_frequency
from symfloq.errors import InputError

_COMPARISONS = (Relational, sympy.Max, sympy.Min)
_GRID_INTERVALS = 2**13
"""The uniform grid has eight points per cycle of the highest harmonic that a drive may have."""
_REFINEMENT_STENCIL = np.linspace(-1, 1, 17)
_REFINEMENT_FACTORS = 8.0 ** -np.arange(14)
"""Each refinement narrows a minimum by the stencil's spacing, until rounding is reached."""
_PEAK_DISTANCES = 2.0 ** -np.arange(0, 36, 0.5)
"""The distances of the samples from a peak, in grid spacings."""
_PEAK_WIDTHS = 2.0 ** np.arange(-100, 100)
"""The trial widths of a peak, for any unit of time."""
_MAX_DEGREE = 64
"""The roots of a polynomial of higher degree are too ill-conditioned to locate a peak."""
_MAX_SKIPPED_INTERVALS = 256
"""The limit, beyond one period, on the intervals that are evaluated for one solver step."""
_MAX_PEAKLESS_SINUSOIDS = 4
"""A sum over this many frequencies cannot stay flat between narrow peaks."""
_MAX_PLATEAU_CHANGE = 1e-3
"""The change of a flat function over 1/64 of its period, relative to its range."""


def has_possible_peaks(functions: Iterable[TimeFunction]) -> bool:
    """Return whether a function may have a peak that is narrow compared with its harmonics."""
    return bool(_find_arguments(functions))


def choose_sample_offsets(
    functions: Iterable[TimeFunction], start: float, duration: float
) -> np.ndarray:
    """Return sorted offsets from `start`: a uniform grid, refined around each possible peak."""
    return _compute_offsets(_find_arguments(functions), start, duration)


@lru_cache(maxsize=32)
def _compute_offsets(arguments: frozenset[sympy.Expr], start: float, duration: float) -> np.ndarray:
    grids = [np.linspace(0, duration, _GRID_INTERVALS + 1)]
    distances = duration / _GRID_INTERVALS * np.append(_PEAK_DISTANCES, -_PEAK_DISTANCES)
    for argument in arguments:
        centers = _find_extrema(vectorize([argument], [TIME]), start, duration)
        grids.append(np.add.outer(centers, distances).ravel())
    offsets = np.unique(np.concatenate(grids))
    return offsets[(offsets >= 0) & (offsets <= duration)]


def _find_extrema(
    function: Callable[..., np.ndarray], start: float, duration: float, sign: int = 1
) -> np.ndarray:
    """Return the offsets from `start` of the local minima of sign·|function|."""

    def compute_objective(offsets: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(sign * np.abs(function(start + offsets)[..., 0]), nan=np.inf)

    grid = np.linspace(0, duration, _GRID_INTERVALS + 1)
    values = np.pad(compute_objective(grid), 1, constant_values=np.inf)
    centers = grid[(values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])]
    for radius in grid[1] * _REFINEMENT_FACTORS:
        candidates = (centers[:, None] + radius * _REFINEMENT_STENCIL).clip(0, duration)
        centers = candidates[np.arange(len(centers)), compute_objective(candidates).argmin(axis=1)]
    return centers


def _find_arguments(functions: Iterable[TimeFunction]) -> frozenset[sympy.Expr]:
    """Return the time-dependent subexpressions at whose zeros and extrema a peak or jump can be."""
    return frozenset(
        operand
        for function in functions
        if not isinstance(function, Sinusoid)
        for node in function.atoms(sympy.Function, sympy.Pow, *_COMPARISONS)
        if not isinstance(node, sympy.sin | sympy.cos)
        for operand in _list_operands(node)
        if isinstance(operand, sympy.Expr) and operand.free_symbols
    )


def _list_operands(node: sympy.Basic) -> Iterable[sympy.Basic]:
    """Return the arguments of a node or, for a comparison, their differences."""
    if isinstance(node, _COMPARISONS):
        return [left - right for left, right in combinations(node.args, 2)]
    return node.args


@dataclass(frozen=True, eq=False)
class Breakpoints:
    """Sorted times that delimit intervals, repeated with `period` if it is finite."""

    times: np.ndarray
    period: float = math.inf

    def find_skipped_midpoints(self, start: float, end: float) -> np.ndarray:
        """Return the midpoints of the intervals within (start, end), up to a limit."""
        first, last = self._count_before(start), self._count_before(end)
        if last - first < 2:
            return self.times[:0]
        last = min(last, first + len(self.times) + _MAX_SKIPPED_INTERVALS)
        edges = self._get_times(np.arange(first, last))
        return (edges[:-1] + edges[1:]) / 2

    def list_times_until(self, end: float) -> np.ndarray:
        """Return the breakpoints in (0, end]."""
        return self._get_times(np.arange(self._count_before(0), self._count_before(end)))

    def _get_times(self, indices: np.ndarray) -> np.ndarray:
        cycles, indices = np.divmod(indices, len(self.times))
        return self.times[indices] + (cycles * self.period if self.period < math.inf else 0)

    def _count_before(self, time: float) -> int:
        cycles, time = divmod(time, self.period) if self.period < math.inf else (0, time)
        return int(cycles) * len(self.times) + int(self.times.searchsorted(time, "right"))


def find_breakpoints(functions: Sequence[TimeFunction]) -> list[Breakpoints]:
    """Return the times that delimit the peaks and jumps of `functions` on the whole time axis."""
    frequencies = {
        function.frequency for function in functions if isinstance(function, Sinusoid)
    } - {0}
    has_many_sinusoids = len(frequencies) > _MAX_PEAKLESS_SINUSOIDS
    merged = {4 * math.pi / max(frequencies): [0.0]} if has_many_sinusoids else {}
    products = (function for function in functions if not isinstance(function, Sinusoid))
    for factor in dict.fromkeys(f for product in products for f in sympy.Mul.make_args(product)):
        centers: dict[float, list[float]] = {}
        for period, roots in _find_critical_times(factor) if has_possible_peaks([factor]) else ():
            centers.setdefault(period, []).extend(roots)
        for period, times in centers.items():
            if period == math.inf or len(centers) > 1 or _has_plateau(factor, times, period):
                edges = _add_half_widths(factor, np.unique(times), period)
                merged.setdefault(period, []).extend(edges % period if period < math.inf else edges)
    return [Breakpoints(_sort_distinct(times), period) for period, times in merged.items() if times]


def _find_critical_times(expr: sympy.Basic) -> Iterator[tuple[float, np.ndarray]]:
    """Yield (period, zeros and extrema) for the polynomial and the periodic subexpressions."""
    time = get_real_symbol(TIME)
    if not expr.has(time):
        return
    is_polynomial = (expr.is_Add or expr == time) and expr.is_polynomial(time)
    if is_polynomial and sympy.degree(expr, time) <= _MAX_DEGREE:
        coefficients = np.array(sympy.Poly(expr, time).all_coeffs(), complex)
        yield math.inf, np.append(np.roots(coefficients), np.roots(np.polyder(coefficients))).real
    elif period := _detect_period(expr):
        for argument in _find_arguments([expr]) or [expr]:
            function = vectorize([argument], [TIME])
            yield from ((period, _find_extrema(function, 0, period, sign)) for sign in (1, -1))
    else:
        for argument in _list_operands(expr):
            yield from _find_critical_times(argument)


def _detect_period(expr: sympy.Basic) -> float | None:
    try:
        frequency, _ = detect_frequency(Operator.from_value(expr), evaluate=PointEvaluator({}))
    except InputError:  # not periodic, or not a scalar expression
        return None
    return frequency and 2 * math.pi / frequency


def _has_plateau(function: sympy.Expr, centers: list[float], period: float) -> bool:
    """Return whether the function has a flat interval, in which a solver's step can grow."""
    with np.errstate(all="ignore"):
        samples = vectorize([function], [TIME])([*np.linspace(0, period, 65), *centers])[:, 0]
        change, amplitude = np.quantile(abs(np.diff(samples[:65])), 0.25), abs(samples - samples[0])
    return not change > _MAX_PLATEAU_CHANGE * amplitude.max()


def _sort_distinct(times: Sequence[float]) -> np.ndarray:
    """Sort the times, and keep one of those that differ by rounding alone."""
    ordered = np.unique(times)
    return ordered[np.diff(ordered, prepend=-np.inf) > 1e-12 * np.abs(ordered)]


def _add_half_widths(function: sympy.Expr, centers: np.ndarray, period: float) -> np.ndarray:
    """Return the centers and, on each side, the time at which `function` has changed by half."""
    widths = _PEAK_WIDTHS[period > _PEAK_WIDTHS]
    times = centers[:, None, None] + np.array([-1, 1])[:, None] * widths
    with np.errstate(all="ignore"):
        samples = vectorize([function], [TIME])(times)[..., 0]
        changes = np.nan_to_num(np.abs(samples - samples[..., :1]), posinf=0)
    is_changed = changes > changes.max(axis=-1, keepdims=True) / 2
    indices = is_changed.argmax(axis=-1)[..., None]
    return np.append(centers, np.take_along_axis(times, indices, -1))
