"""Sums over sites and bonds in text, and likely typos of particle operators."""

import pytest
import sympy

import symfloq as sf
from symfloq import X, Z
from symfloq.algebra.parsing.parser import parse_model

J, A, dx = sympy.symbols("J A dx")


@pytest.mark.parametrize(
    "lattice",
    [sf.Chain(4), sf.Honeycomb(), sf.Kagome(2, 1, periodic=False), sf.Graph([(2, 0), (0, 1)])],
    ids=repr,
)
def test_indexed_sums_equal_python_sums(lattice):
    def build_hopping(i, j, d):
        creator = sf.Fermion(*i, flavor="up").dagger()
        return sympy.exp(sympy.I * A * d[0]) * creator * sf.Fermion(*j, flavor="up")

    text = "dx*sum_bonds(exp(I*A*dx)*c†(i, flavor=up)*c(j, flavor=up), neighbor_order=2)*dx"
    assert sf.parse(text, lattice) == dx**2 * lattice.sum_bonds(build_hopping, 2)
    text = "sum_bonds(J*Z(i)*X(j)) + sum_sites((-1)^sublattice*Sx(i, spin=1/2))"
    field = lattice.sum_sites(lambda i: (-1) ** lattice.get_sublattice(i) * X(*i) / 2)
    assert sf.parse(text, lattice) == lattice.sum_bonds(lambda i, j: J * Z(*i) * X(*j)) + field


def test_position_variables():
    lattice = sf.Triangular(1, 2)
    expected = (sympy.sqrt(3) + J) / 2 * Z(0, 1)
    assert sf.parse("sum_sites((J*rx + ry)*Z(i))", lattice) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sum(Z(i)*Z(j))", "column 7: i is not a site here"),
        ("sum_sites(Z(i)*Z(j))", "column 18: j is not a site here"),
        ("sum_bonds(exp(i*A)*Z(i))", "imaginary unit is I"),
        ("sum_sites(Z(i + 1))", "i is a site here"),
        ("sum_sites(sum_sites(Z(i)))", "inside another sum"),
        ("sum_sites(sum(Z(i)))", "inside another sum"),
        ("sum_bonds(Z(i)*Z(j), 2)", "perhaps neighbor_order=2"),
        ("sum_bonds(Z(i)*Z(j), neighbor_order=0)", "neighbor_order must be"),
        ("sum_bonds(0,5*Z(i)*Z(j))", "decimal comma"),
        ("sum_bonds(Z(i) Z(j))", "'\\*' is missing"),
        ("sum_bonds(Z(i)*Z(j)", "never closed"),
        ("sum_sites(rx*Z(i))", "same terms in every cell"),
        ("sum_bond(Z(i)*Z(j))", "sum_bonds"),
        ("sum_bonds(J*Z_i*Z_j)", r"sum_bonds\(Z\(i\)\*Z\(j\)\)"),
        ("-J*(cdag0*c1 + cdag1*c0)", "cdag0 would be read as one parameter"),
        ("w*bdag(0)*b(0) + U*n0^2", "n0 would be read as one parameter"),
        ("sum_bonds(cdag(i)*c(j) + V*n_i*n_j)", "n_i would be read as one parameter"),
        ("g*bdag0*b(1)", "bdag0 would be read as one parameter"),
        ("w*a0†*a0 + Z0", "a0 is a real parameter"),
        ("w*n(0)", r"a number as bdag\(0\)\*b\(0\)"),
        ("adag(0)*a(0)", r"Bosons are written b\(0\)"),
    ],
)
def test_error_names_cause(text, message):
    with pytest.raises(sf.InputError, match=message):
        parse_model(text)


def test_parameters_that_resemble_particles_are_kept():
    assert parse_model("a0*Z0 + b0*X0 + c0 + n0").parameters == {"a0", "b0", "c0", "n0"}
    assert parse_model("a0*(b(0) + bdag(0)) + `n0`").parameters == {"a0", "n0"}
