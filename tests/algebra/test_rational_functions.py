"""Sums of fractions with many denominators cancel exactly."""

import math

import sympy

import symfloq as sf


def test_lagrange_identity_with_many_denominators_cancels():
    nodes = sympy.symbols("a:e")

    def sum_residues(power):
        fractions = (x**power / math.prod(x - y for y in nodes if y != x) for x in nodes)
        return sum(sf.X(0) * fraction for fraction in fractions)

    assert sum_residues(3) == 0
    assert sum_residues(4) == sf.X(0)
    assert sum_residues(5) != sum(nodes[1:]) * sf.X(0)
