"""`Operator`, the public type of exact operators."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, cmp_to_key
from textwrap import shorten
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import sympy

from symfloq.algebra import index_sums, matrices
from symfloq.algebra.arrays.decimals import DecimalTerms
from symfloq.algebra.arrays.lazy_terms import LazyTerms
from symfloq.algebra.coefficients import calculus, from_sympy, scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.symbols import get_source_symbol
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.algebra.coefficients.to_sympy import SympyConverter
from symfloq.algebra.coefficients.values import Values, validate_values
from symfloq.algebra.combination import LinearCombination
from symfloq.algebra.metadata import OperatorMetadata
from symfloq.algebra.operator_substitution import substitute_entries
from symfloq.algebra.register import Register
from symfloq.algebra.spaces import ALL_TO_ALL
from symfloq.algebra.spaces.permutation_invariant import count_equal_orders
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.style import FLOAT_STYLE
from symfloq.algebra.terms import Terms, disable_gc
from symfloq.algebra.text import printing
from symfloq.algebra.text.sympy_writer import convert_to_sympy
from symfloq.algebra.time_average import compute_average
from symfloq.algebra.weighted_sums import sum_weighted_operators
from symfloq.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@runtime_checkable
class SupportsRestriction(Protocol):
    """A lattice, as `Operator.on` uses it."""

    def restrict_sum(self, operator: Operator) -> Operator:
        """Return the infinite sum `operator` on this lattice."""


class Operator(LinearCombination):
    """An exact, immutable operator: a sum of words whose coefficients may depend on time.

    Build one from `X`, `Y`, `Z`, `Sx`, ... and SymPy expressions with `+`, `-`, `*` and `**`.
    """

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the symbols in the coefficients, that of the time included."""
        time_names = (
            [TIME]
            if any(function is not CONSTANT_FUNCTION for function in self.time_basis_functions)
            else []
        )
        return frozenset(time_names).union(*(generator.names for generator in self.indeterminates))

    @cached_property
    def register(self) -> Register:
        """The sites from 0 to the last one that the operator acts on or declares."""
        return Register.from_operators(self)

    @cached_property
    def amplitudes(self) -> dict[TimeBasisFunction, Terms]:
        """The terms that multiply each time basis function."""
        amplitudes: dict[TimeBasisFunction, Terms] = {}
        for word, scalar in self.words.items():
            for function, amplitude in scalars.group_by_time_basis(scalar).items():
                amplitudes.setdefault(function, {})[word] = amplitude
        return amplitudes

    @cached_property
    def _basis_terms(self) -> Terms:
        is_word_basis = self.space.has_word_basis and not self.metadata.has_particles
        return self.words if is_word_basis else self.get_basis_terms()

    @cached_property
    def parameters(self) -> frozenset[str]:
        """The names of the parameters."""
        return self.names - {TIME}

    @property
    def couplings(self) -> dict[str, int]:
        """The number of indices of each coupling of a sum over `CompleteGraph()`, by name."""
        return dict(sorted(self.metadata.couplings))

    @property
    def free_symbols(self) -> set[sympy.Expr]:
        """The symbols in the coefficients, the time included."""
        entries = (self.metadata.symbols.get(name) or sympy.Symbol(name) for name in self.names)
        return set(map(get_source_symbol, entries))

    @property
    def is_static(self) -> bool:
        """Whether the operator is independent of time."""
        return TIME not in self.names

    @disable_gc
    def terms(self) -> list[tuple[Operator, sympy.Expr]]:
        """List the terms in display order.

        Returns:
            Pairs (word, coefficient) of an `Operator` and a SymPy expression. The operator is the
            sum of their products, and each word keeps its declared sites.
        """
        write = self.create_sympy_converter()
        metadata = OperatorMetadata(
            site_algebras=self.metadata.site_algebras, sites=self.metadata.sites
        )
        return [
            (Operator(self.space, self.expand_basis_element(word), metadata), write(scalar))
            for word, scalar in self.get_basis_terms().items()
        ]

    @classmethod
    @disable_gc
    def from_terms(cls, pairs: Iterable[tuple[Any, Any]]) -> Operator:
        """Build Σ coefficient·word in one pass. This is the inverse of `terms`.

        Args:
            pairs: Pairs (word, coefficient). A word is any operator, and a coefficient is a
                number or a SymPy expression.

        Returns:
            The sum.

        Raises:
            InputError: If an entry is not such a pair, or the words share no space.
        """
        return sum_weighted_operators(cls, pairs)

    def coefficient(self, word: Any) -> sympy.Expr:
        """Return the coefficient of a word; per cell in an infinite sum.

        Args:
            word: A single word such as `X(0)*Z(1)`, or 1 for the identity.

        Returns:
            A SymPy expression, which is 0 if the word is absent.

        Raises:
            InputError: If `word` has several terms, or acts on sites of another kind.
        """
        word = Operator.from_value(word)
        if is_summand := self.space is ALL_TO_ALL and not word.is_infinite:
            word = index_sums.sum_distinct(word, index_sums.list_summand_sites(word))
        basis_terms = word.get_basis_terms()
        if len(basis_terms) != 1:
            raise InputError(f"{word!r} is not a single word. The words are those of .terms().")
        ((label, scale),) = basis_terms.items()
        if is_summand:
            scale = scalars.multiply(scale, scalars.from_rational(1, count_equal_orders(label)))
        if self.is_infinite and word.space.dimension in (0, self.space.dimension):
            label = self.space.canonicalize(label)
        elif self and not word.is_scalar:
            Operator.align_operators([self, word])
        coefficients = self._basis_terms
        return self.create_sympy_converter()(
            scalars.multiply(coefficients.get(label, {}), from_sympy.invert_scalar(scale))
        )

    def split_components(
        self, names: Collection[str] | None = None
    ) -> list[tuple[sympy.Expr, Operator]]:
        """The operator as Σ f·A, in pairs (f, A), where only the f depend on `names`.

        By default `names` are all symbols. Each f is a distinct product, in real symbols.
        """
        names = self.names if names is None else names
        write = SympyConverter()
        groups: dict[sympy.Expr, Terms] = {}
        for word, scalar in self.words.items():
            for function, remainder in write.separate_variables(scalar, names):
                part = remainder if isinstance(remainder, dict) else from_sympy.from_real(remainder)
                scalars.accumulate(groups.setdefault(function, {}).setdefault(word, {}), part)
        ordered = sorted(groups, key=cmp_to_key(sympy.Basic.compare))
        return [(f, Operator(self.space, groups[f], self.metadata)) for f in ordered]

    def subs(self, values: Any, new: Any = None) -> Operator:
        """Substitute for parameters, the time or abstract operators, exactly and simultaneously.

        Args:
            values: A mapping, or pairs, from symbols or names to numbers or expressions, and from
                abstract operators or their names to operators. With `new`, a single key.
            new: The replacement of that single key.

        Returns:
            The operator after the substitution.

        Raises:
            InputError: If a name is unknown, or a value is not finite and real.
        """
        if new is not None:
            values = {values: new}
        elif isinstance(values, list | tuple | zip):
            values = dict(values)
        return substitute_entries(self, values)

    def substitute_values(self, numbers: Mapping[str, Any]) -> Operator:
        """Apply `subs` to the entries of `numbers` that name a symbol of this operator."""
        return self.subs({name: numbers[name] for name in self.names if name in numbers})

    def require_hermitian(self, name: str = "the Hamiltonian") -> None:
        """Raise `InputError`, which names `what`, unless the operator equals its adjoint."""
        if not self.is_hermitian:
            anti_hermitian_part = shorten(repr((self - self.dagger()) / 2), 200, placeholder=" ...")
            raise InputError(
                f"{name} is not Hermitian: its anti-Hermitian part is {anti_hermitian_part}."
            )

    def rewrite(self, *bases: str) -> Operator:
        """Return the same operator, which prints in another basis, as do results derived from it.

        Args:
            bases: "ladder" for σ±, "spin" for S, "number" for n, "exchange" for S·S, "transition"
                for |i⟩⟨j|, or "pauli" for X, Y and Z. Spin, ladder and number can be combined.

        Returns:
            An equal operator. Its `terms` and `coefficient` are unchanged.

        Raises:
            InputError: If a basis is unknown, or the bases exclude each other.
        """
        metadata = replace(self.metadata, style=self.metadata.style.request_bases(bases))
        return type(self)(self.space, self.words, metadata, self.supports)

    def evalf(self, n: int = 15) -> Operator:
        """Round the numbers in the coefficients. Frequencies stay exact.

        Args:
            n: The number of significant digits.

        Returns:
            An operator whose coefficients are shown as floats.
        """
        write = SympyConverter()
        rounded = self.map_coefficients(
            lambda scalar: from_sympy.from_value(_round_numbers(write(scalar), n))[0]
        )
        return Operator(
            self.space, rounded.words, replace(rounded.metadata, digits=n), rounded.supports
        )

    def diff(self) -> Operator:
        """Return the derivative with respect to time."""
        return self.map_coefficients(calculus.differentiate)

    def integrate(self) -> Operator:
        """Return the integral over time from 0 to t.

        Raises:
            InputError: If a coefficient is not a sum of terms t^k cos ωt and t^k sin ωt.
        """
        for scalar in self.words.values():
            calculus.require_time_basis(scalar, "integrate")
        return self.map_coefficients(calculus.integrate)

    def average(self, period: Any = None) -> Operator:
        """Compute the time average from t = 0 over one period.

        Args:
            period: A number or an expression. By default it is detected from the frequencies.

        Returns:
            A static operator.

        Raises:
            InputError: If no period can be detected, or the average has no closed form.
        """
        return self if self.is_static else compute_average(self, period)

    def on(self, lattice: SupportsRestriction) -> Operator:
        """Place an infinite sum on a lattice.

        Args:
            lattice: A lattice of the same dimension, such as `Chain(6)`.

        Returns:
            The sum over that lattice.

        Raises:
            InputError: If the operator is finite, or its cell does not tile a periodic direction.
        """
        if not isinstance(lattice, SupportsRestriction):
            raise InputError(f".on takes a lattice such as Chain(6); got {lattice!r}.")
        return lattice.restrict_sum(self)

    @disable_gc
    def evaluate_coefficients(self, values: Values = None) -> dict[Word, complex]:
        """Return the numerical coefficient of each word at `values`."""
        evaluate = PointEvaluator(
            validate_values(values, self.names, {*self.metadata.symbols, TIME})
        )
        if isinstance(words := self.words, DecimalTerms):
            return dict(zip(words, map(complex, words.floats.values()), strict=True))
        return {word: evaluate(scalar) for word, scalar in words.items()}

    def matrix(
        self, values: Values = None, sites: Any = None, boson_levels: Any = None
    ) -> np.ndarray:
        """Build the dense matrix. Site 0 is the leftmost Kronecker factor, and index 0 is all up.

        Args:
            values: A number for each parameter, and for `t` if the operator depends on time.
            sites: A count or a finite lattice. By default the sites run from 0 to the last one
                that the operator acts on.
            boson_levels: The number of Fock states of each boson: one integer, or a mapping from
                sites to integers. The matrix is the exact operator's projection on those states.

        Returns:
            A complex array of shape (D, D), where D is the number of states.

        Raises:
            InputError: If a value is missing, or the operator is infinite, abstract or outside
                `sites`.
            TooLargeError: If the matrix does not fit in memory.
        """
        register = Register.from_operators(self, sites=sites, boson_levels=boson_levels)
        words = self.words
        if register.is_pauli and isinstance(words, LazyTerms) and (numbers := words.to_numbers()):
            validate_values(values, (), {*self.metadata.symbols, TIME})
            return matrices.build_dense_from_arrays(register, *numbers)
        return matrices.build_dense(register, [self.evaluate_coefficients(values)])[0]

    def sparse(
        self, values: Values = None, sites: Any = None, boson_levels: Any = None
    ) -> csr_array:
        """Build the matrix of `matrix` in SciPy's CSR format.

        Args:
            values: A number for each parameter, and for `t` if the operator depends on time.
            sites: A count or a finite lattice. By default the sites run from 0 to the last one
                that the operator acts on.
            boson_levels: The number of Fock states of each boson: one integer, or a mapping from
                sites to integers. The matrix is the exact operator's projection on those states.

        Returns:
            A complex `csr_array` of shape (D, D).

        Raises:
            InputError: If a value is missing, or the operator is infinite, abstract or outside
                `sites`.
            TooLargeError: If the matrix does not fit in memory.
        """
        return matrices.build_sparse(
            Register.from_operators(self, sites=sites, boson_levels=boson_levels),
            self.evaluate_coefficients(values),
        )

    def lambdify(
        self, symbols: Any = (), sites: Any = None, boson_levels: Any = None
    ) -> Callable[..., np.ndarray]:
        """Compile a function from parameter values to the dense matrix.

        Args:
            symbols: The symbols or names, in the order of the function's arguments.
            sites: A count or a finite lattice. By default the sites run from 0 to the last one
                that the operator acts on.
            boson_levels: The number of Fock states of each boson: one integer, or a mapping from
                sites to integers. The matrix is the exact operator's projection on those states.

        Returns:
            A function of numbers or arrays, which broadcast to a shape S. It returns (*S, D, D).

        Raises:
            InputError: If a symbol is missing, unknown or listed twice.
        """
        is_iterable = isinstance(symbols, Iterable) and not isinstance(symbols, str)
        symbols = list(symbols) if is_iterable else [symbols]
        optional_names = {*self.metadata.symbols, TIME}
        names = list(validate_values(dict.fromkeys(symbols, 0), self.names, optional_names))
        if len(names) != len(symbols):
            raise InputError("a symbol is listed twice.")
        return matrices.compile_matrix_function(
            Register.from_operators(self, sites=sites, boson_levels=boson_levels), self.words, names
        )

    def to_sympy(self) -> sympy.Expr:
        """Return the operator as a SymPy expression, which `from_sympy` converts back."""
        return convert_to_sympy(self)

    def __str__(self) -> str:
        return printing.format_text(self)

    def __repr__(self) -> str:
        return printing.format_text(self, printing.MAX_DISPLAY_SIZE)

    def _latex(self, printer: Any = None) -> str:
        return printing.format_latex(self)

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {printing.format_latex(self, printing.MAX_DISPLAY_SIZE)}$"


def mark_floats(operator: Operator) -> Operator:
    """Return `operator` marked as having numbers from floats, which print as decimals."""
    metadata = replace(operator.metadata, style=operator.metadata.style.join(FLOAT_STYLE))
    return Operator(operator.space, operator.words, metadata, operator.supports)


def _round_numbers(expr: sympy.Expr, digits: int) -> sympy.Expr:
    """`expr` with each number, such as 1/3 or √2, as a decimal. Frequencies stay exact."""
    total = []
    for term in sympy.Add.make_args(expr):
        number, remainder = term.as_independent(*term.free_symbols, sympy.Symbol, as_Add=False)
        total.append(number.evalf(digits) * remainder)
    collected = sympy.Add(*total)
    return collected.xreplace({f: sympy.Rational(str(f)) for f in collected.atoms(sympy.Float)})


def commutator(left: Any, right: Any) -> Operator:
    """Compute [left, right] = left·right - right·left.

    Args:
        left: An operator or a scalar.
        right: An operator or a scalar.

    Returns:
        The exact commutator.

    Raises:
        InputError: If the operators share no space.
        TooLargeError: If it multiplies more than 20,000,000 pairs of terms.
    """
    return Operator.from_value(left).compute_bracket(right, scalars.MINUS_I)


def anticommutator(left: Any, right: Any) -> Operator:
    """Compute {left, right} = left·right + right·left.

    Args:
        left: An operator or a scalar.
        right: An operator or a scalar.

    Returns:
        The exact anticommutator.

    Raises:
        InputError: If the operators share no space, or one is an infinite sum.
        TooLargeError: If it multiplies more than 20,000,000 pairs of terms.
    """
    left, right = Operator.from_value(left), Operator.from_value(right)
    twice = 2 * left * right if len(left.words) < len(right.words) else left * (2 * right)
    return twice - commutator(left, right)
