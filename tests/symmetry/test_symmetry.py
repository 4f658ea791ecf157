"""Symmetry detection, and the spectra of the resulting sectors."""

import numpy as np
import pytest
from spin_models import build_heisenberg_bond, create_random_model

import symfloq as sf
from symfloq import Chain, Square, Sx, Sy, Sz, X, Y, Z
from symfloq.algebra import Register
from symfloq.symmetry.detection import find_symmetry
from symfloq.symmetry.hilbert_space import SpinSpace

ISING = -Z(0) * Z(1) - X(0)
PLANE = Z(0, 0) * (Z(1, 0) + Z(0, 1)) + X(0, 0)


def analyze_symmetry(hamiltonian, sites=None):
    register = Register.from_operators(hamiltonian, sites=sites)
    terms = {
        word: c.real
        for word, c in register.map_to_positions(hamiltonian.evaluate_coefficients()).items()
    }
    return terms, register, find_symmetry([terms], register)


@pytest.mark.parametrize(
    ("hamiltonian", "order", "magnetisation", "isotropic"),
    [
        (Chain(8).sum(ISING), 8 * 2 * 2, False, False),
        (Chain(8, periodic=False).sum(ISING), 2 * 2, False, False),
        (Chain(8).sum(ISING + Z(0)), 8 * 2, False, False),
        (Chain(8).sum(ISING) + X(0) + 2 * X(1), 2, False, False),
        (Chain(8).sum(ISING) + Chain(8, cell=2).sum(Z(0) - Z(1)), 8 * 2, False, False),
        (Chain(8).sum(Z(0) * X(1) * Z(2) + X(0)), 8 * 2 * 4, False, False),
        (Chain(8).sum(X(0) * Y(1) - Y(0) * X(1)), 8 * 2, True, False),
        (Chain(8).sum(build_heisenberg_bond(0, 1)), 8 * 2 * 2, True, True),
        (Chain(5).sum(sum(s(0, spin=1) * s(1, spin=1) for s in (Sx, Sy, Sz)) ** 2), 20, True, True),
        (Chain(5).sum(Sx(0, spin=1) ** 2 * Sz(1, spin=1)), 5, False, False),
        (Square(4, 4).sum(PLANE), 16 * 8 * 2, False, False),
        (Square(3, 4).sum(PLANE), 12 * 4 * 2, False, False),
    ],
)
def test_detected_symmetry_matches_known_group(hamiltonian, order, magnetisation, isotropic):
    symmetry = analyze_symmetry(hamiltonian)[2]
    assert symmetry.group.order == order
    assert (symmetry.conserves_magnetisation, symmetry.is_isotropic) == (magnetisation, isotropic)


def test_plane_symmetry_is_detected_with_chain_indices():
    bonds = [(i, (i + 4) % 12) for i in range(12)] + [
        (i, i // 4 * 4 + (i + 1) % 4) for i in range(12)
    ]
    assert (
        analyze_symmetry(sum(build_heisenberg_bond(i, j) for i, j in bonds))[2].group.order
        == 12 * 4 * 2
    )


@pytest.mark.parametrize("seed", range(100, 140))
def test_sector_spectra_combine_to_full_spectrum(seed):
    hamiltonian, lattice = create_random_model(np.random.default_rng(seed), n=7)
    terms, _, symmetry = analyze_symmetry(hamiltonian, lattice)
    space = SpinSpace([terms], symmetry, symmetry.group.abelian_subgroup)
    energies = [
        np.linalg.eigvalsh(sector.build_dense_matrix(np.ones(1))).repeat(sector.multiplicity)
        for charge in space.charges
        for block in space.get_blocks(charge)
        for sector in block.sectors
    ]
    expected = np.linalg.eigvalsh(hamiltonian.matrix(sites=lattice))
    np.testing.assert_allclose(np.sort(np.concatenate(energies)), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("hamiltonian", "holds"),
    [
        (Chain(7).sum(ISING), True),
        (Chain(7).sum(Z(0) * Z(1) + X(0)), True),  # after a rotation of every spin
        (Chain(10).sum(build_heisenberg_bond(0, 1)), True),  # Marshall's rule, at momentum π
        (Chain(9).sum(build_heisenberg_bond(0, 1)), False),
        (sf.models.j1_j2(8).subs({"J2": 0.1}), False),
        (Chain(6).sum(X(0) * Y(1) - Y(0) * X(1)), False),
    ],
)
def test_perron_sector_exists_only_under_sign_rule(hamiltonian, holds):
    terms, _, symmetry = analyze_symmetry(hamiltonian)
    space = SpinSpace([terms], symmetry, symmetry.group)
    sector = space.get_blocks(space.charges[0])[0].find_perron_sector(np.ones(1))
    assert (sector is not None) == holds
    if holds:
        lowest = np.linalg.eigvalsh(sector.build_dense_matrix(np.ones(1)))[0]
        assert lowest == pytest.approx(np.linalg.eigvalsh(hamiltonian.matrix().real)[0])


def test_group_order_is_limited():
    terms = {((i, 1), (i + 1, 1)): 1.0 for i in range(39)} | {((0, 1), (39, 1)): 1.0}
    assert 80 <= find_symmetry([terms], Register((40,), (2,) * 40)).group.order <= 2048
