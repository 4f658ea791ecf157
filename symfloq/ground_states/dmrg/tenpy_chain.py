"""One run of TeNPy's two-site DMRG on a sum of words."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import expm
from tenpy.linalg.np_conserved import Array, tensordot
from tenpy.networks.mpo import MPOEnvironment
from tenpy.networks.mps import MPS
from tenpy.tools.optimization import temporary_level

from symfloq.algebra import Register
from symfloq.errors import ConvergenceError
from symfloq.ground_states.dmrg.block_growth import grow_state
from symfloq.ground_states.dmrg.charges import ChargeSector
from symfloq.ground_states.dmrg.mean_field import ProductState
from symfloq.ground_states.dmrg.mps import MatrixProductState, MPSSolution
from symfloq.ground_states.dmrg.settings import DMRG
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.ground_states.dmrg.tenpy_engine import PenaltyEngine, to_dense
from symfloq.ground_states.dmrg.tenpy_mpo import build_mpo, create_dense_mps, pair_sites
from symfloq.symmetry.detection import Terms

_INITIAL_BOND = 8
"""The first bond dimension. Sweeps at it are cheap, and prune most unpromising runs."""
_MAX_PAIRED_BOND = 32
"""Up to this bond dimension TeNPy's per-site overhead dominates, and pairing sites halves it."""
_ENERGY_TOLERANCE = 1e-13
"""The energy change per sweep, relative to the norm of H, below which a run has converged."""
_PRUNING_MARGIN = 1e-6
"""A run within this relative energy of its target is never pruned."""


class DMRGProblem:
    """The data that runs share: the normalized H as a matrix product operator, and the settings."""

    def __init__(
        self, terms: Terms, register: Register, settings: DMRG, sector: ChargeSector | None = None
    ) -> None:
        self.dims, self.settings, self.sector = register.dims, settings, sector
        self.terms = SiteTerms.from_words(terms, register)
        self.scale = self.terms.norm_bound
        self.interaction_range = max(word[-1][0] - word[0][0] for word in self.terms.weights)
        self.rng = np.random.default_rng(settings.seed)
        self.mpo = self.paired_mpo = build_mpo(self.terms, self.dims, sector)
        if set(self.dims) == {2} and len(self.dims) >= 6:
            self.paired_mpo = pair_sites(self.mpo)

    def create_mps(self, vectors: ProductState) -> MPS:
        """Create the product state of `vectors`, projected on the sector."""
        vectors = [np.real_if_close(vector / np.linalg.norm(vector)) for vector in vectors]
        sites, dtype = self.mpo.sites, np.result_type(*{vector.dtype for vector in vectors})
        if self.sector is None:
            return MPS.from_product_state(sites, vectors, dtype=dtype, unit_cell_width=len(sites))
        return self._convert_tensors(self.sector.project_state(vectors, 2 * _INITIAL_BOND), 1e-14)

    def grow_mps(self, sector: ChargeSector) -> MPS:
        """Create a state of low energy in `sector` by real-space renormalisation."""
        mpo, sites = self.mpo, range(self.mpo.L)
        operators = [to_dense(mpo.get_W(i), "wL", "wR", "p", "p*") for i in sites]
        tensors = grow_state(operators, mpo.get_IdL(0), list(map(mpo.get_IdR, sites)), sector)
        return self._convert_tensors(tensors, 1e-3)

    def _convert_tensors(self, tensors: Sequence[np.ndarray], cutoff: float) -> MPS:
        """Convert tensors [left, state, right], without the Schmidt values below `cutoff`."""
        sites, tensors = self.mpo.sites, [tensor.swapaxes(0, 1) for tensor in tensors]
        psi = MPS.from_Bflat(sites, tensors, form=None, unit_cell_width=len(sites))
        psi.canonical_form_finite(cutoff=cutoff)
        return psi

    def create_uniform_state(self) -> ProductState:
        """Create a nearly uniform product state, polarized along a generic direction."""
        return [np.linspace(1, 0.5, dim) + 0.15 * self.rng.normal(size=dim) for dim in self.dims]


class DMRGRun:
    """The optimization of one state, from the product state `start` or from a random one.

    With `is_growing`, the first sweep ignores the sites ahead of it, and so creates no domain
    walls; in a sector, a growing block replaces `start`. Energies are in units of the norm of H.
    """

    def __init__(
        self, problem: DMRGProblem, start: ProductState | None, is_growing: bool = False
    ) -> None:
        self.problem, self._is_growing = problem, is_growing and not problem.sector
        self._needs_rotation = is_growing or start is None
        noise = [problem.rng.normal(size=dim) for dim in problem.dims]
        # Sweeps preserve the symmetries of the initial state, so noise must break them.
        vectors = [v + n / 50 for v, n in zip(start, noise, strict=True)] if start else noise
        sector = problem.sector
        self.psi = (
            problem.grow_mps(sector) if is_growing and sector else problem.create_mps(vectors)
        )
        self.energy, self.truncation_error, self.is_pruned = np.inf, 0.0, False
        self._bond = min(_INITIAL_BOND, problem.settings.bond_dimension)

    def minimize_energy(
        self,
        excluded: Sequence[DMRGRun] = (),
        target_energy: float = np.inf,
        should_stop: Callable[[DMRGRun], bool] | None = None,
    ) -> Self:
        """Converge to a local minimum of the energy, orthogonal to the states in `excluded`.

        The bond dimension doubles until the truncation error is below the cutoff, or up to its
        limit. The run stops, with `is_pruned`, once it cannot reach `target_energy`, or if
        `should_stop` is true before the bond dimension is raised.
        """
        self.is_pruned = False
        settings, scale = self.problem.settings, self.problem.scale
        while True:
            with temporary_level("skip_arg_checks"):
                change = self._run_sweeps(excluded, target_energy)
            if self.is_pruned:
                return self
            is_full = self.truncation_error > settings.cutoff or self._bond == _INITIAL_BOND
            if not is_full or self._bond == settings.bond_dimension:
                break
            if should_stop and should_stop(self):
                self.is_pruned = True
                return self
            self._bond = min(2 * self._bond, settings.bond_dimension)
        if change:
            raise ConvergenceError(
                f"after {settings.max_sweeps} sweeps of DMRG the energy still changes by "
                f"{change * scale:.1e} a sweep. Allow more, as in DMRG(max_sweeps=200)."
            )
        self.psi.canonical_form_finite(cutoff=1e-14)
        self.energy = float(np.real(self.problem.mpo.expectation_value(self.psi)))
        return self

    def minimize_superposition(self, other: DMRGRun, min_gain: float) -> DMRGRun | None:
        """Optimize the lowest superposition with the orthogonal `other`, if it gains `min_gain`.

        Sweeps are slow to entangle distant spins, such as those at the two edges.
        """
        matrix_element = MPOEnvironment(self.psi, self.problem.mpo, other.psi).full_contraction(0)
        coupling = matrix_element - self.energy * self.psi.overlap(other.psi)
        matrix = [[0, coupling], [np.conj(coupling), other.energy - self.energy]]
        energies, vectors = np.linalg.eigh(matrix)
        if energies[0] > min(0, other.energy - self.energy) - min_gain:
            return None
        run = self._create_run(self.psi.add(other.psi, *vectors[:, 0]))
        run._bond = min(2 * max(self._bond, other._bond), self.problem.settings.bond_dimension)
        return run.minimize_energy()

    def create_perturbed_run(self) -> DMRGRun:
        """Create a run from this state with a local perturbation.

        If the state is a superposition of two orders, that overlaps the orthogonal superposition.
        From a product state, sweeps would converge to an excited state of one order instead.
        """
        run, middle = self._create_run(self.psi.copy()), self.psi.L // 2
        run.perturb_sites((middle - 1, middle), 1, 0)
        return run

    def perturb_sites(self, sites: Iterable[int], scale: float, diagonal: float) -> None:
        """Multiply each of `sites` by `diagonal` plus a random matrix of size `scale`."""
        for site in sites:
            matrix = self._draw_site_matrix(site, scale)
            operator = self._to_site_operator(site, matrix + diagonal * np.eye(len(matrix)))
            self.psi.set_B(site, tensordot(operator, self.psi.get_B(site), ("p*", "p")))
        self.psi.canonical_form_finite()

    def remove_charges(self, problem: DMRGProblem) -> DMRGRun:
        """Return this converged state as a run of `problem`, the same H without a sector."""
        run = DMRGRun(problem, None)
        run.psi = create_dense_mps(problem.mpo, self.extract_state())
        run.energy, run.truncation_error = self.energy, self.truncation_error
        run._bond, run._needs_rotation = self._bond, False
        return run

    def extract_state(self) -> MatrixProductState:
        """Return the present state as NumPy arrays."""
        psi = self.psi.copy()
        psi.canonical_form_finite(cutoff=1e-14)
        return _to_arrays(psi)

    def _create_run(self, psi: MPS) -> DMRGRun:
        run, psi.norm = DMRGRun(self.problem, None), 1.0
        run.psi, run._needs_rotation = psi, False
        return run

    @cached_property
    def solution(self) -> MPSSolution:
        """The converged state as NumPy arrays, with its energy in the units of H."""
        settings = self.problem.settings
        if self.truncation_error > settings.max_truncation:
            raise ConvergenceError(
                f"at bond dimension {settings.bond_dimension}, DMRG discards a weight of "
                f"{self.truncation_error:.1e} > max_truncation = {settings.max_truncation:g}. "
                "Raise bond_dimension, or open the chain: a ring needs about its square."
            )
        energy = self.energy * self.problem.scale
        return MPSSolution(energy, self.truncation_error, _to_arrays(self.psi))

    @cached_property
    def _paired_psi(self) -> MPS:
        psi = self.psi.copy()
        psi.group_sites(2, self.problem.paired_mpo.sites)
        return psi

    def _run_sweeps(self, excluded: Sequence[DMRGRun], target_energy: float) -> float:
        """Sweep at one bond dimension. Return the last energy change, or 0 if it has converged."""
        psi, bond, settings = self.psi, self._bond, self.problem.settings
        if self._needs_rotation:
            self._rotate_random_sites()
        mpo = self.problem.paired_mpo if bond <= _MAX_PAIRED_BOND else self.problem.mpo
        if is_paired := mpo.L < psi.L:
            psi.group_sites(2, mpo.sites)
        excluded_states = [run._paired_psi if is_paired else run.psi for run in excluded]
        engine = PenaltyEngine(psi, mpo, bond, settings.cutoff, excluded_states)
        engine.tolerance = np.clip(self.truncation_error / 1e3, 1e-14, 1e-7)
        needs_mixer = self.problem.sector or self.problem.interaction_range > 2
        if needs_mixer and bond <= 2 * _INITIAL_BOND:
            engine.mixer_activate()
        for site in range(psi.L) if self._is_growing else ():
            engine.env.set_RP(site, engine.env.init_RP(site), age=0)
        self._is_growing = False
        warmup_sweeps = 2 if engine.mixer else 1
        for sweep in range(warmup_sweeps + settings.max_sweeps - 1):
            self.truncation_error = float(engine.sweep())
            # Slow progress is a sign of a stiff H, for which short Lanczos runs achieve little.
            engine.max_steps = int(np.clip(12 * 2.0 ** (sweep - 3), 12, 192))
            engine.tolerance = np.clip(self.truncation_error / 20, 1e-18, 1e-6)
            energy = float(engine.update_stats["E_total"][-1].real)
            self.energy, change = energy, abs(energy - self.energy)
            if sweep < warmup_sweeps:
                continue
            will_grow = bond < settings.bond_dimension and self.truncation_error > settings.cutoff
            if energy - target_energy > 10 * self.truncation_error + 20 * change + _PRUNING_MARGIN:
                self.is_pruned = True
                return change
            if change <= _ENERGY_TOLERANCE + self.truncation_error / (1 if will_grow else 4):
                change = 0.0
                break
        if is_paired:
            psi.group_split({"chi_max": 2 * bond, "svd_min": 1e-12})
        return change

    def _rotate_random_sites(self) -> None:
        """Rotate three sites, so that a run can leave a wrong symmetry sector."""
        for site in self.problem.rng.choice(self.psi.L, 3, replace=False).tolist():
            generator = self._draw_site_matrix(site, 0.5)
            rotation = self._to_site_operator(site, expm(generator - generator.T))
            self.psi.apply_local_op(site, rotation, unitary=True)

    def _draw_site_matrix(self, site: int, scale: float) -> np.ndarray:
        """Return a random real matrix that conserves the charges of `site`."""
        charges = self.psi.sites[site].leg.to_qflat()
        matrix = self.problem.rng.normal(scale=scale, size=(len(charges),) * 2)
        return matrix * (charges[:, None] == charges).all(axis=2)

    def _to_site_operator(self, site: int, matrix: np.ndarray) -> Array:
        leg = self.psi.sites[site].leg
        return Array.from_ndarray(matrix, [leg, leg.conj()], cutoff=1e-13, labels=["p", "p*"])


def _to_arrays(psi: MPS) -> MatrixProductState:
    tensors = [to_dense(psi.get_B(i), "vL", "p", "vR") for i in range(psi.L)]
    return MatrixProductState(tensors, [psi.get_SL(i) for i in range(psi.L)])
