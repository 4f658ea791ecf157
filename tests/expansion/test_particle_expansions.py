"""Expansions of bosons, fermions and qudits: known formulas, and the slopes of their errors."""

import numpy as np
import pytest
import sympy
from particle_oracle import create_random_operator, list_generators
from scipy.linalg import expm
from sympy import I, cos, exp, sin

import symfloq as sf
from symfloq import Boson, Chain, Fermion, t

delta, epsilon, f, g, omega = sympy.symbols("delta epsilon f g omega")
a = Boson(0)
adag, n, x = a.dagger(), a.dagger() * a, a + a.dagger()


def expand_in_rotating_frame(hamiltonian, order):
    return sf.expand(sf.rotate(hamiltonian, omega * t * n), order, "van_vleck", frequency=omega)


def test_duffing_oscillator_matches_known_formula():
    hamiltonian = (omega + delta) * n + epsilon * x**4 + f * cos(omega * t) * x
    average = delta * n + epsilon * (6 * adag**2 * a**2 + 12 * n + 3) + f * x / 2
    correction = (
        epsilon**2 * (68 * adag**3 * a**3 + 306 * adag**2 * a**2 + 288 * n + 42)
        + 3 * epsilon * f * (adag**2 * a + adag * a**2 + x)
        + f**2 / 8
    )
    assert expand_in_rotating_frame(hamiltonian, 1).hamiltonian == average - correction / omega


def test_kerr_cat_matches_known_formula():
    hamiltonian = (omega + delta) * n + g * x**3 + f * cos(2 * omega * t) * x
    correction = g * f * (a**2 + adag**2) - g**2 * (30 * n**2 + 30 * n + 11) + f**2 / 6
    assert expand_in_rotating_frame(hamiltonian, 1).hamiltonian == delta * n + correction / omega


def assert_error_slopes(expansion, **options):
    coarse, fine = (expansion.check({"omega": value}, **options) for value in (60, 120))
    slopes = np.log2(np.divide(coarse.evolution_errors, fine.evolution_errors))
    np.testing.assert_allclose(slopes, np.arange(expansion.order + 1) + 1, atol=0.15)
    slopes = np.log2(np.divide(coarse.errors, fine.errors))
    assert (slopes > np.arange(expansion.order + 1) + 0.85).all()


@pytest.mark.parametrize(
    ("kinds", "gauge"),
    [
        (("boson", "spin"), "magnus"),
        (("qudit", "boson"), "van_vleck"),
        (((None,), "boson", (None,)), "van_vleck"),
        ((("down", "up"), "qudit", (None,), "spin"), "magnus"),
    ],
    ids=str,
)
def test_errors_of_random_mixed_models_have_expected_slopes(kinds, gauge):
    rng, generators = np.random.default_rng(7), list_generators(kinds, 2)
    hamiltonian = 0
    for amplitude in (1, cos(omega * t), sin(2 * omega * t)):
        operator, _ = create_random_operator(rng, generators, 10, 2)
        pairs = [(word, c) for word, c in operator.terms() if str(word).count("c") % 2 == 0]
        even = sf.Operator.from_terms(pairs)
        hamiltonian += amplitude * (even + even.dagger()) / 20
    assert_error_slopes(sf.expand(hamiltonian, 2, gauge), boson_levels=2)


@pytest.mark.parametrize("mode", [Boson, Fermion])
def test_infinite_chain_with_peierls_phases_has_expected_slopes(mode):
    hop = (
        exp(I * sin(omega * t) / 2) * mode(0).dagger() * mode(1)
        + cos(omega * t) * mode(0) * mode(1) / 3
    )
    density = [mode(i).dagger() * mode(i) for i in (0, 1)]
    hamiltonian = Chain().sum(hop + hop.dagger() + density[0] * density[1])
    expansion = sf.expand(hamiltonian, 2)
    assert_error_slopes(expansion, boson_levels=2)
    ring = Chain(6)
    assert expansion.hamiltonian_term(1).on(ring) == expansion.to_order(1).on(
        ring
    ).hamiltonian_term(1)


def test_check_ignores_truncation_edge(tmp_path):
    # [a, a†] = 1 makes order 1 exact, but the commutator of the matrices is -3 at the edge.
    expansion = sf.expand(f * (exp(I * omega * t) * a + exp(-I * omega * t) * adag), 1)
    check = expansion.check({"f": 1, "omega": 5}, boson_levels=4)
    assert check.errors[0] == pytest.approx(1 / 5, rel=0.01)
    assert check.errors[1] < 1e-11
    sf.save(check, tmp_path / "check.json")
    assert sf.load(tmp_path / "check.json") == check
    assert f"{check.extra_levels} more Fock states" in repr(check)


def test_check_matches_errors_in_large_fock_space():
    values = {"delta": 0.3, "epsilon": 0.02, "f": 1, "omega": 20}
    hamiltonian = (omega + delta) * n + epsilon * x**4 + f * cos(omega * t) * x
    expansion = sf.expand(sf.rotate(hamiltonian.truncate_bosons(4), omega * t * n), 2)
    frame = sf.floquet(expansion.model, values, boson_levels=32)
    effective = expansion.hamiltonian.matrix(values, boson_levels=32)
    difference = expm(-1j * frame.period * effective) - frame.propagator
    expected = np.linalg.norm(difference[:, :4], 2) / frame.period
    assert expansion.check(values).errors[2] == pytest.approx(expected, rel=0.02)


def test_check_needs_boson_levels_and_convergence(monkeypatch):
    expansion = sf.expand(n + f * cos(t) * x, 0)
    with pytest.raises(sf.InputError, match="boson_levels"):
        expansion.check({"f": 1})
    monkeypatch.setattr("symfloq.expansion.propagator_check._MAX_EXTRA_LEVELS", 8)
    with pytest.raises(sf.ConvergenceError, match="depend on the truncation"):
        expansion.check({"f": 3}, boson_levels=2)
