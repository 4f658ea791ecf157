"""`Lindbladian`, the generator of a Markovian open system."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from symfloq.algebra import Chain, Lattice, Operator, Register, Square, Values, matrices
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.spaces.words import MAX_PAULI, Word, decode_site, is_odd
from symfloq.algebra.style import DEFAULT_STYLE
from symfloq.algebra.superoperators import (
    WordPair,
    create_base_operator,
    double_lattice,
    record_whole_support,
    split_superoperator,
    to_superoperator,
)
from symfloq.algebra.text import latex_layout, printing
from symfloq.drives.finite_lattices import resolve_sites
from symfloq.errors import InputError
from symfloq.limits import require_memory

_RATE_TOLERANCE = 1e-12
"""An eigenvalue of the rate matrix below this fraction of the largest is rounding error."""
_MOMENTUM_COUNTS = {1: 512, 2: 48}
"""The momenta per direction at which an infinite lattice's rates are sampled, by dimension."""
_MAX_DISPLAYED_RATES = 24
"""The entries of the rate matrix that are shown on the screen."""


class Lindbladian:
    """The generator dρ/dt = -i[H, ρ] + Σ (LρL† - {L†L, ρ}/2), held exactly.

    It is shown in the canonical form -i[H, ρ] + Σ Γ_ab (F_a ρ F_b - {F_b F_a, ρ}/2), with the
    Hermitian operators F_a of `.basis` and the `.rate_matrix` Γ.

    Args:
        hamiltonian: A Hermitian operator, which may depend on time or be an infinite sum.
        jumps: Finite operators L, or pairs (rate, L) for √rate·L. Both may depend on time. With an
            infinite `hamiltonian`, each jump is repeated in every unit cell.

    Raises:
        InputError: If `hamiltonian` is not Hermitian, a rate is not a real scalar, or a jump is
            an infinite sum or mixes even and odd fermion parity.
    """

    generator: Operator
    """The superoperator 𝓗 with dρ/dt = -i𝓗ρ, on the ket and bra copies of the sites."""

    def __init__(self, hamiltonian: Any, jumps: Iterable[Any] = ()) -> None:
        operator = Operator.from_value(hamiltonian)
        operator.require_hermitian()
        if not operator.space.has_sites or any(map(is_odd, operator.words)):
            raise InputError(
                "the Hamiltonian must have sites, and only terms of even fermion parity."
            )
        if not isinstance(jumps, Iterable) or isinstance(jumps, str):
            raise InputError(f"jumps must be a list of operators; got {jumps!r}.")
        dissipators = [_create_dissipator(jump) for jump in jumps]
        left = to_superoperator(operator)
        if operator.is_infinite:
            cell = left.space.cell  # type: ignore[attr-defined]
            lattice = (Chain() if len(cell) == 1 else Square()).replace_cell(cell)
            dissipators = [lattice.sum(dissipator) for dissipator in dissipators]
        right = to_superoperator(operator, is_right=True)
        self.generator = Operator.sum_operators([left, -right, *dissipators])

    @classmethod
    def from_generator(cls, generator: Operator) -> Lindbladian:
        """Wrap a `generator` that preserves the trace and Hermiticity of ρ."""
        lindbladian = object.__new__(cls)
        lindbladian.generator = generator
        return lindbladian

    @cached_property
    def coefficients(self) -> dict[WordPair, Scalar]:
        """The coefficient of each AρB in dρ/dt."""
        pairs = split_superoperator(self.generator).items()
        return {pair: scalars.multiply_by_phase(scalar, -1) for pair, scalar in pairs}

    @cached_property
    def hamiltonian(self) -> Operator:
        """The H of the canonical form, without a constant. A jump's constant part shifts it."""
        return create_base_operator(
            self.generator,
            (
                (a or b, scalars.scale(scalars.multiply_by_phase(c, 1 if a else -1), fmpq(1, 2)))
                for (a, b), c in self.coefficients.items()
                if bool(a) != bool(b)
            ),
        )

    @cached_property
    def _rates(self) -> dict[WordPair, Scalar]:
        return {pair: scalar for pair, scalar in self.coefficients.items() if all(pair)}

    @cached_property
    def _basis_words(self) -> list[Word]:
        return sorted(sorted({word for pair in self._rates for word in pair}), key=len)

    @cached_property
    def basis(self) -> list[Operator]:
        """The operators F_a: Hermitian words, with σ/√2 for each Pauli matrix σ."""
        return [self._create_word(word) / _get_word_norm(word) for word in self._basis_words]

    def _create_word(self, word: Word) -> Operator:
        space, metadata = self.hamiltonian.space, self.hamiltonian.metadata
        algebras = ((s, metadata.get_site_algebra(space.map_to_unit_cell(s))) for s, _ in word)
        metadata = (
            metadata.replace_sites(algebras, space.dimension) if space.is_infinite else metadata
        )
        # The word labels a row of the rate matrix, whatever the basis in which the model prints.
        metadata = replace(metadata, style=DEFAULT_STYLE)
        return Operator(space.local_space, {word: scalars.ONE}, metadata)

    @cached_property
    def rate_matrix(self) -> sympy.Matrix:
        """The Hermitian matrix Γ in `.basis`; for an infinite lattice, the terms of one cell."""
        indices = {word: index for index, word in enumerate(self._basis_words)}
        convert, matrix = self.generator.create_sympy_converter(), sympy.zeros(len(indices))
        for (a, b), scalar in self._rates.items():
            matrix[indices[a], indices[b]] = convert(scalar) * _get_word_norm(a) * _get_word_norm(b)
        return matrix

    @property
    def parameters(self) -> frozenset[str]:
        """The names of the parameters."""
        return self.generator.parameters

    @property
    def is_infinite(self) -> bool:
        """Whether this is a sum over an infinite lattice."""
        return self.generator.is_infinite

    def subs(self, values: Any) -> Lindbladian:
        """Substitute numbers or expressions for parameters or the time, as `Operator.subs`."""
        return Lindbladian.from_generator(self.generator.subs(values))

    def on(self, lattice: Lattice | int) -> Lindbladian:
        """Place an infinite sum on `lattice`. A jump that passes an open edge is dropped whole."""
        lattice = resolve_sites([self.hamiltonian], lattice)
        if not self.is_infinite or not isinstance(lattice, Lattice):
            raise InputError("only an infinite Lindbladian is put on a lattice, such as Chain(4).")
        Operator(self.hamiltonian.space).on(lattice)  # Errors then name the user's lattice.
        return Lindbladian.from_generator(self.generator.on(double_lattice(lattice)))

    def create_register(self, sites: Any = None, boson_levels: Any = None) -> Register:
        """Return the sites of ρ. The arguments are those of `matrix`."""
        if self.is_infinite:
            raise InputError(
                "an infinite sum has no matrix. Put it on a lattice with .on(Chain(4))."
            )
        words = map(self._create_word, self._basis_words)
        return Register.from_operators(
            self.hamiltonian, *words, sites=sites, boson_levels=boson_levels
        )

    def _evaluate(
        self, coefficients: Mapping[WordPair, Scalar], values: Values
    ) -> dict[WordPair, complex]:
        known_names = {*self.generator.metadata.symbols, TIME}
        indeterminates = scalars.collect_indeterminates(
            key for c in coefficients.values() for key in c
        )
        names = frozenset().union(*(base.names for base in indeterminates))
        is_static = all(map(scalars.is_static, coefficients.values()))
        evaluate = PointEvaluator(
            validate_values(values, names if is_static else names | {TIME}, known_names)
        )
        return {pair: evaluate(scalar) for pair, scalar in coefficients.items()}

    def matrix(
        self, values: Values = None, sites: Any = None, boson_levels: Any = None
    ) -> np.ndarray:
        """Build the dense matrix that acts on the column-stacked ρ, as in QuTiP.

        Args:
            values: A number for each parameter, and for `t` if the generator depends on time.
            sites: A count or a finite lattice, as for `Operator.matrix`.
            boson_levels: The number of Fock states. H and each F_a are truncated before they are
                multiplied, so the matrix preserves the trace.

        Returns:
            A complex array of shape (D², D²), where D is the number of states.

        Raises:
            InputError: If a value is missing, or the sum is infinite.
            TooLargeError: If the matrix does not fit in memory.
        """
        register = self.create_register(sites, boson_levels)
        require_memory(16 * register.dimension**4, f"a superoperator of {register.description}")
        return build_generator_matrix(register, self._evaluate(self.coefficients, values)).toarray()

    def _evaluate_rate_matrices(self, values: Values) -> np.ndarray:
        """Return Γ of shape (1, n, n) or, for an infinite lattice, Γ(k) for each momentum."""
        space = self.hamiltonian.space
        words = dict.fromkeys(map(space.canonicalize, self._basis_words))
        indices = {word: index for index, word in enumerate(words)}
        dimension, cell = space.dimension or 1, getattr(space, "cell", 1)
        count = _MOMENTUM_COUNTS[dimension] if self.is_infinite else 1
        momenta = 2 * np.pi / count * np.array(list(np.ndindex((count,) * dimension))) / cell
        require_memory(16 * len(momenta) * len(words) ** 2, "the rate matrix")
        rates = np.zeros((len(momenta), len(words), len(words)), complex)
        for pair, rate in self._evaluate(self._rates, values).items():
            a, b = map(space.canonicalize, pair)
            shift = decode_site(pair[0][0][0] - a[0][0] - pair[1][0][0] + b[0][0], dimension)
            scale = float(_get_word_norm(a) * _get_word_norm(b))
            rates[:, indices[a], indices[b]] += rate * scale * np.exp(1j * momenta @ shift)
        return rates

    def compute_rates(self, values: Values = None) -> np.ndarray:
        """Return the sorted eigenvalues of Γ; for an infinite lattice, over a grid of momenta."""
        return np.sort(np.linalg.eigvalsh(self._evaluate_rate_matrices(values)), axis=None)

    def is_completely_positive(self, values: Values = None) -> bool:
        """Return whether Γ has no negative eigenvalue at `values`, which may hold `t`."""
        rates = self.compute_rates(values)
        return bool(not len(rates) or rates[0] >= -_RATE_TOLERANCE * np.abs(rates).max())

    def project_completely_positive(self, values: Values = None) -> Lindbladian:
        """Return the completely positive generator whose Γ is nearest in the Frobenius norm.

        Args:
            values: A number for each parameter, and for `t` if the generator depends on time.

        Returns:
            A numerical Lindbladian with the same H, and without the negative eigenvalues of Γ.

        Raises:
            InputError: If a value is missing, or the sum is infinite.
        """
        if self.is_infinite:
            raise InputError("the nearest rates are not local. Use .on(lattice) first.")
        rate_matrix = self._evaluate_rate_matrices(values)[0]
        threshold = _RATE_TOLERANCE * np.abs(np.linalg.eigvalsh(rate_matrix)).max(initial=0)
        jumps: list[tuple[float, Operator]] = []
        # Γ is block-diagonal in fermion parity. An eigenvector of the whole matrix may mix blocks.
        for parity in False, True:
            indices = [k for k, word in enumerate(self._basis_words) if is_odd(word) == parity]
            basis = [self.basis[index] for index in indices]
            rates, vectors = np.linalg.eigh(rate_matrix[np.ix_(indices, indices)])
            jumps += [
                (float(rate), Operator.from_terms(zip(basis, map(complex, vector), strict=True)))
                for rate, vector in zip(rates, vectors.T, strict=True)
                if rate > threshold
            ]
        return Lindbladian(self.hamiltonian.subs(values or {}), jumps)

    def _list_rate_entries(self) -> list[tuple[Operator, Operator, sympy.Expr]]:
        """Return the upper triangle of Γ as (word a, word b, coefficient of AρB)."""
        convert, order = self.generator.create_sympy_converter(), self._basis_words.index
        pairs = sorted(self._rates, key=lambda pair: tuple(map(order, pair)))
        return [
            (self._create_word(a), self._create_word(b), convert(self._rates[a, b]))
            for a, b in pairs
            if order(a) <= order(b)
        ]

    def __repr__(self) -> str:
        entries = self._list_rate_entries()
        lines = [f"H = {self.hamiltonian!r}"]
        lines += [
            f"rate[{a!r}, {b!r}] = {Operator.from_value(c)!r}"
            for a, b, c in entries[:_MAX_DISPLAYED_RATES]
        ]
        omitted_count = len(entries) - _MAX_DISPLAYED_RATES
        return "\n".join(lines + [f"... ({omitted_count} more rates)"] * (omitted_count > 0))

    def format_latex_rows(self, superscript: str = "", budget: int | None = None) -> list[str]:
        """Return aligned lines of LaTeX for H and for the coefficient of each AρB."""
        rows = printing.format_equation_rows(f"H{superscript}", self.hamiltonian, budget)
        for a, b, rate in self._list_rate_entries()[: budget and _MAX_DISPLAYED_RATES]:
            label = f"\\gamma{superscript}[{printing.format_latex(a)}, {printing.format_latex(b)}]"
            rows += printing.format_equation_rows(label, Operator.from_value(rate), budget)
        return rows

    def _repr_latex_(self) -> str:
        rows = self.format_latex_rows(budget=printing.MAX_DISPLAY_SIZE)
        return f"$\\displaystyle {latex_layout.format_aligned(rows)}$"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lindbladian) and self.generator == other.generator

    def __hash__(self) -> int:
        return hash(self.generator)


def _get_word_norm(word: Word) -> sympy.Expr:
    return sympy.sqrt(2) ** sum(letter <= MAX_PAULI for _, letter in word)


def _create_dissipator(jump: Any) -> Operator:
    """Return i·rate·(LρL† - {L†L, ρ}/2) for a jump L or a pair (rate, L)."""
    rate, jump = map(
        Operator.from_value, jump if isinstance(jump, tuple) and len(jump) == 2 else (1, jump)
    )
    if not rate.is_scalar or not rate.is_hermitian:
        raise InputError(f"a jump's rate must be a real scalar, as in (gamma, L); got {rate!r}.")
    if jump.is_infinite or not jump.space.has_sites:
        raise InputError(
            f"a jump must be a finite operator, such as Sm(0); got {jump!r}. With an infinite "
            "Hamiltonian it is repeated in every cell."
        )
    if len(set(map(is_odd, jump.words))) > 1:
        raise InputError(f"the jump {jump!r} mixes even and odd fermion parity.")
    left, adjoint = to_superoperator(jump), jump.dagger()
    gain = left * to_superoperator(adjoint, is_right=True)
    loss = to_superoperator(adjoint * jump) + to_superoperator(adjoint * jump, is_right=True)
    return record_whole_support(sympy.I * rate * (gain - loss / 2))


def build_generator_matrix(register: Register, weights: Mapping[WordPair, complex]) -> Any:
    """Return the sparse matrix on the column-stacked ρ, for numerical `coefficients`."""
    from scipy.sparse import csr_array, eye_array, kron

    size = register.dimension
    require_memory(64 * size**2 * (len(weights) + 1), f"a superoperator of {register.description}")
    energies: dict[Word, complex] = {}
    right_factors: dict[Word, dict[Word, complex]] = {}
    for (a, b), weight in weights.items():
        if a and b:
            right_factors.setdefault(a, {})[b] = weight
        elif a or b:
            energies[a or b] = energies.get(a or b, 0) + (0.5j if a else -0.5j) * weight
    total, loss = (
        csr_array((size**2, size**2), dtype=complex),
        csr_array((size, size), dtype=complex),
    )
    for word, factors in right_factors.items():
        left, right = (matrices.build_sparse(register, part) for part in ({word: 1}, factors))
        total, loss = total + kron(right.T, left), loss + right @ left
    rate, identity = -1j * matrices.build_sparse(register, energies), eye_array(size)
    return csr_array(total + kron(identity, rate - loss / 2) - kron((rate + loss / 2).T, identity))
