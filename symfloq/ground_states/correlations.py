"""Densities and pair correlations of a register with bosons, fermions or qudits.

A mode a is a boson, a fermion flavor, or a qudit's Σ_k |k-1⟩⟨k|. The axes are, for i ≠ j:

- x, y, z: ⟨σ_i σ_j⟩ of two spins.
- density: ⟨n_i n_j⟩, with n the particle number of a site, or a qudit's level.
- one_body and current: the real and the imaginary part of Σ ⟨a†_i a_j⟩ over the common modes.
- pairing: the real part of Σ ⟨a_i a_j⟩.
- spin: ⟨m_i m_j⟩, with m the difference of the particle numbers of a site's two flavors.
"""

from collections.abc import Callable, Hashable
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from symfloq.algebra import Operator, Register
from symfloq.algebra.particles import Boson, Fermion, Transition
from symfloq.algebra.sites import BosonMode, FermionSite, SiteAlgebra, Spin, spin_letters
from symfloq.ground_states.exact.levels import build_pair_word
from symfloq.symmetry.detection import Factors

SPIN_AXES = ("x", "y", "z")
_SPIN_LETTERS = dict(zip(SPIN_AXES, (spin_letters.X, spin_letters.Y, spin_letters.Z), strict=True))
_PARTICLE_AXES = ("density", "one_body", "current", "pairing")


def list_axes(register: Register) -> tuple[str, ...]:
    """Return the names of the correlations of `register`."""
    is_spin = [isinstance(algebra, Spin) for algebra in register.algebras]
    if all(is_spin):
        return SPIN_AXES
    has_two_flavors = any(_has_two_flavors(algebra) for algebra in register.algebras)
    return SPIN_AXES * any(is_spin) + _PARTICLE_AXES + ("spin",) * has_two_flavors


def compute_exchange_signs(register: Register) -> np.ndarray:
    """Return the sign of C_ji / C_ij at [axis, pair], for i < j in the order of `triu_indices`."""
    i, _ = np.triu_indices(len(register.dims), 1)
    axes = np.array(list_axes(register))[:, None]
    is_fermion = np.isin(i, register.fermion_positions)
    return np.where((axes == "current") | ((axes == "pairing") & is_fermion), -1, 1)


class ParticleCorrelations:
    """The correlations of `register`, as linear combinations of the expectations of words."""

    def __init__(self, register: Register) -> None:
        self.axes, algebras = list_axes(register), register.algebras
        self._register = register
        pairs = np.transpose(np.triu_indices(len(algebras))).tolist()
        rows = [_build_pair_terms(register, axis, i, j) for axis in self.axes for i, j in pairs] + [
            _relabel_terms(_build_density_terms(a), i, i) for i, a in enumerate(algebras)
        ]
        self._words = sorted({word for terms in rows for word in terms})
        indices = {word: index for index, word in enumerate(self._words)}
        self._site_count = len(algebras)
        self._weights = csr_array(
            (
                [c for terms in rows for c in terms.values()],
                [indices[word] for terms in rows for word in terms],
                np.cumsum([0, *map(len, rows)]),
            ),
            (len(rows), len(indices)),
        )

    def measure_words(
        self, expect_word: Callable[[Factors], np.ndarray | float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the correlations at [axis, pair, ...] for i ≤ j, and ⟨n⟩ at [site, ...]."""
        values = self._weights @ np.array([expect_word(word) for word in self._words])
        correlations, densities = np.split(values, [-self._site_count])
        return correlations.reshape(len(self.axes), -1, *values.shape[1:]), densities

    def measure_table(self, expect_word: Callable[[Factors], float]) -> np.ndarray:
        """Return the correlations of one state at [axis, i, j]."""
        upper_triangle = self.measure_words(expect_word)[0]
        i, j = np.triu_indices(self._site_count)
        table = np.empty((len(self.axes), self._site_count, self._site_count))
        signs = compute_exchange_signs(self._register)
        table[:, i, j], table[:, j[i < j], i[i < j]] = (
            upper_triangle,
            upper_triangle[:, i < j] * signs,
        )
        return table


def _has_two_flavors(algebra: SiteAlgebra) -> bool:
    return isinstance(algebra, FermionSite) and len(algebra.flavors) == 2


def _build_pair_terms(register: Register, axis: str, i: int, j: int) -> dict[Factors, float]:
    left, right = register.algebras[i], register.algebras[j]
    spin_count = isinstance(left, Spin) + isinstance(right, Spin)
    if axis in SPIN_AXES and spin_count == 2:
        return {build_pair_word(register.dims, _SPIN_LETTERS[axis], i, j): 1.0}
    if axis in SPIN_AXES or spin_count:
        return {}
    return _relabel_terms(_build_particle_terms(left, right, int(i != j))[axis], i, j)


def _relabel_terms(terms: dict[Factors, float], *positions: int) -> dict[Factors, float]:
    return {tuple((positions[k], letter) for k, letter in word): c for word, c in terms.items()}


@cache
def _build_particle_terms(
    left: SiteAlgebra, right: SiteAlgebra, j: int
) -> dict[str, dict[Factors, float]]:
    """Return the terms of each axis for `left` on site 0 and `right` on site `j`, 0 or 1."""
    left_modes, right_modes = _create_modes(left, 0), _create_modes(right, j)
    common_modes = [mode for mode in left_modes if mode in right_modes]
    hopping = sum(left_modes[mode].dagger() * right_modes[mode] for mode in common_modes)
    imbalances = [
        first.dagger() * first - second.dagger() * second
        for algebra, modes in ((left, left_modes), (right, right_modes))
        if _has_two_flavors(algebra)
        for first, second in [modes.values()]
    ]
    operators = {
        "density": _create_number(left, 0) * _create_number(right, j),
        "one_body": hopping,
        "current": -1j * hopping,
        "pairing": sum(left_modes[mode] * right_modes[mode] for mode in common_modes),
        "spin": imbalances[0] * imbalances[1] if len(imbalances) == 2 else 0,
    }
    return {axis: _get_real_terms(operator) for axis, operator in operators.items()}


@cache
def _build_density_terms(algebra: SiteAlgebra) -> dict[Factors, float]:
    return {} if isinstance(algebra, Spin) else _get_real_terms(_create_number(algebra, 0))


def _get_real_terms(operator: Operator | complex) -> dict[Factors, float]:
    """Return the Hermitian part of `operator`. Every word is Hermitian."""
    weights = Operator.from_value(operator).evaluate_coefficients()
    return {word: c.real for word, c in weights.items() if c.real}


def _create_modes(algebra: SiteAlgebra, site: int) -> dict[Hashable, Operator]:
    """Return the annihilation operators of a site, by a key that equal modes share."""
    if isinstance(algebra, FermionSite):
        return {flavor: Fermion(site, flavor=flavor or None) for flavor in algebra.flavors}
    if isinstance(algebra, BosonMode):
        return {BosonMode: Boson(site)}
    levels = algebra.dimension or 0
    steps = [Transition(site, ket=k - 1, bra=k, levels=levels) for k in range(1, levels)]
    return {type(algebra): Operator.sum_operators(steps)}


def _create_number(algebra: SiteAlgebra, site: int) -> Operator:
    if isinstance(algebra, FermionSite | BosonMode):
        return Operator.sum_operators(a.dagger() * a for a in _create_modes(algebra, site).values())
    levels = algebra.dimension or 0
    return Operator.sum_operators(
        k * Transition(site, ket=k, bra=k, levels=levels) for k in range(1, levels)
    )
