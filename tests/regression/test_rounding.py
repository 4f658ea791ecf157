from fractions import Fraction

import numpy as np
from hypothesis import given, strategies as st

from symfloq.regression.rounding import find_simplest_fraction, round_to_fraction


@given(st.fractions(-9, 9, max_denominator=60), st.fractions(0, 1, max_denominator=500))
def test_no_simpler_fraction_lies_in_the_interval(low, width):
    fraction = find_simplest_fraction(low, low + width)
    assert low <= fraction <= low + width
    for denominator in range(1, fraction.denominator):
        assert np.ceil(low * denominator) > (low + width) * denominator


def test_fractions_need_small_error_bars():
    assert round_to_fraction(0.3750002, 1e-6) == Fraction(3, 8)
    assert round_to_fraction(0.3752, 1e-3) is None
    assert round_to_fraction(0.37502, 1e-6) is None
    assert round_to_fraction(28025.004, 2e-3) is None
    assert round_to_fraction(28000.004, 2e-3) == 28000


def test_random_numbers_are_rarely_rounded_to_fractions():
    numbers = np.random.default_rng(0).uniform(0, 3, 500)
    assert sum(round_to_fraction(number, 1e-7) is not None for number in numbers) <= 2
