"""The validated arguments of `design_drive`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Register
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.evaluation import vectorize
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.to_sympy import to_real
from symfloq.algebra.coefficients.values import format_names, resolve_values
from symfloq.algebra.spaces.permutation_invariant import SITE_COUNT
from symfloq.algebra.spaces.words import Word
from symfloq.arguments import validate_bounds
from symfloq.drives.finite_lattices import is_all_to_all
from symfloq.drives.periodic import PeriodicHamiltonian
from symfloq.drives.sequences import Pulse, Sequence, Step, get_operators, to_model
from symfloq.errors import InputError

MAX_FREE_PARAMETERS = 2000
"""The least-squares solver factorizes a dense Jacobian."""


@dataclass(frozen=True, eq=False)
class DesignProblem:
    """A point holds the values of `names`: the free parameters, and then the error parameters."""

    model: Operator | Sequence
    """With numbers for all parameters but `names`."""
    target: Operator
    gate: np.ndarray | None
    bounds: Mapping[str, tuple[float, float]]
    nominal_errors: Mapping[str, float]
    up_to_scale: bool
    periods: int
    gauge: str
    sites: Any
    """A count or a finite lattice, which may have sites that the model does not act on."""

    @cached_property
    def names(self) -> list[str]:
        """The parameters of `model`."""
        return [*self.bounds, *self.nominal_errors]

    @cached_property
    def register(self) -> Register:
        """The sites of a finite model and its target."""
        return Register.from_operators(*get_operators(self.model), self.target, sites=self.sites)

    @cached_property
    def steps(self) -> tuple[Step | Pulse, ...]:
        """One period."""
        if all(operator.is_scalar for operator in get_operators(self.model)):
            raise InputError("the Hamiltonian is a multiple of the identity, so it drives nothing.")
        periodic = PeriodicHamiltonian.from_model(self.model)
        if isinstance(periodic.model, Sequence):
            return periodic.model.steps
        if periodic.frequency is None:
            raise InputError(
                "the Hamiltonian has no drive. Write a constant control as a step of a sequence."
            )
        return (Step(periodic.model, 2 * sympy.pi / periodic.frequency),)

    @cached_property
    def durations(self) -> list[sympy.Expr]:
        """The duration of each of `steps`, in real symbols."""
        return [to_real(Operator.from_value(s.duration).words.get((), {})) for s in self.steps]

    @cached_property
    def _evaluate_duration(self) -> Any:
        duration = self.periods * sympy.Add(*self.durations)
        if duration.is_number:
            return lambda *_, value=float(duration): [value]
        return vectorize([duration, *differentiate(duration, self.names).values()], self.names)

    def compute_duration(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the time over which the effective Hamiltonian is taken, and its gradient."""
        duration, *derivatives = self._evaluate_duration(*point.tolist())
        gradient = np.zeros(len(point))
        gradient[list(self._duration_indices)] = derivatives
        return float(duration), gradient

    @cached_property
    def _duration_indices(self) -> list[int]:
        return list(differentiate(sympy.Add(*self.durations), self.names))

    @cached_property
    def drift(self) -> Operator:
        """The constant terms that all steps share: what a zero target is to cancel."""
        first, *others = (step.operator for step in self.steps if step.duration)
        words = {
            word: scalar
            for word, scalar in first.words.items()
            if word
            and not to_real(scalar).free_symbols
            and all(other.words.get(word) == scalar for other in others)
        }
        return Operator(first.space, words, first.metadata)

    @cached_property
    def site_count_value(self) -> dict[str, int]:
        """The value of N, which the series on a complete graph holds even if the model does not."""
        is_graph = is_all_to_all(get_operators(self.model))
        return {SITE_COUNT: self.sites.shape[0]} if is_graph else {}

    def create_word(self, word: Word) -> Operator:
        """Return one word of the effective Hamiltonian or of the target as an operator."""
        space, _, metadata = self._alignment
        return Operator(space, {word: scalars.ONE}, metadata)

    @cached_property
    def _alignment(self) -> Any:
        return Operator.align_operators([*get_operators(self.model), self.target])

    def to_values(self, point: np.ndarray) -> dict[str, float]:
        """Return the values at `point` of the parameters that `model` has."""
        values = dict(zip(self.names, point.tolist(), strict=True))
        return {name: values[name] for name in self.model.parameters}

    def sample_points(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return points that fill the bounds evenly, as a Latin hypercube, with nominal errors."""
        lower, upper = np.array(list(self.bounds.values())).T
        strata = rng.permuted(np.tile(np.arange(count), (len(lower), 1)), axis=1).T
        free = lower + (upper - lower) * (strata + rng.random(strata.shape)) / count
        return np.hstack([free, np.tile(list(self.nominal_errors.values()), (count, 1))])

    def restrict(self, lattice: Any, couplings: Mapping[str, float]) -> DesignProblem:
        """Return the problem on a finite lattice, with numbers for a complete graph's couplings."""
        if lattice is None:
            return self
        model, target = (
            to_model(part, lattice).substitute_values(couplings)
            for part in (self.model, self.target)
        )
        return replace(self, model=model, target=target, sites=lattice)  # type: ignore[arg-type]


def differentiate(expr: sympy.Expr, names: list[str]) -> dict[int, sympy.Expr]:
    """Return the derivative by each of `names` that `expr` contains, by its index."""
    if expr.is_Symbol and expr.name in names:
        return {names.index(expr.name): sympy.S.One}
    symbols = {symbol.name: symbol for symbol in expr.free_symbols}
    return {k: expr.diff(symbols[name]) for k, name in enumerate(names) if name in symbols}


def validate_free_parameters(
    free: Any, model: Operator | Sequence
) -> dict[str, tuple[float, float]]:
    """Return the bounds by name, or raise `InputError`."""
    if not isinstance(free, Mapping) or not 0 < len(free) <= MAX_FREE_PARAMETERS:
        raise InputError(
            f'free must map 1 to {MAX_FREE_PARAMETERS} parameters to bounds, as in {{"A": (0, 5)}}.'
        )
    pairs = resolve_values(free, model.parameters)
    return {name: validate_bounds(name, pair) for name, pair in pairs.items()}


def validate_error_names(robust: Any, model: Operator | Sequence, free: Mapping) -> list[str]:
    """Return the names of the error parameters, or raise `InputError`."""
    entries = [robust] if isinstance(robust, str | sympy.Symbol) else robust or ()
    if not isinstance(entries, Iterable):
        raise InputError(f"robust must be a list of parameters; got {robust!r}.")
    names = list(resolve_values(dict.fromkeys(entries, 0), model.parameters))
    if both := set(names) & free.keys():
        raise InputError(f"{format_names(both)} cannot be both free and robust.")
    return names


def validate_target(target: Any, model: Operator | Sequence, variables: set[str]) -> Operator:
    """Return the target as an operator of the model's kind, or raise `InputError`."""
    if isinstance(target, np.ndarray) or hasattr(target, "full"):
        raise InputError("target is a Hamiltonian, as an operator. Pass a unitary matrix as gate=.")
    operator = Operator.from_value(target)
    if not operator.is_static:
        raise InputError("target must not depend on t.")
    if shared := operator.parameters & variables - {TIME}:
        raise InputError(
            f"target must not depend on {format_names(shared)}. For a free scale, pass "
            "up_to_scale=True."
        )
    if not operator.is_scalar and operator.is_infinite != model.is_infinite:
        kind = "an infinite sum" if model.is_infinite else "finite"
        raise InputError(f"the Hamiltonian is {kind}, and so target must be.")
    Operator.align_operators([*get_operators(model), operator])  # rejects another kind of lattice
    return 0 * get_operators(model)[0] + (0 if operator.is_scalar else operator)


def validate_gate(gate: Any, register: Register) -> np.ndarray:
    """Return `gate` as a unitary matrix on `register`, or raise `InputError`."""
    size = register.dimension
    try:
        matrix = np.asarray(gate.full() if hasattr(gate, "full") else gate, complex)
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape != (size, size):
        raise InputError(
            f"gate must be a matrix of shape {(size, size)}, for {register.description}."
        )
    if not np.allclose(matrix @ matrix.conj().T, np.eye(size), 0, 1e-7):
        raise InputError("gate is not unitary. Pass a Hamiltonian as target.")
    return matrix
