"""A first call loads only the libraries that pay off, and gives the same result without them."""

import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import symfloq as sf
from symfloq.algebra import pauli_matrices
from symfloq.evolution import propagator
from symfloq.io import formats, results


def build_chain(spins):
    text = "sum(Z0*Z1 + 0.4*X0*Y1 + 0.3*Z0 + 0.2 + cos(21*t)*(X0 + 1/3) + sin(42*t + 1)*Y0/2)"
    return sf.parse(text, sf.Chain(spins, periodic=False))


@pytest.mark.parametrize("uses_kernel", [False, True])
@pytest.mark.parametrize("spins", [3, 5, 6, 7])
def test_evolution_matches_ode_solver_with_and_without_kernel(spins, uses_kernel, monkeypatch):
    monkeypatch.setattr(propagator, "prefers_kernel", lambda *_: uses_kernel)
    H, times = build_chain(spins), np.array([0.03, 0.11, 0.12, 0.47])
    parts = [(sf.Operator.from_value(f), A.matrix(sites=spins)) for f, A in H.split_components()]
    start = np.random.default_rng(spins).normal(size=2**spins) + 0j

    def differentiate(time, state):
        weights = (f.evaluate_coefficients({} if f.is_static else {"t": time}) for f, _ in parts)
        return -1j * sum(w[()] * (A @ state) for w, (_, A) in zip(weights, parts, strict=True))

    expected = solve_ivp(differentiate, (0, 0.47), start, "DOP853", times, rtol=1e-12, atol=1e-12)
    assert np.abs(sf.floquet(H).evolution(times) @ start - expected.y.T).max() < 1e-9


@pytest.mark.parametrize("uses_kernel", [False, True])
def test_matrix_matches_sparse_matrix_with_and_without_kernel(uses_kernel, monkeypatch):
    monkeypatch.setattr(pauli_matrices, "is_numba_loaded", lambda: uses_kernel)
    operator = build_chain(6).subs("t", 0.1) * (1 + 2j * sf.Y(2))
    assert np.abs(operator.matrix() - operator.sparse().toarray()).max() < 1e-13


def test_small_calls_load_neither_numba_nor_torch(tmp_path):
    code = f"""
import sys, symfloq as sf
H, path = sf.parse({str(build_chain(6))!r}), {str(tmp_path / "frame.json")!r}
sf.save(sf.floquet(H), path)
sf.load(path)
print(*{{"numba", "torch", "xarray"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


@pytest.mark.parametrize("name", [module.name for module in iter_modules(formats.__path__)])
def test_format_is_found_without_importing_others(name):
    module = import_module(f"{formats.__name__}.{name}")
    for cls, format_name in getattr(module, "FORMATS", {}).items():
        for key in (cls.__name__, format_name):
            modules = results._import_format_modules(key)
            assert module in (next(modules), next(modules))


@pytest.mark.parametrize("text", ["0*X3", "Z2", "X0*Y9 + Z3*X5 + 2*Y4", "Sp(0, spin=1)*X4 + Y2"])
def test_sparse_matrix_has_sorted_indices(text):
    operator = sf.parse(text)
    matrix = operator.sparse()
    assert matrix.has_canonical_format
    assert np.array_equal(matrix.toarray(), operator.matrix())
