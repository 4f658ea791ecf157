"""Data with a small next order give the series, and no special factor that mimics it."""

import numpy as np
import pytest
import sympy

import symfloq as sf

g, Delta = sympy.symbols("g Delta")


def fit_level(max_coupling, noise, seed):
    rng = np.random.default_rng(seed)
    coupling, detuning = rng.uniform(max_coupling / 5, max_coupling, 40), rng.uniform(1, 3, 40)
    level = -np.sqrt(detuning**2 + 2 * coupling**2) / 2 + noise * rng.normal(size=40)
    return sf.fit_operator({g: coupling, Delta: detuning}, level[:, None, None] * np.eye(2))


@pytest.mark.parametrize(("max_coupling", "noise"), [(0.05, 0), (0.05, 1e-8), (0.3, 1e-8)])
def test_series_is_preferred_and_inexact_term_is_named(max_coupling, noise):
    fit = fit_level(max_coupling, noise, seed=0)
    law = fit.terms[0].law
    assert law.expression.is_polynomial(g) and not fit.exact
    assert {-Delta / 2, -(g**2) / (2 * Delta)} < set(law.expression.args)
    assert law.inexact_terms and all(sympy.degree(term, g) > 2 for term in law.inexact_terms)
    assert f"inexact: {law.inexact_terms[0]}" in repr(fit)


def test_refusal_names_a_missing_higher_order():
    with pytest.raises(sf.NoLawError, match="missing higher order"):
        fit_level(3, 0, seed=0)


def test_high_power_is_found_and_not_mimicked_by_a_bessel_function():
    a, b, c = np.random.default_rng(0).uniform((1, 0, 0.1), (3, 4, 0.5), (100, 3)).T
    shift = sf.parse("(-c**2*b/a + c**4*b**2/a**3)*Z0")
    fit = sf.fit_operator({"a": a, "b": b, "c": c}, shift.lambdify(["a", "b", "c"])(a, b, c))
    assert fit.exact and fit.operator == shift
