"""Merging the terms of H(t) = Σ f(t)·A whose time functions cancel each other.

Expanded, sin(t)**8/(1.01 + cos(t))**8 has terms 1e9 times its size. Their sum is accurate only if
it is one time function, and the cost of a solver grows with the norms of the terms.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from symfloq.algebra.coefficients import from_sympy, scalars, to_sympy
from symfloq.algebra.coefficients.evaluation import find_ill_conditioned, group_proportional
from symfloq.algebra.coefficients.scalars import Scalar
from symfloq.drives.components import (
    Sinusoid,
    SplitTerms,
    TimeFunction,
    compile_functions,
    split_complex_function,
    to_time_function,
)
from symfloq.drives.peaks import choose_sample_offsets

_GOLDEN_FRACTIONS = np.arange(1, 17) * (np.sqrt(5) - 1) / 2 % 1
"""Fractions of an interval at which no harmonic is aliased."""
_SCALE_FREE_TIMES = np.append(np.geomspace(-1e-30, -1e30, 100), np.geomspace(1e-30, 1e30, 301))
"""Times in any unit. For a sinusoid, the large ones are pseudorandom phases."""


def find_cancelling_labels[Label](
    terms: Mapping[TimeFunction, Mapping[Label, complex]], interval: tuple[float, float] | None
) -> list[Label]:
    """Return the labels of the coefficients whose terms far exceed the whole operator.

    Args:
        terms: The split coefficients. An empty label is the identity, and adds nothing to the norm.
        interval: The start and the duration of the interval whose peak values are compared.
            None compares the values at each time, for a solver whose interval is unknown.
    """
    counts = Counter(label for weights in terms.values() for label in weights)
    if max(counts.values(), default=0) < 2:
        return []
    functions, labels = tuple(terms), list(counts)
    if interval is None:
        times = _SCALE_FREE_TIMES
    elif all(isinstance(function, Sinusoid) for function in functions):
        times = interval[0] + interval[1] * _GOLDEN_FRACTIONS
    else:
        times = interval[0] + choose_sample_offsets(functions, *interval)
    table = np.array([[weights.get(label, 0) for label in labels] for weights in terms.values()])
    table = table if table.imag.any() else table.real
    with np.errstate(all="ignore"):
        samples = compile_functions(functions)(times)
        samples = samples[np.isfinite(samples).all(axis=1)]
        values = abs(samples @ table)
        if interval is not None:
            samples, values = (abs(x).max(0, initial=0, keepdims=True) for x in (samples, values))
        norms = np.array([bool(label) for label in labels])
        mask = find_ill_conditioned(abs(samples) @ abs(table), values, norms).any(axis=0)
    return [labels[index] for index in np.flatnonzero(mask)]


def merge_terms[Label](
    terms: Mapping[TimeFunction, Mapping[Label, complex]],
    coefficients: Mapping[Label, Scalar],
    normalize: bool = False,
) -> SplitTerms[Label]:
    """Return `terms` with each of `coefficients` as whole real and imaginary time functions.

    Args:
        terms: The split coefficients.
        coefficients: The exact coefficients that replace their terms.
        normalize: Whether the weight, and not the time function, holds a coefficient's scale.
    """
    merged: SplitTerms[Label] = {
        function: {label: weight for label, weight in weights.items() if label not in coefficients}
        for function, weights in terms.items()
    }
    parts = {
        (label, unit): part
        for label, scalar in coefficients.items()
        for unit, part in zip((1, 1j), from_sympy.split_complex(scalar), strict=True)
    }
    for scalar, ratios in group_proportional(parts):
        scale: Any = max(map(abs, scalar.values()))
        expr = to_sympy.to_real(scalars.scale(scalar, 1 / scale) if normalize else scalar)
        weights = merged.setdefault(to_time_function(split_complex_function(expr)[0]), {})
        for (label, unit), ratio in ratios.items():
            weights[label] = weights.get(label, 0) + unit * ratio * float(scale if normalize else 1)
    return {function: weights for function, weights in merged.items() if weights}
