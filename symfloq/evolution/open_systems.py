"""The exact propagator and the periodic steady state of a driven Lindbladian."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Register, Values, t, validate_values
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.switching import find_switches
from symfloq.drives.components import compile_functions, split_coefficients
from symfloq.drives.lindbladian import Lindbladian, build_generator_matrix
from symfloq.drives.peaks import find_breakpoints
from symfloq.drives.periodic import detect_frequency, expand_square_waves
from symfloq.drives.sequences import Sequence
from symfloq.errors import ConvergenceError, InputError, TooLargeError
from symfloq.limits import require_memory

_INTEGRATION_TOLERANCE = 1e-12
"""The relative and absolute error of each step of the integrator."""
_MAX_PHASE = 1e5
"""The limit on ‖𝓛‖·T, which is proportional to the number of steps of an explicit integrator."""
_MIN_RELAXATION = 1e-10
"""A mode that changes less than this in a period is not resolved from a second steady state."""
_BYTES_PER_ENTRY = 500
"""The memory per entry of the propagator, for the stages of the integrator."""


@dataclass(frozen=True, eq=False, repr=False)
class OpenFloquetSolution:
    """The evolution of an open system over one period, from t = 0."""

    propagator: np.ndarray
    """The map ρ(0) → ρ(T) on the column-stacked ρ, of shape (D², D²)."""
    period: float

    @cached_property
    def multipliers(self) -> np.ndarray:
        """The eigenvalues of the propagator, by descending magnitude."""
        eigenvalues = np.linalg.eigvals(self.propagator)
        return eigenvalues[np.argsort(-np.abs(eigenvalues), kind="stable")]

    @cached_property
    def steady_state(self) -> np.ndarray:
        """The density matrix at t = 0 that one period restores, of shape (D, D).

        Raises:
            ConvergenceError: If the steady state is not unique.
        """
        size = len(self.propagator)
        _, singular_values, vectors = np.linalg.svd(self.propagator - np.eye(size))
        if size > 1 and singular_values[-2] < _MIN_RELAXATION:
            raise ConvergenceError(
                f"the steady state is not unique: a second mode changes by "
                f"{singular_values[-2]:.1e} in a period. Apply .propagator to an initial state."
            )
        state = vectors[-1].conj().reshape(round(size**0.5), -1, order="F")
        state = state / np.trace(state)
        return (state + state.conj().T) / 2

    def __repr__(self) -> str:
        dimension = round(len(self.propagator) ** 0.5)
        return f"Floquet solution of an open system of {dimension} states, period {self.period:.6g}"


def fix_parameters(lindbladian: Lindbladian, values: Values) -> Lindbladian:
    """Return the generator with a number for each parameter."""
    generator = lindbladian.generator
    numbers = validate_values(
        values, generator.parameters, generator.metadata.symbols.keys() - {TIME}
    )
    return Lindbladian.from_generator(generator.substitute_values(numbers))


def solve_open_floquet(
    lindbladian: Lindbladian, values: Values, frequency: Any, sites: Any, boson_levels: Any
) -> OpenFloquetSolution:
    """Integrate a periodic Lindbladian over one period. The arguments are those of `floquet`."""
    if lindbladian.is_infinite and sites is not None:
        lindbladian = lindbladian.on(sites)
    register, fixed = (
        lindbladian.create_register(sites, boson_levels),
        fix_parameters(lindbladian, values),
    )
    given = None if frequency is None else Operator.from_value(frequency)
    if given is not None:
        given = given.substitute_values(
            validate_values(values, (), lindbladian.generator.metadata.symbols)
        )
    fundamental, _ = detect_frequency(fixed.generator, given, PointEvaluator({}))
    if fundamental is None:
        raise InputError("the Lindbladian has no drive. Give frequency= to choose a period.")
    period = 2 * np.pi / fundamental
    return OpenFloquetSolution(compute_propagators(fixed, register, np.array([period]))[0], period)


def compute_propagators(fixed: Lindbladian, register: Register, times: np.ndarray) -> np.ndarray:
    """Return the maps from 0 to each of the sorted positive `times`, which lie in one period."""
    size = register.dimension**2
    require_memory(
        (_BYTES_PER_ENTRY + 16 * len(times)) * size**2, "the propagator of the Lindbladian"
    )
    propagator, propagators, start = np.eye(size, dtype=complex), [], 0.0
    for generator, end in _list_pieces(fixed.generator, times[-1]):
        parts = split_coefficients(Lindbladian.from_generator(generator).coefficients)
        amplitudes = compile_functions(tuple(parts))
        terms = [build_generator_matrix(register, weights) for weights in parts.values()]
        peaks = [points.list_times_until(end) for points in find_breakpoints(list(parts))]
        edges = np.unique(np.concatenate([[start, end], times, *peaks]))
        for interval in pairwise(edges[(edges >= start) & (edges <= end)]):
            propagator = _integrate(amplitudes, terms, propagator, *interval)
            propagators += [propagator] * int(np.sum(times == interval[1]))
        start = end
    return np.array(propagators)


def _list_pieces(generator: Operator, duration: float) -> list[tuple[Operator, float]]:
    """Return the smooth generators between the jumps of square waves, each with its end time."""
    model = (
        expand_square_waves(generator, detect_frequency(generator)[0])
        if find_switches(generator)
        else generator
    )
    if not isinstance(model, Sequence):
        return [(generator, duration)]
    period = float(model.period)
    pieces = [
        (step.operator.subs({TIME: t - cycle * model.period}), cycle * period + end)
        for cycle in range(max(1, round(duration / period)))
        for step, end in zip(
            model.steps, accumulate(float(step.duration) for step in model.steps), strict=True
        )
    ]
    return [*pieces[:-1], (pieces[-1][0], duration)]


def _integrate(
    amplitudes: Any, terms: list[Any], initial: np.ndarray, start: float, end: float
) -> np.ndarray:
    """Advance a propagator. The integrator's time runs from 0 to 1, whatever the unit of time."""
    from scipy.integrate import DOP853

    def compute_derivative(fraction: float, flat: np.ndarray) -> np.ndarray:
        weights = (end - start) * amplitudes(np.array([start + fraction * (end - start)]))[0]
        matrix = flat.reshape(initial.shape)
        return np.ravel(sum(w * (term @ matrix) for w, term in zip(weights, terms, strict=True)))

    if not terms:
        return initial
    peaks = np.abs(amplitudes(np.linspace(start, end, 33))).max(axis=0)
    phase = (end - start) * (peaks @ [abs(term).sum(axis=0).max() for term in terms])
    if not phase <= _MAX_PHASE:
        raise TooLargeError(
            f"‖𝓛‖ times the period is {phase:.3g}, past the limit of {_MAX_PHASE:g}."
        )
    solver = DOP853(
        compute_derivative,
        0,
        initial.ravel(),
        1,
        rtol=_INTEGRATION_TOLERANCE,
        atol=_INTEGRATION_TOLERANCE,
    )
    while solver.status == "running":
        message = solver.step()
    if solver.status == "failed":
        raise ConvergenceError(f"the integration of the Lindbladian failed: {message}")
    return solver.y.reshape(initial.shape)
