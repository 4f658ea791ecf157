import re

import numpy as np
import pytest

import symfloq as sf

PHASES = ("phases", "ising", "--sites", 4, "--grid", "g=0:2:9")
DERIVE = ("derive", "two-spin", "--order", 0)


def list_names(directory):
    return {path.name for path in directory.iterdir()}


@pytest.mark.parametrize(
    ("name", "function", "file_name"),
    [
        ("phases", "sweep", "sweep.nc"),
        ("phases", "sweep", "diagram.png"),
        ("derive", "expand", "expansion.tex"),
        ("learn", "learn", "frame.json"),
        ("discover", "discover", "formula.tex"),
    ],
)
def test_existing_file_is_refused_before_work(
    run_command, tmp_path, monkeypatch, name, function, file_name
):
    monkeypatch.setitem(vars(sf), function, lambda *a, **k: pytest.fail("the work started"))
    (tmp_path / file_name).write_text("data")
    model = "ising" if name == "phases" else "two-spin"
    status, _, error = run_command(name, model, "--out", tmp_path)
    assert status == 2 and f"{file_name} exists" in error
    assert (tmp_path / file_name).read_text() == "data"


def test_overwrite_removes_only_files_of_previous_run(run_command, tmp_path):
    user_files = {"notes.txt", "frame.json"}
    for name in user_files:
        (tmp_path / name).write_text("data")
    expected = user_files | {"report.html", "summary.json", "expansion.json", "expansion.tex"}
    assert run_command(*PHASES, "--out", tmp_path)[0] == 0
    assert run_command(*DERIVE, "--out", tmp_path, "--overwrite")[0] == 0
    assert list_names(tmp_path) == expected | {"check.png"}
    run_command(*DERIVE, "--no-check", "--out", tmp_path, "--overwrite")
    assert list_names(tmp_path) == expected
    (tmp_path / "check.png").write_text("data")
    run_command(*DERIVE, "--no-check", "--out", tmp_path, "--overwrite")
    assert list_names(tmp_path) == expected | {"check.png"}


def test_tilde_is_home_directory(run_command, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    (tmp_path / "model.toml").write_text('hamiltonian = "`a&%[/b]$`*X0"')
    status, out, _ = run_command("derive", "~/model.toml", "--order", 0, "--out=~/out")
    assert status == 0 and "`a&%[/b]$`*X0" in out
    formula = re.search(
        "<math.*?=.*?a<.*?</math>", (tmp_path / "out/report.html").read_text("utf-8"), re.DOTALL
    )
    assert "=a&amp;%[/b]$" in re.sub("<.*?>", "", formula[0])
    assert run_command(*PHASES, "--store=~/store")[0] == 0
    assert list_names(tmp_path / "store") and not list_names(tmp_path / "cwd")
    np.savez(tmp_path / "samples.npz", matrices=np.eye(2), J=[1.5])
    assert sf.load_samples("~/samples.npz")["parameters"]["J"] == [1.5]


def test_plot_rejects_unknown_keyword():
    with pytest.raises(sf.InputError, match=r"'color'.*options are: values"):
        sf.plot(sf.expand(sf.X(0), 0), color="red")
    data = sf.sweep(sf.parse("Z0*Z1 + g*X0"), {"g": [1, 2]})
    with pytest.raises(sf.InputError, match="color is not a parameter"):
        sf.plot(data, color="red")
