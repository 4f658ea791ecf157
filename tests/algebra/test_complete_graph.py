"""Sums for any number of sites equal explicit sums over the sites of a finite graph."""

import pickle
from itertools import combinations, permutations

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.algebra.sites.couplings import CouplingGraph
from symfloq.algebra.spaces.graph_labeling import build_graph, find_canonical_form, relabel_graph

J, K, h = map(sympy.IndexedBase, "JKh")
g, N = sympy.symbols("g N")
GRAPH = sf.CompleteGraph()


def hop(create, i, j):
    term = (1 + 2 * sympy.I) * create(i).dagger() * create(j)
    return term + term.dagger()


def count(create, i):
    return create(i).dagger() * create(i)


def spin_one(component, i):
    return component(i, spin=1)


def transition(i):
    return sf.Transition(i, ket=0, bra=2, levels=3)


# For each model, two operators as functions of one, two or three ascending sites.
MODELS = {
    "qubits": (
        [lambda i, j: J[i, j] * (Z(i) * Z(j) + 2 * X(i) * X(j)), lambda i: h[i] ** 2 * Y(i)],
        [lambda i, j: g * Y(i) * Y(j) / K[i, j] ** 3, lambda i: X(i) + 3],
    ),
    "asymmetric": (
        [lambda i, j: J[i, j] * X(i) * Y(j) + h[i] * K[i, j] * Z(j)],
        [lambda i, j, k: K[i, j, k] * Z(i) * X(k) + Y(i) * Y(j) * Z(k)],
    ),
    "uniform": ([lambda i, j: g * Z(i) * Z(j) / N], [lambda i, j: X(i) * X(j), lambda i: Z(i)]),
    "spin one": (
        [lambda i, j: J[i, j] * spin_one(sf.Sy, i) ** 2 * spin_one(sf.Sy, j) ** 2],
        [lambda i, j: spin_one(sf.Sx, i) * spin_one(sf.Sx, j), lambda i: spin_one(sf.Sz, i)],
    ),
    "bosons": (
        [lambda i, j: J[i, j] * hop(sf.Boson, i, j)],
        [lambda i, j: g * count(sf.Boson, i) * count(sf.Boson, j)],
    ),
    "fermions": (
        [lambda i, j: J[i, j] * hop(sf.Fermion, i, j) + sf.Fermion(i) * sf.Fermion(j)],
        [lambda i, j: count(sf.Fermion, i) * count(sf.Fermion, j) + hop(sf.Fermion, i, j)],
    ),
    "qudits": ([lambda i, j: hop(transition, i, j)], [lambda i: h[i] * count(transition, i)]),
}


def sum_for_any_size(functions):
    return sum(GRAPH.sum(f(*range(f.__code__.co_argcount))) for f in functions)


def sum_explicitly(functions, site_count):
    total = sum(
        function(*sites)
        for function in functions
        for sites in combinations(range(site_count), function.__code__.co_argcount)
    )
    entries = {
        symbol: sympy.Symbol("_".join(map(str, symbol.args)))
        for symbol in total.free_symbols
        if isinstance(symbol, sympy.Indexed)
    }
    return total.subs(entries).substitute_values({"N": site_count})


@pytest.mark.parametrize("name", MODELS)
def test_nested_commutator_equals_explicit_sum(name):
    first, second = map(sum_for_any_size, MODELS[name])
    nested = sf.commutator(first, sf.commutator(first, second))
    for site_count in (3, 4):
        left, right = (sum_explicitly(functions, site_count) for functions in MODELS[name])
        assert first.on(sf.CompleteGraph(site_count)) == left
        expected = sf.commutator(left, sf.commutator(left, right))
        assert expected
        assert nested.on(sf.CompleteGraph(site_count)) == expected


@pytest.mark.parametrize("name", MODELS)
def test_conversions_round_trip(name, tmp_path):
    first, second = map(sum_for_any_size, MODELS[name])
    operator = first + second + sf.commutator(first, second)
    sf.save(operator, tmp_path / "operator.json")
    loaded = sf.load(tmp_path / "operator.json")
    assert loaded == operator
    assert loaded.couplings == operator.couplings
    assert sf.parse(str(operator)) == operator
    assert sf.Operator.from_terms(operator.terms()) == operator
    assert sf.from_sympy(operator.to_sympy()) == operator
    assert hash(pickle.loads(pickle.dumps(operator))) == hash(operator)


@pytest.mark.parametrize("seed", range(12))
def test_canonical_form_is_independent_of_labels(seed):
    rng = np.random.default_rng(seed)
    pairs = [pair for pair in combinations(range(6), 2) if rng.random() < 0.45]
    graph, _ = build_graph(6, [("J", pair, 1) for pair in pairs])
    relabelled, _ = relabel_graph(graph, rng.permutation(6).tolist())
    assert find_canonical_form(relabelled).graph == find_canonical_form(graph).graph


def test_canonical_form_separates_regular_graphs():
    def find_form(*cycles):
        edges = [("J", (c[k - 1], c[k]), 1) for c in cycles for k in range(len(c))]
        return find_canonical_form(build_graph(7, edges)[0]).graph

    forms = {find_form(order[:3], order[3:]) for order in list(permutations(range(7)))[::401]}
    assert len(forms) == 1
    assert isinstance(heptagon := find_form(range(7)), CouplingGraph)
    assert heptagon not in forms


def test_text_and_latex_show_sums_over_indices():
    model = GRAPH.sum(J[0, 1] * Z(0) * Z(1) + h[0] * X(0))
    assert str(model) == "sum(h[i]*X(i), i) + sum(J[i,j]*Z(i)*Z(j), i<j)"
    assert r"\sum_{i < j} \Big[ J_{ij}\,Z_{i}\,Z_{j} \Big]" in sympy.latex(model)
    ising = GRAPH.sum(J[0, 1] * Z(0) * Z(1))
    nested = sf.commutator(ising, sf.commutator(ising, GRAPH.sum(X(0))))
    assert str(nested) == (
        "sum(4*J[i,j]**2*X(i), i!=j) + sum(4*J[i,j]*J[i,k]*X(i)*Z(j)*Z(k), i!=j!=k)"
    )
    assert model.coefficient(J[0, 1] * Z(0) * Z(1)) == model.coefficient(h[4] * X(4)) == 1
    assert nested.coefficient(J[5, 2] * J[5, 9] * X(5) * Z(2) * Z(9)) == 4
    assert model.coefficient(Z(0) * Z(1)) == 0


def test_equivalent_spellings_are_equal():
    expected = GRAPH.sum(J[0, 1] * Z(0) * Z(1) + h[0] * X(0))
    for graph in (GRAPH, sf.CompleteGraph(4)):
        spellings = [
            graph.sum(J[7, 3] * Z(3) * Z(7) + h[2] * X(2)),
            graph.sum_bonds(lambda i, j: J[*j, *i] * Z(*i) * Z(*j))
            + graph.sum_sites(lambda i: h[*i] * X(*i)),
            sf.parse("sum(J[0, 1]*Z0*Z1 + h[0]*X0)", graph),
            sf.parse("sum_bonds(J[i, j]*Z(i)*Z(j)) + sum_sites(h[i]*X(i))", graph),
            sf.parse("sum(J[a,b]*Z(b)*Z(a), a≠b)/2 + sum(h[k]*X(k), k)", graph),
        ]
        assert all(spelling == expected.on(graph) for spelling in spellings)
    assert GRAPH.sum(X(0) * Y(1)) + GRAPH.sum(Y(0) * X(1)) == sf.parse("sum(X(i)*Y(j), i!=j)")
    assert expected != GRAPH.sum(K[0, 1] * Z(0) * Z(1) + h[0] * X(0))


def test_uniform_couplings_give_polynomials_in_site_count():
    projectors = GRAPH.sum((1 + Z(0)) * (1 + Z(1)))
    assert projectors == GRAPH.sum(Z(0) * Z(1)) + (N - 1) * GRAPH.sum(Z(0) + sympy.S.Half)
    shared = sf.parse("sum(J[i,k]*J[j,k]*Z(i)*Z(j), i!=j!=k)")
    assert shared.subs({J: g}) == 2 * g**2 * (N - 2) * GRAPH.sum(Z(0) * Z(1))


def test_powers_of_site_count_print_in_one_coefficient():
    assert str(GRAPH.sum((g / N - g / N**2) * X(0))) == "sum(-g*(1 - N)/N**2*X(i), i)"


def test_subs_replaces_couplings_simultaneously():
    model = GRAPH.sum(g * J[0, 1] * Z(0) * Z(1) + h[0] ** 2 * X(0))
    substituted = model.subs({J[0, 1]: g * h[0] * h[1], "h": 3, g: 2})
    assert substituted == GRAPH.sum(2 * g * h[0] * h[1] * Z(0) * Z(1) + 9 * X(0))
    assert model.subs({J: K, h: 0}) == GRAPH.sum(g * K[0, 1] * Z(0) * Z(1))


@pytest.mark.parametrize("graph", [GRAPH, sf.CompleteGraph(3)])
def test_graph_round_trips(graph, tmp_path):
    sf.save(graph, tmp_path / "graph.json")
    assert sf.load(tmp_path / "graph.json") == graph


FIELD = GRAPH.sum(h[0] * Z(0) + J[0, 1] * X(0) * X(1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.CompleteGraph(0), "number of sites"),
        (lambda: GRAPH.sum(J[0, 0] * Z(0)), "distinct sites"),
        (lambda: GRAPH.sum(J[g, 1] * Z(0)), "distinct sites"),
        (lambda: GRAPH.sum(sympy.cos(h[0]) * Z(0)), "inside a function"),
        (lambda: GRAPH.sum(sympy.cos(h[0] * sf.t) * Z(0)), "inside a function"),
        (lambda: GRAPH.sum(sympy.IndexedBase("u", complex=True)[0] * Z(0)), "complex"),
        (lambda: GRAPH.sum(Z(0, 0)), "sums a term such as"),
        (lambda: GRAPH.sum(Z(0) * sf.Sz(1, spin=1)), "is given both"),
        (lambda: GRAPH.sum_bonds(lambda i, j: Z(*i) * Z(*j) / (j[0] - i[0])), "same term"),
        (lambda: GRAPH.sum_sites(lambda i: Z(*i) * Z(0)), "not summed over"),
        (lambda: GRAPH.sum_bonds(lambda i, j: Z(*i), neighbor_order=2), "nearest neighbors"),
        (lambda: FIELD + sf.Chain().sum(Z(0)), "with one over a lattice"),
        (lambda: FIELD * FIELD, "product with an infinite sum"),
        (lambda: FIELD.on(sf.Chain(4)), "infinite chain"),
        (lambda: sf.Chain().sum(Z(0)).on(sf.CompleteGraph(4)), "only a sum over CompleteGraph"),
        (lambda: FIELD.subs({J: np.eye(3)}), "needs a size"),
        (lambda: FIELD.subs({J[0, 1]: h[0]}), "symmetric"),
        (lambda: FIELD.subs({h: sympy.I}), "real"),
        (lambda: FIELD.on(sf.CompleteGraph(10**5)), "memory|limit"),
        (lambda: sf.rotate(FIELD, sf.t * GRAPH.sum(h[0] * Z(0))), "same one-site operator"),
        (lambda: sf.rotate(FIELD, GRAPH.sum(Z(0) * Z(1))), "same one-site operator"),
        (lambda: sf.block_diagonalize(GRAPH.sum(Z(0)), FIELD, 2), "number of sites"),
        (lambda: sf.Lindbladian(FIELD, [sf.Sm(0)]), "number of sites"),
        (lambda: sf.parse("sum(Z(i)*Z(j), i<i)"), "distinct indices"),
        (lambda: sf.parse("sum(Z(i)*Z(j), i)"), "j is not a site"),
        (lambda: sf.parse("sum(Z(i)*Z3, i)"), "not summed over"),
        (lambda: sf.parse("J[X0, Z0]"), "must be a coupling"),
    ],
)
def test_invalid_input_names_its_cause(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()
