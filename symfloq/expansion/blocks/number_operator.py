"""`NumberOperator`, the public type of operators whose denominators depend on boson numbers."""

from collections.abc import Iterable
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, Values, terms
from symfloq.algebra.coefficients import from_sympy, scalars
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.symbols import get_source_symbol
from symfloq.algebra.coefficients.values import resolve_values, validate_values
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.text.printing import join_latex_summands
from symfloq.arguments import validate_integer
from symfloq.errors import InputError
from symfloq.expansion.blocks import display, evaluation, ladders, subspaces
from symfloq.expansion.blocks.fraction_sums import FractionSum
from symfloq.expansion.blocks.ladder_sums import LadderSum, add_sums, align_sums
from symfloq.limits import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class NumberOperator:
    """An exact, immutable operator with boson numbers in its denominators, as in 1/(Δ + α·n(0)).

    Each term is creators·f(n)·annihilators. Where a denominator is zero for all values of the
    parameters, its fraction is zero, and the resonant term appears with a Kronecker delta.
    Every operation returns a plain `Operator` if no such denominator remains.
    """

    __array_ufunc__ = None
    _op_priority = 12.0

    def __init__(self, ladder_sum: LadderSum) -> None:
        self.ladder_sum = ladder_sum

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the symbols in the coefficients, that of the time included."""
        return self.ladder_sum.collect_names()

    @property
    def parameters(self) -> frozenset[str]:
        """The names of the parameters."""
        return self.names - {TIME}

    @property
    def free_symbols(self) -> set[sympy.Expr]:
        """The symbols in the coefficients, the time included."""
        symbols = self.ladder_sum.metadata.symbols
        return {get_source_symbol(symbols.get(name) or sympy.Symbol(name)) for name in self.names}

    @property
    def is_static(self) -> bool:
        """Whether the operator is independent of time."""
        return TIME not in self.names

    @property
    def is_infinite(self) -> bool:
        """Whether this is a sum over an infinite lattice."""
        return self.ladder_sum.space.is_infinite

    @property
    def is_hermitian(self) -> bool:
        """Whether the operator equals its adjoint for all real values of its parameters."""
        return self == self.dagger()

    def dagger(self) -> AnyOperator:
        """Return the adjoint."""
        words = {}
        for word, scalar in self.ladder_sum.words.items():
            finite, shifts = ladders.split_word(word)
            adjoint = ladders.join_word(finite, tuple((site, -k) for site, k in shifts))
            words[adjoint] = scalars.add(
                scalars.scale(from_sympy.conjugate({key: scalars.ONE[scalars.CONSTANT]}), weight)
                for key, weight in scalar.items()
            )
        return create_operator(self.ladder_sum._replace(words=words))

    def subs(self, values: Any, new: Any = None) -> AnyOperator:
        """Substitute for parameters or the time, exactly and simultaneously.

        Args:
            values: A mapping, or pairs, from symbols or names to numbers or expressions. With
                `new`, a single key.
            new: The replacement of that single key.

        Returns:
            The operator after the substitution.

        Raises:
            InputError: If a name is unknown, a value is not finite and real, or a denominator
                becomes zero on every state.
        """
        is_pairs = isinstance(values, list | tuple | zip)
        values = {values: new} if new is not None else dict(values) if is_pairs else values
        source = self.ladder_sum
        # This validates the values, and gives the metadata with their symbols.
        metadata = Operator(source.space, {}, source.metadata).subs(values).metadata
        resolved = resolve_values(values, {*source.metadata.symbols, TIME})
        replacements = {name: OperatorMetadata.read_scalar(x)[0] for name, x in resolved.items()}
        return create_operator(source.substitute(replacements)._replace(metadata=metadata))

    def sparse(
        self, values: Values = None, sites: Any = None, boson_levels: Any = None
    ) -> csr_array:
        """Build the matrix of `matrix`, with the same arguments, in SciPy's CSR format."""
        source = self.ladder_sum
        register = self._create_register(sites, boson_levels)
        numbers = validate_values(values, self.names, {*source.metadata.symbols, TIME})
        return evaluation.build_sparse(source, register, numbers)

    def matrix(
        self, values: Values = None, sites: Any = None, boson_levels: Any = None
    ) -> np.ndarray:
        """Build the dense matrix. Site 0 is the leftmost Kronecker factor.

        Args:
            values: A number for each parameter, and for `t` if the operator depends on time.
            sites: A count or a finite lattice. By default the sites run from 0 to the last one
                that the operator acts on.
            boson_levels: The number of Fock states of each boson: one integer, or a mapping from
                sites to integers. The matrix is the exact operator's projection on those states.

        Returns:
            A complex array of shape (D, D), where D is the number of states.

        Raises:
            InputError: If a value is missing, the operator is infinite, or an energy denominator is
                zero in a matrix element. A term that annihilates a state contributes zero.
            TooLargeError: If the matrix does not fit in memory.
        """
        register = self._create_register(sites, boson_levels)
        require_memory(16 * register.dimension**2, f"a dense matrix of {register.description}")
        return self.sparse(values, sites, boson_levels).toarray()

    def _create_register(self, sites: Any, boson_levels: Any) -> Register:
        if self.is_infinite:
            raise InputError(
                "an infinite sum has no matrix. Take it from the transformation on a finite "
                "lattice, as in result.on(Chain(4)).hamiltonian."
            )
        template = self.ladder_sum.template
        return Register.from_operators(template, sites=sites, boson_levels=boson_levels)

    def to_sympy(self) -> sympy.Expr:
        """Return the operator as a SymPy expression, with `n(site)` for a boson's number."""
        return display.convert_to_sympy(self.ladder_sum)

    def __add__(self, other: Any) -> AnyOperator:
        return sum_operators([self, other]) if _is_operand(other) else NotImplemented

    __radd__ = __add__

    def __neg__(self) -> NumberOperator:
        words = terms.scale_terms(self.ladder_sum.words, -1)
        return NumberOperator(self.ladder_sum._replace(words=words))

    def __sub__(self, other: Any) -> AnyOperator:
        return self + -other if _is_operand(other) else NotImplemented

    def __rsub__(self, other: Any) -> AnyOperator:
        return (-self).__add__(other)

    def __mul__(self, other: Any) -> AnyOperator:
        return _multiply(self, other) if _is_operand(other) else NotImplemented

    def __rmul__(self, other: Any) -> AnyOperator:
        return _multiply(other, self) if _is_operand(other) else NotImplemented

    __matmul__ = __mul__
    __rmatmul__ = __rmul__

    def __truediv__(self, other: Any) -> AnyOperator:
        if isinstance(other, NumberOperator) or not _is_operand(other):
            return NotImplemented
        return self * (1 / Operator.from_value(other))

    def __pow__(self, exponent: int) -> AnyOperator:
        factors: list[Any] = [self] * validate_integer("an operator's power", exponent)
        return reduce(_multiply, [self.ladder_sum.template**0, *factors])

    def __eq__(self, other: object) -> bool:
        try:
            return not self - other if _is_operand(other) else NotImplemented
        except InputError:
            return False

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_operator, (self.ladder_sum.to_record(),)

    def __str__(self) -> str:
        return " ".join(display.format_text_rows(self.ladder_sum, None, 0))

    def __repr__(self) -> str:
        return " ".join(
            display.format_text_rows(self.ladder_sum, display.MAX_DISPLAYED_FRACTIONS, 0)
        )

    def _latex(self, printer: Any = None, budget: int | None = None) -> str:
        return join_latex_summands(display.list_latex_summands(self.ladder_sum, budget))

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self._latex(budget=display.MAX_DISPLAYED_FRACTIONS)}$"


AnyOperator = Operator | NumberOperator


def _restore_operator(record: Any) -> NumberOperator:
    return NumberOperator(LadderSum.from_record(record))


def _is_operand(value: Any) -> bool:
    return isinstance(value, AnyOperator) or from_sympy.is_scalar(value)


def to_ladder_sum(operator: Any) -> LadderSum:
    """Return an operator of either type, or a scalar, in ladder words."""
    if isinstance(operator, NumberOperator):
        return operator.ladder_sum
    return LadderSum.from_operator(Operator.from_value(operator))


@terms.disable_gc
def create_operator(source: LadderSum) -> AnyOperator:
    """Return `source` simplified: as an `Operator` unless a denominator has a boson number.

    Raises:
        InputError: If a substitution has left a denominator that is zero.
    """
    words, previous = ladders.map_all_weights(source.words, FractionSum.drop_zeros), None
    while previous != (previous := _count_fractions(words)):  # A sum may free another marker.
        words = ladders.drop_markers(source.space, words)
        words = ladders.map_all_weights(words, FractionSum.drop_zeros)
    source = source._replace(words=words)
    for word, scalar in source.words.items():
        indices = {i for weight in scalar.values() for d in weight.fractions for i in d}
        if any(source.ring.factors[index].polynomial.is_zero() for index in indices):
            term = source._replace(words={word: scalar}).template
            raise InputError(
                f"an energy denominator is zero at these values, in a term on the sites of {term}. "
                "Keep this resonance through conserved or by equal frequencies in H0."
            )
    if all(weight.is_polynomial_in_numbers for weight in source.weights):
        plain_words = ladders.to_plain_terms(source.space, source.words)
        return Operator(source.space, plain_words, source.metadata.unsimplified)
    return NumberOperator(
        source._replace(words=ladders.map_all_weights(source.words, FractionSum.simplify))
    )


def _count_fractions(words: terms.Terms) -> dict[Any, int]:
    return {word: sum(len(w.fractions) for w in scalar.values()) for word, scalar in words.items()}


def sum_operators(operators: Iterable[Any]) -> AnyOperator:
    """Return the sum of operators of either type."""
    operators = list(operators)
    if not any(isinstance(operator, NumberOperator) for operator in operators):
        return Operator.sum_operators(operators)
    return create_operator(add_sums(list(map(to_ladder_sum, operators))))


def _multiply(left: Any, right: Any) -> AnyOperator:
    factors = [to_ladder_sum(left), to_ladder_sum(right)]
    scalar_indices = [k for k, factor in enumerate(factors) if factor.template.is_scalar]
    if any(factor.space.is_infinite for factor in factors):
        if not scalar_indices:
            raise InputError("a product with an infinite sum is not a sum of local terms.")
        scalar = factors[scalar_indices[0]]  # It scales each summand, as a word on no site.
        other = factors[1 - scalar_indices[0]]
        factors = [
            scalar._replace(space=other.space, metadata=scalar.metadata.without_sites),
            other,
        ]
    first, second = align_sums(factors, sum(ladders.count_slots(f.words) for f in factors))
    words = ladders.multiply_ladders(first.ring, first.space, first.words, second.words)
    return create_operator(first._replace(words=words))


def restrict_operator(operator: Any, levels: Any) -> AnyOperator:
    """Project an operator on some levels of its sites, exactly.

    A site with two levels becomes a qubit, with Z = +1 on the first. With more it becomes a qudit,
    and with one it is removed. The other sites keep their numbers.

    Args:
        operator: An `Operator` or a `NumberOperator`.
        levels: A mapping from sites to a level or a sequence of levels, such as
            `{0: (0, 1), 1: 0}`, or one such entry for all sites that are not qubits. A level is the
            index of a state. For a fermion it may name the occupied flavors: `("up", "down")` is
            single occupancy, `""` is empty and `"up down"` is full. In an infinite sum the sites
            are those of the first cell.

    Returns:
        The projected operator.

    Raises:
        InputError: If a site or a level does not exist, the levels of a site differ in fermion
            parity, or an energy denominator is zero on them.
    """
    return create_operator(subspaces.restrict_levels(to_ladder_sum(operator), levels))


def compute_matrix_element(operator: Any, bra: Any, ket: Any = None) -> sympy.Expr:
    """Compute ⟨bra|operator|ket⟩ between product states, exactly.

    Args:
        operator: A finite `Operator` or `NumberOperator`.
        bra: The level of each site, as a sequence in the order of the sites or as a mapping from
            sites. Levels are as in `restrict_operator`; a qubit has Z = +1 on level 0.
        ket: The same for the ket. By default it equals `bra`.

    Returns:
        A SymPy expression with factored denominators.

    Raises:
        InputError: If the operator is infinite, a site has no valid level, or an energy denominator
            is zero.
    """
    element = subspaces.compute_element(to_ladder_sum(operator), bra, bra if ket is None else ket)
    if element.has(sympy.zoo, sympy.nan):
        raise InputError(f"an energy denominator is zero in the matrix element of {bra!r}.")
    return element
