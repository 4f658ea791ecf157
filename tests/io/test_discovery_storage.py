import json
from pathlib import Path

import numpy as np
import pytest
import sympy

import symfloq as sf

SAMPLES = Path(__file__).parents[1] / "samples"
h = sympy.Symbol("h", positive=True)
MODEL = h * sf.Z(0) + sf.parse("a*cos(w*t)*X0")
TRUE_OPERATOR = h * sf.parse("besselj(0, 2*a)*X0") + sf.parse("a**2/2*Y0")


def compute_results():
    discovery = sf.discover(MODEL, {"h": 1, "a": 0.5, "w": 20}, order=2)
    a, fields = np.random.default_rng(0).uniform(0.5, 2, (2, 20))
    return {
        "formula": discovery.formula,
        "certified-frame": discovery.formula.apply(MODEL),
        "discovery": discovery,
        "fit": sf.fit_operator({"a": a, h: fields}, TRUE_OPERATOR.lambdify(["a", h])(a, fields)),
    }


@pytest.mark.parametrize("is_newly_saved", [True, False], ids=["saved now", "version 1"])
def test_saved_results_load_unchanged(tmp_path, is_newly_saved):
    for name, result in compute_results().items() if is_newly_saved else ():
        sf.save(result, tmp_path / f"{name}-1.json")
    formula, frame, discovery, fit = (
        sf.load((tmp_path if is_newly_saved else SAMPLES) / f"{name}-1.json")
        for name in ("formula", "certified-frame", "discovery", "fit")
    )
    kick = sf.expand(MODEL, 2).kick
    assert formula.apply(MODEL).kick == frame.kick == discovery.kick == kick
    assert h in discovery.kick.free_symbols
    assert sum(term.operator for term in discovery.terms if term.part == "kick") == kick
    assert discovery.remainders["kick"][2] < 0.02 and discovery.readings[2].probed
    assert fit.exact and fit.operator == TRUE_OPERATOR and len(fit.table.held_out) == 4
    if is_newly_saved:
        assert len(sf.plot(discovery, "laws").axes) == 6 and len(sf.plot(fit).axes) == 6


def test_edited_formula_fails_certification(tmp_path):
    document = json.loads((SAMPLES / "certified-frame-1.json").read_text())
    document["formula"]["kick"][1][0][2] *= -1
    (path := tmp_path / "edited.json").write_text(json.dumps(document))
    with pytest.raises(sf.NotCertifiedError, match="K2"):
        sf.load(path)
    document["formula"]["kick"][1][0][0] = [7]
    path.write_text(json.dumps(document))
    with pytest.raises(sf.InputError, match="damaged"):
        sf.load(path)
