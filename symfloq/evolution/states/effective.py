"""Evolution with an effective Hamiltonian: U(t) = P(t) e^(-iK(t)) e^(-iH_F t) e^(iK(0)).

P is the evolution under the ideal pulses of a toggling frame, if there is one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from symfloq.algebra import Operator, Register
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.drives.components import (
    TimeFunction,
    WordWeights,
    compile_functions,
    split_hamiltonian,
)
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import Sequence, Step
from symfloq.errors import InputError
from symfloq.evolution.states import chebyshev
from symfloq.evolution.states.propagators import Advance, create_propagator, ignore_progress
from symfloq.evolution.states.space import StateSpace, StaticOperator, Vector

_TIME_RESOLUTION = 1e-14
_KICK_ERROR_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class EffectiveModel:
    """H_F, K(t) and the ideal pulses on a finite register, with numbers for all parameters."""

    register: Register
    hamiltonian: Operator
    kick: Operator | Sequence
    period: float | None
    """The period of `kick`, or None for several tones."""
    ideal_pulses: Sequence | None = None

    @cached_property
    def static_drive(self) -> Drive:
        """H_F."""
        return Drive.from_model(self.hamiltonian, sites=self.register)

    @cached_property
    def pulse_drive(self) -> Drive | None:
        """The ideal pulses."""
        pulses = self.ideal_pulses
        return None if pulses is None else Drive.from_model(pulses, sites=self.register)

    @cached_property
    def kick_steps(self) -> list[tuple[float, dict[TimeFunction, WordWeights]]]:
        """The end of each smooth step of K, and its terms."""
        evaluate, steps, end = PointEvaluator({}), [], 0.0
        if isinstance(self.kick, Operator):
            return [(np.inf, split_hamiltonian(self.kick, evaluate, "the kick"))]
        for step, duration in zip(
            self.kick.steps, self.kick.evaluate_durations(evaluate), strict=True
        ):
            if isinstance(step, Step):
                start, end = end, end + duration
                interval = start, end
                steps.append(
                    (end, split_hamiltonian(step.operator, evaluate, "the kick", interval))
                )
        return steps

    @property
    def all_weights(self) -> list[WordWeights]:
        """The weights of every term that the evolution applies."""
        kicks = [weights for _, terms in self.kick_steps for weights in terms.values()]
        pulses = self.pulse_drive.all_weights if self.pulse_drive else []
        return [*self.static_drive.weights, *kicks, *pulses]

    def locate_time(self, time: float) -> tuple[int, float]:
        """Return the step of K and the time within the period. A break is in the earlier step."""
        if self.period:
            time = max(
                0, time - self.period * np.floor(time / self.period * (1 + _TIME_RESOLUTION))
            )
        ends = [end for end, _ in self.kick_steps[:-1]]
        tolerance = _TIME_RESOLUTION * (self.period or 0)
        return int(np.searchsorted(ends, time - tolerance)), time


class EffectivePropagator:
    """The `Propagator` of an effective model. Its error excludes that of the model itself."""

    def __init__(self, space: StateSpace, model: EffectiveModel) -> None:
        self._space, self._model = space, model
        self._static = create_propagator(space, model.static_drive)
        self._pulses = model.pulse_drive and create_propagator(space, model.pulse_drive)
        self._work = space.allocate_vectors(chebyshev.WORK_VECTOR_COUNT + 1)
        self._get_family = lru_cache(maxsize=len(model.kick_steps))(
            lambda step: space.create_family(list(model.kick_steps[step][1].values()))
        )

    def create_kick(self, time: float) -> StaticOperator | None:
        """Return K(time), or None if it has no terms."""
        step, offset = self._model.locate_time(time)
        if not (functions := tuple(self._model.kick_steps[step][1])):
            return None
        return self._get_family(step)(compile_functions(functions)(np.array([offset]))[0].real)

    def apply_kick(self, vector: Vector, time: float, sign: int, tolerance: float) -> float:
        """Multiply `vector` in place by exp(i·sign·K(time)), and return the error."""
        if (kick := self.create_kick(time)) is None:
            return 0.0
        series = chebyshev.ChebyshevExponential(self._space, kick)
        return series.apply(vector, self._work[1:], -sign, tolerance)

    def propagate(
        self, vector: Vector, start: float, times: np.ndarray, tolerance: float, advance: Advance
    ) -> Iterator[tuple[Vector, float]]:
        """As `Propagator.propagate`."""
        kick_tolerance, state = _KICK_ERROR_SHARE * tolerance, self._work[0]
        initial_error = self._undo_pulses(vector, start, kick_tolerance)
        initial_error += self.apply_kick(vector, start, 1, kick_tolerance)
        rotating = self._static.propagate(vector, start, times, tolerance, advance)
        for time, (rotating_state, error) in zip(times.tolist(), rotating, strict=True):
            self._space.scale_vector(state, 1, rotating_state)
            error += initial_error + self.apply_kick(state, time, -1, kick_tolerance)
            yield state, error + self._apply_pulses(state, time, kick_tolerance)

    def _undo_pulses(self, vector: Vector, time: float, tolerance: float) -> float:
        """Multiply `vector` by P(time)†: up to a phase, the pulses until the period ends."""
        if not self._pulses or not self._model.period or not time:
            return 0.0
        if self._cycle_phase is None:
            raise InputError(
                "start_time must be 0, since the ideal pulses never multiply to a phase."
            )
        cycles = int(time / self._model.period) + 1
        end = np.array([cycles * self._model.period])
        ((state, error),) = self._pulses.propagate(vector, time, end, tolerance, ignore_progress)
        self._space.scale_vector(vector, self._cycle_phase**-cycles, state)
        return error

    def _apply_pulses(self, vector: Vector, time: float, tolerance: float) -> float:
        if not self._pulses or not self._model.period:
            return 0.0
        cycles = 0
        if self._cycle_phase is not None:
            cycles = int(time / self._model.period * (1 + _TIME_RESOLUTION))
        offset = max(0.0, time - cycles * self._model.period)
        offset = offset if offset > _TIME_RESOLUTION * time else 0.0
        ((state, error),) = self._pulses.propagate(
            vector, 0, np.array([offset]), tolerance, ignore_progress
        )
        self._space.scale_vector(vector, (self._cycle_phase or 1) ** cycles, state)
        return error

    @cached_property
    def _cycle_phase(self) -> complex | None:
        """The phase that the ideal pulses of one period multiply to, or None if it is no phase."""
        assert self._pulses
        space, (initial, vector), period = (
            self._space,
            self._work[1:3],
            np.array([self._model.period]),
        )
        space.fill_random_vector(initial, np.random.default_rng(0))
        space.scale_vector(vector, 1, initial)
        ((state, _),) = self._pulses.propagate(vector, 0, period, 1e-14, ignore_progress)
        phase = space.compute_overlap(initial, state)
        space.add_scaled(initial, -1 / phase if phase else 0, state)
        return phase / abs(phase) if space.compute_norm(initial) < 1e-11 else None
