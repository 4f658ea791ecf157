"""The recurrent network that maps the drive and the current K to dK/dt, and its weight updates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter, ParameterList

from symfloq.learning.tensors import compute_squared_norm, solve_conjugate_gradient

_MIN_DAMPING = 1e-11  # keeps the Gram matrix of the activations positive definite
_MAX_FIT_ITERATIONS = 12  # one suffices with more hidden units than times
_FIT_REDUCTION = 1e-10  # of the squared error; the next training step corrects the remainder
_FEEDBACK_REDUCTION = 16  # a power of two, so that the division is exact


@dataclass(frozen=True)
class Network:
    """The recurrence K ← K + step · f(drive, K), from K = 0, with f a perceptron with tanh units.

    Attributes:
        layers: One weight matrix per layer, whose last column is the bias. The first layer takes
            the features and then K, as coordinates in a basis of Hermitian operators.
        drive: The input features, of shape (times, features).
        steps: The step sizes, of shape (times,).
    """

    layers: Sequence[Tensor]
    drive: Tensor
    steps: Tensor

    @property
    def width(self) -> int:
        return self.layers[0].shape[0]

    def to_cpu(self) -> Network:
        return Network([layer.cpu() for layer in self.layers], self.drive.cpu(), self.steps.cpu())

    def __call__(self) -> Tensor:
        """Run the recurrence over one period, and return the coordinates of K after each step."""
        first, *others = self.layers
        feature_count = self.drive.shape[1]
        drive_terms = torch.addmm(first[:, -1], self.drive, first[:, :feature_count].T)
        feedback = first[:, feature_count:-1]
        later_layers = [(layer[:, -1], layer[:, :-1]) for layer in others]
        kick, kicks = first.new_zeros(feedback.shape[1]), []
        for signal, step in zip(drive_terms.unbind(), self.steps.tolist(), strict=True):
            signal = torch.addmv(signal, feedback, kick)
            for bias, weight in later_layers:
                signal = torch.addmv(bias, weight, signal.tanh())
            kick = torch.add(kick, signal, alpha=step)
            kicks.append(kick)
        return torch.stack(kicks)

    def fit_outputs(self, coordinates: Tensor) -> Network:
        """Return the network after a small change of weights that makes it output `coordinates`.

        The recurrence is linearised along the target trajectory, as in multiple shooting, so no
        back-propagation through time is needed.
        """
        fit = _RateFit.from_network(self, coordinates)
        tolerance, damping = _FIT_REDUCTION * fit.loss, _MIN_DAMPING
        for _ in range(_MAX_FIT_ITERATIONS):
            if fit.loss <= tolerance:
                break
            candidate = fit.update_hidden_layer(damping).solve_output_layer()
            if candidate.loss < fit.loss:
                fit, damping = candidate, max(damping / 10, _MIN_DAMPING)
            elif fit.is_overparameterized and damping > _MIN_DAMPING:
                break  # only rounding error remains
            else:
                damping *= 100
        return replace(self, layers=[fit.hidden_layer, fit.output_layer])

    def reduce_feedback(self, coordinates: Tensor) -> Network:
        """Return a network that outputs `coordinates` with smaller weights on the fed-back K."""
        hidden_layer = self.layers[0].clone()
        hidden_layer[:, self.drive.shape[1] : -1] /= _FEEDBACK_REDUCTION
        network = replace(self, layers=[hidden_layer, self.layers[1]])
        fit = _RateFit.from_network(network, coordinates).solve_output_layer().solve_output_layer()
        return replace(self, layers=[hidden_layer, fit.output_layer])


class KickRNN(Module):
    """A `Network` as a torch module, with a copy of the layers as its parameters."""

    drive: Tensor
    steps: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.width = network.width
        self.layers = ParameterList(Parameter(layer.clone()) for layer in network.layers)
        self.register_buffer("drive", network.drive)
        self.register_buffer("steps", network.steps)

    def forward(self) -> Tensor:
        """Return the coordinates of K after each step, of shape (times, space.size)."""
        return Network(list(self.layers), self.drive, self.steps)()


def create_network(drive: Tensor, steps: Tensor, outputs: int, width: int, seed: int) -> Network:
    """Create a network with one hidden layer, and an output layer of zeros so that K = 0."""
    time_features, hidden_layer = _create_hidden_layer(*drive.shape, outputs, width, seed)
    features = torch.cat([time_features.to(drive.device), drive], 1)
    layers = [hidden_layer.to(drive.device), drive.new_zeros(outputs, width + 1)]
    return Network(layers, features, steps)


@lru_cache(maxsize=4)
def _create_hidden_layer(
    time_count: int, feature_count: int, output_count: int, width: int, seed: int
) -> tuple[Tensor, Tensor]:
    """Return the features (cos Ωt, sin Ωt), which precede the drive's, and the initial weights.

    Each unit switches at a different time, as sharply as the grid can resolve. This keeps the
    activations linearly independent and the weight updates well conditioned.
    """
    phases = math.tau / time_count * np.arange(time_count)
    rng, gain = np.random.default_rng(seed), min(time_count, width / 2) / 4
    bias_angle, jitter = rng.uniform(-1, 1, (2, width, 1))
    center = bias_angle + math.tau * (np.arange(width)[:, None] + jitter / 2) / width
    columns = [
        -gain * np.sin(center),
        gain * np.cos(center),
        rng.uniform(-1, 1, (width, feature_count)) / math.sqrt(feature_count + 1),
        rng.uniform(-1, 1, (width, output_count)) / 4,
        gain * np.sin(bias_angle),
    ]
    time_features = np.stack([np.cos(phases), np.sin(phases)], axis=1)
    return torch.from_numpy(time_features), torch.from_numpy(np.hstack(columns))


class _RateFit:
    """The least-squares problem of fitting the perceptron's outputs to the target rates dK/dt."""

    def __init__(
        self, inputs: Tensor, rates: Tensor, layers: Sequence[Tensor], units: Tensor | None = None
    ) -> None:
        self.inputs, self.rates, (self.hidden_layer, self.output_layer) = inputs, rates, layers
        self.units = _append_ones(torch.tanh(inputs @ layers[0].T)) if units is None else units
        self.errors = torch.addmm(rates, self.units, self.output_layer.T, alpha=-1)
        self.loss = compute_squared_norm(self.errors)
        self.is_overparameterized = len(self.hidden_layer) > len(rates)

    @classmethod
    def from_network(cls, network: Network, coordinates: Tensor) -> _RateFit:
        previous = torch.nn.functional.pad(coordinates, (0, 0, 1, -1))
        start = 0 if network.steps[0] else 1  # a first step of length 0 leaves K(0) = 0
        inputs = _append_ones(torch.cat([network.drive, previous], dim=1))
        rates = (coordinates - previous) / network.steps.unsqueeze(1)
        return cls(inputs[start:], rates[start:], network.layers)

    def solve_output_layer(self) -> _RateFit:
        """Apply the smallest change of the output layer that removes the errors."""
        dual = torch.cholesky_solve(self.errors, self._factorize_gram(_MIN_DAMPING))
        output_layer = torch.addmm(self.output_layer, dual.T, self.units)
        return _RateFit(self.inputs, self.rates, [self.hidden_layer, output_layer], self.units)

    def update_hidden_layer(self, damping: float) -> _RateFit:
        """Take a Gauss-Newton step in the hidden layer, with the output layer eliminated."""
        readout = self.output_layer[:, :-1]
        penalty = compute_squared_norm(readout)  # weighs relative changes of both layers equally
        if not penalty:
            return self
        factor, slopes = self._factorize_gram(damping), 1 - self.units[:, :-1] ** 2

        def apply_vjp(outputs: Tensor) -> Tensor:
            return ((torch.cholesky_solve(outputs, factor) @ readout) * slopes).T @ self.inputs

        def apply_hessian(step: Tensor) -> Tensor:
            return apply_vjp(((self.inputs @ step.T) * slopes) @ readout.T) + penalty * step

        # An overparameterized output layer absorbs whatever an inexact step leaves.
        iterations, gradient = 2 if self.is_overparameterized else 60, apply_vjp(self.errors)
        step = solve_conjugate_gradient(apply_hessian, gradient, lambda x: x, 1e-3, iterations)
        return _RateFit(self.inputs, self.rates, [self.hidden_layer + step, self.output_layer])

    def _factorize_gram(self, damping: float) -> Tensor:
        gram = self.units @ self.units.T
        gram.diagonal().add_(damping * self.units.shape[1])
        return torch.linalg.cholesky(gram)


def _append_ones(rows: Tensor) -> Tensor:
    return torch.nn.functional.pad(rows, (0, 1), value=1)
