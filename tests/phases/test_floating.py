"""The floating phase: its fit against closed forms, and its search on chains with known answers."""

from pathlib import Path

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import Chain, X, Z
from symfloq.phases import floating
from symfloq.phases.floating import fit_density_wave


def build_luttinger_profile(n, momentum, exponent):
    j = np.arange(n)
    chord = np.sin(np.pi * (j + 1) / (n + 1))
    harmonics = (1, 0.6), (2, 0.05), (3, 0.03)
    waves = (
        a * np.cos(m * momentum * j + 1) * chord ** (-m * m * exponent / 2) for m, a in harmonics
    )
    return 0.1 + sum(waves) * (chord > 0.3)


@pytest.mark.parametrize(("momentum", "exponent"), [(1.37, 0.15), (1.8, 0.25), (2.5, 0.4)])
def test_fit_finds_momentum_and_exponent(momentum, exponent):
    assert fit_density_wave(build_luttinger_profile(120, momentum, exponent)) == pytest.approx(
        (momentum, exponent)
    )


def test_decaying_wave_has_infinite_exponent():
    j = np.arange(120)
    assert fit_density_wave(np.cos(1.3 * j) * (np.exp(-j / 6) + np.exp((j - 119) / 6)))[1] == np.inf
    assert fit_density_wave(np.ones(120))[1] == np.inf


def test_pinned_chain_has_exact_ordered_moment():
    """The Ising antiferromagnet has the moment (1 - g²)^(1/8) for g < 1."""
    chain = Chain(20, periodic=False)
    terms = {
        word: c.real
        for word, c in chain.sum(Z(0) * Z(1) + 0.3 * X(0)).evaluate_coefficients().items()
    }
    runs = [floating._solve_pinned_chain(terms, (2,) * 20, 2, sf.DMRG(8), sign) for sign in (1, -1)]
    assert runs[1][0] < runs[0][0] - 1
    assert runs[1][1][10] == pytest.approx(0.91**0.125, abs=1e-4)
    assert fit_density_wave(runs[1][1]) == pytest.approx((np.pi, 0), abs=0.02)


@pytest.fixture
def run_mocked_search(monkeypatch):
    """`floating_phase` on a mocked chain, whose transitions are at g = `cic` and g = `bkt`."""

    def run_search(cic, bkt, between, unit=1, offset=0):
        def fake_solve_pinned_chain(terms, dims, axis, settings, sign):
            g = terms.get(((5, 1),), 0)
            slip = 0 if g < cic else 0.15 + 0.2 * np.sqrt(g - cic)
            exponent = 0 if g < min(cic, bkt) else 0.25 + 0.3 * (g - bkt) + 0.1 * (cic > bkt)
            return 0.0, build_luttinger_profile(len(dims), np.pi / 2 - slip, exponent), 0.0

        monkeypatch.setattr(floating, "_solve_pinned_chain", fake_solve_pinned_chain)
        field = (sympy.Symbol("g") - offset) * round(1 / unit)
        chain = Chain().sum(Z(0) * Z(2) + field * X(0))
        return sf.floating_phase(chain, "g", offset + unit * np.array(between))

    return run_search


def test_search_brackets_both_transitions(run_mocked_search):
    phase = run_mocked_search(0.311, 0.587, (0.1, 1))
    assert abs(phase.cic - 0.311) <= phase.cic_error < 0.004
    assert phase.bkt == pytest.approx(0.587, abs=1e-4)
    assert phase.momentum == np.pi / 2


@pytest.mark.parametrize(("unit", "offset"), [(1, 10**5), (1e-6, 0)])
def test_search_and_its_text_follow_the_units(run_mocked_search, unit, offset):
    phase = run_mocked_search(0.311, 0.587, (0.1, 1), unit, offset)
    assert abs(phase.cic - offset - 0.311 * unit) <= phase.cic_error < 0.004 * unit
    printed = float(str(phase).rpartition(" = ")[2].partition(" ±")[0])
    assert (printed - offset) / unit == pytest.approx(0.587, abs=1e-4)


def test_pinned_profile_does_not_depend_on_the_energy_unit():
    weights = Chain(8, periodic=False).sum(Z(0) * Z(1) + 0.7 * X(0)).evaluate_coefficients()
    expected, profile = (
        floating._solve_pinned_chain(
            {w: unit * c.real for w, c in weights.items()}, (2,) * 8, 2, sf.DMRG(8), -1
        )[1]
        for unit in (1, 1e-24)
    )
    np.testing.assert_allclose(profile, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("cic", "bkt", "message"), [(2, 0.5, "no floating phase"), (0.3, 1.05, "does not melt")]
)
def test_missing_transition_raises_input_error(run_mocked_search, cic, bkt, message):
    with pytest.raises(sf.InputError, match=message):
        run_mocked_search(cic, bkt, (0.1, 1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hamiltonian": sf.models.annni(8)}, "infinite chain"),
        ({"along": "h"}, "h"),
        ({"between": (1, 1)}, "two different"),
        ({"between": (0, np.nan)}, "finite"),
        ({"values": None}, "kappa"),
        ({"sites": 10}, "from 32 up"),
        ({"solver": "exact"}, "needs DMRG"),
        ({"values": {"kappa": 0}, "sites": 32, "solver": sf.DMRG(4)}, "no density wave"),
    ],
)
def test_invalid_input_raises_input_error(change, message):
    call = {"along": "g", "between": (0.1, 1), "values": {"kappa": 0.75}}
    with pytest.raises(sf.InputError, match=message):
        sf.floating_phase(**{"hamiltonian": sf.models.annni()} | call | change)


def test_stored_sample_loads(tmp_path):
    """It is a real run. Beccaria, Campostrini and Feo (2007) give 0.2574(2) and 0.424(3)."""
    sample = sf.load(Path(__file__).parents[1] / "samples/floating-phase-1.json")
    sf.save(sample, tmp_path / "a.json")
    phase = sf.load(tmp_path / "a.json")
    assert (phase.cic, phase.bkt) == (
        pytest.approx(0.257, abs=0.01),
        pytest.approx(0.424, abs=0.04),
    )
    assert repr(phase.waves) == repr(sample.waves)
    assert "CIC  g = 0.2" in repr(phase)
    assert sf.plot(phase).axes
