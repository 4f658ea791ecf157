"""Operators print in the basis, and with the numbers and products, in which they were written."""

import numpy as np
import pytest
import sympy
from sympy import cos, sin

import symfloq as sf
from symfloq import Sm, Sp, Sx, Sy, Sz, X, Y, Z, t

A, B, J, Delta, Omega, theta, phi = sympy.symbols("A B J Delta Omega theta phi")
BASES = ["pauli", "ladder", "spin", "number", "exchange", "transition"]
COUPLING = sympy.IndexedBase("K")


def create_exchange(i, j, spin=0.5):
    return sum(axis(i, spin=spin) * axis(j, spin=spin) for axis in (Sx, Sy, Sz))


def list_site_operators(kind, site):
    if kind in (0.5, 1, 1.5):
        return [axis(*site, spin=kind) for axis in (Sx, Sy, Sz)]
    lowering = {
        "boson": [sf.Boson(*site)],
        "fermion": [sf.Fermion(*site)],
        "electron": [sf.Fermion(*site, flavor=flavor) for flavor in ("up", "down")],
        "qudit": [sf.Transition(*site, ket=0, bra=k, levels=3) for k in range(3)],
    }[kind]
    return lowering + [operator.dagger() for operator in lowering]


def create_random_operator(kind, sites):
    rng = np.random.default_rng(7)
    factors = [operator for site in sites for operator in list_site_operators(kind, site)]
    total = 0
    for length in (1, 2, 2, 2, 3, 3, 4, 4):
        product = int(rng.integers(1, 9)) + sympy.I * J * int(rng.integers(0, 2))
        for index in rng.integers(len(factors), size=length):
            product = product * factors[index]
        total = total + product
    return total


@pytest.mark.parametrize("kind", [0.5, 1, 1.5, "boson", "fermion", "electron", "qudit"])
def test_text_of_every_basis_parses_to_same_operator(kind):
    chain = create_random_operator(kind, [(0,), (1,)])
    plane = create_random_operator(kind, [(0, 0), (1, -1)])
    for operator in (chain, plane, sf.Chain().sum(chain), sf.CompleteGraph().sum(chain)):
        for bases in [*zip(BASES), ("ladder", "number", "spin")]:
            rewritten = operator.rewrite(*bases)
            assert rewritten == operator
            assert sf.parse(str(rewritten)) == operator
            assert "@" not in sympy.latex(rewritten)


HOPPING = X(0) * X(1) + Y(0) * Y(1)
NUMBER = sf.Boson(0).dagger() * sf.Boson(0)


@pytest.mark.parametrize(
    ("operator", "basis", "text", "latex"),
    [
        (HOPPING, "ladder", "2*(Sp0*Sm1 + Sm0*Sp1)", r"\sigma^+_{0}\,\sigma^-_{1}"),
        (J * Z(0) * X(1), "spin", "4*J*Sz0*Sx1", r"S^z_{0}\,S^x_{1}"),
        ((1 + Z(0)) * (1 + Z(1)) / 4, "number", "ns(0)*ns(1)", r"n_{0}\,n_{1}"),
        (NUMBER**2, "number", "nb(0)**2", "n_{0}^{2}"),
        (Z(0), "transition", "Transition(0, ket=0, bra=0, spin=1/2) - ", r"|0\rangle\langle 0|"),
        (HOPPING + 3 * Z(0) * Z(1), "exchange", "4*dot(S(0), S(1)) + 8*Sz0*Sz1", r"\cdot"),
        (
            create_exchange(0, 2, 1),
            "exchange",
            "dot(S(0, spin=1), S(2, spin=1))",
            r"\mathbf{S}_{2}",
        ),
        (
            create_exchange(0, 2) * create_exchange(1, 3),
            "exchange",
            "dot(S(0), S(2))*dot(S(1), S(3))",
            r"\mathbf{S}_{1} \cdot \mathbf{S}_{3}",
        ),
        (
            sympy.I * sf.commutator(create_exchange(0, 1), create_exchange(1, 2)),
            "exchange",
            "dot(S(0), cross(S(1), S(2)))",
            r"\times",
        ),
        (
            sf.CompleteGraph().sum(COUPLING[0, 1] * create_exchange(0, 1)),
            "exchange",
            "sum(K[i,j]*dot(S(i), S(j)), i<j)",
            r"K_{ij}\,\mathbf{S}_{i} \cdot \mathbf{S}_{j}",
        ),
        (Sx(0), "pauli", "1/2*X0", "X_{0}"),
    ],
)
def test_basis_is_printed(operator, basis, text, latex):
    rewritten = operator.rewrite(basis)
    assert str(rewritten).startswith(text)
    assert latex in sympy.latex(rewritten)
    assert sf.parse(str(rewritten)) == operator


def test_superexchange_prints_as_spin_product():
    def count(site, flavor):
        return sf.Fermion(site, flavor=flavor).dagger() * sf.Fermion(site, flavor=flavor)

    flip = [sf.Fermion(i, flavor="up").dagger() * sf.Fermion(i, flavor="down") for i in (0, 1)]
    z = [(count(i, "up") - count(i, "down")) / 2 for i in (0, 1)]
    product = z[0] * z[1] + (flip[0] * flip[1].dagger() + flip[0].dagger() * flip[1]) / 2
    assert str(product.rewrite("exchange")) == "dot(Sc(0), Sc(1))"
    assert sf.parse("dot(Sc(0), Sc(1))") == product


def test_results_keep_basis_of_model(tmp_path):
    drive = A * (sympy.exp(-sympy.I * Omega * t) * Sp(0) + sympy.exp(sympy.I * Omega * t) * Sm(0))
    model = drive + J * (Sp(0) * Sm(1) + Sm(0) * Sp(1))
    assert str(sf.expand(model, 0).hamiltonian) == "J*(Sp0*Sm1 + Sm0*Sp1)"
    expansion = sf.expand(model.rewrite("spin"), 0)
    assert str(expansion.hamiltonian) == "2*J*(Sx0*Sx1 + Sy0*Sy1)"
    assert str(sf.rotate(Sx(0), theta * Sz(0))) == "cos(theta)*Sx0 - sin(theta)*Sy0"
    assert str(sf.Transition(0, ket=0, bra=0)) == "Transition(0, ket=0, bra=0, levels=3)"
    for result in (model, expansion, sf.Chain().sum(create_exchange(0, 1)).rewrite("exchange")):
        sf.save(result, tmp_path / "result.json")
        assert str(sf.load(tmp_path / "result.json")) == str(result)


def test_inferred_ladder_basis_does_not_expand_long_words():
    word = Sp(0)
    for site in range(1, 40):
        word *= X(site)
    assert str(word).count("X39") == 2


@pytest.mark.parametrize("bases", [(), ("lader",), (3,), ("spin", "transition")])
def test_invalid_basis_is_refused(bases):
    with pytest.raises(sf.InputError, match=r"bas[ie]s"):
        X(0).rewrite(*bases)


@pytest.mark.parametrize(
    ("coefficient", "text"),
    [
        (A**2 / 100 + A / 3, "A*(3*A + 100)/300"),
        (sympy.Rational(37, 100), "37/100"),
        (0.37, "0.37"),
        (0.01 * A**2, "0.01*A**2"),
        (J / 100 - J * Delta / (100 * Delta + 200), "J/(50*(Delta + 2))"),
        (sin(theta) * cos(phi), "sin(theta)*cos(phi)"),
        (J * sin(theta / 2) ** 2, "J*sin(theta/2)**2"),
        (sin(2 * theta) * sin(theta), "sin(theta)*sin(2*theta)"),
        (sin(Omega * t) * sin(J * t), "sin(J*t)*sin(Omega*t)"),
        (A * cos(Omega * t + phi), "A*cos(Omega*t + phi)"),
        (sin(theta) * sin(phi) + cos(theta), "(sin(phi)*sin(theta) + cos(theta))"),
        (cos(theta + phi), "cos(phi + theta)"),
        (sin(theta) * sympy.exp(sympy.I * phi), "exp(I*phi)*sin(theta)"),
    ],
)
def test_coefficient_prints_as_written(coefficient, text, tmp_path):
    operator = coefficient * Z(0)
    assert str(operator) == f"{text}*Z0"
    assert sf.parse(str(operator)) == operator
    sf.save(operator, tmp_path / "operator.json")
    assert str(sf.load(tmp_path / "operator.json")) == str(operator)


def test_derived_harmonic_is_not_factored():
    assert str((cos(Omega * t) ** 2 * X(0)).diff()) == "-Omega*sin(2*Omega*t)*X0"


def test_part_of_coefficient_is_cancelled():
    operator = (A * Delta / (Delta + 2) + 2 * A / (Delta + 2) + B + J / (Delta + 2)) * Z(0)
    assert operator.coefficient(Z(0)) == A + B + J / (Delta + 2)


def test_power_of_large_spin_equals_matrix_power():
    raising = Sp(0, spin=10)
    expected = np.linalg.matrix_power(raising.matrix(), 6)
    assert np.allclose((raising**6).matrix(), expected, atol=1e-12 * np.abs(expected).max())
    assert str(raising**12) == "Sp(0, spin=10)**12"
    assert Sp(0, spin=2) ** 5 == 0


@pytest.mark.parametrize("spin", [0.5, 1.5])
def test_transition_of_spin_is_matrix_unit(spin):
    size = int(2 * spin + 1)
    for ket, bra in np.ndindex(size, size):
        expected = np.outer(np.eye(size)[ket], np.eye(size)[bra])
        assert np.allclose(sf.Transition(0, ket=ket, bra=bra, spin=spin).matrix(), expected)
