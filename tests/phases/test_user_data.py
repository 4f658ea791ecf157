"""Diagrams of arrays of features and of measurement snapshots."""

import numpy as np
import pytest
import xarray

import symfloq as sf

G = np.linspace(0, 2, 20)
FEATURES = np.c_[G > 1, G < 1, 0 * G] + np.random.default_rng(0).normal(0, 0.02, (20, 3))


def create_snapshots(seed):
    """Outcomes 0 and 1 with the mean 1/2, which are aligned for g < 1 and independent above."""
    shots = np.random.default_rng(seed).integers(2, size=(20, 100, 6))
    return np.where(G[:, None, None] < 1, shots[..., :1], shots)


LABELLED = xarray.DataArray(FEATURES, {"g": G, "feature": [0, 1, 2]})


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (FEATURES, {"grid": {"g": G}}),
        (LABELLED.T, {}),
        (LABELLED.to_dataset(name="x"), {"features": "x"}),
        (LABELLED.assign_coords(feature=[0.1, 0.2, 0.3]), {"grid": "g"}),
        (create_snapshots(0), {"grid": {"g": G}, "snapshots": True}),
        (xarray.DataArray(create_snapshots(0) > 0, {"g": G}, ["g", "shot", "site"]), {}),
    ],
)
def test_own_data_give_clusters_over_the_parameter(data, options, tmp_path):
    sf.save(sf.phase_diagram(data, **options), tmp_path / "diagram.nc")
    diagram = sf.load(tmp_path / "diagram.nc")
    assert diagram.labels.dims == ("g",)
    np.testing.assert_array_equal(diagram.labels, G > 1)
    assert str(diagram).startswith("2 clusters over g")
    assert diagram.boundaries[0].kind == "undecided"


def test_labels_transfer_between_sets_of_snapshots():
    diagram = sf.transfer_phases(
        create_snapshots(0), G > 1, create_snapshots(1)[::2], grid={"h": G[::2]}, snapshots=True
    )
    np.testing.assert_array_equal(diagram.labels, G[::2] > 1)
    assert diagram.labels.dims == ("h",)


def test_feature_axis_added_to_a_sweep_is_no_parameter():
    data = sf.sweep(sf.models.transverse_ising(4), {"g": G})
    data["own"] = LABELLED.assign_coords(feature=[0.1, 0.2, 0.3])
    assert sf.phase_diagram(data, 2, features="own").labels.dims == ("g",)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (LABELLED.assign_coords(feature=[0.1, 0.2, 0.3]), {}, "ambiguous"),
        (LABELLED, {"grid": ["h"]}, "grid names h"),
        (FEATURES, {"grid": {"g": G[1:]}}, "needs 20 finite real values"),
        (FEATURES, {"grid": {"g": G}, "snapshots": True}, "shot, site"),
        (FEATURES * 1j, {}, "real numbers"),
        ([[1, 2], [3]], {}, "same number"),
        (FEATURES, {"max_dimension": -1}, "max_dimension"),
    ],
)
def test_invalid_data_raise_input_error(data, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.phase_diagram(data, **options)
