import json
from pathlib import Path

import numpy as np
import pytest
import sympy
from dense_oracle import Omega, a, draw_operators
from hypothesis import given, settings

import symfloq as sf
from symfloq import Sx, Sz, X, Y, Z, t

SAMPLES = Path(__file__).parents[1] / "samples"
J, T = sympy.Symbol("J", positive=True), sympy.Symbol("T")
DRIVEN = J * Sz(0, spin=1) ** 2 + a * sympy.sin(Omega * t) * Sx(0, spin=1) * Y(1)
PULSED = sf.sequence(
    [(J * Z(0), T), sf.pulse((sympy.pi / 2 + a) * X(0), ideal=sympy.pi / 2 * X(0))]
)
VALUES = {J: 1, a: 0.5, Omega: 10}


def compute_results():
    return {
        "operator": DRIVEN,
        "sequence": PULSED,
        "expansion": sf.expand(DRIVEN, 2, "van_vleck"),
        "check": sf.expand(DRIVEN, 2).check(VALUES),
        "exact-frame": sf.floquet(DRIVEN, VALUES, "van_vleck"),
    }


@pytest.mark.parametrize("is_newly_saved", [True, False], ids=["saved now", "version 1"])
def test_saved_results_load_unchanged(tmp_path, is_newly_saved):
    expected = compute_results()
    for name, result in expected.items():
        sf.save(result, tmp_path / f"{name}-1.json")
    loaded = {
        name: sf.load((tmp_path if is_newly_saved else SAMPLES) / f"{name}-1.json")
        for name in expected
    }
    assert loaded["operator"] == DRIVEN
    assert loaded["operator"].free_symbols == {J, a, Omega, t}
    assert loaded["sequence"] == PULSED
    for name in ("hamiltonian", "kick", "residual", "gauge", "order"):
        assert getattr(loaded["expansion"], name) == getattr(expected["expansion"], name)
    assert loaded["expansion"].kick_term(0).matrix(VALUES, 2).shape == (6, 6)
    np.testing.assert_allclose(loaded["check"].errors, expected["check"].errors, rtol=1e-6)
    np.testing.assert_allclose(
        loaded["exact-frame"].kick([0.2]), expected["exact-frame"].kick([0.2]), atol=1e-12
    )


def test_sequence_expansion_round_trips(tmp_path):
    expansion = sf.expand(PULSED, 1)
    sf.save(expansion, tmp_path / "e.json")
    loaded = sf.load(tmp_path / "e.json")
    assert (loaded.kick, loaded.cycles) == (expansion.kick, 2)


@settings(max_examples=15)
@given(pair=draw_operators((1, 0.5)))
def test_random_operator_round_trips(tmp_path, pair):
    sf.save(pair[0], tmp_path / "A.json")
    assert sf.load(tmp_path / "A.json") == pair[0]


def test_failed_save_keeps_existing_file(tmp_path):
    path = tmp_path / "A.json"
    sf.save(X(0), path)
    with pytest.raises(sf.InputError, match="Custom is not one of SymPy's functions"):
        sf.save(type("Custom", (sympy.Function,), {})(a) * X(0), path)
    with pytest.raises(sf.InputError, match="cannot write"):
        sf.save(X(0), tmp_path / "missing" / "A.json")
    assert sf.load(path) == X(0)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2 .* Update symfloq"),
        ({"format": "other"}, "not a saved result"),
        ({"text": "__import__('os')"}, "damaged"),
        ({"symbols": 3}, "damaged"),
    ],
)
def test_invalid_document_is_rejected(tmp_path, change, message):
    document = json.loads((SAMPLES / "operator-1.json").read_text())
    (tmp_path / "A.json").write_text(json.dumps(document | change))
    with pytest.raises(sf.InputError, match=message):
        sf.load(tmp_path / "A.json")
