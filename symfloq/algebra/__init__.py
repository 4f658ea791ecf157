"""Exact operators: words, coefficients, time functions, lattices, text, LaTeX and matrices."""

from symfloq.algebra.coefficients.values import Values, validate_values
from symfloq.algebra.constructors import Sm, Sp, Sx, Sy, Sz, X, Y, Z, abstract, fourier, t
from symfloq.algebra.lattices import (
    Chain,
    CompleteGraph,
    Graph,
    Honeycomb,
    Kagome,
    Lattice,
    Square,
    Triangular,
)
from symfloq.algebra.operator import Operator, anticommutator, commutator
from symfloq.algebra.parsing.parser import parse, parse_scalar
from symfloq.algebra.particles import Boson, Fermion, Transition
from symfloq.algebra.register import Register

__all__ = [
    "Boson",
    "Chain",
    "CompleteGraph",
    "Fermion",
    "Graph",
    "Honeycomb",
    "Kagome",
    "Lattice",
    "Operator",
    "Register",
    "Sm",
    "Sp",
    "Square",
    "Sx",
    "Sy",
    "Sz",
    "Transition",
    "Triangular",
    "Values",
    "X",
    "Y",
    "Z",
    "abstract",
    "anticommutator",
    "commutator",
    "fourier",
    "parse",
    "parse_scalar",
    "t",
    "validate_values",
]
