"""Sweeps and phase diagrams of particles, gaps, entropies and real-space structure factors."""

import numpy as np
import pytest
import sympy
import xarray
from joblib import parallel_config
from scipy.special import entr

import symfloq as sf
from symfloq import X, Y, Z

b, c, g = sf.Boson, sf.Fermion, sympy.Symbol("g")


def add_adjoint(operator):
    return operator + operator.dagger()


def create_number(mode):
    return mode.dagger() * mode


def create_kitaev_chain(lattice, pairing=1):
    bond = add_adjoint(-c(0).dagger() * c(1) + pairing * c(0) * c(1))
    return lattice.sum(bond) - g * lattice.sum(create_number(c(0)))


@pytest.mark.parametrize("mode", [b, c])
def test_every_variable_matches_dense_matrices(mode):
    ring, options = sf.Chain(4), {"sites": 4, "boson_levels": 3}
    bond = add_adjoint((1 + 0.5j) * mode(0).dagger() * mode(1) + 0.3 * mode(0) * mode(1))
    hamiltonian = ring.sum(bond + g * create_number(mode(0)) * create_number(mode(1)))
    hamiltonian += 0.4 * create_number(mode(1))
    grid = {"g": [0.2, 0.5, 2]}
    data = sf.sweep(hamiltonian, grid, gap=True, entropy=True, max_truncation=None, **options)
    modes = [(mode(k) + 0 * hamiltonian).matrix({"g": 0}, **options) for k in range(4)]
    numbers = [
        (create_number(mode(k)) + 0 * hamiltonian).matrix({"g": 0}, **options) for k in range(4)
    ]
    waves = np.exp(1j * np.outer(data.momentum, range(4)))
    for value in grid["g"]:
        point = data.sel(g=value)
        energies, vectors = np.linalg.eigh(hamiltonian.matrix({"g": value}, **options))
        state = vectors[:, 0]
        lowered, counted = np.array(modes) @ state, np.array(numbers) @ state
        one_body, densities = lowered.conj() @ lowered.T, (counted @ state.conj()).real
        pairing = state.conj() @ np.array(modes) @ lowered.T
        expected = np.real([counted.conj() @ counted.T, one_body, one_body.imag, pairing])
        np.testing.assert_allclose(point.correlation, expected[:, data.i, data.j], atol=1e-6)
        np.testing.assert_allclose(point.site_density, densities, atol=1e-6)
        factor = point.structure_factor.sel
        fluctuations = waves @ (counted - densities.mean() * state)
        np.testing.assert_allclose(
            factor(axis="density"), (abs(fluctuations) ** 2).sum(1) / 4, atol=1e-6
        )
        occupations = (abs(waves.conj() @ lowered) ** 2).sum(1) / 4
        np.testing.assert_allclose(
            factor(axis="one_body") - factor(axis="current"), occupations, atol=1e-6
        )
        schmidt = np.linalg.svdvals(state.reshape(round(len(state) ** 0.5), -1))
        assert point.entropy == pytest.approx(entr(schmidt**2).sum())
        assert point.gap == pytest.approx(energies[1] - energies[0])


def test_truncation_error_keeps_data_and_store(tmp_path):
    hamiltonian, grid = create_number(b(0)) + g * add_adjoint(b(0)), {"g": [0.01, 0.1, 1]}
    options = {"boson_levels": 5, "store": tmp_path / "store", "gap": True}
    with pytest.raises(
        sf.ConvergenceError, match=r"1 of 3 points failed\. At g = 1: the trunc"
    ) as info:
        sf.sweep(hamiltonian, grid, **options)
    data = sf.sweep(hamiltonian, grid, max_truncation=None, **options)
    xarray.testing.assert_identical(data, info.value.data)
    assert data.truncation_weight[1] == pytest.approx(0.1**8 / 24, rel=0.03)
    for change in ({"boson_levels": 6}, {"gap": False}, {"entropy": True}):
        with pytest.raises(sf.InputError, match="another sweep"):
            sf.sweep(hamiltonian, grid, **options | change)


def test_bose_hubbard_diagram_with_workers_store_and_netcdf(tmp_path):
    ring, number = sf.Chain(5), create_number(b(0))
    hamiltonian = ring.sum(-g * add_adjoint(b(0).dagger() * b(1)) + number * (number - 1) / 2)
    grid, total = {"g": np.linspace(0, 0.6, 13)}, ring.sum(number)
    options = {"boson_levels": 6, "entropy": True, "store": tmp_path / "store"}
    with parallel_config("threading"):
        data = sf.sweep(hamiltonian, grid, sector={total: 5}, n_jobs=2, **options)
    assert data.entropy[0] == pytest.approx(0)
    with pytest.raises(sf.InputError, match="differs in its sector"):
        sf.sweep(hamiltonian, grid, sector={total: 4}, **options)
    sf.save(data, tmp_path / "sweep.nc")
    loaded = sf.load(tmp_path / "sweep.nc")
    xarray.testing.assert_identical(loaded, data)
    mott, superfluid = sf.phase_diagram(loaded, 2).phases
    assert (superfluid.axis, superfluid.momentum) == ("one_body", 0)
    assert mott.peak < 2.5 < 4 < superfluid.peak
    assert "mean density" in [axes.get_ylabel() for axes in sf.plot(loaded).axes]


def test_mott_lobes_are_told_from_the_superfluid_of_the_same_filling():
    number, mu = create_number(b(0)), sympy.Symbol("mu")
    hopping = add_adjoint(b(0).dagger() * b(1))
    hamiltonian = sf.Chain(5).sum(-g * hopping + number * (number - 1) / 2 - mu * number)
    grid = {"g": np.linspace(0, 0.25, 11), "mu": np.linspace(0.02, 1.5, 12)}
    data = sf.sweep(hamiltonian, grid, boson_levels=5, max_truncation=0.1)
    labels = sf.phase_diagram(data, 4).labels
    points = [(0, 0.4), (0, 1.5), (0.25, 0.4), (0.25, 1.5)]
    assert len({int(labels.sel(g=x, mu=y, method="nearest")) for x, y in points}) == 4


def test_t_v_chain_shows_its_density_wave():
    ring, number = sf.Chain(10), create_number(c(0))
    hamiltonian = ring.sum(-add_adjoint(c(0).dagger() * c(1)) + g * number * create_number(c(1)))
    data = sf.sweep(hamiltonian, {"g": np.linspace(0, 8, 33)}, sector={ring.sum(number): 5})
    liquid, crystal = sf.phase_diagram(data, 2).phases
    assert (liquid.axis, crystal.axis, crystal.momentum) == ("one_body", "density", np.pi)


def test_kitaev_transition_transfers_to_another_pairing():
    grid = {"g": np.linspace(0.05, 3.95, 40)}
    known, data = (sf.sweep(create_kitaev_chain(sf.Chain(8), delta), grid) for delta in (1, 0.8))
    (boundary,) = sf.transfer_phases(known, known.g > 2, data).boundaries
    assert boundary["g"] == pytest.approx(2, abs=0.15)
    assert (sf.phase_diagram(known).labels == (known.g > 2)).all()


def test_dmrg_sweep_matches_exact_sweep():
    chain, grid = sf.Chain(6, periodic=False), {"g": [2.5]}
    exact, dmrg = (
        sf.sweep(
            create_kitaev_chain(chain, 0.6 + 0.3j), grid, gap=True, entropy=True, solver=solver
        )
        for solver in ("exact", "dmrg")
    )
    xarray.testing.assert_allclose(dmrg[list(exact)], exact, atol=1e-5)


def test_honeycomb_neel_peak_is_found_from_real_positions():
    lattice = sf.Honeycomb(2, 2)
    hamiltonian = lattice.sum_bonds(
        lambda i, j: Z(*i) * Z(*j) + g * (X(*i) * X(*j) + Y(*i) * Y(*j))
    )
    data = sf.sweep(hamiltonian, {"g": [0, 0.1]})
    momenta = np.c_[data.momentum_x, data.momentum_y]
    signs = [1 - 2 * lattice.get_sublattice(site) for site in lattice.sites]
    expected = abs(np.exp(1j * momenta @ lattice.positions.T) @ signs) ** 2 / 8
    np.testing.assert_allclose(data.structure_factor.sel(g=0, axis="z"), expected, atol=1e-9)
    assert sf.phase_diagram(data, 1).phases[0].peak == pytest.approx(6, abs=0.1)


def test_driven_bosons_have_a_series_error_that_falls_with_the_frequency():
    omega, number = sympy.Symbol("omega"), create_number(b(0))
    hopping = (1 + sympy.cos(omega * sf.t)) * add_adjoint(b(0).dagger() * b(1))
    expansion = sf.expand(sf.Chain().sum(number**2 - hopping), 1)
    options = {"sites": sf.Chain(4), "boson_levels": 4, "sector": {sf.Chain().sum(number): 3}}
    errors = sf.sweep(expansion, {"omega": [1e3, 2e3]}, **options).series_error
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


def test_gap_and_entropy_are_free_names_unless_requested():
    data = sf.sweep(g * X(0), {"g": [1]}, observables={"gap": X(0), "entropy": Z(0)})
    assert data.gap == pytest.approx(-1)
    with pytest.raises(sf.InputError, match="gap is reserved"):
        sf.sweep(g * X(0), {"g": [1]}, observables={"gap": X(0)}, gap=True)


def test_floating_phase_refuses_particles():
    with pytest.raises(sf.InputError, match="only in spin chains"):
        sf.floating_phase(create_kitaev_chain(sf.Chain()), "g", (1, 3))
