import tracemalloc
from functools import reduce

import numpy as np
import pytest
import qutip
import sympy
from dense_oracle import Omega, a, b, create_random_drive
from scipy.linalg import expm
from sympy import cos, pi, sin

import symfloq as sf
from symfloq import Sx, Sz, X, Y, Z, t
from symfloq.evolution import propagator
from symfloq.symmetry import drive_blocks


def compute_qutip_evolution(H, values, times):
    evaluate_matrix = H.subs(values).lambdify(t)
    options = {"method": "dop853", "atol": 1e-13, "rtol": 1e-13, "nsteps": 10**6}
    actual = qutip.propagator(
        lambda time: qutip.Qobj(evaluate_matrix(time)), [0, *times], options=options
    )
    return np.array([unitary.full() for unitary in actual[1:]])


@pytest.mark.parametrize(
    ("H", "frequency"),
    [
        (create_random_drive(0), 9),
        (create_random_drive(1, sites=3, harmonics=3), -1.3),
        (create_random_drive(2, sites=7, harmonics=1), 25),
        (Sz(0, spin=1) ** 2 + Sx(0, spin=1) * Y(1) * sin(Omega * t + 1) + 40, 3),
        (Z(0) + sympy.tanh(4 * sin(Omega * t)) * Y(0) + cos(3 * sin(Omega * t)) * X(0), 2),
        (Z(0) + sympy.Abs(sin(Omega * t + 1)) * Y(0), 2),
    ],
)
def test_frame_reproduces_the_evolution(H, frequency):
    frame = sf.floquet(H, {Omega: frequency})
    times = frame.period * np.array([0.13, 0.77, 1, 1.4])
    expected = compute_qutip_evolution(H, {Omega: frequency}, times)
    np.testing.assert_allclose(frame.evolution(times), expected, atol=2e-10)
    np.testing.assert_allclose(frame.propagator, expected[2], atol=2e-10)
    assert not frame.kick([0, frame.period]).any()
    energies = frame.quasienergies
    assert (np.diff(energies) >= 0).all()
    assert -abs(frequency) / 2 <= energies[0] <= energies[-1] < abs(frequency) / 2


RING = sf.Chain(6)


@pytest.mark.parametrize(
    "H",
    [
        RING.sum(X(0) * Y(1) + Z(0) / 2 + sin(9 * t) * Y(0) + cos(18 * t) * X(0)),
        RING.sum(X(0) * X(1) + Y(0) * Y(1) + cos(9 * t) * Z(0) * Z(2)) + sin(9 * t) * Z(1),
        RING.sum(Y(0) * Z(1) + sympy.sign(sin(9 * t)) * X(0)),
        RING.sum(cos(9 * t) * Z(0) + Z(0) * Z(1)),
        sf.Chain(4).sum(Sz(0, spin=1) * Sz(1, spin=1) + cos(9 * t) * Sx(0, spin=1)),
        sf.Square(3, 2).sum(Z(0, 0) * Z(1, 0) + Y(0, 0) * Y(0, 1) + cos(9 * t) * X(0, 0)),
    ],
    ids=["momentum", "magnetisation", "flip", "diagonal", "spin 1", "plane"],
)
def test_symmetry_blocks_match_unsplit_solution(H, monkeypatch):
    frame = sf.floquet(H)
    assert len(drive_blocks.split_drive(frame.drive)) > 1
    actual = frame.hamiltonian, frame.evolution([0.3, 1.1])
    monkeypatch.setattr(drive_blocks, "_MAX_UNSPLIT_DIMENSION", 1000)
    unsplit = sf.floquet(H)
    np.testing.assert_allclose(actual[0], unsplit.hamiltonian, atol=1e-9)
    np.testing.assert_allclose(actual[1], unsplit.evolution([0.3, 1.1]), atol=1e-11)


def test_circular_drive_matches_closed_form():
    H = 0.6 * Z(0) + 0.4 * (cos(5 * t) * X(0) + sin(5 * t) * Y(0))
    gap = 2.5 - np.hypot(0.6 - 2.5, 0.4)
    np.testing.assert_allclose(sf.floquet(H).quasienergies, [-gap, gap], atol=1e-14)


@pytest.mark.parametrize(
    "model",
    [
        create_random_drive(3),
        sf.sequence([(Z(0) + Omega * t * Y(0), 3 / Omega)]),
        sf.sequence([(X(0) * Y(1), 1 / Omega), sf.pulse(Z(0) / 9), (Y(0) + Z(1), 2 / Omega)]),
    ],
)
def test_gauges_fix_kick_and_agree_on_evolution(model):
    magnus = sf.floquet(model, {Omega: 12})
    van_vleck, shifted = (
        sf.floquet(model, {Omega: 12}, "van_vleck"),
        sf.floquet(model, {Omega: 12}, t0=0.1),
    )
    times = (np.arange(600) + 0.5) * magnus.period / 600
    assert np.abs(van_vleck.kick(times).mean(axis=0)).max() < 1e-7
    assert np.abs(shifted.kick([0.1])).max() < 1e-14
    for other in (van_vleck, shifted):
        np.testing.assert_allclose(
            other.evolution([0.2, 3]), magnus.evolution([0.2, 3]), atol=1e-12
        )
        np.testing.assert_allclose(other.propagator, magnus.propagator, atol=1e-13)


def test_degenerate_modes_are_orthonormal():
    frame = sf.floquet(sum(Z(i) + cos(3 * t) * X(i) + sin(6 * t) * Y(i) for i in range(2)))
    assert frame.quasienergies[1] == pytest.approx(frame.quasienergies[2], abs=1e-13)
    np.testing.assert_allclose(frame.modes.conj().T @ frame.modes, np.eye(4), atol=1e-13)


@pytest.mark.parametrize("sign", [1, -1])
def test_eigenvalue_minus_one_is_the_lower_edge(sign):
    frame = sf.floquet(sf.sequence([(sign * pi * Y(0), 1)]))
    assert frame.quasienergies.tolist() == [-np.pi, -np.pi]


def test_short_pulse_is_resolved():
    frame = sf.floquet(sf.sequence([(Z(0) / 10, 1000), (pi / 2 * 10**9 * Y(0), 1e-9)]))
    expected = expm(-0.5j * np.pi * Y(0).matrix()) @ expm(-100j * Z(0).matrix())
    np.testing.assert_allclose(frame.propagator, expected, atol=1e-12)


@pytest.mark.parametrize("width", [1e-3, 1e-5, 1e-7])
def test_short_shaped_pulse_is_resolved(width):
    gaussian = sympy.exp(-((t - 0.4) ** 2) / (2 * width**2)) / (width * sympy.sqrt(2 * pi))
    half_sine = pi / 2 / width * sin(pi * (t - 1) / width)
    for steps in ([(gaussian * Y(0), 1)], [(0, 1), (half_sine * Y(0), width)]):
        actual = sf.floquet(sf.sequence(steps)).propagator
        np.testing.assert_allclose(actual, expm(-1j * Y(0).matrix()), atol=1e-9 + 1e-15 / width)


@pytest.mark.parametrize(
    ("shape", "area"),
    [
        (10**6 * sympy.exp(-(10**12) * sin(5 * t - 1) ** 2), np.sqrt(np.pi) / 10),
        (10**6 * sympy.sech(10**6 * sin(5 * t - 1)), np.pi / 5),
        (10**4 / (1 + 10**8 * sin(5 * t - 1) ** 2), np.pi / 10),
    ],
    ids=["Gaussian", "sech", "Lorentzian"],
)
def test_peak_between_grid_points_is_resolved(shape, area):
    actual = sf.floquet(shape * Y(0)).propagator
    np.testing.assert_allclose(actual, expm(-2j * area * Y(0).matrix()), atol=1e-7)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("sites", [2, 4])
def test_solution_scales_with_energy_unit(scale, sites):
    H = create_random_drive(5, sites=sites)
    reference, scaled = sf.floquet(H, {Omega: 2}), sf.floquet(scale * H, {Omega: 2 * scale})
    np.testing.assert_allclose(scaled.hamiltonian / scale, reference.hamiltonian, atol=1e-11)


def test_square_wave_takes_three_exponentials(monkeypatch):
    monkeypatch.delattr(propagator, "_evolve_driven_piece")
    up, down = (Z(0) + Y(0)).matrix(), (Z(0) - Y(0)).matrix()
    frame = sf.floquet(Z(0) + sympy.sign(cos(2 * pi * t)) * Y(0))
    expected = expm(-0.25j * up) @ expm(-0.5j * down) @ expm(-0.25j * up)
    np.testing.assert_allclose(frame.propagator, expected, atol=1e-14)


def test_static_hamiltonian_has_zero_kick():
    static = 7 * Z(0) + X(0) * Y(1) + 30
    for frame in (sf.floquet(static), sf.floquet(static + a * cos(t) * X(0), {a: 0})):
        assert np.abs(frame.kick([0.3, 2])).max() < 1e-12
        np.testing.assert_allclose(frame.hamiltonian, static.matrix(), atol=1e-12)


def test_values_make_symbolic_frequencies_commensurate():
    H = Z(0) + cos(a * t) * X(0) + sin(b * t) * Y(0)
    assert sf.floquet(H, {a: 0.2, b: 0.1 * 3}).frequency == pytest.approx(0.1)
    assert sf.floquet(H, {a: 2, b: 2}, frequency=1).frequency == 1


@pytest.mark.parametrize(
    ("H", "values", "message"),
    [
        (sf.Sp(0) * cos(t), {}, "not Hermitian"),
        (sympy.sqrt(a) * cos(t) * X(0), {a: -1}, "not Hermitian"),
        (sympy.asin(a) * cos(t) * X(0), {a: 2}, "not Hermitian"),
        (sympy.sqrt(a - pi) * cos(t) * X(0), {a: 1}, "not Hermitian"),
        (t * X(0), {}, "not periodic"),
        (sympy.exp(-t) * cos(t) * X(0), {}, "not periodic"),
        (cos(t**2) * X(0), {}, "not periodic"),
        ((cos(t) + cos(sympy.sqrt(2) * t)) * X(0), {}, "share no period"),
        (cos(Omega * t) * X(0), {}, "no value is given for Omega"),
        (cos(Omega * t) * X(0), {Omega: 0}, "Omega is zero"),
        (cos(Omega * t) * X(0), {Omega: np.nan}, "finite"),
        (cos(t) * X(0), {t: 1}, "unknown parameter t"),
        (cos(t) * X(35), {}, "36 spins would need"),
        (1e9 * Z(0) + cos(t) * X(0), {}, "past the limit"),
        (sf.Chain().sum(cos(t) * X(0)), {}, "finite lattice"),
        (sf.sequence([(X(0), a), (Z(0), 2)]), {a: -1}, "negative duration"),
        ("X0", {}, "symfloq.parse"),
    ],
)
def test_bad_input_names_its_cause(H, values, message):
    with pytest.raises(sf.InputError, match=message):
        sf.floquet(H, values)


def test_static_field_with_rational_amplitude_matches_qutip():
    H = Z(0) + X(0) + X(0) / (2 + cos(t))
    x, z = X(0).matrix(), Z(0).matrix()
    drive = qutip.QobjEvo([qutip.Qobj(z + x), [qutip.Qobj(x), lambda s: 1 / (2 + np.cos(s))]])
    expected = qutip.propagator(drive, 2 * np.pi, options={"atol": 1e-12, "rtol": 1e-12})
    np.testing.assert_allclose(sf.floquet(H).propagator, expected.full(), atol=1e-8)


def test_sampled_pulse_uses_linear_memory():
    heights = np.random.default_rng(0).normal(size=600)
    pulse = sf.sequence([(Z(0) + height * X(0), 0.01) for height in heights])
    tracemalloc.start()
    actual = sf.floquet(pulse).propagator
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    steps = [expm(-0.01j * np.array([[1, height], [height, -1]])) for height in heights]
    np.testing.assert_allclose(actual, reduce(np.matmul, reversed(steps)), atol=1e-12)
    assert peak < 10 * 2**20


@pytest.mark.parametrize("start", [0, 100])
def test_late_polynomial_pulse_keeps_accuracy(start, tmp_path):
    shape = (4 * (t - start) * (start + 1 - t)) ** 6
    frame = sf.floquet(sf.sequence([(Z(0), start), (shape * X(0), 1)]))
    area = float(sympy.integrate(shape, (t, start, start + 1)))
    expected = expm(-1j * area * X(0).matrix()) @ expm(-1j * start * Z(0).matrix())
    sf.save(frame, tmp_path / "frame.json")
    for candidate in (frame, sf.load(tmp_path / "frame.json")):
        np.testing.assert_allclose(candidate.evolution([start + 1 - 1e-9])[0], expected, atol=1e-10)


def test_removable_singularity_at_step_edge_is_integrated():
    actual = sf.floquet(sf.sequence([(sin(9 * t) / t * Y(0), 1)])).propagator
    np.testing.assert_allclose(actual, expm(-1j * float(sympy.Si(9)) * Y(0).matrix()), atol=1e-12)


def test_equivalent_expressions_have_same_frequency():
    for shape in (sympy.exp(-20 * sin(5 * t) ** 2), sympy.exp(10 * (cos(10 * t) - 1))):
        assert sf.floquet(4 * Z(0) + shape * X(0)).frequency == 10


def test_rounding_error_in_detuning_counts_as_resonance():
    H = sf.rotate(a / 2 * Z(0) + cos(b * t) * X(0), a * t / 2 * Z(0))
    near, exact = (sf.floquet(H, {a: value, b: 0.3}) for value in (0.1 + 0.2, 0.3))
    np.testing.assert_allclose(near.hamiltonian, exact.hamiltonian, atol=1e-12)


def test_symbolic_start_time_and_greek_name_are_accepted():
    H = create_random_drive(1)
    symbolic, reference = sf.floquet(H, {Omega: 9}, t0=1 / Omega), sf.floquet(H, {"Ω": 9}, t0=1 / 9)
    np.testing.assert_allclose(symbolic.hamiltonian, reference.hamiltonian, atol=1e-12)


def test_van_vleck_gauge_converges_for_kick_spanning_pi():
    peak = sympy.exp(-8 * sin(0.65 * t + 0.2) ** 2)
    static = 0.53 * Z(0) - 0.06 * Z(1) + (2.48 * Y(0) - 2.01 * Z(0)) * X(1)
    frame = sf.floquet(
        static + peak * (1.44 * Z(0) + 0.57 * Z(1)), None, "van_vleck", frequency=0.65
    )
    assert np.abs(frame.kick(frame.period * np.arange(301) / 301).mean(axis=0)).max() < 1e-8
