"""The codec keeps the JSON keys of the stored samples, and reports where a document is damaged."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import symfloq as sf
from symfloq.io.codec import converter, register_dataclass
from symfloq.netcdf import read_netcdf

SAMPLES = Path(__file__).parents[1] / "samples"
JSON_SAMPLES = sorted(path.name for path in SAMPLES.glob("*.json"))
OPTIONAL_KEYS = {"checksum", "origins"}


def assert_same_document(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() - OPTIONAL_KEYS == expected.keys() - OPTIONAL_KEYS
        for key in expected:
            assert_same_document(actual[key], expected[key])
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_document(actual_item, expected_item)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-13, abs=1e-13)
    else:
        assert type(actual) is type(expected) and actual == expected


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_saving_loaded_sample_writes_same_keys_and_values(tmp_path, name):
    sf.save(sf.load(SAMPLES / name), tmp_path / name)
    assert_same_document(*(json.loads((path / name).read_text()) for path in (tmp_path, SAMPLES)))


def test_saving_loaded_diagram_writes_same_keys_and_values(tmp_path):
    name = "diagram-1.nc"
    sf.save(sf.load(SAMPLES / name), tmp_path / name)
    actual, expected = read_netcdf(tmp_path / name), read_netcdf(SAMPLES / name)
    assert actual.equals(expected) and actual.attrs.keys() == expected.attrs.keys()
    for key in ("diagram", "model"):
        assert_same_document(json.loads(actual.attrs[key]), json.loads(expected.attrs[key]))


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_missing_entry_is_named(tmp_path, name):
    document = json.loads((SAMPLES / name).read_text())
    document.pop("checksum", None)
    for key in document.keys() - {"format", "version", "dmrg", "site_kinds"} - OPTIONAL_KEYS:
        (tmp_path / name).write_text(json.dumps({k: v for k, v in document.items() if k != key}))
        with pytest.raises(sf.InputError, match=f"is damaged: .*'{key}'"):
            sf.load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("critical-line", {"found": [{"along": None}]}, r"expected a str.*found\[0\].along"),
        ("critical-point", {"sizes": [1, "x"]}, r"sizes\[1\]"),
        ("boundary-formula", {"exact": "no"}, "expected a bool.*exact"),
        ("check", {"evolution_errors": [0.1]}, "'evolution_errors' has the wrong shape"),
        ("check", {"errors": ["nan"] * 3}, "not finite"),
        ("formula", {"kick": [[[[], "V", 1, 0]]]}, "denominator 0"),
        ("ground-state", {"shape": [3]}, "does not match its dims"),
    ],
)
def test_invalid_entry_is_named(tmp_path, name, change, message):
    document = json.loads((SAMPLES / f"{name}-1.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(document | change))
    with pytest.raises(sf.InputError, match=message):
        sf.load(tmp_path / "result.json")


def test_keys_do_not_follow_field_names():
    @dataclass
    class Estimate:
        mean: float
        samples: np.ndarray

    estimate = Estimate(np.float64("inf"), np.arange(2.0))
    with pytest.raises(TypeError, match="Estimate is not registered"):
        converter.unstructure(estimate)
    with pytest.raises(TypeError, match="not in the order"):
        register_dataclass(Estimate, "samples", "mean")
    register_dataclass(Estimate, "value", "samples")
    document = converter.unstructure(estimate)
    assert document == {"value": "inf", "samples": [0, 1]}
    assert converter.structure(document, Estimate).mean == np.inf


def test_symbolic_results_load_no_heavy_library(tmp_path):
    script = f"""
import sys, symfloq as sf
for name in ("operator", "sequence", "expansion", "check", "formula", "certified-frame"):
    sf.save(sf.load({str(SAMPLES)!r} + f"/{{name}}-1.json"), {str(tmp_path / "result.json")!r})
assert not {{"torch", "sklearn", "xarray", "numba", "matplotlib"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
