"""Targets, bounds and finite pulses in model files."""

import pytest
from sympy import pi, sin

import symfloq as sf
from symfloq import X, t

PULSE = '[[sequence]]\npulse = "A*X0"\nduration = 0.5\n'


def load_text(directory, text):
    (directory / "model.toml").write_text(text, encoding="utf-8")
    return sf.load_model(directory / "model.toml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [('"Sin2"', "sin2"), ('"sin(pi*t)**4"', sin(pi * t) ** 4), ('[1, "1/2"]', [1, 0.5])],
)
def test_shape_is_a_name_a_formula_or_samples(tmp_path, text, expected):
    model = load_text(tmp_path, f"{PULSE}shape = {text}")
    generator = sf.parse("A") * X(0)
    assert model.hamiltonian == sf.sequence([sf.pulse(generator, duration=0.5, shape=expected)])


def test_parameter_of_the_target_alone_is_kept_from_other_jobs(tmp_path):
    model = load_text(tmp_path, f'target = "g*X0"\n{PULSE}[values]\ng = 2\nA = 1')
    assert (model.values, model.target_values) == ({"A": 1}, {"g": 2})


def test_parameter_may_be_named_target(tmp_path):
    assert (
        load_text(tmp_path, 'hamiltonian = "target*X0"\n[values]\ntarget = 2').values["target"] == 2
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('shape = "gausian"', "Did you mean gaussian"),
        ('[bounds]\nA = [0, 1]\ntarget = "X0"', r"target is under \[bounds\]"),
        ("[bounds]\nA = [0,5, 1,5]", "must be two numbers"),
    ],
)
def test_invalid_entry_is_named(tmp_path, text, message):
    with pytest.raises(sf.InputError, match=message):
        load_text(tmp_path, PULSE + text)
