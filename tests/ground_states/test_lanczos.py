"""Lanczos lanes against the dense matrices of their sectors."""

import numpy as np
import pytest

import symfloq as sf
from symfloq.algebra import Register
from symfloq.ground_states.exact import lanczos
from symfloq.ground_states.exact.lanczos import Lanczos, LanczosProblem, compute_lowest_ritz_pair
from symfloq.symmetry.detection import find_symmetry
from symfloq.symmetry.hilbert_space import SpinSpace

UNIT_WEIGHT, SCALE = np.ones(1), 25.0


@pytest.fixture(scope="module")
def sectors():
    hamiltonian = sf.models.annni(12).subs({"kappa": 0.6, "g": 0.5})
    register = Register.from_operators(hamiltonian)
    terms = {
        word: c.real
        for word, c in register.map_to_positions(hamiltonian.evaluate_coefficients()).items()
    }
    symmetry = find_symmetry([terms], register)
    return SpinSpace([terms], symmetry, symmetry.group.abelian_subgroup).get_blocks(None)[0].sectors


@pytest.mark.parametrize("is_real", [True, False])
@pytest.mark.parametrize("stored_bytes", [0, 2**17, 2**28])
def test_each_lane_brackets_and_finds_its_lowest_state(sectors, is_real, stored_bytes, monkeypatch):
    monkeypatch.setattr(lanczos, "_MAX_STORED_BYTES", stored_bytes)
    selected = [sector for sector in sectors if sector.is_real == is_real][:4]
    expected = [
        np.linalg.eigvalsh(sector.build_dense_matrix(UNIT_WEIGHT))[0] for sector in selected
    ]
    problems = [LanczosProblem(sector, UNIT_WEIGHT, SCALE) for sector in selected]
    run = Lanczos(problems, np.random.default_rng(0), store_vectors=True)
    for _ in range(10):
        run.advance_steps(11)
        for k, energy in enumerate(expected):
            assert (
                run.compute_estimate(k).lower_bound
                <= energy
                <= run.compute_estimate(k).value + 1e-12
            )
    assert all(
        run.compute_estimate(k).lower_bound > energy - 1e-2 for k, energy in enumerate(expected)
    )
    for k, (energy, residual, vector) in run.compute_ritz_vectors(
        {k: run.compute_estimate(k) for k in range(4)}
    ).items():
        assert energy == pytest.approx(expected[k], abs=1e-11)
        error = selected[k].apply_hamiltonian(UNIT_WEIGHT, vector[:, None])[:, 0] - energy * vector
        assert np.linalg.norm(error) == pytest.approx(residual, abs=1e-12)
        assert residual < 1e-7


@pytest.mark.parametrize("offset", [-0.3, -1e-3, 1e-3, 0.3])
def test_shifted_run_detects_state_below_shift(sectors, offset):
    sector = sectors[-1]
    energies, vectors = np.linalg.eigh(sector.build_dense_matrix(UNIT_WEIGHT))
    lowest = np.zeros(sector.block.size, complex)
    lowest[sector.is_present] = vectors[:, 0]
    shift = energies[1] + offset
    run = Lanczos(
        [LanczosProblem(sector, UNIT_WEIGHT, SCALE, [lowest], shift=shift)],
        np.random.default_rng(0),
    )
    run.advance_steps(100)
    assert run.compute_estimate(0).lower_bound == (shift if offset < 0 else -np.inf)
    assert (run.compute_estimate(0).value > shift) == (offset < 0)


@pytest.mark.parametrize("seed", range(20))
def test_lowest_ritz_pair_matches_dense_solver(seed):
    rng = np.random.default_rng(seed)
    size = 1 + seed % 5
    alphas, betas = rng.normal(size=size), np.r_[rng.random(size - 1) / 3, seed % 2]
    energies, vectors = np.linalg.eigh(np.diag(alphas) + np.diag(betas[:-1], -1))
    value, residual, *_ = compute_lowest_ritz_pair(alphas, betas, 1e-12)
    assert (value, residual) == pytest.approx((energies[0], betas[-1] * abs(vectors[-1, 0])))
