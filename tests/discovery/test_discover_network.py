"""`discover` reads the terms and the frame of a model from one trained network."""

import numpy as np
import pytest

import symfloq as sf
from symfloq import parse

MODEL = parse("h*Z0 + J*Z0*Z1 + D*X0*Y1 + A*sin(2*pi*f*t)*X0")
FIXED = {"J": 0.5, "D": 0.25}


@pytest.fixture(scope="module")
def network():
    ranges = {"h": (0.2, 1), "A": (0.2, 1), "f": (3, 30)}
    return sf.train_network(MODEL, ranges, FIXED, gauge="van_vleck", tolerance=1e-7)


def test_terms_come_from_predictions_and_equal_the_series(network, monkeypatch, tmp_path):
    learn = sf.learning.learn

    def learn_probe(model, *arguments, **options):
        assert len(model.words) > 10, "only the random probes are learned"
        return learn(model, *arguments, **options)

    monkeypatch.setattr(sf.learning, "learn", learn_probe)
    discovery = sf.discover(MODEL, {"h": 0.3}, 2, network=network)
    expected = sf.expand(MODEL.subs(FIXED), 2, "van_vleck")
    for order in (1, 2):
        terms = [x.operator for x in discovery.terms if (x.part, x.order) == ("kick", order)]
        assert sum(terms) == expected.kick_term(order)
    assert all(term.agrees for term in discovery.terms)
    point = {"h": 0.3, "A": 0.6, "f": 16.5}
    assert np.allclose(discovery.frame.hamiltonian, network.predict_hamiltonian(point), atol=1e-12)
    assert all(sf.plot(discovery, kind).axes for kind in ("kick", "laws", "orders"))
    sf.save(discovery, tmp_path / "discovery.json")
    assert sf.load(tmp_path / "discovery.json").from_network


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (MODEL + sf.X(1), {}, "another model"),
        (MODEL, {"gauge": "magnus"}, "trained with gauge"),
        (MODEL, {"values": {"h": 7}}, "h"),
        (MODEL, {"strong": True}, "cannot be used"),
    ],
)
def test_mismatch_with_network_raises(network, model, options, cause):
    with pytest.raises(sf.InputError, match=cause):
        sf.discover(model, network=network, **options)


def test_network_at_one_frequency_is_refused():
    model = parse("h*Z0 + sin(w*t)*X0")
    with pytest.raises(sf.InputError, match="range for it"):
        sf.discover(model, network=sf.train_network(model, {"h": (0.5, 1)}, {"w": 20}))
