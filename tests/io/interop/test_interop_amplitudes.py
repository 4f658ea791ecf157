"""The time-dependent amplitudes that QuTiP and QuSpin receive, against closed forms."""

import numpy as np
import pytest
import qutip
import sympy
from quspin.basis import spin_basis_1d
from quspin.operators import hamiltonian
from sympy import I, cos, exp, sin

import symfloq as sf
from symfloq import Sm, Sp, Sx, Sy, Sz, X, Y, Z, t


def evaluate_with_qutip(H, values, time):
    return sf.to_qutip(H, values)(time).full()


def evaluate_with_quspin(H, values, time):
    basis = spin_basis_1d(len(H.register.dims), pauli=0)
    return hamiltonian(*sf.to_quspin(H, values), basis=basis).toarray(time=time)


both_libraries = pytest.mark.parametrize("evaluate", [evaluate_with_qutip, evaluate_with_quspin])


@both_libraries
@pytest.mark.parametrize(
    ("amplitude", "time"),
    [
        (10**16 * sin(t) ** 8, 0.01),
        (10**16 * cos(10**9 * t) ** 8, (np.pi / 2 + 0.01) / 1e9),
        (10**16 * (1 - cos(t)), 1e-8),
        ((t - 1000) ** 8, 1001.25),
        (10**16 * (1 - exp(t / 100)) ** 8, 1.0),
    ],
)
@pytest.mark.parametrize("other_term_count", [0, 6])
def test_expanded_amplitude_does_not_cancel(evaluate, amplitude, time, other_term_count):
    words = [A(0) * B(1) for A in (X, Y) for B in (X, Y, Z)][:other_term_count]
    others = sum((cos(k * t) * word for k, word in enumerate(words, 1)), X(1))
    H = amplitude * (X(0) + 2 * Y(0)) + others
    value = float(amplitude.evalf(30, subs={t: time}))
    expected = value * (X(0) + 2 * Y(0)).matrix(sites=2) + others.matrix({t: time})
    np.testing.assert_allclose(evaluate(H, None, time), expected, rtol=1e-10)


@both_libraries
@pytest.mark.parametrize("envelope", [sympy.S.One, 10**16 * sin(t) ** 8])
def test_complex_symbol_takes_complex_value(evaluate, envelope):
    g, value, time = sympy.Symbol("g", complex=True), 0.3 - 0.7j, 0.01
    hopping = g * envelope * exp(3 * I * t) * Sp(0) * Sm(1)
    expected = np.diag([1, 1, -1, -1]).astype(complex)
    expected[1, 2] = value * float(envelope.subs(t, time)) * np.exp(3j * time)
    expected[2, 1] = expected[1, 2].conjugate()
    actual = evaluate(hopping + hopping.dagger() + Z(0), {g: value}, time)
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-14)


def test_merged_amplitude_passes_quspin_symmetry_checks():
    bond = sum(S(0, spin=1) * S(1, spin=1) for S in (Sx, Sy, Sz))
    ring = sf.Chain(4)
    basis = spin_basis_1d(4, S="1", pauli=0, Nup=4, kblock=0, pblock=1, zblock=1)
    H = ring.sum(cos(t) * bond + 10**16 * sin(t) ** 8 * bond**2)
    actual = hamiltonian(*sf.to_quspin(H), basis=basis).toarray(time=0.01)
    static = ring.sum(np.cos(0.01) * bond + 1e16 * np.sin(0.01) ** 8 * bond**2)
    projector = basis.get_proj(np.complex128).toarray()
    np.testing.assert_allclose(actual, projector.conj().T @ static.matrix() @ projector, atol=1e-10)


def test_disordered_drive_shares_one_callback():
    H = sum((1 + k / 7 + (2 + k**2 / 5) * cos(t)) * X(k) + Z(k) for k in range(6))
    assert len({function for _, _, function, _ in sf.to_quspin(H)[1]}) == 1


@pytest.mark.parametrize(
    ("condition", "duration"),
    [((t > 3) & (t < 3.001), 0.001), (cos(t - 3) > 1 - 1e-6, 2 * np.arccos(1 - 1e-6))],
)
def test_solver_resolves_piecewise_pulse(condition, duration):
    H = sf.to_qutip(sympy.Piecewise((1, condition), (0, True)) / duration * X(0))
    state = qutip.sesolve(H, qutip.basis(2, 0), [0, 6]).final_state
    np.testing.assert_allclose(state.full()[:, 0], [np.cos(1), -1j * np.sin(1)], atol=1e-3)


@pytest.mark.parametrize("argument", [1 + cos(t), (exp(cos(t / 3)) - 2) ** 2])
def test_solver_resolves_periodic_peak(argument):
    amplitude, times = exp(-(10**6) * argument), np.linspace(0, 6, 600_001)
    angle = 300 * np.trapezoid(sympy.lambdify(t, amplitude)(times), times)
    state = qutip.sesolve(sf.to_qutip(300 * amplitude * X(0)), qutip.basis(2, 0), [0, 6])
    expected = [np.cos(angle), -1j * np.sin(angle)]
    np.testing.assert_allclose(state.final_state.full()[:, 0], expected, atol=1e-4)


def test_solver_resolves_clipped_cosine():
    half_width = np.arccos(1 - 1e-6)
    area = 2 * (np.sin(half_width) - (1 - 1e-6) * half_width)
    H = sf.to_qutip(sympy.Max(0, cos(t - 3) - 1 + 1e-6) / area * X(0))
    state = qutip.sesolve(H, qutip.basis(2, 0), [0, 6]).final_state
    np.testing.assert_allclose(state.full()[:, 0], [np.cos(1), -1j * np.sin(1)], atol=1e-3)
