"""`critical_point` and `phase_diagram` with default settings, on cases that they were not tuned on.

A full run takes about 7 minutes. Each result is appended to build/bench/phases_held_out.jsonl.
"""

import argparse
import json
import statistics
from collections import defaultdict
from functools import cache

from benchmarks import section
from benchmarks.held_out_grids import generate_grid_cases
from benchmarks.held_out_points import generate_point_cases
from benchmarks.held_out_runs import run_case, solve_grid, solve_point

DEFAULT_SEED = 31
QUICK_CASE_COUNT = 2


@cache
def collect_results(quick, seed, resume):
    """Return the pairs (case, result) of the points, and those of the grids."""
    path = section.get_record_path("phases_held_out", quick).with_suffix(".jsonl")
    if not (resume and path.exists()):
        path.write_text("")
    entries = map(json.loads, path.read_text().splitlines())
    logged_results = {entry["case"]: entry["result"] for entry in entries}

    def get_result(solve, case):
        if repr(case) in logged_results:
            return logged_results[repr(case)]
        result = run_case(solve, case)
        with path.open("a") as log:
            print(json.dumps({"case": repr(case), "result": result}), file=log)
        return result

    case_count = QUICK_CASE_COUNT if quick else None
    return [
        [(case, get_result(solve, case)) for case in generate(seed)[:case_count]]
        for generate, solve in [
            (generate_point_cases, solve_point),
            (generate_grid_cases, solve_grid),
        ]
    ]


def compute_width(case):
    return case.interval[1] - case.interval[0]


def classify_point(case, result):
    """A position more than 3 errors and 5% of the interval from the true one is a false one."""
    if "value" in result:
        if case.expected is None:
            return "false transition"
        deviation = abs(result["value"] - case.expected) - case.uncertainty
        if deviation > max(3 * result["error"], 0.05 * compute_width(case)):
            return "false transition"
        return "correct" if deviation <= result["error"] else "error bar misses"
    if result["exception"] == "InputError" and "transitions" in result["message"]:
        return "false transition"  # No interval holds several.
    if result["exception"] == "NoTransitionError":
        return "correct" if case.expected is None else "not found"
    return "timeout" if result["exception"] == "CpuTimeout" else "exception"


def is_grid_correct(case, result):
    return result.get("has_phases", False) and result["phase_count"] == case.expected


def build_share_row(name, verdicts, min_share):
    return {
        "measure": name,
        "result": f"{sum(verdicts)} of {len(verdicts)}",
        "target": f"{min_share:.0%}",
        "met": sum(verdicts) >= min_share * len(verdicts),
    }


def score_targets(**options):
    """Random intervals and grids of free-fermion, Bethe-ansatz, self-dual and published models.
    A third have no transition. A case fails if it takes over 60 s of CPU time on one thread."""
    points, grids = collect_results(**options)
    scored = [(case, result, classify_point(case, result)) for case, result in points]
    false_count = sum(verdict == "false transition" for *_, verdict in scored)
    yield {
        "measure": "false transitions",
        "result": f"{false_count} of {len(scored)}",
        "target": "0",
        "met": false_count == 0,
    }
    true_verdicts = [verdict for case, _, verdict in scored if case.expected is not None]
    are_found = [verdict in ("correct", "error bar misses") for verdict in true_verdicts]
    yield build_share_row("true transitions found", are_found, 0.95)
    located = [entry for entry in scored if entry[0].expected is not None and "value" in entry[1]]
    are_covered = [verdict == "correct" for *_, verdict in located]
    yield build_share_row("error bars that cover", are_covered, 0.95)
    if located:
        error = statistics.median(
            result["error"] / compute_width(case) for case, result, _ in located
        )
        yield {
            "measure": "median error / interval",
            "result": f"{100 * error:.2g}%",
            "target": "1%",
            "met": error <= 0.01,
        }
    are_correct = [is_grid_correct(*pair) for pair in grids]
    yield build_share_row("grids with the right number of phases", are_correct, 0.9)
    seconds = statistics.median(result["seconds"] for _, result in points)
    yield {
        "measure": "median CPU time of a point",
        "result": f"{seconds:.1f} s",
        "target": "30 s",
        "met": seconds < 30,
    }


def score_solvers(**options):
    """The points by the solver that located a transition. An exception names no solver."""
    groups = defaultdict(list)
    for case, result in collect_results(**options)[0]:
        groups[result.get("solver") or result["exception"]].append((case, result))
    for outcome, pairs in sorted(groups.items()):
        row = {
            "solver or exception": outcome,
            "cases": len(pairs),
            "correct": sum(classify_point(*pair) == "correct" for pair in pairs),
            "median CPU seconds": statistics.median(result["seconds"] for _, result in pairs),
        }
        if errors := [
            result["error"] / compute_width(case) for case, result in pairs if "error" in result
        ]:
            row["median error / interval"] = statistics.median(errors)
        yield row


def list_failures(**options):
    """The cases that failed."""
    points, grids = collect_results(**options)
    for case, result in points:
        if (verdict := classify_point(case, result)) != "correct":
            yield {
                "case": "{}, x from {} to {}".format(case.name, *case.interval),
                "expected": "none" if case.expected is None else f"{case.expected:.6g}",
                "result": result.get("exception")
                or "{value:.6g} ± {error:.2g} ({solver})".format(**result),
                "failure": verdict,
            }
    for case, result in grids:
        if not is_grid_correct(case, result):
            yield {
                "case": f"grid: {case.name}, {case.site_count} sites",
                "expected": case.expected,
                "result": result.get("exception") or result["phase_count"],
                "failure": "number of phases" if result.get("has_phases") else "no phases returned",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED, help="draws other cases")
    parser.add_argument("--resume", action="store_true", help="reuse the logged results")
    section.main([score_targets, score_solvers, list_failures], ["scipy", "physics-tenpy"], parser)
