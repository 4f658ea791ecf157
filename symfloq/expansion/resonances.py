"""The combinations of several tones at given values: vanishing ones, and near-resonant ones."""

from collections.abc import Mapping

import numpy as np
import sympy

from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.errors import InputError
from symfloq.expansion.orders import TruncatedSeries
from symfloq.expansion.tones import list_combinations


def _evaluate_magnitude(frequency: sympy.Expr, numbers: Mapping[str, float]) -> float:
    return abs(PointEvaluator(numbers).evaluate_frequency(from_sympy.from_value(frequency)[0]))


def compute_check_duration(expansion: TruncatedSeries, numbers: Mapping[str, float]) -> float:
    """Return the period or, for several tones, that of the slowest one."""
    slowest = min(_evaluate_magnitude(tone, numbers) for tone in expansion.frequencies)
    combinations = (
        c for n in range(expansion.order + 1) for c in _list_kick_combinations(expansion, n)
    )
    for frequency in (*expansion.frequencies, *combinations):
        if not _evaluate_magnitude(frequency, numbers):
            raise InputError(
                f"the frequency {frequency} is zero at these values, so its terms are resonant. "
                "Substitute that relation in the Hamiltonian before expanding."
            )
    return 2 * np.pi / slowest


def _list_kick_combinations(expansion: TruncatedSeries, order: int) -> list[sympy.Expr]:
    return list_combinations(expansion.kick_term(order)) if expansion.series.tones else []


def find_resonances(
    expansion: TruncatedSeries, numbers: Mapping[str, float], spectral_width: float
) -> tuple[tuple[str, float], ...]:
    """Return the combinations of several tones that are below `spectral_width`, smallest first."""
    magnitudes = {
        str(combination): _evaluate_magnitude(combination, numbers)
        for order in range(expansion.order + 1)
        for combination in _list_kick_combinations(expansion, order)
    }
    ordered = sorted(magnitudes.items(), key=lambda pair: pair[1])
    return tuple(pair for pair in ordered if pair[1] <= spectral_width)
