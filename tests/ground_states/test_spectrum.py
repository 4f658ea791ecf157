"""Spectra, state vectors and reduced states, against dense matrices and closed forms."""

from functools import reduce

import numpy as np
import pytest
from scipy.special import entr

import symfloq as sf
from symfloq import X, Y, Z
from symfloq.ground_states.exact import sector_search
from tests.particle_oracle import list_generators

b, c = sf.Boson, sf.Fermion


def add_adjoint(operator):
    return operator + operator.dagger()


def create_number(mode):
    return mode.dagger() * mode


def create_hubbard(site_count, hopping=1):
    up, down = (c(0, flavor=flavor) for flavor in ("up", "down"))
    term = sum(
        add_adjoint(-hopping * c(1, flavor=f).dagger() * c(0, flavor=f)) for f in ("up", "down")
    )
    return sf.Chain(site_count).sum(term + 3 * create_number(up) * create_number(down))


MODELS = {
    "heisenberg": sf.Chain(7).sum(X(0) * X(1) + Y(0) * Y(1) + Z(0) * Z(1)),
    "ferromagnet": sf.Chain(6).sum(-X(0) * X(1) - Y(0) * Y(1) - Z(0) * Z(1)),
    "ising": sf.Chain(8).sum(-Z(0) * Z(1) - 0.7 * X(0)),
    "classical": sf.Chain(7).sum(Z(0) * Z(1)),
    "chiral": sf.Chain(7).sum(X(0) * Y(1) - Y(0) * X(1) + 0.3 * Z(0) * Z(1) + 0.1 * Z(0)),
    "plane": sf.Square(3, 3).sum(Z(0, 0) * Z(1, 0) + 0.6 * Z(0, 0) * Z(0, 1) + X(0, 0)),
    "hubbard": create_hubbard(4),
    "flux": create_hubbard(3, 1 + 0.4j),
    "kitaev": sf.Chain(6).sum(add_adjoint(c(0).dagger() * c(1) + 0.7j * c(0) * c(1))),
    "bosons": sf.Chain(4).sum(add_adjoint(1j * b(0).dagger() * b(1)) + create_number(b(0)) ** 2),
}


@pytest.mark.parametrize("is_iterative", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_spectrum_and_level_vectors_match_dense_matrix(name, is_iterative, monkeypatch):
    for limit in ("_MAX_DENSE_BATCHED", "_MAX_DENSE_SINGLE", "_MAX_DENSE_DEGENERATE"):
        monkeypatch.setattr(sector_search, limit, 3 if is_iterative else 200)
    hamiltonian, options = MODELS[name], {"boson_levels": 3, "max_truncation": None}
    matrix = hamiltonian.matrix(boson_levels=3)
    expected = np.linalg.eigvalsh(matrix)
    spectrum = sf.compute_spectrum(hamiltonian, count=17, **options)
    state = sf.ground_state(hamiltonian, **options)
    np.testing.assert_allclose(spectrum.energies, expected[:17], atol=1e-9)
    assert state.vectors.shape == (len(matrix), (expected < expected[0] + 1e-9).sum())
    for vectors, energies in ((spectrum.vectors, spectrum.energies), (state.vectors, state.energy)):
        np.testing.assert_allclose(matrix @ vectors, vectors * energies, atol=1e-7)
        np.testing.assert_allclose(vectors.conj().T @ vectors, np.eye(vectors.shape[1]), atol=1e-7)


def test_count_above_dimension_returns_every_state():
    np.testing.assert_allclose(sf.compute_spectrum(X(0) * X(1) + 2).energies, [1, 1, 3, 3])
    np.testing.assert_allclose(sf.compute_spectrum(0 * X(0) + 2, sites=2).energies, [2] * 4)
    with pytest.raises(sf.InputError, match="count"):
        sf.compute_spectrum(X(0), count=0)


@pytest.mark.parametrize("particle_count", [1, 2, 3])
def test_momenta_of_free_fermions_add_up(particle_count):
    ring = sf.Chain(6)
    hamiltonian = ring.sum(add_adjoint(-np.exp(0.3j) * c(1).dagger() * c(0)))
    sector = {ring.sum(create_number(c(0))): particle_count}
    spectrum = sf.compute_spectrum(hamiltonian, count=1, sector=sector)
    momenta = np.pi / 3 * np.array([0, 1, -1][:particle_count])
    assert spectrum.energies[0] == pytest.approx(-2 * np.cos(momenta - 0.3).sum())
    assert spectrum.quantum_numbers["momentum"] == pytest.approx([momenta.sum()])
    assert spectrum.quantum_numbers["N"] == [particle_count]


def test_quantum_numbers_are_eigenvalues_of_degenerate_states():
    spectrum = sf.compute_spectrum(MODELS["heisenberg"], count=11)
    vectors, numbers = spectrum.vectors, spectrum.quantum_numbers
    magnetisation = sf.Chain(7).sum(Z(0) / 2).matrix()
    np.testing.assert_allclose(magnetisation @ vectors, vectors * numbers["Sz"], atol=1e-9)
    shifted = np.moveaxis(vectors.reshape(*[2] * 7, -1), 6, 0).reshape(vectors.shape)
    np.testing.assert_allclose(shifted, vectors * np.exp(-1j * numbers["momentum"]), atol=1e-9)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_loaded_vectors_match_stored_quantum_numbers(count, tmp_path):
    spectrum = sf.compute_spectrum(MODELS["heisenberg"], count=count)
    sf.save(spectrum, tmp_path / "spectrum.json")
    np.testing.assert_allclose(
        sf.load(tmp_path / "spectrum.json").vectors, spectrum.vectors, atol=1e-9
    )


def test_jaynes_cummings_ladder_prints_plots_and_round_trips(tmp_path):
    hamiltonian = create_number(b(1)) + Z(0) / 2 + 0.1 * add_adjoint(sf.Sp(0) * b(1))
    spectrum = sf.compute_spectrum(hamiltonian, count=5, boson_levels=6)
    expected = [-0.5, 0.4, 0.6, 1.5 - 0.1 * 2**0.5, 1.5 + 0.1 * 2**0.5]
    np.testing.assert_allclose(spectrum.energies, expected)
    assert spectrum.quantum_numbers["N + Sz"].tolist() == [-0.5, 0.5, 0.5, 1.5, 1.5]
    assert str(spectrum).splitlines()[3].split() == ["0.400000000", "1/2"]
    assert sf.plot(spectrum).axes[0].get_xlabel() == "$N$ + $S_{z}$"
    with pytest.raises(sf.InputError, match=r"N \+ Sz"):
        sf.plot(spectrum, by="momentum")
    sf.save(spectrum, tmp_path / "spectrum.json")
    loaded = sf.load(tmp_path / "spectrum.json")
    assert str(loaded) == str(spectrum)
    np.testing.assert_allclose(loaded.vectors, spectrum.vectors)


@pytest.mark.parametrize("sites", [[0, 2], [3, 0], [4, 1, 2], [2, 3, 0]])
def test_density_matrix_reproduces_every_operator_on_its_sites(sites):
    kinds, rng = [(None,), "spin", ("down", "up"), (None,), (None,)], np.random.default_rng(1)
    generators = list_generators(kinds, 2)
    spin, fermions = generators[2][0], [g for g, _ in generators[:2] + generators[4:]]
    hamiltonian = add_adjoint(
        sum(
            complex(*rng.normal(size=2)) * left * right * (1 + rng.normal() * spin)
            for left in fermions
            for right in fermions
        )
    )
    state = sf.ground_state(hamiltonian)
    vector = np.linalg.eigh(hamiltonian.matrix())[1][:, 0]
    starts = [0, 2, 4, 8, 10, 12]
    global_matrices = [m for k in sites for _, m in generators[starts[k] : starts[k + 1]]]
    local_matrices = [m for _, m in list_generators([kinds[k] for k in sites], 2)]
    density = state.compute_density_matrix(sites)
    for _ in range(200):
        indices = rng.integers(len(local_matrices), size=rng.integers(1, 5))
        full, local = (
            reduce(np.matmul, [matrices[k] for k in indices])
            for matrices in (global_matrices, local_matrices)
        )
        assert np.trace(density @ local) == pytest.approx(vector.conj() @ full @ vector, abs=1e-9)
    expected = entr(np.linalg.eigvalsh(density).clip(0)).sum()
    assert state.compute_entropy(sites) == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["exact", "dmrg"])
def test_free_fermion_entropy_of_separated_sites_follows_from_one_body_matrix(solver):
    amplitudes = np.diag([1, 0.7j, 1.2, 0.9 + 0.2j, 1.1], 1) + np.diag([0.3] * 4, 2)
    pairs = zip(*amplitudes.nonzero(), strict=True)
    hamiltonian = add_adjoint(sum(amplitudes[i, j] * c(i).dagger() * c(j) for i, j in pairs))
    energies, modes = np.linalg.eigh(amplitudes + amplitudes.conj().T)
    one_body = modes[:, energies < 0].conj() @ modes[:, energies < 0].T
    state, sites = sf.ground_state(hamiltonian, solver=solver), [5, 0, 2]
    occupations = np.linalg.eigvalsh(one_body[np.ix_(sites, sites)])
    expected = (entr(occupations) + entr(1 - occupations)).sum()
    assert state.compute_entropy(sites) == pytest.approx(expected, abs=1e-6)
    hop = (c(0).dagger() * c(2)).matrix()
    actual = np.trace(state.compute_density_matrix(sites) @ hop)
    assert actual == pytest.approx(one_body[5, 2], abs=1e-6)
    correlations = dict(zip(state.axes, state.correlations(), strict=True))
    actual = correlations["one_body"] + 1j * correlations["current"]
    np.testing.assert_allclose(actual, one_body, atol=1e-6)


def test_degenerate_level_reduces_as_its_mixture():
    state = sf.ground_state(sf.Square(2, 3).sum(-Z(0, 0) * Z(1, 0) - Z(0, 0) * Z(0, 1)))
    expected = np.diag([0.5, 0, 0, 0.5])
    np.testing.assert_allclose(state.compute_density_matrix([(0, 0), (1, 2)]), expected)
    assert state.compute_entropy(4) == pytest.approx(np.log(2))
    for sites in ([0, 0], [6], [-1], [(2, 0)], [0.5], "ab", None):
        with pytest.raises(sf.InputError, match="sites"):
            state.compute_entropy(sites)
