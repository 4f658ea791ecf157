import json

import numpy as np

import symfloq as sf


def save_samples(path, text, **extra):
    a, b = np.random.default_rng(0).uniform(0.5, 2, (2, 40))
    np.savez(path, matrices=sf.parse(text).lambdify(["a", "b"])(a, b), a=a, b=b, **extra)
    return path


def test_discover_certifies_two_spin_model(run_command, tmp_path):
    status, out, _ = run_command("discover", "two-spin", "--out", tmp_path)
    assert status == 0
    for line in ("-2 Jz ξ/Ω²", "K2 = I(i[K1, H0 + V/2])", "K(0) = 0", "Certified through order 3"):
        assert line in out
    written = {path.name for path in tmp_path.iterdir()}
    assert {"kick.png", "laws.png", "orders.png", "formula.tex", "report.html"} <= written
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["certified"] and summary["certified_order"] == 3
    assert sf.parse(summary["kick"]) == sf.expand(sf.models.two_spin(), 3).kick


def test_discover_handles_infinite_chain_from_file(run_command, tmp_path):
    text = "sum(J*Z0*Z1 + a*cos(w*t)*X0 + a*sin(w*t)*Y0)"
    (path := tmp_path / "chain.toml").write_text(f'hamiltonian = "{text}"')
    status, out, _ = run_command("discover", path, "--order", 1, "--gauge", "van_vleck", "--json")
    assert status == 0
    expected = sf.expand(sf.parse(text), 1, "van_vleck").hamiltonian
    assert sf.parse(json.loads(out)["hamiltonian"]) == expected


def test_failed_discovery_exits_with_status_1(run_command, monkeypatch):
    monkeypatch.setattr("symfloq.discovery.weights.MAX_MISFIT", 0)
    status, out, _ = run_command("discover", "annni", "--order", 1)
    assert status == 1 and "NOT certified" in out and "Certified through" not in out


def test_discover_fits_operator_to_samples(run_command, tmp_path):
    text = "a**2/(a + 2*b)*(X0*Y1 - Y0*X1) + b*Z0"
    status, out, _ = run_command(
        "discover", save_samples(tmp_path / "my.NPZ.npz", text), "--out", tmp_path / "out"
    )
    assert status == 0 and "a²/(a + 2 b)" in out and "exact" in out
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert sf.parse(summary["operator"]) == sf.parse(text)
    assert (tmp_path / "out" / "laws.png").exists()


def test_failed_fit_exits_with_status_1(run_command, tmp_path):
    status, out, _ = run_command(
        "discover", save_samples(tmp_path / "my.npz", "sqrt(a + b**2)*X0"), "--json"
    )
    summary = json.loads(out)
    assert status == 1 and not summary["found"]
    assert "operator" not in summary and summary["best_attempt"]


def test_invalid_files_and_options_exit_with_status_2(run_command, tmp_path):
    (tmp_path / "text.npz").write_text("a, b")
    np.savez(tmp_path / "unnamed.npz", np.eye(2))
    valid_path = save_samples(tmp_path / "good.npz", "a*b*X0")
    (tmp_path / "cut.npz").write_bytes(valid_path.read_bytes()[:500])
    for arguments, cause in [
        ([tmp_path / "missing.npz"], "cannot read"),
        ([tmp_path / "text.npz"], "not an .npz file"),
        ([tmp_path / "cut.npz"], "not an .npz file"),
        ([tmp_path / "unnamed.npz"], "no array named matrices"),
        ([save_samples(tmp_path / "pickle.npz", "a*b*X0", c=np.array([{}]))], "plain arrays"),
        ([valid_path, "--set", "a=1"], "for models"),
        (["two-spin", "--noise", 1], "for an .npz file"),
        (["two-spin", "--order", 9], "limit of 5"),
    ]:
        status, out, error = run_command("discover", *arguments)
        assert (status, out) == (2, "") and cause in error


def test_discover_decouples_a_model_with_a_perturbation(run_command, tmp_path):
    text = 'hamiltonian = "a*Z0"\nperturbation = "g*Y0"\n[values]\na = 1\ng = 0.1'
    (path := tmp_path / "qubit.toml").write_text(text)
    status, out, _ = run_command("discover", path, "--order", 2, "--out", tmp_path / "out")
    assert status == 0 and "Certified through order 2 in V" in out
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert sf.parse(summary["hamiltonian"]) == sf.parse("(a + g**2/(2*a))*Z0")
    assert summary["denominators"] == ["a"] and (tmp_path / "out" / "laws.png").exists()


def test_discover_dresses_a_strong_drive(run_command, tmp_path):
    (path := tmp_path / "qubit.toml").write_text('hamiltonian = "Z0/10 + cos(t)*X0"')
    status, out, _ = run_command("discover", path, "--order", 0, "--json")
    assert status == 0
    assert sf.parse(json.loads(out)["hamiltonian"]) == sf.parse("besselj(0, 2)*Z0/10")


def test_discover_reads_a_saved_network(run_command, tmp_path):
    model = sf.load_model("two-spin")
    network = sf.train_network(model.hamiltonian, {"xi": (0.1, 1), "Omega": (10, 90)}, model.values)
    sf.save(network, path := tmp_path / "network.json")
    status, out, _ = run_command("discover", "two-spin", "--order", 1, "--network", path)
    assert status == 0 and "predictions of the trained network" in out
