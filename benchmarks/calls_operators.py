"""The cases of the `calls` section for operators."""

from functools import partial
from operator import add, attrgetter, eq, mul
from pathlib import Path

import numpy as np
import openfermion
import qutip
import sympy
from qiskit.quantum_info import SparsePauliOp
from quspin.basis import spin_basis_1d
from quspin.operators import hamiltonian
from sympy.physics.quantum.pauli import SigmaX, SigmaY, SigmaZ

import symfloq as sf
from benchmarks.cases import (
    Case,
    Omega,
    Peer,
    build_helix,
    build_operator,
    generate_terms,
    materialize,
    sum_terms,
)

TERMS, SYMBOLS = (100, 1000, 10_000), 300
VALUES = {sympy.Symbol(f"c{k}", real=True): 0.1 + k / 7 for k in range(SYMBOLS)}
SIGMA = {"X": SigmaX, "Y": SigmaY, "Z": SigmaZ}


def make_terms_case(name, prepare, call, peer=None, sizes=TERMS):
    return Case(name, sizes, "terms", prepare, call, peer)


def make_prepare(build, *extra_arguments, **options):
    """The `prepare` of a call with one argument."""
    return lambda size: (build(size, *extra_arguments, **options),)


def map_prepared(function, prepare):
    return lambda size: tuple(map(function, prepare(size)))


def make_eager(call):
    return lambda *arguments: materialize(call(*arguments))


def build_sympy(terms):
    return sympy.Add(*(sympy.Mul(w, *(SIGMA[a](i) for i, a in word)) for word, w in terms))


def make_openfermion_peer(prepare, call):
    return Peer("OpenFermion", prepare, call, lambda a, b: sf.to_openfermion(a) == b)


def make_qiskit_peer(prepare, call):
    convert = partial(sf.to_qiskit, sites=100)
    return Peer("Qiskit", map_prepared(convert, prepare), call, lambda a, b: convert(a).equiv(b))


def make_sympy_peer(call, agree=lambda a, b: a == sf.from_sympy(b)):
    return Peer("SymPy", lambda n: (build_sympy(generate_terms(n, symbols=SYMBOLS)),), call, agree)


def prepare_pair(size):
    return build_operator(size), build_operator(size, seed=1)


def prepare_unequal_pair(size, **options):
    return build_operator(size, **options), build_operator(10, seed=1, **options)


def prepare_driven(size):
    harmonics = (
        sympy.sin(Omega * sf.t),
        sympy.cos(2 * Omega * sf.t + 1),
        sympy.cos(Omega * sf.t) ** 2,
    )
    parts = (
        harmonic * build_operator(size // 3, symbols=SYMBOLS, seed=k)
        for k, harmonic in enumerate(harmonics)
    )
    return (make_eager(sum)(parts),)


def build_spin_one_chain(sites):
    x, y, z = (partial(S, spin=1) for S in (sf.Sx, sf.Sy, sf.Sz))
    bonds = (x(i) * y(i + 1) - y(i) * x(i + 1) + 0.3 * z(i) * z(i + 1) for i in range(sites - 1))
    return sum(bonds) + sum((i + 1) / 8 * z(i) ** 2 for i in range(sites))


def build_steps(count, lattice=None):
    tau, chain = sympy.Symbol("tau"), lattice or sf.Chain(4)
    H, kick = build_helix(chain, driven=False), chain.sum(sf.X(0) / 50)
    return [(H, tau * (1 + k % 3)) if k % 2 else sf.pulse(kick * (k + 1)) for k in range(count)]


def make_sequence_case(name, call, lattice=None):
    return Case(name, (10, 100), "steps", lambda n: (sf.sequence(build_steps(n, lattice)),), call)


def make_sites_case(name, prepare, call, sizes=TERMS):
    return Case(name, sizes, "sites", prepare, make_eager(call))


prepare_numeric, prepare_symbolic = (
    make_prepare(build_operator),
    make_prepare(build_operator, symbols=SYMBOLS),
)
STEP = {"J": 0.9, "D": 0.35, "h": 0.55, "tau": 0.01}
CHAINS = attrgetter("annni", "transverse_ising", "xxz", "j1_j2", "cluster_ising", "rydberg")(
    sf.models
)
ALGEBRA = [
    make_terms_case(
        "`sum()`, 300 symbols",
        make_prepare(generate_terms, symbols=SYMBOLS),
        make_eager(sum_terms),
        Peer(
            "SymPy",
            make_prepare(generate_terms, symbols=SYMBOLS),
            build_sympy,
            lambda a, b: a == sf.from_sympy(b),
        ),
    ),
    make_terms_case(
        "`A + B`",
        prepare_pair,
        make_eager(add),
        make_openfermion_peer(map_prepared(sf.to_openfermion, prepare_pair), add),
    ),
    make_terms_case(
        "`A * B`, by 10 terms",
        prepare_unequal_pair,
        make_eager(mul),
        make_qiskit_peer(prepare_unequal_pair, lambda a, b: (a @ b).simplify()),
    ),
    make_terms_case(
        "`commutator`, with 10 terms",
        prepare_unequal_pair,
        make_eager(sf.commutator),
        make_qiskit_peer(prepare_unequal_pair, lambda a, b: (a @ b - b @ a).simplify()),
    ),
    make_terms_case(
        "`anticommutator`, with 10 terms",
        prepare_unequal_pair,
        make_eager(sf.anticommutator),
        make_openfermion_peer(
            map_prepared(sf.to_openfermion, prepare_unequal_pair), openfermion.anticommutator
        ),
    ),
    make_terms_case(
        "`commutator`, 300 symbols",
        partial(prepare_unequal_pair, symbols=SYMBOLS),
        make_eager(sf.commutator),
    ),
    make_terms_case(
        "`dagger`",
        prepare_numeric,
        make_eager(sf.Operator.dagger),
        make_openfermion_peer(
            map_prepared(sf.to_openfermion, prepare_numeric), openfermion.hermitian_conjugated
        ),
    ),
    Case(
        "`A**2`",
        (10, 100, 320),
        "terms",
        prepare_numeric,
        make_eager(lambda A: A**2),
        job=lambda n: n**2,
    ),
    make_terms_case("`==`", lambda n: prepare_symbolic(n) + prepare_symbolic(n), eq),
    make_terms_case(
        "`subs`, 300 symbols",
        prepare_symbolic,
        make_eager(lambda A: A.subs({c: VALUES[c] for c in A.free_symbols})),
        make_sympy_peer(
            lambda A: A.xreplace(VALUES),
            lambda a, b: sf.to_openfermion(a) == sf.to_openfermion(sf.from_sympy(b)),
        ),
    ),
    make_terms_case("`terms`", prepare_symbolic, sf.Operator.terms),
    make_terms_case("`free_symbols`", prepare_symbolic, attrgetter("free_symbols")),
    make_terms_case("`coefficient`", prepare_symbolic, lambda A: A.coefficient(sf.X(0) * sf.Z(1))),
    make_terms_case(
        "`evalf`",
        map_prepared(lambda A: make_eager(mul)(sympy.pi, A), prepare_symbolic),
        sf.Operator.evalf,
        sizes=(100, 1000),
    ),
    make_terms_case("`diff`", prepare_driven, make_eager(sf.Operator.diff)),
    make_terms_case("`integrate`", prepare_driven, make_eager(sf.Operator.integrate)),
    make_terms_case("`average`", prepare_driven, make_eager(sf.Operator.average)),
    make_sites_case(
        "`Sx`, `Sy`, `Sz`, spin 1", make_prepare(int), build_spin_one_chain, (10, 100, 1000)
    ),
    make_sites_case(
        "`Sp`, `Sm`", make_prepare(int), lambda n: sum(sf.Sp(i) * sf.Sm(i + 1) for i in range(n))
    ),
    make_sites_case(
        "`Chain.sum`", make_prepare(sf.Chain), lambda chain: chain.sum(sf.X(0) * sf.Y(2) + sf.Z(0))
    ),
    make_sites_case(
        "`Square.sum`",
        lambda n: (sf.Square(n // 10, 10),),
        lambda plane: plane.sum(sf.X(0, 0) * sf.Y(1, 1) + sf.Z(0, 0)),
    ),
    make_sites_case("`on`", lambda n: (build_helix(sf.Chain()), sf.Chain(n)), sf.Operator.on),
    make_sites_case(
        "`models`, all six",
        make_prepare(int),
        lambda n: sum(model(n) for model in CHAINS),
        (10, 100, 1000),
    ),
    Case(
        "`sequence`, `pulse`",
        (10, 100),
        "steps",
        make_prepare(int),
        lambda n: sf.sequence(build_steps(n)),
    ),
    make_sequence_case("`Sequence.subs`", lambda S: S.subs(STEP)),
    make_sequence_case("`Sequence.on`", lambda S: S.on(sf.Chain(10)), sf.Chain()),
    make_sequence_case("`Sequence.average`", lambda S: S.average()),
    make_sequence_case("`Sequence.matrix`", lambda S: S.matrix(STEP | {"t": 0.05})),
    make_terms_case(
        "`abstract`",
        make_prepare(int),
        make_eager(lambda n: sum(sf.abstract("V", k) for k in range(n))),
    ),
    Case("`fourier`", (10, 100), "harmonics", make_prepare(int), make_eager(sf.fourier)),
]


def write_operator(size):
    sf.save(build_operator(size), "operator.json")
    return ("operator.json",)


def write_openfermion(A):
    openfermion.save_operator(A, "operator", ".", allow_overwrite=True)
    return ("operator", ".")


def write_model(size):
    Path("model.toml").write_text(f'hamiltonian = "{build_operator(size, symbols=SYMBOLS)}"')
    return ("model.toml",)


def prepare_small_operator(spins, **options):
    return (build_operator(10 * spins, sites=spins, **options),)


def prepare_qiskit(spins):
    """With the sites reversed, to match symfloq's basis order."""
    words = generate_terms(10 * spins, sites=spins)
    rows = [("".join(a for _, a in word), [spins - 1 - i for i, _ in word], w) for word, w in words]
    return (SparsePauliOp.from_sparse_list(rows, spins),)


def prepare_quspin(spins):
    return sf.to_quspin(build_spin_one_chain(spins))[0], spins


def build_quspin(static, spins):
    unchecked = dict.fromkeys(["check_symm", "check_herm", "check_pcon"], False)
    return hamiltonian(static, [], N=spins, S="1", pauli=0, **unchecked).tocsr()


def build_qutip(terms, spins):
    letters = {"X": qutip.sigmax(), "Y": qutip.sigmay(), "Z": qutip.sigmaz(), "": qutip.qeye(2)}
    words = ((dict(word), weight) for word, weight in terms)
    return sum(
        w * qutip.tensor([letters[factors.get(i, "")] for i in range(spins)])
        for factors, w in words
    )


def is_close(a, b):
    return abs(a - b).max() < 1e-10


def make_spins_case(name, sizes, prepare, call, peer=None, base=4):
    return Case(name, sizes, "spins", prepare, call, peer, lambda n: n * base**n)


def prepare_lambdify(size):
    A = build_operator(size, sites=5, symbols=size)
    return A, list(VALUES)[:size], np.linspace(1, 2, size)


def prepare_sympy_lambdify(size):
    words, (_, symbols, values) = (
        generate_terms(size, sites=5, symbols=size),
        prepare_lambdify(size),
    )
    matrix = sympy.zeros(32)
    for word, weight in words:
        entries = sum_terms([(word, 1)]).sparse(sites=5).tocoo()
        for i, j, entry in zip(*entries.coords, entries.data, strict=True):
            matrix[i, j] += weight * (int(entry.real) + sympy.I * int(entry.imag))
    return matrix, symbols, values


prepare_dense = map_prepared(sf.Operator.matrix, prepare_small_operator)


def prepare_random_matrix(spins):
    """A Hermitian matrix with all 4**spins words."""
    matrix = np.random.default_rng(spins).normal(size=(2**spins, 2**spins, 2)) @ [1, 1j]
    return (matrix + matrix.conj().T,)


def make_projection_case(name, sizes, prepare):
    peer = Peer(
        "Qiskit",
        prepare,
        # Qiskit's default tolerances would drop words below 1e-5.
        partial(SparsePauliOp.from_operator, atol=1e-14, rtol=1e-14),
        lambda a, b: is_close(a.matrix(), b.to_matrix()),
    )
    return make_spins_case(name, sizes, prepare, sf.project, peer)


prepare_openfermion = map_prepared(sf.to_openfermion, prepare_numeric)
CONVERSIONS = [
    make_terms_case("`str`, 300 symbols", prepare_symbolic, str),
    make_terms_case("`sympy.latex`", prepare_symbolic, sympy.latex),
    make_terms_case("a notebook's display", prepare_symbolic, lambda A: A._repr_latex_()),
    make_terms_case(
        "`parse`, floats",
        map_prepared(str, prepare_numeric),
        make_eager(sf.parse),
        make_openfermion_peer(map_prepared(str, prepare_openfermion), openfermion.QubitOperator),
    ),
    make_terms_case(
        "`parse`, 300 symbols", map_prepared(str, prepare_symbolic), make_eager(sf.parse)
    ),
    make_terms_case("`load_model`", write_model, sf.load_model),
    make_terms_case(
        "`save`",
        prepare_numeric,
        lambda A: sf.save(A, "operator.json"),
        Peer(
            "OpenFermion",
            prepare_openfermion,
            write_openfermion,
            lambda _, b: (
                sf.to_openfermion(sf.load("operator.json")) == openfermion.load_operator(*b)
            ),
        ),
    ),
    make_terms_case(
        "`load`",
        write_operator,
        make_eager(sf.load),
        make_openfermion_peer(
            lambda n: write_openfermion(*prepare_openfermion(n)), openfermion.load_operator
        ),
    ),
    make_spins_case(
        "`matrix`",
        (6, 8, 10),
        prepare_small_operator,
        sf.Operator.matrix,
        Peer("Qiskit", prepare_qiskit, SparsePauliOp.to_matrix, is_close),
    ),
    make_spins_case(
        "`sparse`",
        (10, 13, 16),
        prepare_small_operator,
        sf.Operator.sparse,
        Peer("Qiskit", prepare_qiskit, lambda A: A.to_matrix(sparse=True), is_close),
        base=2,
    ),
    make_spins_case(
        "`sparse`, spin 1",
        (6, 8, 10),
        make_prepare(build_spin_one_chain),
        sf.Operator.sparse,
        Peer("QuSpin", prepare_quspin, build_quspin, is_close),
        base=3,
    ),
    Case(
        "`lambdify` and one call, 5 spins",
        (20, 200),
        "symbols",
        prepare_lambdify,
        lambda A, symbols, values: A.lambdify(symbols, sites=5)(*values),
        Peer("SymPy", prepare_sympy_lambdify, lambda A, s, x: sympy.lambdify(s, A)(*x), is_close),
    ),
    make_projection_case("`project`", (4, 6, 8), prepare_dense),
    make_projection_case("`project`, all words", (4, 5, 8), prepare_random_matrix),
    make_terms_case("`to_sympy`", prepare_symbolic, sf.Operator.to_sympy),
    make_terms_case("`from_sympy`", make_sympy_peer(None).prepare, make_eager(sf.from_sympy)),
    make_terms_case("`to_qiskit`", prepare_numeric, sf.to_qiskit),
    make_terms_case(
        "`from_qiskit`", map_prepared(sf.to_qiskit, prepare_numeric), make_eager(sf.from_qiskit)
    ),
    make_terms_case("`to_openfermion`", prepare_numeric, sf.to_openfermion),
    make_terms_case("`from_openfermion`", prepare_openfermion, make_eager(sf.from_openfermion)),
    make_terms_case("`to_quspin`", prepare_numeric, sf.to_quspin),
    make_terms_case(
        "`from_quspin`",
        lambda size: (sf.to_quspin(build_operator(size, sites=60))[0], spin_basis_1d(60, Nup=1)),
        make_eager(lambda static, basis: sf.from_quspin(static, basis=basis)),
    ),
    make_spins_case(
        "`to_qutip`",
        (7, 10, 13),
        prepare_small_operator,
        sf.to_qutip,
        Peer("QuTiP", lambda n: (generate_terms(10 * n, sites=n), n), build_qutip, eq),
        base=2,
    ),
    make_spins_case(
        "`from_qutip`", (4, 6, 8), map_prepared(sf.to_qutip, prepare_small_operator), sf.from_qutip
    ),
]
