"""The infinite model of a sweep, its unit cell, its spin moments and its disorder average."""

import numpy as np
import pytest
import sympy
import xarray

import symfloq as sf
from symfloq import Chain, Square, X, Y, Z
from symfloq.sweeps.bulk import BulkModel, extend_to_infinite

g = sympy.Symbol("g")
LADDER = Chain(cell=2).sum(Z(0) * Z(1) + Z(0) * Z(2) + Z(1) * Z(3) + g * (X(0) + X(1)))
PLANE = Square().sum(Z(0, 0) * (Z(1, 0) + 2 * Z(0, 1)) + g * X(0, 0))


@pytest.mark.parametrize(
    ("model", "lattice"),
    [
        (sf.models.annni(), Chain(6)),
        (sf.models.rydberg(), Chain(9)),
        (sf.models.kitaev_chain(), Chain(5)),
        (sf.models.hubbard(), Chain(4)),
        (Chain().sum(g * (X(0) * Y(1) - Y(0) * X(2)) + 3), Chain(7, periodic=False)),
        (Chain(cell=3).sum(Z(0) * Z(1) + g * X(2) + Y(2) * Y(3)), Chain(9)),
        (Chain().sum(sf.Sx(0, spin=1) * sf.Sx(1, spin=1) + g * sf.Sz(0, spin=1) ** 2), Chain(4)),
        (LADDER, Chain(8)),
        (PLANE, Square(3, 3)),
    ],
)
def test_finite_model_extends_to_its_infinite_sum(model, lattice):
    finite = model.on(lattice)
    assert extend_to_infinite(finite, finite.register) == model


def test_edges_are_ignored_and_narrow_plane_is_a_ladder():
    chain = sf.models.rydberg().on(Chain(16, periodic=False))
    difference = extend_to_infinite(chain, chain.register) - sf.models.rydberg()
    assert set(difference.words) <= {()}
    lattice = Square(4, 2, periodic=(True, False))
    strip = lattice.sum_bonds(lambda i, j: Z(*i) * Z(*j)) + g * lattice.sum(X(0, 0))
    assert extend_to_infinite(strip, strip.register) == LADDER


@pytest.mark.parametrize(
    "model",
    [
        sf.models.transverse_ising(8) + Z(4),
        Chain(8).sum(Z(0) * Z(1) + X(0)) + g * Z(0),
        sum(Z(i) * Z(j) for i in range(7) for j in range(i)) + g * Chain(7).sum(X(0)),
        Chain(8).sum(g * X(0)) + sum((1 + i**2 % 7) * Z(i) * Z(i + 1) for i in range(7)),
        sf.models.transverse_ising(3),
    ],
)
def test_model_without_translation_invariance_has_no_bulk(model):
    assert BulkModel.from_finite(model, model.register, {}) is None


def test_saved_sweep_keeps_its_sector_per_site(tmp_path):
    number = Chain().sum(sf.Fermion(0).dagger() * sf.Fermion(0))
    model = sf.models.kitaev_chain().subs({"Delta": 0, "mu": 0})
    sf.save(sf.sweep(model, {"J": [1]}, sites=Chain(6), sector={number: 2}), tmp_path / "data.nc")
    bulk = BulkModel.from_attributes(sf.load(tmp_path / "data.nc").attrs)
    assert (bulk.hamiltonian, bulk.sector) == (model, {number: 1 / 3})


def test_ladder_has_momenta_along_its_legs_and_rungs():
    data = sf.sweep(LADDER, {g: [0]}, sites=Chain(8))
    (phase,) = sf.phase_diagram(data, 1).phases
    assert (phase.axis, phase.momentum, phase.peak) == ("z", (np.pi, np.pi), 8)
    dimerised = Chain(8, cell=2).sum(Z(0) * Z(1) + g * Z(1) * Z(2) + Z(0) * Z(2) + Z(1) * Z(3))
    assert "momentum_y" not in sf.sweep(dimerised, {g: [2]}).coords


def test_spin_moments_match_dense_ground_state():
    model = Chain(5).sum(g * X(0) * Y(1) + Z(0) * Z(1) + 0.3 * Y(0) - 0.4 * Z(0)) + X(2) * Z(4)
    data = sf.sweep(model, {g: [0.7]}).isel(g=0)
    state = np.linalg.eigh(model.matrix({g: 0.7}))[1][:, 0]

    def expect(text):
        return (state.conj() @ sf.parse(text).matrix(sites=5) @ state).real

    expected = [[expect(f"{axis}{i}") for i in range(5)] for axis in "XYZ"]
    np.testing.assert_allclose(data.site_spin, expected, atol=1e-6)
    names = data.mixed_term.values.tolist()
    assert len(names) == 6
    expected = [expect(name.upper().replace(" ", "*")) for name in names]
    np.testing.assert_allclose(data.mixed_correlation, expected, atol=1e-6)


def test_gap_above_the_tunnelling_doublet_is_recorded():
    data = sf.sweep(sf.models.transverse_ising(8), {g: [0.25]}, gap=True)
    energies = np.linalg.eigvalsh(sf.models.transverse_ising(8).matrix({g: 0.25}))
    actual = [data[name].item() for name in ("splitting", "gap_above")]
    np.testing.assert_allclose(actual, np.diff(energies[:3]), atol=1e-9)


FIELDS = sympy.symbols("h:3")
RANDOM_FIELDS = sum(h * Z(i) + g * X(i) for i, h in enumerate(FIELDS))


def test_disorder_average_matches_free_spins(tmp_path):
    samples, grid = np.random.default_rng(0).normal(size=(4, 3)), np.array([0.5, 2])
    options = {"disorder": {FIELDS: samples}, "store": tmp_path}
    data = sf.sweep(RANDOM_FIELDS, {g: grid}, **options)
    energies = -np.hypot(samples, grid[:, None, None]).sum(axis=2)
    np.testing.assert_allclose(data.energy, energies.mean(axis=1))
    np.testing.assert_allclose(data.energy_standard_error, energies.std(axis=1, ddof=1) / 2)
    xarray.testing.assert_identical(sf.sweep(RANDOM_FIELDS, {g: grid}, **options), data)
    assert not sf.phase_diagram(data).has_phases


@pytest.mark.parametrize(
    ("disorder", "message"),
    [
        (3, "must map parameters"),
        ({FIELDS: np.ones((3, 2))}, r"shape \(realisations, 3\)"),
        ({FIELDS[:2]: np.ones((3, 2)), "h2": [1]}, "same number"),
        ({FIELDS: np.ones((1, 3)), "h2": [1]}, "twice"),
        ({FIELDS: np.ones((1, 3)), g: [1]}, "only once"),
        ({FIELDS: [[1, np.nan, 1]]}, "finite"),
    ],
)
def test_invalid_disorder_raises_input_error(disorder, message):
    with pytest.raises(sf.InputError, match=message):
        sf.sweep(RANDOM_FIELDS, {g: [1]}, disorder=disorder)
