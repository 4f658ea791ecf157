"""What the integrators need of a space of state vectors and of the operators on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from symfloq.algebra import Register
from symfloq.algebra.spaces.words import Word
from symfloq.threads import get_thread_count, run_in_threads

type Weights = Mapping[Word, complex]
type Vector = np.ndarray
"""A one-dimensional complex array in the layout of its space, or several as rows."""

_MIN_AMPLITUDES_PER_THREAD = 2**14
"""With fewer, waking a thread takes longer than its share of a product."""


class Amplitudes(NamedTuple):
    """A state in the Kronecker basis."""

    indices: np.ndarray | None
    """The basis state of each of `values`, or None if they are all there, in order."""
    values: np.ndarray


class StaticOperator(Protocol):
    """An operator A that multiplies vectors."""

    def apply(
        self, vector: Vector, out: Vector, alpha: complex = 1, beta: float = 0, shift: float = 0
    ) -> None:
        """Set out = beta·out + alpha·(A - shift)·vector, for a real or an imaginary `alpha`."""

    def compute_norm_bound(self) -> float:
        """Return an upper bound on the magnitude of the eigenvalues."""


type OperatorFamily = Callable[[np.ndarray], StaticOperator]
"""The map from real amplitudes f to the operator Σ f[k]·terms[k]."""


class StateSpace(ABC):
    """A subspace of a register's states, with threaded vector arithmetic."""

    def __init__(self, register: Register, dimension: int) -> None:
        self.register, self.dimension = register, dimension
        self.thread_count = max(1, min(get_thread_count(), dimension // _MIN_AMPLITUDES_PER_THREAD))

    @abstractmethod
    def create_family(self, terms: Sequence[Weights]) -> OperatorFamily:
        """Prepare the sums of `terms`, projected on this space."""

    @abstractmethod
    def import_state(self, state: Amplitudes) -> Vector:
        """Return the projection of `state` as a new vector."""

    @abstractmethod
    def export_state(self, vector: Vector) -> Amplitudes:
        """Return the amplitudes of `vector`, which may share its memory."""

    def create_bra(self, state: Amplitudes) -> Callable[[Vector], complex]:
        """Return the function that gives the overlap of `state` with a vector."""
        return partial(self.compute_overlap, self.import_state(state))

    def get_measurement_space(self) -> StateSpace:
        """Return a space that contains this one, in which any operator can be measured."""
        return self

    def embed_vector(self, vector: Vector) -> Vector:
        """Map a vector to the measurement space."""
        return vector

    def create_operator(self, weights: Weights) -> StaticOperator:
        """Return the operator with these weights of words."""
        return self.create_family([weights])(np.ones(1))

    def allocate_vectors(self, count: int) -> Vector:
        """Return zero vectors, as the rows of one array."""
        return np.zeros((count, self.dimension), complex)

    def fill_random_vector(self, out: Vector, rng: np.random.Generator) -> None:
        """Set `out` to a normalized vector that is uniformly distributed in this space."""
        rng.standard_normal(out=out.view(float))
        self.scale_vector(out, 1 / self.compute_norm(out), out)

    def map_slices(self, function: Callable[[slice], Any]) -> list[Any]:
        """Call `function` in each thread, with that thread's share of a vector."""
        size = -(-self.dimension // self.thread_count)
        return run_in_threads(
            lambda k: function(slice(k * size, min((k + 1) * size, self.dimension))),
            self.thread_count,
        )

    def scale_vector(self, out: Vector, alpha: complex, x: Vector) -> None:
        """Set out = alpha·x. `x` may be `out`."""
        self.map_slices(lambda part: np.multiply(x[part], alpha, out=out[part]))

    def add_scaled(self, out: Vector, alpha: complex, x: Vector) -> float:
        """Add alpha·x to `out`, and return ‖x‖."""
        from symfloq.kernels.state_products import add_scaled_vector

        parts = self.map_slices(lambda part: add_scaled_vector(out[part], complex(alpha), x[part]))
        return sum(parts) ** 0.5

    def combine_vectors(
        self, out: Vector, weights: np.ndarray, rows: Vector, beta: float = 0
    ) -> None:
        """Set out = beta·out + Σ weights[k]·rows[k], for real `weights`."""
        from symfloq.kernels.state_products import combine_rows

        arguments = out.view(float), float(beta), weights, rows.view(float)
        self.map_slices(lambda part: combine_rows(*arguments, 2 * part.start, 2 * part.stop))

    def exponentiate_entries(self, vector: Vector) -> None:
        """Replace each entry by its exponential."""
        self.map_slices(lambda part: np.exp(vector[part], out=vector[part]))

    def compute_overlap(self, bra: Vector, ket: Vector) -> complex:
        """Return ⟨bra|ket⟩."""
        return complex(sum(self.map_slices(lambda part: np.vdot(bra[part], ket[part]))))

    def compute_norm(self, vector: Vector) -> float:
        """Return the Euclidean norm."""
        return abs(self.compute_overlap(vector, vector)) ** 0.5
