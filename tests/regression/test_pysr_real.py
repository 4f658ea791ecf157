import os

import numpy as np
import pytest

import symfloq as sf


@pytest.mark.skipif(
    not os.environ.get("SYMFLOQ_PYSR_COMMAND"), reason="see .ci/install-pysr for a PySR with Julia"
)
def test_pysr_finds_expressions_outside_the_sparse_families():
    operator = sf.parse("a*tanh(b/2)*(X0*Y1 - Y0*X1) + 3*exp(-a*b)*Z0")
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.5, 2, (2, 80))
    matrices = operator.lambdify(["a", "b"])(a, b) + 1e-7 * rng.normal(size=(80, 4, 4))
    fit = sf.fit_operator({"a": a, "b": b}, matrices, engine=sf.PySR(functions=["exp", "tanh"]))
    assert fit.exact
    point = {"a": 3.3, "b": 0.2}
    assert np.allclose(fit.operator.matrix(point), operator.matrix(point), rtol=0, atol=1e-13)
    assert all(len(term.law.front) > 1 for term in fit.terms)
