"""The figure of a lattice."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from symfloq.algebra.lattices import Graph, Lattice
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas

_PREVIEW_CELL_COUNT = 4
"""The unit cells along each direction that are drawn of an infinite lattice."""
_MAX_LABELED_SITES = 80
_LABEL_STYLE: dict[str, Any] = {"fontsize": 7, "bbox": {"color": "white", "alpha": 0.8, "pad": 0}}
_EDGE_BOND_FRACTION = 0.4
"""The part of a bond across a periodic edge that is drawn at each of its ends."""


@create_figure.register
def plot_lattice(lattice: Lattice, neighbor_order: int = 1) -> Canvas:
    """Draw the sites, colored by sublattice, and the bonds. Those across an edge are dashed."""
    title = repr(lattice)
    if lattice.shape is None:
        lattice = type(lattice)(_PREVIEW_CELL_COUNT)  # type: ignore[call-arg, arg-type]
    sites, is_graph = lattice.sites, isinstance(lattice, Graph)
    points = _project_to_plane(lattice.positions)
    if is_circle := is_graph and "positions" not in lattice.arguments:
        angles = np.pi / 2 - 2 * np.pi * np.arange(len(sites)) / len(sites)
        points = np.column_stack([np.cos(angles), np.sin(angles)])
    point_by_site = dict(zip(sites, points, strict=True))
    inner_segments, edge_segments = [], []
    for first, second, displacement in lattice.list_bonds(neighbor_order):
        start, end = point_by_site[first], point_by_site[second]
        step = _project_to_plane(np.array([displacement], dtype=float))[0]
        if is_graph or np.allclose(start + step, end):
            inner_segments.append([start, end])
        else:
            stub = _EDGE_BOND_FRACTION * step
            edge_segments += [[start, start + stub], [end, end - stub]]
    figure = Canvas(6.4, 4.8 if np.ptp(points[:, 1]) else 1.8)
    axes = figure.subplots()
    for segments, style in ((inner_segments, "solid"), (edge_segments, "dashed")):
        axes.add_collection(LineCollection(segments, colors="0.55", linestyles=style, zorder=1))
    colors = [f"C{lattice.get_sublattice(site)}" for site in sites]
    axes.scatter(points[:, 0], points[:, 1], c=colors, s=min(60, 6000 / len(sites)), zorder=2)
    if len(sites) <= _MAX_LABELED_SITES:
        for site, point in point_by_site.items():
            label = ",".join(map(str, site))
            axes.annotate(label, point, (5, 4), textcoords="offset points", **_LABEL_STYLE)
    axes.set(title=title, xlabel="$x$", ylabel="$y$")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)
    if is_circle:
        axes.set_axis_off()
    return figure


def _project_to_plane(points: np.ndarray) -> np.ndarray:
    """Return (N, 2) from (N, 1 to 3). A third coordinate is drawn obliquely."""
    return points @ np.array([[1, 0], [0, 1], [0.4, 0.3]])[: points.shape[1]]
