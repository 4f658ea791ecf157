"""Discovery against one training run of the paper's recipe, whose time is scaled from a sample."""

import sys
from functools import partial
from itertools import product

import symfloq as sf
from benchmarks import section
from benchmarks.learning import PAPER, TWO_SPIN, run_paper_recipe
from benchmarks.measure import measure, measure_command


def time_demo(quick):
    """The whole command in a new process, beside one training run of the paper's recipe, scaled
    from 500 steps. The target is a fifth of that time, within 1 GiB."""
    paper = run_paper_recipe(50 if quick else 500)
    run = measure_command([sys.executable, "-m", "symfloq", "discover", "two-spin"])
    time_fraction = run.seconds / paper.seconds
    row = {"`symfloq discover two-spin`": run, "the paper's recipe": paper, "share": time_fraction}
    yield row | {"met": time_fraction <= 0.2 and run.mib < 1024}


def time_orders(quick):
    """`discover` on `two-spin`. Each formula must equal `expand` on an infinite chain, in less
    than the time of the paper's recipe."""
    paper = run_paper_recipe(50 if quick else 500)
    chain = sf.parse("sum(-J*Z0*Z1 + D*X0*Y1 - h*Z0 - xi*sin(Omega*t)*X0)")
    for order, gauge in (
        [(2, "van_vleck")] if quick else product((3, 4, 5), ("magnus", "van_vleck"))
    ):
        run = measure(partial(sf.discover, TWO_SPIN, PAPER, order, gauge=gauge, progress=False))
        applied, expected = run.result.formula.apply(chain), sf.expand(chain, order, gauge)
        time_fraction = run.seconds / paper.seconds
        row = {
            "order": order,
            "gauge": gauge,
            "symfloq": run,
            "share": time_fraction,
            "met": time_fraction < 1,
        }
        agree = (applied.kick, applied.hamiltonian) == (expected.kick, expected.hamiltonian)
        yield row if agree else row | {"failed": "the results differ"}


if __name__ == "__main__":
    section.main([time_demo, time_orders], ["torch"])
