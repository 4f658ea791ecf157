"""The evolution of one state under one Hamiltonian, expansion or frame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np
import xarray

from symfloq.algebra import Values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.drives.aperiodic import FiniteDrive, create_drive_until
from symfloq.drives.drive import Drive
from symfloq.drives.sequences import to_model
from symfloq.dynamics.effective import create_effective_model, is_effective_source
from symfloq.dynamics.initial_states import parse_state
from symfloq.dynamics.measurements import (
    Observable,
    Recorder,
    evaluate_observables,
    list_dimensions,
)
from symfloq.errors import InputError, TooLargeError
from symfloq.evolution.frame import Frame
from symfloq.evolution.states import propagators, sectors
from symfloq.evolution.states.effective import EffectiveModel, EffectivePropagator
from symfloq.evolution.states.matrix_spaces import DenseSpace
from symfloq.evolution.states.propagators import Advance, Propagator
from symfloq.evolution.states.space import Amplitudes, StateSpace, Vector
from symfloq.expansion.series import Expansion
from symfloq.ground_states.reduced_states import validate_subsystem
from symfloq.limits import require_memory
from symfloq.threads import use_single_blas_thread

_MAX_ACTION = 1e9
"""Evolution takes over one product per unit of ∫‖H‖dt, so more would not end in a day."""
_MAX_STORED_DIMENSION = 2**26
"""In a larger register, states are returned on the basis states of their sector alone."""
_MAX_DIMENSION = 2**62
_FRAME_BATCH_ENTRIES = 2**20


@dataclass(frozen=True)
class TrajectoryOptions:
    """The validated arguments of `evolve_state` that all samples share."""

    times: np.ndarray
    is_stroboscopic: bool
    """Whether `times` counts periods."""
    start_time: float
    observables: Mapping[str, Observable]
    entropy_sites: Any
    tolerance: float
    sites: Any
    boson_levels: Any
    store_states: bool

    shared_names: frozenset[str]
    """The parameters of all samples, if they share one `values`."""


def compute_trajectory(
    source: Any, state: Any, values: Values, options: TrajectoryOptions, advance: Advance
) -> xarray.Dataset:
    """Evolve one state. `advance` receives fractions of the whole duration."""
    numbers, model = _evaluate_source(source, values, options)
    register = model.drive.register if isinstance(model, Frame) else model.register  # type: ignore[attr-defined]
    period = _get_period(source, model)
    if options.is_stroboscopic and not period:
        raise InputError("the Hamiltonian has no period. Pass times in place of periods.")
    times = options.times * period if options.is_stroboscopic and period else options.times
    if times[0] < options.start_time:
        raise InputError(
            f"the first time, {times[0]:g}, is before start_time = {options.start_time:g}, at "
            "which the state is given."
        )
    if register.dimension > _MAX_DIMENSION:
        raise TooLargeError(
            f"{register.description} have more than 2^62 states, which is the limit."
        )
    initial = parse_state(state, register)
    observables = evaluate_observables(options.observables, numbers, options.sites, register)
    positions = None
    if options.entropy_sites is not None:
        positions = validate_subsystem(options.entropy_sites, register)
    space, propagator = _create_propagator(model, initial, times, options)
    is_sparse = register.dimension > _MAX_STORED_DIMENSION
    size = space.get_measurement_space().dimension if is_sparse else register.dimension
    state_count = len(times) if options.store_states else 1
    require_memory(16 * size * state_count, f"{state_count} states of {register.description}")
    states = np.zeros((state_count, size), complex)
    duration = times[-1] - options.start_time
    with use_single_blas_thread():
        recorder = Recorder(space, initial, observables, positions, len(times))
        vector = space.import_state(initial)
        space.scale_vector(vector, 1 / space.compute_norm(vector), vector)
        steps = propagator.propagate(
            vector,
            options.start_time,
            times,
            options.tolerance,
            lambda step: advance(step / (duration or 1)),
        )
        for index, (vector, error) in enumerate(steps):
            recorder.record(index, times[index], vector, error)
            if options.store_states:
                _store_state(states[index], space.export_state(vector), is_sparse)
    arrays = recorder.arrays
    del steps, propagator, recorder  # frees the work vectors
    basis_states = _store_state(states[-1], space.export_state(vector), is_sparse)
    variables: dict[str, Any] = {
        name: (("time", *list_dimensions(name, array.ndim - 1)), array)
        for name, array in arrays.items()
    }
    variables["final_state"] = "basis_state", states[-1]
    if options.store_states:
        variables["states"] = ("time", "basis_state"), states
    coordinates: dict[str, Any] = {"time": times}
    if basis_states is not None:
        coordinates["basis_state"] = basis_states
    attributes = {
        "kind": "evolution",
        "source": _describe_source(source),
        "dimension": space.dimension,
    }
    return xarray.Dataset(
        variables, coordinates, attributes | ({"period": period} if period else {})
    )


def list_parameters(source: Any) -> tuple[set[str], set[str]]:
    """Return the names that need a value, and all the names that may have one."""
    if isinstance(source, Frame):
        return set(), set()
    if _is_local_frame(source):
        return set(), set(source.values)
    parts = (
        [source.model, source.series.t0] if isinstance(source, Expansion) else [to_model(source)]
    )
    required = {name for part in parts for name in part.parameters}
    return required, {name for part in parts for name in part.metadata.symbols}


def _is_local_frame(source: Any) -> bool:
    return is_effective_source(source) and not isinstance(source, Expansion)


def _evaluate_source(
    source: Any, values: Values, options: TrajectoryOptions
) -> tuple[dict[str, float], Drive | EffectiveModel | Frame]:
    """Return the values of the observables' parameters, and the numerical form of `source`."""
    operators = [a for observable in options.observables.values() for a in observable.operators]
    required, symbols = list_parameters(source)
    names = required.union(*(a.parameters for a in operators))
    known = symbols.union(options.shared_names, *(a.metadata.symbols for a in operators)) - {TIME}
    if isinstance(source, Frame) and isinstance(values, Mapping) and len(values) > len(known):
        raise InputError("a frame holds the values at which it was computed. Leave them out.")
    frame_values = source.values if _is_local_frame(source) else {}
    numbers = validate_values(values, names - frame_values.keys(), known)
    for name, expected in frame_values.items():
        if not isclose(numbers.setdefault(name, expected), expected):
            raise InputError(
                f"the frame was learned at {name} = {expected:.15g}, but values has "
                f"{numbers[name]:.15g}."
            )
    if isinstance(source, Frame):
        return numbers, source
    own_values = {name: numbers[name] for name in numbers.keys() & required}
    arguments = own_values, options.sites, options.boson_levels
    if is_effective_source(source):
        return numbers, create_effective_model(source, *arguments)
    if options.is_stroboscopic:
        return numbers, Drive.from_model(source, own_values, None, *arguments[1:])
    return numbers, create_drive_until(source, options.times[-1], *arguments)


def _get_period(source: Any, model: Drive | EffectiveModel | Frame) -> float | None:
    """Return the period of the drive, which may be a fraction of that of a toggling frame."""
    if isinstance(model, EffectiveModel):
        return model.period and model.period / getattr(source, "cycles", 1)
    return None if isinstance(model, FiniteDrive) or not model.frequency else model.period


def _describe_source(source: Any) -> str:
    if isinstance(source, Expansion):
        return f"order {source.order}"
    if is_effective_source(source):
        return f"local frame, reach {source.reach}"
    return "frame" if isinstance(source, Frame) else "exact"


def _create_propagator(
    model: Drive | EffectiveModel | Frame,
    initial: Amplitudes,
    times: np.ndarray,
    options: TrajectoryOptions,
) -> tuple[StateSpace, Propagator]:
    if isinstance(model, Frame):
        return DenseSpace(model.drive.register), _FramePropagator(model)  # type: ignore[attr-defined]
    is_effective, register = isinstance(model, EffectiveModel), model.register
    drive = model.static_drive if isinstance(model, EffectiveModel) else model
    space: StateSpace
    if propagators.prefers_dense(drive, times):
        space = DenseSpace(register)
    else:
        if (action := propagators.estimate_action(drive, times[-1])) > _MAX_ACTION:
            raise TooLargeError(
                f"‖H‖ times the last time is {action:.3g}, past the limit of {_MAX_ACTION:g}. "
                "Remove the largest terms with rotate, or evolve for a shorter time."
            )
        vector_count = propagators.count_work_vectors(drive) + 2 + 4 * is_effective
        space = sectors.select_space(register, model.all_weights, initial, vector_count)
    if isinstance(model, EffectiveModel):
        return space, EffectivePropagator(space, model)
    return space, propagators.create_propagator(space, model)


def _store_state(out: np.ndarray, state: Amplitudes, is_sparse: bool) -> np.ndarray | None:
    """Write `state` to `out`, and return the basis states of `out` if they are not all."""
    if is_sparse and state.indices is not None:
        order = state.indices.argsort()
        out[:] = state.values[order]
        return state.indices[order]
    out[slice(None) if state.indices is None else state.indices] = state.values
    return None


@dataclass(frozen=True)
class _FramePropagator:
    """The `Propagator` of an exact or a learned frame, which holds dense matrices."""

    frame: Frame

    def propagate(
        self, vector: Vector, start: float, times: np.ndarray, tolerance: float, advance: Advance
    ) -> Iterator[tuple[Vector, float]]:
        vector = vector @ self.frame.evolution([start])[0].conj()
        size = max(1, _FRAME_BATCH_ENTRIES // len(vector) ** 2)
        states = (
            state
            for first in range(0, len(times), size)
            for state in self.frame.evolution(times[first : first + size]) @ vector
        )
        for state, duration in zip(states, np.diff(times, prepend=start), strict=True):
            advance(duration)
            yield state, 0.0
