"""Learning drives whose amplitudes cancel when multiplied out."""

import numpy as np
import pytest
from scipy.integrate import quad

import symfloq as sf

AMPLITUDES = {
    "1/(1.1 + cos(5*t))^8/1e8": lambda c: (1.1 + c) ** -8 / 1e8,
    "(1 + cos(5*t))^8/(1.1 + cos(5*t))^8": lambda c: ((1 + c) / (1.1 + c)) ** 8,
}


@pytest.mark.parametrize("text", AMPLITUDES)
def test_commuting_drive_has_its_mean_as_hamiltonian(text):
    frame = sf.learn(sf.parse(f"{text}*(X0 + Y0/2)"))
    mean = quad(lambda angle: AMPLITUDES[text](np.cos(angle)), 0, np.pi)[0] / np.pi
    expected = mean * (sf.X(0) + sf.Y(0) / 2).matrix()
    np.testing.assert_allclose(frame.hamiltonian, expected, atol=1e-8)
