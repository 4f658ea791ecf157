"""Exact frames of bosons, fermions and qudits against an ODE solver on Kronecker matrices."""

import json

import numpy as np
import pytest
from particle_oracle import create_random_operator, list_generators
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from sympy import cos, sin

import symfloq as sf
from symfloq import Boson, Fermion, X, Z, t

SPINFUL = ("down", "up")


def create_even_hamiltonian(rng, kinds, boson_levels):
    """Return a random Hermitian operator of even parity, and its projection on the Fock states."""
    generators = list_generators(kinds, boson_levels + 2)
    operator, matrix = create_random_operator(rng, generators, 8, 2)
    parity, is_kept = np.ones(1), np.ones(1, bool)
    for kind in kinds:
        if isinstance(kind, tuple):
            for _ in kind:
                parity, is_kept = np.kron(parity, [1, -1]), np.kron(is_kept, [True, True])
        else:
            size = {"spin": 2, "qudit": 3, "boson": boson_levels + 2}[kind]
            mask = np.arange(size) < (boson_levels if kind == "boson" else size)
            parity, is_kept = np.kron(parity, np.ones(size)), np.kron(is_kept, mask)
    pairs = [(word, c) for word, c in operator.terms() if str(word).count("c") % 2 == 0]
    operator = sf.Operator.from_terms(pairs) + 0 * operator
    matrix = (matrix * (np.outer(parity, parity) > 0))[np.ix_(is_kept, is_kept)]
    return (operator + operator.dagger()) / 10, (matrix + matrix.conj().T) / 10


@pytest.mark.parametrize(
    "kinds",
    [("boson", "spin"), ((None,), "qudit", (None,)), (SPINFUL, "boson", "spin", (None,))],
    ids=str,
)
def test_floquet_matches_ode_solution_and_survives_saving(kinds, tmp_path):
    rng = np.random.default_rng(len(kinds))
    (static, static_matrix), (driven, driven_matrix) = (
        create_even_hamiltonian(rng, kinds, 3) for _ in range(2)
    )
    size = len(static_matrix)

    def compute_rate(time, flat):
        matrix = static_matrix + np.sin(7 * time) * driven_matrix
        return (-1j * matrix @ flat.reshape(size, size)).ravel()

    start = np.eye(size, dtype=complex).ravel()
    solution = solve_ivp(compute_rate, (0, 1.3), start, "DOP853", rtol=1e-11, atol=1e-12)
    frame = sf.floquet(static + sin(7 * t) * driven, boson_levels=3)
    sf.save(frame, tmp_path / "frame.json")
    loaded = sf.load(tmp_path / "frame.json")
    assert loaded.drive.register == frame.drive.register
    for result in (frame, loaded):
        np.testing.assert_allclose(result.evolution(1.3).ravel(), solution.y[:, -1], atol=1e-8)


def test_sequence_takes_boson_levels_by_site(tmp_path):
    first, second = Boson(0) + Boson(0).dagger(), Boson(1).dagger() * Boson(1) * X(2)
    sequence = sf.sequence([(first, 0.3), sf.pulse(0.7 * second), (Z(2), 0.2)])
    levels = {0: 3, 1: 2}
    matrices = [
        (part + 0 * first + 0 * second).matrix(boson_levels=levels)
        for part in (first, second, Z(2))
    ]
    np.testing.assert_allclose(sequence.matrix({"t": 0.4}, boson_levels=levels), matrices[2])
    expected = expm(-0.2j * matrices[2]) @ expm(-0.7j * matrices[1]) @ expm(-0.3j * matrices[0])
    sf.save(sf.floquet(sequence, boson_levels=levels), tmp_path / "frame.json")
    np.testing.assert_allclose(
        sf.load(tmp_path / "frame.json").evolution(0.5)[0], expected, atol=1e-12
    )
    for call in (lambda: sequence.matrix({"t": 0}), lambda: sf.floquet(sequence)):
        with pytest.raises(sf.InputError, match="boson_levels"):
            call()


def test_load_rejects_site_kinds_that_contradict_dims(tmp_path):
    path = tmp_path / "frame.json"
    sf.save(sf.floquet(cos(t) * (Boson(0) + Boson(0).dagger()), boson_levels=3), path)
    document = json.loads(path.read_text())
    del document["checksum"]
    text = json.dumps(document)
    path.write_text(text.replace('"bosons": [[[0], 3]]', '"bosons": [[[0], 4]]'))
    with pytest.raises(sf.InputError, match="site_kinds do not match"):
        sf.load(path)


@pytest.mark.parametrize("solve", [sf.floquet, lambda model: sf.expand(model, 1)])
def test_odd_fermion_terms_are_rejected(solve):
    odd, number = Fermion(0) + Fermion(0).dagger(), Fermion(1).dagger() * Fermion(1)
    for model in (number + cos(t) * odd, sf.sequence([(number, 1), sf.pulse(odd / 10)])):
        with pytest.raises(sf.InputError, match="odd number of fermion operators"):
            solve(model)
