"""Recovery of generated and published expressions by both engines, and their speed."""

import os
import shlex
import sys
from collections import Counter
from functools import cache, partial
from itertools import islice

import numpy as np

import symfloq as sf
from benchmarks import section
from benchmarks.measure import Run, compare, measure, run_worker
from benchmarks.public_laws import FEYNMAN, PERTURBATION_THEORY
from benchmarks.pysr_worker import has_form
from benchmarks.random_expressions import (
    WORD,
    compute_rms,
    draw_expression,
    evaluate_expression,
    generate_noisy_samples,
    is_same_expression,
)
from symfloq.regression.fitted_expressions import TargetColumn
from symfloq.regression.pysr_engine import fit_with_pysr

FIRST_SEED = 7_000_000
"""The engine was developed on seeds below 3,000."""

NOISES = (1e-6, 1e-4, 1e-2)
PYSR_SEEDS = dict(zip(NOISES, (range(0, 40, step) for step in (5, 15, 15)), strict=True))
PYSR_ITERATIONS = 40

PUBLIC_SETS = {"Feynman equations": FEYNMAN, "perturbation theory": PERTURBATION_THEORY}
PUBLIC_NOISE, PUBLIC_SAMPLES, PYSR_LAW_COUNT = 1e-8, 100, 8
OUTCOMES = ("exact", "with decimals", "approximate", "refused", "wrong as exact")


def generate_case(number, noise):
    """The symbols, the expression, its noisy samples, and exact ones over a wider range."""
    rng = np.random.default_rng(FIRST_SEED + number)
    symbols, expression = draw_expression(rng)
    samples, x = (
        generate_noisy_samples(symbols, expression, noise, rng),
        rng.uniform(0.4, 2.5, (len(symbols), 100)),
    )
    return symbols, expression, samples, (x, evaluate_expression(expression, symbols, x))


def fit_expression(table, matrices):
    try:
        return sf.fit_operator(table, matrices, progress=False).terms[0].law
    except sf.NoLawError:
        return None


@cache
def run_sparse(number, noise):
    """The run, whose result is whether the fit has the expected form, and its outcome."""
    symbols, expression, samples, exact = generate_case(number, noise)
    run = measure(partial(fit_expression, *samples), cold=False, budget=0)
    if (fitted := run.result) is None:
        return run._replace(result=False), "refused"
    outcome = (
        "exact" if is_same_expression(fitted.expression, expression, symbols) else "wrong as exact"
    )
    run = run._replace(result=has_form(fitted.expression, symbols, *exact))
    return run, outcome if fitted.exact else "inexact"


def run_pysr(cases):
    problems = []
    for number, noise in cases:
        _, _, (table, matrices), exact = generate_case(number, noise)
        y = np.einsum("ij,nji->n", WORD, matrices).real / 4
        problem = {"x": np.array([*table.values()]).tolist(), "y": y.tolist()}
        target_loss = 2 * (noise * compute_rms(y)) ** 2
        problems.append(
            problem | {"target_loss": target_loss, "exact": [part.tolist() for part in exact]}
        )
    python = shlex.split(os.environ.get("SYMFLOQ_PYSR_COMMAND", "")) or [sys.executable]
    job = {"problems": problems, "iterations": PYSR_ITERATIONS}
    response = run_worker(python, "pysr_worker", job)
    section.worker_versions["pysr"] = response["version"]
    return dict(zip(cases, (Run(*run) for run in response["runs"]), strict=True))


def average_runs(runs):
    return Run(np.mean([run.seconds for run in runs]), max(run.mib or 0 for run in runs), None)


def measure_recovery(quick):
    """The sparse engine, with the mean time and peak memory per expression. The target at
    noise 1e-6 is 95% exact. At no noise level may a wrong expression be called exact."""
    fit_expression(*generate_case(-1, 1e-6)[2])  # loads the libraries
    for noise in NOISES[:2] if quick else NOISES:
        runs, outcomes = zip(
            *(run_sparse(n, noise) for n in range(4 if quick else 40)), strict=True
        )
        row = {"noise": noise, "expressions": len(runs)}
        row |= {k: outcomes.count(k) for k in ("exact", "inexact", "refused", "wrong as exact")}
        met = not row["wrong as exact"] and (noise > 1e-6 or row["exact"] >= 0.95 * len(runs))
        yield row | {"symfloq": average_runs(runs), "met": met}


def compare_with_pysr(quick):
    """Both engines on a subset of those expressions: how many each recovers in the correct form,
    and the mean time per expression. The target at the noise 1e-6 is 20."""
    if quick:  # Julia alone takes a minute to start.
        return
    peer_measurement = run_pysr(
        [(n, noise) for noise, numbers in PYSR_SEEDS.items() for n in numbers]
    )
    for noise, numbers in PYSR_SEEDS.items():
        pairs = [(run_sparse(n, noise)[0], peer_measurement[n, noise]) for n in numbers]
        both = [pair for pair in pairs if pair[0].result and pair[1].result]
        for name, selected in (("all", pairs), ("those that both find", both)):
            if selected:
                engine_runs = list(zip(*selected, strict=True))
                row = {"noise": noise, "expressions": f"{len(selected)}, {name}"}
                row["symfloq; PySR find"] = [
                    sum(run.result for run in runs) for runs in engine_runs
                ]
                row |= compare(
                    average_runs(engine_runs[0]), "PySR", average_runs(engine_runs[1]), agree=True
                )
                yield row | ({"met": row["ratio"] >= 20} if noise == 1e-6 else {})


@cache
def fit_public_law(law):
    """The sparse engine's run on samples of `law`. Its result is the fit, or the best attempt."""
    symbols, expression, low, high = law.parse_formula()
    rng = np.random.default_rng(list(law.name.encode()))
    x = rng.uniform(low, high, (PUBLIC_SAMPLES, len(symbols))).T
    values = evaluate_expression(expression, symbols, x).real
    errors = PUBLIC_NOISE * compute_rms(values) * rng.normal(size=(PUBLIC_SAMPLES, 4, 4, 2))
    matrices = values[:, None, None] * WORD + 2 * errors @ [1, 1j]

    def fit_samples():
        try:
            return sf.fit_operator(dict(zip(symbols, x, strict=True)), matrices, progress=False)
        except sf.NoLawError as error:
            return error.best

    return measure(fit_samples, cold=False, budget=0)


def classify_fit(law, fitted):
    """One of `OUTCOMES`, from a comparison with the law at new points, to 11 digits."""
    if not fitted.found:
        return "refused"
    symbols, expression, low, high = law.parse_formula()
    x = np.random.default_rng(0).uniform(low, high, (200, len(symbols))).T
    expected = evaluate_expression(expression, symbols, x).real
    if fitted.exact:
        error = compute_rms(evaluate_expression(fitted.expression, symbols, x) - expected)
        return "exact" if error <= 1e-11 * compute_rms(expected) else "wrong as exact"
    is_same_form = has_form(fitted.expression, symbols, x, expected, tolerance=1e-11)
    return "with decimals" if is_same_form else "approximate"


def count_outcomes(outcomes):
    counts = Counter(outcomes)
    row = {"laws": counts.total(), **{name: counts[name] for name in OUTCOMES}}
    return row | {"met": not counts["wrong as exact"]}


def measure_public_laws(quick):
    """The sparse engine on published laws: 100 samples each, with the relative noise 1e-8. "With
    decimals" is the right form with a number such as 1/(4π) left as a decimal. "Approximate" is
    another form that fits to the noise and is marked inexact. No wrong law may be called exact."""
    for name, laws in PUBLIC_SETS.items():
        runs = {law: fit_public_law(law) for law in (laws[6:10] if quick else laws)}
        outcomes = (classify_fit(law, run.result.terms[0].law) for law, run in runs.items())
        yield {"set": name, "symfloq": average_runs(runs.values()), **count_outcomes(outcomes)}


def measure_pysr_on_refusals(quick):
    """The second stage of `engine="auto"`: PySR with its default settings, on a seeded random
    subset of the published laws that the sparse engine refuses."""
    if quick:
        return
    published = [*FEYNMAN, *PERTURBATION_THEORY]
    shuffled = (published[k] for k in np.random.default_rng(0).permutation(len(published)))
    laws = list(islice((x for x in shuffled if not fit_public_law(x).result.found), PYSR_LAW_COUNT))
    fits = {law: fit_public_law(law).result for law in laws}
    problems = [
        (fits[law].table, TargetColumn(fits[law].terms[0].amplitudes, fits[law].noise))
        for law in laws
    ]
    results = fit_with_pysr(problems, sf.PySR(time_limit=3600))  # Julia starts only once.
    outcomes = [classify_fit(*pair) for pair in zip(laws, results, strict=True)]
    recovered = [law.name for law, x in zip(laws, outcomes, strict=True) if x in OUTCOMES[:2]]
    row = {"tried": ", ".join(law.name for law in laws), "recovered": ", ".join(recovered)}
    yield row | count_outcomes(outcomes)


if __name__ == "__main__":
    tables = [measure_recovery, compare_with_pysr, measure_public_laws, measure_pysr_on_refusals]
    section.main(tables, ["scipy"])
