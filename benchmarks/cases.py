"""The case types of the `calls` section, and the random models that its cases share."""

from collections import namedtuple
from functools import cache
from math import prod

import numpy as np
import sympy

import symfloq as sf

Case = namedtuple("Case", "name sizes unit prepare call peer job", defaults=(None, None, float))
Case.__doc__ = """`call(*prepare(size))` is timed, or else Python with `prepare`'s arguments.

The full run takes the last two sizes, and the quick run the first. `job(size)` is the work that
the size needs, up to a factor.
"""
Peer = namedtuple("Peer", "name prepare call agree")

Omega = sympy.Symbol("Omega")
PAULI = {"X": sf.X, "Y": sf.Y, "Z": sf.Z}


@cache
def generate_terms(count, sites=100, symbols=0, seed=0):
    """Pairs of a word, as (site, letter) on one to three sites, and a float or a symbol."""
    rng, words = np.random.default_rng([seed, count]), {}
    while len(words) < count:
        support = sorted(set(rng.integers(sites, size=3).tolist()))
        word = tuple((site, "XYZ"[rng.integers(3)]) for site in support)
        symbol = sympy.Symbol(f"c{len(words) % symbols}", real=True) if symbols else None
        words.setdefault(word, symbol or rng.normal())
    return list(words.items())


def sum_terms(terms, letters=PAULI):
    return sum(prod((letters[a](site) for site, a in word), start=w) for word, w in terms)


def materialize(build_operator):
    """Force the operator's lazy construction, and return it."""
    build_operator.words  # noqa: B018
    return build_operator


def load_array_kernels():
    """Load numba and the kernels of the algebra, as the first large operation of a process does."""
    field = sum(sf.X(site) for site in range(500))
    materialize(field * (field + sf.Z(0)) / 3)


def build_operator(*arguments, **options):
    return materialize(sum_terms(generate_terms(*arguments, **options)))


def build_helix(lattice, driven=True):
    """A chain with a Dzyaloshinskii-Moriya bond, a tilted field and a drive of two tones."""
    text = "J*Z0*Z1 + D*(X0*Y1 - Y0*X1) + h*(0.8*X0 + 0.6*Z0)"
    drive = " + xi*(cos(Omega*t)*X0 + sin(2*Omega*t + 1/3)*Y0/2)"
    return sf.parse(f"sum({text}{drive * driven})", lattice)


HELIX = {"J": 0.9, "D": 0.35, "h": 0.55, "xi": 0.6, "Omega": 24}


def build_xy_chain(lattice=None):
    """An XY chain with a three-spin term, in the field g."""
    return sf.parse("sum(-0.8*X0*X1 - 0.2*Y0*Y1 - k*X0*Z1*X2 - g*Z0)", lattice)
