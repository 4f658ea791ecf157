"""The figure of an exact frame, and the panels that it shares with that of a learned frame."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from symfloq.drives.drive import Drive
from symfloq.evolution.floquet import ExactFrame
from symfloq.evolution.open_systems import OpenFloquetSolution
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_number, format_words
from symfloq.report.leading_terms import find_leading_terms

_MAX_TERMS = 6


@create_figure.register
def plot_exact_frame(frame: ExactFrame) -> Canvas:
    """Plot the largest terms of the kick, and the spectra of H(t) and of H_r."""
    left, right = (figure := Canvas(10, 4)).subplots(1, 2)
    draw_kick(left, frame.drive, frame.kick)
    if frame.frequency is None:
        draw_matrix(right, frame.drive.matrices[0], "$|H|$")
    else:
        times = choose_times(frame.drive)
        draw_spectra(
            right,
            times / frame.period,
            frame.drive.evaluate_hamiltonian(times),
            frame.hamiltonian[None],
        )
    return figure


def choose_times(drive: Drive) -> np.ndarray:
    """Return times inside every piece of the drive; fewer if the matrices are large."""
    count = max(160 if drive.register.dimension <= 64 else 32, 12 * drive.max_harmonic)
    pieces = [
        start + length * np.linspace(1e-6, 1 - 1e-6, 4 + int(count * length / drive.period))
        for start, length in zip(drive.breaks, drive.durations, strict=False)
    ]
    return np.concatenate(pieces)


def draw_kick(axes: Axes, drive: Drive, compute_kick: Callable[[np.ndarray], np.ndarray]) -> None:
    """Draw the largest terms of K: bars if it is static, else curves scaled by powers of ten."""
    if drive.frequency is None:
        terms = find_leading_terms(drive.register, compute_kick(np.zeros(1)), 2 * _MAX_TERMS)
        axes.barh([format_words(words) for words, _ in terms], [weights[0] for _, weights in terms])
        axes.invert_yaxis()
        axes.set(
            xlabel="coefficient",
            ylabel="term",
            title="Largest terms of $K$" if terms else "$K = 0$",
        )
        return
    terms = find_leading_terms(
        drive.register, compute_kick(times := choose_times(drive)), _MAX_TERMS
    )
    for words, curve in terms:
        exponent = int(np.log10(np.abs(terms[0][1]).max() / np.abs(curve).max()))
        suffix = rf"  $(\times {format_number(10.0**exponent, 2)})$" if exponent else ""
        axes.plot(times / drive.period, curve * 10.0**exponent, label=format_words(words) + suffix)
    axes.set(xlabel="$t/T$", ylabel="coefficient", title="Largest terms of $K(t)$", xlim=(0, 1))
    if terms:
        axes.legend(fontsize="small", ncols=2)


def draw_matrix(axes: Axes, matrix: np.ndarray, name: str) -> None:
    """Draw the magnitudes of a matrix's entries on a logarithmic scale."""
    exponents = np.log10(np.maximum(np.abs(matrix), 1e-300))
    image = axes.imshow(exponents, vmin=exponents.max() - 8, vmax=exponents.max(), cmap="Blues")
    axes.figure.colorbar(image, ax=axes, label=rf"$\log_{{10}}${name}")
    axes.set(title=f"The entries {name}", xlabel="column", ylabel="row")
    axes.locator_params(integer=True, nbins=10)


def draw_spectra(axes: Axes, phases: np.ndarray, bare: np.ndarray, dressed: np.ndarray) -> None:
    """Draw the eigenvalues of H and of H_r against `phases`, the fractions of the period."""
    width = 1.5 if bare.shape[-1] <= 16 else 0.5
    for matrices, name, style in ((bare, "$H(t)$", "C1-"), (dressed, "$H_r(t)$", "C0--")):
        levels = np.broadcast_to(np.linalg.eigvalsh(matrices), bare.shape[:2])
        # One line with NaN gaps: hundreds of line objects take longer to create than the frame.
        points = np.full((2, bare.shape[1], len(phases) + 1), np.nan)
        points[0, :, :-1], points[1, :, :-1] = phases, levels.T
        axes.plot(*points.reshape(2, -1), style, linewidth=width, label=name)
    axes.set(xlabel="$t/T$", ylabel="energy", title="Eigenvalues", xlim=(0, 1))
    axes.legend(ncols=2)


@create_figure.register
def plot_open_solution(solution: OpenFloquetSolution) -> Canvas:
    """Plot the eigenvalues of an open system's propagator, inside the unit circle."""
    axes = (figure := Canvas()).subplots()
    angles = np.linspace(0, 2 * np.pi, 200)
    axes.plot(np.cos(angles), np.sin(angles), color="gray", linewidth=0.8)
    axes.plot(solution.multipliers.real, solution.multipliers.imag, "o")
    axes.set(xlabel=r"Re $\lambda$", ylabel=r"Im $\lambda$", title="Floquet multipliers", aspect=1)
    return figure
