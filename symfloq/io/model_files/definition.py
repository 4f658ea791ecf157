"""A model with its values, grid, bounds and options, and the overrides of each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import CompleteGraph, Lattice, Operator, Register
from symfloq.algebra.coefficients.indexed_values import find_entries
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.algebra.lattices import create_periodic_lattice, find_geometry
from symfloq.algebra.parsing.parser import parse_model
from symfloq.drives.finite_lattices import is_all_to_all, select_graph
from symfloq.drives.lindbladian import Lindbladian
from symfloq.drives.sequences import Sequence, get_operators
from symfloq.errors import InputError
from symfloq.io.model_files.entries import (
    parse_axis,
    parse_max_truncation,
    parse_number,
    parse_site,
    prefix_errors,
    validate_table,
)

LATTICE_SUM = re.compile(r"\bsum(?:_sites|_bonds)?\s*\(")


@dataclass(frozen=True)
class PerturbationSplit:
    """The arguments of `block_diagonalize`, and the levels for `restrict`, in the model's frame."""

    unperturbed: Operator
    perturbation: Operator
    conserved: list[Operator] | None
    subspace: Any


@dataclass(frozen=True)
class ModelDefinition:
    """A Hamiltonian or a sequence, with its parameter values and grid axes by name.

    The Hamiltonian carries `boson_levels`, so that no call needs them again.
    """

    name: str
    hamiltonian: Operator | Sequence
    values: Mapping[str, float] = field(default_factory=dict)
    grid: Mapping[str, np.ndarray] = field(default_factory=dict)
    lattice: Lattice | None = None
    boson_levels: int | Mapping[tuple[int, ...], int] | None = None
    solver_options: Mapping[str, Any] = field(default_factory=dict)
    """The keywords `sector` and `max_truncation` of `ground_state`, where the model gives them."""
    lindbladian: Lindbladian | None = None
    """The Hamiltonian with its jumps, if the model is an open system."""
    split: PerturbationSplit | None = None
    """The two parts of the Hamiltonian, if the model has a perturbation."""
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The intervals of the parameters that a design, a network or a critical point varies."""
    target: Operator | None = None
    """The effective Hamiltonian that a design is to reach."""
    target_values: Mapping[str, float] = field(default_factory=dict)
    """The values of the parameters that only `target` has."""

    @property
    def sector(self) -> Mapping[Operator, float]:
        """The value of each conserved operator that the model fixes."""
        return self.solver_options.get("sector", {})

    def parse_operator(self, text: str) -> Operator:
        """Parse `text`, whose sums run over the model's lattice or else over all of its sites."""
        lattice = self.lattice
        if lattice is None and LATTICE_SUM.search(text) and not self.hamiltonian.is_infinite:
            operators = get_operators(self.hamiltonian)
            shape = Register.from_operators(*operators, boson_levels=2).shape
            lattice = create_periodic_lattice(find_geometry(operators[0], shape), shape)
        return parse_model(text, lattice)

    def apply_options(self, options: Mapping[str, Any]) -> ModelDefinition:
        """Return a copy with a model file's `boson_levels`, `max_truncation` and `sector`.

        An entry of `sector` is added to the model's own, or replaces one whose operator is the
        same up to a constant.
        """
        changes: dict[str, Any] = {}
        solver_options = dict(self.solver_options)
        if (levels := options.get("boson_levels")) is not None:
            if isinstance(levels, dict):
                levels = {parse_site(key): count for key, count in levels.items()}
            changes["boson_levels"] = levels
            changes["hamiltonian"] = self.hamiltonian.truncate_bosons(levels)
        if (bound := options.get("max_truncation")) is not None:
            solver_options["max_truncation"] = parse_max_truncation(bound)
        sector = {}
        for text, value in validate_table(options.get("sector", {}), "sector").items():
            with prefix_errors("sector"):
                operator = self.parse_operator(text)
                if operator.is_scalar or operator.parameters:
                    raise InputError(
                        "expected a conserved operator without parameters, such as "
                        f"sum_sites(bdag(i)*b(i)) or sum_sites(Z(i)); got {text!r}."
                    )
            sector[operator] = parse_number(text, value)
        sector |= {
            operator: value
            for operator, value in self.sector.items()
            if not any((operator - other).is_scalar for other in sector)
        }
        solver_options |= {"sector": sector} if sector else {}
        return replace(self, solver_options=solver_options, **changes)

    def apply_bounds(self, bounds: Mapping[str, Any]) -> ModelDefinition:
        """Return a copy with pairs (lower, upper) by parameter, in addition to its own."""
        parsed = dict(self.bounds)
        for name, pair in resolve_values(bounds, self.hamiltonian.parameters).items():
            if not isinstance(pair, list) or len(pair) != 2:
                raise InputError(
                    f"the bounds of {name} must be two numbers, as in [0, 2] or {name}=0:2; "
                    f"got {pair!r}."
                )
            parsed[name] = parse_number(name, pair[0]), parse_number(name, pair[1])
        return replace(self, bounds=parsed)

    def apply_settings(self, values: Mapping[str, Any], grid: Mapping[str, Any]) -> ModelDefinition:
        """Return a copy with `values` and `grid`, in a model file's syntax, overriding its own."""
        source = self.lindbladian.generator if self.lindbladian else self.hamiltonian
        valid_names = source.metadata.symbols.keys() - {TIME}
        if isinstance(self.lattice, CompleteGraph):
            values, valid_names = self._resolve_couplings(values, valid_names)
        target_names = self.target.parameters - valid_names if self.target else frozenset()
        numbers = {
            name: parse_number(name, value)
            for name, value in resolve_values(values, valid_names | target_names).items()
        }
        target_values = {name: numbers.pop(name) for name in target_names & numbers.keys()}
        axes = {
            name: parse_axis(name, axis) for name, axis in resolve_values(grid, valid_names).items()
        }
        if conflicts := numbers.keys() & axes.keys():
            raise InputError(f"{conflicts.pop()} has both a value and a grid.")
        return replace(
            self,
            values={k: v for k, v in {**self.values, **numbers}.items() if k not in axes},
            target_values={**self.target_values, **target_values},
            grid={k: v for k, v in {**self.grid, **axes}.items() if k not in numbers},
        )

    def _resolve_couplings(
        self, values: Mapping[str, Any], names: set[str]
    ) -> tuple[Mapping[Any, Any], set[str]]:
        """Let the name of a coupling take an array or one number, and add its entries' names."""
        if is_all_to_all(operators := get_operators(self.hamiltonian)):
            graph = select_graph(operators, {**self.values, **values})[0]
            names = names | self.hamiltonian.on(graph).metadata.symbols.keys() - {TIME}
        couplings = {key for key in values if key not in names and find_entries(key, names)}
        return {sympy.IndexedBase(k) if k in couplings else k: x for k, x in values.items()}, names
