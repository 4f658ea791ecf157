import numpy as np
import pytest
import qutip
import sympy
from hypothesis import given, settings, strategies as st

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.algebra import projection
from symfloq.algebra.arrays.storage import TermArray
from symfloq.algebra.rounding import round_to_ratios


def test_decimals_and_fractions_are_recovered_exactly():
    operator = 0.7 * X(0) * Y(2) - Z(1) / 3 + sympy.I * Y(0) * 1e-9 + 5
    assert sf.project(operator.matrix()) == operator
    assert sf.project(operator.sparse()) == operator


def test_site_zero_is_the_leftmost_factor():
    matrix = qutip.tensor(qutip.sigmay(), qutip.sigmap())
    assert sf.project(matrix) == Y(0) * sf.Sp(1)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.lists(st.sampled_from([0.5, 1, 1.5]), min_size=1, max_size=2))
def test_random_matrix_is_reproduced(seed, spins):
    size = int(np.prod([2 * spin + 1 for spin in spins]))
    matrix = np.random.default_rng(seed).normal(size=(size, size, 2)) @ [1, 1j]
    assert np.allclose(sf.project(matrix, spins).matrix(), matrix, rtol=0, atol=1e-11)


def test_higher_spin_matrix_is_projected():
    matrix = qutip.tensor(qutip.jmat(1, "z") ** 2, qutip.sigmax())
    assert sf.project(matrix, spins=[1, 0.5]) == sf.Sz(0, spin=1) ** 2 * X(1)


def test_tolerance_removes_noise():
    operator = 0.25 * X(0) * Z(1) + Y(1)
    noisy = operator.matrix() + 1e-8 * np.random.default_rng(0).normal(size=(4, 4))
    assert sf.project(noisy, tolerance=1e-6) == operator
    assert len(sf.project(noisy).terms()) == 16


def test_zero_matrix_projects_to_zero():
    assert sf.project(np.zeros((4, 4))) == 0


@pytest.mark.parametrize(
    ("matrix", "spins", "cause"),
    [
        (np.eye(6), None, "power of 2"),
        (np.eye(6), [1, 1], "9 states"),
        (np.eye(15), [7], "limit of 9/2"),
        (np.ones((2, 4)), None, "square"),
        (np.ones((2, 2, 2)), None, "one matrix"),
        ([[1, np.nan], [0, 1]], None, r"NaN.*\(0, 1\)"),
        ([[1, 0], [1]], None, "one shape"),
    ],
)
def test_invalid_matrix_error_names_cause(matrix, spins, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.project(matrix, spins)


def test_oversized_sparse_matrix_is_rejected_before_conversion():
    from scipy.sparse import eye_array

    with pytest.raises(sf.TooLargeError, match="GiB"):
        sf.project(eye_array(2**20))


def test_tensor_that_requires_gradient_is_rejected():
    import torch

    with pytest.raises(sf.InputError, match="detach"):
        sf.project(torch.eye(2, requires_grad=True))


@pytest.mark.parametrize("spins", [[0.5] * 5, [1, 0.5, 1.5]])
@pytest.mark.parametrize("max_denominator", [1, 8, 200])
def test_large_projection_is_exact_and_supports_arithmetic(spins, max_denominator, monkeypatch):
    monkeypatch.setattr(projection, "prefers_kernels", lambda: True)
    rng, size = np.random.default_rng(0), int(np.prod([2 * spin + 1 for spin in spins]))
    words = [word for word, _ in sf.project(rng.normal(size=(size, size)), spins).terms()][::2]
    weights = [
        sympy.Rational(rng.integers(1, 99), rng.integers(max_denominator) + 1)
        + sympy.I * sympy.Rational(rng.integers(-9, 9), 10 ** (5 * (k % 2)))
        for k in range(len(words))
    ]
    expected = sf.Operator.from_terms(zip(words, weights, strict=True))
    projected = sf.project(expected.matrix(), spins)
    assert projected * X(1) + projected / 3 == expected * X(1) + expected / 3
    assert projected == expected and len(words) > 200


@pytest.mark.parametrize("scale", [1e-100, 1e-3, 1, 1e20])
@pytest.mark.parametrize("tolerance", [0, 1e-7, 0.1])
def test_compiled_projection_equals_general_projection(scale, tolerance, monkeypatch):
    rng = np.random.default_rng(0)
    noise, integers = (
        a @ [1, 1j] for a in (rng.normal(size=(32, 32, 2)), rng.integers(-9, 9, (32, 32, 2)))
    )
    few_words = sum(
        (k + 1j) / 7 * Y(k) * X((k + 2) % 5) * Z((k + 1) % 5) for k in range(5)
    ).matrix()
    for matrix in (
        noise,
        (noise + noise.conj().T).T,
        integers / 3,
        few_words,
        noise.real.astype("f4"),
    ):
        results = []
        for is_compiled in (True, False):
            monkeypatch.setattr(projection, "prefers_kernels", lambda value=is_compiled: value)
            scaled = matrix * scale if matrix.dtype == complex else matrix
            results.append(sf.project(scaled, tolerance=tolerance * min(scale, 1)))
        assert isinstance(results[0].words, TermArray) and results[0] == results[1]


def test_every_small_denominator_is_recovered():
    rng = np.random.default_rng(0)
    denominators = np.arange(1, 1001).repeat(20)
    numerators = rng.integers(1, 5000, len(denominators)) * rng.choice([-1, 1], len(denominators))
    values = numerators / denominators + rng.uniform(-1e-13, 1e-13, len(denominators))
    p, q = np.transpose(round_to_ratios(values, np.full(len(values), 2e-12)))
    assert np.array_equal(p * denominators, q * numerators)
