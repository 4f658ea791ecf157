"""A Hamiltonian on an infinite chain or cylinder, as terms on one line of positions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import lcm
from typing import Any, NamedTuple, Self

from symfloq.algebra import Operator, Register, Values
from symfloq.algebra.lattices.bravais import BravaisLattice
from symfloq.algebra.lattices.standard import Square, create_periodic_lattice
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.register import MAX_SITES
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.algebra.spaces.words import decode_site, format_site, shift_word
from symfloq.arguments import validate_integer
from symfloq.errors import InputError, TooLargeError
from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.problem import (
    StaticProblem,
    evaluate_real_terms,
    validate_sector,
    validate_static_hamiltonian,
)
from symfloq.symmetry.constraints import evaluate_sector, require_conserved
from symfloq.symmetry.detection import Terms

MAX_CELL_SIZE = 200


class PeriodicTerms(NamedTuple):
    """A sum over all translations by `period` positions. Its words begin below `period`."""

    terms: Terms
    period: int

    def repeat_terms(self, cell_size: int) -> Terms:
        """Return the terms that begin below `cell_size`, a multiple of the period."""
        shifts = range(0, cell_size, self.period)
        return {shift_word(word, k): c for k in shifts for word, c in self.terms.items()}


@dataclass(frozen=True, eq=False)
class InfiniteProblem:
    """What infinite DMRG solves, apart from parameter values.

    Site (x, y) of a cylinder is at position x·width + y.
    """

    hamiltonian: Operator
    dmrg: DMRG
    sector: Mapping[Operator, float] = field(default_factory=dict)
    """The value per site of each conserved infinite sum."""
    circumference: int | None = None
    """The lattice's unit cells around a cylinder, or None for a chain."""
    unit_cell: int | None = None
    """The sites of the state's cell, or None to try several."""

    @classmethod
    def from_arguments(
        cls,
        hamiltonian: Any,
        dmrg: DMRG,
        boson_levels: Any = None,
        sector: Any = None,
        circumference: Any = None,
        unit_cell: Any = None,
    ) -> Self:
        """Validate the arguments of a public call, except for the conservation of `sector`."""
        operator = validate_static_hamiltonian(hamiltonian, None, boson_levels)
        if not isinstance(operator.space, TranslationInvariantSpace):
            raise InputError("infinite DMRG needs an infinite sum, such as Chain().sum(Z(0)).")
        if (operator.space.dimension == 2) == (circumference is None):
            raise InputError(
                "DMRG solves a sum over the plane on an infinite cylinder. Give its "
                "circumference in unit cells, as in circumference=4, or a finite lattice as sites."
                if circumference is None
                else "circumference applies to a sum over the plane, and this one is over a chain."
            )
        if circumference is not None:
            circumference = validate_integer("circumference", circumference, 1)
        if unit_cell is not None:
            unit_cell = validate_integer("unit_cell", unit_cell, 1)
        problem = cls(operator, dmrg, validate_sector(sector, None), circumference, unit_cell)
        for key in problem.sector:
            if not key.is_infinite:
                raise InputError(
                    "for an infinite system a key of sector must be an infinite sum, and its value "
                    f"is per site, as in {{Chain().sum(n(0)): 0.5}}; got {key!r}."
                )
        if max(problem.period, unit_cell or 0) > MAX_CELL_SIZE:
            raise TooLargeError(f"the unit cell is past the limit of {MAX_CELL_SIZE} sites.")
        if unit_cell and unit_cell % problem.period:
            raise InputError(
                f"unit_cell counts sites, and must be a multiple of the {problem.period} sites "
                f"after which the model repeats; got {unit_cell}."
            )
        problem.ring  # noqa: B018 (validates the Hamiltonian)
        return problem

    @cached_property
    def width(self) -> int:
        """The sites of one column: 1 for a chain."""
        return (self.circumference or 1) * len(self._geometry.basis)

    @cached_property
    def period(self) -> int:
        """The positions after which the Hamiltonian and the operators of the sector repeat."""
        return self.width * lcm(*(_get_step(a) for a in (self.hamiltonian, *self.sector)))

    @cached_property
    def ring(self) -> StaticProblem:
        """The Hamiltonian on a ring or torus so long that no term meets itself."""
        lattice = self._create_ring(self.hamiltonian)
        return StaticProblem.from_arguments(self.hamiltonian, lattice, self.dmrg)

    def create_register(self, site_count: int) -> Register:
        """Return the register of the first `site_count` positions."""
        if site_count > MAX_SITES:
            raise TooLargeError(f"{site_count} sites are past the limit of {MAX_SITES}.")
        cell, count = self.ring.register, site_count // self.period + 1
        dims, algebras = cell.dims[: self.period] * count, cell.algebras[: self.period] * count
        return Register((site_count,), dims[:site_count], algebras[:site_count])

    def evaluate_hamiltonian(self, values: Mapping[str, float]) -> tuple[float, PeriodicTerms]:
        """Return the constant per site and the other terms.

        Raises:
            InputError: If the Hamiltonian is not Hermitian, or does not conserve the sector.
        """
        register = self.ring.register
        constant, terms = evaluate_real_terms(self.ring.hamiltonian, register, values)
        lattice = self._create_ring(self.hamiltonian)
        for key in self.sector:
            (constraint,) = evaluate_sector({key.on(lattice): 0}, register)
            require_conserved([replace(constraint, name=repr(key))], [terms], register)
        return constant / len(register.dims), self._select_cell(terms, register, self.period)

    def evaluate_sum(self, operator: Operator, values: Values) -> tuple[complex, PeriodicTerms]:
        """Return the constant per site and the other terms of an infinite sum."""
        lattice = self._create_ring(operator)
        finite_operator = operator.on(lattice)
        self._validate_sites(finite_operator)
        register = Register(lattice.shape or (), ())
        terms = register.map_to_positions(finite_operator.evaluate_coefficients(values))
        constant = terms.pop((), 0) / (register.shape[0] * self.width)
        return constant, self._select_cell(terms, register, _get_step(operator) * self.width)

    def evaluate_local(self, operator: Operator, values: Values) -> Terms:
        """Return the terms of a finite operator by position, which may be negative."""
        self._validate_sites(operator)
        return {
            tuple((self._get_position(site), letter) for site, letter in word): c
            for word, c in operator.evaluate_coefficients(values).items()
        }

    def create_sector(self, cell_size: int) -> ChargeSector | None:
        """Return the states of a cell that have the sector's densities, or None without a sector.

        Raises:
            EmptySectorError: If the densities do not fit a cell of `cell_size` sites.
        """
        constraints = [
            (terms.repeat_terms(cell_size), (density - constant) * cell_size)
            for constant, terms, density in self._charges
        ]
        reach = max((word[-1][0] for terms, _ in constraints for word in terms), default=0)
        if reach >= cell_size:
            raise InputError("with DMRG, an infinite sum in sector= must have one-site terms only.")
        return ChargeSector(constraints, self.create_register(cell_size)) if constraints else None

    @cached_property
    def _charges(self) -> list[tuple[float, PeriodicTerms, float]]:
        sums = ((*self.evaluate_sum(key, None), value) for key, value in self.sector.items())
        return [(constant.real, terms, value) for constant, terms, value in sums]

    @cached_property
    def _geometry(self) -> Any:
        geometries = self.hamiltonian.metadata.geometries
        is_known = self.circumference and len(geometries) == 1
        return next(iter(geometries)) if is_known else Square().geometry

    @property
    def _dimension(self) -> int:
        return 2 if self.circumference else 1

    def _create_ring(self, operator: Operator) -> BravaisLattice:
        """Return a ring or torus with more than twice the columns that a word spans."""
        columns = ([decode_site(s, self._dimension)[0] for s, _ in w] for w in operator.words)
        span = max((max(xs) - min(xs) for xs in columns if xs), default=0)
        step = lcm(_get_step(operator), self.period // self.width)
        length = step * (max(2 * span, 2) // step + 2)
        return create_periodic_lattice(self._geometry, (length, self.width)[: self._dimension])

    def _select_cell(self, terms: Terms, register: Register, period: int) -> PeriodicTerms:
        """Keep the words of a ring that begin in the first cell and do not cross its seam."""
        columns, width = register.shape[0], self.width
        cell_terms = {
            word: c
            for word, c in terms.items()
            if word[0][0] < period and 2 * (word[-1][0] // width - word[0][0] // width) < columns
        }
        return PeriodicTerms(cell_terms, period)

    def _get_position(self, site: int) -> int:
        x, y = (*decode_site(site, self._dimension), 0)[:2]
        if not 0 <= y < self.width:
            raise InputError(
                f"site {format_site(site, 2)} is not on the cylinder, whose y runs from 0 to "
                f"{self.width - 1}."
            )
        return x * self.width + y

    def _validate_sites(self, operator: Operator) -> None:
        """Raise `InputError` unless the sites of the finite `operator` are the Hamiltonian's."""
        sites = {site for word in operator.words for site, _ in word}
        if sites and not (operator.space.has_sites and operator.space.dimension == self._dimension):
            example = "Z(0, 1)" if self.circumference else "Z(0)"
            raise InputError(f"the operator must have sites as in {example}; got {operator!r}.")
        algebras = self.ring.register.algebras
        expected = OperatorMetadata(
            site_algebras={s: algebras[self._get_position(s) % self.period] for s in sites}
        )
        OperatorMetadata.merge([operator.metadata, expected], self._dimension)
        expected.validate_letters(operator.space, operator.words)


def _get_step(operator: Operator) -> int:
    """Return the columns of the cell of an infinite sum."""
    space = operator.space
    return space.cell[0] if isinstance(space, TranslationInvariantSpace) else 1
