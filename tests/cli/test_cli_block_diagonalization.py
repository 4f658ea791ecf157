"""`symfloq derive` on model files with a perturbation."""

import json

import pytest

import symfloq as sf

CROSS_RESONANCE = """
hamiltonian = "Delta*bdag(0)*b(0) + alpha/2*bdag(0)**2*b(0)**2"
perturbation = "Omega/2*(b(0) + bdag(0)) + J*(b(0)*Sp(1) + bdag(0)*Sm(1))"
conserved = ["bdag(0)*b(0)"]
subspace = {0 = [0, 1]}
boson_levels = 3
values = {Delta = 0.2, alpha = -0.33, Omega = 0.01, J = 0.004}
"""


def write_model(directory, text):
    (path := directory / "model.toml").write_text(text, encoding="utf-8")
    return path


def test_derive_prints_checks_and_saves_cross_resonance(run_command, tmp_path):
    path, output_directory = write_model(tmp_path, CROSS_RESONANCE), tmp_path / "out"
    status, output, _ = run_command("derive", path, "--order", 2, "--out", output_directory)
    assert status == 0
    assert "J*Omega*alpha/(2*Delta*(Delta + alpha))*(Z0*Sp1 + Z0*Sm1)" in output
    assert "The smallest denominator has the size 0.13: Delta + alpha" in output
    summary = json.loads((output_directory / "summary.json").read_text())
    assert summary["check"]["errors"][2] < summary["check"]["errors"][1] / 50
    saved = sf.load(output_directory / "expansion.json")
    assert saved.restrict((0, 1)) == sf.parse(summary["restricted_hamiltonian"])
    assert (output_directory / "check.png").is_file()
    assert "PHP &=" in run_command("derive", path, "--order", 2, "--latex")[1]


def test_frame_acts_on_both_parts(run_command, tmp_path):
    text = """
    hamiltonian = "w*Z0/2 + A*Omega*cos(Omega*t)*Z0/2"
    perturbation = "g*X0"
    frame = "A*sin(Omega*t)*Z0/2"
    """
    path = write_model(tmp_path, text)
    output = run_command("derive", path, "--order", 2, "--harmonics", 1, "--json")[1]
    shift = "g**2*(besselj(0, A)**2/w + besselj(1, A)**2*(1/(w - Omega) + 1/(w + Omega)))*Z0"
    assert sf.parse(json.loads(output)["hamiltonian_terms"][2]) == sf.parse(shift)
    whole = sf.parse("w*Z0/2 + A*Omega*cos(Omega*t)*Z0/2 + g*X0")
    assert sf.load_model(path).hamiltonian == sf.rotate(whole, sf.parse("A*sin(Omega*t)*Z0/2"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('hamiltonian = "Z0"\nconserved = ["Z0"]', [], "conserved needs a perturbation"),
        ('hamiltonian = "Z0"\nperturbation = "X0"\njumps = ["Sm0"]', [], "nor jumps"),
        ('hamiltonian = "Z0"\nperturbation = "X0"', ["--gauge", "van_vleck"], "--gauge"),
        ('hamiltonian = "Z0"\nperturbation = "X0"\nsubspace = {3 = 0}', [], "no site"),
    ],
)
def test_invalid_model_is_refused(run_command, tmp_path, text, options, message):
    status, _, error = run_command("derive", write_model(tmp_path, text), *options)
    assert status != 0
    assert message in error
