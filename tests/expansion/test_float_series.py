"""`expand(..., values=...)` against the exact expansion."""

import pickle
from unittest.mock import patch

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Y, Z, t
from symfloq.algebra.arrays import operations
from symfloq.algebra.arrays.storage import TermArray
from symfloq.expansion.float_series import FloatSeries
from tests.algebra.test_arrays import Omega, a, b, build_models, select_storage

VALUES = {a: 0.7, b: 1.3, Omega: 9.1}
MODELS = build_models() | {
    "constants": sympy.sqrt(2) * a * X(0) * Y(1) + b * sympy.cos(Omega * t + 1) * Z(0) / sympy.pi,
    "modulated": a * Z(0) * Z(1) + sympy.cos(b * sympy.sin(Omega * t)) * X(0) + Y(0),
    "pulses": sf.sequence([(a * Z(0) * Z(1) + b * Y(0), 1 / Omega), sf.pulse(sympy.pi / 2 * X(0))]),
    "abstract": a * sf.abstract("A") + b * sympy.cos(Omega * t + 1) * sf.abstract("B"),
}


def assert_close(actual, expected, values=VALUES):
    """The operators have the same words, and coefficients that are equal up to rounding."""
    numbers = {symbol.name: value for symbol, value in values.items()} | {"t": 0.3}
    weights = [
        part.evaluate_coefficients({name: numbers[name] for name in part.names})
        for part in (actual, expected)
    ]
    scale = max(map(abs, weights[1].values()), default=0)
    assert weights[0].keys() <= weights[1].keys()
    for word, weight in weights[1].items():
        assert weights[0].get(word, 0) == pytest.approx(weight, abs=1e-12 * scale, rel=0)


@pytest.mark.parametrize("uses_arrays", [False, True])
@pytest.mark.parametrize("options", [{"gauge": "van_vleck"}, {"t0": 1 / (3 * Omega)}])
@pytest.mark.parametrize("name", MODELS)
def test_float_terms_equal_exact_terms(name, options, uses_arrays):
    model, options = MODELS[name], options | {"harmonics": 2}
    exact = sf.expand(model, 2, **options)
    with select_storage(uses_arrays):
        numerical = sf.expand(model, 2, values=VALUES, **options)
        for order in range(3):
            assert_close(numerical.hamiltonian_term(order), exact.hamiltonian_term(order))
        if isinstance(model, sf.Operator):
            assert_close(numerical.kick, exact.kick)
            assert_close(numerical.residual, exact.residual)
        assert not numerical.hamiltonian.parameters
        assert all(c.has(sympy.Float) for _, c in numerical.hamiltonian.terms())


@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
def test_high_order_is_accurate_in_any_unit(unit):
    values = {a: 0.7 * unit, b: 1.3 * unit, Omega: 9.1 * unit}
    model = sf.Chain().sum(a * Z(0) * Z(1) + a * X(0) * Y(1) / 3 + b * sympy.cos(Omega * t) * X(0))
    with select_storage(True):
        term = sf.expand(model, 6, values=values).hamiltonian_term(6)
        assert isinstance(term.words, TermArray)
        assert term.words.is_float
        assert_close(term, sf.expand(model.subs(values), 6).hamiltonian_term(6), values)


def test_values_are_validated():
    with pytest.raises(sf.InputError, match="no value is given for Omega"):
        sf.expand(MODELS["chain"], 2, values={a: 1, b: 1})
    with pytest.raises(sf.InputError, match="unknown parameter c"):
        sf.expand(MODELS["chain"], 2, values=VALUES | {"c": 1})


def test_cache_separates_exact_and_float_expansions():
    model = MODELS["chain"].subs(VALUES)
    numerical, exact = sf.expand(model, 2, values={}), sf.expand(model, 2)
    assert all(c.is_Rational for _, c in exact.hamiltonian.terms())
    assert all(c.is_Float for _, c in numerical.hamiltonian.terms())


def test_float_expansion_is_stored_and_placed(tmp_path):
    expansion = sf.expand(MODELS["chain"], 2, values=VALUES)
    sf.save(expansion, tmp_path / "expansion.json")
    for restored in (sf.load(tmp_path / "expansion.json"), pickle.loads(pickle.dumps(expansion))):
        assert isinstance(restored.on(sf.Chain(3)).series, FloatSeries)
        assert_close(restored.to_order(3).hamiltonian, expansion.to_order(3).hamiltonian)


@pytest.mark.parametrize("change", [{}, {b: 0}, {Omega: -9.1}])
def test_check_in_floats_equals_check_of_exact_terms(change):
    model = sf.Chain().sum(a * Z(0) * Z(1) + Y(0) + b * sympy.cos(Omega * t) * X(0))
    expansion, ring, values = sf.expand(model, 4), sf.Chain(3), VALUES | change
    actual, expected = expansion.check(values, ring), expansion.on(ring).check(values)
    np.testing.assert_allclose(actual.errors, expected.errors, atol=1e-12)
    np.testing.assert_allclose(actual.evolution_errors, expected.evolution_errors, atol=1e-12)


def test_order_is_refused_before_it_starts_and_lower_orders_remain():
    model = sf.Chain().sum(a * Z(0) * Z(1) + X(0) * Y(1) + b * sympy.cos(Omega * t) * X(0))
    with select_storage(True):
        expansion = sf.expand(model, 3)
        with (
            patch("symfloq.expansion.recursion._PEAK_MEMORY_RATIO", 2**60),
            patch.object(operations, "compute_bracket", side_effect=AssertionError),
            pytest.raises(sf.TooLargeError, match="order 4 of the expansion would need"),
        ):
            expansion.to_order(5)
        with (
            patch.object(operations, "add_arrays", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            expansion.to_order(5)
        resumed = expansion.to_order(4).hamiltonian
    with select_storage(False):
        assert resumed == sf.expand(model, 4).hamiltonian
