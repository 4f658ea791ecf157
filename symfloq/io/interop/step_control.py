"""Keeps the adaptive ODE solvers of QuTiP and QuSpin from stepping over a pulse.

A solver sees H only at the times it samples, and neither library lets a Hamiltonian set a maximum
step. So a sample that lies beyond an unresolved interval gets that interval's amplitudes added as
a penalty. The solver's error test then rejects the step and retries a shorter one. It accepts the
step only if the penalty changes the state by less than its tolerance.
"""

import inspect
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfloq.drives.peaks import Breakpoints

_INTEGRATOR_MODULES = ("scipy.integrate.", "qutip.solver.integrator.")
_MAX_CALL_DEPTH = 12
"""The stack frames that are searched for an integrator, which calls through a few wrappers."""
_MIN_SAMPLES = 16
"""The samples that resolve an interval: as many as one step of a Runge-Kutta method takes."""
_HISTORY_LENGTH = 8 * _MIN_SAMPLES


class _Sample(NamedTuple):
    time: float
    penalty_sign: int
    """It alternates, so that the penalty never looks like a smooth Hamiltonian."""
    amplitudes: Any


class StepControl:
    """A function from the time to the amplitudes. Only calls by an integrator are ever altered."""

    def __init__(self, amplitudes: Callable[..., Any], breakpoints: Sequence[Breakpoints]) -> None:
        self._amplitudes, self._breakpoints = amplitudes, breakpoints
        self._histories: weakref.WeakKeyDictionary[Any, deque[_Sample]]
        self._histories = weakref.WeakKeyDictionary()
        self._cached: tuple[float, Any] = (np.nan, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return StepControl, (self._amplitudes, self._breakpoints)

    def __call__(self, time: float) -> Any:
        cached_time, amplitudes = self._cached
        if time != cached_time:
            with np.errstate(over="ignore"):  # in the tails of a narrow peak
                amplitudes = self._amplitudes(time)
            self._cached = time, amplitudes
        if not self._breakpoints or (integrator := _find_calling_integrator()) is None:
            return amplitudes
        history = self._histories.setdefault(integrator, deque(maxlen=_HISTORY_LENGTH))
        direction = -1 if len(history) > 1 and history[1].time < history[0].time else 1
        # Drop the samples of a rejected step, or of an earlier run.
        is_first_step = len(history) == 1
        while history and not is_first_step and direction * (history[-1].time - time) > 0:
            history.pop()
        if not history:
            history.append(_Sample(time, 1, amplitudes))
        elif history[-1].time != time:
            start, sign = history[max(-_MIN_SAMPLES, -len(history))].time, -history[-1].penalty_sign
            penalty = self._compute_penalty(min(start, time), max(start, time), amplitudes)
            history.append(_Sample(time, sign, amplitudes + sign * penalty))
        return history[-1].amplitudes

    def _compute_penalty(self, start: float, end: float, amplitudes: Any) -> Any:
        skipped = np.concatenate([b.find_skipped_midpoints(start, end) for b in self._breakpoints])
        if not len(skipped):
            return 0
        with np.errstate(all="ignore"):
            differences = np.nan_to_num(self._amplitudes(skipped) - amplitudes)
        # Unequal weights keep opposite pulses from cancelling.
        return (2 + np.sin(np.arange(len(skipped)))) @ differences


def _find_calling_integrator() -> Any:
    """Return the ODE integrator that the current call comes from, or None."""
    frame = inspect.currentframe()
    for _ in range(_MAX_CALL_DEPTH):
        if frame is None or (frame := frame.f_back) is None:
            break
        module = frame.f_globals.get("__name__", "")
        if module.startswith(_INTEGRATOR_MODULES) and "self" in frame.f_locals:
            return frame.f_locals["self"]
    return None
