"""The truncation of H_F in range and in size."""

import numpy as np

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.from_sympy import from_float
from symfloq.learning.local.window import Masks, WordWindow

_TIE_RATIO = 1.001


def select_largest(coefficients: np.ndarray, max_count: int, max_norm: float = 0) -> np.ndarray:
    """Return the indices of at most `max_count` coefficients, omitting others up to `max_norm`.

    Those of equal magnitude, such as the ones of mirror images, are kept or omitted together.
    """
    indices = np.argsort(-np.abs(coefficients))
    magnitudes = np.append(np.abs(coefficients[indices]), 0)
    count = min(int((np.cumsum(magnitudes[::-1] ** 2) > max_norm**2).sum()), max_count)
    return indices[magnitudes[:-1] > _TIE_RATIO * magnitudes[count]]


def build_static_sum(
    window: WordWindow, masks: Masks, coefficients: np.ndarray, constant: float
) -> Operator:
    """Return the infinite sum of the words, and `constant` for each cell."""
    words, signs = window.decode_words(masks)
    scalars = map(from_float, (signs * coefficients).tolist())
    return window.build_operator(
        {(): from_float(constant), **dict(zip(words, scalars, strict=True))}
    )
