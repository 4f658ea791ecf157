"""`sf.train_network`: its cost and accuracy on a box, and its predictions against `sf.floquet`."""

import itertools
import warnings
from functools import cache

import numpy as np
import sympy

import symfloq as sf
from benchmarks import section
from benchmarks.learning import QUICK_STEPS, run_paper_recipe, sample_times
from benchmarks.measure import compare, measure
from symfloq import X, Y, Z, t

COUPLINGS = {"xi": (0.1, 1), "Jz": (0.5, 1.5), "Jx": (0.3, 1), "hz": (0.2, 0.8)}
MEDIAN_TARGET, WORST_TARGET, SPEED_TARGET = 1e-5, 1e-4, 20
xi, Jz, Jx, hz, Omega = sympy.symbols("xi Jz Jx hz Omega")


def build_generic():
    """Three spins. Each parameter multiplies a random sum of all words; two harmonics."""
    rng = np.random.default_rng(19)
    letters = itertools.product([lambda site: 1, X, Y, Z], repeat=3)
    words = [sympy.prod(letter(i) for i, letter in enumerate(word)) for word in letters][1:]
    drives = xi * sympy.sin(Omega * t), xi * sympy.cos(2 * Omega * t) / 2
    weights = rng.normal(size=(5, len(words)))
    weights = (weights / np.linalg.norm(weights, axis=1, keepdims=True)).round(3).tolist()
    return sum(
        factor * sf.Operator.from_terms(zip(words, row, strict=True))
        for factor, row in zip((Jz, Jx, hz, *drives), weights, strict=True)
    )


def build_ring():
    """The paper's terms on a ring of six."""
    static = Jz * Z(0) * Z(1) + Jx * X(0) * X(1) + hz * Z(0)
    return -sf.Chain(6).sum(static + xi * sympy.sin(Omega * t) * X(0))


MODELS = {
    "the paper's": sf.models.two_spin,
    "generic, 3 spins": build_generic,
    "ring of 6": build_ring,
}
SMOOTH_CASES = [("the paper's", (10, 30)), ("generic, 3 spins", (10, 30)), ("ring of 6", (30, 90))]
RESONANT_CASES = [
    ("the paper's", (2, 6), 1),
    ("the paper's", (2, 6), 2),
    ("ring of 6", (15, 30), 1),
]


@cache
def run_training(name, frequencies, parameter_count=5):
    """The model and one timed training run. Parameters without a range are at their midpoints."""
    model, box = MODELS[name](), {"Omega": frequencies, "Jz": None} | COUPLINGS
    ranges = dict(list(box.items())[:parameter_count])
    values = {key: sum(bounds) / 2 for key, bounds in box.items()}
    sf.train_network(X(0) * sympy.cos(Omega * t), {"Omega": (5, 6)})  # Exclude import time.
    with warnings.catch_warnings(action="ignore", category=sf.NotConvergedWarning):
        run = measure(lambda: sf.train_network(model, ranges, values, progress=False), budget=0)
    return model, run


def compute_errors(model, network, count):
    """The errors of K at the corners and at `count` random points; NaN where it is refused."""
    lower, upper = np.array(list(network.ranges.values())).T
    corners = itertools.product(*network.ranges.values())
    errors = []
    for point in [*corners, *np.random.default_rng(1).uniform(lower, upper, (count, len(lower)))]:
        values = network.values | dict(zip(network.ranges, point, strict=True))
        exact = sf.floquet(model, values)
        expected = exact.kick(times := sample_times(exact)[::8])
        actual = network.predict_kick(values, times, unresolved="nan")
        errors.append(np.abs(actual - expected).max() / np.abs(expected).max())
    return np.array(errors)


def train_boxes(quick):
    """Five parameters. The targets are errors in K of 1e-5 (median) and 1e-4 (worst) at unseen
    points, in the time of one run of the paper's recipe on two spins. For Ω from 10 to 30 the
    ring misses them: resonances are dense there, and nine in ten points or more are refused."""
    paper = run_paper_recipe(QUICK_STEPS // 10 if quick else QUICK_STEPS)
    for name, frequencies in SMOOTH_CASES[: 1 if quick else None]:
        model, run = run_training(name, frequencies)
        errors = compute_errors(model, run.result, 30 if quick else 300)
        median, worst = np.median(errors), errors.max()
        yield {
            "model": name,
            "Ω": "{} to {}".format(*frequencies),
            "training": run,
            "the paper's recipe": paper,
            "training points": int(run.result.history[-1, 0]),
            "median error": median,
            "worst error": worst,
            "met": bool(
                median <= MEDIAN_TARGET and worst <= WORST_TARGET and run.seconds <= paper.seconds
            ),
        }


def predict_batches(quick):
    """K at 10,000 points in one call, against a loop over `floquet` and its `kick`, whose time is
    scaled from every hundredth point. The target is 20."""
    for name, frequencies in SMOOTH_CASES[: 1 if quick else None]:
        model, run = run_training(name, frequencies)
        rng, network = np.random.default_rng(2), run.result
        values = {key: rng.uniform(*bounds, 10_000) for key, bounds in network.ranges.items()}
        points = [{key: x[k] for key, x in values.items()} for k in range(0, 10_000, 100)]
        for time_count in (1, 2 if name == "ring of 6" else 16):  # 0.6 GiB for each of its times
            times = np.linspace(0.03, 0.17, time_count)
            batch = measure(
                lambda n=network, v=values, s=times: n.predict_kick(v, s)[::100].copy(), cold=False
            )
            loop = measure(
                lambda m=model, ps=points, s=times: [sf.floquet(m, p).kick(s) for p in ps],
                cold=False,
            )
            error = np.abs(batch.result - loop.result).max() / np.abs(loop.result).max()
            row = {"model": name, "times": time_count}
            row |= compare(batch, "floquet", loop.scale_time(100), error <= WORST_TARGET)
            yield row | {"met": row.get("ratio", 0) >= SPEED_TARGET}


def train_resonant_boxes(quick):
    """Boxes that resonances cut. No prediction that is returned may be off by more than 1e-4."""
    for name, frequencies, parameter_count in RESONANT_CASES[: 1 if quick else None]:
        model, run = run_training(name, frequencies, parameter_count)
        errors = compute_errors(model, run.result, 30 if quick else 100)
        worst = np.nanmax(errors)
        yield {
            "model": name,
            "Ω": "{} to {}".format(*frequencies),
            "ranges": parameter_count,
            "training": run,
            "regions": len(run.result.regions),
            "points refused": f"{np.isnan(errors).mean():.0%}",
            "worst error of the rest": worst,
            "met": bool(worst <= WORST_TARGET),
        }


if __name__ == "__main__":
    section.main([train_boxes, predict_batches, train_resonant_boxes], ["torch"])
