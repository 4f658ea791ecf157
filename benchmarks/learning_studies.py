"""The studies of Michishita's paper, for its own recipe and for the default one, with figures."""

import argparse
from functools import cache
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy.linalg import expm

import symfloq as sf
from benchmarks import learning, section
from benchmarks.learning import PAPER, PAPER_STEPS, TWO_SPIN, compute_kick_error

WIDTHS = (2, 4, 8, 16, 64, 256)
PAPER_FREQUENCIES = (20, 4, 2)
LOSS = r"$\sqrt{\mathrm{loss}}$, relative to $K = 0$"


def train_two_spin(frequency=20, seed=0, **options):
    return learning.train_frame(TWO_SPIN, PAPER | {"Omega": frequency}, seed, **options)


@cache
def train_paper_frames(quick, width_steps):
    """By frequency, and by width and seed. One pool, with the long runs first, keeps cores busy."""
    runs = {f: {"frequency": f, "steps": 50 if quick else PAPER_STEPS} for f in PAPER_FREQUENCIES}
    for width, seed in product(WIDTHS, range(1 if quick else 2)):
        runs[width, seed] = {"width": width, "seed": seed, "steps": 20 if quick else width_steps}
    jobs = (delayed(train_two_spin)(recipe="paper", **options) for options in runs.values())
    return dict(zip(runs, Parallel(-1, batch_size=1)(jobs), strict=True))


def save_figure(figure, name, quick):
    figure.savefig(section.get_figure_directory(quick) / f"learning_{name}.png", dpi=100)


def compute_series_residual(kick, frequency):
    """The RMS time variation of H_r over that of H, in the frame of a truncated series."""
    values, times = PAPER | {"Omega": frequency}, np.arange(129) / 129 * 2 * np.pi / frequency
    bare, kicks = (part.subs(values).lambdify([sf.t])(times) for part in (TWO_SPIN, kick))
    frames = expm(1j * kicks)
    rates = 1j * frequency * np.fft.fftfreq(129, 1 / 129)[:, None, None]
    derivatives = np.fft.ifft(rates * np.fft.fft(frames, axis=0), axis=0)
    dressed = (frames @ bare + 1j * derivatives) @ frames.conj().swapaxes(1, 2)
    return float(np.linalg.norm(dressed - dressed.mean(0)) / np.linalg.norm(bare - bare.mean(0)))


def compare_widths(quick, width_steps):
    """The minimum and maximum residual over seeds, as in the paper's Figures 2 and S1."""
    paper = {
        run: f for run, f in train_paper_frames(quick, width_steps).items() if type(run) is tuple
    }
    default = {
        (w, s): train_two_spin(seed=s, width=w)
        for w, s in product(WIDTHS, range(2 if quick else 5))
    }
    figure, columns = Figure((10, 4), layout="constrained"), {}
    titles = f"The paper's recipe, first {paper[2, 0].steps} steps", "The default recipe"
    for axes, title, frames in zip(figure.subplots(1, 2), titles, (paper, default), strict=True):
        count = len(frames) // len(WIDTHS)
        for (width, seed), frame in frames.items():
            label = None if seed else f"width {width}"
            axes.semilogy(frame.history, f"C{WIDTHS.index(width)}", linewidth=0.9, label=label)
        axes.set(xlabel="step", ylabel=LOSS, title=f"{title}, {count} seeds")
        residual_table = np.reshape(
            [frame.residual for frame in frames.values()], (len(WIDTHS), count)
        )
        columns[title] = [[row.min(), row.max()] for row in residual_table]
    axes.legend(ncols=2)
    save_figure(figure, "width", quick)
    for k, width in enumerate(WIDTHS):
        yield {"width": width} | {title: column[k] for title, column in columns.items()}


def draw_eigenvalues(paper):
    """The paper's Figures 3, S7 and S8, each level less its mean."""
    figure = Figure((11, 7), layout="constrained")
    panels = figure.subplots(3, 3, sharex=True)
    phases = (np.arange(200) + 0.5) / 200
    for row, frequency in zip(panels, PAPER_FREQUENCIES, strict=True):
        frame = train_two_spin(frequency)
        times = phases * frame.period
        spectra = {
            "$H(t)$": TWO_SPIN.subs(PAPER | {"Omega": frequency}).lambdify([sf.t])(times),
            "$H_r(t)$, the paper's recipe": paper[frequency].dressed(times),
            "$H_r(t)$, the default recipe": frame.dressed(times),
        }
        for axes, (name, matrices) in zip(row, spectra.items(), strict=True):
            levels = np.linalg.eigvalsh(matrices)
            axes.plot(phases, levels - levels.mean(axis=0), linewidth=1)
            axes.set_title(f"{name}, Ω = {frequency}", loc="right", fontsize="medium")
    figure.supxlabel("$t/T$")
    figure.supylabel("eigenvalues less their means")
    return figure


def compare_residuals(quick, width_steps):
    """The residual against Ω, as in the paper's Figures S3 and S6."""
    paper = {f: train_paper_frames(quick, width_steps)[f] for f in PAPER_FREQUENCIES}
    save_figure(draw_eigenvalues(paper), "eigenvalues", quick)
    figure = Figure((10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    frequencies = np.geomspace(1.5, 40, 6 if quick else 60)
    kicks = [sf.expand(TWO_SPIN, order).kick for order in (1, 2, 3)]
    for order, kick in enumerate(kicks, 1):
        curve = [compute_series_residual(kick, frequency) for frequency in frequencies]
        left.loglog(frequencies, curve, label=f"Magnus order {order}")
    left.loglog(list(paper), [f.residual for f in paper.values()], "ks", label="the paper's recipe")
    left.loglog(
        frequencies, [train_two_spin(f).residual for f in frequencies], "C3.", label="the default"
    )
    left.set(xlabel="Ω", ylabel="residual", title="The time dependence that remains")
    left.set_xticks([2, 4, 10, 20, 40], [2, 4, 10, 20, 40])
    left.set_xticks([], minor=True)
    left.legend(loc=(0.03, 0.47), fontsize="small", ncols=2)
    for k, (frequency, paper_frame) in enumerate(paper.items()):
        frame, exact = train_two_spin(frequency), sf.floquet(TWO_SPIN, PAPER | {"Omega": frequency})
        for run, style, label in (
            (paper_frame, f"C{k}-", f"Ω = {frequency}"),
            (frame, f"C{k}o--", None),
        ):
            right.loglog(1 + np.arange(run.steps + 1), run.history, style, label=label, lw=1)
        series = [compute_series_residual(kick, frequency) for kick in kicks]
        errors = [compute_kick_error(run, exact) for run in (paper_frame, frame)]
        row = {
            "Ω": frequency,
            "Magnus orders 1; 2; 3": series,
            "the paper's recipe": paper_frame.residual,
        }
        yield row | {"the default": frame.residual, "their errors in K": errors}
    right.set(
        xlabel="1 + step", ylabel=LOSS, title="The paper's recipe (lines), the default (dots)"
    )
    right.legend()
    save_figure(figure, "frequency", quick)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--width-steps", type=int, default=500, help="the paper itself takes 8000")
    section.main([compare_widths, compare_residuals], ["torch"], parser)
