"""`symfloq evolve`."""

import json

import numpy as np
import pytest

import symfloq as sf
from symfloq.cli import main


def run_command(capsys, *arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(["evolve", *arguments])
    return exit_info.value.code, capsys.readouterr()


def test_rabi_oscillation_with_its_files(tmp_path, capsys):
    (model := tmp_path / "qubits.toml").write_text('hamiltonian = "sum(g*X0)"\nlattice.sites = 4')
    arguments = "--set", "g=0.7", "--times", "0:2:5", "--state", "01", "--observe", "Z1/2"
    status, output = run_command(capsys, str(model), *arguments, "--json", "--out", str(tmp_path))
    expected = -np.cos(1.4 * np.linspace(0, 2, 5)) / 2
    assert status == 0 and np.allclose(json.loads(output.out)["trajectory"]["Z1/2"], expected)
    assert np.allclose(sf.load(tmp_path / "evolution.nc").observable_0, expected)


def test_orders_are_listed_beside_the_exact_evolution(capsys):
    arguments = "two-spin", "--periods", "3", "--observe", "Z0", "--order", "3", "--json"
    columns = json.loads(run_command(capsys, *arguments)[1].out)["trajectory"]
    assert np.allclose(columns["Z0 (exact)"], columns["Z0 (order 3)"], atol=1e-3)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "--periods"),
        (["--times", "0:1"], "START:STOP"),
        (["--periods", "1", "--state", "010"], "tile"),
    ],
)
def test_bad_option_is_named(arguments, message, capsys):
    status, output = run_command(capsys, "two-spin", *arguments)
    assert status == 2 and message in output.err
