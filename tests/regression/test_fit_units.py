"""Fitted expressions do not depend on the units or the offsets of the samples."""

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Z

KAPPA = np.linspace(0.05, 0.45, 12)


def compute_line(kappa):
    return np.sqrt(1 - 1.9 * kappa) + np.tanh(kappa) ** 3


@pytest.mark.parametrize(
    ("unit", "x_offset", "y_offset"),
    [(1, 0, 0), (1e-24, 0, 0), (1e9, 0, 0), (1, 1e5, 0), (1, -5e9, 1e7), (1e-9, 1e-3, 0)],
)
def test_boundary_interpolates_its_points_and_is_stored(unit, x_offset, y_offset, tmp_path):
    line = {"k": x_offset + unit * KAPPA, "g": y_offset + unit * compute_line(KAPPA)}
    formula = sf.fit_boundary(line, error=1e-3 * unit)
    sf.save(formula, tmp_path / "formula.json")
    midpoints = (KAPPA[1:] + KAPPA[:-1]) / 2
    for result in (formula, sf.load(tmp_path / "formula.json")):
        predicted = (result(k=x_offset + unit * midpoints) - y_offset) / unit
        np.testing.assert_allclose(predicted, compute_line(midpoints), atol=3e-3)


def test_boundary_is_exact_about_a_large_offset():
    formula = sf.fit_boundary({"k": 1e5 + KAPPA, "g": 1 - 2 * KAPPA + KAPPA**2 / 2})
    detuning = sympy.Symbol("k") - 10**5
    assert formula.exact
    assert sympy.expand(formula.expression - (1 - 2 * detuning + detuning**2 / 2)) == 0


def test_operator_is_exact_in_a_detuning():
    detuning, h = np.random.default_rng(0).uniform(0.5, 2, (2, 40))
    terms = np.array([Z(0).matrix(), X(0).matrix()])
    matrices = np.tensordot(np.c_[detuning**2, h / detuning], terms, 1)
    fit = sf.fit_operator({"w": 5e6 + detuning, "h": h}, matrices)
    assert fit.operator == sf.parse("(w - 5000000)**2*Z0 + h/(w - 5000000)*X0")
