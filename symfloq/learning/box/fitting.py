"""The weights of a region's network, from the corrected outputs at its training points.

The network's outputs are linear in its features, so the fit is a linear least-squares problem.
"""

import math

import torch
from torch import Tensor

from symfloq.learning.box.module import InputScaling, RegionRNN, compute_features

MAX_FEATURES = 2000  # the cost of a fit grows with the cube of this count
_POINTS_PER_FEATURE = 2.2  # keeps the design matrix well conditioned at Chebyshev points
_FEATURE_GROWTH = 0.15  # features are ranked again after the set has grown by this fraction
_SKETCH_SIZE = 24  # random combinations of the outputs that suffice to rank features
_OUTLIER_RATIO = 3  # a point with more than this multiple of the median error loses weight
_MIN_RELATIVE_NORM = 0.1  # a smaller output, relative to the median, gains no further weight
_RIDGE = 1e-13
_MAX_FEEDBACK = 0.5  # in spectral norm; it bounds the growth of rounding errors over a period


class FeatureRegression:
    """A least-squares fit of relative errors, on a growing set of Chebyshev features.

    Attributes:
        degrees: The features so far, of shape (features, parameters).
    """

    def __init__(self, scaling: InputScaling, bounds: Tensor, steps: Tensor, seed: int) -> None:
        self._scaling, self._bounds, self._steps, self._seed = scaling, bounds, steps, seed
        self.degrees = torch.zeros(1, bounds.shape[1], dtype=torch.int64, device=bounds.device)

    def fit_network(
        self, points: Tensor, coordinates: Tensor, tolerance: float, is_robust: bool
    ) -> RegionRNN:
        """Add features as far as the points allow, and return the network that fits them.

        Args:
            points: The training points, of shape (points, parameters).
            coordinates: K at those points, of shape (points, times, space.size).
            tolerance: The relative error below which a feature or a hidden unit is left out.
            is_robust: Whether to reduce the weight of outliers, as next to a narrow resonance.
        """
        inputs = self._scaling.normalize_points(points, self._bounds)
        outputs = coordinates.flatten(1) / self._scaling.compute_scales(points)[:, None]
        norms = outputs.norm(dim=1)
        weights = 1 / norms.clamp(min=max(_MIN_RELATIVE_NORM * norms.median().item(), 1e-150))
        weights = self._select_features(inputs, outputs, weights, tolerance, is_robust)
        design = compute_features(inputs, self.degrees) * weights
        coefficients = _solve_least_squares(design, outputs * weights[:, None])
        coefficients = coefficients.view(-1, *coordinates.shape[1:])
        return self._create_network(coefficients, tolerance * norms.quantile(0.1).item())

    def _select_features(
        self, inputs: Tensor, outputs: Tensor, weights: Tensor, tolerance: float, is_robust: bool
    ) -> Tensor:
        """Add the features that correlate most with the errors. Return the points' weights."""
        generator = torch.Generator().manual_seed(self._seed)
        shape = outputs.shape[1], _SKETCH_SIZE
        mixing = torch.randn(shape, dtype=outputs.dtype, generator=generator).to(outputs.device)
        sketch, base_weights = outputs @ mixing / math.sqrt(_SKETCH_SIZE), weights
        max_count = min(MAX_FEATURES, int(len(inputs) / _POINTS_PER_FEATURE))
        while True:
            features = compute_features(inputs, self.degrees)
            coefficients = _solve_least_squares(features * weights, sketch * weights[:, None])
            errors = sketch - features.T @ coefficients
            sizes = errors.norm(dim=1) * base_weights
            if is_robust:
                threshold = max(_OUTLIER_RATIO * sizes.median().item(), tolerance)
                weights = base_weights / (sizes / threshold).clamp(min=1)
            count = len(self.degrees)
            if count >= max_count or sizes.max() <= tolerance:
                return weights
            candidates = _list_candidates(self.degrees)
            design = compute_features(inputs, candidates) * weights
            scores = (design @ (errors * weights[:, None])).norm(dim=1) / design.norm(dim=1)
            added = min(math.ceil(_FEATURE_GROWTH * count), max_count - count, len(candidates))
            self.degrees = torch.cat([self.degrees, candidates[scores.topk(added).indices]])

    def _create_network(self, coefficients: Tensor, threshold: float) -> RegionRNN:
        """Factorise the map from features to K, of shape (features, times, space.size)."""
        readout = _find_row_basis(coefficients.flatten(0, 1), threshold)
        coefficients = coefficients @ readout.T
        encoder = _find_row_basis(coefficients.flatten(1).T, threshold).T
        states = torch.einsum("fw,fts->tws", encoder, coefficients)
        previous = torch.cat([torch.zeros_like(states[:1]), states[:-1]])
        rates = (states - previous) / self._steps[:, None, None]
        # The feedback takes the part of the rates that the state explains, and the inputs the rest.
        feedback = _solve_least_squares(previous.flatten(0, 1).T, rates.flatten(0, 1), ridge=0.1)
        feedback /= max(1, torch.linalg.matrix_norm(feedback, 2).item() / _MAX_FEEDBACK)
        weights = encoder, rates - previous @ feedback, feedback, readout
        return RegionRNN(self._scaling, self._bounds, self.degrees, *weights, self._steps)


def _list_candidates(degrees: Tensor) -> Tensor:
    """List the features that are one or two degrees higher: parity may forbid every other one."""
    known = set(map(tuple, degrees.tolist()))
    neighbors = {
        (*row[:j], row[j] + increment, *row[j + 1 :])
        for row in known
        for j in range(len(row))
        for increment in (1, 2)
    }

    def has_parents(row: tuple[int, ...]) -> bool:
        return all(
            any((*row[:j], degree - decrement, *row[j + 1 :]) in known for decrement in (1, 2))
            for j, degree in enumerate(row)
            if degree > 1
        )

    return degrees.new_tensor(sorted(filter(has_parents, neighbors - known)))


def _solve_least_squares(design: Tensor, targets: Tensor, ridge: float = _RIDGE) -> Tensor:
    """Minimise |design.T · x - targets|, with a ridge relative to the largest row of `design`."""
    gram = design @ design.T
    gram.diagonal().add_(ridge * gram.diagonal().max() + 1e-300)
    return torch.cholesky_solve(design @ targets, torch.linalg.cholesky(gram))


def _find_row_basis(matrix: Tensor, threshold: float) -> Tensor:
    """Return the fewest orthonormal rows that span `matrix` up to the norm `threshold`."""
    if len(matrix) > matrix.shape[1]:
        matrix = torch.linalg.qr(matrix, mode="r").R
    _, singular_values, rows = torch.linalg.svd(matrix, full_matrices=False)
    tails = singular_values.square().flip(0).cumsum(0).sqrt()
    return rows[: max(1, int((tails > threshold).sum()))]
