"""Table 1 of Canabarro et al. (arXiv:1904.01486), with the spread over seeds.

The error is the mean over kappa of |g_estimate - g_line|, with the Ising line below kappa = 1/2 and
the BKT line above. g_estimate is where the paramagnet ends as g decreases, or 0 if it does not.
The lines serve for this score alone.
"""

from functools import cache, partial

import numpy as np
import sympy
from joblib import Parallel, delayed

import symfloq as sf
from benchmarks import section
from symfloq.models import BUILT_IN_MODELS

KMEANS = {8: 0.079, 10: 0.164, 12: 0.035}
CLASSIFIERS = {"random_forest": 0.034, "knn": 0.075, "mlp": 0.186, "xgboost": 0.195}


def compute_error(diagram):
    labels = diagram.labels
    lines = {line.name: line.formula for line in BUILT_IN_MODELS["annni"].lines}
    ising, bkt = (sympy.lambdify(sympy.Symbol("kappa"), lines[name]) for name in ("Ising", "BKT"))
    expected = [ising(kappa) if kappa <= 0.5 else bkt(kappa) for kappa in labels.kappa.values]
    is_ordered = labels != labels.sel(kappa=0.5, g=1, method="nearest")
    half_step = float(labels.g[1]) / 2
    boundary_field = (labels.g + half_step).clip(max=1).where(is_ordered, 0).max("g")
    return float(abs(boundary_field - expected).mean())


@cache
def run_sweep(spins, quick):
    axis = np.linspace(0, 1, 21 if quick else 101)
    return sf.sweep(sf.models.annni(spins), {"kappa": axis, "g": axis})


def score_seed(classify, seed):
    return compute_error(classify(seed=seed))


def reproduce_table(quick):
    """Ten seeds. A row reproduces if the paper's figure lies in their range, or within a fifth of
    their mean."""
    fields = np.linspace(0.5, 1.5, 101 if quick else 1001)
    training_data = sf.sweep(sf.models.annni(12), {"g": fields[fields != 1]}, {"kappa": 0})
    transfer = partial(sf.transfer_phases, training_data, training_data.g > 1, run_sweep(12, quick))
    cases = [
        ("kmeans", n, partial(sf.phase_diagram, run_sweep(n, quick), 3), KMEANS[n]) for n in KMEANS
    ]
    cases += [(name, 12, partial(transfer, name), paper) for name, paper in CLASSIFIERS.items()]
    seeds, jobs = (1, 1) if quick else (10, -1)
    for method, spins, classify, paper in cases:
        errors = Parallel(jobs)(delayed(score_seed)(classify, seed) for seed in range(seeds))
        mean, spread = np.mean(errors), [min(errors), max(errors)]
        agrees = abs(mean / paper - 1) <= 0.2 or spread[0] <= paper <= spread[1]
        row = {"method": method, "spins": spins, "paper": paper, "mean": mean}
        yield row | {"min; max": spread, "reproduces": agrees}


def compare_lengths(quick):
    """k-means by length. At κ = 0.75 the BKT point is at g = 0.42, and the CIC point at 0.26."""
    for spins in (12,) if quick else (8, 10, 12, 16, 20):
        diagram = sf.phase_diagram(run_sweep(spins, quick), 3)
        transition = next(boundary for boundary in diagram.boundaries if boundary.phases == (1, 2))
        field = transition["g"][abs(transition["kappa"] - 0.75).argmin()]
        row = {
            "spins": spins,
            "phases detected": sf.phase_diagram(run_sweep(spins, quick)).n_phases,
        }
        yield row | {"error with three": compute_error(diagram), "boundary at κ = 0.75": field}


def run_dbscan(quick):
    """DBSCAN on 12 spins, where the paper has three clusters."""
    for name, eps in (("0.01, the paper's", 0.01), ("from the data", None)):
        diagram = sf.phase_diagram(run_sweep(12, quick), method="dbscan", eps=eps)
        noise = f"{float((diagram.labels < 0).mean()):.0%}"
        yield {"radius": name, "clusters": diagram.n_phases, "noise": noise}


if __name__ == "__main__":
    section.main([reproduce_table, compare_lengths, run_dbscan], ["scikit-learn"])
