"""Drives whose amplitudes cancel when multiplied out, against an ODE solver."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import symfloq as sf

X, Y, Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
AMPLITUDES = {
    "1/(1.1 + cos(t))^8/1e8": lambda t: (1.1 + np.cos(t)) ** -8 / 1e8,
    "1/(1.01 + cos(t))^8/1e16": lambda t: (1.01 + np.cos(t)) ** -8 / 1e16,
    "(1 + cos(t))^8/(1.01 + cos(t))^8": lambda t: ((1 + np.cos(t)) / (1.01 + np.cos(t))) ** 8,
    "1e16*(1 - exp(cos(t)/100))^8": lambda t: 1e16 * np.expm1(np.cos(t) / 100) ** 8,
}


def integrate_unitary(amplitude, duration):
    def compute_derivative(time, state):
        return (-1j * (0.3 * Z + amplitude(time) * (X + Y / 2)) @ state.reshape(2, 2)).ravel()

    initial = np.eye(2, dtype=complex).ravel()
    options = {"rtol": 1e-12, "atol": 1e-13, "max_step": duration / 100}
    solution = solve_ivp(compute_derivative, (0, duration), initial, "DOP853", **options)
    return solution.y[:, -1].reshape(2, 2)


def create_model(amplitude):
    return sf.parse(f"0.3*Z0 + {amplitude}*(X0 + Y0/2)")


@pytest.mark.parametrize("text", AMPLITUDES)
def test_floquet_matches_ode_solver(text, tmp_path):
    frame = sf.floquet(create_model(text))
    expected = integrate_unitary(AMPLITUDES[text], 2 * np.pi)
    np.testing.assert_allclose(expm(-2j * np.pi * frame.hamiltonian), expected, atol=1e-10)
    sf.save(frame, tmp_path / "frame.json")
    loaded = sf.load(tmp_path / "frame.json")
    np.testing.assert_allclose(loaded.kick([3.0]), frame.kick([3.0]), atol=1e-10)


def test_harmonics_cancelling_within_step_keep_accuracy():
    sequence = sf.sequence([(create_model("1e18*sin(t)^8"), 0.01), (sf.Z(0), 1)])
    expected = expm(-1j * Z) @ integrate_unitary(lambda t: 1e18 * np.sin(t) ** 8, 0.01)
    np.testing.assert_allclose(
        expm(-1.01j * sf.floquet(sequence).hamiltonian), expected, atol=1e-10
    )


def test_branch_follows_mean_of_narrow_peak():
    frame = sf.floquet(sf.parse("3*sqrt(1.0001^2 - 1)/(1.0001 + cos(t))*Z0 + 0.2*Z0"))
    np.testing.assert_allclose(frame.hamiltonian, 3.2 * Z, atol=1e-9)


def test_peak_past_action_limit_names_the_limit():
    with pytest.raises(sf.TooLargeError, match="limit of 1e"):
        sf.floquet(sf.parse("Z0 + X0/(1.01 + cos(t))^8/1e8"))
