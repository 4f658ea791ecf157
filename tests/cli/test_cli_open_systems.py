"""Open systems and several tones from model files."""

import json

import sympy

import symfloq as sf

QUBIT = """
hamiltonian = "Z0/2 + A*(X0*cos(omega*t) + Y0*sin(omega*t))"
jumps = ["sqrt(gamma)*Sm0"]
[values]
A = 0.8
gamma = 0.3
omega = 20
"""


def test_derive_reports_negative_rate(run_command, tmp_path):
    (path := tmp_path / "qubit.toml").write_text(QUBIT)
    status, output, _ = run_command("derive", path, "--order", 1, "--out", tmp_path / "run")
    assert status == 0 and "has the rate -0.000957" in output and "best order is 1" in output
    expected = sf.expand(sf.load_model(path).lindbladian, 1).lindbladian
    assert sf.load(tmp_path / "run/expansion.json").lindbladian == expected
    summary = json.loads(
        run_command("derive", path, "--order", 1, "--gauge", "van_vleck", "--json")[1]
    )
    assert summary["completely_positive"] and summary["rate_matrix"][0][0] == "gamma/2"


def test_other_commands_refuse_jumps(run_command, tmp_path):
    (path := tmp_path / "qubit.toml").write_text(QUBIT)
    status, _, error = run_command("learn", path)
    assert status and "has jumps" in error


def test_cell_jumps_repeat_on_finite_and_infinite_chains(tmp_path):
    text = 'hamiltonian = "sum(Z0*Z1 + cos(w*t)*X0)"\ncell_jumps = ["sqrt(g)*(Sm0 + Sm1)"]\n'
    (path := tmp_path / "chain.toml").write_text(text)
    ring = sf.load_model(path, sites=3)
    jumps = [(sympy.Symbol("g"), sf.Sm(i) + sf.Sm((i + 1) % 3)) for i in range(3)]
    assert ring.lindbladian == sf.Lindbladian(ring.hamiltonian, jumps)
    assert sf.load_model(path).lindbladian.on(sf.Chain(3)) == ring.lindbladian


def test_derive_checks_two_tones(run_command, tmp_path):
    text = 'hamiltonian = "Z0 + cos(a*t)*X0 + cos(b*t)*Y0"\n[values]\na = 20\nb = 21\n'
    (path := tmp_path / "tones.toml").write_text(text)
    status, output, _ = run_command("derive", path, "--order", 2, "--gauge", "van_vleck")
    assert status == 0 and "frequencies a, b" in output and "|a - b| = 1" in output
