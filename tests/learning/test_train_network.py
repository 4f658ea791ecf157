"""`train_network` against `floquet`, closed forms and finite differences."""

import numpy as np
import pytest
import sympy
import torch
from sympy import cos, sin

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.learning.box import batch_problem, training
from symfloq.learning.box.regions import RegionTrainer
from symfloq.learning.discretization.grids import FourierGrid
from symfloq.learning.discretization.kick_space import build_kick_space

A, B, T, Omega, duty, phi = sympy.symbols("A B T Omega duty phi")
STATIC = Z(0) * Z(1) + Y(0) / 2 + 0.3 * Z(1) + 0.4 * X(0) * Y(1)
DRIVEN = STATIC + A * sin(Omega * t) * X(0) + B * cos(2 * Omega * t) * Y(1)
RANGES, FIXED = {"A": (0.2, 1), "Omega": (10, 30)}, {"B": 0.3}
POINT, TIMES = {"A": 0.7, "Omega": 13}, np.array([-0.31, 0.05, 0.4, 7.3])
QUBIT = Z(0) + A * cos(Omega * t) * X(0)
BOSON, MODES = sf.Boson(0), [sf.Fermion(i) for i in range(3)]
HOPPING = sum(sympy.exp(sympy.I * phi * i) * MODES[i].dagger() * MODES[i - 1] for i in range(3))
STEPS = [(STATIC + A * X(0), duty * T), sf.pulse(X(1) / 5), (STATIC - t * Y(1), (1 - duty) * T)]
HALF_TURN = sf.pulse(sympy.pi / 2 * X(0))


@pytest.fixture(scope="module")
def network():
    return sf.train_network(DRIVEN, RANGES, FIXED)


@pytest.fixture(scope="module")
def resonant_network():
    with pytest.warns(sf.NotConvergedWarning, match="a resonance cuts the box"):
        return sf.train_network(QUBIT, {"Omega": (1.5, 6)}, {"A": 0.1}, max_regions=4)


def draw_values(network, count):
    rng = np.random.default_rng(7)
    return [
        network.values | {name: rng.uniform(*bounds) for name, bounds in network.ranges.items()}
        for _ in range(count)
    ]


def compute_error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


def test_box_of_paper_meets_accuracy_targets():
    model = sf.models.two_spin()
    ranges = {"xi": (0.1, 1), "Jz": (0.5, 1.5), "Jx": (0.3, 1), "hz": (0.2, 0.8), "Omega": (10, 30)}
    network = sf.train_network(model, ranges)
    points = [*draw_values(network, 30), {"xi": 1, "Jz": 1.5, "Jx": 0.3, "hz": 0.8, "Omega": 10}]
    errors = [
        compute_error(kick, sf.floquet(model, point).kick(TIMES))
        for point, kick in zip(points, network.predict_kick(points, TIMES), strict=True)
    ]
    assert np.median(errors) < 1e-5 and max(errors) < 1e-4
    assert network.converged and network.coverage == 1 and len(network.regions) == 1
    assert 0 < network.validation_residual < 1e-4


CASES = {
    "van Vleck": (DRIVEN, RANGES, FIXED, {"gauge": "van_vleck"}),
    "vanishing drive": (DRIVEN, {"A": (0, 1), "B": (-1, 1)}, {"Omega": 15}, {}),
    "subharmonic": (QUBIT, {"Omega": (20, 30)}, {"A": 1}, {"frequency": Omega / 2}),
    "negative frequency": (DRIVEN, {"Omega": (-30, -10)}, {"A": 1, "B": 0.2}, {}),
    "nonlinear": (Z(0) + cos(A * sin(15 * t) + phi) * X(0), {"A": (1, 2), "phi": (0, 2)}, {}, {}),
    "square wave": (STATIC + A * sympy.sign(cos(Omega * t)) * X(0), RANGES, {}, {}),
    "sequence": (sf.sequence(STEPS), {"T": (0.1, 0.3), "duty": (0.2, 0.8)}, {"A": 1}, {}),
    "sequence, van Vleck": (
        sf.sequence(STEPS),
        {"duty": (0.2, 0.8)},
        {"A": 1, "T": 0.3},
        {"gauge": "van_vleck"},
    ),
    "echo": (
        sf.sequence([(Z(0) + Y(0) / 3, T), HALF_TURN, (Z(0), T), sf.pulse(-HALF_TURN.operator)]),
        {"T": (0.05, 0.2)},
        {},
        {},
    ),
    "boson": (
        BOSON.dagger() ** 2 * BOSON**2 / 10 + A * cos(Omega * t) * (BOSON + BOSON.dagger()),
        RANGES,
        {},
        {"boson_levels": 4},
    ),
    "fermions": (
        HOPPING + HOPPING.dagger() + A * cos(15 * t) * MODES[0].dagger() * MODES[0],
        {"A": (0.1, 2), "phi": (0, 1)},
        {},
        {},
    ),
    "symmetry sectors": (
        sf.Chain().sum(Z(0) * Z(1) + Y(0) / 2 + A * cos(40 * t) * X(0)),
        {"A": (0.5, 1)},
        {},
        {"sites": sf.Chain(6)},
    ),
}


@pytest.mark.parametrize(("model", "ranges", "values", "options"), CASES.values(), ids=CASES)
def test_saved_network_predicts_exact_frame(tmp_path, model, ranges, values, options):
    sf.save(sf.train_network(model, ranges, values, **options), tmp_path / "network.json")
    network = sf.load(tmp_path / "network.json")
    assert network.converged
    for point in draw_values(network, 2):
        exact, frame = sf.floquet(model, point, **options), network.predict_frame(point)
        times = exact.period * np.array([0, 0.13, 0.5, 0.77, 1, -2.4])
        for kick in (network.predict_kick(point, times), frame.kick(times)):
            assert compute_error(kick, exact.kick(times)) < 1e-4
        for hamiltonian in (network.predict_hamiltonian(point), frame.hamiltonian):
            assert compute_error(hamiltonian, exact.hamiltonian) < 1e-4
        assert frame.converged and frame.steps == 0
        assert network.compute_residual(point) == pytest.approx(frame.residual, rel=1e-3, abs=1e-12)


def test_sectors_without_packed_basis_give_same_coordinates(monkeypatch):
    model, ranges, values, options = CASES["symmetry sectors"]
    drive = training._create_drive(model, ranges, values, None, options["sites"], None)
    space, results = build_kick_space(drive.structure, torch.device("cpu")), []
    for max_entries in (batch_problem._MAX_BASIS_ENTRIES, 0):
        monkeypatch.setattr(batch_problem, "_MAX_BASIS_ENTRIES", max_entries)
        problem = batch_problem.BatchProblem(drive, space, FourierGrid(9), "magnus", 0)
        coordinates = problem.correct_frames(points := np.array([[0.7]]), None, 1e-6)[0]
        assert problem.measure_frames(points, coordinates).residuals < 1e-5
        results.append(coordinates)
    assert torch.allclose(*results, atol=1e-13)


def test_branch_of_large_pulses_gives_exact_evolution():
    model = sf.sequence([(Z(0) + A * X(0), 0.1), HALF_TURN] * 2)
    frame = sf.train_network(model, {"A": (0, 1)}).predict_frame({"A": 0.3})
    expected = sf.floquet(model, {"A": 0.3}).evolution(TIMES[:3])
    assert compute_error(frame.evolution(TIMES[:3]), expected) < 1e-4


def test_memory_limit_returns_flagged_network(monkeypatch):
    def require_memory(byte_count, description):
        if "a fit to 32 " not in description:
            raise sf.TooLargeError(f"{description} would need too much memory.")

    monkeypatch.setattr(training, "require_memory", require_memory)
    with pytest.warns(sf.NotConvergedWarning, match="52 training points would need"):
        network = sf.train_network(DRIVEN, RANGES, FIXED, tolerance=1e-10)
    assert network.compute_residual(POINT) < 1e-3


def test_tight_tolerance_reaches_closed_form():
    model = (1 + A * cos(Omega * t)) * Z(0)
    network = sf.train_network(model, {"A": (-1, 1), "Omega": (5, 500)}, tolerance=1e-11)
    expected = 0.7 / 13 * np.sin(13 * TIMES)[:, None, None] * np.diag([1, -1])
    assert compute_error(network.predict_kick(POINT, TIMES), expected) < 1e-11
    assert not network.predict_kick(POINT | {"A": 0}, TIMES).any()


def test_residual_is_time_dependence_of_dressed_hamiltonian(network):
    frame = network.predict_frame(POINT)
    times, step = frame.period * np.arange(64) / 64, 1e-5
    before, rotations, after = (
        torch.linalg.matrix_exp(1j * torch.tensor(frame.kick(times + shift))).numpy()
        for shift in (-step, 0, step)
    )
    bare = np.array([DRIVEN.matrix(POINT | FIXED | {"t": time}) for time in times])
    dressed = (rotations @ bare + 1j * (after - before) / (2 * step)) @ rotations.conj().mT
    expected = np.linalg.norm(dressed - dressed.mean(0)) / np.linalg.norm(bare - bare.mean(0))
    assert frame.residual == pytest.approx(expected, rel=0.05)


def test_batch_equals_single_predictions(network):
    amplitudes, frequencies = np.array([[0.2], [0.9]]), [10, 17.5, 30]
    values, times = {A: amplitudes, "Ω": frequencies}, np.arange(12).reshape(2, 3, 2) / 7
    kicks, hamiltonians = network.predict_kick(values, times), network.predict_hamiltonian(values)
    assert kicks.shape == (2, 3, 2, 4, 4) and network.compute_residual(values).shape == (2, 3)
    for i, j in np.ndindex(2, 3):
        point = {"A": amplitudes[i, 0], "Omega": frequencies[j]}
        assert np.allclose(kicks[i, j], network.predict_kick(point, times[i, j]), atol=1e-14)
        assert np.allclose(hamiltonians[i, j], network.predict_hamiltonian(point), atol=1e-13)
    assert network.predict_kick([], TIMES).shape == (0, 4, 4, 4)


@pytest.mark.parametrize(
    ("model", "ranges", "values"),
    [(DRIVEN, RANGES, FIXED), CASES["sequence"][:3]],
    ids=["smooth", "sequence"],
)
def test_gradients_match_finite_differences_of_exact_kick(model, ranges, values):
    network, times = sf.train_network(model, ranges, values, tolerance=1e-7), [0.03, 0.41]
    point = torch.tensor([0.6 * low + 0.4 * high for low, high in ranges.values()], dtype=float)

    def predict_kick(point):
        return torch.view_as_real(
            network.predict_kick(dict(zip(ranges, point, strict=True)), times)
        )

    def compute_exact_kick(point):
        return sf.floquet(model, values | dict(zip(ranges, point, strict=True))).kick(times)

    jacobian = torch.autograd.functional.jacobian(predict_kick, point).movedim(-1, 0)
    for actual, step in zip(jacobian, 1e-5 * np.eye(2), strict=True):
        above, below = (compute_exact_kick(point.numpy() + sign * step) for sign in (1, -1))
        actual = torch.view_as_complex(actual.contiguous()).numpy()
        assert compute_error(actual, (above - below) / 2e-5) < 1e-4


def test_module_is_recurrent_and_differentiable(network):
    point = torch.tensor([0.7, 13], dtype=torch.float64, requires_grad=True)
    coordinates = network.module(point)
    expected = sf.floquet(DRIVEN, POINT | FIXED).kick(network.get_times(POINT))
    assert compute_error(network.space.matrices(coordinates).detach().numpy(), expected) < 1e-4
    weights = network.module.regions[0].input_weights
    inputs = [point, *network.module.parameters()]
    gradients = torch.autograd.grad(coordinates[3].square().sum(), inputs, retain_graph=True)
    assert all(gradient.abs().max() > 0 for gradient in gradients)
    by_step = torch.autograd.grad(coordinates[3].sum(), weights)[0].flatten(1).norm(dim=1)
    assert by_step[:4].all() and not by_step[4:].any()


def test_prediction_is_start_for_learn(network):
    frame = sf.learn(DRIVEN, POINT | FIXED, start=network.predict_frame(POINT))
    assert frame.converged and frame.history[0] < 1e-4


def test_resonance_is_reported_and_refused(resonant_network):
    network = resonant_network
    assert not network.converged and 0.6 < network.coverage < 1
    (region,) = (r for r in network.unresolved_regions if r.is_resonant)
    assert region.ranges["Omega"][0] < 2 < region.ranges["Omega"][1]
    assert "unresolved regions are:\n  Omega " in str(network)
    with pytest.raises(sf.ConvergenceError, match=r"Omega = 2.01, near a resonance.*1 of 2 points"):
        network.predict_kick({"Omega": [5, 2.01]}, TIMES)
    with pytest.raises(sf.ConvergenceError, match="near a resonance"):
        network.predict_hamiltonian({"Omega": 2.01})
    with pytest.raises(sf.InputError, match="unresolved region"):
        network.module([2.01])
    with pytest.warns(sf.NotConvergedWarning, match="near a resonance"):
        frame = network.predict_frame({"Omega": 2.01})
    assert not frame.converged and frame.residual > 1e-4


def test_every_prediction_of_split_box_is_accurate_or_nan(resonant_network):
    frequencies = np.linspace(1.5, 6, 46)
    kicks = resonant_network.predict_kick({"Omega": frequencies}, TIMES, unresolved="nan")
    is_refused = np.isnan(kicks).all(axis=(1, 2, 3))
    assert is_refused[5] and not is_refused[frequencies > 2.5].any()
    for frequency, kick in zip(frequencies[~is_refused], kicks[~is_refused], strict=True):
        expected = sf.floquet(QUBIT, {"A": 0.1, "Omega": frequency}).kick(TIMES)
        assert compute_error(kick, expected) < 1e-4


def test_frame_on_another_branch_near_strong_resonance_is_refused():
    model, values = sf.models.two_spin(), {"xi": 0.55, "Jz": 1, "Jx": 0.65, "hz": 0.5}
    with pytest.warns(sf.NotConvergedWarning, match="resonance|eigenvalues"):
        network = sf.train_network(model, {"Omega": (2, 3)}, values, max_regions=4)
    points = [values | {"Omega": frequency} for frequency in np.linspace(2, 3, 41)]
    errors = [
        compute_error(kick, sf.floquet(model, point).kick(TIMES))
        for point, kick in zip(points, network.predict_kick(points, TIMES, "nan"), strict=True)
    ]
    assert np.nanmax(errors) < 1e-4 and np.isfinite(errors).mean() > 0.4


def test_resonance_between_validation_points_is_refused():
    model = X(0) * cos(Omega * t) + 6 * Z(1) + 1e-10 * X(1) + 3e-8 * cos(Omega * t) * X(1)
    network = sf.train_network(model, {"Omega": (10, 20)})
    assert network.validation_residual < 1e-5 and network.regions[0].is_resonant
    point = {"Omega": 12 + 1e-5}
    assert network.compute_residual(point) < 1e-5
    with pytest.raises(sf.ConvergenceError, match="near a resonance"):
        network.predict_kick(point, TIMES)


def test_levels_of_different_sectors_are_not_resonant():
    network = sf.train_network(QUBIT + 7 * Z(1), {"Omega": (10, 20)}, {"A": 1})
    assert network.converged and not network.regions[0].is_resonant


def test_jump_of_kick_is_reported():
    with pytest.warns(sf.NotConvergedWarning, match="eigenvalues reach ±π"):
        sf.train_network(QUBIT, {"A": (20, 40)}, {"Omega": 10}, max_regions=1)


@pytest.mark.parametrize(
    ("options", "message"), [({"max_points": 40}, "max_points"), ({"time_limit": 1e-9}, "time")]
)
def test_limit_returns_flagged_network(options, message):
    with pytest.warns(sf.NotConvergedWarning, match=message):
        network = sf.train_network(DRIVEN, RANGES, FIXED, tolerance=1e-10, **options)
    with pytest.raises(sf.ConvergenceError, match="above the tolerance 1e-10"):
        network.predict_kick(POINT, TIMES)


def test_interrupt_returns_flagged_network(monkeypatch):
    run_round = RegionTrainer.run_round

    def run_first_round(trainer):
        if hasattr(trainer, "network"):
            raise KeyboardInterrupt
        run_round(trainer)

    monkeypatch.setattr(RegionTrainer, "run_round", run_first_round)
    with pytest.warns(sf.NotConvergedWarning, match="interrupted"):
        network = sf.train_network(DRIVEN, RANGES, FIXED, tolerance=1e-10)
    assert network.compute_residual(POINT) < 1e-3


def test_training_depends_on_seed_and_not_on_torch_state(network):
    state = torch.get_rng_state()
    with torch.inference_mode():
        repeated = sf.train_network(DRIVEN, RANGES, FIXED)
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(*(n.predict_kick(POINT, TIMES) for n in (network, repeated)))
    other = sf.train_network(DRIVEN, RANGES, FIXED, seed=1)
    assert not np.array_equal(other.validation_points, network.validation_points)


@pytest.mark.parametrize(
    ("model", "ranges", "options", "message"),
    [
        (QUBIT, {}, {}, "at least one parameter"),
        (QUBIT, {"omega": (1, 2)}, {}, "Did you mean Omega"),
        (QUBIT, {"A": (0, 1)}, {}, "no value is given for Omega"),
        (QUBIT, RANGES | {"A": (1, 1)}, {}, "Give a fixed parameter in values"),
        (QUBIT, RANGES | {"A": (0, 1, 9)}, {}, "bounds of A must be a pair"),
        (QUBIT, RANGES | {"Omega": (-9, 9)}, {}, "period must be positive.*Omega = 0"),
        (QUBIT, RANGES, {"tolerance": 1e-13}, "at least 1e-11"),
        (QUBIT, RANGES, {"gauge": "none"}, "gauge"),
        (QUBIT, RANGES, {"max_points": 3}, "max_points"),
        (QUBIT * Z(8), RANGES, {}, "limit is 256 states"),
        (A * Z(0), {"A": (0, 1)}, {}, "no drive"),
        (QUBIT + sympy.I * Y(0), RANGES, {}, "not Hermitian"),
        (QUBIT + cos(7 * t) * Y(0), RANGES, {}, "share no period"),
        (sf.sequence([(Z(0), T), (X(0), 1)]), {"T": (0, 1)}, {}, "duration.*T = 0"),
        (sf.sequence([(Z(0), T), (Z(0), 1)]), {"T": (1, 2)}, {}, "does not vary in time"),
        (sf.sequence([(Z(0), sympy.besselj(0, T)), (X(0), 1)]), {"T": (0, 1)}, {}, "torch cannot"),
    ],
)
def test_invalid_training_input_is_named(model, ranges, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.train_network(model, ranges, **options)


@pytest.mark.parametrize(
    ("values", "times", "message"),
    [
        (POINT | {"A": [0.5, 1.001]}, TIMES, "A = 1.001 is outside the range 0.2 to 1"),
        (POINT | {"A": np.nan}, TIMES, "A must be real and finite"),
        (POINT | {"B": 0.4}, TIMES, "fixed value B = 0.3"),
        ({"A": 0.5}, TIMES, "no value is given for Omega"),
        ({"A": [0.5] * 2, "Omega": [11] * 3}, TIMES, "do not broadcast"),
        (POINT, [[0, 1]], "times must have the shape"),
        (POINT | {"A": np.ones(10**5)}, np.ones(10**7), "memory"),
    ],
)
def test_invalid_prediction_input_is_named(network, values, times, message):
    with pytest.raises(sf.InputError, match=message):
        network.predict_kick(values, times)


def test_module_refuses_point_outside_box_but_not_float32_bound(network):
    assert network.module(torch.tensor([[0.2, 30.0]])).isfinite().all()
    with pytest.raises(sf.InputError, match="Omega = 31 is outside"):
        network.module(torch.tensor([0.5, 31]))


def test_split_network_is_saved_and_plotted(tmp_path, resonant_network):
    sf.save(resonant_network, tmp_path / "network.json")
    loaded = sf.load(tmp_path / "network.json")
    assert loaded.regions == resonant_network.regions and str(loaded) == str(resonant_network)
    kicks = [
        n.predict_kick({"Omega": [1.5, 2, 6]}, TIMES, "nan") for n in (loaded, resonant_network)
    ]
    assert np.array_equal(*kicks, equal_nan=True)
    figure = sf.plot(loaded)
    assert "NOT converged" in figure.get_suptitle()
    assert len(figure.axes[0].patches) == len(loaded.unresolved_regions)
