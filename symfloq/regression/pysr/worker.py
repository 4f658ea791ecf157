"""The child process that runs PySR: job.json in, fronts.json out, in the working directory.

It may run under a different Python than symfloq, so it imports nothing from symfloq. It supports
PySR 0.16 and PySR 1 and later, whose defaults and keywords differ.
"""

from __future__ import annotations

import inspect
import json
import warnings
from pathlib import Path
from typing import Any

IMPORT_FAILURE_STATUS = 3
"""The exit status when PySR or Julia cannot be loaded."""


def encode_tree(expression: Any) -> Any:
    """A SymPy expression as nested lists, so that the parent parses no code."""
    if expression.is_Symbol:
        return expression.name
    if expression.is_Rational:
        return ["Rational", int(expression.p), int(expression.q)]
    if expression.is_number and expression.is_real:
        return float(expression)
    return [type(expression).__name__, *map(encode_tree, expression.args)]


def build_keywords(job: dict[str, Any], accepted: Any) -> dict[str, Any]:
    """PySRRegressor's keywords, for a version that takes those in `accepted`."""
    functions = job["functions"]
    transcendental = [name for name in functions if name not in ("square", "sqrt")]
    legacy_keywords = {"procs": 0, "multithreading": False}
    return {
        "binary_operators": ["+", "-", "*", "/"],
        "unary_operators": functions,
        "nested_constraints": {f: dict.fromkeys(transcendental, 0) for f in transcendental},
        "niterations": job["iterations"],
        "populations": 15,
        "population_size": 33,
        "maxsize": job["max_size"],
        "parsimony": 0.0,
        "batching": False,
        "precision": 64,
        "print_precision": 17,
        "deterministic": True,
        "random_state": job["seed"],
        "temp_equation_file": True,
        "tempdir": str(Path.cwd()),
        "update": False,
        "progress": False,
        "verbosity": 0,
        **({"parallelism": "serial"} if "parallelism" in accepted else legacy_keywords),
    }


def main() -> None:
    job = json.loads(Path("job.json").read_text())
    warnings.simplefilter("ignore")
    try:
        import numpy as np
        from pysr import PySRRegressor
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        raise SystemExit(IMPORT_FAILURE_STATUS) from None
    keywords = build_keywords(job, inspect.signature(PySRRegressor.__init__).parameters)
    fronts = []
    for problem in job["problems"]:
        x = np.array(problem["x"]).T
        model = PySRRegressor(early_stop_condition=problem["target_loss"], **keywords)
        model.fit(x, np.array(problem["y"]), variable_names=[f"x{k}" for k in range(x.shape[1])])
        table = model.equations_
        trees = map(encode_tree, table.sympy_format)
        fronts.append(list(zip(map(int, table.complexity), trees, strict=True)))
    Path("fronts.json").write_text(json.dumps(fronts))


if __name__ == "__main__":
    main()
