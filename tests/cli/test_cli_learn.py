import json
from pathlib import Path

import numpy as np

import symfloq as sf
from symfloq.learning.trainers.state import TrainingState

HUBBARD = str(Path(__file__).parents[2] / "examples" / "hubbard.toml")


def test_learn_prints_largest_terms(run_command):
    status, output, _ = run_command("learn", "two-spin", "--polish")
    assert status == 0 and output.startswith("Converged.") and "after polishing" in output
    assert "-0.99938414  Z0*Z1" in output and "-0.0203  X0 + X1" in output


def test_learn_writes_json_and_frame_for_warm_start(run_command, tmp_path):
    status, output, _ = run_command(
        "learn", "two-spin", "--set", "Omega=2", "--json", "--out", tmp_path
    )
    summary = json.loads(output)
    exact = sf.floquet(sf.models.two_spin(), summary["values"])
    assert status == 0 and np.allclose(summary["quasienergies"], exact.quasienergies)
    assert {"frame.json", "frame.png", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    restart = run_command(
        "learn", "two-spin", "--set", "Omega=2", "--json", "--start", tmp_path / "frame.json"
    )
    assert json.loads(restart[1])["steps"] == 0


def test_blocks_option_gives_hubbard_exchange(run_command):
    status, output, _ = run_command("learn", HUBBARD, "--blocks", "Z0*Z2 + Z1*Z3")
    exchange = (np.sqrt(20**2 + 16) - 20) / 2
    assert status == 0 and f"{exchange / 8:.8g}  X0*Y1*Y2*X3" in output


def test_exit_status_distinguishes_nonconvergence_from_invalid_input(run_command):
    status, output, _ = run_command("learn", "two-spin", "--steps", 1)
    assert status == 1 and output.startswith("NOT converged: it used all its 1 steps")
    status, _, error = run_command("learn", "two-spin", "--recipe", "sgd")
    assert status == 2 and "recipe must be" in error


def test_interrupt_writes_best_frame(run_command, tmp_path, monkeypatch):
    def interrupt_second(record):
        if len(record.history) > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingState, "check_budget", interrupt_second)
    assert run_command("learn", "two-spin", "--out", tmp_path)[0] == 130
    frame = sf.load(tmp_path / "frame.json")
    assert not frame.converged and frame.residual < 0.01
