"""The samples of a coupling scan, as predictions of one trained network."""

import warnings
from typing import Any

import numpy as np
import sympy

from symfloq.algebra import Operator, Values
from symfloq.algebra.coefficients.values import resolve_values
from symfloq.discovery.brackets import BracketEvaluator, FramePart
from symfloq.discovery.coupling_scan import CouplingDecomposition, CouplingScan
from symfloq.discovery.exact_calculus import ExactCalculus
from symfloq.discovery.frequency_scan import (
    FrameScan,
    FrequencyScan,
    SampledCalculus,
    compute_chebyshev_nodes,
)
from symfloq.discovery.scan_limits import has_bosons
from symfloq.errors import InputError
from symfloq.learning import LearnedFrame, NotConvergedWarning
from symfloq.learning.box.result import TrainedNetwork
from symfloq.regression.fitted_expressions import compile_expressions

_FREQUENCY_COUNT = 12
_POINT_COUNT = 48
_ERROR_MARGIN = 1.2
_MAX_RATIO = 0.8
"""The largest energy over the frequency. At 1 the first resonance ends the series."""


def validate_network(
    network: Any, model: Any, values: Values, gauge: str | None
) -> dict[str, float]:
    """`values`, completed by the network's fixed values and by the center of its box.

    Raises:
        InputError: If the network is of another model or gauge, or `values` is outside its box.
    """
    if not isinstance(network, TrainedNetwork):
        raise InputError(f"network must come from train_network; got a {type(network).__name__}.")
    if network.drive.model != model:
        raise InputError(f"the network was trained on another model: {network.drive.model!r}.")
    if gauge not in (None, network.gauge):
        raise InputError(f"the network was trained with gauge={network.gauge!r}; got {gauge!r}.")
    if has_bosons(model) or network.drive.frequency is not None:
        raise InputError(
            "the frames of truncated bosons or of a subharmonic do not follow the exact series. "
            "Leave the network out."
        )
    center = {name: (low + high) / 2 for name, (low, high) in network.ranges.items()}
    point = network.values | center | resolve_values(values, model.metadata.symbols)
    network.compute_residual(point)  # It validates the point.
    return point


def predict_frame(network: TrainedNetwork, numbers: dict[str, float]) -> LearnedFrame:
    """The network's frame at `numbers`, converged or not."""
    with warnings.catch_warnings(action="ignore", category=NotConvergedWarning):
        return network.predict_frame(numbers)


class _NetworkScan(FrequencyScan):
    """The predictions at `points`, which differ only in the frequency, in the energy `unit`.

    A frame depends on H/Ω alone, so `unit` scales all couplings, the fixed ones too.
    """

    def __init__(
        self,
        network: TrainedNetwork,
        points: dict[str, Any],
        frequencies: np.ndarray,
        matrices: np.ndarray,
        unit: float,
    ) -> None:
        self.phases = 2 * np.pi * np.arange(len(matrices)) / len(matrices)
        energy = 2 * float(np.abs(np.linalg.eigvalsh(matrices)).max())
        self.energy = unit * energy
        kicks = network.predict_kick(points, self.phases / frequencies[:, None], "nan")
        effective = network.predict_hamiltonian(points, "nan")[:, None] / energy
        is_valid = np.isfinite(kicks).all(axis=(1, 2, 3)) & (energy < _MAX_RATIO * frequencies)
        FrameScan.__init__(
            self,
            BracketEvaluator(SampledCalculus(matrices / energy, network.gauge)),
            energy / frequencies[is_valid],
            {"kick": kicks[is_valid], "hamiltonian": effective[is_valid]},
            float(network.compute_residual(points)[is_valid].max(initial=0)),
            polished=False,
        )


class _NetworkCouplingScan(CouplingScan):
    """A network's errors are smooth in the frequency, and far below the bound for random ones."""

    def _refine_noise(
        self, part: FramePart, order: int, values: np.ndarray, bound: np.ndarray
    ) -> np.ndarray:
        """The formula measures the size of the errors. It proposes no term and no number."""
        errors = np.sqrt(np.mean((values - self._predict_amplitudes(part, order)) ** 2, axis=0))
        return np.minimum(bound, _ERROR_MARGIN * errors + 1e-3 * bound)


class NetworkSampler:
    """Frequency scans of a smooth model at points of a network's box.

    Raises:
        InputError: If the network has no range of the frequency alone.
    """

    def __init__(
        self, network: TrainedNetwork, calculus: ExactCalculus, numbers: dict[str, float]
    ) -> None:
        self.network, self.numbers, (self.model,) = network, numbers, calculus.hamiltonian
        frequency = Operator.from_value(calculus.periodic.frequency)
        fixed = {name: x for name, x in network.values.items() if name not in frequency.parameters}
        self.couplings = CouplingDecomposition(
            self.model.substitute_values(fixed), calculus.periodic.frequency, numbers
        )
        used = {x.name for f in self.couplings.functions for x in f.free_symbols}
        free = sorted(network.ranges.keys() & frequency.parameters - used)
        if not free:
            raise InputError(
                f"the orders in 1/({frequency}) are separated by varying it alone. Train the "
                "network with a range for it, and write no coupling in terms of it; or pass "
                "laws=False."
            )
        self.name, self.max_harmonic = free[0], calculus.periodic.max_harmonic

    def scan_couplings(self, order: int, seed: int) -> CouplingScan:
        """Scans at random points of the box, for the terms through `order`.

        Raises:
            InputError: If too little of the box is resolved and above the first resonance.
        """
        rng, ranges = np.random.default_rng([seed, 1]), self.network.ranges
        operators = self.couplings.sample_operators(2 * self.max_harmonic * (order + 1) + 1)
        samples = []
        for unit in rng.uniform(0.5, 2, _POINT_COUNT):
            point = self.numbers | {name: rng.uniform(*bounds) for name, bounds in ranges.items()}
            samples.append(self._scan_point(point, operators, unit))
        samples = [pair for pair in samples if len(pair[1].ratios) > _FREQUENCY_COUNT // 2]
        if len(samples) < _POINT_COUNT // 2:
            raise InputError(
                f"only {len(samples)} of {_POINT_COUNT} points of the network's box are resolved "
                f"at frequencies above the first resonance. Raise the range of {self.name}."
            )
        self.couplings.values, reference = self._scan_point(self.numbers, operators, 1.0)
        if not len(reference.ratios):
            self.couplings.values, reference = samples[0]
        columns, scans = zip(*samples, strict=True)
        return _NetworkCouplingScan(
            self.couplings, reference, order, np.array(columns).T, scans, seed
        )

    def _scan_point(
        self, point: dict[str, float], operators: np.ndarray, unit: float
    ) -> tuple[np.ndarray, FrequencyScan]:
        """The couplings at `point` in the energy `unit`, and the scan there."""
        low, high = self.network.ranges[self.name]
        fractions = 0.5 + compute_chebyshev_nodes(_FREQUENCY_COUNT, 0.5)
        if low > 0:  # The frames are power series in the inverse of the frequency.
            axis = 1 / (1 / high + fractions * (1 / low - 1 / high))
        else:
            axis = low + fractions * (high - low)
        points = point | {self.name: axis}
        frequencies = _evaluate_functions([self.couplings.frequency], points)[0]
        values = _evaluate_functions(self.couplings.functions, point)
        matrices = np.tensordot(values, operators, 1)
        return unit * values, _NetworkScan(self.network, points, frequencies, matrices, unit)


def _evaluate_functions(functions: list[sympy.Expr], point: dict[str, Any]) -> np.ndarray:
    symbols = tuple(sorted(sympy.Tuple(*functions).free_symbols, key=str))
    return compile_expressions(tuple(functions), symbols)(*(point[x.name] for x in symbols))
