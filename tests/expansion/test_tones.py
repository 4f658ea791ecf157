"""Drives of several independent frequencies."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings, strategies as st
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from sympy import cos, sin

import symfloq as sf
from symfloq import X, Y, Z, t

w1, w2, A, B, h = sympy.symbols("w1 w2 A B h")
TWO_TONES = h * Z(0) + A * cos(w1 * t) * X(0) + B * cos(w2 * t) * Y(0)


def create_random_model(seed):
    rng = np.random.default_rng(seed)
    words = [X(0), Y(0), Z(1), X(0) * Y(1), Z(0) * X(1), Y(1)]
    functions = [1, cos(w1 * t), sin(w1 * t), sin(w2 * t), cos((w1 + w2) * t)]
    return sum(
        f * int(rng.integers(1, 5)) * words[k] / 4
        for f in functions
        for k in rng.integers(6, size=2)
    )


def test_two_tones_renormalize_field_independently():
    series = sf.expand(TWO_TONES, 2, "van_vleck")
    assert series.frequencies == (w1, w2) and "frequencies w1, w2" in repr(series)
    assert series.hamiltonian == h * (1 - A**2 / w1**2 - B**2 / w2**2) * Z(0)


@pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])
def test_tones_without_low_resonance_equal_commensurate_drive(gauge):
    model, values = create_random_model(0), {w1: 17, w2: 29}
    tones, periodic = sf.expand(model, 2, gauge), sf.expand(model.subs(values), 2, gauge)
    assert tones.hamiltonian.subs(values) == periodic.hamiltonian
    assert tones.kick.subs(values) == periodic.kick


@settings(max_examples=3)
@given(st.integers(0, 1000), st.sampled_from(["magnus", "van_vleck"]))
def test_error_falls_with_each_order(seed, gauge):
    series = sf.expand(create_random_model(seed), 2, gauge)
    checks = [series.check({w1: scale, w2: scale * 2.618034}) for scale in (100, 200)]
    slopes = np.log2(np.divide(checks[0].errors, checks[1].errors))
    assert np.all(slopes > np.arange(3) - 0.2)


def test_incommensurate_numbers_follow_direct_evolution():
    model = TWO_TONES.subs({w1: 30, w2: 30 * sympy.sqrt(2), A: 2, B: 3, h: 1}) + sin(30 * t) * Z(0)
    series, matrix = sf.expand(model, 4, "van_vleck"), model.lambdify([t])
    exact = solve_ivp(lambda s, y: -1j * matrix(s) @ y, (0, 3), [1, 0j], rtol=1e-10, atol=1e-12)
    start, end = (expm(-1j * series.kick.matrix({t: time})) for time in (0, 3))
    predicted = end @ expm(-3j * series.hamiltonian.matrix()) @ start.conj().T
    assert np.abs(predicted[:, 0] - exact.y[:, -1]).max() < 1e-4


def test_infinite_chain_equals_ring():
    chain = sf.Chain().sum(Z(0) * Z(1) + TWO_TONES)
    series, ring = sf.expand(chain, 2, "van_vleck"), sf.Chain(5)
    assert series.hamiltonian.on(ring) == series.on(ring).hamiltonian


def test_check_reports_near_resonance_and_refuses_exact_one(tmp_path):
    series, values = sf.expand(TWO_TONES, 2, "van_vleck"), {A: 1, B: 1, h: 1, w1: 20}
    assert not series.check(values | {w2: 33}).resonances
    check = series.check(values | {w2: 20.5})
    assert check.resonances == (("w1 - w2", 0.5),) and "|w1 - w2| = 0.5" in repr(check)
    for result in (check, series):
        sf.save(result, tmp_path / "result.json")
        assert repr(sf.load(tmp_path / "result.json")) == repr(result)
    with pytest.raises(sf.InputError, match="w1 - w2 is zero"):
        series.check(values | {w2: 20})
