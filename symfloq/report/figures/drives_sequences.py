"""The pulse diagram of a sequence."""

import numpy as np

from symfloq.algebra import Operator, Values, validate_values
from symfloq.algebra.coefficients.evaluation import PointEvaluator, VectorizedCoefficients
from symfloq.algebra.coefficients.monomials import TIME
from symfloq.algebra.coefficients.scalars import ONE
from symfloq.drives.sequences import Pulse, Sequence
from symfloq.report.figures import create_figure
from symfloq.report.figures.canvas import Canvas
from symfloq.report.figures.labels import format_formula, format_number

_MAX_CHANNELS = 8
_SAMPLE_COUNT = 65
_ARROW_STYLE = {"arrowstyle": "-|>", "color": "C3", "shrinkA": 0, "shrinkB": 0}


@create_figure.register
def plot_sequence(sequence: Sequence, values: Values = None) -> Canvas:
    """Draw one row for each group of words with equal coefficients. Constant ones are omitted.

    An instant pulse is an arrow, labeled with its coefficient. Without `values`, the symbols of the
    durations are 1 and all others are 0.
    """
    is_schematic = values is None and bool(sequence.parameters)
    if is_schematic:
        timing = {x for step in sequence.steps for x in Operator.from_value(step.duration).names}
        values = {name: float(name in timing) for name in sequence.parameters}
    numbers = validate_values(values, sequence.parameters, sequence.metadata.symbols)
    ends = np.cumsum([0, *sequence.evaluate_durations(PointEvaluator(numbers))])
    times = np.linspace(ends[:-1], ends[1:], _SAMPLE_COUNT, axis=1)
    is_pulse = np.array([isinstance(step, Pulse) for step in sequence.steps])
    channels = _sample_channels(sequence, numbers, times, is_pulse)
    figure = Canvas(7.5, 1.2 + 1.1 * len(channels))
    rows = figure.subplots(len(channels), sharex=True, squeeze=False)[:, 0]
    for axes, (label, samples) in zip(rows, channels, strict=True):
        amplitudes = samples[~is_pulse].ravel()
        axes.fill_between(times[~is_pulse].ravel(), amplitudes, alpha=0.6, edgecolor="C0")
        height, areas = np.abs(amplitudes).max() or 1, samples[is_pulse, 0]
        for time, area in zip(times[is_pulse, 0], areas, strict=True):
            if area:
                tip = time, height * area / np.abs(areas).max()
                axes.annotate("", tip, (time, 0), arrowprops=_ARROW_STYLE)
                side = "bottom" if area > 0 else "top"
                axes.text(
                    *tip,
                    rf"${format_number(area / np.pi, 3)}\pi$",
                    ha="center",
                    va=side,
                    fontsize=8,
                )
        axes.set(ylabel=label, ylim=(-1.45 * height, 1.45 * height))
        if not amplitudes.any():
            axes.set_yticks([])
    title = "Pulse sequence" + " (time symbols 1, other symbols 0)" * is_schematic
    note = "\n" r"An arrow $\theta$ in the row of $P$ is the pulse $e^{-i\theta P}$"
    rows[0].set_title(title + note * bool(is_pulse.any()), size="medium")
    rows[-1].set_xlabel("time $t$")
    return figure


def _sample_channels(
    sequence: Sequence, numbers: dict[str, float], times: np.ndarray, is_pulse: np.ndarray
) -> list[tuple[str, np.ndarray]]:
    """Return the labels and samples of the strongest channels, in the order of their words."""
    space, parts, metadata = Operator.align_operators(sequence.operators)
    words = sorted({word for part in parts for word in part if word}, key=lambda w: (len(w), w))
    samples = np.zeros((len(words), *times.shape))
    for index, part in enumerate(parts):
        if part and words:
            function = VectorizedCoefficients([part.get(w, {}) for w in words], [TIME], numbers)
            samples[:, index] = function(times[index]).real.T
    samples[np.abs(samples) < 1e-13 * np.abs(samples).max(axis=(0, 2), initial=0)[:, None]] = 0
    groups: dict[bytes, list[int]] = {}
    for index, row in enumerate(samples):
        if row[is_pulse].any() or np.ptp(row[~is_pulse]):
            groups.setdefault(row.tobytes(), []).append(index)
    strongest = sorted(groups.values(), key=lambda group: -np.abs(samples[group[0]]).max())
    return [
        (
            format_formula(Operator(space, {words[group[0]]: ONE}, metadata))
            + r"$\,+\,\cdots$" * (len(group) > 1),
            samples[group[0]],
        )
        for group in sorted(strongest[:_MAX_CHANNELS])
    ] or [("no pulse", np.zeros(times.shape))]
