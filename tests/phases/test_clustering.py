"""Unsupervised diagrams, their boundaries and their figures."""

import numpy as np
import pytest
import sympy
import xarray
from sklearn.cluster import AgglomerativeClustering

import symfloq as sf
from symfloq import Chain, Square, X, Y, Z
from symfloq.models import BUILT_IN_MODELS, KnownLine
from symfloq.phases.boundaries import find_boundaries
from symfloq.report.figures.regions import BOUNDARY_STYLES

a, b = sympy.symbols("a b")


@pytest.fixture(scope="module")
def diagram(annni):
    return sf.phase_diagram(annni)


def test_annni_has_three_phases_with_their_orders(diagram):
    assert diagram.n_phases == 3
    assert diagram.labels.dims == ("kappa", "g")
    peaks = [(phase.axis, phase.momentum) for phase in diagram.phases]
    assert peaks == [("z", 0), ("x", 0), ("z", np.pi / 2)]
    assert "S_z(π/2)" in diagram.phases[2].description in str(diagram)
    assert diagram.elbow[0] == 1 and (np.diff(diagram.elbow) < 0).all()


def test_boundaries_are_curves_near_known_lines(diagram):
    ising, bkt = diagram.boundaries
    assert (ising.phases, bkt.phases) == ((0, 1), (1, 2))
    assert (np.diff(ising["kappa"]) >= 0).all() and (np.diff(ising["g"]) <= 0).all()
    # Finite-size scaling puts the Ising transition at 1, 0.639 and 0.216.
    actual = np.interp([0, 0.2, 0.4], ising["kappa"], ising["g"])
    np.testing.assert_allclose(actual, [1, 0.639, 0.216], atol=0.05)
    assert np.interp(0.75, bkt["kappa"], bkt["g"]) == pytest.approx(0.42, abs=0.05)


def test_labels_do_not_depend_on_the_run_or_the_seed(annni, diagram):
    section = annni.sel(kappa=slice(0, 0.3))
    assert sf.phase_diagram(section).labels.identical(sf.phase_diagram(section).labels)
    first, second = (sf.phase_diagram(annni, 3, seed=seed).labels for seed in (0, 5))
    assert (first == second).mean() > 0.995
    assert (sf.phase_diagram(annni, seed=5).labels == diagram.labels).mean() > 0.995


def test_fourth_cluster_splits_paramagnet(annni):
    four = sf.phase_diagram(annni, 4)
    assert [(p.axis, p.momentum) for p in four.phases[1:3]] == [("x", 0), ("x", 0)]
    assert four.labels.sel(g=1, kappa=[0.1, 0.5]).values.tolist() == [1, 2]


def test_dbscan_finds_the_cores_of_the_phases(annni, diagram):
    dense = sf.phase_diagram(annni, method="dbscan")
    assert dense.n_phases == 3
    assert 0.1 < (dense.labels < 0).mean() < 0.4
    assert (dense.labels == diagram.labels).values[dense.labels >= 0].mean() > 0.99
    assert "noise" in str(dense)
    assert sf.phase_diagram(annni, method="dbscan", eps=10).n_phases == 1


def test_custom_clusterer_and_features_give_same_labels(annni, diagram):
    other = sf.phase_diagram(annni, method=AgglomerativeClustering(3), features="structure_factor")
    assert (other.labels == diagram.labels).mean() > 0.9


@pytest.mark.parametrize(
    ("hamiltonian", "grid", "count"),
    [
        (sf.models.transverse_ising(8), {"g": (0.5, 1.5, 21)}, 2),
        (sf.models.transverse_ising(8), {"g": (2, 4, 21)}, 1),
        (Chain(6).sum(-a * Z(0) * Z(1)), {"a": (1, 2, 9)}, 1),
        (Chain(6).sum(-a * Z(0) * Z(1)), {"a": (-1, 1, 2)}, 2),
        (Chain(10).sum(a * Z(0) * Z(1) - X(0)), {"a": (-2, 2, 41)}, 3),
        (
            Chain(8).sum(-(1 + a) * X(0) * X(1) - (1 - a) * Y(0) * Y(1) - b * Z(0)),
            {"a": (-1, 1, 21), "b": (0, 4, 21)},
            3,
        ),
        (Square(3, 3).sum(-Z(0, 0) * (Z(1, 0) + Z(0, 1)) - a * X(0, 0)), {"a": (0, 6, 31)}, 2),
        (sf.models.cluster_ising(8), {"J": (0, 2, 13), "h": (0, 2, 13)}, 3),
        (
            Chain(8).sum(X(0) * X(1) + a * Y(0) * Y(1) + b * Z(0) * Z(1)),
            {"a": (0, 2.5, 13), "b": (0, 2.5, 13)},
            3,
        ),
        (sf.models.rydberg(12), {"delta": (-1, 5, 21), "Rb": (1, 1.6, 11)}, 2),
    ],
)
def test_phase_count_is_correct_for_other_models(hamiltonian, grid, count):
    data = sf.sweep(hamiltonian, {name: np.linspace(*axis) for name, axis in grid.items()})
    actual = sf.phase_diagram(data)
    assert actual.n_phases == count == len(np.unique(actual.labels))
    assert sf.plot(actual).axes and sf.plot(data).axes


def test_boundaries_support_slices_and_unsorted_grids(annni):
    line = annni.sel(g=0.25)
    first, second = sf.phase_diagram(line, 3).boundaries
    assert first["kappa"] < 0.5 < second["kappa"]
    shuffled = line.isel(kappa=np.random.default_rng(0).permutation(41))
    actual = sorted(boundary["kappa"][0] for boundary in sf.phase_diagram(shuffled, 3).boundaries)
    assert actual == pytest.approx([first["kappa"][0], second["kappa"][0]], abs=1e-3)
    assert len(sf.phase_diagram(annni.sel(g=[0.25]), 3).boundaries) == 2


@pytest.mark.parametrize("dimension", [2, 3])
def test_boundary_of_ball_lies_on_sphere(dimension):
    axes = {name: np.linspace(-1, 1, 21 + 2 * k) for k, name in enumerate("uvw"[:dimension])}
    radii = np.linalg.norm(np.meshgrid(*axes.values(), indexing="ij"), axis=0)
    labels = xarray.DataArray((radii > 0.63).astype(int), axes)
    (boundary,) = find_boundaries(labels, np.stack([0.63 - radii, 0 * radii], axis=-1))
    points = np.array(list(boundary.points.values()))
    np.testing.assert_allclose(np.linalg.norm(points, axis=0), 0.63, atol=3e-3)
    if dimension == 2:
        assert np.linalg.norm(np.diff(points), axis=0).max() < 0.15
        assert (points[:, 0] == points[:, -1]).all()


def get_legend_texts(figure):
    """The entries apart from the kinds of boundary."""
    texts = [text.get_text() for text in figure.legends[0].get_texts()]
    return [text for text in texts if text.replace(" ", "_") not in BOUNDARY_STYLES]


def test_known_lines_are_drawn_only_over_their_model(diagram, tmp_path):
    figure = sf.plot(diagram)
    names = [line.name for line in BUILT_IN_MODELS["annni"].lines]
    assert get_legend_texts(figure)[3:] == ["tested crossing", *names]
    figure.savefig(tmp_path / "annni.png")
    other = sf.sweep(sf.models.annni(6) - X(0), {"kappa": [0, 0.4, 1], "g": [0, 0.5, 1]})
    assert len(get_legend_texts(sf.plot(sf.phase_diagram(other, 2)))) == 2
    custom_line = KnownLine("guess", "g", 1 - sympy.Symbol("kappa"))
    assert get_legend_texts(sf.plot(diagram, lines=[custom_line]))[3:] == [
        "tested crossing",
        "guess",
    ]


def test_known_line_is_drawn_on_one_dimensional_slice(annni):
    figure = sf.plot(sf.phase_diagram(annni.sel(kappa=0.2), 2))
    (line,) = (line for line in figure.axes[0].lines if line.get_label() == "Ising")
    assert line.get_xdata()[0] == pytest.approx(0.6535, abs=1e-3)


def test_figure_of_three_parameters_shows_slice():
    axis = np.linspace(0, 2, 5)
    data = sf.sweep(
        sf.models.annni(6) + a * Z(0), {"kappa": axis, "g": axis, "a": axis}, fidelity=True
    )
    figure = sf.plot(sf.phase_diagram(data, 3), kappa=0.4)
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("$g$", "$a$")
    assert r"$\kappa$ = $0.5$" in figure.axes[0].get_title()
    assert sum("fidelity" in axes.get_ylabel() for axes in sf.plot(data).axes) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_phases": 2000}, "more than the 1681 points"),
        ({"n_phases": 0}, "whole number"),
        ({"n_phases": 2.5}, "whole number"),
        ({"method": "magic"}, "scikit-learn clusterer"),
        ({"method": "dbscan", "n_phases": 3}, "is for k-means"),
        ({"method": "dbscan", "eps": -1}, "positive radius"),
        ({"eps": 1}, "positive radius"),
        ({"features": "colour"}, "no variable colour"),
        ({"seed": -1}, "seed"),
    ],
)
def test_invalid_settings_raise_input_error(annni, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.phase_diagram(annni, **options)


def test_invalid_data_raise_input_error(annni):
    cases = {
        "NaN": annni.where(annni.g > 0.5),
        "single point": annni.isel(g=0, kappa=0),
        "empty": annni.isel(g=[]),
        "more than the 1 different": annni.sel(g=0, kappa=slice(0, 0.4)),
        "dataset that sweep returns": annni.correlation.values,
    }
    for message, data in cases.items():
        with pytest.raises(sf.InputError, match=message):
            sf.phase_diagram(data, 2)


def test_diagram_flags_points_where_series_fails(annni, tmp_path):
    data = annni.sel(g=0.25)
    sf.save(sf.phase_diagram(data.assign(series_holds=data.kappa < 0.9), 3), tmp_path / "cut.nc")
    diagram = sf.load(tmp_path / "cut.nc")
    assert diagram.unreliable.sum() == 5
    assert "the series does not hold: 12% of the grid" in str(diagram)
    assert "the series does not hold" in get_legend_texts(sf.plot(diagram))


def test_figure_of_a_sweep_names_its_slice():
    c = sympy.Symbol("c")
    hamiltonian = Chain(4).sum(a * Z(0) * Z(1) + b * X(0) + c * Z(0))
    data = sf.sweep(hamiltonian, {a: [0.5, 1], b: [1, 2], c: [0.1, 0.2, 0.3]})
    assert sf.plot(data).get_suptitle() == "$c$ = $0.2$"
    assert sf.plot(data, a=50, c=0.11).get_suptitle() == "$a$ = $1$, $c$ = $0.1$"
