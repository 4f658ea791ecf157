import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.linalg import expm, logm
from sympy import besselj, cos, exp, pi, sin, sqrt

import symfloq as sf
from symfloq import X, Y, Z, sequences, t

J, h, T, tau, eps, delta, beta, gamma = sympy.symbols("J h T tau epsilon delta beta gamma")
DIPOLAR = 2 * Z(0) * Z(1) - X(0) * X(1) - Y(0) * Y(1)
GENERIC = X(0) * Y(1) + Z(0) / 2 + Z(0) * Z(1) / 3 + Y(1) / 5


def compute_average(sequence, order=0):
    return sf.expand(sequence, order).hamiltonian


def test_ideal_sequences_have_their_known_averages():
    for build in (sequences.hahn, sequences.cpmg, sequences.xy4, sequences.xy8):
        assert compute_average(build(h * Z(0) + J * Z(0) * Z(1), tau)) == J * Z(0) * Z(1)
    chain = sf.Chain()
    H = chain.sum(J * DIPOLAR + h * Z(0))
    assert compute_average(sequences.wahuha(H, tau)) == chain.sum(h * (X(0) + Y(0) + Z(0)) / 3)
    assert compute_average(sequences.mrev8(H, tau)) == chain.sum(h * (X(0) + Z(0)) / 3)


def test_bb1_cancels_amplitude_error_through_second_order():
    expansion = sf.expand(
        sequences.bb1(0 * Z(0), tau, amplitude_error=eps, controls=(X(0) / 2, Y(0) / 2)), 2
    )
    assert expansion.hamiltonian_term(0) == expansion.hamiltonian_term(1) == 0
    assert expansion.hamiltonian_term(2) != 0


def test_c7_has_the_known_double_quantum_scaling_factor():
    angle = 2 * pi * t / T + gamma
    coupling = sin(beta) ** 2 * cos(2 * angle) / 2 - sin(2 * beta) * cos(angle) / sqrt(2)
    average = compute_average(sequences.c7(coupling * DIPOLAR / 4, T))
    element = average.matrix({beta: 0.4, gamma: 1.1})[0, 3]
    expected = 343 * abs(1j + np.exp(1j * np.pi / 14)) / (520 * np.pi * np.sqrt(2)) * np.sin(0.8)
    assert abs(element) == pytest.approx(expected / 2)
    assert len(average.words) == 4


@pytest.mark.parametrize("order", [5, 7, 9, 15, 35])
def test_sum_of_roots_of_unity_is_reduced(order):
    total = sum(cos(2 * pi * k / order) * X(0) for k in range(1, order))
    assert (pi**4 * total).coefficient(X(0)) == -(pi**4)


def test_symbolic_phase_error_of_finite_pulses_is_detected():
    axes = [X(0), cos(delta) * Y(0) - sin(delta) * X(0)] * 2
    steps = [
        step for axis in axes for step in ((h * Z(0), T), (h * Z(0) + pi / 2 / tau * axis, tau))
    ]
    average = compute_average(sf.sequence(steps))
    assert average == compute_average(sequences.xy4(h * Z(0), T, width=tau, phase_error=delta))
    assert average.coefficient(Z(0)).subs({delta: 0.1, T: 1, tau: 0.5}) == pytest.approx(
        np.sin(0.1) / 3  # Each pair of pulses is exp(-i·delta·Z), and lasts 3.
    )


def test_sine_squared_pulse_has_a_bessel_function():
    drive = sf.sequence([(h * Z(0) + 2 * pi / T * sin(pi * t / T) ** 2 * X(0), T)])
    assert compute_average(drive) == h * besselj(1, 1) * Z(0)


@pytest.mark.parametrize(
    ("shape", "envelope"),
    [
        ("gaussian", lambda s: np.exp(-18 * (s - 0.5) ** 2) / 0.4166434815805),
        ("sin2", lambda s: 2 * np.sin(np.pi * s) ** 2),
        (1 + np.cos(np.pi * (np.arange(4) + 0.5) / 4) / 2, lambda s: 1 + np.cos(np.pi * s) / 2),
        (t, lambda s: 2 * s),
    ],
    ids=["gaussian", "sin2", "samples", "ramp"],
)
def test_shaped_pulse_error_has_the_slope_of_its_order(shape, envelope):
    flip = sf.pulse(pi / 2 * X(0), duration=T, shape=shape, background=GENERIC)
    expansion = sf.expand(sf.sequence([(GENERIC, T), flip]), 2)
    H, control, errors = GENERIC.matrix(), np.pi / 2 * X(0).matrix(sites=2), []
    for scale in (0.02, 0.01):

        def compute_rate(s, U, scale=scale):
            return -1j * ((scale * H + envelope(s) * control) @ U.reshape(4, 4)).ravel()

        start = expm(-1j * scale * H).ravel()
        solution = solve_ivp(compute_rate, (0, 1), start, "DOP853", rtol=1e-13, atol=1e-13)
        U = solution.y[:, -1].reshape(4, 4)
        exact = 1j * logm(-U @ U) / (4 * scale)
        series = (expansion.to_order(n).hamiltonian.matrix({T: scale}) for n in range(3))
        errors.append([np.linalg.norm(matrix - exact) for matrix in series])
    np.testing.assert_allclose(np.log2(np.divide(*errors)), [1, 2, 3], atol=0.1)
    comparison = expansion.compare_exact({T: 0.01})
    np.testing.assert_allclose(comparison.exact_hamiltonian, exact, atol=1e-9)


def test_kick_of_shaped_pulse_has_the_slope_of_its_order():
    drive = sequences.hahn(Z(0) + Y(0) / 3, T, width=T, shape="sin2", amplitude_error=T)
    expansion = sf.expand(drive, 1, "van_vleck")
    coarse, fine = (expansion.check({T: x}).evolution_errors for x in (0.004, 0.002))
    np.testing.assert_allclose(np.log2(np.divide(coarse, fine)), [1, 2], atol=0.1)


def test_results_are_saved_and_plotted(tmp_path):
    drive = sequences.wahuha(sf.Chain().sum(h * Z(0)), T, width=T, shape="sin2")
    expansion = sf.expand(drive, 0)
    table, values = expansion.compute_toggling_table(Z(0)), {h: 1, T: 0.01}
    assert table.operators[::2] == (Z(0), Y(0), X(0), Y(0), Z(0))
    comparison = expansion.compare_exact(values, sf.Chain(2))
    for result in (drive, table, comparison):
        sf.save(result, tmp_path / "result.json")
        assert repr(sf.load(tmp_path / "result.json")) == repr(result)
        assert sf.plot(result).axes
    sf.save(drive, tmp_path / "drive.json")
    assert sf.load(tmp_path / "drive.json") == drive


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "sinc"}, "shape must be one of"),
        ({"shape": [1, -1]}, "mean of zero"),
        ({"shape": exp(-J * t**2)}, "a number for J"),
        ({"phase_error": [0.1]}, "1 entries for 4 pulses"),
        ({"amplitude": 1}, "unknown option"),
        ({"width": -1}, "negative duration"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(sf.InputError, match=message):
        sequences.xy4(Z(0), T, **options)


def test_c7_with_symbolic_angles_converges_at_first_order():
    angle = 2 * pi * t / T + gamma
    coupling = sin(beta) ** 2 * cos(2 * angle) - sin(2 * beta) * cos(angle)
    sequence = sequences.c7(J * (coupling * DIPOLAR + Z(0) / 3), T)
    average, errors = compute_average(sequence, 1), []
    for strength in (0.02, 0.01):
        values = {beta: 0.7, gamma: 1.1, J: strength, T: 1}
        expected = sf.floquet(sequence, values).propagator
        errors.append(np.linalg.norm(expm(-2j * average.matrix(values)) - expected))
    assert errors[0] / errors[1] == pytest.approx(8, rel=0.1)
