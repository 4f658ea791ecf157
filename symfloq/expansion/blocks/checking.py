"""Compares each order of a Schrieffer-Wolff transformation with the exact spectrum.

A driven model is solved in Sambe's extended space, whose states are pairs of a state and a sum of
drive frequencies. Its eigenvalues are the quasienergies, for any number of tones.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from symfloq.algebra import Register, terms
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.time_basis import CONSTANT_FUNCTION, TimeBasisFunction
from symfloq.algebra.sites import BosonMode
from symfloq.algebra.spaces.words import format_site
from symfloq.errors import InputError
from symfloq.expansion.blocks import display, evaluation, ladders
from symfloq.expansion.blocks.ladder_sums import LadderSum
from symfloq.expansion.blocks.number_operator import to_ladder_sum
from symfloq.expansion.blocks.series import BlockSeries, expand_drive
from symfloq.limits import require_memory

_BYTES_PER_ENTRY = 100
_EXTRA_STEPS = 2
"""The exact solution has room for this many more actions of V than affect the last order."""
_MAX_LEAKED_WEIGHT = 1e-12
"""An eigenvector with more weight than this beyond `boson_levels` is not compared."""
_ERROR_MARGIN = 1.01
"""Errors within this ratio are considered equal."""
_FREQUENCY_TOLERANCE = 1e-13
"""Sums of frequencies are equal if they differ by this fraction of the largest one."""


@dataclass(frozen=True, repr=False)
class SpectrumCheck:
    """The error of a block-diagonal Hamiltonian that is truncated after each order."""

    errors: tuple[float, ...]
    """The largest error of an energy, or of a quasienergy, for each order from 0."""
    level_count: int
    """The number of compared levels."""
    smallest_denominator: float | None
    """The smallest magnitude of an energy denominator within `boson_levels`, if there is one."""
    denominator_description: str | None
    """Its formula, and the transition that has it."""
    lattice: str | None = None
    """The finite lattice on which an infinite model was checked."""

    @property
    def best_order(self) -> int:
        """The lowest order whose error is within 1% of the minimum."""
        threshold = _ERROR_MARGIN * min(self.errors)
        return next(order for order, error in enumerate(self.errors) if error <= threshold)

    def __repr__(self) -> str:
        lines = [f"order  error in {self.level_count} levels"]
        lines += [f"{order:5}  {error:.2e}" for order, error in enumerate(self.errors)]
        lines += [f"Checked on {self.lattice}."] * bool(self.lattice)
        if self.smallest_denominator is not None:
            size, description = self.smallest_denominator, self.denominator_description
            lines.append(f"The smallest denominator has the size {size:.3g}: {description}.")
        return "\n".join([*lines, f"The best order is {self.best_order}."])


class _ExtendedSpace:
    """The states of `register`, each with one of the `photon_energies`, the first of which is 0."""

    def __init__(
        self, register: Register, photon_energies: list[float], numbers: Mapping[str, float]
    ) -> None:
        self.register, self.photon_energies, self._numbers = register, photon_energies, numbers
        self.size = len(photon_energies) * register.dimension
        require_memory(_BYTES_PER_ENTRY * self.size**2, "the exact solution for the check")

    def build_matrix(self, operator: LadderSum) -> np.ndarray:
        """Return the matrix of `operator`, in which exp(iνt) adds ν to the photon energy."""
        operator = operator._replace(metadata=self.register.metadata)
        matrix = np.zeros((self.size, self.size), complex)
        differences = np.subtract.outer(self.photon_energies, self.photon_energies)
        for basis, words in _group_by_time_basis(operator).items():
            frequency = PointEvaluator(self._numbers)(scalars.get_frequency(basis)).real
            up, down = (_is_same_frequency(differences, k * frequency) for k in (1, -1))
            shift = (1.0 * up - down) / 2j if basis.sine else (1.0 * up + down) / 2
            part = evaluation.build_sparse(
                operator._replace(words=words), self.register, self._numbers
            )
            matrix += np.kron(shift, part.toarray())
        return matrix

    def build_photon_matrix(self) -> np.ndarray:
        """Return the matrix of -i∂/∂t."""
        return np.diag(np.repeat(self.photon_energies, self.register.dimension)).astype(complex)

    def find_states(self, register: Register, photon_count: int) -> np.ndarray:
        """Return the indices of a smaller `register` at the first photon energies."""
        indices = np.arange(self.size).reshape(-1, *self.register.dims)
        return indices[tuple(map(slice, (photon_count, *register.dims)))].ravel()


def _group_by_time_basis(operator: LadderSum) -> dict[TimeBasisFunction, terms.Terms]:
    groups: dict[TimeBasisFunction, terms.Terms] = {}
    for word, scalar in operator.words.items():
        for basis, amplitude in scalars.group_by_time_basis(scalar).items():
            groups.setdefault(basis, {})[word] = amplitude
    return groups


def _list_photon_energies(
    operators: list[LadderSum], numbers: Mapping[str, float], steps: int, start: list[float]
) -> list[float]:
    """Extend `start` by its sums with up to `steps` of the frequencies of `operators`."""
    bases = {basis for operator in operators for basis in _group_by_time_basis(operator)}
    evaluate = PointEvaluator(numbers)
    frequencies = [evaluate(scalars.get_frequency(b)).real for b in bases - {CONSTANT_FUNCTION}]
    shifts = np.array([*frequencies, *np.negative(frequencies)])
    energies = list(start)
    for _ in range(steps):
        require_memory(_BYTES_PER_ENTRY * len(energies) ** 2, "the exact solution for the check")
        for energy in np.add.outer(energies, shifts).ravel():
            if not _is_same_frequency(np.array(energies), energy).any():
                energies.append(energy)
    return energies


def _is_same_frequency(energies: np.ndarray, frequency: float) -> np.ndarray:
    return abs(energies - frequency) <= _FREQUENCY_TOLERANCE * abs(energies).max()


def _enlarge_register(register: Register, operators: list[LadderSum], steps: int) -> Register:
    """Return `register` with the boson levels that `steps` actions of `operators` reach."""
    margins = [0] * len(register.dims)
    for word in (word for operator in operators for word in operator.words):
        for site, shift in ladders.split_word(word)[1]:
            position = register.get_position(site)
            margins[position] = max(margins[position], steps * abs(shift))
    dims = tuple(dim + margin for dim, margin in zip(register.dims, margins, strict=True))
    pairs = zip(register.algebras, dims, strict=True)
    algebras = tuple(BosonMode(dim) if isinstance(a, BosonMode) else a for a, dim in pairs)
    return Register(register.shape, dims, algebras)


def _select_subspace(
    matrix: np.ndarray, space: _ExtendedSpace, register: Register, photon_count: int
) -> np.ndarray:
    """Return orthonormal columns that span the invariant subspace of `matrix` to be compared.

    It has the blocks that lie within `register`, or else the eigenvectors that do.
    """
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(matrix != 0, directed=False)[1]
    is_outside = np.ones(space.size, bool)
    is_outside[space.find_states(register, photon_count)] = False
    is_reached = np.isin(labels, labels[space.find_states(register, 1)])
    if (is_closed := is_reached & ~np.isin(labels, labels[is_outside])).any():
        return np.eye(space.size)[:, is_closed]
    vectors = (
        np.eye(space.size)[:, is_reached]
        @ np.linalg.eigh(matrix[np.ix_(is_reached, is_reached)])[1]
    )
    leaked = np.sum(abs(vectors[is_outside]) ** 2, axis=0)
    if leaked.min() > _MAX_LEAKED_WEIGHT:
        raise InputError(
            f"every eigenstate of the effective Hamiltonian has a weight of at least "
            f"{leaked.min():.1g} beyond boson_levels. Raise boson_levels."
        )
    return vectors[:, leaked <= _MAX_LEAKED_WEIGHT]


def _find_levels(matrix: np.ndarray, subspace: np.ndarray) -> np.ndarray:
    """Return the sorted eigenvalues whose eigenvectors have the most weight in `subspace`."""
    energies, vectors = np.linalg.eigh(matrix if matrix.imag.any() else matrix.real)
    weights = np.sum(abs(subspace.conj().T @ vectors) ** 2, axis=0)
    return np.sort(energies[np.argsort(-weights, kind="stable")[: subspace.shape[1]]])


def compute_errors(
    series: BlockSeries, numbers: Mapping[str, float], boson_levels: Any, lattice: Any
) -> SpectrumCheck:
    """Compare the orders of a finite `series` with the exact spectrum at `numbers`."""
    orders = [to_ladder_sum(series.get_hamiltonian_term(k)) for k in range(series.order + 1)]
    register = Register.from_operators(orders[0].template, sites=lattice, boson_levels=boson_levels)
    perturbation = series.perturbation
    if series.harmonics is not None:  # With numerical amplitudes, no significant harmonic is cut.
        perturbation = expand_drive(perturbation.substitute_values(numbers), None)[0]
    model = [orders[0], to_ladder_sum(perturbation)]

    # One more step than the inner states shows which blocks of the effective Hamiltonian are whole.
    inner_energies = _list_photon_energies(orders, numbers, min(register.dimension - 1, 8), [0.0])
    energies = _list_photon_energies(orders, numbers, 1, inner_energies)
    effective_space = _ExtendedSpace(_enlarge_register(register, orders, 1), energies, numbers)
    matrices = np.cumsum([effective_space.build_matrix(term) for term in orders], axis=0)
    matrices += effective_space.build_photon_matrix()
    subspace = _select_subspace(matrices[-1], effective_space, register, len(inner_energies))

    steps = series.order // 2 + _EXTRA_STEPS
    exact_space = _ExtendedSpace(
        _enlarge_register(register, model, steps),
        _list_photon_energies(model, numbers, steps, inner_energies),
        numbers,
    )
    exact_subspace = np.zeros((exact_space.size, subspace.shape[1]), complex)
    inner_states = effective_space.find_states(register, len(inner_energies))
    exact_subspace[exact_space.find_states(register, len(inner_energies))] = subspace[inner_states]
    exact_matrix = sum(map(exact_space.build_matrix, model), exact_space.build_photon_matrix())
    exact_levels = _find_levels(exact_matrix, exact_subspace)
    errors = [
        float(abs(_find_levels(matrix, subspace) - exact_levels).max()) for matrix in matrices
    ]
    smallest = _find_smallest_denominator(series, register, numbers)
    return SpectrumCheck(tuple(errors), len(exact_levels), *smallest, lattice and repr(lattice))


def _find_smallest_denominator(
    series: BlockSeries, register: Register, numbers: Mapping[str, float]
) -> tuple[float | None, str | None]:
    """Return the size and the description of the smallest gap from a state of `register`."""
    ring, dimension = series.scheme.ring, series.space.dimension
    evaluator = evaluation.WeightEvaluator(ring, numbers)
    best: tuple[float, Any, Any] = inf, None, None
    for gap in series.list_gaps():
        shape = tuple(register.dims[register.get_position(site)] for site, _ in gap.shifts)
        sizes = abs(evaluator.evaluate_polynomial(gap.energy, shape))
        # Where the gap is zero for all values of the parameters, the term is kept.
        parts = (
            evaluator.evaluate_polynomial(p, shape) for p in ring.split_by_parameters(gap.energy)
        )
        sizes = np.where(np.any([part != 0 for part in parts], axis=0), sizes, inf)
        if sizes.min() < best[0]:
            best = float(sizes.min()), gap, np.unravel_index(sizes.argmin(), shape)
    size, gap, state = best
    if gap is None:
        return None, None
    writer = display.PolynomialWriter(ring, series.metadata, dimension)
    fixed = gap.energy.compose(*ring.get_images(tuple((None, int(n)) for n in state)))
    units = [
        (s, (n + max(k, 0), n + max(-k, 0))) for (s, k), n in zip(gap.shifts, state, strict=True)
    ]
    transition = ", ".join(
        f"{ket} → {bra} on site {format_site(site, dimension)}"
        for site, (bra, ket) in sorted([*gap.units, *units])
        if bra != ket
    )
    formula = writer.write_oriented(fixed, ())[1]
    return size, f"{formula}, for " + (
        f"the levels {transition}" if transition else "a diagonal drive"
    )
