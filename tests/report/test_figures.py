"""The registry of plot functions, `ax=`, labels and legends, and the lines of a phase diagram."""

import pkgutil
import re
import subprocess
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import sympy
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

import symfloq as sf
from symfloq.models import KnownLine
from symfloq.report import figures
from symfloq.report.figures import labels
from symfloq.report.leading_terms import find_leading_terms

SAMPLES = Path(__file__).parents[1] / "samples"
NO_FIGURE = sorted(
    path.name
    for path in SAMPLES.iterdir()
    if path.name.startswith(
        ("operator", "number-operator", "formula", "block-formula", "certified-")
    )
)
VALUES, TIMES = {"A": 0.8, "g": 0.3, "w": 20}, np.linspace(0, 2, 21)
UNTYPESET = re.compile(r"Omega|Delta|kappa|_|\*|\de[-+]\d|\b[XYZK]\d")


def test_plot_functions_are_in_module_named_after_result_package():
    for module in pkgutil.iter_modules(figures.__path__):
        import_module(f"{figures.__name__}.{module.name}")
    registry = dict(figures.create_figure.registry)
    del registry[object]
    assert registry
    for result_type, function in registry.items():
        library, package = result_type.__module__.split(".")[:2]
        expected = "sweeps" if library == "xarray" else package
        assert f"{function.__module__}_".startswith(f"{figures.__name__}.{expected}_")


@pytest.mark.parametrize("name", NO_FIGURE)
def test_result_without_figure_is_refused(name):
    with pytest.raises(sf.InputError, match="there is no figure"):
        sf.plot(sf.load(SAMPLES / name))


def create_evolution():
    model = sf.parse("Z0*Z1 + cos(5*t)*X0")
    return sf.evolve_state([model, sf.expand(model, 1)], "00", TIMES, observables={"m": sf.Z(0)})


CASES = {
    path.name: (partial(sf.load, path), [VALUES] * path.name.startswith("lindbladian"))
    for path in sorted(SAMPLES.glob("*-1.*"))
    if path.name not in NO_FIGURE
} | {
    "discovery laws": (partial(sf.load, SAMPLES / "discovery-1.json"), ["laws"]),
    "discovery orders": (partial(sf.load, SAMPLES / "discovery-1.json"), ["orders"]),
    "evolution": (create_evolution, []),
    "quasienergies": (
        lambda: sf.sweep_quasienergies(sf.parse("Z0 + cos(w*t)*X0"), {"w": 1 + TIMES}),
        [],
    ),
    "design": (
        lambda: sf.design_drive(
            sf.sequence([(sf.parse("A*X0"), 0.01), (sf.Z(0), 0.01)]),
            sf.X(0) + sf.Z(0) / 2,
            {"A": (0, 3)},
        ),
        [],
    ),
}


def count_covered_points(axes):
    """Count the vertices and midpoints of the curves that lie under the legend."""
    count = 0
    for line in axes.lines:
        if line.get_transform() is axes.transData:
            points = axes.transData.transform(line.get_xydata())
            if line.get_linestyle() != "None":
                points = np.concatenate([points, (points[1:] + points[:-1]) / 2])
            box = Bbox.intersection(axes.get_legend().get_window_extent(), axes.bbox)
            count += box.count_contains(points) if box else 0
    return count


def has_label(axes, name):
    """An axis needs no label if it has no ticks, or shares the label of another panel."""
    siblings = getattr(axes, f"get_shared_{name}_axes")().get_siblings(axes)
    has_ticks = len(getattr(axes, f"get_{name}ticks")())
    return not has_ticks or any(getattr(other, f"get_{name}label")() for other in siblings)


@pytest.mark.parametrize(("create_result", "arguments"), CASES.values(), ids=CASES)
def test_figure_has_labels_and_draws_into_given_axes(create_result, arguments):
    figure = sf.plot(result := create_result(), *arguments)
    figure.draw_without_rendering()
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    for axes in panels:
        assert axes.has_data() and has_label(axes, "x") and has_label(axes, "y")
        assert not (axes.get_legend() and count_covered_points(axes))
    for text in figure.findobj(Text):
        assert not UNTYPESET.search(re.sub(r"\$.*?\$", "", text.get_text()))
    for count in {1, len(panels)}:
        targets = (user_figure := Figure()).subplots(count + 1)
        ax = targets[0] if count == 1 else targets[:count]
        assert sf.plot(result, *arguments, ax=ax) is user_figure
        assert targets[count - 1].get_xlabel() and not targets[count].has_data()
        for actual, expected in zip(targets[:count], panels, strict=False):
            assert actual.get_ylabel() == expected.get_ylabel()
            assert len(actual.collections) == len(expected.collections)
            for first, second in zip(actual.lines, expected.lines, strict=True):
                np.testing.assert_array_equal(first.get_xydata(), second.get_xydata())
        assert bool(targets[0].get_legend()) == bool(figure.legends or panels[0].get_legend())


def test_invalid_axes_are_refused():
    lattice, axes = sf.Chain(3), Figure().subplots()
    for ax in ("left", [], [axes, None], axes.figure, 1.5):
        with pytest.raises(sf.InputError, match="ax must be a matplotlib Axes"):
            sf.plot(lattice, ax=ax)
    with pytest.raises(sf.InputError, match="the same Axes twice"):
        sf.plot(lattice, ax=[axes, axes])
    with pytest.raises(sf.InputError, match="color"):
        sf.plot(lattice, ax=axes, color="red")
    assert sf.plot(lattice) is not axes.figure and not axes.has_data()


def test_grid_parameter_may_be_named_ax():
    data = sf.load(SAMPLES / "sweep-1.nc").rename(kappa="ax")
    assert sf.plot(data, ax=0.1).get_suptitle() == "$a_{x}$ = $0.1$"


def test_failure_is_shown_on_given_axes():
    result = replace(sf.load(SAMPLES / "heating-rate-1.json"), failure="the $size$ is too small")
    sf.plot(result, ax=(axes := Figure().subplots()))
    assert axes.get_title() == r"NOT a rate: the \$size\$ is too small"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Omega", r"$\Omega$"),
        ("Delta_1", r"$\Delta_{1}$"),
        ("omega_drive", r"$\omega_{\mathrm{drive}}$"),
        (r"\tilde{J}", r"$\tilde{J}$"),
        ("hopping", "hopping"),
        ("Z0*Z1", "Z0*Z1"),
        ("a$b$%", r"a\$b\$%"),
        (r"\input{x}", r"\input{x}"),
    ],
)
def test_name_is_typeset_or_stays_text(name, expected):
    assert labels.format_name(name) == expected


def test_measurement_is_rounded_to_its_error():
    assert labels.format_measurement(-3.08392444, 3.1e-5) == r"-3.083924 \pm 0.000031"
    assert labels.format_measurement(8.891e-7, 2e-8) == r"(8.89 \pm 0.20)\times 10^{-7}"


@pytest.mark.parametrize("operator", ["Z0", "Sz(0, spin=1)", "cdag(0)*c(0)", "bdag(0)*b(0)"])
def test_largest_term_is_not_the_identity(operator):
    model = sf.parse(operator).truncate_bosons(3)
    matrix = model.matrix() + 50 * np.eye(model.register.dimension)
    ((words, weights),) = find_leading_terms(model.register, matrix[None], 5)
    assert words == (model,) and weights == pytest.approx([1])


def test_plotting_expansion_imports_no_unrelated_library():
    script = """
import sys, symfloq as sf
sf.plot(sf.expand(sf.models.two_spin(), 1))
assert not {"torch", "sklearn", "numba", "xarray"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_known_line_is_evaluated_for_constant_and_plain_symbols():
    diagram = sf.load(SAMPLES / "diagram-1.nc")
    x_name, y_name = diagram.labels.dims
    height = float(diagram.labels[y_name].mean())
    for slope in (0, 0.01):
        line = KnownLine("line", y_name, height + slope * sympy.Symbol(x_name))
        x, y = sf.plot(diagram, [line]).axes[0].lines[-1].get_data()
        assert len(x) == 200
        np.testing.assert_allclose(y, height + slope * x)
