"""The high-frequency expansion of a Lindbladian.

Its superoperator is an operator on doubled sites, whose commutator is that of superoperators. The
recursion and its schemes therefore apply unchanged.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from symfloq.algebra import Chain, Lattice, Operator, Square, Values, validate_values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.superoperators import Superoperator
from symfloq.algebra.text import latex_layout
from symfloq.drives.finite_lattices import resolve_sites
from symfloq.drives.lindbladian import Lindbladian
from symfloq.drives.sequences import Sequence
from symfloq.errors import InputError
from symfloq.evolution.open_systems import compute_propagators, fix_parameters
from symfloq.expansion import checking, display
from symfloq.expansion.orders import ExpansionSeries, TruncatedSeries, validate_order
from symfloq.expansion.resonances import compute_check_duration, find_resonances

_CHECK_LATTICE_SITES = 3
"""The sites of the default ring for a check, whose propagator has 4^6 entries for qubits."""


@dataclass(frozen=True, eq=False, repr=False)
class LindbladianExpansion:
    """The static generator 𝓛_F and the kick 𝓚(t) of a driven Lindbladian, through 1/Ω**order.

    The evolution from 0 to t is exp(𝓚(t)) exp(𝓛_F t) exp(-𝓚(0)). Without jumps, 𝓚 is -i[K, ·].
    """

    superoperators: TruncatedSeries
    """The expansion of the generator on the doubled sites."""

    @property
    def order(self) -> int:
        """The highest power of 1/Ω."""
        return self.superoperators.order

    @property
    def model(self) -> Lindbladian:
        """The Lindbladian that was expanded."""
        return _wrap(self.superoperators.model)

    @cached_property
    def lindbladian(self) -> Lindbladian:
        """The static generator. A truncated series need not be completely positive."""
        return _wrap(self.superoperators.hamiltonian)

    @property
    def hamiltonian(self) -> Operator:
        """The Hamiltonian of `.lindbladian`."""
        return self.lindbladian.hamiltonian

    @cached_property
    def kick(self) -> Any:
        """𝓚(t) as a `Lindbladian` or, for square waves, as pairs (Lindbladian, duration)."""
        return _wrap(self.superoperators.kick)

    def lindbladian_term(self, order: int) -> Lindbladian:
        """Return the term of 𝓛_F with this power of 1/Ω, computing it if necessary."""
        return _wrap(self.superoperators.hamiltonian_term(order))

    def kick_term(self, order: int) -> Any:
        """Return the term of `.kick` with this power of 1/Ω, computing it if necessary."""
        return _wrap(self.superoperators.kick_term(order))

    def to_order(self, order: int) -> LindbladianExpansion:
        """Return the expansion through another order, reusing the computed orders."""
        return LindbladianExpansion(replace(self.superoperators, order=validate_order(order)))

    def on(self, lattice: Lattice) -> LindbladianExpansion:
        """Expand the same infinite model on a finite `lattice`, including its boundary terms."""
        series = self.superoperators.series
        generator = to_generator_model(self.model.on(lattice))
        finite = ExpansionSeries(generator, series.gauge, series.t0, *series.drive_options)
        return LindbladianExpansion(TruncatedSeries(finite, self.order))

    def check(
        self, values: Values = None, lattice: Lattice | int | None = None, boson_levels: Any = None
    ) -> checking.Check:
        """Compare each order with the exact propagator, in the spectral norm of superoperators.

        Args:
            values: A number for each parameter.
            lattice: The finite lattice or the site count for an infinite model. The default is a
                small ring or torus.
            boson_levels: The number of Fock states. The comparison starts from the lower half of
                them, which the truncation affects least.

        Returns:
            The errors, one per order, and the best order.

        Raises:
            InputError: If a value is missing, there is no drive, or a finite model has a `lattice`.
            TooLargeError: If the exact propagator does not fit in memory.
        """
        if not self.model.is_infinite and lattice is None:
            return _compute_errors(self, values, boson_levels)
        sites = resolve_sites([self.model.hamiltonian], lattice) or _create_check_lattice(
            self.model
        )
        return replace(self.on(sites).check(values, None, boson_levels), lattice=repr(sites))

    def format_latex_rows(self, budget: int | None = None) -> list[str]:
        """Return the terms of 𝓛_F as aligned lines of LaTeX, each truncated to `budget`."""
        terms = enumerate(map(self.lindbladian_term, range(self.order + 1)))
        return [row for n, term in terms for row in term.format_latex_rows(f"^{{({n})}}", budget)]

    def latex(self) -> str:
        """Format H and the rates of 𝓛_F, order by order, as an `align*` environment."""
        return latex_layout.format_display(
            self.format_latex_rows(), display.list_notes(self.superoperators)
        )

    def __repr__(self) -> str:
        lines = [
            display.format_title(self.superoperators),
            *display.list_notes(self.superoperators),
        ]
        for order in range(self.order + 1):
            lines += [
                f"order {order}:",
                *(f"  {row}" for row in repr(self.lindbladian_term(order)).split("\n")),
            ]
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        rows = self.format_latex_rows(display.SCREEN_BUDGET)
        return f"$\\displaystyle {latex_layout.format_aligned(rows)}$"


def to_generator_model(lindbladian: Lindbladian) -> Operator:
    """Return the generator in the form that `ExpansionSeries` accepts."""
    generator = lindbladian.generator
    return Superoperator(generator.space, generator.words, generator.metadata, generator.supports)


def _wrap(generator: Operator | Sequence) -> Any:
    if isinstance(generator, Sequence):
        return [(_wrap(step.operator), step.duration) for step in generator.steps]
    return Lindbladian.from_generator(Operator.sum_operators([generator]))


def _create_check_lattice(model: Lindbladian) -> Lattice:
    cell = model.hamiltonian.space.cell  # type: ignore[attr-defined]
    if len(cell) == 1:
        return Chain(cell[0] * max(1, -(-_CHECK_LATTICE_SITES // cell[0])))
    return Square(max(2, cell[0]), max(2, cell[1]))


def _compute_errors(
    expansion: LindbladianExpansion, values: Values, boson_levels: Any
) -> checking.Check:
    from scipy.linalg import expm

    fixed, series = fix_parameters(expansion.model, values), expansion.superoperators
    register = expansion.model.create_register(None, boson_levels)
    numbers = validate_values(values, (), series.hamiltonian_term(0).metadata.symbols)
    if not series.frequencies:
        raise InputError("the Lindbladian has no drive, so its expansion is exact as it stands.")
    period = compute_check_duration(series, numbers)
    times = period * np.append(checking.SAMPLE_FRACTIONS, 1)
    exact = compute_propagators(fixed, register, times)
    levels = [
        np.arange(d) < (d + 1) // 2 if isinstance(a, BosonMode) else np.ones(d, bool)
        for a, d in zip(register.algebras, register.dims, strict=True)
    ]
    is_compared = reduce(np.kron, levels * 2, np.ones(1, bool))

    def evaluate_kick(kick: Any, time: float) -> np.ndarray:
        if isinstance(kick, list):
            time %= period
            ends = np.cumsum(
                [
                    float(Operator.from_value(d).substitute_values(numbers).coefficient(1))
                    for _, d in kick
                ]
            )
            kick = kick[min(int(ends.searchsorted(time, "right")), len(kick) - 1)][0]
        return kick.matrix({**numbers, TIME: time}, register)

    generator, kicks = np.zeros_like(exact[0]), np.zeros((len(times) + 1, *exact[0].shape), complex)
    errors = []
    for order in range(expansion.order + 1):
        generator += expansion.lindbladian_term(order).matrix(numbers, register)
        kick = expansion.kick_term(order)
        kicks += [evaluate_kick(kick, time) for time in (0, *times)]
        predicted = expm(kicks[1:]) @ expm(times[:, None, None] * generator) @ expm(-kicks[0])
        errors.append(np.linalg.matrix_norm((predicted - exact)[..., is_compared], ord=2))
    return checking.Check(
        tuple(float(row[-1] / period) for row in errors),
        tuple(float(row[:-1].max()) for row in errors),
        period,
        resonances=find_resonances(series, numbers, np.linalg.norm(generator, 2)),
    )
