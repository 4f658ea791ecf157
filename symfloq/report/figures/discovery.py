"""The figures of the evidence for a discovery."""

from typing import Any

import numpy as np
import sympy
from matplotlib.ticker import NullFormatter, ScalarFormatter

from symfloq.algebra.word_basis import WordBasis
from symfloq.discovery.blocks.calculus import GAP
from symfloq.discovery.blocks.discover import BlockDiscovery
from symfloq.discovery.brackets import FRAME_PARTS
from symfloq.discovery.result import Discovery, StrongDriveDiscovery
from symfloq.errors import InputError
from symfloq.regression.fitted_expressions import compile_expressions
from symfloq.regression.operator_fit import group_equal_columns
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import escape_mathtext, format_formula, format_name
from symfloq.report.figures.regression import MAX_PANELS, draw_partial_residuals, share_y_axis

_MARKERS = "osD^v"


@create_figure.register
def plot_discovery(discovery: Discovery | BlockDiscovery, kind: str | None = None) -> Canvas:
    """Plot one `kind` of evidence; by default the first for which the discovery has data.

    "kick" shows the learned and the discovered K(t), order by order. "laws" shows each term's
    amplitude against each parameter. "orders" shows the remainder after each order, the held-out
    errors and the certificate. For blocks "laws" shows the energy denominator, and for a strong
    drive the Bessel functions.
    """
    kinds = discovery.figure_kinds
    if kind is not None and kind not in kinds:
        raise InputError(f"this discovery has the figures {', '.join(kinds)}; got {kind!r}.")
    plot_laws: Any = _plot_amplitudes
    if isinstance(discovery, BlockDiscovery):
        plot_laws = _plot_denominator
    elif isinstance(discovery, StrongDriveDiscovery):
        plot_laws = _plot_sidebands
    return {"kick": _plot_kick, "laws": plot_laws, "orders": _plot_orders}[kind or kinds[0]](
        discovery
    )


def _plot_denominator(discovery: BlockDiscovery) -> Canvas:
    axes = (figure := Canvas(6.4, 4.4)).subplots()
    samples = {"random probes": discovery.responses, "this model": discovery.model_responses}
    for marker, (label, (left, right, ratios)) in zip(_MARKERS, samples.items(), strict=False):
        if len(ratios):
            axes.plot(left - right, ratios, marker, fillstyle="none", label=label)
    gaps = np.linspace(0.8, max(1.0, *np.abs(axes.get_xlim())), 200)
    gaps = np.concatenate([-gaps[::-1], [np.nan], gaps])
    response = discovery.formula.response
    label = f"discovered: {format_formula(response)}"
    axes.plot(gaps, compile_expressions((response,), (GAP,))(gaps)[0], "k", lw=1, label=label)
    axes.set(xlabel=r"$\Delta = E_a - E_b$, over the smallest gap", ylabel=r"$i K_{ab} / V_{ab}$")
    axes.set_title("The energy denominator in the learned generators")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _plot_sidebands(discovery: StrongDriveDiscovery) -> Canvas:
    axes, fit = (figure := Canvas(7.2, 4.4)).subplots(), discovery.sidebands
    grid = np.linspace(0, 1.05 * fit.indices.max(), 200)
    for harmonic, amplitudes in zip(fit.harmonics, fit.amplitudes.T, strict=True):
        if harmonic >= 0:
            color = f"C{harmonic}"
            axes.plot(grid, fit.law.evaluate(harmonic, grid), c=color, label=f"$m = {harmonic}$")
            for rows, fill in ((~fit.is_held_out, "full"), (fit.is_held_out, "none")):
                axes.plot(fit.indices[rows], amplitudes[rows], "o", c=color, fillstyle=fill)
    axes.set(xlabel="modulation index $z$", ylabel="amplitude of the harmonic $m$")
    law = format_formula(fit.law.to_sympy(*sympy.symbols("m z")))
    axes.set_title(f"Sidebands: learned (dots; hollow if held out) and {law} (lines)")
    axes.grid(alpha=0.3)
    axes.legend(loc="center left", bbox_to_anchor=(1.02, 0.5), frameon=False)
    return figure


def _plot_kick(discovery: Discovery) -> Canvas:
    frame, order, phases = discovery.frame, discovery.certified_order, np.linspace(0, 1, 201)
    assert frame is not None
    basis, times = WordBasis(frame.drive.register), phases * frame.period
    remainder = basis.compute_coefficients(frame.kick(times)).real
    figure = Canvas(max(4.0 * order, 6.0), 4.2)
    figure.suptitle("The kick: learned by the network (dots) and discovered (lines)")
    for n, axes in enumerate(figure.subplots(1, order, squeeze=False)[0], 1):
        term = basis.compute_coefficients(discovery.evaluate_term("kick", n, times)).real
        # Element 0 is the identity, which only changes a global phase.
        nonzero = (1 + np.flatnonzero(np.abs(term[:, 1:]).max(axis=0) > 1e-15)).tolist()
        groups = group_equal_columns(term, nonzero, np.full(term.shape[1], 1e-15))
        for marker, group in zip(_MARKERS, groups, strict=False):
            words = sum(sign * basis.get_operator(k) for k, sign in group.members)
            (line,) = axes.plot(phases, term[:, group.first_index], label=format_formula(words, 28))
            axes.plot(
                phases[::8], remainder[::8, group.first_index], marker, c=line.get_color(), ms=4
            )
        lower_orders = "".join(f" - K_{{{m}}}" for m in range(1, n))
        axes.set(
            xlabel="$t/T$", ylabel="coefficient", title=f"$K{lower_orders}$ against $K_{{{n}}}$"
        )
        axes.ticklabel_format(axis="y", scilimits=(-2, 3))
        axes.grid(alpha=0.3)
        if groups:
            axes.legend(ncols=2, fontsize="small")
        remainder = remainder - term
    return figure


def _plot_amplitudes(discovery: Discovery) -> Canvas:
    table, kick_terms = discovery.table, [term for term in discovery.terms if term.part == "kick"]
    assert table is not None
    orders = sorted({term.order for term in kick_terms})
    couplings, reference = list(discovery.couplings), np.array(list(discovery.couplings.values()))
    varied = [k for k, coupling in enumerate(couplings) if coupling != 1][:MAX_PANELS]
    figure = Canvas(2.3 * (len(varied) + 1) + 3.6, 2.4 * len(orders) + 0.6)
    figure.suptitle("Each term's amplitude: learned (dots; hollow if held out) and fitted (lines)")
    grid = figure.subplots(len(orders), len(varied) + 1, squeeze=False, sharex="col")
    for order, (*panels, last) in zip(orders, grid, strict=True):
        share_y_axis(panels)
        terms = [term for term in kick_terms if term.order == order]
        for index, (marker, term) in enumerate(zip(_MARKERS, terms, strict=False)):
            reference_value = table.evaluate(term.fit.law.expression, reference[:, None])[0]
            median = np.median(np.abs(term.fit.amplitudes))
            unit = reference_value if abs(reference_value) > 0.01 * median else median
            style: dict[str, Any] = {"marker": marker, "color": f"C{index}"}
            for k, axes in zip(varied, panels, strict=True):
                draw_partial_residuals(axes, table, term.fit, k, reference, unit, **style)
            amplitudes = np.abs(term.scan / unit * term.frequencies[0] ** order)
            label = f"{format_formula(term.words)}\n{format_formula(term.law * term.wave)}"
            last.loglog(term.frequencies, amplitudes, ls="", markersize=4, label=label, **style)
        power_law = (term.frequencies[0] / term.frequencies) ** order
        last.loglog(term.frequencies, power_law, "k", linewidth=1)
        last.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        last.set_xticks([float(f"{value:.2g}") for value in term.frequencies[[0, -1]]])
        last.yaxis.set_minor_formatter(NullFormatter())
        last.grid(alpha=0.3)
        last.legend(loc="center left", bbox_to_anchor=(1.02, 0.5), frameon=False, fontsize=9)
        for axes in (*panels[:1], last):
            axes.set_ylabel(f"$K_{{{order}}}$, relative")
    for axes, name in zip(grid[-1], [*(couplings[k] for k in varied), "frequency"], strict=True):
        axes.set_xlabel(format_name(name))
    return figure


def _plot_orders(discovery: Discovery | BlockDiscovery) -> Canvas:
    figure = Canvas(10 if discovery.remainders else 6.4, 4.4)
    status = str(discovery.certificate).partition("\n")[0]
    figure.suptitle(escape_mathtext(status[:1].upper() + status[1:]))
    *panels, last = figure.subplots(1, 1 + bool(discovery.remainders), squeeze=False)[0]
    for marker, part, name in zip(_MARKERS, FRAME_PARTS, ("$K$", "effective $H$"), strict=False):
        for axes in panels:
            axes.semilogy(np.maximum(discovery.remainders[part], 1e-16), marker + "-", label=name)
            axes.set(title="Remainder of the learned frame", xlabel="order $n$")
        fits = [fit for fit in discovery.readings if fit.part == part]
        errors = [max(fit.error, 1e-16) for fit in fits]
        label = name + " (polished frames)" * any(fit.polished for fit in fits)
        last.semilogy([fit.order for fit in fits], errors, marker + "-", label=label)
    last.set(title="Misfit on a held-out probe model", xlabel="order $n$")
    last.set(xlim=(0.5, max(discovery.certified_order, 1) + 0.5), ylim=(1e-15, 1))
    for axes in (*panels, last):
        axes.locator_params("x", integer=True, nbins=10, min_n_ticks=1)
        axes.set_ylabel("relative RMS")
        axes.grid(alpha=0.3)
        axes.legend()
    return figure
