"""The memory guard, the thread limits, and tensors as input."""

import inspect
import os
import subprocess
import sys

import pytest
import torch

import symfloq as sf
from symfloq import limits

MIB = 2**20


def run_script(script):
    variables = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    environment = os.environ | dict.fromkeys(variables, "2")
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, timeout=120)


@pytest.mark.parametrize(
    ("controller", "limit_file", "usage_file", "cache_key", "unlimited"),
    [
        ("", "memory.max", "memory.current", "inactive_file", "max"),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", 2**63),
    ],
)
def test_memory_guard_honours_limit_of_parent_cgroup(
    tmp_path, monkeypatch, controller, limit_file, usage_file, cache_key, unlimited
):
    (tmp_path / "cgroup").write_text(f"3:cpu:/\n0:{controller}:/job/step\n")
    for group, limit in (("job", 300 * MIB), ("job/step", unlimited)):
        directory = tmp_path / controller / group
        directory.mkdir(parents=True)
        (directory / limit_file).write_text(f"{limit}\n")
        (directory / usage_file).write_text(f"{250 * MIB}\n")
        (directory / "memory.stat").write_text(f"anon 1\n{cache_key} {78 * MIB}\n")
    monkeypatch.setattr(limits, "_CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    limits.require_memory(128 * MIB, "an array")
    with pytest.raises(sf.TooLargeError, match=r"0\.125 GiB are available under .*cgroup"):
        limits.require_memory(129 * MIB, "an array")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("name", "option"), [("RLIMIT_AS", "-v"), ("RLIMIT_DATA", "-d")])
def test_memory_guard_honours_rlimit(name, option):
    run_script(f"""
import resource, unittest
from symfloq.limits import TooLargeError, require_memory
resource.setrlimit(resource.{name}, (2**28, 2**28))
require_memory(2**26, "an array")
with unittest.TestCase().assertRaisesRegex(TooLargeError, "ulimit {option}"):
    require_memory(2**28, "an array")
""")


def check_thread_limit():
    import numpy  # noqa: F401
    import threadpoolctl

    from symfloq.threads import limit_blas_threads, use_single_blas_thread

    with use_single_blas_thread():
        pass
    with limit_blas_threads(16):
        import scipy.linalg  # noqa: F401

        assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}


def test_thread_limit_covers_scipy_imported_after_first_use():
    run_script(f"{inspect.getsource(check_thread_limit)}\ncheck_thread_limit()")


def test_tensor_with_gradient_is_refused():
    model, tensor = sf.models.transverse_ising(4), torch.tensor([0.5, 1.0], requires_grad=True)
    for call in (
        lambda: sf.ground_state(model, {"g": tensor[0]}),
        lambda: sf.sweep(model, {"g": tensor}),
        lambda: sf.sweep(model, {"g": list(tensor)}),
    ):
        with pytest.raises(sf.InputError, match=r"requires a gradient.*detach"):
            call()
    assert sf.sweep(model, {"g": tensor.detach()})["g"].values.tolist() == [0.5, 1.0]
