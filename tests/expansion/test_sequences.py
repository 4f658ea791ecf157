import numpy as np
import pytest
import sympy
from scipy.linalg import expm, logm
from sympy import I, Rational, cos, pi, sin

import symfloq as sf
from symfloq import Chain, Sx, Sz, X, Y, Z, commutator, pulse, t

J, g, h, T, tau, eps, phi = sympy.symbols("J g h T tau epsilon phi")
BONDS = [(0, 1, J), (1, 2, g), (0, 2, h)]
SX, SY, SZ = (sum(P(i) for i in range(3)) for P in (X, Y, Z))


def build_dipolar(P):
    return sum(d * (3 * P(i) * P(j) - X(i) * X(j) - Y(i) * Y(j) - Z(i) * Z(j)) for i, j, d in BONDS)


def build_pulse_sequence(H, generators, delays):
    steps = [(H, delays[0] * tau)]
    for generator, delay in zip(generators, delays[1:], strict=True):
        steps += [pulse(generator), (H, delay * tau)]
    return sf.sequence(steps)


def test_kicked_ising_matches_closed_form():
    chain = Chain()
    drive = sf.sequence([(chain.sum(J * Z(0) * Z(1)), T), pulse(chain.sum(g * T * X(0)))])
    second = J * g**2 * (Z(0) * Z(1) - Y(0) * Y(1)) + J**2 * g * (X(0) + Z(0) * X(1) * Z(2))
    first = J * g * (Y(0) * Z(1) + Z(0) * Y(1))
    expected = J * Z(0) * Z(1) + g * X(0) - T * first - Rational(2, 3) * T**2 * second
    assert sf.expand(drive, 2).hamiltonian == chain.sum(expected)


@pytest.mark.parametrize("quarter", [pi / 4, np.pi / 4])
def test_wahuha_removes_dipolar_coupling_through_first_order(quarter):
    generators = [quarter * SX, -quarter * SY, quarter * SY, -quarter * SX]
    expansion = sf.expand(build_pulse_sequence(build_dipolar(Z), generators, [1, 1, 2, 1, 1]), 2)
    x, y, z = map(build_dipolar, (X, Y, Z))
    assert expansion.hamiltonian == tau**2 / 18 * commutator(z - x, commutator(x, y))
    assert expansion.cycles == 1


def test_mrev8_scales_the_offset_and_removes_the_coupling():
    generators = [pi / 4 * axis for axis in (SX, -SY, SY, -SX, -SX, -SY, SY, SX)]
    expansion = sf.expand(
        build_pulse_sequence(build_dipolar(Z) + phi * SZ, generators, [1, 1, 2, 1, 2, 1, 2, 1, 1]),
        0,
    )
    assert expansion.hamiltonian in (phi * (SZ + SX) / 3, phi * (SZ - SX) / 3)


def test_xy8_cancels_flip_angle_errors_unlike_cpmg():
    half = Rational(1, 2)

    def compute_error_terms(axes):
        drive = build_pulse_sequence(
            h * Z(0), [(pi / 2 + eps) * P(0) for P in axes], [half, *[1] * 7, half]
        )
        return sf.expand(drive, 1).hamiltonian.subs({h: 0})

    assert compute_error_terms([X, Y, X, Y, Y, X, Y, X]) == 0
    assert compute_error_terms([X] * 8) == eps / tau * X(0)


def test_abstract_operators_give_trotter_errors():
    A, B = sf.abstract("A"), sf.abstract("B")
    first_order = sf.expand(sf.sequence([(2 * A, T / 2), (2 * B, T / 2)]), 1)
    assert first_order.hamiltonian == A + B + I * T / 2 * commutator(A, B)
    strang = sf.expand(sf.sequence([pulse(A * T / 2), (B, T), pulse(A * T / 2)]), 2)
    second = commutator(A, commutator(A, B)) / 24 - commutator(B, commutator(B, A)) / 12
    assert strang.hamiltonian == A + B + T**2 * second


def test_expansion_converges_to_matrix_logarithm():
    A, B, G = X(0) * Y(1) + Z(0) / 2, Y(0) + Z(0) * Z(1) / 3, (X(1) + Y(0) * Z(1)) / 5
    drive = sf.sequence([(A, T), pulse(G * T), (B, tau)])
    expansion, errors = sf.expand(drive, 4), []
    for scale in (0.04, 0.02):
        U = (
            expm(-2j * scale * B.matrix())
            @ expm(-1j * scale * G.matrix())
            @ expm(-1j * scale * A.matrix())
        )
        values = {T: scale, tau: 2 * scale}
        exact = 1j * logm(U) / (3 * scale)
        np.testing.assert_allclose(sf.floquet(drive, values).hamiltonian, exact, atol=1e-12)
        errors.append(
            [
                np.linalg.norm(expansion.to_order(n).hamiltonian.matrix(values) - exact)
                for n in range(5)
            ]
        )
    np.testing.assert_allclose(np.log2(np.divide(*errors)), np.arange(1, 6), atol=0.2)


H2 = X(0) * Y(1) + Z(0) / 2 + Z(1) / 3 + Y(0) / 5
DRIVES = {
    "leading pulse": (sf.sequence([pulse(T * Y(0)), (H2, T), (X(1), 2 * T)]), 1),
    "angle and axis errors": (sf.sequence([(H2, T), pulse((pi / 2 + T) * X(0) + T * Z(0))]), 2),
    "finite width": (sf.sequence([(H2, T), (H2 + pi / 4 / T * (X(0) + Y(1)), T)]), 4),
    "tilted axis": (
        sf.sequence([(H2, T), pulse(pi / 3 * (cos(pi / 3) * X(0) + sin(pi / 3) * Y(0)))]),
        3,
    ),
    "entangling": (sf.sequence([(H2, T), pulse(pi / 4 * Z(0) * Z(1))]), 4),
    "spin 1": (
        sf.sequence(
            [(Sz(0, spin=1) ** 2 + Sz(0, spin=1) * X(1), T), pulse(pi * Sx(0, spin=1) / 2)]
        ),
        4,
    ),
    "ramp": (
        sf.sequence(
            [(H2 + t / T * X(0), T), pulse(pi / 2 * X(1)), (sin(pi * t / T) * Y(0) + H2, T)]
        ),
        2,
    ),
    "square wave": (H2 + sympy.sign(cos(2 * t / T + pi / 3)) * X(0) + sin(2 * t / T) * Z(1), 1),
}


@pytest.mark.parametrize("options", [{}, {"gauge": "van_vleck"}, {"t0": T / 3}], ids=str)
@pytest.mark.parametrize("name", DRIVES)
def test_error_scales_with_truncation_order(name, options):
    drive, cycles = DRIVES[name]
    expansion = sf.expand(drive, 2, **options)
    assert expansion.cycles == cycles
    coarse, fine = (expansion.check({T: scale}) for scale in (0.004, 0.002))
    slopes = np.log2(np.divide(coarse.evolution_errors, fine.evolution_errors))
    np.testing.assert_allclose(slopes, [1, 2, 3], atol=0.1)
    assert (np.log2(np.divide(coarse.errors, fine.errors)) > [0.9, 1.9, 2.9]).all()


@pytest.mark.parametrize("options", [{}, {"gauge": "van_vleck"}, {"t0": 0.015}], ids=str)
def test_kick_matches_exact_frame(options):
    drive = DRIVES["leading pulse"][0].subs({T: 0.01})
    exact, expansion = sf.floquet(drive, **options), sf.expand(drive, 4, **options)
    for time in (0, 0.004, 0.01, 0.025, 0.03, 0.047):
        np.testing.assert_allclose(
            expansion.kick.matrix({t: time}), exact.kick([time])[0], atol=1e-8
        )


def test_residual_equals_derivative_of_next_kick_term():
    expansion = sf.expand(sf.sequence([(H2, T), (X(1), tau)]), 1)
    for residual_step, step in zip(
        expansion.residual.steps, expansion.kick_term(2).steps, strict=True
    ):
        assert residual_step.operator == step.operator.diff() != 0


def build_phased_generator(angle, phase, P=sympy):
    return angle * (P.cos(phase) * X(0) + P.sin(phase) * Y(0))


@pytest.mark.parametrize(
    ("pulses", "cycles"),
    [
        ([pulse(build_phased_generator(pi / 2, 2 * pi / 5))], 2),
        ([pulse(build_phased_generator(np.pi / 2, 0.2, np))], 2),
        ([pulse(build_phased_generator(pi, 2 * pi * k / 7)) for k in range(3)], 1),
        ([pulse(np.pi / 10 * (X(0) + X(1)))], 10),
        ([pulse(np.pi / 2 * X(0), ideal=np.pi / 2 * X(0))], 2),
        ([(Z(0) * 0.3 + np.pi / 2 / 0.01 * X(0), 0.01)], 2),
    ],
)
def test_ideal_rotation_is_detected_about_any_axis(pulses, cycles):
    expansion = sf.expand(sf.sequence([(h * Z(0), T), *pulses]), 0)
    assert expansion.cycles == cycles
    expected = h * Z(0) if cycles == 1 else 0
    assert expansion.hamiltonian == expected


def test_lee_goldburg_field_removes_dipolar_coupling():
    field = pi / tau * (sympy.sqrt(Rational(2, 3)) * SX + SZ / sympy.sqrt(3))
    assert sf.expand(sf.sequence([(build_dipolar(Z) + field, tau)]), 0).hamiltonian == 0


def test_uhrig_decoupling_cancels_exactly():
    times = [0, *(sin(pi * k / 14) ** 2 for k in range(1, 7)), 1]
    drive = build_pulse_sequence(h * Z(0), [pi / 2 * X(0)] * 6, np.diff(times))
    assert sf.expand(drive, 0).hamiltonian == 0


def test_durations_may_be_symbolic_differences():
    drive = sf.sequence([(h * Z(0), T - tau), (g * X(0), tau)])
    assert sf.expand(drive, 0).hamiltonian == h * Z(0) + tau / T * (g * X(0) - h * Z(0))
    assert drive.average() == sf.expand(drive, 0).hamiltonian


def test_tangent_zero_is_not_a_switch():
    H = sympy.Abs(1 + cos(t)) * X(0) + sympy.Heaviside(1 + cos(t)) * Z(0)
    assert sf.expand(H, 0).hamiltonian == X(0) + Z(0) == H.average()


def test_expansion_reports_toggling_cycles():
    expansion = sf.expand(sf.sequence([(J * Z(0), T), pulse(0.97 * pi / 2 * X(0))]), 0)
    assert "return to the identity after 2 periods" in str(expansion)
    assert expansion.hamiltonian == -Rational(3, 200) * pi / T * X(0)
    symbolic = pulse(pi / 2 * (cos(phi) * X(0) + sin(phi) * Y(0)))
    assert sf.expand(sf.sequence([(J * Z(0), T), symbolic]), 0).hamiltonian == 0
    small = sf.expand(sf.sequence([(J * Z(0), T), pulse(pi / 4 * X(0), ideal=0)]), 0)
    assert small.ideal_pulses is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.sequence([(X(0), 1), (Z(0), -0.5)]), "step 2 has the negative duration"),
        (lambda: sf.sequence([(X(0), -tau)]), "negative duration"),
        (lambda: sf.sequence([pulse(X(0))]), "lasts no time"),
        (lambda: sf.sequence([]), "lasts no time"),
        (lambda: sf.sequence([X(0)]), "neither a pair"),
        (lambda: sf.sequence([(tau, X(0))]), "neither a pair"),
        (lambda: sf.expand(sf.sequence([(sympy.exp(-t) * X(0), T)]), 0), "cannot expand a step"),
        (
            lambda: sf.expand(
                sf.sequence([((sin(pi * t / T) * X(0) + cos(pi * t / T) * Y(0)) * 2 / T, T)]), 0
            ),
            "fixed axis",
        ),
        (
            lambda: sf.expand(
                sf.sequence(
                    [(0, T), *(pulse(Chain().sum(pi / 4 * w)) for w in (Z(0) * Z(1), X(0)))]
                ),
                0,
            ),
            "do not return",
        ),
        (lambda: pulse(t * X(0)), "cannot depend on t"),
        (lambda: sf.expand(sf.sequence([(sf.Sp(0), 1)]), 1), "step 1 .* not Hermitian"),
        (lambda: sf.expand(sf.sequence([(X(0), T), (Z(0), tau)]), 1, t0=h), "which step"),
        (lambda: sf.expand(sf.sequence([(X(0), T), pulse(Z(0), ideal=Z(0))]), 1), "do not return"),
        (
            lambda: sf.expand(sf.sequence([(X(0), T), pulse(pi / 4 * (X(0) + Z(0) * Z(1)))]), 1),
            "do not commute",
        ),
    ],
)
def test_invalid_sequence_is_rejected(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()
