"""What `evolve_state` measures at each time."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from symfloq.algebra import Operator, Register
from symfloq.algebra.sites import BosonMode
from symfloq.drives.components import compile_functions, split_coefficients
from symfloq.drives.sequences import to_model
from symfloq.dynamics.effective import restrict_graph_sum
from symfloq.errors import InputError
from symfloq.evolution.states.space import Amplitudes, StateSpace, Vector
from symfloq.expansion.fock_padding import remove_truncation
from symfloq.ground_states.reduced_states import compute_entropy

_COORDINATE_NAMES = "time", "sample", "basis_state", "sample_time", "source"
_VARIABLE_NAMES = "final_state", "states", "error", "return_probability", "entropy", "truncation"
_RESERVED_NAMES = frozenset(_COORDINATE_NAMES + _VARIABLE_NAMES)


@dataclass(frozen=True)
class Observable:
    """One operator, or an array of them in row-major order."""

    operators: list[Operator]
    shape: tuple[int, ...]


def validate_observables(observables: Any, sites: Any) -> dict[str, Observable]:
    """Return the observables by name.

    Raises:
        InputError: If a name is reserved, or a value is not an operator.
    """
    if observables is None:
        return {}
    if not isinstance(observables, Mapping):
        raise InputError(
            'observables must map names to operators, as in {"m": Z(0)}; got a '
            f"{type(observables).__name__}."
        )
    for name in observables:
        if not isinstance(name, str) or not name or name in _RESERVED_NAMES:
            raise InputError(
                f"{name!r} cannot name an observable. Use a string other than "
                f"{', '.join(sorted(_RESERVED_NAMES))}."
            )
    validated = {name: _to_observable(name, value, sites) for name, value in observables.items()}
    for name, observable in validated.items():
        for dimension in validated.keys() & set(list_dimensions(name, len(observable.shape))):
            raise InputError(
                f"{dimension!r} cannot name an observable: it is a dimension of the list {name!r}."
            )
    return validated


def list_dimensions(name: str, axis_count: int) -> list[str]:
    """Return the dimensions of the result that a nested list of observables adds."""
    return [f"{name}_{axis}" for axis in range(axis_count)]


def _to_observable(name: str, value: Any, sites: Any) -> Observable:
    if not isinstance(value, list | tuple):
        if isinstance(value, np.ndarray | str):
            raise InputError(
                f"the observable {name!r} must be an operator or a list of operators. Convert a "
                "matrix with project, and text with parse."
            )
        return Observable([restrict_graph_sum(Operator.from_value(value), sites)], ())
    parts = [_to_observable(name, entry, sites) for entry in value]
    if len({part.shape for part in parts}) != 1:
        raise InputError(f"the observable {name!r} is an empty or a ragged list.")
    return Observable([a for part in parts for a in part.operators], (len(parts), *parts[0].shape))


class _Expectation:
    """⟨A(t)⟩ in the states of one space."""

    def __init__(self, space: StateSpace, operator: Operator) -> None:
        terms = split_coefficients(operator.words)
        self.is_real = all(not c.imag for weights in terms.values() for c in weights.values())
        self._space, self._functions = space, tuple(terms)
        self._family = space.create_family(list(terms.values()) or [{}])
        self._static = self._family(np.ones(1)) if operator.is_static else None

    def measure(self, vector: Vector, scratch: Vector, time: float) -> complex:
        operator = self._static or self._family(
            compile_functions(self._functions)(np.array([time]))[0].real
        )
        operator.apply(vector, scratch)
        return self._space.compute_overlap(vector, scratch)


class Recorder:
    """Arrays over the times, which are filled one time after another."""

    def __init__(
        self,
        space: StateSpace,
        initial: Amplitudes,
        observables: Mapping[str, Observable],
        entropy_positions: list[int] | None,
        time_count: int,
    ) -> None:
        """The observables are finite and have no parameters."""
        self._space, self._positions = space, entropy_positions
        self._measurement_space = measurement_space = space.get_measurement_space()
        self._scratch = measurement_space.allocate_vectors(1)[0]
        self._expectations = {
            name: [_Expectation(measurement_space, operator) for operator in observable.operators]
            for name, observable in observables.items()
        }
        self.arrays: dict[str, np.ndarray] = {}
        for name, expectations in self._expectations.items():
            dtype = float if all(expectation.is_real for expectation in expectations) else complex
            self.arrays[name] = np.zeros((time_count, *observables[name].shape), dtype)
        algebras = enumerate(space.register.algebras)
        self._boson_positions = [k for k, algebra in algebras if isinstance(algebra, BosonMode)]
        names = ["return_probability", "error"]
        names += ["entropy"] * (entropy_positions is not None)
        names += ["truncation"] * bool(self._boson_positions)
        self.arrays |= {name: np.zeros(time_count) for name in names}
        self._compute_overlap = space.create_bra(initial)
        self._initial_norm = np.linalg.norm(initial.values)

    def record(self, index: int, time: float, vector: Vector, error: float) -> None:
        """Measure `vector`, which is the state at the time of this index."""
        arrays, register = self.arrays, self._space.register
        embedded = self._space.embed_vector(vector) if self._expectations else vector
        for name, expectations in self._expectations.items():
            values = np.array([e.measure(embedded, self._scratch, time) for e in expectations])
            values = values if np.iscomplexobj(arrays[name]) else values.real
            arrays[name][index] = values.reshape(arrays[name].shape[1:])
        arrays["error"][index] = error
        overlap = self._compute_overlap(vector) / self._initial_norm
        arrays["return_probability"][index] = abs(overlap) ** 2
        if self._positions is None and not self._boson_positions:
            return
        indices, values = self._space.export_state(vector)
        indices = np.arange(len(values)) if indices is None else indices
        if self._positions is not None:
            column = csc_array((values, indices, [0, len(values)]), (register.dimension, 1))
            arrays["entropy"][index] = compute_entropy(column, register, self._positions)
        if self._boson_positions:
            arrays["truncation"][index] = max(
                _sum_top_level(register, position, indices, values)
                for position in self._boson_positions
            )


def _sum_top_level(
    register: Register, position: int, indices: np.ndarray, values: np.ndarray
) -> float:
    """Return the probability of the highest level of the site at `position`."""
    dim = register.dims[position]
    is_top = indices // prod(register.dims[position + 1 :]) % dim == dim - 1
    return float(np.linalg.norm(values[is_top]) ** 2)


def evaluate_observables(
    observables: Mapping[str, Observable],
    numbers: Mapping[str, float],
    sites: Any,
    register: Register,
) -> dict[str, Observable]:
    """Put the observables on `sites`, and substitute `numbers` for their parameters.

    Raises:
        InputError: If an operator does not fit `register`.
    """

    def evaluate_operator(name: str, operator: Operator) -> Any:
        finite: Any = remove_truncation(to_model(operator, sites))
        try:
            Register.from_operators(finite, sites=register)
        except InputError as error:
            raise InputError(f"in the observable {name!r}, {error}") from None
        return finite.substitute_values(numbers)

    return {
        name: Observable(
            [evaluate_operator(name, a) for a in observable.operators], observable.shape
        )
        for name, observable in observables.items()
    }
