"""Training neither depends on torch's global state nor changes it."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import sympy
import torch
from driven_models import PAPER, TWO_SPIN

import symfloq as sf
from symfloq import Sx, Sz, t

SOLVER_MODULES = ["symfloq.expansion", "symfloq.evolution.floquet", "symfloq.evolution.propagator"]


def test_seed_determines_result_and_torch_state_is_unchanged():
    state = torch.get_rng_state()
    first, repeated, other = (sf.learn(TWO_SPIN, PAPER, seed) for seed in (3, 3, 3 + 2**32))
    assert np.array_equal(first.kick([0.1]), repeated.kick([0.1]))
    assert not torch.equal(first.network.layers[0], other.network.layers[0])
    assert torch.equal(state, torch.get_rng_state()) and torch.is_grad_enabled()


@pytest.mark.filterwarnings("ignore::symfloq.NotConvergedWarning")
@pytest.mark.parametrize("options", [{}, {"recipe": "paper", "steps": 1}])
def test_default_dtype_does_not_affect_result(options):
    expected = sf.learn(TWO_SPIN, PAPER, **options).kick([0.1])
    torch.set_default_dtype(torch.float16)
    try:
        assert np.array_equal(sf.learn(TWO_SPIN, PAPER, **options).kick([0.1]), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_mutating_network_does_not_affect_other_runs():
    first = sf.learn(TWO_SPIN, PAPER, tolerance=0.5)
    before = first.kick([0.1])
    with torch.no_grad():
        first.network.layers[0].zero_()
    assert np.array_equal(sf.learn(TWO_SPIN, PAPER, tolerance=0.5).kick([0.1]), before)


@pytest.mark.parametrize(
    ("mode", "spin"), [(torch.inference_mode, 2), (lambda: torch.device("meta"), 2.5)]
)
def test_caller_torch_modes_do_not_affect_training(mode, spin, tmp_path):
    hamiltonian = Sz(0, spin=spin) + sympy.cos(9 * t) * Sx(0, spin=spin)  # new to every cache
    with mode():
        sf.save(sf.learn(hamiltonian), tmp_path / "frame.json")
        frame = sf.load(tmp_path / "frame.json")
        kicks = frame.kick([0.1])
        with pytest.warns(sf.NotConvergedWarning):
            sf.learn(hamiltonian, recipe="paper", steps=1)
    assert np.allclose(kicks, sf.floquet(hamiltonian).kick([0.1]))
    frame.space.matrices(frame.network()).abs().sum().backward()


def test_training_imports_no_solver_and_restores_torch_threads():
    for name in SOLVER_MODULES:
        assert find_spec(name) is not None, f"{name} does not exist, so blocking it tests nothing"
    script = f"""
import sys
sys.modules.update(dict.fromkeys({SOLVER_MODULES}))  # importing any of them now raises
import torch, symfloq as sf
threads = torch.get_num_threads()
assert sf.learn(sf.models.two_spin(), {PAPER | {"Omega": 2}}, polish=True).converged
assert "torch._dynamo" not in sys.modules and torch.get_num_threads() == threads
from symfloq.learning.tensors import isolate_torch
before = torch.__config__.parallel_info()
with isolate_torch(4):
    counts = [line for line in torch.__config__.parallel_info().split("\\n") if "get_max" in line]
assert all(line.endswith(": 1") for line in counts) and torch.__config__.parallel_info() == before

matrices = torch.eye(160, dtype=torch.complex128).repeat(2, 1, 1)
assert torch.equal(torch.linalg.solve(matrices, matrices), matrices)
torch.set_num_threads(2)  # from here on, that solve fails or hangs with MKL
from symfloq.learning.unitaries import compute_shifts, compute_kicks
assert torch.allclose(compute_kicks(compute_shifts(3 * matrices)), 3 * matrices)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, timeout=120)
