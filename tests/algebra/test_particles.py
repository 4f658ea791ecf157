"""Bosons, fermions and qudits against Kronecker matrices and known normal orders."""

import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given, strategies as st
from particle_oracle import create_random_operator, list_generators

import symfloq as sf
from symfloq import Boson, Chain, Fermion, Transition, X

UP_DOWN = ("down", "up")
KINDS = [
    ((None,), (None,), (None,), (None,)),
    (UP_DOWN, "spin", UP_DOWN),
    (("a", "b", "c"), "qudit", (None,)),
    ("qudit", "spin", "qudit"),
]
SEEDS = st.integers(0, 2**32)


def count_particles(annihilator):
    return annihilator.dagger() * annihilator


@given(st.sampled_from(KINDS), SEEDS)
def test_products_and_brackets_equal_kronecker_matrices(kinds, seed):
    rng, generators = np.random.default_rng(seed), list_generators(kinds, 0)
    (left, a), (right, b) = (create_random_operator(rng, generators) for _ in range(2))
    size = len(kinds)
    assert np.allclose((left * right).matrix(sites=size), a @ b)
    assert np.allclose(sf.commutator(left, right).sparse(sites=size).toarray(), a @ b - b @ a)
    assert np.allclose(left.dagger().matrix(sites=size), a.conj().T)


@given(SEEDS)
def test_boson_matrix_is_projection_of_exact_operator(seed):
    rng, generators = np.random.default_rng(seed), list_generators(("boson", (None,), "boson"), 7)
    (left, a), (right, b) = (create_random_operator(rng, generators) for _ in range(2))
    kept = np.arange(98).reshape(7, 2, 7)[:4, :, :3].ravel()
    for operator, matrix in ((left * right, a @ b), (sf.commutator(left, right), a @ b - b @ a)):
        assert np.allclose(operator.matrix(boson_levels={0: 4, 2: 3}), matrix[np.ix_(kept, kept)])


@given(st.sampled_from([*KINDS, ("boson", UP_DOWN, "boson")]), SEEDS)
def test_text_terms_and_pickles_round_trip(kinds, seed):
    generators = list_generators(kinds, 2)
    operator, _ = create_random_operator(np.random.default_rng(seed), generators, 4, 5)
    assert sf.parse(str(operator)) == operator
    assert sf.Operator.from_terms(operator.terms()) == operator
    assert all(operator.coefficient(word) == value for word, value in operator.terms())
    assert pickle.loads(pickle.dumps(operator)) == operator


def test_operators_print_normal_ordered():
    b, up, down = Boson(0), Fermion(1, flavor="up"), Fermion(1, flavor="down")
    assert str((b + b.dagger()) ** 2) == "1 + b(0)**2 + bdag(0)**2 + 2*bdag(0)*b(0)"
    assert str(Fermion(1) * Fermion(0).dagger()) == "-cdag(0)*c(1)"
    density = count_particles(Fermion(0)) * count_particles(Fermion(1))
    assert str(density) == "cdag(0)*cdag(1)*c(1)*c(0)"
    assert str(Chain().sum(density)) == "sum(cdag(0)*cdag(1)*c(1)*c(0))"
    assert sympy.latex(count_particles(up) * count_particles(down)).count("arrow") == 4
    assert ((b + b.dagger()) ** 4).coefficient(b.dagger() ** 2 * b**2) == 6


def test_text_accepts_python_and_typeset_spellings():
    expected = Fermion(0, flavor="up").dagger() * Fermion(1, flavor="up") * sympy.Symbol("c")
    for creator in ('Fermion(0, flavor="up").dagger()', "c(0, flavor=up)†", "cdag(0, flavor='up')"):
        assert sf.parse(f"c*{creator}*c(1, flavor=up)") == expected
    assert sf.parse("dagger(Boson(0, 1))^2") == Boson(0, 1).dagger() ** 2
    assert sf.parse("a0*b0*c0*n0*X0").parameters == {"a0", "b0", "c0", "n0"}


@pytest.mark.parametrize("periodic", [True, False])
def test_lattice_sums_keep_fermion_signs_and_edges(periodic):
    def create_bond(i, j):
        hopping = (1 + 2j) * Fermion(i).dagger() * Fermion(j) + 3j * Fermion(i) * Fermion(j)
        return (
            hopping + hopping.dagger() + count_particles(Fermion(i)) * count_particles(Fermion(j))
        )

    expected = sum(create_bond(i, (i + 1) % 5) for i in range(4 + periodic))
    infinite = sf.parse(str(Chain().sum(create_bond(0, 1))))
    assert infinite.on(Chain(5, periodic=periodic)) == expected


def test_bracket_of_infinite_sums_equals_that_of_ring():
    hopping = Chain().sum(1j * Fermion(0).dagger() * Fermion(2) + Fermion(0) * Fermion(1))
    density = Chain().sum(count_particles(Fermion(0)) * count_particles(Fermion(1)))
    ring = Chain(7)
    assert sf.commutator(hopping, density).on(ring) == sf.commutator(
        hopping.on(ring), density.on(ring)
    )


def test_idle_sites_are_of_the_kind_of_the_others():
    expected = list_generators([(None,)] * 3, 0)[4][1]
    assert np.allclose(Fermion(2).matrix(), expected)
    assert Boson(1).matrix(boson_levels=3).shape == (9, 9)


@pytest.mark.parametrize("cell", [1, 2])
@pytest.mark.parametrize("annihilator", [Fermion, Boson, Transition, sf.Sm])
def test_saved_infinite_sum_keeps_open_edges(tmp_path, annihilator, cell):
    def create_bond(i):
        a, b = annihilator(i), annihilator(i + 1)
        return (count_particles(a) - 2) * count_particles(b) + (1j * a.dagger() + 1) * b

    sf.save(Chain(cell=cell).sum(create_bond(0) + create_bond(1)), tmp_path / "sum.json")
    expected = sum(
        create_bond(i + k) for i in range(-cell, 5, cell) for k in (0, 1) if 0 <= i + k < 3
    )
    assert sf.load(tmp_path / "sum.json").on(Chain(4, periodic=False)) == expected


def test_saved_operator_keeps_its_sites(tmp_path):
    operator = Boson(0) * Fermion(1, flavor="up") * Transition(2) + 0 * Fermion(1, flavor="down")
    sf.save(operator, tmp_path / "operator.json")
    loaded = sf.load(tmp_path / "operator.json")
    assert loaded == operator and loaded.matrix(boson_levels=2).shape == (24, 24)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Boson(0) * Fermion(0), "both a boson and a fermion"),
        (lambda: Boson(0) + X(0), "both spin 1/2 and a boson"),
        (lambda: Transition(0) * Transition(0, levels=4), "3 levels and a qudit with 4"),
        (lambda: Boson(0).matrix(), "Give boson_levels"),
        (lambda: Boson(3).matrix(boson_levels={3: 1}), "site 3 must be .* at least 2"),
        (lambda: Boson(0).matrix(boson_levels={1: 3}), "site 1, which is not a boson"),
        (lambda: Transition(0, ket=3), "ket must be"),
        (lambda: Fermion(0, flavor="a b"), "flavor must be"),
        (lambda: sf.parse("c(1 + x)*X0"), r"A product is c\*"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()
