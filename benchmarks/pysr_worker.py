"""PySR's side of the expression benchmark. It runs under the Python that has PySR."""

import json
import sys
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np
import sympy
from scipy.optimize import least_squares

from benchmarks.measure import measure

BESSEL = "SymbolicRegression.CoreModule.OperatorsModule.SpecialFunctions.besselj"
OSCILLATORY_FUNCTIONS = ["sin", "cos", "j0", "j1"]


def has_form(expression, symbols, x, values, tolerance=1e-7):
    """Whether some choice of its float constants makes the expression give these exact values."""
    start = {sympy.Dummy(): number for number in expression.atoms(sympy.Float)}
    form = expression.xreplace({number: name for name, number in start.items()})
    function = sympy.lambdify([list(start), symbols], form, "scipy")

    def compute_residuals(constants):
        with np.errstate(all="ignore"):
            return np.nan_to_num(function(constants, x) - values, nan=1e9, posinf=1e9, neginf=-1e9)

    constants = np.array(list(start.values()), float)
    if start:
        constants = least_squares(
            compute_residuals, constants, xtol=1e-14, ftol=1e-14, gtol=1e-15, max_nfev=100
        ).x
    return bool(np.linalg.norm(compute_residuals(constants)) < tolerance * np.linalg.norm(values))


def run_search(problem, iterations, define=False):
    """PySR's Pareto front, with the defaults changed as its author's tuning guide advises."""
    from pysr import PySRRegressor

    # Defining a function again would make Julia compile the whole search again.
    bessel = [f"j{n}(x) = {BESSEL}{n}(x)" if define else f"j{n}" for n in (0, 1)]
    is_version_zero = version("pysr").startswith("0.")
    model = PySRRegressor(
        binary_operators=["+", "-", "*", "/"],
        unary_operators=["square", "sin", "cos", *bessel],
        extra_sympy_mappings={f"j{n}": partial(sympy.besselj, n) for n in (0, 1)},
        nested_constraints={
            outer: dict.fromkeys(OSCILLATORY_FUNCTIONS, 0)
            for outer in [*OSCILLATORY_FUNCTIONS, "square"]
        },
        constraints=dict.fromkeys(OSCILLATORY_FUNCTIONS, 5),
        niterations=iterations,
        maxsize=30,
        parsimony=problem["target_loss"] / 10,
        weight_optimize=0.001,
        precision=64,
        print_precision=17,
        early_stop_condition=problem["target_loss"],
        deterministic=True,
        random_state=0,
        temp_equation_file=True,
        progress=False,
        verbosity=0,
        **({"procs": 0, "multithreading": False} if is_version_zero else {"parallelism": "serial"}),
    )
    return model.fit(np.transpose(problem["x"]), np.array(problem["y"])).equations_["sympy_format"]


def main():
    job, runs = json.load(sys.stdin), []
    warnings.simplefilter("ignore")
    run_search(job["problems"][0], 1, define=True)  # Julia starts and compiles
    run_search(job["problems"][0], 1)
    for problem in job["problems"]:
        run = measure(partial(run_search, problem, job["iterations"]), budget=0)
        x, values = map(np.array, problem["exact"])
        symbols = sympy.symbols(f"x:{len(x)}")
        recovered = any(has_form(expression, symbols, x, values) for expression in run.result)
        runs.append(run._replace(result=recovered))
    print(json.dumps({"runs": runs, "version": version("pysr")}))


if __name__ == "__main__":
    main()
