import json

import pytest

import symfloq as sf

SMALL = ("--sites", 8, "--grid", "kappa=0:1:15", "--grid", "g=0:1:15")


def test_phases_prints_diagram_and_writes_files(run_command, tmp_path):
    status, out, _ = run_command("phases", "annni", *SMALL, "--fidelity", "--out", tmp_path)
    assert status == 0
    assert "3 phases over kappa, g, by kmeans" in out and "S_z(π/2)" in out
    assert any(row.strip().startswith("0 0000") and row.endswith("2222") for row in out.split("\n"))
    assert {"diagram.png", "sweep.png", "report.html"} < {path.name for path in tmp_path.iterdir()}
    data = sf.load(tmp_path / "sweep.nc")
    assert "fidelity_susceptibility" in data
    assert sf.phase_diagram(data).labels.equals(sf.load(tmp_path / "diagram.nc").labels)


def test_phases_prints_json_for_one_parameter(run_command):
    status, out, _ = run_command("phases", "annni", "--set", "kappa=0.2", "--phases", 2, "--json")
    summary = json.loads(out)
    assert (status, summary["n_phases"], summary["values"]) == (0, 2, {"kappa": 0.2})
    assert summary["boundaries"][0]["points"]["g"] == [pytest.approx(0.64, abs=0.05)]


def test_phases_reads_model_file(run_command, tmp_path):
    path = tmp_path / "chain.toml"
    path.write_text('hamiltonian = "sum(J*Z0*Z1 - g*X0)"\nlattice = { sites = 8 }\n[values]\nJ = 1')
    status, out, _ = run_command("phases", path, "--grid", "g=0:2:21")
    assert status == 0 and "2 phases over g" in out and "S_z(π)" in out
    assert "no parameter to sweep" in run_command("phases", path, "--set", "g=1")[2]


@pytest.mark.parametrize("name", ["ising", "xxz", "j1-j2", "cluster-ising", "rydberg"])
def test_built_in_chain_has_several_phases(run_command, name):
    status, out, _ = run_command("phases", name, "--sites", 6, "--json")
    assert status == 0 and json.loads(out)["n_phases"] >= 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["two-spin"], "symfloq derive two-spin"),
        (["annni", "--sites", 36], "GiB"),
        (["annni", "--sites", "infinite"], "infinite sum"),
        (["annni", "--sites", 24, "--phases", 20000], "more than the 10201 points"),
        (["annni", "--sites", 24, "--method", "magic"], "method is"),
        (["annni", "--grid", "h=0:1:5"], "unknown parameter h"),
    ],
)
def test_invalid_input_exits_with_status_2(run_command, arguments, message):
    status, out, error = run_command("phases", *arguments)
    assert (status, out) == (2, "") and message in error
