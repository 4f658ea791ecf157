"""Open lattices translate a product whole. The oracles are Kronecker products and literal sums."""

import pickle
from itertools import product

import numpy as np
import pytest
import sympy
from sympy import I, cos, pi

import symfloq as sf
from symfloq import Chain, Square, Sx, Sy, Sz, X, Y, Z, t

a, b, w = sympy.symbols("a b w")
OPEN = Chain(4, periodic=False)


def build_number(*site):
    return (1 + Z(*site)) / 2


def build_bond(i):
    return build_number(i) * build_number(i + 1)


def build_pxp(i):
    return (1 - build_number(i)) * X(i + 1) * (1 - build_number(i + 2))


def build_aklt(i):
    exchange = sum(S(i, spin=1) * S(i + 1, spin=1) for S in (Sx, Sy, Sz))
    return exchange + exchange**2 / 3


def build_complex_bond(i):
    return (a + sf.Sp(i)) * (I * b * cos(w * t) + Y(i + 1) + 2 * Z(i + 1))


PRODUCTS = [
    (build_bond, 2),
    (build_pxp, 3),
    (build_aklt, 2),
    (build_complex_bond, 2),
    (lambda i: (Sz(i, spin=1) + Sz(i + 1, spin=1)) ** 2, 2),
    (lambda i: Sy(i, spin=1) ** 2 * Sz(i + 1, spin=1), 2),
    (lambda i: X(i) * (Z(i + 1) + Y(i + 2)), 3),
    (lambda i: X(i) * Z(i + 2) ** 0, 3),
    (lambda i: (Z(i) - Z(i + 1)) * X(i) * X(i), 2),
    (lambda i: sf.commutator(build_bond(i), X(i)), 2),
    (lambda i: sf.anticommutator(build_bond(i), X(i)), 2),
]


@pytest.mark.parametrize(("build", "width"), PRODUCTS)
def test_product_is_translated_whole(build, width):
    expected = sum(build(i) for i in range(5 - width))
    assert OPEN.sum(build(0)) == expected
    assert Chain().sum(build(-7)).on(OPEN) == expected


def test_number_bonds_match_their_diagonal():
    expected = [p * q + q * r for p, q, r in product((1, 0), repeat=3)]
    matrix = Chain(3, periodic=False).sum(build_bond(0)).matrix()
    np.testing.assert_allclose(matrix, np.diag(expected))


def test_open_aklt_chain_has_four_ground_states():
    energies = np.linalg.eigvalsh(OPEN.sum(build_aklt(0)).matrix())
    np.testing.assert_allclose(energies[:4], -2)
    assert energies[4] > -1.5


def test_separate_terms_reach_every_site():
    fields = sum(X(i) - a * build_number(i) for i in range(4))
    bonds = sum(Z(i) * Z(i + 1) + b * build_bond(i) for i in range(3))
    term = Z(0) * Z(1) + X(0) + b * build_bond(0) - a * build_number(0)
    assert OPEN.sum(term) == fields + bonds
    assert OPEN.sum(term * (2 + X(0) - X(0))) == 2 * (fields + bonds)
    square, field = (lambda i: Sx(i, spin=1) ** 2 * Sz(i + 1, spin=1)), lambda i: Sz(i, spin=1)
    expected = sum(map(square, range(3))) + sum(map(field, range(4)))
    assert OPEN.sum(square(0) + field(0)) == expected


@pytest.mark.parametrize(
    "operation",
    [
        lambda H: -H,
        lambda H: (a + 1) * H / (a + 1) / b,
        lambda H: H - 3 * H.dagger(),
        lambda H: sum([H] * 20),
        lambda H: H.subs({a: b + 1, w: 3}),
        lambda H: H.diff(),
        lambda H: H.integrate(),
        lambda H: H.average(),
        lambda H: pickle.loads(pickle.dumps(H)),
    ],
)
def test_linear_operations_keep_supports(operation):
    term = build_complex_bond(0) + a * X(0)
    literal = sum(map(build_complex_bond, range(3))) + sum(a * X(i) for i in range(4))
    assert OPEN.sum(operation(term)) == operation(literal)
    assert operation(Chain().sum(term)).on(OPEN) == operation(literal)


def test_deferred_sum_keeps_supports():
    term = sum(X(0) * Y(r) for r in range(4, 30)) + build_bond(0) + build_pxp(0)
    assert OPEN.sum(term) == sum(map(build_bond, range(3))) + sum(map(build_pxp, range(2)))


@pytest.mark.parametrize("periodic", [(False, False), (True, False), (False, True), (True, True)])
def test_planes_and_cylinders_translate_products_whole(periodic):
    def build(x, y, wrap=lambda *site: site):
        sites = [wrap(x, y), wrap(x + 1, y - 1), wrap(x + 1, y)]
        return build_number(*sites[0]) * (2 + Y(*sites[1])) * (a - X(*sites[2]))

    origins = product(range(3 if periodic[0] else 2), range(0 if periodic[1] else 1, 4))
    expected = sum(build(x, y, lambda x, y: (x % 3, y % 4)) for x, y in origins)
    assert Square(3, 4, periodic=periodic).sum(build(0, 0)) == expected


def test_sums_with_different_cells_keep_supports():
    H = Chain(cell=2).sum(a * build_bond(1)) + Chain(cell=3).sum(build_pxp(0))
    H += Chain().sum(build_bond(0))
    expected = sum(a * build_bond(i) for i in (1, 3, 5)) + build_pxp(0) + build_pxp(3)
    assert H.on(Chain(8, periodic=False)) == expected + sum(map(build_bond, range(7)))


def test_text_is_translated_as_written():
    expected = sum(map(build_bond, range(3))) + sum(map(X, range(4)))
    text = "sum((1 + Z0)*(1 + Z1)/4 + X0)"
    assert sf.parse(text, OPEN) == sf.parse(text).on(OPEN) == expected


@pytest.mark.parametrize("lattice", [Chain(), OPEN])
def test_expansion_cache_distinguishes_supports(lattice):
    drive = lattice.sum(cos(w * t) * X(0))
    multiplied_out = (1 + Z(0) + Z(1) + Z(0) * Z(1)) / 4
    results = [sf.expand(lattice.sum(term) + drive, 2) for term in (multiplied_out, build_bond(0))]
    result = results[1].on(OPEN) if lattice.shape is None else results[1]
    literal = sum(map(build_bond, range(3))) + sum(cos(w * t) * X(i) for i in range(4))
    assert result.hamiltonian == sf.expand(literal, 2).hamiltonian


def test_order_zero_keeps_supports():
    H = Chain().sum(build_bond(0) + cos(w * t) * build_pxp(0))
    assert sf.expand(H, 0).hamiltonian.on(OPEN) == sum(map(build_bond, range(3)))


def test_sequences_keep_supports():
    def build(bonds, constrained):
        return sf.sequence([(a * bonds, b), (constrained, 2 * b), sf.pulse(b * bonds)])

    infinite = build(Chain().sum(build_bond(0)), Chain().sum(build_pxp(0)))
    literal = build(sum(map(build_bond, range(3))), sum(map(build_pxp, range(2))))
    assert infinite.subs(a, 2).on(OPEN) == literal.subs(a, 2)
    assert sf.expand(infinite, 1).on(OPEN).hamiltonian == sf.expand(literal, 1).hamiltonian
    assert sf.expand(infinite, 0).hamiltonian.on(OPEN) == literal.average()


@pytest.mark.parametrize(
    ("term", "generator"),
    [
        (build_pxp(0) + Y(0), w * t * X(0)),
        (Sz(0, spin=1) ** 2 * Sx(1, spin=1), pi / 2 * Sx(0, spin=1)),
    ],
)
def test_local_rotation_keeps_supports(term, generator):
    rotated = sf.rotate(Chain().sum(term), Chain().sum(generator))
    assert rotated.on(OPEN) == sf.rotate(OPEN.sum(term), OPEN.sum(generator))


def test_open_rydberg_chain_counts_each_pair_once():
    delta, Rb = sympy.symbols("delta Rb")
    expected = sum(X(i) / 2 - delta * build_number(i) for i in range(4)) + sum(
        (Rb / (j - i)) ** 6 * build_number(i) * build_number(j) for j in range(4) for i in range(j)
    )
    assert sf.models.rydberg().on(OPEN) == expected


def test_sites_argument_keeps_supports():
    H = Chain().sum(build_bond(0) + cos(5 * t) * X(0))
    literal = sum(map(build_bond, range(3))) + sum(cos(5 * t) * X(i) for i in range(4))
    np.testing.assert_allclose(
        sf.floquet(H, sites=OPEN).quasienergies, sf.floquet(literal).quasienergies, atol=1e-9
    )
