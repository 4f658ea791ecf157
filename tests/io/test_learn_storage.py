import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
import sympy
import torch
from driven_models import BONDS, KICKED, PAPER, TWO_SPIN, compute_kick_error

import symfloq as sf
from symfloq import Sx, Sz, X, Y, Z, t

SAMPLE = Path(__file__).parents[1] / "samples" / "learned-frame-1.json"
CASES = {
    "smooth": (TWO_SPIN.subs(PAPER), {"polish": True}),
    "pulses": (KICKED, {"gauge": "van_vleck"}),
    "spin 1": (Sz(0, spin=1) ** 2 + sympy.cos(7 * t + 1) * Sx(0, spin=1) * Y(1), {}),
    "plane": (Z(0, 0) * Z(1, 1) + sympy.exp(sympy.cos(9 * t)) * X(0, 0), {"reach": 0}),
    "static": (4 * Z(0) + BONDS, {"objective": sf.BlockDiagonal(Z(0))}),
    "paper": (TWO_SPIN.subs(PAPER), {"recipe": "paper", "steps": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_learned_frame_round_trips_and_plots(case, tmp_path):
    hamiltonian, options = CASES[case]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.NotConvergedWarning)
        frame = sf.learn(hamiltonian, seed=2, **options)
    sf.save(frame, tmp_path / "frame.json")
    times = [0, 0.123, -7]
    dressed = frame.dressed(times)
    for loaded in sf.load(tmp_path / "frame.json"), pickle.loads(pickle.dumps(frame)):
        assert repr(loaded) == repr(frame) and (loaded.seed, loaded.gauge) == (2, frame.gauge)
        assert np.array_equal(loaded.hamiltonian, frame.hamiltonian)
        assert np.array_equal(loaded.history, frame.history)
        assert np.allclose(loaded.kick(times), frame.kick(times), rtol=0, atol=1e-14)
        assert np.allclose(loaded.dressed(times), dressed, rtol=0, atol=1e-11)
        assert torch.allclose(loaded.network(), frame.network(), rtol=0, atol=1e-14)
    title = sf.plot(loaded).get_suptitle()
    assert "residual" in title and ("NOT converged" in title) != frame.converged


def test_exact_frame_plot_shows_kick():
    line = sf.plot(sf.floquet(TWO_SPIN, PAPER)).axes[0].lines[0]
    assert line.get_label() == "$X_{0} + X_{1}$"
    assert line.get_ydata().min() == pytest.approx(-2 * 0.2 / 20, rel=0.02)


def test_version_1_frame_loads_and_warm_starts_training():
    hamiltonian = Z(0) + sympy.cos(10 * t) * X(0) / 2
    frame = sf.load(SAMPLE)
    assert frame.converged and compute_kick_error(frame, sf.floquet(hamiltonian)) < 1e-7
    assert sf.learn(hamiltonian, start=frame).steps == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kicks": [[0.0]]}, "'kicks' has the wrong shape"),
        ({"hamiltonian": [[[float("nan")] * 2] * 2] * 2}, "not finite"),
        ({"words": [0, 1, 2, 99]}, "words do not fit"),
        ({"network": {}}, "no entry 'steps'"),
    ],
)
def test_damaged_frame_error_names_entry(tmp_path, change, message):
    (path := tmp_path / "frame.json").write_text(
        json.dumps(json.loads(SAMPLE.read_text()) | change)
    )
    with pytest.raises(sf.InputError, match=message):
        sf.load(path)
