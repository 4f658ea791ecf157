import numpy as np
import pytest
import sympy
from dense_oracle import create_random_drive
from driven_models import (
    BONDS,
    KICKED,
    PAPER,
    TWO_SPIN,
    compute_evolution_error,
    compute_kick_error,
    create_ring,
    get_off_grid_times,
)
from hypothesis import given, settings, strategies as st
from scipy.linalg import expm

import symfloq as sf
from symfloq import Sx, Sy, Sz, X, Y, Z, t
from symfloq.learning.trainers.default import Trainer

GAUGES = pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])


@pytest.mark.parametrize("frequency", [10, 20, -20])
def test_two_spin_kick_matches_exact_frame_for_every_seed(frequency):
    values = PAPER | {"Omega": frequency}
    exact = sf.floquet(TWO_SPIN, values)
    for seed in range(10):
        frame = sf.learn(TWO_SPIN, values, seed)
        assert frame.converged and not frame.polished
        assert compute_kick_error(frame, exact) < 1e-7
        assert np.allclose(frame.quasienergies, exact.quasienergies, rtol=0, atol=1e-9)


@GAUGES
@pytest.mark.parametrize("seed", range(4))
def test_complex_multiharmonic_drive_matches_exact_frame(seed, gauge):
    hamiltonian, values = create_random_drive(seed, harmonics=3), {"Omega": 20}
    frame = sf.learn(hamiltonian, values, seed, gauge=gauge)
    exact = sf.floquet(hamiltonian, values, gauge)
    assert compute_kick_error(frame, exact) < 1e-7
    assert np.abs(frame.hamiltonian - exact.hamiltonian).max() < 1e-7


@settings(max_examples=12)
@given(st.integers(15, 60), st.integers(1, 20), st.integers(0, 1000))
def test_resonant_and_strong_two_spin_drives_match_qutip(frequency, strength, seed):
    values = PAPER | {"Omega": frequency / 10, "xi": strength / 10}
    frame = sf.learn(TWO_SPIN, values, seed)
    assert compute_evolution_error(frame, TWO_SPIN, values) < 1e-6
    assert np.abs(frame.hamiltonian - sf.floquet(TWO_SPIN, values).hamiltonian).max() < 1e-6


@pytest.mark.parametrize(
    "hamiltonian",
    [
        TWO_SPIN.subs(PAPER | {"Omega": 1.5, "xi": 2}),
        create_random_drive(5).subs({"Omega": 1.5}),
        create_random_drive(6, sites=3).subs({"Omega": 6}),
        (Z(0) + Z(1)) / 2 + 2 * sympy.cos(t) * (X(0) + X(1)),
        Z(0) + 3 * sympy.cos(t) + sympy.sin(t) * Y(0),
        Z(0) + sympy.exp(sympy.cos(4 * t)) * Y(0),
        Sz(0, spin=1) ** 2 + Sx(0, spin=1) * X(1) + sympy.cos(5 * t) * (Sy(0, spin=1) + Y(1)),
        Sz(0, spin=4.5) ** 2 / 9 + sympy.cos(5 * t) * Sy(0, spin=4.5),
    ],
    ids=["strong", "random", "three", "degenerate", "trace", "overtones", "mixed", "spin 9/2"],
)
def test_evolution_matches_qutip_for_difficult_drives(hamiltonian):
    assert compute_evolution_error(sf.learn(hamiltonian), hamiltonian) < 1e-6


def test_exact_resonance_restarts_and_gives_rabi_splitting():
    frame = sf.learn(Z(0) / 2 + (X(0) * sympy.cos(t) + Y(0) * sympy.sin(t)) / 10)
    assert frame.restarts == 1
    assert np.allclose(frame.quasienergies, [-0.4, 0.4], rtol=0, atol=1e-9)


def test_continuation_reaches_resonant_frame(monkeypatch):
    monkeypatch.setattr(
        Trainer, "_generate_initial_guesses", lambda self, starts: [self._run_continuation()]
    )
    values = PAPER | {"Omega": 1.5, "xi": 2}
    assert compute_evolution_error(sf.learn(TWO_SPIN, values), TWO_SPIN, values) < 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("strength", [0.1, 0.001])
def test_resonant_branch_matches_exact_frame(strength, seed):
    rabi = Z(0) / 2 + strength * sympy.cos(t) * X(0)
    assert compute_kick_error(sf.learn(rabi, seed=seed), sf.floquet(rabi)) < 1e-6


@pytest.mark.parametrize(
    "drive",
    [
        *(
            TWO_SPIN.subs({name: unit * x for name, x in (PAPER | {"Omega": -2, "xi": 1}).items()})
            for unit in (1e-9, 1e9)
        ),
        10 * Z(0) + 3 * sympy.cos(t / 5) * X(0),
        Z(0) + 40 * sympy.cos(10 * t) * X(0),
        (Z(0) + Z(1)) / 2 + 2 * sympy.cos(t) * (X(0) + X(1)),
        Sz(0, spin=1) ** 2 + Sx(0, spin=1) * Y(1) + 2 * sympy.cos(t) * (Sy(0, spin=1) + Z(1)),
        sf.sequence([(Z(0) * Z(1), 1), sf.pulse(sympy.pi / 2 * (X(0) + X(1)))]),
        sf.sequence([(Z(0), 1), sf.pulse(sympy.pi * X(0))]),
        sf.sequence([(3 * BONDS, 1), sf.pulse(0.4 * X(0)), (Y(1), 0.5), sf.pulse(0.45 * Z(1))]),
    ],
    ids=["tiny", "huge", "slow", "strong", "degenerate", "spin 1", "flip", "turn", "small pulses"],
)
def test_winding_or_discontinuous_kick_matches_exact_frame(drive, tmp_path):
    sf.save(sf.learn(drive), tmp_path / "frame.json")
    frame, exact = sf.load(tmp_path / "frame.json"), sf.floquet(drive)
    assert np.abs(frame.hamiltonian - exact.hamiltonian).max() < 1e-6 * frame.frequency
    assert compute_kick_error(frame, exact) < 1e-6


def test_single_step_sequence_is_not_treated_as_smooth():
    sawtooth = sf.sequence([(BONDS + t * X(0), 0.5)])
    assert compute_kick_error(sf.learn(sawtooth), sf.floquet(sawtooth)) < 1e-7


def test_van_vleck_kick_has_zero_mean_at_strong_resonance():
    values = PAPER | {"Omega": 1.627, "xi": 1.246}  # the first frame found has no smooth kick
    frame = sf.learn(TWO_SPIN, values, gauge="van_vleck")
    assert np.abs(frame.kick(get_off_grid_times(frame, 301)).mean(axis=0)).max() < 1e-8
    assert compute_evolution_error(frame, TWO_SPIN, values) < 1e-6


def test_kick_wider_than_pi_is_centered_on_exact_branch():
    peak = sympy.exp(-8 * sympy.sin(0.65 * t + 0.2) ** 2)
    static = 0.53 * Z(0) - 0.06 * Z(1) + (2.48 * Y(0) - 2.01 * Z(0)) * X(1)
    hamiltonian = static + peak * (1.44 * Z(0) + 0.57 * Z(1))
    frame = sf.learn(hamiltonian, gauge="van_vleck")
    levels = [np.linalg.eigvalsh(result.hamiltonian) for result in (frame, sf.floquet(hamiltonian))]
    assert np.allclose(*levels, rtol=0, atol=1e-8) and len(frame.times) < 200
    assert np.abs(frame.kick(get_off_grid_times(frame, 301)).mean(axis=0)).max() < 1e-8


@GAUGES
@pytest.mark.parametrize(
    "drive",
    [
        KICKED,
        sf.sequence([sf.pulse(X(0) / 4), sf.pulse(Y(0) / 3), (BONDS, 0.3), sf.pulse(Z(1) / 5)]),
        sf.sequence([(BONDS + t * X(0), 0.5), (BONDS, 0.1)]),
        BONDS + sympy.sign(sympy.cos(9 * t)) * X(0),
    ],
    ids=["kicked", "pulses at the ends", "sawtooth", "square wave"],
)
def test_step_drive_matches_exact_frame(drive, gauge):
    frame, exact = sf.learn(drive, gauge=gauge), sf.floquet(drive, gauge=gauge)
    assert compute_kick_error(frame, exact) < 1e-7
    assert np.abs(frame.kick(frame.drive.breaks) - exact.kick(frame.drive.breaks)).max() < 1e-8
    assert np.abs(frame.dressed(frame.drive.breaks) - exact.hamiltonian).max() < 1e-6


@pytest.mark.parametrize("length", [1e-3, 1e-12])
def test_short_pi_pulse_is_resolved(length):
    wait = Z(0) + Y(0) / 3
    frame = sf.learn(sf.sequence([(wait, 1), (sympy.pi / 2 / length * X(0), length)]))
    assert np.abs(frame.propagator + 1j * X(0).matrix() @ expm(-1j * wait.matrix())).max() < 1e-8


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    "peak",
    [
        sympy.exp(-300 * sympy.sin(5 * t - 1) ** 2),
        1 / (2 + sympy.exp(-1000 * sympy.sin(5 * t - 1.1) ** 2) / 100),
    ],
    ids=["alone", "on a plateau"],
)
def test_narrow_peak_between_samples_is_resolved(peak, warm):
    smooth = Z(0) + X(0) / 2 + sympy.cos(10 * t) * Y(0) / 100
    hamiltonian = smooth + (peak - 0.5) * X(0)
    frame = sf.learn(hamiltonian, start=sf.learn(smooth) if warm else None)
    assert compute_kick_error(frame, sf.floquet(hamiltonian)) < 1e-6


@pytest.mark.parametrize("strength", [1e-5, 1e-11])
def test_weak_drive_keeps_relative_precision(strength):
    frame = sf.learn(Z(0) + strength * sympy.cos(5 * t) * X(0), gauge="van_vleck")
    times = get_off_grid_times(frame)[:, None, None]
    linear = (5 * np.sin(5 * times) * X(0).matrix() + 2 * np.cos(5 * times) * -Y(0).matrix()) / 21
    assert np.abs(frame.kick(times.ravel()) / strength - linear).max() < max(strength, 1e-8)


def test_large_energy_offset_preserves_accuracy():
    hamiltonian = Z(0) + sympy.cos(5 * t) * X(0)
    assert compute_kick_error(sf.learn(hamiltonian + 10**9), sf.floquet(hamiltonian)) < 1e-7


@pytest.mark.parametrize(
    "hamiltonian",
    [BONDS, BONDS + sympy.Symbol("a") * sympy.cos(t) * X(0), sf.sequence([(BONDS, 1), (BONDS, 2)])],
)
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_kick_is_zero_without_drive(hamiltonian, recipe):
    frame = sf.learn(hamiltonian, dict.fromkeys(hamiltonian.parameters, 0), recipe=recipe)
    assert frame.converged and frame.residual == 0
    assert not frame.kick([0, 0.3]).any()
    assert np.allclose(frame.hamiltonian, BONDS.matrix())
    assert frame.kick([]).shape == (0, 4, 4)


def test_residual_matches_finite_differences():
    frame = sf.learn(TWO_SPIN, PAPER, tolerance=1e-2)
    times, step = get_off_grid_times(frame, 50), 1e-6
    before, now, after = (expm(1j * frame.kick(times + shift)) for shift in (-step, 0, step))
    bare = np.array([TWO_SPIN.matrix(PAPER | {"t": time}) for time in times])
    dressed = (now @ bare + 1j * (after - before) / (2 * step)) @ now.conj().swapaxes(1, 2)
    ratio = np.linalg.norm(dressed - dressed.mean(0)) / np.linalg.norm(bare - bare.mean(0))
    assert frame.residual == pytest.approx(ratio, rel=1e-3)
    assert np.abs(frame.dressed(times) - dressed).max() < 1e-8


@GAUGES
@pytest.mark.parametrize("drive", [create_random_drive(1).subs({"Omega": 9}), KICKED])
def test_polishing_reaches_polished_tolerance(drive, gauge):
    frame = sf.learn(drive, gauge=gauge, polish=True)
    assert frame.polished and frame.residual < 1e-12
    assert frame.residual <= frame.network_residual < 1e-8
    assert compute_kick_error(frame, sf.floquet(drive, gauge=gauge)) < 1e-10


def test_symmetries_and_lie_algebra_reduce_output_count():
    assert sf.learn(TWO_SPIN, PAPER).space.size == 10  # the identity, and 9 symmetric sums
    free = sf.Chain(4, periodic=False).sum(Z(0) * Z(1) + sympy.cos(20 * t) * X(0))
    assert sf.learn(free + X(0) / 3).space.size == 1 + 28  # so(8), of free fermions


def test_six_site_ring_matches_exact_frame():
    frame = sf.learn(create_ring(6), {"Omega": 20})
    assert frame.space.size == 430  # the orbits of the 4^6 words under the dihedral group
    assert compute_kick_error(frame, sf.floquet(create_ring(6), {"Omega": 20})) < 1e-7


@pytest.mark.parametrize(
    ("periodic", "term", "gauge"),
    [
        (True, Z(0) * Z(1) + X(0) * Y(1) / 2 + sympy.sin(20 * t) * X(0), "van_vleck"),
        (False, X(0) * X(1) + Y(0) * Y(1) + sympy.cos(5 * t) * Z(0) * Z(1), "magnus"),
    ],
    ids=["momenta", "magnetisation, at a resonance"],
)
def test_training_in_symmetry_sectors_matches_exact_frame(periodic, term, gauge, tmp_path):
    hamiltonian = sf.Chain(6, periodic=periodic).sum(term)
    sf.save(sf.learn(hamiltonian, gauge=gauge), tmp_path / "frame.json")
    frame, exact = sf.load(tmp_path / "frame.json"), sf.floquet(hamiltonian, gauge=gauge)
    assert compute_kick_error(frame, exact) < 1e-6
    assert np.abs(frame.dressed([0.1]) - exact.hamiltonian).max() < 1e-6


@GAUGES
def test_residual_decreases_with_reach(gauge):
    chain = sf.Chain(4, periodic=False).sum(BONDS + sympy.sin(20 * t) * X(0))
    with pytest.warns(sf.NotConvergedWarning, match="words of reach"):
        frames = [sf.learn(chain, reach=reach, gauge=gauge) for reach in (0, 1, 2)]
    assert frames[0].residual > 4 * frames[1].residual > 16 * frames[2].residual
    kicks = frames[1].kick(frames[1].times)
    assert np.abs(kicks[0] if gauge == "magnus" else kicks.mean(0)).max() < 1e-14
    for word, is_short in [(Z(1) * Y(2), True), (Z(0) * X(1) * Z(2), False)]:
        weight = np.einsum("tij,ji->t", kicks, word.matrix(sites=4))
        assert (np.abs(weight).max() > 1e-12) == is_short
    assert sf.learn(chain, reach=3, gauge=gauge).converged


def test_warm_start_saves_steps_and_distant_start_converges():
    values = PAPER | {"Omega": 1.8, "xi": 2}
    cold = sf.learn(TWO_SPIN, values)
    warm = sf.learn(TWO_SPIN, values, start=sf.learn(TWO_SPIN, values | {"Omega": 1.81}))
    assert warm.steps <= cold.steps / 2
    assert (
        compute_kick_error(sf.learn(TWO_SPIN, PAPER, start=cold), sf.floquet(TWO_SPIN, PAPER))
        < 1e-7
    )


def test_subharmonic_frequency_gives_same_kick():
    frame = sf.learn(TWO_SPIN, PAPER, frequency=10)
    assert frame.frequency == 10 and compute_kick_error(frame, sf.floquet(TWO_SPIN, PAPER)) < 1e-7
