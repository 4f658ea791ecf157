"""The nearly degenerate lowest states: their splitting, and the gap above them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MIN_GAP_RATIO = 10.0
"""The gap above a multiplet exceeds its width by this factor. A critical Ising ring has 7."""
MAX_EXTRA_STATES = 5
"""A multiplet has at most this many states besides those of the lowest level."""


class Multiplet(NamedTuple):
    """The lowest `size` states, the energy that they span, and the distance to the next state."""

    size: int
    splitting: float
    gap: float


def find_multiplet(energies: Sequence[float] | np.ndarray, min_size: int = 1) -> Multiplet:
    """Return the largest set of lowest states with a gap of `MIN_GAP_RATIO` times its width.

    Args:
        energies: The lowest energies, with repeats.
        min_size: The degeneracy of the lowest level. If there are no more energies, the gap is
            infinite.
    """
    levels = np.sort(energies)
    widths, gaps = levels - levels[0], np.diff(levels)
    size = int((np.flatnonzero(gaps > MIN_GAP_RATIO * widths[:-1]) + 1).max(initial=min_size))
    gap = gaps[size - 1] if size < len(levels) else np.inf
    return Multiplet(size, float(widths[size - 1]), float(gap))
