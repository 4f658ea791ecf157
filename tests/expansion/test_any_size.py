"""Expansions for any number of spins equal those of finite graphs."""

from itertools import combinations

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Y, Z, t

J, h, error = map(sympy.IndexedBase, ("J", "h", "error"))
A, Omega, tau, N = sympy.symbols("A Omega tau N")
GRAPH = sf.CompleteGraph()


def create_bond(i, j):
    return 2 * Z(i) * Z(j) - X(i) * X(j) - Y(i) * Y(j)


DIPOLAR = GRAPH.sum(J[0, 1] * create_bond(0, 1) + h[0] * Z(0))


def create_wahuha(static, total):
    x, y = (sympy.pi / 4 * total(axis) for axis in (X, Y))
    delay = static, tau
    first_half = [delay, sf.pulse(x), delay, sf.pulse(-y), delay]
    return sf.sequence([*first_half, delay, sf.pulse(y), delay, sf.pulse(-x), delay])


def create_driven(static, total):
    return static + A * sympy.cos(Omega * t) * total(X)


def sum_axis(axis):
    return GRAPH.sum(axis(0))


def create_couplings(site_count):
    rng = np.random.default_rng(site_count)
    upper = np.triu(rng.integers(1, 9, (site_count, site_count)), 1)
    return upper + upper.T, rng.integers(-9, 9, site_count)


@pytest.mark.parametrize("site_count", range(3, 8))
@pytest.mark.parametrize(("create_model", "order"), [(create_wahuha, 2), (create_driven, 4)])
def test_expansion_equals_that_of_finite_model(create_model, order, site_count):
    couplings, fields = create_couplings(site_count)
    sites = range(site_count)
    static = sum(int(couplings[i, j]) * create_bond(i, j) for i, j in combinations(sites, 2))
    static += sum(int(fields[i]) * Z(i) for i in sites)
    expected = sf.expand(create_model(static, lambda axis: sum(map(axis, sites))), order)
    general = sf.expand(create_model(DIPOLAR, sum_axis), order).hamiltonian
    finite = general.on(sf.CompleteGraph(site_count))
    assert finite.subs({J: couplings, "h": fields}) == expected.hamiltonian


def test_kick_equals_that_of_finite_model():
    graph = sf.CompleteGraph(4)
    expansion = sf.expand(create_driven(DIPOLAR, sum_axis), 3, "van_vleck")
    assert expansion.kick.on(graph) == expansion.on(graph).kick


def test_wahuha_removes_dipolar_coupling():
    expansion = sf.expand(create_wahuha(DIPOLAR, sum_axis), 1)
    assert expansion.hamiltonian == GRAPH.sum(h[0] * (X(0) + Y(0) + Z(0))) / 3


def test_site_dependent_pulse_error_is_small():
    flip = sf.pulse(GRAPH.sum((sympy.pi / 2 + error[0]) * X(0)))
    expansion = sf.expand(sf.sequence([(DIPOLAR, tau), flip, (DIPOLAR, tau), flip]), 1)
    assert expansion.hamiltonian_term(0).coefficient(error[0] * X(0)) == 1 / tau
    graph = sf.CompleteGraph(3)
    assert expansion.hamiltonian.on(graph) == expansion.on(graph).hamiltonian


@pytest.mark.parametrize("spin", [0.5, 1])
def test_rotate_equals_finite_rotation(spin):
    x, y, z = (lambda i, axis=axis: axis(i, spin=spin) for axis in (sf.Sx, sf.Sy, sf.Sz))
    model = GRAPH.sum(J[0, 1] * x(0) * y(1) + z(0) ** 2 * z(1) ** 2 + h[0] * z(0))
    generator, graph = Omega * t * GRAPH.sum(x(0)), sf.CompleteGraph(3)
    expected = sf.rotate(model.on(graph), generator.on(graph))
    assert sf.rotate(model, generator).on(graph) == expected


def test_check_takes_arrays_names_and_site_count():
    couplings, fields = create_couplings(4)
    expansion = sf.expand(create_driven(DIPOLAR, sum_axis), 2)
    values = {A: 1, Omega: 2000}
    check = expansion.check(values | {J: couplings, "h": fields.tolist()})
    assert check.lattice == "CompleteGraph(4)"
    assert check.errors[2] < 0.1 * check.errors[0]
    by_name = {f"J_{i}_{j}": couplings[i, j] for i, j in combinations(range(4), 2)}
    assert expansion.check(values | by_name | {h: fields}).errors == check.errors
    assert expansion.check(values | {"J": 1, "h": 0, "N": 3}).lattice == "CompleteGraph(3)"
    with pytest.raises(sf.InputError, match="numbers of sites differ"):
        expansion.check(values | {J: couplings, h: fields}, sf.CompleteGraph(5))


def test_arrays_are_validated():
    model = DIPOLAR.on(sf.CompleteGraph(3))
    couplings, fields = create_couplings(3)
    expected = model.matrix({J: couplings, h: fields})
    entries = {J[j, i]: couplings[i, j] for i, j in combinations(range(3), 2)}
    assert np.array_equal(model.matrix(entries | {"h": fields}), expected)
    assert np.array_equal(model.matrix({"J": np.triu(couplings), h: fields}), expected)
    for array, message in [
        (np.ones((2, 2)), "shape"),
        (np.ones((4, 4)), "shape"),
        (np.ones(3), "shape"),
        (np.tril(couplings), "Transpose"),
        (1j * couplings, "real"),
    ]:
        with pytest.raises(sf.InputError, match=message):
            model.matrix({J: array, h: fields})


def test_expansion_round_trips(tmp_path):
    expansion = sf.expand(create_wahuha(DIPOLAR, sum_axis), 2)
    sf.save(expansion, tmp_path / "expansion.json")
    loaded = sf.load(tmp_path / "expansion.json")
    assert loaded.hamiltonian == expansion.hamiltonian
    assert loaded.model == expansion.model
