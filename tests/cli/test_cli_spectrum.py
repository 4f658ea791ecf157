"""`symfloq spectrum`, and the options for particles. The oracles are free particles."""

import json

import numpy as np
import pytest

import symfloq as sf

HOPPING = """
hamiltonian = "sum_bonds(-J*(bdag(i)*b(j) + bdag(j)*b(i)))"
lattice = { kind = "kagome", sites = [2, 1] }
boson_levels = 2
sector = { "sum_sites(bdag(i)*b(i))" = 1 }
values = { J = 1 }
"""
DIMER = """
hamiltonian = "sum_bonds(X(i)*X(j) + Y(i)*Y(j) + Z(i)*Z(j)) + h*sum_sites(Z(i))"
lattice = { edges = [[0, 1]] }
grid = { h = [0.5, 1, 3, 4] }
"""


@pytest.fixture
def write_model(tmp_path):
    def write(text):
        (tmp_path / "model.toml").write_text(text, encoding="utf-8")
        return tmp_path / "model.toml"

    return write


def test_spectrum_of_one_particle_is_the_band_structure(run_command, write_model, tmp_path):
    arguments = "spectrum", write_model(HOPPING), "--json", "--out", tmp_path / "run"
    status, output, _ = run_command(*arguments)
    summary = json.loads(output)
    assert status == 0 and summary["boson_levels"] == 2
    assert summary["energies"] == pytest.approx([-4, -2, 0, 2, 2, 2])
    assert sf.load(tmp_path / "run/spectrum.json").energies == pytest.approx(summary["energies"])
    assert (tmp_path / "run/spectrum.png").is_file()


def test_options_override_the_file(run_command, write_model):
    arguments = "spectrum", write_model(HOPPING), "--sector", "sum_sites(b†(i)*b(i) - 1/3) = 0"
    status, _, error = run_command(*arguments)
    assert status == 1 and "truncation matters" in error
    _, output, _ = run_command(*arguments, "--boson-levels", 3, "--count", 2, "--json")
    assert json.loads(output)["energies"] == pytest.approx([-8, -6])
    status, output, _ = run_command(*arguments, "--max-truncation", "none", "--json")
    assert status == 0 and json.loads(output)["energies"][0] > -7.9


def test_sector_of_a_flavor_on_a_built_in_model(run_command):
    sectors = [
        f"--sector=sum_sites(cdag(i, flavor={flavor})*c(i, flavor={flavor}))={count}"
        for flavor, count in (("up", 1), ("down", 0))
    ]
    _, output, _ = run_command("spectrum", "hubbard", "--sites=3", "--set=mu=0", *sectors, "--json")
    assert json.loads(output)["energies"] == pytest.approx([-2, 1, 1])


def test_gap_and_entropy_of_a_dimer(run_command, write_model):
    path = write_model(DIMER)
    _, output, _ = run_command("spectrum", path, "--set", "h=1", "--entropy", "--json")
    assert json.loads(output)["entropy"] == pytest.approx(np.log(2))
    _, output, _ = run_command("phases", path, "--phases", 2, "--gap", "--entropy", "--json")
    assert json.loads(output)["gap"] == pytest.approx([3, 2, 2, 4])
    assert json.loads(output)["entropy"] == pytest.approx(np.log([2, 2, 1, 1]), abs=1e-9)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (DIMER, [], "--set h=1"),
        (DIMER, ["--sites", 3], "size is fixed"),
        (HOPPING, ["--sector", "cdag(0, flavor=up)"], "--sector takes"),
        (HOPPING, ["--sector", "bdag(0, 0)*b(0, 0)=1"], "not conserved"),
        (HOPPING.replace("boson_levels = 2", ""), [], "boson_levels"),
        ('hamiltonian = "cos(t)*X0"', [], "depends on time"),
    ],
)
def test_invalid_input_names_its_cause(run_command, write_model, text, arguments, message):
    status, _, error = run_command("spectrum", write_model(text), *arguments)
    assert status == 2 and message in error
