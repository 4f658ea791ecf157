"""The built-in models against their definitions, and their known lines against spectra."""

from functools import reduce

import numpy as np
import pytest
import sympy
from particle_oracle import list_generators

import symfloq as sf
from symfloq.models import BUILT_IN_MODELS

PAULI = {
    "x": [[0, 1], [1, 0]],
    "y": [[0, -1j], [1j, 0]],
    "z": [[1, 0], [0, -1]],
    "n": [[1, 0], [0, 0]],
}


def build_ring_matrix(n, word):
    """Return the sum of all translations on a ring of a word such as "z.z"."""
    padded = [PAULI.get(letter, np.eye(2)) for letter in word.ljust(n, ".")]
    return sum(reduce(np.kron, padded[k:] + padded[:k]) for k in range(n))


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("annni", {"kappa": 0.3, "g": 0.7}, {"zz": -1, "z.z": 0.3, "x": -0.7}),
        ("ising", {"g": 0.7}, {"zz": -1, "x": -0.7}),
        ("xxz", {"Delta": 0.3, "h": 0.7}, {"xx": 1, "yy": 1, "zz": 0.3, "z": -0.7}),
        ("j1-j2", {"J2": 0.3}, {"xx": 1, "yy": 1, "zz": 1, "x.x": 0.3, "y.y": 0.3, "z.z": 0.3}),
        ("cluster-ising", {"J": 0.3, "h": 0.7}, {"zxz": -1, "zz": -0.3, "x": -0.7}),
        (
            "rydberg",
            {"delta": 3, "Rb": 2},
            {"x": 0.5, "n": -3, "nn": 64, "n.n": 1, "n..n": 64 / 729},
        ),
    ],
)
def test_models_match_dense_definitions(name, values, words):
    expected = sum(weight * build_ring_matrix(7, word) for word, weight in words.items())
    np.testing.assert_allclose(BUILT_IN_MODELS[name].build(7).matrix(values), expected, atol=1e-12)
    assert BUILT_IN_MODELS[name].build().on(sf.Chain(7)) == BUILT_IN_MODELS[name].build(7)


def list_annihilators(kinds, boson_levels=3):
    return [matrix for _, matrix in list_generators(kinds, boson_levels)[::2]]


def test_particle_chains_match_dense_definitions():
    values = {"J": 0.7, "U": 3, "Delta": 0.4, "mu": 0.2}
    # The modes of a Hubbard site are adjacent, so the next site is two modes on.
    for name, kind, stride in (
        ("hubbard", ("down", "up"), 2),
        ("bose-hubbard", "boson", 1),
        ("kitaev", (None,), 1),
    ):
        modes, expected = list_annihilators([kind] * 3), 0
        for index, mode in enumerate(modes):
            neighbor, number = modes[(index + stride) % len(modes)], mode.T @ mode
            bond = (-0.7 * mode.T + 0.4 * mode * (name == "kitaev")) @ neighbor
            expected += bond + bond.T - 0.2 * number
            if name != "kitaev":
                other = modes[index ^ 1] if name == "hubbard" else mode
                expected += 1.5 * mode.T @ other.T @ other @ mode
        model = BUILT_IN_MODELS[name].build(3)
        actual = model.substitute_values(values).matrix(boson_levels=3)
        np.testing.assert_allclose(actual, expected, atol=1e-12)
        assert BUILT_IN_MODELS[name].build().on(sf.Chain(3)) == model


def test_circuit_models_match_dense_definitions():
    values = {"omega_q": 5, "omega_r": 7, "g": 0.3}
    raising, a = list_annihilators(["spin", "boson"], 4)
    expected = 2.5 * (raising @ raising.T - raising.T @ raising) + 7 * a.T @ a
    expected += 0.3 * (raising + raising.T) @ (a + a.T)
    np.testing.assert_allclose(sf.models.rabi().matrix(values, boson_levels=4), expected)
    b, a = list_annihilators(["boson", "boson"], 4)
    expected = 5 * b.T @ b - 0.1 * b.T @ b.T @ b @ b + 7 * a.T @ a + 0.3 * (b + b.T) @ (a + a.T)
    actual = sf.models.transmon_resonator().matrix(values | {"alpha": -0.2}, boson_levels=4)
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("name", ["k = 0", "k = π"])
def test_kitaev_lines_are_gapless(name):
    values = {"J": 0.8, "Delta": 0.3, "mu": evaluate_line("kitaev", name, J=0.8)}
    energies = np.linalg.eigvalsh(sf.models.kitaev_chain(4).matrix(values))
    assert energies[1] - energies[0] < 1e-12 < energies[2] - energies[0]


def test_circular_light_gives_haldane_hopping():
    J, A, Omega = sympy.symbols("J A Omega")
    expansion = sf.expand(sf.models.driven_honeycomb(), 1, "van_vleck", harmonics=4)
    lattice = sf.Honeycomb()
    series = sum(
        sympy.besselj(m, A) ** 2 * sympy.sin(2 * sympy.pi * m / 3) / m for m in range(1, 5)
    )

    def create_hopping(i, j, amplitude):
        term = amplitude * sf.Fermion(*i).dagger() * sf.Fermion(*j)
        return term + term.dagger()

    def create_haldane_bond(i, j, displacement):
        # The sign alternates with the sublattice, and with each 60° of the bond's direction.
        sign = (-1) ** (i[1] % 2) * sympy.cos(3 * sympy.atan2(*displacement[::-1]))
        return create_hopping(i, j, sympy.I * sign * 2 * J**2 / Omega * series)

    average = lattice.sum_bonds(lambda i, j: create_hopping(i, j, -J * sympy.besselj(0, A)))
    haldane = lattice.sum_bonds(create_haldane_bond, neighbor_order=2)
    assert expansion.hamiltonian_term(0) == average
    assert expansion.hamiltonian_term(1) == haldane
    check = expansion.check({"J": 1, "A": 0.5, "Omega": 100}, sf.Honeycomb(3, 1))
    assert check.errors[1] < check.errors[0] / 10


def test_two_spin_model_matches_text():
    expected = "-hz*(Z0 + Z1) - Jx*X0*X1 - Jz*Z0*Z1 - xi*sin(Omega*t)*(X0 + X1)"
    assert sf.models.two_spin() == sf.parse(expected)


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
def test_defaults_name_every_parameter(name):
    model = BUILT_IN_MODELS[name]
    assert model.values.keys() == model.build().parameters >= model.grid.keys()


def evaluate_line(model, name, **values):
    (match,) = (known for known in BUILT_IN_MODELS[model].lines if known.name == name)
    return float(match.formula.subs(values))


def test_annni_ising_line_matches_published_formula():
    k = 0.3
    ising = (1 - k) / k * (1 - np.sqrt((1 - 3 * k + 4 * k**2) / (1 - k)))
    assert evaluate_line("annni", "Ising", kappa=k) == pytest.approx(ising)
    assert [evaluate_line("annni", "Ising", kappa=k) for k in (0, 0.5)] == [1, 0]


def test_xxz_lines_are_where_the_magnetisation_changes():
    model = sf.models.xxz(16)
    h = evaluate_line("xxz", "saturation", Delta=0.5)
    assert sf.ground_state(sf.models.xxz(8), {"Delta": 0.5, "h": h}).degeneracy == 2
    h = evaluate_line("xxz", "Néel", Delta=8)
    below, above = (sf.ground_state(model, {"Delta": 8, "h": h + step}) for step in (-0.05, 0.6))
    assert (below.expect(sf.Z(0)), above.expect(sf.Z(0)) > 0.1) == (0, True)


@pytest.mark.parametrize("name", ["k = 0", "k = π", "incommensurate"])
def test_cluster_ising_lines_are_gapless(name):
    h = evaluate_line("cluster-ising", name, J=0.5)
    assert abs(abs(np.roots([1, 0.5, -h])) - 1).min() < 1e-12


def test_cluster_ising_energy_matches_free_fermions():
    phase_factors = np.exp(1j * np.pi * np.arange(1, 20, 2) / 10)
    state = sf.ground_state(sf.models.cluster_ising(10), {"J": 0.5, "h": 0.8})
    assert state.energy == pytest.approx(-abs(0.8 - 0.5 * phase_factors - phase_factors**2).sum())
