import importlib
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import sympy
from dense_oracle import create_random_drive

import symfloq as sf
from symfloq import X, Y, Z, learning, t
from symfloq.discovery.brackets import NestedBracket
from symfloq.learning.discretization.samples import KickCoordinates

TWO_SPIN_VALUES = {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 20}
xi, Jz, Jx, hz, Omega = sympy.symbols("xi Jz Jx hz Omega")
CHAIN = sf.parse("sum(-J*Z0*Z1 + D*X0*Y1 - h*Z0 - xi*sin(Omega*t)*X0 + b*cos(2*Omega*t)*Y0)")


def block_module(patch, name):
    """Make the module's functions and any new import of it raise. The module must exist."""

    def raise_blocked(*arguments, **keywords):
        raise AssertionError(f"discovery must use learned frames only, but called {name}")

    module = importlib.import_module(name)
    for attribute, value in list(vars(module).items()):
        if callable(value) and getattr(value, "__module__", None) == name:
            patch.setattr(module, attribute, raise_blocked)
    patch.setitem(sys.modules, name, None)


@pytest.fixture(scope="module")
def two_spin():
    """The discovery of Michishita's model, with the recursion and the exact solver blocked."""
    modules = [sf.expand.__module__, sf.floquet.__module__]
    modules += ["symfloq.expansion.recursion", "symfloq.evolution.propagator"]
    discover = sf.discover  # Import it first, so that no module keeps a blocked function.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sf, "expand", None)
        patch.setattr(sf, "floquet", None)
        for name in modules:
            block_module(patch, name)
        return discover(sf.models.two_spin(), TWO_SPIN_VALUES)


def test_blocking_missing_module_raises(monkeypatch):
    with pytest.raises(ModuleNotFoundError):
        block_module(monkeypatch, "symfloq.expansion.missing")


@pytest.fixture(scope="module")
def fifth_order_formula():
    return sf.discover(CHAIN, order=5, seed=3, gauge="van_vleck").formula


def assert_equals_expansion(result, model, gauge):
    expansion = sf.expand(model, result.certified_order, gauge)
    assert result.hamiltonian == expansion.hamiltonian
    assert result.kick == expansion.kick


def test_two_spin_kick_matches_closed_form(two_spin):
    static, drive = sf.models.two_spin().average(), -xi * (X(0) + X(1))
    cos, sin = sympy.cos(Omega * t), sympy.sin(Omega * t)
    C = sf.commutator(drive, static)
    D = sf.commutator(drive, C)
    third = sf.commutator(C, static) * (1 - cos) + D * (sin / 2 + sympy.sin(2 * Omega * t) / 8)
    assert two_spin.certified_order == 3 and not two_spin.polished
    assert (
        two_spin.kick == drive * (1 - cos) / Omega - sympy.I * C * sin / Omega**2 + third / Omega**3
    )
    assert two_spin.hamiltonian_term(1) == sympy.I * C / Omega
    assert two_spin.hamiltonian_term(2) == -3 * D / (4 * Omega**2)


def test_fitted_terms_sum_to_certified_result(two_spin):
    coefficients = {
        (term.order, term.words): term.law for term in two_spin.terms if term.part == "kick"
    }
    assert coefficients[1, X(0) + X(1)] == -xi / Omega
    assert coefficients[2, Y(0) * Z(1) + Z(0) * Y(1)] == -2 * xi * Jz / Omega**2
    assert coefficients[2, Y(0) + Y(1)] == -2 * xi * hz / Omega**2
    assert coefficients[3, X(0) * Z(1) + Z(0) * X(1)].equals(4 * xi * hz * (Jx - 2 * Jz) / Omega**3)
    total = sum(term.operator for term in two_spin.terms)
    assert total == two_spin.kick + two_spin.hamiltonian - two_spin.hamiltonian_term(0)


def test_bracket_that_vanishes_on_model_is_fitted_on_probes(two_spin):
    (fit,) = (r for r in two_spin.readings if (r.part, r.order) == ("kick", 2))
    assert fit.weights == {NestedBracket((1,), "H0"): 1, NestedBracket((1,), "V"): Fraction(1, 2)}
    assert fit.probed == (NestedBracket((1,), "V"),)
    assert two_spin.formula.equations()["K2"] == "I(i[K1, H0 + V/2])"
    assert two_spin.formula.equations(nested=True)["K2"] == "I(i[I(V), H0 + V/2])"


def test_remainder_of_held_out_frame_decreases_with_order(two_spin):
    for remainders in two_spin.remainders.values():
        assert (
            remainders == sorted(remainders, reverse=True) and remainders[3] < 2e-3 * remainders[0]
        )
    assert two_spin.error < 1e-7


@pytest.mark.parametrize(
    "model",
    [
        CHAIN,
        create_random_drive(1, sites=3),
        sf.fourier(2),
        sf.Square().sum(
            Z(0, 0) * Z(0, 1) + Z(0, 0) * Z(1, 0) + sympy.cos(Omega * t + xi) * X(0, 0)
        ),
        sf.Sz(0, spin=1) ** 2 + sympy.sin(3 * t) ** 2 * sf.Sx(0, spin=1) * Y(1),
        sf.sequence([(Z(0) * Z(1), Jz), (X(0) + t * Y(1), 1), (hz * Y(0), 2)]),
        Z(0) + sympy.sign(sympy.cos(Omega * t)) * X(0),
        hz * Z(0),
    ],
    ids=["chain", "three", "abstract", "plane", "spin 1", "steps", "square wave", "static"],
)
def test_formula_matches_expansion_on_other_models(two_spin, model):
    result = two_spin.formula.apply(model)
    assert result.certified_order == 3
    assert_equals_expansion(result, model, "magnus")


def test_fifth_order_van_vleck_formula_matches_expansion(fifth_order_formula):
    assert fifth_order_formula.kicks[4][NestedBracket((1, 1, 1, 1), "V")] == Fraction(-1, 720)
    assert fifth_order_formula.equations()["H1"] == "⟨i/2 [K1, V]⟩"
    assert_equals_expansion(
        fifth_order_formula.apply(create_random_drive(2)), create_random_drive(2), "van_vleck"
    )
    assert_equals_expansion(fifth_order_formula.to_order(4).apply(CHAIN), CHAIN, "van_vleck")


def test_fourth_order_is_certified_on_numeric_three_spin_model():
    model = sf.parse("0.37*Z0*Z1 + X1*Y2 + 0.2*Y0 + 0.3*cos(20*t + 1)*X0 + 0.11*sin(40*t)*Z1*Z2")
    discovery = sf.discover(model, order=4, seed=1)
    assert discovery.certified_order == 4
    assert_equals_expansion(discovery, model, "magnus")


def test_discover_supports_complex_nonlinear_couplings():
    model = sf.parse("sqrt(h)*Z0 + J**2*exp(I*w*t + I*p)*Sp0 + J**2*exp(-I*w*t - I*p)*Sm0")
    discovery = sf.discover(model, {"h": 0.5, "J": 0.7, "p": 0.3, "w": -15}, 2, gauge="van_vleck")
    assert_equals_expansion(discovery, model, "van_vleck")
    assert sum(term.operator for term in discovery.terms if term.part == "kick") == discovery.kick
    assert discovery.remainders["kick"][2] < 2e-2


def corrupt_frames(monkeypatch, transform):
    learn = learning.learn
    monkeypatch.setattr(learning, "learn", lambda *a, **k: transform(learn(*a, **k)))


def test_corrupted_frame_is_not_certified(monkeypatch):
    rng = np.random.default_rng(0)

    def add_noise(frame):
        kicks = frame.samples.coordinates * (1 + 1e-3 * rng.normal())
        return replace(frame, samples=KickCoordinates(frame.samples.grid, frame.space, kicks))

    corrupt_frames(monkeypatch, add_noise)
    with pytest.raises(sf.NotCertifiedError, match="order 1 failed") as caught:
        sf.discover(sf.models.two_spin(), TWO_SPIN_VALUES, order=1, laws=False)
    assert caught.value.best.certified_order == 0 and caught.value.best.kick == 0


def test_certificate_rejects_wrong_formula_that_fits_frames(monkeypatch):
    corrupt_frames(monkeypatch, lambda frame: replace(frame, hamiltonian=frame.drive.matrices[0]))
    monkeypatch.setattr("symfloq.discovery.weights.MAX_MISFIT", np.inf)
    with pytest.raises(sf.NotCertifiedError, match="H1 is not the mean"):
        sf.discover(sf.models.two_spin(), TWO_SPIN_VALUES, order=1, laws=False)


def test_interrupt_in_learner_stops_discovery(monkeypatch):
    corrupt_frames(monkeypatch, lambda frame: replace(frame, failure=learning.training.INTERRUPTED))
    with pytest.raises(KeyboardInterrupt):
        sf.discover(sf.models.two_spin(), TWO_SPIN_VALUES)


def test_static_model_has_zero_kick():
    discovery = sf.discover(hz * Z(0), {"hz": 1}, order=1)
    assert (discovery.kick, discovery.hamiltonian, discovery.certified_order) == (0, hz * Z(0), 1)
    assert discovery.figure_kinds == ["orders"]


def test_discover_supports_couplings_that_cancel_at_given_values():
    model = sf.parse("h*Z0 + (a - b)*cos(w*t)*X0")
    discovery = sf.discover(model, {"h": 1, "a": 1, "b": 1, "w": 9}, order=1, laws=False)
    assert_equals_expansion(discovery, model, "magnus")


def test_figures_show_learned_and_discovered_terms(two_spin):
    assert two_spin.figure_kinds == ["kick", "laws", "orders"]
    for axes in sf.plot(two_spin).axes:
        line, markers = axes.lines[:2]
        expected = np.interp(markers.get_xdata(), *line.get_data())
        assert np.abs(markers.get_ydata() - expected).max() < 0.03 * np.abs(expected).max()
    labels = [axes.get_xlabel() for axes in sf.plot(two_spin, "laws").axes]
    assert labels[-5:] == ["$J_{x}$", "$J_{z}$", "$h_{z}$", r"$\xi$", "frequency"]
    assert "Certified through order 3" in sf.plot(two_spin, "orders").get_suptitle()


@pytest.mark.parametrize(
    ("model", "values", "keywords", "cause"),
    [
        (sf.Sp(0) * sympy.cos(t), None, {}, "not Hermitian"),
        (t * X(0), None, {}, "not periodic"),
        (sympy.cos(t) * X(0) + sympy.cos(sympy.sqrt(2) * t) * Y(0), None, {}, "share no period"),
        (sympy.tanh(sympy.sin(t)) * X(0), None, {}, "closed form"),
        (sf.sequence([(Z(0), 1), sf.pulse(X(0))]), None, {}, "instant pulse"),
        (sf.models.two_spin(), {"xi": 1}, {}, "no value is given for Jx"),
        (sf.models.two_spin(), {**TWO_SPIN_VALUES, "omega": 1}, {}, "Did you mean Omega"),
        (sf.models.two_spin(), {**TWO_SPIN_VALUES, "xi": np.nan}, {}, "xi must be a finite"),
        (sf.models.two_spin(), TWO_SPIN_VALUES, {"order": 6}, "limit of 5"),
        (sf.models.two_spin(), TWO_SPIN_VALUES, {"order": -1}, "order must be"),
        (sf.models.two_spin(), TWO_SPIN_VALUES, {"gauge": "floquet"}, "gauge"),
        (sf.models.two_spin(), TWO_SPIN_VALUES, {"engine": "other"}, "engine"),
    ],
)
def test_invalid_input_raises_with_cause(model, values, keywords, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.discover(model, values, **keywords)
