"""Bonds, positions and sums on every lattice. The oracles are distances and known bands."""

import itertools

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.algebra.lattices import find_geometry
from symfloq.errors import InputError, TooLargeError
from symfloq.symmetry.detection import find_symmetry

PLANES = [sf.Square, sf.Triangular, sf.Honeycomb, sf.Kagome]
J, h, w = sympy.symbols("J h w")


def build_exchange(i, j):
    return X(*i) * X(*j) + Y(*i) * Y(*j) + Z(*i) * Z(*j)


def build_peierls_hopping(i, j, d):
    hopping = sympy.exp(sympy.I * h * d[0]) * sf.Fermion(*i).dagger() * sf.Fermion(*j)
    return hopping + hopping.dagger() + J * sf.Fermion(*j).dagger() * sf.Fermion(*j) + 1


@pytest.mark.parametrize(
    ("cls", "counts", "squares"),
    [
        (sf.Chain, [2, 2, 2, 2], [1, 4, 9, 16]),
        (sf.Square, [4, 4, 4, 8], [1, 2, 4, 5]),
        (sf.Triangular, [6, 6, 6, 12], [1, 3, 4, 7]),
        (sf.Honeycomb, [3, 6, 3, 6], [1, 3, 4, 7]),
        (sf.Kagome, [4, 4, 6, 8], [1, 3, 4, 7]),
    ],
)
def test_coordination_numbers_and_distances(cls, counts, squares):
    for order, (count, square) in enumerate(zip(counts, squares, strict=True), 1):
        for lattice in (cls(), cls(2), cls(5)):
            bonds = lattice.list_bonds(order)
            assert 2 * len(bonds) == count * len(lattice.sites)
            assert {sum(x**2 for x in bond.displacement) for bond in bonds} == {square}


@pytest.mark.parametrize("cls", PLANES)
def test_open_bonds_are_the_pairs_at_each_distance(cls):
    lattice = cls(4, 5, periodic=False)
    position = dict(zip(lattice.sites, lattice.positions, strict=True))
    distances = {
        frozenset(pair): round(np.linalg.norm(position[pair[0]] - position[pair[1]]), 6)
        for pair in itertools.combinations(lattice.sites, 2)
    }
    for order, expected in enumerate(sorted(set(distances.values()))[:5], 1):
        bonds = lattice.list_bonds(order)
        pairs = {pair for pair, distance in distances.items() if distance == expected}
        assert len(bonds) == len(pairs) and {frozenset(bond[:2]) for bond in bonds} == pairs
        for i, j, displacement in bonds:
            assert np.allclose(position[j] - position[i], np.array(displacement, float))


@pytest.mark.parametrize("cls", PLANES)
@pytest.mark.parametrize("periodic", [True, False, (True, False), (False, True)])
def test_placed_infinite_sum_equals_finite_sum(cls, periodic):
    for shape, order in (((3, 2), 1), ((1, 2), 1), ((2, 3), 2)):
        finite = cls(*shape, periodic=periodic)
        for function in (lambda i, j: Z(*i) * X(*j) + h * Y(*j) + J, build_peierls_hopping):
            infinite = cls().sum_bonds(function, order)
            assert infinite.on(finite) == finite.sum_bonds(function, order)
    assert sf.parse(str(infinite)).on(finite) == infinite.on(finite)
    field = cls().sum_sites(lambda i: (1 + finite.get_sublattice(i)) * Z(*i) + h)
    assert field.on(finite) == sum((1 + finite.get_sublattice(i)) * Z(*i) + h for i in finite.sites)


@pytest.mark.parametrize("constructor", [sf.Boson, sf.Fermion])
def test_bond_around_the_whole_ring_is_hermitian(constructor):
    def build_bond(i, j):
        first, second = constructor(*i), constructor(*j)
        hopping = (J + sympy.I * h) * first.dagger() * second + w * first * second
        return hopping + hopping.dagger() + first.dagger() * first * second.dagger() * second

    placed = sf.Chain().sum_bonds(build_bond, 2).on(sf.Chain(2))
    assert placed == build_bond((0,), (0,)) + build_bond((1,), (1,)) and placed.is_hermitian


def test_bond_sums_agree_with_translation_sums():
    for lattice in (sf.Chain(), sf.Chain(2), sf.Chain(5, periodic=False)):
        assert lattice.sum_bonds(lambda i, j: X(*i) * Z(*j), 2) == lattice.sum(X(0) * Z(2))
    expected = sf.Square(2, 3).sum(X(0, 0) * Z(1, 0) + X(0, 0) * Z(0, 1))
    assert sf.Square(2, 3).sum_bonds(lambda i, j, J=1: J * X(*i) * Z(*j)) == expected
    assert sf.Kagome(2, 1).sum(Z(0, 1)) == Z(0, 1) + Z(1, 1)


@pytest.mark.parametrize("cls", PLANES)
def test_displacements_across_edges_shift_the_bands(cls):
    """A uniform vector potential A turns the Bloch matrix h(k) into h(k + A)."""
    lattice, potential = cls(2, 3), np.array([0.3, -0.7])
    index = {site: k for k, site in enumerate(lattice.sites)}
    matrix = np.zeros((len(index),) * 2, complex)
    for i, j, displacement in lattice.bonds:
        matrix[index[i], index[j]] += np.exp(1j * potential @ np.array(displacement, float))
    vectors, expected = np.array(cls.primitive_vectors, float), []
    for m, n in itertools.product(range(2), range(3)):
        a, b = 2 * np.pi * np.array([m / 2, n / 3]) + vectors @ potential
        cosines = np.cos(a) + np.cos(b) + np.cos(a - b)
        root = np.sqrt(3 + 2 * cosines)
        expected += {
            sf.Square: [2 * np.cos(a) + 2 * np.cos(b)],
            sf.Triangular: [2 * cosines],
            sf.Honeycomb: [root, -root],
            sf.Kagome: [-2, 1 + root, 1 - root],
        }[cls]
    assert np.allclose(np.linalg.eigvalsh(matrix + matrix.conj().T), sorted(expected))


def test_triangular_heisenberg_energy():
    """The value is VarBench's."""
    state = sf.ground_state(sf.Triangular(4, 4).sum_bonds(build_exchange))
    assert state.energy == pytest.approx(-34.22205967006502, abs=1e-9)


@pytest.mark.parametrize("cls", PLANES)
def test_translations_are_detected(cls):
    lattice = cls(3, 2)
    operator = lattice.sum_bonds(lambda i, j: X(*i) * Z(*j)) + lattice.sum_sites(lambda i: Z(*i))
    register = operator.register
    terms = register.map_to_positions(operator.evaluate_coefficients())
    group = find_symmetry([terms], register).group
    positions = np.arange(len(lattice.sites)).reshape(lattice.shape)
    for axis, step in enumerate(lattice.cell):
        assert tuple((2 * np.roll(positions, step, axis)).ravel().tolist()) in group.index


def test_graph_sums_follow_edges_and_path_lengths():
    graph = sf.Graph([(1, 0), (1, 2), (2, 3), (3, 1)], site_count=5)
    expected = X(1) * Z(0) + X(1) * Z(2) + X(2) * Z(3) + X(3) * Z(1)
    total = graph.sum_bonds(lambda i, j: X(*i) * Z(*j))
    assert total == expected and total.matrix().shape == (32, 32)
    assert [bond[:2] for bond in graph.list_bonds(2)] == [((0,), (2,)), ((0,), (3,))]
    assert graph.list_bonds(3) == []
    assert graph.sum_sites(lambda i: i[0] * Z(*i)) == sum(k * Z(k) for k in range(5))
    dimer = sf.Graph(np.array([[1, 0]]), positions=[(0, 0), (0.5, 2)])
    assert dimer.sum_bonds(lambda i, j, d: d[0] * Z(*i) + d[1] * Z(*j)) == -Z(1) / 2 - 2 * Z(0)


def test_geometry_survives_arithmetic_expansion_and_storage(tmp_path):
    def build_model(lattice):
        drive = lattice.sum_sites(lambda i: sympy.cos(w * sf.t) * X(*i))
        return J * lattice.sum(Z(0, 0) * Z(1, 0)) + drive

    for cls in (sf.Square, sf.Triangular):  # Equal operators must not share a cached expansion.
        sf.save(sf.expand(build_model(cls()), 2), tmp_path / "expansion.json")
        effective = sf.load(tmp_path / "expansion.json").hamiltonian.on(cls(2, 2))
        operator = (2 * effective.subs({J: 1}) + Z(0, 0)).dagger() ** 2
        sf.save(operator, tmp_path / "operator.json")
        geometry = find_geometry(sf.load(tmp_path / "operator.json"), (2, 2))
        assert np.array_equal(geometry.compute_positions((2, 2)), cls(2, 2).positions)


def test_mixed_geometries_need_a_lattice():
    lattice = sf.Honeycomb(2, 1)
    mixed = lattice.sum_bonds(build_exchange) + sf.Square(2, 2).sum_bonds(build_exchange)
    with pytest.raises(InputError, match="different geometries"):
        find_geometry(mixed, (2, 2))
    assert find_geometry(mixed, (2, 2), lattice) == lattice.geometry


@pytest.mark.parametrize(
    ("cls", "zone_count"), [(sf.Triangular, 1), (sf.Honeycomb, 3), (sf.Kagome, 4)]
)
def test_momenta_are_allowed_and_complete(cls, zone_count):
    lattice = cls(3, 2)
    momenta = lattice.geometry.compute_momenta(lattice.shape)
    assert len(momenta) == 6 * zone_count and not momenta[0].any()
    periods = np.array(cls.primitive_vectors, float) * [[3], [2]]
    assert np.allclose(np.exp(1j * momenta @ periods.T), 1)
    waves = np.exp(1j * momenta @ lattice.positions.T)
    assert np.allclose(waves.conj().T @ waves, len(momenta) * np.eye(len(lattice.sites)))


@pytest.mark.parametrize(
    "lattice",
    [
        sf.Chain(),
        sf.Chain(4, periodic=False, cell=2),
        sf.Square(2, 3, cell=(2, 1)),
        sf.Triangular(),
        sf.Honeycomb(2, 3, periodic=(False, True), cell=(2, 2)),
        sf.Kagome(2),
        sf.Graph([(2, 0)], site_count=4),
        sf.Graph([(0, 1)], positions=[(0, 0, 1), (0.1, 2, 0)]),
    ],
    ids=repr,
)
def test_lattice_is_saved_and_plotted(lattice, tmp_path):
    sf.save(lattice, tmp_path / "lattice.json")
    assert sf.load(tmp_path / "lattice.json") == lattice
    inner, edge, points = sf.plot(lattice).axes[0].collections
    if lattice.shape:
        assert len(points.get_offsets()) == len(lattice.sites)
        assert len(inner.get_segments()) + len(edge.get_segments()) / 2 == len(lattice.bonds)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.Chain().sum_sites(lambda i: (-1) ** i[0] * Z(*i)), "same terms in every cell"),
        (lambda: sf.Kagome().sum_bonds(lambda i, j: Z(*i) * Z(0, 0)), "same terms in every cell"),
        (lambda: sf.Chain(3).sum_sites(lambda i: Z(i[0] + 1)), "site 3 is not on"),
        (lambda: sf.Square(2).sum_sites(lambda i: Z(i[0])), r"Z\(\*i\)"),
        (lambda: sf.Chain(3).sum_sites(lambda i: None), "Return 0"),
        (lambda: sf.Chain(3).sum_bonds(Z(0) * Z(1)), "takes a function"),
        (lambda: sf.Chain(3).sum_bonds(lambda i: Z(*i)), "takes a function"),
        (lambda: sf.Chain(3).list_bonds(0), "neighbor_order"),
        (lambda: sf.Honeycomb(2, cell=2), r"cell=\(m, 2\*n\)"),
        (lambda: sf.Kagome(2, 0), "counts unit cells"),
        (lambda: sf.Square().sum_bonds(build_exchange).on(sf.Triangular(3)), "another kind"),
        (lambda: sf.Triangular().sum_bonds(build_exchange).on(sf.Square(3)), "another kind"),
        (lambda: sf.Graph([(0, 1), (1, 0)]), "each edge once"),
        (lambda: sf.Graph([(1, 1)]), "to itself"),
        (lambda: sf.Graph([("a", "b")]), "site index"),
        (lambda: sf.Graph([(0, 1, 2)]), "pair of sites"),
        (lambda: sf.Graph([(0, 2)], positions=[(0, 0), (1, 1)]), "2 rows for 3 sites"),
        (lambda: sf.Graph([(0, 1)]).sum(Z(0)), "no translations"),
    ],
)
def test_invalid_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_oversized_input_is_refused():
    with pytest.raises(TooLargeError):
        sf.Kagome(10**6).sum_bonds(build_exchange)
    with pytest.raises(TooLargeError, match="neighbor_order"):
        sf.Kagome().list_bonds(10**6)
