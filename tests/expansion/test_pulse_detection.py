"""The large part of a pulse does not depend on how its duration is written."""

import pytest
import sympy
from sympy import pi

import symfloq as sf
from symfloq import X, Y, Z, t

tau, epsilon = sympy.symbols("tau epsilon")
H = Z(0) * Z(1) + 0.7 * Z(0) + 0.2 * X(0) * Y(1)
SPIN_X, SPIN_Y = X(0) + X(1), Y(0) + Y(1)


@pytest.mark.parametrize(("weight", "cycles"), [(0.44, 1), (-0.49, 1), (0.6, 4), (pi / 8, 8)])
def test_kick_below_one_half_is_small_unless_it_is_an_exact_turn(weight, cycles):
    expansion = sf.expand(sf.sequence([(H, tau), sf.pulse(weight * SPIN_X)]), 2)
    assert expansion.cycles == cycles and expansion.check({tau: 0.1}).errors[2] < 0.03


@pytest.mark.parametrize(
    ("generator", "cycles"),
    [(0.97 * pi / 2 * SPIN_X, 2), (pi / 3 * SPIN_X, 3), (pi / 8**0.5 * (SPIN_X + SPIN_Y), 2)],
)
def test_finite_pulse_of_numerical_duration_is_detected(generator, cycles, tmp_path):
    drive = sf.sequence([(H, 0.05), sf.pulse(generator, duration=0.01, background=H)])
    sf.save(drive, tmp_path / "drive.json")
    loaded = sf.load(tmp_path / "drive.json")
    assert loaded == drive
    expansion = sf.expand(loaded, 1)
    assert expansion.cycles == cycles and expansion.check().errors[1] < 0.02


@pytest.mark.parametrize("envelope", [1, 2 * sympy.sin(pi * t / tau) ** 2])
def test_values_keep_the_toggling_frame_of_a_step(envelope):
    drive = sf.sequence([(H + envelope * (1 + epsilon) * pi / 2 / tau * SPIN_X, tau), (H, 5 * tau)])
    values = {tau: 0.01, epsilon: 0.03}
    expected = sf.expand(drive, 0).hamiltonian.matrix(values)
    assert sf.expand(drive, 0, values=values).hamiltonian.matrix() == pytest.approx(expected)
