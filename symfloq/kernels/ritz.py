"""A lower bound on the spectrum from the Lanczos coefficients."""

import numpy as np

from symfloq.kernels.simd import compile_kernel

_BISECTION_STEPS = 13
"""The bisection is over the logarithm of a distance: 13 steps fix that distance to 0.4%."""


@compile_kernel
def compute_lower_bound(
    alphas: np.ndarray, betas: np.ndarray, ritz_value: float, max_weight: float
) -> float:
    """Find an energy below which the start vector has a total weight of at most `max_weight`.

    For the Lanczos polynomials p_k, the weight below an energy E is at most 1/Σ p_k(E)², provided
    that E is below the lowest `ritz_value` (the Chebyshev-Markov-Stieltjes inequality). All `betas`
    must be positive. Returns -inf if no such energy is found.
    """
    norm_bound = 0.0
    for k in range(len(alphas)):
        norm_bound = max(norm_bound, abs(alphas[k]) + betas[k] + (betas[k - 1] if k else 0.0))
    lower_bound, min_distance, max_distance = -np.inf, 1e-14 * norm_bound, 3 * norm_bound
    for _ in range(_BISECTION_STEPS):
        distance = np.sqrt(min_distance * max_distance)
        previous, current, total = 0.0, 1.0, max_weight
        for k in range(len(alphas)):
            following = ((alphas[k] - ritz_value + distance) * current - previous) * (1 / betas[k])
            previous, current = current * betas[k], following
            total += max_weight * current**2
            if current <= 0 or total > 1:
                break
        if current > 0 and total > 1:
            lower_bound, max_distance = ritz_value - distance, distance
        else:
            min_distance = distance
    return lower_bound
