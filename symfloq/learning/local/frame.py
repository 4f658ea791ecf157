"""The result of `learn` for an infinite sum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from symfloq.algebra import Operator
from symfloq.arguments import validate_integer
from symfloq.drives.sequences import Sequence
from symfloq.learning.local.drive import PeriodicSum, create_window
from symfloq.learning.local.truncation import build_static_sum, select_largest


@dataclass(frozen=True, eq=False, repr=False)
class LocalFrame:
    """A translation-invariant frame exp(iK(t)) of short range, on the infinite lattice.

    Up to the residual, the evolution from 0 to t is exp(-iK(t)) exp(-iH_F t) exp(iK(0)). Norms are
    per cell, at infinite temperature, and without the multiple of the identity.

    Attributes:
        model: H(t), as it was given.
        values: The parameter values at which the frame was learned.
        reach: The maximum distance between two sites of a word of K, in bonds of H.
        gauge: "van_vleck" for K of zero mean, or "magnus" for K(0) = 0.
        frequency: The drive's angular frequency, or None without a drive.
        hamiltonian: H_F, the mean of the dressed Hamiltonian H_r without its smallest words.
        kick_operator: K(t), an infinite sum that depends on `t`; for a drive of steps, a sequence.
        residual: The RMS time variation of H_r over that of H.
        residual_error: An estimate of the absolute error of `residual`.
        discarded_weight: The norm of the words that `hamiltonian` omits, over that of the mean.
        failure: Why training stopped before a minimum of the loss, or None if it converged.
        history: The residual on the training words, at the start and after each step.
    """

    model: Operator | Sequence
    values: Mapping[str, float]
    reach: int
    gauge: str
    frequency: float | None
    hamiltonian: Operator
    kick_operator: Operator | Sequence
    residual: float
    residual_error: float
    discarded_weight: float
    failure: str | None
    history: np.ndarray

    @property
    def converged(self) -> bool:
        """Whether training ended at a minimum of the loss, or within the tolerance."""
        return self.failure is None

    @property
    def period(self) -> float:
        """2π over the frequency; infinite without a drive."""
        return math.tau / self.frequency if self.frequency else math.inf

    @property
    def steps(self) -> int:
        """The number of training steps."""
        return len(self.history) - 1

    def truncate_hamiltonian(
        self, reach: int | None = None, words: int | None = None
    ) -> LocalFrame:
        """Shorten H_F, for a small ring or a faster solver.

        Args:
            reach: The maximum distance between two sites of a word of H_F, in bonds of H.
            words: The maximum number of words, besides the identity. The largest are kept.

        Returns:
            The frame with that `hamiltonian`, and its `discarded_weight`.

        Raises:
            InputError: If an argument is not a non-negative integer.
        """
        terms = {w: c.real for w, c in self.hamiltonian.evaluate_coefficients().items()}
        constant, window = terms.pop((), 0.0), create_window(self.model)
        masks, signs = window.encode_words(terms)
        means = signs * np.array(list(terms.values()))
        model = PeriodicSum(self.model.substitute_values(self.values), self.frequency or 1, window)
        reach = 2 * self.reach + 1 if reach is None else validate_integer("reach", reach)
        rows = window.select_short_words(masks, window.compute_neighborhoods(model.words, reach))
        max_count = len(terms) if words is None else validate_integer("words", words)
        kept = rows[select_largest(means[rows], max_count)]
        fraction = (np.delete(means, kept) ** 2).sum() / ((means**2).sum() or 1)
        square = self.discarded_weight**2 + (1 - self.discarded_weight**2) * fraction
        hamiltonian = build_static_sum(window, masks[kept], means[kept], constant)
        return replace(self, hamiltonian=hamiltonian, discarded_weight=math.sqrt(square))

    def __repr__(self) -> str:
        status = "converged" if self.converged else f"NOT converged: {self.failure}"
        return (
            f"<LocalFrame of reach {self.reach}, residual {self.residual:.2e}, "
            f"H_F of {len(self.hamiltonian.words)} words, {status}>"
        )
