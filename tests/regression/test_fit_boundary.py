"""Formulas for lines with known closed forms."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq.regression.boundary import BoundaryFormula

KAPPA = np.linspace(0.05, 0.45, 12)


def test_peschel_emery_line_is_recovered_exactly():
    formula = sf.fit_boundary({"kappa": KAPPA, "g": 1 / (4 * KAPPA) - KAPPA})
    kappa = sympy.Symbol("kappa")
    assert formula.expression == 1 / (4 * kappa) - kappa
    assert formula.exact
    assert formula(kappa=0.5) == 0


def test_fit_uses_parameter_and_errors_of_line_and_skips_nan():
    field = 2 + 2 * KAPPA + 1e-3 * np.random.default_rng(0).normal(size=12)
    field[3] = np.nan
    errors = np.where(np.isnan(field), np.nan, 2e-3)
    line = SimpleNamespace(points={"h": field, "Delta": KAPPA}, along="h", errors=errors)
    assert sf.fit_boundary(line).expression == 2 * sympy.Symbol("Delta") + 2


def test_fallback_formula_is_accurate_between_points():
    def compute_ising_line(k):
        return (2 - 4 * k) / (1 + np.sqrt((1 - 3 * k + 4 * k**2) / (1 - k)))

    formula = sf.fit_boundary({"kappa": KAPPA, "g": compute_ising_line(KAPPA)}, error=1e-3)
    midpoints = (KAPPA[1:] + KAPPA[:-1]) / 2
    np.testing.assert_allclose(formula(kappa=midpoints), compute_ising_line(midpoints), atol=3e-3)
    assert not formula.exact


def test_fit_of_noise_raises():
    with pytest.raises(sf.NoLawError, match="no formula explains"):
        sf.fit_boundary({"kappa": KAPPA, "g": np.random.default_rng(0).normal(size=12)})


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ([1, 2], {}, "two or more parameters"),
        ({"a": [1, 2], "b": [1]}, {}, "equally long"),
        ({"a": [1, 2], "b": [1, 2]}, {}, "6 different points"),
        ({"a": KAPPA, "b": KAPPA}, {"parameter": "g"}, "no parameter g"),
        ({"a": KAPPA, "b": KAPPA}, {"error": -1}, "zero or positive"),
    ],
)
def test_invalid_line_raises_with_cause(line, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fit_boundary(line, **options)


def test_stored_sample_loads(tmp_path):
    sample = sf.load(Path(__file__).parents[1] / "samples/boundary-formula-1.json")
    sf.save(sample, tmp_path / "a.json")
    formula = sf.load(tmp_path / "a.json")
    assert formula(kappa=0.25) == 0.75
    assert formula.deviation < 1e-12
    assert sf.plot(formula).axes


def test_formula_keeps_precision_where_terms_cancel():
    k = sympy.Symbol("k")
    formula = BoundaryFormula("g", sympy.expand((k - 10**6) ** 3), True, {"k": KAPPA, "g": KAPPA})
    np.testing.assert_allclose(formula(k=[10**6 + 0.5, 10**6 - 2]), [0.125, -8], rtol=1e-12)


def test_formula_uses_printed_decimals_and_is_nan_where_not_real():
    expression = sympy.Float("0.31", 2) * sympy.sqrt(sympy.Symbol("k"))
    formula = BoundaryFormula("g", expression, False, {"k": KAPPA, "g": KAPPA})
    np.testing.assert_allclose(formula(k=[4, -1]), [0.62, np.nan], rtol=1e-15)


def test_latex_escapes_parameter_names():
    latex = sf.fit_boundary({"a%b": KAPPA, "g$": 2 * KAPPA})._repr_latex_()
    assert r"a\%b" in latex and r"g\$" in latex


def test_tensor_that_requires_gradient_raises():
    import torch

    tensor, line = torch.tensor(KAPPA, requires_grad=True), {"k": KAPPA, "g": 2 * KAPPA}
    with pytest.raises(sf.InputError, match=r"^k .*detach"):
        sf.fit_boundary(line | {"k": tensor})
    with pytest.raises(sf.InputError, match=r"^error .*detach"):
        sf.fit_boundary(line, error=tensor[0])
    with pytest.raises(sf.InputError, match=r"^k .*detach"):
        sf.fit_boundary(line)(k=tensor)
