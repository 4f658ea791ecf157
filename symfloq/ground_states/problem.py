"""A static eigenvalue problem: a validated Hamiltonian, its sites, its sector and its solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from symfloq.algebra import Operator, Register, Values, validate_values
from symfloq.algebra.spaces.words import is_odd
from symfloq.arguments import validate_real
from symfloq.drives.sequences import to_model
from symfloq.errors import InputError
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.dominant_terms import RescaledSolver
from symfloq.ground_states.exact.levels import compute_norm_bound
from symfloq.ground_states.truncation import FockCutoff
from symfloq.symmetry.constraints import Constraint, evaluate_sector
from symfloq.symmetry.detection import Terms
from symfloq.symmetry.orbits import require_state_memory

NEGLIGIBLE_FRACTION = 1e-15
"""Terms below this fraction of the norm are rounding, such as the zero in linspace(-1, 1, 21)."""


@dataclass(frozen=True, eq=False)
class StaticProblem:
    """What `ground_state`, `compute_spectrum` and `sweep` solve, apart from parameter values."""

    hamiltonian: Operator
    register: Register
    dmrg: DMRG | None = None
    """The settings of DMRG, or None for exact diagonalisation."""
    sector: Mapping[Operator, float] = field(default_factory=dict)

    @classmethod
    def from_arguments(
        cls,
        hamiltonian: Any,
        sites: Any = None,
        dmrg: DMRG | None = None,
        boson_levels: Any = None,
        sector: Any = None,
    ) -> Self:
        """Validate the arguments of a public call, except for the conservation of `sector`."""
        operator = validate_static_hamiltonian(hamiltonian, sites, boson_levels)
        register = Register.from_operators(operator, sites=sites)
        if dmrg:
            dmrg.validate_dimensions(register.dims)
        elif not sector and not operator.metadata.has_particles:
            require_state_memory(register.dims)
        if register.fermion_positions:
            _require_even_terms(operator)
        operator.require_hermitian()
        return cls(operator, register, dmrg, validate_sector(sector, sites))

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The sector, in the solvers' form."""
        return evaluate_sector(self.sector, self.register)

    def validate_point(self, values: Values) -> dict[str, float]:
        """Return the value of each parameter of the Hamiltonian."""
        operator = self.hamiltonian
        return validate_values(values, operator.parameters, operator.metadata.symbols)

    def create_solver(self, terms: Terms) -> Any:
        """Return the lazy solver of the ground level of `terms`."""
        if self.dmrg is None:
            return RescaledSolver(terms, self.register, self.constraints)
        from symfloq.ground_states.rescaled_mixture import RescaledMixture

        return RescaledMixture(terms, self.register, self.dmrg, self.constraints)

    def find_cutoff(
        self, operators: Sequence[Terms], weights: np.ndarray, max_truncation: float | None
    ) -> FockCutoff:
        """Return the cutoff of Σ weights[point, q]·operators[q], unless that alone bounds it."""
        words = (word for terms in operators for word in terms)
        cutoff = FockCutoff.from_words(words, self.register, self.constraints)
        # In a sector, the energy of one site says nothing: another site loses what it gains.
        if max_truncation is not None and cutoff.first_levels and not self.sector:
            cutoff.require_rising_energy(operators, weights)
        return cutoff


def validate_static_hamiltonian(hamiltonian: Any, sites: Any, boson_levels: Any) -> Operator:
    """Return `hamiltonian` on the lattice `sites`, with truncated bosons."""
    operator = to_model(hamiltonian, sites)
    if not isinstance(operator, Operator) or not operator.is_static:
        raise InputError(
            "the Hamiltonian depends on time, so it has no ground state. Fix the time with "
            ".subs({t: ...}), or take the effective Hamiltonian from expand(H, order)."
        )
    return operator.truncate_bosons(boson_levels)


def validate_static_operator(operator: Any) -> Operator:
    """Return `operator`, checked not to depend on time."""
    operator = Operator.from_value(operator)
    if not operator.is_static:
        raise InputError(f"the operator {operator!r} depends on time. Fix it with .subs first.")
    return operator


def validate_observable(operator: Any, register: Register) -> Operator:
    """Return `operator`, checked to be static and to act within `register`."""
    Register.from_operators(operator := validate_static_operator(operator), sites=register)
    return operator


def resolve_values(
    operator: Operator, defaults: Mapping[str, float], values: Values
) -> dict[str, float]:
    """Return the value of each parameter of `operator`, from `values` or else from `defaults`."""
    known = {name: defaults[name] for name in operator.parameters & defaults.keys()}
    missing = operator.parameters - known.keys()
    return known | validate_values(values, missing, operator.metadata.symbols)


def evaluate_real_terms(
    operator: Operator, register: Register, values: Values
) -> tuple[float, Terms]:
    """Evaluate a Hamiltonian at `values`; return its constant and its other, real terms."""
    weights = register.map_to_positions(operator.evaluate_coefficients(values))
    constant = weights.pop((), 0.0)
    scale = compute_norm_bound(weights, register)
    if any(abs(c.imag) > 1e-12 * (scale + abs(c)) for c in (constant, *weights.values())):
        raise InputError("the Hamiltonian is not Hermitian at these values.")
    terms = {
        w: c.real
        for w, c in weights.items()
        if compute_norm_bound({w: c}, register) > NEGLIGIBLE_FRACTION * scale
    }
    return constant.real, terms


def _require_even_terms(operator: Operator) -> None:
    if odd_words := {word: c for word, c in operator.words.items() if is_odd(word)}:
        raise InputError(
            "the Hamiltonian has terms with an odd number of fermion operators, which break "
            f"fermion parity: {Operator(operator.space, odd_words, operator.metadata)!r}."
        )


def validate_sector(sector: Any, sites: Any) -> dict[Operator, float]:
    """Return `sector` with its infinite sums restricted to the lattice `sites`."""
    sector = {} if sector is None else sector
    if not isinstance(sector, Mapping):
        raise InputError(
            f"sector must map conserved operators to values, as in {{N: 6}}; got {sector!r}."
        )
    restricted: dict[Operator, float] = {}
    for key, value in sector.items():
        if not isinstance(key, Operator) or key.parameters:
            raise InputError(
                "a key of sector must be an operator without parameters, such as the particle "
                f"number; got {key!r}."
            )
        operator = Operator.from_value(to_model(key, sites))
        number = validate_real(f"the value of {operator!r} in sector", value)
        if restricted.setdefault(operator, number) != number:
            raise InputError(f"the sector is empty: it gives {operator!r} two values.")
    return restricted
