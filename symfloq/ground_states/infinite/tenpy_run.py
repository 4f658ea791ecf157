"""One run of TeNPy's infinite two-site DMRG with a fixed unit cell."""

from functools import cached_property
from math import ceil

import numpy as np
from scipy.linalg import expm
from tenpy.networks.mpo import MPO
from tenpy.networks.mps import MPS
from tenpy.tools.optimization import temporary_level

from symfloq.errors import ConvergenceError
from symfloq.ground_states.dmrg.mean_field import ProductState
from symfloq.ground_states.dmrg.mps import MatrixProductState
from symfloq.ground_states.dmrg.site_terms import SiteTerms
from symfloq.ground_states.dmrg.tenpy_engine import PenaltyEngine, to_dense
from symfloq.ground_states.dmrg.tenpy_mpo import build_mpo, create_dense_mps
from symfloq.ground_states.infinite.problem import InfiniteProblem, PeriodicTerms
from symfloq.ground_states.infinite.uniform_mps import UniformMPS

_SITES_PER_ITERATION = 24
"""The growth of the chain between two tests of convergence. `max_sweeps` counts these."""
_MAX_CHEAP_BOND = 64
"""Above this bond dimension that growth falls with its square, to bound the time of a run."""
_ENVIRONMENT_SIZE = 48
"""The sites of an entangled initial state that form each environment."""
_ENERGY_TOLERANCE = 1e-13
_MAX_MIXED_BOND = 64
"""From this bond dimension on, the bonds already hold every kind of state."""
_ERROR_PER_DISCARDED_WEIGHT = 20.0
"""A bound on the relative energy error over the discarded weight, from solvable chains."""


class CellModel:
    """The Hamiltonian for one size of the unit cell."""

    def __init__(self, problem: InfiniteProblem, terms: PeriodicTerms, size: int) -> None:
        cell_terms = terms.repeat_terms(size)
        self.size, self.sector = size, problem.create_sector(size)
        self.register = problem.create_register(max([size, *(w[-1][0] + 1 for w in cell_terms)]))
        self.terms = SiteTerms.from_words(cell_terms, self.register)
        self.dims = self.register.dims[:size]
        self.interaction_range = max((w[-1][0] - w[0][0] for w in self.terms.weights), default=0)
        self.scale = self.terms.norm_bound / size
        """A bound on the energy per site."""

    @cached_property
    def mpo(self) -> MPO:
        """The matrix product operator, divided by the norm bound of one cell."""
        return build_mpo(self.terms, self.dims, self.sector, "infinite")

    def create_mps(self, vectors: ProductState, rng: np.random.Generator) -> MPS:
        """Create a state near the product of `vectors`, with each cell projected on the sector."""
        # Sweeps preserve the symmetries of the initial state, so noise must break them.
        vectors = [np.real_if_close(v + rng.normal(size=len(v)) / 50) for v in vectors]
        vectors, sites = [v / np.linalg.norm(v) for v in vectors], self.mpo.sites
        if self.sector is None:
            return create_dense_mps(
                self.mpo, UniformMPS.from_product_state(vectors).create_window(self.size)
            )
        arrays = [tensor.swapaxes(0, 1) for tensor in self.sector.project_state(vectors, 8)]
        cell = MPS.from_Bflat(sites, arrays, form=None, unit_cell_width=self.size)
        cell.canonical_form_finite(cutoff=1e-14)
        tensors = [cell.get_B(site) for site in range(self.size)]
        # The last tensor carries the charge of the cell, so that both end bonds are equal.
        charge = tensors[-1].get_leg("vR").charges[0] - tensors[0].get_leg("vL").charges[0]
        total = cell.chinfo.make_valid(tensors[-1].qtotal + charge)
        tensors[-1] = tensors[-1].gauge_total_charge("vR", total)
        schmidt_values = [cell.get_SL(site) for site in range(self.size)]
        return MPS(sites, tensors, schmidt_values, "infinite", unit_cell_width=self.size)

    def perturb_state(self, state: UniformMPS, rng: np.random.Generator) -> MPS:
        """Convert `state` with a small rotation of each site, which breaks its symmetries."""
        generators = (rng.normal(scale=2e-3, size=(dim, dim)) for dim in self.dims)
        window = state.create_window(self.size)
        tensors = [expm(g - g.T) @ t for g, t in zip(generators, window.tensors, strict=True)]
        return create_dense_mps(self.mpo, MatrixProductState(tensors, window.schmidt_values))


class InfiniteRun:
    """A chain that grows from `psi`, between environments of `psi` that pin its edges.

    Attributes:
        state: The cell in canonical form; None if it has none.
        energy: The variational energy per site of `state`.
        truncation_error: The largest weight that a bond discarded in the last sweep.
        missing_weight: An estimate of the weight that the bonds lack. A two-site update does not
            see all of it if terms are longer, and then the smallest weight of a full bond counts.
    """

    def __init__(self, model: CellModel, psi: MPS, cutoff: float) -> None:
        self.model, self._cutoff = model, cutoff
        self.state: UniformMPS | None = None
        self.energy, self.truncation_error = np.inf, 0.0
        self.is_converged = False
        self._growth_energy, self._energy_change = np.inf, np.inf
        self._is_expanded, self._iteration_count = False, 0
        self.missing_weight = 0.0
        self._start_engine(psi)

    def _start_engine(self, psi: MPS) -> None:
        model, self.psi = self.model, psi
        psi.sites = list(model.mpo.sites)
        size = model.interaction_range + 1 if max(psi.chi) == 1 else _ENVIRONMENT_SIZE
        self._engine = PenaltyEngine(psi, model.mpo, 1, self._cutoff, (), size)

    @property
    def energy_error(self) -> float:
        """An estimate of the distance from `energy` to that of the exact state."""
        relative_error = _ERROR_PER_DISCARDED_WEIGHT * self.missing_weight + _ENERGY_TOLERANCE
        # Without a gap, the energy per added site converges as an inverse power of the length.
        remaining_change = self._iteration_count * self._energy_change
        return float(relative_error * self.model.scale + self.energy_drift + remaining_change)

    @property
    def energy_drift(self) -> float:
        """The last change of the energy per added site, plus its distance from `energy`."""
        return self._energy_change + abs(self.energy - self._growth_energy)

    def grow_chain(self, bond_dimension: int, max_iterations: int, is_final: bool) -> None:
        """Sweep until the cell converges. Unless `is_final`, a converged energy is sufficient."""
        engine, model = self._engine, self.model
        needs_mixer = bool(model.sector) or model.interaction_range > 1
        if self.is_converged and self.missing_weight <= self._cutoff and self._is_expanded:
            return
        engine.trunc_params["chi_max"] = bond_dimension
        for iteration in range(max_iterations):
            previous_values, previous_bonds = self.psi.get_SL(0), sum(self.psi.chi)
            # Two-site updates alone cannot create the bond states that longer terms need.
            is_mixed = needs_mixer and max(self.psi.chi) < min(bond_dimension, _MAX_MIXED_BOND)
            if is_mixed := is_mixed and not (iteration and self._is_expanded):
                engine.mixer_activate()
            with temporary_level("skip_arg_checks"):
                self._run_iteration()
            self.missing_weight = self._estimate_missing_weight(bond_dimension)
            error = max(self.truncation_error, _ENERGY_TOLERANCE)
            is_stationary = self._energy_change <= error * model.scale
            if is_mixed or not needs_mixer:
                has_grown = sum(self.psi.chi) > previous_bonds
                self._is_expanded = not needs_mixer or (is_stationary and not has_grown)
            is_full = max(self.psi.chi) >= min(bond_dimension, _MAX_MIXED_BOND)
            distance = _measure_distance(previous_values, self.psi.get_SL(0))
            self.is_converged = is_stationary and distance**2 <= error / 10
            self.is_converged &= self._is_expanded or is_full
            will_grow = not is_final and self.missing_weight > self._cutoff
            if self.is_converged or (is_stationary and will_grow):
                break
        self._measure_state()
        # A superposition of orders, or of edge states, would waste the larger bonds.
        if self.state and not is_final and not model.sector:
            state = self.state.select_order()
            if state is not self.state and len(state) == model.size:
                self._start_engine(create_dense_mps(model.mpo, state.create_window(model.size)))
                self.is_converged = False

    def _estimate_missing_weight(self, bond_dimension: int) -> float:
        bonds = map(self.psi.get_SL, range(self.psi.L if self.model.interaction_range > 1 else 0))
        weights = (values.min() ** 2 for values in bonds if len(values) >= bond_dimension)
        return float(max([self.truncation_error, *weights]))

    def _run_iteration(self) -> None:
        engine, size = self._engine, self.model.size
        site_count = _SITES_PER_ITERATION * min(1, _MAX_CHEAP_BOND / max(self.psi.chi)) ** 2
        sweep_count = max(ceil(site_count / (2 * size)), 4 * bool(engine.mixer), 1)
        for _ in range(sweep_count + (not engine.sweeps)):
            self.truncation_error = float(engine.sweep())
            engine.tolerance = np.clip(self.truncation_error / 100, 1e-18, 1e-7)
        self._iteration_count += 1
        energies, ages = (engine.update_stats[key] for key in ("E_total", "age"))
        start = -1 - 2 * size * max(sweep_count // 2, 1)
        slope = (energies[-1] - energies[start]).real / (ages[-1] - ages[start])
        energy = float(slope) * self.model.scale * size
        self._growth_energy, self._energy_change = energy, abs(energy - self._growth_energy)

    def _measure_state(self) -> None:
        psi = self.psi
        tensors = [to_dense(psi.get_B(site), "vL", "p", "vR") for site in range(psi.L)]
        try:
            self.state = UniformMPS.from_tensors(tensors, psi.get_SL(0) ** 2)
            self.energy = self.state.compute_energy(self.model.terms) / psi.L
        except ConvergenceError:
            self.state, self.energy = None, np.inf


def _measure_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Euclidean distance of two sets of Schmidt values, over the largest of them."""
    count = min(len(first), len(second))
    return float(np.linalg.norm(np.sort(first)[-count:] - np.sort(second)[-count:]))
