"""Critical points of infinite chains and planes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Values
from symfloq.algebra.coefficients.values import get_parameter_name, resolve_values
from symfloq.arguments import validate_job_count, validate_real
from symfloq.errors import ConvergenceError, InputError, TooLargeError
from symfloq.ground_states.truncation import validate_max_truncation
from symfloq.phases.cuts import Cut, CutClassification
from symfloq.phases.formatting import format_estimate, format_value
from symfloq.phases.transitions.details import measure_truncation
from symfloq.phases.transitions.results import Curve
from symfloq.progress import show_progress

_MAX_DIMENSION = {1: 2**19.1, 2: 2**20}
"""The number of states of the largest ring, and of the largest torus."""
_DEFAULT_MAX_TRUNCATION = 0.01
"""The levels that are cut off have far less weight than the highest one that is kept."""


class NoTransitionError(InputError):
    """No transition is found in the interval."""


@dataclass(frozen=True)
class CriticalPoint:
    """A transition at `along` = `value` ± `error`.

    `method` names its signature, which lies at `positions` on rings of `sizes` sites, or at those
    bond dimensions. `curves` show it.
    """

    along: str
    value: float
    error: float
    method: str
    sizes: tuple[float, ...]
    positions: tuple[float, ...]
    kind: str = "continuous"
    """"continuous" or "first_order"."""
    solver: str = "exact"
    """What decided: "bloch" for exact bands, "exact" for rings or tori, or "dmrg"."""
    nu: float | None = None
    """The exponent of the correlation length, or None where it is not measured."""
    nu_error: float | None = None
    central_charge: float | None = None
    central_charge_error: float | None = None
    curves: tuple[Curve, ...] = field(default=(), repr=False)

    @property
    def summary(self) -> str:
        """The position and the method, in one line."""
        return f"{self.along} = {format_estimate(self.value, self.error)} ({self.method})"

    def __repr__(self) -> str:
        exponents = (
            ("ν", self.nu, self.nu_error),
            ("c", self.central_charge, self.central_charge_error),
        )
        parts = [
            f"{name} = {format_estimate(value, error) if error else format(value, 'g')}"
            for name, value, error in exponents
            if value is not None
        ]
        details = [self.kind.replace("_", " "), *parts, f"solver: {self.solver}"]
        return f"{self.summary}\n{', '.join(details)}"


@dataclass(frozen=True)
class CriticalLine:
    """Critical points at several values `at` of the parameter `over`; None where there is none.

    `line[name]` is the array of either parameter, with NaN for None.
    """

    along: str
    over: str
    at: tuple[float, ...]
    critical_points: tuple[CriticalPoint | None, ...]

    @property
    def points(self) -> dict[str, np.ndarray]:
        """The line's coordinates, by parameter."""
        values = [point.value if point else np.nan for point in self.critical_points]
        return {self.over: np.array(self.at), self.along: np.array(values)}

    @property
    def errors(self) -> np.ndarray:
        """The error of each point."""
        return np.array([point.error if point else np.nan for point in self.critical_points])

    def __getitem__(self, parameter: Any) -> np.ndarray:
        return self.points[get_parameter_name(parameter)]

    def __repr__(self) -> str:
        rows = zip(self.at, self.critical_points, strict=True)
        span = max(self.at) - min(self.at)
        return "\n".join(
            f"{self.over} = {format_value(x, span, 6)}: {p.summary if p else 'no transition'}"
            for x, p in rows
        )


def critical_point(
    hamiltonian: Any,
    along: Any,
    between: Sequence[float],
    values: Values = None,
    *,
    sizes: Sequence[int] | None = None,
    solver: Any = "auto",
    sector: Mapping[Any, float] | None = None,
    boson_levels: Any = None,
    max_truncation: float | None = _DEFAULT_MAX_TRUNCATION,
    progress: bool | None = None,
) -> CriticalPoint:
    """Locate the single phase transition of an infinite chain or plane within an interval.

    It needs no order parameter.

    Args:
        hamiltonian: A static sum over an infinite chain or plane.
        along: The parameter to vary.
        between: The two ends of the interval.
        values: The values of the other parameters.
        sizes: The numbers of sites of three or more rings or tori; by default, those that fit the
            cell and the order.
        solver: "exact" for rings or tori; "dmrg" or `DMRG(...)` for infinite DMRG. "auto" takes
            the exact bands of free fermions unless `sizes` is given, and otherwise rings, then
            DMRG if rings cannot decide and TeNPy is installed.
        sector: Conserved infinite sums and their values per site, as in `{N: 0.5}`.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        max_truncation: The largest accepted weight of a boson's highest Fock level at the
            transition. None declares the cutoff part of the model.
        progress: Whether to show a progress bar; by default, only in an interactive session.

    Returns:
        The transition's `value`, `error` and `kind`, the `solver` and `method` that located it,
        and `nu` and `central_charge` where they apply.

    Raises:
        NoTransitionError: If no transition is found. The message says whether that is conclusive.
        InputError: If an argument is invalid, or the interval contains several transitions.
        TooLargeError: If the rings would not fit in memory.
        ConvergenceError: If the truncation of bosons matters.
    """
    cut = Cut(hamiltonian, along, between, values, sector, boson_levels)
    sizes, max_truncation = _validate_sizes(sizes), validate_max_truncation(max_truncation)
    with show_progress("scaling", None, progress) as advance:
        result = cut.classify_transitions(
            solver, _MAX_DIMENSION[cut.path.dimension], sizes, advance=advance
        )
        if max_truncation is not None:
            points = [transition.value for transition in result.transitions] or [1e-4, 1 - 1e-4]
            _require_small_truncation(
                max(measure_truncation(cut.path, x) for x in points), max_truncation
            )
        if len(result.transitions) != 1:
            raise _create_search_error(cut, result)
        (transition,) = result.transitions
        if transition.add_details:
            transition = transition.add_details(transition)
    transition = cut.rescale_transition(transition)
    nu, nu_error = transition.nu or (None, None)
    charge, charge_error = transition.central_charge or (None, None)
    return CriticalPoint(
        cut.interval.along,
        transition.value,
        transition.error,
        transition.method,
        transition.sizes,
        transition.positions,
        transition.kind,
        transition.solver,
        nu,
        nu_error,
        charge,
        charge_error,
        transition.curves,
    )


def _require_small_truncation(weight: float, max_truncation: float) -> None:
    if weight > max_truncation:
        raise ConvergenceError(
            f"the truncation matters: a boson's highest Fock level has the weight {weight:.2g}, "
            f"above max_truncation={max_truncation:g}. Raise boson_levels. If the cutoff is part "
            "of the model, pass max_truncation=None."
        )


def _create_search_error(cut: Cut, result: CutClassification) -> InputError:
    """Create the error for a `result` that has no transition, or several."""
    name, (low, high) = cut.interval.along, sorted(cut.interval.ends)
    locations = " and ".join(
        format_value(cut.rescale_transition(transition).value, high - low)
        for transition in result.transitions or result.candidates
    )
    if result.transitions:
        return InputError(
            f"{result.evidence} show transitions near {name} = {locations}. "
            "Narrow the interval to one."
        )
    if not result.evidence:
        return TooLargeError(
            "three rings or tori that fit the cell and the order would be large. Choose them with "
            'sizes=[...], narrow the interval, or for a chain use solver="dmrg".'
        )
    ends = " to ".join(format_value(end, high - low, 6) for end in (low, high))
    message = f"{result.evidence} show no transition for {name} from {ends}."
    if result.kind == "undecided":
        subject = f"near {name} = {locations}" if locations else "in this interval"
        message += (
            f" That is not conclusive: they cannot tell a transition from a crossover {subject}. "
            "Try larger sizes, another solver or a narrower interval."
        )
    return NoTransitionError(message)


def critical_line(
    hamiltonian: Any,
    along: Any,
    between: Sequence[float],
    over: Mapping[Any, Sequence[float]],
    values: Values = None,
    *,
    sizes: Sequence[int] | None = None,
    solver: Any = "auto",
    sector: Mapping[Any, float] | None = None,
    boson_levels: Any = None,
    max_truncation: float | None = _DEFAULT_MAX_TRUNCATION,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CriticalLine:
    """Compute `critical_point` at each value of a second parameter.

    Args:
        hamiltonian: A static sum over an infinite chain or plane.
        along: The parameter in which the transition is located.
        between: The two ends of the interval of `along`.
        over: The second parameter and its values, as in `{"kappa": [0, 0.1]}`.
        values: The values of the other parameters.
        sizes: As for `critical_point`.
        solver: As for `critical_point`.
        sector: As for `critical_point`.
        boson_levels: As for `critical_point`.
        max_truncation: As for `critical_point`.
        n_jobs: The number of joblib workers.
        progress: Whether to show a progress bar; by default, only in an interactive session.

    Returns:
        A line with one point per value in `over`, which is NaN where there is no transition.

    Raises:
        InputError: If an argument is invalid, or an interval contains several transitions.
        TooLargeError: If the rings would not fit in memory.
    """
    from joblib import Parallel, delayed

    declared_symbols = Operator.from_value(hamiltonian).metadata.symbols
    if not isinstance(over, Mapping) or len(over) != 1 or not all(map(np.size, over.values())):
        raise InputError(
            f'over maps one parameter to values, as in {{"kappa": [0, 0.1]}}; got {over!r}.'
        )
    ((name, axis),), fixed = (
        resolve_values(over, declared_symbols).items(),
        resolve_values(values, declared_symbols),
    )
    if name in fixed:
        raise InputError(f"{name} is in over and in values; give it in one of them.")
    samples = [fixed | {name: validate_real(name, value)} for value in np.ravel(axis)]
    Cut(hamiltonian, along, between, samples[0], sector, boson_levels)
    options = {
        "sizes": sizes,
        "solver": solver,
        "sector": sector,
        "boson_levels": boson_levels,
        "max_truncation": max_truncation,
    }
    tasks = (
        delayed(_find_point_or_none)(hamiltonian, along, between, s, **options) for s in samples
    )
    points = []
    with show_progress("scaling", len(samples), progress) as advance:
        for point in Parallel(validate_job_count(n_jobs), return_as="generator")(tasks):
            points.append(point)
            advance()
    return CriticalLine(
        get_parameter_name(along), name, tuple(s[name] for s in samples), tuple(points)
    )


def _find_point_or_none(*arguments: Any, **options: Any) -> CriticalPoint | None:
    try:
        return critical_point(*arguments, **options, progress=False)
    except NoTransitionError:
        return None


def _validate_sizes(sizes: Any) -> list[int] | None:
    if sizes is None:
        return None
    entries = np.ravel(sizes).tolist()
    if not all(isinstance(n, Integral) and int(n) > 1 for n in entries) or len(set(entries)) < 3:
        raise InputError(f"sizes takes three or more different ring lengths; got {sizes!r}.")
    return sorted(set(entries))
