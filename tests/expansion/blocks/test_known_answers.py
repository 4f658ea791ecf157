"""Textbook Schrieffer-Wolff results. Δ = ωq - ωr and Σ = ωq + ωr."""

import numpy as np
import pytest
import sympy
from sympy import Rational, besselj, cos, sin

import symfloq as sf
from symfloq import Boson, Fermion, X, Y, Z, t

wq, wr, g, alpha, J, Omega, U, hop, w, A = sympy.symbols("wq wr g alpha J Omega U hop w A")
DELTA, SIGMA = wq - wr, wq + wr
SPINS = ("up", "down")


def get_number(mode):
    return mode.dagger() * mode


def build_transmon(site, frequency, anharmonicity):
    b = Boson(site)
    return frequency * get_number(b) + anharmonicity / 2 * b.dagger() ** 2 * b**2


def build_hopping(i, j):
    forward = sum(Fermion(i, flavor=s).dagger() * Fermion(j, flavor=s) for s in SPINS)
    return -hop * (forward + forward.dagger())


def build_repulsion(site):
    return U * get_number(Fermion(site, flavor="up")) * get_number(Fermion(site, flavor="down"))


def build_exchange(i, j):
    """Return S_i·S_j."""
    return (X(i) * X(j) + Y(i) * Y(j) + Z(i) * Z(j)) / 4


def assert_equal(actual, expected):
    assert sympy.cancel(sympy.together(actual - expected)) == 0


def compute_cross_kerr(result):
    energy = result.compute_matrix_element
    return energy((1, 1)) - energy((1, 0)) - energy((0, 1)) + energy((0, 0))


def test_jaynes_cummings_shifts():
    a, n = Boson(1), get_number(Boson(1))
    coupling = g * (a.dagger() * sf.Sm(0) + a * sf.Sp(0))
    result = sf.block_diagonalize(wr * n + wq * Z(0) / 2, coupling, 4)
    up, down = (1 + Z(0)) / 2, (1 - Z(0)) / 2
    assert isinstance(result.hamiltonian, sf.Operator)
    assert result.hamiltonian_term(2) == g**2 / DELTA * (up * (n + 1) - down * n)
    assert result.hamiltonian_term(4) == g**4 / DELTA**3 * (down * n**2 - up * (n + 1) ** 2)
    assert result.hamiltonian_term(3) == 0
    assert result.denominators[0] == DELTA


def test_rabi_shifts():
    a, n = Boson(1), get_number(Boson(1))
    result = sf.block_diagonalize(wr * n + wq * Z(0) / 2, g * X(0) * (a + a.dagger()), 4)
    p = (n + 1) / DELTA + n / SIGMA
    up = g**2 * p + g**4 * (
        n * (n - 1) / (2 * wr * SIGMA**2)
        - (n + 1) * (n + 2) / (2 * wr * DELTA**2)
        - p * ((n + 1) / DELTA**2 + n / SIGMA**2)
    )
    shifts = result.hamiltonian - result.hamiltonian_term(0)
    assert sf.restrict_operator(shifts, {0: 0}) == up
    assert sf.restrict_operator(shifts, {0: 1}) == up.subs(wq, -wq)


def test_transmon_and_resonator_dispersive_shift():
    b, a = Boson(0), Boson(1)
    unperturbed = build_transmon(0, wq, alpha) + wr * get_number(a)
    result = sf.block_diagonalize(unperturbed, g * (a + a.dagger()) * (b + b.dagger()), 2)
    expected = 2 * g**2 * alpha * (1 / (DELTA * (DELTA + alpha)) + 1 / (SIGMA * (SIGMA + alpha)))
    assert_equal(compute_cross_kerr(result), expected)
    assert_equal(4 * result.restrict((0, 1)).coefficient(Z(0) * Z(1)), expected)
    assert "/(alpha*n(0) + wq - wr)" in str(result.hamiltonian)


def test_two_transmons_zz():
    a1, a2 = sympy.symbols("a1 a2")
    coupling = J * (Boson(0).dagger() * Boson(1) + Boson(1).dagger() * Boson(0))
    result = sf.block_diagonalize(
        build_transmon(0, wq, a1) + build_transmon(1, wr, a2), coupling, 2
    )
    assert_equal(compute_cross_kerr(result), 2 * J**2 * (a1 + a2) / ((DELTA + a1) * (DELTA - a2)))


@pytest.mark.parametrize("levels", [None, 4])
def test_cross_resonance(levels):
    d = sympy.Symbol("Delta")
    b = Boson(0)
    if levels:
        b = sum(sympy.sqrt(k) * sf.Transition(0, ket=k - 1, bra=k, levels=4) for k in (1, 2, 3))
    unperturbed = d * get_number(b) + alpha / 2 * b.dagger() ** 2 * b**2
    drive = Omega / 2 * (b + b.dagger()) + J * (b * sf.Sp(1) + b.dagger() * sf.Sm(1))
    result = sf.block_diagonalize(unperturbed, drive, 4, conserved=[get_number(b)])
    second, fourth = (sf.restrict_operator(result.hamiltonian_term(k), (0, 1)) for k in (2, 4))
    assert_equal(2 * second.coefficient(Z(0) * X(1)), -J * Omega * alpha / (d * (d + alpha)))
    assert_equal(2 * second.coefficient(X(1)), -J * Omega / (d + alpha))
    numerator = alpha**2 * (3 * alpha**3 + 11 * alpha**2 * d + 15 * alpha * d**2 + 9 * d**3)
    denominator = 2 * d**3 * (alpha + d) ** 3 * (alpha + 2 * d) * (3 * alpha + 2 * d)
    linear_in_j = (2 * fourth.coefficient(Z(0) * X(1))).diff(J).subs(J, 0)
    assert_equal(linear_in_j, Omega**3 * numerator / denominator)


def test_hubbard_dimer():
    result = sf.block_diagonalize(build_repulsion(0) + build_repulsion(1), build_hopping(0, 1), 4)
    splitting = 4 * hop**2 / U - 16 * hop**4 / U**3
    assert result.restrict(SPINS) == splitting * (build_exchange(0, 1) - Rational(1, 4))


def test_driven_hubbard_dimer():
    tilt = sum(get_number(Fermion(0, flavor=s)) - get_number(Fermion(1, flavor=s)) for s in SPINS)
    drive = build_hopping(0, 1) + A * w / 2 * cos(w * t) * tilt
    rotated = sf.rotate(drive, A / 2 * sin(w * t) * tilt)
    repulsion = build_repulsion(0) + build_repulsion(1)
    result = sf.block_diagonalize(repulsion, rotated, 2, harmonics=6)
    splitting = sum(4 * hop**2 * besselj(m, A) ** 2 / (U + m * w) for m in range(-6, 7))
    assert result.restrict(SPINS) == splitting * (build_exchange(0, 1) - Rational(1, 4))

    # The exact splitting at these values is -6.014430e-3.
    rotated = rotated.subs({w: 1.3, A: 2, hop: 0.04})
    numeric = sf.block_diagonalize(repulsion.subs(U, 1), rotated, 4, harmonics=3)
    second, fourth = (
        float(4 * sf.restrict_operator(numeric.hamiltonian_term(k), SPINS).coefficient(Z(0) * Z(1)))
        for k in (2, 4)
    )
    assert abs(second + fourth + 6.014430e-3) < 0.1 * abs(second + 6.014430e-3)


def test_hubbard_chain_gives_heisenberg_chain():
    chain = sf.Chain()
    result = sf.block_diagonalize(chain.sum(build_repulsion(0)), chain.sum(build_hopping(0, 1)), 4)
    nearest, next_nearest = (build_exchange(0, j) - Rational(1, 4) for j in (1, 2))
    bond = (4 * hop**2 / U - 16 * hop**4 / U**3) * nearest + 4 * hop**4 / U**3 * next_nearest
    assert result.restrict(SPINS) == chain.sum(bond)


def test_hubbard_plaquette_has_ring_exchange():
    """The ring exchange has the textbook weight 80 t⁴/U³."""
    hopping = sum(build_hopping(i, (i + 1) % 4) for i in range(4))
    result = sf.block_diagonalize(sum(map(build_repulsion, range(4))), hopping, 4)
    spins = sf.restrict_operator(result.hamiltonian_term(4), SPINS)
    ring = 80 * hop**4 / U**3 / 16
    assert spins.coefficient(X(0) * X(1) * Z(2) * Z(3)) == ring
    assert spins.coefficient(X(0) * Z(1) * X(2) * Z(3)) == -ring


def test_ising_chain_in_a_transverse_field():
    """The ground energy per site is -J(1 + x/4 + x²/64 + …) with x = h²/J², from its dispersion."""
    chain = sf.Chain()
    result = sf.block_diagonalize(chain.sum(-J * Z(0) * Z(1)), chain.sum(-g * X(0)), 4)
    assert result.hamiltonian_term(1) == chain.sum(-g / 2 * (X(1) - Z(0) * X(1) * Z(2)))
    assert result.restrict({0: 0}) == chain.sum(-J - g**2 / (4 * J) - g**4 / (64 * J**3))


def test_two_tones_shift_a_qubit():
    amplitudes, tones = sympy.symbols("A1 A2"), sympy.symbols("w1 w2")
    drive = sum(a * cos(f * t) * X(0) for a, f in zip(amplitudes, tones, strict=True))
    result = sf.block_diagonalize(w * Z(0) / 2, drive, 4)
    (a1, a2), (w1, w2) = amplitudes, tones
    d1, d2 = w**2 - w1**2, w**2 - w2**2
    expected = w + sum(
        a**2 * w / d - a**4 * w * (3 * w**2 + f**2) / (4 * d**3)
        for a, f, d in ((a1, w1, d1), (a2, w2, d2))
    )
    cross = 3 * w**4 - w**2 * (w1**2 + w2**2) - w1**2 * w2**2
    expected -= a1**2 * a2**2 * w * cross / (d1 * d2) ** 2
    assert_equal(result.compute_matrix_element([0]) - result.compute_matrix_element([1]), expected)
    errors = result.check({w: 1, a1: 0.02, a2: 0.03, w1: 0.43, w2: np.sqrt(3)}).errors
    assert errors[4] < errors[2] / 100 < errors[0] / 10**4


def test_resonant_drive_keeps_the_rotating_term_and_gains_the_bloch_siegert_shift():
    result = sf.block_diagonalize(w * Z(0) / 2, A * cos(w * t) * X(0), 2)
    assert result.hamiltonian_term(1) == A / 2 * (cos(w * t) * X(0) + sin(w * t) * Y(0))
    assert result.hamiltonian_term(2) == A**2 / (8 * w) * Z(0)
    errors = result.check({w: 1, A: 0.05}).errors
    assert errors[1] < errors[0] / 100


def rotate_oscillator(nonlinearity, drive_frequency):
    """Return δn + nonlinearity(x) + f cos(drive_frequency·t) x in the frame that rotates at w."""
    delta, f = sympy.symbols("delta f")
    n, x = get_number(Boson(0)), Boson(0) + Boson(0).dagger()
    model = (w + delta) * n + nonlinearity(x) + f * cos(drive_frequency * t) * x
    return sf.rotate(model, w * t * n), delta, f


def test_duffing_oscillator_agrees_with_van_vleck():
    rotated, delta, f = rotate_oscillator(lambda x: g * x**4, w)
    a, c, n = Boson(0), Boson(0).dagger(), get_number(Boson(0))
    expected = delta * n + g * (6 * c**2 * a**2 + 12 * n + 3) + f * (a + c) / 2
    quartic = 68 * c**3 * a**3 + 306 * c**2 * a**2 + 288 * n + 42
    expected -= (g**2 * quartic + 3 * g * f * (c**2 * a + c + c * a**2 + a) + f**2 / 8) / w
    assert sf.block_diagonalize(0, rotated, 2).hamiltonian == expected


def test_kerr_cat_agrees_with_van_vleck():
    rotated, delta, f = rotate_oscillator(lambda x: g * x**3, 2 * w)
    a, n = Boson(0), get_number(Boson(0))
    second = g * f * (a**2 + a.dagger() ** 2) - g**2 * (30 * n**2 + 30 * n + 11) + f**2 / 6
    assert sf.block_diagonalize(0, rotated, 2).hamiltonian == delta * n + second / w
