"""The commands for heating, quasienergies, networks, designs, critical points, local frames."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import j0

import symfloq as sf
from symfloq.cli import main

CHAIN = """
hamiltonian = "sum(Z0*Z1 + 0.9*X0 + (0.8 + 1.5*cos(7*t))*Z0)"
lattice.sites = 8
"""


def run_json(capsys, *arguments, status=0):
    with pytest.raises(SystemExit) as exit_info:
        main([*map(str, arguments), "--json"])
    output = capsys.readouterr()
    assert exit_info.value.code == status, output.err
    return json.loads(output.out) if output.out else output.err


def write_model(directory, text):
    (path := directory / "model.toml").write_text(text)
    return path


def test_heating_matches_the_library_and_has_a_size_error(tmp_path, capsys):
    model = write_model(tmp_path, CHAIN)
    summary = run_json(capsys, "heating", model, "--order", 1)
    expected = sf.compute_heating_rate(
        sf.load_model(model, "infinite").hamiltonian, order=1, sites=8
    )
    assert summary["rate"] == pytest.approx(expected.rate) and summary["size_error"] > 0


def test_local_frame_is_written(tmp_path, capsys):
    arguments = "learn", write_model(tmp_path, CHAIN), "--sites", "infinite", "--reach", 1
    summary = run_json(capsys, *arguments, "--out", tmp_path / "run")
    assert sf.load(tmp_path / "run/frame.json").residual == summary["residual"] < 1


def test_quasienergies_find_the_bloch_siegert_shift(tmp_path, capsys):
    model = write_model(tmp_path, 'hamiltonian = "Z0/2 + 0.2*cos(w*t)*X0"')
    resonances = run_json(capsys, "quasienergies", model, "--grid", "w=0.7:1.3:61")["resonances"]
    assert resonances["w"] == pytest.approx([1 + 0.2**2 / 4], abs=1e-3)


def test_trained_network_predicts_the_exact_frame(tmp_path, capsys):
    summary = run_json(capsys, "train", "two-spin", "--bounds", "Omega=10:30", "--out", tmp_path)
    values = summary["values"] | {"Omega": 17}
    frame = sf.load(tmp_path / "network.json").predict_frame(values)
    assert np.allclose(
        frame.hamiltonian, sf.floquet(sf.models.two_spin(), values).hamiltonian, 0, 1e-4
    )


def test_design_reads_its_target_and_bounds_from_the_file(capsys):
    model = Path(__file__).parents[2] / "examples/xy_chain.toml"
    assert j0(4 * run_json(capsys, "design", model)["values"]["A"]) == pytest.approx(
        1 / 3, abs=1e-3
    )


def test_unreachable_design_exits_with_one(capsys):
    arguments = "design", "two-spin", "--target", "Y0", "--bounds", "xi=0:1"
    assert not run_json(capsys, *arguments, status=1)["converged"]


def test_critical_point_of_the_ising_chain(capsys):
    summary = run_json(capsys, "critical", "ising", "--bounds", "g=0.5:1.4")
    assert abs(summary["value"] - 1) <= summary["error"] < 0.01


def test_finite_pulse_in_a_model_file(tmp_path):
    text = '[[sequence]]\npulse = "a*X0"\nduration = 0.5\nshape = "sin2"\nhamiltonian = "2*X0"'
    frame = sf.floquet(sf.load_model(write_model(tmp_path, text)).hamiltonian, {"a": 0.3})
    assert frame.propagator[0, 0] == pytest.approx(np.cos(1.3))


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["train", "two-spin"], "--bounds"),
        (["train", "two-spin", "--bounds", "xi=1"], "two numbers"),
        (["design", "two-spin", "--bounds", "xi=0:1"], "--target"),
        (["quasienergies", "two-spin"], "--grid"),
        (["critical", "annni", "--bounds", "g=0:1", "--bounds", "kappa=0:1"], "one parameter"),
    ],
)
def test_missing_option_is_named(arguments, message, capsys):
    assert message in run_json(capsys, *arguments, status=2)


def test_design_takes_values_for_the_parameters_of_its_target(tmp_path, capsys):
    path = write_model(tmp_path, 'sequence = [{ hamiltonian = "A*X0", duration = 1 }]')
    options = "--target", "g*X0/2", "--set", "g=0.6", "--bounds", "A=0:1"
    assert run_json(capsys, "design", path, *options)["values"]["A"] == pytest.approx(0.3)


def test_heating_on_a_complete_graph_names_a_sparse_spectrum(tmp_path, capsys):
    text = (
        'hamiltonian = "sum(J[0,1]*Z0*Z1 + cos(9*t)*X0)"\nlattice.kind = "complete"\nvalues.J = 1'
    )
    message = run_json(capsys, "heating", write_model(tmp_path, text), "--sites", 3, status=1)
    assert "too sparse" in message and ".best" not in message


def test_evolve_overlays_a_learned_frame_and_folds_no_number(tmp_path, run_command, monkeypatch):
    model = sf.load_model("two-spin")
    sf.save(sf.floquet(model.hamiltonian, model.values), tmp_path / "frame.json")
    monkeypatch.setenv("COLUMNS", "30")
    options = "--frame", tmp_path / "frame.json", "--periods", 1, "--observe", "X0"
    status, output, _ = run_command("evolve", "two-spin", *options)
    _, *cells = map(float, output.splitlines()[-2].split())
    assert status == 0 and len(cells) == 4 and cells[::2] == pytest.approx(cells[1::2], abs=1e-5)
