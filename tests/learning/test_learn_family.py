import numpy as np
import pytest
import sympy
from driven_models import BONDS, PAPER, TWO_SPIN, Omega, compute_evolution_error, compute_kick_error

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.learning import FamilyInterrupt, training
from symfloq.learning.trainers.state import TrainingState

a = sympy.Symbol("a")


def test_warm_sweep_matches_exact_frames_in_fewer_steps():
    points = [{"Omega": frequency} for frequency in np.linspace(10, 20, 60)]
    frames = sf.learn_family(TWO_SPIN, points, PAPER)
    assert [frame.frequency for frame in frames] == [point["Omega"] for point in points]
    for point, frame in list(zip(points, frames, strict=True))[::6]:
        assert compute_kick_error(frame, sf.floquet(TWO_SPIN, PAPER | point)) < 1e-7
        assert np.allclose(frame.dressed([0.1]), frame.hamiltonian)
    assert np.mean([frame.steps for frame in frames]) < sf.learn(TWO_SPIN, PAPER).steps / 3


def test_family_matches_exact_frames_across_resonances_and_zero_drive():
    points = [{Omega: w, "xi": xi} for w in (-2.5, 1.5, 2.5, 4) for xi in (0, 0.5, 2)]
    for point, frame in zip(points, sf.learn_family(TWO_SPIN, points, PAPER), strict=True):
        values = PAPER | {str(name): value for name, value in point.items()}
        assert compute_evolution_error(frame, TWO_SPIN, values) < 1e-6
        assert np.allclose(frame.hamiltonian, sf.floquet(TWO_SPIN, values).hamiltonian, atol=1e-6)


@pytest.mark.parametrize(
    "hamiltonian",
    [
        sf.sequence([(BONDS, 0.2), (X(0), (a - 1) / 10), sf.pulse(a * Y(1) / 20)]),
        BONDS + sympy.cos(10 * t) * X(0) + sympy.sin(10 * a * t) * Y(1),
        BONDS + sympy.sqrt(a) * sympy.cos(10 * t + a) * X(0) + sympy.cos(a * t * 0) * Z(1),
    ],
    ids=["a step that vanishes", "a ratio of frequencies", "a phase"],
)
def test_family_members_match_single_runs(hamiltonian):
    points = [{"a": value} for value in (1, 2, 3, 4, 1.5)]
    frames = sf.learn_family(hamiltonian, points, gauge="van_vleck")
    for point, frame in zip(points, frames, strict=True):
        assert compute_kick_error(frame, sf.learn(hamiltonian, point, gauge="van_vleck")) < 1e-7


def test_accidental_symmetry_is_not_reused_at_other_points():
    bond = X(0) * X(1) + a * Y(0) * Y(1) + sympy.cos(40 * t) * Z(0) * Z(1)
    chain = sf.Chain(6, periodic=False).sum(bond)
    points = [{"a": 1}, {"a": -1}, {"a": 0.5}]
    for point, frame in zip(points, sf.learn_family(chain, points), strict=True):
        assert np.abs(frame.hamiltonian - sf.floquet(chain, point).hamiltonian).max() < 1e-7


def test_seeds_are_independent_unless_warm():
    frames = sf.learn_family(TWO_SPIN, values=PAPER, seeds=range(5))
    assert [frame.seed for frame in frames] == list(range(5))
    assert all(frame.history[0] == 1 for frame in frames)
    assert sf.learn_family(TWO_SPIN, values=PAPER, seeds=range(5), warm=True)[-1].steps == 0
    assert sf.learn_family(TWO_SPIN, [], PAPER) == []


def test_frames_do_not_depend_on_n_jobs():
    points = [{"xi": strength} for strength in np.linspace(0.1, 2, 9)]
    serial, parallel = (sf.learn_family(TWO_SPIN, points, PAPER, n_jobs=n) for n in (1, 2))
    for one, other in zip(serial, parallel, strict=True):
        assert one.steps == other.steps and compute_kick_error(one, other) < 1e-12


def test_warning_counts_unconverged_runs():
    with pytest.warns(sf.NotConvergedWarning, match="1 of 2 runs .* index 1"):
        frames = sf.learn_family(TWO_SPIN, [{}, {"Omega": 2, "xi": 2}], PAPER, steps=3)
    assert [frame.converged for frame in frames] == [True, False]


def test_family_interrupt_carries_finished_frames(monkeypatch):
    def interrupt_third(state):
        if state.settings.seed == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingState, "check_budget", interrupt_third)
    with pytest.raises(FamilyInterrupt) as caught:
        sf.learn_family(TWO_SPIN, values=PAPER, seeds=range(4))
    assert [frame is not None for frame in caught.value.frames] == [True, True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "list of points"),
        ({"points": {"xi": [1, 2]}}, "one entry for each run"),
        ({"points": [{}, {"Xi": 1}]}, "Did you mean xi"),
        ({"points": [{}, {"xi": float("inf")}]}, "finite"),
        ({"points": [{}], "seeds": [1, 2]}, "1 points, but 2 seeds"),
        ({"seeds": [1], "n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_input_is_rejected_before_training(monkeypatch, arguments, message):
    monkeypatch.setattr(training, "train_frame", None)
    with pytest.raises(sf.InputError, match=message):
        sf.learn_family(TWO_SPIN, values=PAPER, **arguments)


def test_error_names_invalid_point():
    with pytest.raises(sf.InputError, match=r"Omega = 0.*is zero"):
        sf.learn_family(TWO_SPIN, [{"Omega": 0}], PAPER)
    with pytest.raises(sf.InputError, match=r"a = -1: .* not Hermitian"):
        sf.learn_family(Z(0) + sympy.sqrt(a) * sympy.cos(9 * t) * X(0), [{a: 1}, {a: -1}])
