"""The network and its training steps, against autograd."""

import numpy as np
import pytest
import torch
from dense_oracle import create_random_drive
from driven_models import KICKED, PAPER, TWO_SPIN, compute_kick_error
from scipy.linalg import expm

import symfloq as sf
from symfloq.learning.discretization.dressing import DressedHamiltonian, SampledDrive
from symfloq.learning.discretization.grids import ChebyshevGrid, FourierGrid
from symfloq.learning.discretization.normalized_drive import NormalizedDrive
from symfloq.learning.discretization.stencils import get_grid_operators
from symfloq.learning.tensors import CPU, compute_inner_product
from symfloq.learning.trainers.paper import PaperLoss
from symfloq.learning.unitaries import ExponentialDerivative, compute_kicks, compute_shifts


def create_hermitian(seed, *shape):
    generator = torch.Generator().manual_seed(seed)
    matrices = torch.randn(shape, dtype=torch.complex128, generator=generator)
    return matrices + matrices.mH


@pytest.mark.parametrize("gauge", ["magnus", "van_vleck"])
@pytest.mark.parametrize("drive", [create_random_drive(0).subs({"Omega": 3}), KICKED])
def test_frame_equals_output_of_recurrence(drive, gauge):
    frame = sf.learn(drive, gauge=gauge)
    first, last = (layer.detach().numpy() for layer in frame.network.layers)
    kick, kicks = np.zeros(len(last)), []
    for features, step in zip(frame.network.drive.numpy(), frame.network.steps, strict=True):
        units = np.tanh(first @ [*features, *kick, 1])
        kick = kick + step.item() * last @ [*units, 1]
        kicks.append(kick)
    matrices = frame.space.matrices(torch.tensor(np.array(kicks))).numpy()
    times, before_pulses = np.unique(frame.times, return_index=True)
    assert np.abs(matrices[before_pulses] - frame.kick(times)).max() < 1e-12


def test_fit_outputs_updates_every_layer_consistently_with_autograd():
    frame = sf.learn(create_random_drive(0), {"Omega": 3})
    network, kicks = frame.network, frame.weights()
    change = torch.linspace(0, 1e-7, len(kicks))[:, None] * kicks.roll(1, 1)
    updated = frame.weights.fit_outputs(kicks + change)
    steps = [(new - old).detach() for new, old in zip(updated.layers, network.layers, strict=True)]
    assert all(step.abs().max() > 1e-12 for step in steps)
    # Back-propagation through time gives the same change of any functional of K.
    probe = change * (2 + torch.cos(torch.arange(change.numel()))).view_as(change)
    gradients = torch.autograd.grad((probe * network()).sum(), list(network.layers))
    predicted = sum(map(compute_inner_product, gradients, steps, strict=False))
    assert predicted == pytest.approx(compute_inner_product(probe, change), rel=1e-4, abs=0)


@pytest.mark.parametrize("grid", [FourierGrid(7), ChebyshevGrid((2.0, 2 * np.pi - 2), (3, 4))])
def test_dressed_hamiltonian_derivatives_match_autograd(grid):
    stencil = get_grid_operators(grid, (True,) * len(grid.counts), CPU).training
    times = len(stencil.positions)
    drive = SampledDrive(create_hermitian(0, 3, 3), create_hermitian(1, times, 3, 3), stencil, 3)
    shifts, generators = compute_shifts(create_hermitian(2, 7, 3, 3)), create_hermitian(3, 7, 3, 3)
    tangent = 1j * generators @ (shifts + torch.eye(3))
    _, expected = torch.autograd.functional.jvp(
        lambda e: DressedHamiltonian(drive, e).varying, shifts, tangent
    )
    dressing, gradient = (
        DressedHamiltonian(drive, shifts),
        (1 + 2j) * create_hermitian(4, times, 3, 3),
    )
    assert torch.allclose(dressing.apply_jvp(generators), expected)
    assert compute_inner_product(gradient, expected) == pytest.approx(
        compute_inner_product(dressing.apply_vjp(gradient), generators)
    )


def test_exponential_derivative_matches_finite_differences():
    change = create_hermitian(0, 1, 4, 4)
    assert torch.allclose(ExponentialDerivative(0 * change).apply_jvp(change), change)
    kick = create_hermitian(1, 1, 4, 4)
    slope = (compute_shifts(kick + 1e-6 * change) - compute_shifts(kick - 1e-6 * change)) / 2e-6
    frame = compute_shifts(kick) + torch.eye(4)
    assert torch.allclose(
        1j * ExponentialDerivative(kick).apply_jvp(change) @ frame, slope, atol=1e-8
    )


@pytest.mark.parametrize(
    "angles", [[0, 0, 1e-9, -1e-9], [np.pi, np.pi, 0, 0], [1, np.pi - 1, 4, -7], [1.2, 1.2, -1, 0]]
)
def test_logarithm_follows_reference_branch_at_degeneracies(angles):
    vectors = torch.linalg.eigh(create_hermitian(0, 1, 4, 4))[1]
    kick = (vectors * torch.tensor(angles, dtype=torch.float64)) @ vectors.mH
    actual = compute_kicks(compute_shifts(kick), reference=1.05 * kick)
    assert (actual - kick).abs().max() < 1e-13 * kick.abs().max()


def test_principal_logarithm_maps_degenerate_minus_one_to_pi():
    angles = np.array([np.pi + 1e-10, -np.pi + 1e-10, np.pi - 1e-10, 4])
    kick = torch.diag(torch.tensor(angles + 0j))[None]
    actual = compute_kicks(compute_shifts(kick))
    assert np.allclose(actual[0].diagonal(), [np.pi, np.pi, np.pi, 4 - 2 * np.pi])


def test_paper_loss_matches_equations_6_and_7():
    with pytest.warns(sf.NotConvergedWarning):
        frame = sf.learn(TWO_SPIN, PAPER, recipe="paper", steps=1)

    shapes = [tuple(layer.shape) for layer in frame.network.layers]
    assert shapes == [(8, 20 + 1), (8, 8 + 1), (16, 8 + 1)]
    drive = NormalizedDrive(frame.drive, frame.partition, CPU, use_sectors=False)
    loss = PaperLoss(drive, frame.space)
    coordinates = torch.tensor(np.random.default_rng(0).normal(size=(101, 16))).cumsum(0) / 1000
    kicks, step = frame.space.matrices(coordinates).numpy(), frame.period / 100
    frames, bare = expm(1j * kicks), frame.drive.evaluate_hamiltonian(step * np.arange(100))
    dressed = frames[:-1] @ bare + 1j * np.diff(frames, axis=0) / step
    dressed = dressed @ frames[:-1].conj().swapaxes(1, 2)
    pairs = sum(0.95**n * np.linalg.norm(dressed[n:] - dressed[:-n]) ** 2 for n in range(1, 100))
    assert loss(coordinates).item() == pytest.approx(
        step * pairs + 20 * np.linalg.norm(kicks[-1]) ** 2
    )


def test_paper_recipe_reduces_loss():
    with pytest.warns(sf.NotConvergedWarning, match="paper's recipe"):
        frame = sf.learn(TWO_SPIN, PAPER, recipe="paper", steps=250)
    assert frame.steps == 250 and frame.history[-1] < frame.history[0] / 5
    assert compute_kick_error(frame, sf.floquet(TWO_SPIN, PAPER)) < 0.7


def test_narrow_network_trains_hidden_layer_and_reports_width():
    with pytest.warns(sf.NotConvergedWarning, match="width 2 is too narrow"):
        frame = sf.learn(TWO_SPIN, PAPER, width=2)
    assert frame.network.width == 2 and 1e-6 < frame.residual < 1e-2
