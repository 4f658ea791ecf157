"""Bases for the time dependence of K, with their quadrature rules.

Times are phases: the period is 2π. The derivatives of a basis are orthonormal over the period.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from numpy.polynomial import legendre
from scipy.linalg import block_diag, null_space

from symfloq.algebra.coefficients.from_sympy import to_exact
from symfloq.kernels.local_brackets import LANE_COUNT

MAX_FUNCTIONS = 512
"""The largest basis: 256 harmonics."""


@dataclass(frozen=True)
class TimeBasis(ABC):
    """Continuous periodic functions that satisfy the gauge condition.

    Each is a combination of *primitives*, which are elementary functions on each piece.

    Attributes:
        durations: The phase of each piece on which H is smooth.
        degree: The highest harmonic, or the polynomial degree in each piece.
        gauge: "van_vleck" for functions of zero mean, or "magnus" for those that vanish at 0.
        density: The factor on the number of quadrature nodes.
    """

    durations: tuple[float, ...]
    degree: int
    gauge: str
    density: float = 1

    @property
    @abstractmethod
    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes, and weights that sum to 1."""

    @property
    @abstractmethod
    def combinations(self) -> np.ndarray:
        """The weight of primitive k in function j, at [j, k]."""

    @abstractmethod
    def evaluate_primitives(self, phases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values and the derivatives of the primitives, at [k, phase]."""

    @abstractmethod
    def list_primitives(self, phase: sympy.Expr, piece: int) -> list[sympy.Expr]:
        """Return the primitives of one piece, as expressions in `phase`."""

    @cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and the derivatives of the functions, at [j, node]."""
        values, derivatives = self.evaluate_primitives(self.quadrature[0])
        return self.combinations @ values, self.combinations @ derivatives

    def project_derivatives(self, derivatives: np.ndarray) -> np.ndarray:
        """Return the coefficients of the closest function, from derivatives at the nodes."""
        return derivatives @ (self.samples[1] * self.quadrature[1]).T

    @property
    def function_count(self) -> int:
        """An upper bound on the number of functions."""
        return max(len(self.durations), 2) * self.degree


class FourierBasis(TimeBasis):
    """Sines and cosines, for a smooth drive. The primitives are 1, cos φ, …, sin φ, …."""

    @cached_property
    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        count = LANE_COUNT * math.ceil(self.density * (3 * self.degree + 1) / LANE_COUNT)
        return math.tau * (np.arange(count) + 0.5) / count, np.full(count, 1 / count)

    @cached_property
    def combinations(self) -> np.ndarray:
        scales = math.sqrt(2) / np.arange(1, self.degree + 1)
        constants = np.concatenate([-scales * (self.gauge == "magnus"), 0 * scales])
        return np.column_stack([constants, np.diag(np.tile(scales, 2))])

    def evaluate_primitives(self, phases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        harmonics = np.arange(self.degree + 1)[:, None]
        values = np.exp(1j * harmonics * phases)
        derivatives = 1j * harmonics * values
        return np.vstack([values.real, values.imag[1:]]), np.vstack(
            [derivatives.real, derivatives.imag[1:]]
        )

    def list_primitives(self, phase: sympy.Expr, piece: int) -> list[sympy.Expr]:
        angles = [harmonic * phase for harmonic in range(1, self.degree + 1)]
        return [sympy.S.One, *map(sympy.cos, angles), *map(sympy.sin, angles)]


class StepBasis(TimeBasis):
    """Piecewise polynomials, for a drive of steps. The primitives are Legendre polynomials."""

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.cumsum([0, *self.durations])

    @cached_property
    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        nodes, weights = legendre.leggauss(math.ceil(self.density * (1.5 * self.degree + 1)))
        radii = np.array(self.durations)[:, None] / 2
        phases = self._edges[:-1, None] + radii * (nodes + 1)
        return phases.ravel(), (radii * weights).ravel() / math.tau

    @cached_property
    def combinations(self) -> np.ndarray:
        degrees, identity = np.arange(self.degree + 1), np.eye(len(self.durations))
        starts = np.kron(identity, (-1) ** degrees)
        jumps = np.kron(identity, 1**degrees) - np.roll(starts, -1, axis=0)
        means = np.kron(self.durations, degrees == 0)
        functions = null_space(np.vstack([jumps, starts[0] if self.gauge == "magnus" else means])).T
        phases, weights = self.quadrature
        values, derivatives = self.evaluate_primitives(phases)
        left, singular_values, _ = np.linalg.svd(functions @ derivatives * weights**0.5, False)
        functions = (left / singular_values).T @ functions
        # With the values orthogonal too, each function has one time scale, like a harmonic.
        return np.linalg.svd(functions @ values * weights**0.5, False)[0].T @ functions

    def evaluate_primitives(self, phases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pieces = np.searchsorted(self._edges[1:-1], phases, side="right")
        slopes = legendre.legder(np.eye(self.degree + 1))
        values, derivatives = [], []
        for piece, duration in enumerate(self.durations):
            x = 2 * (phases[pieces == piece] - self._edges[piece]) / duration - 1
            values.append(legendre.legvander(x, self.degree).T)
            derivatives.append(legendre.legval(x, slopes) * 2 / duration)
        return block_diag(*values), block_diag(*derivatives)

    def list_primitives(self, phase: sympy.Expr, piece: int) -> list[sympy.Expr]:
        phase = to_exact(phase)
        start, scale = to_exact(float(self._edges[piece])), to_exact(2 / self.durations[piece])
        x = sympy.Dummy()
        polynomials = (sympy.legendre(degree, x) for degree in range(self.degree + 1))
        return [p.xreplace({x: scale * (phase - start) - 1}) for p in polynomials]
