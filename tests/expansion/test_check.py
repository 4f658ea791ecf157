import numpy as np
import pytest
import sympy
from dense_oracle import Omega, a, create_random_drive
from scipy.linalg import expm
from sympy import cos, sin

import symfloq as sf
from symfloq import Chain, Square, X, Y, Z, t


def test_errors_match_exact_propagator():
    H, values = create_random_drive(20), {Omega: 30}
    expansion, exact = sf.expand(H, 4), sf.floquet(H, values)
    check = expansion.check(values)
    for order, error in enumerate(check.errors):
        effective = expansion.to_order(order).hamiltonian.matrix(values)
        difference = expm(-1j * effective * exact.period) - exact.propagator
        assert error == pytest.approx(np.linalg.norm(difference, 2) / exact.period, rel=1e-6)
    assert (check.best_order, check.useful) == (4, True)


def test_asymptotic_series_has_best_order():
    H = Z(0) * Z(1) + X(1) + 3 * Z(0) + a * sin(Omega * t) * X(0)
    check = sf.expand(H, 12).check({a: 0.01, Omega: 7})
    assert check.best_order == np.argmin(check.errors) < 12


def test_check_reports_divergent_series():
    check = sf.expand(sf.models.two_spin(), 4).check(
        {"xi": 1, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 2}
    )
    assert not check.useful
    assert "of no use" in str(check)


@pytest.mark.parametrize(
    ("H", "lattice"),
    [
        (Chain().sum(Z(0) * Y(1) + cos(Omega * t) * X(0)), "Chain(6)"),
        (Chain(cell=4).sum(Z(3) * Y(4) + cos(Omega * t) * X(0)), "Chain(8)"),
        (
            Square().sum(Z(0, 0) * Y(0, 1) + Z(0, 0) * Z(1, 0) + sin(Omega * t) * X(0, 0)),
            "Square(3, 2)",
        ),
    ],
)
def test_infinite_models_are_checked_on_a_small_lattice(H, lattice):
    check = sf.expand(H, 3).check({Omega: 60})
    assert check.lattice == lattice
    assert check.errors[3] < check.errors[0] / 50


def test_check_rejects_missing_value_and_large_lattice():
    expansion = sf.expand(Chain().sum(Z(0) + a * cos(Omega * t) * X(0)), 1)
    with pytest.raises(sf.InputError, match="no value is given for a"):
        expansion.check({Omega: 1})
    with pytest.raises(sf.TooLargeError):
        expansion.check({Omega: 1, a: 1}, Chain(30))


@pytest.mark.parametrize("is_sequence", [False, True])
def test_errors_do_not_depend_on_a_constant(is_sequence):
    def build_model(constant):
        if is_sequence:
            return sf.sequence([(Z(0) + constant, 0.1), (X(0) + constant, 0.2)])
        return Z(0) + 2 * sympy.cos(9 * t) * X(0) + constant

    result, expected = (sf.expand(build_model(constant), 3).check() for constant in (10**15, 0))
    np.testing.assert_allclose(result.errors, expected.errors, rtol=1e-9)
    np.testing.assert_allclose(result.evolution_errors, expected.evolution_errors, rtol=1e-9)
    assert result.verdict == expected.verdict
