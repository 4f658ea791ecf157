"""The figure of a local frame."""

import math
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from symfloq.algebra import Operator
from symfloq.algebra.coefficients import scalars
from symfloq.algebra.spaces.words import Word
from symfloq.learning.local.drive import PeriodicSum, create_window
from symfloq.learning.local.frame import LocalFrame
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_formula, format_number

_KICK_WORD_COUNT, _HAMILTONIAN_WORD_COUNT = 6, 12
_SAMPLE_COUNT = 240


@create_figure.register
def plot_local_frame(frame: LocalFrame) -> Canvas:
    """Plot the largest words of K and of H_F, their weights by range, and the training history."""
    panels = (figure := Canvas(10, 7)).subplots(2, 2).ravel()
    window, fractions = create_window(frame.model), (np.arange(_SAMPLE_COUNT) + 0.5) / _SAMPLE_COUNT
    model = PeriodicSum(frame.model.substitute_values(frame.values), frame.frequency or 1, window)

    def format_word(word: Word) -> str:
        operator = Operator(window.space.local_space, {word: scalars.ONE})
        return format_formula(operator)

    for operator, name in ((frame.kick_operator, "$K$"), (frame.hamiltonian, "$H_F$")):
        part = PeriodicSum(operator, frame.frequency or 1, window)
        signs = window.encode_words(part.words)[1]
        samples = (signs[:, None] * part.evaluate_coefficients(math.tau * fractions))[1:]
        squares = (samples**2).mean(axis=1)
        order = np.argsort(-squares, kind="stable")
        if operator is frame.kick_operator:
            for row, style in zip(order[:_KICK_WORD_COUNT], cycle(["-", "--", ":"])):
                panels[0].plot(
                    fractions, samples[row], style, label=format_word(part.words[row + 1])
                )
        else:
            rows = order[:_HAMILTONIAN_WORD_COUNT]
            _draw_coefficients(
                panels[1], [format_word(part.words[row + 1]) for row in rows], samples[rows, 0]
            )
        reaches = window.compute_reaches(part.masks[1:], model.words, 2 * frame.reach + 1)
        norms = np.sqrt(np.bincount(reaches, squares))
        panels[2].semilogy(np.flatnonzero(norms), norms[norms > 0], "o-", label=name)
    panels[0].set(xlabel="$t/T$", ylabel="coefficient", title="Largest terms of $K$", xlim=(0, 1))
    if panels[0].lines:
        panels[0].legend(fontsize="small", ncols=2)
    panels[2].set(xlabel="range, in bonds of $H$", ylabel="norm per cell", title="Weight by range")
    panels[2].legend()
    panels[3].semilogy(np.maximum(frame.history, 1e-17), label="on the training words")
    panels[3].axhline(max(frame.residual, 1e-17), color="gray", linestyle=":", label="final check")
    panels[3].set(xlabel="step", ylabel="residual", title="Training")
    panels[3].legend()
    for axes in panels[2:]:
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
    figure.set_heading(
        f"Local frame of reach {frame.reach}, residual ${format_number(frame.residual, 3)}$",
        "" if frame.converged else f"NOT converged: {frame.failure}",
    )
    return figure


def _draw_coefficients(axes: Axes, labels: list[str], coefficients: np.ndarray) -> None:
    colors = np.where(coefficients > 0, "C3", "C0").tolist()
    axes.barh(range(len(labels)), abs(coefficients), color=colors, log=bool(labels))
    axes.set_yticks(range(len(labels)), labels, fontsize="small")
    if (magnitudes := abs(coefficients[coefficients != 0])).size:
        exponents = np.log10([magnitudes.min(), magnitudes.max()])
        axes.set_xlim(10 ** np.floor(exponents[0] - 0.2), 10 ** np.ceil(exponents[1] + 0.02))
    axes.invert_yaxis()
    axes.tick_params("x", which="minor", labelbottom=False)
    axes.set(
        xlabel="|coefficient|: red if positive, blue if negative",
        ylabel="term",
        title="Largest terms of $H_F$",
    )
