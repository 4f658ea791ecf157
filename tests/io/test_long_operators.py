"""Long sums of Pauli words are stored without SymPy, and exactly."""

from fractions import Fraction

import numpy as np
import pytest
import sympy

import symfloq as sf
from symfloq.algebra.parsing.numeric_text import format_numeric_sum

WEIGHTS = {
    "floats": lambda rng: rng.normal() * 10.0 ** rng.integers(-25, 25),
    "short floats": lambda rng: rng.choice([-0.5, 0.001, 3.0, -0.04]),
    "fractions": lambda rng: Fraction(int(rng.integers(-99, 99)) or 1, int(rng.integers(1, 99))),
    "mixed": lambda rng: Fraction(-2, 7) if rng.random() < 0.5 else rng.normal(),
}


def build_pairs(weight_name, dimension):
    rng = np.random.default_rng(dimension)
    sites = [(k,) if dimension == 1 else divmod(k, 7) for k in range(-20, 90)]
    words = [1, *(sf.Y(*site) * sf.Z(*(x + 1 for x in site)) for site in sites)]
    words += [sf.X(*site) for site in sites]
    return [(word, WEIGHTS[weight_name](rng)) for word in words]


@pytest.mark.parametrize("dimension", [1, 2])
@pytest.mark.parametrize("weight_name", WEIGHTS)
def test_long_numeric_operator_loads_unchanged(weight_name, dimension, tmp_path):
    pairs = build_pairs(weight_name, dimension)
    for operator in (sum(w * word for word, w in pairs), sf.Operator.from_terms(pairs[1:])):
        assert format_numeric_sum(operator) is not None
        sf.save(operator, tmp_path / "operator.json")
        loaded = sf.load(tmp_path / "operator.json")
        assert loaded == operator
        assert str(loaded) == str(operator)


@pytest.mark.parametrize("weight", [1j, sympy.Symbol("g"), sympy.sqrt(2), 10**1200])
def test_long_operator_with_one_other_coefficient_loads_unchanged(weight, tmp_path):
    operator = sum(w * word for word, w in build_pairs("floats", 1)) + weight * sf.Z(0)
    sf.save(operator, tmp_path / "operator.json")
    assert sf.load(tmp_path / "operator.json") == operator
