"""The exact form of a periodic Hamiltonian, and the validation of times."""

import pytest
import sympy
import torch
from dense_oracle import Omega
from sympy import cos, pi, sign, sin

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.algebra.coefficients.evaluation import PointEvaluator
from symfloq.drives.periodic import PeriodicHamiltonian, detect_frequency


def test_exact_and_numerical_frequencies_agree():
    H = cos(2 * Omega * t / 3) * X(0) + sympy.exp(sin(Omega * t)) * Y(0)
    frequency, max_harmonic = detect_frequency(H)
    assert (str(frequency), max_harmonic) == ("Omega/3", 3)
    assert detect_frequency(H, evaluate=PointEvaluator({"Omega": -6})) == (2, 3)
    assert detect_frequency(H, sf.Operator.from_value(Omega / 6))[1] == 6
    assert detect_frequency(Z(0)) == (None, 0)


def test_square_wave_becomes_pieces():
    periodic = PeriodicHamiltonian.from_model(Z(0) + sign(cos(2 * t)) * Y(0))
    assert periodic.pieces == (Z(0) + Y(0), Z(0) - Y(0), Z(0) + Y(0))
    assert periodic.breaks == [0, pi / 4, 3 * pi / 4, pi]


def test_pulses_are_separate_from_pieces():
    model = sf.sequence([(X(0), 2), sf.pulse(Z(0)), (Z(0), 0), (t * Y(0), 1)])
    periodic = PeriodicHamiltonian.from_model(model)
    assert (periodic.pieces, periodic.durations) == ((X(0), t * Y(0)), [2, 1])
    assert periodic.pulses == [sf.pulse(Z(0))]


def test_duration_name_is_escaped_in_latex():
    latex = sf.sequence([(X(0), sympy.Symbol("a%b")), sf.pulse(Z(0))]).latex()
    assert latex.count("%") == latex.count(r"\%") == 2


def test_times_that_require_gradients_are_rejected():
    frame, times = sf.floquet(cos(t) * X(0)), torch.ones(2, requires_grad=True)
    for method in (frame.kick, frame.evolution, frame.drive.evaluate_hamiltonian):
        with pytest.raises(sf.InputError, match="requires a gradient"):
            method(times)
