"""Bessel-dressed terms from learned frames, against closed forms and the exact solution."""

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import parse

MODEL = parse("J*Z0*Z1 + h*Z0 + D*X0*Y1 + cos(Omega*t)*(A*X0 + B*X1)")
VALUES = {"J": 0.03, "h": 0.02, "D": 0.01, "A": 8, "B": 3, "Omega": 10}


@pytest.fixture(scope="module")
def discovery():
    return sf.discover(MODEL, VALUES)


def test_first_order_equals_expansion_and_approaches_exact_hamiltonian(discovery):
    assert discovery.certified_order == 1 and str(discovery.sidebands.law) == "besselj(m, z)"
    expected = sf.expand(sf.rotate(MODEL, discovery.rotation), 1, harmonics=discovery.harmonics)
    assert (discovery.hamiltonian, discovery.kick) == (expected.hamiltonian, expected.kick)
    exact = sf.floquet(MODEL, VALUES).hamiltonian
    zeroth, first = (discovery.hamiltonian_term(n).matrix(VALUES) for n in (0, 1))
    assert np.linalg.norm(exact - zeroth - first) < 0.02 * np.linalg.norm(first)


def test_modulated_infinite_chain_has_bessel_hopping():
    chain = parse("sum(J*(exp(I*z*sin(w*t))*Sp0*Sm1 + exp(-I*z*sin(w*t))*Sm0*Sp1))")
    result = sf.discover(chain, gauge="van_vleck", harmonics=2)
    assert result.hamiltonian == parse("sum(J*besselj(0, z)*(Sp0*Sm1 + Sm0*Sp1))")


def test_weak_noncommuting_drive_stays_in_the_series_and_harmonics_follow_the_amplitude():
    model = parse("h*Z0 + A*cos(w*t)*X0 + g*sin(w*t)*Y0")
    result = sf.discover(model, {"h": 0.01, "A": 4, "g": 0.02, "w": 1})
    assert result.rotation == parse("A*sin(w*t)/w*X0") and result.harmonics > 12
    assert result.remainders["hamiltonian"][1] < 0.01


def test_weak_amplitude_or_higher_order_gives_the_plain_series():
    model = parse("h*Z0 + A*cos(w*t)*X0")
    for amplitude, options in ((0.2, {}), (2, {"strong": False})):
        result = sf.discover(model, {"h": 0.1, "A": amplitude, "w": 1}, 1, laws=False, **options)
        assert result.hamiltonian == sf.expand(model, 1).hamiltonian


def test_wrong_sideband_law_is_refused(discovery):
    for change in ({"scale": sympy.Integer(2)}, {"slope": -1}):
        law = discovery.sidebands.law._replace(**change)
        with pytest.raises(sf.NotCertifiedError, match="is not the harmonic"):
            discovery.strong_drive.apply_formula(discovery.formula, law)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("Z0 + 3*(cos(t)*X0 + sin(t)*Y0)", {"strong": True}, "does not commute"),
        ("Z0 + 3*cos(t)*Z0", {"strong": True}, "no sidebands"),
        ("Z0 + 3*cos(t)*X0", {"strong": True, "order": 3}, "limit of 2"),
        ("Z0 + 3*cos(t)*X0", {"strong": False, "harmonics": 3}, "cannot be used"),
        ("Z0 + 300*cos(t)*X0", {}, "harmonics, past the limit"),
    ],
)
def test_invalid_input_raises_with_cause(model, options, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.discover(parse(model), **options)


def test_saved_result_is_certified_again(discovery, tmp_path):
    sf.save(discovery, tmp_path / "strong.json")
    loaded = sf.load(tmp_path / "strong.json")
    assert loaded.hamiltonian == discovery.hamiltonian and loaded.rotation == discovery.rotation
    assert loaded.certificate == discovery.certificate
    assert loaded.sidebands.error == discovery.sidebands.error
