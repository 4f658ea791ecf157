"""Heating rates, against a dense golden rule that shares no code with them."""

from functools import cache

import numpy as np
import pytest
import sympy
from scipy.linalg import expm
from sympy import cos, sin

import symfloq as sf
from symfloq import X, Y, Z, t

FREQUENCY, BROADENING = 5.0, 0.7
PERIOD = 2 * np.pi / FREQUENCY
RING, chain = sf.Chain(6), sf.Chain()
STATIC = chain.sum(0.6 * Z(0) * Z(1) + 0.5 * X(0) + 0.4 * Z(0) + 0.3 * X(0) * Y(1))
SMOOTH = STATIC + chain.sum(1.2 * cos(5 * t) * X(0) + 0.3 * sin(10 * t) * Z(0) * Y(1))
FIELD = chain.sum(X(0) + 0.4 * Y(0))
STEPS = sf.sequence([(STATIC + FIELD, sympy.pi / 10), (STATIC - FIELD / 3, 3 * sympy.pi / 10)])


def compute_reference(static, samples, beta, relaxing=None):
    """The rate for the static matrix, from H_r at equally spaced midpoints of the period."""
    energies, states = np.linalg.eigh(static)
    populations = np.exp(-beta * energies) / np.exp(-beta * energies).sum()
    phases, times = (np.arange(len(samples)) + 0.5) / len(samples), np.linspace(0, 1, 201)
    gaps, sums = np.linspace(-80, 40, 6001), []
    for broadening in (BROADENING, 2 * BROADENING):
        length = 3 * np.pi / 5**0.5 / broadening
        kernel = abs(np.exp(1j * length * np.outer(gaps, times)) @ np.sin(np.pi * times) ** 3) ** 2
        kernel /= np.trapezoid(kernel, gaps)
        power = 0
        for m in range(1, 5):
            harmonic = np.tensordot(np.exp(2j * np.pi * m * phases), samples, 1) / len(samples)
            weights = abs(states.conj().T @ harmonic @ states) ** 2 * populations
            deltas = np.interp(energies[:, None] - energies - m * FREQUENCY, gaps, kernel)
            power += m * FREQUENCY * (1 - np.exp(-beta * m * FREQUENCY)) * np.sum(weights * deltas)
        sums.append(2 * np.pi * power)
    levels = energies if relaxing is None else (states.conj().T @ relaxing @ states).diagonal().real
    return sums[0] * (sums[0] / sums[1]) ** (1 / 3) / (levels.mean() - populations @ levels)


def sample_dressed(hamiltonian, kick, count):
    """e^(iK) H e^(-iK) + i (d e^(iK)/dt) e^(-iK), by a central difference."""
    samples = []
    for time in (np.arange(count) + 0.5) * PERIOD / count:
        before, rotation, after = (expm(1j * kick(time + step)) for step in (-1e-5, 0, 1e-5))
        derivative = (after - before) / 2e-5
        samples.append((rotation @ hamiltonian(time) + 1j * derivative) @ rotation.conj().T)
    return np.array(samples)


@cache
def dress_model(model, order):
    finite = model.on(RING)
    series = sf.expand(finite, order, "van_vleck")
    matrices = [lambda time, part=part: part.matrix({t: time}, 6) for part in (finite, series.kick)]
    return series.hamiltonian.matrix(), sample_dressed(*matrices, 16 if model is SMOOTH else 48)


@pytest.mark.parametrize("beta", [0, 0.3, -0.2])
@pytest.mark.parametrize(("model", "order"), [(SMOOTH, 0), (SMOOTH, 2), (STEPS, 1)])
def test_exact_sum_matches_dense_golden_rule(model, order, beta):
    result = sf.compute_heating_rate(model.on(RING), order=order, beta=beta, broadening=BROADENING)
    expected = compute_reference(*dress_model(model, order), beta or 1e-6)
    assert result.rate == pytest.approx(expected, rel=0.01)
    assert result.rate == pytest.approx(sum(result.harmonic_rates))
    assert (result.samples, result.sampling_error, result.size_error) == (0, 0, None)


@pytest.mark.parametrize(("model", "order", "beta"), [(SMOOTH, 2, 0.3), (STEPS, 1, 0)])
def test_random_vectors_match_exact_sum_within_their_error(model, order, beta):
    arguments = {"order": order, "beta": beta, "broadening": 1.5}
    expected = sf.compute_heating_rate(model.on(sf.Chain(8)), **arguments)
    actual = sf.compute_heating_rate(model.on(sf.Chain(8)), samples=4, **arguments)
    assert abs(actual.rate - expected.rate) < 2 * actual.sampling_error < 0.25 * expected.rate


@pytest.mark.parametrize("generator", [0.2 * FIELD, 0.44 * chain.sum(X(0))])
def test_pulse_is_the_limit_of_a_short_step(generator):
    def compute_rate(duration):
        kick = (generator / duration, duration) if duration else sf.pulse(generator)
        model = sf.sequence([(STATIC, sympy.Rational(1, 2)), kick, (STATIC, sympy.Rational(3, 4))])
        return sf.compute_heating_rate(model.on(RING), order=1, broadening=BROADENING).rate

    assert compute_rate(0) == pytest.approx(compute_rate(sympy.Rational(1, 10**5)), rel=5e-3)


def test_coinciding_pulses_act_in_their_order():
    def compute_rate(gap):
        first, second = sf.pulse(0.25 * FIELD), sf.pulse(0.2 * chain.sum(Z(0)))
        steps = [second, (STATIC, sympy.Rational(5, 4)), first, *([(STATIC, gap)] if gap else [])]
        model = sf.sequence(steps).on(RING)
        return sf.compute_heating_rate(model, order=2, broadening=BROADENING).rate

    assert compute_rate(0) == pytest.approx(compute_rate(sympy.Rational(1, 10**5)), rel=0.03)


def test_ideal_pulses_give_the_rate_of_the_toggled_drive():
    even, odd = RING.sum(0.6 * Z(0) * Z(1) + 0.5 * X(0)), RING.sum(0.4 * Z(0) + 0.3 * X(0) * Y(1))
    echo = sf.sequence([(even + odd, sympy.pi / 5), sf.pulse(sympy.pi / 2 * RING.sum(X(0)))])
    toggled = sf.sequence([(even + odd, sympy.pi / 5), (even - odd, sympy.pi / 5)])
    actual, expected = (
        sf.compute_heating_rate(model, order=1, broadening=BROADENING) for model in (echo, toggled)
    )
    assert actual.rate == pytest.approx(expected.rate, rel=1e-6)


def test_conserved_field_does_not_change_the_rate():
    hopping = RING.sum(0.5 * (X(0) * X(1) + Y(0) * Y(1) + Z(0) * Z(1)) + 0.3 * Z(0) * Z(2))
    model = hopping + 0.4 * cos(5 * t) * RING.sum(Z(0) * Z(1))
    without, with_field = (
        sf.compute_heating_rate(model + field * RING.sum(Z(0)), order=1, broadening=BROADENING)
        for field in (0, 2)
    )
    assert with_field.rate == pytest.approx(without.rate, rel=1e-3)


def test_bosons_match_dense_linear_response():
    a = [sf.Boson(site) for site in range(4)]
    hopping = sum((0.5 + 0.1j * k) * a[k].dagger() * a[k + 1] for k in range(3))
    static = hopping + hopping.dagger() + sum(0.6 * b.dagger() ** 2 * b**2 for b in a)
    drive = 0.2 * (a[0] + a[0].dagger()) * a[2].dagger() * a[2] + 0.1 * (a[3] + a[3].dagger())
    result = sf.compute_heating_rate(
        static + cos(5 * t) * drive, order=0, boson_levels=3, broadening=BROADENING
    )
    amplitudes = np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12)
    samples = np.multiply.outer(amplitudes, drive.matrix(boson_levels=3))
    expected = compute_reference(static.matrix(boson_levels=3), samples, 1e-6)
    assert result.rate == pytest.approx(expected, rel=1e-3)


def test_learned_frame_matches_dense_golden_rule():
    model = (STATIC + 1.2 * cos(5 * t) * chain.sum(X(0))).on(sf.Chain(5))
    with pytest.warns(match="reach 0 cannot lower"):
        frame = sf.learn(model, reach=0, progress=False)
    samples = frame.dressed((np.arange(16) + 0.5) * PERIOD / 16)
    result = sf.compute_heating_rate(model, frame=frame, broadening=BROADENING)
    assert result.rate == pytest.approx(
        compute_reference(frame.hamiltonian, samples, 1e-6), rel=0.01
    )


def test_local_frame_matches_dense_golden_rule():
    model = STATIC + sympy.Symbol("A") * cos(5 * t) * chain.sum(X(0))
    frame = sf.learn(model, {"A": 1.2}, reach=0, progress=False)
    hamiltonian, kick = model.subs({"A": 1.2}).on(RING), frame.kick_operator.on(RING)
    samples = sample_dressed(*(lambda s, a=a: a.matrix({t: s}) for a in (hamiltonian, kick)), 16)
    expected = compute_reference(frame.hamiltonian.on(RING).matrix(), samples, 1e-6)
    result = sf.compute_heating_rate(model, frame=frame, sites=6, broadening=BROADENING)
    assert result.rate == pytest.approx(expected, rel=0.01)
    with pytest.raises(sf.InputError, match="other values"):
        sf.compute_heating_rate(model, {"A": 1}, frame=frame, sites=6)


def test_infinite_model_has_the_error_of_a_smaller_lattice(tmp_path):
    options = {"order": 1, "broadening": BROADENING}
    result = sf.compute_heating_rate(SMOOTH, sites=sf.Chain(7, periodic=False), **options)
    smaller = sf.compute_heating_rate(SMOOTH.on(sf.Chain(5, periodic=False)), **options)
    assert result.size_error == pytest.approx(abs(result.rate - smaller.rate))
    assert result.error > max(result.size_error, result.broadening_error)
    sf.save(result, tmp_path / "rate.json")
    assert sf.load(tmp_path / "rate.json") == result
    assert f"{result.rate:.3e}" in str(result)
    assert sf.plot(result).axes[0].lines[0].get_ydata()[-1] == pytest.approx(np.exp(-3))


def test_drive_that_the_frame_removes_does_not_heat():
    model = RING.sum(X(0) * X(1) + Y(0) * Y(1) + 0.7 * Z(0) * Z(2) + 2 * cos(5 * t) * Z(0))
    assert sf.compute_heating_rate(model, order=1).rate == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SMOOTH.on(sf.Chain(3)), "levels within the broadening"),
        (sf.Chain(7).sum(Z(0) + 0.1 * cos(2 * t) * X(0)), "isolated lines"),
        (sf.Chain(8).sum(Z(0) + 0.1 * cos(3.1 * t) * X(0)), "in a gap"),
    ],
)
def test_sparse_spectrum_is_refused(model, message):
    with pytest.raises(sf.ConvergenceError, match=f"too sparse.*{message}") as caught:
        sf.compute_heating_rate(model, order=0)
    assert "NOT a rate" in str(caught.value.best)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (STATIC, {}, "no drive"),
        (SMOOTH, {"broadening": 0}, "broadening must be positive"),
        (SMOOTH, {"beta": np.inf}, "beta"),
        (SMOOTH, {"samples": 0}, "samples"),
        (SMOOTH, {"order": -1}, "order"),
        (SMOOTH, {"sites": 40}, "memory"),
        (SMOOTH, {"frame": "learned"}, "frame must come from"),
        (SMOOTH, {"frame": sf.expand(SMOOTH, 0), "order": 1}, "not both"),
        (SMOOTH, {"frame": sf.expand(SMOOTH + FIELD, 0)}, "another Hamiltonian"),
        (sf.Square().sum(cos(t) * X(0, 0)), {}, "Square"),
        (cos(t) * X(0), {}, "constant"),
    ],
)
def test_invalid_input_names_its_cause(model, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.compute_heating_rate(model, **options)
