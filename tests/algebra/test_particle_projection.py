import math

import numpy as np
import pytest
import sympy
from particle_oracle import create_random_operator, list_generators

import symfloq as sf
from symfloq.algebra.word_basis import WordBasis

KINDS = [
    ("boson", "spin"),
    ((None,), (None,), (None,), (None,)),
    (("down", "up"), "spin", ("down", "up")),
    ((None,), "boson", "qudit", ("a", "b")),
]
b = sf.Boson(0)


@pytest.mark.parametrize("kinds", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_kronecker_matrix_projects_to_its_operator(kinds, seed):
    generators = list_generators(kinds, 9)
    operator, matrix = create_random_operator(np.random.default_rng(seed), generators, 5, 4)
    # The first 5 of 9 levels of a product of 4 factors are free of truncation errors.
    dims = operator.truncate_bosons(9).register.dims
    kept = np.arange(len(matrix)).reshape(dims)[tuple(slice(5) for _ in dims)].ravel()
    sites = [generator for generator, _ in generators]
    projected = sf.project(matrix[np.ix_(kept, kept)], sites=sites, boson_levels=5)
    assert projected == operator
    assert np.allclose(projected.matrix(), matrix[np.ix_(kept, kept)])


@pytest.mark.parametrize("kinds", [("boson", (None,), (None,)), ((None,), "spin", ("a", "b"))])
def test_basis_elements_are_hermitian_and_dual_to_coefficients(kinds):
    operator = sum(generator for generator, _ in list_generators(kinds, 3))
    basis = WordBasis(operator.truncate_bosons(3).register)
    elements = [basis.get_operator(k) for k in range(basis.register.dimension**2)]
    assert all(element.is_hermitian for element in elements)
    coefficients = basis.compute_coefficients(np.array([element.matrix() for element in elements]))
    assert np.allclose(coefficients, np.eye(len(elements)))


@pytest.mark.parametrize("levels", [7, 20, 40])
@pytest.mark.parametrize(("divisor", "noise"), [(720, 0), (12, 1e-8)])
def test_truncated_polynomial_is_recovered_exactly(levels, divisor, noise):
    operator = 4.7 * b.dagger() * b + (b + b.dagger()) ** 6 / divisor + sympy.I * b**3 / 7
    matrix = operator.matrix(boson_levels=levels)
    matrix += noise * np.random.default_rng(0).normal(size=(levels, levels, 2)) @ [1, 1j]
    assert sf.project(matrix, boson_levels=levels, tolerance=10 * noise) == operator


def test_tolerance_keeps_small_coefficient_of_large_matrix():
    lowering = np.diag(np.sqrt(np.arange(1, 20)), 1)
    projected = sf.project(lowering @ lowering.T, boson_levels=20, tolerance=1e-9)
    assert len(projected.terms()) == 3
    coefficient = projected.coefficient(b.dagger() ** 19 * b**19)
    assert float(coefficient) * math.factorial(19) == pytest.approx(-20, rel=1e-4)


def test_random_boson_matrix_is_reproduced_or_rejected():
    matrix = np.random.default_rng(0).normal(size=(40, 40, 2)) @ [1, 1j]
    projected = sf.project(matrix[:20, :20], boson_levels=20)
    assert np.allclose(projected.matrix(), matrix[:20, :20], rtol=0, atol=1e-5)
    with pytest.raises(sf.InputError, match="not a polynomial"):
        sf.project(matrix, boson_levels=40)


def test_sites_accept_operator_text_and_plane():
    operator = b.dagger() * sf.Boson(2) ** 2 * sf.Y(1) / 3
    matrix = operator.matrix(boson_levels={0: 2, 2: 3})
    assert sf.project(matrix, sites=operator, boson_levels={0: 2, 2: 3}) == operator
    assert sf.project(matrix, sites=["b(0)", "X1", "b(2)"], boson_levels=[2, 3]) == operator
    hopping = sf.Fermion(0, 0).dagger() * sf.Fermion(1, 1) + 2j * sf.Fermion(0, 1)
    assert sf.project(hopping.matrix(), sites=hopping) == hopping


def test_zero_matrix_keeps_its_sites():
    projected = sf.project(np.zeros((6, 6)), sites=[b, sf.X(1)], boson_levels=3)
    assert projected == 0 and projected.matrix().shape == (6, 6)


@pytest.mark.parametrize(
    ("size", "keywords", "cause"),
    [
        (4, {"sites": b}, "Give boson_levels"),
        (8, {"sites": b, "boson_levels": 4}, "4 states.*8 rows"),
        (6, {"boson_levels": 4}, "6 rows"),
        (4, {"sites": b, "boson_levels": [2, 2]}, "2 entries"),
        (4, {"sites": 2}, "sites must be an operator"),
        (4, {"sites": [b, sf.Fermion(0)], "boson_levels": 2}, "both"),
        (3, {"spins": [1], "boson_levels": 3}, "cannot be combined"),
        (65, {"boson_levels": 65}, "limit of 64"),
    ],
)
def test_invalid_sites_error_names_cause(size, keywords, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.project(np.eye(size), **keywords)
