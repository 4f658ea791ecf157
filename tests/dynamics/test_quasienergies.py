"""Quasienergy sweeps, against closed forms and a dense ODE solution."""

import joblib
import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from sympy import cos, sin

import symfloq as sf
from symfloq import X, Y, Z, t

A, h, w = sympy.symbols("A h w")
CIRCULAR = h / 2 * Z(0) + A / 2 * (cos(w * t) * X(0) + sin(w * t) * Y(0))
LINEAR = Z(0) / 2 + A * cos(w * t) * X(0)
a = sf.Boson(0)


def compute_rabi_modes(splitting, amplitude, frequency, sign):
    """The quasienergy and the mean energy of the upper mode of CIRCULAR, on the branch `sign`."""
    detuning = splitting - frequency
    rabi = sign * np.hypot(detuning, amplitude)
    return (frequency + rabi) / 2, (frequency * detuning / rabi + rabi) / 2


def solve_dense(hamiltonian, period, size):
    """The sorted eigenphases, and the mean energies in their order, by SciPy's integrator."""

    def compute_derivative(time, flat):
        unitary = flat[: size**2].reshape(size, size)
        image = hamiltonian(time) @ unitary
        return np.r_[-1j * image.ravel(), (unitary.conj().T @ image).ravel() / period]

    initial = np.r_[np.eye(size).ravel(), np.zeros(size**2)].astype(complex)
    final = solve_ivp(compute_derivative, (0, period), initial, "DOP853", rtol=1e-12, atol=1e-12).y
    propagator, average = final[:, -1].reshape(2, size, size)
    eigenvalues, modes = np.linalg.eig(propagator)
    order = np.argsort(-np.angle(eigenvalues))
    return -np.angle(eigenvalues)[order], (modes.conj().T @ average @ modes).diagonal().real[order]


@pytest.mark.parametrize("count", [12, 100], ids=["direct", "interpolated"])
def test_amplitude_sweep_is_continuous_across_zone_edges(count):
    amplitudes = np.linspace(0, 5, count)
    data = sf.sweep_quasienergies(CIRCULAR, {A: amplitudes}, {h: 2, w: 1})
    expected = compute_rabi_modes(2, amplitudes, 1, sign=1)
    for name, upper in zip(("quasienergy", "mean_energy"), expected, strict=True):
        np.testing.assert_allclose(data[name], np.outer(upper, [-1, 1]), atol=1e-10)
    assert data.label.values.tolist() == ["1", "0"]
    assert data.undriven_energy.values.tolist() == [-1, 1]
    assert abs(data.folded_quasienergy).max() <= 0.5
    assert not data.sizes["resonance"]  # The modes cross exactly, whenever the Rabi frequency is n.


def test_frequency_sweep_follows_a_resolved_resonance():
    frequencies = np.linspace(0.7, 1.4, 90)
    data = sf.sweep_quasienergies(CIRCULAR, {w: frequencies}, {h: 1, A: 0.05})
    quasienergy, mean_energy = compute_rabi_modes(1, 0.05, frequencies, sign=1)
    np.testing.assert_allclose(data.quasienergy[:, 1], quasienergy, atol=1e-10)
    np.testing.assert_allclose(data.mean_energy[:, 1], mean_energy, atol=1e-9)
    assert data.resonance_w.item() == pytest.approx(1, abs=1e-8)
    assert data.resonance_gap.item() == pytest.approx(0.05, abs=1e-8)
    assert data.resonance_photons.item() == 1 and data.resonance_is_resolved.item()


def test_resonance_narrower_than_the_step_is_crossed_and_reported():
    data = sf.sweep_quasienergies(CIRCULAR, {w: np.linspace(0.73, 1.33, 7)}, {h: 1, A: 0.01})
    assert data.undriven_overlap.min() > 0.95
    assert data.resonance_w.item() == pytest.approx(1, abs=1e-8)
    assert data.resonance_gap.item() == pytest.approx(0.01, abs=1e-8)
    assert not data.resonance_is_resolved.item()


def test_linear_drive_has_only_odd_photon_resonances():
    data = sf.sweep_quasienergies(LINEAR, {w: np.linspace(0.3, 1.5, 600)}, {A: 0.15})
    np.testing.assert_allclose(data.resonance_w, [0.35, 1.005], atol=0.01)
    assert data.resonance_is_resolved.values.tolist() == [False, True]  # 3Ω steps by 0.006.
    # Shirley's three-photon gap is b³/(2ω²) at leading order, with b = A/2.
    assert data.resonance_gap[0] == pytest.approx(0.075**3 / 2 / 0.35**2, rel=0.1)


def test_static_shift_of_several_zones_per_step_keeps_the_branch():
    data = sf.sweep_quasienergies(CIRCULAR, {h: [3, 7.3, 14]}, {A: 0.1, w: 1})
    expected = compute_rabi_modes(np.array([3, 7.3, 14]), 0.1, 1, sign=1)[0]
    np.testing.assert_allclose(data.quasienergy[:, 1], expected, atol=1e-10)


@pytest.mark.parametrize("shape", [cos(w * t), sympy.exp(2 * cos(w * t)) / 4])
def test_complex_boson_and_spin_match_dense_integration(shape):
    static = 1.3 * a.dagger() * a - 0.2 * a.dagger() ** 2 * a**2 + 0.4 * Z(1) + 0.1 * Y(1)
    static += 0.3 * (a + a.dagger()) * X(1)
    drive = sympy.I * (a - a.dagger()) + 0.5 * Z(1)
    data = sf.sweep_quasienergies(
        static + A * shape * drive, {A: np.linspace(0, 0.6, 60)}, {w: 2.1}, boson_levels=4
    ).isel(A=41)
    matrices = [part.matrix(boson_levels=4) for part in (static, drive)]
    amplitude = sympy.lambdify(t, float(data.A) * shape.subs(w, 2.1))
    period = 2 * np.pi / 2.1
    phases, means = solve_dense(lambda time: matrices[0] + amplitude(time) * matrices[1], period, 8)
    data = data.sortby("folded_quasienergy")
    np.testing.assert_allclose(data.folded_quasienergy * period, phases, atol=1e-9)
    np.testing.assert_allclose(data.mean_energy, means, atol=1e-8)
    assert data.truncation_weight.sum() == pytest.approx(2)


def test_sequence_mean_energy_is_the_derivative_of_the_phase_by_the_period():
    steps = [(Z(0) * Z(1) + 0.3 * Y(0), h), sf.pulse(A * X(0)), (0.7 * X(1) - 0.2 * Z(0), 2 * h)]
    durations = np.linspace(0.2, 0.21, 51)
    data = sf.sweep_quasienergies(sf.sequence(steps), {h: durations}, {A: 0.4})
    slopes = np.gradient(data.quasienergy.values * durations[:, None], durations, axis=0)
    np.testing.assert_allclose(data.mean_energy[1:-1], slopes[1:-1], atol=1e-6)
    np.testing.assert_allclose(data.drive_frequency, 2 * np.pi / (3 * durations), rtol=1e-13)


def test_symmetry_blocks_and_degenerate_levels_match_independent_spins():
    chain = sf.Chain(6).sum(CIRCULAR)
    data = sf.sweep_quasienergies(chain, {A: [0, 0.1, 0.2]}, {h: 2, w: 1.3})
    magnetizations = np.array([label.count("0") - label.count("1") for label in data.label.values])
    expected = compute_rabi_modes(2, data.A.values, 1.3, sign=1)
    for name, upper in zip(("quasienergy", "mean_energy"), expected, strict=True):
        np.testing.assert_allclose(data[name], np.outer(upper, magnetizations), atol=1e-9)
    assert data.overlap.min() > 0.9


def test_narrow_peak_in_the_parameter_is_not_interpolated_away():
    model = CIRCULAR.subs({A: 0.3 * sympy.exp(-1e8 * (A - 0.24) ** 2)})
    data = sf.sweep_quasienergies(model, {A: np.linspace(0, 1, 26)}, {h: 2, w: 1})
    assert data.quasienergy[6, 1] == pytest.approx(compute_rabi_modes(2, 0.3, 1, sign=1)[0])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_plane_is_followed_outward_from_zero_amplitude(n_jobs):
    amplitudes, frequencies = np.array([0.2, -0.1, 0, 0.1, -0.2, 0.1]), np.array([1.3, 0.6, 0.8])
    with joblib.parallel_config("threading"):
        data = sf.sweep_quasienergies(
            CIRCULAR, {A: amplitudes, w: frequencies}, {h: 1}, n_jobs=n_jobs
        )
    expected = compute_rabi_modes(1, amplitudes[:, None], frequencies, np.sign(1 - frequencies))[0]
    np.testing.assert_allclose(data.quasienergy[..., 1], expected, atol=1e-10)
    assert data.attrs["along"] == "A" and data.quasienergy.dims == ("A", "w", "mode")


def test_start_selects_the_side_of_a_resonance():
    frequencies = np.linspace(0.7, 1.4, 30)
    data = sf.sweep_quasienergies(CIRCULAR, {w: frequencies}, {h: 1, A: 0.1}, start={w: 2})
    expected = compute_rabi_modes(1, 0.1, frequencies, sign=-1)[0]
    np.testing.assert_allclose(data.quasienergy[:, 1], expected, atol=1e-10)


def test_saved_plane_plots_the_resonances_of_one_line(tmp_path):
    grid = {h: [1, 1.2], w: np.linspace(0.7, 1.4, 30)}
    data = sf.sweep_quasienergies(CIRCULAR, grid, {A: 0.1})
    sf.save(data, tmp_path / "modes.nc")
    loaded = sf.load(tmp_path / "modes.nc")
    assert loaded.equals(data)
    markers = [line for line in sf.plot(loaded, h=1.2).axes[0].lines if line.get_marker() == "o"]
    assert [marker.get_xdata()[0] for marker in markers] == pytest.approx([1.2])
    for options, message in (({"w": 1}, "w cannot be fixed"), ({"modes": [2]}, "no mode 2")):
        with pytest.raises(sf.InputError, match=message):
            sf.plot(loaded, **options)


@pytest.mark.parametrize(
    ("model", "grid", "options", "message"),
    [
        (A * Z(0), {A: [1]}, {}, "no drive"),
        (LINEAR, {A: [1]}, {}, "w"),
        (LINEAR, {A: []}, {"values": {w: 1}}, "empty"),
        (LINEAR, {A: [1]}, {"values": {w: 1, A: 1}}, "in the grid and in values"),
        (LINEAR, {w: [1, 0]}, {"values": {A: 1}}, "at w = 0: .* zero"),
        (LINEAR, {A: [1]}, {"values": {w: 1}, "along": "w"}, "along must be one of A"),
        (LINEAR, {A: [1]}, {"values": {w: 1}, "start": {"w": 1}}, "w"),
        (cos(t) * A * (a + a.dagger()), {A: [1]}, {}, "boson_levels"),
        (cos(t) * sympy.Symbol("mode") * X(0), {"mode": [1]}, {}, "reserved"),
        (cos(t) * A * X(24), {A: [1]}, {}, "memory"),
    ],
)
def test_invalid_input_names_its_cause(model, grid, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.sweep_quasienergies(model, grid, **options)
