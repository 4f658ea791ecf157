"""`design_drive`: its arguments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from symfloq.algebra import Operator, Values
from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.arguments import validate_integer, validate_positive, validate_seed
from symfloq.control import problem as validation
from symfloq.control.designer import DEFAULT_TOLERANCE, Designer
from symfloq.control.lattices import select_instance
from symfloq.control.problem import DesignProblem
from symfloq.control.result import DriveDesign
from symfloq.control.strategies import SearchSettings
from symfloq.drives.sequences import to_model
from symfloq.errors import InputError
from symfloq.evolution.frame import validate_gauge
from symfloq.progress import show_progress
from symfloq.threads import use_single_blas_thread

_DEFAULT_GOAL = 1e-9
_MAX_PERIODS = 10_000


def design_drive(
    hamiltonian: Any,
    target: Any = None,
    free: Mapping[Any, tuple[Any, Any]] | None = None,
    values: Values = None,
    *,
    gate: Any = None,
    up_to_scale: bool = False,
    robust: Any = (),
    tolerance: float | None = None,
    periods: int = 1,
    gauge: str = "magnus",
    order: int | None = None,
    reach: int | None = None,
    starts: int = 16,
    seed: int = 0,
    sites: Any = None,
    boson_levels: Any = None,
    progress: bool | None = None,
) -> DriveDesign:
    """Find values within bounds at which the effective Hamiltonian is `target`, up to a constant.

    Up to 128 states, the exact propagator is optimized with its exact derivatives. Larger and
    infinite systems use the series, or a learned local frame. The reported error is always exact.

    Args:
        hamiltonian: A periodic operator or a sequence.
        target: The effective Hamiltonian to reach. 0 decouples.
        free: The pair (lower, upper) of each parameter that may vary.
        values: The other parameters. A value of a free parameter is its first guess.
        gate: In place of `target`, the unitary matrix that the propagator is to be, up to a phase.
        up_to_scale: Whether any positive multiple of `target` will do.
        robust: Parameters whose effect is to vanish to first order, at their `values` or at 0.
        tolerance: The search stops below this error. By default it goes on to the best minimum that
            it finds, and an error of up to 0.01 counts as converged.
        periods: The number of periods over which the effective Hamiltonian is taken.
        gauge: "magnus", for the stroboscopic Hamiltonian from t = 0, or "van_vleck".
        order: The order of the series, 2 by default. It selects the series for a small system too.
        reach: Refine the design of an infinite sum with local frames of this reach.
        starts: The largest number of starting points.
        seed: The seed of the starting points.
        sites: A site count or a finite lattice. The design of an infinite sum is verified on it.
        boson_levels: The number of Fock states of each boson: one integer, or one by site.
        progress: Whether to show a progress bar. None shows it in interactive use.

    Returns:
        The best design. If the target is out of reach, `.converged` is False, and `.remainder`
        holds the terms that are left.

    Raises:
        InputError: If a bound or a value is missing or invalid, or the target does not fit.
    """
    if (target is None) == (gate is None):
        raise InputError("pass either a target Hamiltonian or a gate.")
    model = to_model(hamiltonian, boson_levels=boson_levels)
    bounds = validation.validate_free_parameters(free, model)
    error_names = validation.validate_error_names(robust, model, bounds)
    variables = {*bounds, *error_names}
    operator = validation.validate_target(0 if target is None else target, model, variables)
    instance = select_instance(model, operator, values, sites)
    required = (model.parameters | operator.parameters) - variables
    known = (model.metadata.symbols.keys() | operator.metadata.symbols.keys()) - {TIME}
    numbers = validate_values(instance.scalar_values, required, known)
    fixed = {name: number for name, number in numbers.items() if name not in variables}
    (operator := operator.substitute_values(fixed)).require_hermitian("target")
    if up_to_scale and not any(operator.words):
        raise InputError("up_to_scale needs a target that is not zero.")
    problem = DesignProblem(
        model.substitute_values(fixed) if fixed else model,
        Operator(operator.space, {w: c for w, c in operator.words.items() if w}, operator.metadata),
        None,
        bounds,
        {name: numbers.get(name, 0.0) for name in error_names},
        bool(up_to_scale),
        validate_integer("periods", periods, 1, _MAX_PERIODS),
        validate_gauge(gauge),
        instance.lattice or sites,
    )
    if gate is not None:
        if model.is_infinite or order is not None or gauge != "magnus":
            raise InputError("a gate needs a finite Hamiltonian, the Magnus gauge, and no order.")
        problem = replace(problem, gate=validation.validate_gate(gate, problem.register))
    if reach is not None and not instance.is_lattice:
        raise InputError("reach needs a sum over an infinite lattice.")
    tolerance = None if tolerance is None else validate_positive("tolerance", tolerance)
    _require_valid_durations(problem)
    start_count = validate_integer("starts", starts, 1)
    # The margin keeps the exact error, which is computed in another way, within the tolerance.
    goal = _DEFAULT_GOAL if tolerance is None else 0.9 * tolerance
    with show_progress("Designing", start_count, progress) as advance, use_single_blas_thread():
        start = _create_start(problem, numbers)
        settings = SearchSettings(start, start_count, goal, validate_seed(seed), advance)
        design = Designer(problem, instance, settings).find_design(order, reach)
    # N is no parameter of the finite graph on which the values are used.
    own_names = fixed.keys() & model.parameters - problem.site_count_value.keys()
    return replace(
        design,
        values=design.values
        | {name: fixed[name] for name in sorted(own_names)}
        | instance.given_couplings,
        tolerance=tolerance or DEFAULT_TOLERANCE,
    )


def _require_valid_durations(problem: DesignProblem) -> None:
    """Raise `InputError` if a step can be negative, or the period is not finite, in the bounds."""
    if not any(duration.free_symbols for duration in problem.durations):
        return
    points = problem.sample_points(np.random.default_rng(0), 256)
    lower, upper = np.array(list(problem.bounds.values())).T
    # Half of the samples are moved to corners, a little inside so that a frequency may start at 0.
    fractions = np.where(points[::2, : len(lower)] > (lower + upper) / 2, 1 - 1e-9, 1e-9)
    points[::2, : len(lower)] = lower + (upper - lower) * fractions
    durations = vectorize(problem.durations, problem.names)(*points.T)
    if len(invalid := np.argwhere(durations < 0)):
        row, step = invalid[0]
        point = ", ".join(f"{k} = {x:.4g}" for k, x in zip(problem.names, points[row], strict=True))
        raise InputError(
            f"the duration {problem.durations[step]} is negative at {point}. Narrow the bounds."
        )


def _create_start(problem: DesignProblem, numbers: Mapping[str, float]) -> np.ndarray | None:
    if not numbers.keys() & problem.bounds.keys():
        return None
    guesses = [numbers.get(name, sum(pair) / 2) for name, pair in problem.bounds.items()]
    return np.array([*guesses, *problem.nominal_errors.values()])
