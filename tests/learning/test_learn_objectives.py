import runpy
from pathlib import Path

import numpy as np
import pytest
import sympy
import torch
from driven_models import BONDS, KICKED, PAPER, TWO_SPIN, get_off_grid_times
from scipy.linalg import expm

import symfloq as sf
from symfloq import X, Y, Z, t

HUBBARD = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "hubbard_exchange.py"))


def get_off_diagonal(dressed):
    return dressed - torch.diag_embed(dressed.diagonal(dim1=1, dim2=2))


@pytest.mark.parametrize("repulsion", [4, 20, 1000])
def test_hubbard_exchange_matches_closed_form(repulsion):
    blocks = sf.BlockDiagonal(HUBBARD["charge"])
    frame = sf.learn(HUBBARD["hubbard"], {"hop": 1, "U": repulsion}, objective=blocks)
    exact = (np.sqrt(repulsion**2 + 16) - repulsion) / 2
    assert HUBBARD["compute_exchange"](frame) == pytest.approx(exact, rel=1e-7)


def test_block_diagonal_frame_is_direct_rotation():
    label = (X(0) + Y(0)) / sympy.sqrt(2)
    hamiltonian = 3 * label + BONDS + X(1)
    frame = sf.learn(hamiltonian, objective=sf.BlockDiagonal(label), polish=True)
    energies, states = np.linalg.eigh(hamiltonian.matrix())
    reflection = (states * np.sign(energies)) @ states.conj().T
    # Bravyi, DiVincenzo and Loss, arXiv:1105.0675: U² is the product of the two reflections.
    assert np.allclose(expm(2j * frame.kick([0])[0]), label.matrix(sites=2) @ reflection)
    assert frame.gauge is None and frame.residual < 1e-12


@pytest.mark.parametrize(
    "drive",
    [
        4 * Z(0) + BONDS + sympy.cos(3 * t) * X(0),
        sf.sequence([(4 * Z(0) + BONDS, 0.2), (4 * Z(0) + X(0) * X(1), 0.3)]),
    ],
)
def test_driven_blocks_decouple_at_all_times(drive):
    frame = sf.learn(drive, objective=sf.BlockDiagonal(Z(0)))
    assert np.abs(frame.dressed(get_off_grid_times(frame))[:, :2, 2:]).max() < 1e-7


def test_blocks_decoupled_up_to_rounding_give_zero_kick():
    frame = sf.learn(5 * (X(0) + Y(0)) + Z(1), objective=sf.BlockDiagonal(X(0) + Y(0)))
    assert frame.converged and not frame.kick([0]).any()


@pytest.mark.parametrize(
    "objective", [get_off_diagonal, lambda h: get_off_diagonal(h).abs().square().sum()]
)
@pytest.mark.parametrize("hamiltonian", [BONDS + X(1), X(0)], ids=["generic", "from a saddle"])
def test_user_objective_diagonalizes_hamiltonian(hamiltonian, objective):
    with torch.no_grad():
        frame = sf.learn(hamiltonian, objective=objective)
    levels = np.sort(frame.hamiltonian.diagonal().real)
    assert np.allclose(levels, np.linalg.eigvalsh(hamiltonian.matrix()))


def test_user_objective_receives_physical_units():
    exact = sf.floquet(TWO_SPIN, PAPER)
    target = torch.diag(torch.tensor(exact.quasienergies))
    frame = sf.learn(TWO_SPIN, PAPER, objective=lambda dressed: dressed - target)
    assert np.abs(frame.dressed([0.1])[0] - target.numpy()).max() < 1e-7
    assert np.abs(frame.evolution([0.2]) - exact.evolution([0.2])).max() < 1e-7


def test_unattainable_objective_does_not_converge():
    with pytest.warns(sf.NotConvergedWarning, match="stopped falling"):
        frame = sf.learn(BONDS, objective=lambda dressed: dressed)
    assert frame.restarts == 5 and frame.residual == pytest.approx(1)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda h: h * float("nan"), "objective <lambda> returned NaN"),
        (lambda h: h[0], r"returned the shape \(4, 4\)"),
        (lambda h: 1.0, "torch tensor, not float"),
        (lambda h: -h.abs().sum(), "must not be negative"),
        (lambda h: 1j * h.abs().sum(), "complex loss"),
        (lambda h: h.detach().abs().sum(), "does not depend"),
        (lambda h: (h.real**2).sqrt().sum(), "derivative that is NaN"),
        (lambda h: h @ torch.ones(3, 3), r"failed on a complex tensor of shape \(1, 4, 4\)"),
        ("diagonal", "must be a function"),
        (sf.BlockDiagonal(2 + 0 * Z(0)), "labels no blocks"),
    ],
)
def test_error_names_invalid_objective(objective, message):
    with pytest.raises(sf.InputError, match=message):
        sf.learn(BONDS, objective=objective)


def test_objective_rejects_pulses_gauge_and_non_hermitian_blocks():
    with pytest.raises(sf.InputError, match="with pulses"):
        sf.learn(KICKED, objective=get_off_diagonal)
    with pytest.raises(sf.InputError, match="leave the gauge out"):
        sf.learn(BONDS, objective=get_off_diagonal, gauge="van_vleck")
    with pytest.raises(sf.InputError, match="static and Hermitian"):
        sf.BlockDiagonal(sf.Sp(0))
