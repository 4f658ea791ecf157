import numpy as np
import pytest
import sympy
import torch

import symfloq as sf
from symfloq import t

b, up, down = sf.Boson(0), *([sf.Fermion(k, flavor=f) for k in (0, 1)] for f in ("up", "down"))
COSINE, SINE = sympy.cos(sympy.Symbol("w") * t), sympy.sin(sympy.Symbol("w") * t)


def add_adjoint(operator):
    return operator + operator.dagger()


def count_particles(mode):
    return mode.dagger() * mode


def create_ring(create_mode, size):
    bonds = [create_mode(k).dagger() * create_mode((k + 1) % size) for k in range(size)]
    densities = [count_particles(create_mode(k)) for k in range(size)]
    interaction = sum(densities[k - 1] * densities[k] for k in range(size))
    return add_adjoint((0.5 + 0.2j) * sum(bonds)) + SINE * interaction


RABI = count_particles(b) + add_adjoint(0.3j * b * sf.Sp(1)) + COSINE * add_adjoint(b) + sf.Z(1)
MODELS = {
    "boson and spin": RABI,
    "fermions around a qudit": add_adjoint(
        sf.Fermion(0) * (0.4j + sf.Transition(1, ket=2, bra=0) * COSINE) * sf.Fermion(2)
        + 0.7 * sf.Fermion(0).dagger() * sf.Fermion(2)
        + SINE * sf.Transition(1)
    ),
    "fermion ring in sectors": create_ring(sf.Fermion, 6),
    "boson ring": create_ring(sf.Boson, 3),
    "steps": sf.sequence([(count_particles(b) ** 2, 0.2), (add_adjoint(1j * b * sf.X(1)), 0.1)]),
}


def assert_equals_exact_frame(frame, model, values):
    exact = sf.floquet(model, values, boson_levels=3)
    times = np.array([0.3, 0.8]) * exact.period
    assert frame.converged
    assert np.allclose(frame.hamiltonian, exact.hamiltonian, atol=1e-6)
    assert np.allclose(frame.kick(times), exact.kick(times), atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_learned_frame_equals_exact_frame(name, tmp_path):
    model, values = MODELS[name], {} if name == "steps" else {"w": 25}
    frame = sf.learn(model, values, boson_levels=3)
    sf.save(frame, tmp_path / "frame.json")
    assert_equals_exact_frame(frame, model, values)
    assert_equals_exact_frame(sf.load(tmp_path / "frame.json"), model, values)


def test_family_equals_exact_frames_and_plots_normal_ordered_terms():
    points = [{"w": w} for w in (9, 10, 11)]
    frames = sf.learn_family(RABI, points, boson_levels={0: 3})
    for frame, point in zip(frames, points, strict=True):
        assert_equals_exact_frame(frame, RABI, point)
    labels = sf.plot(frames[0]).axes[0].get_legend_handles_labels()[1]
    assert r"$b_{0} + b_{0}^{\dagger}$" in labels


def test_reach_excludes_jordan_wigner_strings_from_support():
    frame = sf.learn(create_ring(sf.Fermion, 5), {"w": 60}, reach=1, tolerance=0.05)
    modes = [sf.Fermion(k) for k in range(5)]

    def contains_hopping(i, j):
        matrix = add_adjoint(modes[i].dagger() * modes[j]).matrix(sites=frame.drive.register)
        return frame.space.contains_matrices(torch.from_numpy(matrix)[None])

    assert frame.converged and contains_hopping(0, 4) and not contains_hopping(0, 2)


def test_block_diagonal_hubbard_dimer_has_exact_exchange():
    doublons = sum(count_particles(up[k]) * count_particles(down[k]) for k in (0, 1))
    hopping = add_adjoint(up[0].dagger() * up[1] + down[0].dagger() * down[1])
    frame = sf.learn(10 * doublons - hopping, objective=sf.BlockDiagonal(doublons))
    assert frame.hamiltonian[0b0110, 0b0110].real == pytest.approx((10 - np.sqrt(116)) / 4)


def test_block_diagonal_takes_boson_levels_from_the_hamiltonian():
    model = 5 * count_particles(b) + add_adjoint(b * sf.Sp(1)) / 2 + sf.Z(1)
    frame = sf.learn(model, objective=sf.BlockDiagonal(count_particles(b)), boson_levels=4)
    assert frame.hamiltonian[0, 0].real == pytest.approx(2.5 - np.hypot(1.5, 0.5))


def test_missing_levels_and_odd_terms_are_rejected():
    with pytest.raises(sf.InputError, match="Give boson_levels"):
        sf.learn(RABI, {"w": 9})
    with pytest.raises(sf.InputError, match="odd number"):
        sf.learn(COSINE * add_adjoint(sf.Fermion(0)), {"w": 9})
