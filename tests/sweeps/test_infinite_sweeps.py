"""Sweeps by infinite DMRG, against free fermions and the Haldane chain."""

import numpy as np
import pytest
import sympy
import xarray

import symfloq as sf
from symfloq import Chain, Sx, Sy, Sz, X

pytest.importorskip("tenpy")
SOLVER = sf.DMRG(8, max_truncation=0.1)


def test_cluster_phase_is_recognised_by_its_entanglement_spectrum(tmp_path):
    fields = np.array([0.3, 3])
    options = {"solver": SOLVER, "unit_cell": 2, "store": tmp_path / "store"}
    options["observables"] = {"field": Chain().sum(X(0))}
    data = sf.sweep(sf.models.cluster_ising(), {"h": fields}, {"J": 0}, **options)
    amplitudes = fields[:, None] - np.exp(2j * np.pi * np.arange(200) / 200)
    np.testing.assert_allclose(data.energy, -abs(amplitudes).mean(axis=1), atol=1e-7)
    magnetisation = (amplitudes.real / abs(amplitudes)).mean(axis=1)
    np.testing.assert_allclose(data.field, magnetisation, atol=1e-5)
    np.testing.assert_allclose(data.site_spin[:, 0, 5], magnetisation, atol=1e-5)
    assert data.entanglement_degeneracy.values.tolist() == [2, 1]
    assert (data.correlation_length < 2 / abs(np.log(fields))).all()
    resumed = sf.sweep(sf.models.cluster_ising(), {"h": fields}, {"J": 0}, **options)
    sf.save(resumed, tmp_path / "data.nc")
    xarray.testing.assert_identical(sf.load(tmp_path / "data.nc"), data)
    cluster, trivial = sf.phase_diagram(data, 2).phases
    assert "2-fold entanglement" in cluster.description
    assert "entanglement" not in trivial.description
    assert sf.plot(data).axes


def test_haldane_phase_is_recognised_by_its_entanglement_spectrum():
    exchange = sum(spin(0, spin=1) * spin(1, spin=1) for spin in (Sx, Sy, Sz))
    chain = Chain().sum(exchange + sympy.Symbol("D") * Sz(0, spin=1) ** 2)
    data = sf.sweep(chain, {"D": [0, 2]}, solver=SOLVER, unit_cell=2)
    assert data.energy[0].item() == pytest.approx(-1.401484, abs=3e-3)
    haldane, large_d = sf.phase_diagram(data, 2).phases
    assert "2-fold entanglement" in haldane.description
    assert "entanglement" not in large_d.description


def test_kitaev_chain_has_the_energy_of_its_bands():
    potentials = np.array([0.5, 4])
    values = {"J": 1, "Delta": 1}
    data = sf.sweep(sf.models.kitaev_chain(), {"mu": potentials}, values, solver=SOLVER)
    bands = abs(potentials[:, None] + 2 * np.exp(2j * np.pi * np.arange(200) / 200))
    np.testing.assert_allclose(data.energy, -(bands.mean(axis=1) + potentials) / 2, atol=1e-5)
    assert data.entanglement_degeneracy.values.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": SOLVER, "gap": True}, "correlation_length"),
        ({"sites": Chain(4), "unit_cell": 2}, "need an infinite sum"),
    ],
)
def test_inapplicable_option_raises_input_error(options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.sweep(sf.models.transverse_ising(), {"g": [1]}, **options)
