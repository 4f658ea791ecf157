import pickle

import numpy as np
import pytest
import qutip
import scipy.linalg
import scipy.special
import sympy
from dense_oracle import POINT, Omega, a, create_random_drive, draw_operators
from hypothesis import given, settings

import symfloq as sf
from symfloq import X, Y, Z, t

VALUES = {symbol: value for symbol, value in POINT.items() if symbol != t}
few_examples = settings(max_examples=12)


@few_examples
@given(draw_operators((1, 0.5, 1.5)))
def test_round_trip_matches_dense_matrix(pair):
    A, matrix = pair
    actual = qutip.QobjEvo(sf.to_qutip(A, VALUES, 3))(POINT[t])
    assert actual.dims == [[3, 2, 4]] * 2
    np.testing.assert_allclose(actual.full(), matrix, atol=1e-12)
    np.testing.assert_allclose(sf.from_qutip(actual).matrix(sites=3), matrix, atol=1e-12)


def test_from_qutip_recovers_time_dependence():
    H = create_random_drive(30).subs({Omega: 2.5})
    assert sf.from_qutip(sf.to_qutip(H), frequency=2.5) == H
    raising = qutip.tensor(qutip.sigmap(), qutip.sigmay())
    listed = [qutip.tensor(qutip.qeye(2), qutip.sigmaz()), [raising, "a*np.exp(-1j*Omega*t)"]]
    assert sf.from_qutip(listed) == Z(1) + a * sympy.exp(-sympy.I * Omega * t) * sf.Sp(0) * Y(1)
    with pytest.raises(sf.InputError, match="no sum of the first 31 harmonics"):
        sf.from_qutip(sf.to_qutip(H), frequency=2.4)


def test_sequence_converts_to_periodic_qobjevo():
    actual = sf.to_qutip(sf.sequence([(X(0) * Y(1), a), (Z(0), 1)]), {a: 2})
    np.testing.assert_array_equal(actual(3.5).full(), (X(0) * Y(1)).matrix())
    np.testing.assert_array_equal(actual(2.5).full(), Z(0).matrix(sites=2))


@pytest.mark.parametrize("scale", [1e-24, 1e-11, 1])
def test_small_coefficients_are_kept(scale):
    H = scale * Z(0) + 1e-25 * sympy.cos(t) * X(0) + 1e-25 * sympy.sin(t) * Y(0)
    converted, expected = pickle.loads(pickle.dumps(sf.to_qutip(H))), H.matrix({t: 0.4})
    np.testing.assert_allclose(converted(0.4).full(), expected, rtol=1e-14)
    np.testing.assert_allclose(sf.to_qutip(H, {t: 0.4}).full(), expected, rtol=1e-14)


def test_small_coefficients_survive_solver_and_round_trip():
    H = 1e-24 * (1 + sympy.cos(1e-24 * t)) * X(0)
    state = qutip.sesolve(sf.to_qutip(H), qutip.basis(2, 0), [0, 1e24]).final_state
    angle = 1 + np.sin(1)
    np.testing.assert_allclose(state.full()[:, 0], [np.cos(angle), -1j * np.sin(angle)], atol=1e-5)
    assert sf.from_qutip(sf.to_qutip(H), frequency=1e-24) == H


@pytest.mark.parametrize("method", ["adams", "dop853", "vern7", "lsoda"])
@pytest.mark.parametrize(("detuning", "width"), [(0, 1e-4), (0.3, 1e-4), (0, 1), (0.01, 1e-6)])
def test_solver_resolves_narrow_pulse(method, detuning, width):
    steps = [(detuning * Z(0), 10), (np.pi / 3 / width * X(0), width), (detuning * Z(0), 10)]
    expected = np.array([1, 0])
    for operator, duration in steps * 2:
        expected = scipy.linalg.expm(-1j * duration * operator.matrix(sites=1)) @ expected
    H, times = sf.to_qutip(sf.sequence(steps)), [0, 40 + 2 * width]
    state = qutip.sesolve(H, qutip.basis(2, 0), times, options={"method": method}).final_state
    np.testing.assert_allclose(state.full()[:, 0], expected, atol=1e-4)
    np.testing.assert_array_equal(H(15).full(), (detuning * Z(0)).matrix(sites=1))


def test_backward_evolution_resolves_narrow_pulse():
    H = sf.to_qutip(sf.sequence([(0, 10), (1000 * X(0), 1e-3), (0, 10)]))
    state = qutip.sesolve(H, qutip.basis(2, 0), [20, 0]).final_state
    np.testing.assert_allclose(state.full()[:, 0], [np.cos(1), 1j * np.sin(1)], atol=1e-3)


def test_master_equation_resolves_pulse_after_stationary_state():
    H = sf.to_qutip(sf.sequence([(Z(0), 10), (5 * Z(0), 1), (np.pi * 500 * X(0), 1e-3), (Z(0), 9)]))
    solver = qutip.MESolver(H)
    for times, expected in (([0, 20], -1), ([0, 5], 1), ([15, 35], -1)):
        result = solver.run(qutip.fock_dm(2, 0), times, e_ops=[qutip.sigmaz()])
        assert result.expect[0][-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (sympy.exp(-(((t - 10) * 10**4) ** 2)), np.sqrt(np.pi) * 1e-4),
        (sympy.sech(1000 * (t - 7)) ** 2, 2e-3),
        (1 / (1 + (10**4 * (t - 10)) ** 2), 2e-4 * np.arctan(1e5)),
        (sympy.Heaviside(t - 10) - sympy.Heaviside(t - 10.001), 1e-3),
        (sympy.exp(-(10**4) * (1 + sympy.cos(t))), 6 * np.pi * scipy.special.ive(0, 1e4)),
    ],
)
@pytest.mark.parametrize("is_sequence", [False, True])
def test_solver_resolves_narrow_peak(shape, area, is_sequence):
    # QuTiP's default method is of low order across a jump.
    H, tolerance = shape / area * X(0), 1e-3 if shape.has(sympy.Heaviside) else 1e-4
    if is_sequence and not shape.has(sympy.Heaviside):
        H = sf.sequence([(H, 21)])
    state = qutip.sesolve(sf.to_qutip(H), qutip.basis(2, 0), [0, 20]).final_state
    np.testing.assert_allclose(state.full()[:, 0], [np.cos(1), -1j * np.sin(1)], atol=tolerance)


@pytest.mark.filterwarnings("ignore:.*(cython|Cython)")
@pytest.mark.parametrize(
    "text",
    [
        "np.sinc(t)",
        "np.e**(-t)",
        "I*cos(E*t) + X0 * e",
        "real(exp(1j*I*t)) + 2*imag((1 + 2j)*t) + conj(exp(2j*t))",
        "spe.jv(1, t) + spe.j0(I) + spe.erfc(t) + zerf(t)",
        "norm(t + 2j) + arg(t - 1j) + abs(t + 1j) + log10(t + 1) + np.arctan2(t, E)",
        "(t > 0.5)*(t <= 2) + (3 if 1 < t < 2 else -t) + np.heaviside(t - 1, 0.5) + t % 0.3",
        " -t**2/3 + 2**-t + np.pi",
    ],
)
def test_string_coefficient_has_qutip_meaning(text):
    arguments = {"I": 0.7, "E": 1.3, "X0": 0.2, "e": -0.4}
    expected = qutip.coefficient(text.strip(), args=arguments)
    A = sf.from_qutip([qutip.sigmax(), text])
    values = {name: arguments[name] for name in A.parameters}
    for time in (0.4, 1.7):
        assert A.matrix(values | {t: time})[0, 1] == pytest.approx(expected(time), rel=1e-13)


@pytest.mark.parametrize("end", [2 * np.pi, 20])
def test_sampled_cosine_is_recovered(end):
    times, expected = np.linspace(0, end, 101), 0.3 * Z(0) + sympy.cos(t) * X(0)
    for coefficient in (np.cos(times), lambda t: np.cos(t)):
        terms = [0.3 * qutip.sigmaz(), [qutip.sigmax(), coefficient]]
        assert sf.from_qutip(terms, frequency=1, tlist=times) == expected
        assert sf.from_qutip(qutip.QobjEvo(terms, tlist=times), frequency=1) == expected
        with pytest.raises(sf.InputError, match="no sum of the first 31 harmonics"):
            sf.from_qutip(terms, frequency=1.1, tlist=times)


def test_solver_resolves_peak_made_of_harmonics():
    H, angle = sympy.sin(t / 2) ** 40 * X(0), 2 * scipy.special.beta(20.5, 0.5)
    state = qutip.sesolve(sf.to_qutip(H), qutip.basis(2, 0), [0, 7]).final_state
    np.testing.assert_allclose(state.full()[:, 0], [np.cos(angle), -1j * np.sin(angle)], atol=1e-4)


def test_harmonics_of_a_coefficient_do_not_cancel():
    H = sf.to_qutip(1e16 * sympy.sin(t) ** 8 * (Z(0) + 2 * Y(0)) + X(0))
    expected = 1e16 * np.sin(0.01) ** 8 * (Z(0) + 2 * Y(0)) + X(0)
    np.testing.assert_allclose(H(0.01).full(), expected.matrix(), rtol=1e-10)


def test_idle_sites_are_kept():
    source = qutip.tensor(qutip.sigmay(), qutip.qeye(3), qutip.qeye(2))
    assert sf.to_qutip(sf.from_qutip(source)) == source
    assert sf.to_qutip(sf.from_qutip([source, "cos(t)"]))(0) == source
    assert sf.project(np.eye(8)).matrix().shape == (8, 8)
