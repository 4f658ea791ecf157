import json
import os
import signal
import subprocess
import sys
import time

import pytest

import symfloq as sf


def test_derive_prints_text_json_and_latex(run_command):
    status, out, _ = run_command("derive", "two-spin", "--order", 2)
    assert status == 0
    assert "K(1) = -xi*(1 - cos(Omega*t))/Omega*(X0 + X1)" in out
    assert "The best order is 2" in out
    summary = json.loads(run_command("derive", "two-spin", "--json", "--set", "Ω=2*10")[1])
    assert sf.parse(summary["kick"]) == sf.expand(sf.models.two_spin(), 3).kick
    assert summary["check"]["useful"]
    assert run_command("derive", "two-spin", "--latex")[1].startswith("\\begin{align*}")


def test_derive_expands_sequence_on_infinite_chain(run_command, tmp_path):
    (tmp_path / "kicked.toml").write_text(
        '[[sequence]]\nhamiltonian = "sum(J*Z0*Z1)"\nduration = "T"\n'
        '[[sequence]]\npulse = "sum((pi/2 + g*T)*X0)"\n'
    )
    status, out, _ = run_command("derive", tmp_path / "kicked.toml", "--order", 0)
    assert status == 0
    assert "after 2 periods" in out
    assert "H(0) = sum(g*X0 + J*Z0*Z1)" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["two-spn"], "Did you mean two-spin"),
        (["two-spin", "--set", "omega=3"], "Did you mean Omega"),
        (["two-spin", "--set", "Omega"], "--set takes"),
        (["two-spin", "--set", "Omega=1/0"], "division by zero"),
        (["two-spin", "--order", "99"], "past the limit"),
        (["two-spin", "--gauge", "other"], "van_vleck"),
        (["two-spin", "--sites", "3"], "fixed size"),
        (["two-spin", "--basis", "lader"], "Did you mean ladder"),
        (["."], "cannot read"),
    ],
)
def test_invalid_arguments_exit_with_status_2(run_command, arguments, message):
    status, out, error = run_command("derive", *arguments)
    assert (status, out) == (2, "")
    assert message in error


def test_out_replaces_files_only_with_overwrite(run_command, tmp_path):
    assert run_command("derive", "two-spin", "--order", 1, "--out", tmp_path)[0] == 0
    status, _, error = run_command("derive", "two-spin", "--order", 0, "--out", tmp_path)
    assert (status, "--overwrite" in error) == (2, True)
    assert sf.load(tmp_path / "expansion.json").order == 1
    run_command("derive", "two-spin", "--order", 0, "--out", tmp_path, "--overwrite")
    assert sf.load(tmp_path / "expansion.json").order == 0
    assert run_command("derive", "two-spin", "--out", tmp_path / "report.html" / "x")[0] == 2


@pytest.mark.parametrize(
    ("model", "basis", "expected"),
    [
        ('hamiltonian = "g*(X0*X1 + Y0*Y1) + cos(t)*Z0"', "ladder", "2*g*(Sp0*Sm1 + Sm0*Sp1)"),
        ('hamiltonian = "g*Z0 + cos(t)*X0"', "spin", "2*g*Sz0"),
        ('[[sequence]]\nhamiltonian = "g*Z0"\nduration = "T"', "spin", "2*g*Sz0"),
        ('hamiltonian = "g*Z0 + cos(t)*X0"\njumps = ["X0"]', "spin", "2*g*Sz0"),
        ('hamiltonian = "g*Z0"\nperturbation = "v*X0"', "spin", "2*g*Sz0"),
    ],
)
def test_basis_option_rewrites_result(run_command, tmp_path, model, basis, expected):
    (path := tmp_path / "m.toml").write_text(model)
    status, out, _ = run_command("derive", path, "--order", 1, "--basis", basis)
    assert status == 0
    assert f"= {expected}\n" in out


def test_kick_of_sequence_is_shown_on_request(run_command, tmp_path):
    (path := tmp_path / "m.toml").write_text(
        '[[sequence]]\nhamiltonian = "Z0"\nduration = "T"\n'
        '[[sequence]]\nhamiltonian = "X0"\nduration = "T"\n'
    )
    latex = run_command("derive", path, "--order", 1, "--latex")[1]
    assert latex.startswith("% The kick") and "K_" not in latex
    latex = run_command("derive", path, "--order", 1, "--latex", "--kick")[1]
    assert latex.index("H_F^{(1)}") < latex.index(r"K_{\text{step 2}}^{(1)}")
    assert "K(1, step 2) = " in run_command("derive", path, "--order", 1, "--kick")[1]
    steps = json.loads(run_command("derive", path, "--order", 3, "--json")[1])["kick"]
    expected = sf.expand(sf.load_model(path).hamiltonian, 3).kick
    assert [sf.parse(step["operator"]) for step in steps] == expected.operators
    assert "K(1)" not in run_command("derive", "two-spin", "--order", 1, "--no-kick")[1]


@pytest.mark.parametrize(
    "program",
    [
        "import symfloq as sf; sf.X(0)",
        "from symfloq.cli import main; main(['--help'])",
        "from symfloq.cli import main; main(['models'])",
        "from symfloq.cli import main; main(['derive', 'two-spin'])",
    ],
)
def test_heavy_libraries_are_not_loaded(program):
    libraries = "{'torch', 'sklearn', 'numba', 'xarray', 'matplotlib'}"
    report = f"print(sorted({libraries} & set(sys.modules)))"
    exit_hook = f"import atexit, sys; atexit.register(lambda: {report})"
    process = subprocess.run(
        [sys.executable, "-c", f"{exit_hook}; {program}"], capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout.endswith("[]\n")


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_stops_cleanly(tmp_path):
    (tmp_path / "m.toml").write_text('hamiltonian = "sum(a*Z0*Z1 + b*X0*X1 + Z0 + sin(t)*X0)"')
    arguments = [
        "derive",
        str(tmp_path / "m.toml"),
        "--order",
        "30",
        "--out",
        str(tmp_path / "out"),
    ]
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"from symfloq.cli import main; print(flush=True); main({arguments})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        time.sleep(1.5)
        child.send_signal(signal.SIGINT)
        _, error = child.communicate(timeout=60)
    assert child.returncode == 130
    assert b"Traceback" not in error
    assert not (tmp_path / "out").exists()
