"""Figures of expansions and Schrieffer-Wolff transformations, order by order."""

from typing import Any

import numpy as np

from symfloq.algebra import Lattice, Values
from symfloq.expansion.blocks.checking import SpectrumCheck
from symfloq.expansion.blocks.diagonalization import BlockDiagonalization
from symfloq.expansion.blocks.number_operator import to_ladder_sum
from symfloq.expansion.checking import Check
from symfloq.expansion.open_systems import LindbladianExpansion
from symfloq.expansion.series import Expansion
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import escape_mathtext


@create_figure.register
def plot_check(check: Check) -> Canvas:
    """Plot the error after each order, with the best order marked."""
    axes = (figure := Canvas()).subplots()
    per_period = np.maximum(np.array(check.errors) * check.period, 1e-16)
    axes.semilogy(per_period, "o-", label="after one period")
    axes.semilogy(np.maximum(check.evolution_errors, 1e-16), "s--", label="within the period")
    if check.useful:
        best = check.best_order
        axes.plot(best, per_period[best], "k*", markersize=15, label="best order")
    suffix = f"\non {escape_mathtext(check.lattice)}" if check.lattice else ""
    title = f"Error against the exact solution{suffix}"
    axes.set(xlabel="order $n$", ylabel=r"$\Vert U_n - U \Vert$")
    axes.set_title(title if check.useful else "The series does not converge at these values")
    axes.locator_params("x", integer=True, nbins=10)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


@create_figure.register
def plot_lindbladian_expansion(expansion: LindbladianExpansion, values: Values = None) -> Canvas:
    """Plot the error after each order at `values`."""
    return plot_check(expansion.check(values))


@create_figure.register
def plot_expansion(expansion: Expansion, values: Values = None) -> Canvas:
    """Plot the error after each order at `values` or, without them, each order's word counts."""
    if values is not None:
        return plot_check(expansion.check(values))
    axes = (figure := Canvas()).subplots()
    orders = range(expansion.order + 1)
    lengths = [
        [len(word) for word in expansion.hamiltonian_term(n).get_basis_terms()] for n in orders
    ]
    totals = np.zeros(len(orders))
    for length in sorted({length for row in lengths for length in row}):
        counts = [row.count(length) for row in lengths]
        axes.bar(orders, counts, bottom=totals, label=f"{length}-body" if length else "constant")
        totals += counts
    axes.set(
        xlabel="order $n$", ylabel="number of terms", title="Terms of the effective Hamiltonian"
    )
    axes.locator_params(integer=True, nbins=10)
    if totals.any():
        axes.legend()
    return figure


@create_figure.register
def plot_spectrum_check(check: SpectrumCheck) -> Canvas:
    """Plot the error of the spectrum after each order, with the best order marked."""
    axes = (figure := Canvas()).subplots()
    errors = np.maximum(check.errors, 1e-16)
    axes.semilogy(errors, "o-", label=f"largest of {check.level_count} levels")
    axes.plot(check.best_order, errors[check.best_order], "k*", markersize=15, label="best order")
    suffix = f"\non {escape_mathtext(check.lattice)}" if check.lattice else ""
    axes.set(
        xlabel="order $n$", ylabel="energy error", title=f"Error against the exact spectrum{suffix}"
    )
    axes.locator_params("x", integer=True, nbins=10)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


@create_figure.register
def plot_diagonalization(
    result: BlockDiagonalization,
    values: Values = None,
    lattice: Lattice | None = None,
    boson_levels: Any = None,
) -> Canvas:
    """Plot the error after each order at `values` or, without them, each order's word count."""
    if values is not None:
        return plot_spectrum_check(result.check(values, lattice, boson_levels))
    axes = (figure := Canvas()).subplots()
    orders = range(result.order + 1)
    axes.bar(orders, [len(to_ladder_sum(result.hamiltonian_term(n)).words) for n in orders])
    axes.set(
        xlabel="order $n$", ylabel="number of terms", title="Terms of the effective Hamiltonian"
    )
    axes.locator_params(integer=True, nbins=10)
    return figure
