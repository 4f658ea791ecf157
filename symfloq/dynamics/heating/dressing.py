"""The dressed Hamiltonian H_r = e^(iK) (H - i d/dt) e^(-iK), sampled over a period.

Its harmonics are V_m = (1/T) ∫ H_r e^(imΩt) dt. A pulse exp(-iG) is a step of H = G and of unit
length that takes no time, in which K moves on a straight line between its two values.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from symfloq.algebra.matrices import build_dense
from symfloq.drives.components import WordWeights, compile_functions
from symfloq.drives.drive import Drive
from symfloq.errors import ConvergenceError
from symfloq.evolution.frame import Frame
from symfloq.evolution.states.effective import EffectiveModel
from symfloq.ground_states.exact.levels import compute_norm_bound

_DIFFERENCE_STEP = 1e-5
"""The step of the central difference for dK/dt, as a fraction of the distance between nodes."""
_PULSE_OFFSET = 1e-10
"""K is evaluated this fraction of the period before and after a pulse."""
_NODE_COUNTS = (3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_QUADRATURE_TOLERANCE = 5e-3
"""The accepted relative change of the harmonics from one node count to the next."""
_NEGLIGIBLE_SHARE = 2e-3
"""Harmonics whose estimated share of the rate is smaller are dropped."""
_ROUNDING_LEVEL = 1e-7
"""Harmonics below this fraction of the norm of H are errors of the dressing."""


class Nodes(NamedTuple):
    """A quadrature of H_r. Every array has a first axis of nodes."""

    amplitudes: np.ndarray
    """The coefficients of H in `Drive.all_weights`."""
    kicks: np.ndarray
    kick_derivatives: np.ndarray
    """K and dK/dt, as `DressedDrive.evaluate_kicks` gives them."""
    weights: np.ndarray
    """The weight of the node in V_m, at [node, m - 1]."""


@dataclass(frozen=True, eq=False)
class DressedDrive:
    """A periodic drive, and a frame on the same sites."""

    drive: Drive
    frame: EffectiveModel | Frame

    @property
    def frequency(self) -> float:
        """Ω."""
        return 2 * np.pi / self.drive.period

    @cached_property
    def kick_terms(self) -> list[WordWeights]:
        """The terms of K in all of its steps, and then the pulses if some of them coincide."""
        steps = [] if isinstance(self.frame, Frame) else self.frame.kick_steps
        kick_terms = [weights for _, terms in steps for weights in terms.values()]
        if len(self._pulse_groups) < len(self.drive.pulses):
            kick_terms += self.drive.all_weights[len(self.drive.weights) :]
        return kick_terms or [{}]

    @cached_property
    def static_weights(self) -> WordWeights:
        """H_F; for a dense frame, the time average of H in its place."""
        if isinstance(self.frame, EffectiveModel):
            return self.frame.static_drive.weights[0]
        total: WordWeights = {}
        for mean, weights in zip(self.drive.mean_weights, self.drive.all_weights, strict=True):
            for word, weight in weights.items():
                total[word] = total.get(word, 0) + mean * weight
        return total

    @cached_property
    def local_energy(self) -> float:
        """h: the norm of the terms of H_F that act on a site, averaged over the sites."""
        register = self.drive.register
        terms = register.map_to_positions(self.static_weights)
        weighted = {word: len(word) * weight for word, weight in terms.items()}
        return compute_norm_bound(weighted, register) / len(register.dims)

    @cached_property
    def rounding_norm(self) -> float:
        """The norm below which a harmonic is zero."""
        weights = [c for term in self.drive.all_weights for word, c in term.items() if word]
        return _ROUNDING_LEVEL * float(np.linalg.norm(weights))

    def evaluate_kicks(self, times: np.ndarray) -> np.ndarray:
        """Return K(t) as coefficients of `kick_terms`, or as the matrices of a dense frame."""
        if isinstance(self.frame, Frame):
            return self.frame.kick(times)
        steps, kicks = self.frame.kick_steps, np.zeros((len(times), len(self.kick_terms)))
        starts = np.cumsum([0, *(len(terms) for _, terms in steps)])
        for kick, time in zip(kicks, times.tolist(), strict=True):
            step, offset = self.frame.locate_time(time % self.drive.period)
            if functions := tuple(steps[step][1]):
                values = compile_functions(functions)(np.array([offset]))[0]
                kick[starts[step] : starts[step + 1]] = values.real
        return kicks

    def to_kick_matrix(self, kick: np.ndarray) -> np.ndarray:
        """Convert one entry of `evaluate_kicks` to a matrix."""
        return kick if kick.ndim == 2 else np.tensordot(kick, self._kick_matrices, 1)

    @cached_property
    def _kick_matrices(self) -> np.ndarray:
        return build_dense(self.drive.register, self.kick_terms)

    def create_nodes(self, count: int, harmonic_count: int) -> Nodes:
        """Return `count` nodes for each piece and each pulse, or twice as many for a smooth H."""
        drive, period = self.drive, self.drive.period
        points, weights = np.polynomial.legendre.leggauss(count)
        points, weights = (points + 1) / 2, weights / 2
        if drive.is_harmonic and len(drive.durations) == 1 and not drive.pulses:
            times = (np.arange(2 * count) + 0.5) * period / (2 * count)
            durations = np.full(len(times), period / len(times))
        else:
            times = (drive.breaks[:-1, None] + np.outer(drive.durations, points)).ravel()
            durations = np.outer(drive.durations, weights).ravel()
        steps = _DIFFERENCE_STEP * durations
        differences = self.evaluate_kicks(times + steps) - self.evaluate_kicks(times - steps)
        orders = np.arange(1, harmonic_count + 1)
        phases = np.exp(1j * self.frequency * np.outer(times, orders))
        # The mean phase is zero but for the quadrature, which would leak H_F into V_m.
        phases -= durations @ phases / period
        smooth = Nodes(
            np.pad(drive.evaluate_amplitudes(times), [(0, 0), (0, len(drive.pulses))]),
            self.evaluate_kicks(times),
            (differences.T / (2 * steps)).T,
            phases * durations[:, None] / period,
        )
        parts = [smooth, *self._create_pulse_nodes(points, weights, orders)]
        return Nodes(*map(np.concatenate, zip(*parts, strict=True)))

    def _create_pulse_nodes(
        self, points: np.ndarray, weights: np.ndarray, orders: np.ndarray
    ) -> Iterator[Nodes]:
        """Between pulses at one time, K advances by each generator, and by a share of the rest."""
        drive = self.drive
        for boundary, indices in self._pulse_groups.items():
            time, offset = drive.breaks[boundary], _PULSE_OFFSET * drive.period
            kick, after = self.evaluate_kicks(np.array([time - offset, time + offset]))
            jumps = np.zeros((len(indices), *kick.shape), kick.dtype)
            if len(indices) > 1 and isinstance(self.frame, Frame):
                jumps += build_dense(drive.register, [drive.all_weights[k] for k in indices])
            elif len(indices) > 1:  # The pulses end both `kick_terms` and `all_weights`.
                jumps[range(len(indices)), np.subtract(indices, len(drive.all_weights))] = 1
            jumps += (after - kick - jumps.sum(axis=0)) / len(indices)
            for index, jump in zip(indices, jumps, strict=True):
                yield Nodes(
                    np.tile(np.arange(len(drive.all_weights)) == index, (len(points), 1)),
                    kick + np.multiply.outer(points, jump),
                    np.multiply.outer(np.ones(len(points)), jump),
                    np.outer(weights / drive.period, np.exp(1j * self.frequency * time * orders)),
                )
                kick = kick + jump

    @cached_property
    def _pulse_groups(self) -> dict[int, list[int]]:
        """The indices in `all_weights` of the pulses at each break. The period's end precedes 0."""
        drive, groups = self.drive, defaultdict(list)
        pulses = enumerate((boundary for boundary, _ in drive.pulses), len(drive.weights))
        for index, boundary in sorted(pulses, key=lambda pair: pair[1] < len(drive.durations)):
            groups[boundary % len(drive.durations)].append(index)
        return groups

    def select_nodes(
        self, compute_harmonics: Callable[[Nodes], np.ndarray]
    ) -> tuple[Nodes, np.ndarray]:
        """Find the harmonics that matter, and the fewest nodes that resolve them.

        Args:
            compute_harmonics: Gives V_m applied to a fixed state or density matrix of norm 1, with
                m on the first axis.

        Returns:
            The nodes, and their harmonics, of which there are none if H_r is static.

        Raises:
            ConvergenceError: If the harmonics do not converge in the number of nodes.
        """
        energy, frequency = self.local_energy, self.frequency
        count = max(self.drive.max_harmonic, len(self.drive.durations), 2)
        count += int(4 * energy / frequency)
        orders = np.arange(1, count + 1)
        # The spectrum of a local operator falls at least as fast as exp(-2ω/h) beyond 2h.
        excess = np.maximum(orders * frequency / energy - 2, 0)
        factors = orders * np.exp(np.maximum(excess[0] - excess, -300))
        previous = None
        for node_count in (n for n in _NODE_COUNTS if n * len(self.drive.durations) > count):
            harmonics = compute_harmonics(nodes := self.create_nodes(node_count, count))
            norms = np.array(list(map(np.linalg.norm, harmonics)))
            shares = (factors * np.where(norms > self.rounding_norm, norms, 0)) ** 2
            if previous is not None:
                changes = np.array(list(map(np.linalg.norm, harmonics - previous[1])))
                changes[changes < self.rounding_norm] = 0
                if np.sum((factors * changes) ** 2) <= _QUADRATURE_TOLERANCE**2 * shares.sum():
                    kept = np.sum(shares[::-1].cumsum() > _NEGLIGIBLE_SHARE * shares.sum())
                    nodes = previous[0]
                    return nodes._replace(weights=nodes.weights[:, :kept]), harmonics[:kept]
            previous = nodes, harmonics
        raise ConvergenceError(
            f"the dressed Hamiltonian is not resolved by {_NODE_COUNTS[-1]} times in each piece. "
            "Write narrow pulses as steps of a sequence, or lower the order if the series diverges."
        )
