import warnings

import numpy as np
import pytest
import sympy
from driven_models import BONDS, KICKED, PAPER, TWO_SPIN
from scipy.linalg import expm

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.learning.trainers.state import TrainingState

RESONANT = PAPER | {"Omega": 1.5, "xi": 2}


def create_narrow_peak(distance):
    """Return a pulse of a large angle that lies between the samples of the finest grid."""
    return 10**6 * sympy.exp(-(10**12) * distance**2) * X(0)


@pytest.mark.parametrize(
    ("hamiltonian", "values", "message"),
    [
        (sympy.cos(t) * sf.Sp(0), None, "not Hermitian"),
        (t * X(0), None, "not periodic"),
        (sympy.cos(t) * X(0) + sympy.cos(sympy.sqrt(2) * t) * Z(0), None, "share no period"),
        (TWO_SPIN, {"xi": 1}, "no value is given for Jx"),
        (TWO_SPIN, PAPER | {"omega": 1}, "Did you mean Omega"),
        (TWO_SPIN, PAPER | {"xi": float("nan")}, "xi must be a finite"),
        (sf.Chain().sum(sympy.cos(t) * X(0)), None, "infinite sum"),
        (sf.Chain(36).sum(sympy.cos(t) * X(0)), None, "36 spins .* limit is 1024 states"),
        (Z(0) + 10**6 * sympy.cos(t) * X(0), None, "more than 2048 times"),
        (Z(0) + X(0) / sympy.cos(t), None, "too sharp"),
        (Z(0) + create_narrow_peak(sympy.sin(5 * t - 1)), None, "too sharp"),
        (sympy.cos(10 * t) * Y(0) + create_narrow_peak(sympy.sin(5 * t - 1)), None, "too sharp"),
        (
            sf.sequence([(Y(0), 0.2), (Z(0) + create_narrow_peak(sympy.sin(t - 0.7)), 1)]),
            None,
            "too sharp",
        ),
    ],
)
def test_learn_rejects_invalid_hamiltonian(hamiltonian, values, message):
    with pytest.raises(sf.InputError, match=message):
        sf.learn(hamiltonian, values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed must be"),
        ({"width": 0}, "width must be"),
        ({"width": 2.5}, "width must be"),
        ({"reach": -1}, "reach must be"),
        ({"tolerance": float("nan")}, "tolerance must be"),
        ({"tolerance": 2}, "below 1"),
        ({"time_limit": 0}, "time_limit must be"),
        ({"gauge": "Magnus"}, "gauge must be"),
        ({"recipe": "adam"}, "recipe must be"),
        ({"recipe": "paper", "polish": True}, "no option polish"),
        ({"device": "abacus"}, "device 'abacus'"),
        ({"start": "frame.json"}, "must be a learned frame"),
    ],
)
def test_learn_rejects_invalid_option(options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.learn(TWO_SPIN, PAPER, **options)


def test_learn_rejects_incompatible_start_or_recipe():
    with pytest.raises(sf.InputError, match=r"sites of \(2,\) states"):
        sf.learn(TWO_SPIN, PAPER, start=sf.learn(Z(0)))
    with pytest.raises(sf.InputError, match="another kind of drive"):
        sf.learn(KICKED, start=sf.learn(BONDS))
    with pytest.raises(sf.InputError, match="cannot follow a pulse"):
        sf.learn(KICKED, recipe="paper")
    with pytest.raises(sf.InputError, match="too sharp for the 100 Euler steps"):
        sf.learn(sf.sequence([(BONDS, 1), (10**5 * X(0), 1e-5)]), recipe="paper")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"steps": 3}, "all its 3 steps"),
        ({"time_limit": 1e-9}, "time limit"),
        ({"time_limit": 1e-9, "recipe": "paper"}, "time limit"),
        ({"tolerance": 1e-20}, "rounding errors"),
    ],
)
def test_unconverged_run_reports_reason(options, reason):
    with pytest.warns(sf.NotConvergedWarning, match=reason):
        frame = sf.learn(TWO_SPIN, RESONANT, **options)
    assert not frame.converged and reason in frame.failure and "NOT converged" in repr(frame)
    assert frame.residual > frame.tolerance


@pytest.mark.parametrize("length", [1e-16, 1e-22])
def test_step_below_double_precision_is_not_falsely_converged(length):
    drive = sf.sequence([(Z(0) + Y(0) / 3, 1), (sympy.pi / 2 / length * X(0), length)])
    exact = -1j * X(0).matrix() @ expm(-1j * (Z(0) + Y(0) / 3).matrix())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.NotConvergedWarning)
        frame = sf.learn(drive, restarts=0)
    assert not frame.converged or np.abs(frame.propagator - exact).max() < 1e-7


def test_run_converges_on_last_allowed_step():
    steps = sf.learn(TWO_SPIN, PAPER).steps
    assert sf.learn(TWO_SPIN, PAPER, steps=steps).converged


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_interrupt_returns_best_frame(monkeypatch, recipe):
    def interrupt_late(state):
        if len(state.history) > 4:
            raise KeyboardInterrupt

    with pytest.warns(sf.NotConvergedWarning):
        short = sf.learn(TWO_SPIN, RESONANT, recipe=recipe, steps=4)
    monkeypatch.setattr(TrainingState, "check_budget", interrupt_late)
    with pytest.warns(sf.NotConvergedWarning, match="interrupted"):
        frame = sf.learn(TWO_SPIN, RESONANT, recipe=recipe)
    assert not frame.converged and frame.residual == short.residual
    assert frame.history[-1] < frame.history[0]
