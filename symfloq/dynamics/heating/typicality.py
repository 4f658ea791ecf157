"""The golden rule from random vectors, with no matrix.

For ψ = e^(-βH_F/2) r and a random r, S_m is the mean squared norm of

    ∫ w(t) e^(-imΩt) e^(iH_F t) V_m e^(-iH_F t) ψ dt.

A norm has a relative error of about 1/√d however small S_m is. The Fourier transform of a sampled
correlation function would carry the noise of the far larger weight near ω = 0.
"""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from symfloq.dynamics.heating import golden_rule
from symfloq.dynamics.heating.dressing import DressedDrive, Nodes
from symfloq.errors import ConvergenceError
from symfloq.evolution.states.chebyshev import ChebyshevExponential
from symfloq.evolution.states.space import StaticOperator, Vector
from symfloq.evolution.states.split_space import SplitSpace
from symfloq.limits import require_memory
from symfloq.symmetry.detection import is_diagonal

_MAX_STEP_NORM = 12.0
"""The norm bound of the exponent of one Taylor series. Its terms cancel by at most 5 digits."""
_MAX_TERMS = 100
_PILOT_TOLERANCE = 1e-10
_RELATIVE_TOLERANCE = 1e-4
"""The truncation error of the dressing, relative to the norm of the harmonics."""
_EVOLUTION_TOLERANCE = 1e-9
_WORK_VECTOR_COUNT = 6


class TransitionSampler:
    """The products of the dressed drive with vectors of the whole register."""

    def __init__(self, dressed: DressedDrive) -> None:
        register, self._dressed = dressed.drive.register, dressed
        harmonic_count = dressed.drive.max_harmonic + 4 * dressed.local_energy / dressed.frequency
        require_memory(
            16 * register.dimension * int(_WORK_VECTOR_COUNT + 14 + 4 * harmonic_count),
            f"the heating rate of {register.description}",
        )
        self._space = space = SplitSpace(register)
        self._hamiltonian = space.create_operator(dressed.static_weights)
        self._evolution = ChebyshevExponential(space, self._hamiltonian)
        self._create_drive = space.create_family(dressed.drive.all_weights)
        has_kick = any(dressed.kick_terms)
        self._create_kick = space.create_family(dressed.kick_terms) if has_kick else None
        self._work = space.allocate_vectors(_WORK_VECTOR_COUNT)
        self._tolerance = _PILOT_TOLERANCE

    def sum_transitions(
        self,
        beta: float,
        broadening: float,
        sample_count: int,
        seed: int,
        advance: Callable[[float], None],
    ) -> golden_rule.TransitionSums:
        """Average over `sample_count` vectors. `advance` receives fractions of the whole work."""
        space, dressed, rng = self._space, self._dressed, np.random.default_rng(seed)
        state, image = space.allocate_vectors(2)
        diagonal = {word: c for word, c in dressed.static_weights.items() if is_diagonal(word)}
        if diagonal:
            space.create_operator(diagonal).apply(np.ones_like(state), image)
        means = golden_rule.compute_sector_means(dressed, image.real)

        def compute_relaxing_energy() -> float:
            self._hamiltonian.apply(state, image)
            np.subtract(image, means * state, out=image)
            return space.compute_overlap(state, image).real

        space.fill_random_vector(state, rng)
        nodes, harmonics = dressed.select_nodes(partial(self._apply_harmonics, state))
        scale = self._hamiltonian.compute_norm_bound()
        self._tolerance = max(
            _RELATIVE_TOLERANCE * np.linalg.norm(harmonics) / scale, _PILOT_TOLERANCE
        )
        del harmonics
        spectra, variances, deficits, log_weights, state_counts = [], [], [], [], []
        for _ in range(sample_count):
            space.fill_random_vector(state, rng)
            # The energy of r is zero on average. Subtracting it cancels the noise at small β.
            initial_energy, variance = compute_relaxing_energy(), space.compute_norm(image) ** 2
            variances.append(variance)
            log_weights.append(log_weight := 2 * self._cool_vector(state, beta / 2))
            deficits.append(initial_energy - compute_relaxing_energy())
            # d·Z(β)²/Z(2β) states contribute, with Z as a mean over the states.
            state_counts.append(log_weight - 2 * self._cool_vector(state.copy(), beta / 2))
            spectra.append(
                self._sample_spectra(
                    state, nodes, broadening, lambda fraction: advance(fraction / sample_count)
                )
            )
        weights = np.exp(np.array(log_weights) - max(log_weights))
        weights /= weights.mean()
        state_count = max(1.0, space.dimension * np.exp(state_counts).mean())
        return golden_rule.TransitionSums(
            np.array(spectra) * weights[:, None, None],
            2 / np.sqrt(sample_count * state_count),
            float(np.mean(variances)),
            float(np.mean(weights * deficits)),
        )

    def _sample_spectra(
        self, state: Vector, nodes: Nodes, broadening: float, advance: Callable[[float], None]
    ) -> np.ndarray:
        """Return one sample of S_m, at [broadening factor, m - 1]. `state` is overwritten."""
        frequency, bandwidth = self._dressed.frequency, 2 * self._dressed.local_energy
        orders = np.arange(1, nodes.weights.shape[1] + 1)
        # The time step aliases mΩ to a negative frequency, which must lie beyond the spectrum.
        step = 2 * np.pi / (len(orders) * frequency + max(frequency, bandwidth) + bandwidth)
        lengths = [
            golden_rule.get_window_length(factor * broadening)
            for factor in golden_rule.BROADENING_FACTORS
        ]
        times = np.arange(step, lengths[0], step)
        totals = [self._space.allocate_vectors(len(orders)) for _ in lengths]
        for time in times.tolist() if len(orders) else ():
            self._evolution.apply(state, self._work, step, _EVOLUTION_TOLERANCE)
            harmonics = self._apply_harmonics(state, nodes)
            phases = step * np.exp(-1j * orders * frequency * time)
            for length, rows in zip(lengths, totals, strict=True):
                weights = golden_rule.evaluate_window(np.array(time), length) * phases
                for total, weight, harmonic in zip(rows, weights, harmonics, strict=True):
                    if time < length:
                        self._evolution.apply(total, self._work, step, _EVOLUTION_TOLERANCE)
                        self._space.add_scaled(total, weight, harmonic)
            advance(1 / len(times))
        return np.linalg.norm(totals, axis=2) ** 2

    def _apply_harmonics(self, state: Vector, nodes: Nodes) -> np.ndarray:
        """Return V_m·state as rows."""
        space, (rotated, image) = self._space, self._work[:2]
        harmonics = space.allocate_vectors(nodes.weights.shape[1])
        for amplitudes, kick_amplitudes, derivative_amplitudes, weights in zip(*nodes, strict=True):
            if self._create_kick is None:
                self._create_drive(amplitudes).apply(state, image)
            else:
                kick = self._create_kick(kick_amplitudes)
                space.scale_vector(rotated, 1, state)
                image[:] = 0
                tangent = self._create_kick(derivative_amplitudes), image
                self._apply_exponential(kick, -1j, rotated, tangent)
                space.scale_vector(image, -1j, image)
                self._create_drive(amplitudes).apply(rotated, image, 1, 1)
                self._apply_exponential(kick, 1j, image)
            for harmonic, weight in zip(harmonics, weights, strict=True):
                space.add_scaled(harmonic, weight, image)
        return harmonics

    def _cool_vector(self, vector: Vector, duration: float) -> float:
        """Multiply `vector` by exp(-duration·H_F), normalize it, and return the log of its norm."""
        count = ceil(abs(duration) * self._hamiltonian.compute_norm_bound() / _MAX_STEP_NORM)
        log_norm = 0.0
        for _ in range(count):
            self._apply_exponential(self._hamiltonian, -duration / count, vector)
            norm = self._space.compute_norm(vector)
            self._space.scale_vector(vector, 1 / norm, vector)
            log_norm += np.log(norm)
        return log_norm

    def _apply_exponential(
        self,
        operator: StaticOperator,
        factor: complex,
        vector: Vector,
        tangent: tuple[StaticOperator, Vector] | None = None,
    ) -> None:
        """Multiply `vector` in place by exp(factor·A), by a Taylor series.

        A `tangent` is the pair of the derivatives of A and of `vector`; the latter is updated too.
        The series ends by the norms of its terms, which in a typical state are far below the bound.
        """
        space, terms, tangent_terms = self._space, self._work[2:4], self._work[4:6]
        count = ceil(abs(factor) * operator.compute_norm_bound() / _MAX_STEP_NORM) or 1
        tolerance = self._tolerance * space.compute_norm(vector)
        for _ in range(count):
            space.scale_vector(terms[0], 1, vector)
            if tangent:
                space.scale_vector(tangent_terms[0], 1, tangent[1])
            for n in range(_MAX_TERMS):
                alpha, old, new = factor / (count * (n + 1)), n % 2, (n + 1) % 2
                operator.apply(terms[old], terms[new], alpha)
                norm = space.add_scaled(vector, 1, terms[new])
                if tangent:
                    operator.apply(tangent_terms[old], tangent_terms[new], alpha)
                    tangent[0].apply(terms[old], tangent_terms[new], alpha, 1)
                    tangent_norm = space.add_scaled(tangent[1], 1, tangent_terms[new])
                    norm = max(norm, tangent_norm / (self._dressed.frequency * (n + 1)))
                if norm <= tolerance:
                    break
            else:
                raise ConvergenceError(f"an exponential did not converge in {_MAX_TERMS} terms.")
