"""The numerical form of any H(t) from 0 to a final time: ramps, single pulses and several tones."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, pairwise
from math import ceil
from typing import Any

import numpy as np
import sympy
from scipy.optimize import brentq
from sympy.core.relational import Relational

from symfloq.algebra import Operator, Register, Values
from symfloq.algebra.coefficients import from_sympy, periodicity
from symfloq.algebra.coefficients.evaluation import PointEvaluator, vectorize
from symfloq.algebra.coefficients.monomials import TIME, get_real_symbol
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.switching import find_switches, replace_switches
from symfloq.drives.drive import Drive
from symfloq.drives.peaks import choose_sample_offsets
from symfloq.drives.periodic import detect_frequency, expand_square_waves
from symfloq.drives.sequences import Sequence, Step, to_model
from symfloq.errors import InputError, TooLargeError

_ROUNDINGS = (sympy.floor, sympy.ceiling, sympy.Mod)
_EXTREMA = (sympy.Max, sympy.Min)
_SWITCHES = (sympy.sign, sympy.Heaviside, sympy.Abs, Relational, *_EXTREMA, *_ROUNDINGS)
_CYCLES_PER_STEP = 500
"""The grid that finds the peaks and jumps of a step then has 16 points in each cycle."""
_MAX_STEPS = 20_000


class FiniteDrive(Drive):
    """A drive whose `period` is only the interval in which it is valid."""


def create_drive_until(
    hamiltonian: Any, end_time: float, values: Values, sites: Any, boson_levels: Any
) -> Drive:
    """Evaluate an operator or a sequence as a drive that is valid from 0 to `end_time`.

    An operator without a period shorter than `end_time` becomes a sequence of that length, whose
    steps end where a function such as Heaviside, Max or Piecewise switches.

    Raises:
        InputError: If the model is not Hermitian, or a value is missing.
        TooLargeError: If it switches more than 20,000 times.
    """
    model = to_model(hamiltonian, sites, boson_levels)
    if isinstance(model, Sequence) or model.is_static:
        return Drive.from_model(model, values, sites=sites)
    numbers = validate_values(values, model.parameters, model.metadata.symbols.keys() - {TIME})
    if _has_period_below(model, numbers, end_time):
        return Drive.from_model(model, values, sites=sites)
    register = Register.from_operators(model, sites=sites)
    exact, end_time = model.substitute_values(numbers), max(end_time, 0) or 1.0
    exact.require_hermitian()
    if any(factor.expr.has(sympy.DiracDelta) for factor in exact.indeterminates):
        raise InputError("the Hamiltonian holds DiracDelta. Write it as a pulse of a sequence.")
    evaluate = PointEvaluator({})
    frequencies = periodicity.collect_frequencies([exact], periodic=False)
    cycles = end_time * max((abs(evaluate(f)) for f in frequencies), default=0) / (2 * np.pi)
    _require_step_count(count := max(1, ceil(cycles / _CYCLES_PER_STEP)))
    steps: list[Step] = []
    for interval in pairwise(np.linspace(0, end_time, count + 1).tolist()):
        for operator, start, end in _split_at_switches(exact, *interval):
            steps.append(Step(operator, from_sympy.to_exact(end) - from_sympy.to_exact(start)))
            _require_step_count(len(steps))
    return FiniteDrive.from_model(Sequence(tuple(steps)), sites=register)


def _require_step_count(count: int) -> None:
    if count > _MAX_STEPS:
        raise TooLargeError(
            f"the Hamiltonian has no period, and needs over {_MAX_STEPS:,} smooth intervals until "
            "the last time. Write one period as a sequence, or evolve for a shorter time."
        )


def _has_period_below(model: Operator, numbers: dict[str, float], duration: float) -> bool:
    try:
        frequency, _ = detect_frequency(model, evaluate=PointEvaluator(numbers))
        if find_switches(model):
            expand_square_waves(model.substitute_values(numbers), from_sympy.to_exact(frequency))
    except InputError:
        return False
    return frequency is None or 2 * np.pi / frequency <= duration * (1 + 1e-9)


def _split_at_switches(
    operator: Operator, start: float, end: float
) -> Iterator[tuple[Operator, float, float]]:
    """Yield smooth operators with their intervals. Nested switches are resolved from the inside."""
    time = get_real_symbol(TIME)
    switches = {
        atom
        for factor in operator.indeterminates
        for atom in factor.expr.atoms(*_SWITCHES)
        if atom.has(time)
    }
    innermost = [a for a in switches if not any(b != a and a.has(b) for b in switches)]
    if not innermost:
        yield operator, start, end
        return
    operands = {operand for switch in innermost for operand in _list_operands(switch)}
    zeros = np.unique([start, *(z for x in operands for z in _find_zeros(x, start, end))])
    _require_step_count(len(zeros))
    zeros = zeros[np.diff(zeros, append=end) > 1e-14 * end]
    for lower, upper in pairwise([start, *zeros[1:].tolist(), end]):
        midpoint = {time: sympy.Float((lower + upper) / 2)}
        branches = {switch: _select_branch(switch, midpoint) for switch in innermost}
        smooth = operator.map_coefficients(partial(replace_switches, branches))
        yield from _split_at_switches(smooth, lower, upper)


def _list_operands(switch: Any) -> list[sympy.Expr]:
    """Return the expressions at whose zeros `switch` changes its branch."""
    if isinstance(switch, (Relational, *_EXTREMA)):
        return [left - right for left, right in combinations(switch.args, 2)]
    if isinstance(switch, _ROUNDINGS):
        return [sympy.sin(sympy.pi * switch.args[0] / sympy.Mul(*switch.args[1:]))]
    return [switch.args[0]]


def _select_branch(switch: Any, midpoint: dict[sympy.Symbol, sympy.Float]) -> Any:
    """Return the smooth expression that `switch` equals around `midpoint`."""
    first = switch.args[0]
    if isinstance(switch, _EXTREMA):
        select = max if isinstance(switch, sympy.Max) else min
        return select(switch.args, key=lambda argument: float(argument.xreplace(midpoint)))
    if isinstance(switch, sympy.Mod):
        return first - switch.args[1] * int(
            np.floor(float((first / switch.args[1]).xreplace(midpoint)))
        )
    if isinstance(switch, sympy.Abs):
        return first if float(first.xreplace(midpoint)) >= 0 else -first
    return switch.func(*(argument.xreplace(midpoint).evalf() for argument in switch.args))


def _find_zeros(expr: sympy.Expr, start: float, end: float) -> list[float]:
    if not expr.free_symbols:
        return []
    function = vectorize([expr], [TIME])
    # The samples are refined around the minima of |expr|, where two zeros can be close.
    times = start + choose_sample_offsets([sympy.sign(expr, evaluate=False)], start, end - start)
    with np.errstate(all="ignore"):
        signs = np.sign(function(times)[:, 0].real)
    times, signs = times[abs(signs) == 1], signs[abs(signs) == 1]
    return [
        brentq(lambda time: function(np.array([time]))[0, 0].real, *times[k : k + 2], xtol=1e-300)
        for k in np.flatnonzero(np.diff(signs))
    ]
