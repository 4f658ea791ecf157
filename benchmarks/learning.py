"""The learner against its targets: accuracy, the paper's recipe, resonances, size and families."""

import itertools
import warnings
from functools import cache, partial

import numpy as np
import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.measure import compare, measure
from symfloq import X, Y, Z, t

TWO_SPIN = sf.models.two_spin()
PAPER = {"xi": 0.2, "Jz": 1, "Jx": 0.7, "hz": 0.5, "Omega": 20}
PAPER_STEPS, QUICK_STEPS = 8000, 300
xi, Omega = sympy.symbols("xi Omega")


def build_generic(seed, sites=2):
    """Every word with a random weight: the static part of size 1.5, and two harmonics."""
    rng = np.random.default_rng(seed)
    letters = itertools.product([lambda site: 1, X, Y, Z], repeat=sites)
    words = [sympy.prod(letter(i) for i, letter in enumerate(word)) for word in letters][1:]

    def draw_operator():
        weights = rng.normal(size=len(words))
        weights = (weights / np.linalg.norm(weights)).round(3).tolist()
        return sum(weight * word for weight, word in zip(weights, words, strict=True))

    harmonics = [function(m * Omega * t) / m for m in (1, 2) for function in (sympy.sin, sympy.cos)]
    return 1.5 * draw_operator() + xi * sum(function * draw_operator() for function in harmonics)


def build_ring(sites):
    """The paper's couplings on a ring."""
    term = Z(0) * Z(1) + 0.7 * X(0) * X(1) + 0.5 * Z(0) + xi * sympy.sin(Omega * t) * X(0)
    return -sf.Chain(sites).sum(term)


def sample_times(frame):
    return frame.period * (np.arange(101) + 0.37) / 101


def compute_kick_error(frame, exact):
    kicks = exact.kick(sample_times(exact))
    return float(np.abs(frame.kick(sample_times(exact)) - kicks).max() / np.abs(kicks).max())


def train_frame(model=TWO_SPIN, values=PAPER, seed=0, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.NotConvergedWarning)
        return sf.learn(model, values, seed, progress=False, **options)


@cache
def run_paper_recipe(steps):
    """The paper's recipe, with its time scaled to all its steps."""
    train_frame(recipe="paper", steps=2)  # Exclude import time.
    return measure(partial(train_frame, recipe="paper", steps=steps)).scale_time(
        PAPER_STEPS / steps
    )


def compare_recipes(quick):
    """`two-spin` at Ω = 20: the default, as the median of nine seeds, and the paper's recipe."""
    exact, paper = (
        sf.floquet(TWO_SPIN, PAPER),
        run_paper_recipe(QUICK_STEPS if quick else PAPER_STEPS),
    )
    runs = [measure(partial(train_frame, seed=seed), budget=0) for seed in range(9)]
    measurement = sorted(runs, key=lambda run: run.seconds)[4]
    errors = [compute_kick_error(run.result, exact) for run in (measurement, paper)]
    agree = errors[0] < 1e-6 and errors[1] < (1 if quick else 0.1)
    row = compare(measurement, "the paper's recipe", paper, agree)
    row |= {"steps": [measurement.result.steps, paper.result.steps], "error in K": errors}
    yield row | {"target": 100, "met": row.get("ratio", 0) >= 100}


def measure_accuracy(quick):
    """The worst of ten seeds. The targets are 1e-6 in K, and a polished residual of 1e-12."""
    for name, frequency in itertools.product(("the paper's", "random"), (10, 20)):
        errors, polished = [], []
        for seed in range(1 if quick else 10):
            model = TWO_SPIN if name != "random" else build_generic(100 + seed)
            values = (PAPER if name != "random" else {"xi": 0.5}) | {"Omega": frequency}
            errors.append(
                compute_kick_error(train_frame(model, values, seed), sf.floquet(model, values))
            )
            polished.append(train_frame(model, values, seed, polish=True).residual)
        row = {"model": name, "Ω": frequency, "error in K": max(errors)}
        met = max(errors) < 1e-6 and max(polished) < 1e-12
        yield row | {"polished residual": max(polished), "met": met}


def scan_resonances(quick):
    """Ten seeds at each of ten frequencies from 20 to 1.5. The target is the evolution within 1e-5
    for nine seeds at every frequency, and no failure unreported."""
    frequencies = (20, 2) if quick else (20, 10, 6, 4, 3, 2.5, 2.2, 2, 1.7, 1.5)
    seeds = range(1 if quick else 10)
    for name, strength in itertools.product(("the paper's", "random"), (0.2, 1, 2)):
        models = [TWO_SPIN if name != "random" else build_generic(200 + seed) for seed in seeds]
        errors, converged = np.empty((2, len(frequencies), len(seeds)))
        for k, frequency in enumerate(frequencies):
            values = (PAPER if name != "random" else {}) | {"Omega": frequency, "xi": strength}
            for seed, model in enumerate(models):
                frame, exact = train_frame(model, values, seed), sf.floquet(model, values)
                times = sample_times(frame)[::5]
                errors[k, seed] = np.abs(frame.evolution(times) - exact.evolution(times)).max()
                converged[k, seed] = frame.converged
        min_successes, unreported = (
            (errors < 1e-5).sum(1).min(),
            int(converged[errors >= 1e-5].sum()),
        )
        row = {"model": name, "ξ": strength, "min successful seeds": min_successes}
        row |= {"worst error": errors.max(), "unreported failures": unreported}
        yield row | {"met": min_successes >= 0.9 * len(seeds) and not unreported}


def time_sizes(quick):
    """More spins at Ω = 20. The target is a residual of 1e-5 in the time that the paper's recipe
    takes for two, and 2 GiB."""
    max_seconds = run_paper_recipe(QUICK_STEPS if quick else PAPER_STEPS).seconds
    cases = [("generic", 3), ("generic", 4), ("ring", 6), ("ring", 7), ("ring", 8)]
    for kind, sites in cases[:3:2] if quick else cases:
        model = build_generic(0, sites) if kind == "generic" else build_ring(sites)
        run = measure(partial(train_frame, model, {"xi": 0.2, "Omega": 20}))
        frame = run.result
        row = {"model": kind, "spins": sites, "outputs": frame.space.size, "symfloq": run}
        met = frame.residual < 1e-5 and run.seconds < max_seconds and (run.mib or 0) < 2048
        yield row | {"residual": frame.residual, "met": met}


def time_families(quick):
    """`learn_family` against a loop over `learn`, whose time is scaled from every seventh point.
    The target is 3. The time for two jobs leaves out the workers' start, and their memory."""
    sweeps = [
        ("the paper's, Ω 10 to 20", TWO_SPIN, PAPER, (10, 20), 300),
        ("the paper's, ξ = 2, Ω 1.5 to 5", TWO_SPIN, PAPER | {"xi": 2}, (1.5, 5), 300),
        ("3 generic spins, Ω 8 to 20", build_generic(0, 3), {"xi": 1}, (8, 20), 300),
        ("a ring of 6, Ω 20 to 30", build_ring(6), {"xi": 0.5}, (20, 30), 100),
    ]
    start = measure(
        lambda: sf.learn_family(TWO_SPIN, values=PAPER, seeds=range(99), n_jobs=2), budget=0
    )
    for name, model, values, bounds, count in sweeps[:1] if quick else sweeps:
        points = [values | {"Omega": frequency} for frequency in np.linspace(*bounds, count)]
        sample = points[3::7]
        measure_with_budget = partial(measure, budget=0.3 if quick else 2)
        serial, parallel = (
            measure_with_budget(partial(sf.learn_family, model, points, n_jobs=n)) for n in (1, 2)
        )
        # With full caches, or the scaling would count the cost of filling them seven times.
        loop = measure_with_budget(
            lambda m=model, sample=sample: [train_frame(m, p) for p in sample], cold=False
        )
        agree = all(
            frame.converged and np.abs(frame.propagator - reference.propagator).max() < 1e-6
            for run in (serial, parallel)
            for frame, reference in zip(run.result[3::7], loop.result, strict=True)
        )
        row = {"sweep": name, "points": count}
        row |= compare(serial, "a loop", loop.scale_time(count / len(sample)), agree)
        row |= {"two jobs": parallel, "their start": start._replace(mib=None)}
        yield row | {"met": row.get("ratio", 0) >= 3}


if __name__ == "__main__":
    section.main(
        [compare_recipes, measure_accuracy, scan_resonances, time_sizes, time_families], ["torch"]
    )
