"""The minimisation of the time dependence of H_r, on graphs of growing accuracy.

A stage adds the words and harmonics that can lower the loss, builds the graph of the brackets above
a threshold, measures the present kick on it, and trains it there. Each stage lowers the threshold,
so it checks the previous stage on words that training has not seen.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from symfloq.learning.local.dressing import DivergenceError, DressedWords, Dressing, Kick
from symfloq.learning.local.drive import PeriodicSum
from symfloq.learning.local.graph import (
    BracketGraph,
    GraphSizeError,
    WeightedWords,
    WordTable,
    build_graph,
)
from symfloq.learning.local.time_bases import MAX_FUNCTIONS, TimeBasis
from symfloq.learning.local.window import Masks, WordWindow
from symfloq.learning.trainers.state import BudgetExceededError, TrainingState

_INITIAL_CUTOFF = 0.01
"""The first threshold on the product of two coefficients, as a fraction of the residual."""
_MAX_FINAL_CUTOFF = 1e-3
_MIN_CUTOFF = 1e-9
_CUTOFF_RATIO = 3
_ACCURACY = 0.005
"""The relative change of the residual from stage to stage at which training has converged."""
_SMALL_GRAPH_EDGES = 200_000
"""Beyond this, the accepted change grows with the root of the edges, as each stage costs more."""
_LIMIT_ACCURACY = 0.03
"""The same, once the graph has reached `_MAX_TRAINING_EDGES`."""
_MAX_TRAINING_EDGES = 3_000_000
_MAX_EDGES = 15_000_000
_MAX_GROWTH_ROUNDS = 12
_MIN_GAIN = 3e-4
"""A word enters K if it may cancel this fraction of the residual."""
_MAX_SEED_WORDS = 20_000
"""The words of the residual whose brackets with H_F are candidates for K."""
_MAX_STAGE_STEPS = 60
_STALL_STEPS, _STALL_RATIO = 5, 1e-3
"""A stage ends when this many steps lower the loss by less than this fraction."""
_LEADING_FRACTION = 0.1
"""Words above this fraction of the largest one have brackets with every word of K."""
_MAX_TAIL_LOSS = 0.004
"""The fraction of the loss that may lie in the harmonics that K lacks."""
_TAYLOR_TOLERANCE = 0.01
_VALIDATION_DENSITY = 1.5
_SINGLE_PRECISION_RESIDUAL = 2e-3
"""Below this fraction of the largest coefficient, the residual needs double precision."""
_MIN_RESIDUAL = 1e-13


@dataclass(frozen=True)
class Measurement:
    """A kick, and H_r on a graph that it was not trained on. `error` is that of `dressed.norm`."""

    kick: Kick
    dressed: DressedWords
    error: float


def _estimate_error(changes: list[float]) -> float:
    """One change can be small by chance, and successive ones fall with the cutoff."""
    return max(changes[-1], changes[-2] / _CUTOFF_RATIO)


class LocalTrainer:
    """One run. `best` stays valid after an interrupt."""

    def __init__(
        self,
        drive: PeriodicSum,
        window: WordWindow,
        basis: TimeBasis,
        reach: int = 0,
        tolerance: float = 0,
    ) -> None:
        self.drive, self.window = drive, window
        self._neighborhoods = window.compute_neighborhoods(drive.words, reach)
        masks, samples = self._sample_hamiltonian(basis)
        weights = basis.quadrature[1]
        means = samples @ weights
        variations = np.sqrt((samples - means[:, None]) ** 2 @ weights)
        bare = DressedWords(masks, means, variations, np.hypot(means, variations), samples[:0])
        self.drive_norm = bare.norm
        self._tail_loss = 0.0  # on the words of K, outside its time basis, as last measured
        self.best = Measurement(Kick(masks[:0], basis.samples[0].T[:0], basis), bare, 0.0)
        self._min_norm = max(tolerance * bare.norm, _MIN_RESIDUAL * bare.weights.max(initial=0))

    def _sample_hamiltonian(self, basis: TimeBasis) -> tuple[Masks, np.ndarray]:
        """Return H without the identity, in units of Ω."""
        samples = self.drive.evaluate_coefficients(basis.quadrature[0])
        return self.drive.masks[1:], samples[1:] / self.drive.frequency

    def run_training(self, state: TrainingState, start: Kick | None = None) -> str | None:
        """Train from K = 0 or from `start`. Return why it failed, or None if it converged."""
        if self.best.dressed.norm <= self._min_norm:
            state.record_residual(0.0)
            return None
        kick, dressed = start or self.best.kick, self.best.dressed
        cutoff, trained_norm, gain, failure = _INITIAL_CUTOFF, math.inf, 1.0, None
        changes, uncertainty = [1.0], 1.0
        if start is not None:  # A coarse graph would undo the start's fine adjustment.
            cutoff /= _CUTOFF_RATIO**2
        while True:
            threshold = cutoff * max(dressed.norm, self._min_norm)
            kick = self._extend_kick(kick, dressed, max(threshold, _MIN_GAIN * dressed.norm))
            try:
                graph, dressed = self._measure_kick(kick, dressed, threshold)
            except (GraphSizeError, DivergenceError) as error:
                reason = f"the kick is too strong for this reach: {str(error).rstrip('.')}"
                return failure or (reason if uncertainty > _LIMIT_ACCURACY else None)
            norm = max(dressed.norm, self._min_norm)
            changes.append(min(abs(norm - max(trained_norm, self._min_norm)) / norm, 1))
            relative_error = _estimate_error(changes) + graph.overflow / norm
            is_worse = norm > 1.1 * (self.best.dressed.norm + self.best.error)
            if not is_worse:
                self.best = Measurement(kick, dressed, relative_error * dressed.norm)
            if not state.history:
                state.record_residual(dressed.norm / self.drive_norm)
            if dressed.norm * (1 + changes[-1]) <= self._min_norm:
                return None
            if failure:
                return failure
            uncertainty = max(relative_error, gain, is_worse)
            accuracy = _ACCURACY * math.sqrt(max(len(graph.edges) / _SMALL_GRAPH_EDGES, 1))
            if cutoff <= _MAX_FINAL_CUTOFF and uncertainty <= min(accuracy, _LIMIT_ACCURACY):
                return None
            if len(graph.edges) > _MAX_TRAINING_EDGES or cutoff < _MIN_CUTOFF:
                if uncertainty <= _LIMIT_ACCURACY:
                    return None
                return f"the loss still changes by {uncertainty:.0%} at the largest set of words"
            if is_worse:  # Training has used the truncation of the graph.
                kick, dressed = self.best.kick, self.best.dressed
                cutoff, trained_norm, gain = cutoff / _CUTOFF_RATIO, math.inf, 1.0
                continue
            if threshold > _CUTOFF_RATIO * cutoff * norm:  # The graph is for a larger residual.
                trained_norm = math.inf
                continue
            dressing = self._create_dressing(graph, kick, dressed)
            kick, failure = self._minimize_loss(dressing, kick, dressed, state)
            dressed = dressing.compute_words(kick.coefficients)
            del dressing, graph
            trained_norm, gain = dressed.norm, 1 - dressed.norm / norm
            cutoff /= min(max(_CUTOFF_RATIO * (1 - gain) ** 2, 1), _CUTOFF_RATIO)

    def measure_residual(self, kick: Kick) -> float:
        """Return the residual of a fixed kick, on graphs that grow until it stops changing."""
        dressed, cutoff, changes = self.best.dressed, _INITIAL_CUTOFF, [1.0, 1.0]
        while cutoff > _MAX_FINAL_CUTOFF or _estimate_error(changes) > _ACCURACY:
            previous = max(dressed.norm, self._min_norm)
            dressed = self._measure_kick(kick, dressed, cutoff * previous)[1]
            changes.append(abs(max(dressed.norm, self._min_norm) / previous - 1))
            cutoff /= _CUTOFF_RATIO
        return dressed.norm / self.drive_norm

    def _create_dressing(self, graph: BracketGraph, kick: Kick, dressed: DressedWords) -> Dressing:
        norm = max(dressed.norm, self._min_norm)
        is_single = norm > _SINGLE_PRECISION_RESIDUAL * dressed.weights.max()
        hamiltonian, dtype = (
            self._sample_hamiltonian(kick.basis),
            np.float32 if is_single else float,
        )
        return Dressing(graph, hamiltonian, kick, _TAYLOR_TOLERANCE * norm, dtype)

    def _measure_kick(
        self, kick: Kick, dressed: DressedWords, threshold: float
    ) -> tuple[BracketGraph, DressedWords]:
        """Grow a graph until its new words are too small to have brackets, on a finer time grid."""
        min_weight = threshold / (_LEADING_FRACTION * dressed.weights.max())
        kicks = WeightedWords(kick.masks, np.maximum(kick.magnitudes, min_weight))
        dense = kick.convert_basis(replace(kick.basis, density=_VALIDATION_DENSITY))
        reference = dressed
        for _ in range(_MAX_GROWTH_ROUNDS):
            operand = WeightedWords(dressed.masks, dressed.weights)
            graph = build_graph(self.window, kicks, operand, threshold, _MAX_EDGES)
            dressing = self._create_dressing(graph, dense, reference)
            dressed = dressing.compute_words(dense.coefficients)
            new_weight = dressed.weights[graph.source_count :].max(initial=0)
            if new_weight * kicks.weights.max(initial=0) < 4 * threshold:
                break
        deviations = dressed.kick_deviations
        tail = deviations - dense.basis.project_derivatives(deviations) @ dense.basis.samples[1]
        self._tail_loss = float((tail**2 @ dense.basis.quadrature[1]).sum())
        return graph, dressed

    def _select_leading_words(self, dressed: DressedWords) -> WeightedWords:
        means = np.abs(dressed.means)
        min_weight = _LEADING_FRACTION * means.max()
        return WeightedWords(dressed.masks, 2 * means).select_words(2 * min_weight)

    def _extend_kick(self, kick: Kick, dressed: DressedWords, threshold: float) -> Kick:
        """Add the words in the residual or in its bracket with H_F, and the missing harmonics."""
        basis = kick.basis
        if self._tail_loss > _MAX_TAIL_LOSS * dressed.norm**2:
            finer = replace(basis, degree=basis.degree + max(2, basis.degree // 3))
            if finer.function_count <= MAX_FUNCTIONS:
                kick = kick.convert_basis(finer)
        residual = WeightedWords(dressed.masks, dressed.variations).select_words(threshold)
        leading = self._select_leading_words(dressed)
        largest = WeightedWords(
            residual.masks[:_MAX_SEED_WORDS], residual.weights[:_MAX_SEED_WORDS]
        )
        brackets = build_graph(self.window, leading, largest, threshold).table.masks
        masks, table = np.concatenate([residual.masks, brackets]), WordTable()
        table.index_words(kick.masks)
        table.index_words(masks[self.window.select_short_words(masks, self._neighborhoods)])
        padding = [(0, table.count - len(kick.masks)), (0, 0)]
        return Kick(table.masks, np.pad(kick.coefficients, padding), kick.basis)

    def _estimate_curvatures(self, kick: Kick, dressed: DressedWords) -> np.ndarray:
        """Return the squared norm of (d/dt + ad H_F) on each word and basis function of K."""
        leading = self._select_leading_words(dressed)
        graph = build_graph(self.window, leading, WeightedWords(kick.masks, 1 + kick.magnitudes), 0)
        rows, squares = graph.table.index_words(kick.masks), leading.weights**2
        ends = np.concatenate([graph.edge_sources, graph.edges[:, 1]])
        sums = np.bincount(ends, np.tile(squares[graph.edges[:, 0] >> 1], 2), graph.table.count)
        return 1 + np.outer(sums[rows], kick.basis.samples[0] ** 2 @ kick.basis.quadrature[1])

    def _minimize_loss(
        self, dressing: Dressing, kick: Kick, dressed: DressedWords, state: TrainingState
    ) -> tuple[Kick, str | None]:
        """Run L-BFGS. Return its last kick, and the reason if it has reached a user's limit."""
        norm, losses, result = dressed.norm, [1.0], kick
        scales = norm / np.sqrt(self._estimate_curvatures(kick, dressed))

        def compute_loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            step = scales * point.reshape(scales.shape)
            try:
                loss, gradient = dressing.compute_loss(kick.coefficients + step)
            except DivergenceError:
                return 1e3, point
            return loss / norm**2, (gradient * scales).ravel() / norm**2

        def record_step(intermediate_result: Any) -> None:
            nonlocal result
            step = scales * intermediate_result.x.reshape(scales.shape)
            result = replace(kick, coefficients=kick.coefficients + step)
            losses.append(loss := intermediate_result.fun)
            state.record_residual(norm * math.sqrt(loss) / self.drive_norm)
            recent_gain = losses[-1 - _STALL_STEPS :][0] - loss
            is_stalled = len(losses) > _STALL_STEPS and recent_gain < _STALL_RATIO * loss
            # The graph resolves a residual only down to a fraction of the one it was built for.
            if is_stalled or loss < 0.02:
                raise StopIteration
            state.check_budget()

        options = {"maxiter": _MAX_STAGE_STEPS, "ftol": 1e-7, "gtol": 0}
        try:
            state.check_budget()
            if scales.size:
                arguments = compute_loss, np.zeros(scales.size)
                minimize(
                    *arguments, method="L-BFGS-B", jac=True, callback=record_step, options=options
                )
        except BudgetExceededError as error:
            return result, str(error)
        return result, None
