"""`plot`, and the registry of plot functions.

The plot functions for the results of `symfloq.NAME` are in the modules `NAME` and `NAME_*` of this
package, and register themselves by the type of their first parameter. A module is imported when
such a result is first plotted, so no figure loads the libraries of unrelated results.
"""

from annotationlib import Format
from collections.abc import Callable
from functools import singledispatch
from importlib import import_module
from inspect import signature
from numbers import Real
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from symfloq.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from symfloq.report.figures.canvas import Canvas


@singledispatch
def create_figure(result: Any, *arguments: Any, **options: Any) -> Canvas:
    """Dispatch to the plot function that is registered for the type of `result`."""
    raise InputError(f"there is no figure for a {type(result).__name__}.")


def plot(result: Any, *arguments: Any, ax: Any = None, **options: Any) -> Figure:
    """Plot a result.

    Args:
        result: A lattice, frame, expansion, check, discovery, fit, ground state, spectrum, sweep,
            phase diagram, critical point or line, floating phase or boundary formula.
        *arguments: Arguments of that result's figure: `values` for an expansion, `kind` for a
            discovery, `by` for a spectrum, `lines` for a phase diagram.
        ax: The matplotlib Axes to draw the main panel in, or a sequence of them for the panels in
            reading order. By default a new figure has all panels.
        **options: The same by name or, for a sweep or a phase diagram, the parameter values at
            which to slice the grid.

    Returns:
        The figure of `ax`, or a new matplotlib figure that is not registered with pyplot.

    Raises:
        InputError: If `result` has no figure, or its figure does not accept an argument.
    """
    from symfloq.report.figures.canvas import redirect_panels

    if isinstance(ax, Real) and type(result).__name__ in ("Dataset", "PhaseDiagram"):
        ax, options = None, options | {"ax": ax}  # The value of a grid parameter of that name.
    for base in type(result).__mro__:
        # A sweep is an xarray dataset: the only result whose class is not defined in symfloq.
        match base.__module__.replace("xarray", "symfloq.sweeps", 1).split("."):
            case ["symfloq", package, *_]:
                for module in iter_modules(__path__):
                    if f"{module.name}_".startswith(f"{package}_"):
                        import_module(f"{__name__}.{module.name}")
    with redirect_panels(ax):
        plot_result = create_figure.dispatch(type(result))
        return call_plot_function(plot_result, result, *arguments, **options).finish_figure()


def call_plot_function[Result](
    plot_result: Callable[..., Result], result: Any, /, *arguments: Any, **options: Any
) -> Result:
    """Call a plot function, or raise `InputError` with its options if it rejects an argument."""
    expected = signature(plot_result, annotation_format=Format.STRING)  # `Figure` is not imported
    try:
        expected.bind(result, *arguments, **options)
    except TypeError as error:
        names = [
            "the grid's parameters" if parameter.kind is parameter.VAR_KEYWORD else parameter.name
            for parameter in list(expected.parameters.values())[1:]
        ]
        raise InputError(
            f"plot of {type(result).__name__}: {error}. Its options are: "
            f"{', '.join([*names, 'ax'])}. Change the returned figure to style it."
        ) from None
    return plot_result(result, *arguments, **options)
