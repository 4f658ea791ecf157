"""The dressed Hamiltonian H_r on a graph of words, its loss, and the gradient of that loss.

With ad = i[K, ·], H_r = H + Σ_n ad^n (ad H - dK/dt)/(n + 1)!. Energies are in units of Ω.
"""

import math
from dataclasses import dataclass

import numpy as np

from symfloq.errors import ConvergenceError
from symfloq.kernels.local_brackets import LANE_COUNT, add_bracket, add_bracket_adjoint
from symfloq.kernels.simd import allocate_aligned
from symfloq.learning.local.graph import BracketGraph
from symfloq.learning.local.time_bases import TimeBasis
from symfloq.learning.local.window import Masks
from symfloq.limits import require_memory

_MAX_TAYLOR_TERMS = 120


class DivergenceError(ConvergenceError):
    """K is so large that the Taylor series of exp(ad K) cannot be summed."""


@dataclass(frozen=True)
class Kick:
    """K, with the coefficient of word a and basis function j at `coefficients`[a, j]."""

    masks: Masks
    coefficients: np.ndarray
    basis: TimeBasis

    @property
    def magnitudes(self) -> np.ndarray:
        """The RMS coefficient of each word."""
        samples = self.coefficients @ self.basis.samples[0]
        return np.sqrt(samples**2 @ self.basis.quadrature[1])

    def convert_basis(self, basis: TimeBasis) -> Kick:
        """Return the closest kick in another basis."""
        derivatives = self.basis.evaluate_primitives(basis.quadrature[0])[1]
        transform = basis.project_derivatives(self.basis.combinations @ derivatives)
        return Kick(self.masks, self.coefficients @ transform, basis)


@dataclass(frozen=True)
class DressedWords:
    """H_r by word.

    Attributes:
        masks: The words.
        means: The mean coefficients.
        variations: The RMS deviations from the means.
        weights: The largest RMS coefficients along the path from H to H_r.
        kick_deviations: For the words of K, the deviations from the means at the nodes.
    """

    masks: Masks
    means: np.ndarray
    variations: np.ndarray
    weights: np.ndarray
    kick_deviations: np.ndarray

    @property
    def norm(self) -> float:
        """The RMS time variation of H_r."""
        return float(np.linalg.norm(self.variations))


class Dressing:
    """H_r as a function of the coefficients of K. Arrays have the shape (blocks, words, lanes)."""

    def __init__(
        self,
        graph: BracketGraph,
        hamiltonian: tuple[Masks, np.ndarray],
        kick: Kick,
        tolerance: float,
        dtype: type,
    ) -> None:
        """Prepare for kicks with the words and the basis of `kick`.

        Args:
            graph: The brackets with the words of `kick`.
            hamiltonian: The words of H, and their coefficients at the nodes.
            kick: Gives the words and the basis.
            tolerance: The norm of the Taylor term at which the series ends.
            dtype: The precision.
        """
        self.graph, self.tolerance, self.dtype = graph, tolerance, dtype
        self.kick_rows = graph.table.index_words(kick.masks)
        self._hamiltonian_rows = graph.table.index_words(hamiltonian[0])
        self._hamiltonian = self._to_blocks(hamiltonian[1])
        self._offsets = np.pad(graph.offsets, (0, graph.table.count - graph.source_count), "edge")
        self._values, self._derivatives = kick.basis.samples
        self._weights = self._to_blocks(kick.basis.quadrature[1][None])[:, 0]
        self._terms: list[np.ndarray] = []
        self._term_count = 1

    def _to_blocks(self, samples: np.ndarray) -> np.ndarray:
        padded = np.pad(samples, [(0, 0), (0, -samples.shape[1] % LANE_COUNT)])
        blocks = padded.reshape(len(samples), padded.shape[1] // LANE_COUNT, LANE_COUNT)
        return np.ascontiguousarray(blocks.transpose(1, 0, 2), self.dtype)

    def _from_blocks(self, blocks: np.ndarray) -> np.ndarray:
        return np.hstack(list(blocks))[:, : self._values.shape[1]]

    def _allocate_samples(self) -> np.ndarray:
        shape = len(self._weights), self.graph.table.count, LANE_COUNT
        require_memory(4 * math.prod(shape) * self._weights.itemsize, "the words of a local frame")
        return allocate_aligned(self.dtype, *shape)

    def _get_buffer(self, index: int) -> np.ndarray:
        while len(self._terms) <= index:
            self._terms.append(self._allocate_samples())
        return self._terms[index]

    def _average_samples(self, samples: np.ndarray) -> np.ndarray:
        return (samples @ self._weights[:, :, None]).sum(axis=0)[:, 0]

    def _sum_series(
        self, coefficients: np.ndarray, midpoint: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return H_r and the rows ±2K. Without a `midpoint` to add to, keep the Taylor terms."""
        kick = 2 * coefficients @ self._values
        kick = self._to_blocks(np.stack([kick, -kick], axis=1).reshape(-1, kick.shape[1]))
        total, term = self._allocate_samples(), self._get_buffer(0)
        total[:] = 0
        total[:, self._hamiltonian_rows] = self._hamiltonian
        term[:] = total
        for order in range(1, _MAX_TAYLOR_TERMS):
            if midpoint is not None:
                midpoint += term * self.dtype(0.5 ** (order - 1))
            result = self._get_buffer(order if midpoint is None else order % 2)
            result[:] = 0
            if order == 1:
                result[:, self.kick_rows] = self._to_blocks(-coefficients @ self._derivatives)
            squares, scale = np.zeros_like(self._weights), self.dtype(1 / order)
            for block, arrays in enumerate(zip(term, result, total, squares, strict=True)):
                add_bracket(self._offsets, self.graph.edges, kick[block], scale, *arrays)
            term, norm = result, math.sqrt((squares * self._weights).sum())
            if not norm * np.finfo(self.dtype).eps < 10 * self.tolerance:
                break
            # The count never falls, so that the loss stays one smooth function.
            if norm <= self.tolerance and order >= self._term_count:
                self._term_count = order
                return total, kick
        raise DivergenceError("the kick is too large for the series of exp(ad K).")

    def compute_words(self, coefficients: np.ndarray) -> DressedWords:
        """Return the statistics of each word of H_r."""
        midpoint = np.zeros_like(self._get_buffer(0))
        total = self._sum_series(coefficients, midpoint)[0]
        means = self._average_samples(total)
        total -= means[:, None]
        variances = self._average_samples(total**2)
        squares = np.maximum(variances + means**2, self._average_samples(midpoint**2))
        rows = self._hamiltonian_rows
        squares[rows] = np.maximum(squares[rows], self._average_samples(self._hamiltonian**2))
        return DressedWords(
            self.graph.table.masks,
            means.astype(float),
            np.sqrt(variances, dtype=float),
            np.sqrt(squares, dtype=float),
            self._from_blocks(total[:, self.kick_rows]),
        )

    def compute_loss(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the time variance of H_r, and its gradient with respect to `coefficients`."""
        deviations, kick = self._sum_series(coefficients)
        deviations -= self._average_samples(deviations)[:, None]
        seed = deviations * self._weights[:, None]
        loss = float(np.multiply(deviations, seed, out=deviations).sum(dtype=float))
        adjoint, kick_adjoint, spare = seed, np.zeros_like(kick), deviations
        for order in range(self._term_count, 0, -1):
            # The term of this order is no longer needed, so its buffer takes the next adjoint.
            result, scale, spare = self._terms[order], self.dtype(1 / order), adjoint
            result[:] = seed
            for block, arrays in enumerate(zip(self._terms[order - 1], adjoint, strict=True)):
                outputs = result[block], kick_adjoint[block]
                add_bracket_adjoint(
                    self._offsets, self.graph.edges, kick[block], scale, *arrays, outputs
                )
            adjoint = result
        value_adjoint = 2 * self._from_blocks(kick_adjoint[:, ::2] - kick_adjoint[:, 1::2])
        derivative_adjoint = self._from_blocks(spare[:, self.kick_rows])
        return loss, 2 * (value_adjoint @ self._values.T - derivative_adjoint @ self._derivatives.T)
