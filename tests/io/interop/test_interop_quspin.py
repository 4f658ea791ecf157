import numpy as np
import pytest
import sympy
from dense_oracle import POINT, Omega, a, draw_operators
from hypothesis import given, settings, strategies as st
from quspin.basis import spin_basis_1d, spin_basis_general
from quspin.operators import hamiltonian

import symfloq as sf
from symfloq import Sx, Sy, Sz, X, Y, Z, t

VALUES = {symbol: value for symbol, value in POINT.items() if symbol != t}
few_examples = settings(max_examples=12)


@pytest.mark.parametrize(("spin", "name"), [(0.5, "1/2"), (1, "1"), (1.5, "3/2")])
@few_examples
@given(data=st.data())
def test_lists_match_dense_matrix(spin, name, data):
    A, matrix = data.draw(draw_operators((spin, spin)))
    checks = dict.fromkeys(["check_herm", "check_symm", "check_pcon"], False)
    actual = hamiltonian(
        *sf.to_quspin(A, VALUES, 2), basis=spin_basis_1d(2, S=name, pauli=0), **checks
    )
    np.testing.assert_allclose(actual.toarray(time=POINT[t]), matrix, atol=1e-12)


@pytest.mark.parametrize(("spin", "name"), [(0.5, "1/2"), (1, "1"), (1.5, "3/2")])
@pytest.mark.parametrize("is_general", [False, True])
def test_lists_pass_all_checks(spin, name, is_general):
    def build_bond(i, j):
        return sum(S(i, spin=spin) * S(j, spin=spin) for S in (Sx, Sy, Sz))

    bond, strength = build_bond(0, 1), sympy.sqrt(2) / 3 + a * sympy.cos(Omega * t + 0.2)
    H = sf.Chain(4).sum(bond + strength * bond**2 + 0.3 * Sz(0, spin=spin) ** 2) + 0.7
    values, sites = {a: 0.37, Omega: 2}, np.arange(4)
    options = {"S": name, "pauli": 0, "Nup": int(4 * spin)}
    if is_general:
        maps = {"kblock": (sites + 1) % 4, "zblock": -sites - 1}
        basis = spin_basis_general(4, **options, **{key: (m, 0) for key, m in maps.items()})
    else:
        basis = spin_basis_1d(4, **options, kblock=0, pblock=1, zblock=1)
    actual = hamiltonian(*sf.to_quspin(H, values), basis=basis).toarray(time=0.4)
    projector = basis.get_proj(np.complex128).toarray()
    expected = projector.conj().T @ H.matrix(values | {t: 0.4}) @ projector
    np.testing.assert_allclose(actual, expected, atol=1e-11)


@pytest.mark.parametrize(("spin", "name"), [(0.5, "1/2"), (1, "1")])
def test_complex_drive_passes_hermiticity_check(spin, name):
    hop = sympy.exp(sympy.I * sympy.sin(t)) * sf.Sp(0, spin=spin) * sf.Sm(1, spin=spin)
    H = hop * Sz(1, spin=spin) + (hop * Sz(1, spin=spin)).dagger()
    actual = hamiltonian(*sf.to_quspin(H), basis=spin_basis_1d(2, S=name, pauli=0))
    np.testing.assert_allclose(actual.toarray(time=0.4), H.matrix({t: 0.4}), atol=1e-14)


def test_spin_flip_check_accepts_y_times_z():
    H, basis = Y(0) * Z(1) + X(0), spin_basis_1d(2, pauli=0, zblock=1)
    np.testing.assert_allclose(
        np.linalg.eigvalsh(hamiltonian(*sf.to_quspin(H), basis=basis).toarray()),
        [-(2**0.5), 2**0.5],
    )


def test_small_couplings_are_kept():
    H = 1e-24 * Z(0) + 1e-25 * sympy.cos(t) * Y(0)
    actual = hamiltonian(*sf.to_quspin(H), basis=spin_basis_1d(1, pauli=0))
    np.testing.assert_allclose(actual.toarray(time=0.4), H.matrix({t: 0.4}), rtol=1e-14)


def test_evolve_resolves_narrow_peak():
    H = sympy.sqrt(sympy.pi) * 500 * sympy.exp(-(((t - 10) * 1000) ** 2)) * X(0)
    converted = hamiltonian(*sf.to_quspin(H), basis=spin_basis_1d(1, pauli=0))
    np.testing.assert_allclose(converted.evolve(np.array([1, 0j]), 0, 20), [0, -1j], atol=1e-6)
