"""The envelopes of pulses of finite duration."""

from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, t
from symfloq.algebra.coefficients import from_sympy
from symfloq.algebra.coefficients.quadrature import Quadrature
from symfloq.errors import InputError, TooLargeError

SHAPES = {
    "rectangular": sympy.S.One,
    "sine": sympy.sin(sympy.pi * t),
    "sin2": sympy.sin(sympy.pi * t) ** 2,
    "gaussian": sympy.exp(-18 * (t - sympy.S.Half) ** 2),
}
"""The envelopes for 0 ≤ t ≤ 1. The Gaussian is truncated at three standard deviations."""
MAX_SAMPLES = 256
_ROUNDING_RATIO = 1e-14


def create_envelope(shape: Any) -> Operator:
    """Return the scalar envelope of `shape` for 0 ≤ t ≤ 1, normalized to a mean of 1.

    Args:
        shape: A name in `SHAPES`, an expression in t, or real samples.

    Raises:
        InputError: If `shape` has another form, is not real, or has a mean of zero.
        TooLargeError: If there are more than `MAX_SAMPLES` samples.
    """
    if isinstance(shape, str) and shape in SHAPES:
        shape = SHAPES[shape]
    envelope = (
        Operator.from_value(shape) if from_sympy.is_scalar(shape) else _interpolate_samples(shape)
    )
    if not envelope.is_hermitian:
        raise InputError(f"shape must be real; got {shape}.")
    mean = envelope.map_coefficients(Quadrature().compute_mean)
    if not mean:
        raise InputError("shape has a mean of zero, so no amplitude gives the pulse's angle.")
    return envelope / mean


def _interpolate_samples(shape: Any) -> Operator:
    """Return the cosine series through samples at the midpoints of equal intervals."""
    from scipy.fft import dct

    samples = np.asarray(shape if isinstance(shape, list | tuple | np.ndarray) else [], object)
    is_real = all(
        from_sympy.is_scalar(x) and from_sympy.to_exact(x).is_comparable for x in samples.flat
    )
    if samples.ndim != 1 or not samples.size or not is_real:
        raise InputError(
            f"shape must be one of {', '.join(map(repr, SHAPES))}, an expression in t for "
            f"0 <= t <= 1, or a list of real samples; got {shape!r:.80}."
        )
    if samples.size > MAX_SAMPLES:
        raise TooLargeError(f"shape has {samples.size} samples, past the limit of {MAX_SAMPLES}.")
    weights = dct(samples.astype(float))
    weights[0] /= 2
    (harmonics,) = np.nonzero(np.abs(weights) > _ROUNDING_RATIO * np.abs(weights).max())
    scale = weights[0] if 0 in harmonics else 1
    return Operator.sum_operators(
        Operator.from_value(sympy.cos(k * sympy.pi * t)) * float(weights[k] / scale)
        for k in harmonics.tolist()
    )
