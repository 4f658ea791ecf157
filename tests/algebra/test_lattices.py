import numpy as np
import pytest
from dense_oracle import a, b, draw_operators
from hypothesis import given
from sympy import I

import symfloq as sf
from symfloq import Chain, Square, Sx, Sz, X, Y, Z


def test_finite_sums_are_literal():
    bond = X(0) * Y(1)
    assert Chain(3).sum(bond) == X(0) * Y(1) + X(1) * Y(2) + X(2) * Y(0)
    assert (
        Chain(3, periodic=False).sum(bond + Z(5) + 1) == bond + X(1) * Y(2) + Z(0) + Z(1) + Z(2) + 3
    )
    assert Chain(2).sum(Z(0) * Z(1)) == 2 * Z(0) * Z(1)
    assert Chain(2).sum(X(0) * Y(2)) == I * (Z(0) + Z(1))
    assert Chain(4, cell=2).sum(Z(0) - Z(1)) == Z(0) - Z(1) + Z(2) - Z(3)
    assert Square(2, 3, periodic=(False, True)).sum(X(0, 0) * Y(1, -1)) == sum(
        X(0, y) * Y(1, (y - 1) % 3) for y in range(3)
    )


def test_planar_sites_are_in_row_major_order():
    actual = (X(0, 1) * Y(1, 2)).matrix(sites=Square(2, 3))
    np.testing.assert_array_equal(actual, (X(1) * Y(5)).matrix())


@given(draw_operators(), draw_operators())
def test_infinite_commutator_matches_ring_commutator(first, second):
    A, B = Chain().sum(first[0]), Chain(cell=2).sum(second[0])
    ring = Chain(6)
    assert sf.commutator(A, B).on(ring) == sf.commutator(A.on(ring), B.on(ring))
    assert (A + B).on(ring) == A.on(ring) + B.on(ring)


@given(draw_operators((1, 0.5)), draw_operators((1, 0.5)))
def test_infinite_commutator_of_mixed_spins_matches_ring(first, second):
    chain, ring = Chain(cell=2), Chain(6)
    A, B = chain.sum(first[0] * Sx(2, spin=1)), chain.sum(second[0])
    assert sf.commutator(A, B).on(ring) == sf.commutator(A.on(ring), B.on(ring))


def test_commutator_of_infinite_sum_and_local_operator_is_local():
    H = Square().sum(a * Z(0, 0) * Z(1, 0) + b * Z(0, 0) * Z(0, 1))
    field = a * (Z(1, 2) + Z(3, 2)) + b * (Z(2, 1) + Z(2, 3))
    assert sf.commutator(H, X(2, 2)) == 2 * I * field * Y(2, 2)


def test_infinite_sum_is_independent_of_cell_and_offset():
    fine, coarse = (
        Chain().sum(a * Z(3) * X(4) + 1),
        Chain(cell=2).sum(a * Z(0) * X(1) + a * Z(1) * X(2) + 2),
    )
    assert fine == coarse
    assert hash(fine) == hash(coarse)
    assert fine.coefficient(Z(-1) * X(0)) == a
    assert fine - fine == 0 != fine


def derive_biquadratic_sum():
    x, y, z = Sx(0, spin=1), sf.Sy(0, spin=1), Sz(0, spin=1)
    return sf.commutator(Chain().sum((x * y + y * x) * Sz(1, spin=1)), Chain().sum(z))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Chain().sum(X(0)) * Chain().sum(Z(0)), "product with an infinite sum"),
        (lambda: Chain().sum(X(0)) ** 2, "product with an infinite sum"),
        (lambda: Chain().sum(X(0)) + Z(0), "infinite sum and a finite"),
        (lambda: Chain().sum(X(0)).matrix(), r"H\.on"),
        (lambda: Chain().sum(Sz(0, spin=1) * Z(1)), "both spin 1/2 and spin 1"),
        (lambda: Chain(5, cell=2).sum(X(0)), "whole number of cells"),
        (lambda: Chain().sum(X(0, 0)), "sums a term such as"),
        (lambda: X(0).on(Chain(3)), "only a sum over the infinite chain"),
        (lambda: derive_biquadratic_sum().on(Chain(4, periodic=False)), "ambiguous"),
        (lambda: Chain(0), "from 1 up"),
        (lambda: Chain(2.5), "from 1 up"),
        (lambda: Square(10**6).sum(X(0, 0)), "would need"),
    ],
)
def test_invalid_input_error_names_cause(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


def test_zero_sum_of_a_chain_adds_to_a_plane():
    plane = sf.Square().sum(sf.Z(0, 0))
    assert 0 * sf.Chain().sum(sf.Z(0)) + plane == plane
