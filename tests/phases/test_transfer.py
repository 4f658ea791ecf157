"""Classifiers that learn the Ising chain, and label the ANNNI plane."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import symfloq as sf


@pytest.fixture(scope="module")
def training_sweep():
    return sf.sweep(sf.models.annni(12), {"g": np.linspace(0.5, 1.5, 200)}, {"kappa": 0})


@pytest.mark.parametrize("classifier", ["knn", "random_forest", "mlp", "xgboost"])
def test_classifier_predicts_ising_line(training_sweep, annni, classifier):
    if classifier == "xgboost":
        pytest.importorskip("xgboost")
    diagram = sf.transfer_phases(
        training_sweep, training_sweep.g > 1, annni.sel(kappa=0.2), classifier
    )
    (boundary,) = diagram.boundaries
    assert boundary["g"][0] == pytest.approx(0.639, abs=0.05)
    first = diagram.probabilities.sel(label=0)
    assert np.interp(boundary["g"][0], first.g, first) == pytest.approx(0.5)
    assert sf.plot(diagram).axes[0].get_ylabel() == "probability"


def test_antiphase_is_unfamiliar(training_sweep, annni):
    labels = np.where(training_sweep.g < 1, "ferromagnet", "paramagnet")
    diagram = sf.transfer_phases(training_sweep, labels, annni)
    assert [phase.name for phase in diagram.phases] == ["ferromagnet", "paramagnet"]
    assert diagram.unfamiliar.sel(kappa=slice(0.6, 1), g=slice(0, 0.1)).all()
    assert not diagram.unfamiliar.sel(kappa=slice(0, 0.3)).any()
    assert "unlike the training data" in str(diagram)
    assert "unlike the training data" in [t.get_text() for t in sf.plot(diagram).legends[0].texts]
    assert sf.transfer_phases(training_sweep, labels, annni).probabilities.identical(
        diagram.probabilities
    )


def test_transfer_supports_custom_classifier_and_three_phases(training_sweep, annni):
    pipeline = make_pipeline(StandardScaler(), LinearSVC())
    diagram = sf.transfer_phases(
        training_sweep, training_sweep.g > 1, annni.sel(kappa=0.1), pipeline
    )
    assert diagram.probabilities is None and not hasattr(pipeline[0], "mean_")
    assert diagram.boundaries[0]["g"][0] == pytest.approx(0.83, abs=0.05)
    cut = annni.sel(g=0.25)
    three = sf.transfer_phases(cut, sf.phase_diagram(cut, 3).labels, annni, "knn")
    assert (three.labels == sf.phase_diagram(annni, 3).labels).mean() > 0.9


def test_unpredicted_phase_has_zero_share(training_sweep, annni):
    diagram = sf.transfer_phases(
        training_sweep, training_sweep.g > 1, annni.sel(kappa=0, g=slice(0, 0.5)), "knn"
    )
    assert [phase.share for phase in diagram.phases] == [1, 0]
    assert not diagram.boundaries and "0% of the grid" in str(diagram) and sf.plot(diagram)


def test_invalid_input_raises_input_error(training_sweep, annni):
    short = sf.sweep(sf.models.annni(6), {"g": [0.5, 1]}, {"kappa": 0})
    cases = {
        "same lattice": (training_sweep, training_sweep.g > 1, short),
        "takes two phases": (training_sweep, training_sweep.g > 0, annni),
        "shape": (training_sweep, [0, 1], annni),
        "not on the grid": (training_sweep, annni.g > 0.5, annni),
        "missing": (training_sweep, (training_sweep.g > 1).where(training_sweep.g < 1.4), annni),
        "scikit-learn classifier": (training_sweep, training_sweep.g > 1, annni, "oracle"),
        "cannot learn from these 2 points": (short, [0, 1], short, "knn"),
    }
    for message, arguments in cases.items():
        with pytest.raises(sf.InputError, match=message):
            sf.transfer_phases(*arguments)


def test_parameter_may_be_named_label(tmp_path):
    data = sf.sweep(sf.parse("-Z0*Z1 - label*(X0 + X1)"), {"label": np.linspace(0.1, 2, 20)})
    diagram = sf.transfer_phases(data, data.label > 1, data, "knn")
    assert diagram.probabilities.dims == ("label", "label_")
    renamed = data.rename(label="g")
    expected = sf.transfer_phases(renamed, renamed.g > 1, renamed, "knn")
    np.testing.assert_array_equal(diagram.probabilities, expected.probabilities)
    assert diagram.boundaries[0]["label"] == expected.boundaries[0]["g"]
    sf.save(diagram, tmp_path / "diagram.nc")
    assert sf.load(tmp_path / "diagram.nc").probabilities.equals(diagram.probabilities)


def test_tensors_that_require_gradients_are_rejected(training_sweep):
    torch = pytest.importorskip("torch")
    with pytest.raises(sf.InputError, match="labels holds a tensor that requires a gradient"):
        sf.transfer_phases(training_sweep, torch.ones(200, requires_grad=True), training_sweep)
    between = torch.tensor([0.5, 1.5], requires_grad=True)
    for function in (sf.critical_point, sf.floating_phase):
        with pytest.raises(sf.InputError, match="between holds a tensor that requires a gradient"):
            function(sf.models.transverse_ising(), "g", between)
