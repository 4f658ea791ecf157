"""The numerical form of a periodic H(t): validated, and split at given parameter values."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Register, Values
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.values import validate_values
from symfloq.algebra.matrices import build_dense
from symfloq.algebra.spaces.words import Word
from symfloq.algebra.switching import find_switches
from symfloq.arguments import require_no_gradient
from symfloq.drives import periodic
from symfloq.drives.components import (
    CONSTANT,
    Sinusoid,
    TimeFunction,
    WordWeights,
    compile_functions,
    split_hamiltonian,
    take_real_weights,
)
from symfloq.drives.conditioning import find_cancelling_labels, merge_terms
from symfloq.drives.peaks import choose_sample_offsets, has_possible_peaks
from symfloq.drives.sequences import Pulse, Sequence, get_operators, require_even_parity, to_model
from symfloq.errors import InputError
from symfloq.limits import require_memory

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(24)
_MAX_PANELS = 256
"""The limit on the Gauss-Legendre panels of a piece: each node costs its user a dense matrix."""
MAX_SMALL_PULSE_WEIGHT = 0.5
"""From this coefficient on, a pulse is no perturbation, and no part of the time average of H."""
_WEIGHT_TOLERANCE = 1e-14
"""Weights with a smaller relative difference differ by rounding only."""


@dataclass(frozen=True, eq=False)
class Drive:
    """H(t) = Σ f_k(t)·matrices[k], with real amplitudes f_k and Hermitian matrices.

    Term 0 is the static part, with amplitude 1. A piece is an interval in which H is smooth.
    """

    register: Register
    frequency: float | None
    """The positive angular frequency, or None if H is static."""
    max_harmonic: int
    """The highest harmonic that is written in H."""
    weights: tuple[WordWeights, ...]
    """The weights of the words of each term."""
    time_functions: tuple[TimeFunction, ...]
    """The amplitude of each term, in the pieces where it is active."""
    durations: np.ndarray
    """The duration of each piece."""
    is_active: np.ndarray
    """Whether term k is present in piece p, at [p, k]."""
    pulses: tuple[tuple[int, Operator], ...] = ()
    """The pairs (b, G), in time order, of each pulse exp(-iG) at the time breaks[b]."""

    @classmethod
    def from_model(
        cls,
        hamiltonian: Any,
        values: Values = None,
        frequency: Any = None,
        sites: Any = None,
        boson_levels: Any = None,
    ) -> Drive:
        """Evaluate an operator or a sequence at `values`. The arguments are those of `floquet`."""
        model = to_model(hamiltonian, sites, boson_levels)
        require_even_parity(model)
        register = (
            model.register
            if sites is None
            else Register.from_operators(*get_operators(model), sites=sites)
        )
        require_no_gradient("frequency", frequency)
        frequency = None if frequency is None else Operator.from_value(frequency)
        names = model.parameters | (frequency.parameters if frequency else set())
        evaluate = PointEvaluator(
            validate_values(values, names, model.metadata.symbols.keys() - {TIME})
        )
        if isinstance(model, Sequence):
            periodic.require_no_frequency(frequency)
            max_frequency = max(periodic.evaluate_frequencies(model, evaluate), default=0)
            return cls._from_sequence(model, evaluate, register, max_frequency)
        frequency, max_harmonic = periodic.detect_frequency(model, frequency, evaluate)
        if find_switches(model):
            exact = model.substitute_values(evaluate.numbers)
            model = periodic.expand_square_waves(exact, from_sympy.to_exact(frequency))
            if isinstance(model, Sequence):
                return cls._from_sequence(model, evaluate, register, max_harmonic * frequency)
        period = np.inf if frequency is None else 2 * np.pi / frequency
        terms = split_hamiltonian(model, evaluate, "the Hamiltonian")
        # Sines and cosines are orthogonal over their period, and cannot cancel.
        if frequency is not None and not all(isinstance(function, Sinusoid) for function in terms):
            terms = _merge_cancelling_terms(terms, model, evaluate, (0.0, period))
        terms = {CONSTANT: {}, **terms}
        return cls(
            register,
            frequency,
            max_harmonic,
            tuple(terms.values()),
            tuple(terms),
            np.array([period]),
            np.array([[True] * len(terms)]),
        )

    @classmethod
    def _from_sequence(
        cls, model: Sequence, evaluate: PointEvaluator, register: Register, max_frequency: float
    ) -> Drive:
        term_pieces: dict[tuple[TimeFunction, frozenset[tuple[Word, float]]], set[int]] = {}
        durations: list[float] = []
        pulses, end = [], 0.0
        steps = zip(model.steps, model.evaluate_durations(evaluate), strict=True)
        for number, (step, duration) in enumerate(steps, 1):
            if find_switches(step.operator):
                raise InputError(f"step {number} holds a square wave. Write that as steps.")
            start, end, name = end, end + duration, f"step {number} of the sequence"
            terms = split_hamiltonian(step.operator, evaluate, name, (start, end))
            if isinstance(step, Pulse):
                pulses.append((len(durations), step.operator.substitute_values(evaluate.numbers)))
            elif duration:
                terms = _merge_cancelling_terms(terms, step.operator, evaluate, (start, duration))
                for function, weights in terms.items():
                    key = function, frozenset(weights.items())
                    term_pieces.setdefault(key, set()).add(len(durations))
                durations.append(duration)
        require_memory(len(durations) * len(term_pieces), f"a sequence of {len(durations)} steps")
        active = np.zeros((len(durations), 1 + len(term_pieces)), bool)
        for k, pieces in enumerate([range(len(durations)), *term_pieces.values()]):
            active[list(pieces), k] = True
        # In exact arithmetic, so that a period of 2π/Ω gives Ω to the last digit.
        inverse_frequency = evaluate.exact_substitution(
            from_sympy.from_value(model.period / (2 * sympy.pi))[0]
        )
        frequency = evaluate(from_sympy.invert_scalar(inverse_frequency)).real
        return cls(
            register,
            frequency,
            round(max_frequency / frequency),
            ({}, *(dict(sorted(weights)) for _, weights in term_pieces)),
            (CONSTANT, *(function for function, _ in term_pieces)),
            np.array(durations),
            active,
            tuple(pulses),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Drive, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def breaks(self) -> np.ndarray:
        """The boundaries of the pieces, from 0 to the period."""
        return np.array(list(accumulate(self.durations.tolist(), initial=0.0)))

    @property
    def period(self) -> float:
        """2π over the frequency; infinite if H is static."""
        return float(self.breaks[-1])

    @cached_property
    def matrices(self) -> np.ndarray:
        """The dense matrices of the terms, of shape (k, d, d)."""
        return build_dense(self.register, self.weights)

    @cached_property
    def operators(self) -> tuple[Operator, ...]:
        """The terms as exact operators."""
        space, metadata = self.register.space, self.register.metadata
        exact = (
            {word: from_sympy.from_value(c)[0] for word, c in term.items()} for term in self.weights
        )
        return tuple(Operator(space, words, metadata) for words in exact)

    @cached_property
    def all_weights(self) -> list[WordWeights]:
        """The weights of the words of each term, and then of each pulse."""
        pulses = (generator.evaluate_coefficients().items() for _, generator in self.pulses)
        return [*self.weights, *({word: c.real for word, c in pulse if c} for pulse in pulses)]

    @cached_property
    def symmetry_pattern(self) -> tuple[tuple[tuple[Word, int], ...], ...]:
        """The terms and pulses by site index, with equal weights replaced by equal integers.

        It has their permutation and spin-flip symmetries, and is the same at all generic values.
        """
        patterns = []
        for weights in self.all_weights:
            classes, magnitude = {}, 0.0
            for word, weight in sorted(weights.items(), key=lambda pair: abs(pair[1])):
                if abs(weight) >= magnitude * (1 + _WEIGHT_TOLERANCE):
                    magnitude = abs(weight)
                classes[word] = magnitude, 1 if weight > 0 else -1
            labels: dict[float, int] = {}
            labeled_words = {
                word: sign * labels.setdefault(magnitude, len(labels) + 1)
                for word, (magnitude, sign) in sorted(classes.items())
            }
            patterns.append(tuple(self.register.map_to_positions(labeled_words).items()))
        return tuple(patterns)  # type: ignore[arg-type]

    @cached_property
    def is_harmonic(self) -> bool:
        """Whether each amplitude is 1, a sine or a cosine."""
        return all(isinstance(function, Sinusoid) for function in self.time_functions)

    def get_active_terms(self, piece: int) -> list[int]:
        """Return the indices of the terms that are active in a piece."""
        return self.is_active[piece].nonzero()[0].tolist()

    def get_active_functions(self, piece: int) -> tuple[TimeFunction, ...]:
        """Return the time functions of the terms that are active in a piece."""
        return tuple(self.time_functions[k] for k in self.get_active_terms(piece))

    def evaluate_active_amplitudes(self, piece: int, times: np.ndarray) -> np.ndarray:
        """Return the amplitudes of the active terms of a piece at `times`, on a last axis."""
        evaluate = compile_functions(self.get_active_functions(piece))
        with np.errstate(all="ignore"):
            values = evaluate(times)
            if (is_undefined := np.isnan(values).any(axis=-1)).any():  # such as sin(t)/t at 0
                midpoint = self.breaks[piece : piece + 2].mean()
                values = evaluate(np.where(is_undefined, times + 1e-15 * (midpoint - times), times))
        if not np.isfinite(values).all() or (np.iscomplexobj(values) and values.imag.any()):
            raise InputError("the Hamiltonian is not finite and real throughout its period.")
        return values.real.astype(float, copy=False)

    def sample_peaks(self, piece: int) -> tuple[np.ndarray, np.ndarray]:
        """Return offsets into a piece that resolve its peaks, and the active amplitudes there."""
        if (samples := self._sample_cache.get(piece)) is None:
            start, duration = float(self.breaks[piece]), float(self.durations[piece])
            offsets = choose_sample_offsets(self.get_active_functions(piece), start, duration)
            samples = offsets, self.evaluate_active_amplitudes(piece, start + offsets)
            self._sample_cache.clear()
            self._sample_cache[piece] = samples
        return samples

    @cached_property
    def _sample_cache(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        return {}

    def evaluate_amplitudes(self, times: Any, pieces: Any = None) -> np.ndarray:
        """Return all amplitudes, on a last axis. By default a break is in the piece after it."""
        require_no_gradient("times", times)
        times = np.asarray(times, float)
        if pieces is None:
            times = times % self.period if self.frequency else times
            pieces = np.searchsorted(self.breaks[1:-1], times, side="right")
        flat_times, pieces = times.ravel(), np.broadcast_to(pieces, times.shape).ravel()
        table = np.zeros((times.size, len(self.time_functions)))
        for piece in np.unique(pieces).tolist():
            (rows,) = (pieces == piece).nonzero()
            table[rows[:, None], self.get_active_terms(piece)] = self.evaluate_active_amplitudes(
                piece, flat_times[rows]
            )
        return table.reshape(*times.shape, len(self.time_functions))

    def evaluate_hamiltonian(self, times: Any) -> np.ndarray:
        """Return H at the given times, of shape (len(times), d, d)."""
        return np.tensordot(self.evaluate_amplitudes(times), self.matrices, 1)

    def create_quadrature(self, node_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return times and weights for a mean over the period, with about `count` per piece."""
        panel_count = min(-(-node_count // len(_NODES)), _MAX_PANELS)
        fractions = ((np.arange(panel_count)[:, None] + (_NODES + 1) / 2) / panel_count).ravel()
        durations = self.durations[:, None]
        weights = durations * np.tile(_NODE_WEIGHTS, panel_count) / (2 * panel_count * self.period)
        return (self.breaks[:-1, None] + durations * fractions).ravel(), weights.ravel()

    @cached_property
    def mean_weights(self) -> list[float]:
        """The weight of each term, and then of each pulse, in the time average of H.

        Large pulses have the weight 0, since the expansion removes them in a toggling frame.
        """
        if len(self.durations) == 1 and all(map(self._has_whole_cycles, self.time_functions)):
            means = [float(function == CONSTANT) for function in self.time_functions]
        else:
            total, nodes = (
                np.zeros(len(self.time_functions)),
                self.create_quadrature(16 + 4 * self.max_harmonic),
            )
            times, weights = (array.reshape(len(self.durations), -1) for array in nodes)
            for piece in range(len(self.durations)):
                if has_possible_peaks(self.get_active_functions(piece)):
                    offsets, samples = self.sample_peaks(piece)
                    piece_means = np.trapezoid(samples, offsets, axis=0) / self.period
                else:
                    piece_means = weights[piece] @ self.evaluate_active_amplitudes(
                        piece, times[piece]
                    )
                total[self.get_active_terms(piece)] += piece_means
            means = [1.0, *total[1:].tolist()]
        if not self.pulses:
            return means
        pulses = self.all_weights[len(self.weights) :]
        is_small = all(abs(c) < MAX_SMALL_PULSE_WEIGHT for pulse in pulses for c in pulse.values())
        return means + [is_small / self.period] * len(pulses)

    def _has_whole_cycles(self, function: TimeFunction) -> bool:
        if not isinstance(function, Sinusoid) or not self.frequency:
            return function == CONSTANT
        cycles = function.frequency / self.frequency
        return abs(cycles - round(cycles)) <= 1e-12 * min(cycles, 1)


def _merge_cancelling_terms(
    terms: dict[TimeFunction, WordWeights],
    operator: Operator,
    evaluate: PointEvaluator,
    interval: tuple[float, float],
) -> dict[TimeFunction, WordWeights]:
    """Merge the `terms` of `operator` that cancel in the interval (start, duration)."""
    if not (words := find_cancelling_labels(terms, interval)):
        return terms
    exact = operator.substitute_values(evaluate.numbers).words
    return take_real_weights(merge_terms(terms, {word: exact.get(word, {}) for word in words}))
