"""Conversions of bosons, fermions and qudits, against each library's own matrices."""

import numpy as np
import pytest
import sympy
from particle_oracle import create_random_operator, list_generators
from sympy.physics.quantum import Dagger, TensorProduct, pauli
from sympy.physics.quantum.boson import BosonOp
from sympy.physics.quantum.fermion import FermionOp

import symfloq as sf
from symfloq import Boson, Fermion

SPINFUL, SPINLESS = ("down", "up"), (None,)
MIXED = [SPINFUL, "boson", "spin", SPINLESS, "qudit"]
NO_CHECKS = {"check_herm": False, "check_symm": False, "check_pcon": False}


def create_operator(kinds, seed=0):
    generators = list_generators(kinds, 3)
    return create_random_operator(np.random.default_rng(seed), generators, 12, 4)


def assert_equal_matrices(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def to_quspin_order(matrix, is_fermionic=True):
    """QuSpin lists the states in descending order, and creates its fermions in reverse order."""
    signs = (-1) ** (np.bitwise_count(np.arange(len(matrix))).astype(int) // 2 * is_fermionic)
    return (matrix * np.outer(signs, signs))[::-1, ::-1]


@pytest.fixture
def openfermion():
    return pytest.importorskip("openfermion")


@pytest.fixture
def quspin():
    pytest.importorskip("quspin.operators")
    return pytest.importorskip("quspin")


@pytest.mark.parametrize("kinds", [[SPINFUL, SPINLESS, SPINFUL], [SPINLESS, "spin", SPINFUL]])
def test_fermions_have_jordan_wigner_matrices_in_openfermion_and_qiskit(openfermion, kinds):
    pytest.importorskip("qiskit")
    operator, matrix = create_operator(kinds)
    converted = sf.to_openfermion(operator)
    assert isinstance(converted, openfermion.QubitOperator) == ("spin" in kinds)
    assert_equal_matrices(openfermion.get_sparse_operator(converted).toarray(), matrix)
    assert_equal_matrices(sf.from_openfermion(converted).matrix(), matrix)
    assert_equal_matrices(sf.from_qiskit(sf.to_qiskit(operator)).matrix(), matrix)


def test_openfermion_hubbard_model_converts_with_flavors(openfermion):
    model = openfermion.fermi_hubbard(3, 1, 1.5, 4, 0.25, magnetic_field=0.5)
    operator = sf.from_openfermion(model, flavors=["up", "down"])
    up = Fermion(1, flavor="up")
    assert operator.coefficient(up.dagger() * up) == sympy.Rational(-3, 4)
    converted = sf.to_openfermion(operator, flavors=["up", "down"])
    assert openfermion.normal_ordered(converted) == openfermion.normal_ordered(model)


def test_bosons_match_openfermion(openfermion):
    operator, _ = create_operator(["boson"] * 3)
    converted = sf.to_openfermion(operator * sympy.Symbol("g"), {"g": 2})
    matrix = openfermion.get_sparse_operator(converted, trunc=3).toarray()
    assert_equal_matrices(matrix, 2 * operator.matrix(boson_levels=3))
    assert sf.from_openfermion(converted) == 2 * operator
    assert sf.from_openfermion(openfermion.BosonOperator("0 0^")) == Boson(0) * Boson(0).dagger()


def test_idle_fermion_modes_survive_round_trip(openfermion):
    converted = sf.to_openfermion(1e-12 * Fermion(0), sites=3)
    assert_equal_matrices(
        1e12 * sf.from_openfermion(converted).matrix(), Fermion(0).matrix(sites=3)
    )


@pytest.mark.filterwarnings("ignore:Test for particle conservation not implemented")
@pytest.mark.parametrize("suffix", ["1d", "general"])
@pytest.mark.parametrize("kind", ["boson", "spinless_fermion", "spinful_fermion"])
def test_ring_passes_quspin_checks_and_has_equal_spectrum(quspin, kind, suffix):
    flavors = {"boson": [None], "spinless_fermion": SPINLESS, "spinful_fermion": SPINFUL}[kind]
    size = 5 if kind == "spinless_fermion" else 3
    modes = [
        [Boson(i) if kind == "boson" else Fermion(i, flavor=f) for i in range(size)]
        for f in flavors
    ]
    a, b = modes[0], modes[-1]
    terms = 0.75 * size + sum(
        (1 + 0.3j) * a[i - 1].dagger() * a[i]
        + (0.2j + 0.4 * sympy.cos(2 * sf.t)) * b[i - 2].dagger() * b[i]
        + (0.5 - 0.1j) * a[i].dagger() * b[i - 1].dagger() * b[i - 2] * a[i]
        + a[i].dagger() * a[i] * b[i].dagger() * b[i]
        for i in range(size)
    )
    operator, lists = terms + terms.dagger(), sf.to_quspin(terms + terms.dagger())
    create_basis = getattr(quspin.basis, f"{kind}_basis_{suffix}")
    if kind == "boson":
        sectors = [{"Nb": n, "sps": 3} for n in range(7)]
    else:
        counts = np.ndindex(4, 4) if kind == "spinful_fermion" else range(6)
        sectors = [{"Nf": n} for n in counts]
    shift, energies = np.roll(np.arange(size), 1), []
    for sector in sectors:
        for k in range(size):
            basis = create_basis(size, kblock=k if suffix == "1d" else (shift, k), **sector)
            matrix = quspin.operators.hamiltonian(*lists, basis=basis).toarray(time=0.4)
            energies += list(np.linalg.eigvalsh(matrix))
    expected = np.linalg.eigvalsh(operator.matrix({"t": 0.4}, boson_levels=3))
    assert_equal_matrices(sorted(energies), expected)
    assert sf.from_quspin(*lists, basis=basis, frequency=2) == operator


@pytest.mark.parametrize(
    ("kind", "options", "symbols"),
    [
        ("spin", {"pauli": 0}, "Ixyz+-"),
        ("spin", {"pauli": 1}, "Ixyz+-"),
        ("spin", {"pauli": -1}, "Ixyz+-"),
        ("spin", {"S": "1"}, "Iz+-"),
        ("boson", {"sps": 3}, "In+-"),
        ("spinless_fermion", {}, "Ixynz+-"),
    ],
)
def test_quspin_strings_have_quspin_matrices(quspin, kind, options, symbols):
    rng, basis = (
        np.random.default_rng(0),
        getattr(quspin.basis, f"{kind}_basis_general")(4, **options),
    )
    static = [
        [a + b, [[complex(*rng.integers(1, 9, 2)), *rng.permutation(3)[:2]]]]
        for a in symbols
        for b in symbols
    ]
    expected = quspin.operators.hamiltonian(static, [], basis=basis, **NO_CHECKS).toarray()
    operator = sf.from_quspin(static, basis=basis)
    matrix = operator.matrix(boson_levels=3)
    assert_equal_matrices(
        matrix if kind == "spin" else to_quspin_order(matrix, kind != "boson"), expected
    )
    if kind != "spin":
        converted = quspin.operators.hamiltonian(*sf.to_quspin(operator), basis=basis, **NO_CHECKS)
        assert_equal_matrices(converted.toarray(), expected)


def test_spinful_strings_have_quspin_matrices(quspin):
    operator, _ = create_operator([SPINFUL] * 2)
    static, basis = sf.to_quspin(operator)[0], quspin.basis.spinful_fermion_basis_general(2)
    assert sf.from_quspin(static, basis=basis) == operator
    # QuSpin orders the modes by flavor, and then by site.
    generators = list_generators([SPINLESS] * 4, 3)
    reordered = [g for mode in (2, 0, 3, 1) for g in generators[2 * mode : 2 * mode + 2]]
    _, expected = create_random_operator(np.random.default_rng(0), reordered, 12, 4)
    matrix = quspin.operators.hamiltonian(static, [], basis=basis, **NO_CHECKS).toarray()
    assert_equal_matrices(matrix, to_quspin_order(expected))


def test_three_flavors_become_spinless_quspin_sites(quspin):
    operator, matrix = create_operator([("a", "b", "c")] * 2)
    basis = quspin.basis.spinless_fermion_basis_general(6)
    converted = quspin.operators.hamiltonian(*sf.to_quspin(operator), basis=basis, **NO_CHECKS)
    assert_equal_matrices(converted.toarray(), to_quspin_order(matrix))


@pytest.mark.parametrize(
    ("static", "dynamic", "message"),
    [
        ([["x", [[1, 0]]]], [], "not supported in a boson basis"),
        ([["+-", [[1, 0]]]], [], "2 sites from 0 to 1"),
        ([["n", [[1, 2]]]], [], "from 0 to 1"),
        ([["n", [["1", 0]]]], [], "neither a number"),
        (["n", [[1, 0]]], [], "static entry"),
        ([], [["n", [[1, 0]], np.cos, ()]], "frequency="),
    ],
)
def test_invalid_quspin_lists_raise_input_error(quspin, static, dynamic, message):
    with pytest.raises(sf.InputError, match=message):
        sf.from_quspin(static, dynamic, basis=quspin.basis.boson_basis_1d(2, sps=3))


@pytest.mark.parametrize("convert", [sf.to_openfermion, sf.to_qiskit, sf.to_quspin])
@pytest.mark.parametrize(
    ("operator", "message"), [(Boson(0) * sf.X(1), "boson"), (sf.Transition(0, levels=2), "qudit")]
)
def test_unsupported_sites_raise_input_error(openfermion, convert, operator, message):
    with pytest.raises(sf.InputError, match=message):
        convert(operator)


def test_boson_z_string_is_centred_number(quspin):
    basis, static = quspin.basis.boson_basis_1d(1, sps=4), [["z", [[1, 0]]]]
    expected = quspin.operators.hamiltonian(static, [], basis=basis, **NO_CHECKS).toarray()
    matrix = sf.from_quspin(static, basis=basis).matrix(boson_levels=4)
    assert_equal_matrices(matrix[::-1, ::-1], expected)


def test_driven_cavity_matches_qutip():
    qutip = pytest.importorskip("qutip")
    a, sigma = qutip.destroy(12) & qutip.qeye(2), qutip.qeye(12) & qutip.sigmap()
    terms = [0.3j * a * sigma + 1.5 * a.dag() ** 2 * a**2, [a.dag(), "cos(2*t)"]]
    b = Boson(0)
    operator = 0.3j * b * sf.Sp(1) + 1.5 * b.dagger() ** 2 * b**2 + sympy.cos(2 * sf.t) * b.dagger()
    converted = sf.to_qutip(operator, boson_levels=12)
    assert converted(0.4) == terms[0] + np.cos(0.8) * a.dag()
    assert sf.from_qutip(terms, sites=[Boson(0), sf.X(1)]) == operator
    assert sf.from_qutip(converted, 2, sites=operator) == operator
    assert sf.from_qutip(qutip.num(4), boson_levels=4) == b.dagger() * b
    steps = sf.sequence([(b + b.dagger(), 1), (b.dagger() * b, 1)])
    assert sf.to_qutip(steps, boson_levels=3)(1.5) == qutip.num(3)
    with pytest.raises(sf.InputError, match="boson_levels"):
        sf.to_qutip(operator)
    with pytest.raises(sf.InputError, match="dims"):
        sf.from_qutip(a, sites=[sf.X(0), Boson(1)], boson_levels=12)


def test_fermions_and_qudits_match_qutip():
    qutip = pytest.importorskip("qutip")
    operator = 1j * Fermion(0, flavor="a").dagger() * Fermion(1) + Fermion(0, flavor="b")
    expected = 1j * qutip.fcreate(3, 0) * qutip.fdestroy(3, 2) + qutip.fdestroy(3, 1)
    assert sf.to_qutip(operator).dims == [[4, 2]] * 2
    assert_equal_matrices(sf.to_qutip(operator).full(), expected.full())
    assert sf.from_qutip(expected, sites=operator) == operator
    transition = sf.Transition(0, ket=2, bra=0)
    assert sf.to_qutip(transition) == qutip.projection(3, 2, 0)
    assert sf.from_qutip(qutip.projection(3, 2, 0), sites=transition) == transition


def test_sympy_round_trip_keeps_particles():
    plane = Boson(1, -2) * Fermion(0, 3, flavor="f_1") + sf.Transition(2, 2, ket=0, bra=0)
    for operator in (create_operator(MIXED)[0], plane):
        assert sf.from_sympy(operator.to_sympy()) == operator
    for create in (Boson, Fermion, sf.Transition, lambda i: Fermion(i, flavor="up")):
        infinite = sf.Chain().sum(create(0) * create(0).dagger() * create(1) * create(1).dagger())
        restored, chain = sf.from_sympy(infinite.to_sympy()), sf.Chain(3, periodic=False)
        assert restored.on(chain) == infinite.on(chain)


def test_sympy_mode_names_give_sites():
    a, d = BosonOp("a"), FermionOp("d")
    assert sf.from_sympy(a * Dagger(a)) == Boson(0).dagger() * Boson(0) + 1
    assert sf.from_sympy(FermionOp("c2") * FermionOp("c_{1}")) == -Fermion(1) * Fermion(2)
    assert sf.from_sympy(TensorProduct(pauli.SigmaX(), a)) == sf.X(0) * Boson(1)
    modes = {"a": Boson(1), "d": Fermion(2, flavor="up")}
    assert sf.from_sympy(Dagger(a) * d, modes=modes) == modes["a"].dagger() * modes["d"]
    for expr in (a * BosonOp("b"), BosonOp("a1") + BosonOp("b1"), BosonOp("a1b")):
        with pytest.raises(sf.InputError, match="modes="):
            sf.from_sympy(expr)
