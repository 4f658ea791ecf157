"""`block_diagonalize`, and the Schrieffer-Wolff transformation that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy

from symfloq.algebra import Lattice, Operator, Values
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.sites.couplings import reject_open_size
from symfloq.algebra.spaces import ALL_TO_ALL
from symfloq.algebra.text import latex_layout
from symfloq.arguments import validate_integer
from symfloq.errors import InputError
from symfloq.expansion.blocks import checking, display
from symfloq.expansion.blocks.number_operator import (
    AnyOperator,
    NumberOperator,
    compute_matrix_element,
    restrict_operator,
    sum_operators,
)
from symfloq.expansion.blocks.series import BlockSeries
from symfloq.expansion.checking import select_lattice
from symfloq.expansion.orders import validate_order
from symfloq.progress import show_progress
from symfloq.threads import use_single_blas_thread


@dataclass(frozen=True, eq=False, repr=False)
class BlockDiagonalization:
    """The Hamiltonian U H U† + i (dU/dt) U† in the frame U = exp(iK), through V**order.

    Its operators are `Operator`s, or `NumberOperator`s if a denominator depends on a boson number.
    """

    series: BlockSeries

    @property
    def order(self) -> int:
        """The highest power of V."""
        return self.series.order

    @property
    def harmonics(self) -> int | None:
        """The order of the last Bessel function that is kept of a strong drive, or None."""
        return self.series.harmonics

    @cached_property
    def hamiltonian(self) -> AnyOperator:
        """The effective Hamiltonian, H0 included."""
        return sum_operators(map(self.hamiltonian_term, range(self.order + 1)))

    @cached_property
    def generator(self) -> AnyOperator:
        """The Hermitian K. The anti-Hermitian S of exp(S) H exp(-S) is iK."""
        return sum_operators(map(self.generator_term, range(self.order + 1)))

    @cached_property
    def denominators(self) -> tuple[sympy.Expr, ...]:
        """The energy differences that the orders divide by, up to sign, lowest order first."""
        series = self.series
        writer = display.PolynomialWriter(
            series.scheme.ring, series.metadata, series.space.dimension
        )
        gaps = series.list_gaps()
        return tuple({writer.write_oriented(gap.energy, gap.shifts)[1]: None for gap in gaps})

    def hamiltonian_term(self, order: int) -> AnyOperator:
        """Return the Hamiltonian's term of order `order` in V. Order 0 is H0."""
        return self.series.get_hamiltonian_term(validate_integer("the order", order, 0, self.order))

    def generator_term(self, order: int) -> AnyOperator:
        """Return the generator's term of order `order` in V. Order 0 is zero."""
        return self.series.get_generator_term(validate_integer("the order", order, 0, self.order))

    def transform_operator(self, operator: Any, order: int | None = None) -> AnyOperator:
        """Dress an observable or a jump operator: U A U†.

        Args:
            operator: The operator A, which need not be Hermitian. On an infinite lattice it is a
                local operator or an infinite sum.
            order: The highest power of V. The default is that of the transformation.

        Returns:
            The operator in the frame of the effective Hamiltonian.

        Raises:
            InputError: If `operator` and the model have different kinds of site.
        """
        order = self.order if order is None else validate_integer("the order", order, 0, self.order)
        if not isinstance(operator, NumberOperator):
            operator = Operator.from_value(operator)
            if operator.is_scalar:
                return operator
        return self.series.transform_operator(operator, order)

    def restrict(self, levels: Any) -> AnyOperator:
        """Return the effective Hamiltonian on `levels`, as `restrict_operator` does."""
        terms = map(self.hamiltonian_term, range(self.order + 1))
        return sum_operators(restrict_operator(term, levels) for term in terms)

    def compute_matrix_element(self, bra: Any, ket: Any = None) -> sympy.Expr:
        """Return ⟨bra|hamiltonian|ket⟩ order by order, as `compute_matrix_element` does."""
        terms = map(self.hamiltonian_term, range(self.order + 1))
        return sympy.Add(*(compute_matrix_element(term, bra, ket) for term in terms))

    def on(self, lattice: Lattice) -> BlockDiagonalization:
        """Transform the same infinite model on a finite lattice, including its boundary terms.

        Args:
            lattice: A finite lattice of the model's dimension.

        Returns:
            A new transformation of the same order.

        Raises:
            InputError: If the model cannot be placed on `lattice`.
        """
        series = self.series
        if not series.space.is_infinite:
            raise InputError("only an infinite model is placed on a lattice.")

        def apply_lattice(operator: Operator) -> Operator:
            return operator.on(lattice) if operator.is_infinite else operator

        return block_diagonalize(
            apply_lattice(series.unperturbed),
            apply_lattice(series.perturbation),
            self.order,
            conserved=None
            if series.conserved is None
            else list(map(apply_lattice, series.conserved)),
            harmonics=self.harmonics,
        )

    def check(
        self, values: Values = None, lattice: Lattice | None = None, boson_levels: Any = None
    ) -> checking.SpectrumCheck:
        """Compare each order with the exact energies, or with the quasienergies of a driven model.

        Args:
            values: A number for each parameter.
            lattice: The finite lattice for an infinite model. The default is a small ring or torus.
            boson_levels: The Fock states whose energies are compared: one count, or a mapping from
                sites to counts. The exact solution uses more of them.

        Returns:
            The errors, one per order, and the smallest denominator.

        Raises:
            InputError: If a value or `boson_levels` is missing, or an energy denominator is zero.
            TooLargeError: If the exact solution does not fit in memory.
        """
        model = self.series.unperturbed + self.series.perturbation
        names = model.parameters.union(*(a.parameters for a in self.series.conserved or ()))
        numbers = validate_values(values, names, self.series.metadata.symbols.keys() - {TIME})
        lattice = select_lattice(model.truncate_bosons(boson_levels), lattice)
        finite = self if lattice is None else self.on(lattice)
        with use_single_blas_thread():
            return checking.compute_errors(finite.series, numbers, boson_levels, lattice)

    @property
    def title(self) -> str:
        """A description with the order and, for a strong drive, the last Bessel function."""
        note = (
            "" if self.harmonics is None else f", with Bessel functions to order {self.harmonics}"
        )
        return f"Schrieffer-Wolff transformation through order {self.order}{note}"

    def _list_terms(self, has_generator: bool) -> list[tuple[str, int, Any]]:
        terms = [("H", k, self.hamiltonian_term(k)) for k in range(self.order + 1)]
        terms += [
            ("K", k, self.generator_term(k)) for k in range(1, has_generator * self.order + 1)
        ]
        return [
            (name, k, x.ladder_sum if isinstance(x, NumberOperator) else x) for name, k, x in terms
        ]

    def format_latex_rows(self, budget: int | None = None, generator: bool = False) -> list[str]:
        """Return the aligned lines of `latex`, with long terms truncated if there is a `budget`."""
        rows = []
        for name, order, term in self._list_terms(generator):
            summands = display.list_latex_summands(term, budget)
            rows += latex_layout.format_equation(f"{name}^{{({order})}}", summands)
        return rows

    def latex(self, generator: bool = False) -> str:
        """Format all terms, order by order, as LaTeX.

        Args:
            generator: Whether to include the terms of the generator.

        Returns:
            An `align*` environment of amsmath.
        """
        return latex_layout.format_display(self.format_latex_rows(None, generator))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the Hamiltonian's terms, so that they are not derived again."""
        series = self.series
        terms = [self.hamiltonian_term(order) for order in range(self.order + 1)]
        arguments = series.unperturbed, series.perturbation, series.conserved, series.harmonics
        return restore_diagonalization, (*arguments, terms)

    def __repr__(self) -> str:
        return self.format_text()

    def format_text(self, generator: bool = False) -> str:
        """Return the terms as text, with long ones truncated."""
        lines = [self.title]
        for name, order, term in self._list_terms(generator):
            label = f"{name}({order}) = "
            rows = display.format_text_rows(term, display.MAX_DISPLAYED_FRACTIONS, 100 - len(label))
            lines.append(label + f"\n{' ' * len(label)}".join(rows))
        return "\n".join(lines)

    def _latex(self, printer: Any = None) -> str:
        return latex_layout.format_aligned(self.format_latex_rows())

    def _repr_latex_(self) -> str:
        rows = self.format_latex_rows(display.MAX_DISPLAYED_FRACTIONS)
        return f"$\\displaystyle {latex_layout.format_aligned(rows)}$"


def restore_diagonalization(
    unperturbed: Operator,
    perturbation: Operator,
    conserved: list[Operator] | None,
    harmonics: int | None,
    hamiltonian: list[AnyOperator],
) -> BlockDiagonalization:
    """Return the transformation whose Hamiltonian has these terms, without deriving them."""
    series = BlockSeries(
        unperturbed, perturbation, validate_order(len(hamiltonian) - 1), conserved, harmonics
    )
    series.terms.update((("H", order), term) for order, term in enumerate(hamiltonian))
    return BlockDiagonalization(series)


def block_diagonalize(
    H0: Any,
    V: Any,
    order: int,
    *,
    conserved: Any = None,
    harmonics: int | None = None,
    progress: bool | None = None,
) -> BlockDiagonalization:
    """Compute the Schrieffer-Wolff transformation of H0 + V in exact arithmetic.

    By default the effective Hamiltonian keeps the terms that conserve H0 for all values of its
    symbols, counting the energy that a drive supplies. Bosons are not truncated.

    Args:
        H0: A static Hermitian operator that is diagonal in Z, Sz, number operators or levels.
        V: The Hermitian perturbation. It may be driven at any number of frequencies.
        order: The highest power of V.
        conserved: Diagonal operators. If given, the static terms that commute with all of them are
            kept, and the others are removed.
        harmonics: The highest order of the Bessel functions J_n that are kept of a strong drive,
            such as cos(z sin Ωt).
        progress: Whether to show a progress bar. None shows it in interactive use.

    Returns:
        The effective Hamiltonian and the generator, order by order.

    Raises:
        InputError: If an operator is not of the stated kind, or the energy denominator of a term
            that changes a conserved operator is zero.
        TooLargeError: If `order` exceeds 40, or the terms do not fit in memory.
    """
    if conserved is not None:
        is_list = isinstance(conserved, Iterable) and not isinstance(conserved, str)
        conserved = list(map(Operator.from_value, conserved if is_list else [conserved]))
    harmonics = None if harmonics is None else validate_integer("harmonics", harmonics)
    unperturbed, perturbation = Operator.from_value(H0), Operator.from_value(V)
    if ALL_TO_ALL in (unperturbed.space, perturbation.space):
        reject_open_size()
    series = BlockSeries(unperturbed, perturbation, validate_order(order), conserved, harmonics)
    with show_progress("Block-diagonalizing", series.order, progress) as advance:
        for current_order in range(1, series.order + 1):
            series.compute_order(current_order)
            advance()
    return BlockDiagonalization(series)
