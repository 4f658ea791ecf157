"""The numerical form of a periodic infinite sum."""

import math
from typing import Any

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.algebra.spaces import TranslationInvariantSpace
from symfloq.drives.components import CONSTANT, compile_functions, split_hamiltonian
from symfloq.drives.sequences import Sequence, get_operators
from symfloq.errors import InputError
from symfloq.learning.local.window import WordWindow


def create_window(model: Operator | Sequence) -> WordWindow:
    """Return the window for the cell and the sites of an infinite model."""
    space, _, metadata = Operator.align_operators(get_operators(model))
    assert isinstance(space, TranslationInvariantSpace)
    return WordWindow(space, metadata)


class PeriodicSum:
    """An infinite sum without parameters, as a function of the phase Ωt.

    Attributes:
        words: The words. The first is the identity.
        masks: Their masks in the window.
        durations: The phase of each piece on which the sum is smooth.
    """

    def __init__(self, model: Operator | Sequence, frequency: float, window: WordWindow) -> None:
        evaluate, self.frequency = PointEvaluator({}), frequency
        lengths = [math.tau / frequency]
        if isinstance(model, Sequence):
            lengths = model.evaluate_durations(evaluate)
        template = Operator(window.space, {}, window.metadata)
        pieces, self._breaks = [], [0.0]
        for operator, length in zip(get_operators(model), lengths, strict=True):
            if length:
                interval = self._breaks[-1], self._breaks[-1] + length
                terms = split_hamiltonian(
                    template + operator, evaluate, "the Hamiltonian", interval
                )
                pieces.append({CONSTANT: {}, **terms})
                self._breaks.append(interval[1])
        self.durations = tuple(frequency * length for length in lengths if length)
        self.words = sorted({()}.union(*(terms for piece in pieces for terms in piece.values())))
        self.masks, signs = window.encode_words(self.words)
        self._pieces: list[tuple[Any, np.ndarray]] = [
            (
                tuple(piece),
                signs
                * np.array([[terms.get(w, 0) for w in self.words] for terms in piece.values()]),
            )
            for piece in pieces
        ]

    def evaluate_coefficients(self, phases: np.ndarray) -> np.ndarray:
        """Return the coefficient of each mask at each phase, of shape (words, phases)."""
        times = phases / self.frequency
        pieces = np.searchsorted(self._breaks[1:-1], times, side="right")
        samples = np.zeros((len(self.words), len(times)))
        for piece, (functions, weights) in enumerate(self._pieces):
            with np.errstate(all="ignore"):
                amplitudes = compile_functions(functions)(times[pieces == piece])
            if not np.isfinite(amplitudes).all() or amplitudes.imag.any():
                raise InputError("the Hamiltonian is not finite and real throughout its period.")
            samples[:, pieces == piece] = weights.T @ amplitudes.real.T
        return samples
