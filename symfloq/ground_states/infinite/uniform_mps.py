"""A matrix product state that repeats a cell, as NumPy arrays: canonical form and transfer matrix.

TeNPy's `canonical_form` keeps a superposition of orders as it is. Here one order is selected.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lcm
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigs

from symfloq.errors import ConvergenceError
from symfloq.ground_states.dmrg.mps import MatrixProductState
from symfloq.ground_states.dmrg.site_terms import SiteTerms

_MIN_WEIGHT = 1e-14
"""Smaller Schmidt weights are rounding errors of the transfer matrix's fixed points."""
_MAX_DENSE_DIMENSION = 64
_DEGENERACY_TOLERANCE = 1e-6
"""A second eigenvalue of the transfer matrix this near the unit circle marks a superposition."""
_MAX_PERIOD_MULTIPLE = 12
type _LinearMap = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class UniformMPS:
    """A cell's right-canonical tensors [left, state, right], and the Schmidt values on the left."""

    tensors: Sequence[np.ndarray]
    schmidt_values: Sequence[np.ndarray]

    @classmethod
    def from_tensors(cls, tensors: Sequence[np.ndarray], left_weights: np.ndarray) -> Self:
        """Bring a cell to canonical form. `left_weights` estimate the first bond's Schmidt weights.

        Raises:
            ConvergenceError: If the transfer matrix has no positive fixed point.
        """
        tensors = list(tensors)
        norm, right = _find_fixed_point(_map_from_right(tensors, tensors), np.eye(len(tensors[0])))
        weights, basis = _diagonalize_weights(right, 1e-12)
        tensors[0] = np.tensordot((basis / np.sqrt(weights * norm)).conj().T, tensors[0], 1)
        factor = basis * np.sqrt(weights)
        left = factor.conj().T @ (left_weights[:, None] * factor)
        for site in range(len(tensors) - 1, 0, -1):
            tensor = tensors[site] @ factor
            isometry, triangle = np.linalg.qr(tensor.reshape(len(tensor), -1).T)
            tensors[site], factor = isometry.T.reshape(-1, *tensor.shape[1:]), triangle.T
        tensors[0] = tensors[0] @ factor
        left = _find_fixed_point(lambda matrix: apply_from_left(matrix, tensors), left)[1]
        bonds = []
        for tensor in tensors:
            bonds.append(_diagonalize_weights(left, _MIN_WEIGHT))
            left = apply_from_left(left, [tensor])
        bases = [basis for _, basis in bonds]
        return cls(
            [
                np.tensordot(u.conj().T, tensor, 1) @ v
                for u, tensor, v in zip(bases, tensors, bases[1:] + bases[:1], strict=True)
            ],
            [np.sqrt(weights / weights.sum()) for weights, _ in bonds],
        )

    @classmethod
    def from_product_state(cls, vectors: Sequence[np.ndarray]) -> Self:
        """Create the state that repeats the normalized `vectors`."""
        return cls([v.reshape(1, -1, 1) for v in vectors], [np.ones(1)] * len(vectors))

    def __len__(self) -> int:
        return len(self.tensors)

    def create_window(self, site_count: int) -> MatrixProductState:
        """Return the first `site_count` sites, on which operators are measured."""
        count = site_count // len(self) + 1
        tensors, schmidt_values = list(self.tensors) * count, list(self.schmidt_values) * count
        return MatrixProductState(tensors[:site_count], schmidt_values[:site_count])

    def compute_energy(self, terms: SiteTerms) -> float:
        """Return the expectation value of `terms`."""
        window = self.create_window(max((w[-1][0] + 1 for w in terms.weights), default=0))
        return sum(
            c * window.compute_expectation({i: terms.matrices[k] for i, k in word}).real
            for word, c in sorted(terms.weights.items())
        )

    @cached_property
    def second_eigenpair(self) -> tuple[complex, np.ndarray]:
        """The second largest eigenvalue of the cell's transfer matrix, with its right vector."""
        apply, weights = _map_from_right(self.tensors, self.tensors), self.schmidt_values[0] ** 2
        identity = np.eye(len(weights))
        return _find_dominant_eigenpair(
            lambda matrix: apply(matrix) - (weights @ matrix.diagonal()) * identity,
            np.random.default_rng(0).normal(size=identity.shape),
        )

    def select_order(self) -> UniformMPS:
        """Return one term of a superposition of orders, with a larger cell if it needs one."""
        eigenvalue, vector = self.second_eigenpair
        if abs(eigenvalue) < 1 - _DEGENERACY_TOLERANCE:
            return self
        powers = eigenvalue ** np.arange(1, _MAX_PERIOD_MULTIPLE + 1)
        multiple = int(np.argmax(abs(powers - 1) < 1e-3)) + 1
        # A fixed point of the longer cell is constant on the bond states of each order.
        parts = vector + vector.conj().T, 1j * (vector - vector.conj().T)
        values, basis = np.linalg.eigh(max(parts, key=np.linalg.norm))
        if abs(eigenvalue**multiple - 1) > 1e-3 or not np.ptp(values):
            return self
        basis = basis[:, values > values[-1] - 1e-2 * np.ptp(values)]
        tensors = list(self.tensors) * multiple
        tensors[0] = np.tensordot(basis.conj().T, tensors[0], 1)
        tensors[-1] = tensors[-1] @ basis
        return UniformMPS.from_tensors(tensors, np.ones(basis.shape[1])).select_order()

    def compute_overlap(self, other: UniformMPS, shift: int = 0) -> float:
        """Return the modulus of the overlap per site with `other`, translated by `shift` sites."""
        sites = range(lcm(len(self), len(other)))
        bras = [self.tensors[i % len(self)] for i in sites]
        kets = [other.tensors[(i + shift) % len(other)] for i in sites]
        guess = np.random.default_rng(0).normal(size=(len(kets[0]), len(bras[0])))
        eigenvalue = _find_dominant_eigenpair(_map_from_right(bras, kets), guess)[0]
        return min(abs(eigenvalue) ** (1 / len(sites)), 1.0)

    def apply_signs(self, signs: Sequence[np.ndarray]) -> UniformMPS:
        """Return the state with each site's states multiplied by its `signs`."""
        tensors = [tensor * row[:, None] for tensor, row in zip(self.tensors, signs, strict=True)]
        return UniformMPS(tensors, self.schmidt_values)


@dataclass(frozen=True, eq=False)
class InfiniteSolution:
    """A state with its energy per site, and the largest weight that its last sweep discarded."""

    energy: float
    energy_error: float
    truncation_error: float
    state: UniformMPS
    checkpoint: Any = None
    """In a sector, TeNPy's state with its charges, from which another run can continue."""


def apply_from_left(
    matrix: np.ndarray, bras: Sequence[np.ndarray], kets: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """Contract a left environment at [bra, ket] with `bras` and `kets`, by default the same."""
    for bra, ket in zip(bras, kets or bras, strict=True):
        image = (matrix @ ket.reshape(len(ket), -1)).reshape(-1, ket.shape[2])
        matrix = bra.reshape(image.shape).conj().T @ image
    return matrix


def _map_from_right(bras: Sequence[np.ndarray], kets: Sequence[np.ndarray]) -> _LinearMap:
    """Return the transfer matrix as a map of right environments at [ket, bra]."""
    pairs = [
        (bra.reshape(len(bra), -1).conj().T, ket) for bra, ket in zip(bras, kets, strict=True)
    ][::-1]

    def apply(matrix: np.ndarray) -> np.ndarray:
        for bra, ket in pairs:
            matrix = (ket.reshape(-1, ket.shape[2]) @ matrix).reshape(len(ket), -1) @ bra
        return matrix

    return apply


def _find_dominant_eigenpair(
    apply: _LinearMap, guess: np.ndarray, is_fixed_point: bool = False
) -> tuple[complex, np.ndarray]:
    """Return the eigenvalue of largest modulus or, for a fixed point, of largest real part."""
    image, size = apply(guess), guess.size

    def matvec(vector: np.ndarray) -> np.ndarray:
        return apply(vector.reshape(guess.shape)).ravel()

    if size <= _MAX_DENSE_DIMENSION:
        values, vectors = np.linalg.eig(np.transpose(list(map(matvec, np.eye(size)))))
    elif np.linalg.norm(image) <= 1e-14 * np.linalg.norm(guess):
        return 0.0, guess
    else:
        try:
            values, vectors = eigs(
                LinearOperator((size, size), matvec, dtype=image.dtype),
                k=1,
                which="LR" if is_fixed_point else "LM",
                v0=guess.ravel().astype(image.dtype),
                ncv=30,
                tol=1e-14 if is_fixed_point else 1e-9,
                maxiter=500,
            )
        except ArpackNoConvergence:
            raise ConvergenceError(
                "the transfer matrix of the infinite state has no isolated leading eigenvalue. "
                "Try another unit_cell or bond_dimension."
            ) from None
    index = (values.real if is_fixed_point else abs(values)).argmax()
    return complex(values[index]), vectors[:, index].reshape(guess.shape)


def _find_fixed_point(apply: _LinearMap, guess: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the leading eigenvalue of a transfer matrix, and its positive eigenvector."""
    image = apply(guess := guess / guess.trace())
    value = image.trace()
    # In a degenerate space an eigensolver may return a vector that is not positive.
    if np.linalg.norm(image - value * guess) > 1e-13 * np.linalg.norm(image):
        value, guess = _find_dominant_eigenpair(apply, guess, is_fixed_point=True)
    if value.real < 1e-10:
        raise ConvergenceError("infinite DMRG has not converged. Try another unit_cell.")
    pivot = guess.diagonal()[abs(guess.diagonal()).argmax()]
    matrix = guess * (abs(pivot) / pivot if pivot else 1)
    matrix = matrix + matrix.conj().T
    return value.real, matrix if np.iscomplexobj(image) else matrix.real


def _diagonalize_weights(matrix: np.ndarray, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues above `cutoff` times the largest, descending, and their vectors."""
    weights, basis = np.linalg.eigh(matrix)
    is_kept = weights > cutoff * weights[-1]
    return weights[is_kept][::-1] / weights[-1], basis[:, is_kept][:, ::-1]
