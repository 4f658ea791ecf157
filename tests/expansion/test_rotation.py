import numpy as np
import pytest
import sympy
from dense_oracle import POINT, Omega, a, b, draw_operators, phi
from hypothesis import given
from scipy.linalg import expm, expm_frechet
from sympy import Rational, besselj, cos, sin

import symfloq as sf
from symfloq import Chain, Sx, Sy, Sz, X, Y, Z, t

GENERATORS = [
    Omega * t * (Sz(0, spin=1.5) + Sz(1)) + phi * Sz(0, spin=1.5) ** 2,
    a * sin(Omega * t) * Sy(0, spin=1.5) * X(1) + t**2 * X(1),
]


@pytest.mark.parametrize("K", GENERATORS, ids=str)
@given(pair=draw_operators((1.5, 0.5)))
def test_rotation_matches_matrix_exponential(K, pair):
    H, matrix = pair
    point = {symbol: POINT[symbol] for symbol in K.free_symbols}
    U = expm(1j * K.matrix(point))
    expected = U @ matrix @ U.conj().T - K.diff().matrix(point)
    np.testing.assert_allclose(sf.rotate(H, K).matrix(POINT, 2), expected, atol=1e-10)


@pytest.mark.parametrize(
    "K",
    [
        Omega * t * (sin(phi) * X(0) + cos(phi) * Z(0)) / 2,
        sin(Omega * t) * (a * Sx(1, spin=1) + b * Sy(1, spin=1)) + t * Z(0),
        b * (cos(Omega * t) * X(0) + sin(Omega * t) * Y(0)),
        t * X(0) + Z(0),
        (t - 1) * (np.cos(0.3) * X(0) + np.sin(0.3) * Y(0)),
    ],
    ids=str,
)
def test_rotation_about_tilted_axis_matches_frechet_derivative(K):
    H = Z(0) * Sz(1, spin=1) + Y(0) / 3 + Sx(1, spin=1) ** 2 + sf.parse("0*a*b*phi*Omega")
    K += 0 * H
    U, derivative = expm_frechet(1j * K.matrix(POINT), 1j * K.diff().matrix(POINT))
    expected = (U @ H.matrix(POINT) + 1j * derivative) @ U.conj().T
    np.testing.assert_allclose(sf.rotate(H, K).matrix(POINT), expected, atol=1e-12)


def test_infinite_rotation_matches_finite_ring():
    H, K = Chain().sum(X(0) * Y(1) + X(0)), Chain(cell=2).sum(a * t * Z(0) * Z(1) + b * Z(1) * Z(2))
    assert sf.rotate(H, K).on(Chain(6)) == sf.rotate(H.on(Chain(6)), K.on(Chain(6)))


def test_bloch_siegert_shift_matches_known_series():
    H = sf.rotate(Z(0) / 2 + 2 * b * cos(Omega * t) * X(0), Omega * t * Z(0) / 2)
    effective = sf.expand(H, 6, "van_vleck").hamiltonian
    # Resonance is where the splitting is stationary in the level spacing, which is 1 here.
    detuned = sf.expand(H + a * Z(0) / 2, 6, "van_vleck").hamiltonian
    assert detuned.subs({a: 0}) == effective
    slope = sum(c * c.diff(a) for _, c in detuned.terms()).subs(a, 0)
    resonance = 1 + b**2 + b**4 / 4 - Rational(35, 32) * b**6
    numerator = sympy.Poly(sympy.numer(sympy.together(slope)).subs(Omega, resonance), b)
    assert min(degree for (degree,) in numerator.monoms()) == 8
    assert float(sympy.nsolve(slope.subs(b, 0.1), Omega, 1.01)) == pytest.approx(
        1.0100239145, abs=2e-8
    )


@pytest.mark.parametrize("hertz", range(1, 12))
def test_float_frequencies_cancel_at_resonance(hertz):
    w = 2 * np.pi * hertz
    H = sf.rotate(w / 2 * Z(0) + 2 * b * cos(w * t) * X(0), w * t / 2 * Z(0))
    assert sf.expand(H, 0).hamiltonian == b * X(0)
    assert sf.rotate(X(0) * X(1) + Y(0) * Y(1), w * t * Sz(0) + w / 2 * t * Z(1)).is_static
    assert len(repr(sf.expand(H, 1).hamiltonian)) < 100


def build_strongly_driven_ising(amplitude):
    drive = Chain().sum(amplitude * cos(Omega * t) * X(0))
    return sf.rotate(Chain().sum(Z(0) * Z(1)) + drive, drive.integrate())


def test_strong_drive_gives_bessel_factors():
    J0 = besselj(0, 4 * a / Omega)
    expected = Chain().sum((1 + J0) / 2 * Z(0) * Z(1) + (1 - J0) / 2 * Y(0) * Y(1))
    assert (
        sf.expand(build_strongly_driven_ising(a), 0).hamiltonian
        == expected
        == build_strongly_driven_ising(a).average()
    )


def test_photon_assisted_resonance_survives_truncation():
    H = sf.rotate(b * X(0), (12 * Omega * t + a * sin(Omega * t)) * Z(0) / 2)
    assert sf.expand(H, 0, harmonics=1).hamiltonian.coefficient(X(0)) == b * besselj(12, a)


def test_harmonic_truncation_is_reported_and_checked():
    expansion = sf.expand(build_strongly_driven_ising(a), 2)
    assert f"past order {expansion.harmonics}" in str(expansion)
    coarse, fine = (expansion.check({a: 0.4 * omega, Omega: omega}) for omega in (80, 160))
    np.testing.assert_allclose(np.log2(np.divide(coarse.errors, fine.errors)), [1, 2, 3], atol=0.15)
    truncated = sf.expand(build_strongly_driven_ising(a), 2, harmonics=1).check({a: 32, Omega: 80})
    assert truncated.cut_error > 0.1 > 1e-5 > coarse.cut_error
    assert sf.expand(build_strongly_driven_ising(5 * Omega), 0).harmonics > 20


@pytest.mark.parametrize(
    ("H", "K", "message"),
    [
        (Z(0), t * (X(0) + Z(0) * Z(1)), r"X0 and Z0\*Z1 of the generator do not commute"),
        (Chain().sum(Z(0)), Chain().sum(t * X(0) * Z(1)), "do not commute"),
        (Z(0), t * sf.Sp(0), "not Hermitian"),
        (Sz(0, spin=1), sf.anticommutator(Sx(0, spin=1), Sz(0, spin=1)), "mixes the axes"),
        (sf.abstract("H"), t * sf.abstract("K"), "abstract"),
    ],
)
def test_rotate_rejects_invalid_generator(H, K, message):
    with pytest.raises(sf.InputError, match=message):
        sf.rotate(H, K)
