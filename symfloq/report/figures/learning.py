"""The figure of a learned frame."""

import numpy as np
from matplotlib.axes import Axes

from symfloq.learning import LearnedFrame
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.evolution import choose_times, draw_kick, draw_matrix, draw_spectra
from symfloq.report.figures.labels import format_number


@create_figure.register
def plot_learned_frame(frame: LearnedFrame) -> Canvas:
    """Plot the kick, the spectra, the remaining time dependence and the training history."""
    panels = (figure := Canvas(10, 7)).subplots(2, 2).ravel()
    draw_kick(panels[0], frame.drive, frame.kick)
    if frame.frequency is None:
        draw_matrix(panels[1], frame.drive.matrices[0], "$|H|$")
        draw_matrix(panels[2], frame.hamiltonian, "$|H_r|$")
    else:
        times = choose_times(frame.drive)
        phases, bare, dressed = (
            times / frame.period,
            frame.drive.evaluate_hamiltonian(times),
            frame.dressed(times),
        )
        draw_spectra(panels[1], phases, bare, dressed)
        deviations = bare - np.trapezoid(bare, phases, axis=0), dressed - frame.hamiltonian
        _draw_deviations(panels[2], phases, *deviations)
    _draw_history(panels[3], frame)
    failure = "" if frame.converged else f"NOT converged: {frame.failure}"
    figure.set_heading(f"Learned frame, residual ${format_number(frame.residual, 2)}$", failure)
    return figure


def _draw_deviations(axes: Axes, phases: np.ndarray, bare: np.ndarray, dressed: np.ndarray) -> None:
    for deviations, name, style in ((bare, "$H$", "C1-"), (dressed, "$H_r$", "C0-")):
        norms = np.linalg.norm(deviations, axis=(1, 2)) / np.sqrt(bare.shape[-1])
        axes.semilogy(phases, np.maximum(norms, 1e-17), style, label=name)
    axes.set(xlabel="$t/T$", ylabel="distance from the mean", title="Time dependence", xlim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend()


def _draw_history(axes: Axes, frame: LearnedFrame) -> None:
    axes.semilogy(np.maximum(frame.history, 1e-17), "o-" if len(frame.history) < 50 else "-")
    if frame.recipe != "paper":  # the paper's loss is not the residual that the tolerance bounds
        axes.axhline(frame.tolerance, color="gray", linestyle=":", label="tolerance")
        axes.legend()
    axes.set(xlabel="step", ylabel=r"$\sqrt{\mathrm{loss}}$, relative to $K = 0$", title="Training")
    axes.locator_params("x", integer=True, nbins=10)
    axes.grid(alpha=0.3)
