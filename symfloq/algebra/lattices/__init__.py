"""Lattices and graphs: their sites and bonds, and sums over them."""

from symfloq.algebra.lattices.complete import CompleteGraph
from symfloq.algebra.lattices.graph import Graph
from symfloq.algebra.lattices.lattice import Bond, Lattice, find_geometry
from symfloq.algebra.lattices.standard import (
    Chain,
    Honeycomb,
    Kagome,
    Square,
    Triangular,
    create_periodic_lattice,
)

LATTICE_TYPES: dict[str, type[Lattice]] = {
    cls.__name__.lower(): cls for cls in (Chain, Square, Triangular, Honeycomb, Kagome, Graph)
} | {"complete": CompleteGraph}
"""The class for each name in model files and saved lattices."""

__all__ = [
    "LATTICE_TYPES",
    "Bond",
    "Chain",
    "CompleteGraph",
    "Graph",
    "Honeycomb",
    "Kagome",
    "Lattice",
    "Square",
    "Triangular",
    "create_periodic_lattice",
    "find_geometry",
]
