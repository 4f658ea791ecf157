"""H_F as a function of the parameters, from the local frames of several points."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product as cartesian

import numpy as np
import sympy

from symfloq.algebra import Operator
from symfloq.algebra.coefficients.from_sympy import from_float, to_exact
from symfloq.arguments import validate_integer
from symfloq.errors import InputError
from symfloq.learning.local.frame import LocalFrame
from symfloq.learning.local.window import DISPLAY_DIGITS

_MIN_RELATIVE_COEFFICIENT = 1e-12


def interpolate_hamiltonian(frames: Iterable[LocalFrame], degree: int = 6) -> Operator:
    """Fit each coefficient of H_F by a polynomial in the parameters that differ between frames.

    Args:
        frames: Local frames of one model, on a grid of parameter values.
        degree: The highest power of each parameter. A parameter with n values has at most the
            power n - 1, with which the polynomial passes through every frame.

    Returns:
        An infinite sum with those parameters, for `sweep` and `critical_point`. It holds only
        within the ranges of the frames.

    Raises:
        InputError: If the frames differ in their model or gauge, or do not determine the fit.
    """
    frames = list(frames) if isinstance(frames, Iterable) else []
    degree = validate_integer("degree", degree)
    if not frames or not all(isinstance(frame, LocalFrame) for frame in frames):
        raise InputError("frames must be a list of local frames, as `learn_family` returns.")
    first = frames[0]
    if any((frame.model, frame.gauge) != (first.model, first.gauge) for frame in frames):
        raise InputError("the frames must have one model and one gauge.")
    factors = []
    for name in sorted(first.model.parameters):
        samples = np.array([frame.values[name] for frame in frames])
        low, high = to_exact(samples.min()), to_exact(samples.max())
        if low < high:
            x = (2 * first.model.metadata.symbols[name] - low - high) / (high - low)
            points = (2 * samples - float(low + high)) / float(high - low)
            powers = range(min(degree + 1, len(set(samples))))
            factors.append([(x**power, points**power) for power in powers])
    monomials = list(cartesian(*factors))
    design = np.array([np.prod([np.ones(len(frames)), *(p for _, p in m)], 0) for m in monomials])
    tables = [frame.hamiltonian.evaluate_coefficients() for frame in frames]
    words = list(set().union(*tables))
    targets = np.array([[table.get(word, 0).real for word in words] for table in tables])
    if np.linalg.matrix_rank(design) < len(monomials):
        raise InputError(
            f"{len(frames)} frames do not determine a polynomial of {len(monomials)} terms. Give "
            "frames on a full grid, or a lower degree."
        )
    solution = np.linalg.pinv(design.T) @ targets
    solution[abs(solution) < _MIN_RELATIVE_COEFFICIENT * abs(targets).max(axis=0)] = 0
    space, metadata, parts = first.hamiltonian.space, first.hamiltonian.metadata, []
    for monomial, row in zip(monomials, solution.tolist(), strict=True):
        terms = {w: from_float(float(f"{c:.12g}")) for w, c in zip(words, row, strict=True) if c}
        parts.append(Operator(space, terms, metadata) * sympy.Mul(*(x for x, _ in monomial)))
    total = Operator.sum_operators(parts)
    return Operator(total.space, total.words, replace(total.metadata, digits=DISPLAY_DIGITS))
