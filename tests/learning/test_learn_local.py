"""Local frames of infinite sums, against dense matrices on rings and against closed forms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.learning import LocalFrame, interpolate_hamiltonian
from symfloq.learning.local import trainer
from symfloq.learning.local.dressing import Dressing, Kick
from symfloq.learning.local.drive import PeriodicSum, create_window
from symfloq.learning.local.graph import WeightedWords, build_graph
from symfloq.learning.local.learning import compute_residual
from symfloq.learning.local.time_bases import FourierBasis, StepBasis

A, Omega, g = sympy.symbols("A Omega g")
VALUES = {"A": 2, "Omega": 12}
DRIVE = A * sympy.cos(Omega * t)
ISING = -sf.Chain().sum(Z(0) * Z(1) + 0.77 * X(0) * X(1) + 0.6 * Z(0) + DRIVE * X(0))
CHIRAL = sf.Chain().sum(
    Z(0) * Z(1)
    + 0.4 * X(0) * Y(1)
    + 0.5 * Y(0)
    + DRIVE * X(0)
    + sympy.sin(2 * Omega * t) * Z(0)
    + 3
)
LADDER = sf.Chain(cell=2).sum(
    0.8 * Z(0) * Z(1) + Z(0) * Z(2) + 0.5 * X(1) * Y(3) + 0.3 * Z(1) + DRIVE * (X(0) + Y(1) / 2)
)
STEPS = sf.sequence(
    [
        (sf.Chain().sum(Z(0) * Z(1) + 0.3 * Y(0)), 2 / Omega),
        (sf.Chain().sum(A * X(0) + 0.4 * Z(0) * X(1)), 1 / Omega),
    ]
)


def add_adjoint(operator):
    return operator + operator.dagger()


def count_particles(site, flavor=""):
    mode = sf.Fermion(site, flavor=flavor) if flavor else sf.Fermion(site)
    return mode.dagger() * mode


HOPPING = add_adjoint((1 + 0.5j) * sf.Fermion(0).dagger() * sf.Fermion(1))
PAIRING = add_adjoint(sf.Fermion(0) * sf.Fermion(1))
FERMIONS = sf.Chain().sum(
    HOPPING
    + 0.7 * PAIRING
    + 2 * count_particles(0) * count_particles(1)
    + DRIVE * count_particles(0)
)


@cache
def learn_frame(model, reach, **options):
    return sf.learn(model, VALUES, reach=reach, **options)


def compile_matrix(model, lattice):
    if not isinstance(model, sf.Operator):
        ends = np.cumsum([float(step.duration) for step in model.steps])
        steps = [compile_matrix(step.operator, lattice) for step in model.steps]
        return lambda time: steps[np.searchsorted(ends, time)](time)
    parts = [
        (sympy.lambdify(list(f.free_symbols) or t, f), part.on(lattice).matrix(sites=lattice))
        for f, part in model.split_components()
    ]
    return lambda time: sum(function(time) * matrix for function, matrix in parts)


def remove_trace(matrices):
    size = matrices.shape[-1]
    return matrices - np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] * np.eye(size) / size


def dress_on_lattice(frame, lattice, time_count=12):
    """Return the residual and the mean of H_r, from eigendecompositions of K on `lattice`."""
    hamiltonian = compile_matrix(frame.model.substitute_values(frame.values), lattice)
    kick, bare, dressed = compile_matrix(frame.kick_operator, lattice), [], []
    for time in (np.arange(time_count) + 0.5) * frame.period / time_count:
        angles, states = np.linalg.eigh(kick(time))
        slope = states.conj().T @ (kick(time + 1e-6) - kick(time - 1e-6)) @ states / 2e-6
        gaps = angles[:, None] - angles
        rotated = np.exp(1j * gaps) * (states.conj().T @ hamiltonian(time) @ states)
        rotated -= np.exp(0.5j * gaps) * np.sinc(gaps / 2 / np.pi) * slope
        bare.append(hamiltonian(time))
        dressed.append(states @ rotated @ states.conj().T)
    variance, drive = (np.var(m, axis=0).sum() for m in (dressed, remove_trace(np.array(bare))))
    return np.sqrt(variance / drive), np.mean(dressed, axis=0)


@pytest.mark.parametrize(
    ("model", "reach", "gauge", "sites", "time_count"),
    [
        (CHIRAL, 2, "van_vleck", 7, 12),
        (CHIRAL, 1, "magnus", 6, 12),
        (LADDER, 1, "van_vleck", 8, 8),
        (FERMIONS, 1, "van_vleck", 7, 8),
        (STEPS, 1, "van_vleck", 6, 48),
    ],
)
def test_residual_and_hamiltonian_match_ring(model, reach, gauge, sites, time_count):
    frame, ring = learn_frame(model, reach, gauge=gauge), sf.Chain(sites)
    residual, mean = dress_on_lattice(frame, ring, time_count)
    assert frame.converged and frame.residual < 0.2
    assert frame.residual == pytest.approx(residual, rel=0.02)
    assert frame.residual_error < 0.01 * frame.residual
    error = np.linalg.norm(frame.hamiltonian.on(ring).matrix(sites=ring) - mean)
    relative_error = error / np.linalg.norm(remove_trace(mean))
    assert relative_error == pytest.approx(frame.discarded_weight, rel=0.3, abs=2e-4)


def test_gauges_fix_kick():
    magnus = learn_frame(CHIRAL, 1, gauge="magnus").kick_operator
    assert max(map(abs, magnus.subs({t: 0}).evaluate_coefficients().values()), default=0) < 1e-14
    assert learn_frame(ISING, 2).gauge == "van_vleck"
    assert not learn_frame(ISING, 2).kick_operator.average()


def test_converged_frame_is_minimum_on_ring():
    frame, ring = learn_frame(ISING, 1), sf.Chain(6)
    minimum = dress_on_lattice(frame, ring, 8)[0]
    words = X(0), Y(0), Z(0) * Y(1), X(0) * Y(1), X(0) * Z(1)
    for index, word in enumerate(words):
        wave = (sympy.sin, sympy.cos)[index % 2](12 * t)
        for size in (-0.001, 0.001):
            kick = frame.kick_operator + sf.Chain().sum(size * wave * word)
            assert dress_on_lattice(replace(frame, kick_operator=kick), ring, 8)[0] > minimum


def test_residual_falls_with_reach_and_words_stay_within_it():
    frames = [learn_frame(ISING, reach) for reach in range(4)]
    assert (np.diff(np.log([frame.residual for frame in frames])) < -0.5).all()
    for frame in frames:
        assert max(word[-1][0] for word in frame.kick_operator.words) == frame.reach
    annni = sf.models.annni().subs({"kappa": 0.3, "g": 0.5}) + sf.Chain().sum(DRIVE * X(0))
    assert max(word[-1][0] for word in learn_frame(annni, 1).kick_operator.words) == 2


def test_frame_leaves_half_the_drive_of_best_series_order():
    values, ring = {"A": 3, "Omega": 8}, sf.Chain(7)
    frame = sf.learn(ISING, values, reach=3)
    kicks = [sf.expand(ISING.subs(values), order, gauge="van_vleck").kick for order in range(2, 7)]
    residuals = [dress_on_lattice(replace(frame, kick_operator=k), ring, 8)[0] for k in kicks]
    assert min(residuals) > 0.03 and frame.residual < min(residuals) / 2
    assert compute_residual(ISING, kicks[2], values) == pytest.approx(residuals[2], rel=0.01)


@pytest.mark.parametrize("lattice", [sf.Chain(), sf.Square(), sf.Honeycomb(), sf.Kagome()])
def test_commuting_drive_is_removed_exactly(lattice):
    bonds = lattice.sum_bonds(lambda i, j: Z(*i) * Z(*j))
    fields = lattice.sum_sites(lambda i: Z(*i) + 1)
    frame = sf.learn((1 + 3 * sympy.cos(5 * t)) * bonds + sympy.sin(10 * t) * fields, reach=1)
    expected = 3 * sympy.sin(5 * t) * bonds / 5 - sympy.cos(10 * t) * fields / 10
    errors = (frame.kick_operator - expected).subs({t: 0.3}), frame.hamiltonian - bonds
    assert frame.converged and frame.residual < 1e-8
    assert all(abs(c) < 1e-8 for error in errors for c in error.evaluate_coefficients().values())


def test_independent_spins_have_exact_quasienergy():
    term = 1.5 * Z(0) + 4 * sympy.cos(9 * t) * X(0) + sympy.exp(sympy.sin(9 * t)) * Y(0)
    frame = sf.learn(sf.Chain().sum(term), reach=0)
    energies = np.linalg.eigvalsh(frame.hamiltonian.on(sf.Chain(1)).matrix())
    assert frame.converged and frame.residual < 1e-8
    assert np.allclose(energies, sf.floquet(term).quasienergies, atol=1e-7)


def test_rows_of_plane_give_frame_of_chain():
    chain = learn_frame(ISING, 2)
    for step in ((1, 0), (0, 1)):
        bonds = Z(0, 0) * Z(*step) + 0.77 * X(0, 0) * X(*step)
        plane = learn_frame(-sf.Square().sum(bonds + 0.6 * Z(0, 0) + DRIVE * X(0, 0)), 2)
        assert plane.residual == pytest.approx(chain.residual, rel=0.005)


def test_frame_of_plane_matches_series_at_high_frequency():
    bonds = Z(0, 0) * Z(1, 0) + 0.6 * X(0, 0) * Y(0, 1) + 0.4 * Z(0, 1) * Y(1, 0)
    model = sf.Square().sum(bonds + 0.5 * Y(0, 0) + 9 * sympy.cos(90 * t) * X(0, 0))
    frame, series = sf.learn(model, reach=1), sf.expand(model, 2, gauge="van_vleck")
    errors = frame.hamiltonian - series.hamiltonian, (frame.kick_operator - series.kick) * 90
    assert frame.converged
    for error, tolerance in zip(errors, (2e-3, 0.01), strict=True):
        numbers = error.evaluate_coefficients(dict.fromkeys(error.names, 0.01)).values()
        assert max(map(abs, numbers)) < tolerance


def test_graph_matches_exact_bracket_of_mixed_sites():
    up, down = ([sf.Fermion(0, 2 * k, flavor=f) for k in (0, 1)] for f in ("up", "down"))
    hop = add_adjoint((1 + 2j) * up[0].dagger() * down[1] + up[0] * sf.Fermion(1, 0, flavor="up"))
    pair = add_adjoint((2 - 1j) * up[0] * down[0])
    lattice = sf.Square(cell=(1, 2))
    left = lattice.sum(hop * Y(0, 1) + 3 * Z(0, 1) * X(1, -1) + pair * Z(0, 1))
    right = lattice.sum(hop * X(1, 1) + 5 * pair + up[1].dagger() * up[1] * Y(0, 1))
    window = create_window(left + right)
    sums = [PeriodicSum(operator, 1, window) for operator in (left, right)]
    kick, operand = (part.evaluate_coefficients(np.zeros(1))[:, 0] for part in sums)
    weighted = (WeightedWords(part.masks, np.ones(len(part.masks))) for part in sums)
    graph = build_graph(window, *weighted, 0)
    rows, sources = graph.table.index_words(sums[1].masks), graph.edge_sources
    vector, targets = np.bincount(rows, operand, graph.table.count), graph.edges[:, 1]
    weights = 2 * kick[graph.edges[:, 0] >> 1] * (1 - 2 * (graph.edges[:, 0] & 1))
    image = np.bincount(targets, weights * vector[sources], len(vector))
    image -= np.bincount(sources, weights * vector[targets], len(vector))
    words, signs = window.decode_words(graph.table.masks)
    expected = (1j * sf.commutator(left, right)).evaluate_coefficients()
    assert len(expected) > 50 and not graph.overflow
    assert {w: c for w, c in zip(words, signs * image, strict=True) if c} == pytest.approx(expected)


@pytest.mark.parametrize(
    "basis",
    [FourierBasis((2 * np.pi,), 3, "magnus"), StepBasis((4, 2 * np.pi - 4), 2, "van_vleck")],
)
def test_gradient_matches_finite_differences(basis):
    window, rng = create_window(CHIRAL), np.random.default_rng(0)
    drive = PeriodicSum(CHIRAL.subs(VALUES), 12, window)
    words = WeightedWords(drive.masks, np.ones(len(drive.masks)))
    masks = build_graph(window, words, words, 0).table.masks
    words = WeightedWords(masks, np.ones(len(masks)))
    point, direction = 0.1 * rng.normal(size=(2, len(masks), len(basis.combinations)))
    hamiltonian = drive.masks, drive.evaluate_coefficients(basis.quadrature[0]) / 12
    graph = build_graph(window, words, words, 0)
    dressing = Dressing(graph, hamiltonian, Kick(masks, point, basis), 1e-13, float)
    losses = [dressing.compute_loss(point + step * direction)[0] for step in (-1e-5, 1e-5)]
    slope = (dressing.compute_loss(point)[1] * direction).sum()
    assert slope == pytest.approx((losses[1] - losses[0]) / 2e-5, rel=1e-7)


def test_static_sum_has_no_kick():
    frame = sf.learn(sf.models.annni(), {"kappa": 0.25, "g": 0.7}, reach=2)
    assert frame.converged and frame.residual == 0 and frame.period == np.inf
    assert frame.hamiltonian == sf.models.annni().subs(frame.values) and not frame.kick_operator
    assert not sf.learn(ISING, {"A": 0, "Omega": 3}, reach=2).kick_operator


def test_truncation_reports_discarded_weight():
    frame = learn_frame(CHIRAL, 2, gauge="van_vleck")
    full = frame.hamiltonian.evaluate_coefficients()
    for short in (frame.truncate_hamiltonian(reach=1), frame.truncate_hamiltonian(words=5)):
        kept = short.hamiltonian.evaluate_coefficients()
        assert kept.items() < full.items() and kept[()] == 3
        assert len(kept) == 6 or max(word[-1][0] for word in kept if word) == 1
        omitted, total = ([c for w, c in full.items() if w and w not in k] for k in (kept, ()))
        expected = np.hypot(np.linalg.norm(omitted) / np.linalg.norm(total), frame.discarded_weight)
        assert short.discarded_weight == pytest.approx(expected, rel=1e-3)


def test_start_saves_steps():
    cold = sf.learn(ISING, {"A": 3, "Omega": 8}, reach=2)
    warm = sf.learn(ISING, {"A": 3, "Omega": 8.05}, reach=2, start=cold)
    assert warm.converged and warm.steps < cold.steps and warm.history[0] < 0.1
    shorter = sf.learn(ISING, VALUES, reach=1, start=cold)
    assert shorter.residual == pytest.approx(learn_frame(ISING, 1).residual, rel=0.005)


def test_interpolated_hamiltonian_matches_frame_between_points():
    model = sf.models.transverse_ising() - sf.Chain().sum(DRIVE * X(0))
    points = [{"g": field, "A": amplitude} for field in (0.6, 1, 1.4) for amplitude in (1, 2, 3)]
    frames = sf.learn_family(model, points, {"Omega": 20}, reach=2)
    hamiltonian = interpolate_hamiltonian(frames)
    assert hamiltonian.parameters == {"g", "A"}
    point = {"g": 0.85, "A": 2.4}
    error = hamiltonian.subs(point) - sf.learn(model, point | {"Omega": 20}, reach=2).hamiltonian
    assert max(map(abs, error.evaluate_coefficients().values())) < 3e-4
    data = sf.sweep(hamiltonian, {"g": [0.6, 1]}, {"A": 2}, sites=sf.Chain(6))
    expected = sf.ground_state(frames[4].hamiltonian.on(sf.Chain(6))).energy
    assert data["energy"][1] == pytest.approx(expected, rel=1e-9)
    with pytest.raises(sf.InputError, match="full grid"):
        interpolate_hamiltonian(frames[:-1])
    with pytest.raises(sf.InputError, match="one model"):
        interpolate_hamiltonian([frames[0], learn_frame(ISING, 1)])


def test_critical_point_of_interpolated_hamiltonian_matches_closing_gap():
    # The drive averages out in the free-fermion mode k = 0, so the gap closes at g = 1.
    model = sf.models.transverse_ising() - sf.Chain().sum(DRIVE * X(0))
    frames = sf.learn_family(model, [{"g": field} for field in (0.6, 1, 1.4)], VALUES, reach=2)
    point = sf.critical_point(interpolate_hamiltonian(frames), "g", (0.7, 1.3), sizes=[8, 10, 12])
    assert point.value == pytest.approx(1, abs=0.02)


def test_limit_returns_measured_frame():
    with pytest.warns(sf.NotConvergedWarning, match="all its 5 steps"):
        frame = sf.learn(ISING, VALUES, reach=2, steps=5)
    residual = dress_on_lattice(frame, sf.Chain(6), 8)[0]
    assert not frame.converged and "NOT converged" in repr(frame)
    assert abs(frame.residual - residual) <= frame.residual_error < frame.residual
    early = sf.learn(ISING, VALUES, reach=3, tolerance=0.1)
    assert early.converged and learn_frame(ISING, 3).residual < early.residual < 0.1


def test_interrupt_returns_best_frame(monkeypatch):
    record_residual = trainer.TrainingState.record_residual

    def interrupt_training(state, residual):
        record_residual(state, residual)
        if len(state.history) > 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer.TrainingState, "record_residual", interrupt_training)
    with pytest.warns(sf.NotConvergedWarning, match="interrupted"):
        assert sf.learn(ISING, VALUES, reach=2).residual < 0.5


@pytest.mark.parametrize("limit", ["_MAX_EDGES", "_MAX_TRAINING_EDGES"])
def test_exhausted_graph_is_not_converged(monkeypatch, limit):
    monkeypatch.setattr(trainer, limit, 1000)
    with pytest.warns(sf.NotConvergedWarning):
        assert sf.learn(ISING, VALUES, reach=3).residual < 0.5


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (ISING, {"reach": None}, "Give a reach"),
        (ISING, {"reach": -1}, "reach"),
        (ISING, {"polish": True}, "no option polish"),
        (ISING, {"width": 6}, "no option width"),
        (ISING, {"start": 3}, "start must be a local frame"),
        (ISING, {"values": {"A": 1}}, "Omega"),
        (ISING, {"values": {"A": 1, "Omega": 0}}, "zero"),
        (ISING * 1j, {}, "not Hermitian"),
        (ISING + sf.Chain().sum(X(0) * X(70)), {}, "window of 1 by 64"),
        (ISING + sf.Chain().sum(sympy.cos(999 * Omega * t) * Z(0)), {}, "functions of time"),
        (sf.Chain().sum(DRIVE * sf.Sx(0, spin=1)), {}, "spins 1/2 or fermions"),
        (sf.sequence([(ISING, 1), sf.pulse(sf.Chain().sum(X(0)))]), {}, "instant pulse"),
    ],
)
def test_invalid_input_is_refused(model, options, message):
    with pytest.raises((sf.InputError, sf.TooLargeError), match=message):
        sf.learn(model, **{"values": VALUES, "reach": 2} | options)


@pytest.mark.parametrize("model", [CHIRAL, STEPS, FERMIONS])
def test_frame_is_saved_and_plotted(tmp_path, model):
    frame = learn_frame(model, 1, gauge="van_vleck")
    sf.save(frame, tmp_path / "frame.json")
    loaded = sf.load(tmp_path / "frame.json")
    assert isinstance(loaded, LocalFrame) and repr(loaded) == repr(frame)
    for name in ("model", "values", "hamiltonian", "kick_operator", "residual", "period"):
        assert getattr(loaded, name) == getattr(frame, name)
    assert str(loaded.hamiltonian) == str(frame.hamiltonian)
    assert len(sf.plot(loaded).axes[0].lines) >= 4
