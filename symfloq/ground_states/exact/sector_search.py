"""The search for the lowest level over sectors, at one or several parameter points.

A sector is finished only when a lower bound excludes further states near the lowest energy. Every
converged state is locked, and the sector searched again from a new random vector, so that all
degenerate and nearly degenerate states are found. Most sectors lie far higher, and single precision
suffices to exclude them.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import LinAlgError, eigh
from scipy.linalg.lapack import dpotrf, zpotrf

from symfloq.errors import ConvergenceError
from symfloq.symmetry.hilbert_space import SymmetricSpace
from symfloq.symmetry.sectors import OrbitBlock, Sector

if TYPE_CHECKING:
    from symfloq.ground_states.exact.lanczos import LanczosProblem, RitzEstimate

# In units of the sum of the absolute coefficients, which bounds the norm of H:
DEGENERACY_TOLERANCE = 1e-11
"""States this close to the lowest belong to its level."""
_RESIDUAL_TOLERANCE = 1e-12
"""The residual norm of a converged state: ten times below the degeneracy tolerance."""
_CLUSTER_WIDTH = 2e-6
"""States this close are all found and then separated, so none is mixed in by over 5e-7."""
_FLOAT32_TOLERANCE = 3e-5
"""The error allowed for a run in single precision: 500 times the rounding of one number."""

_MAX_SHIFT_RETRIES = 12
"""After this many failed shifts a sector continues unshifted, which needs no energy estimate."""
_MAX_UNSHIFTED_STEPS = 60
"""A stiff sector that is far from converged after this many steps restarts with a shift."""
_STIFFNESS_RATIO = 3.75
"""From this ratio of the extreme diagonal entries of H - E, diagonal scaling saves steps."""
_CHECK_COST, _MAX_CHECK_STRIDE = 20_000, 10
"""Convergence is checked once per this many rows times steps, but at least every 10 steps."""
MAX_STEPS = 30_000
"""A run that needs more Lanczos steps is reported as not converged."""
MAX_STATES = 400
"""The limit on locked states in a sector, since each costs one Lanczos run."""
_MAX_DENSE_BATCHED, _MAX_DENSE_SINGLE, _MAX_DENSE_DEGENERATE = 64, 200, 4000
"""Dimensions up to which LAPACK is faster than Lanczos: for a batch of sectors, for at most two
sectors, and for a sector with many states near the lowest energy."""


@dataclass(eq=False)
class SectorSpectrum:
    """The converged lowest states of a sector at a point, and bounds on its next energy.

    If `is_required`, the lowest state is computed, from `start`, even if other sectors lie lower.
    Given a `lower_bound` in advance, its residual norm may be as large as `tolerance`.
    """

    sector: Sector
    point: int = 0
    is_required: bool = False
    start: np.ndarray | None = None
    tolerance: float = 0.0
    energies: list[float] = field(default_factory=list)
    vectors: list[np.ndarray] = field(default_factory=list)
    lower_bound: float = -np.inf
    estimate: float = np.inf
    """An estimate of the lowest energy that has not converged."""
    second_estimate: float = np.inf
    """An estimate of the energy after `estimate`."""
    is_bound_tight: bool = False
    retry_count: int = 0

    @property
    def lowest_two_bounds(self) -> list[float]:
        """Lower bounds on the two lowest energies."""
        return sorted([*self.energies, self.lower_bound, self.lower_bound])[:2]


def _is_spectrum_above(matrix: np.ndarray, energy: float) -> bool:
    """Test whether all eigenvalues exceed `energy`, by Cholesky at a tenth of their cost."""
    factorize = zpotrf if matrix.dtype == complex else dpotrf
    return factorize(matrix - energy * np.eye(len(matrix)))[1] == 0


def _compute_lowest_vectors(matrix: np.ndarray, count: int) -> np.ndarray:
    # LAPACK's routines for a part of the spectrum can fail on clusters, so count must be 1.
    if count > 1 or len(matrix) < 30:
        return np.linalg.eigh(matrix)[1][:, :count]
    return eigh(matrix, subset_by_index=(0, 0), check_finite=False)[1]


class SectorSearch:
    """The search at the points with `weights` (one row each) and norm bounds `scales`.

    With `bound_tightness` s, each lower bound is raised to the fraction s of the distance from the
    ground energy to the energy that it bounds.
    """

    def __init__(
        self, weights: np.ndarray, scales: np.ndarray, bound_tightness: float = 0.0
    ) -> None:
        self.weights, self.scales, self.bound_tightness = weights, scales.tolist(), bound_tightness
        self.upper_bounds = [np.inf] * len(weights)
        """An upper bound on the lowest energy at each point; in the end, that energy."""
        self.needs_vectors = True
        self._rng = np.random.default_rng(0)

    def get_energy_cutoff(self, point: int) -> float:
        """Return the energy below which all states must be computed."""
        return self.upper_bounds[point] + _CLUSTER_WIDTH * self.scales[point]

    def select_blocks(self, space: SymmetricSpace, charges: Sequence) -> Iterator[OrbitBlock]:
        """Yield the blocks whose lower bound does not exceed the first point's energy cutoff."""
        for charge in charges:
            blocks = space.get_blocks(charge)
            if len(blocks) == 1 and self.upper_bounds[0] == np.inf:
                yield blocks[0]
                continue
            lower_bounds = blocks.compute_lower_bounds(self.weights[0])
            for label in np.argsort(lower_bounds, kind="stable"):
                if lower_bounds[label] > self.get_energy_cutoff(0):
                    break
                yield blocks[label]

    def search_sectors(self, spectra: Sequence[SectorSpectrum]) -> None:
        """Search sectors of one block until no state near the lowest energy can remain in them."""
        initial_counts = [len(spectrum.vectors) for spectrum in spectra]
        iterated: set[SectorSpectrum] = set()
        pass_counter = itertools.count()
        while pending := [
            s for s in spectra if s.lower_bound < self._get_target_bound(s, s.estimate)
        ]:
            max_dense_dimension, iterative = (
                _MAX_DENSE_SINGLE if len(spectra) <= 2 else _MAX_DENSE_BATCHED,
                [],
            )
            for spectrum in pending:
                size = spectrum.sector.dimension
                if size <= max_dense_dimension or (
                    size <= _MAX_DENSE_DEGENERATE and len(spectrum.vectors) > size / 25
                ):
                    self._diagonalize_dense(spectrum)
                    iterated.discard(spectrum)
                else:
                    iterative.append(spectrum)
            if next(pass_counter) > 5 * MAX_STATES or any(
                len(s.vectors) > MAX_STATES for s in iterative
            ):
                raise ConvergenceError(
                    f"one symmetry sector holds over {MAX_STATES} states near the lowest energy, "
                    "too many to separate. Write commuting terms in Z, or use fewer sites."
                )
            iterated.update(iterative)
            for batch, float32_error in self._group_batches(iterative):
                self._run_lanczos(batch, float32_error)
        for spectrum, initial_count in zip(spectra, initial_counts, strict=True):
            if spectrum in iterated and len(spectrum.vectors) > max(initial_count, 1):
                self._apply_rayleigh_ritz(spectrum)

    def _group_batches(
        self, spectra: Sequence[SectorSpectrum]
    ) -> list[tuple[list[SectorSpectrum], float]]:
        """Group `spectra` into batches that fill the SIMD lanes, each with a rounding tolerance."""
        real_spectra = [s for s in spectra if s.sector.is_real]
        complex_spectra = [s for s in spectra if not s.sector.is_real]
        # Real sectors are cheap and tend to lie lowest. Complex ones wait for an upper bound.
        if any(s.start is not None or self.upper_bounds[s.point] == np.inf for s in real_spectra):
            complex_spectra = []
        batches = []
        allows_float32 = {s: self._allows_float32(s) for s in complex_spectra + real_spectra}
        for single_precision in (False, True):
            queue = [s for s in allows_float32 if allows_float32[s] == single_precision]
            while queue:
                lanes_per_problem = 1 if queue[0].sector.is_real else 2
                size = (16 if single_precision else 8) // lanes_per_problem
                batch, queue = queue[:size], queue[size:]
                # Two lanes are as fast in double precision.
                use_float32 = single_precision and len(batch) * lanes_per_problem > 2
                batches.append((batch, _FLOAT32_TOLERANCE if use_float32 else 0.0))
        return batches

    def _allows_float32(self, spectrum: SectorSpectrum) -> bool:
        """Whether the sector's next energy is unknown, or far enough up for single precision."""
        is_exploratory = spectrum.start is None and len(spectrum.vectors) < 2
        return is_exploratory and not self._is_near_target(spectrum, spectrum.estimate)

    def _is_near_target(self, spectrum: SectorSpectrum, energy: float) -> bool:
        margin = 3 * _FLOAT32_TOLERANCE * self.scales[spectrum.point]
        return energy < self._get_target_bound(spectrum, energy) + margin

    def _is_stiff(self, spectrum: SectorSpectrum, energy: float) -> bool:
        """Whether H - energy is so diagonally dominant that shifted runs repay their restarts."""
        diagonal = self.weights[spectrum.point] @ spectrum.sector.block.diagonals
        return diagonal.max() - energy > _STIFFNESS_RATIO * (diagonal.min() - energy)

    def _get_reference_energy(self, spectrum: SectorSpectrum) -> float:
        """Return the energy that the sector's lower bound must exceed."""
        sector_energy = min(spectrum.energies, default=np.inf) if spectrum.is_required else -np.inf
        return max(self.upper_bounds[spectrum.point], sector_energy)

    def _get_target_bound(self, spectrum: SectorSpectrum, estimate: float) -> float:
        """Return the lower bound that finishes a sector whose next energy is near `estimate`."""
        reference = self._get_reference_energy(spectrum)
        margin = _CLUSTER_WIDTH * self.scales[spectrum.point] * self.needs_vectors
        if self.bound_tightness and not spectrum.is_bound_tight and reference < np.inf:
            margin = max(margin, self.bound_tightness * (estimate - reference))
        return reference + margin

    def _get_residual_tolerance(self, spectrum: SectorSpectrum) -> float:
        relaxed_tolerance = 0 if spectrum.vectors else spectrum.tolerance
        return max(_RESIDUAL_TOLERANCE * self.scales[spectrum.point], relaxed_tolerance)

    def _update_upper_bound(self, spectrum: SectorSpectrum, energy: float) -> None:
        """Record that the sector has a state at or below `energy`, besides its `vectors`."""
        self.upper_bounds[spectrum.point] = min(self.upper_bounds[spectrum.point], energy)

    def _record_dense_energies(self, spectrum: SectorSpectrum, energies: np.ndarray) -> None:
        self._update_upper_bound(spectrum, energies[0])

    def _diagonalize_dense(self, spectrum: SectorSpectrum) -> None:
        matrix = spectrum.sector.build_dense_matrix(self.weights[spectrum.point])
        target = self._get_target_bound(spectrum, spectrum.estimate)
        if target < np.inf and not spectrum.vectors and _is_spectrum_above(matrix, target):
            spectrum.lower_bound, spectrum.is_bound_tight = target, True
            return
        try:
            energies, count = np.linalg.eigvalsh(matrix), len(spectrum.vectors)
            if self.needs_vectors:
                self._record_dense_energies(spectrum, energies)
                lowest_energy = (
                    energies[0] if spectrum.is_required else self.upper_bounds[spectrum.point]
                )
                cutoff = lowest_energy + _CLUSTER_WIDTH * self.scales[spectrum.point]
                count = energies.searchsorted(cutoff, "right")
            states = np.zeros((count, spectrum.sector.block.size), matrix.dtype)
            if count:
                states[:, spectrum.sector.is_present] = _compute_lowest_vectors(matrix, count).T
        except LinAlgError as error:
            raise ConvergenceError(f"the dense eigensolver failed: {error}") from error
        spectrum.energies, spectrum.vectors = list(energies[:count]), list(states)
        spectrum.estimate = energies[count] if count < len(energies) else np.inf
        spectrum.lower_bound = spectrum.estimate
        self._update_upper_bound(spectrum, spectrum.estimate)

    def _create_problem(self, spectrum: SectorSpectrum) -> LanczosProblem:
        """Create the sector's next Lanczos problem, shifted if the target energy is known."""
        from symfloq.ground_states.exact.lanczos import LanczosProblem  # numba is slow to import

        shift, point = np.inf, spectrum.point
        if spectrum.start is None:
            target = self._get_target_bound(spectrum, spectrum.estimate)
            shift = target if target < spectrum.estimate else shift
        elif not spectrum.vectors and self._is_stiff(spectrum, spectrum.estimate):
            shift = spectrum.estimate
        weights, scale = self.weights[point], self.scales[point]
        problem = LanczosProblem(spectrum.sector, weights, scale, spectrum.vectors, spectrum.start)
        if shift < np.inf and spectrum.retry_count < _MAX_SHIFT_RETRIES and self.needs_vectors:
            return replace(problem, shift=shift)
        return problem

    def _run_lanczos(self, spectra: Sequence[SectorSpectrum], float32_error: float) -> None:
        """Run Lanczos until each sector is finished, yields one more state, or needs a restart."""
        from symfloq.ground_states.exact.lanczos import Lanczos

        store_vectors = any(
            s.start is not None or self._get_reference_energy(s) == np.inf for s in spectra
        )
        problems = [self._create_problem(spectrum) for spectrum in spectra]
        lanczos = Lanczos(problems, self._rng, float32_error, store_vectors)
        running, converged = set(range(len(spectra))), {}
        stride = max(2, min(_MAX_CHECK_STRIDE, _CHECK_COST // spectra[0].sector.block.size))
        first_stride, straggler = 15 if float32_error else 10, 0
        is_exclusion = bool(float32_error) and not store_vectors
        while running:
            if lanczos.step_count >= MAX_STEPS:
                raise ConvergenceError(f"Lanczos did not converge in {MAX_STEPS} steps.")
            lanczos.advance_steps(
                max(stride, lanczos.step_count // 16) if lanczos.step_count else first_stride
            )
            estimates = {}
            for k in sorted(running, key=lambda k: k != straggler):
                estimates[k] = ritz = lanczos.compute_estimate(k)
                if lanczos.problems[k].shift is None:
                    self._update_upper_bound(spectra[k], ritz.value)
                # The batch continues for as long as one sector cannot be excluded.
                if is_exclusion and self._is_undecided(spectra[k], ritz, lanczos.problems[k].shift):
                    straggler, estimates = k, {}
                    break
            for k, ritz in estimates.items():
                spectrum, shift = spectra[k], lanczos.problems[k].shift
                if float32_error and shift is None and self._is_near_target(spectrum, ritz.value):
                    # Double precision takes over, from this vector if it is the sector's first.
                    if spectrum.vectors or not self.needs_vectors:
                        spectrum.estimate = ritz.value
                    elif ritz.residual <= float32_error * self.scales[spectrum.point]:
                        converged[k] = ritz
                    else:
                        continue
                elif not float32_error and self._has_converged(
                    spectrum, ritz, shift, lanczos.step_count
                ):
                    converged[k] = ritz
                elif not self._update_bounds(spectrum, ritz, shift):
                    continue
                running.remove(k)
        if not self.needs_vectors:
            for k, ritz in converged.items():
                spectra[k].lower_bound = spectra[k].estimate = ritz.value
        elif converged:
            for k, eigenpair in lanczos.compute_ritz_vectors(converged).items():
                self._record_state(spectra[k], *eigenpair)

    def _is_undecided(
        self, spectrum: SectorSpectrum, ritz: RitzEstimate, shift: float | None
    ) -> bool:
        """Whether a sector seems to lie above its target, but has no such lower bound yet."""
        if shift is not None:
            threshold = shift + (shift - self._get_reference_energy(spectrum)) / 10
            return ritz.lower_bound != shift and ritz.value >= threshold
        is_excluded = ritz.lower_bound >= self._get_target_bound(spectrum, ritz.value)
        return not is_excluded and not self._is_near_target(spectrum, ritz.value)

    def _has_converged(
        self, spectrum: SectorSpectrum, ritz: RitzEstimate, shift: float | None, step_count: int
    ) -> bool:
        """Whether Lanczos has converged on a state that no lower bound will exclude."""
        tolerance = self._get_residual_tolerance(spectrum)
        if spectrum.start is not None:
            # A shifted run cannot give a residual much below the shift's own error.
            return ritz.residual <= max(
                tolerance, 0 if shift is None else (shift - ritz.value) / 20
            )
        energy_cutoff = (
            self._get_reference_energy(spectrum) + 2 * _CLUSTER_WIDTH * self.scales[spectrum.point]
        )
        # A slow unshifted run provides the start vector of shifted runs.
        is_slow = step_count >= _MAX_UNSHIFTED_STEPS and ritz.residual > 1e7 * tolerance
        needs_restart = is_slow and self.needs_vectors and not spectrum.vectors
        needs_restart = needs_restart and self._is_stiff(spectrum, ritz.value)
        is_converged = needs_restart or ritz.residual <= tolerance
        return shift is None and ritz.value <= energy_cutoff and is_converged

    def _update_bounds(
        self, spectrum: SectorSpectrum, ritz: RitzEstimate, shift: float | None
    ) -> bool:
        """Record the bounds and return True if the sector is finished or its shift is too high."""
        if shift is None:
            if ritz.lower_bound < self._get_target_bound(spectrum, ritz.value):
                return False
            spectrum.lower_bound, spectrum.estimate = ritz.lower_bound, ritz.value
        elif ritz.lower_bound == shift:
            spectrum.lower_bound, spectrum.estimate = shift, ritz.value
            spectrum.is_bound_tight = True
        elif (
            spectrum.start is None
            and ritz.value < shift + (shift - self._get_reference_energy(spectrum)) / 10
        ):
            spectrum.estimate, spectrum.retry_count = ritz.value, spectrum.retry_count + 1
        else:
            return False
        return True

    def _record_state(
        self, spectrum: SectorSpectrum, energy: float, residual: float, vector: np.ndarray
    ) -> None:
        self._update_upper_bound(spectrum, energy)
        if residual > 10 * self._get_residual_tolerance(spectrum):
            spectrum.start, spectrum.estimate = vector, energy
            spectrum.retry_count += 1
            return
        spectrum.energies.append(energy)
        spectrum.vectors.append(vector)
        spectrum.start, spectrum.estimate, spectrum.retry_count = None, spectrum.second_estimate, 0
        if len(spectrum.vectors) == spectrum.sector.dimension:
            spectrum.lower_bound = np.inf

    def _apply_rayleigh_ritz(self, spectrum: SectorSpectrum) -> None:
        """Diagonalize H in the span of the converged states, which may be slightly mixed."""
        basis = np.linalg.qr(np.array(spectrum.vectors).T)[0]
        images = spectrum.sector.apply_hamiltonian(self.weights[spectrum.point], basis)
        energies, rotation = np.linalg.eigh(basis.conj().T @ images)
        spectrum.energies, spectrum.vectors = list(energies), list(rotation.T @ basis.T)

    def collect_level(
        self, spectra: Iterable[SectorSpectrum]
    ) -> tuple[float, list[tuple[Sector, np.ndarray]]]:
        """Return the lowest energy of the spectra of one point, and its state columns by sector."""
        solved = [spectrum for spectrum in spectra if spectrum.energies]
        energy = min(min(spectrum.energies) for spectrum in solved)
        level_cutoff = energy + DEGENERACY_TOLERANCE * self.scales[solved[0].point]
        return energy, [
            (s.sector, np.array(s.vectors)[np.less_equal(s.energies, level_cutoff)].T)
            for s in solved
            if min(s.energies) <= level_cutoff
        ]
