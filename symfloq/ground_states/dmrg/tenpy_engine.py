"""TeNPy's two-site sweep, with the local eigenproblem solved on NumPy arrays."""

from collections.abc import Callable, Sequence

import numpy as np
from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
from tenpy.linalg.np_conserved import Array, tensordot, zeros
from tenpy.models.lattice import TrivialLattice
from tenpy.models.model import MPOModel
from tenpy.networks.mpo import MPO
from tenpy.networks.mps import MPS
from tenpy.tools.params import Config

_TWO_SITE_LEGS = "vL", "p0", "p1", "vR"
_PENALTY = 2.125
"""More than the width of the spectrum, so that an excluded state ties with no other."""
type _LinearMap = Callable[[np.ndarray], np.ndarray]


class PenaltyEngine(TwoSiteDMRGEngine):
    """DMRG sweeps for an H of norm up to 1, with an energy penalty on each `excluded` state.

    TeNPy would project out the local component of an excluded state however small it is, which can
    make a state unreachable that is already orthogonal. After `mixer_activate`, two sweeps expand
    the bonds for the terms that extend beyond two sites. An infinite state begins between
    environments of `environment_size` of its own sites.
    """

    max_steps = 12
    """The maximum number of Lanczos steps per local eigenproblem."""
    tolerance = 1e-14
    """The weight of other states at which Lanczos stops."""

    def __init__(
        self,
        psi: MPS,
        mpo: MPO,
        bond_dimension: int,
        cutoff: float,
        excluded: Sequence[MPS],
        environment_size: int = 0,
    ) -> None:
        truncation = _QuietConfig(chi_max=bond_dimension, svd_min=1e-10, trunc_cut=cutoff**0.5)
        mixing = {"mixer": True, "mixer_params": _QuietConfig(amplitude=1e-4, disable_after=2)}
        options = _QuietConfig(trunc_params=truncation, max_N_sites_per_ring=psi.L, **mixing)
        options["combine"] = psi.chinfo.qnumber > 0
        model = MPOModel(TrivialLattice(psi.sites, bc="periodic", bc_MPS=psi.bc), mpo)
        if psi.finite:
            super().__init__(psi, model, options, orthogonal_to=excluded)
        else:
            options["start_env"] = 0
            environments = {"init_env_data": {"start_env_sites": environment_size}}
            super().__init__(psi, model, options, resume_data=environments)

    def make_eff_H(self) -> None:
        """Build the two-site effective Hamiltonian, without TeNPy's orthogonal projection."""
        self.eff_H = self.EffectiveH(self.env, self.i0, self.combine, self.move_right)

    def diag(self, theta_guess: Array) -> tuple[float, Array, int, float]:
        """Return the lowest two-site energy and state, and zeros for TeNPy's unused statistics."""
        solve = self._solve_in_blocks if self.combine else self._solve_densely
        return *solve(theta_guess), 0, 0.0

    def _minimize_energy(
        self, apply_hamiltonian: _LinearMap, guess: np.ndarray, excluded: np.ndarray
    ) -> tuple[float, np.ndarray]:
        def matvec(vector: np.ndarray) -> np.ndarray:
            image = apply_hamiltonian(vector)
            return (
                image + _PENALTY * (excluded.conj() @ vector) @ excluded if len(excluded) else image
            )

        return _run_lanczos(matvec, guess, self.max_steps, self.tolerance)

    def _solve_in_blocks(self, guess: Array) -> tuple[float, Array]:
        """Solve with conserved charges, which make the two-site state a block-diagonal matrix."""
        excluded = []
        for env in self.ortho_to_envs:
            part = tensordot(env.get_LP(self.i0), env.ket.get_theta(self.i0), ("vR", "vL"))
            part = tensordot(part, env.get_RP(self.i0 + 1), ("vR", "vL"))
            excluded.append(
                self.eff_H.combine_theta(part.replace_labels(["vR*", "vL*"], ["vL", "vR"]))
            )
        arrays = guess, self.eff_H.LHeff, self.eff_H.RHeff, *excluded
        layout = _BlockLayout(guess, np.result_type(*(array.dtype for array in arrays)))
        energy, vector = self._minimize_energy(
            lambda vector: layout.to_vector(self.eff_H.matvec(layout.to_array(vector))),
            layout.to_vector(guess),
            np.array(list(map(layout.to_vector, excluded))),
        )
        return energy, layout.to_array(vector)

    def _solve_densely(self, theta_guess: Array) -> tuple[float, Array]:
        hamiltonian, guess = self.eff_H, to_dense(theta_guess, *_TWO_SITE_LEGS)
        left = to_dense(hamiltonian.LP, "vR*", "wR", "vR").reshape(-1, guess.shape[0])
        right = to_dense(hamiltonian.RP, "wL", "vL", "vL*").reshape(-1, guess.shape[3])
        first, second = (
            to_dense(w, p, "wR", "wL", p + "*").reshape(-1, w.get_leg("wL").ind_len * dim)
            for w, p, dim in (
                (hamiltonian.W0, "p0", guess.shape[1]),
                (hamiltonian.W1, "p1", guess.shape[2]),
            )
        )
        excluded = self._project_excluded_states().reshape(-1, guess.size)

        def matvec(vector: np.ndarray) -> np.ndarray:
            image = left @ vector.reshape(guess.shape[0], -1)
            image = first @ image.reshape(guess.shape[0], first.shape[1], -1)
            image = second @ image.reshape(-1, second.shape[1], guess.shape[3])
            return (image.reshape(-1, len(right)) @ right).ravel()

        energy, vector = self._minimize_energy(matvec, guess.ravel(), excluded)
        legs = [theta_guess.get_leg(label) for label in _TWO_SITE_LEGS]
        return energy, Array.from_ndarray(vector.reshape(guess.shape), legs, labels=_TWO_SITE_LEGS)

    def _project_excluded_states(self) -> np.ndarray:
        """Return the projections of the excluded states onto the two-site space."""
        parts = []
        for env in self.ortho_to_envs:
            part = to_dense(env.ket.get_theta(self.i0), *_TWO_SITE_LEGS)
            part = part @ to_dense(env.get_RP(self.i0 + 1), "vL", "vL*")
            parts.append(np.tensordot(to_dense(env.get_LP(self.i0), "vR*", "vR"), part, 1))
        return np.array(parts)


class _BlockLayout:
    """The entries that the charges allow in a matrix with the legs of `like`, as one vector."""

    def __init__(self, like: Array, dtype: np.dtype) -> None:
        self._array = array = zeros(like.legs, dtype, like.qtotal, like.get_leg_labels())
        rows, columns = (leg.charges * leg.qconj for leg in like.legs)
        is_allowed = [(like.chinfo.make_valid(row + columns) == like.qtotal).all(1) for row in rows]
        self._blocks, self._size = {}, 0
        for indices in np.argwhere(is_allowed):
            block = array.get_block(indices, insert=True)
            self._blocks[indices[0]] = block, slice(self._size, self._size + block.size)
            self._size += block.size

    def to_array(self, vector: np.ndarray) -> Array:
        """Return the matrix of `vector`. The next call overwrites it."""
        for block, entries in self._blocks.values():
            block[:] = vector[entries].reshape(block.shape)
        return self._array

    def to_vector(self, array: Array) -> np.ndarray:
        """Return the entries of `array`."""
        vector = np.zeros(self._size, self._array.dtype)
        for block, _, _, indices in array:
            vector[self._blocks[indices[0]][1]] = block.ravel()
        return vector


def to_dense(array: Array, *labels: str) -> np.ndarray:
    """Convert a TeNPy array to NumPy, with its legs in the order of `labels`."""
    return array.to_ndarray().transpose(array.get_leg_indices(labels))


def _run_lanczos(
    matvec: _LinearMap, vector: np.ndarray, max_steps: int, tolerance: float
) -> tuple[float, np.ndarray]:
    """Return the lowest Ritz pair after at most `max_steps` steps, converged or not.

    With TeNPy's `LanczosGroundState` and its block-sparse products, the ground state of a 24-site
    ANNNI chain takes 4.0 s of CPU time against 1.7 s. SciPy's solvers require convergence, and the
    Lanczos of `ground_states.exact` works only on the sparse matrix of a symmetry sector.
    """
    vector = vector / np.linalg.norm(vector)
    image = matvec(vector)
    basis, matrix = np.empty((max_steps, len(image)), image.dtype), np.zeros((max_steps, max_steps))
    for k in range(max_steps):
        basis[k], subspace = vector, basis[: k + 1]
        matrix[k, : k + 1] = (overlaps := (subspace @ image.conj()).conj()).real
        image -= overlaps @ subspace
        image -= (subspace @ image.conj()).conj() @ subspace
        energies, ritz_vectors = np.linalg.eigh(matrix[: k + 1, : k + 1])
        residual_norm = np.linalg.norm(image)
        is_converged = (
            k
            and (residual_norm * ritz_vectors[k, 0] / (energies[1] - energies[0])) ** 2 < tolerance
        )
        if is_converged or residual_norm < 1e-14 or k == max_steps - 1:
            break
        image = matvec(vector := image / residual_norm)
    return energies[0], ritz_vectors[:, 0] @ subspace


class _QuietConfig(Config):
    """TeNPy's options, without its warning about those that a run had no use for."""

    def __init__(self, **options: object) -> None:
        super().__init__(options, "symfloq")

    def warn_unused(self, recursive: bool = False) -> None:
        pass
