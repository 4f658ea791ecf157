"""Results read back as they were written, and the files of the first release still open."""

from pathlib import Path

import numpy as np
import pytest
import xarray

import symfloq as sf

SAMPLES = Path(__file__).parents[1] / "samples"


def compute_small_sweep():
    grid = {"kappa": [0, 0.1, 0.2], "g": [0.2, 0.4, 2, 3]}
    return sf.sweep(sf.models.annni(4), grid, fidelity=True)


def test_sweep_round_trips(tmp_path):
    data = compute_small_sweep()
    data.to_netcdf(tmp_path / "own.nc")
    sf.save(data, tmp_path / "sweep.nc")
    assert sf.load(tmp_path / "own.nc").identical(data)
    assert sf.load(tmp_path / "sweep.nc").identical(data)
    without_spins = data.drop_dims(["spin_axis", "spin_index"])
    xarray.testing.assert_allclose(sf.load(SAMPLES / "sweep-1.nc"), without_spins, atol=1e-6)
    with pytest.raises(sf.InputError, match="later release"):
        sf.phase_diagram(data.assign_attrs(version=2))
    with pytest.raises(sf.InputError, match="not from symfloq"):
        sf.save(xarray.Dataset(), tmp_path / "other.nc")


def test_diagram_round_trips(tmp_path):
    data = compute_small_sweep()
    for diagram in (sf.phase_diagram(data), sf.transfer_phases(data, data.g > 1, data)):
        sf.save(diagram, tmp_path / "diagram.nc")
        loaded = sf.load(tmp_path / "diagram.nc")
        assert (str(loaded), loaded.phases, loaded.model) == (
            str(diagram),
            diagram.phases,
            diagram.model,
        )
        for name in ("labels", "elbow", "probabilities", "unfamiliar"):
            expected = getattr(diagram, name)
            assert (
                getattr(loaded, name) is None
                if expected is None
                else getattr(loaded, name).identical(expected)
            )
        assert sf.plot(loaded).axes
    stored = sf.load(SAMPLES / "diagram-1.nc")
    assert stored.labels.values.tolist() == [[0, 0, 1, 1]] * 3
    assert stored.boundaries[0]["kappa"].tolist() == [0, 0.1, 0.2]


def test_ground_state_round_trips(tmp_path):
    state = sf.ground_state(sf.models.j1_j2(6), {"J2": 0.5}, sites=7)
    sf.save(state, tmp_path / "state.json")
    for loaded in (sf.load(tmp_path / "state.json"), sf.load(SAMPLES / "ground-state-1.json")):
        assert (loaded.energy, loaded.degeneracy) == (pytest.approx(-9), 4)
        np.testing.assert_allclose(loaded.correlations(), state.correlations())
    assert state.correlations()[1, 2, 3] == state.expect(sf.Y(2) * sf.Y(3)) < 0
    assert len(sf.plot(state).axes[0].lines) == 3
    assert repr(state) == "GroundState(energy=-9, spins=7)"
